// The inside of a plan, and the phases that build it.
#pragma once

#include "cpu/cpu.h"
#include "kernels/kernel.h"
#include "plan/allocator.h"
#include "plan/state.h"

// A dispatch, a copy between the host and the device, or a node on the CPU.
typedef struct pum_task {
    pum_step_info info;
    const pum_group *group;  // NULL for a copy.
    int kernel;              // Of a dispatch.
    int flag;                // Of a dispatch: its overflow flag, or -1.
    pum_id value;            // Of a copy.
    bool upload;
    pum_cpu_op op;
    pum_cpu_args args;
    // Tasks of one wave depend on none of each other, and share no memory that one of them writes.
    int64_t wave;
} pum_task;

// What is started and awaited as one: consecutive GPU tasks, or a task on the CPU.
typedef struct pum_step {
    int first, count;
    pum_gpu_list *list;               // NULL on the CPU, and in an embedded plan.
    const pum_gpu_command *commands;  // One for each task on the GPU.
} pum_step;

// Memory that is planned as a whole. The first three are kinds of pum_memory.
typedef enum pum_heap {
    PUM_HEAP_DEVICE = PUM_MEMORY_DEVICE,
    PUM_HEAP_UPLOAD = PUM_MEMORY_UPLOAD,
    PUM_HEAP_READBACK = PUM_MEMORY_READBACK,
    PUM_HEAP_HOST,
    PUM_HEAP_COUNT
} pum_heap;

// Where a value lives. One that both sides use has a place in mapped memory and, unless kernels
// reach that directly, a second on the device.
typedef struct pum_residence {
    bool on_device, on_host, direct, is_output;
    bool linked;  // An input or output that is copied on the device, between runs.
    int64_t first_wave, last_wave;
    pum_gpu_range device, staging;
    uint8_t *host;
} pum_residence;

struct pum_plan {
    const pum_engine *engine;
    pum_plan_options options;
    pum_program program;
    pum_arena arena;
    pum_plan_info info;
    pum_plan_times times;

    pum_kernel *kernels;
    int kernel_count;
    pum_gpu_pipelines *pipelines;
    pum_task *tasks;  // In the order of execution.
    int task_count;
    pum_step *steps;
    int step_count;
    bool ready;

    pum_residence *residences;  // One for each value.
    int64_t *rows;              // For each value, its outermost dimension in the last run.
    pum_gpu_buffer **buffers;
    int buffer_count;
    pum_weights_lease lease;
    pum_gpu_range flags;  // A word for each kernel that narrows, an alignment apart.
    int flag_count;
    pum_period *spans;  // One for each task, if profiling.

    // The run under way.
    int next_step;
    bool submitted;
    double step_start_ms;
};

// Writes the kernels, lists the tasks in their order, and finds on which sides each value is used.
pum_status pum_plan_schedule(pum_plan *plan, pum_error *error);
// Fills in the tasks' `info`, and the plan's counts of them.
pum_status pum_plan_describe(pum_plan *plan, pum_error *error);
// Gives every value its memory, and brings the weights to the device.
pum_status pum_plan_allocate(pum_plan *plan, pum_error *error);
// Cuts the tasks into steps: records command lists, and prepares the nodes on the CPU.
pum_status pum_plan_record(pum_plan *plan, pum_error *error);

static inline const pum_node *pum_task_node(const pum_plan *plan, const pum_task *task)
{
    return &plan->program.graph.nodes[task->group->anchor];
}

static inline pum_gpu_range pum_plan_flag(const pum_plan *plan, int flag)
{
    int64_t offset = plan->flags.offset + (int64_t)flag * plan->engine->gpu->caps.binding_alignment;
    return (pum_gpu_range){plan->flags.buffer, offset, sizeof(int32_t)};
}

static inline const void *pum_plan_host_data(const pum_plan *plan, pum_id id)
{
    const pum_value *value = &plan->program.graph.values[id];
    return value->kind == PUM_VALUE_CONSTANT ? value->data : plan->residences[id].host;
}
