// DLLs. The current folder and PATH are never searched: a DLL that lay beside a downloaded model
// would otherwise run.
#include "base/library.h"

#include "base/path.h"
#include "base/windows/wide.h"

// A bare name is sought beside the program, in folders given to AddDllDirectory(), and in System32.
// What a DLL with a path needs is sought beside it too.
pum_library *pum_library_open(const char *name)
{
    pum_arena scratch = {0};
    bool has_folder = pum_path_folder_length(name) > 0;
    const wchar_t *wide =
        has_folder ? pum_wide_path(&scratch, name) : pum_wide_from_utf8(&scratch, name);
    DWORD search =
        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (has_folder ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);

    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // A damaged DLL would open a dialog.
    HMODULE module = wide ? LoadLibraryExW(wide, NULL, search) : NULL;
    SetThreadErrorMode(mode, NULL);
    pum_arena_release(&scratch);
    return (pum_library *)module;
}

pum_function pum_library_find(pum_library *library, const char *symbol)
{
    return (pum_function)GetProcAddress((HMODULE)library, symbol);
}

void pum_library_close(pum_library *library)
{
    if (library)
        FreeLibrary((HMODULE)library);
}

const char *const *pum_library_vulkan_names(void)
{
    static const char *const names[] = {"vulkan-1.dll", NULL};
    return names;
}

const char *pum_library_wgpu_name(void)
{
    return "wgpu_native.dll";
}
