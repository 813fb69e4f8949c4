// Updates of state: what they mean, and that every tier of the GPU agrees from run to run.

#include "base/numbers.h"
#include "import/formulas.h"
#include "import/spell.h"
#include "plan/compare.h"
#include "test.h"

static pum_id at(maker *m, float start)
{
    return typed_input(m, PUM_INT32, (pum_shape){0}, start, start);
}

enum { ROWS, COLUMNS, AXIS, COUNT, START };

// Adds the input to part of a state, and gives the state before and after.
static void accumulate(maker *m, const int *p)
{
    pum_shape shape = PUM_SHAPE(p[ROWS], p[COLUMNS]);
    pum_id before = kept(m, shape, true);
    shape.dims[p[AXIS]] = p[COUNT];
    pum_id x = add(m->b, input(m, shape), pum_build_slice(m->b, before, p[AXIS], 0, p[COUNT], 1));
    pum_build_output(m->b, pum_build_update(m->b, before, x, p[AXIS], at(m, (float)p[START])));
    pum_build_output(m->b, before);
}

// Each of two states takes the other's content, and one is updated twice with a reader between.
static void exchange(maker *m, const int *p)
{
    pum_shape shape = PUM_SHAPE(p[ROWS], p[COLUMNS]);
    pum_id x = kept(m, shape, false), y = kept(m, shape, false), start = at(m, 0);
    pum_id between = pum_build_update(m->b, x, y, 0, start);
    pum_build_update(m->b, y, add(m->b, x, input(m, shape)), 0, start);
    pum_id after = pum_build_update(m->b, between, input(m, PUM_SHAPE(1, p[COLUMNS])), 0, start);
    pum_build_output(m->b, add(m->b, multiply(m->b, x, between), after));
}

static const tier tiers[] = {
    {"fp16", "no-unified-memory", true},
    {"fp32 with four bindings", "minimal", false},
};

static const tiered_recipe cases[] = {
    {3, {"rows", accumulate, {9, 16, 0, 2, 5}}},
    {3, {"along the lanes", accumulate, {3, 32, 1, 11, 6}}},
    {1, {"to the last lane", accumulate, {3, 16, 1, 8, 8}}},
    {3, {"odd rows", accumulate, {4, 7, 1, 3, 2}}},
    {1, {"past the end", accumulate, {9, 8, 0, 3, 100}}},
    {2, {"before the start", accumulate, {9, 8, 0, 3, -4}}},
    {1, {"whole", accumulate, {2, 8, 1, 8, 0}}},
    {3, {"exchange", exchange, {3, 8}}},
};

static void cases_agree_with_the_cpu(void **state)
{
    check_cases(*state, tiers, cases, PUM_COUNT_OF(cases));
}

static void a_state_beyond_a_binding_stays_on_the_host(void **state)
{
    (void)state;
    pum_engine engine;
    pum_plan_info info;
    engine_open(&(tier){"small bindings", "max-binding-bytes=65536"}, &engine);
    recipe large = {"large", accumulate, {300, 64, 0, 2, 1}};
    assert_true(agrees_with_cpu(&engine, &large, &(pum_plan_options){.fp16 = true}, &info));
    assert_true(info.cpu_ops > 0 && info.dispatches > 0);
    engine_close(&engine);
}

// Doubles the first two of four numbers, and puts them second and third.
static pum_plan *doubling_plan(const pum_engine *cpu, const pum_state *state, bool keeps_state)
{
    pum_error error;
    pum_program program = pum_plan_start_program(cpu, false);
    program.keeps_state = keeps_state;
    pum_builder b = pum_builder_start(&program.graph, NULL, &error);
    b.name = "node";
    pum_id x = pum_build_state(&b, 0, "state", PUM_FLOAT32, PUM_SHAPE(4));
    pum_id doubled = affine(&b, pum_build_slice(&b, x, 0, 0, 2, 1), 2, 0);
    pum_build_output(&b, pum_build_update(&b, x, doubled, 0, pum_spell_scalar(&b, PUM_INT32, 1)));
    assert_ok(b.status, error);

    pum_plan *plan;
    pum_plan_options options = {.state = state};
    assert_ok(pum_plan_create_for(cpu, &program, &options, &error, &plan), error);
    assert_ok(pum_plan_finish(plan, true, &error), error);
    return plan;
}

static void assert_run_gives(pum_plan *plan, const float *expected)
{
    pum_error error;
    assert_ok(pum_plan_run(plan, true, &error), error);
    assert_memory_equal(pum_plan_output(plan, 0, true).data, expected, 4 * sizeof(float));
}

static void updates_last_until_a_reset(void **unused)
{
    (void)unused;
    const float first[] = {1, 3, 5, 7}, once[] = {1, 2, 6, 7}, twice[] = {1, 2, 4, 7};
    pum_engine cpu = {0};
    pum_state state;
    pum_error error;
    pum_state_info info = {"state", PUM_FLOAT32, PUM_SHAPE(4), first};
    assert_ok(pum_state_create(&cpu, &info, 1, false, &error, &state), error);
    pum_plan *writer = doubling_plan(&cpu, &state, false),
             *reader = doubling_plan(&cpu, &state, true);

    assert_run_gives(reader, once);
    assert_run_gives(reader, once);
    assert_run_gives(writer, once);
    assert_run_gives(reader, twice);
    assert_run_gives(writer, twice);
    assert_ok(pum_state_reset(&state, &error), error);
    assert_run_gives(writer, once);

    pum_plan_destroy(writer);
    pum_plan_destroy(reader);
    pum_state_release(&state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(updates_last_until_a_reset),
        cmocka_unit_test(a_state_beyond_a_binding_stays_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_on_tiers(cases_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
