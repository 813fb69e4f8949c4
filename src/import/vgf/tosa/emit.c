// Emits a graph segment op by op. Shapes follow from the inputs' alone, and what the file declares
// is only checked against them.
#include "import/vgf/tosa/op.h"

#include <inttypes.h>

// Operands ----------------------------------------------------------------------------------------

tosa_numbers pum_tosa_numbers(tosa_call *call, pum_id x, int count, const char *role)
{
    pum_builder *b = call->b;
    tosa_numbers numbers = {0};
    pum_shape shape = pum_build_shape(b, x);
    const int32_t *known = pum_spell_known(b, pum_build_cast(b, x, PUM_INT32));
    if (!known) {
        pum_build_fail(b, PUM_UNSUPPORTED, "%s must be constant", role);
        return numbers;
    }
    // A list of 64-bit numbers has their upper words too.
    int64_t step = shape.rank == 2 && shape.dims[1] == 2 ? 2 : 1;
    if (pum_tosa_require(call, pum_shape_count(&shape) == count * step,
                         "%s must be %d numbers, not %" PRId64, role, count,
                         pum_shape_count(&shape)))
        for (int i = 0; i < count; i++)
            numbers.at[i] = known[i * step];
    return numbers;
}

int64_t pum_tosa_number(tosa_call *call, pum_id x, const char *role)
{
    return pum_tosa_numbers(call, x, 1, role).at[0];
}

int pum_tosa_axis(tosa_call *call)
{
    int64_t axis = pum_tosa_number(call, call->attributes[0], "the axis");
    bool ok = pum_tosa_require(call, axis >= 0 && axis < call->shape.rank,
                               "shape %s has no axis %" PRId64, pum_shape_format(&call->shape).text,
                               axis);
    return ok ? (int)axis : 0;
}

bool pum_tosa_ignores_nans(tosa_call *call)
{
    enum { PROPAGATE = 1, IGNORE };
    pum_id mode = call->attributes[call->node->op->attribute_count - 1];
    return pum_dtype_is_float(call->dtype) && pum_tosa_number(call, mode, "nan_mode") == IGNORE;
}

pum_dtype pum_tosa_dtype(const tosa_call *call, int input)
{
    return call->tensors[call->node->operands[call->node->op->attribute_count + input]].dtype;
}

int64_t pum_tosa_zero_point(tosa_call *call, int input)
{
    return is_whole(pum_tosa_dtype(call, input))
               ? pum_tosa_number(call, call->in[input], "a zero point")
               : 0;
}

bool pum_tosa_require_rank(tosa_call *call, int input, int rank)
{
    pum_shape shape = pum_build_shape(call->b, call->in[input]);
    return pum_tosa_require(call, shape.rank == rank,
                            "tensor %d must have %d axes, but has shape %s", input, rank,
                            pum_shape_format(&shape).text);
}

// Tensors -----------------------------------------------------------------------------------------

static pum_id make_constant(pum_builder *b, const tosa_tensor *tensor)
{
    if (!tensor->uniform)
        return pum_vgf_borrow(b, tensor->dtype, tensor->shape, tensor->data);
    pum_shape shape = tensor->shape;
    if (tensor->dtype == TOSA_INT48)
        shape.dims[shape.rank++] = 2;
    return pum_build_broadcast(b, pum_vgf_borrow(b, tensor->dtype, (pum_shape){0}, tensor->data),
                               shape);
}

// SPIR-V has no tensors without axes, so those are declared with one.
static pum_id conform(pum_builder *b, pum_id x, const tosa_tensor *declared)
{
    if (!pum_dtype_is_float(declared->dtype))
        x = pum_build_cast(b, x, pum_dtype_carrier(declared->dtype));
    if (pum_build_shape(b, x).rank == 0 && declared->shape.rank == 1)
        x = pum_spell_flat(b, x);
    pum_shape shape = pum_build_shape(b, x);
    shape.rank -= declared->dtype == TOSA_INT48;
    if (b->status == PUM_OK && declared->shape.rank >= 0 &&
        !pum_vgf_shape_fits(&shape, &declared->shape))
        pum_build_fail(b, PUM_BAD_INPUT, "it has the shape %s, but is declared with %s",
                       pum_shape_format(&shape).text, pum_shape_format(&declared->shape).text);
    return x;
}

// Nodes -------------------------------------------------------------------------------------------

typedef struct lifter {
    vgf_emitter *e;
    const tosa_graph *graph;
    pum_id *values;  // For each tensor.
    int first_value;
    bool fed;  // An inner value is, so that equal nodes may no longer have equal results.
} lifter;

static pum_id value_of(lifter *l, int tensor)
{
    if (l->values[tensor] == PUM_NONE && l->graph->tensors[tensor].data)
        l->values[tensor] = make_constant(l->e->b, &l->graph->tensors[tensor]);
    return l->values[tensor];
}

static void call_op(lifter *l, const tosa_node *node, pum_id *results)
{
    pum_builder *b = l->e->b;
    const tosa_op *op = node->op;
    pum_id *operands = pum_build_alloc(b, &l->e->scratch, node->operand_count, sizeof *operands);
    if (!operands)
        return;
    for (int i = 0; i < node->operand_count; i++)
        if ((operands[i] = value_of(l, node->operands[i])) == PUM_NONE)
            return;
    tosa_call call = {
        .b = b,
        .tensors = l->graph->tensors,
        .node = node,
        .attributes = operands,
        .in = operands + op->attribute_count,
        .in_count = node->operand_count - op->attribute_count,
        .result_dtype = l->graph->tensors[node->result].dtype,
        .shape = pum_build_shape(b, operands[op->attribute_count]),
        .variant = op->variant,
    };
    call.dtype = pum_tosa_dtype(&call, 0);
    results[0] = conform(b, op->emit(&call), &call.tensors[node->result]);
    if (node->result_count == 2)
        results[1] = conform(b, call.second_result, &call.tensors[node->result + 1]);
}

static void emit_node(lifter *l, const tosa_node *node)
{
    pum_builder *b = l->e->b;
    int first = l->first_value + node->first_value;
    pum_id *results = &l->values[node->result], *named = &l->e->named[first];
    b->name = l->e->model->values[first].name;
    if (node->twin == VGF_NONE || l->fed)
        call_op(l, node, results);
    for (int i = 0; i < node->result_count; i++) {
        if (node->twin != VGF_NONE && !l->fed)
            results[i] = l->values[l->graph->nodes[node->twin].result + i];
        if (named[i] != PUM_NONE)
            results[i] = named[i];
    }
    for (int i = 0; i < node->result_count; i++) {
        l->fed |= named[i] != PUM_NONE;
        named[i] = results[i];
    }
    if (b->status != PUM_OK)
        pum_error_prefix(b->error, "op %s: ", b->name);
}

static void take_input(lifter *l, int index)
{
    pum_builder *b = l->e->b;
    const tosa_port *port = &l->graph->inputs[index];
    const tosa_tensor *declared = &l->graph->tensors[port->tensor];
    pum_id x = pum_vgf_read(l->e, port->resource);
    if (x == PUM_NONE || b->status != PUM_OK)
        return;
    x = pum_vgf_convert(b, x, l->e->model->file.resources[port->resource].dtype, declared->dtype);
    l->values[port->tensor] = conform(b, x, declared);
    if (b->status != PUM_OK)
        pum_error_prefix(b->error, "input %d of the graph: ", index);
}

void pum_tosa_emit(vgf_emitter *e, const vgf_step *step)
{
    pum_builder *b = e->b;
    const tosa_graph *graph = step->graph;
    lifter l = {e, graph, pum_build_alloc(b, &e->scratch, graph->tensor_count, sizeof(pum_id)),
                step->first_value};
    if (!l.values)
        return;
    for (int i = 0; i < graph->tensor_count; i++)
        l.values[i] = PUM_NONE;
    for (int i = 0; i < graph->input_count && b->status == PUM_OK; i++)
        if (graph->inputs[i].tensor)
            take_input(&l, i);
    for (int i = 0; i < graph->node_count && b->status == PUM_OK; i++)
        emit_node(&l, &graph->nodes[i]);
    for (int i = 0; i < graph->output_count && b->status == PUM_OK; i++) {
        const tosa_port *port = &graph->outputs[i];
        pum_id y = value_of(&l, port->tensor);
        if (y != PUM_NONE)
            y = pum_vgf_convert(b, y, graph->tensors[port->tensor].dtype,
                                e->model->file.resources[port->resource].dtype);
        pum_vgf_write(e, port->resource, y);
    }
}
