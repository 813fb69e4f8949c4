// Spelled-out norms and softmax are recognised, and what only resembles them is not. Tensors are
// square, so that a mix-up of axes would go through.

#include "passes/lowering.h"
#include "test.h"

#include <math.h>

#define SIDE 6
#define ROWS (1U << 1)
#define COLUMNS (1U << 2)
#define EPSILON 1e-3F

// The lowest bits of a variant; the rest picks a form.
enum { SWAPPED = 1, BY_SUM = 2, BY_POWER = 4, ROUNDED = 8, STYLES = 16 };

static pum_id square_input(maker *m)
{
    return input(m, PUM_SHAPE(2, SIDE, SIDE));
}

// As tf2onnx has a reduction: without its axis, which a reshape and a broadcast bring back.
static pum_id squeezed(maker *m, pum_id x, pum_reduction kind, pum_axes axes)
{
    return pum_build_reshape(m->b, pum_build_reduce(m->b, x, kind, axes), PUM_SHAPE(2, SIDE));
}

static pum_id spread(maker *m, pum_id x)
{
    x = pum_build_reshape(m->b, x, PUM_SHAPE(2, 1, SIDE));
    return pum_build_broadcast(m->b, x, PUM_SHAPE(2, SIDE, SIDE));
}

static pum_id mean(maker *m, pum_id x, pum_axes axes, int style)
{
    if (!(style & BY_SUM))
        return pum_build_reduce(m->b, x, PUM_REDUCE_MEAN, axes);
    return binary(m, PUM_FN_MUL, pum_build_reduce(m->b, x, PUM_REDUCE_SUM, axes),
                  pum_build_scalar(m->b, 1.0F / SIDE), style & SWAPPED);
}

static pum_id square(maker *m, pum_id x, int style)
{
    x = style & ROUNDED ? through_half(m, x) : x;
    return style & BY_POWER ? pum_build_with_scalar(m->b, PUM_FN_POW, x, 2) : multiply(m, x, x);
}

static pum_id reciprocal(maker *m, pum_id x)
{
    return pum_build_binary(m->b, PUM_FN_DIV, pum_build_scalar(m->b, 1), x);
}

enum { BY_DIVISION, BY_RSQRT, BY_RECIPROCAL, BY_WEIGHTED_FACTOR, DIVISIONS };

static pum_id normalise(maker *m, pum_id x, pum_id variance, int variant)
{
    bool swapped = variant & SWAPPED;
    int form = variant / STYLES % DIVISIONS;
    variance = binary(m, PUM_FN_ADD, variance, pum_build_scalar(m->b, EPSILON), swapped);
    pum_id root = pum_build_unary(m->b, PUM_FN_SQRT, variance);
    if (form == BY_DIVISION)
        return pum_build_binary(m->b, PUM_FN_DIV, x, root);
    pum_id factor =
        form == BY_RSQRT ? pum_build_unary(m->b, PUM_FN_RSQRT, variance) : reciprocal(m, root);
    if (form == BY_WEIGHTED_FACTOR)
        factor = binary(m, PUM_FN_MUL, factor, constant(m, PUM_SHAPE(SIDE, 1)), swapped);
    return binary(m, PUM_FN_MUL, x, variant & ROUNDED ? through_half(m, factor) : factor, swapped);
}

static void rms_norm(maker *m, int variant)
{
    pum_id x = square_input(m), variance = mean(m, square(m, x, variant), COLUMNS, variant);
    pum_build_output(m->b, normalise(m, x, variance, variant));
}

static void layer_norm(maker *m, int variant)
{
    pum_id x = square_input(m);
    pum_id centred = subtract(m, x, mean(m, x, COLUMNS, variant));
    pum_id again = variant & SWAPPED ? subtract(m, x, mean(m, x, COLUMNS, variant)) : centred;
    pum_id variance = mean(m, square(m, again, variant), COLUMNS, variant);
    pum_build_output(m->b, normalise(m, centred, variance, variant));
}

static void norm_by_moments(maker *m, int variant)
{
    pum_id x = square_input(m);
    pum_id first = scaled(m, squeezed(m, x, PUM_REDUCE_SUM, ROWS), 1.0F / SIDE);
    pum_id second = squeezed(m, square(m, x, variant), PUM_REDUCE_MEAN, ROWS);
    pum_id variance = binary(m, PUM_FN_MAX, subtract(m, second, square(m, first, variant)),
                             pum_build_scalar(m->b, 0), variant & SWAPPED);
    variance = pum_build_reshape(m->b, variance, PUM_SHAPE(2, 1, SIDE));
    pum_build_output(m->b, normalise(m, subtract(m, x, spread(m, first)), variance, variant));
}

enum { BIAS_LESS_MEAN, NEGATED_MEAN, NO_BIAS, EXPANSIONS };

static void expanded_norm(maker *m, int variant)
{
    bool swapped = variant & SWAPPED;
    int form = variant / STYLES;
    pum_id x = square_input(m), centre = mean(m, x, COLUMNS, variant);
    pum_id variance = mean(m, square(m, subtract(m, x, centre), variant), COLUMNS, variant);
    pum_id factor = pum_build_unary(m->b, PUM_FN_RSQRT,
                                    pum_build_with_scalar(m->b, PUM_FN_ADD, variance, EPSILON));
    factor = binary(m, PUM_FN_MUL, factor, constant(m, PUM_SHAPE(SIDE)), swapped);
    centre = form == NEGATED_MEAN ? pum_build_unary(m->b, PUM_FN_NEG, centre) : centre;
    pum_id shift = binary(m, PUM_FN_MUL, centre, factor, swapped);
    pum_id bias = constant(m, PUM_SHAPE(SIDE)), y = binary(m, PUM_FN_MUL, x, factor, swapped);
    if (form != NO_BIAS)
        shift = form == NEGATED_MEAN ? binary(m, PUM_FN_ADD, shift, bias, swapped)
                                     : subtract(m, bias, shift);
    pum_build_output(m->b, form == NO_BIAS ? subtract(m, y, shift)
                                           : binary(m, PUM_FN_ADD, y, shift, swapped));
}

static void norms_are_recognised(void **state)
{
    (void)state;
    const variant_fn spellings[] = {rms_norm, layer_norm, norm_by_moments, expanded_norm};
    for (int i = 0; i < 4; i++) {
        int count = STYLES * (spellings[i] == expanded_norm ? EXPANSIONS : DIVISIONS);
        expect_ops(spellings[i], count, PUM_OP_NORM, 1);
        expect_ops(spellings[i], count, PUM_OP_REDUCE, 0);
    }
}

static void norm_with_other_readers(maker *m, int variant)
{
    pum_id x = square_input(m), centred = subtract(m, x, mean(m, x, COLUMNS, variant));
    pum_id variance = mean(m, square(m, centred, variant), COLUMNS, variant);
    pum_build_output(m->b, add(m, normalise(m, centred, variance, variant), centred));
    pum_build_output(m->b, variance);
}

static void other_readers_keep_their_values(void **state)
{
    (void)state;
    expect_ops(norm_with_other_readers, STYLES, PUM_OP_NORM, 1);
}

enum { CROSSED_AXES, OTHER_TENSOR, UNBIASED, CUBED, UNCENTRED, RESEMBLANCES };

static void resembles_a_norm(maker *m, int flaw)
{
    pum_id x = square_input(m), y = flaw == UNCENTRED ? subtract(m, x, mean(m, x, ROWS, 0)) : x;
    pum_id power = pum_build_with_scalar(m->b, PUM_FN_POW, y, flaw == CUBED ? 3 : 2);
    pum_id variance =
        scaled(m, squeezed(m, power, PUM_REDUCE_SUM, flaw == CROSSED_AXES ? COLUMNS : ROWS),
               1.0F / (flaw == UNBIASED ? SIDE - 1 : SIDE));
    variance = pum_build_reshape(m->b, variance, PUM_SHAPE(2, 1, SIDE));
    pum_build_output(m->b, normalise(m, flaw == OTHER_TENSOR ? square_input(m) : x, variance, 0));
}

enum { BY_INVERSE = 2, UNSHIFTED = 4, SHIFTED_ACROSS = 8, SUMMED_ACROSS = 16 };

static void softmax(maker *m, int variant)
{
    pum_id x = square_input(m);
    pum_id peak = squeezed(m, x, PUM_REDUCE_MAX, variant & SHIFTED_ACROSS ? COLUMNS : ROWS);
    peak = binary(m, PUM_FN_MAX, peak, pum_build_scalar(m->b, -INFINITY), variant & SWAPPED);
    pum_id weights = pum_build_unary(m->b, PUM_FN_EXP,
                                     variant & UNSHIFTED ? x : subtract(m, x, spread(m, peak)));
    pum_id total = squeezed(m, weights, PUM_REDUCE_SUM, variant & SUMMED_ACROSS ? COLUMNS : ROWS);
    pum_build_output(m->b, variant & BY_INVERSE
                               ? binary(m, PUM_FN_MUL, weights, spread(m, reciprocal(m, total)),
                                        variant & SWAPPED)
                               : pum_build_binary(m->b, PUM_FN_DIV, weights, spread(m, total)));
}

static void softmax_is_recognised(void **state)
{
    (void)state;
    expect_ops(softmax, SUMMED_ACROSS, PUM_OP_SOFTMAX, 1);
    expect_ops(softmax, SHIFTED_ACROSS, PUM_OP_REDUCE, 0);
}

static void resembles_softmax(maker *m, int variant)
{
    softmax(m, variant | SUMMED_ACROSS);
}

static void resemblances_are_left_alone(void **state)
{
    (void)state;
    expect_ops(resembles_a_norm, RESEMBLANCES, PUM_OP_NORM, 0);
    expect_ops(resembles_softmax, UNSHIFTED, PUM_OP_SOFTMAX, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(norms_are_recognised),
        cmocka_unit_test(other_readers_keep_their_values),
        cmocka_unit_test(softmax_is_recognised),
        cmocka_unit_test(resemblances_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
