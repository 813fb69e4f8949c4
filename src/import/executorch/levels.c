#include "import/executorch/levels.h"

#include "base/numbers.h"
#include "import/spell.h"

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
    pum_id least = pum_spell_reduce(b, x, PUM_REDUCE_MIN, axes);
    pum_id most = pum_spell_reduce(b, x, PUM_REDUCE_MAX, axes);
    least = pum_build_with_scalar(b, PUM_FN_MIN, least, 0);
    most = pum_build_with_scalar(b, PUM_FN_MAX, most, 0);

    et_levels levels = {.low = low, .high = high};
    levels.scale = pum_build_with_scalar(b, PUM_FN_DIV, subtract(b, most, least), high - low);
    levels.scale = pum_build_with_scalar(b, PUM_FN_MAX, levels.scale, least_scale);
    pum_id steps = pum_build_unary(b, PUM_FN_ROUND_EVEN, divide(b, least, levels.scale));
    levels.zero = clamp(b, subtract(b, pum_build_scalar(b, low), steps), levels);
    return levels;
}

// Symmetric weights come with a zero point for each group, all alike. Kernels need not read those.
static bool is_uniform(pum_builder *b, pum_id x)
{
    const float *known = pum_spell_dtype(b, x) == PUM_FLOAT32 ? pum_spell_known(b, x) : NULL;
    int64_t count = count_of(b, x);
    for (int64_t i = 1; known && i < count; i++)
        if (known[i] != known[0])
            return false;
    return count == 1 || (known && count > 0);
}

pum_id pum_et_unpack(pum_builder *b, pum_id codes, et_levels levels, pum_dequantize_attrs packing)
{
    int64_t rows = pum_build_shape(b, codes).dims[0];
    pum_shape shape = PUM_SHAPE(rows, count_of(b, levels.scale) / pum_max(rows, 1));
    if (is_uniform(b, levels.zero)) {
        levels.zero = pum_build_slice(b, pum_spell_flat(b, levels.zero), 0, 0, 1, 1);
        levels.zero = pum_build_reshape(b, levels.zero, (pum_shape){0});
    } else {
        levels.zero = pum_build_reshape(b, levels.zero, shape);
    }
    pum_id scales = pum_build_reshape(b, levels.scale, shape);
    return pum_build_dequantize(b, codes, scales, levels.zero, &packing);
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
