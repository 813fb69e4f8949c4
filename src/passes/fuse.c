// Decides which values reach memory, and so what the kernels are.
//
// First every op that needs a kernel takes its epilogue. The formulas that remain are evaluated by
// their readers, unless that would repeat work, fail a reader's demand, or need too many bindings.

#include "base/numbers.h"
#include "passes/fuser.h"

#include <stdlib.h>

#define MOST_COST 96  // Bounds the size of kernels and the depth of recursion in writing them.

static bool allocate(pum_fuser *f)
{
    int values = f->graph->value_count, nodes = f->graph->node_count, uses = 0;
    for (int n = 0; n < nodes; n++)
        uses += f->graph->nodes[n].input_count;
    pum_arena *arena = &f->program->graph.arena;
    f->layouts = f->program->layouts = PUM_NEW(arena, pum_layout, values);
    f->program->groups = PUM_NEW(arena, pum_group, nodes);
    f->first_reader = PUM_NEW(&f->scratch, int, values + 2);
    f->readers = PUM_NEW(&f->scratch, pum_id, uses);
    f->wanted = PUM_NEW(&f->scratch, bool, values);
    f->reads = PUM_NEW(&f->scratch, int, values);
    f->cost = PUM_NEW(&f->scratch, int, values);
    f->depth = PUM_NEW(&f->scratch, int, nodes);
    f->anchor_of = PUM_NEW(&f->scratch, pum_id, nodes);
    f->groups = PUM_NEW(&f->scratch, pum_group, nodes);
    return f->layouts && f->program->groups && f->first_reader && f->readers && f->wanted &&
           f->reads && f->cost && f->depth && f->anchor_of && f->groups;
}

// A counting sort of all uses by value.
static void index_readers(pum_fuser *f)
{
    const pum_graph *graph = f->graph;
    for (int n = 0; n < graph->node_count; n++)
        for (int i = 0; i < graph->nodes[n].input_count; i++)
            f->first_reader[graph->nodes[n].inputs[i] + 2]++;
    for (int v = 0; v < graph->value_count; v++)
        f->first_reader[v + 2] += f->first_reader[v + 1];
    for (int n = 0; n < graph->node_count; n++)
        for (int i = 0; i < graph->nodes[n].input_count; i++)
            f->readers[f->first_reader[graph->nodes[n].inputs[i] + 1]++] = n;
}

// What the host provides is stored from the start, and so is what a shader writes. Each such
// node is a group.
static void place_host_values(pum_fuser *f)
{
    for (pum_id n = 0; n < f->graph->node_count; n++) {
        const pum_node *node = &f->graph->nodes[n];
        bool on_cpu = pum_runs_on_cpu(f->graph, node, &f->program->target);
        f->anchor_of[n] = on_cpu || node->op == PUM_OP_SHADER ? n : PUM_NONE;
        f->groups[n] = (pum_group){.anchor = n, .on_cpu = on_cpu, .result = node->output};
    }
    for (pum_id v = 0; v < f->graph->value_count; v++) {
        const pum_value *value = &f->graph->values[v];
        pum_id state = pum_graph_state_of(f->graph, v);
        f->layouts[v].home = state == PUM_NONE ? v : state;
        f->layouts[v].stored =
            value->producer == PUM_NONE || f->anchor_of[value->producer] != PUM_NONE;
        f->reads[v] = !pum_is_literal(value);
    }
}

typedef struct ranked {
    int depth;
    pum_id node;
} ranked;

static int deepest_first(const void *a, const void *b)
{
    const ranked *x = a, *y = b;
    return x->depth != y->depth ? y->depth - x->depth : y->node - x->node;
}

// Where two branches meet in an addition, the one that ends later takes it. The other then need not
// wait for anything, and runs beside it.
static bool grow_epilogues(pum_fuser *f)
{
    const pum_graph *graph = f->graph;
    ranked *order = PUM_NEW(&f->scratch, ranked, graph->node_count);
    if (!order)
        return false;
    for (pum_id n = 0; n < graph->node_count; n++) {
        const pum_node *node = &graph->nodes[n];
        int64_t depth = 0;
        for (int i = 0; i < node->input_count; i++) {
            pum_id producer = pum_node_input(graph, node, i)->producer;
            depth = producer == PUM_NONE ? depth : pum_max(depth, f->depth[producer]);
        }
        f->depth[n] = (int)depth + !pum_is_formula(node);
        order[n] = (ranked){f->depth[n], n};
    }
    qsort(order, (size_t)graph->node_count, sizeof *order, deepest_first);
    for (int i = 0; i < graph->node_count; i++) {
        pum_id n = order[i].node;
        if (f->anchor_of[n] == PUM_NONE && !pum_is_formula(&graph->nodes[n]) &&
            !pum_fuser_add_group(f, n, true))
            return false;
    }
    return true;
}

static bool store(pum_fuser *f, pum_id value)
{
    f->reads[value] = 1;
    f->cost[value] = 0;
    return pum_fuser_add_group(f, f->graph->values[value].producer, false);
}

// Sums what evaluating some nodes takes, and finds the heaviest operand that could be stored.
typedef struct load {
    int reads, cost;
    pum_id most_reads, most_cost;
} load;

static void add_load(const pum_fuser *f, pum_id id, load *total)
{
    const pum_node *node = &f->graph->nodes[id];
    for (int i = 0; i < node->input_count; i++) {
        pum_id v = node->inputs[i], producer = f->graph->values[v].producer;
        bool formula = !f->layouts[v].stored;
        if (formula && f->anchor_of[producer] != PUM_NONE)
            continue;  // A register of the same group.
        total->reads += f->reads[v];
        total->cost += f->cost[v];
        if (f->reads[v] > (total->most_reads == PUM_NONE ? 1 : f->reads[total->most_reads]))
            total->most_reads = v;
        if (f->cost[v] > (total->most_cost == PUM_NONE ? 0 : f->cost[total->most_cost]))
            total->most_cost = v;
    }
}

// Stores operands of a group, or of a lone formula, until one kernel can evaluate the rest.
static bool limit_load(pum_fuser *f, const pum_group *group, load *out)
{
    for (;;) {
        *out = (load){0, 0, PUM_NONE, PUM_NONE};
        add_load(f, group->anchor, out);
        for (int i = 0; i < group->epilogue_count; i++)
            add_load(f, group->epilogue[i], out);
        pum_id heaviest = out->cost >= MOST_COST ? out->most_cost : PUM_NONE;
        if (out->reads > pum_read_limit(&f->program->target) && out->most_reads != PUM_NONE)
            heaviest = out->most_reads;
        if (heaviest == PUM_NONE)
            return true;
        if (!store(f, heaviest))
            return false;
    }
}

// Whether a part of a concat can be computed straight into its place there.
static bool can_join(const pum_fuser *f, const pum_node *concat, int part)
{
    pum_id id = concat->inputs[part];
    const pum_layout *layout = &f->layouts[id];
    int lanes = f->layouts[concat->output].lanes;
    for (int i = 0; i < part; i++)
        if (concat->inputs[i] == id)
            return false;
    int64_t extent = f->graph->values[id].shape.dims[concat->attrs.axis];
    bool aligned = part == concat->input_count - 1 ||
                   (!pum_program_varies(f->program, extent) &&
                    (concat->attrs.axis != lanes || extent % PUM_LANES == 0));
    return aligned && f->graph->values[id].kind == PUM_VALUE_TRANSIENT && !layout->dense &&
           layout->home == id && layout->lanes == lanes;
}

// A concat that must reach memory needs no kernel if its parts' kernels write it. One part may
// still be a formula: its kernel is smaller than the one that it replaces.
static bool can_assemble(const pum_fuser *f, const pum_node *node)
{
    if (node->op != PUM_OP_CONCAT || pum_dtype_size(pum_node_output(f->graph, node)->dtype) < 2 ||
        (!f->wanted[node->output] && pum_fuser_uses(f, node->output) == 1))
        return false;
    int formulas = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (!can_join(f, node, i))
            return false;
        formulas += !f->layouts[node->inputs[i]].stored;
    }
    return formulas <= 1;
}

static bool assemble(pum_fuser *f, const pum_node *concat)
{
    f->layouts[concat->output].stored = true;
    for (int i = 0; i < concat->input_count; i++) {
        pum_id part = concat->inputs[i];
        if (!f->layouts[part].stored && !store(f, part))
            return false;
        f->layouts[part].home = concat->output;
    }
    return true;
}

// Whether reading `value` is a plain load, of elements or of codes, with lanes along `axis` if
// there is one.
static bool is_plain(const pum_fuser *f, pum_id value, int axis)
{
    if (axis != PUM_NO_AXIS && f->graph->values[value].shape.dims[axis] == 1)
        axis = PUM_NO_AXIS;
    pum_id source = pum_program_behind_views(f->program, value, &axis);
    if (pum_program_packing_of(f->program, source))
        return axis != 0;
    if (source == PUM_NONE || !f->layouts[source].stored)
        return false;
    if (axis == PUM_NO_AXIS)
        return true;
    // The rows of a dense value start on a vector only if they are whole vectors.
    const pum_value *stored = &f->graph->values[source];
    int64_t row_bytes = stored->shape.dims[axis] * (int64_t)pum_dtype_size(stored->dtype);
    bool aligned =
        !f->layouts[source].dense || stored->shape.dims[axis] == pum_shape_count(&stored->shape) ||
        (row_bytes % 16 == 0 && !pum_program_varies(f->program, stored->shape.dims[axis]));
    return aligned && f->layouts[source].lanes == axis;
}

static bool must_store(const pum_fuser *f, const pum_node *node)
{
    pum_id value = node->output;
    if (node->op == PUM_OP_COPY)
        return node->attrs.axis == PUM_WANT_DENSE || !is_plain(f, value, node->attrs.axis);
    int lanes = f->wanted[value] ? f->layouts[value].lanes : PUM_NO_AXIS;
    return pum_fuser_uses(f, value) > 1 && !is_plain(f, value, lanes);
}

static bool place_formula(pum_fuser *f, pum_id id)
{
    const pum_node *node = &f->graph->nodes[id];
    if (can_assemble(f, node))
        return assemble(f, node);
    if (must_store(f, node))
        return pum_fuser_add_group(f, id, true);
    load total;
    if (!limit_load(f, &f->groups[id], &total))
        return false;
    f->reads[node->output] = (int)pum_max(total.reads, 1);
    f->cost[node->output] = total.cost + 1;
    return true;
}

static bool place_formulas(pum_fuser *f)
{
    for (pum_id n = 0; n < f->graph->node_count; n++) {
        if (f->anchor_of[n] == PUM_NONE && !place_formula(f, n))
            return false;
        const pum_group *group = pum_fuser_group_ending_at(f, n);
        load total;
        if (group && !group->on_cpu && f->graph->nodes[n].op != PUM_OP_SHADER &&
            !limit_load(f, group, &total))
            return false;
    }
    return true;
}

pum_status pum_fuse(pum_program *program, pum_error *error)
{
    pum_fuser f = {.program = program, .graph = &program->graph};
    bool ok = allocate(&f);
    if (ok) {
        index_readers(&f);
        place_host_values(&f);
        pum_choose_lanes(program, f.wanted);
        ok = grow_epilogues(&f) && place_formulas(&f);
    }
    if (ok)
        pum_fuser_form_prologues(&f);
    for (pum_id n = 0; ok && n < f.graph->node_count; n++) {
        const pum_group *group = pum_fuser_group_ending_at(&f, n);
        if (group)
            program->groups[program->group_count++] = *group;
    }
    pum_arena_release(&f.scratch);
    return ok ? PUM_OK : pum_out_of_memory(error);
}
