// Writes an ONNX model, which is a protobuf message. Tensors go by their names.
#pragma once

#include "memory.h"

#include <pumice/plugin.h>

typedef enum onnx_type {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT32 = 12,
    ONNX_UINT64 = 13,
} onnx_type;

onnx_type onnx_type_of(pum_dtype dtype);

// Also any other short list of integers.
typedef struct shape {
    int rank;
    int64_t dims[2 * PUM_MAX_RANK];
} shape;

#define SHAPE(...)                                                                                 \
    ((shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

int64_t shape_count(shape s);
size_t onnx_bytes(onnx_type type, shape s);

typedef struct onnx_model {
    arena *memory;
    bytes nodes;
    bytes rest;       // The graph's other fields.
    bytes next_node;  // The fields that it has so far.
    int names;        // Made so far.
    int origin;       // A number that new names carry: "v12_345".

    // Large constants are not copied in. ONNX Runtime takes each as a file in memory.
    bool inline_all;
    bytes file_names, file_data, file_sizes;  // Arrays of pointers, and of size_t.
} onnx_model;

// `data` must last until the model has been loaded.
const char *onnx_constant(onnx_model *m, onnx_type type, shape s, const void *data);
const char *onnx_scalar(onnx_model *m, onnx_type type, double value);  // Not of float16 or bool.
const char *onnx_list(onnx_model *m, shape list);

// Attributes, for the next node. Its operands must have been written before.
void onnx_set_int(onnx_model *m, const char *name, int64_t value);
void onnx_set_float(onnx_model *m, const char *name, double value);
void onnx_set_text(onnx_model *m, const char *name, const char *value);
void onnx_set_list(onnx_model *m, const char *name, shape list);

// For a next node with several outputs: names one of those that come before its last.
const char *onnx_add_output(onnx_model *m);

// Adds a node, and gives the name of its output: `output`, or for NULL a new one. An input that is
// NULL is left out. An op of ONNX Runtime's own domain is called "ms.Name".
const char *onnx_node(onnx_model *m, const char *output, const char *op, const char *const *inputs,
                      int count);

#define ONNX_NODE(m, output, op, ...)                                                              \
    onnx_node(m, output, op, (const char *[]){__VA_ARGS__},                                        \
              COUNT_OF(((const char *[]){__VA_ARGS__})))

void onnx_input(onnx_model *m, const char *name, onnx_type type, shape s);
void onnx_output(onnx_model *m, const char *name, onnx_type type, shape s);

bytes onnx_finish(onnx_model *m);

// Of any model: how many of its nodes hold a provider's compiled context, and how many others there
// are. False if it is damaged.
bool onnx_count_nodes(const void *model, size_t size, int *contexts, int *others);
