// The inside of a session. session.c makes it and binds its inputs; execute.c plans and runs.
#pragma once

#include "api/objects.h"
#include "base/text.h"

#define PUM_KEPT_PLANS 8

// A plan, and the feeds for which it holds.
typedef struct pum_kept_plan {
    pum_plan *plan;
    pum_feed *feeds;
    size_t feed_count;
} pum_kept_plan;

struct pum_session {
    pum_device *device;
    pum_model *model;
    pum_arena arena;
    pum_plan_options options;
    size_t *outputs;
    size_t output_count;

    // What is bound, in the order of the model's values.
    pum_feed *feeds;
    const void **feed_data;
    size_t feed_count;

    pum_kept_plan plans[PUM_KEPT_PLANS];  // The one used last comes first.
    bool running;
    bool has_plan;     // The first plan is the one that the last call prepared or ran.
    bool has_outputs;  // ...and it ran to its end.
    pum_text kernel;
};

// Fails unless the session exists and has no run under way.
pum_status pum_session_check_idle(const pum_session *session, pum_error *error);

void pum_kept_plan_release(pum_kept_plan *kept);
