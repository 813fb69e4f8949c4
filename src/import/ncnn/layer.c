// What the layers share while they emit: access to operands and weights, and ncnn's axes.
#include "import/ncnn/layer.h"

#include <string.h>

pum_id pum_ncnn_input(ncnn_call *call, int index)
{
    if (index >= 0 && index < call->layer->input_count && call->inputs[index] != PUM_NONE)
        return call->inputs[index];
    return pum_build_fail(call->b, PUM_BAD_MODEL, "its parameters ask for more than %d inputs",
                          call->layer->input_count);
}

void pum_ncnn_output(ncnn_call *call, int index, pum_id value)
{
    if (index < call->layer->output_count)
        call->outputs[index] = value;
}

pum_id pum_ncnn_host(ncnn_call *call, pum_host_attrs host, const pum_shape *outputs, int count)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    pum_tensor *tensors = PUM_NEW(&b->graph->arena, pum_tensor, count);
    if (!tensors)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    for (int i = 0; i < count; i++)
        tensors[i] = pum_tensor_of_shape(PUM_FLOAT32, &outputs[i], NULL);
    for (int i = 0; i < layer->input_count; i++)
        if (pum_build_value(b, call->inputs[i]).dtype != PUM_FLOAT32)
            return pum_build_fail(b, PUM_BAD_INPUT, "it takes only float32");

    host.type = layer->type_name;
    host.context = layer;
    host.outputs = tensors;
    host.output_count = count;
    return pum_build_node(b, PUM_OP_HOST, call->inputs, layer->input_count,
                          &(pum_attrs){.host = host});
}

// Axes --------------------------------------------------------------------------------------------

static const char *const axis_names[NCNN_MAX_RANK + 1] = {"", "w", "hw", "chw", "cdhw"};

bool pum_ncnn_has_rank(ncnn_call *call, int rank)
{
    if (call->shape.rank != rank)
        pum_build_fail(call->b, PUM_BAD_INPUT, "it takes a tensor of rank %d (%s), not %s", rank,
                       axis_names[rank], pum_shape_format(&call->shape).text);
    return call->b->status == PUM_OK;
}

int pum_ncnn_axis(ncnn_call *call, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    pum_build_fail(call->b, PUM_BAD_INPUT, "a tensor of rank %d has no axis %" PRId64, rank, axis);
    return 0;
}

pum_axes pum_ncnn_axes(ncnn_call *call, ncnn_param list, int rank)
{
    pum_axes axes = 0;
    for (int i = 0; i < list.count; i++)
        axes |= 1u << pum_ncnn_axis(call, list.items[i].i, rank);
    return axes;
}

int pum_ncnn_main_axis(ncnn_call *call, int id)
{
    int rank = call->shape.rank;
    return rank == 1 ? 0 : pum_ncnn_axis(call, param_int(call->layer, id, 0), rank);
}

int64_t pum_ncnn_extent(const pum_shape *shape, char name)
{
    const char *names = axis_names[shape->rank], *found = strchr(names, name);
    return found ? shape->dims[found - names] : 1;
}

pum_shape pum_ncnn_named_shape(const pum_shape *shape, int rank)
{
    pum_shape named = {rank};
    for (int axis = 0; axis < rank; axis++)
        named.dims[axis] = pum_ncnn_extent(shape, axis_names[rank][axis]);
    return named;
}

pum_shape pum_ncnn_widen(const pum_shape *shape, int rank)
{
    return pum_ncnn_named_shape(shape, (int)pum_max(rank, shape->rank));
}

int64_t pum_ncnn_axis_param(const ncnn_layer *layer, const int ids[4], int rank, int axis)
{
    return param_int(layer, ids[rank == 3 && axis == 0 ? 3 : rank - 1 - axis], 0);
}

pum_shape pum_ncnn_shape_param(const ncnn_layer *layer, const int ids[4], int64_t absent)
{
    int64_t w = param_int(layer, ids[0], absent), h = param_int(layer, ids[1], absent);
    int64_t d = param_int(layer, ids[2], absent), c = param_int(layer, ids[3], absent);
    return w == absent   ? (pum_shape){0}
           : h == absent ? PUM_SHAPE(w)
           : c == absent ? PUM_SHAPE(h, w)
           : d == absent ? PUM_SHAPE(c, h, w)
                         : PUM_SHAPE(c, d, h, w);
}

// Weights -----------------------------------------------------------------------------------------

pum_id pum_ncnn_weights(ncnn_call *call, int slot, pum_shape shape)
{
    const ncnn_buffer *buffer = &call->layer->buffers[slot];
    if (!pum_shape_is_valid(&shape) || pum_shape_count(&shape) != buffer->count)
        return pum_build_fail(call->b, PUM_BAD_MODEL, "its %" PRId64 " weights do not make %s",
                              buffer->count, pum_shape_format(&shape).text);
    return pum_build_constant(call->b, buffer->dtype, shape, buffer->data);
}

pum_id pum_ncnn_vector(ncnn_call *call, int slot)
{
    pum_id vector = pum_ncnn_weights(call, slot, PUM_SHAPE(call->layer->buffers[slot].count));
    return pum_build_cast(call->b, vector, PUM_FLOAT32);
}

pum_id pum_ncnn_along(ncnn_call *call, pum_id vector, pum_id x, int axis)
{
    pum_shape shape = pum_build_shape(call->b, x), column = {.rank = shape.rank - axis};
    int64_t count = count_of(call->b, vector);
    if (column.rank <= 0 || (count != 1 && count != shape.dims[axis]))
        return pum_build_fail(call->b, PUM_BAD_INPUT,
                              "it is made for %" PRId64 " channels, but gets %" PRId64, count,
                              shape.dims[axis]);
    for (int i = 0; i < column.rank; i++)
        column.dims[i] = i == 0 ? count : 1;
    return pum_build_reshape(call->b, vector, column);
}

pum_id pum_ncnn_apply(ncnn_call *call, pum_function_id function, pum_id x, int slot, int axis)
{
    if (call->layer->buffers[slot].count == 0)
        return x;
    pum_id operand = pum_ncnn_along(call, pum_ncnn_vector(call, slot), x, axis);
    return pum_build_binary(call->b, function, x, operand);
}
