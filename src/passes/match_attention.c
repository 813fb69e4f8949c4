// Recognises attention: a product with values of a softmax of a product of queries and keys, with
// scales, masks and reshapes between them.
//
// The reshapes keep the keys as the last axis, but may merge and split the others, as when heads
// join the batch or a group of them joins the queries. So each step sees the scores in a frame of
// its own, and the op gets one that is cut finely enough for all of them.

#include "base/numbers.h"
#include "passes/match.h"
#include "passes/traits.h"

#include <float.h>
#include <math.h>

#define MOST_STEPS 8  // Between the first product and the softmax.

// Adding a number below the first absorbs any score, so it is as good as putting it in its place.
// Beside scores that are not masked, one below the second still has no weight.
#define ABSORBING (-1e30)
#define EXCLUDING (-1e4)

typedef enum mask_kind {
    MASK_ADDED,
    MASK_KEEPS,  // The operand is a condition: where it fails, the score is `number`.
    MASK_HIDES,  // ...or where it holds.
    MASK_FLOOR,  // Scores are raised to `number`.
} mask_kind;

typedef struct mask {
    mask_kind kind;
    pum_id operand;
    double number;  // An added mask's factor. It includes the scales that follow.
    pum_shape frame;
} mask;

// What lies between the softmax and the first product.
typedef struct scoring {
    int64_t keys;
    double scale;
    mask masks[MOST_STEPS];  // The last to be applied comes first.
    int mask_count, steps;
    pum_node product;
    bool keys_first;  // The product is the transpose of the scores.
} scoring;

// Matching ----------------------------------------------------------------------------------------

// Whether all of `x` is one number.
static bool match_filler(const pum_builder *b, pum_id x, float *out)
{
    pum_value value = pum_build_value(b, x);
    if (value.kind != PUM_VALUE_CONSTANT || value.dtype != PUM_FLOAT32)
        return pum_match_number(b, x, out);
    const float *elements = value.data;
    for (int64_t i = pum_shape_count(&value.shape) - 1; i > 0; i--)
        if (elements[i] != elements[0])
            return false;
    *out = elements[0];
    return true;
}

static int64_t last_extent(const pum_builder *b, pum_id x)
{
    pum_shape shape = pum_build_shape(b, x);
    return shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
}

static bool match_scores(const pum_builder *b, pum_id x, scoring *s);

// Goes on from `x` to `scores`, which is its operand beside the mask.
static bool match_masked(const pum_builder *b, pum_id x, pum_id scores, mask m, scoring *s)
{
    scoring inner = *s;
    float filler;
    m.frame = pum_build_shape(b, x);
    m.number *= s->scale;
    // Exporters add zeros where there is nothing to hide.
    if (m.kind != MASK_ADDED || !match_filler(b, m.operand, &filler) || filler != 0)
        inner.masks[inner.mask_count++] = m;
    if (last_extent(b, x) != s->keys || pum_count_of(b, scores) != pum_count_of(b, x) ||
        !match_scores(b, scores, &inner))
        return false;
    *s = inner;
    return true;
}

static bool match_mask(const pum_builder *b, pum_id x, scoring *s)
{
    float number;
    const pum_id *in = pum_match_function(b, x, PUM_FN_ADD);
    if (in)
        return match_masked(b, x, in[0], (mask){MASK_ADDED, in[1], 1}, s) ||
               match_masked(b, x, in[1], (mask){MASK_ADDED, in[0], 1}, s);
    in = pum_match_function(b, x, PUM_FN_SUB);
    if (in)
        return match_masked(b, x, in[0], (mask){MASK_ADDED, in[1], -1}, s);
    in = pum_match_function(b, x, PUM_FN_SELECT);
    if (in && match_filler(b, in[2], &number))
        return match_masked(b, x, in[1], (mask){MASK_KEEPS, in[0], number}, s);
    if (in && match_filler(b, in[1], &number))
        return match_masked(b, x, in[2], (mask){MASK_HIDES, in[0], number}, s);
    pum_id raised = pum_match_with_number(b, x, PUM_FN_MAX, &number);
    return raised != PUM_NONE && s->scale > 0 &&
           match_masked(b, x, raised, (mask){MASK_FLOOR, PUM_NONE, number}, s);
}

static bool same_matrices(const pum_shape *a, const pum_shape *b)
{
    return a->rank >= 2 && b->rank >= 2 && a->dims[a->rank - 2] == b->dims[b->rank - 2] &&
           a->dims[a->rank - 1] == b->dims[b->rank - 1];
}

static bool swaps_last_axes(const pum_node *permute, int rank)
{
    for (int axis = 0; axis < rank - 2; axis++)
        if (permute->attrs.order[axis] != axis)
            return false;
    return true;
}

// Keras multiplies the keys by the queries, and transposes. For one query that is a mere reshape.
static bool match_product(const pum_builder *b, pum_id x, scoring *s)
{
    pum_node permute;
    bool permuted = pum_match(b, x, PUM_OP_PERMUTE, &permute);
    pum_shape before = pum_build_shape(b, permuted ? permute.inputs[0] : x);
    x = permuted ? pum_skip_reshapes(b, permute.inputs[0]) : x;
    pum_shape shape = pum_build_shape(b, x);
    if (!pum_match(b, x, PUM_OP_MATMUL, &s->product) || !same_matrices(&shape, &before) ||
        (permuted && !swaps_last_axes(&permute, before.rank)))
        return false;
    s->keys_first = permuted || (last_extent(b, x) == 1 && s->keys > 1);
    return shape.dims[shape.rank - 1 - s->keys_first] == s->keys;
}

static bool match_scores(const pum_builder *b, pum_id x, scoring *s)
{
    x = pum_skip_reshapes(b, x);
    if (match_product(b, x, s))
        return true;
    if (++s->steps > MOST_STEPS)
        return false;
    pum_id unscaled = pum_match_scaling(b, x, &s->scale);
    return unscaled != PUM_NONE ? match_scores(b, unscaled, s) : match_mask(b, x, s);
}

// The op's mask is added. A filler that does not absorb the scores can be lowered to one that does,
// provided that nothing else competes with it in a row that is masked throughout.
static bool make_masks_additive(scoring *s)
{
    bool absorbing = true, alike = true;
    for (int i = 0; i < s->mask_count; i++) {
        const mask *m = &s->masks[i];
        absorbing &= m->kind == MASK_ADDED || m->number <= ABSORBING;
        alike &= (m->kind == MASK_KEEPS || m->kind == MASK_HIDES) && m->number <= EXCLUDING &&
                 m->number == s->masks[0].number;
    }
    for (int i = 0; !absorbing && i < s->mask_count; i++)
        s->masks[i].number = -FLT_MAX;
    return absorbing || alike;
}

static bool is_integer(const pum_builder *b, pum_id x, int32_t number)
{
    pum_value value = pum_build_value(b, x);
    return pum_is_literal(&value) && value.dtype == PUM_INT32 &&
           *(const int32_t *)value.data == number;
}

// What `x` tests for NaN, by comparing its bits without the sign to those of infinity.
static pum_id match_nan_test(const pum_builder *b, pum_id x)
{
    const pum_id *less = pum_match_function(b, x, PUM_FN_LESS);
    const pum_id *unsign = less ? pum_match_function(b, less[1], PUM_FN_AND) : NULL;
    const pum_id *bits = unsign ? pum_match_function(b, unsign[0], PUM_FN_BITCAST) : NULL;
    return bits && is_integer(b, less[0], 0x7F800000) && is_integer(b, unsign[1], INT32_MAX)
               ? bits[0]
               : PUM_NONE;
}

// What the condition `x` is the negation of.
static pum_id match_not(const pum_builder *b, pum_id x)
{
    const pum_id *pair = pum_match_function(b, pum_skip_reshapes(b, x), PUM_FN_XOR);
    if (!pair)
        return PUM_NONE;
    pum_value other = pum_build_value(b, pair[1]);
    return other.dtype == PUM_BOOL && pum_is_literal(&other) && *(const uint8_t *)other.data
               ? pair[0]
               : PUM_NONE;
}

// PyTorch foresees the NaNs: it asks of each row whether not any of its scores is not -inf.
static bool finds_masked_rows(const pum_builder *b, pum_id x, pum_id shares)
{
    float lowest;
    pum_node softmax, any, cast;
    const pum_id *positive = pum_match_function(b, match_not(b, x), PUM_FN_LESS);
    if (!positive || !is_integer(b, positive[0], 0) ||
        !pum_match(b, shares, PUM_OP_SOFTMAX, &softmax) ||
        !pum_match(b, positive[1], PUM_OP_REDUCE, &any) ||
        !pum_match(b, any.inputs[0], PUM_OP_CAST, &cast))
        return false;
    pum_id scores = pum_match_with_number(b, match_not(b, cast.inputs[0]), PUM_FN_EQUAL, &lowest);
    return scores == softmax.inputs[0] && lowest == -INFINITY &&
           any.attrs.reduce.kind == PUM_REDUCE_MAX &&
           any.attrs.reduce.axes == 1U << softmax.attrs.axis && last_extent(b, x) == 1 &&
           last_extent(b, cast.output) == last_extent(b, shares);
}

// What `x` was before its NaNs were replaced by zeros, or `x` itself.
static pum_id skip_guard(const pum_builder *b, pum_id x)
{
    float filler;
    const pum_id *in = pum_match_function(b, x, PUM_FN_SELECT);
    if (!in || !match_filler(b, in[1], &filler) || filler != 0)
        return x;
    pum_id tested = match_nan_test(b, in[0]), kept = pum_skip_reshapes(b, in[2]);
    bool is_guard = pum_skip_reshapes(b, tested) == kept || finds_masked_rows(b, in[0], in[2]);
    return is_guard && pum_count_of(b, x) == pum_count_of(b, kept) ? kept : x;
}

// Frames ------------------------------------------------------------------------------------------

// Splits an axis of `fine` wherever one of `frame` begins within it.
static bool refine(pum_shape *fine, const pum_shape *frame)
{
    for (int cut = 0; cut < frame->rank; cut++) {
        int64_t stride = pum_run_of(frame, cut).stride;
        for (int axis = 0; axis < fine->rank; axis++) {
            pum_run run = pum_run_of(fine, axis);
            if (stride <= run.stride || stride >= run.stride * run.extent)
                continue;
            if (stride % run.stride != 0 || run.stride * run.extent % stride != 0 ||
                fine->rank == PUM_MAX_RANK)
                return false;
            for (int later = fine->rank++; later > axis; later--)
                fine->dims[later] = fine->dims[later - 1];
            fine->dims[axis + 1] = stride / run.stride;
            fine->dims[axis] = run.extent / fine->dims[axis + 1];
        }
    }
    return true;
}

// The frames of the first product and of the second come first.
static bool find_common_frame(const pum_shape *frames, int count, pum_shape *out)
{
    *out = frames[0];
    for (int i = 1; i < count; i++)
        if (frames[i].rank > out->rank)
            *out = frames[i];
    for (int i = 0; i < count; i++)
        if (!refine(out, &frames[i]))
            return false;

    // Only what both products take for rows can be the queries.
    bool single =
        frames[0].dims[frames[0].rank - 2] == 1 || frames[1].dims[frames[1].rank - 2] == 1;
    if (!single || out->dims[out->rank - 2] == 1)
        return true;
    if (out->rank == PUM_MAX_RANK)
        return false;
    out->dims[out->rank] = out->dims[out->rank - 1];
    out->dims[out->rank++ - 1] = 1;
    return true;
}

// For a tensor of `shape`, which broadcasts to `frame`: the shape that does the same to `fine`. The
// last axis stays as it is.
static pum_shape in_frame(pum_shape shape, const pum_shape *frame, const pum_shape *fine)
{
    pum_shape result = *fine;
    result.dims[fine->rank - 1] = shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
    for (int axis = 0; axis < fine->rank - 1; axis++) {
        int64_t stride = pum_run_of(fine, axis).stride;
        int coarse = 0;
        while (pum_run_of(frame, coarse).stride > stride)
            coarse++;
        int own = coarse - (frame->rank - shape.rank);
        if (own < 0 || shape.dims[own] == 1)
            result.dims[axis] = 1;
    }
    return result;
}

static pum_id reframe(pum_builder *b, pum_id x, const pum_shape *frame, const pum_shape *fine)
{
    return pum_build_reshape(b, x, in_frame(pum_build_shape(b, x), frame, fine));
}

// For keys or values, which all the rows of a product share.
static pum_id reframe_right(pum_builder *b, pum_id x, const pum_shape *frame, const pum_shape *fine)
{
    if (b->status != PUM_OK)
        return x;
    pum_shape shape = pum_build_shape(b, x);
    shape.dims[shape.rank - 2] = 1;
    shape = in_frame(shape, frame, fine);
    shape.dims[shape.rank - 2] = fine->dims[fine->rank - 1];
    return pum_build_reshape(b, x, shape);
}

// Building ----------------------------------------------------------------------------------------

// `x` without the scales among the last `depth` nodes that compute it, which go into `scale`.
static pum_id take_scales(pum_builder *b, pum_id x, int depth, double *scale)
{
    pum_node view;
    if (depth == 0)
        return x;
    x = pum_skip_casts(b, x);
    pum_id inner = pum_match_scaling(b, x, scale);
    if (inner != PUM_NONE)
        return pum_build_reshape(b, take_scales(b, inner, depth - 1, scale), pum_build_shape(b, x));
    if (!pum_match(b, x, PUM_OP_RESHAPE, &view) && !pum_match(b, x, PUM_OP_PERMUTE, &view))
        return x;
    inner = take_scales(b, view.inputs[0], depth - 1, scale);
    return inner == view.inputs[0] ? x : pum_build_node(b, view.op, &inner, 1, &view.attrs);
}

static pum_shape transposed(pum_shape shape)
{
    int64_t rows = shape.dims[shape.rank - 2];
    shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 1] = rows;
    return shape;
}

// Swaps the last two axes. Going behind a reshape of the others lets two such swaps cancel.
static pum_id transpose(pum_builder *b, pum_id x)
{
    if (b->status != PUM_OK)
        return x;
    pum_shape shape = pum_build_shape(b, x), behind = pum_build_shape(b, pum_skip_reshapes(b, x));
    if (same_matrices(&shape, &behind))
        x = pum_skip_reshapes(b, x);
    int order[PUM_MAX_RANK] = {0}, rank = pum_build_shape(b, x).rank;
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return pum_build_reshape(b, pum_build_permute(b, x, order), transposed(shape));
}

// `sum` is that of the masks before this one.
static pum_id apply_mask(pum_builder *b, pum_id sum, const mask *m, const pum_shape *fine)
{
    pum_id number = pum_build_scalar(b, (float)m->number);
    if (m->kind == MASK_FLOOR)
        return pum_build_binary(b, PUM_FN_MAX, sum, number);
    pum_id operand = reframe(b, m->operand, &m->frame, fine);
    if (m->kind == MASK_ADDED)
        return pum_build_binary(b, PUM_FN_ADD, sum,
                                pum_build_binary(b, PUM_FN_MUL, operand, number));
    return m->kind == MASK_KEEPS ? pum_build_select(b, operand, sum, number)
                                 : pum_build_select(b, operand, number, sum);
}

static pum_id build_attention(pum_builder *b, const scoring *s, const pum_node *mixing,
                              bool guarded)
{
    pum_shape result = pum_build_shape(b, mixing->output), fine;
    pum_shape frames[2 + MOST_STEPS] = {pum_build_shape(b, s->product.output), result};
    frames[0] = s->keys_first ? transposed(frames[0]) : frames[0];
    frames[1].dims[result.rank - 1] = s->keys;
    for (int i = 0; i < s->mask_count; i++)
        frames[2 + i] = s->masks[i].frame;
    if (pum_shape_count(&frames[0]) != pum_shape_count(&frames[1]) ||
        !find_common_frame(frames, 2 + s->mask_count, &fine))
        return PUM_NONE;

    double scale = s->scale;
    pum_id left = take_scales(b, s->product.inputs[0], MOST_STEPS, &scale);
    pum_id right = take_scales(b, s->product.inputs[1], MOST_STEPS, &scale);
    if (!isnormal((float)scale))
        return PUM_NONE;
    right = s->product.attrs.transpose_b ? right : transpose(b, right);
    pum_id q = pum_build_cast(b, s->keys_first ? right : left, PUM_FLOAT32);
    pum_id k = s->keys_first ? left : right;
    pum_id v = mixing->attrs.transpose_b ? transpose(b, mixing->inputs[1]) : mixing->inputs[1];
    pum_id operands[] = {reframe(b, q, &frames[0], &fine), reframe_right(b, k, &frames[0], &fine),
                         reframe_right(b, v, &frames[1], &fine), pum_build_scalar(b, 0)};
    for (int i = s->mask_count - 1; i >= 0; i--)
        operands[PUM_ATTENTION_MASK] =
            apply_mask(b, operands[PUM_ATTENTION_MASK], &s->masks[i], &fine);
    pum_id y =
        pum_build_node(b, PUM_OP_ATTENTION, operands, PUM_ATTENTION_MASK + (s->mask_count > 0),
                       &(pum_attrs){.attention = {(float)scale, guarded}});
    return pum_build_reshape(b, y, result);
}

// Products with weights are better off as they are.
static bool multiplies_activations(const pum_builder *b, const pum_node *product)
{
    pum_value right = pum_build_value(b, product->inputs[1]);
    return right.kind != PUM_VALUE_CONSTANT &&
           (right.dtype == PUM_FLOAT32 || right.dtype == PUM_FLOAT16);
}

pum_id pum_recognize_attention(pum_builder *b, pum_id x)
{
    pum_node mixing, softmax;
    if (!pum_match(b, x, PUM_OP_MATMUL, &mixing) || !multiplies_activations(b, &mixing))
        return PUM_NONE;
    pum_id shares = pum_skip_reshapes(b, mixing.inputs[0]), unguarded = skip_guard(b, shares);
    scoring s = {last_extent(b, mixing.inputs[0]), 1};
    bool matches = pum_match(b, unguarded, PUM_OP_SOFTMAX, &softmax) &&
                   softmax.attrs.axis == pum_build_shape(b, unguarded).rank - 1 &&
                   last_extent(b, unguarded) == s.keys && match_scores(b, softmax.inputs[0], &s) &&
                   multiplies_activations(b, &s.product) && make_masks_additive(&s);
    return matches ? build_attention(b, &s, &mixing, unguarded != shares) : PUM_NONE;
}
