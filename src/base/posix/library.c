// Shared libraries through POSIX's dlopen().
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

pum_library *pum_library_open(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

pum_function pum_library_find(pum_library *library, const char *symbol)
{
    // ISO C has no cast from an object pointer to a function pointer.
    void *address = dlsym(library, symbol);
    pum_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

void pum_library_close(pum_library *library)
{
    if (library)
        dlclose(library);
}

const char *const *pum_library_vulkan_names(void)
{
#ifdef __APPLE__
    // dlopen() does not look where the Vulkan SDK and Homebrew install.
    static const char *const names[] = {"libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib",
                                        "/opt/homebrew/lib/libvulkan.1.dylib", "libMoltenVK.dylib",
                                        NULL};
#else
    static const char *const names[] = {"libvulkan.so.1", "libvulkan.so", NULL};
#endif
    return names;
}

const char *pum_library_wgpu_name(void)
{
#ifdef __APPLE__
    return "libwgpu_native.dylib";
#else
    return "libwgpu_native.so";
#endif
}
