// Products of int8 with int8, and what follows them in a quantised network.

#include "base/numbers.h"
#include "import/spell.h"
#include "plan/compare.h"
#include "test.h"

enum { MATRICES = 1, PORTABLE = 2, MINIMAL = 4 };

static const tier tiers[] = {
    {"with matrices, as a discrete card", "no-unified-memory", true, true},
    {"without matrices, unrolled as for a GPU", "no-matrices,unrolled,cores=1"},
    {"at the minimum limits", "minimal,max-groups=16", true},
};

static pum_id bytes(maker *m, pum_shape shape, bool constant)
{
    return (constant ? typed_constant : typed_input)(m, PUM_INT8, shape, -128, 127);
}

static pum_id rescale(maker *m, pum_function_id function, pum_id x, pum_id factor, pum_id count)
{
    return pum_build_node(m->b, PUM_OP_ELEMENTWISE, (pum_id[]){x, factor, count}, 3,
                          &(pum_attrs){.function = function});
}

enum { IN, OUT, SIZE, KERNEL, STRIDE, GROUPS, TRANSPOSED };

static void conv(maker *m, const int *p)
{
    pum_window window = {p[KERNEL], p[STRIDE], 1, p[KERNEL] / 2, p[KERNEL] / 2};
    pum_id x = bytes(m, PUM_SHAPE(1, p[IN], p[SIZE], p[SIZE] + 2), false);
    pum_id weights = bytes(m, PUM_SHAPE(p[OUT], p[IN] / p[GROUPS], p[KERNEL], p[KERNEL]), true);
    pum_conv_attrs attrs = {{window, window}, p[GROUPS], p[TRANSPOSED]};
    pum_build_output(m->b, pum_build_conv(m->b, x, weights, &attrs));
}

// M, N, K, transpose_b, and whether b is constant.
static void matmul(maker *m, const int *p)
{
    pum_id a = bytes(m, PUM_SHAPE(2, p[0], p[2]), false);
    pum_id b = bytes(m, p[3] ? PUM_SHAPE(p[1], p[2]) : PUM_SHAPE(2, p[2], p[1]), p[4]);
    pum_build_output(m->b, pum_build_matmul(m->b, a, b, p[3]));
}

// The function, and the range of the counts, which are constant unless it starts at 0.
static void rescales(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_INT32, PUM_SHAPE(9, 200), -46000, 46000);
    x = pum_build_binary(m->b, PUM_FN_MUL, x, pum_build_unary(m->b, PUM_FN_ABS, x));
    pum_id factors = typed_input(m, PUM_INT32, PUM_SHAPE(200), -2e9F, 2e9F);
    pum_id counts = (p[1] ? typed_constant : typed_input)(m, PUM_INT32, PUM_SHAPE(200), (float)p[1],
                                                          (float)p[2]);
    factors = pum_build_binary(m->b, PUM_FN_ADD, factors, counts);
    pum_build_output(m->b, rescale(m, (pum_function_id)p[0], x, factors, counts));
}

// A channels-last layer whose input has the zero point -128.
static pum_id layer(maker *m, pum_id x, int64_t outputs)
{
    pum_builder *b = m->b;
    pum_window window = {3, 1, 1};
    pum_id weights = bytes(m, PUM_SHAPE(outputs, pum_build_shape(b, x).dims[3], 3, 3), true);
    x = pum_build_pad(b, x, &(pum_pad_attrs){PUM_BORDER_CONSTANT, -128, {0, 1, 1}, {0, 1, 1}});
    x = pum_build_permute(b, x, (int[]){0, 3, 1, 2});
    x = pum_build_conv(b, x, weights, &(pum_conv_attrs){{window, window}, 1});
    x = pum_build_permute(b, x, (int[]){0, 2, 3, 1});
    pum_shape channels = PUM_SHAPE(outputs);
    x = pum_build_binary(b, PUM_FN_ADD, x, typed_constant(m, PUM_INT32, channels, -999, 999));
    x = rescale(m, PUM_FN_RESCALE, x, typed_constant(m, PUM_INT32, channels, 1e9F, 2e9F),
                typed_constant(m, PUM_INT32, channels, 40, 42));
    return pum_build_cast(b, x, PUM_INT8);
}

static pum_id twice_as_large(maker *m, pum_id x)
{
    pum_shape shape = pum_build_shape(m->b, x);
    const pum_dim *d = shape.dims;
    x = pum_build_reshape(m->b, x, PUM_SHAPE(1, d[1], 1, d[2], 1, d[3]));
    x = pum_build_broadcast(m->b, x, PUM_SHAPE(1, d[1], 2, d[2], 2, d[3]));
    return pum_build_reshape(m->b, x, PUM_SHAPE(1, 2 * d[1], 2 * d[2], d[3]));
}

static void decoder(maker *m, const int *p)
{
    (void)p;
    pum_builder *b = m->b;
    pum_id small = layer(m, bytes(m, PUM_SHAPE(1, 3, 5, 16), false), 32);
    pum_id parts[] = {twice_as_large(m, small), bytes(m, PUM_SHAPE(1, 6, 10, 16), false)};
    pum_id y = layer(m, pum_build_concat(b, parts, 2, 3), 4);
    pum_id lookup[] = {bytes(m, PUM_SHAPE(256), true),
                       pum_spell_with(b, PUM_FN_ADD, pum_spell_widen(b, y), 128)};
    pum_build_output(b, pum_build_node(b, PUM_OP_GATHER, lookup, 2, NULL));
}

static const tiered_recipe cases[] = {
    {MATRICES | PORTABLE, {"odd sizes", conv, {13, 11, 7, 3, 1, 1}}},
    {MATRICES | MINIMAL, {"whole vectors", conv, {32, 16, 9, 3, 2, 1}}},
    {MINIMAL, {"groups", conv, {8, 16, 5, 1, 1, 2}}},
    {PORTABLE, {"depthwise", conv, {11, 22, 5, 3, 1, 11}}},
    {MINIMAL, {"transposed", conv, {5, 3, 4, 3, 2, 1, true}}},
    {MATRICES | MINIMAL, {"matrices", matmul, {19, 21, 37}}},
    {PORTABLE, {"one row of each", matmul, {1, 9, 48, true, true}}},
    {MINIMAL, {"any count", rescales, {PUM_FN_RESCALE, 0, 63}}},
    {MINIMAL, {"any count, twice", rescales, {PUM_FN_RESCALE_TWICE, 0, 63}}},
    {MINIMAL, {"small scales", rescales, {PUM_FN_RESCALE, 33, 62}}},
    {MINIMAL, {"small scales, twice", rescales, {PUM_FN_RESCALE_TWICE, 33, 40}}},
    {MINIMAL, {"a decoder", decoder}},
};

static void cases_agree_with_the_cpu(void **state)
{
    check_cases(*state, tiers, cases, PUM_COUNT_OF(cases));
}

static void a_layer_is_one_dispatch_with_all_around_it(void **state)
{
    (void)state;
    pum_engine engine;
    pum_plan_info info;
    engine_open(&(tier){"as it is"}, &engine);
    assert_true(agrees_with_cpu(&engine, &(recipe){"a decoder", decoder},
                                &(pum_plan_options){.no_fallback = true}, &info));
    engine_close(&engine);
    assert_dispatches(info, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_is_one_dispatch_with_all_around_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_on_tiers(cases_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
