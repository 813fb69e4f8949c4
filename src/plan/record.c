// Cuts the tasks into steps. Consecutive GPU tasks become one command list, recorded here once and
// replayed by every run; a task on the CPU or on a plug-in is a step of its own.

#include "base/numbers.h"
#include "plan/internal.h"

static int tasks_in_list(const pum_plan *plan, int first)
{
    double seconds = pum_task_seconds(plan, &plan->tasks[first]);
    int end = first + 1;
    for (; end < plan->task_count && !pum_task_is_on_host(&plan->tasks[end]); end++) {
        seconds += pum_task_seconds(plan, &plan->tasks[end]);
        if (seconds > PUM_SUBMISSION_SECONDS)
            break;
    }
    return end - first;
}

static pum_gpu_command command_for(pum_plan *plan, const pum_task *task)
{
    if (task->info.kind == PUM_STEP_COPY) {
        const pum_residence *residence = &plan->residences[task->value];
        pum_gpu_range ends[2] = {residence->device, residence->device};
        ends[!task->upload] = residence->staging;
        return (pum_gpu_command){PUM_GPU_COPY, pum_arena_copy(&plan->arena, ends, 2, sizeof *ends)};
    }
    const pum_kernel *kernel = &plan->kernels[task->kernel];
    pum_gpu_range *ranges = PUM_NEW(&plan->arena, pum_gpu_range, kernel->binding_count);
    for (int i = 0; ranges && i < kernel->binding_count; i++)
        ranges[i] = kernel->bindings[i] == PUM_OVERFLOW_FLAG
                        ? pum_plan_flag(plan, task->flag)
                        : plan->residences[kernel->bindings[i]].device;
    return (pum_gpu_command){task->kernel, ranges};
}

static pum_status record_list(pum_plan *plan, pum_step *step, pum_error *error)
{
    pum_gpu_command *commands = PUM_NEW(&plan->arena, pum_gpu_command, step->count);
    if (!commands)
        return pum_out_of_memory(error);
    for (int i = 0; i < step->count; i++) {
        const pum_task *task = &plan->tasks[step->first + i];
        if (task->launch)
            PUM_TRY(pum_plan_launch_command(plan, task, error, &commands[i]));
        else if (!(commands[i] = command_for(plan, task)).ranges)
            return pum_out_of_memory(error);
    }
    step->commands = commands;
    if (plan->options.embedded)
        return PUM_OK;
    pum_gpu_list_desc desc = {
        .pipelines = plan->pipelines,
        .commands = commands,
        .count = step->count,
        .queue = plan->options.queue,
        .timed = plan->options.profile,
    };
    int barriers = 0;
    PUM_TRY(
        plan->engine->gpu->api->record(plan->engine->gpu, &desc, error, &barriers, &step->list));
    plan->info.barriers += (size_t)barriers;
    return PUM_OK;
}

static pum_status prepare_cpu_task(pum_plan *plan, pum_task *task, pum_error *error)
{
    const pum_graph *graph = &plan->program.graph;
    const pum_node *node = pum_task_node(plan, task);
    const void **inputs = PUM_NEW(&plan->arena, const void *, node->input_count);
    void **outputs = PUM_NEW(&plan->arena, void *, node->output_count);
    if (!inputs || !outputs)
        return pum_out_of_memory(error);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = pum_plan_host_data(plan, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = plan->residences[node->output + i].host;
    task->args =
        (pum_cpu_args){inputs, outputs, NULL, &plan->rows[node->output], plan->options.cancelled};
    pum_plugin_memory memory = pum_task_memory(task);
    if (pum_task_is_partition(task))
        return pum_delegate_register(&task->delegate, &memory, error);
    return pum_cpu_prepare(graph, node, plan->engine->pool, &plan->arena, error, &task->op);
}

// Tasks on the CPU run one at a time, so they can share their working memory.
static pum_status share_scratch(pum_plan *plan, pum_error *error)
{
    int64_t bytes = 0;
    for (int i = 0; i < plan->task_count; i++)
        bytes = pum_max(bytes, (int64_t)plan->tasks[i].op.scratch_bytes);
    void *scratch = PUM_NEW(&plan->arena, uint8_t, bytes);
    for (int i = 0; i < plan->task_count; i++)
        plan->tasks[i].args.scratch = scratch;
    return scratch ? PUM_OK : pum_out_of_memory(error);
}

pum_status pum_plan_record(pum_plan *plan, pum_error *error)
{
    plan->steps = PUM_NEW(&plan->arena, pum_step, plan->task_count);
    plan->spans = PUM_NEW(&plan->arena, pum_period, plan->options.profile ? plan->task_count : 0);
    if (!plan->steps || !plan->spans)
        return pum_out_of_memory(error);

    for (int first = 0; first < plan->task_count;) {
        pum_task *task = &plan->tasks[first];
        pum_step *step = &plan->steps[plan->step_count++];
        bool on_cpu = pum_task_is_on_host(task);
        *step = (pum_step){first, on_cpu ? 1 : tasks_in_list(plan, first), NULL};
        PUM_TRY(on_cpu ? prepare_cpu_task(plan, task, error) : record_list(plan, step, error));
        first += step->count;
    }
    return share_scratch(plan, error);
}
