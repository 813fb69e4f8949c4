// Blocks are taken in the order of their birth, and each goes into the tightest gap among those
// that are still alive. The living of a chunk are linked in the order of their addresses, and only
// those that a gap follows are looked at, so the time is linear however many are alive.

#include "plan/allocator.h"

#include "base/numbers.h"

#include <stdlib.h>

// Where memory is in more pieces than this, the newest must do.
#define MOST_GAPS_TRIED 256

static int by_birth(const void *a, const void *b)
{
    const pum_block *x = a, *y = b;
    if (x->first != y->first)
        return x->first < y->first ? -1 : 1;
    // Those that stay longest go to the bottom, where they split no gap.
    if (x->last != y->last)
        return x->last > y->last ? -1 : 1;
    return x->owner - y->owner;
}

// A living block, or the empty one at the start of a chunk.
typedef struct tenant {
    const pum_block *block;
    struct tenant *below, *above;
    int listed;  // Its index in `gaps` plus one, if it is there.
} tenant;

typedef struct chunk {
    pum_block floor;
    tenant bottom, *top;
} chunk;

typedef struct placer {
    int64_t chunk_limit;
    pum_chunks *out;
    chunk **chunks;
    tenant **gaps;  // Those with a gap between them and the next.
    int gap_count;
    pum_arena scratch;
} placer;

static int64_t end_of(const tenant *t)
{
    return t->block->offset + t->block->size;
}

static void list_gap(placer *p, tenant *t)
{
    bool has_gap = t->above && t->above->block->offset > end_of(t);
    if (has_gap && !t->listed) {
        p->gaps[p->gap_count] = t;
        t->listed = ++p->gap_count;
    } else if (!has_gap && t->listed) {
        tenant *moved = p->gaps[--p->gap_count];
        p->gaps[t->listed - 1] = moved;
        moved->listed = t->listed;
        t->listed = 0;
    }
}

static void join(placer *p, tenant *below, tenant *above)
{
    below->above = above;
    *(above ? &above->below : &p->chunks[below->block->chunk]->top) = below;
    list_gap(p, below);
}

static void evict(placer *p, tenant *t)
{
    tenant *above = t->above;
    t->above = NULL;
    list_gap(p, t);
    join(p, t->below, above);
}

typedef struct offer {
    tenant *after;
    int64_t waste;
} offer;

// Growing a chunk is the last resort but one. Of equal places the lowest is taken.
static void consider(const placer *p, const pum_block *block, tenant *after, offer *best)
{
    int index = after->block->chunk;
    int64_t start = end_of(after);
    int64_t room = (after->above ? after->above->block->offset : p->out->sizes[index]) - start;
    bool fits = room >= block->size || (!after->above && start + block->size <= p->chunk_limit);
    int64_t waste = room >= block->size ? room - block->size : INT64_MAX / 2 - room;
    if (!fits || after->block->bank != block->bank || waste > best->waste)
        return;
    if (!best->after || waste < best->waste || index < best->after->block->chunk ||
        (index == best->after->block->chunk && start < end_of(best->after)))
        *best = (offer){after, waste};
}

// What the block is to follow, in a new chunk if need be. NULL if memory has run out.
static tenant *find_place(placer *p, const pum_block *block)
{
    offer best = {NULL, INT64_MAX};
    for (int i = (int)pum_max(p->gap_count - MOST_GAPS_TRIED, 0); i < p->gap_count; i++)
        consider(p, block, p->gaps[i], &best);
    for (int i = (int)pum_max(p->out->count - MOST_GAPS_TRIED, 0); i < p->out->count; i++)
        consider(p, block, p->chunks[i]->top, &best);
    if (best.after)
        return best.after;

    chunk *fresh = PUM_NEW(&p->scratch, chunk, 1);
    if (!fresh)
        return NULL;
    *fresh =
        (chunk){{.bank = block->bank, .chunk = p->out->count}, {&fresh->floor}, &fresh->bottom};
    p->chunks[p->out->count++] = fresh;
    return fresh->top;
}

static int by_death(const void *a, const void *b)
{
    const pum_block *x = (*(tenant *const *)a)->block, *y = (*(tenant *const *)b)->block;
    if (x->last != y->last)
        return x->last < y->last ? -1 : 1;
    return (x > y) - (x < y);
}

static bool place(placer *p, pum_block *blocks, int count, int64_t alignment)
{
    tenant *tenants = PUM_NEW(&p->scratch, tenant, count);
    tenant **dying = PUM_NEW(&p->scratch, tenant *, count);
    p->gaps = PUM_NEW(&p->scratch, tenant *, count);
    p->chunks = PUM_NEW(&p->scratch, chunk *, count);
    if (!tenants || !dying || !p->gaps || !p->chunks)
        return false;
    for (int i = 0; i < count; i++) {
        tenants[i].block = &blocks[i];
        dying[i] = &tenants[i];
    }
    qsort(dying, (size_t)count, sizeof(tenant *), by_death);

    for (int i = 0; i < count; i++) {
        pum_block *block = &blocks[i];
        block->size = pum_round_up(pum_max(block->size, 1), alignment);
        for (; (*dying)->block < block && (*dying)->block->last < block->first; dying++)
            evict(p, *dying);
        tenant *after = find_place(p, block);
        if (!after)
            return false;
        block->chunk = after->block->chunk;
        block->offset = end_of(after);
        tenant *above = after->above;
        join(p, after, &tenants[i]);
        join(p, &tenants[i], above);
        p->out->sizes[block->chunk] = pum_max(p->out->sizes[block->chunk], end_of(&tenants[i]));
    }
    return true;
}

bool pum_place_blocks(pum_block *blocks, int count, int64_t alignment, int64_t chunk_limit,
                      pum_arena *arena, pum_chunks *out)
{
    *out = (pum_chunks){PUM_NEW(arena, int64_t, count), 0};
    qsort(blocks, (size_t)count, sizeof *blocks, by_birth);
    placer p = {chunk_limit, out};
    bool placed = out->sizes && place(&p, blocks, count, alignment);
    pum_arena_release(&p.scratch);
    return placed;
}
