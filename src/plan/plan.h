// A plan is a graph made ready for one device: kernels compiled, memory placed, commands recorded.
// It is a list of steps that can be left and resumed, so neither preparing nor running has to
// block.
#pragma once

#include "gpu/gpu.h"
#include "kernels/tile.h"
#include "plan/weights.h"
#include "plugin/accelerator.h"

typedef struct pum_plan pum_plan;
typedef struct pum_state pum_state;

// What the plans of one device share. It must outlive them.
typedef struct pum_engine {
    pum_gpu *gpu;  // NULL for the CPU, and so then are the weights.
    pum_weights *weights;
    pum_pool *pool;
    pum_logger logger;
    pum_budget *cpu_budget;        // Bounds plans and state where there is no GPU. May be NULL.
    pum_accelerator *accelerator;  // A plug-in, which is offered the nodes first. May be NULL.
} pum_engine;

// Counts `bytes` of `what` against the CPU's budget, and adds them to `*charged`.
pum_status pum_engine_charge(const pum_engine *engine, const char *what, int64_t bytes,
                             pum_error *error, int64_t *charged);
void pum_engine_refund(const pum_engine *engine, int64_t charged);

typedef struct pum_plan_options {
    bool fp16, no_fallback, profile;
    bool embedded;  // It never runs by itself: its commands go into another's list.
    unsigned queue;
    // For each input and output of the graph, whether it is to stay on the GPU. Each may be NULL,
    // and is read only while the plan is created.
    const bool *device_inputs, *device_outputs;
    int device_input_count;  // The inputs after these come from the host.
    // For those that do, memory of the caller's to use if its size and offset suit; likewise.
    const pum_gpu_range *input_places, *output_places;
    const pum_state *state;        // If the graph has any. It must outlive the plan.
    const pum_tile *tile;          // For tuning and tests: overrides the choice for every product.
    const atomic_bool *cancelled;  // While this is set, a run ends early. May be NULL.
    pum_blobs *blobs;  // Of a compiled file, or for one. May be NULL; must outlive the plan.
} pum_plan_options;

// When a plan was made, and when it last began to run if it is profiled, by pum_clock_ms().
typedef struct pum_plan_times {
    pum_period lower, weights, record;
    pum_gpu_compile_report compile;  // On other threads, beside the weights.
    double run_start_ms;
} pum_plan_times;

// An empty program for the engine's device.
pum_program pum_plan_start_program(const pum_engine *engine, bool fp16);

// Takes over `program` and leaves it empty, even on failure. Pipelines go on compiling afterwards.
pum_status pum_plan_create_for(const pum_engine *engine, pum_program *program,
                               const pum_plan_options *options, pum_error *error, pum_plan **out);
void pum_plan_destroy(pum_plan *plan);

// PUM_PENDING until the plan is ready, unless `wait` is set. After a failure it can only be
// destroyed.
pum_status pum_plan_finish(pum_plan *plan, bool wait, pum_error *error);

const pum_program *pum_plan_get_program(const pum_plan *plan);

// Where to put an input of the graph before a run. NULL if it is on the GPU, or never read.
void *pum_plan_input(const pum_plan *plan, int index);

// Before each run: lets a plug-in read an input where it lies. If false, it must be put in place.
bool pum_plan_lend_input(pum_plan *plan, int index, const void *data);

// The place of an input or output that stays on the GPU. It has no buffer if there is none.
pum_gpu_range pum_plan_device_input(const pum_plan *plan, int index);
pum_gpu_range pum_plan_device_output(const pum_plan *plan, int index);

// Starts a run, or goes on with the one under way. PUM_PENDING until it has ended, well or badly,
// unless `wait` is set. Allocates nothing.
pum_status pum_plan_run(pum_plan *plan, bool wait, pum_error *error);

// PUM_CANCELLED if the options' flag is set.
pum_status pum_check_cancelled(const pum_plan_options *options, pum_error *error);

// Of an embedded plan that is ready: a command, or false after the last.
bool pum_plan_get_command(const pum_plan *plan, int index, pum_gpu_command *out);
// Once those have run: PUM_OVERFLOW if a value did not fit, which is then forgotten.
pum_status pum_plan_check_overflow(const pum_plan *plan, pum_error *error);

// Unless `computed`, it has no data, and a ragged output has its bound. Nor has one on the GPU.
pum_tensor pum_plan_output(const pum_plan *plan, int index, bool computed);

// Copies the constants that the plan gives as outputs. Unless it has steps on the CPU, it then
// reads none of the memory that its graph has borrowed.
pum_status pum_plan_detach(pum_plan *plan, pum_error *error);

// The caller may fill in the time that importing took.
pum_plan_info *pum_plan_get_info(pum_plan *plan);
const pum_plan_times *pum_plan_get_times(const pum_plan *plan);
const pum_step_info *pum_plan_get_step(const pum_plan *plan, size_t index);
// Of a step that exists.
pum_status pum_plan_list_timings(const pum_plan *plan, size_t index, pum_timing_fn visit,
                                 void *user, pum_error *error);
// NULL unless that step is a dispatch.
const pum_ir *pum_plan_get_kernel(const pum_plan *plan, size_t index);
