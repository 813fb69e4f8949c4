// The receptive field of a graph: which elements of its input bear on an element of its output.
#pragma once

#include "graph/graph.h"

// How a value follows one axis of the input. Element i along its own `axis` depends on the input
// from i * step + low to i * step + high, where the step is `pixels` / `elements`. If that range
// leaves the input, the element may have seen padding.
typedef struct pum_reach {
    int axis;  // Negative if the value has no such axis.
    int64_t pixels, elements;
    double low, high;
    int64_t period;  // Shifting the input by a multiple of this only shifts the value.
    // The value also depends on where it lies, or on the input as a whole, as through a mean.
    bool global;
} pum_reach;

// From `axis` of the graph's first input to its first output.
pum_status pum_find_reach(const pum_graph *graph, int axis, pum_error *error, pum_reach *out);
