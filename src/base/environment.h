// What the process is told about its surroundings.
#pragma once

#include "base/arena.h"

// A variable in UTF-8, which getenv() on Windows does not give. NULL if it is empty or not set.
pum_status pum_environment_get(pum_arena *arena, const char *name, pum_error *error,
                               const char **out);

uint64_t pum_physical_memory_bytes(void);  // 0 if unknown.
