// Runs a graph on a tier of the GPU and on the CPU, and compares the two.
#pragma once

#include "plan/maker.h"
#include "plan/state.h"

// A device as a mask leaves it, and a precision.
typedef struct tier {
    const char *name;
    const char *mask;
    bool fp16;
    bool needs_matrices;
    bool webgpu;
} tier;

// Skips the test if the device cannot be that tier.
void engine_open(const tier *t, pum_engine *out);
void engine_close(pum_engine *engine);

// Runs `test` as a cmocka group, with each tier as its state in turn.
int run_on_tiers(void (*test)(void **state), const tier *tiers, size_t count);

// Builds the same graph each time that it is called with a maker of the same seed.
typedef void (*recipe_fn)(maker *m, const int *p);

typedef struct recipe {
    const char *name;
    recipe_fn build;
    int p[12];
} recipe;

void fill_inputs(pum_plan *plan, const maker *m);

// Prints the error if it is too large.
bool tensors_agree(const pum_tensor *got, const pum_tensor *expected, bool fp16);

// Whether it prints as WGSL, and passes spirv-val where the environment names that.
bool kernel_is_valid(const pum_ir *kernel);

// A ready plan whose inputs have been filled in.
pum_plan *make_plan(const pum_engine *engine, const recipe *r, const pum_plan_options *options,
                    maker *m);

// A recipe, and a bit for each of the tiers on which it is a new case: kernels take long to
// compile.
typedef struct tiered_recipe {
    int tiers;
    recipe recipe;
} tiered_recipe;

// Asserts that the cases of `*t`, which is one of `tiers`, agree with the CPU without its help.
void check_cases(const tier *t, const tier *tiers, const tiered_recipe *cases, size_t count);

// Runs `r` several times on the engine, and on the CPU. Prints what differs, and returns
// whether all outputs agree every time. `info`, if given, receives the plan's.
bool agrees_with_cpu(const pum_engine *engine, const recipe *r, const pum_plan_options *options,
                     pum_plan_info *info);
