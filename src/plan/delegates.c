// The steps that a plug-in runs. They are scheduled, and given memory, as tasks on the CPU are.

#include "plan/internal.h"

// A plug-in may be lent the caller's memory if that is aligned as the plan's own is.
#define LEAST_ALIGNMENT 16

static const pum_partition *partition_of(const pum_plan *plan, const pum_task *task)
{
    return pum_partition_of(pum_task_node(plan, task));
}

bool pum_plan_describe_partition(pum_plan *plan, pum_task *task)
{
    const pum_partition *partition = partition_of(plan, task);
    if (!partition)
        return false;
    const pum_plugin_graph *graph = &partition->view.graph;
    const char *first = graph->nodes[0].name, *last = graph->nodes[graph->node_count - 1].name;
    task->info.kind = PUM_STEP_PLUGIN;
    task->info.flops = (uint64_t)partition->flops;
    task->info.nodes = strcmp(first, last) == 0
                           ? pum_arena_printf(&plan->arena, "%s", first)
                           : pum_arena_printf(&plan->arena, "%s ... %s", first, last);
    plan->info.partitions++;
    return true;
}

pum_status pum_plan_compile_partitions(pum_plan *plan, pum_error *error)
{
    for (pum_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++) {
        if (task->info.kind != PUM_STEP_PLUGIN)
            continue;
        PUM_TRY(pum_delegate_create(partition_of(plan, task), plan->options.profile,
                                    plan->options.blobs, error, &task->delegate));
        plan->info.partitions_restored += task->delegate.restored;
        task->info.kernel = pum_delegate_describe(&task->delegate, &plan->arena);
        if (!task->info.kernel)
            return pum_out_of_memory(error);
    }
    return PUM_OK;
}

void pum_plan_release_partitions(pum_plan *plan)
{
    for (int i = 0; i < plan->task_count; i++)
        pum_delegate_release(&plan->tasks[i].delegate);
}

// Whether a plug-in may read the input at `data`, and nothing else needs it in the plan's memory.
// The outputs of the last run may be bound as inputs, and are about to be overwritten.
static bool can_lend(const pum_plan *plan, pum_id input, const void *data)
{
    const pum_graph *graph = &plan->program.graph;
    if (!data || (uintptr_t)data % LEAST_ALIGNMENT || plan->residences[input].on_device)
        return false;
    uintptr_t start = (uintptr_t)data, end = start + (size_t)pum_value_bytes(&graph->values[input]);
    for (int i = 0; i < graph->output_count; i++) {
        uintptr_t output = (uintptr_t)plan->residences[graph->outputs[i]].host;
        if (output < end &&
            start < output + (size_t)pum_value_bytes(&graph->values[graph->outputs[i]]))
            return false;
    }
    for (const pum_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++) {
        const pum_node *node = task->info.kind == PUM_STEP_CPU ? pum_task_node(plan, task) : NULL;
        for (int i = 0; node && i < node->input_count; i++)
            if (node->inputs[i] == input)
                return false;
    }
    return true;
}

bool pum_plan_lend_input(pum_plan *plan, int index, const void *data)
{
    if (plan->info.partitions == 0 || !plan->engine->accelerator->api.reads_anywhere)
        return false;
    pum_id input = plan->program.graph.inputs[index];
    bool lends = can_lend(plan, input, data);
    for (pum_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++) {
        const pum_node *node =
            task->info.kind == PUM_STEP_PLUGIN ? pum_task_node(plan, task) : NULL;
        for (int i = 0; node && i < node->input_count; i++)
            if (node->inputs[i] == input)
                ((const void **)task->args.inputs)[i] = lends ? data : plan->residences[input].host;
    }
    return lends;
}

pum_status pum_plan_list_timings(const pum_plan *plan, size_t index, pum_timing_fn visit,
                                 void *user, pum_error *error)
{
    const pum_task *task = &plan->tasks[index];
    return task->info.kind == PUM_STEP_PLUGIN
               ? pum_delegate_list_timings(&task->delegate, visit, user, error)
               : PUM_OK;
}
