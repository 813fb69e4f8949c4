// One rule for each op that has any. A rule looks no further than the nodes that give its operands.
#include "import/rules.h"

#include "import/packed.h"

typedef pum_id (*rule_fn)(pum_builder *b, pum_node *node, const pum_value *result);

// The node that computes `x`, if it is an `op`.
static const pum_node *produced_by(const pum_builder *b, pum_id x, pum_op op)
{
    pum_id producer = b->graph->values[x].producer;
    return producer != PUM_NONE && b->graph->nodes[producer].op == op ? &b->graph->nodes[producer]
                                                                      : NULL;
}

static bool is_like(const pum_builder *b, pum_id x, const pum_value *result)
{
    const pum_value *value = &b->graph->values[x];
    return value->dtype == result->dtype && pum_shape_equal(&value->shape, &result->shape);
}

// For the ops that do nothing unless they change the type or the shape.
static pum_id drop_if_alike(pum_builder *b, pum_node *node, const pum_value *result)
{
    return is_like(b, node->inputs[0], result) ? node->inputs[0] : PUM_NONE;
}

static bool is_the_number(const pum_builder *b, pum_id x, int number)
{
    const pum_value *value = &b->graph->values[x];
    if (value->kind != PUM_VALUE_CONSTANT || pum_shape_count(&value->shape) != 1)
        return false;
    return value->dtype == PUM_INT32 ? *(const int32_t *)value->data == number
                                     : *(const float *)value->data == (float)number;
}

static pum_id simplify_elementwise(pum_builder *b, pum_node *node, const pum_value *result)
{
    static const struct {
        int sides;  // The second operand, or either, may be...
        int neutral;
    } identities[PUM_FN_COUNT] = {
        [PUM_FN_ADD] = {2, 0}, [PUM_FN_SUB] = {1, 0}, [PUM_FN_MUL] = {2, 1}, [PUM_FN_DIV] = {1, 1}};

    pum_function_id function = node->attrs.function;
    for (int kept = 0; kept < identities[function].sides; kept++) {
        if (is_the_number(b, node->inputs[1 - kept], identities[function].neutral) &&
            is_like(b, node->inputs[kept], result))
            return node->inputs[kept];
    }
    return PUM_NONE;
}

static pum_id simplify_reshape(pum_builder *b, pum_node *node, const pum_value *result)
{
    pum_id x = node->inputs[0];
    if (is_like(b, x, result))
        return x;
    if (b->graph->values[x].kind == PUM_VALUE_CONSTANT)
        return pum_build_constant(b, result->dtype, result->shape, b->graph->values[x].data);
    const pum_node *inner = produced_by(b, x, PUM_OP_RESHAPE);
    return inner ? pum_build_reshape(b, inner->inputs[0], result->shape) : PUM_NONE;
}

static pum_id simplify_permute(pum_builder *b, pum_node *node, const pum_value *result)
{
    const int *order = node->attrs.order;
    const pum_node *inner = produced_by(b, node->inputs[0], PUM_OP_PERMUTE);
    if (inner) {
        int merged[PUM_MAX_RANK] = {0};
        for (int axis = 0; axis < result->shape.rank; axis++)
            merged[axis] = inner->attrs.order[order[axis]];
        return pum_build_permute(b, inner->inputs[0], merged);
    }

    int previous = -1;
    for (int axis = 0; axis < result->shape.rank; axis++) {
        if (result->shape.dims[axis] == 1)
            continue;
        if (order[axis] < previous)
            return PUM_NONE;
        previous = order[axis];
    }
    return pum_build_reshape(b, node->inputs[0], result->shape);
}

// Consecutive rows of a constant share its data.
static pum_id borrow_rows(pum_builder *b, const pum_node *slice, const pum_value *result)
{
    pum_value whole = *pum_node_input(b->graph, slice, 0);
    int64_t row_bytes = pum_value_bytes(result) / result->shape.dims[0];
    if (whole.kind != PUM_VALUE_CONSTANT || slice->attrs.slice.step[0] != 1 ||
        pum_value_bytes(&whole) != row_bytes * whole.shape.dims[0])
        return PUM_NONE;
    return pum_build_constant(b, result->dtype, result->shape,
                              (const char *)whole.data + slice->attrs.slice.start[0] * row_bytes);
}

static pum_id simplify_slice(pum_builder *b, pum_node *node, const pum_value *result)
{
    pum_slice_attrs *slice = &node->attrs.slice;
    const pum_node *inner = produced_by(b, node->inputs[0], PUM_OP_SLICE);
    bool forwards = true;
    for (int axis = 0; axis < result->shape.rank; axis++) {
        if (inner) {
            const pum_slice_attrs *first = &inner->attrs.slice;
            slice->start[axis] = first->start[axis] + slice->start[axis] * first->step[axis];
            slice->step[axis] *= first->step[axis];
        }
        if (result->shape.dims[axis] == 1)
            slice->step[axis] = 1;
        forwards = forwards && slice->step[axis] > 0;
    }
    if (inner)
        node->inputs = inner->inputs;
    if (!forwards)
        return PUM_NONE;
    if (is_like(b, node->inputs[0], result))
        return node->inputs[0];
    pum_id rows = borrow_rows(b, node, result);
    return rows != PUM_NONE ? rows : pum_slice_packed(b, node);
}

static pum_id simplify_broadcast(pum_builder *b, pum_node *node, const pum_value *result)
{
    const pum_shape *from = &pum_node_input(b->graph, node, 0)->shape;
    if (pum_shape_count(from) != pum_shape_count(&result->shape))
        return PUM_NONE;
    return pum_build_reshape(b, node->inputs[0], result->shape);
}

static pum_id simplify_concat(pum_builder *b, pum_node *node, const pum_value *result)
{
    (void)result;
    pum_id *parts = PUM_NEW(&b->graph->arena, pum_id, node->input_count);
    if (!parts)
        return PUM_NONE;  // The node is still right as it is.
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (pum_shape_count(&pum_node_input(b->graph, node, i)->shape) > 0)
            parts[count++] = node->inputs[i];
    }
    node->inputs = parts;
    node->input_count = count;
    return count == 1 ? parts[0] : pum_concat_packed(b, node);
}

static pum_id simplify_gather(pum_builder *b, pum_node *node, const pum_value *result)
{
    return pum_gather_packed(b, node, result->shape);
}

static pum_id simplify_update(pum_builder *b, pum_node *node, const pum_value *result)
{
    (void)result;
    bool empty = pum_shape_count(&pum_node_input(b->graph, node, 1)->shape) == 0;
    return empty || node->inputs[1] == node->inputs[0] ? node->inputs[0] : PUM_NONE;
}

static const rule_fn rules[PUM_OP_COUNT] = {
    [PUM_OP_ELEMENTWISE] = simplify_elementwise,
    [PUM_OP_CAST] = drop_if_alike,
    [PUM_OP_RESHAPE] = simplify_reshape,
    [PUM_OP_PERMUTE] = simplify_permute,
    [PUM_OP_SLICE] = simplify_slice,
    [PUM_OP_BROADCAST] = simplify_broadcast,
    [PUM_OP_CONCAT] = simplify_concat,
    [PUM_OP_PAD] = drop_if_alike,
    [PUM_OP_GATHER] = simplify_gather,
    [PUM_OP_UPDATE] = simplify_update,
};

pum_id pum_apply_rule(pum_builder *b, pum_node *node, const pum_value *result)
{
    return rules[node->op] ? rules[node->op](b, node, result) : PUM_NONE;
}
