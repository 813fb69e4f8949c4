// The environment on POSIX, and the user's folders that it names.
#include "base/environment.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pum_status pum_environment_get(pum_arena *arena, const char *name, pum_error *error,
                               const char **out)
{
    const char *value = getenv(name);
    bool is_set = value && *value;
    *out = is_set ? pum_arena_string(arena, value, strlen(value)) : NULL;
    return is_set && !*out ? pum_out_of_memory(error) : PUM_OK;
}

const char *pum_user_cache_folder(pum_arena *arena)
{
#ifdef __APPLE__
    const char *within_home = "Library/Caches";
#else
    const char *within_home = ".cache";
#endif
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        return pum_arena_printf(arena, "%s/pumice", cache);
    if (home && home[0] == '/')
        return pum_arena_printf(arena, "%s/%s/pumice", home, within_home);
    return NULL;
}

uint64_t pum_physical_memory_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
    return pages > 0 && page_bytes > 0 ? (uint64_t)pages * (uint64_t)page_bytes : 0;
}
