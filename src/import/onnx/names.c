// Open addressing with linear probing, in a table that is at most half full.
#include "import/onnx/names.h"

#include "base/hash.h"

#include <string.h>

#define FIRST_CAPACITY 8  // A power of two.

typedef struct onnx_name {
    const char *name;
    int index;
} onnx_name;

// The entry that holds `name`, or the free one where it belongs.
static onnx_name *probe(const onnx_names *names, const char *name)
{
    for (size_t at = pum_hash_bytes((pum_hash){0}, name, strlen(name)).low;; at++) {
        onnx_name *entry = &names->entries[at & (names->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0)
            return entry;
    }
}

int pum_onnx_names_find(const onnx_names *names, const char *name)
{
    const onnx_name *entry = names->count ? probe(names, name) : NULL;
    return entry && entry->name ? entry->index : -1;
}

static bool grow(onnx_names *names, pum_arena *arena)
{
    size_t capacity = names->capacity ? 2 * names->capacity : FIRST_CAPACITY;
    onnx_names larger = {PUM_NEW(arena, onnx_name, capacity), names->count, capacity};
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < names->capacity; i++)
        if (names->entries[i].name)
            *probe(&larger, names->entries[i].name) = names->entries[i];
    *names = larger;
    return true;
}

bool pum_onnx_names_put(onnx_names *names, pum_arena *arena, const char *name, int index)
{
    if (2 * names->count >= names->capacity && !grow(names, arena))
        return false;
    onnx_name *entry = probe(names, name);
    names->count += !entry->name;
    *entry = (onnx_name){name, index};
    return true;
}
