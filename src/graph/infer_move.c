// Shapes of the ops that move data of any type. Once they pass, no op reads outside its input.
#include "graph/infer.h"

#define LARGEST (PUM_MAX_ELEMENTS - 1)

pum_status pum_infer_reshape(pum_inference *check)
{
    const pum_shape *from = pum_operand_shape(check, 0);
    const pum_shape *to = &check->attrs->shape;
    PUM_TRY(pum_check_tensor(check->dtype, to, check->error));
    if (pum_shape_count(from) != pum_shape_count(to))
        return pum_misfit(check, "cannot reshape %s (%" PRId64 " elements) to %s (%" PRId64 ")",
                          PUM_SHAPE_TEXT(from), pum_shape_count(from), PUM_SHAPE_TEXT(to),
                          pum_shape_count(to));
    check->shape = *to;
    return PUM_OK;
}

pum_status pum_infer_permute(pum_inference *check)
{
    const pum_shape *x = pum_operand_shape(check, 0);
    pum_axes seen = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int source = check->attrs->order[axis];
        PUM_TRY(pum_check_axis(check, source));
        if (pum_axes_has(seen, source))
            return pum_misfit(check, "the order of axes names axis %d twice", source);
        seen |= 1U << source;
        check->shape.dims[axis] = x->dims[source];
    }
    return PUM_OK;
}

pum_status pum_infer_slice(pum_inference *check)
{
    const pum_slice_attrs *slice = &check->attrs->slice;
    const pum_shape *x = pum_operand_shape(check, 0);
    PUM_TRY(pum_check_tensor(check->dtype, &slice->shape, check->error));
    PUM_TRY(pum_check_rank(check, 0, slice->shape.rank, slice->shape.rank, "the input"));
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t first = slice->start[axis];
        PUM_TRY(pum_check_range(check, first, -LARGEST, LARGEST, "the start of a slice"));
        PUM_TRY(pum_check_range(check, slice->step[axis], -LARGEST, LARGEST, "a slice's step"));
        if (slice->step[axis] == 0)
            return pum_misfit(check, "the step along axis %d is zero", axis);
        if (slice->shape.dims[axis] == 0)
            continue;
        int64_t last = first + (slice->shape.dims[axis] - 1) * slice->step[axis];
        if (first < 0 || last < 0 || first >= x->dims[axis] || last >= x->dims[axis])
            return pum_misfit(check,
                              "elements %" PRId64 " to %" PRId64 " lie outside axis %d of shape %s",
                              first, last, axis, PUM_SHAPE_TEXT(x));
    }
    check->shape = slice->shape;
    return PUM_OK;
}

pum_status pum_infer_broadcast(pum_inference *check)
{
    const pum_shape *from = pum_operand_shape(check, 0);
    const pum_shape *to = &check->attrs->shape;
    PUM_TRY(pum_check_tensor(check->dtype, to, check->error));
    if (!pum_shape_broadcast(from, to, &check->shape) || !pum_shape_equal(&check->shape, to))
        return pum_misfit(check, "cannot broadcast %s to %s", PUM_SHAPE_TEXT(from),
                          PUM_SHAPE_TEXT(to));
    return PUM_OK;
}

pum_status pum_infer_concat(pum_inference *check)
{
    int axis = check->attrs->axis;
    PUM_TRY(pum_check_axis(check, axis));
    PUM_TRY(pum_check_same_dtypes(check, 0));
    for (int i = 1; i < check->node->input_count; i++) {
        const pum_shape *part = pum_operand_shape(check, i);
        pum_shape expected = check->shape;
        expected.dims[axis] = part->dims[axis];
        if (!pum_shape_equal(part, &expected))
            return pum_misfit(check, "cannot join %s and %s along axis %d",
                              PUM_SHAPE_TEXT(pum_operand_shape(check, 0)), PUM_SHAPE_TEXT(part),
                              axis);
        check->shape.dims[axis] += part->dims[axis];
    }
    return PUM_OK;
}

static pum_status check_padding(const pum_inference *check, int axis, int64_t amount)
{
    pum_border border = check->attrs->pad.border;
    pum_dim extent = pum_operand_shape(check, 0)->dims[axis];
    PUM_TRY(pum_check_range(check, amount, 0, LARGEST, "padding"));
    if (amount > 0 && border == PUM_BORDER_EDGE && extent == 0)
        return pum_misfit(check, "axis %d is empty, so it has no edge to repeat", axis);
    if (amount > 0 && border == PUM_BORDER_REFLECT && amount >= extent)
        return pum_misfit(check, "cannot reflect %" PRId64 " elements: axis %d has only %" PRId64,
                          amount, axis, extent);
    return PUM_OK;
}

pum_status pum_infer_pad(pum_inference *check)
{
    const pum_pad_attrs *pad = &check->attrs->pad;
    PUM_TRY(pum_check_range(check, pad->border, 0, PUM_BORDER_REFLECT, "the kind of border"));
    for (int axis = 0; axis < check->shape.rank; axis++) {
        PUM_TRY(check_padding(check, axis, pad->before[axis]));
        PUM_TRY(check_padding(check, axis, pad->after[axis]));
        check->shape.dims[axis] += pad->before[axis] + pad->after[axis];
    }
    return PUM_OK;
}

static void append_axes(pum_shape *shape, const pum_shape *source, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        shape->dims[shape->rank++] = source->dims[axis];
}

pum_status pum_infer_gather(pum_inference *check)
{
    const pum_shape *x = pum_operand_shape(check, 0);
    const pum_shape *indices = pum_operand_shape(check, 1);
    int axis = check->attrs->axis;
    PUM_TRY(pum_check_axis(check, axis));
    PUM_TRY(pum_check_dtype(check, 1, 1U << PUM_INT32, "the indices"));
    PUM_TRY(pum_check_rank(check, 1, 0, PUM_MAX_RANK + 1 - x->rank, "the indices"));
    if (x->dims[axis] == 0 && pum_shape_count(indices) > 0)
        return pum_misfit(check, "cannot gather from axis %d of shape %s, which is empty", axis,
                          PUM_SHAPE_TEXT(x));

    check->shape.rank = axis;
    append_axes(&check->shape, indices, 0, indices->rank);
    append_axes(&check->shape, x, axis + 1, x->rank);
    return PUM_OK;
}

pum_status pum_infer_update(pum_inference *check)
{
    int axis = check->attrs->axis;
    if (pum_graph_state_of(check->graph, check->node->inputs[0]) == PUM_NONE)
        return pum_misfit(check, "only a state can be updated");
    PUM_TRY(pum_check_axis(check, axis));
    PUM_TRY(pum_check_dtype(check, 0, PUM_NUMBERS, "the state"));
    PUM_TRY(pum_check_dtype(check, 1, 1U << check->dtype, "the new content"));
    PUM_TRY(pum_check_position(check, 2, "the start"));
    const pum_shape *x = pum_operand_shape(check, 1);
    pum_shape expected = check->shape;
    expected.dims[axis] = x->dims[axis];
    if (!pum_shape_equal(x, &expected) || x->dims[axis] > check->shape.dims[axis])
        return pum_misfit(check, "%s does not fit along axis %d into a state of shape %s",
                          PUM_SHAPE_TEXT(x), axis, PUM_SHAPE_TEXT(&check->shape));
    return PUM_OK;
}
