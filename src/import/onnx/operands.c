// Reads and checks the operands of neural-network ops.
#include "import/onnx/network.h"

pum_id pum_onnx_real(onnx_call *call, int index)
{
    return pum_build_cast(call->b, pum_onnx_stored_input(call, index), PUM_FLOAT32);
}

pum_id pum_onnx_apply(onnx_call *call, pum_function_id function, pum_id x, int index)
{
    if (!pum_onnx_has_input(call, index))
        return x;
    pum_id y = pum_build_binary(call->b, function, x, pum_onnx_real(call, index));
    pum_shape shape = pum_build_shape(call->b, x), given = pum_onnx_shape(call, index);
    (void)pum_onnx_require(call, count_of(call->b, y) == pum_shape_count(&shape),
                           "input %d of shape %s does not suit %s", index,
                           pum_shape_format(&given).text, pum_shape_format(&shape).text);
    return pum_build_reshape(call->b, y, shape);
}

pum_id pum_onnx_along(onnx_call *call, pum_id vector, pum_id x, int axis)
{
    pum_shape image = pum_build_shape(call->b, x), shape = {0};
    int64_t count = count_of(call->b, vector);
    if (count == 1)
        return pum_build_reshape(call->b, vector, shape);
    if (axis >= image.rank || count != image.dims[axis])
        return pum_build_fail(call->b, PUM_BAD_INPUT,
                              "%" PRId64 " values do not suit axis %d of shape %s", count, axis,
                              pum_shape_format(&image).text);
    for (; shape.rank < image.rank - axis; shape.rank++)
        shape.dims[shape.rank] = shape.rank == 0 ? count : 1;
    return pum_build_reshape(call->b, vector, shape);
}

pum_id pum_onnx_add_bias(onnx_call *call, pum_id x, int index)
{
    if (!pum_onnx_has_input(call, index))
        return x;
    return add(call->b, x, pum_onnx_along(call, pum_onnx_real(call, index), x, 1));
}

bool pum_onnx_has_rank(onnx_call *call, pum_id x, int least, int most, const char *what)
{
    pum_shape shape = pum_build_shape(call->b, x);
    bool few = shape.rank < least;
    const char *bound = few ? "at least " : "at most ";
    return pum_onnx_require(
        call, !few && shape.rank <= most, "%s must have %s%d axes, not shape %s", what,
        least == most ? "" : bound, few ? least : most, pum_shape_format(&shape).text);
}

int64_t pum_onnx_size(onnx_call *call, const char *name, int64_t fallback, int64_t least)
{
    int64_t given = pum_onnx_int(call, name, fallback), size = 1;
    return pum_onnx_sizes(call, (onnx_ints){&given, 1}, name, 1, least, &size) ? size : 1;
}

void pum_onnx_refuse_if(onnx_call *call, bool condition, const char *what)
{
    if (condition)
        pum_build_fail(call->b, PUM_UNSUPPORTED, "%s is not supported", what);
}
