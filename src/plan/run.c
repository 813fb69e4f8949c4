// Runs a plan's steps in turn. All that a run remembers is the step it has reached.

#include "base/clock.h"
#include "plan/internal.h"

#include <string.h>

// Clears the flags, and names the first kernel that set one: the others only passed the damage on.
static pum_status check_overflow(const pum_plan *plan, const pum_step *step, pum_error *error)
{
    pum_status status = PUM_OK;
    for (int i = step->first; i < step->first + step->count; i++) {
        const pum_task *task = &plan->tasks[i];
        if (task->flag < 0)
            continue;
        uint8_t *flag = plan->flags.buffer->mapped + pum_plan_flag(plan, task->flag).offset;
        static const uint8_t clear[sizeof(int32_t)];
        if (memcmp(flag, clear, sizeof clear) == 0)
            continue;
        memcpy(flag, clear, sizeof clear);
        if (status == PUM_OK)
            status = pum_fail(error, PUM_OVERFLOW,
                              "%s: a value exceeds the range of fp16; use the precision fp32",
                              task->info.nodes);
    }
    return status;
}

pum_status pum_plan_check_overflow(const pum_plan *plan, pum_error *error)
{
    return check_overflow(plan, &(pum_step){0, plan->task_count}, error);
}

static void note_time(pum_plan *plan, int task, pum_period span)
{
    plan->tasks[task].info.start_ms =
        plan->step_start_ms - plan->times.run_start_ms + span.start_ms;
    plan->tasks[task].info.time_ms = pum_period_ms(span);
}

static pum_status run_on_gpu(pum_plan *plan, const pum_step *step, bool wait, pum_error *error)
{
    const pum_gpu_api *api = plan->engine->gpu->api;
    if (!plan->submitted)
        PUM_TRY(api->submit(step->list, error));
    pum_status status = api->poll(step->list, wait, error);
    plan->submitted = status == PUM_PENDING;
    if (status != PUM_OK)
        return status;

    PUM_TRY(check_overflow(plan, step, error));
    if (plan->options.profile) {
        PUM_TRY(api->read_times(step->list, error, plan->spans));
        for (int i = 0; i < step->count; i++)
            note_time(plan, step->first + i, plan->spans[i]);
    }
    return PUM_OK;
}

static pum_status run_on_cpu(pum_plan *plan, const pum_step *step, pum_error *error)
{
    const pum_task *task = &plan->tasks[step->first];
    pum_plugin_memory memory = pum_task_memory(task);
    pum_status status = pum_task_is_partition(task)
                            ? pum_delegate_execute(&task->delegate, &memory, error)
                            : pum_cpu_run(&task->op, &task->args, error);
    if (status != PUM_OK)
        pum_error_prefix(error, "%s (%s): ", task->info.nodes, task->info.kernel);
    if (plan->options.profile)
        note_time(plan, step->first, (pum_period){0, pum_clock_ms() - plan->step_start_ms});
    return status;
}

pum_status pum_check_cancelled(const pum_plan_options *options, pum_error *error)
{
    if (options->cancelled && *options->cancelled)
        return pum_fail(error, PUM_CANCELLED, "the run was cancelled");
    return PUM_OK;
}

pum_status pum_plan_run(pum_plan *plan, bool wait, pum_error *error)
{
    pum_status status = PUM_OK;
    while (status == PUM_OK && plan->next_step < plan->step_count) {
        const pum_step *step = &plan->steps[plan->next_step];
        if (plan->options.profile && !plan->submitted) {
            plan->step_start_ms = pum_clock_ms();
            if (plan->next_step == 0)
                plan->times.run_start_ms = plan->step_start_ms;
        }
        status = step->list ? run_on_gpu(plan, step, wait, error) : run_on_cpu(plan, step, error);
        if (status == PUM_OK)
            status = pum_check_cancelled(&plan->options, error);
        plan->next_step += status == PUM_OK;
    }
    if (status != PUM_PENDING)
        plan->next_step = 0;
    return status;
}

void *pum_plan_input(const pum_plan *plan, int index)
{
    const pum_residence *residence = &plan->residences[plan->program.graph.inputs[index]];
    return residence->linked ? NULL : residence->host;
}

static pum_gpu_range linked_range(const pum_plan *plan, pum_id id)
{
    return plan->residences[id].linked ? plan->residences[id].device : (pum_gpu_range){0};
}

pum_gpu_range pum_plan_device_input(const pum_plan *plan, int index)
{
    return linked_range(plan, plan->program.graph.inputs[index]);
}

pum_gpu_range pum_plan_device_output(const pum_plan *plan, int index)
{
    return linked_range(plan, plan->program.graph.outputs[index]);
}

pum_tensor pum_plan_output(const pum_plan *plan, int index, bool computed)
{
    pum_id id = plan->program.graph.outputs[index];
    const pum_value *value = &plan->program.graph.values[id];
    pum_tensor tensor = pum_tensor_of_shape(value->dtype, &value->shape, NULL);
    if (computed) {
        tensor.shape[0] = plan->rows[id];
        tensor.data = pum_plan_host_data(plan, id);
    }
    return tensor;
}
