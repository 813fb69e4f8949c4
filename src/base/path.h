// The syntax of paths, which are UTF-8 everywhere.
#pragma once

#include <string.h>

// What a folder's name ends with. On Windows, "C:" is that drive's current folder.
#ifdef _WIN32
#define PUM_PATH_SEPARATORS "/\\:"
#else
#define PUM_PATH_SEPARATORS "/"
#endif

// The length of what comes before the file's own name, as the precision of a "%.*s".
static inline int pum_path_folder_length(const char *path)
{
    size_t length = strlen(path);
    while (length > 0 && !strchr(PUM_PATH_SEPARATORS, path[length - 1]))
        length--;
    return (int)length;
}
