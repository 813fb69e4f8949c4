// Where the library lies, and loading by a path, on Windows.
#include "base/location.h"

#include "base/path.h"
#include "base/windows/wide.h"

#define MOST_PATH_LENGTH 32768

static const wchar_t landmark[] = L"Pumice";

static bool is_slash(char c)
{
    return c == '/' || c == '\\';
}

bool pum_path_is_absolute(const char *path)
{
    return path[0] &&
           ((path[1] == ':' && is_slash(path[2])) || (is_slash(path[0]) && is_slash(path[1])));
}

const char *pum_own_folder(pum_arena *arena)
{
    HMODULE module;
    wchar_t *wide = PUM_NEW(arena, wchar_t, MOST_PATH_LENGTH);
    DWORD how =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    if (!wide || !GetModuleHandleExW(how, landmark, &module) ||
        !GetModuleFileNameW(module, wide, MOST_PATH_LENGTH))
        return NULL;
    char *path = pum_wide_to_utf8(arena, wide);
    if (path && pum_path_folder_length(path) > 0)
        path[pum_path_folder_length(path) - 1] = '\0';
    return path;
}

pum_library *pum_library_open_file(const char *path, pum_error *error)
{
    pum_library *library = pum_library_open(path);
    if (library)
        return library;
    pum_arena scratch = {0};
    pum_error_set(error, PUM_IO_ERROR, "%s", pum_wide_last_error(&scratch));
    pum_arena_release(&scratch);
    return NULL;
}
