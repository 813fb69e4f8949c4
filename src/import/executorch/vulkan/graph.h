// The payload of ExecuTorch's Vulkan back end, which its WebGPU one reads too: a list of calls of
// functional ops, on numbered values. Hints about textures and shared memory are ignored.
#pragma once

#include "import/executorch/delegate.h"

typedef enum vk_kind {
    VK_LITERAL,   // None, a number, a string or a list of numbers.
    VK_LIST,      // Of other values.
    VK_SYMINT,    // An integer that an input or a call sets.
    VK_TENSOR,    // Likewise.
    VK_CONSTANT,  // A tensor with data.
    VK_STATE,     // A constant that a call writes to, such as a cache.
} vk_kind;

typedef struct vk_ids {
    const int *items;
    int count;
} vk_ids;

typedef struct vk_value {
    vk_kind kind;
    et_value literal;  // For a SymInt, what it is until it is set.
    vk_ids list;
    pum_dtype dtype;
    pum_shape bound;
    const void *data;
    int state;
} vk_value;

typedef struct vk_call {
    const et_op *op;
    const char *node;
    vk_ids args, results;
    const int *names;  // Of the results.
} vk_call;

// Every id is that of a value, and every tensor is set before it is read.
typedef struct vk_graph {
    const vk_value *values;
    const vk_call *calls;
    const int *meanings;  // For each value, itself, or the constant that it is a copy of.
    int value_count, call_count;
    vk_ids inputs, outputs;
} vk_graph;

void pum_et_open_vulkan(et_loader *loader, pum_bytes bytes, et_payload *out);
