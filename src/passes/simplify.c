// Cheaper spellings of the same result, which every device gains from.

#include "passes/match.h"
#include "passes/passes.h"
#include "passes/traits.h"

// A convolution pads with zeros for free. A reshape that adds the batch axis may lie between.
static pum_id absorb_padding(pum_builder *b, const pum_node *conv)
{
    pum_id x = conv->inputs[0];
    pum_shape shape = pum_build_shape(b, x);
    pum_node reshape, pad;
    pum_id padded = pum_match(b, x, PUM_OP_RESHAPE, &reshape) ? reshape.inputs[0] : x;
    if (conv->attrs.conv.transposed || !pum_match(b, padded, PUM_OP_PAD, &pad) ||
        pad.attrs.pad.border != PUM_BORDER_CONSTANT || pad.attrs.pad.value != 0)
        return PUM_NONE;

    pum_shape padded_shape = pum_build_shape(b, padded), inner = shape;
    pum_conv_attrs attrs = conv->attrs.conv;
    for (int axis = 0; axis < padded_shape.rank; axis++) {
        int64_t before = pad.attrs.pad.before[axis], after = pad.attrs.pad.after[axis];
        if (before + after == 0)
            continue;
        int own = pum_axis_of(&shape, pum_run_of(&padded_shape, axis));
        if (own < 2 || before + after == shape.dims[own])
            return PUM_NONE;
        attrs.window[own - 2].before += before;
        attrs.window[own - 2].after += after;
        inner.dims[own] -= before + after;
    }
    return pum_build_conv(b, pum_build_reshape(b, pad.inputs[0], inner), conv->inputs[1], &attrs);
}

// A pool whose only window is the whole image is a reduction, for which threads work together.
static pum_id pool_as_reduction(pum_builder *b, const pum_node *node)
{
    const pum_pool_attrs *pool = &node->attrs.pool;
    pum_shape shape = pum_build_shape(b, node->inputs[0]);
    pum_axes axes = 0;
    for (int axis = 2; axis < shape.rank; axis++) {
        const pum_window *window = &pool->window[axis - 2];
        bool whole = pool->adaptive ? window->size == 1
                                    : window->size == shape.dims[axis] && window->dilation == 1 &&
                                          window->before + window->after == 0;
        if (!whole || shape.dims[axis] == 0)
            return PUM_NONE;
        axes |= 1U << axis;
    }
    return pum_build_reduce(b, pum_build_cast(b, node->inputs[0], PUM_FLOAT32), pool->kind, axes);
}

// A stack of matrices times one matrix is a single, taller product.
static pum_id flatten_stack(pum_builder *b, const pum_node *matmul)
{
    pum_shape shape = pum_build_shape(b, matmul->inputs[0]);
    int last = shape.rank - 1;
    if (pum_build_shape(b, matmul->inputs[1]).rank != 2 ||
        pum_shape_product(&shape, 0, last - 1) <= 1)
        return PUM_NONE;
    pum_id rows = pum_build_reshape(
        b, matmul->inputs[0], PUM_SHAPE(pum_shape_product(&shape, 0, last), shape.dims[last]));
    pum_id product = pum_build_matmul(b, rows, matmul->inputs[1], matmul->attrs.transpose_b);
    shape.dims[last] = pum_build_shape(b, product).dims[1];
    return pum_build_reshape(b, product, shape);
}

// The CPU multiplies floats, so its packed weights are expanded once and for all.
static pum_id expand_weights(pum_builder *b, const pum_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (pum_build_value(b, node->inputs[i]).kind != PUM_VALUE_CONSTANT)
            return PUM_NONE;
    return pum_build_folded(b, node);
}

pum_id pum_simplify(pum_builder *b, const pum_node *node, const pum_target *target)
{
    switch (node->op) {
    case PUM_OP_DEQUANTIZE:
        return target->caps ? PUM_NONE : expand_weights(b, node);
    case PUM_OP_COPY:
        return node->inputs[0];
    case PUM_OP_CONV:
        return absorb_padding(b, node);
    case PUM_OP_POOL:
        return pool_as_reduction(b, node);
    case PUM_OP_MATMUL:
        return flatten_stack(b, node);
    default:
        return PUM_NONE;
    }
}
