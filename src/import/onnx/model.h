// An ONNX file in memory. Parsing copies its structure, and linking then replaces names by slots,
// sorts the nodes and finds the op of each.
//
// A slot is the index of a value within a routine: the model's main graph or one of its functions,
// together with all the subgraphs inside it.
#pragma once

#include "import/onnx/op.h"

#define ONNX_NO_SLOT (-1)

// Types -------------------------------------------------------------------------------------------

const char *pum_onnx_type_name(onnx_type type);

// What holds one element. False if Pumice lacks the type.
bool pum_onnx_dtype_of(onnx_type type, pum_dtype *out);
onnx_type pum_onnx_type_of(pum_dtype dtype);

static inline bool onnx_is_4_bit(onnx_type type)
{
    return type == ONNX_INT4 || type == ONNX_UINT4;
}

// Graphs ------------------------------------------------------------------------------------------

typedef struct onnx_tensor {
    const char *name;
    int slot;  // Of an initialiser.
    onnx_type type;
    pum_dtype dtype;  // The type's carrier.
    pum_shape shape;
    const void *data;
} onnx_tensor;

// A value as a graph declares it.
typedef struct onnx_port {
    const char *name;
    int slot;
    const char *container;  // "a sequence"; NULL for a tensor.
    onnx_type type;         // ONNX_UNDEFINED if the file does not tell.
    int rank;               // Likewise -1. It may exceed PUM_MAX_RANK.
    int64_t dims[PUM_MAX_RANK];
    const char **dim_names;  // As in a pum_value_info.
} onnx_port;

// AttributeProto.AttributeType.
typedef enum onnx_attribute_kind {
    ONNX_ATTRIBUTE_FLOAT = 1,
    ONNX_ATTRIBUTE_INT = 2,
    ONNX_ATTRIBUTE_STRING = 3,
    ONNX_ATTRIBUTE_TENSOR = 4,  // Sparse ones too, made dense.
    ONNX_ATTRIBUTE_GRAPH = 5,
    ONNX_ATTRIBUTE_FLOATS = 6,
    ONNX_ATTRIBUTE_INTS = 7,
    ONNX_ATTRIBUTE_STRINGS = 8,
} onnx_attribute_kind;

typedef struct onnx_attribute {
    const char *name;
    const char *reference;  // If not NULL, it stands for this attribute of its function's caller.
    onnx_attribute_kind kind;
    int count;  // A single number or string is a list of one.
    const float *floats;
    const int64_t *ints;
    const char **strings;
    onnx_tensor *tensor;
    struct onnx_graph *graph;
} onnx_attribute;

typedef struct onnx_attributes {
    onnx_attribute *items;
    int count;
} onnx_attributes;

typedef struct onnx_node {
    const char *name;
    const char *domain;    // "" for the default one.
    const char *type;      // With its domain, as in an onnx_op.
    const char *overload;  // The same, and which of several functions of that name is meant.
    const char **input_names, **output_names;
    int input_count, output_count;
    onnx_attributes attributes;

    // The slots of the inputs, then of the values around the node that its subgraphs read.
    int *reads;
    int read_count;
    int *outputs;
    int opset;
    const onnx_op *op;
    const struct onnx_routine *function;  // For the op that calls one.
    const pum_custom_op *custom;          // Likewise.
    onnx_type *declared_types;            // Of a custom op's outputs; ONNX_UNDEFINED if none is.
} onnx_node;

typedef struct onnx_graph {
    onnx_port *inputs, *outputs, *inner_values;
    onnx_tensor *initializers;
    onnx_node *nodes;
    int input_count, output_count, inner_value_count, initializer_count, node_count;
} onnx_graph;

typedef struct onnx_opset {
    const char *domain;
    int version;
} onnx_opset;

typedef struct onnx_routine {
    const char *name;  // Of a function, in the form of a node's `overload`.
    onnx_graph graph;
    onnx_attributes defaults;
    onnx_opset *opsets;
    int opset_count;
    int slot_count;
    bool called;
} onnx_routine;

typedef struct onnx_model {
    onnx_routine main;
    onnx_routine *functions;
    int function_count;
    int *value_slots;          // For each of PUM_ALL_VALUES...
    size_t input_value_count;  // ...of which so many come first that the graph lists as inputs.
} onnx_model;
