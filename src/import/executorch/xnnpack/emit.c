// Takes a payload's tensors in, through its nodes and out again, and rounds each to the levels that
// its value has. Between nodes, floats of any width stay float32.
#include "import/executorch/levels.h"
#include "import/executorch/xnnpack/node.h"
#include "import/spell.h"

#include <float.h>
#include <math.h>

// Constants ---------------------------------------------------------------------------------------

static pum_id borrow(xnn_step *step, pum_dtype dtype, pum_shape shape, const void *data)
{
    et_value constant = pum_et_of_constant(step->call, dtype, shape, data);
    et_call call = pum_et_with_args(step->call, &constant, 1);
    return pum_et_stored(&call, 0);
}

pum_id pum_xnn_stored(xnn_step *step, const xnn_value *constant)
{
    pum_shape shape = constant->bound;
    if (constant->is_nibbles)
        shape.dims[1] = (shape.dims[1] + 1) / 2;
    return borrow(step, constant->dtype, shape, constant->data);
}

pum_id pum_xnn_scales(xnn_step *step, const xnn_value *constant)
{
    if (!constant->scales)
        return pum_build_scalar(step->b, constant->scale);
    const pum_dim *dims = constant->bound.dims;
    pum_shape shape = constant->coding == XNN_PER_GROUP
                          ? PUM_SHAPE(dims[0], dims[1] / constant->group)
                          : PUM_SHAPE(dims[constant->axis]);
    return borrow(step, constant->scale_dtype, shape, constant->scales);
}

pum_id pum_xnn_packed(xnn_step *step, const xnn_value *constant, pum_id scales)
{
    pum_builder *b = step->b;
    int64_t rows = constant->bound.dims[0], columns = constant->bound.dims[1];
    pum_dequantize_attrs attrs = {.bits = constant->is_nibbles ? 4 : 8, .columns = columns};
    attrs.group = constant->coding == XNN_PER_GROUP ? constant->group : columns;
    if (constant->coding != XNN_PER_GROUP)
        scales = pum_build_broadcast(b, pum_spell_matrix(b, pum_spell_flat(b, scales), 1),
                                     PUM_SHAPE(rows, 1));
    return pum_build_dequantize(b, pum_xnn_stored(step, constant), scales,
                                pum_build_scalar(b, constant->zero), &attrs);
}

// Tensors -----------------------------------------------------------------------------------------

// From the elements of `value`, as they are stored.
static xnn_tensor hold(pum_builder *b, const xnn_value *value, pum_id x, xnn_layout layout)
{
    if (value->coding != XNN_PER_TENSOR)
        return (xnn_tensor){pum_build_cast(b, x, PUM_FLOAT32), layout};
    return (xnn_tensor){affine(b, pum_et_whole(b, x), 1, -value->zero), layout, value};
}

static xnn_tensor hold_constant(xnn_step *step, const xnn_value *value)
{
    pum_builder *b = step->b;
    if (value->is_nibbles)
        return (xnn_tensor){pum_xnn_packed(step, value, pum_xnn_scales(step, value)),
                            XNN_AS_WRITTEN};
    xnn_tensor x = hold(b, value, pum_xnn_stored(step, value), XNN_AS_WRITTEN);
    if (value->coding == XNN_PER_CHANNEL) {
        pum_id scales = pum_xnn_scales(step, value);
        for (int axis = value->axis + 1; axis < value->bound.rank; axis++)
            scales = pum_spell_unsqueeze(b, scales, 1);
        x.id = multiply(b, x.id, scales);
    }
    return x;
}

static xnn_tensor held(xnn_step *step, int index)
{
    const xnn_value *value = &step->payload->values[index];
    return value->data ? hold_constant(step, value) : step->tensors[index];
}

xnn_tensor pum_xnn_as_real(pum_builder *b, xnn_tensor x)
{
    return (xnn_tensor){x.levels ? affine(b, x.id, x.levels->scale, 0) : x.id, x.layout};
}

const xnn_value *pum_xnn_value(const xnn_step *step, int input)
{
    return &step->payload->values[step->node->inputs[input]];
}

xnn_tensor pum_xnn_held(xnn_step *step, int input)
{
    return held(step, step->node->inputs[input]);
}

xnn_tensor pum_xnn_real(xnn_step *step, int input)
{
    return pum_xnn_as_real(step->b, pum_xnn_held(step, input));
}

pum_id pum_xnn_arrange(pum_builder *b, xnn_tensor x, xnn_layout layout)
{
    int order[PUM_MAX_RANK] = {0};
    for (int axis = 0; axis < PUM_MAX_RANK; axis++)
        order[layout.at[axis]] = x.layout.at[axis];
    return pum_build_permute(b, x.id, order);
}

// Rounding ----------------------------------------------------------------------------------------

bool pum_xnn_same_levels(const xnn_value *a, const xnn_value *b)
{
    return a && b && a->dtype == b->dtype && a->scale == b->scale && a->zero == b->zero;
}

float pum_xnn_nearest_level(const xnn_value *levels, float number)
{
    float low = levels->dtype == PUM_UINT8 ? 0 : INT8_MIN, high = low + UINT8_MAX;
    return fminf(fmaxf(rintf(number / levels->scale), low - levels->zero), high - levels->zero);
}

static pum_id clamp(pum_builder *b, pum_id x, float low, float high)
{
    x = low == -INFINITY ? x : pum_build_with_scalar(b, PUM_FN_MAX, x, low);
    return high == INFINITY ? x : pum_build_with_scalar(b, PUM_FN_MIN, x, high);
}

// The node's clamp only narrows the range of the levels.
static xnn_tensor round_to_levels(xnn_step *step, xnn_tensor x, const xnn_value *levels)
{
    pum_builder *b = step->b;
    float low = step->node->low, high = step->node->high;
    if (!pum_xnn_same_levels(x.levels, levels))
        x.id = pum_build_unary(b, PUM_FN_ROUND_EVEN,
                               affine(b, pum_xnn_as_real(b, x).id, 1 / levels->scale, 0));
    else if (low == -INFINITY && high == INFINITY)
        return x;
    x.id = clamp(b, x.id, pum_xnn_nearest_level(levels, low), pum_xnn_nearest_level(levels, high));
    x.levels = levels;
    return x;
}

static pum_id round_rows(pum_builder *b, xnn_tensor x, int row_rank)
{
    pum_axes axes = 0;
    for (int axis = pum_build_shape(b, x.id).rank - 1; axis >= 0 && row_rank > 0;
         axis--, row_rank--)
        axes |= 1U << x.layout.at[axis];
    et_levels levels = pum_et_fit_levels(b, x.id, axes, INT8_MIN, INT8_MAX, FLT_MIN);
    return pum_et_real_values(b, pum_et_nearest_levels(b, x.id, levels), levels);
}

static xnn_tensor finish(xnn_step *step, xnn_tensor x)
{
    const xnn_value *value = &step->payload->values[step->node->outputs[0]];
    if (value->coding == XNN_PER_TENSOR)
        return round_to_levels(step, x, value);
    x = pum_xnn_as_real(step->b, x);
    x.id = clamp(step->b, x.id, step->node->low, step->node->high);
    if (value->coding == XNN_DYNAMIC)
        x.id = round_rows(step->b, x, value->row_rank);
    return x;
}

// The payload -------------------------------------------------------------------------------------

// Users read and feed real numbers, with the payload's order of axes.
static void emit_node(xnn_step *step)
{
    pum_builder *b = step->b;
    const xnn_node *node = step->node;
    b->name = node->name;
    xnn_tensor y = finish(step, node->op->emit(step));
    if (b->status != PUM_OK) {
        pum_error_prefix(b->error, "node %s (%s): ", node->name, node->op->name);
        return;
    }
    pum_id shown = pum_xnn_arrange(b, pum_xnn_as_real(b, y), XNN_AS_WRITTEN);
    pum_id fed = pum_et_publish(step->call, node->published, shown);
    if (fed != shown)
        y = finish(step, hold(b, &(xnn_value){0}, fed, XNN_AS_WRITTEN));
    step->tensors[node->outputs[0]] = y;
}

// The payload sees the axes of an external tensor in the order that they have in memory.
static xnn_layout memory_layout(const uint8_t *order, int rank)
{
    xnn_layout layout = XNN_AS_WRITTEN;
    for (int axis = 0; order && axis < rank; axis++)
        layout.at[axis] = order[axis];
    return layout;
}

static xnn_tensor take_argument(xnn_step *step, const xnn_value *value)
{
    et_value argument = pum_et_arg(step->call, value->argument);
    xnn_layout layout = argument.kind == ET_TENSOR
                            ? memory_layout(argument.order, argument.shape.rank)
                            : XNN_AS_WRITTEN;
    return hold(step->b, value, pum_et_tensor(step->call, value->argument), layout);
}

// The payload gives a scalar one axis.
static void give_result(xnn_step *step, int index, xnn_tensor y)
{
    pum_builder *b = step->b;
    const et_result *result = &step->call->results[index];
    if (y.levels)
        y.id = affine(b, y.id, 1, y.levels->zero);
    if (result->bound.rank <= 1 && count_of(b, y.id) == 1)
        y = (xnn_tensor){pum_spell_squeeze(b, pum_spell_flat(b, y.id), result->bound.rank == 0),
                         XNN_AS_WRITTEN};
    int rank = pum_build_shape(b, y.id).rank;
    if (pum_et_require(step->call, rank == result->bound.rank,
                       "output %d has %d axes, but is declared with %d", index, rank,
                       result->bound.rank))
        pum_et_return(step->call, index, pum_xnn_arrange(b, y, memory_layout(result->order, rank)));
}

static void emit(et_call *call, const void *parsed)
{
    const xnn_payload *payload = parsed;
    pum_builder *b = call->b;
    xnn_step step = {b, call, payload,
                     pum_et_alloc(call, payload->value_count, sizeof(xnn_tensor))};
    for (int i = 0; i < payload->value_count && b->status == PUM_OK; i++)
        if (payload->values[i].argument != XNN_ABSENT)
            step.tensors[i] = take_argument(&step, &payload->values[i]);
    for (int i = 0; i < payload->node_count && b->status == PUM_OK; i++) {
        step.node = &payload->nodes[i];
        emit_node(&step);
    }
    for (int i = 0; i < payload->value_count && b->status == PUM_OK; i++)
        if (payload->values[i].result != XNN_ABSENT)
            give_result(&step, payload->values[i].result, held(&step, i));
}

const et_delegate pum_et_xnnpack = {"XnnpackBackend", pum_xnn_open, emit};
