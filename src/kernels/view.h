// Views as arithmetic on coordinates.
#pragma once

#include "kernels/hooks.h"

// The same row-major position in a value of equal size. An axis that both have keeps its
// coordinate.
pum_point pum_point_reshape(pum_kernel *k, pum_point point, pum_id from, pum_id to);

// From a point of `out` to the element of `in` that broadcasting puts there.
pum_point pum_point_unbroadcast(pum_point point, const pum_shape *out, const pum_shape *in);

// If `node` is a view, moves `point` from its output to its input and returns true.
bool pum_point_behind_view(pum_kernel *k, const pum_node *node, pum_point *point);
