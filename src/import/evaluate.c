// Walks back from a value to the constants and feeds that it stems from, and runs the nodes
// between.
#include "import/evaluate.h"

#include <stdlib.h>
#include <string.h>

// A node that takes no more operations than this is arithmetic on shapes and flags.
#define SMALL_FLOPS 64
// What a search keeps for each node, with the earlier copies of its list.
#define VISIT_BYTES 16

typedef struct pum_evaluation {
    const void *data;
    int search;  // The last that came by.
    bool costly;
} pum_evaluation;

void pum_note_computed(pum_evaluator *e, const char *node, const char *type)
{
    if (e->emission->computed)
        return;
    e->emission->computed =
        pum_build_check_memory(e->b, pum_arena_printf(&e->b->graph->arena, "%s (%s)", node, type));
}

static bool cover_graph(pum_evaluator *e)
{
    int needed = e->b->graph->value_count;
    if (needed <= e->evaluation_count)
        return true;
    pum_evaluation *larger = PUM_NEW(e->scratch, pum_evaluation, 2 * (int64_t)needed);
    if (!pum_build_check_memory(e->b, larger))
        return false;
    if (e->evaluation_count > 0)
        memcpy(larger, e->evaluations, (size_t)e->evaluation_count * sizeof *larger);
    e->evaluations = larger;
    e->evaluation_count = 2 * needed;
    return true;
}

static void visit(pum_evaluator *e, pum_id id, pum_cone *c)
{
    const pum_graph *graph = e->b->graph;
    pum_id producer = graph->values[id].producer;
    c->stateful |= graph->values[id].kind == PUM_VALUE_STATE;
    if (producer == PUM_NONE || e->evaluations[id].data)
        return;
    const pum_node *node = &graph->nodes[producer];
    if (e->evaluations[node->output].search == e->search)
        return;
    e->evaluations[node->output].search = e->search;
    pum_id *nodes = pum_arena_grow(e->scratch, c->nodes, c->count, sizeof *nodes);
    if (!pum_build_check_memory(e->b, nodes) ||
        !pum_build_spend(e->b, PUM_QUOTA_CONSTANTS, VISIT_BYTES))
        return;
    c->nodes = nodes;
    c->nodes[c->count++] = producer;
    c->costly |= node->op == PUM_OP_HOST || pum_node_flops(graph, node) > SMALL_FLOPS;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const pum_id *)a - *(const pum_id *)b;
}

pum_cone pum_find_cone(pum_evaluator *e, pum_id id, bool whole)
{
    pum_cone c = {id};
    if (e->b->status != PUM_OK || !cover_graph(e))
        return c;
    e->search++;
    visit(e, id, &c);
    for (size_t n = 0; n < c.count && e->b->status == PUM_OK && (whole || !c.costly); n++) {
        const pum_node *node = &e->b->graph->nodes[c.nodes[n]];
        for (int i = 0; i < node->input_count; i++)
            visit(e, node->inputs[i], &c);
    }
    if (c.count > 1)
        qsort(c.nodes, c.count, sizeof *c.nodes, compare_ids);
    return c;
}

static const void *take_feed(pum_evaluator *e, pum_id id)
{
    const pum_feed *feed = &e->request->feeds[id];
    const pum_value *value = &e->b->graph->values[id];
    size_t size = (size_t)pum_value_bytes(value);
    if (e->emission->read)
        e->emission->read[id] = true;
    if (!feed->data && size > 0) {
        pum_build_fail(e->b, PUM_BAD_INPUT,
                       "the model's shapes depend on the values of '%s', which has no data yet",
                       value->name);
        return NULL;
    }
    return pum_build_check_memory(e->b, pum_arena_copy(&e->b->graph->arena, feed->data, size, 1));
}

// Of a constant, a feed, or the output of a node that has run.
static const void *data_of(pum_evaluator *e, pum_id id)
{
    const pum_value *value = &e->b->graph->values[id];
    if (value->kind == PUM_VALUE_CONSTANT)
        return value->data;
    if (!e->evaluations[id].data)
        e->evaluations[id].data = take_feed(e, id);
    return e->evaluations[id].data;
}

static void run_node(pum_evaluator *e, const pum_node *node, bool costly)
{
    pum_builder *b = e->b;
    const void **inputs = pum_build_alloc(b, e->scratch, node->input_count, sizeof *inputs);
    void **outputs = pum_build_alloc(b, e->scratch, node->output_count, sizeof *outputs);
    for (int i = 0; i < node->input_count && b->status == PUM_OK; i++)
        inputs[i] = data_of(e, node->inputs[i]);
    for (int i = 0; i < node->output_count && b->status == PUM_OK; i++) {
        int64_t size = pum_value_bytes(&b->graph->values[node->output + i]);
        outputs[i] = pum_build_alloc(b, &b->graph->arena, size, 1);
        e->evaluations[node->output + i] = (pum_evaluation){outputs[i], .costly = costly};
    }
    if (b->status == PUM_OK)
        b->status = pum_compute_now(b->graph, node, inputs, outputs, b->pool, b->error);
}

pum_id pum_evaluate_cone(pum_evaluator *e, const pum_cone *cone)
{
    pum_builder *b = e->b;
    pum_value value = pum_build_value(b, cone->value);
    if (value.kind == PUM_VALUE_CONSTANT)
        return cone->value;
    if (cone->stateful)
        pum_build_fail(b, PUM_UNSUPPORTED, "a shape or a branch depends directly on state");
    for (size_t i = 0; i < cone->count && b->status == PUM_OK; i++)
        run_node(e, &b->graph->nodes[cone->nodes[i]], cone->costly);
    const void *data = b->status == PUM_OK ? data_of(e, cone->value) : NULL;
    return pum_build_constant(b, value.dtype, value.shape, data);
}

pum_id pum_reuse_evaluation(pum_evaluator *e, pum_id id)
{
    if (id < 0 || id >= e->evaluation_count || !e->evaluations[id].costly)
        return id;
    pum_value value = pum_build_value(e->b, id);
    return pum_build_constant(e->b, value.dtype, value.shape, e->evaluations[id].data);
}
