// Where the library lies, and loading by a path, on POSIX.
#define _GNU_SOURCE
#include "base/location.h"

#include "base/path.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const char landmark[] = "Pumice";

bool pum_path_is_absolute(const char *path)
{
    return path[0] == '/';
}

// The loader's name for a file may be relative to a working directory that has since changed. The
// kernel's never is. Its lines are "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
static char *mapped_file(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    char *line = NULL, *path = NULL, *rest;
    size_t capacity = 0;
    while (!path && getline(&line, &capacity, maps) > 0) {
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if ((uintptr_t)address >= start && (uintptr_t)address < end && strchr(rest, '/'))
            path = strdup(strchr(rest, '/'));
    }
    free(line);
    fclose(maps);
    return path;
}

const char *pum_own_folder(pum_arena *arena)
{
    char *path = mapped_file(landmark);
    Dl_info info;
    if (!path && dladdr(landmark, &info) && info.dli_fname && pum_path_is_absolute(info.dli_fname))
        path = realpath(info.dli_fname, NULL);
    const char *folder =
        path ? pum_arena_string(arena, path, (size_t)pum_path_folder_length(path) - 1) : NULL;
    free(path);
    return folder;
}

pum_library *pum_library_open_file(const char *path, pum_error *error)
{
    pum_library *library = pum_library_open(path);
    if (!library)
        pum_error_set(error, PUM_IO_ERROR, "%s", dlerror());
    return library;
}
