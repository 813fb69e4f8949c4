// How large a tile the device can take, judged from the tile's graph before anything is compiled.
#pragma once

#include "base/caps.h"
#include "graph/graph.h"

typedef struct pum_demand {
    double bytes;          // Of activations and staging at the worst moment; rather too many.
    double weight_bytes;   // These do not grow with the tile.
    double largest_bytes;  // Of one value.
    double most_flops;     // Of one node.
} pum_demand;

pum_status pum_estimate_demand(const pum_graph *graph, bool fp16, pum_error *error,
                               pum_demand *out);

// By what factor the demand exceeds the tightest limit: `memory`, the size of a binding, or the
// time for which a dispatch that cannot be cut may hold the GPU. `caps` is NULL for the CPU.
double pum_demand_excess(const pum_demand *demand, const pum_caps *caps, uint64_t memory);
