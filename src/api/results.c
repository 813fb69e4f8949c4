// What a session tells of its last run: the outputs, and the plans of its stages.

#include "api/session.h"
#include "shader/emit.h"

size_t pum_session_count_outputs(const pum_session *session)
{
    return session ? session->output_count : 0;
}

const char *pum_session_get_output_name(const pum_session *session, size_t index)
{
    if (index >= pum_session_count_outputs(session))
        return NULL;
    return session->model->source.values[session->outputs[index].value].name;
}

pum_tensor pum_stage_result(const pum_stage *stage, size_t index)
{
    pum_tensor result = stage->outputs[index];
    pum_tensor computed = pum_plan_output(stage->shared->plan, (int)index, true);
    result.data = computed.data;
    // The output may be ragged, unless the plan is elastic and so tells only its bounds.
    if (stage->fit.input_count == 0)
        result.shape[0] = computed.shape[0];
    return result;
}

pum_status pum_session_get_output(const pum_session *session, size_t index, pum_error *error,
                                  pum_tensor *out)
{
    PUM_REQUIRE(out, error);
    PUM_TRY(pum_session_check_idle(session, error));
    const pum_stage *stage = session->current;
    if (index >= session->output_count)
        return pum_fail(error, PUM_BAD_ARGUMENT, "there is no output %zu; the session has %zu",
                        index, session->output_count);
    if (!stage)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there are no outputs until pum_session_run() has succeeded");
    if (stage->values)
        return pum_fail(error, PUM_BAD_INPUT,
                        "the shapes of the outputs depend on data, so only a run can tell them");

    *out = session->computed ? pum_stage_result(stage, index) : stage->outputs[index];
    if (!session->computed || session->outputs[index].linked)
        out->data = NULL;
    else if (pum_dtype_carrier(out->dtype) != out->dtype)
        out->data = session->outputs[index].copy.data;
    return PUM_OK;
}

void pum_session_sum_stages(pum_session *session)
{
    pum_plan_info *sum = &session->info;
    *sum = (pum_plan_info){0};
    for (const pum_stage *stage = session->first; stage; stage = stage->next) {
        const pum_plan_info *info = pum_plan_get_info(stage->shared->plan);
        sum->precision = info->precision;
        sum->step_count += info->step_count;
        sum->dispatches += info->dispatches;
        sum->barriers += info->barriers;
        sum->cpu_ops += info->cpu_ops + (stage->computed != NULL);
        sum->partitions += info->partitions;
        sum->partitions_restored += info->partitions_restored;
        sum->pipelines += info->pipelines;
        sum->device_bytes += info->device_bytes;
        sum->weight_bytes += info->weight_bytes;
        sum->activation_bytes += info->activation_bytes;
        sum->staging_bytes += info->staging_bytes;
        sum->import_ms += pum_period_ms(stage->import);
        if (!stage->made_plan)
            continue;
        sum->pipelines_compiled += info->pipelines_compiled;
        sum->weights_packed += info->weights_packed;
        sum->lower_ms += info->lower_ms;
        sum->weights_ms += info->weights_ms;
        sum->compile_ms += info->compile_ms;
    }
}

const pum_plan_info *pum_session_get_plan(const pum_session *session)
{
    return session && session->first && session->phase == PUM_PHASE_IDLE ? &session->info : NULL;
}

const pum_plan *pum_session_plan_of_step(const pum_session *session, size_t *index)
{
    const pum_stage *stage = pum_session_get_plan(session) ? session->first : NULL;
    for (; stage && !pum_plan_get_step(stage->shared->plan, *index); stage = stage->next)
        *index -= pum_plan_get_info(stage->shared->plan)->step_count;
    return stage ? stage->shared->plan : NULL;
}

const pum_step_info *pum_session_get_step(const pum_session *session, size_t index)
{
    const pum_plan *plan = pum_session_plan_of_step(session, &index);
    return plan ? pum_plan_get_step(plan, index) : NULL;
}

pum_status pum_session_get_kernel(pum_session *session, size_t step, pum_error *error,
                                  const char **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_session_check_idle(session, error));
    size_t index = step;
    const pum_plan *plan = pum_session_plan_of_step(session, &index);
    const pum_ir *kernel = plan ? pum_plan_get_kernel(plan, index) : NULL;
    if (!kernel)
        return pum_fail(error, PUM_BAD_ARGUMENT, "step %zu is no dispatch of a prepared plan",
                        step);
    pum_text_release(&session->text);
    PUM_TRY(pum_ir_print_wgsl(kernel, error, &session->text));
    *out = session->text.data;
    return PUM_OK;
}
