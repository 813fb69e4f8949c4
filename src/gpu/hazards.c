// A barrier is global: it stands between everything before it and everything after. So a command
// needs a new one only if it conflicts with a command since the last. A conflict with an older
// command is served by that last barrier, which is widened to the two uses if it lacks them.
#include "gpu/hazards.h"

typedef struct tracker {
    pum_barrier *barriers;
    int last_barrier;
    pum_access *history;  // The earlier accesses that can still matter.
    size_t count;
} tracker;

static bool writes(const pum_access *access)
{
    return (access->use & PUM_USE_WRITES) != 0;
}

static bool contains(pum_gpu_range outer, pum_gpu_range inner)
{
    return outer.buffer == inner.buffer && outer.offset <= inner.offset &&
           inner.offset + inner.size <= outer.offset + outer.size;
}

// Whether what waits for `later` need not look at `earlier` any more.
static bool supersedes(const pum_access *later, const pum_access *earlier)
{
    return contains(later->range, earlier->range) && (writes(later) || later->use == earlier->use);
}

static void remember(tracker *state, const pum_access *access)
{
    size_t kept = 0;
    for (size_t i = 0; i < state->count; i++)
        if (!supersedes(access, &state->history[i]))
            state->history[kept++] = state->history[i];
    state->history[kept] = *access;
    state->count = kept + 1;
}

static void add_command(tracker *state, const pum_access *accesses, size_t count, bool serial)
{
    int command = accesses->command;
    pum_barrier needed = {0};
    bool recent = false;
    for (const pum_access *later = accesses; later < accesses + count; later++) {
        for (size_t i = 0; i < state->count; i++) {
            const pum_access *earlier = &state->history[i];
            bool conflict = (writes(earlier) || writes(later)) &&
                            pum_ranges_overlap(earlier->range, later->range);
            if (!conflict && !(serial && earlier->command == command - 1))
                continue;
            needed.earlier |= earlier->use;
            needed.later |= later->use;
            recent = recent || earlier->command >= state->last_barrier;
        }
    }
    if (recent)
        state->last_barrier = command;
    state->barriers[state->last_barrier].earlier |= needed.earlier;
    state->barriers[state->last_barrier].later |= needed.later;

    for (size_t i = 0; i < count; i++)
        remember(state, &accesses[i]);
}

pum_barrier *pum_place_barriers(pum_arena *arena, const pum_access *accesses, size_t access_count,
                                int command_count, bool serial)
{
    tracker state = {
        .barriers = PUM_NEW(arena, pum_barrier, command_count + 1),
        .history = PUM_NEW(arena, pum_access, access_count),
    };
    if (!state.barriers || !state.history)
        return NULL;

    for (size_t first = 0, end = 0; first < access_count; first = end) {
        while (end < access_count && accesses[end].command == accesses[first].command)
            end++;
        add_command(&state, accesses + first, end - first, serial);
    }

    pum_barrier *to_host = &state.barriers[command_count];
    for (size_t i = 0; i < access_count; i++)
        if (writes(&accesses[i]) && accesses[i].range.buffer->mapped)
            *to_host = (pum_barrier){to_host->earlier | accesses[i].use, PUM_USE_HOST};
    return state.barriers;
}
