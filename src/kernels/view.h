// Views as arithmetic on coordinates.
#pragma once

#include "kernels/hooks.h"

// The same row-major position in a shape of equal size. An axis that both have keeps its
// coordinate.
pum_point pum_point_reshape(pum_point point, const pum_shape *from, const pum_shape *to);

// From a point of `out` to the element of `in` that broadcasting puts there.
pum_point pum_point_unbroadcast(pum_point point, const pum_shape *out, const pum_shape *in);

// If `node` is a view, moves `point` from its output to its input and returns true.
bool pum_point_behind_view(const pum_graph *graph, const pum_node *node, pum_point *point);
