// Fits nodes to a GPU: spells what has no kernel in what has one, and cuts up what exceeds a limit
// or would leave most of the device idle.

#include "base/numbers.h"
#include "import/formulas.h"
#include "import/spell.h"
#include "passes/match.h"
#include "passes/passes.h"

#include <math.h>

// Beyond this size a head leaves no room for a tile of queries and keys.
#define MOST_HEAD 256

// Joins any number of parts through concats that a kernel has bindings for. Overwrites `parts`.
static pum_id concat_in_stages(pum_builder *b, pum_id *parts, int count, int axis, int limit)
{
    while (count > limit) {
        int joined = 0;
        for (int first = 0; first < count; first += limit)
            parts[joined++] =
                pum_build_concat(b, parts + first, (int)pum_min(limit, count - first), axis);
        count = joined;
    }
    return pum_build_concat(b, parts, count, axis);
}

static pum_id split_concat(pum_builder *b, const pum_node *concat, const pum_target *target)
{
    pum_id *parts = pum_arena_copy(&b->graph->arena, concat->inputs, (size_t)concat->input_count,
                                   sizeof *parts);
    if (!parts)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    return concat_in_stages(b, parts, concat->input_count, concat->attrs.axis,
                            pum_read_limit(target));
}

// Computes `node` in pieces, for each of which its constant input `input` has `most` elements along
// `axis`, and joins them along `result_axis`, which counts from the end.
static pum_id split_constant(pum_builder *b, const pum_node *node, int input, int axis,
                             int64_t most, int result_axis, const pum_target *target)
{
    int64_t total = pum_build_shape(b, node->inputs[input]).dims[axis];
    most = most / PUM_LANES * PUM_LANES;
    if (total <= most || most == 0)
        return PUM_NONE;

    int count = (int)pum_div_up(total, most);
    pum_id *parts = PUM_NEW(&b->graph->arena, pum_id, count);
    if (!parts)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    for (int i = 0; i < count; i++) {
        pum_id operands[2] = {node->inputs[0], node->inputs[1]};
        operands[input] =
            pum_build_slice(b, operands[input], axis, i * most, pum_min(most, total - i * most), 1);
        parts[i] = pum_build_node(b, node->op, operands, 2, &node->attrs);
    }
    return concat_in_stages(b, parts, count, pum_build_shape(b, parts[0]).rank + result_axis,
                            pum_read_limit(target));
}

// Weights beyond the size of a binding are cut between output channels. `outputs` and `inputs` are
// their axes for those.
static pum_id split_weights(pum_builder *b, const pum_node *product, int outputs, int inputs,
                            const pum_target *target)
{
    pum_value weights = pum_build_value(b, product->inputs[1]);
    pum_node packing;
    bool packed = outputs == 0 && pum_match(b, product->inputs[1], PUM_OP_DEQUANTIZE, &packing);
    if ((weights.kind != PUM_VALUE_CONSTANT && !packed) || pum_shape_count(&weights.shape) == 0)
        return PUM_NONE;
    pum_shape channel = weights.shape;
    channel.dims[outputs] = 1;
    channel.dims[inputs] = pum_round_up(channel.dims[inputs], PUM_LANES);
    int64_t channel_bytes = pum_shape_count(&channel) * (int64_t)sizeof(float);
    return split_constant(b, product, 1, outputs, target->caps->max_binding_bytes / channel_bytes,
                          product->op == PUM_OP_CONV ? 1 - weights.shape.rank : -1, target);
}

// A table of embeddings beyond the size of a binding is cut between its columns.
static pum_id split_table(pum_builder *b, const pum_node *gather, const pum_target *target)
{
    pum_value table = pum_build_value(b, gather->inputs[0]);
    int last = table.shape.rank - 1;
    if (table.kind != PUM_VALUE_CONSTANT || gather->attrs.axis == last ||
        pum_value_bytes(&table) <= target->caps->max_binding_bytes)
        return PUM_NONE;
    int64_t column_bytes = pum_value_bytes(&table) / table.shape.dims[last];
    return split_constant(b, gather, 0, last, target->caps->max_binding_bytes / column_bytes, -1,
                          target);
}

static pum_id legalize_conv(pum_builder *b, const pum_node *conv, const pum_target *target)
{
    if (conv->attrs.conv.transposed)
        return pum_legalize_transposed_conv(b, conv);
    return conv->attrs.conv.groups == 1 ? split_weights(b, conv, 0, 1, target) : PUM_NONE;
}

static pum_id legalize_matmul(pum_builder *b, const pum_node *matmul, const pum_target *target)
{
    int last = pum_build_shape(b, matmul->inputs[1]).rank - 1;
    return matmul->attrs.transpose_b ? split_weights(b, matmul, last - 1, last, target)
                                     : split_weights(b, matmul, last, last - 1, target);
}

// -inf for the keys that lie beyond each query.
static pum_id causal_mask(pum_builder *b, pum_id position, int64_t queries, int64_t keys)
{
    position = pum_spell_with(b, PUM_FN_MAX, position, 0);
    pum_id ahead = subtract(b, pum_spell_iota(b, keys, 1, 2), pum_spell_iota(b, queries, 0, 2));
    return pum_build_select(b, pum_build_binary(b, PUM_FN_LESS, position, ahead),
                            pum_build_scalar(b, -INFINITY), pum_build_scalar(b, 0));
}

static pum_id spell_attention(pum_builder *b, const pum_node *node, const pum_target *target)
{
    const pum_id *in = node->inputs;
    pum_shape k = pum_build_shape(b, in[1]), v = pum_build_shape(b, in[2]);
    bool has_keys = k.dims[k.rank - 2] > 0;
    if (has_keys && pum_max(k.dims[k.rank - 1], v.dims[v.rank - 1]) <= MOST_HEAD &&
        node->input_count < target->caps->max_bindings)
        return PUM_NONE;

    pum_id scores = pum_build_with_scalar(b, PUM_FN_MUL, pum_build_matmul(b, in[0], in[1], true),
                                          node->attrs.attention.scale);
    pum_shape shape = pum_build_shape(b, scores);
    int last = shape.rank - 1;
    if (node->attrs.attention.causal && b->status == PUM_OK)
        scores =
            add(b, scores,
                causal_mask(b, in[PUM_ATTENTION_MASK], shape.dims[last - 1], shape.dims[last]));
    else if (node->input_count > PUM_ATTENTION_MASK)
        scores = add(b, scores, in[PUM_ATTENTION_MASK]);
    pum_id y = pum_build_matmul(b, pum_build_softmax(b, scores, last), in[2], false);
    if (!node->attrs.attention.guarded || !has_keys)
        return y;
    pum_id peak = pum_build_reduce(b, scores, PUM_REDUCE_MAX, 1U << last);
    return pum_build_select(b, pum_build_with_scalar(b, PUM_FN_EQUAL, peak, -INFINITY),
                            pum_build_scalar(b, 0), y);
}

// One workgroup computes an output of a reduction. Where outputs are few and long, the outermost
// axis is reduced first, by many.
static pum_id split_reduction(pum_builder *b, const pum_node *node, const pum_target *target)
{
    const int64_t long_row = 4096;
    const pum_reduce_attrs *reduce = &node->attrs.reduce;
    pum_shape shape = pum_build_shape(b, node->inputs[0]);
    int64_t outputs = 1, row = 1;
    int outermost = 0;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        if (!pum_axes_has(reduce->axes, axis)) {
            outputs *= shape.dims[axis];
        } else if (shape.dims[axis] > 1) {
            row *= shape.dims[axis];
            outermost = axis;
        }
    }
    if (row <= long_row || row == shape.dims[outermost] ||
        outputs >= (int64_t)target->caps->cores * PUM_LANES)
        return PUM_NONE;
    pum_id partial = pum_build_reduce(b, node->inputs[0], reduce->kind, 1U << outermost);
    return pum_build_reduce(b, partial, reduce->kind, reduce->axes);
}

// Where a kernel has no binding for a GRU's bias, that lies in one buffer with the initial state.
static pum_id join_bias_to_state(pum_builder *b, const pum_node *cell, const pum_target *target)
{
    if (cell->input_count < target->caps->max_bindings)
        return PUM_NONE;
    const pum_id *in = cell->inputs;
    int64_t batch = pum_build_shape(b, in[2]).dims[1], units = pum_count_of(b, in[3]);
    pum_id parts[] = {in[2], pum_build_reshape(b, in[3], PUM_SHAPE(1, 1, units))};
    pum_id both = pum_build_concat(b, parts, 2, 1);
    both = pum_build_node(b, PUM_OP_COPY, &both, 1, &(pum_attrs){.axis = PUM_WANT_STORED});
    pum_id initial = pum_build_slice(b, both, 1, 0, batch, 1);
    pum_id bias = pum_build_reshape(b, pum_build_slice(b, both, 1, batch, 1, 1), PUM_SHAPE(units));
    return pum_build_node(b, cell->op, (pum_id[]){in[0], in[1], initial, bias}, 4, &cell->attrs);
}

pum_id pum_legalize(pum_builder *b, const pum_node *node, const pum_target *target)
{
    switch (node->op) {
    case PUM_OP_CONCAT:
        return split_concat(b, node, target);
    case PUM_OP_CONV:
        return legalize_conv(b, node, target);
    case PUM_OP_MATMUL:
        return legalize_matmul(b, node, target);
    case PUM_OP_ATTENTION:
        return spell_attention(b, node, target);
    case PUM_OP_GATHER:
        return split_table(b, node, target);
    case PUM_OP_REDUCE:
        return split_reduction(b, node, target);
    case PUM_OP_RECURRENT:
        return join_bias_to_state(b, node, target);
    default:
        return PUM_NONE;
    }
}
