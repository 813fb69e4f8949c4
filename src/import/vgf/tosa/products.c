// Convolutions and matrix products.
//
// The graph multiplies integers only as int8 with int8. So each operand, less its zero point, is
// written as a sum of int8 tensors times constants, and the two sums are multiplied out. A zero
// point is a tensor of ones times a constant; with constant weights that term ends up in the bias.
#include "base/numbers.h"
#include "import/vgf/tosa/op.h"

#include <inttypes.h>

// Up to this many terms, no sum of products of int8 wraps.
#define MOST_EXACT_TERMS (INT32_MAX / (INT8_MIN * INT8_MIN))

pum_id pum_tosa_channels_second(pum_builder *b, pum_id x)
{
    int order[PUM_MAX_RANK] = {0, pum_build_shape(b, x).rank - 1};
    for (int axis = 2; axis < PUM_MAX_RANK; axis++)
        order[axis] = axis - 1;
    return pum_build_permute(b, x, order);
}

pum_id pum_tosa_channels_last(pum_builder *b, pum_id x)
{
    int order[PUM_MAX_RANK] = {0}, last = pum_build_shape(b, x).rank - 1;
    for (int axis = 1; axis <= last; axis++)
        order[axis] = axis < last ? axis + 1 : 1;
    return pum_build_permute(b, x, order);
}

// Integers ----------------------------------------------------------------------------------------

typedef struct term {
    pum_id bytes;  // PUM_NONE for ones.
    int64_t factor;
} term;

typedef struct split {
    pum_shape shape;
    term terms[3];  // The ones come first. A factor of 0 leaves a term out.
} split;

static split split_operand(pum_builder *b, pum_id x, int64_t zero)
{
    split s = {pum_build_shape(b, x), {{PUM_NONE, -zero}, {x, 1}}};
    if (pum_spell_dtype(b, x) == PUM_INT8)
        return s;
    pum_id low =
        pum_spell_with(b, PUM_FN_ADD, pum_spell_with(b, PUM_FN_AND, x, UINT8_MAX), INT8_MIN);
    pum_id high = pum_spell_wrap(b, pum_spell_with(b, PUM_FN_SHIFT, x, -8), PUM_INT8);
    s.terms[0].factor -= INT8_MIN;
    s.terms[1] = (term){pum_build_cast(b, low, PUM_INT8), 1};
    s.terms[2] = (term){pum_build_cast(b, high, PUM_INT8), 256};
    return s;
}

typedef struct product {
    const pum_conv_attrs *conv;  // NULL for matrices.
    split x, weights;
} product;

static pum_id or_ones(pum_builder *b, pum_id bytes, pum_shape shape)
{
    return bytes != PUM_NONE ? bytes : pum_spell_filled(b, PUM_INT8, shape, 1);
}

// In a transposed convolution, the taps that meet a pixel repeat with the stride. So one period is
// computed, from the smallest image of ones that has one, and then laid side by side.
static pum_id spread_ones(pum_builder *b, const product *p, pum_id weights)
{
    pum_conv_attrs period = *p->conv;
    pum_shape smallest = PUM_SHAPE(1, p->x.shape.dims[1], 1, 1);
    for (int i = 0; i < 2; i++) {
        pum_window *w = &period.window[i];
        smallest.dims[2 + i] = pum_div_up(w->size, w->stride);
        w->before = (smallest.dims[2 + i] - 1) * w->stride;
        w->after = w->size - w->stride;
    }
    pum_id sums = pum_build_conv(b, or_ones(b, PUM_NONE, smallest), weights, &period);
    sums = pum_tosa_channels_last(b, sums);
    for (int i = 0; i < 2 && b->status == PUM_OK; i++) {
        const pum_window *w = &p->conv->window[i];
        int64_t end = (p->x.shape.dims[2 + i] - 1) * w->stride + w->size - w->after;
        sums = pum_spell_repeat(b, sums, 1 + i, pum_div_up(end, w->stride), false);
        sums = pum_build_slice(b, sums, 1 + i, w->before, end - w->before, 1);
    }
    return sums;
}

// The product of two terms, in a shape that broadcasts to the result's.
static pum_id multiply_terms(pum_builder *b, const product *p, pum_id x, pum_id weights)
{
    weights = or_ones(b, weights, p->weights.shape);
    if (x != PUM_NONE)
        return p->conv ? pum_tosa_channels_last(b, pum_build_conv(b, x, weights, p->conv))
                       : pum_build_matmul(b, x, weights, false);
    if (p->conv && p->conv->transposed)
        return spread_ones(b, p, weights);
    pum_axes depth = p->conv ? axes_from(1, p->weights.shape.rank) : 1U << 1;
    pum_id sums = pum_build_reduce(b, pum_spell_widen(b, weights), PUM_REDUCE_SUM, depth);
    return p->conv ? pum_spell_flat(b, sums) : sums;
}

static void multiply_out(tosa_call *call, const product *p, tosa_sum *sum)
{
    pum_builder *b = call->b;
    const pum_shape *weights = &p->weights.shape;
    int64_t depth = p->conv ? pum_shape_product(weights, 1, weights->rank) : weights->dims[1];
    if (sum->wide && depth > MOST_EXACT_TERMS)
        pum_build_fail(b, PUM_UNSUPPORTED, "a sum of int48 may have %d terms, not %" PRId64,
                       MOST_EXACT_TERMS, depth);
    for (const term *x = p->x.terms; x < p->x.terms + 3; x++)
        for (const term *w = p->weights.terms; w < p->weights.terms + 3; w++)
            if (x->factor != 0 && w->factor != 0 && b->status == PUM_OK)
                pum_tosa_add_product(b, sum, multiply_terms(b, p, x->bytes, w->bytes),
                                     whole(b, x->factor * w->factor));
}

// Moves a window's padding into the image, so that each of its taps meets a pixel.
static void pad_image(pum_window *w, bool transposed, int64_t *before, int64_t *after)
{
    if (!transposed) {
        *before = w->before;
        *after = w->after;
        w->before = w->after = 0;
        return;
    }
    *before = pum_max((w->size - 1) / w->stride - pum_div_down(w->before, w->stride), 0);
    *after = pum_max(pum_div_down(w->size - 1 - w->after, w->stride), 0);
    w->before += *before * w->stride;
    w->after += *after * w->stride;
}

// Padding must add nothing, so it holds the zero point. `x` has its channels second.
static void convolve_integers(tosa_call *call, pum_id x, int64_t zero, split weights,
                              pum_conv_attrs conv, tosa_sum *sum)
{
    pum_pad_attrs pad = {PUM_BORDER_CONSTANT, (float)zero};
    for (int i = 0; i < call->shape.rank - 2; i++)
        pad_image(&conv.window[i], conv.transposed, &pad.before[2 + i], &pad.after[2 + i]);
    x = pum_build_pad(call->b, x, &pad);
    multiply_out(call, &(product){&conv, split_operand(call->b, x, zero), weights}, sum);
}

pum_id pum_tosa_sum_windows(tosa_call *call, const pum_window *windows, int64_t zero)
{
    pum_builder *b = call->b;
    pum_conv_attrs conv = {{windows[0], windows[1]}, call->shape.dims[3]};
    pum_shape shape = PUM_SHAPE(conv.groups, 1, windows[0].size, windows[1].size);
    split ones = split_operand(b, pum_spell_filled(b, PUM_INT8, shape, 1), 0);
    tosa_sum sum = pum_tosa_start_sum(call);
    convolve_integers(call, pum_tosa_channels_second(b, call->in[0]), zero, ones, conv, &sum);
    return sum.low;
}

// Ops ---------------------------------------------------------------------------------------------

bool pum_tosa_windows(tosa_call *call, const int64_t *size, pum_id pad, pum_id stride,
                      pum_id dilation, pum_window *out)
{
    int count = call->shape.rank - 2;
    bool transposed = call->variant == TOSA_TRANSPOSED;
    tosa_numbers pads = pum_tosa_numbers(call, pad, 2 * count, "the padding");
    tosa_numbers strides = pum_tosa_numbers(call, stride, count, "the strides");
    tosa_numbers dilations = dilation == PUM_NONE
                                 ? (tosa_numbers){{1, 1, 1}}
                                 : pum_tosa_numbers(call, dilation, count, "the dilations");
    for (ptrdiff_t i = 0; i < count; i++) {
        int sign = transposed ? -1 : 1;  // TOSA pads the result, which the graph crops.
        out[i] = (pum_window){size[i], strides.at[i], dilations.at[i], sign * pads.at[2 * i],
                              sign * pads.at[2 * i + 1]};
        if (!pum_tosa_require(call, size[i] > 0 && out[i].stride > 0 && out[i].dilation > 0,
                              "the size, stride and dilation of a window must be positive"))
            return false;
        int64_t extent = call->shape.dims[1 + i];
        int64_t slack = extent + out[i].before + out[i].after - pum_window_span(&out[i]);
        pum_tosa_require(call, transposed || slack < 0 || slack % out[i].stride == 0,
                         "steps of %" PRId64 " do not end at the edge of an axis of extent %" PRId64
                         ", as TOSA demands; use a size that they divide",
                         out[i].stride, extent);
    }
    return call->b->status == PUM_OK;
}

enum { INPUT, WEIGHTS, BIAS, INPUT_ZERO, WEIGHT_ZERO };
enum { PAD, STRIDE, DILATION };

// [outputs, inputs of a group, taps...]
static pum_id output_major(tosa_call *call)
{
    pum_builder *b = call->b;
    if (call->variant != TOSA_DEPTHWISE)
        return pum_tosa_channels_second(b, call->in[WEIGHTS]);
    pum_shape shape = pum_build_shape(b, call->in[WEIGHTS]);
    pum_tosa_require(call, shape.dims[2] == call->shape.dims[3],
                     "weights have %" PRId64 " input channels, input has %" PRId64, shape.dims[2],
                     call->shape.dims[3]);
    return pum_build_reshape(
        b, pum_build_permute(b, call->in[WEIGHTS], (int[]){2, 3, 0, 1}),
        PUM_SHAPE(shape.dims[2] * shape.dims[3], 1, shape.dims[0], shape.dims[1]));
}

pum_id pum_tosa_conv(tosa_call *call)
{
    pum_builder *b = call->b;
    int rank = call->variant == TOSA_VOLUME ? 5 : 4;
    if (!pum_tosa_require_rank(call, INPUT, rank) || !pum_tosa_require_rank(call, WEIGHTS, rank))
        return PUM_NONE;
    pum_id x = pum_tosa_channels_second(b, call->in[INPUT]), weights = output_major(call);
    pum_shape filters = pum_build_shape(b, weights);
    pum_conv_attrs conv = {.groups = call->variant == TOSA_DEPTHWISE ? call->shape.dims[3] : 1,
                           .transposed = call->variant == TOSA_TRANSPOSED};
    if (!pum_tosa_windows(call, filters.dims + 2, call->attributes[PAD], call->attributes[STRIDE],
                          conv.transposed ? PUM_NONE : call->attributes[DILATION], conv.window))
        return PUM_NONE;
    if (!is_whole(call->dtype)) {
        x = pum_build_conv(b, pum_spell_widen(b, x), weights, &conv);
        return add(b, pum_tosa_channels_last(b, x), operand(call, BIAS));
    }

    tosa_sum sum = pum_tosa_start_sum(call);
    if (pum_tosa_dtype(call, BIAS) == TOSA_INT48)
        pum_tosa_add_int48(b, &sum, call->in[BIAS]);
    else
        pum_tosa_add_product(b, &sum, operand(call, BIAS), whole(b, 1));
    split filter = split_operand(b, weights, pum_tosa_zero_point(call, WEIGHT_ZERO));
    convolve_integers(call, x, pum_tosa_zero_point(call, INPUT_ZERO), filter, conv, &sum);
    return pum_tosa_end_sum(b, sum);
}

pum_id pum_tosa_matmul(tosa_call *call)
{
    pum_builder *b = call->b;
    if (!pum_tosa_require_rank(call, 0, 3) || !pum_tosa_require_rank(call, 1, 3))
        return PUM_NONE;
    if (!is_whole(call->dtype))
        return pum_build_matmul(b, operand(call, 0), call->in[1], false);
    product p = {NULL};
    p.x = split_operand(b, call->in[0], pum_tosa_zero_point(call, 2));
    p.weights = split_operand(b, call->in[1], pum_tosa_zero_point(call, 3));
    tosa_sum sum = pum_tosa_start_sum(call);
    multiply_out(call, &p, &sum);
    return pum_tosa_end_sum(b, sum);
}
