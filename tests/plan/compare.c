#define _POSIX_C_SOURCE 200809L

#include "plan/compare.h"

#include "base/half.h"
#include "shader/emit.h"
#include "test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define RUNS 3
#define MOST_TIERS 8

// Bounds on the relative L2 error, and on the largest error relative to the largest value. fp16 has
// 11 bits, and the longest cases round a dozen times.
#define FP32_TOLERANCE 2e-5
#define FP16_TOLERANCE 4e-3

void engine_open(const tier *t, pum_engine *out)
{
    pum_error error;
    *out = (pum_engine){0};
    pum_gpu_options options = {.index = -1, .mask = t->mask, .threads = pum_core_count()};
    bool webgpu = t->webgpu || getenv("PUMICE_ALL_ON_WEBGPU");
    if (webgpu && !getenv("PUMICE_WGPU"))
        skip();
    assert_ok((webgpu ? pum_webgpu_open : pum_vulkan_open)(&options, &error, &out->gpu), error);
    if (t->needs_matrices && !out->gpu->info.matrices) {
        engine_close(out);
        skip();
    }
    out->pool = pum_pool_create(2);
    out->weights = pum_weights_create(out->gpu, out->pool);
    assert_true(out->pool && out->weights);
}

void engine_close(pum_engine *engine)
{
    pum_weights_destroy(engine->weights);
    engine->gpu->api->close(engine->gpu);
    pum_pool_destroy(engine->pool);
}

int run_on_tiers(void (*test)(void **state), const tier *tiers, size_t count)
{
    struct CMUnitTest tests[MOST_TIERS];
    for (size_t i = 0; i < count && i < MOST_TIERS; i++)
        tests[i] = (struct CMUnitTest){tiers[i].name, test, .initial_state = (void *)&tiers[i]};
    return count > MOST_TIERS || _cmocka_run_group_tests("tiers", tests, count, NULL, NULL);
}

void fill_inputs(pum_plan *plan, const maker *m)
{
    for (int i = 0; i < m->input_count; i++)
        if (pum_plan_input(plan, i))
            memcpy(pum_plan_input(plan, i), m->inputs[i], m->input_bytes[i]);
}

// `state` is NULL for a recipe that has none.
static pum_plan *make_plan_with(const pum_engine *engine, const recipe *r, pum_plan_options options,
                                pum_state *state, maker *m)
{
    pum_plan *plan = NULL;
    maker_start(m, pum_hash_bytes((pum_hash){0}, r->p, sizeof r->p).low);
    r->build(m, r->p);
    m->output_count = m->graph.output_count;
    pum_program program = pum_plan_start_program(engine, options.fp16);
    program.graph = m->graph;
    m->graph = (pum_graph){0};
    options.state = m->state_count > 0 ? state : NULL;
    if (m->builder.status != PUM_OK ||
        (options.state && pum_state_create(engine, m->states, m->state_count, options.fp16,
                                           &m->error, state) != PUM_OK) ||
        pum_plan_create_for(engine, &program, &options, &m->error, &plan) != PUM_OK ||
        pum_plan_finish(plan, true, &m->error) != PUM_OK)
        fail_msg("%s: %s", r->name, m->error.message);
    fill_inputs(plan, m);
    return plan;
}

pum_plan *make_plan(const pum_engine *engine, const recipe *r, const pum_plan_options *options,
                    maker *m)
{
    return make_plan_with(engine, r, *options, NULL, m);
}

static double element(const pum_tensor *tensor, int64_t i)
{
    switch (tensor->dtype) {
    case PUM_FLOAT32:
        return ((const float *)tensor->data)[i];
    case PUM_FLOAT16:
        return pum_half_to_float(((const uint16_t *)tensor->data)[i]);
    case PUM_INT32:
        return ((const int32_t *)tensor->data)[i];
    case PUM_UINT8:
        return ((const uint8_t *)tensor->data)[i];
    default:
        return ((const int8_t *)tensor->data)[i];
    }
}

// Infinite if the shapes differ, or a number stands where the other has none.
static double error_of(const pum_tensor *got, const pum_tensor *expected)
{
    pum_shape shape = pum_shape_of_tensor(expected), got_shape = pum_shape_of_tensor(got);
    if (got->dtype != expected->dtype || !pum_shape_equal(&shape, &got_shape))
        return INFINITY;
    double worst = 0, largest = 1e-30, squared_error = 0, squared = 1e-30;
    for (int64_t i = 0; i < pum_shape_count(&shape); i++) {
        double a = element(got, i), b = element(expected, i);
        if (a == b && isinf(b))
            continue;
        if (isnan(a) && isnan(b))
            continue;
        if (!isfinite(a) || !isfinite(b))
            return INFINITY;
        worst = fmax(worst, fabs(a - b));
        largest = fmax(largest, fabs(b));
        squared_error += (a - b) * (a - b);
        squared += b * b;
    }
    return fmax(sqrt(squared_error / squared), worst / largest);
}

bool tensors_agree(const pum_tensor *got, const pum_tensor *expected, bool fp16)
{
    bool exact = expected->dtype != PUM_FLOAT32 && expected->dtype != PUM_FLOAT16;
    double error = error_of(got, expected);
    if (error <= (exact ? 0 : fp16 ? FP16_TOLERANCE : FP32_TOLERANCE))
        return true;
    print_error("off by %g\n", error);
    return false;
}

static bool outputs_agree(const pum_plan *plan, const pum_plan *oracle, const recipe *r, int count,
                          bool fp16)
{
    bool agree = count > 0;
    for (int i = 0; i < count; i++) {
        pum_tensor got = pum_plan_output(plan, i, true);
        pum_tensor expected = pum_plan_output(oracle, i, true);
        if (tensors_agree(&got, &expected, fp16))
            continue;
        print_error("in output %d of %s (%d, %d, ...)\n", i, r->name, r->p[0], r->p[1]);
        agree = false;
    }
    return agree;
}

bool kernel_is_valid(const pum_ir *kernel)
{
    const char *validator = getenv("PUMICE_SPIRV_VAL");
    bool valid = true;
    pum_arena arena = {0};
    pum_text text = {0};
    pum_spirv spirv;
    pum_error error;
    assert_ok(pum_ir_print_wgsl(kernel, &error, &text), error);
    assert_ok(pum_ir_emit_spirv(kernel, &arena, &error, &spirv), error);
    if (validator) {
        const char *version = pum_ir_get_info(kernel)->subgroups ? "1.1" : "1.0";
        FILE *pipe = popen(
            pum_arena_printf(&arena, "'%s' --target-env vulkan%s -", validator, version), "w");
        assert_non_null(pipe);
        valid = fwrite(spirv.words, sizeof *spirv.words, spirv.count, pipe) == spirv.count;
        valid &= pclose(pipe) == 0;
    }
    pum_text_release(&text);
    pum_arena_release(&arena);
    return valid;
}

static bool kernels_are_valid(const pum_plan *plan)
{
    bool valid = true;
    for (size_t step = 0; pum_plan_get_step(plan, step); step++) {
        const pum_ir *kernel = pum_plan_get_kernel(plan, step);
        valid &= !kernel || kernel_is_valid(kernel);
    }
    return valid;
}

bool agrees_with_cpu(const pum_engine *engine, const recipe *r, const pum_plan_options *options,
                     pum_plan_info *info)
{
    maker for_gpu, for_cpu;
    pum_error error;
    pum_engine cpu = {0};
    pum_state on_gpu = {0}, on_cpu = {0};
    pum_plan *plan = make_plan_with(engine, r, *options, &on_gpu, &for_gpu);
    pum_plan *oracle = make_plan_with(&cpu, r, (pum_plan_options){0}, &on_cpu, &for_cpu);

    bool agree = kernels_are_valid(plan);
    for (int run = 0; run < RUNS && agree; run++) {
        if (run == 0 || on_cpu.count > 0)
            assert_ok(pum_plan_run(oracle, true, &error), error);
        fill_inputs(plan, &for_gpu);
        if (pum_plan_run(plan, true, &error) != PUM_OK)
            fail_msg("%s: %s", r->name, error.message);
        agree = outputs_agree(plan, oracle, r, for_gpu.output_count, options->fp16);
    }
    if (info)
        *info = *pum_plan_get_info(plan);
    pum_plan_destroy(plan);
    pum_plan_destroy(oracle);
    pum_state_release(&on_gpu);
    pum_state_release(&on_cpu);
    maker_release(&for_gpu);
    maker_release(&for_cpu);
    return agree;
}

// With PUMICE_BRIEF a case keeps one of its tiers, and its neighbours keep others.
static unsigned tiers_of(const tiered_recipe *cases, size_t index)
{
    unsigned set = cases[index].tiers;
    if (!getenv("PUMICE_BRIEF"))
        return set;
    for (size_t passed = index % (size_t)__builtin_popcount(set); passed > 0; passed--)
        set &= set - 1;
    return set & -set;
}

void check_cases(const tier *t, const tier *tiers, const tiered_recipe *cases, size_t count)
{
    pum_engine engine;
    engine_open(t, &engine);
    pum_plan_options options = {.fp16 = t->fp16, .no_fallback = true};
    int failures = 0;
    for (size_t i = 0; i < count; i++)
        if (tiers_of(cases, i) >> (t - tiers) & 1)
            failures += !agrees_with_cpu(&engine, &cases[i].recipe, &options, NULL);
    engine_close(&engine);
    assert_int_equal(failures, 0);
}
