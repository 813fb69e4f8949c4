// The ops that move data, against a look-up of each element of the result.
#include "harness.h"

#define TRIALS 150

// Of every type and rank, sometimes empty, and now and then large enough for several threads.
static array random_input(int trial, int min_rank)
{
    pum_shape shape = random_shape((int)pick(min_rank, 5), trial % 8 ? 1 : 0, 5);
    return random_array((pum_dtype)(trial % 5), trial % 51 ? shape : PUM_SHAPE(5, 83, 97));
}

static double element_of(array x, const position at)
{
    return element(x, ravel(&x.shape, at));
}

static void copies_keep_the_order(void **state)
{
    (void)state;
    for (int trial = 0; trial < 10; trial++) {
        array x = random_input(trial, 0);
        assert_array(RUN(PUM_OP_COPY, (pum_attrs){0}, x), x, 0);
        assert_array(RUN(PUM_OP_RESHAPE, (pum_attrs){.shape = PUM_SHAPE(count_of(x))}, x), x, 0);
    }
}

static void permutes(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_input(trial, 0);
        pum_attrs attrs = {.order = {0}};
        for (int axis = 0; axis < x.shape.rank; axis++) {
            int64_t other = pick(0, axis);
            attrs.order[axis] = attrs.order[other];
            attrs.order[other] = axis;
        }
        array y = RUN(PUM_OP_PERMUTE, attrs, x);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            position source = {0};
            unravel(&y.shape, i, at);
            for (int axis = 0; axis < x.shape.rank; axis++)
                source[attrs.order[axis]] = at[axis];
            assert_element(y, i, element_of(x, source), 0);
        }
    }
}

static void slices(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_input(trial, 0);
        pum_slice_attrs slice = {x.shape};
        for (int axis = 0; axis < x.shape.rank; axis++) {
            int64_t last = x.shape.dims[axis] - 1;
            int64_t step = pick(1, 2);
            int64_t skipped = pick(0, last > 0);
            bool backwards = pick(0, 1);
            slice.start[axis] = backwards ? last - skipped : skipped;
            slice.step[axis] = backwards ? -step : step;
            slice.shape.dims[axis] = pum_div_up(last + 1 - skipped, step);
        }
        array y = RUN(PUM_OP_SLICE, (pum_attrs){.slice = slice}, x);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            unravel(&y.shape, i, at);
            for (int axis = 0; axis < x.shape.rank; axis++)
                at[axis] = slice.start[axis] + at[axis] * slice.step[axis];
            assert_element(y, i, element_of(x, at), 0);
        }
    }
}

static void broadcasts(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_input(trial, 0);
        pum_shape shape = random_shape(x.shape.rank + 1, 1, 3);
        for (int axis = 0; axis < x.shape.rank; axis++) {
            if (x.shape.dims[axis] != 1)
                shape.dims[axis + 1] = x.shape.dims[axis];
        }
        array y = RUN(PUM_OP_BROADCAST, (pum_attrs){.shape = shape}, x);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            unravel(&shape, i, at);
            assert_element(y, i, element_at(x, at, shape.rank), 0);
        }
    }
}

static void concatenates(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        array parts[3] = {random_input(trial, 1)};
        int axis = (int)pick(0, parts[0].shape.rank - 1);
        for (int p = 1; p < 3; p++) {
            pum_shape shape = parts[0].shape;
            shape.dims[axis] = pick(0, 3);
            parts[p] = random_array(parts[0].dtype, shape);
        }
        array y = run_node(PUM_OP_CONCAT, (pum_attrs){.axis = axis}, parts, 3);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            unravel(&y.shape, i, at);
            int p = 0;
            while (p < 2 && at[axis] >= parts[p].shape.dims[axis])
                at[axis] -= parts[p++].shape.dims[axis];
            assert_element(y, i, element_of(parts[p], at), 0);
        }
    }
}

static double padded_element(array x, const pum_pad_attrs *pad, position at)
{
    for (int axis = 0; axis < x.shape.rank; axis++) {
        int64_t index = at[axis] - pad->before[axis];
        at[axis] = pum_clamp(index, 0, x.shape.dims[axis] - 1);
        if (pad->border == PUM_BORDER_CONSTANT && (at[axis] != index || index < 0))
            return pad->value;
        if (pad->border == PUM_BORDER_REFLECT)
            at[axis] += at[axis] - index;
    }
    return element_of(x, at);
}

static void pads(void **state)
{
    (void)state;
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        array x = random_input(trial, 0);
        pum_pad_attrs pad = {(pum_border)pick(0, 2), x.dtype == PUM_BOOL ? 1 : -3};
        for (int axis = 0; axis < x.shape.rank; axis++) {
            int64_t most = 2;
            if (pad.border != PUM_BORDER_CONSTANT)
                most = pum_clamp(x.shape.dims[axis] - (pad.border == PUM_BORDER_REFLECT), 0, 2);
            pad.before[axis] = pick(0, most);
            pad.after[axis] = pick(0, most);
        }
        array y = RUN(PUM_OP_PAD, (pum_attrs){.pad = pad}, x);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            unravel(&y.shape, i, at);
            assert_element(y, i, padded_element(x, &pad, at), 0);
        }
    }
    pum_attrs reflect = {.pad = {PUM_BORDER_REFLECT, .before = {2}, .after = {2}}};
    assert_array(RUN(PUM_OP_PAD, reflect, INTS(1, 2, 3)), INTS(3, 2, 1, 2, 3, 2, 1), 0);
}

static void gathers_clamp_their_indices(void **state)
{
    (void)state;
    array x = shaped(INTS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12), PUM_SHAPE(2, 3, 2));
    array indices = shaped(INTS(1, INT32_MIN, 3, 0), PUM_SHAPE(2, 2));
    array y = RUN(PUM_OP_GATHER, (pum_attrs){.axis = 1}, x, indices);
    assert_string_equal(pum_shape_format(&y.shape).text, "2x2x2x2");
    assert_array(y, INTS(3, 4, 1, 2, 5, 6, 1, 2, 9, 10, 7, 8, 11, 12, 7, 8), 0);

    array last = shaped(INTS(7), (pum_shape){0});
    assert_array(RUN(PUM_OP_GATHER, (pum_attrs){.axis = 2}, x, last), INTS(2, 4, 6, 8, 10, 12), 0);
    assert_array(RUN(PUM_OP_GATHER, (pum_attrs){.axis = 0}, x, last), INTS(7, 8, 9, 10, 11, 12), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(copies_keep_the_order),
        CPU_TEST(permutes),
        CPU_TEST(slices),
        CPU_TEST(broadcasts),
        CPU_TEST(concatenates),
        CPU_TEST(pads),
        CPU_TEST(gathers_clamp_their_indices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
