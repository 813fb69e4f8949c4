// Resizing and grid sampling, against a sum over all inputs, each weighted by the filter's kernel.
#include "harness.h"

#include <math.h>

static double kernel(pum_filter filter, double distance)
{
    const double a = -0.75;
    double d = fabs(distance);
    if (filter == PUM_FILTER_NEAREST)
        return distance >= 0 && distance < 1;
    if (filter == PUM_FILTER_LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return (a + 2) * pow(d, 3) - (a + 3) * d * d + 1;
    return d < 2 ? a * (pow(d, 3) - 5 * d * d + 8 * d - 4) : 0;
}

// Bounces between the two mirrors, then clamps.
static double fold(pum_border border, double at, int64_t extent)
{
    double last = (double)extent - 1;
    double low = border == PUM_BORDER_MIRROR ? -0.5 : 0;
    double high = last - low;
    while (border != PUM_BORDER_EDGE && low < high && (at < low || at > high))
        at = at < low ? 2 * low - at : 2 * high - at;
    return fmin(fmax(at, 0), last);
}

// What input `index` of an axis contributes to a sample at `at`.
static double weight_of(pum_filter filter, pum_border border, double at, int64_t index,
                        int64_t extent)
{
    double weight = 0;
    for (int64_t tap = (int64_t)at - 3; tap <= (int64_t)at + 3; tap++) {
        double reads =
            border == PUM_BORDER_CONSTANT ? (double)tap : fold(border, (double)tap, extent);
        if (reads == (double)index)
            weight += kernel(filter, at - (double)tap);
    }
    return weight;
}

// Axes outside `axes` are not filtered.
static double sample(array x, pum_filter filter, pum_border border, pum_axes axes, const double *at)
{
    double sum = 0;
    for (int64_t i = 0; i < count_of(x); i++) {
        position source;
        unravel(&x.shape, i, source);
        double weight = 1;
        for (int axis = 0; axis < x.shape.rank && weight != 0; axis++)
            weight *= pum_axes_has(axes, axis)
                          ? weight_of(filter, border, at[axis], source[axis], x.shape.dims[axis])
                          : at[axis] == (double)source[axis];
        sum += weight * element(x, i);
    }
    return sum;
}

static void resizes_take_any_axes(void **state)
{
    (void)state;
    for (int trial = 0; trial < 90; trial++) {
        array x = random_array(PUM_FLOAT32, random_shape((int)pick(0, 4), 1, 4));
        pum_axes axes = (pum_axes)pick(0, pum_min((1 << x.shape.rank) - 1, 14));
        pum_resize_attrs resize = {(pum_filter)(trial % 3), axes, x.shape};
        for (int axis = 0; axis < x.shape.rank; axis++) {
            resize.scale[axis] = 1;
            if (pum_axes_has(axes, axis)) {  // Sixteenths are exact in any precision.
                resize.shape.dims[axis] = pick(1, 6);
                resize.scale[axis] = (float)pick(3, 24) / 16;
                resize.offset[axis] = (float)pick(-24, 8) / 16;
            }
        }
        array y = RUN(PUM_OP_RESIZE, (pum_attrs){.resize = resize}, x);
        for (int64_t i = 0; i < count_of(y); i++) {
            position at;
            double source[PUM_MAX_RANK];
            unravel(&y.shape, i, at);
            for (int axis = 0; axis < PUM_MAX_RANK; axis++)
                source[axis] = (double)at[axis] * resize.scale[axis] + resize.offset[axis];
            assert_element(y, i, sample(x, resize.filter, PUM_BORDER_EDGE, axes, source), 1e-6);
        }
    }
}

// 0.7f is a little less than 0.7, but ten times it rounds to 7.
static void resize_positions_are_rounded_twice(void **state)
{
    (void)state;
    pum_attrs attrs = {.resize = {PUM_FILTER_NEAREST, 1, PUM_SHAPE(11), {0.7f}, {-6}}};
    assert_element(RUN(PUM_OP_RESIZE, attrs, FLOATS(5, 9)), 10, 9, 0);
}

static void check_grid_sample(pum_grid_sample_attrs attrs, int spatial)
{
    array x = random_array(PUM_FLOAT32, random_shape(2 + spatial, 1, 3));
    pum_shape points = random_shape(2 + spatial, 2, 3);
    points.dims[0] = x.shape.dims[0];
    points.dims[1 + spatial] = spatial;
    array grid = new_array(PUM_FLOAT32, points);
    for (int64_t i = 0; i < count_of(grid); i++)
        ((float *)grid.data)[i] = (float)(pick(0, 3) ? pick(-8, 20) : pick(-99, 99)) / 8;

    array y = RUN(PUM_OP_GRID_SAMPLE, (pum_attrs){.grid_sample = attrs}, x, grid);
    int64_t per_image = pum_shape_product(&y.shape, 2, y.shape.rank);
    for (int64_t i = 0; i < count_of(y); i++) {
        position at;
        unravel(&y.shape, i, at);
        double source[PUM_MAX_RANK] = {(double)at[0], (double)at[1]};
        for (int d = 0; d < spatial; d++) {
            int axis = 1 + spatial - d;
            source[axis] = element(grid, (at[0] * per_image + i % per_image) * spatial + d);
            if (attrs.filter != PUM_FILTER_CUBIC && attrs.border != PUM_BORDER_CONSTANT)
                source[axis] = fold(attrs.border, source[axis], x.shape.dims[axis]);
            if (attrs.filter == PUM_FILTER_NEAREST)
                source[axis] += 0.5;
        }
        assert_element(y, i, sample(x, attrs.filter, attrs.border, ~3U, source), 1e-6);
    }
}

static void grids_sample_with_every_filter_and_border(void **state)
{
    (void)state;
    for (int trial = 0; trial < 72; trial++) {
        pum_grid_sample_attrs attrs = {(pum_filter)(trial % 3), (pum_border)(trial % 4)};
        check_grid_sample(attrs, 2 + trial / 12 % 2);
    }
}

static void wild_positions_stay_inside(void **state)
{
    (void)state;
    array x = shaped(FLOATS(7, 7, 7, 7, 7, 7), PUM_SHAPE(1, 1, 2, 3));
    array grid = shaped(FLOATS(NAN, 0, 0, INFINITY, -1e30f, 1, 3e9f, 3e9f), PUM_SHAPE(1, 1, 4, 2));
    for (int trial = 0; trial < 12; trial++) {
        pum_attrs attrs = {.grid_sample = {(pum_filter)(trial % 3), (pum_border)(trial % 4)}};
        float v = attrs.grid_sample.border == PUM_BORDER_CONSTANT ? 0 : 7;
        assert_array(RUN(PUM_OP_GRID_SAMPLE, attrs, x, grid), FLOATS(v, v, v, v), 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(resizes_take_any_axes),
        CPU_TEST(resize_positions_are_rounded_twice),
        CPU_TEST(grids_sample_with_every_filter_and_border),
        CPU_TEST(wild_positions_stay_inside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
