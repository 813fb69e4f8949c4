#include "import/packed.h"

#include "import/formulas.h"
#include "import/spell.h"

#define OPERANDS 3

// A copy of the node that expands `x`, if there is one.
static bool match_packed(const pum_builder *b, pum_id x, pum_node *out)
{
    pum_id producer = b->graph->values[x].producer;
    if (producer == PUM_NONE)
        return false;
    *out = b->graph->nodes[producer];
    return out->op == PUM_OP_DEQUANTIZE;
}

// All do but a zero point that the rows share.
static bool has_rows(const pum_builder *b, pum_id operand)
{
    return pum_build_shape(b, operand).rank > 0;
}

pum_id pum_slice_packed(pum_builder *b, const pum_node *slice)
{
    const pum_slice_attrs *part = &slice->attrs.slice;
    pum_node packed;
    if (!match_packed(b, slice->inputs[0], &packed) || part->start[1] != 0 || part->step[1] != 1)
        return PUM_NONE;
    pum_id operands[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        pum_id x = packed.inputs[i];
        operands[i] = has_rows(b, x) ? pum_build_slice(b, x, 0, part->start[0], part->shape.dims[0],
                                                       part->step[0])
                                     : x;
    }
    packed.attrs.dequantize.columns = part->shape.dims[1];
    return pum_build_node(b, PUM_OP_DEQUANTIZE, operands, OPERANDS, &packed.attrs);
}

pum_id pum_gather_packed(pum_builder *b, const pum_node *gather, pum_shape result)
{
    pum_node packed;
    if (!match_packed(b, gather->inputs[0], &packed) || gather->attrs.axis != 0)
        return PUM_NONE;
    pum_id rows = gather->inputs[1], operands[OPERANDS];
    rows = pum_build_reshape(b, rows, PUM_SHAPE(count_of(b, rows)));
    for (int i = 0; i < OPERANDS; i++) {
        pum_id x = packed.inputs[i];
        operands[i] = has_rows(b, x) ? pum_spell_take(b, x, rows, 0) : x;
    }
    pum_id chosen = pum_build_node(b, PUM_OP_DEQUANTIZE, operands, OPERANDS, &packed.attrs);
    return pum_build_reshape(b, chosen, result);
}

bool pum_packed_alike(const pum_graph *graph, const pum_node *x, const pum_node *y)
{
    const pum_dequantize_attrs *a = &x->attrs.dequantize, *b = &y->attrs.dequantize;
    bool alike = a->bits == b->bits && a->high_first == b->high_first && a->columns == b->columns &&
                 a->group == b->group;
    for (int i = 0; alike && i < OPERANDS; i++) {
        const pum_value *p = pum_node_input(graph, x, i), *q = pum_node_input(graph, y, i);
        alike = p->kind == PUM_VALUE_CONSTANT && q->kind == PUM_VALUE_CONSTANT &&
                p->dtype == q->dtype && p->shape.rank == q->shape.rank &&
                (p->shape.rank > 0 ? p->shape.dims[1] == q->shape.dims[1]
                                   : *(const float *)p->data == *(const float *)q->data);
    }
    return alike;
}

pum_id pum_concat_packed(pum_builder *b, const pum_node *concat)
{
    int count = concat->input_count;
    pum_node first, other;
    if (concat->attrs.axis != 0 || !match_packed(b, concat->inputs[0], &first))
        return PUM_NONE;
    pum_id *parts = PUM_NEW(&b->graph->arena, pum_id, OPERANDS * count), operands[OPERANDS];
    if (!parts)
        return PUM_NONE;
    for (int n = 0; n < count; n++) {
        if (!match_packed(b, concat->inputs[n], &other) ||
            !pum_packed_alike(b->graph, &first, &other))
            return PUM_NONE;
        for (int i = 0; i < OPERANDS; i++)
            parts[i * count + n] = other.inputs[i];
    }
    for (int i = 0; i < OPERANDS; i++, parts += count)
        operands[i] = has_rows(b, parts[0]) ? pum_build_concat(b, parts, count, 0) : parts[0];
    return pum_build_node(b, PUM_OP_DEQUANTIZE, operands, OPERANDS, &first.attrs);
}
