// Packed weights: every tier of the GPU agrees with the CPU, and none expands them in memory.

#include "base/numbers.h"
#include "plan/compare.h"
#include "test.h"

enum { ROWS, OUTPUTS, COLUMNS, BITS, GROUP, HIGH_FIRST, OWN_ZEROS };

static pum_id packed(maker *m, const int *p)
{
    pum_shape groups = PUM_SHAPE(p[OUTPUTS], pum_div_up(p[COLUMNS], p[GROUP]));
    pum_shape bytes = PUM_SHAPE(p[OUTPUTS], pum_div_up((int64_t)p[COLUMNS] * p[BITS], 8));
    bool is_signed = p[BITS] == 8 && !p[OWN_ZEROS];
    float middle = (float)(1 << (p[BITS] - 1));
    pum_id codes = typed_constant(m, is_signed ? PUM_INT8 : PUM_UINT8, bytes, -128, 127);
    pum_id scales = typed_constant(m, PUM_FLOAT32, groups, 0.1F / middle, 0.3F / middle);
    pum_id zeros = p[OWN_ZEROS] ? typed_constant(m, PUM_FLOAT32, groups, middle - 1, middle + 1)
                                : pum_build_scalar(m->b, is_signed ? 0 : middle);
    pum_dequantize_attrs attrs = {p[BITS], p[HIGH_FIRST], p[COLUMNS], p[GROUP]};
    return pum_build_dequantize(m->b, codes, scales, zeros, &attrs);
}

static void product(maker *m, const int *p)
{
    pum_id x = input(m, PUM_SHAPE(p[ROWS], p[COLUMNS]));
    pum_build_output(m->b, pum_build_matmul(m->b, x, packed(m, p), true));
}

// One table embeds the tokens and scores the next.
static void tied(maker *m, const int *p)
{
    pum_id table = packed(m, p);
    pum_id tokens = typed_input(m, PUM_INT32, PUM_SHAPE(1, p[ROWS]), 0, (float)p[OUTPUTS] - 1);
    pum_id x = pum_build_node(m->b, PUM_OP_GATHER, (pum_id[]){table, tokens}, 2, NULL);
    pum_build_output(m->b, pum_build_matmul(m->b, x, table, true));
}

static void attended(maker *m, const int *p)
{
    pum_id x = input(m, PUM_SHAPE(p[ROWS], p[COLUMNS])), operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = pum_build_matmul(m->b, x, packed(m, p), true);
    pum_attrs attrs = {.attention = {0.5F}};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_ATTENTION, operands, 3, &attrs));
}

static const tier tiers[] = {
    {"fp16 with matrices", "no-unified-memory,cores=4", true, true},
    {"fp32", "cores=1", false},
    {"fp16 with four bindings", "minimal", true},
};

enum { MATRICES = 1, FP32 = 2, MINIMAL = 4 };

static const tiered_recipe cases[] = {
    {FP32 | MINIMAL, {"one row", product, {1, 21, 96, 4, 32}}},
    {MATRICES | FP32, {"a prompt", product, {19, 24, 96, 4, 32, true, true}}},
    {FP32, {"signed bytes", product, {2, 9, 40, 8, 40}}},
    {FP32, {"two bits", product, {1, 8, 48, 2, 16, true, true}}},
    {FP32, {"groups within a vector", product, {1, 8, 24, 4, 4}}},
    {FP32, {"odd rows", product, {1, 5, 21, 4, 16, false, true}}},
    {MATRICES, {"odd rows of bytes", product, {7, 5, 21, 8, 16, false, true}}},
    {FP32 | MINIMAL, {"a tied table", tied, {3, 50, 64, 4, 32, true}}},
};

static void cases_agree_with_the_cpu(void **state)
{
    check_cases(*state, tiers, cases, PUM_COUNT_OF(cases));
}

static pum_plan_info checked_plan(const char *mask, recipe r)
{
    pum_engine engine;
    pum_plan_info info;
    engine_open(&(tier){r.name, mask}, &engine);
    assert_true(agrees_with_cpu(&engine, &r, &(pum_plan_options){.no_fallback = true}, &info));
    engine_close(&engine);
    return info;
}

static void a_tied_table_lies_packed_and_once(void **state)
{
    (void)state;
    const uint64_t rows = 2048, columns = 256;
    pum_plan_info info = checked_plan("cores=2", (recipe){"tied", tied, {1, rows, columns, 4, 32}});
    assert_dispatches(info, 2);
    assert_true((all_are_masked() ? info.weight_bytes : info.device_bytes) <
                rows * columns * 3 / 4);
}

static void weights_beyond_a_binding_are_cut_while_packed(void **state)
{
    (void)state;
    pum_plan_info info =
        checked_plan("max-binding-bytes=65536", (recipe){"cut", tied, {1, 128, 256, 4, 32}});
    assert_true(info.weight_bytes < 2 * UINT64_C(128) * 256);
}

static void queries_keys_and_values_are_one_product(void **state)
{
    (void)state;
    recipe r = {"attended", attended, {2, 16, 32, 4, 16, false, true}};
    pum_plan_info info = checked_plan(NULL, r);
    assert_dispatches(info, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tied_table_lies_packed_and_once),
        cmocka_unit_test(weights_beyond_a_binding_are_cut_while_packed),
        cmocka_unit_test(queries_keys_and_values_are_one_product),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_on_tiers(cases_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
