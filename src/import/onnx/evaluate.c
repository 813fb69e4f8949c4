// Computes values of the graph under construction from the data of the feeds, on the CPU. The graph
// keeps its nodes, so what else reads those feeds still runs on the device.
#include "cpu/cpu.h"
#include "import/onnx/emit.h"

#include <stdlib.h>
#include <string.h>

// A node that takes no more operations than this is arithmetic on shapes and flags.
#define SMALL_FLOPS 64

typedef struct onnx_evaluation {
    const void *data;
    int search;  // The last that came by.
    bool costly;
} onnx_evaluation;

// The nodes that have to run for a value.
typedef struct cone {
    pum_id *nodes;
    size_t count;
    bool costly;
} cone;

void pum_onnx_note_computed(onnx_emitter *e)
{
    if (e->emission->computed)
        return;
    e->emission->computed =
        pum_arena_printf(&e->b->graph->arena, "%s (%s)", e->top_node->name, e->top_node->type);
    if (!e->emission->computed)
        pum_build_fail(e->b, PUM_NO_MEMORY, "out of host memory");
}

static bool cover_graph(onnx_emitter *e)
{
    int needed = e->b->graph->value_count;
    if (needed <= e->evaluation_count)
        return true;
    onnx_evaluation *larger = ONNX_SCRATCH(e, onnx_evaluation, 2 * (int64_t)needed);
    if (!larger)
        return false;
    if (e->evaluation_count > 0)
        memcpy(larger, e->evaluations, (size_t)e->evaluation_count * sizeof *larger);
    e->evaluations = larger;
    e->evaluation_count = 2 * needed;
    return true;
}

static void visit(onnx_emitter *e, pum_id id, cone *c)
{
    const pum_graph *graph = e->b->graph;
    pum_id producer = graph->values[id].producer;
    if (producer == PUM_NONE || e->evaluations[id].data)
        return;
    const pum_node *node = &graph->nodes[producer];
    if (e->evaluations[node->output].search == e->search)
        return;
    e->evaluations[node->output].search = e->search;
    pum_id *nodes = pum_arena_grow(&e->scratch, c->nodes, c->count, sizeof *nodes);
    if (!nodes) {
        pum_build_fail(e->b, PUM_NO_MEMORY, "out of host memory");
        return;
    }
    c->nodes = nodes;
    c->nodes[c->count++] = producer;
    c->costly |= node->op == PUM_OP_HOST || pum_node_flops(graph, node) > SMALL_FLOPS;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const pum_id *)a - *(const pum_id *)b;
}

// Blocks the emitter if a stage should do the work.
static cone find_cone(onnx_emitter *e, pum_id id)
{
    cone c = {0};
    e->search++;
    visit(e, id, &c);
    for (size_t n = 0; n < c.count && !onnx_is_stopped(e); n++) {
        const pum_node *node = &e->b->graph->nodes[c.nodes[n]];
        for (int i = 0; i < node->input_count; i++)
            visit(e, node->inputs[i], &c);
        e->blocked = c.costly && !e->must_compute;
    }
    if (c.count > 1 && !onnx_is_stopped(e))
        qsort(c.nodes, c.count, sizeof *c.nodes, compare_ids);
    return c;
}

// The feeds are the graph's first values.
static const void *take_feed(onnx_emitter *e, pum_id id)
{
    const pum_feed *feed = &e->request->feeds[id];
    const pum_value *value = &e->b->graph->values[id];
    size_t size = (size_t)pum_value_bytes(value);
    if (!feed->data && size > 0) {
        pum_build_fail(e->b, PUM_BAD_INPUT,
                       "the model's shapes depend on the values of '%s', which has no data yet",
                       value->name);
        return NULL;
    }
    if (e->emission->read)
        e->emission->read[id] = true;
    const void *copy = pum_arena_copy(&e->b->graph->arena, feed->data, size, 1);
    if (!copy)
        pum_build_fail(e->b, PUM_NO_MEMORY, "out of host memory");
    return copy;
}

// Of a constant, a feed, or the output of a node that has run.
static const void *data_of(onnx_emitter *e, pum_id id)
{
    const pum_value *value = &e->b->graph->values[id];
    if (value->kind == PUM_VALUE_CONSTANT)
        return value->data;
    if (!e->evaluations[id].data)
        e->evaluations[id].data = take_feed(e, id);
    return e->evaluations[id].data;
}

static pum_status run_node(onnx_emitter *e, const pum_node *node, bool costly, pum_arena *arena)
{
    pum_builder *b = e->b;
    pum_cpu_op op;
    PUM_TRY(pum_cpu_prepare(b->graph, node, b->pool, arena, b->error, &op));
    const void **inputs = PUM_NEW(arena, const void *, node->input_count);
    void **outputs = PUM_NEW(arena, void *, node->output_count);
    void *scratch = pum_arena_alloc(arena, op.scratch_bytes, 1);
    if (!inputs || !outputs || !scratch)
        return pum_out_of_memory(b->error);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = data_of(e, node->inputs[i]);
        PUM_TRY(b->status);
    }
    for (int i = 0; i < node->output_count; i++) {
        int64_t size = pum_value_bytes(&b->graph->values[node->output + i]);
        outputs[i] = pum_arena_alloc(&b->graph->arena, (size_t)size, 1);
        if (!outputs[i])
            return pum_out_of_memory(b->error);
        e->evaluations[node->output + i] = (onnx_evaluation){outputs[i], .costly = costly};
    }
    return pum_cpu_run(&op, &(pum_cpu_args){inputs, outputs, scratch}, b->error);
}

pum_id pum_onnx_evaluate(onnx_emitter *e, pum_id id)
{
    pum_value value = pum_build_value(e->b, id);
    if (onnx_is_stopped(e) || !cover_graph(e))
        return PUM_NONE;
    if (value.kind == PUM_VALUE_CONSTANT)
        return id;

    cone c = find_cone(e, id);
    for (size_t i = 0; i < c.count && !onnx_is_stopped(e); i++) {
        pum_arena arena = {0};
        e->b->status = run_node(e, &e->b->graph->nodes[c.nodes[i]], c.costly, &arena);
        pum_arena_release(&arena);
    }
    if (onnx_is_stopped(e))
        return PUM_NONE;
    if (c.costly)
        pum_onnx_note_computed(e);
    pum_id constant = pum_build_constant(e->b, value.dtype, value.shape, data_of(e, id));
    return onnx_is_stopped(e) ? PUM_NONE : constant;
}

pum_id pum_onnx_reuse(onnx_emitter *e, pum_id id)
{
    if (id < 0 || id >= e->evaluation_count || !e->evaluations[id].costly)
        return id;
    pum_value value = pum_build_value(e->b, id);
    return pum_build_constant(e->b, value.dtype, value.shape, e->evaluations[id].data);
}
