// Nodes of a graph as a plug-in sees them. The words here are the ABI's, and stay as they are
// whatever becomes of the graph's own enums and structs.
#pragma once

#include "base/hash.h"
#include "graph/graph.h"

#include <pumice/plugin.h>

typedef struct pum_view {
    pum_plugin_graph graph;
    const pum_id *inputs, *outputs;  // What those of `graph` are in the whole.
} pum_view;

// NULL for an op that is never on offer.
const char *pum_view_op(const pum_node *node);
bool pum_view_has_op(const char *word, size_t length);

// A view of the nodes that are `chosen`, in their order. False if memory has run out.
bool pum_view_create(const pum_graph *graph, const bool *chosen, pum_arena *arena, pum_view *out);

// Of all that decides what the nodes compute, the constants' content included, and of who does.
pum_hash pum_view_hash(const char *signature, const pum_plugin_graph *graph);

// Fills in the attributes of `out`. False if memory has run out.
bool pum_view_attributes(const pum_graph *graph, const pum_node *node, pum_arena *arena,
                         pum_plugin_node *out);
