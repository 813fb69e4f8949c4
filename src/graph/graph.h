// A graph is two arrays of plain structs, values and nodes, that refer to each other by index.
// Nodes are in the order of execution. Every value has a known type and a valid shape, and every
// node has been checked against its op, so later layers check nothing again.
#pragma once

#include "base/arena.h"
#include "graph/ops.h"
#include "graph/quota.h"

// The index of a value or of a node.
typedef int32_t pum_id;
#define PUM_NONE ((pum_id)-1)

typedef enum pum_value_kind {
    PUM_VALUE_TRANSIENT,  // Computed by a node; lives for part of one run.
    PUM_VALUE_CONSTANT,
    PUM_VALUE_EXTERNAL,  // Bound by the caller before each run.
    PUM_VALUE_STATE,     // Kept by the session, as the last PUM_OP_UPDATE left it.
} pum_value_kind;

typedef struct pum_value {
    pum_value_kind kind;
    pum_dtype dtype;
    pum_shape shape;
    pum_id producer;   // The node that computes a transient; otherwise PUM_NONE.
    const void *data;  // A constant's elements, dense and aligned, in the arena or in the model.
    const char *name;  // Of an external or a state.
    int state;         // Which of the session's states it is.
    // Of the result of an update: the state that it stems from, and by how many updates.
    pum_id origin;
    int updates;
} pum_value;

typedef struct pum_node {
    pum_op op;
    const char *name;  // Of the node in the file that it stems from. Never NULL.
    const pum_id *inputs;
    int input_count;
    pum_id output;  // The first of `output_count` consecutive values.
    int output_count;
    pum_attrs attrs;
} pum_node;

// A zeroed graph is empty. Adding to it may move `values` and `nodes`.
typedef struct pum_graph {
    pum_arena arena;
    pum_value *values;
    pum_node *nodes;
    pum_id *inputs;   // The externals, in the order in which they were added.
    pum_id *outputs;  // Of any kind; a value may stand here twice.
    int value_count, node_count, input_count, output_count;

    pum_quotas quotas;
    // Holds `values` and `nodes`, and their earlier copies, so that pointers into those last.
    pum_arena lists;
    int value_capacity, node_capacity;
} pum_graph;

void pum_graph_release(pum_graph *graph);

// Makes room for so many values and nodes in all, to spare the lists some growing.
pum_status pum_graph_reserve(pum_graph *graph, int64_t values, int64_t nodes, pum_error *error);

// Adds a constant, an external or a state. Its data and name are borrowed.
pum_status pum_graph_add_value(pum_graph *graph, const pum_value *value, pum_error *error,
                               pum_id *out);

// Checks `node` against its op, and adds it and its outputs, the first of which goes to `out`.
// The inputs are copied and the name is borrowed; `output` and `output_count` are ignored. Operands
// that do not fit are PUM_BAD_INPUT, in words that give the numbers but not the node's name.
pum_status pum_graph_add_node(pum_graph *graph, const pum_node *node, pum_error *error,
                              pum_id *out);

// The check alone: gives the type and shape of the node's first output, and adds nothing.
pum_status pum_graph_infer(const pum_graph *graph, const pum_node *node, pum_error *error,
                           pum_value *out);

pum_status pum_graph_add_output(pum_graph *graph, pum_id value, pum_error *error);

// The PUM_VALUE_STATE that `value` is, or is an update of; otherwise PUM_NONE.
pum_id pum_graph_state_of(const pum_graph *graph, pum_id value);

static inline const pum_value *pum_node_input(const pum_graph *graph, const pum_node *node, int i)
{
    return &graph->values[node->inputs[i]];
}

static inline const pum_value *pum_node_output(const pum_graph *graph, const pum_node *node)
{
    return &graph->values[node->output];
}

// Of a convolution or a matrix product: whether it multiplies int8 with int8.
static inline bool pum_is_integer_product(const pum_graph *graph, const pum_node *product)
{
    return pum_node_input(graph, product, 0)->dtype == PUM_INT8;
}

static inline int64_t pum_value_bytes(const pum_value *value)
{
    return pum_shape_count(&value->shape) * (int64_t)pum_dtype_size(value->dtype);
}

// Floating-point operations, roughly: two for each term of a product, else one for each element
// read or written, whichever are more.
int64_t pum_node_flops(const pum_graph *graph, const pum_node *node);
