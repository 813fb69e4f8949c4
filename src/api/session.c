// Making sessions, binding their inputs, and reading their outputs and plans.

#include "api/session.h"

#include "shader/emit.h"

#include <stdlib.h>
#include <string.h>

#define MOST_NAMES_LISTED 12

// The message lists the model's own inputs or outputs.
static pum_status find_value(const pum_model *model, const char *name, pum_value_set set,
                             pum_error *error, size_t *out)
{
    PUM_REQUIRE(name, error);
    int64_t index = pum_source_find(&model->source, name);
    *out = (size_t)index;
    if (index >= 0)
        return PUM_OK;
    size_t count = pum_model_count_values(model, set);
    pum_error_set(error, PUM_BAD_ARGUMENT, "the model has no value \"%s\"; its %s are", name,
                  set == PUM_INPUTS ? "inputs" : "outputs");
    for (size_t i = 0; i < count && i < MOST_NAMES_LISTED; i++)
        pum_error_append(error, "%s \"%s\"", i ? "," : "",
                         pum_model_get_value(model, set, i)->name);
    if (count > MOST_NAMES_LISTED)
        pum_error_append(error, " and %zu more", count - MOST_NAMES_LISTED);
    return PUM_BAD_ARGUMENT;
}

static pum_status set_up(pum_session *session, const pum_session_options *options, pum_error *error)
{
    const pum_source *source = &session->model->source;
    if ((unsigned)options->precision > PUM_PRECISION_FP16)
        return pum_fail(error, PUM_BAD_ARGUMENT, "there is no precision %d",
                        (int)options->precision);
    if (options->method)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there is no method \"%s\": %s models hold one program, so name none",
                        options->method, source->format);
    if (options->output_count > 0)
        PUM_REQUIRE(options->outputs, error);

    session->options = (pum_plan_options){
        .fp16 = options->precision == PUM_PRECISION_AUTO ? session->device->info.prefers_fp16
                                                         : options->precision == PUM_PRECISION_FP16,
        .no_fallback = options->no_fallback,
        .profile = options->profile,
        .queue = atomic_fetch_add(&session->device->sessions, 1),
    };
    session->output_count = options->output_count ? options->output_count : source->output_count;
    session->outputs = PUM_NEW(&session->arena, size_t, session->output_count);
    session->feeds = PUM_NEW(&session->arena, pum_feed, source->value_count);
    session->feed_data = PUM_NEW(&session->arena, const void *, source->value_count);
    if (!session->outputs || !session->feeds || !session->feed_data)
        return pum_out_of_memory(error);

    for (size_t i = 0; i < session->output_count; i++) {
        if (options->output_count == 0)
            session->outputs[i] = source->outputs[i];
        else
            PUM_TRY(find_value(session->model, options->outputs[i], PUM_OUTPUTS, error,
                               &session->outputs[i]));
    }
    return PUM_OK;
}

pum_status pum_session_create(pum_device *device, pum_model *model,
                              const pum_session_options *options, pum_error *error,
                              pum_session **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(device, error);
    PUM_REQUIRE(model, error);
    pum_session_options own;
    PUM_TRY(pum_read_options(options, "pum_session_options", sizeof own, error, &own));
    pum_session *session = calloc(1, sizeof *session);
    if (!session)
        return pum_out_of_memory(error);
    session->device = device;
    session->model = model;
    atomic_fetch_add(&device->references, 1);
    atomic_fetch_add(&model->references, 1);

    pum_status status = set_up(session, &own, error);
    if (status == PUM_OK)
        *out = session;
    else
        pum_session_release(session);
    return status;
}

void pum_session_release(pum_session *session)
{
    if (!session)
        return;
    for (int i = 0; i < PUM_KEPT_PLANS; i++)
        pum_kept_plan_release(&session->plans[i]);
    pum_model_release(session->model);
    pum_device_release(session->device);
    pum_text_release(&session->kernel);
    pum_arena_release(&session->arena);
    free(session);
}

pum_status pum_session_check_idle(const pum_session *session, pum_error *error)
{
    PUM_REQUIRE(session, error);
    if (!session->running)
        return PUM_OK;
    return pum_fail(error, PUM_BAD_ARGUMENT,
                    "the session has a run under way; call pum_session_wait() first");
}

static pum_status check_tensor(const char *name, const pum_tensor *tensor, pum_error *error)
{
    if (!pum_dtype_name(tensor->dtype))
        return pum_fail(error, PUM_BAD_INPUT, "input \"%s\": there is no dtype %d", name,
                        (int)tensor->dtype);
    if (tensor->rank < 0 || tensor->rank > PUM_MAX_RANK)
        return pum_fail(error, PUM_BAD_INPUT, "input \"%s\" has rank %d; ranks go from 0 to %d",
                        name, tensor->rank, PUM_MAX_RANK);
    pum_shape shape = pum_shape_of_tensor(tensor);
    if (!pum_shape_is_valid(&shape))
        return pum_fail(error, PUM_BAD_INPUT,
                        "input \"%s\" has the shape %s; no dimension may be negative, and a tensor "
                        "has fewer than 2^31 elements",
                        name, pum_shape_format(&shape).text);
    return PUM_OK;
}

// Moves the feeds from `from` on so that they begin at `to`.
static void shift_feeds(pum_session *session, size_t from, size_t to)
{
    size_t count = session->feed_count - from;
    memmove(session->feeds + to, session->feeds + from, count * sizeof *session->feeds);
    memmove(session->feed_data + to, session->feed_data + from, count * sizeof(const void *));
    session->feed_count = to + count;
}

pum_status pum_session_set_input(pum_session *session, const char *name, const pum_tensor *tensor,
                                 pum_error *error)
{
    size_t value, slot = 0;
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_TRY(find_value(session->model, name, PUM_INPUTS, error, &value));
    while (slot < session->feed_count && session->feeds[slot].value < value)
        slot++;
    bool bound = slot < session->feed_count && session->feeds[slot].value == value;
    if (!tensor) {
        shift_feeds(session, slot + bound, slot);
        return PUM_OK;
    }

    PUM_TRY(check_tensor(name, tensor, error));
    if (!bound)
        shift_feeds(session, slot, slot + 1);
    session->feeds[slot] = (pum_feed){value, tensor->dtype, pum_shape_of_tensor(tensor)};
    session->feed_data[slot] = tensor->data;
    return PUM_OK;
}

size_t pum_session_count_outputs(const pum_session *session)
{
    return session ? session->output_count : 0;
}

const char *pum_session_get_output_name(const pum_session *session, size_t index)
{
    if (index >= pum_session_count_outputs(session))
        return NULL;
    return session->model->source.values[session->outputs[index]].name;
}

static pum_plan *current_plan(const pum_session *session)
{
    return session && session->has_plan ? session->plans[0].plan : NULL;
}

pum_status pum_session_get_output(const pum_session *session, size_t index, pum_error *error,
                                  pum_tensor *out)
{
    PUM_REQUIRE(out, error);
    PUM_TRY(pum_session_check_idle(session, error));
    if (index >= session->output_count)
        return pum_fail(error, PUM_BAD_ARGUMENT, "there is no output %zu; the session has %zu",
                        index, session->output_count);
    if (!session->has_plan)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there are no outputs until pum_session_run() has succeeded");
    *out = pum_plan_output(current_plan(session), (int)index, session->has_outputs);
    return PUM_OK;
}

const pum_plan_info *pum_session_get_plan(const pum_session *session)
{
    return current_plan(session) ? pum_plan_get_info(current_plan(session)) : NULL;
}

const pum_step_info *pum_session_get_step(const pum_session *session, size_t index)
{
    return current_plan(session) ? pum_plan_get_step(current_plan(session), index) : NULL;
}

pum_status pum_session_get_kernel(pum_session *session, size_t step, pum_error *error,
                                  const char **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_session_check_idle(session, error));
    const pum_ir *kernel =
        session->has_plan ? pum_plan_get_kernel(current_plan(session), step) : NULL;
    if (!kernel)
        return pum_fail(error, PUM_BAD_ARGUMENT, "step %zu is no dispatch of a prepared plan",
                        step);
    pum_text_release(&session->kernel);
    PUM_TRY(pum_ir_print_wgsl(kernel, error, &session->kernel));
    *out = session->kernel.data;
    return PUM_OK;
}
