// A barrier is global: it stands between everything before it and everything after. So a command
// needs a new one only if it conflicts with a command since the last. A conflict with an older
// command is served by that last barrier, which is widened to the two uses if it lacks them.
//
// The ends of all ranges cut the buffers into pieces, each of which knows its own last uses.
#include "gpu/hazards.h"

#include <stdlib.h>

#define USE_COUNT 6
_Static_assert(PUM_USE_UNIFORM_READ == 1 << (USE_COUNT - 1), "each use needs its entry");

typedef struct piece {
    const pum_gpu_buffer *buffer;
    int64_t start;  // It ends where the next starts.
    // For each use, the last command that made it, plus one. A write clears what came before it.
    int last[USE_COUNT];
} piece;

typedef struct tracker {
    pum_barrier *barriers;
    int last_barrier;
    piece *pieces;
    size_t count;
    int previous_command;  // Plus one.
    unsigned previous_uses;
} tracker;

static bool writes(const pum_access *access)
{
    return (access->use & PUM_USE_WRITES) != 0;
}

static int by_place(const void *a, const void *b)
{
    const piece *x = a, *y = b;
    if (x->buffer != y->buffer)
        return (uintptr_t)x->buffer < (uintptr_t)y->buffer ? -1 : 1;
    return (x->start > y->start) - (x->start < y->start);
}

static void cut_into_pieces(tracker *state, const pum_access *accesses, size_t count)
{
    piece *pieces = state->pieces;
    for (size_t i = 0; i < count; i++) {
        pum_gpu_range range = accesses[i].range;
        pieces[2 * i] = (piece){range.buffer, range.offset};
        pieces[2 * i + 1] = (piece){range.buffer, range.offset + range.size};
    }
    qsort(pieces, 2 * count, sizeof *pieces, by_place);
    for (size_t i = 0; i < 2 * count; i++)
        if (i == 0 || by_place(&pieces[i], &pieces[state->count - 1]) != 0)
            pieces[state->count++] = pieces[i];
}

static piece *first_piece(const tracker *state, pum_gpu_range range)
{
    return bsearch(&(piece){range.buffer, range.offset}, state->pieces, state->count, sizeof(piece),
                   by_place);
}

// Adds to `needed`, and tells whether a conflict is with a command since the last barrier.
static bool find_conflicts(const tracker *state, const pum_access *later, pum_barrier *needed)
{
    unsigned conflicting = writes(later) ? ~0U : PUM_USE_WRITES;
    int64_t end = later->range.offset + later->range.size;
    bool recent = false;
    for (const piece *p = first_piece(state, later->range); p->start < end; p++) {
        for (int use = 0; use < USE_COUNT; use++) {
            if (p->last[use] == 0 || !(conflicting >> use & 1))
                continue;
            needed->earlier |= 1U << use;
            needed->later |= later->use;
            recent = recent || p->last[use] > state->last_barrier;
        }
    }
    return recent;
}

static void remember(tracker *state, const pum_access *access)
{
    int64_t end = access->range.offset + access->range.size;
    for (piece *p = first_piece(state, access->range); p->start < end; p++) {
        for (int use = 0; use < USE_COUNT; use++) {
            if (access->use >> use & 1)
                p->last[use] = access->command + 1;
            else if (writes(access) && p->last[use] <= access->command)
                p->last[use] = 0;
        }
    }
}

static void add_command(tracker *state, const pum_access *accesses, size_t count, bool serial)
{
    int command = accesses->command;
    pum_barrier needed = {0};
    unsigned uses = 0;
    bool recent = false;
    for (size_t i = 0; i < count; i++) {
        recent |= find_conflicts(state, &accesses[i], &needed);
        uses |= accesses[i].use;
    }
    if (serial && command > 0 && state->previous_command == command) {
        needed = (pum_barrier){needed.earlier | state->previous_uses, uses};
        recent = true;
    }
    if (recent)
        state->last_barrier = command;
    state->barriers[state->last_barrier].earlier |= needed.earlier;
    state->barriers[state->last_barrier].later |= needed.later;

    for (size_t i = 0; i < count; i++)
        remember(state, &accesses[i]);
    state->previous_command = command + 1;
    state->previous_uses = uses;
}

pum_barrier *pum_place_barriers(pum_arena *arena, const pum_access *accesses, size_t access_count,
                                int command_count, bool serial)
{
    tracker state = {
        .barriers = PUM_NEW(arena, pum_barrier, command_count + 1),
        .pieces = PUM_NEW(arena, piece, 2 * access_count),
    };
    if (!state.barriers || !state.pieces)
        return NULL;

    cut_into_pieces(&state, accesses, access_count);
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
