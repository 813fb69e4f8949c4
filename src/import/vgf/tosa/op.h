// How a TOSA op is spelled in the graph's primitives. Failure is sticky in the builder, and the
// caller adds the op's name to the message.
//
// Between ops a tensor has the carrier of its type, so int8 stays narrow in memory: an op widens
// its operands, and what it returns is saturated for it. Floats of any width may stay float32, as
// in other formats, until they are cast or leave the graph.
#pragma once

#include "import/formulas.h"
#include "import/spell.h"
#include "import/vgf/tosa/graph.h"

typedef struct tosa_call {
    pum_builder *b;
    const tosa_tensor *tensors;  // The graph's.
    const tosa_node *node;
    const pum_id *attributes, *in;
    int in_count;
    pum_dtype dtype, result_dtype;  // Of the first tensor, and of the result.
    pum_shape shape;                // Of the first tensor.
    int variant;                    // From the op's row of the table.
    pum_id second_result;
} tosa_call;

typedef pum_id tosa_emit_fn(tosa_call *call);

// Fails with PUM_BAD_INPUT and this message unless `condition` holds. False after any failure.
#define pum_tosa_require(call, condition, ...)                                                     \
    ((condition) ? (call)->b->status == PUM_OK                                                     \
                 : (pum_build_fail((call)->b, PUM_BAD_INPUT, __VA_ARGS__), false))

// emit.c ------------------------------------------------------------------------------------------

typedef struct tosa_numbers {
    int64_t at[2 * PUM_MAX_RANK];  // Each fits 32 bits.
} tosa_numbers;

// These demand a constant of that many integers or bools. `role` names it in a message.
tosa_numbers pum_tosa_numbers(tosa_call *call, pum_id x, int count, const char *role);
int64_t pum_tosa_number(tosa_call *call, pum_id x, const char *role);

// The first attribute as an axis of the first tensor.
int pum_tosa_axis(tosa_call *call);

// A zero point is zero unless its tensor is of integers.
int64_t pum_tosa_zero_point(tosa_call *call, int input);

// For an op whose last attribute is its nan_mode: whether that is IGNORE, and there can be NaNs.
// To PROPAGATE them would cost every ReLU a test, so an extreme leaves that to the device.
bool pum_tosa_ignores_nans(tosa_call *call);

pum_dtype pum_tosa_dtype(const tosa_call *call, int input);
bool pum_tosa_require_rank(tosa_call *call, int input, int rank);

// As float32, int32 or bool.
static inline pum_id operand(tosa_call *call, int input)
{
    return pum_spell_widen(call->b, call->in[input]);
}

static inline bool is_whole(pum_dtype dtype)
{
    return dtype == PUM_INT8 || dtype == PUM_INT16 || dtype == PUM_INT32 || dtype == TOSA_INT48;
}

static inline pum_id whole(pum_builder *b, int64_t value)
{
    return pum_spell_scalar(b, PUM_INT32, (double)value);
}

static inline pum_id is_number(pum_builder *b, pum_id x)
{
    return pum_spell_not(b, pum_spell_is_nan(b, x));
}

// integers.c --------------------------------------------------------------------------------------

// x * multiplier / 2^count, rounded.
pum_id pum_tosa_scale(pum_builder *b, pum_id x, pum_id multiplier, pum_id count);

// To the range of the result.
pum_id pum_tosa_saturate(tosa_call *call, pum_id x);

// A sum of products that may need 48 bits.
typedef struct tosa_sum {
    bool wide;
    pum_id low;     // Its lower word.
    pum_id coarse;  // If it is wide: roughly the sum / 2^16.
} tosa_sum;

tosa_sum pum_tosa_start_sum(tosa_call *call);
void pum_tosa_add_product(pum_builder *b, tosa_sum *sum, pum_id x, pum_id y);
void pum_tosa_add_int48(pum_builder *b, tosa_sum *sum, pum_id x);
pum_id pum_tosa_end_sum(pum_builder *b, tosa_sum sum);  // As int32 or int48.

tosa_emit_fn pum_tosa_rescale, pum_tosa_table, pum_tosa_shift_signed, pum_tosa_shift_logical,
    pum_tosa_count_zeros;

// products.c --------------------------------------------------------------------------------------

// TOSA has its channels last, and the graph's windows have them second.
pum_id pum_tosa_channels_second(pum_builder *b, pum_id x);
pum_id pum_tosa_channels_last(pum_builder *b, pum_id x);

// Sets windows from TOSA's lists, for an image of `call->shape`. False after a failure.
bool pum_tosa_windows(tosa_call *call, const int64_t *size, pum_id pad, pum_id stride,
                      pum_id dilation, pum_window *out);

// For the first tensor less `zero`, the sum of each window, with its channels last.
pum_id pum_tosa_sum_windows(tosa_call *call, const pum_window *windows, int64_t zero);

enum { TOSA_PLAIN, TOSA_VOLUME, TOSA_DEPTHWISE, TOSA_TRANSPOSED };
tosa_emit_fn pum_tosa_conv, pum_tosa_matmul;

// The other families ------------------------------------------------------------------------------

// elementwise.c. The variant, if there is one, is a pum_function_id.
tosa_emit_fn pum_tosa_unary, pum_tosa_binary, pum_tosa_swapped, pum_tosa_not, pum_tosa_reciprocal,
    pum_tosa_multiply, pum_tosa_extreme, pum_tosa_negate, pum_tosa_clamp, pum_tosa_select,
    pum_tosa_cast, pum_tosa_argmax;

// elementwise.c too. The variant is a pum_reduction.
tosa_emit_fn pum_tosa_reduce, pum_tosa_reduce_to_extreme;

// images.c
tosa_emit_fn pum_tosa_average_pool, pum_tosa_max_pool, pum_tosa_resize, pum_tosa_fft;

// movement.c
tosa_emit_fn pum_tosa_concat, pum_tosa_pad, pum_tosa_reshape, pum_tosa_reverse, pum_tosa_slice,
    pum_tosa_tile, pum_tosa_transpose, pum_tosa_gather, pum_tosa_scatter;
