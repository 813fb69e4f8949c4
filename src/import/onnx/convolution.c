// Convolutions: plain, transposed and deformable, and Col2Im, which is a transposed one.
#include "import/onnx/network.h"

#include <string.h>

static pum_id convolve(onnx_call *call, pum_id x, pum_id weights, const onnx_windows *windows,
                       bool transposed)
{
    pum_conv_attrs conv = {.groups = pum_onnx_size(call, "group", 1, 1), .transposed = transposed};
    memcpy(conv.window, windows->axis, sizeof conv.window);
    return pum_build_conv(call->b, x, weights, &conv);
}

static bool read_windows(onnx_call *call, pum_id x, pum_id weights, onnx_windows *out)
{
    pum_shape image = pum_build_shape(call->b, x), kernel = pum_build_shape(call->b, weights);
    return pum_onnx_has_rank(call, weights, image.rank, image.rank, "the weights") &&
           pum_onnx_windows(call, &image, kernel.dims + 2, out);
}

pum_id pum_onnx_convolve(onnx_call *call, pum_id x, pum_id weights)
{
    onnx_windows windows;
    return read_windows(call, x, weights, &windows) ? convolve(call, x, weights, &windows, false)
                                                    : x;
}

// FusedConv has a fourth input, which is added, and an activation.
static void emit_conv(onnx_call *call)
{
    pum_id y = pum_onnx_convolve(call, pum_onnx_input(call, 0), pum_onnx_stored_input(call, 1));
    y = pum_onnx_apply(call, PUM_FN_ADD, pum_onnx_add_bias(call, y, 2), 3);
    if (pum_onnx_has_attribute(call, "activation")) {
        onnx_activation activation =
            pum_onnx_activation(call, pum_onnx_string(call, "activation", ""));
        const float *given;
        int count = pum_onnx_floats(call, "activation_params", &given);
        for (int i = 0; i < count && i < activation.parameter_count; i++)
            activation.parameters[i] = given[i];
        y = pum_onnx_activate(call->b, y, &activation);
    }
    pum_onnx_result(call, y);
}

// Chooses how much of the full result is cropped. A result that must grow does so at its end.
static bool choose_cropping(onnx_call *call, const pum_shape *image, onnx_windows *windows)
{
    int64_t extra[PUM_MAX_SPATIAL] = {0}, sizes[PUM_MAX_SPATIAL] = {0};
    onnx_ints wanted = pum_onnx_ints(call, "output_shape");
    if (wanted.count == image->rank)
        wanted = (onnx_ints){wanted.items + 2, windows->rank};
    if (!pum_onnx_sizes(call, wanted, "output_shape", windows->rank, 1, sizes) ||
        !pum_onnx_sizes(call, pum_onnx_ints(call, "output_padding"), "output_padding",
                        windows->rank, 0, extra))
        return false;
    for (int i = 0; i < windows->rank; i++) {
        pum_window *window = &windows->axis[i];
        int64_t input = image->dims[2 + i];
        int64_t full = (input - 1) * window->stride + pum_window_span(window) + extra[i];
        if (wanted.count > 0 || windows->padding >= ONNX_PAD_SAME_UPPER) {
            int64_t total = full - (wanted.count > 0 ? sizes[i] : input * window->stride);
            share_padding(window, pum_max(total, 0), windows->padding != ONNX_PAD_SAME_UPPER);
            window->after += wanted.count > 0 ? pum_min(total, 0) : 0;
        }
        window->after -= extra[i];
    }
    return true;
}

static void emit_transposed(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0), weights = pum_onnx_stored_input(call, 1);
    pum_shape image = pum_onnx_shape(call, 0);
    onnx_windows windows;
    if (!read_windows(call, x, weights, &windows) || !choose_cropping(call, &image, &windows))
        return;
    weights = pum_image_output_major(call->b, weights, pum_onnx_size(call, "group", 1, 1));
    pum_onnx_result(call, pum_onnx_add_bias(call, convolve(call, x, weights, &windows, true), 2));
}

// Splits the channels of an image into `groups` images.
static pum_id groups_as_batch(onnx_call *call, int index, int64_t groups)
{
    pum_id x = pum_onnx_input(call, index);
    pum_shape shape = pum_build_shape(call->b, x);
    if (shape.rank != 4 || shape.dims[1] % groups != 0)
        return pum_build_fail(call->b, PUM_BAD_INPUT,
                              "input %d of shape %s does not split into %" PRId64 " groups", index,
                              pum_shape_format(&shape).text, groups);
    shape.dims[0] *= groups;
    shape.dims[1] /= groups;
    return pum_build_reshape(call->b, x, shape);
}

// Samples the image at every shifted tap; what remains is a 1x1 convolution over all the samples.
static void emit_deformable(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id weights = pum_onnx_stored_input(call, 1);
    pum_shape image = pum_onnx_shape(call, 0), kernel = pum_onnx_shape(call, 1);
    pum_onnx_refuse_if(call, image.rank != 4, "a deformable window that is not over 2 axes");
    int64_t groups = pum_onnx_size(call, "offset_group", 1, 1);
    pum_id x = groups_as_batch(call, 0, groups), offsets = groups_as_batch(call, 2, groups);
    onnx_windows windows;
    if (!read_windows(call, x, weights, &windows))
        return;

    pum_id samples = pum_image_deformed_taps(b, x, offsets, windows.axis);
    if (pum_onnx_has_input(call, 4))
        samples = multiply(b, samples, pum_spell_unsqueeze(b, groups_as_batch(call, 4, groups), 1));
    pum_shape taps = pum_build_shape(b, samples);
    samples = pum_build_reshape(
        b, samples,
        PUM_SHAPE(image.dims[0], image.dims[1] * taps.dims[2], taps.dims[3], taps.dims[4]));
    weights = pum_build_reshape(b, weights,
                                PUM_SHAPE(kernel.dims[0], pum_shape_product(&kernel, 1, 4), 1, 1));
    windows.axis[0] = windows.axis[1] = (pum_window){1, 1, 1};
    pum_id y = convolve(call, samples, weights, &windows, false);
    pum_onnx_result(call, pum_onnx_add_bias(call, y, 3));
}

static void emit_col2im(onnx_call *call)
{
    pum_id x = pum_onnx_real(call, 0);
    onnx_ints wanted, block;
    if (!pum_onnx_ints_operand(call, 1, NULL, &wanted) ||
        !pum_onnx_ints_operand(call, 2, NULL, &block) ||
        !pum_onnx_has_rank(call, x, 3, 3, "the input") ||
        !pum_onnx_require(call, block.count == wanted.count,
                          "a block of %d axes does not suit an image of %d", block.count,
                          wanted.count))
        return;
    pum_shape columns = pum_onnx_shape(call, 0), sizes = {wanted.count};
    pum_shape image = {(int)pum_min(2 + (int64_t)sizes.rank, PUM_MAX_RANK), {columns.dims[0]}};
    onnx_windows windows;
    if (!pum_onnx_windows(call, &image, block.items, &windows) ||
        !pum_onnx_sizes(call, wanted, "image_shape", sizes.rank, 1, sizes.dims))
        return;

    image.dims[1] = columns.dims[1];
    for (int i = 0; i < sizes.rank; i++) {
        image.dims[1] /= windows.axis[i].size;
        image.dims[2 + i] = sizes.dims[i];
    }
    x = pum_image_from_columns(call->b, x, image.dims[0] * image.dims[1], windows.axis, &sizes);
    x = pum_build_cast(call->b, x, pum_onnx_working_dtype(call, pum_onnx_type(call, 0)));
    pum_onnx_result(call, pum_build_reshape(call->b, x, image));
}

const onnx_op pum_onnx_convolution_ops[] = {
    {"Conv", emit_conv, 2, 0, CONV_ATTRIBUTES},
    {"ConvTranspose", emit_transposed, 2, 0, CONV_ATTRIBUTES " output_padding output_shape"},
    {"DeformConv", emit_deformable, 3, 0, "dilations group kernel_shape offset_group pads strides"},
    {"Col2Im", emit_col2im, 3, 0, "dilations pads strides"},
    {"com.microsoft.FusedConv", emit_conv, 2, 0, CONV_ATTRIBUTES " activation activation_params"},
    {0},
};
