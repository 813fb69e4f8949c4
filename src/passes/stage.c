// Decides which nodes stay on the CPU, and marks with a copy each place where a value has to lie in
// memory in a certain way: for the host, or for a kernel that reads it many times.

#include "passes/match.h"
#include "passes/passes.h"
#include "passes/traits.h"

#define NO_DEMAND (-3)
#define MOST_VIEWS 4  // Between attention and its cache.
#define MOST_STEPS 6  // Between a convolution and the pieces of its image.

static bool fits_a_binding(const pum_value *value, const pum_caps *caps)
{
    return pum_value_bytes(value) <= caps->max_binding_bytes;
}

// The part of pum_runs_on_cpu() that can be told before the node is built.
static bool operands_need_cpu(const pum_graph *graph, const pum_node *node, const pum_caps *caps)
{
    // Legalising has left no op with more buffers than a kernel can bind.
    if (!caps || pum_role_of(node) == PUM_ROLE_HOST)
        return true;
    for (int i = 0; i < node->input_count; i++)
        if (!fits_a_binding(pum_node_input(graph, node, i), caps))
            return true;
    if (node->op != PUM_OP_RECURRENT)
        return false;
    // Its kernel keeps two hidden states and the cell in shared memory.
    int64_t hidden = pum_node_input(graph, node, 1)->shape.dims[1];
    return 3 * hidden * (int64_t)sizeof(float) > caps->max_shared_bytes;
}

bool pum_runs_on_cpu(const pum_graph *graph, const pum_node *node, const pum_target *target)
{
    if (node->op == PUM_OP_SHADER)
        return !target->caps;
    return (target->cpu_ops >> node->op & 1) || operands_need_cpu(graph, node, target->caps) ||
           !fits_a_binding(pum_node_output(graph, node), target->caps);
}

bool pum_is_computed_on_gpu(const pum_graph *graph, pum_id x, const pum_target *target)
{
    pum_id producer = graph->values[x].producer;
    if (graph->values[x].kind == PUM_VALUE_STATE)
        return target->caps && fits_a_binding(&graph->values[x], target->caps);
    return producer != PUM_NONE && !pum_runs_on_cpu(graph, &graph->nodes[producer], target);
}

static pum_id copy(pum_builder *b, pum_id x, int demand)
{
    // Each reader gets a constant of its own, to be packed as it likes.
    pum_value value = pum_build_value(b, x);
    if (value.kind == PUM_VALUE_CONSTANT)
        x = pum_build_constant(b, value.dtype, value.shape, value.data);
    return pum_build_node(b, PUM_OP_COPY, &x, 1, &(pum_attrs){.axis = demand});
}

// Keys or values that join a cache are read from both places, by a concat of attention's own. It
// then need not wait for the kernel that writes the longer cache. PUM_NONE if `x` is not such.
static pum_id read_cache_in_place(pum_builder *b, pum_id x, int axis, int views)
{
    pum_node node;
    if (pum_match(b, x, PUM_OP_CONCAT, &node)) {
        if (node.input_count != 2 || node.attrs.axis == axis ||
            pum_build_value(b, node.inputs[0]).kind != PUM_VALUE_EXTERNAL)
            return PUM_NONE;
        pum_id parts[] = {copy(b, node.inputs[0], axis), copy(b, node.inputs[1], axis)};
        return pum_build_concat(b, parts, 2, node.attrs.axis);
    }
    pum_id producer = pum_build_value(b, x).producer;
    if (views == 0 || producer == PUM_NONE ||
        pum_role_of(&b->graph->nodes[producer]) != PUM_ROLE_VIEW)
        return PUM_NONE;
    node = b->graph->nodes[producer];
    axis = pum_axis_behind(b->graph, &node, 0, axis);
    x = axis == PUM_NO_AXIS ? PUM_NONE : read_cache_in_place(b, node.inputs[0], axis, views - 1);
    return x == PUM_NONE ? x : pum_build_node(b, node.op, &x, 1, &node.attrs);
}

// Whether `node` is a pad, or a concat of two, that cuts no vector of lanes along `axis`.
static bool keeps_vectors_whole(const pum_graph *graph, const pum_node *node, int axis)
{
    if (node->op == PUM_OP_PAD)
        return node->attrs.pad.before[axis] + node->attrs.pad.after[axis] == 0;
    return node->op == PUM_OP_CONCAT && node->input_count == 2 &&
           (node->attrs.axis != axis ||
            pum_node_input(graph, node, 0)->shape.dims[axis] % (2 * PUM_LANES) == 0);
}

// Borders and the seams of a concat cost an integer product less than a pass over memory would. So
// the demand goes on to what lies behind them, and behind the views between.
static pum_id read_pieces_in_place(pum_builder *b, pum_id x, int axis, int depth)
{
    pum_id producer = pum_build_value(b, x).producer;
    if (depth == 0 || producer == PUM_NONE)
        return PUM_NONE;
    pum_node node = b->graph->nodes[producer];
    bool is_view = pum_role_of(&node) == PUM_ROLE_VIEW;
    int behind = pum_axis_behind(b->graph, &node, 0, axis);
    if (behind == PUM_NO_AXIS || !(is_view || keeps_vectors_whole(b->graph, &node, axis)))
        return PUM_NONE;

    pum_id pieces[2];
    for (int i = 0; i < node.input_count; i++) {
        pieces[i] = read_pieces_in_place(b, node.inputs[i], behind, depth - 1);
        if (pieces[i] == PUM_NONE && is_view)
            return PUM_NONE;
        if (pieces[i] == PUM_NONE)
            pieces[i] = copy(b, node.inputs[i], behind);
    }
    return pum_build_node(b, node.op, pieces, node.input_count, &node.attrs);
}

static pum_id stage(pum_builder *b, const pum_node *node, int input, int demand)
{
    pum_id x = node->inputs[input];
    bool may_be_cached = node->op == PUM_OP_ATTENTION && demand >= 0;
    pum_id in_place = may_be_cached ? read_cache_in_place(b, x, demand, MOST_VIEWS) : PUM_NONE;
    if (node->op == PUM_OP_CONV && input == 0 && demand >= 0 &&
        pum_build_value(b, x).dtype == PUM_INT8)
        in_place = read_pieces_in_place(b, x, demand, MOST_STEPS);
    return in_place != PUM_NONE ? in_place : copy(b, x, demand);
}

// Whether `x` lies in memory as the host or a shader would have it, with no copy to ask for that.
static bool is_born_dense(const pum_graph *graph, pum_id x)
{
    pum_id producer = graph->values[x].producer;
    return producer == PUM_NONE ? graph->values[x].kind == PUM_VALUE_EXTERNAL
                                : pum_role_of(&graph->nodes[producer]) >= PUM_ROLE_FOREIGN;
}

// Both operands of a product want their lanes along the axis that is summed over.
static int demand_of(const pum_graph *graph, const pum_node *node, int input)
{
    int last = pum_node_input(graph, node, input)->shape.rank - 1;
    switch (node->op) {
    case PUM_OP_CONV:
        return input == 0 || pum_conv_is_product(graph, node) ? 1 : 0;
    case PUM_OP_MATMUL:
        return input == 0 || node->attrs.transpose_b ? last : last - 1;
    case PUM_OP_ATTENTION:  // It reads each query only once.
        return input == 0 || input == PUM_ATTENTION_MASK ? NO_DEMAND : last;
    case PUM_OP_SHADER:
        return pum_node_input(graph, node, input)->kind == PUM_VALUE_CONSTANT ||
                       is_born_dense(graph, node->inputs[input])
                   ? NO_DEMAND
                   : PUM_WANT_DENSE;
    case PUM_OP_RECURRENT:
        return input == 1 ? 0 : NO_DEMAND;
    default:
        return input == 0 && pum_role_of(node) == PUM_ROLE_STENCIL ? PUM_WANT_STORED : NO_DEMAND;
    }
}

// An update runs where its state lies.
static pum_id stage_update(pum_builder *b, const pum_node *node, const pum_target *target)
{
    if (pum_is_computed_on_gpu(b->graph, node->inputs[0], target))
        return PUM_NONE;
    pum_id in[] = {node->inputs[0], node->inputs[1], node->inputs[2]};
    for (int i = 1; i <= 2; i++)
        if (pum_is_computed_on_gpu(b->graph, in[i], target))
            in[i] = copy(b, in[i], PUM_WANT_DENSE);
    return pum_build_update(b, in[0], in[1], node->attrs.axis, in[2]);
}

pum_id pum_stage_operands(pum_builder *b, const pum_node *node, const pum_target *target)
{
    if (node->op == PUM_OP_UPDATE)
        return stage_update(b, node, target);
    // The node is built twice, since where it runs depends on its output. The first is left dead.
    pum_id plain = pum_build_node(b, node->op, node->inputs, node->input_count, &node->attrs);
    if (b->status != PUM_OK)
        return plain;
    bool on_gpu = pum_is_computed_on_gpu(b->graph, plain, target);

    pum_id *inputs = PUM_NEW(&b->graph->arena, pum_id, node->input_count);
    if (!inputs)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        int demand = NO_DEMAND;
        if (on_gpu)
            demand = demand_of(b->graph, node, i);
        else if (pum_is_computed_on_gpu(b->graph, node->inputs[i], target))
            demand = PUM_WANT_DENSE;
        inputs[i] = demand == NO_DEMAND ? node->inputs[i] : stage(b, node, i, demand);
        changed |= demand != NO_DEMAND;
    }
    return changed ? pum_build_node(b, node->op, inputs, node->input_count, &node->attrs) : plain;
}

pum_status pum_stage_outputs(pum_program *program, pum_error *error)
{
    pum_graph *graph = &program->graph;
    pum_builder b = pum_builder_start(graph, NULL, error);
    for (int i = 0; i < graph->output_count; i++) {
        // An input or a state is copied too: it may be overwritten while the output is in use.
        pum_value value = graph->values[graph->outputs[i]];
        if (value.kind == PUM_VALUE_EXTERNAL || value.kind == PUM_VALUE_STATE)
            b.name = value.name;
        else if ((pum_is_computed_on_gpu(graph, graph->outputs[i], &program->target) &&
                  !is_born_dense(graph, graph->outputs[i])) ||
                 pum_graph_state_of(graph, graph->outputs[i]) != PUM_NONE)
            b.name = graph->nodes[value.producer].name;
        else
            continue;
        graph->outputs[i] = copy(&b, graph->outputs[i], PUM_WANT_DENSE);
    }
    return b.status;
}
