// Graphs are never edited. A pass builds a new one, node by node, through the same builder as the
// importers, so whatever it emits is checked and folded.

#include "passes/passes.h"

typedef struct rewriter {
    const pum_graph *old;
    pum_builder builder;
    pum_arena scratch;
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
    pum_id *inputs = PUM_NEW(&r->scratch, pum_id, node.input_count);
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

static pum_status rewrite_graph(rewriter *r, pum_informed_rule rule, void *context)
{
    const pum_graph *old = r->old;
    pum_builder *b = &r->builder;
    r->live = PUM_NEW(&r->scratch, bool, old->value_count);
    r->moved = PUM_NEW(&r->scratch, pum_id, old->value_count);
    if (!r->live || !r->moved)
        return pum_out_of_memory(b->error);
    PUM_TRY(pum_graph_reserve(b->graph, 2 * (int64_t)old->value_count, 2 * (int64_t)old->node_count,
                              b->error));
    mark_live(r);

    for (int i = 0; i < old->value_count; i++)
        r->moved[i] = PUM_NONE;
    for (int i = 0; i < old->input_count; i++) {
        const pum_value *in = &old->values[old->inputs[i]];
        r->moved[old->inputs[i]] = pum_build_input(b, in->name, in->dtype, in->shape);
    }
    for (int n = 0; n < old->node_count && b->status == PUM_OK; n++)
        if (is_live(r, &old->nodes[n]))
            rewrite_node(r, old->nodes[n], rule, context);
    for (int i = 0; i < old->output_count && b->status == PUM_OK; i++)
        pum_build_output(b, moved(r, old->outputs[i]));
    return b->status;
}

pum_status pum_rewrite_with(pum_program *program, pum_informed_rule rule, void *context,
                            pum_pool *pool, pum_error *error)
{
    // The new graph inherits the arena, in which constants and names lie, and the quotas, but for
    // that of steps: a pass adds only a few for each node.
    pum_graph old = program->graph;
    program->graph = (pum_graph){.arena = old.arena, .quotas = old.quotas};
    program->graph.quotas.most[PUM_QUOTA_STEPS] = 0;
    rewriter r = {&old, pum_builder_start(&program->graph, pool, error)};
    r.builder.folds = program->folds;
    pum_status status = rewrite_graph(&r, rule, context);
    pum_arena_release(&r.scratch);
    pum_arena_release(&old.lists);
    return status;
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
