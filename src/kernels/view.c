#include "kernels/view.h"

pum_point pum_point_reshape(pum_kernel *k, pum_point point, pum_id from, pum_id to)
{
    const pum_shape *source = pum_shape_in(k, from), *target = pum_shape_in(k, to);
    pum_point result = {0};
    for (int axis = 0; axis < target->rank; axis++)
        result.at[axis] = ir_int(0);
    if (pum_shape_count(source) == 0)
        return result;

    // Each round takes the fewest axes of both that hold equally many elements, flattens those of
    // the source into an index, and spreads that over those of the target.
    for (int s = 0, t = 0; t < target->rank;) {
        if (target->dims[t] == 1) {
            t++;
            continue;
        }
        int first = t;
        ir_val index = ir_int(0);
        for (int64_t have = 1, need = target->dims[t++]; have != need;) {
            if (have > need) {
                need *= target->dims[t++];
                continue;
            }
            if (source->dims[s] > 1)
                index = ir_mad(index, pum_extent(k, from, s), point.at[s]);
            have *= source->dims[s++];
        }
        for (int axis = t - 1; axis > first; axis--) {
            result.at[axis] = ir_mod(index, pum_extent(k, to, axis));
            index = ir_div(index, pum_extent(k, to, axis));
        }
        result.at[first] = index;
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

bool pum_point_behind_view(pum_kernel *k, const pum_node *node, pum_point *point)
{
    const pum_shape *in = pum_shape_in(k, node->inputs[0]);
    const pum_shape *out = pum_shape_in(k, node->output);
    const pum_point ahead = *point;
    switch (node->op) {
    case PUM_OP_COPY:
        return true;
    case PUM_OP_RESHAPE:
        *point = pum_point_reshape(k, ahead, node->output, node->inputs[0]);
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
            point->at[axis] = ir_mad(ahead.at[axis], node->attrs.slice.step[axis],
                                     pum_size(k, node->attrs.slice.start[axis]));
        return true;
    default:
        return false;
    }
}
