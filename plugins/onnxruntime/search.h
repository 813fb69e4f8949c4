// Finds libraries on the system's path and in Python's wheels, but never through the working
// directory: entries of a search path that are empty or relative are passed over.
#pragma once

#include "memory.h"

// A name for dlopen(), or NULL. `plugin` is the path of this plug-in.
const char *find_runtime(arena *memory, const char *plugin);

// The path of a file within an installed wheel, or NULL. `pattern` is as for glob().
const char *find_in_wheels(arena *memory, const char *plugin, const char *pattern);

// What comes before the last slash.
const char *folder_of(arena *memory, const char *path);
