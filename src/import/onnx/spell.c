#include "import/onnx/spell.h"

#include "base/numbers.h"
#include "import/onnx/model.h"

void pum_onnx_result(onnx_call *call, pum_id id)
{
    pum_onnx_output(call, 0, id, pum_onnx_type(call, 0));
}

int pum_onnx_axis_attribute(onnx_call *call, int64_t fallback)
{
    int64_t axis = pum_onnx_int(call, "axis", fallback);
    return pum_onnx_axis(call, axis, pum_onnx_shape(call, 0).rank);
}

onnx_type pum_onnx_type_attribute(onnx_call *call, const char *name, onnx_type fallback)
{
    return (onnx_type)pum_clamp(pum_onnx_int(call, name, fallback), 0, INT8_MAX);
}

pum_id pum_onnx_wrap(onnx_call *call, pum_id x)
{
    pum_dtype dtype;
    pum_onnx_dtype_of(pum_onnx_type(call, 0), &dtype);
    return pum_spell_wrap(call->b, x, dtype);
}

pum_id pum_onnx_convert(onnx_call *call, pum_id x, onnx_type type)
{
    pum_builder *b = call->b;
    if (onnx_is_4_bit(type))
        return pum_build_fail(b, PUM_UNSUPPORTED, "int4 and uint4 are only for constants");
    pum_dtype dtype;
    if (!pum_onnx_dtype_of(type, &dtype))
        dtype = pum_onnx_working_dtype(call, type);  // Which words the refusal.
    return pum_spell_convert(b, x, dtype);
}

pum_id pum_onnx_host(onnx_call *call, pum_host_attrs host, const pum_id *inputs, int input_count,
                     pum_dtype dtype, pum_shape shape)
{
    host.type = call->type;
    return pum_spell_on_host(call->b, host, inputs, input_count, dtype, shape);
}

bool pum_onnx_number(onnx_call *call, int index, double fallback, double *out)
{
    *out = fallback;
    if (!pum_onnx_has_input(call, index))
        return call->b->status == PUM_OK;
    pum_value value = pum_build_value(call->b, pum_onnx_input(call, index));
    if (!pum_onnx_require(call, pum_shape_count(&value.shape) == 1,
                          "input %d must be one number, not of shape %s", index,
                          pum_shape_format(&value.shape).text))
        return false;
    const void *data = pum_onnx_data(call, index);
    if (!data)
        return false;
    if (value.dtype == PUM_FLOAT32)
        *out = *(const float *)data;
    else
        *out = value.dtype == PUM_INT32 ? *(const int32_t *)data : *(const uint8_t *)data;
    return true;
}

bool pum_onnx_shape_of(onnx_call *call, onnx_ints dims, pum_shape *out)
{
    *out = (pum_shape){0};
    if (dims.count > PUM_MAX_RANK)
        pum_build_fail(call->b, PUM_UNSUPPORTED, "a tensor has at most %d axes, not %d",
                       PUM_MAX_RANK, dims.count);
    for (; out->rank < dims.count && call->b->status == PUM_OK; out->rank++)
        out->dims[out->rank] = dims.items[out->rank];
    return call->b->status == PUM_OK;
}

bool pum_onnx_axes(onnx_call *call, onnx_ints list, int rank, int *out, pum_axes *set)
{
    *set = 0;
    if (rank > PUM_MAX_RANK)
        pum_build_fail(call->b, PUM_UNSUPPORTED, "it needs more than %d axes", PUM_MAX_RANK);
    for (int i = 0; i < list.count; i++) {
        int axis = pum_onnx_axis(call, list.items[i], rank);
        if (call->b->status != PUM_OK ||
            !pum_onnx_require(call, !pum_axes_has(*set, axis), "axis %d is named twice", axis))
            return false;
        *set |= 1U << axis;
        if (out)
            out[i] = axis;
    }
    return call->b->status == PUM_OK;
}
