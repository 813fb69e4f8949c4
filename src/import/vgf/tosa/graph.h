// A graph segment, lifted from its SPIR-V: tensors, and the TOSA ops between them in their order.
// Every operand of an op is a tensor here, attributes included.
#pragma once

#include "graph/dtype.h"
#include "import/vgf/model.h"
#include "spirv/module.h"

// TOSA's int48 is declared with 64 bits. In a graph it is two int32, along a further, last axis.
#define TOSA_INT48 PUM_INT64

typedef struct tosa_tensor {
    pum_dtype dtype;   // Integers are signed, whatever they are used for.
    pum_shape shape;   // As declared: the rank or any dimension may be -1.
    const void *data;  // Of a constant, at any address; otherwise NULL.
    bool uniform;      // `data` is one element, which stands for all.
} tosa_tensor;

// A set of types: bit `t` stands for pum_dtype `t`.
typedef uint32_t tosa_types;

struct tosa_call;

typedef struct tosa_op {
    const char *name;
    int attribute_count, tensor_count;  // In that order. A concat takes more tensors.
    tosa_types types;                   // Of the first tensor.
    pum_id (*emit)(struct tosa_call *call);
    int variant;
} tosa_op;

typedef struct tosa_node {
    const tosa_op *op;
    const int *operands;
    int operand_count;
    int result, result_count;  // Consecutive tensors.
    int first_value;           // The results of the nodes before it.
    int twin;                  // An earlier node that does the same, or VGF_NONE.
} tosa_node;

typedef struct tosa_port {
    int tensor, resource;
} tosa_port;

typedef struct tosa_graph {
    const tosa_tensor *tensors;
    const tosa_node *nodes;
    const tosa_port *inputs, *outputs;
    int tensor_count, node_count, input_count, output_count;
    int result_count;  // Of all nodes.
} tosa_graph;

// ops.c: an op by its number in the set of instructions, or NULL.
const tosa_op *pum_tosa_find_op(uint32_t number);

// Checks how many operands and results the op is given, and their types. False after a failure.
bool pum_tosa_check_node(vgf_loader *loader, const tosa_tensor *tensors, const tosa_node *node);

// parse.c. NULL after a failure.
const tosa_graph *pum_tosa_open(vgf_loader *loader, const vgf_file *file,
                                const vgf_segment *segment);

// constants.c: a tensor of the type `id`, which may be a scalar's, and the constant `id`.
tosa_tensor pum_tosa_read_type(vgf_loader *loader, const pum_spv_module *module, uint32_t id);
tosa_tensor pum_tosa_read_constant(vgf_loader *loader, const pum_spv_module *module, uint32_t id);

// emit.c
void pum_tosa_emit(vgf_emitter *e, const vgf_step *step);

static inline const char *pum_tosa_type_name(pum_dtype dtype)
{
    return dtype == TOSA_INT48 ? "int48" : pum_dtype_name(dtype);
}
