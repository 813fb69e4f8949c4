// A node's attributes as plain numbers, for comparing and hashing: the union itself has padding and
// unused members. What follows from the shapes of the node's values is left out.
#pragma once

#include "graph/graph.h"

typedef struct pum_settings {
    int64_t fixed[3 + 4 * PUM_MAX_RANK];
    int64_t offsets[PUM_MAX_RANK];  // Positions along the axes, which may move with their sizes.
} pum_settings;

// Not for a host op, whose function's context is unknown.
pum_settings pum_node_settings(const pum_node *node, int rank);
