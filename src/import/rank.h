// Where along an axis the greatest elements are.
#pragma once

#include "import/builder.h"

// Integers in the order of `x`. Unlike floats they always equal themselves, and are never narrowed.
pum_id pum_rank_keys(pum_builder *b, pum_id x);

// The first or last position of the least or greatest element. The axis remains.
pum_id pum_rank_extreme(pum_builder *b, pum_id x, int axis, pum_reduction extreme, bool last);

// The positions of the `k` greatest keys, greatest first; of equal keys the earlier ranks higher.
// The axis must have that many. `type` names the op in reports.
pum_id pum_rank_on_host(pum_builder *b, const char *type, pum_id keys, int axis, int64_t k);
