// Products with a single row compute that row themselves.

#include "base/numbers.h"
#include "import/formulas.h"
#include "plan/compare.h"
#include "test.h"

enum { ROWS, WIDTH, HIDDEN, RMS };

static pum_id linear(maker *m, pum_id x, int64_t inputs, int64_t outputs)
{
    pum_id weights = typed_constant(m, PUM_FLOAT32, PUM_SHAPE(outputs, inputs), -0.2F, 0.2F);
    return pum_build_matmul(m->b, x, weights, true);
}

static pum_id normalised(maker *m, pum_id x, const int *p)
{
    x = pum_build_node(m->b, PUM_OP_NORM, &x, 1, &(pum_attrs){.norm = {1U << 2, p[RMS], 1e-5F}});
    return multiply(m->b, x, constant(m, PUM_SHAPE(p[WIDTH])));
}

static void gated_block(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_FLOAT32, PUM_SHAPE(1, p[ROWS], p[WIDTH]), -1, 2);
    pum_id y = normalised(m, x, p), gate = linear(m, y, p[WIDTH], p[HIDDEN]);
    gate = multiply(m->b, gate, pum_build_unary(m->b, PUM_FN_SIGMOID, gate));
    y = multiply(m->b, gate, linear(m, y, p[WIDTH], p[HIDDEN]));
    pum_build_output(m->b, add(m->b, x, linear(m, y, p[HIDDEN], p[WIDTH])));
}

// The row is scaled to its range, as dynamic quantisation does.
static void fitted(maker *m, const int *p)
{
    pum_id x = normalised(m, input(m, PUM_SHAPE(1, p[ROWS], p[WIDTH])), p);
    pum_id low = pum_build_reduce(m->b, x, PUM_REDUCE_MIN, 1U << 2);
    pum_id range = subtract(m->b, pum_build_reduce(m->b, x, PUM_REDUCE_MAX, 1U << 2), low);
    x = divide(m->b, subtract(m->b, x, low), range);
    pum_build_output(m->b, linear(m, x, p[WIDTH], p[HIDDEN]));
}

static void also_an_output(maker *m, const int *p)
{
    pum_id x = normalised(m, input(m, PUM_SHAPE(1, p[ROWS], p[WIDTH])), p);
    pum_build_output(m->b, x);
    pum_build_output(m->b, linear(m, x, p[WIDTH], p[HIDDEN]));
}

static const struct {
    tier tier;
    recipe recipe;
    size_t dispatches, barriers;
} cases[] = {
    {{"fp16", "cores=64", true}, {"gated", gated_block, {1, 576, 40, true}}, 3, 1},
    {{"no subgroups", "no-subgroups,cores=1"}, {"odd", gated_block, {1, 1001, 13}}, 3, 1},
    {{"four bindings", "minimal"}, {"crowded", gated_block, {1, 24, 16}}, 6, 4},
    {{"fp32", "cores=4"}, {"two rows", gated_block, {2, 24, 16}}, 4, 3},
    {{"fp32", "cores=1"}, {"many weights", fitted, {1, 512, 136}}, 5, 4},
    {{"fp32", "cores=4"}, {"fitted", fitted, {1, 40, 16}}, 1, 0},
    {{"fp32", "cores=4"}, {"also an output", also_an_output, {1, 24, 16}}, 3, 1},
};

static void rows_are_computed_where_that_saves_a_wait(void **state)
{
    (void)state;
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_engine engine;
        pum_plan_info info;
        pum_plan_options options = {.fp16 = cases[i].tier.fp16, .no_fallback = true};
        engine_open(&cases[i].tier, &engine);
        assert_true(agrees_with_cpu(&engine, &cases[i].recipe, &options, &info));
        bool copies = !engine.gpu->caps.unified_memory;  // They have barriers of their own.
        engine_close(&engine);
        bool as_counted = info.dispatches == cases[i].dispatches &&
                          (copies || info.barriers == cases[i].barriers);
        if (!as_counted && !all_are_masked())
            fail_msg("%s: %zu dispatches and %zu barriers", cases[i].recipe.name, info.dispatches,
                     info.barriers);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_are_computed_where_that_saves_a_wait)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
