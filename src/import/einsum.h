// Einstein sums, for the importers of the formats that have them.
#pragma once

#include "import/builder.h"

// A tensor with a character for each axis. Axes with one index have one size.
typedef struct pum_einsum_term {
    pum_id value;
    char indices[PUM_MAX_RANK + 1];
} pum_einsum_term;

// The product of `count` terms, at least one, summed over the indices that `output` lacks. That has
// at most PUM_MAX_RANK.
pum_id pum_build_einsum(pum_builder *b, const pum_einsum_term *terms, int count,
                        const char *output);
