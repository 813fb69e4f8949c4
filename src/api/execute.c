// Takes a run through its stages, and each stage through its phases: its plan compiles, its linked
// inputs are carried over, it runs. The blocking calls are the polling ones with leave to wait.

#include "api/session.h"
#include "base/numbers.h"

#include <stdlib.h>

#define CONVERTED_ALIGNMENT 16

pum_status pum_room_reserve(pum_room *room, size_t size, pum_error *error)
{
    if (room->data && size <= room->capacity)
        return PUM_OK;
    free(room->data);
    room->data = malloc(size + size / 2 + 1);
    room->capacity = size + size / 2;
    return room->data ? PUM_OK : pum_out_of_memory(error);
}

static size_t converted_bytes(const pum_session *session, size_t i)
{
    int64_t bytes = session->origins[i].given ? (int64_t)pum_feed_bytes(&session->feeds[i]) : 0;
    return (size_t)pum_round_up(bytes, CONVERTED_ALIGNMENT);
}

static pum_status convert_inputs(pum_session *session, pum_error *error)
{
    size_t total = 0;
    for (size_t i = 0; i < session->bound_count; i++)
        total += converted_bytes(session, i);
    PUM_TRY(pum_room_reserve(&session->converted, total, error));

    char *room = session->converted.data;
    for (size_t i = 0; i < session->bound_count; room += converted_bytes(session, i++)) {
        pum_feed *feed = &session->feeds[i];
        if (!session->origins[i].given)
            continue;
        feed->data = room;
        if (!pum_dtype_to_carrier(feed->dtype, session->origins[i].given,
                                  pum_shape_count(&feed->shape), room))
            return pum_fail(error, PUM_BAD_INPUT,
                            "input \"%s\" holds a number beyond 32 bits, and integers are computed "
                            "as int32",
                            session->model->source.values[feed->value].name);
    }
    return PUM_OK;
}

pum_status pum_check_limit(const char *input, const pum_limit *limit, int64_t number,
                           pum_error *error)
{
    if (number >= limit->low && number <= limit->high)
        return PUM_OK;
    bool low = number < limit->low;
    return pum_fail(error, PUM_BAD_INPUT, "input \"%s\" holds %lld, but must be at %s %lld: %s",
                    input, (long long)number, low ? "least" : "most",
                    (long long)(low ? limit->low : limit->high), limit->reason);
}

static pum_status check_limit(const pum_session *session, const pum_limit *limit, pum_error *error)
{
    const pum_feed *feed = &session->feeds[limit->feed];
    if (!feed->data)
        return PUM_OK;
    return pum_check_limit(session->model->source.values[feed->value].name, limit,
                           ((const int32_t *)feed->data)[limit->element], error);
}

// Makes the stage for the present feeds the current one.
static pum_status enter_stage(pum_session *session, pum_error *error)
{
    pum_stage *stage;
    PUM_TRY(pum_session_find_stage(session, error, &stage));
    for (size_t i = 0; i < stage->limit_count; i++)
        PUM_TRY(check_limit(session, &stage->limits[i], error));
    *(session->first ? &session->current->next : &session->first) = stage;
    session->current = stage;
    session->phase = PUM_PHASE_COMPILING;
    return PUM_OK;
}

static pum_status start(pum_session *session, pum_error *error)
{
    session->first = session->current = NULL;
    session->computed = false;
    session->feed_count = session->bound_count;
    session->run++;
    PUM_TRY(pum_check_cancelled(&session->options, error));
    PUM_TRY(convert_inputs(session, error));
    return enter_stage(session, error);
}

// Takes the current stage out of the run, and forgets its plan.
static void abandon_stage(pum_session *session)
{
    pum_stage *before = NULL, **link = &session->first;
    for (; *link != session->current; link = &before->next)
        before = *link;
    *link = NULL;
    pum_session_drop_stages(session, session->current->shared);
    session->current = before;
}

// A plan with a kernel that the driver refuses gives way to a simpler one.
static pum_status finish_plan(pum_session *session, bool wait, pum_error *error)
{
    for (;;) {
        pum_error cause;
        pum_plan *plan = session->current->shared->plan;
        pum_status status = pum_plan_finish(plan, wait, &cause);
        if (status == PUM_PENDING)
            return status;
        if (status == PUM_OK)
            return pum_check_cancelled(&session->options, error);
        bool again = pum_plan_retreat(plan, &cause, &session->retreat);
        abandon_stage(session);
        if (!again)
            return pum_fail(error, status, "%s", cause.message);
        PUM_TRY(enter_stage(session, error));
    }
}

static void copy_input(const pum_session *session, size_t index, const pum_feed *feed)
{
    pum_plan *plan = session->current->shared->plan;
    if (PUM_HAS_PLUGINS && pum_plan_lend_input(plan, (int)index, feed->data))
        return;
    void *place = pum_plan_input(plan, (int)index);
    if (place && feed->data && place != feed->data)
        pum_pool_copy(session->device->engine.pool, place, feed->data, pum_feed_bytes(feed));
}

// The feeds, and then what an elastic plan needs besides.
static void copy_inputs(const pum_session *session)
{
    const pum_stage *stage = session->current;
    for (size_t i = 0; i < stage->feed_count; i++)
        copy_input(session, i, &session->feeds[i]);
    for (int i = 0; i < stage->fit.input_count; i++) {
        const pum_tensor *own = &stage->fit.inputs[i];
        copy_input(session, stage->feed_count + (size_t)i,
                   &(pum_feed){0, own->dtype, pum_shape_of_tensor(own), own->data});
    }
}

// An output of the current stage, as a feed for the next stage or the next run.
static pum_feed result_as_feed(const pum_session *session, size_t index, size_t value)
{
    pum_tensor result = pum_stage_result(session->current, index);
    return (pum_feed){value, result.dtype, pum_shape_of_tensor(&result), result.data};
}

static pum_status enter_next_stage(pum_session *session, pum_error *error)
{
    const pum_stage *stage = session->current;
    if (stage->output_count == 0 ||
        session->feed_count + stage->output_count > session->model->source.value_count)
        return pum_fail(error, PUM_UNSUPPORTED, "internal error: a stage of the run gains nothing");
    int count = 1;
    for (const pum_stage *done = session->first; done; done = done->next)
        count++;
    PUM_TRY(pum_policy_check(session->model->source.policy, PUM_QUOTA_STAGES, count, error));
    for (size_t i = 0; i < stage->output_count; i++) {
        session->origins[session->feed_count] = (pum_origin){0};
        session->feeds[session->feed_count++] = result_as_feed(session, i, stage->values[i]);
    }
    return enter_stage(session, error);
}

static pum_status deliver_outputs(pum_session *session, pum_error *error)
{
    for (size_t i = 0; i < session->output_count; i++) {
        pum_output *output = &session->outputs[i];
        pum_feed result = result_as_feed(session, i, output->linked_input);
        int64_t count = pum_shape_count(&result.shape);
        if (output->linked) {
            pum_gpu_range range = pum_plan_device_output(session->current->shared->plan, (int)i);
            pum_session_bind(session, result, (pum_origin){.device = range});
        } else if (pum_dtype_carrier(result.dtype) != result.dtype) {
            size_t bytes = (size_t)count * pum_dtype_size(result.dtype);
            PUM_TRY(pum_room_reserve(&output->copy, bytes, error));
            pum_dtype_from_carrier(result.dtype, result.data, count, output->copy.data);
        }
    }
    session->phase = PUM_PHASE_IDLE;
    session->computed = true;
    session->delivered = session->current;
    return PUM_OK;
}

// Goes on to the next phase.
static pum_status step(pum_session *session, bool wait, pum_error *error)
{
    bool carrying;
    switch (session->phase) {
    case PUM_PHASE_COMPILING:
        PUM_TRY(finish_plan(session, wait, error));
        copy_inputs(session);
        PUM_TRY(pum_session_start_carry(session, error, &carrying));
        session->phase = carrying ? PUM_PHASE_CARRYING : PUM_PHASE_RUNNING;
        return PUM_OK;
    case PUM_PHASE_CARRYING:
        PUM_TRY(session->device->engine.gpu->api->poll(session->carry.list, wait, error));
        session->phase = PUM_PHASE_RUNNING;
        return PUM_OK;
    default:
        PUM_TRY(pum_plan_run(session->current->shared->plan, wait, error));
        return session->current->values ? enter_next_stage(session, error)
                                        : deliver_outputs(session, error);
    }
}

static pum_status conclude(pum_session *session, pum_status status)
{
    if (status == PUM_PENDING)
        return status;
    const pum_stage *stage = session->current;
    bool ran_last_stage = stage && !stage->values && session->phase == PUM_PHASE_RUNNING;
    session->phase = PUM_PHASE_IDLE;
    if (status == PUM_OK) {
        pum_session_sum_stages(session);
        return status;
    }
    session->first = session->current = NULL;
    if (status == PUM_CANCELLED)
        session->cancelled = false;
    if (ran_last_stage)  // Linked inputs lie where it may have written its outputs.
        pum_session_unbind_links(session);
    return status;
}

static pum_status advance(pum_session *session, bool wait, pum_error *error)
{
    PUM_REQUIRE(session, error);
    if (session->phase == PUM_PHASE_IDLE && !session->computed)
        return pum_fail(error, PUM_BAD_ARGUMENT, "no run is under way; call pum_session_submit()");
    if (session->phase == PUM_PHASE_IDLE)
        return PUM_OK;
    pum_status status = PUM_OK;
    while (status == PUM_OK && session->phase != PUM_PHASE_IDLE)
        status = step(session, wait, error);
    return conclude(session, status);
}

pum_status pum_session_prepare(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    pum_status status = start(session, error);
    return conclude(session, status == PUM_OK ? finish_plan(session, true, error) : status);
}

pum_status pum_session_check_data(const pum_session *session, pum_error *error)
{
    for (size_t i = 0; i < session->bound_count; i++) {
        const pum_feed *feed = &session->feeds[i];
        const pum_origin *origin = &session->origins[i];
        if (!feed->data && !origin->given && !origin->device.buffer && pum_feed_bytes(feed) > 0)
            return pum_fail(error, PUM_BAD_INPUT, "input \"%s\" has a shape but no data",
                            session->model->source.values[feed->value].name);
    }
    return PUM_OK;
}

pum_status pum_session_submit(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_TRY(pum_session_check_data(session, error));
    pum_status status = start(session, error);
    status = status == PUM_OK ? advance(session, false, error) : conclude(session, status);
    return status == PUM_PENDING ? PUM_OK : status;
}

pum_status pum_session_poll(pum_session *session, pum_error *error)
{
    return advance(session, false, error);
}

pum_status pum_session_wait(pum_session *session, pum_error *error)
{
    return advance(session, true, error);
}

void pum_session_cancel(pum_session *session)
{
    _Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "a signal handler may use no other atomics");
    if (session)
        session->cancelled = true;
}

pum_status pum_session_run(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_submit(session, error));
    return pum_session_wait(session, error);
}
