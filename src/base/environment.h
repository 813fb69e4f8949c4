// The process's environment. getenv() will not do, since on Windows it does not give UTF-8.
#pragma once

#include "base/arena.h"

// NULL if the variable is empty or not set, or if memory has run out.
const char *pum_environment_get(pum_arena *arena, const char *name);
