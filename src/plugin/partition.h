// The nodes that a plug-in takes are gathered into partitions, and each of those becomes one host
// node. So the later passes treat it as they do any work on the host: they make its operands dense,
// and bring them over from the GPU.
#pragma once

#include "passes/program.h"
#include "plugin/accelerator.h"
#include "plugin/view.h"

// It lies in the graph's arena.
typedef struct pum_partition {
    const pum_accelerator *accelerator;
    pum_view view;
    bool whole;  // No other node is left.
    int64_t flops;
} pum_partition;

// Sets `program->originals` to the present nodes.
pum_status pum_program_note_nodes(pum_program *program, pum_error *error);

// For a graph as it was imported. Notes its nodes too. With `no_fallback`, fails if nodes that
// are declined have no GPU to run on.
pum_status pum_program_partition(pum_program *program, const pum_accelerator *accelerator,
                                 bool no_fallback, pum_pool *pool, pum_error *error);

// NULL for any other node.
const pum_partition *pum_partition_of(const pum_node *node);
