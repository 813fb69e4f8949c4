// What the table of ops is made of. An infer function checks a node's operands and attributes,
// which may come straight from a file, and derives the result. Private to this folder.
#pragma once

#include "graph/graph.h"

#include <inttypes.h>

typedef struct pum_inference {
    const pum_graph *graph;
    const pum_node *node;  // Its inputs exist, and there are as many as the op takes.
    const pum_attrs *attrs;
    pum_error *error;
    // The result, which starts out like the first input. The caller checks that it is valid.
    pum_dtype dtype;
    pum_shape shape;
} pum_inference;

#define pum_misfit(check, ...) pum_fail((check)->error, PUM_BAD_INPUT, __VA_ARGS__)

// A shape as an argument for "%s".
#define PUM_SHAPE_TEXT(shape) (pum_shape_format(shape).text)

// A set of types: bit `t` stands for pum_dtype `t`.
typedef uint32_t pum_dtypes;
#define PUM_FLOATS (1U << PUM_FLOAT32)
#define PUM_NUMBERS (PUM_FLOATS | 1U << PUM_INT32)
#define PUM_WEIGHTS (PUM_FLOATS | 1U << PUM_FLOAT16 | 1U << PUM_INT8 | 1U << PUM_UINT8)
#define PUM_BITS (1U << PUM_INT32 | 1U << PUM_BOOL)

static inline const pum_shape *pum_operand_shape(const pum_inference *check, int input)
{
    return &pum_node_input(check->graph, check->node, input)->shape;
}

static inline pum_dtype pum_operand_dtype(const pum_inference *check, int input)
{
    return pum_node_input(check->graph, check->node, input)->dtype;
}

// check.c. `role` names the thing in the message.
pum_status pum_check_tensor(pum_dtype dtype, const pum_shape *shape, pum_error *error);
pum_status pum_check_dtype(const pum_inference *check, int input, pum_dtypes allowed,
                           const char *role);
pum_status pum_check_same_dtypes(const pum_inference *check, int first);
pum_status pum_check_rank(const pum_inference *check, int input, int low, int high,
                          const char *role);
pum_status pum_check_range(const pum_inference *check, int64_t value, int64_t low, int64_t high,
                           const char *role);
// That an input is an int32 scalar.
pum_status pum_check_position(const pum_inference *check, int input, const char *role);
// Against the rank of the first input.
pum_status pum_check_axis(const pum_inference *check, int axis);
pum_status pum_check_axes(const pum_inference *check, pum_axes axes);

// infer_math.c
pum_status pum_infer_elementwise(pum_inference *check);
pum_status pum_infer_cast(pum_inference *check);
pum_status pum_infer_dequantize(pum_inference *check);
pum_status pum_infer_reduce(pum_inference *check);
pum_status pum_infer_scan(pum_inference *check);
pum_status pum_infer_softmax(pum_inference *check);
pum_status pum_infer_norm(pum_inference *check);
pum_status pum_infer_product_dtype(pum_inference *check, const char *left, const char *right);
pum_status pum_infer_matmul(pum_inference *check);
pum_status pum_infer_attention(pum_inference *check);
pum_status pum_infer_recurrent(pum_inference *check);

// infer_move.c
pum_status pum_infer_reshape(pum_inference *check);
pum_status pum_infer_permute(pum_inference *check);
pum_status pum_infer_slice(pum_inference *check);
pum_status pum_infer_broadcast(pum_inference *check);
pum_status pum_infer_concat(pum_inference *check);
pum_status pum_infer_pad(pum_inference *check);
pum_status pum_infer_gather(pum_inference *check);
pum_status pum_infer_update(pum_inference *check);

// infer_spatial.c
pum_status pum_infer_conv(pum_inference *check);
pum_status pum_infer_pool(pum_inference *check);
pum_status pum_infer_resize(pum_inference *check);
pum_status pum_infer_grid_sample(pum_inference *check);
