// Pumice and the plug-in take turns, and each node runs in the first turn of its side that its
// operands allow. All that the plug-in does in one turn is a partition. Data only flows to later
// turns, so there is no cycle, and no way of cutting the graph has fewer partitions.
#include "plugin/partition.h"

#include "base/numbers.h"
#include "passes/passes.h"
#include "passes/traits.h"

#define MOST_NAMED_NODES 6

static const char uses_state[] = "it uses the model's state, which Pumice keeps";

typedef struct splitter {
    const pum_accelerator *accelerator;
    pum_graph *graph;
    int count;  // Of the nodes as they were.
    // For each of those:
    const char **reasons;  // Why it stays with Pumice, or NULL.
    bool *chosen;
    bool *fixed;  // It depends on constants alone.
    int *turns;   // Pumice has the even ones.
} splitter;

// Who runs what -----------------------------------------------------------------------------------

// A state or a view of one. Handing it over would copy a whole cache for each token.
static bool is_state(const pum_graph *graph, pum_id x)
{
    while (pum_graph_state_of(graph, x) == PUM_NONE) {
        pum_id producer = graph->values[x].producer;
        if (producer == PUM_NONE || pum_role_of(&graph->nodes[producer]) != PUM_ROLE_VIEW)
            return false;
        x = graph->nodes[producer].inputs[0];
    }
    return true;
}

static const char *withhold(const splitter *s, const pum_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (is_state(s->graph, node->inputs[i]))
            return uses_state;
    const char *op = pum_view_op(node);
    if (!op)
        return node->op == PUM_OP_SHADER ? "it is a shader in SPIR-V"
                                         : "it is a C function, which no plug-in is offered";
    if (s->accelerator->ops && !pum_list_has_word(s->accelerator->ops, op))
        return "the option ops leaves it out";
    if (s->accelerator->skip && pum_list_has_word(s->accelerator->skip, op))
        return "the option skip names it";
    return NULL;
}

static pum_status ask(splitter *s, pum_arena *scratch, pum_error *error)
{
    for (int n = 0; n < s->count; n++) {
        s->reasons[n] = withhold(s, &s->graph->nodes[n]);
        s->chosen[n] = !s->reasons[n];
    }
    pum_view offer;
    if (!pum_view_create(s->graph, s->chosen, scratch, &offer))
        return pum_out_of_memory(error);

    const pum_accelerator *a = s->accelerator;
    const pum_plugin_node *next = offer.graph.nodes;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    for (int n = 0; n < s->count; n++)
        if (s->chosen[n])
            s->reasons[n] = a->api.decline(a->device, &offer.graph, next++);
    return pum_accelerator_leave(a, PUM_OK, NULL, &cause, error);
}

static pum_status refuse_fallback(const splitter *s, pum_error *error)
{
    pum_error list = {0};
    int count = 0;
    for (int n = 0; n < s->count; n++) {
        const pum_node *node = &s->graph->nodes[n];
        if (s->reasons[n] && s->reasons[n] != uses_state && ++count <= MOST_NAMED_NODES)
            pum_error_append(&list, "%s%s (%s)", count > 1 ? ", " : "", node->name, s->reasons[n]);
    }
    if (count > MOST_NAMED_NODES)
        pum_error_append(&list, " and %d more", count - MOST_NAMED_NODES);
    return count == 0 ? PUM_OK
                      : pum_fail(error, PUM_UNSUPPORTED,
                                 "plug-in %s does not take these nodes: %s; allow the fallback to "
                                 "run them on the CPU, or give it a GPU with the option rest",
                                 s->accelerator->info.id, list.message);
}

// Turns -------------------------------------------------------------------------------------------

// Of a node's operand; PUM_NONE if it has none.
static pum_id producer_of(const splitter *s, int n, int input)
{
    return pum_node_input(s->graph, &s->graph->nodes[n], input)->producer;
}

// Weights that are expanded for Pumice's own nodes stay with those.
static void keep_own_constants(splitter *s)
{
    for (int n = 0; n < s->count; n++) {
        const pum_node *node = &s->graph->nodes[n];
        s->chosen[n] = false;  // Now: whether Pumice reads it.
        s->fixed[n] = true;
        for (int i = 0; i < node->input_count; i++) {
            const pum_value *x = pum_node_input(s->graph, node, i);
            s->fixed[n] &=
                x->producer == PUM_NONE ? x->kind == PUM_VALUE_CONSTANT : s->fixed[x->producer];
        }
    }
    for (int n = s->count - 1; n >= 0; n--) {
        if (s->fixed[n] && s->chosen[n] && !s->reasons[n])
            s->reasons[n] = "it prepares a constant for a node that runs elsewhere";
        for (int i = 0; s->reasons[n] && i < s->graph->nodes[n].input_count; i++)
            if (producer_of(s, n, i) != PUM_NONE)
                s->chosen[producer_of(s, n, i)] = true;
    }
}

// Gives the last turn.
static int take_turns(splitter *s)
{
    int last = 0;
    for (int n = 0; n < s->count; n++) {
        int turn = 0;
        for (int i = 0; i < s->graph->nodes[n].input_count; i++)
            if (producer_of(s, n, i) != PUM_NONE)
                turn = (int)pum_max(turn, s->turns[producer_of(s, n, i)]);
        s->turns[n] = turn + (turn % 2 == (s->reasons[n] != NULL));
        last = (int)pum_max(last, s->turns[n]);
    }

    // What the plug-in makes of constants waits for its first reader, so that it can be folded.
    for (int n = 0; n < s->count; n++)
        if (s->fixed[n] && !s->reasons[n])
            s->turns[n] = last - (last % 2 == 0);
    for (int n = s->count - 1; n >= 0; n--) {
        for (int i = 0; i < s->graph->nodes[n].input_count; i++) {
            pum_id p = producer_of(s, n, i);
            if (p != PUM_NONE)
                s->turns[p] = (int)pum_min(s->turns[p], s->turns[n]);
        }
    }
    return last;
}

// The new graph -----------------------------------------------------------------------------------

// It only marks a node as a partition: the plan calls the plug-in itself.
static pum_status never_run(const pum_host_call *call, pum_error *error)
{
    (void)call;
    return pum_fail(error, PUM_UNSUPPORTED, "internal error: a partition has reached the CPU");
}

const pum_partition *pum_partition_of(const pum_node *node)
{
    return node->op == PUM_OP_HOST && node->attrs.host.run == never_run ? node->attrs.host.context
                                                                        : NULL;
}

// Appends the node for a turn of the plug-in's to the graph, and notes in `moved` which of its
// outputs stands for what. `offered` is the graph before any such node.
static pum_status add_partition(splitter *s, const pum_graph *offered, int turn, pum_id *moved,
                                pum_error *error)
{
    pum_arena *arena = &s->graph->arena;
    pum_partition *p = PUM_NEW(arena, pum_partition, 1);
    int64_t flops = 0;
    for (int n = 0; n < s->count; n++) {
        s->chosen[n] = s->turns[n] == turn;
        flops += s->chosen[n] ? pum_node_flops(offered, &offered->nodes[n]) : 0;
    }
    if (!p || !pum_view_create(offered, s->chosen, arena, &p->view))
        return pum_out_of_memory(error);
    const pum_plugin_graph *part = &p->view.graph;
    *p = (pum_partition){s->accelerator, p->view, part->node_count == s->count, flops};

    pum_tensor *outputs = PUM_NEW(arena, pum_tensor, part->output_count);
    if (!outputs)
        return pum_out_of_memory(error);
    for (int i = 0; i < part->output_count; i++)
        outputs[i] = part->values[part->outputs[i]].tensor;
    pum_node node = {PUM_OP_HOST, part->nodes[part->node_count - 1].name, p->view.inputs,
                     part->input_count};
    node.attrs.host = (pum_host_attrs){s->accelerator->info.id, never_run, p, .outputs = outputs,
                                       .output_count = part->output_count};
    pum_id first;
    PUM_TRY(pum_graph_add_node(s->graph, &node, error, &first));
    for (int i = 0; i < part->output_count; i++)
        moved[p->view.outputs[i]] = first + i;
    return PUM_OK;
}

static pum_id *move_all(const pum_id *ids, int count, const pum_id *moved, pum_arena *arena)
{
    pum_id *result = PUM_NEW(arena, pum_id, count);
    for (int i = 0; result && i < count; i++)
        result[i] = moved[ids[i]] ? moved[ids[i]] : ids[i];
    return result;
}

// Lists the nodes by turns. The values' producers are then stale, until the graph is rewritten.
static pum_status reorder(splitter *s, int last_turn, pum_arena *scratch, pum_error *error)
{
    pum_graph *graph = s->graph, offered = *graph;
    pum_id *moved = PUM_NEW(scratch, pum_id, graph->value_count);  // 0 for one that stays.
    pum_node *nodes = PUM_NEW(&graph->lists, pum_node, s->count);
    if (!moved || !nodes)
        return pum_out_of_memory(error);
    int count = 0;
    for (int turn = 0; turn <= last_turn; turn++) {
        int n = 0;
        while (n < s->count && s->turns[n] != turn)
            n++;
        if (n < s->count && turn % 2 == 1) {
            PUM_TRY(add_partition(s, &offered, turn, moved, error));
            nodes[count++] = graph->nodes[graph->node_count - 1];
        }
        for (; n < s->count && turn % 2 == 0; n++)
            if (s->turns[n] == turn)
                nodes[count++] = offered.nodes[n];
    }
    for (pum_node *node = nodes; node < nodes + count; node++)
        if (!(node->inputs = move_all(node->inputs, node->input_count, moved, &graph->lists)))
            return pum_out_of_memory(error);
    graph->nodes = nodes;
    graph->node_count = count;
    graph->outputs = move_all(graph->outputs, graph->output_count, moved, &graph->lists);
    return graph->outputs ? PUM_OK : pum_out_of_memory(error);
}

pum_status pum_program_note_nodes(pum_program *program, pum_error *error)
{
    pum_graph *graph = &program->graph;
    program->originals = PUM_NEW(&graph->arena, pum_original, graph->node_count);
    if (!program->originals)
        return pum_out_of_memory(error);
    program->original_count = graph->node_count;
    for (int n = 0; n < graph->node_count; n++) {
        const pum_node *node = &graph->nodes[n];
        const char *op = pum_view_op(node);
        program->originals[n] = (pum_original){node->name, op ? op : pum_op_name(node->op)};
    }
    return PUM_OK;
}

static pum_status split(pum_program *program, const pum_accelerator *accelerator, bool no_fallback,
                        pum_arena *scratch, pum_error *error)
{
    pum_graph *graph = &program->graph;
    int count = graph->node_count;
    splitter s = {accelerator,
                  graph,
                  count,
                  PUM_NEW(scratch, const char *, count),
                  PUM_NEW(scratch, bool, count),
                  PUM_NEW(scratch, bool, count),
                  PUM_NEW(scratch, int, count)};
    if (!s.reasons || !s.chosen || !s.fixed || !s.turns)
        return pum_out_of_memory(error);
    PUM_TRY(ask(&s, scratch, error));
    if (no_fallback && !program->target.caps)
        PUM_TRY(refuse_fallback(&s, error));
    keep_own_constants(&s);
    PUM_TRY(pum_program_note_nodes(program, error));
    for (int n = 0; n < count; n++)
        program->originals[n].reason = s.reasons[n];
    return reorder(&s, take_turns(&s), scratch, error);
}

pum_status pum_program_partition(pum_program *program, const pum_accelerator *accelerator,
                                 bool no_fallback, pum_pool *pool, pum_error *error)
{
    if (program->keeps_state)
        PUM_TRY(pum_rewrite(program, pum_spell_update, pool, error));
    PUM_TRY(pum_rewrite(program, pum_recognize, pool, error));
    PUM_TRY(pum_rewrite(program, NULL, pool, error));  // Drops the spellings that were replaced.

    pum_arena scratch = {0};
    pum_status status = split(program, accelerator, no_fallback, &scratch, error);
    pum_arena_release(&scratch);
    return status == PUM_OK ? pum_rewrite(program, NULL, pool, error) : status;
}
