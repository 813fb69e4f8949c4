// Builds a graph, inferring shapes and folding as it goes: a node whose inputs are all constant is
// computed on the spot, and one that changes nothing (a reshape to the same shape, a concat of one)
// gives back its input. A reshape of a constant shares its data, and a reshape of a reshape skips
// the first; so it is with permutes and slices. An empty result is a constant. Copies, host ops,
// shaders and packed weights are never folded, nor is a node that would blow small constants up to
// a large one.
//
// Failure is sticky. After the first, every call does nothing and returns the id of a scalar, so
// formulas can be written without checks; look at `status` before relying on a shape.
#pragma once

#include "import/fold.h"

typedef struct pum_builder {
    pum_graph *graph;
    pum_pool *pool;    // For folding; may be NULL.
    pum_folds *folds;  // Likewise.
    const char *name;  // Given to new nodes; borrowed.
    pum_error *error;
    pum_status status;
    // For a model within a larger graph: values that pum_build_input() gives in turn, in place of
    // new inputs. May be NULL.
    const pum_id *inputs;
} pum_builder;

pum_builder pum_builder_start(pum_graph *graph, pum_pool *pool, pum_error *error);

// Records a failure unless there is one already.
pum_id pum_build_fail(pum_builder *b, pum_status status, const char *format, ...) PUM_PRINTF(3, 4);

// pum_quota_check() and pum_quota_spend() for the graph. False after any failure.
bool pum_build_allows(pum_builder *b, pum_quota quota, int64_t amount);
bool pum_build_spend(pum_builder *b, pum_quota quota, int64_t amount);

// Gives `memory`, and fails if that is NULL.
void *pum_build_check_memory(pum_builder *b, void *memory);
// Zeroed room in `arena`, which counts among the constants. NULL after any failure.
void *pum_build_alloc(pum_builder *b, pum_arena *arena, int64_t count, size_t size);

// Copies, since the graph's arrays move as they grow. They are safe after a failure.
pum_value pum_build_value(const pum_builder *b, pum_id x);
pum_shape pum_build_shape(const pum_builder *b, pum_id x);

pum_id pum_build_input(pum_builder *b, const char *name, pum_dtype dtype, pum_shape shape);
void pum_build_output(pum_builder *b, pum_id x);

// State `index` of the source, as a run finds it. Call this once for a state, and give each
// pum_build_update() the result of the last. Earlier versions may still be read at any time.
pum_id pum_build_state(pum_builder *b, int index, const char *name, pum_dtype dtype,
                       pum_shape shape);
pum_id pum_build_update(pum_builder *b, pum_id state, pum_id x, int axis, pum_id start);

// `data` is borrowed.
pum_id pum_build_constant(pum_builder *b, pum_dtype dtype, pum_shape shape, const void *data);
// A constant for the caller to fill in: returns its zeroed data, or NULL on failure.
void *pum_build_table(pum_builder *b, pum_dtype dtype, pum_shape shape, pum_id *out);
pum_id pum_build_scalar(pum_builder *b, float value);

// Any node; returns its first output, which the others follow. `attrs` may be NULL if it has none.
pum_id pum_build_node(pum_builder *b, pum_op op, const pum_id *inputs, int input_count,
                      const pum_attrs *attrs);

// The result of a node whose inputs are all constant, as a constant, whatever that costs.
pum_id pum_build_folded(pum_builder *b, const pum_node *node);

// The slice that takes all of a tensor, for the caller to narrow.
pum_slice_attrs pum_whole_slice(pum_shape shape);

// Shorthands for pum_build_node().
pum_id pum_build_unary(pum_builder *b, pum_function_id function, pum_id x);
pum_id pum_build_binary(pum_builder *b, pum_function_id function, pum_id x, pum_id y);
pum_id pum_build_with_scalar(pum_builder *b, pum_function_id function, pum_id x, float y);
pum_id pum_build_select(pum_builder *b, pum_id condition, pum_id yes, pum_id no);
pum_id pum_build_cast(pum_builder *b, pum_id x, pum_dtype dtype);
pum_id pum_build_reshape(pum_builder *b, pum_id x, pum_shape shape);
pum_id pum_build_permute(pum_builder *b, pum_id x, const int *order);
pum_id pum_build_broadcast(pum_builder *b, pum_id x, pum_shape shape);
// `count` elements along one axis.
pum_id pum_build_slice(pum_builder *b, pum_id x, int axis, int64_t start, int64_t count,
                       int64_t step);
pum_id pum_build_concat(pum_builder *b, const pum_id *parts, int count, int axis);
pum_id pum_build_pad(pum_builder *b, pum_id x, const pum_pad_attrs *pad);
pum_id pum_build_reduce(pum_builder *b, pum_id x, pum_reduction kind, pum_axes axes);
pum_id pum_build_norm(pum_builder *b, pum_id x, pum_norm_attrs norm);
pum_id pum_build_softmax(pum_builder *b, pum_id x, int axis);
pum_id pum_build_dequantize(pum_builder *b, pum_id codes, pum_id scales, pum_id zeros,
                            const pum_dequantize_attrs *dequantize);
pum_id pum_build_conv(pum_builder *b, pum_id x, pum_id weights, const pum_conv_attrs *conv);
pum_id pum_build_pool(pum_builder *b, pum_id x, const pum_pool_attrs *pool);
pum_id pum_build_matmul(pum_builder *b, pum_id x, pum_id y, bool transpose_b);
