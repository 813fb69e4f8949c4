// Places blocks of known lifetime so that those alive at the same time do not overlap.
#pragma once

#include "base/arena.h"

typedef struct pum_block {
    int64_t size;
    int64_t first, last;  // The times at which it is alive, both included.
    int owner;            // The caller's.
    int bank;             // Blocks of different banks never share a chunk.
    int chunk;            // The result: in which allocation it lies, and where.
    int64_t offset;
} pum_block;

typedef struct pum_chunks {
    int64_t *sizes;
    int count;
} pum_chunks;

// Reorders `blocks`. Offsets and sizes come out as multiples of `alignment`, and no chunk exceeds
// `chunk_limit` unless a single block does. False if memory has run out.
bool pum_place_blocks(pum_block *blocks, int count, int64_t alignment, int64_t chunk_limit,
                      pum_arena *arena, pum_chunks *out);

static inline int64_t pum_chunks_bytes(const pum_chunks *chunks)
{
    int64_t bytes = 0;
    for (int i = 0; i < chunks->count; i++)
        bytes += chunks->sizes[i];
    return bytes;
}
