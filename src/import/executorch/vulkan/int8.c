// The Vulkan back end's ops on int8 activations. Products multiply whole numbers and scale their
// sums, which are exact up to 2^24. The other ops dequantise their inputs and quantise the result.
#include "base/numbers.h"
#include "import/executorch/quantize.h"

#include <inttypes.h>
#include <string.h>

// Products start with these arguments. The sums of the weights are not needed.
enum { INPUT, INPUT_LEVELS, WEIGHTS = 3, WEIGHT_SCALES = 5, OUTPUT_LEVELS, BIAS = 8 };

pum_id pum_et_padded_channels(et_call *call, pum_id y, int index, int axis)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, y);
    axis = pum_et_axis(call, axis, shape.rank);
    pum_id x = pum_spell_flat(b, pum_et_tensor_as(call, index, PUM_FLOAT32));
    x = pum_build_slice(b, x, 0, 0, shape.dims[axis], 1);
    for (int inner = axis + 1; inner < shape.rank; inner++)
        x = pum_spell_unsqueeze(b, x, 1);
    return x;
}

pum_id pum_et_add_padded_bias(et_call *call, pum_id y, int index, int axis)
{
    return pum_et_has(call, index) ? add(call->b, y, pum_et_padded_channels(call, y, index, axis))
                                   : y;
}

static pum_id dequantized(et_call *call, int index, int levels)
{
    return pum_et_real_values(call->b, pum_et_stored(call, index),
                              pum_et_tensor_levels(call, levels));
}

static void return_quantized(et_call *call, pum_id y, int levels)
{
    pum_et_return(call, 0, pum_et_nearest_levels(call->b, y, pum_et_tensor_levels(call, levels)));
}

static pum_id centred_input(et_call *call)
{
    pum_id x = pum_et_whole(call->b, pum_et_stored(call, INPUT));
    return subtract(call->b, x, pum_et_tensor_levels(call, INPUT_LEVELS).zero);
}

// From a product's sums, whose channels lie along `axis`, to real numbers.
static pum_id rescale(et_call *call, pum_id sums, int axis, int bias)
{
    pum_id scales = pum_et_padded_channels(call, sums, WEIGHT_SCALES, axis);
    scales = multiply(call->b, scales, pum_et_tensor_levels(call, INPUT_LEVELS).scale);
    return pum_et_add_padded_bias(call, multiply(call->b, sums, scales), bias, axis);
}

static void finish_product(et_call *call, pum_id sums, int axis, int activation)
{
    pum_id y = rescale(call, sums, axis, BIAS);
    const char *name = pum_et_string(call, activation, "none");
    if (strcmp(name, "relu") == 0)
        y = pum_build_with_scalar(call->b, PUM_FN_MAX, y, 0);
    else if (strcmp(name, "none") != 0)
        pum_build_fail(call->b, PUM_UNSUPPORTED, "the activation '%s' is not supported", name);
    return_quantized(call, y, OUTPUT_LEVELS);
}

// Matrix products ---------------------------------------------------------------------------------

static void emit_linear(et_call *call)
{
    pum_id x = centred_input(call);
    finish_product(call, pum_et_product(call->b, x, pum_et_stored(call, WEIGHTS)), -1, BIAS + 1);
}

// To real numbers, from an input that may or may not have been quantised yet. The bias stands where
// others have the output's scale.
static void emit_real_linear(et_call *call)
{
    pum_builder *b = call->b;
    et_levels levels = pum_et_tensor_levels(call, INPUT_LEVELS);
    pum_id x = pum_et_dtype(call, INPUT) == PUM_INT8
                   ? pum_et_whole(b, pum_et_stored(call, INPUT))
                   : pum_et_nearest_levels(b, pum_et_tensor_as(call, INPUT, PUM_FLOAT32), levels);
    pum_id sums = pum_et_product(b, subtract(b, x, levels.zero), pum_et_stored(call, WEIGHTS));
    pum_et_return(call, 0, rescale(call, sums, -1, OUTPUT_LEVELS));
}

// Convolutions ------------------------------------------------------------------------------------

enum { ORDINARY, DEPTHWISE, TRANSPOSED };

// A list of one serves both axes.
static int64_t along(et_call *call, int index, int axis)
{
    et_ints list = pum_et_ints(call, index);
    int64_t number = list.count == 1 || list.count == 2 ? list.items[axis % list.count] : -1;
    bool fits = pum_et_require(call, number >= 0 && number <= INT32_MAX,
                               "argument %d must hold one or two sizes", index);
    return fits ? number : 0;
}

// As [O, C / groups, rows, columns]. A depthwise one has them as [rows, columns, O], and the others
// as a padded row for each output channel, with the input channel innermost.
static pum_id filters(et_call *call, const pum_conv_attrs *conv)
{
    pum_builder *b = call->b;
    pum_id weights = pum_et_stored(call, WEIGHTS);
    pum_shape shape = PUM_SHAPE(pum_build_shape(b, weights).dims[0], conv->window[0].size,
                                conv->window[1].size, pum_et_shape(call, INPUT).dims[1]);
    if (!pum_et_require(call, conv->groups > 0 && pum_shape_is_valid(&shape),
                        "the kernel's size or the number of groups is out of range"))
        return weights;
    if (call->variant == DEPTHWISE) {
        weights =
            pum_build_reshape(b, weights, PUM_SHAPE(1, shape.dims[1], shape.dims[2], conv->groups));
        return pum_build_permute(b, weights, (int[PUM_MAX_RANK]){3, 0, 1, 2});
    }
    shape.dims[3] /= conv->groups;
    weights = pum_build_slice(b, weights, 1, 0, pum_shape_product(&shape, 1, 4), 1);
    return pum_build_permute(b, pum_build_reshape(b, weights, shape),
                             (int[PUM_MAX_RANK]){0, 3, 1, 2});
}

static void emit_convolution(et_call *call)
{
    enum { KERNEL = BIAS + 1, STRIDE, PADDING, OUTPUT_PADDING };
    pum_conv_attrs conv = {.transposed = call->variant == TRANSPOSED};
    int dilation = OUTPUT_PADDING + conv.transposed;
    conv.groups = pum_et_int(call, dilation + 1, 1);
    for (int axis = 0; axis < 2; axis++) {
        pum_window *window = &conv.window[axis];
        *window = (pum_window){along(call, KERNEL, axis), along(call, STRIDE, axis),
                               along(call, dilation, axis), along(call, PADDING, axis)};
        window->after = window->before - (conv.transposed ? along(call, OUTPUT_PADDING, axis) : 0);
    }
    pum_id x = centred_input(call);
    finish_product(call, pum_build_conv(call->b, x, filters(call, &conv), &conv), 1, dilation + 2);
}

// The other ops -----------------------------------------------------------------------------------

static void emit_add(et_call *call)
{
    pum_id x = dequantized(call, 0, 2), y = dequantized(call, 1, 4);
    y = affine(call->b, y, (float)pum_et_double(call, 8, 1), 0);
    return_quantized(call, add(call->b, x, y), 6);
}

static void emit_relu(et_call *call)
{
    pum_id x = dequantized(call, 0, 1);
    return_quantized(call, pum_build_with_scalar(call->b, PUM_FN_MAX, x, 0), 3);
}

// This one is given the reciprocal of the output's scale.
static void emit_pixel_shuffle(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    int64_t factor = pum_et_int(call, 5, 1);
    if (!pum_et_require(call, shape.rank == 4 && factor > 0 && factor <= shape.dims[1],
                        "shape %s cannot be shuffled by %" PRId64, pum_shape_format(&shape).text,
                        factor))
        return;
    int64_t images = shape.dims[0], channels = shape.dims[1] / factor / factor;
    int64_t rows = shape.dims[2], columns = shape.dims[3];
    pum_id x = dequantized(call, 0, 1);
    x = pum_build_reshape(b, x, PUM_SHAPE(images, channels, factor, factor, rows, columns));
    x = pum_build_permute(b, x, (int[PUM_MAX_RANK]){0, 1, 4, 2, 5, 3});
    x = pum_build_reshape(b, x, PUM_SHAPE(images, channels, rows * factor, columns * factor));

    et_levels levels = pum_et_tensor_levels(call, 3);
    x = multiply(b, x, levels.scale);
    levels.scale = pum_build_scalar(b, 1);
    pum_et_return(call, 0, pum_et_nearest_levels(b, x, levels));
}

const et_op pum_et_vulkan_int8_ops[] = {
    {"et_vk.linear_q8ta_q8csw", emit_real_linear, 6},
    {"et_vk.q8ta_linear", emit_linear, 8},
    {"et_vk.q8ta_linear_gemv", emit_linear, 8},
    {"et_vk.q8ta_conv2d", emit_convolution, 14, ORDINARY},
    {"et_vk.q8ta_conv2d_pw", emit_convolution, 14, ORDINARY},
    {"et_vk.q8ta_conv2d_dw", emit_convolution, 14, DEPTHWISE},
    {"et_vk.q8ta_conv2d_transposed", emit_convolution, 15, TRANSPOSED},
    {"et_vk.q8ta_add", emit_add, 8},
    {"et_vk.q8ta_relu", emit_relu, 5},
    {"et_vk.q8ta_pixel_shuffle", emit_pixel_shuffle, 6},
    {0},
};
