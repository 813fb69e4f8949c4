// The inside of a session. session.c makes it and binds its inputs, stages.c finds or makes plans
// for what is bound, execute.c runs them, links.c turns outputs into the next run's inputs,
// memory.c lets the caller at their memory and the state, and results.c tells what came of it.
#pragma once

#include "api/objects.h"
#include "base/text.h"
#include "graph/dtype.h"
#include "passes/sizes.h"
#include "plan/retreat.h"

// Heap memory that is kept from run to run, and only ever grows.
typedef struct pum_room {
    void *data;
    size_t capacity;
} pum_room;

// Where the data of a feed comes from.
typedef struct pum_origin {
    const void *given;     // The caller's, if that still has to be converted to its carrier.
    pum_gpu_range device;  // A linked output of the last run, if it has a buffer.
    const struct pum_stage *mapped;  // The stage whose memory the caller writes it into.
} pum_origin;

// A plan, which several stages may share if it is elastic.
typedef struct pum_shared_plan {
    pum_plan *plan;
    int users;
} pum_shared_plan;

// What to run for certain feeds. Most runs have one stage; see pum_emission for the others.
typedef struct pum_stage {
    struct pum_stage *older;  // In the session's list.
    struct pum_stage *next;   // In the last run.
    uint64_t last_run;
    pum_arena arena;

    pum_feed *feeds;  // With a copy of the data of those that the importer read, and else none.
    bool *on_device;
    void **spares;  // For each feed, what stands in for memory of the plan's when it is mapped.
    size_t feed_count;
    const pum_limit *limits;
    size_t limit_count;

    pum_shared_plan *shared;
    bool made_plan;  // Rather than finding one.
    pum_fit fit;
    pum_period import;
    const char *computed;

    pum_tensor *outputs;  // Their types as the model has them, and their shapes.
    size_t output_count;
    const size_t *values;  // What the outputs are fed as, unless this is the last stage.
} pum_stage;

typedef struct pum_output {
    size_t value;
    bool linked;
    bool on_host;  // Although it is linked.
    size_t linked_input;
    pum_room copy;  // In the model's type if that is not its own carrier; of a link, as fetched.
} pum_output;

// The copies on the device that bring linked inputs into a plan, recorded for as long as they stay
// the same.
typedef struct pum_carry {
    pum_gpu_list *list;
    pum_gpu_range *ranges;  // Two for each copy; there is room for one of each value.
    pum_gpu_command *commands;
    int count;
} pum_carry;

typedef enum pum_phase {
    PUM_PHASE_IDLE,
    PUM_PHASE_COMPILING,
    PUM_PHASE_CARRYING,
    PUM_PHASE_RUNNING,
} pum_phase;

struct pum_session {
    pum_device *device;
    pum_model *model;
    pum_arena arena;
    pum_plan_options options;
    pum_retreat retreat;
    bool exact_sizes, sealed;
    pum_shared_state *state;
    pum_output *outputs;
    size_t output_count;

    // What the caller has bound, in the order of the model's values; during a run, the results of
    // its earlier stages follow.
    pum_feed *feeds;
    pum_origin *origins;
    size_t bound_count, feed_count;
    pum_room converted;  // The feeds whose type is not their own carrier.

    pum_folds folds;
    pum_stage *stages;  // The one used last comes first.
    pum_carry carry;

    uint64_t run;                // Counts the calls that prepare or run.
    const pum_stage *delivered;  // The last good run's outputs lie in its plan.
    bool warned;                 // That the importer computes nodes.
    pum_phase phase;
    pum_stage *first, *current;  // Of what was last prepared or run; NULL after a failure.
    bool computed;               // It was run, to its end.
    pum_plan_info info;
    pum_text text;  // The kernel or the trace that the caller asked for last.

    // Of a session that serves a dump.
    bool keeps_state;           // Its runs leave the state as it is.
    int64_t most_output_bytes;  // Unless 0, larger outputs are PUM_NO_MEMORY.
    atomic_bool cancelled;      // Until a run has failed for it.
};

static inline size_t pum_feed_bytes(const pum_feed *feed)
{
    return (size_t)pum_shape_count(&feed->shape) * pum_dtype_size(pum_dtype_carrier(feed->dtype));
}

// session.c ---------------------------------------------------------------------------------------

// Fails unless the session exists and has no run under way.
pum_status pum_session_check_idle(const pum_session *session, pum_error *error);

// The index of the value called `name`. The message lists the model's own inputs or outputs.
pum_status pum_find_value(const pum_model *model, const char *name, pum_value_set set,
                          pum_error *error, size_t *out);

// Where among the bound feeds that of the value is, or would be.
size_t pum_session_find_slot(const pum_session *session, size_t value);

// Binds a feed in place of any for the same value.
void pum_session_bind(pum_session *session, pum_feed feed, pum_origin origin);
void pum_session_unbind(pum_session *session, size_t value);

// stages.c and bounds.c ---------------------------------------------------------------------------

// Finds or makes the stage for the present feeds. Its plan may still be compiling.
pum_status pum_session_find_stage(pum_session *session, pum_error *error, pum_stage **out);

// Forgets the stages that use `shared`, or all of them if that is NULL.
void pum_session_drop_stages(pum_session *session, const pum_shared_plan *shared);

// The sizes of `feeds`, beyond those of `earlier`, for a plan that is to serve both and more. The
// higher the attempt, the more modest. False if there is nothing more to try.
bool pum_guess_bounds(const pum_feed *feeds, const pum_feed *earlier, size_t count, int attempt,
                      pum_arena *arena, pum_feed **out);

// execute.c ---------------------------------------------------------------------------------------

// The content is lost if the room has to grow.
pum_status pum_room_reserve(pum_room *room, size_t size, pum_error *error);

// Fails if an input has only a shape.
pum_status pum_session_check_data(const pum_session *session, pum_error *error);

// Refuses `number`, which the named input holds, unless it lies within the limit.
pum_status pum_check_limit(const char *input, const pum_limit *limit, int64_t number,
                           pum_error *error);

// links.c -----------------------------------------------------------------------------------------

// From now on keeps on the host the links whose content this emission has read, or wants checked.
// Tells whether one of them lies on the device, so that the emission is of no use.
bool pum_session_place_links(pum_session *session, const pum_emission *emission);
// Brings the content of such links, or of all, to the host, and waits for that.
pum_status pum_session_fetch_links(pum_session *session, bool all, pum_error *error);
void pum_session_unbind_links(pum_session *session);

// Submits the copies of linked inputs into the current stage's plan, if there are any.
pum_status pum_session_start_carry(pum_session *session, pum_error *error, bool *started);
void pum_session_forget_carry(pum_session *session);

// memory.c ----------------------------------------------------------------------------------------

// Takes a hold on the state of `other`, or with NULL on a new one.
pum_status pum_session_hold_state(pum_session *session, pum_session *other, pum_error *error);
void pum_session_release_state(pum_session *session);

// Gives the state for a plan of `graph`, or NULL if that has none.
pum_status pum_session_state_for(pum_session *session, const pum_graph *graph, pum_error *error,
                                 const pum_state **out);

// results.c ---------------------------------------------------------------------------------------

// An output of a stage that has run, with the model's type. The data is in that type's carrier.
pum_tensor pum_stage_result(const pum_stage *stage, size_t index);

// The plan that holds a step, in which `*index` then counts; or NULL.
const pum_plan *pum_session_plan_of_step(const pum_session *session, size_t *index);

// Fills in `session->info`.
void pum_session_sum_stages(pum_session *session);
