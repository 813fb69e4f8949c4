// The environment on Windows, and the user's folders that it names.
#include "base/environment.h"

#include "base/file.h"
#include "base/windows/wide.h"

pum_status pum_environment_get(pum_arena *arena, const char *name, pum_error *error,
                               const char **out)
{
    *out = NULL;
    SetLastError(ERROR_SUCCESS);
    const wchar_t *wide_name = pum_wide_from_utf8(arena, name);
    DWORD room = wide_name ? GetEnvironmentVariableW(wide_name, NULL, 0) : 0;
    wchar_t *value = room ? PUM_NEW(arena, wchar_t, room) : NULL;
    if (room && !value)
        return pum_out_of_memory(error);
    DWORD length = value ? GetEnvironmentVariableW(wide_name, value, room) : 0;
    *out = length > 0 && length < room ? pum_wide_to_utf8(arena, value) : NULL;
    return !*out && GetLastError() == ERROR_NOT_ENOUGH_MEMORY ? pum_out_of_memory(error) : PUM_OK;
}

const char *pum_user_cache_folder(pum_arena *arena)
{
    const char *local;
    if (pum_environment_get(arena, "LOCALAPPDATA", NULL, &local) != PUM_OK || !local)
        return NULL;
    return pum_arena_printf(arena, "%s\\pumice\\cache", local);
}

uint64_t pum_physical_memory_bytes(void)
{
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : 0;
}
