#include "kernels/view.h"

// The innermost axis below `end` that is longer than 1, or -1.
static int long_axis_before(const pum_shape *shape, int end)
{
    int axis = end - 1;
    while (axis >= 0 && shape->dims[axis] == 1)
        axis--;
    return axis;
}

pum_point pum_point_reshape(pum_point point, const pum_shape *from, const pum_shape *to)
{
    pum_point result = {0};
    for (int axis = 0; axis < to->rank; axis++)
        result.at[axis] = ir_int(0);
    if (pum_shape_count(from) == 0)
        return result;

    // From the inside out, gather axes of `from` into one index until it covers whole axes of `to`.
    int source = long_axis_before(from, from->rank);
    ir_val index = ir_int(0);
    int64_t extent = 1;
    for (int axis = long_axis_before(to, to->rank); axis >= 0; axis = long_axis_before(to, axis)) {
        int64_t size = to->dims[axis];
        for (; extent % size != 0; source = long_axis_before(from, source)) {
            index = ir_mad(point.at[source], extent, index);
            extent *= from->dims[source];
        }
        extent /= size;
        result.at[axis] = extent == 1 ? index : ir_mod(index, size);
        index = extent == 1 ? ir_int(0) : ir_div(index, size);
    }
    return result;
}

pum_point pum_point_unbroadcast(pum_point point, const pum_shape *out, const pum_shape *in)
{
    pum_point result = {0};
    for (int axis = 0; axis < in->rank; axis++)
        result.at[axis] = in->dims[axis] == 1 ? ir_int(0) : point.at[axis + out->rank - in->rank];
    return result;
}

bool pum_point_behind_view(const pum_graph *graph, const pum_node *node, pum_point *point)
{
    const pum_shape *in = &pum_node_input(graph, node, 0)->shape;
    const pum_shape *out = &pum_node_output(graph, node)->shape;
    const pum_point ahead = *point;
    switch (node->op) {
    case PUM_OP_COPY:
        return true;
    case PUM_OP_RESHAPE:
        *point = pum_point_reshape(ahead, out, in);
        return true;
    case PUM_OP_BROADCAST:
        *point = pum_point_unbroadcast(ahead, out, in);
        return true;
    case PUM_OP_PERMUTE:
        for (int axis = 0; axis < out->rank; axis++)
            point->at[node->attrs.order[axis]] = ahead.at[axis];
        return true;
    case PUM_OP_SLICE:
        for (int axis = 0; axis < out->rank; axis++)
            point->at[axis] =
                ir_mad(ahead.at[axis], node->attrs.slice.step[axis], node->attrs.slice.start[axis]);
        return true;
    default:
        return false;
    }
}
