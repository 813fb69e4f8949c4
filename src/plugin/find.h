// Where plug-ins lie. No search depends on the working directory.
#pragma once

#include "base/arena.h"

// The file of the plug-in called `name`: in a folder of PUMICE_PLUGINS, or beside the library.
pum_status pum_find_plugin(const char *name, pum_arena *arena, pum_error *error, const char **out);
