// Recognises norms and softmax that are spelled out in reductions and element-wise ops.
//
// Exporters reshape freely between the steps, so axes are not compared. What counts is which
// elements, by their row-major positions, a reduction takes together, and that its result is
// broadcast back to just those.

#include "passes/match.h"

#include <math.h>

// A tensor, cut into the rows that lie along some axes.
typedef struct rows {
    pum_id data;
    pum_shape shape;
    pum_axes axes;
} rows;

// Lists the number of elements in all, and then from each axis on at which the kept axes give way
// to reduced ones or the reverse. Axes of extent 1 are neither.
static int list_turns(const rows *r, int64_t turns[PUM_MAX_RANK + 1])
{
    int count = 0;
    turns[count++] = pum_shape_count(&r->shape);
    for (int axis = 0; axis < r->shape.rank; axis++)
        if (r->shape.dims[axis] > 1 && pum_axes_has(r->axes, axis) == count % 2)
            turns[count++] = pum_shape_product(&r->shape, axis, r->shape.rank);
    return count;
}

static bool cut_alike(const rows *a, const rows *b)
{
    int64_t x[PUM_MAX_RANK + 1], y[PUM_MAX_RANK + 1];
    int count = list_turns(a, x);
    bool alike = list_turns(b, y) == count;
    for (int i = 0; alike && i < count; i++)
        alike = x[i] == y[i];
    return alike;
}

static bool same_rows(const pum_builder *b, const rows *x, const rows *y)
{
    return pum_skip_reshapes(b, x->data) == pum_skip_reshapes(b, y->data) && cut_alike(x, y);
}

static pum_id skip_broadcast(const pum_builder *b, pum_id x)
{
    pum_node broadcast;
    x = pum_skip_casts(b, x);
    return pum_match(b, x, PUM_OP_BROADCAST, &broadcast) ? broadcast.inputs[0] : x;
}

// Whether each element of `statistic`, as an operand of `result`, meets one of the rows.
static bool spreads_over(const pum_builder *b, pum_id statistic, pum_id result, const rows *r)
{
    pum_shape own = pum_build_shape(b, statistic);
    rows met = {result, pum_build_shape(b, result)};
    for (int axis = 0, missing = met.shape.rank - own.rank; axis < met.shape.rank; axis++)
        if (axis < missing || own.dims[axis - missing] == 1)
            met.axes |= 1U << axis;
    return cut_alike(&met, r);
}

// The operands of a function that broadcasts neither, after reshapes; or NULL.
static const pum_id *match_pair(const pum_builder *b, pum_id x, pum_function_id function)
{
    const pum_id *pair = pum_match_function(b, pum_skip_reshapes(b, x), function);
    int64_t count = pum_count_of(b, x);
    return pair && pum_count_of(b, pair[0]) == count && pum_count_of(b, pair[1]) == count ? pair
                                                                                          : NULL;
}

// The base, if `x` is a power with that exponent.
static pum_id match_power(const pum_builder *b, pum_id x, float exponent)
{
    float found;
    pum_id base = pum_match_with_number(b, pum_skip_reshapes(b, x), PUM_FN_POW, &found);
    return base != PUM_NONE && found == exponent ? base : PUM_NONE;
}

static pum_id match_square(const pum_builder *b, pum_id x)
{
    const pum_id *pair = match_pair(b, x, PUM_FN_MUL);
    if (pair && pum_skip_reshapes(b, pair[0]) == pum_skip_reshapes(b, pair[1]))
        return pair[0];
    return match_power(b, x, 2);
}

static pum_id match_unary(const pum_builder *b, pum_id x, pum_function_id function)
{
    const pum_id *operand = pum_match_function(b, pum_skip_reshapes(b, x), function);
    return operand ? operand[0] : PUM_NONE;
}

// The divisor, if `x` is a reciprocal.
static pum_id match_reciprocal(const pum_builder *b, pum_id x)
{
    float one;
    const pum_id *pair = pum_match_function(b, pum_skip_reshapes(b, x), PUM_FN_DIV);
    if (pair && pum_match_number(b, pair[0], &one) && one == 1 &&
        pum_count_of(b, pair[1]) == pum_count_of(b, x))
        return pair[1];
    return match_power(b, x, -1);
}

// What `x` is the maximum of, together with a number that is at most `floor`; or `x` itself.
static pum_id skip_floor(const pum_builder *b, pum_id x, float floor)
{
    float found;
    pum_id inner = pum_match_with_number(b, pum_skip_reshapes(b, x), PUM_FN_MAX, &found);
    return inner != PUM_NONE && found <= floor ? inner : x;
}

static bool match_reduction(const pum_builder *b, pum_id x, pum_reduction kind, rows *out)
{
    pum_node node;
    if (!pum_match(b, pum_skip_reshapes(b, x), PUM_OP_REDUCE, &node) ||
        node.attrs.reduce.kind != kind || pum_build_value(b, x).dtype != PUM_FLOAT32)
        return false;
    *out = (rows){node.inputs[0], pum_build_shape(b, node.inputs[0]), node.attrs.reduce.axes};
    return true;
}

// Norms -------------------------------------------------------------------------------------------

// Whether `x` is `sign` times the means of some rows.
static bool match_mean(const pum_builder *b, pum_id x, int sign, rows *out)
{
    double factor = sign;
    for (pum_id inner = x; inner != PUM_NONE; inner = pum_match_scaling(b, x, &factor))
        x = pum_skip_reshapes(b, inner);
    if (match_reduction(b, x, PUM_REDUCE_SUM, out))
        factor *= (double)pum_shape_count(&out->shape) / (double)pum_count_of(b, x);
    else if (!match_reduction(b, x, PUM_REDUCE_MEAN, out))
        return false;
    return fabs(factor - 1) < 1e-6;
}

// Whether `x` is some rows less their means.
static bool match_centred(const pum_builder *b, pum_id x, rows *out)
{
    x = pum_skip_reshapes(b, x);
    const pum_id *pair = pum_match_function(b, x, PUM_FN_SUB);
    if (!pair)
        return false;
    pum_id mean = skip_broadcast(b, pair[1]);
    return match_mean(b, mean, 1, out) && spreads_over(b, mean, x, out) &&
           pum_skip_reshapes(b, pair[0]) == pum_skip_reshapes(b, out->data);
}

// The square root of the variance of some rows, or of their mean square, plus epsilon.
typedef struct deviation {
    rows of;
    bool rms;
    float epsilon;
} deviation;

// The mean square less the square of the mean.
static bool match_moments(const pum_builder *b, const pum_id *difference, rows *out)
{
    rows squares;
    if (!match_mean(b, difference[0], 1, &squares) ||
        !match_mean(b, match_square(b, difference[1]), 1, out))
        return false;
    squares.data = match_square(b, squares.data);
    return same_rows(b, &squares, out);
}

static bool match_variance(const pum_builder *b, pum_id x, deviation *out)
{
    pum_id bare = pum_match_with_number(b, pum_skip_reshapes(b, x), PUM_FN_ADD, &out->epsilon);
    if (bare == PUM_NONE || !isfinite(out->epsilon) || out->epsilon < 0)
        return false;
    bare = skip_floor(b, bare, 0);
    out->rms = false;
    const pum_id *difference = match_pair(b, bare, PUM_FN_SUB);
    if (difference)
        return match_moments(b, difference, &out->of);

    rows squared, centred;
    if (!match_mean(b, bare, 1, &squared))
        return false;
    squared.data = match_square(b, squared.data);
    out->rms = !match_centred(b, squared.data, &centred) || !cut_alike(&squared, &centred);
    out->of = out->rms ? squared : centred;
    return squared.data != PUM_NONE;
}

static bool match_deviation(const pum_builder *b, pum_id x, deviation *out)
{
    return match_variance(b, match_unary(b, x, PUM_FN_SQRT), out) ||
           match_variance(b, match_power(b, x, 0.5F), out);
}

// A factor that normalises: the inverse of a deviation, perhaps times some weights.
typedef struct normaliser {
    deviation deviation;
    pum_id statistic;  // The deviation or its inverse, in the shape in which it is broadcast.
    pum_id weights;    // Or PUM_NONE.
} normaliser;

static bool match_inverse(const pum_builder *b, pum_id x, normaliser *out)
{
    x = out->statistic = skip_broadcast(b, x);
    return match_variance(b, match_unary(b, x, PUM_FN_RSQRT), &out->deviation) ||
           match_variance(b, match_power(b, x, -0.5F), &out->deviation) ||
           match_deviation(b, match_reciprocal(b, x), &out->deviation);
}

static bool match_divisor(const pum_builder *b, pum_id x, normaliser *out)
{
    out->statistic = skip_broadcast(b, x);
    return match_deviation(b, out->statistic, &out->deviation);
}

static bool match_factor(const pum_builder *b, pum_id x, normaliser *out)
{
    out->weights = PUM_NONE;
    if (match_inverse(b, x, out))
        return true;
    x = skip_broadcast(b, x);
    const pum_id *pair = pum_match_function(b, x, PUM_FN_MUL);
    for (int side = 0; pair && side < 2; side++) {
        out->weights = pair[1 - side];
        if (match_inverse(b, pair[side], out))
            return true;
    }
    pair = pum_match_function(b, x, PUM_FN_DIV);
    out->weights = pair ? pair[0] : PUM_NONE;
    return pair && match_divisor(b, pair[1], out);
}

static pum_id build_norm(pum_builder *b, pum_id result, const normaliser *n)
{
    const deviation *d = &n->deviation;
    pum_id x = pum_build_reshape(b, d->of.data, d->of.shape);
    pum_id y = pum_build_node(b, PUM_OP_NORM, &x, 1,
                              &(pum_attrs){.norm = {d->of.axes, d->rms, d->epsilon}});
    y = pum_build_reshape(b, y, pum_build_shape(b, result));
    return n->weights == PUM_NONE ? y : pum_build_binary(b, PUM_FN_MUL, y, n->weights);
}

// For `result` = `x` normalised by `n`.
static pum_id norm_of(pum_builder *b, pum_id result, pum_id x, const normaliser *n)
{
    const rows *of = &n->deviation.of;
    rows centred;
    bool belongs = n->deviation.rms ? pum_skip_reshapes(b, x) == pum_skip_reshapes(b, of->data)
                                    : match_centred(b, x, &centred) && same_rows(b, &centred, of);
    return belongs && spreads_over(b, n->statistic, result, of) ? build_norm(b, result, n)
                                                                : PUM_NONE;
}

// x * factor - mean * factor, where the second term may come with a bias.
typedef struct expansion {
    pum_id result, factor;
    normaliser normaliser;
} expansion;

// Whether `sign` times `term` is the second.
static bool is_mean_term(const pum_builder *b, const expansion *e, pum_id term, int sign)
{
    const rows *of = &e->normaliser.deviation.of;
    const pum_id *pair = pum_match_function(b, skip_broadcast(b, term), PUM_FN_MUL);
    for (int side = 0; pair && side < 2; side++) {
        pum_id mean = skip_broadcast(b, pair[1 - side]);
        rows found;
        if (skip_broadcast(b, pair[side]) == e->factor && match_mean(b, mean, -sign, &found) &&
            same_rows(b, &found, of) && spreads_over(b, mean, e->result, of))
            return true;
    }
    return false;
}

static pum_id norm_with_shift(pum_builder *b, const expansion *e, pum_id shift, int sign)
{
    if (is_mean_term(b, e, shift, sign))
        return build_norm(b, e->result, &e->normaliser);
    shift = skip_broadcast(b, shift);
    const pum_id *sum = pum_match_function(b, shift, PUM_FN_ADD);
    const pum_id *pair = sum ? sum : pum_match_function(b, shift, PUM_FN_SUB);
    int signs[] = {sign, sum ? sign : -sign};
    for (int side = 0; pair && side < 2; side++)
        if (is_mean_term(b, e, pair[side], signs[side]))
            return pum_build_binary(b, signs[1 - side] > 0 ? PUM_FN_ADD : PUM_FN_SUB,
                                    build_norm(b, e->result, &e->normaliser), pair[1 - side]);
    return PUM_NONE;
}

// For `result` = `product` + `sign` * `shift`.
static pum_id expanded_norm(pum_builder *b, pum_id result, pum_id product, pum_id shift, int sign)
{
    const pum_id *pair = pum_match_function(b, pum_skip_casts(b, product), PUM_FN_MUL);
    for (int side = 0; pair && side < 2; side++) {
        expansion e = {result, skip_broadcast(b, pair[side])};
        const deviation *d = &e.normaliser.deviation;
        if (match_factor(b, e.factor, &e.normaliser) && !d->rms &&
            pum_skip_reshapes(b, pair[1 - side]) == pum_skip_reshapes(b, d->of.data) &&
            spreads_over(b, e.normaliser.statistic, result, &d->of))
            return norm_with_shift(b, &e, shift, sign);
    }
    return PUM_NONE;
}

pum_id pum_recognize_norm(pum_builder *b, pum_id x)
{
    normaliser n = {.weights = PUM_NONE};
    const pum_id *pair = pum_match_function(b, x, PUM_FN_DIV);
    if (pair)
        return match_divisor(b, pair[1], &n) ? norm_of(b, x, pair[0], &n) : PUM_NONE;
    pair = pum_match_function(b, x, PUM_FN_SUB);
    if (pair)
        return expanded_norm(b, x, pair[0], pair[1], -1);

    pum_id found = PUM_NONE;
    const pum_id *sum = pum_match_function(b, x, PUM_FN_ADD);
    const pum_id *product = pum_match_function(b, x, PUM_FN_MUL);
    for (int side = 0; found == PUM_NONE && side < 2; side++) {
        if (sum)
            found = expanded_norm(b, x, sum[side], sum[1 - side], 1);
        else if (product && match_factor(b, product[1 - side], &n))
            found = norm_of(b, x, product[side], &n);
    }
    return found;
}

// Softmax -----------------------------------------------------------------------------------------

// The exponents as they were before the maximum of each row was taken off, if it was.
static pum_id skip_shift(const pum_builder *b, const rows *exponents)
{
    pum_id x = pum_skip_reshapes(b, exponents->data);
    const pum_id *pair = pum_match_function(b, x, PUM_FN_SUB);
    if (!pair)
        return x;
    pum_id peak = skip_broadcast(b, pair[1]);
    rows unshifted = *exponents, found;
    unshifted.data = pair[0];
    bool is_shift = match_reduction(b, skip_floor(b, peak, -1e30F), PUM_REDUCE_MAX, &found) &&
                    same_rows(b, &found, &unshifted) && spreads_over(b, peak, x, exponents);
    return is_shift ? pair[0] : x;
}

// For `result` = `weights` / `total`, where `statistic` is the total or its inverse.
static pum_id softmax_of(pum_builder *b, pum_id result, pum_id weights, pum_id total,
                         pum_id statistic)
{
    rows r;
    if (!match_reduction(b, total, PUM_REDUCE_SUM, &r) || !spreads_over(b, statistic, result, &r) ||
        pum_skip_reshapes(b, weights) != pum_skip_reshapes(b, r.data))
        return PUM_NONE;
    r.data = match_unary(b, weights, PUM_FN_EXP);
    for (int axis = 0; r.data != PUM_NONE && axis < r.shape.rank; axis++) {
        if (r.axes != 1U << axis)
            continue;
        pum_id y = pum_build_softmax(b, pum_build_reshape(b, skip_shift(b, &r), r.shape), axis);
        return pum_build_reshape(b, y, pum_build_shape(b, result));
    }
    return PUM_NONE;
}

pum_id pum_recognize_softmax(pum_builder *b, pum_id x)
{
    const pum_id *pair = pum_match_function(b, x, PUM_FN_DIV);
    if (pair)
        return softmax_of(b, x, pair[0], skip_broadcast(b, pair[1]), skip_broadcast(b, pair[1]));
    pum_id found = PUM_NONE;
    pair = pum_match_function(b, x, PUM_FN_MUL);
    for (int side = 0; pair && found == PUM_NONE && side < 2; side++) {
        pum_id inverse = skip_broadcast(b, pair[1 - side]);
        found = softmax_of(b, x, pair[side], match_reciprocal(b, inverse), inverse);
    }
    return found;
}
