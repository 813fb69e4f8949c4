#include "passes/match.h"

#include "passes/passes.h"

bool pum_match(const pum_builder *b, pum_id x, pum_op op, pum_node *out)
{
    pum_id producer = pum_build_value(b, x).producer;
    if (producer == PUM_NONE || b->graph->nodes[producer].op != op)
        return false;
    *out = b->graph->nodes[producer];
    return true;
}

const pum_id *pum_match_function(const pum_builder *b, pum_id x, pum_function_id function)
{
    pum_node node;
    bool matches = pum_match(b, x, PUM_OP_ELEMENTWISE, &node) && node.attrs.function == function;
    return matches ? node.inputs : NULL;
}

int64_t pum_count_of(const pum_builder *b, pum_id x)
{
    pum_shape shape = pum_build_shape(b, x);
    return pum_shape_count(&shape);
}

bool pum_match_number(const pum_builder *b, pum_id x, float *out)
{
    pum_node broadcast;
    pum_value value =
        pum_build_value(b, pum_match(b, x, PUM_OP_BROADCAST, &broadcast) ? broadcast.inputs[0] : x);
    if (!pum_is_literal(&value) || value.dtype != PUM_FLOAT32)
        return false;
    *out = *(const float *)value.data;
    return true;
}

pum_id pum_match_with_number(const pum_builder *b, pum_id x, pum_function_id function, float *out)
{
    bool commutes = function == PUM_FN_ADD || function == PUM_FN_MUL || function == PUM_FN_MAX;
    const pum_id *operands = pum_match_function(b, x, function);
    for (int side = 0; operands && side < 1 + commutes; side++)
        if (pum_match_number(b, operands[1 - side], out) &&
            pum_count_of(b, operands[side]) == pum_count_of(b, x))
            return operands[side];
    return PUM_NONE;
}

pum_id pum_match_scaling(const pum_builder *b, pum_id x, double *factor)
{
    float number = -1;
    const pum_id *negated = pum_match_function(b, x, PUM_FN_NEG);
    pum_id scaled = negated ? negated[0] : pum_match_with_number(b, x, PUM_FN_MUL, &number);
    if (scaled != PUM_NONE) {
        *factor *= number;
        return scaled;
    }
    scaled = pum_match_with_number(b, x, PUM_FN_DIV, &number);
    if (scaled == PUM_NONE || number == 0)
        return PUM_NONE;
    *factor /= number;
    return scaled;
}

static bool is_float(const pum_builder *b, pum_id x)
{
    pum_dtype dtype = pum_build_value(b, x).dtype;
    return dtype == PUM_FLOAT32 || dtype == PUM_FLOAT16;
}

static pum_id skip(const pum_builder *b, pum_id x, bool reshapes)
{
    pum_node node;
    pum_dtype dtype = pum_build_value(b, x).dtype;
    for (pum_id at = x; (reshapes && pum_match(b, at, PUM_OP_RESHAPE, &node)) ||
                        (pum_match(b, at, PUM_OP_CAST, &node) && is_float(b, at) &&
                         is_float(b, node.inputs[0]));) {
        at = node.inputs[0];
        x = pum_build_value(b, at).dtype == dtype ? at : x;
    }
    return x;
}

pum_id pum_skip_casts(const pum_builder *b, pum_id x)
{
    return skip(b, x, false);
}

pum_id pum_skip_reshapes(const pum_builder *b, pum_id x)
{
    return skip(b, x, true);
}

// The node is built first, so that patterns can start from its value.
pum_id pum_recognize(pum_builder *b, const pum_node *node, const pum_target *target)
{
    (void)target;
    if (node->op != PUM_OP_ELEMENTWISE && node->op != PUM_OP_MATMUL)
        return PUM_NONE;
    pum_id plain = pum_build_node(b, node->op, node->inputs, node->input_count, &node->attrs);
    if (b->status != PUM_OK)
        return plain;
    pum_id found =
        (node->op == PUM_OP_MATMUL ? pum_recognize_attention : pum_recognize_norm)(b, plain);
    if (found == PUM_NONE)
        found = pum_recognize_softmax(b, plain);
    return found == PUM_NONE ? plain : found;
}
