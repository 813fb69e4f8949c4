// The state of the fusion pass, shared by its parts: fuse.c, epilogue.c and prologue.c.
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
    int *depth;         // The most anchors on a path to it, itself included.
    pum_id *anchor_of;  // The anchor of the group that it belongs to, or PUM_NONE.
    pum_group *groups;  // The group that it is the anchor of.
} pum_fuser;

static inline int pum_fuser_uses(const pum_fuser *f, pum_id value)
{
    return f->first_reader[value + 1] - f->first_reader[value];
}

// The group whose last node is `id`, or NULL.
static inline const pum_group *pum_fuser_group_ending_at(const pum_fuser *f, pum_id id)
{
    if (f->anchor_of[id] == PUM_NONE)
        return NULL;
    const pum_group *group = &f->groups[f->anchor_of[id]];
    return group->result == f->graph->nodes[id].output ? group : NULL;
}

static inline bool pum_demands_dense(const pum_node *node)
{
    return node->op == PUM_OP_COPY && node->attrs.axis == PUM_WANT_DENSE;
}

// Makes `anchor` a group, with the longest epilogue that it can have if `grow` is set, and marks
// the result as stored. False if memory has run out.
bool pum_fuser_add_group(pum_fuser *f, pum_id anchor, bool grow);

// Whether `node` is a product with a single row, so small that its time is mostly latency.
bool pum_fuser_is_brief(const pum_fuser *f, const pum_node *node);

// Dissolves the groups whose results such products can compute for themselves.
void pum_fuser_form_prologues(pum_fuser *f);
