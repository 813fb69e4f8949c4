// Blocks are taken in the order of their birth, and each goes into the tightest gap among those
// that are still alive.

#include "plan/allocator.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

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

typedef struct placer {
    const pum_block **alive;  // By address.
    int alive_count;
    int64_t chunk_limit;
    pum_chunks *chunks;
    int *banks;  // Of the chunks.
} placer;

static void drop_dead(placer *p, int64_t now)
{
    int kept = 0;
    for (int i = 0; i < p->alive_count; i++)
        if (p->alive[i]->last >= now)
            p->alive[kept++] = p->alive[i];
    p->alive_count = kept;
}

// Sets the block's place, and returns its position among the living. Growing a chunk is the last
// resort but one, and opening another the last.
static int find_gap(const placer *p, pum_block *block)
{
    int64_t best_waste = INT64_MAX;
    int position = p->alive_count;
    block->chunk = p->chunks->count;
    block->offset = 0;
    for (int chunk = 0, next = 0; chunk < p->chunks->count; chunk++) {
        for (int64_t start = 0;; next++) {
            bool top = next == p->alive_count || p->alive[next]->chunk != chunk;
            int64_t room = (top ? p->chunks->sizes[chunk] : p->alive[next]->offset) - start;
            int64_t waste = room >= block->size ? room - block->size : INT64_MAX / 2 - room;
            bool fits = room >= block->size || (top && start + block->size <= p->chunk_limit);
            if (fits && p->banks[chunk] == block->bank && waste < best_waste) {
                best_waste = waste;
                position = next;
                block->chunk = chunk;
                block->offset = start;
            }
            if (top)
                break;
            start = p->alive[next]->offset + p->alive[next]->size;
        }
    }
    return position;
}

bool pum_place_blocks(pum_block *blocks, int count, int64_t alignment, int64_t chunk_limit,
                      pum_arena *arena, pum_chunks *out)
{
    *out = (pum_chunks){PUM_NEW(arena, int64_t, count), 0};
    placer p = {PUM_NEW(arena, const pum_block *, count), 0, chunk_limit, out,
                PUM_NEW(arena, int, count)};
    if (!out->sizes || !p.alive || !p.banks)
        return false;

    qsort(blocks, (size_t)count, sizeof *blocks, by_birth);
    for (int i = 0; i < count; i++) {
        pum_block *block = &blocks[i];
        block->size = pum_round_up(pum_max(block->size, 1), alignment);
        drop_dead(&p, block->first);
        int position = find_gap(&p, block);
        memmove(p.alive + position + 1, p.alive + position,
                (size_t)(p.alive_count++ - position) * sizeof(const pum_block *));
        p.alive[position] = block;
        p.banks[block->chunk] = block->bank;
        out->count += block->chunk == out->count;
        out->sizes[block->chunk] = pum_max(out->sizes[block->chunk], block->offset + block->size);
    }
    return true;
}
