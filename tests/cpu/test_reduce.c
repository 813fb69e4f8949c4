// Reductions, scans, norms and softmax, against one pass over the input that files each element
// under its group.
#include "harness.h"

#include <math.h>

typedef struct totals {
    double count, sum, squares, product, low, high, exponentials;
} totals;

static int64_t group_of(array x, pum_axes axes, int64_t index)
{
    pum_shape groups = x.shape;
    position at;
    unravel(&x.shape, index, at);
    for (int axis = 0; axis < groups.rank; axis++) {
        if (pum_axes_has(axes, axis)) {
            groups.dims[axis] = 1;
            at[axis] = 0;
        }
    }
    return ravel(&groups, at);
}

static const totals *totals_of(array x, pum_axes axes)
{
    totals *all = new_array(PUM_INT8, PUM_SHAPE(count_of(x), sizeof(totals))).data;
    for (int64_t i = 0; i < count_of(x); i++)
        all[i] = (totals){.product = 1, .low = INFINITY, .high = -INFINITY};
    for (int64_t i = 0; i < count_of(x); i++) {
        totals *t = &all[group_of(x, axes, i)];
        double v = element(x, i);
        *t = (totals){t->count + 1,    t->sum + v,       t->squares + v * v,      t->product * v,
                      fmin(t->low, v), fmax(t->high, v), t->exponentials + exp(v)};
    }
    return all;
}

static array random_input(int trial, int min_rank)
{
    pum_shape shape = random_shape((int)pick(min_rank, 5), 1, 4);
    return random_array(PUM_FLOAT32, trial < 3 ? PUM_SHAPE(9, 31, 43) : shape);
}

static array reduce(array x, pum_reduction kind, pum_axes axes)
{
    return RUN(PUM_OP_REDUCE, ((pum_attrs){.reduce = {kind, axes}}), x);
}

static array normalise(array x, pum_norm_attrs norm)
{
    return RUN(PUM_OP_NORM, (pum_attrs){.norm = norm}, x);
}

static void reductions_and_norms_take_any_axes(void **state)
{
    (void)state;
    for (int trial = 0; trial < 80; trial++) {
        array x = random_input(trial, 0);
        pum_axes axes = (pum_axes)pick(0, (1 << x.shape.rank) - 1);
        const totals *all = totals_of(x, axes);
        for (pum_reduction kind = 0; kind <= PUM_REDUCE_MAX; kind++) {
            array y = reduce(x, kind, axes);
            for (int64_t i = 0; i < count_of(y); i++) {
                totals t = all[i];
                double expected[] = {t.sum, t.sum / t.count, t.product, t.low, t.high};
                assert_element(y, i, expected[kind], 1e-7);
            }
        }
        bool rms = trial % 2;
        array y = normalise(x, (pum_norm_attrs){axes, rms, 0.125f});
        for (int64_t i = 0; i < count_of(y); i++) {
            totals t = all[group_of(x, axes, i)];
            double mean = rms ? 0 : t.sum / t.count;
            double variance = t.squares / t.count - mean * mean;
            assert_element(y, i, (element(x, i) - mean) / sqrt(variance + 0.125), 1e-7);
        }
    }
}

static void scans_and_softmax_take_any_axis(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        array x = random_input(trial, 1);
        int axis = trial % x.shape.rank;
        const totals *all = totals_of(x, 1U << axis);
        array shares = RUN(PUM_OP_SOFTMAX, (pum_attrs){.axis = axis}, x);
        array sums = RUN(PUM_OP_SCAN, (pum_attrs){.axis = axis}, x);
        for (int64_t i = 0; i < count_of(x); i++) {
            double total = all[group_of(x, 1U << axis, i)].exponentials;
            assert_element(shares, i, exp(element(x, i)) / total, 2e-7);
            position at;
            double sum = 0;
            for (unravel(&x.shape, i, at); at[axis] >= 0; at[axis]--)
                sum += element(x, ravel(&x.shape, at));
            assert_element(sums, i, sum, 1e-7);
        }
    }
}

static void integers_reduce_exactly(void **state)
{
    (void)state;
    array x = shaped(INTS(INT32_MAX, 2, -3, 16777217, -1, 2), PUM_SHAPE(2, 3));
    assert_array(reduce(x, PUM_REDUCE_SUM, 2), INTS(INT32_MAX - 1, 16777218), 0);
    assert_array(reduce(x, PUM_REDUCE_PRODUCT, 2), INTS(6, -33554434), 0);
    assert_array(reduce(x, PUM_REDUCE_MIN, 1), INTS(16777217, -1, -3), 0);
    assert_array(reduce(x, PUM_REDUCE_MAX, 1), INTS(INT32_MAX, 2, 2), 0);
}

static void empty_axes_give_the_identity(void **state)
{
    (void)state;
    array x = new_array(PUM_FLOAT32, PUM_SHAPE(0, 2, 3));
    assert_array(reduce(x, PUM_REDUCE_SUM, 5), FLOATS(0, 0), 0);
    assert_array(reduce(x, PUM_REDUCE_PRODUCT, 5), FLOATS(1, 1), 0);
}

static void large_values_lose_nothing(void **state)
{
    (void)state;
    assert_array(reduce(FLOATS(1e8f, 1, 1, 1, -1e8f), PUM_REDUCE_SUM, 1), FLOATS(3), 0);
    assert_array(normalise(FLOATS(1e7f - 1, 1e7f + 1), (pum_norm_attrs){1}), FLOATS(-1, 1), 0);
    assert_array(RUN(PUM_OP_SOFTMAX, (pum_attrs){.axis = 0}, FLOATS(1000, -INFINITY, 1000)),
                 FLOATS(0.5f, 0, 0.5f), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(reductions_and_norms_take_any_axes),
        CPU_TEST(scans_and_softmax_take_any_axis),
        CPU_TEST(integers_reduce_exactly),
        CPU_TEST(empty_axes_give_the_identity),
        CPU_TEST(large_values_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
