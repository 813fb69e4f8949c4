// Computes values of the graph under construction from the data of the feeds, on the CPU, for an
// importer whose shapes or course depend on them. The graph keeps its nodes, so what else reads
// those feeds still runs on the device.
#pragma once

#include "import/source.h"

// Set the first four fields, and zero the rest. The feeds must be the graph's first values.
typedef struct pum_evaluator {
    pum_builder *b;
    const pum_request *request;
    pum_emission *emission;
    pum_arena *scratch;

    struct pum_evaluation *evaluations;  // For each value of the graph, as far as they are needed.
    int evaluation_count, search;
} pum_evaluator;

// The nodes that have yet to run for a value.
typedef struct pum_cone {
    pum_id value;
    pum_id *nodes;
    size_t count;
    bool costly;    // They are more than arithmetic on shapes and flags.
    bool stateful;  // They read state, which only a run can.
} pum_cone;

// Unless `whole`, the search ends as soon as the cone is costly, and that cannot be evaluated.
pum_cone pum_find_cone(pum_evaluator *e, pum_id id, bool whole);

// The cone's value as a constant, whose data lasts as long as the graph.
pum_id pum_evaluate_cone(pum_evaluator *e, const pum_cone *cone);

// The same if a costly cone has given `id` already, and otherwise `id`.
pum_id pum_reuse_evaluation(pum_evaluator *e, pum_id id);

// Reports that a node of the file has done tensor work on the CPU.
void pum_note_computed(pum_evaluator *e, const char *node, const char *type);
