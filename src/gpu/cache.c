// A file is named by its key and holds a checksum, then the entry. Drivers trust what they are
// given, so the checksum covers the key too: a file under another's name is as bad as a cut one.
#include "gpu/cache.h"

#include <inttypes.h>
#include <string.h>

#define SUFFIX ".pumice-pipeline"

// Reading a full folder takes as long as compiling a kernel, so only one key in so many does it.
enum { TRIM_EVERY = 64 };

static const char *path_of(const char *folder, pum_hash key, pum_arena *arena)
{
    return pum_arena_printf(arena, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX, folder, key.high,
                            key.low);
}

bool pum_cache_load(const char *folder, pum_hash key, pum_arena *arena, pum_bytes *out)
{
    *out = (pum_bytes){0};
    const char *path = path_of(folder, key, arena);
    pum_bytes file;
    if (!path || pum_file_map(path, NULL, &file) != PUM_OK)
        return false;

    pum_hash checksum;
    if (file.size >= sizeof checksum && file.size <= PUM_CACHE_BYTES) {
        memcpy(&checksum, file.data, sizeof checksum);
        size_t size = file.size - sizeof checksum;
        const uint8_t *entry = pum_arena_copy(arena, file.data + sizeof checksum, size, 1);
        if (entry && pum_hash_equal(checksum, pum_hash_bytes(key, entry, size)))
            *out = (pum_bytes){entry, size};
    }
    pum_file_unmap(&file);
    return out->data != NULL;
}

pum_status pum_cache_store(const char *folder, pum_hash key, pum_bytes entry, pum_error *error)
{
    if (key.low % TRIM_EVERY == 0)
        pum_folder_trim(folder, SUFFIX, PUM_CACHE_BYTES);

    pum_hash checksum = pum_hash_bytes(key, entry.data, entry.size);
    const pum_bytes parts[] = {{(const uint8_t *)&checksum, sizeof checksum}, entry};
    pum_arena scratch = {0};
    const char *path = path_of(folder, key, &scratch);
    pum_status status = path ? pum_file_replace(path, parts, 2, error) : pum_out_of_memory(error);
    pum_arena_release(&scratch);
    return status;
}
