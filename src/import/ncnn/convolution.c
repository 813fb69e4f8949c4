// Every kind of convolution, and the two layers that move windows without weights. The types differ
// in their number of spatial axes, in having groups, and in being transposed; all store weights as
// [outputs, inputs of a group, kernel...].
#include "import/ncnn/quantization.h"
#include "import/ncnn/window.h"

#include <math.h>
#include <string.h>

// A type's variant is its number of spatial axes, plus these.
enum { RANK_MASK = 3, GROUPED = 4, TRANSPOSED = 8, QUANTIZABLE = 16, DEFORMABLE = 32 };

typedef struct convolution {
    ncnn_windows windows;
    int64_t outputs, groups;
    bool transposed, biased;
    bool dynamic;  // The weights and the bias are inputs.
} convolution;

static convolution describe(const ncnn_layer *layer)
{
    int variant = layer->type->variant, rank = variant & RANK_MASK;
    bool transposed = variant & TRANSPOSED;
    return (convolution){
        .windows = pum_ncnn_windows(layer, NCNN_CONVOLUTION_IDS, rank),
        .outputs = param_size(layer, 0),
        .groups = variant & GROUPED ? param_size(layer, 7) : 1,
        .transposed = transposed,
        .biased = param_flag(layer, 5),
        .dynamic = rank < 3 && !(variant & DEFORMABLE) && param_flag(layer, transposed ? 28 : 19),
    };
}

// Loading -----------------------------------------------------------------------------------------

// Parameter 8 is zero without quantisation. Its last digit says which scales a grouped layer has,
// and 100 is added if the output is int8 too.
static void choose_scales(ncnn_loader *loader, const ncnn_layer *layer, const convolution *conv,
                          ncnn_linear *linear)
{
    int64_t term = param_int(layer, 8, 0);
    if (term == 0)
        return;
    linear->int8_output = term > 100;
    if (!(layer->type->variant & GROUPED))
        linear->scale_count = conv->outputs;
    else if (term == 1 || term == 2 || term == 101 || term == 102)
        linear->scale_count = term % 100 == 1 ? conv->groups : 1;
    else
        pum_ncnn_refuse(loader, PUM_UNSUPPORTED,
                        "its quantisation, 8=%" PRId64 ", is not supported", term);
}

static void load_convolution(ncnn_loader *loader, const ncnn_layer *layer)
{
    convolution conv = describe(layer);
    int64_t taps = pum_ncnn_check_windows(loader, &conv.windows, !conv.dynamic);
    pum_ncnn_check_activation(loader, layer, 9);
    if (layer->type->variant & GROUPED)
        pum_ncnn_size(loader, 7, 1, 1, NCNN_MAX_COUNT);
    if (conv.dynamic)
        return;

    pum_ncnn_size(loader, 0, 0, 1, NCNN_MAX_COUNT);
    pum_ncnn_quotient(loader, 0, conv.groups);
    ncnn_linear linear = {conv.outputs, taps * pum_ncnn_quotient(loader, 6, conv.outputs * taps),
                          conv.biased};
    if (layer->type->variant & QUANTIZABLE)
        choose_scales(loader, layer, &conv, &linear);
    pum_ncnn_load_linear(loader, layer, linear);
}

// The shape of `count` weights for the layer's kernel, given their outermost dimension.
static pum_shape weights_shape(const convolution *conv, int64_t outermost, int64_t count)
{
    pum_shape shape = {conv->windows.rank + 2, {outermost, count / outermost}};
    for (int i = 0; i < conv->windows.rank; i++) {
        shape.dims[2 + i] = conv->windows.axis[i].size;
        shape.dims[1] /= shape.dims[2 + i];
    }
    return shape;
}

static pum_shape expect_convolution(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)output;
    convolution conv = describe(layer);
    pum_shape shape = {input == 0 || !conv.dynamic ? conv.windows.rank + 1 : 0};
    if (input == 0 && !conv.dynamic)
        shape.dims[0] =
            weights_shape(&conv, conv.outputs, param_int(layer, 6, 0)).dims[1] * conv.groups;
    return shape;
}

// Padding -----------------------------------------------------------------------------------------

static bool has_explicit_padding(const ncnn_windows *windows)
{
    for (int i = 0; i < windows->rank; i++)
        if (windows->axis[i].before > 0 || windows->axis[i].after > 0)
            return true;
    return false;
}

// Replaces the markers in the padding by amounts, for a `batched` input.
static void resolve_padding(ncnn_windows *windows, const pum_shape *batched)
{
    if (has_explicit_padding(windows))
        return;
    for (int i = 0; i < windows->rank; i++) {
        pum_window *window = &windows->axis[i];
        if (window->before == NCNN_SAME_UPPER || window->before == NCNN_SAME_LOWER)
            pad_to_same(window, batched->dims[2 + i], window->before == NCNN_SAME_LOWER);
        else
            window->before = window->after = 0;
    }
}

// In a transposed convolution the padding crops the result, after that has been extended at its
// end. Without explicit amounts, a target size decides them.
static void resolve_cropping(const ncnn_layer *layer, ncnn_windows *windows,
                             const pum_shape *batched)
{
    int extension_id = 18, target_id = windows->rank == 3 ? 25 : 20;
    bool explicit = has_explicit_padding(windows);
    for (int i = 0; i < windows->rank; i++) {
        pum_window *window = &windows->axis[i];
        int inner = windows->rank - 1 - i;
        int64_t extension =
            param_int(layer, extension_id + inner, param_int(layer, extension_id, 0));
        int64_t target = param_int(layer, target_id + inner, param_int(layer, target_id, 0));
        int64_t full =
            (batched->dims[2 + i] - 1) * window->stride + pum_window_span(window) + extension;
        if (!explicit)
            share_padding(window, target > 0 ? full - target : 0,
                          window->before == NCNN_SAME_LOWER);
        window->after -= extension;
    }
}

// Does the windows' padding now, so that they need none.
static pum_id pad_ahead(pum_builder *b, pum_id batched, ncnn_windows *windows, float value)
{
    pum_pad_attrs pad = {.value = value};
    for (int i = 0; i < windows->rank; i++) {
        pad.before[2 + i] = windows->axis[i].before;
        pad.after[2 + i] = windows->axis[i].after;
        windows->axis[i].before = windows->axis[i].after = 0;
    }
    return pum_build_pad(b, batched, &pad);
}

// Convolutions ------------------------------------------------------------------------------------

static pum_id convolve(pum_builder *b, pum_id x, pum_id weights, const convolution *conv)
{
    pum_conv_attrs attrs = {.groups = conv->groups, .transposed = conv->transposed};
    memcpy(attrs.window, conv->windows.axis, sizeof attrs.window);
    return pum_build_conv(b, x, weights, &attrs);
}

// Weights that are an input bring the kernel's size, and are input-major if it is transposed.
static pum_id dynamic_weights(ncnn_call *call, convolution *conv)
{
    pum_builder *b = call->b;
    pum_id weights = pum_ncnn_input(call, 1);
    pum_shape given = pum_build_shape(b, weights);
    int rank = conv->windows.rank;
    if (given.rank <= rank || (conv->transposed && given.dims[0] % conv->groups != 0))
        return pum_build_fail(b, PUM_BAD_INPUT, "its weights cannot have the shape %s",
                              pum_shape_format(&given).text);
    for (int i = 0; i < rank; i++)
        conv->windows.axis[i].size = given.dims[given.rank - rank + i];
    pum_shape shape = weights_shape(conv, given.dims[0], pum_shape_count(&given));
    weights = pum_build_reshape(b, weights, shape);
    return conv->transposed ? pum_image_output_major(b, weights, conv->groups) : weights;
}

static pum_id emit_convolution(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    convolution conv = describe(layer);
    ncnn_buffer stored = layer->buffers[LINEAR_WEIGHTS];
    // A vector that fills the channels of a plain 1x1 convolution makes it an inner product.
    if (layer->type->variant == (2 | QUANTIZABLE) && !conv.dynamic && call->shape.rank == 1 &&
        conv.windows.axis[0].size * conv.windows.axis[1].size == 1 &&
        call->shape.dims[0] * conv.outputs == stored.count)
        return pum_ncnn_inner_product(call);

    pum_id weights = conv.dynamic
                         ? dynamic_weights(call, &conv)
                         : pum_ncnn_weights(call, LINEAR_WEIGHTS,
                                            weights_shape(&conv, conv.outputs, stored.count));
    pum_shape shape;
    pum_id x = pum_ncnn_linear_input(call, pum_ncnn_batched_input(call, conv.windows.rank, &shape));
    if (b->status != PUM_OK)
        return x;
    if (conv.transposed) {
        resolve_cropping(layer, &conv.windows, &shape);
    } else {
        resolve_padding(&conv.windows, &shape);
        float value = param_float(layer, 18, 0);
        if (value != 0)
            x = pad_ahead(b, x, &conv.windows, stored.dtype == PUM_INT8 ? truncf(value) : value);
    }

    pum_id y = convolve(b, x, weights, &conv);
    if (conv.dynamic && conv.biased)
        y = add(b, y, pum_ncnn_along(call, pum_ncnn_input(call, 2), y, 1));
    return squeeze(b, pum_ncnn_linear_output(call, y, 1), 1);
}

// Deformable convolution --------------------------------------------------------------------------

// Samples the image at every shifted tap; what remains is a 1x1 convolution over all the samples.
static pum_id emit_deformable(ncnn_call *call)
{
    pum_builder *b = call->b;
    convolution conv = describe(call->layer);
    const pum_window *window = conv.windows.axis;
    pum_shape shape;
    pum_id image = pum_ncnn_batched_input(call, 2, &shape), offsets = pum_ncnn_input(call, 1);
    int64_t taps = window[0].size * window[1].size, channels = shape.dims[1];
    int64_t h = window_steps(&window[0], shape.dims[2]),
            w = window_steps(&window[1], shape.dims[3]);
    pum_id samples = pum_image_deformed_taps(b, image, pum_spell_unsqueeze(b, offsets, 0), window);
    if (call->layer->input_count > 2)
        samples = multiply(b, samples, call->inputs[2]);
    samples = pum_build_reshape(b, samples, PUM_SHAPE(1, channels * taps, h, w));

    conv.windows.axis[0] = conv.windows.axis[1] = (pum_window){1, 1, 1};
    int64_t count = call->layer->buffers[LINEAR_WEIGHTS].count;
    pum_id weights =
        pum_ncnn_weights(call, LINEAR_WEIGHTS, weights_shape(&conv, conv.outputs, count));
    return squeeze(b, pum_ncnn_linear_output(call, convolve(b, samples, weights, &conv), 1), 1);
}

// Unfold and Fold ---------------------------------------------------------------------------------

static void load_windows(ncnn_loader *loader, const ncnn_layer *layer)
{
    ncnn_windows windows = pum_ncnn_windows(layer, NCNN_CONVOLUTION_IDS, 2);
    pum_ncnn_check_windows(loader, &windows, true);
}

// Replaces `axis` by two: the taps of the window and its steps.
static pum_id gather_windows(pum_builder *b, pum_id x, int axis, const pum_window *window)
{
    int64_t input = pum_build_shape(b, x).dims[axis], steps = window_steps(window, input);
    if (steps == 0)
        return pum_build_fail(b, PUM_BAD_INPUT,
                              "its window spans %" PRId64 " of %" PRId64 " pixels",
                              pum_window_span(window), input);
    pum_id table;
    int32_t *indices = pum_build_table(b, PUM_INT32, PUM_SHAPE(window->size, steps), &table);
    for (int64_t i = 0; indices && i < window->size * steps; i++)
        indices[i] = (int32_t)(i / steps * window->dilation + i % steps * window->stride);
    return pum_spell_take(b, x, table, axis);
}

static pum_id emit_unfold(ncnn_call *call)
{
    pum_builder *b = call->b;
    ncnn_windows windows = pum_ncnn_windows(call->layer, NCNN_CONVOLUTION_IDS, 2);
    pum_shape shape;
    pum_id x = pum_ncnn_batched_input(call, 2, &shape);
    resolve_padding(&windows, &shape);
    x = pad_ahead(b, x, &windows, param_float(call->layer, 18, 0));
    x = gather_windows(b, gather_windows(b, x, 3, &windows.axis[1]), 2, &windows.axis[0]);
    x = pum_build_permute(b, x, (int[PUM_MAX_RANK]){0, 1, 2, 4, 3, 5});
    int64_t rows = shape.dims[1] * windows.axis[0].size * windows.axis[1].size;
    return pum_build_reshape(b, x, PUM_SHAPE(rows, count_of(b, x) / rows));
}

static pum_id emit_fold(ncnn_call *call)
{
    ncnn_windows windows = pum_ncnn_windows(call->layer, NCNN_CONVOLUTION_IDS, 2);
    int64_t width = param_int(call->layer, 20, 0);
    pum_shape sizes = PUM_SHAPE(param_int(call->layer, 21, width), width);
    if (!pum_ncnn_has_rank(call, 2))
        return call->x;
    int64_t channels = call->shape.dims[0] / (windows.axis[0].size * windows.axis[1].size);
    pum_id images = pum_image_from_columns(call->b, call->x, channels, windows.axis, &sizes);
    return squeeze(call->b, images, 1 << 1);
}

#define CONVOLUTION(variant) emit_convolution, load_convolution, 0, variant, expect_convolution

const ncnn_type pum_ncnn_convolutions[] = {
    {"Convolution", CONVOLUTION(2 | QUANTIZABLE)},
    {"ConvolutionDepthWise", CONVOLUTION(2 | QUANTIZABLE | GROUPED)},
    {"Convolution1D", CONVOLUTION(1)},
    {"ConvolutionDepthWise1D", CONVOLUTION(1 | GROUPED)},
    {"Convolution3D", CONVOLUTION(3)},
    {"ConvolutionDepthWise3D", CONVOLUTION(3 | GROUPED)},
    {"Deconvolution", CONVOLUTION(2 | TRANSPOSED)},
    {"DeconvolutionDepthWise", CONVOLUTION(2 | TRANSPOSED | GROUPED)},
    {"Deconvolution1D", CONVOLUTION(1 | TRANSPOSED)},
    {"DeconvolutionDepthWise1D", CONVOLUTION(1 | TRANSPOSED | GROUPED)},
    {"Deconvolution3D", CONVOLUTION(3 | TRANSPOSED)},
    {"DeconvolutionDepthWise3D", CONVOLUTION(3 | TRANSPOSED | GROUPED)},
    {"DeformableConv2D", emit_deformable, load_convolution, 0, 2 | DEFORMABLE, expect_convolution},
    {"Unfold", emit_unfold, load_windows, NCNN_TAKES_IMAGE},
    {"Fold", emit_fold, load_windows},
    {0},
};
