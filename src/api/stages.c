// The session's cache of stages and plans.
//
// For feeds that it has not met lately, the model is emitted again. The graph then runs on an
// elastic plan that it fits (passes/sizes.h); or else, if the session has seen other sizes, on a
// new elastic plan; or else on a plan of its own.

#include "api/compiled/file.h"
#include "api/session.h"
#include "base/clock.h"
#include "plugin/partition.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_STAGES 32
#define KEPT_PLANS 8

// Keeping and forgetting --------------------------------------------------------------------------

static void destroy_stage(pum_session *session, pum_stage *stage)
{
    if (stage->shared && --stage->shared->users == 0) {
        pum_session_forget_carry(session);  // It may name the plan's buffers.
        pum_plan_destroy(stage->shared->plan);
        free(stage->shared);
    }
    if (session->delivered == stage)
        session->delivered = NULL;
    pum_arena_release(&stage->arena);
    free(stage);
}

static void unlink_stage(pum_session *session, pum_stage **link)
{
    pum_stage *stage = *link;
    *link = stage->older;
    destroy_stage(session, stage);
}

void pum_session_drop_stages(pum_session *session, const pum_shared_plan *shared)
{
    for (pum_stage **link = &session->stages; *link;) {
        if (!shared || (*link)->shared == shared)
            unlink_stage(session, link);
        else
            link = &(*link)->older;
    }
}

// Whether no stage before this one in the list has the same plan.
static bool is_newest_user(const pum_session *session, const pum_stage *stage)
{
    const pum_stage *first = session->stages;
    while (first->shared != stage->shared)
        first = first->older;
    return first == stage;
}

// Whether a feed is an output of the stage, by a link or because the caller has bound it so.
static bool gives_feed(const pum_session *session, const pum_stage *stage, size_t feed)
{
    for (size_t i = 0; i < stage->output_count; i++) {
        pum_tensor output = pum_plan_output(stage->shared->plan, (int)i, true);
        pum_feed whole = {0, output.dtype, pum_shape_of_tensor(&output)};
        uintptr_t offset = (uintptr_t)session->feeds[feed].data - (uintptr_t)output.data;
        if (output.data && offset < pum_feed_bytes(&whole))
            return true;
    }
    return session->origins[feed].device.buffer != NULL;
}

// Those of this run hold live results, and others may hold an input.
static bool is_in_use(const pum_session *session, const pum_stage *stage)
{
    for (size_t i = 0; i < session->bound_count; i++)
        if (session->origins[i].mapped == stage ||
            (stage == session->delivered && gives_feed(session, stage, i)))
            return true;
    return stage->last_run == session->run;
}

// Makes room for a plan that did not fit. Tells whether there was anything to forget.
static bool forget_idle(pum_session *session)
{
    bool forgot = false;
    for (pum_stage **link = &session->stages; *link;) {
        if (is_in_use(session, *link)) {
            link = &(*link)->older;
            continue;
        }
        unlink_stage(session, link);
        forgot = true;
    }
    return forgot;
}

// Every kept plan keeps a stage.
static void forget_oldest(pum_session *session)
{
    int stages = 0, plans = 0;
    for (pum_stage **link = &session->stages; *link;) {
        bool newest = is_newest_user(session, *link);
        bool room = newest ? plans < KEPT_PLANS : stages < KEPT_STAGES;
        if (!room && !is_in_use(session, *link)) {
            unlink_stage(session, link);
            continue;
        }
        plans += newest;
        stages++;
        link = &(*link)->older;
    }
}

// Whether the feeds are the same values, of the same types and ranks, in the same places.
static bool is_akin(const pum_stage *a, const pum_stage *b)
{
    bool akin = a->feed_count == b->feed_count;
    for (size_t i = 0; akin && i < a->feed_count; i++)
        akin = a->feeds[i].value == b->feeds[i].value && a->feeds[i].dtype == b->feeds[i].dtype &&
               a->feeds[i].shape.rank == b->feeds[i].shape.rank &&
               a->on_device[i] == b->on_device[i];
    return akin;
}

static bool holds_now(const pum_stage *stage, const pum_session *session)
{
    bool holds = stage->feed_count == session->feed_count;
    for (size_t i = 0; holds && i < stage->feed_count; i++) {
        const pum_feed *kept = &stage->feeds[i], *feed = &session->feeds[i];
        holds = kept->value == feed->value && kept->dtype == feed->dtype &&
                pum_shape_equal(&kept->shape, &feed->shape) &&
                stage->on_device[i] == (session->origins[i].device.buffer != NULL) &&
                (!kept->data ||
                 (feed->data && memcmp(kept->data, feed->data, pum_feed_bytes(feed)) == 0));
    }
    return holds;
}

// Making ------------------------------------------------------------------------------------------

// The caller releases the graph.
static pum_status emit(pum_session *session, const pum_feed *feeds, pum_emission *emission,
                       pum_error *error, pum_program *out)
{
    const pum_engine *engine = &session->device->engine;
    *out = (pum_program){.target = session->retreat.target};
    *emission = (pum_emission){PUM_NEW(&out->graph.arena, bool, session->feed_count)};
    size_t *outputs = PUM_NEW(&out->graph.arena, size_t, session->output_count);
    if (!emission->read || !outputs)
        return pum_out_of_memory(error);
    for (size_t i = 0; i < session->output_count; i++)
        outputs[i] = session->outputs[i].value;

    const pum_source *source = &session->model->source;
    pum_request request = {feeds, session->feed_count, outputs, session->output_count, emission};
    pum_builder builder = pum_builder_start(&out->graph, engine->pool, error);
    builder.folds = out->folds = &session->folds;
    pum_source_emit(source, &request, &builder);
    PUM_TRY(builder.status);
    // The last stage does all the updates.
    out->keeps_state = emission->stage_values || session->keeps_state;
    if (PUM_HAS_PLUGINS && engine->accelerator)
        PUM_TRY(pum_program_partition(out, engine->accelerator, session->options.no_fallback,
                                      engine->pool, error));
    else if (PUM_HAS_PLUGINS)
        PUM_TRY(pum_program_note_nodes(out, error));
    return pum_program_rewrite(out, engine->pool, error);
}

static bool describe_feeds(pum_stage *stage, const pum_session *session, const bool *read)
{
    stage->feed_count = session->feed_count;
    stage->feeds = PUM_NEW(&stage->arena, pum_feed, stage->feed_count);
    stage->on_device = PUM_NEW(&stage->arena, bool, stage->feed_count);
    stage->spares = PUM_NEW(&stage->arena, void *, stage->feed_count);
    if (!stage->feeds || !stage->on_device || !stage->spares)
        return false;
    for (size_t i = 0; i < stage->feed_count; i++) {
        pum_feed feed = session->feeds[i];
        bool keep = read[i] && feed.data;
        feed.data =
            keep ? pum_arena_copy(&stage->arena, feed.data, pum_feed_bytes(&feed), 1) : NULL;
        if (keep && !feed.data)
            return false;
        stage->feeds[i] = feed;
        stage->on_device[i] = session->origins[i].device.buffer != NULL;
    }
    return true;
}

static bool keep_limits(pum_stage *stage, const pum_emission *emission)
{
    pum_limit *limits = PUM_NEW(&stage->arena, pum_limit, emission->limit_count);
    for (size_t i = 0; limits && i < emission->limit_count; i++) {
        limits[i] = emission->limits[i];
        limits[i].reason = pum_arena_printf(&stage->arena, "%s", limits[i].reason);
        if (!limits[i].reason)
            return false;
    }
    stage->limits = limits;
    stage->limit_count = emission->limit_count;
    return limits != NULL;
}

static bool describe_outputs(pum_stage *stage, const pum_graph *graph, const pum_emission *emission)
{
    pum_arena *arena = &stage->arena;
    stage->output_count = (size_t)graph->output_count;
    stage->outputs = PUM_NEW(arena, pum_tensor, stage->output_count);
    for (size_t i = 0; stage->outputs && i < stage->output_count; i++) {
        const pum_value *value = &graph->values[graph->outputs[i]];
        pum_dtype dtype = emission->output_dtypes ? emission->output_dtypes[i] : value->dtype;
        stage->outputs[i] = pum_tensor_of_shape(dtype, &value->shape, NULL);
    }
    if (emission->stage_values)
        stage->values =
            pum_arena_copy(arena, emission->stage_values, stage->output_count, sizeof(size_t));
    if (emission->computed)
        stage->computed = pum_arena_printf(arena, "%s", emission->computed);
    return stage->outputs && !stage->values == !emission->stage_values &&
           !stage->computed == !emission->computed;
}

static pum_status make_plan(pum_session *session, pum_stage *stage, pum_program *program,
                            pum_error *error)
{
    pum_plan_options options = session->options;
    PUM_TRY(pum_session_state_for(session, &program->graph, error, &options.state));
    pum_shared_plan *shared = calloc(1, sizeof *shared);
    bool *linked = PUM_NEW(&stage->arena, bool, stage->output_count);
    for (size_t i = 0; linked && !stage->values && i < stage->output_count; i++)
        linked[i] = session->outputs[i].linked && !session->outputs[i].on_host;
    options.device_inputs = stage->on_device;
    options.device_input_count = (int)stage->feed_count;
    options.device_outputs = linked;

    pum_status status = shared && linked ? pum_plan_create_for(&session->device->engine, program,
                                                               &options, error, &shared->plan)
                                         : pum_out_of_memory(error);
    if (status != PUM_OK) {
        free(shared);
        return status;
    }
    stage->shared = shared;
    stage->made_plan = true;
    return PUM_OK;
}

static bool borrow_plan(const pum_session *session, pum_stage *stage, const pum_graph *graph)
{
    for (const pum_stage *other = session->stages; other; other = other->older) {
        const pum_program *program = pum_plan_get_program(other->shared->plan);
        if (is_newest_user(session, other) && is_akin(stage, other) &&
            !stage->values == !other->values &&
            pum_program_fit(program, graph, &stage->arena, &stage->fit)) {
            stage->shared = other->shared;
            return true;
        }
    }
    return false;
}

// Any failure here only means that the sizes get a plan of their own.
static bool make_elastic_plan(pum_session *session, pum_stage *stage, const pum_graph *graph)
{
    const pum_engine *engine = &session->device->engine;
    const pum_stage *earlier = session->stages;
    while (earlier && !is_akin(stage, earlier))
        earlier = earlier->older;
    if (!earlier || session->exact_sizes || !session->retreat.target.caps || engine->accelerator ||
        pum_session_has_blobs_for_feeds(session))
        return false;

    pum_feed *bounds;
    for (int attempt = 0;
         !stage->shared && pum_guess_bounds(stage->feeds, earlier->feeds, stage->feed_count,
                                            attempt, &stage->arena, &bounds);
         attempt++) {
        pum_program program;
        pum_emission emission;
        if (emit(session, bounds, &emission, NULL, &program) == PUM_OK &&
            pum_program_stretch(&program, graph) &&
            pum_program_fit(&program, graph, &stage->arena, &stage->fit))
            (void)make_plan(session, stage, &program, NULL);
        pum_graph_release(&program.graph);
    }
    return stage->shared != NULL;
}

static pum_status report_computed(pum_session *session, const char *node, pum_error *error)
{
    static const char cause[] = "runs on the CPU, since its shape or its course depends on data";
    const pum_engine *engine = &session->device->engine;
    if (!node || !engine->gpu || session->warned)
        return PUM_OK;
    if (session->options.no_fallback)
        return pum_fail(error, PUM_UNSUPPORTED, "%s %s; allow the fallback", node, cause);
    pum_log(&engine->logger, PUM_LOG_WARNING, "%s %s", node, cause);
    session->warned = true;
    return PUM_OK;
}

static pum_status check_output_bytes(const pum_session *session, const pum_graph *graph,
                                     pum_error *error)
{
    int64_t bytes = 0;
    for (int i = 0; i < graph->output_count; i++)
        bytes += pum_value_bytes(&graph->values[graph->outputs[i]]);
    return bytes <= session->most_output_bytes ? PUM_OK : pum_out_of_memory(error);
}

// PUM_PENDING if a linked input has to be fetched first.
static pum_status make_stage(pum_session *session, pum_stage *stage, pum_error *error)
{
    double start = pum_clock_ms();
    pum_program program;
    pum_emission emission;
    pum_status status = emit(session, session->feeds, &emission, error, &program);
    stage->import = pum_period_since(start);
    if (pum_session_place_links(session, &emission))
        status = PUM_PENDING;
    if (status == PUM_OK && session->most_output_bytes && !emission.stage_values)
        status = check_output_bytes(session, &program.graph, error);
    if (status == PUM_OK)
        status = report_computed(session, emission.computed, error);
    if (status == PUM_OK &&
        (!describe_feeds(stage, session, emission.read) || !keep_limits(stage, &emission) ||
         !describe_outputs(stage, &program.graph, &emission)))
        status = pum_out_of_memory(error);

    if (status == PUM_OK && !borrow_plan(session, stage, &program.graph) &&
        !make_elastic_plan(session, stage, &program.graph)) {
        stage->fit = (pum_fit){0};
        status = make_plan(session, stage, &program, error);
    }
    pum_graph_release(&program.graph);
    return status;
}

static pum_status new_stage(pum_session *session, pum_error *error, pum_stage **out)
{
    pum_stage *stage = *out = calloc(1, sizeof *stage);
    if (!stage)
        return pum_out_of_memory(error);
    pum_status status = make_stage(session, stage, error);
    if (status == PUM_OK)
        stage->shared->users++;
    else
        destroy_stage(session, stage);
    return status;
}

static pum_status find_stage(pum_session *session, pum_error *error, pum_stage **out)
{
    PUM_TRY(pum_session_fetch_links(session, false, error));
    pum_stage **link = &session->stages;
    while (*link && !holds_now(*link, session))
        link = &(*link)->older;
    pum_stage *stage = *link;
    bool known = stage != NULL;
    if (known) {
        *link = stage->older;
    } else if (session->sealed) {
        return pum_fail(error, PUM_BAD_INPUT,
                        "the session is sealed, and was not prepared for inputs like these; "
                        "prepare every size before pum_session_seal()");
    } else {
        pum_status status = new_stage(session, error, &stage);
        if (status == PUM_NO_MEMORY && forget_idle(session))
            status = new_stage(session, error, &stage);
        PUM_TRY(status);
    }

    stage->older = session->stages;
    stage->next = NULL;
    stage->last_run = session->run;
    session->stages = *out = stage;
    if (!known)
        forget_oldest(session);
    return PUM_OK;
}

pum_status pum_session_find_stage(pum_session *session, pum_error *error, pum_stage **out)
{
    pum_status status = PUM_PENDING;
    while (status == PUM_PENDING)
        status = find_stage(session, error, out);
    return status;
}
