// Pooling in windows and over whole images, and its way back.
#include "import/onnx/network.h"

#include <string.h>

#define POOL_ATTRIBUTES WINDOW_ATTRIBUTES " ceil_mode"

static pum_id pool(onnx_call *call, pum_id x, pum_pool_attrs attrs)
{
    pum_shape image = pum_build_shape(call->b, x);
    onnx_windows windows;
    if (!pum_onnx_windows(call, &image, NULL, &windows))
        return x;
    memcpy(attrs.window, windows.axis, sizeof attrs.window);
    return pum_image_pool(call->b, x, attrs, pum_onnx_int(call, "ceil_mode", 0) != 0);
}

// A mean that counts every tap, even in the overhang, times their number.
static pum_id sum_windows(onnx_call *call, pum_id x)
{
    pum_shape image = pum_build_shape(call->b, x);
    onnx_windows windows;
    if (!pum_onnx_windows(call, &image, NULL, &windows))
        return x;
    pum_pool_attrs attrs = {PUM_REDUCE_MEAN, .count_padding = true};
    float taps = 1;
    for (int i = 0; i < windows.rank; i++) {
        attrs.window[i] = windows.axis[i];
        if (pum_onnx_int(call, "ceil_mode", 0) != 0)
            attrs.window[i].after += window_overhang(&windows.axis[i], image.dims[2 + i]);
        taps *= (float)windows.axis[i].size;
    }
    return affine(call->b, pum_build_pool(call->b, x, &attrs), taps, 0);
}

pum_id pum_onnx_average_pool(onnx_call *call, pum_id x)
{
    bool count_padding = pum_onnx_int(call, "count_include_pad", 0) != 0;
    return pool(call, x, (pum_pool_attrs){PUM_REDUCE_MEAN, .count_padding = count_padding});
}

static void emit_average_pool(onnx_call *call)
{
    pum_onnx_result(call, pum_onnx_average_pool(call, pum_onnx_input(call, 0)));
}

pum_id pum_onnx_global_pool(onnx_call *call, pum_id x, pum_reduction kind)
{
    if (!pum_onnx_has_rank(call, x, 2, PUM_MAX_RANK, "the input"))
        return x;
    return pum_build_reduce(call->b, x, kind, axes_from(2, pum_build_shape(call->b, x).rank));
}

static void emit_global_pool(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0);
    pum_onnx_result(call, pum_onnx_global_pool(call, x, (pum_reduction)call->variant));
}

// The variant tells whether it is global.
static void emit_lp_pool(onnx_call *call)
{
    pum_builder *b = call->b;
    float p = (float)pum_onnx_size(call, "p", 2, 1);
    pum_id sum = power(b, pum_build_unary(b, PUM_FN_ABS, pum_onnx_input(call, 0)), p);
    sum = call->variant ? pum_onnx_global_pool(call, sum, PUM_REDUCE_SUM) : sum_windows(call, sum);
    pum_onnx_result(call, power(b, sum, 1 / p));
}

// Maxima and where they are -----------------------------------------------------------------------

// For each row-major position in a plane, the column-major one.
static pum_id column_major_positions(pum_builder *b, const pum_shape *image)
{
    pum_shape reversed = {image->rank - 2};
    int order[PUM_MAX_RANK] = {0};
    for (int axis = 0; axis < reversed.rank; axis++) {
        order[axis] = reversed.rank - 1 - axis;
        reversed.dims[axis] = image->dims[2 + order[axis]];
    }
    pum_id positions = pum_spell_iota(b, pum_shape_count(&reversed), 0, 1);
    positions = pum_build_permute(b, pum_build_reshape(b, positions, reversed), order);
    return pum_spell_flat(b, positions);
}

// The position in x of the first maximum of each window.
static pum_id find_maxima(onnx_call *call, pum_id x, const pum_window *window, pum_shape result)
{
    pum_builder *b = call->b;
    pum_shape image = pum_build_shape(b, x);
    int64_t area = pum_shape_product(&image, 2, image.rank);
    pum_id found = pum_image_find_maxima(b, x, window, result);
    if (pum_onnx_int(call, "storage_order", 0) != 0)
        found = pum_spell_gather(b, column_major_positions(b, &image), found, 0);
    pum_id plane = pum_spell_iota(b, pum_shape_product(&image, 0, 2), 0, 2);
    found =
        add(b, pum_spell_matrix(b, found, 2), pum_spell_with(b, PUM_FN_MUL, plane, (double)area));
    return pum_build_reshape(b, found, result);
}

static void emit_max_pool(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_real(call, 0), y = pool(call, x, (pum_pool_attrs){PUM_REDUCE_MAX});
    pum_dtype dtype = pum_onnx_working_dtype(call, pum_onnx_type(call, 0));
    pum_onnx_result(call, pum_build_cast(b, y, dtype));
    pum_shape image = pum_build_shape(b, x);
    onnx_windows windows;
    if (pum_onnx_wants_output(call, 1) && pum_onnx_windows(call, &image, NULL, &windows))
        pum_onnx_output(call, 1, find_maxima(call, x, windows.axis, pum_build_shape(b, y)),
                        ONNX_INT64);
}

static pum_status run_unpool(const pum_host_call *call, pum_error *error)
{
    const float *values = call->inputs[0].data;
    const int32_t *positions = call->inputs[1].data;
    float *out = call->output_data[0];
    pum_shape from = pum_shape_of_tensor(&call->inputs[0]);
    pum_shape to = pum_shape_of_tensor(&call->outputs[0]);
    for (int64_t i = 0, count = pum_shape_count(&from), room = pum_shape_count(&to); i < count;
         i++) {
        if (positions[i] < 0 || positions[i] >= room)
            return pum_fail(error, PUM_BAD_INPUT, "index %d lies outside a result of shape %s",
                            (int)positions[i], pum_shape_format(&to).text);
        out[positions[i]] = values[i];
    }
    return PUM_OK;
}

static void emit_unpool(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_shape image = pum_onnx_shape(call, 0), shape = image, given;
    onnx_windows windows;
    onnx_ints wanted;
    if (!pum_onnx_windows(call, &image, NULL, &windows) ||
        !pum_onnx_ints_operand(call, 2, NULL, &wanted) || !pum_onnx_shape_of(call, wanted, &given))
        return;
    for (int i = 0; i < windows.rank; i++) {
        const pum_window *window = &windows.axis[i];
        shape.dims[2 + i] = (image.dims[2 + i] - 1) * window->stride + window->size -
                            window->before - window->after;
    }
    // ONNX's reference and ONNX Runtime disagree on which of the two shapes the indices are for.
    pum_onnx_refuse_if(call, wanted.count > 0 && !pum_shape_equal(&given, &shape),
                       "an output_shape other than that which the windows give");

    pum_id operands[2] = {pum_onnx_real(call, 0)};
    operands[1] = pum_build_cast(b, pum_onnx_input(call, 1), PUM_INT32);
    operands[1] = pum_build_reshape(b, operands[1], image);
    pum_host_attrs host = {.run = run_unpool};
    pum_onnx_result(call, pum_onnx_host(call, host, operands, 2, PUM_FLOAT32, shape));
}

const onnx_op pum_onnx_pooling_ops[] = {
    {"AveragePool", emit_average_pool, 1, 0, POOL_ATTRIBUTES " count_include_pad"},
    {"MaxPool", emit_max_pool, 1, 0, POOL_ATTRIBUTES " storage_order"},
    {"LpPool", emit_lp_pool, 1, false, POOL_ATTRIBUTES " p"},
    {"GlobalAveragePool", emit_global_pool, 1, PUM_REDUCE_MEAN, ""},
    {"GlobalMaxPool", emit_global_pool, 1, PUM_REDUCE_MAX, ""},
    {"GlobalLpPool", emit_lp_pool, 1, true, "p"},
    {"MaxUnpool", emit_unpool, 2, 0, "kernel_shape pads strides"},
    {0},
};
