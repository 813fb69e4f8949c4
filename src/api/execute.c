// Finding or making the plan for what is bound, and running it. The blocking calls are the polling
// ones with permission to wait.

#include "api/session.h"
#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

void pum_kept_plan_release(pum_kept_plan *kept)
{
    pum_plan_destroy(kept->plan);
    free(kept->feeds);
    *kept = (pum_kept_plan){0};
}

static bool holds_for(const pum_kept_plan *kept, const pum_session *session)
{
    if (!kept->plan || kept->feed_count != session->feed_count)
        return false;
    for (size_t i = 0; i < kept->feed_count; i++) {
        const pum_feed *a = &kept->feeds[i], *b = &session->feeds[i];
        if (a->value != b->value || a->dtype != b->dtype || !pum_shape_equal(&a->shape, &b->shape))
            return false;
    }
    return true;
}

static pum_status make_plan(const pum_session *session, pum_error *error, pum_kept_plan *out)
{
    const pum_source *source = &session->model->source;
    const pum_engine *engine = &session->device->engine;
    pum_request request = {session->feeds, session->feed_count, session->outputs,
                           session->output_count};
    out->feeds = calloc(session->feed_count + 1, sizeof *out->feeds);
    if (!out->feeds)
        return pum_out_of_memory(error);
    memcpy(out->feeds, session->feeds, session->feed_count * sizeof *out->feeds);
    out->feed_count = session->feed_count;

    double start = pum_clock_ms();
    pum_graph graph = {0};
    pum_builder builder = pum_builder_start(&graph, engine->pool, error);
    source->emit(source, &request, &builder);
    if (builder.status != PUM_OK) {
        pum_graph_release(&graph);
        return builder.status;
    }
    double import_ms = pum_clock_ms() - start;
    PUM_TRY(pum_plan_create(engine, &graph, &session->options, error, &out->plan));
    pum_plan_get_info(out->plan)->import_ms = import_ms;
    return PUM_OK;
}

// Brings the right plan to the front. A new one displaces the oldest, but only once it holds its
// weights, which the two probably share.
static pum_status choose_plan(pum_session *session, pum_error *error)
{
    session->has_plan = session->has_outputs = false;
    int slot = 0;
    while (slot < PUM_KEPT_PLANS - 1 && !holds_for(&session->plans[slot], session))
        slot++;
    pum_kept_plan chosen = session->plans[slot];
    if (!holds_for(&chosen, session)) {
        chosen = (pum_kept_plan){0};
        pum_status status = make_plan(session, error, &chosen);
        pum_kept_plan_release(status == PUM_OK ? &session->plans[slot] : &chosen);
        PUM_TRY(status);
    }
    memmove(session->plans + 1, session->plans, (size_t)slot * sizeof chosen);
    session->plans[0] = chosen;
    return PUM_OK;
}

static pum_status finish_plan(pum_session *session, bool wait, pum_error *error)
{
    pum_status status = pum_plan_finish(session->plans[0].plan, wait, error);
    session->has_plan = status == PUM_OK;
    if (status != PUM_OK && status != PUM_PENDING)
        pum_kept_plan_release(&session->plans[0]);
    return status;
}

pum_status pum_session_prepare(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_TRY(choose_plan(session, error));
    return finish_plan(session, true, error);
}

static size_t feed_bytes(const pum_feed *feed)
{
    return (size_t)pum_shape_count(&feed->shape) * pum_dtype_size(feed->dtype);
}

pum_status pum_session_submit(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    for (size_t i = 0; i < session->feed_count; i++)
        if (!session->feed_data[i] && feed_bytes(&session->feeds[i]) > 0)
            return pum_fail(error, PUM_BAD_INPUT, "input \"%s\" has a shape but no data",
                            session->model->source.values[session->feeds[i].value].name);
    PUM_TRY(choose_plan(session, error));

    for (size_t i = 0; i < session->feed_count; i++)
        if (session->feed_data[i])
            memcpy(pum_plan_input(session->plans[0].plan, (int)i), session->feed_data[i],
                   feed_bytes(&session->feeds[i]));
    session->running = true;
    pum_status status = pum_session_poll(session, error);
    return status == PUM_PENDING ? PUM_OK : status;
}

static pum_status advance(pum_session *session, bool wait, pum_error *error)
{
    PUM_REQUIRE(session, error);
    if (!session->running)
        return session->has_outputs ? PUM_OK
                                    : pum_fail(error, PUM_BAD_ARGUMENT,
                                               "no run is under way; call pum_session_submit()");
    pum_status status = finish_plan(session, wait, error);
    if (status == PUM_OK)
        status = pum_plan_run(session->plans[0].plan, wait, error);
    if (status != PUM_PENDING) {
        session->running = false;
        session->has_plan = session->has_outputs = status == PUM_OK;
    }
    return status;
}

pum_status pum_session_poll(pum_session *session, pum_error *error)
{
    return advance(session, false, error);
}

pum_status pum_session_wait(pum_session *session, pum_error *error)
{
    return advance(session, true, error);
}

pum_status pum_session_run(pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_submit(session, error));
    return pum_session_wait(session, error);
}
