// Finding and loading a library by its path, for plug-ins.
#pragma once

#include "base/arena.h"
#include "base/library.h"

#ifdef _WIN32
#define PUM_MODULE_SUFFIX ".dll"
#define PUM_PATH_LIST_SEPARATOR ";"
#else
#define PUM_MODULE_SUFFIX ".so"
#define PUM_PATH_LIST_SEPARATOR ":"
#endif

bool pum_path_is_absolute(const char *path);

// The absolute folder of the library, or of the program that it is linked into. NULL if unknown.
const char *pum_own_folder(pum_arena *arena);

// `path` has a folder. On failure it gives NULL, and the system's reason.
pum_library *pum_library_open_file(const char *path, pum_error *error);
