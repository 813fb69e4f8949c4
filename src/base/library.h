// Shared libraries that are loaded at run time, so that Pumice starts without them.
#pragma once

typedef struct pum_library pum_library;
typedef void (*pum_function)(void);

// NULL if the system's search path has no such library.
pum_library *pum_library_open(const char *name);
pum_function pum_library_find(pum_library *library, const char *symbol);
void pum_library_close(pum_library *library);

// The names under which this system may have Vulkan's loader: the usual one first, NULL last.
const char *const *pum_library_vulkan_names(void);
const char *pum_library_wgpu_name(void);
