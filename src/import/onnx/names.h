// A hash table from names to indices. A zeroed one is empty.
#pragma once

#include "base/arena.h"

typedef struct onnx_names {
    struct onnx_name *entries;
    size_t count, capacity;
} onnx_names;

// -1 if the name is not there.
int pum_onnx_names_find(const onnx_names *names, const char *name);

// Adds `name`, which is borrowed, or replaces its index. False if memory has run out.
bool pum_onnx_names_put(onnx_names *names, pum_arena *arena, const char *name, int index);
