// Making sessions, and binding their inputs.

#include "api/session.h"

#include "api/compiled/file.h"

#include <stdlib.h>
#include <string.h>

#define MOST_NAMES_LISTED 12

pum_status pum_find_value(const pum_model *model, const char *name, pum_value_set set,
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

static pum_status hold_model(pum_session *session, pum_model *model, const char *method,
                             pum_error *error)
{
    if (method)
        return pum_model_select_method(model, method, error, &session->model);
    atomic_fetch_add(&model->references, 1);
    session->model = model;
    return PUM_OK;
}

static pum_status set_up(pum_session *session, const pum_session_options *options, pum_error *error)
{
    PUM_TRY(pum_check_precision(options->precision, error));
    const pum_source *source = &session->model->source;
    if (options->output_count > 0)
        PUM_REQUIRE(options->outputs, error);

    session->options = (pum_plan_options){
        .fp16 = options->precision == PUM_PRECISION_AUTO ? session->device->info.prefers_fp16
                                                         : options->precision == PUM_PRECISION_FP16,
        .no_fallback = options->no_fallback,
        .profile = options->profile,
        .queue = atomic_fetch_add(&session->device->sessions, 1),
        .cancelled = &session->cancelled,
    };
    session->output_count = options->output_count
                                ? options->output_count
                                : pum_model_count_values(session->model, PUM_OUTPUTS);
    session->retreat = (pum_retreat){
        .target = pum_plan_start_program(&session->device->engine, session->options.fp16).target,
        .stays_on_gpu = session->model->file->source.state_count > 0,
    };
    session->exact_sizes = options->exact_sizes;
    PUM_TRY(pum_session_take_blobs(session, error));
    PUM_TRY(pum_session_hold_state(session, options->share_state, error));

    pum_arena *arena = &session->arena;
    session->outputs = PUM_NEW(arena, pum_output, session->output_count);
    session->feeds = PUM_NEW(arena, pum_feed, source->value_count + 1);
    session->origins = PUM_NEW(arena, pum_origin, source->value_count + 1);
    session->carry.ranges = PUM_NEW(arena, pum_gpu_range, 2 * source->value_count);
    session->carry.commands = PUM_NEW(arena, pum_gpu_command, source->value_count);
    if (!session->outputs || !session->feeds || !session->origins || !session->carry.ranges ||
        !session->carry.commands)
        return pum_out_of_memory(error);

    for (size_t i = 0; i < session->output_count; i++) {
        if (options->output_count == 0)
            session->outputs[i].value = pum_model_output(session->model, i);
        else
            PUM_TRY(pum_find_value(session->model, options->outputs[i], PUM_OUTPUTS, error,
                                   &session->outputs[i].value));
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
    pum_compiled_complete(model, &own);
    pum_session *session = calloc(1, sizeof *session);
    if (!session)
        return pum_out_of_memory(error);
    session->device = device;
    atomic_fetch_add(&device->references, 1);

    pum_status status = hold_model(session, model, own.method, error);
    if (status == PUM_OK)
        status = set_up(session, &own, error);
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
    pum_session_drop_stages(session, NULL);
    pum_session_release_state(session);
    for (size_t i = 0; session->outputs && i < session->output_count; i++)
        free(session->outputs[i].copy.data);
    free(session->converted.data);
    pum_arena_release(&session->folds.arena);
    pum_model_release(session->model);
    pum_device_release(session->device);
    pum_text_release(&session->text);
    pum_arena_release(&session->arena);
    free(session);
}

pum_status pum_session_check_idle(const pum_session *session, pum_error *error)
{
    PUM_REQUIRE(session, error);
    if (session->phase == PUM_PHASE_IDLE)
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

size_t pum_session_find_slot(const pum_session *session, size_t value)
{
    size_t slot = 0;
    for (size_t end = session->bound_count; slot < end;) {
        size_t middle = (slot + end) / 2;
        if (session->feeds[middle].value < value)
            slot = middle + 1;
        else
            end = middle;
    }
    return slot;
}

// Makes room for the feed of `value` in its place, or with no `room` closes that place. Gives it.
static size_t place_feed(pum_session *session, size_t value, bool room)
{
    size_t slot = pum_session_find_slot(session, value);
    size_t from = slot + (slot < session->bound_count && session->feeds[slot].value == value);
    size_t to = slot + room, count = session->bound_count - from;
    if (from != to) {
        memmove(session->feeds + to, session->feeds + from, count * sizeof *session->feeds);
        memmove(session->origins + to, session->origins + from, count * sizeof *session->origins);
    }
    session->bound_count = to + count;
    return slot;
}

void pum_session_bind(pum_session *session, pum_feed feed, pum_origin origin)
{
    size_t slot = place_feed(session, feed.value, true);
    session->feeds[slot] = feed;
    session->origins[slot] = origin;
}

void pum_session_unbind(pum_session *session, size_t value)
{
    place_feed(session, value, false);
}

pum_status pum_session_set_input(pum_session *session, const char *name, const pum_tensor *tensor,
                                 pum_error *error)
{
    size_t value;
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_TRY(pum_find_value(session->model, name, PUM_INPUTS, error, &value));
    if (!tensor) {
        pum_session_unbind(session, value);
        return PUM_OK;
    }
    PUM_TRY(check_tensor(name, tensor, error));
    pum_feed feed = {value, tensor->dtype, pum_shape_of_tensor(tensor)};
    pum_origin origin = {0};
    *(pum_dtype_carrier(feed.dtype) == feed.dtype ? &feed.data : &origin.given) = tensor->data;
    pum_session_bind(session, feed, origin);
    return PUM_OK;
}
