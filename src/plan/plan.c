// The life of a plan.

#include "base/clock.h"
#include "plan/internal.h"

#include <stdlib.h>

#define MOST_NAMED_NODES 8

// Says which nodes run on the CPU although there is a GPU, as a warning or as an error.
static pum_status report_fallback(const pum_plan *plan, pum_error *error)
{
    if (!plan->engine->gpu || plan->info.cpu_ops == 0)
        return PUM_OK;
    pum_error list = {0};
    size_t named = 0;
    for (int i = 0; i < plan->task_count && named < MOST_NAMED_NODES; i++) {
        const pum_step_info *step = &plan->tasks[i].info;
        if (step->kind == PUM_STEP_CPU)
            pum_error_append(&list, "%s%s (%s)", named++ ? ", " : "", step->nodes, step->kernel);
    }
    if (named < plan->info.cpu_ops)
        pum_error_append(&list, " and %zu more", plan->info.cpu_ops - named);
    if (plan->options.no_fallback)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "these nodes have no GPU kernel or exceed the device's limits: %s; %s",
                        list.message,
                        plan->options.embedded ? "a list has no steps on the CPU, so use a session"
                                               : "allow the fallback to run them on the CPU");
    pum_log(&plan->engine->logger, PUM_LOG_WARNING,
            "these nodes run on the CPU, since they have no GPU kernel or exceed the device's "
            "limits: %s",
            list.message);
    return PUM_OK;
}

static pum_status start_compiling(pum_plan *plan, pum_error *error)
{
    if (plan->kernel_count == 0)
        return PUM_OK;
    const pum_ir **kernels = PUM_NEW(&plan->arena, const pum_ir *, plan->kernel_count);
    if (!kernels)
        return pum_out_of_memory(error);
    for (const pum_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++)
        if (task->info.kind == PUM_STEP_DISPATCH && !task->launch)
            pum_ir_estimate(plan->kernels[task->kernel].ir, pum_task_seconds(plan, task));
    for (int i = 0; i < plan->kernel_count; i++)
        kernels[i] = plan->kernels[i].ir;
    pum_gpu *gpu = plan->engine->gpu;
    return gpu->api->compile(gpu, kernels, plan->kernel_count, plan->options.blobs, error,
                             &plan->pipelines);
}

static pum_status build(pum_plan *plan, pum_error *error)
{
    double start = pum_clock_ms();
    PUM_TRY(pum_program_lower(&plan->program, plan->engine->pool, error));
    PUM_TRY(pum_plan_schedule(plan, error));
    PUM_TRY(pum_plan_describe(plan, error));
    PUM_TRY(report_fallback(plan, error));
    PUM_TRY(start_compiling(plan, error));
    plan->times.lower = pum_period_since(start);
    pum_plan_take_places(plan);
    PUM_TRY(pum_plan_allocate(plan, error));
    plan->times.weights = pum_period_since(plan->times.lower.end_ms);
    if (PUM_HAS_PLUGINS)
        PUM_TRY(pum_plan_compile_partitions(plan, error));
    plan->info.lower_ms = pum_period_ms(plan->times.lower);
    plan->info.weights_ms = pum_period_ms(plan->times.weights);
    return PUM_OK;
}

pum_program pum_plan_start_program(const pum_engine *engine, bool fp16)
{
    return (pum_program){.target = {engine->gpu ? &engine->gpu->caps : NULL, engine->gpu && fp16}};
}

pum_status pum_plan_create_for(const pum_engine *engine, pum_program *program,
                               const pum_plan_options *options, pum_error *error, pum_plan **out)
{
    pum_plan *plan = *out = calloc(1, sizeof *plan);
    if (!plan) {
        pum_graph_release(&program->graph);
        return pum_out_of_memory(error);
    }
    plan->engine = engine;
    plan->options = *options;
    plan->program = *program;
    plan->program.state_dtypes = options->state ? options->state->dtypes : NULL;
    *program = (pum_program){0};
    plan->info.precision = plan->program.target.fp16 ? PUM_PRECISION_FP16 : PUM_PRECISION_FP32;

    pum_status status = build(plan, error);
    if (status != PUM_OK) {
        pum_plan_destroy(plan);
        *out = NULL;
    }
    return status;
}

pum_status pum_plan_finish(pum_plan *plan, bool wait, pum_error *error)
{
    if (plan->ready)
        return PUM_OK;
    if (plan->pipelines) {
        pum_gpu_compile_report *report = &plan->times.compile;
        PUM_TRY(plan->engine->gpu->api->poll_pipelines(plan->pipelines, wait, error, report));
        plan->info.pipelines = (size_t)report->distinct;
        plan->info.pipelines_compiled = (size_t)report->compiled;
    }
    double start = pum_clock_ms();
    PUM_TRY(pum_plan_record(plan, error));
    plan->times.record = pum_period_since(start);
    plan->info.compile_ms = plan->times.record.end_ms - plan->times.weights.end_ms;
    plan->ready = true;
    return PUM_OK;
}

void pum_plan_destroy(pum_plan *plan)
{
    if (!plan)
        return;
    if (PUM_HAS_PLUGINS)
        pum_plan_release_partitions(plan);
    pum_gpu *gpu = plan->engine->gpu;
    if (gpu) {
        for (int i = 0; i < plan->step_count; i++)
            gpu->api->destroy_list(plan->steps[i].list);
        gpu->api->destroy_pipelines(plan->pipelines);
        pum_plan_destroy_launches(plan);
        for (int i = 0; i < plan->buffer_count; i++)
            gpu->api->destroy_buffer(gpu, plan->buffers[i]);
        pum_weights_release(plan->engine->weights, &plan->lease);
    }
    for (int i = 0; i < plan->kernel_count; i++)
        pum_ir_destroy(plan->kernels[i].ir);
    pum_engine_refund(plan->engine, plan->charged);
    pum_graph_release(&plan->program.graph);
    pum_arena_release(&plan->arena);
    free(plan);
}

pum_status pum_plan_detach(pum_plan *plan, pum_error *error)
{
    PUM_TRY(pum_plan_finish(plan, true, error));  // The compiler may be reading a compiled file.
    pum_graph *graph = &plan->program.graph;
    for (int i = 0; i < graph->output_count; i++) {
        pum_value *value = &graph->values[graph->outputs[i]];
        if (value->kind != PUM_VALUE_CONSTANT || pum_arena_owns(&graph->arena, value->data))
            continue;
        const void *copy =
            pum_arena_copy(&graph->arena, value->data, (size_t)pum_value_bytes(value), 1);
        if (!copy)
            return pum_out_of_memory(error);
        value->data = copy;
    }
    return PUM_OK;
}

const pum_program *pum_plan_get_program(const pum_plan *plan)
{
    return &plan->program;
}

pum_plan_info *pum_plan_get_info(pum_plan *plan)
{
    return &plan->info;
}

const pum_plan_times *pum_plan_get_times(const pum_plan *plan)
{
    return &plan->times;
}

const pum_step_info *pum_plan_get_step(const pum_plan *plan, size_t index)
{
    return index < (size_t)plan->task_count ? &plan->tasks[index].info : NULL;
}

const pum_ir *pum_plan_get_kernel(const pum_plan *plan, size_t index)
{
    const pum_step_info *step = pum_plan_get_step(plan, index);
    return step && step->kind == PUM_STEP_DISPATCH && !plan->tasks[index].launch
               ? plan->kernels[plan->tasks[index].kernel].ir
               : NULL;
}
