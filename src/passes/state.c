// In a graph an update gives a new version of a state, and the old ones can still be read. In
// memory there is only the latest.

#include "import/spell.h"
#include "passes/passes.h"

pum_id pum_spell_update(pum_builder *b, const pum_node *node, const pum_target *target)
{
    (void)target;
    if (node->op != PUM_OP_UPDATE)
        return PUM_NONE;
    return pum_spell_overwrite(b, node->inputs[0], node->inputs[1], node->attrs.axis,
                               node->inputs[2]);
}

// A version that an update of the old graph will overwrite.
typedef struct version {
    int state, age;  // The updates before it.
    pum_id copy;     // In the new graph, or PUM_NONE.
} version;

typedef struct protector {
    version *versions;
    int count;
} protector;

static version version_of(const pum_graph *graph, pum_id x)
{
    version v = {graph->values[pum_graph_state_of(graph, x)].state, 0, PUM_NONE};
    for (; graph->values[x].producer != PUM_NONE; v.age++)
        x = graph->nodes[graph->values[x].producer].inputs[0];
    return v;
}

// What to read for `x`. The copy is made at the first call, which comes before the update.
static pum_id protected(pum_builder *b, const protector *p, pum_id x)
{
    if (pum_graph_state_of(b->graph, x) == PUM_NONE)
        return x;
    version wanted = version_of(b->graph, x);
    for (version *v = p->versions; v < p->versions + p->count; v++) {
        if (v->state != wanted.state || v->age != wanted.age)
            continue;
        if (v->copy == PUM_NONE)
            v->copy = pum_build_node(b, PUM_OP_COPY, &x, 1, &(pum_attrs){.axis = PUM_WANT_DENSE});
        return v->copy;
    }
    return x;
}

static pum_id read_copies(pum_builder *b, const pum_node *node, void *context)
{
    pum_id *inputs = PUM_NEW(&b->graph->arena, pum_id, node->input_count);
    if (!inputs)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = protected(b, context, node->inputs[i]);
    if (node->op == PUM_OP_UPDATE)
        inputs[0] = node->inputs[0];
    return pum_build_node(b, node->op, inputs, node->input_count, &node->attrs);
}

pum_status pum_protect_state(pum_program *program, pum_error *error)
{
    pum_graph *graph = &program->graph;
    protector p = {0};
    for (int n = 0; n < graph->node_count; n++) {
        if (graph->nodes[n].op != PUM_OP_UPDATE)
            continue;
        p.versions = pum_arena_grow(&graph->arena, p.versions, (size_t)p.count, sizeof(version));
        if (!p.versions)
            return pum_out_of_memory(error);
        p.versions[p.count++] = version_of(graph, graph->nodes[n].inputs[0]);
    }
    return p.count > 0 ? pum_rewrite_with(program, read_copies, &p, NULL, error) : PUM_OK;
}
