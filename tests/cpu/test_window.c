// Convolution and pooling, against a loop over the taps of each output.
#include "harness.h"

#include <float.h>
#include <math.h>

#define OUTSIDE (-1)

static int64_t tapped_input(const pum_window *window, bool transposed, int64_t output, int64_t tap)
{
    if (!transposed)
        return output * window->stride + tap * window->dilation - window->before;
    int64_t scaled = output + window->before - tap * window->dilation;
    return scaled % window->stride ? OUTSIDE : scaled / window->stride;
}

// Sets the spatial axes of `source` to what a tap of output `at` reads, if that is inside.
static bool find_tap(const pum_window *windows, bool transposed, const pum_shape *x,
                     const position at, int64_t tap, position source)
{
    for (int axis = x->rank - 1; axis >= 2; axis--) {
        const pum_window *window = &windows[axis - 2];
        source[axis] = tapped_input(window, transposed, at[axis], tap % window->size);
        if (source[axis] < 0 || source[axis] >= x->dims[axis])
            return false;
        tap /= window->size;
    }
    return true;
}

static void check_conv(pum_shape shape, int64_t outputs, pum_conv_attrs conv, pum_dtype dtype)
{
    int64_t channels = shape.dims[1] / conv.groups;
    pum_shape filters = {shape.rank, {outputs, channels}};
    for (int axis = 2; axis < shape.rank; axis++)
        filters.dims[axis] = conv.window[axis - 2].size;
    int64_t taps = pum_shape_product(&filters, 2, filters.rank);
    bool whole = dtype == PUM_INT8 && pick(0, 1);
    array x = random_array(whole ? PUM_INT8 : PUM_FLOAT32, shape);
    array weights = random_array(dtype, filters);
    array y = RUN(PUM_OP_CONV, (pum_attrs){.conv = conv}, x, weights);

    for (int64_t i = 0; i < count_of(y); i++) {
        position at;
        unravel(&y.shape, i, at);
        position source = {at[0]};
        double sum = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            if (!find_tap(conv.window, conv.transposed, &shape, at, tap, source))
                continue;
            for (int64_t c = 0; c < channels; c++) {
                source[1] = at[1] / (outputs / conv.groups) * channels + c;
                sum += element(x, ravel(&shape, source)) *
                       element(weights, (at[1] * channels + c) * taps + tap);
            }
        }
        assert_element(y, i, sum, whole ? 0 : 3e-5);
    }
}

// Grows the axis where the window would not fit.
static pum_window random_window(bool transposed, pum_dim *extent)
{
    pum_window window;
    window.size = pick(1, 4);
    window.stride = pick(1, 3);
    window.dilation = pick(1, 2);
    window.before = pick(transposed ? -1 : 0, 2);
    window.after = pick(transposed ? -2 : 0, 3);
    int64_t span = (window.size - 1) * window.dilation + 1;
    int64_t padding = window.before + window.after;
    *extent = pum_max(*extent, transposed ? padding + 2 - span : span - padding);
    return window;
}

static pum_shape random_image(int trial, pum_window *windows, bool transposed)
{
    static const int64_t largest[] = {40, 9, 4};
    int spatial = trial % 3;
    pum_shape shape = random_shape(3 + spatial, 1, largest[spatial]);
    shape.dims[0] = pick(1, 2);
    shape.dims[1] = 2;
    for (int axis = 0; axis <= spatial; axis++)
        windows[axis] = random_window(transposed, &shape.dims[2 + axis]);
    return shape;
}

static void convolutions_of_every_kind(void **state)
{
    (void)state;
    const pum_dtype dtypes[] = {PUM_FLOAT32, PUM_FLOAT16, PUM_INT8};
    for (int trial = 0; trial < 240; trial++) {
        pum_conv_attrs conv = {.groups = pick(1, 3), .transposed = trial % 4 == 0};
        pum_shape shape = random_image(trial, conv.window, conv.transposed);
        shape.dims[1] = conv.groups * (pick(0, 1) ? 1 : 3);
        int64_t outputs = conv.groups * (pick(0, 2) ? pick(1, 2) : 7);
        check_conv(shape, outputs, conv, dtypes[pick(0, 2)]);
    }
}

static void convolutions_cross_every_block_edge(void **state)
{
    (void)state;
    const struct {
        pum_shape shape;
        int64_t outputs, groups;
        pum_window window;
        bool transposed;
    } cases[] = {
        {PUM_SHAPE(1, 31, 17, 19), 7, 1, {3, 1, 1, 1, 1}},
        {PUM_SHAPE(1, 3, 9, 7), 259, 1, {3, 2, 1, 1, 1}},
        {PUM_SHAPE(2, 261, 5, 7), 13, 1, {1, 1, 1}},
        {PUM_SHAPE(1, 4, 23, 25), 14, 2, {1, 1, 1}},
        {PUM_SHAPE(1, 5, 7, 7), 3, 1, {1, 1, 1, 0, 1}},
        {PUM_SHAPE(1, 2, 20, 20), 3, 1, {17, 2, 1}},
        {PUM_SHAPE(1, 2, 300, 1), 3, 1, {1, 2, 1}},
        {PUM_SHAPE(1, 2, 1200), 3, 1, {5, 2, 3, 4, 4}},
        {PUM_SHAPE(2, 19, 23, 27), 19, 19, {5, 2, 1, 2, 2}},
        {PUM_SHAPE(1, 2, 3, 3), 2, 2, {2, 1 << 20, 1, 1 << 20, 1 << 20}},
        {PUM_SHAPE(1, 2, 17, 18), 13, 1, {3, 2, 1, 1, 0}, true},
        {PUM_SHAPE(1, 259, 3, 3), 7, 1, {2, 2, 1}, true},
        {PUM_SHAPE(1, 0, 3, 3), 2, 1, {2, 1, 1}},
        {PUM_SHAPE(1, 2, 0, 3), 2, 1, {2, 1, 1, 1, 1}},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_conv_attrs conv = {
            {cases[i].window, cases[i].window}, cases[i].groups, cases[i].transposed};
        check_conv(cases[i].shape, cases[i].outputs, conv, PUM_FLOAT32);
    }
}

static void transposed_convolutions_spread_their_input(void **state)
{
    (void)state;
    pum_attrs attrs = {.conv = {{{3, 2, 1, 1, -1}}, 1, true}};
    array y = RUN(PUM_OP_CONV, attrs, shaped(FLOATS(1, 10), PUM_SHAPE(1, 1, 2)),
                  shaped(FLOATS(1, 2, 3), PUM_SHAPE(1, 1, 3)));
    assert_array(y, FLOATS(2, 13, 20, 30, 0), 0);
}

static double pooled(array x, const pum_pool_attrs *pool, const position at)
{
    int64_t taps = 1;
    for (int axis = 2; axis < x.shape.rank; axis++)
        taps *= pool->window[axis - 2].size;
    double sum = 0;
    double inside = 0;
    double maximum = -FLT_MAX;
    position source = {at[0], at[1]};
    for (int64_t tap = 0; tap < taps; tap++) {
        if (find_tap(pool->window, false, &x.shape, at, tap, source)) {
            double value = element(x, ravel(&x.shape, source));
            sum += value;
            maximum = fmax(maximum, value);
            inside++;
        }
    }
    if (pool->kind == PUM_REDUCE_MAX)
        return maximum;
    return sum / (pool->count_padding ? (double)taps : fmax(inside, 1));
}

static void pools_leave_out_the_padding(void **state)
{
    (void)state;
    for (int trial = 0; trial < 150; trial++) {
        pum_pool_attrs pool = {trial % 2 ? PUM_REDUCE_MAX : PUM_REDUCE_MEAN,
                               .count_padding = pick(0, 1)};
        pum_shape shape = random_image(trial, pool.window, false);
        shape.dims[1] = trial < 6 ? 301 : 2;
        array x = random_array(PUM_FLOAT32, shape);
        array y = RUN(PUM_OP_POOL, (pum_attrs){.pool = pool}, x);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            unravel(&y.shape, i, at);
            assert_element(y, i, pooled(x, &pool, at), 1e-7);
        }
    }
}

static void adaptive_windows_overlap(void **state)
{
    (void)state;
    array x = shaped(FLOATS(1, 2, 4, 8, 16, 3, 0, 0, 0, 0), PUM_SHAPE(1, 1, 2, 5));
    pum_attrs attrs = {.pool = {PUM_REDUCE_MEAN, {{.size = 1}, {.size = 3}}, .adaptive = true}};
    assert_array(RUN(PUM_OP_POOL, attrs, x), FLOATS(1.5f, 14.0f / 6, 6), 1e-7);
    attrs.pool.kind = PUM_REDUCE_MAX;
    attrs.pool.window[0].size = 3;
    assert_array(RUN(PUM_OP_POOL, attrs, x), FLOATS(2, 8, 16, 3, 8, 16, 3, 0, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(convolutions_of_every_kind),
        CPU_TEST(convolutions_cross_every_block_edge),
        CPU_TEST(transposed_convolutions_spread_their_input),
        CPU_TEST(pools_leave_out_the_padding),
        CPU_TEST(adaptive_windows_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
