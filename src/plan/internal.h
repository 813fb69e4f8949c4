// The inside of a plan, and the phases that build it.
#pragma once

#include "cpu/cpu.h"
#include "kernels/kernel.h"
#include "plan/allocator.h"
#include "plan/state.h"
#include "plugin/delegate.h"

// One binding of a shader that others wrote. A storage buffer is a value's own memory. An image or
// a uniform buffer is an object of its own, which is filled from a value or emptied into one.
typedef struct pum_port {
    const struct pum_launch *launch;
    const pum_spv_binding *binding;
    const pum_shader_operand *operand;
    pum_id input, output;           // Or PUM_NONE.
    const struct pum_port *lender;  // An earlier one, whose image holds the input already.
    int64_t wave;                   // After which its image holds its value.
    pum_gpu_image *image;
    pum_gpu_sampler *sampler;
    pum_gpu_buffer *uniforms;
} pum_port;

typedef struct pum_launch {
    const pum_node *node;
    pum_gpu_shader *shader;
    pum_port *ports;
    int port_count;
} pum_launch;

// A dispatch, a copy between the host and the device, a node on the CPU, or a partition.
typedef struct pum_task {
    pum_step_info info;
    const pum_group *group;  // NULL for a copy.
    int kernel;              // Of a dispatch.
    int flag;                // Of a dispatch: its overflow flag, or -1.
    pum_id value;            // Of a copy.
    bool upload;
    const pum_launch *launch;  // In place of a kernel.
    const pum_port *port;      // Of a copy: in place of the host. To upload is to fill it.
    pum_cpu_op op;
    pum_cpu_args args;
    pum_delegate delegate;  // In place of `op`.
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
    int bank;
    pum_gpu_range device, staging;
    uint8_t *host;
    const pum_port *image;  // Whose image holds it too, or instead; may be NULL.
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
    pum_launch *launches;
    int launch_count;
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
    int64_t charged;      // To the CPU's budget.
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
// Puts inputs and outputs into the places that the options offer, where they fit.
void pum_plan_take_places(pum_plan *plan);
// Fills in the tasks' `info`, and the plan's counts of them.
pum_status pum_plan_describe(pum_plan *plan, pum_error *error);
// Gives a dispatch's result another bank than what it reads.
pum_status pum_plan_choose_banks(pum_plan *plan, pum_error *error);
// Gives every value its memory, and brings the weights to the device.
pum_status pum_plan_allocate(pum_plan *plan, pum_error *error);
// Cuts the tasks into steps: records command lists, and prepares the nodes on the CPU.
pum_status pum_plan_record(pum_plan *plan, pum_error *error);

// launch.c: the shaders that others wrote, through the same phases.
pum_status pum_plan_list_launches(pum_plan *plan, pum_error *error);
pum_status pum_plan_equip_launches(pum_plan *plan, pum_error *error);
// For a task with a launch or a port.
pum_status pum_plan_launch_command(pum_plan *plan, const pum_task *task, pum_error *error,
                                   pum_gpu_command *out);
void pum_plan_destroy_launches(pum_plan *plan);
bool pum_ports_have_like_images(const pum_port *a, const pum_port *b);

// delegates.c: the partitions of a plug-in. They are tasks on the CPU until they are described.
bool pum_plan_describe_partition(pum_plan *plan, pum_task *task);  // False for any other task.
pum_status pum_plan_compile_partitions(pum_plan *plan, pum_error *error);
void pum_plan_release_partitions(pum_plan *plan);

static inline bool pum_task_is_partition(const pum_task *task)
{
    return PUM_HAS_PLUGINS && task->info.kind == PUM_STEP_PLUGIN;
}

static inline bool pum_task_is_on_host(const pum_task *task)
{
    return task->info.kind == PUM_STEP_CPU || pum_task_is_partition(task);
}

static inline pum_plugin_memory pum_task_memory(const pum_task *task)
{
    return (pum_plugin_memory){task->args.inputs, task->args.outputs};
}

static inline bool pum_port_is_image(const pum_port *port)
{
    return port->operand->image.format != 0;
}

static inline bool pum_port_is_input_itself(const pum_port *port)
{
    return port->binding->kind == PUM_SPV_STORAGE_BUFFER && port->output == PUM_NONE;
}

static inline const pum_node *pum_task_node(const pum_plan *plan, const pum_task *task)
{
    return &plan->program.graph.nodes[task->group->anchor];
}

// On the slowest device of its kind.
static inline double pum_task_seconds(const pum_plan *plan, const pum_task *task)
{
    const double flops_a_byte = 16;  // Moving one takes about as long.
    double flops = (double)task->info.flops + (double)task->info.bytes * flops_a_byte;
    return flops / plan->engine->gpu->caps.slowest_flops;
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
