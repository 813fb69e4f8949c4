// Graphs are never edited. A pass builds a new one, node by node, through the same builder as the
// importers, so whatever it emits is checked and folded.

#include "passes/passes.h"

typedef struct rewriter {
    const pum_graph *old;
    pum_builder builder;
    bool *live;     // For each old value, whether an output or an update depends on it.
    pum_id *moved;  // For each old value, the new one or PUM_NONE.
} rewriter;

static bool is_live(const rewriter *r, const pum_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (r->live[node->output + i])
            return true;
    return node->op == PUM_OP_UPDATE;
}

static void mark_live(rewriter *r)
{
    for (int i = 0; i < r->old->output_count; i++)
        r->live[r->old->outputs[i]] = true;
    for (int n = r->old->node_count - 1; n >= 0; n--) {
        const pum_node *node = &r->old->nodes[n];
        if (is_live(r, node))
            for (int i = 0; i < node->input_count; i++)
                r->live[node->inputs[i]] = true;
    }
}

// Constants and states move when they are first used.
static pum_id moved(rewriter *r, pum_id id)
{
    const pum_value *value = &r->old->values[id];
    pum_builder *b = &r->builder;
    if (r->moved[id] == PUM_NONE && value->kind == PUM_VALUE_STATE)
        r->moved[id] = pum_build_state(b, value->state, value->name, value->dtype, value->shape);
    else if (r->moved[id] == PUM_NONE)
        r->moved[id] = pum_build_constant(b, value->dtype, value->shape, value->data);
    return r->moved[id];
}

static void rewrite_node(rewriter *r, pum_node node, pum_informed_rule rule, void *context)
{
    pum_builder *b = &r->builder;
    pum_id *inputs = PUM_NEW(&b->graph->arena, pum_id, node.input_count);
    if (!inputs) {
        pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
        return;
    }
    for (int i = 0; i < node.input_count; i++)
        inputs[i] = moved(r, node.inputs[i]);
    if (b->status != PUM_OK)
        return;
    node.inputs = inputs;
    b->name = node.name;

    pum_id output = rule(b, &node, context);
    if (output == PUM_NONE)
        output = pum_build_node(b, node.op, inputs, node.input_count, &node.attrs);
    for (int i = 0; i < node.output_count; i++)
        r->moved[node.output + i] = output + i;
}

pum_status pum_rewrite_with(pum_program *program, pum_informed_rule rule, void *context,
                            pum_pool *pool, pum_error *error)
{
    // The new graph inherits the arena, in which constants and names lie.
    pum_graph old = program->graph;
    pum_graph *graph = &program->graph;
    *graph = (pum_graph){.arena = old.arena};
    rewriter r = {
        .old = &old,
        .builder = pum_builder_start(graph, pool, error),
        .live = PUM_NEW(&graph->arena, bool, old.value_count),
        .moved = PUM_NEW(&graph->arena, pum_id, old.value_count),
    };
    if (!r.live || !r.moved)
        return pum_out_of_memory(error);
    r.builder.folds = program->folds;
    mark_live(&r);

    for (int i = 0; i < old.value_count; i++)
        r.moved[i] = PUM_NONE;
    for (int i = 0; i < old.input_count; i++) {
        const pum_value *in = &old.values[old.inputs[i]];
        r.moved[old.inputs[i]] = pum_build_input(&r.builder, in->name, in->dtype, in->shape);
    }
    for (int n = 0; n < old.node_count && r.builder.status == PUM_OK; n++)
        if (is_live(&r, &old.nodes[n]))
            rewrite_node(&r, old.nodes[n], rule, context);
    for (int i = 0; i < old.output_count && r.builder.status == PUM_OK; i++)
        pum_build_output(&r.builder, moved(&r, old.outputs[i]));
    return r.builder.status;
}

typedef struct plain_rule {
    pum_rule apply;
    const pum_target *target;
} plain_rule;

static pum_id apply_plain_rule(pum_builder *b, const pum_node *node, void *context)
{
    const plain_rule *rule = context;
    return rule->apply ? rule->apply(b, node, rule->target) : PUM_NONE;
}

pum_status pum_rewrite(pum_program *program, pum_rule rule, pum_pool *pool, pum_error *error)
{
    return pum_rewrite_with(program, apply_plain_rule, &(plain_rule){rule, &program->target}, pool,
                            error);
}
