// In a graph an update gives a new version of a state, and the old ones can still be read. In
// memory there is only the latest, so an old version is copied before it is overwritten.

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

// The versions of one state that updates of the old graph will overwrite.
typedef struct history {
    int updates;
    pum_id *copies;  // For each version, in the new graph, plus one; or zero.
} history;

// What to read for `x`. The copy is made at the first call, which comes before the update.
static pum_id lasting(pum_builder *b, const history *histories, pum_id x)
{
    pum_id origin = pum_graph_state_of(b->graph, x);
    if (origin == PUM_NONE)
        return x;
    const history *h = &histories[b->graph->values[origin].state];
    int age = b->graph->values[x].updates;
    if (age >= h->updates)
        return x;
    if (h->copies[age] == 0)
        h->copies[age] =
            pum_build_node(b, PUM_OP_COPY, &x, 1, &(pum_attrs){.axis = PUM_WANT_DENSE}) + 1;
    return h->copies[age] - 1;
}

static pum_id read_copies(pum_builder *b, const pum_node *node, void *context)
{
    pum_id *inputs = PUM_NEW(&b->graph->arena, pum_id, node->input_count);
    if (!inputs)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = lasting(b, context, node->inputs[i]);
    if (node->op == PUM_OP_UPDATE)
        inputs[0] = node->inputs[0];
    return pum_build_node(b, node->op, inputs, node->input_count, &node->attrs);
}

pum_status pum_protect_state(pum_program *program, pum_error *error)
{
    pum_graph *graph = &program->graph;
    int count = 0;
    bool updated = false;
    for (const pum_value *v = graph->values; v != graph->values + graph->value_count; v++) {
        count = v->kind == PUM_VALUE_STATE && v->state >= count ? v->state + 1 : count;
        updated |= v->updates > 0;
    }
    if (!updated)
        return PUM_OK;
    history *histories = PUM_NEW(&graph->arena, history, count);
    if (!histories)
        return pum_out_of_memory(error);
    for (pum_id id = graph->value_count - 1; id >= 0; id--) {
        const pum_value *v = &graph->values[id];
        history *h = v->updates > 0 ? &histories[graph->values[v->origin].state] : NULL;
        if (!h || v->updates <= h->updates)
            continue;
        *h = (history){v->updates, PUM_NEW(&graph->arena, pum_id, v->updates)};
        if (!h->copies)
            return pum_out_of_memory(error);
    }
    return pum_rewrite_with(program, read_copies, histories, NULL, error);
}
