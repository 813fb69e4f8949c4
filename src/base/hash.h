// A 128-bit content hash (XXH3), wide enough to stand for what was hashed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pum_hash {
    uint64_t low, high;
} pum_hash;

// Hashes chain: pass an earlier one as `seed`, or (pum_hash){0}.
pum_hash pum_hash_bytes(pum_hash seed, const void *data, size_t size);

static inline bool pum_hash_equal(pum_hash a, pum_hash b)
{
    return a.low == b.low && a.high == b.high;
}

// Negative, zero or positive, for sorting.
static inline int pum_hash_compare(pum_hash a, pum_hash b)
{
    if (a.high != b.high)
        return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}
