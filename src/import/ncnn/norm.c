// Normalisations, and the layers that only scale or shift each channel.
#include "import/ncnn/layer.h"

#include <math.h>

enum { GAIN, SHIFT, MEAN, VARIANCE };

static int64_t channels_param(ncnn_loader *loader, int id)
{
    return pum_ncnn_size(loader, id, 0, 1, NCNN_MAX_COUNT);
}

static pum_id gain_and_shift(ncnn_call *call, pum_id x)
{
    x = pum_ncnn_apply(call, PUM_FN_MUL, x, GAIN, 0);
    return pum_ncnn_apply(call, PUM_FN_ADD, x, SHIFT, 0);
}

// For the layers to which a vector or a matrix is a single channel.
static pum_id with_channels(ncnn_call *call, int *rank)
{
    pum_shape shape = pum_ncnn_widen(&call->shape, 3);
    *rank = shape.rank;
    return pum_build_reshape(call->b, call->x, shape);
}

// Fixed factors -----------------------------------------------------------------------------------

static void load_batch_norm(ncnn_loader *loader, const ncnn_layer *layer)
{
    int64_t channels = channels_param(loader, 0);
    read_gain(loader, GAIN, channels);
    read_bias(loader, MEAN, channels);
    read_gain(loader, VARIANCE, channels);
    read_bias(loader, SHIFT, channels);

    const float *gain = layer->buffers[GAIN].data, *shift = layer->buffers[SHIFT].data;
    const float *mean = layer->buffers[MEAN].data, *variance = layer->buffers[VARIANCE].data;
    float *folded_gain = pum_ncnn_derive(loader, GAIN, PUM_FLOAT32, channels);
    float *folded_shift = pum_ncnn_derive(loader, SHIFT, PUM_FLOAT32, channels);
    float epsilon = param_float(layer, 1, 0);
    for (int64_t i = 0; folded_gain && folded_shift && i < channels; i++) {
        float deviation = sqrtf(variance[i] + epsilon);
        folded_gain[i] = gain[i] / (deviation == 0 ? 0.0001f : deviation);  // ncnn's stand-in.
        folded_shift[i] = shift[i] - mean[i] * folded_gain[i];
    }
}

static pum_id emit_batch_norm(ncnn_call *call)
{
    return gain_and_shift(call, call->x);
}

static bool scale_is_input(const ncnn_layer *layer)
{
    return param_int(layer, 0, 0) == NCNN_UNSET;
}

static void load_scale(ncnn_loader *loader, const ncnn_layer *layer)
{
    if (scale_is_input(layer))
        return;
    int64_t channels = channels_param(loader, 0);
    read_gain(loader, GAIN, channels);
    read_bias(loader, SHIFT, param_flag(layer, 1) ? channels : 0);
}

static pum_id emit_scale(ncnn_call *call)
{
    if (!scale_is_input(call->layer))
        return gain_and_shift(call, call->x);
    return multiply(call->b, call->x, pum_ncnn_along(call, pum_ncnn_input(call, 1), call->x, 0));
}

static void load_bias(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    read_bias(loader, SHIFT, channels_param(loader, 0));
}

static pum_id emit_bias(ncnn_call *call)
{
    int rank;
    return pum_build_reshape(call->b, gain_and_shift(call, with_channels(call, &rank)),
                             call->shape);
}

// Mean and variance -------------------------------------------------------------------------------

enum { CENTRED, ROOT_MEAN_SQUARE };

static void read_affine(ncnn_loader *loader, const ncnn_layer *layer, int count_id, int flag_id)
{
    int64_t count = param_int(layer, flag_id, 1) ? channels_param(loader, count_id) : 0;
    read_gain(loader, GAIN, count);
    read_bias(loader, SHIFT, layer->type->variant == CENTRED ? count : 0);
}

static void load_norm(ncnn_loader *loader, const ncnn_layer *layer)
{
    read_affine(loader, layer, 0, 2);
}

static pum_id emit_instance_norm(ncnn_call *call)
{
    int rank;
    pum_id x = with_channels(call, &rank);
    x = pum_build_norm(
        call->b, x,
        (pum_norm_attrs){axes_from(1, rank), false, param_float(call->layer, 1, 0.001f)});
    return pum_build_reshape(call->b, gain_and_shift(call, x), call->shape);
}

// Over as many inner axes as make up parameter 0, but never over the channels or the rows alone.
static pum_id emit_layer_norm(ncnn_call *call)
{
    pum_builder *b = call->b;
    const pum_shape *shape = &call->shape;
    int first = shape->rank - 1;
    while (first > 1 &&
           pum_shape_product(shape, first, shape->rank) != param_int(call->layer, 0, 0))
        first--;
    pum_id y = pum_build_norm(b, call->x,
                              (pum_norm_attrs){axes_from(first, shape->rank),
                                               call->layer->type->variant == ROOT_MEAN_SQUARE,
                                               param_float(call->layer, 1, 0.001f)});

    pum_shape inner = drop_axes(shape, axes_from(0, first));
    int64_t count = call->layer->buffers[GAIN].count;
    if (count && count != pum_shape_count(&inner))
        return pum_build_fail(b, PUM_BAD_INPUT, "it is made for %" PRId64 " features, but gets %s",
                              count, pum_shape_format(shape).text);
    if (count)
        y = multiply(b, y, pum_ncnn_weights(call, GAIN, inner));
    return call->layer->buffers[SHIFT].count ? add(b, y, pum_ncnn_weights(call, SHIFT, inner)) : y;
}

static void load_group_norm(ncnn_loader *loader, const ncnn_layer *layer)
{
    pum_ncnn_quotient(loader, 1, pum_ncnn_size(loader, 0, 1, 1, NCNN_MAX_COUNT));
    read_affine(loader, layer, 1, 3);
}

static pum_id emit_group_norm(ncnn_call *call)
{
    pum_builder *b = call->b;
    int64_t groups = param_int(call->layer, 0, 1), channels = param_size(call->layer, 1);
    if (call->shape.dims[0] != channels)
        return pum_build_fail(b, PUM_BAD_INPUT, "it is made for %" PRId64 " channels, but gets %s",
                              channels, pum_shape_format(&call->shape).text);
    pum_shape grouped = PUM_SHAPE(groups, channels / groups, count_of(b, call->x) / channels);
    pum_id y = pum_build_norm(
        b, pum_build_reshape(b, call->x, grouped),
        (pum_norm_attrs){axes_from(1, 3), false, param_float(call->layer, 2, 0.001f)});
    return gain_and_shift(call, pum_build_reshape(b, y, call->shape));
}

// Its epsilon is added to the deviation, not to the variance.
static pum_id emit_mvn(ncnn_call *call)
{
    pum_builder *b = call->b;
    int rank;
    pum_id x = with_channels(call, &rank);
    pum_axes axes = axes_from(param_flag(call->layer, 1) ? 0 : 1, rank);
    x = subtract(b, x, pum_build_reduce(b, x, PUM_REDUCE_MEAN, axes));
    if (!param_flag(call->layer, 0))
        return x;
    pum_id variance = pum_build_reduce(b, power(b, x, 2), PUM_REDUCE_MEAN, axes);
    pum_id deviation = pum_build_unary(b, PUM_FN_SQRT, variance);
    return divide(b, x, affine(b, deviation, 1, param_float(call->layer, 2, 0.0001f)));
}

// Lengths -----------------------------------------------------------------------------------------

// Where the epsilon goes.
enum { ADD_TO_SQUARE, LIMIT_LENGTH, LIMIT_SQUARE };

static void load_normalize(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 9, ADD_TO_SQUARE, ADD_TO_SQUARE, LIMIT_SQUARE);
    read_gain(loader, GAIN, channels_param(loader, 3));
}

static pum_id emit_normalize(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    int rank;
    pum_id x = with_channels(call, &rank);
    pum_axes axes = (param_flag(layer, 0) ? axes_from(1, rank) : 0) | (param_int(layer, 4, 1) != 0);
    if (axes == 0)
        return call->x;

    int64_t mode = param_int(layer, 9, ADD_TO_SQUARE);
    float epsilon = param_float(layer, 2, 0.0001f);
    pum_id square = pum_build_reduce(b, power(b, x, 2), PUM_REDUCE_SUM, axes);
    if (mode != LIMIT_LENGTH)
        square = pum_build_with_scalar(b, mode == ADD_TO_SQUARE ? PUM_FN_ADD : PUM_FN_MAX, square,
                                       epsilon);
    pum_id length = pum_build_unary(b, PUM_FN_SQRT, square);
    if (mode == LIMIT_LENGTH)
        length = pum_build_with_scalar(b, PUM_FN_MAX, length, epsilon);

    x = divide(b, x, length);
    x = param_flag(layer, 1) ? affine(b, x, *(const float *)layer->buffers[GAIN].data, 0)
                             : gain_and_shift(call, x);
    return pum_build_reshape(b, x, call->shape);
}

static void load_lrn(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 0, 0, 0, 1);
    pum_ncnn_size(loader, 1, 5, 1, INT16_MAX);
}

// The local sums of squares are a pooling: within each channel, or with the channels as rows.
static pum_id emit_lrn(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    if (!pum_ncnn_has_rank(call, 3))
        return call->x;
    const pum_dim *dims = call->shape.dims;
    int64_t size = param_int(layer, 1, 5), half = size / 2;

    pum_shape shape = PUM_SHAPE(1, dims[0], dims[1], dims[2]);
    pum_pool_attrs pool = {PUM_REDUCE_MEAN, .count_padding = true};
    pool.window[0] = pool.window[1] = (pum_window){size, 1, 1, half, size - 1 - half};
    if (!param_flag(layer, 0)) {
        shape = PUM_SHAPE(1, 1, dims[0], dims[1] * dims[2]);
        pool.window[1] = (pum_window){1, 1, 1};
    }
    pum_id squares = pum_build_reshape(b, power(b, call->x, 2), shape);
    pum_id mean = pum_build_pool(b, squares, &pool);
    pum_id base = affine(b, pum_build_reshape(b, mean, call->shape), param_float(layer, 2, 1),
                         param_float(layer, 4, 1));
    return multiply(b, call->x, power(b, base, -param_float(layer, 3, 0.75f)));
}

const ncnn_type pum_ncnn_norms[] = {
    {"BatchNorm", emit_batch_norm, load_batch_norm, NCNN_KEEPS_SHAPE},
    {"Scale", emit_scale, load_scale, NCNN_KEEPS_SHAPE},
    {"Bias", emit_bias, load_bias, NCNN_KEEPS_SHAPE},
    {"InstanceNorm", emit_instance_norm, load_norm, NCNN_KEEPS_SHAPE},
    {"LayerNorm", emit_layer_norm, load_norm, NCNN_KEEPS_SHAPE},
    {"RMSNorm", emit_layer_norm, load_norm, NCNN_KEEPS_SHAPE, ROOT_MEAN_SQUARE},
    {"GroupNorm", emit_group_norm, load_group_norm, NCNN_KEEPS_SHAPE},
    {"MVN", emit_mvn, NULL, NCNN_KEEPS_SHAPE},
    {"Normalize", emit_normalize, load_normalize, NCNN_KEEPS_SHAPE},
    {"LRN", emit_lrn, load_lrn, NCNN_KEEPS_SHAPE | NCNN_TAKES_IMAGE},
    {0},
};
