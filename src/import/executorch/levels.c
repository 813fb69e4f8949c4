#include "import/executorch/levels.h"

// An op that quantises ends with a cast. Reading what went into that keeps integer tensors out of
// the graph, and lets the two ops fuse.
pum_id pum_et_whole(pum_builder *b, pum_id levels)
{
    pum_value value = pum_build_value(b, levels);
    if (value.producer != PUM_NONE && value.dtype == PUM_INT32) {
        const pum_node *node = &b->graph->nodes[value.producer];
        if (node->op == PUM_OP_CAST && pum_node_input(b->graph, node, 0)->dtype == PUM_FLOAT32)
            return pum_build_unary(b, PUM_FN_TRUNC, node->inputs[0]);
    }
    return pum_build_cast(b, levels, PUM_FLOAT32);
}

static pum_id clamp(pum_builder *b, pum_id x, et_levels levels)
{
    x = pum_build_with_scalar(b, PUM_FN_MAX, x, levels.low);
    return pum_build_with_scalar(b, PUM_FN_MIN, x, levels.high);
}

// PyTorch multiplies by the reciprocal, which decides where a value near a tie goes.
pum_id pum_et_nearest_levels(pum_builder *b, pum_id x, et_levels levels)
{
    x = multiply(b, x, divide(b, pum_build_scalar(b, 1), levels.scale));
    return clamp(b, add(b, pum_build_unary(b, PUM_FN_ROUND_EVEN, x), levels.zero), levels);
}

pum_id pum_et_real_values(pum_builder *b, pum_id q, et_levels levels)
{
    return multiply(b, subtract(b, pum_et_whole(b, q), levels.zero), levels.scale);
}

et_levels pum_et_fit_levels(pum_builder *b, pum_id x, pum_axes axes, float low, float high,
                            float least_scale)
{
    pum_id least = pum_build_reduce(b, x, PUM_REDUCE_MIN, axes);
    pum_id most = pum_build_reduce(b, x, PUM_REDUCE_MAX, axes);
    least = pum_build_with_scalar(b, PUM_FN_MIN, least, 0);
    most = pum_build_with_scalar(b, PUM_FN_MAX, most, 0);

    et_levels levels = {.low = low, .high = high};
    levels.scale = pum_build_with_scalar(b, PUM_FN_DIV, subtract(b, most, least), high - low);
    levels.scale = pum_build_with_scalar(b, PUM_FN_MAX, levels.scale, least_scale);
    pum_id steps = pum_build_unary(b, PUM_FN_ROUND_EVEN, divide(b, least, levels.scale));
    levels.zero = clamp(b, subtract(b, pum_build_scalar(b, low), steps), levels);
    return levels;
}

pum_id pum_et_product(pum_builder *b, pum_id x, pum_id weights)
{
    if (pum_build_shape(b, x).rank != 1)
        return pum_build_matmul(b, x, weights, true);
    x = pum_build_matmul(b, pum_build_reshape(b, x, PUM_SHAPE(1, count_of(b, x))), weights, true);
    return pum_build_reshape(b, x, PUM_SHAPE(count_of(b, x)));
}

pum_id pum_et_rounded_product(pum_builder *b, pum_id x, et_levels levels, pum_id weights)
{
    x = subtract(b, pum_et_nearest_levels(b, x, levels), levels.zero);
    return multiply(b, pum_et_product(b, x, weights), levels.scale);
}
