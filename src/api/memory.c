// The memory that a caller has a say in: the state, inputs filled in place, and the model's bytes.

#include "api/session.h"

#include <stdlib.h>

// State -------------------------------------------------------------------------------------------

pum_status pum_session_hold_state(pum_session *session, pum_session *other, pum_error *error)
{
    if (other && (other->device != session->device || other->model->file != session->model->file ||
                  other->options.fp16 != session->options.fp16))
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "sessions that share state must have the same device and precision, and "
                        "models that come from one call of pum_model_load()");
    session->state = other ? other->state : calloc(1, sizeof *session->state);
    if (!session->state)
        return pum_out_of_memory(error);
    atomic_fetch_add(&session->state->references, 1);
    return PUM_OK;
}

void pum_session_release_state(pum_session *session)
{
    if (!session->state || atomic_fetch_sub(&session->state->references, 1) > 1)
        return;
    pum_state_release(&session->state->state);
    free(session->state);
}

static bool has_state(const pum_graph *graph)
{
    for (pum_id id = 0; id < graph->value_count; id++)
        if (graph->values[id].kind == PUM_VALUE_STATE)
            return true;
    return false;
}

pum_status pum_session_state_for(pum_session *session, const pum_graph *graph, pum_error *error,
                                 const pum_state **out)
{
    pum_shared_state *shared = session->state;
    *out = has_state(graph) ? &shared->state : NULL;
    if (!*out || shared->ready)
        return PUM_OK;
    const pum_source *file = &session->model->file->source;
    pum_status status =
        pum_state_create(&session->device->engine, file->states, (int)file->state_count,
                         session->options.fp16, error, &shared->state);
    shared->ready = status == PUM_OK;
    if (!shared->ready)
        pum_state_release(&shared->state);
    return status;
}

pum_status pum_session_reset(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    return session->state->ready ? pum_state_reset(&session->state->state, error) : PUM_OK;
}

// Inputs in place ---------------------------------------------------------------------------------

pum_status pum_session_map_input(pum_session *session, const char *name, pum_error *error,
                                 void **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    size_t value;
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_TRY(pum_find_value(session->model, name, PUM_INPUTS, error, &value));
    size_t slot = pum_session_find_slot(session, value);
    if (slot == session->bound_count || session->feeds[slot].value != value ||
        session->origins[slot].device.buffer)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "bind input \"%s\" with pum_session_set_input() first, to tell its shape",
                        name);
    PUM_TRY(pum_session_prepare(session, error));

    // What has to be converted, or is never read, gets plain memory.
    pum_stage *stage = session->first;
    pum_feed *feed = &session->feeds[slot];
    bool converts = pum_dtype_carrier(feed->dtype) != feed->dtype;
    void *place = converts ? NULL : pum_plan_input(stage->shared->plan, (int)slot);
    if (!place && !stage->spares[slot])
        stage->spares[slot] = pum_arena_alloc(&stage->arena, (size_t)pum_shape_count(&feed->shape),
                                              pum_dtype_size(feed->dtype));
    *out = place ? place : stage->spares[slot];
    if (!*out)
        return pum_out_of_memory(error);
    feed->data = converts ? NULL : *out;
    session->origins[slot] = (pum_origin){converts ? *out : NULL, .mapped = stage};
    return PUM_OK;
}

// Sealing -----------------------------------------------------------------------------------------

pum_status pum_session_seal(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    if (!session->stages)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "prepare or run the session for the sizes that it needs before sealing it");
    for (const pum_stage *stage = session->stages; stage; stage = stage->older) {
        if (pum_plan_get_info(stage->shared->plan)->cpu_ops > 0)
            return pum_fail(error, PUM_UNSUPPORTED,
                            "steps on the CPU read the model's bytes, so this session needs them");
        PUM_TRY(pum_plan_detach(stage->shared->plan, error));
    }
    session->sealed = true;
    pum_arena_release(&session->folds.arena);
    session->folds = (pum_folds){0};
    const pum_source *file = &session->model->file->source;
    for (size_t i = 0; i < file->mapped_count; i++)
        pum_file_evict(file->mapped[i]);
    pum_file_evict(session->model->file->mapped);
    return PUM_OK;
}
