// A hash table from names to indices. A zeroed one is empty.
#pragma once

#include "base/arena.h"

typedef struct pum_names {
    struct pum_name *entries;
    size_t count, capacity;
} pum_names;

// -1 if the name is not there.
int pum_names_find(const pum_names *names, const char *name);

// Adds `name`, which is borrowed, or replaces its index. False if memory has run out.
bool pum_names_put(pum_names *names, pum_arena *arena, const char *name, int index);
