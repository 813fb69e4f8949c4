// Numbers that fit fp16 when their sums, squares or positions do not, the ends of fp32's range,
// and what lies beyond those.

#include "base/numbers.h"
#include "plan/compare.h"
#include "test.h"

#include <float.h>
#include <math.h>

// Stored as fp16, and up to some thousands.
static pum_id large_features(maker *m, pum_shape shape)
{
    return conv_layer(m, typed_input(m, PUM_FLOAT32, shape, 1000, 4000), 8, 1, 1, 1);
}

static void emit(maker *m, pum_op op, pum_id x, pum_attrs attrs)
{
    pum_build_output(m->b, pum_build_node(m->b, op, &x, 1, &attrs));
}

static void sums_and_squares(maker *m, const int *p)
{
    pum_id x = large_features(m, PUM_SHAPE(1, 3, p[0], p[0]));
    pum_window whole = {p[0], 1, 1};
    emit(m, PUM_OP_POOL, x,
         (pum_attrs){.pool = {.kind = PUM_REDUCE_MEAN, .window = {whole, whole}}});
    emit(m, PUM_OP_REDUCE, x, (pum_attrs){.reduce = {PUM_REDUCE_SUM, 1U << 2 | 1U << 3}});
    emit(m, PUM_OP_NORM, x, (pum_attrs){.norm = {1U << 1, true, 1e-5F}});
}

// In fp16, a position this far along would be off by whole pixels.
static void far_positions(maker *m, const int *p)
{
    pum_id x = conv_layer(m, input(m, PUM_SHAPE(1, 3, 1, p[0])), 8, 1, 1, 1);
    pum_attrs resize = {.resize = {PUM_FILTER_LINEAR, 1U << 3, PUM_SHAPE(1, 8, 1, 2 * p[0])}};
    resize.resize.scale[3] = 0.5F;
    emit(m, PUM_OP_RESIZE, x, resize);

    pum_id grid = typed_input(m, PUM_FLOAT32, PUM_SHAPE(1, 1, 99, 2), 2048, (float)p[0]);
    pum_id operands[] = {x, pum_build_with_scalar(m->b, PUM_FN_SUB, grid, 1)};
    pum_attrs sample = {.grid_sample = {PUM_FILTER_LINEAR, PUM_BORDER_EDGE}};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_GRID_SAMPLE, operands, 2, &sample));
}

static void fused_tanh(maker *m, const int *p)
{
    pum_id x = large_features(m, PUM_SHAPE(1, 3, p[0], p[0]));
    pum_id cube = pum_build_with_scalar(m->b, PUM_FN_POW, x, 3);
    pum_build_output(m->b, pum_build_unary(m->b, PUM_FN_TANH, cube));
}

// Rows that leave threads idle, and whose every element is the lowest float.
static void lowest_softmax(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_FLOAT32, PUM_SHAPE(3, p[0]), -FLT_MAX, -FLT_MAX);
    pum_build_output(m->b, pum_build_softmax(m->b, x, 1));
}

// A group ends within a vector of channels, and the next one holds NaNs.
static void spoilt_group(maker *m, const int *p)
{
    pum_shape group = PUM_SHAPE(1, 6, p[0], p[0]);
    pum_id parts[] = {input(m, group), typed_input(m, PUM_FLOAT32, group, NAN, NAN)};
    pum_build_output(m->b, conv_layer(m, pum_build_concat(m->b, parts, 2, 1), 16, 1, 1, 2));
}

// Some windows hold only -inf, and the first lies wholly in the padding.
static void infinite_maxima(maker *m, const int *p)
{
    pum_id x = pum_build_with_scalar(m->b, PUM_FN_MUL, input(m, PUM_SHAPE(1, 3, p[0])), INFINITY);
    emit(m, PUM_OP_POOL, x, (pum_attrs){.pool = {PUM_REDUCE_MAX, {{2, 2, 1, 2}}}});
}

static const tier tiers[] = {{"fp16", "no-matrices", true}};

static const tiered_recipe cases[] = {
    {1, {"sums and squares", sums_and_squares, {23}}},
    {1, {"far positions", far_positions, {4500}}},
    {1, {"tanh of a cube", fused_tanh, {5}}},
    {1, {"softmax of the lowest float", lowest_softmax, {37}}},
    {1, {"NaNs in the next group", spoilt_group, {5}}},
    {1, {"NaNs in the next group, one pixel", spoilt_group, {1}}},
    {1, {"maxima of infinities", infinite_maxima, {20}}},
};

static void cases_agree_with_the_cpu(void **state)
{
    check_cases(*state, tiers, cases, PUM_COUNT_OF(cases));
}

int main(void)
{
    return run_on_tiers(cases_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
