// The state of the fusion pass, shared by its two halves: fuse.c and epilogue.c.
#pragma once

#include "passes/passes.h"
#include "passes/traits.h"

typedef struct pum_fuser {
    pum_program *program;
    const pum_graph *graph;
    pum_layout *layouts;
    pum_arena scratch;

    // For each value. Its readers are the nodes from readers[first_reader[v]] up to where those of
    // the next value begin, in order, and once for each input that names it.
    int *first_reader;
    pum_id *readers;
    bool *wanted;
    int *reads;  // The buffers that evaluating it binds, at most.
    int *cost;   // The nodes that evaluating it visits.

    // For each node.
    pum_id *anchor_of;  // The anchor of the group that it belongs to, or PUM_NONE.
    pum_group *groups;  // The group that it is the anchor of.
} pum_fuser;

static inline int pum_fuser_uses(const pum_fuser *f, pum_id value)
{
    return f->first_reader[value + 1] - f->first_reader[value];
}

// Makes `anchor` a group, with the longest epilogue that it can have if `grow` is set, and marks
// the result as stored. False if memory has run out.
bool pum_fuser_add_group(pum_fuser *f, pum_id anchor, bool grow);
