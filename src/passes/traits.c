#include "passes/traits.h"

static const pum_role roles[PUM_OP_COUNT] = {
    [PUM_OP_ELEMENTWISE] = PUM_ROLE_POINTWISE,
    [PUM_OP_CAST] = PUM_ROLE_POINTWISE,
    [PUM_OP_COPY] = PUM_ROLE_VIEW,
    [PUM_OP_RESHAPE] = PUM_ROLE_VIEW,
    [PUM_OP_PERMUTE] = PUM_ROLE_VIEW,
    [PUM_OP_SLICE] = PUM_ROLE_VIEW,
    [PUM_OP_BROADCAST] = PUM_ROLE_VIEW,
    [PUM_OP_CONCAT] = PUM_ROLE_GATHER,
    [PUM_OP_PAD] = PUM_ROLE_GATHER,
    [PUM_OP_GATHER] = PUM_ROLE_GATHER,
    [PUM_OP_UPDATE] = PUM_ROLE_STATE,
    [PUM_OP_DEQUANTIZE] = PUM_ROLE_GATHER,
    [PUM_OP_REDUCE] = PUM_ROLE_ROWS,
    [PUM_OP_SCAN] = PUM_ROLE_ROWS,
    [PUM_OP_NORM] = PUM_ROLE_ROWS,
    [PUM_OP_SOFTMAX] = PUM_ROLE_ROWS,
    [PUM_OP_CONV] = PUM_ROLE_PRODUCT,
    [PUM_OP_MATMUL] = PUM_ROLE_PRODUCT,
    [PUM_OP_ATTENTION] = PUM_ROLE_PRODUCT,
    [PUM_OP_POOL] = PUM_ROLE_STENCIL,
    [PUM_OP_RESIZE] = PUM_ROLE_STENCIL,
    [PUM_OP_GRID_SAMPLE] = PUM_ROLE_STENCIL,
    [PUM_OP_RECURRENT] = PUM_ROLE_ROWS,
    [PUM_OP_HOST] = PUM_ROLE_HOST,
    [PUM_OP_SHADER] = PUM_ROLE_FOREIGN,
};

pum_role pum_role_of(const pum_node *node)
{
    if (node->op == PUM_OP_RESIZE && node->attrs.resize.filter == PUM_FILTER_NEAREST)
        return PUM_ROLE_GATHER;
    return roles[node->op];
}

bool pum_is_lookup(const pum_graph *graph, const pum_node *node)
{
    if (node->op != PUM_OP_GATHER)
        return false;
    const pum_value *table = pum_node_input(graph, node, 0);
    return table->kind == PUM_VALUE_CONSTANT && table->shape.rank == 1;
}

bool pum_is_literal(const pum_value *value)
{
    return value->kind == PUM_VALUE_CONSTANT && pum_shape_count(&value->shape) == 1;
}

bool pum_conv_is_product(const pum_graph *graph, const pum_node *conv)
{
    // A tile lies within one group, so a group's outputs must be whole vectors.
    const pum_shape *weights = &pum_node_input(graph, conv, 1)->shape;
    int64_t groups = conv->attrs.conv.groups;
    return groups == 1 || (weights->dims[0] / groups % PUM_LANES == 0 && weights->dims[1] >= 4);
}

pum_run pum_run_of(const pum_shape *shape, int axis)
{
    return (pum_run){shape->dims[axis], pum_shape_product(shape, axis + 1, shape->rank)};
}

int pum_axis_of(const pum_shape *shape, pum_run run)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        pum_run own = pum_run_of(shape, axis);
        if (own.extent == run.extent && own.stride == run.stride)
            return axis;
    }
    return PUM_NO_AXIS;
}

int pum_lane_axis_of(const pum_shape *shape, pum_run run)
{
    for (int axis = 0; axis < shape->rank && run.extent % PUM_LANES == 0; axis++) {
        pum_run own = pum_run_of(shape, axis);
        if (own.stride == run.stride && own.extent % PUM_LANES == 0)
            return axis;
    }
    return pum_axis_of(shape, run);
}

int pum_inner_axis(const pum_shape *shape)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        if (shape->dims[axis] > 1)
            return axis;
    return shape->rank - 1;
}

int pum_permuted_axis(const pum_node *permute, int axis)
{
    int position = 0;
    while (permute->attrs.order[position] != axis)
        position++;
    return position;
}

int pum_axis_behind(const pum_graph *graph, const pum_node *node, int input, int axis)
{
    const pum_shape *in = &pum_node_input(graph, node, input)->shape;
    const pum_shape *out = &pum_node_output(graph, node)->shape;
    switch (node->op) {
    case PUM_OP_RESHAPE:
        return pum_lane_axis_of(in, pum_run_of(out, axis));
    case PUM_OP_PERMUTE:
        return node->attrs.order[axis];
    case PUM_OP_ELEMENTWISE:
    case PUM_OP_BROADCAST: {
        int own = axis - (out->rank - in->rank);
        return own >= 0 && in->dims[own] == out->dims[axis] ? own : PUM_NO_AXIS;
    }
    case PUM_OP_CONCAT:
        return axis;
    case PUM_OP_GATHER:
        return input == 1 && pum_is_lookup(graph, node) ? axis : PUM_NO_AXIS;
    case PUM_OP_DEQUANTIZE:
        return PUM_NO_AXIS;
    default:
        return input == 0 && pum_role_of(node) <= PUM_ROLE_STENCIL ? axis : PUM_NO_AXIS;
    }
}

pum_id pum_program_behind_views(const pum_program *program, pum_id value, int *axis)
{
    const pum_graph *graph = &program->graph;
    while (!program->layouts[value].stored) {
        const pum_node *node = &graph->nodes[graph->values[value].producer];
        if (pum_role_of(node) != PUM_ROLE_VIEW)
            break;
        if (*axis != PUM_NO_AXIS) {
            *axis = pum_axis_behind(graph, node, 0, *axis);
            if (*axis == PUM_NO_AXIS)
                return PUM_NONE;
        }
        value = node->inputs[0];
    }
    return value;
}

pum_id pum_program_view_source(const pum_program *program, pum_id value, int *axis)
{
    value = pum_program_behind_views(program, value, axis);
    return value != PUM_NONE && program->layouts[value].stored ? value : PUM_NONE;
}

const pum_node *pum_program_packing_of(const pum_program *program, pum_id value)
{
    const pum_graph *graph = &program->graph;
    if (value == PUM_NONE || program->layouts[value].stored)
        return NULL;
    const pum_node *node = &graph->nodes[graph->values[value].producer];
    bool in_memory = node->op == PUM_OP_DEQUANTIZE;
    for (int i = 0; in_memory && i < node->input_count; i++)
        in_memory = program->layouts[node->inputs[i]].stored;
    return in_memory ? node : NULL;
}
