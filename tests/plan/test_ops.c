// The table of op cases, on every tier of the GPU against the CPU. Compiling takes a software
// driver minutes, so each case is left to every other tier: with PUMICE_BRIEF to one, and with
// PUMICE_THOROUGH to all.

#include "base/numbers.h"
#include "plan/cases.h"
#include "test.h"

#include <stdlib.h>

static const tier tiers[] = {
    {"fp16 with matrices, as a discrete card", "no-unified-memory", true, true},
    {"fp32, unrolled as for a GPU", "unrolled,cores=1,max-threads=128", false},
    {"fp16 at the minimum limits", "minimal,non-coherent,max-groups=16,slowest-flops=100000", true},
    {"fp16 on WebGPU at its default limits", "webgpu-defaults,cores=64", true, .webgpu = true},
};

static void cases_agree_with_the_cpu(void **state)
{
    const tier *t = *state;
    pum_engine engine;
    engine_open(t, &engine);
    pum_plan_options options = {.fp16 = t->fp16, .no_fallback = true};
    int failures = 0;
    size_t stride = getenv("PUMICE_THOROUGH") ? 1
                    : getenv("PUMICE_BRIEF")  ? PUM_COUNT_OF(tiers)
                                              : 2;
    for (size_t i = (size_t)(t - tiers) % stride; i < op_case_count; i += stride)
        failures += !agrees_with_cpu(&engine, &op_cases[i], &options, NULL);
    engine_close(&engine);
    assert_int_equal(failures, 0);
}

int main(void)
{
    return run_on_tiers(cases_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
