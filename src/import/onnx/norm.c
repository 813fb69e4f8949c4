// Normalisations, and the fusions of layer norms that ONNX Runtime's optimiser writes.
#include "import/onnx/network.h"

// The variant of a layer norm.
enum { CENTRED, RMS };

static float epsilon_of(onnx_call *call)
{
    return pum_onnx_float(call, "epsilon", 1e-5F);
}

static pum_id mean_of(pum_builder *b, pum_id x, pum_axes axes)
{
    return pum_build_reduce(b, x, PUM_REDUCE_MEAN, axes);
}

static pum_id inverse_deviation(pum_builder *b, pum_id variance, float epsilon)
{
    return pum_build_unary(b, PUM_FN_RSQRT, affine(b, variance, 1, epsilon));
}

// An input with an element for each channel of x.
static pum_id per_channel(onnx_call *call, int index, pum_id x)
{
    return pum_onnx_along(call, pum_onnx_input(call, index), x, 1);
}

// Inputs 1 and 2 are the scale and the shift.
static pum_id scale_channels(onnx_call *call, pum_id x)
{
    return pum_onnx_add_bias(call, multiply(call->b, x, per_channel(call, 1, x)), 2);
}

// Over channels -----------------------------------------------------------------------------------

// Takes the statistics from the batch, and gives the running ones after it.
static void learn_statistics(onnx_call *call, pum_id x, pum_id statistics[2])
{
    pum_builder *b = call->b;
    pum_axes axes = axes_from(0, pum_build_shape(b, x).rank) & ~2U;
    statistics[0] = mean_of(b, x, axes);
    statistics[1] = mean_of(b, power(b, subtract(b, x, statistics[0]), 2), axes);
    float momentum = pum_onnx_float(call, "momentum", 0.9F);
    for (int i = 0; i < 2; i++) {
        pum_id kept = affine(b, pum_onnx_input(call, 3 + i), momentum, 0);
        pum_id fresh = affine(b, pum_spell_flat(b, statistics[i]), 1 - momentum, 0);
        pum_onnx_output(call, 1 + i, add(b, kept, fresh), pum_onnx_type(call, 3 + i));
    }
}

// Without `spatial`, each element of an image has statistics of its own.
static void emit_batch_norm(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_onnx_shape(call, 0);
    pum_id x = pum_onnx_input(call, 0);
    if (pum_onnx_int(call, "spatial", 1) == 0 && shape.rank > 2 &&
        count_of(b, pum_onnx_input(call, 1)) != shape.dims[1])
        x = pum_build_reshape(b, x,
                              PUM_SHAPE(shape.dims[0], pum_shape_product(&shape, 1, shape.rank)));

    pum_id statistics[2] = {per_channel(call, 3, x)};
    statistics[1] = per_channel(call, 4, x);
    if (pum_onnx_int(call, "training_mode", 0) != 0)
        learn_statistics(call, x, statistics);
    else
        pum_onnx_refuse_if(call, pum_onnx_wants_output(call, 1), "training before opset 14");
    pum_id scale = inverse_deviation(b, statistics[1], epsilon_of(call));
    scale = multiply(b, scale, per_channel(call, 1, x));
    pum_id shift = per_channel(call, 2, x);
    shift = subtract(b, shift, multiply(b, statistics[0], scale));
    pum_onnx_result(call, pum_build_reshape(b, add(b, multiply(b, x, scale), shift), shape));
}

static void emit_instance_norm(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0);
    if (!pum_onnx_has_rank(call, x, 3, PUM_MAX_RANK, "the input"))
        return;
    pum_norm_attrs norm = {axes_from(2, pum_onnx_shape(call, 0).rank), .epsilon = epsilon_of(call)};
    pum_onnx_result(call, scale_channels(call, pum_build_norm(call->b, x, norm)));
}

// Before opset 21 the scale and the shift had an element for each group.
static void emit_group_norm(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_onnx_shape(call, 0);
    int64_t groups = pum_onnx_size(call, "num_groups", 0, 1);
    if (!pum_onnx_require(call, shape.rank >= 2 && shape.dims[1] % groups == 0,
                          "the channels of shape %s do not split into %" PRId64 " groups",
                          pum_shape_format(&shape).text, groups))
        return;
    pum_shape grouped = PUM_SHAPE(shape.dims[0], groups, shape.dims[1] / groups,
                                  pum_shape_product(&shape, 2, shape.rank));
    pum_id x = pum_build_reshape(b, pum_onnx_input(call, 0), grouped);
    x = pum_build_norm(b, x, (pum_norm_attrs){axes_from(2, 4), .epsilon = epsilon_of(call)});
    if (count_of(b, pum_onnx_input(call, 1)) == shape.dims[1])
        x = pum_build_reshape(b, x, shape);
    pum_onnx_result(call, pum_build_reshape(b, scale_channels(call, x), shape));
}

// The channels are a spatial axis of a pool.
static void emit_local_response(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int64_t size = pum_onnx_size(call, "size", 0, 1);
    if (!pum_onnx_has_rank(call, x, 2, PUM_MAX_RANK, "the input"))
        return;
    pum_pool_attrs pool = {
        PUM_REDUCE_MEAN, {{size, 1, 1, (size - 1) / 2, size / 2}, {1, 1, 1}}, true};
    pum_id energy = pum_build_reshape(
        b, power(b, x, 2),
        PUM_SHAPE(shape.dims[0], 1, shape.dims[1], pum_shape_product(&shape, 2, shape.rank)));
    energy = pum_build_pool(b, energy, &pool);
    energy = affine(b, pum_build_reshape(b, energy, shape), pum_onnx_float(call, "alpha", 1e-4F),
                    pum_onnx_float(call, "bias", 1));
    pum_onnx_result(call, multiply(b, x, power(b, energy, -pum_onnx_float(call, "beta", 0.75F))));
}

// Over given axes ---------------------------------------------------------------------------------

static void emit_lp_norm(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    int axis = pum_onnx_axis_attribute(call, -1);
    float p = (float)pum_onnx_size(call, "p", 2, 1);
    pum_id length = power(b, pum_build_unary(b, PUM_FN_ABS, x), p);
    length = power(b, pum_build_reduce(b, length, PUM_REDUCE_SUM, 1U << axis), 1 / p);
    pum_id is_zero = pum_build_with_scalar(b, PUM_FN_EQUAL, length, 0);
    pum_onnx_result(call, divide(b, x, pum_spell_where(b, pum_spell_not(b, is_zero), length, 1)));
}

// ONNX adds 1e-9 to the deviation, which is to keep a constant input finite.
static void emit_mean_variance(onnx_call *call)
{
    static const int64_t all_but_channels[] = {0, 2, 3};
    onnx_ints list = pum_onnx_ints(call, "axes");
    pum_norm_attrs norm = {.epsilon = 1e-18F};
    if (pum_onnx_axes(call, list.count ? list : (onnx_ints){all_but_channels, 3},
                      pum_onnx_shape(call, 0).rank, NULL, &norm.axes))
        pum_onnx_result(call, pum_build_norm(call->b, pum_onnx_input(call, 0), norm));
}

// Layer norms -------------------------------------------------------------------------------------

static pum_norm_attrs layer_norm(onnx_call *call, pum_id x, float default_epsilon)
{
    int rank = pum_build_shape(call->b, x).rank;
    int axis = pum_onnx_axis(call, pum_onnx_int(call, "axis", -1), rank);
    return (pum_norm_attrs){axes_from(axis, rank), call->variant == RMS,
                            pum_onnx_float(call, "epsilon", default_epsilon)};
}

// The scale is input `scale`, and the shift follows it unless the norm is an RMS one.
static pum_id normalize_layer(onnx_call *call, pum_id x, pum_norm_attrs norm, int scale)
{
    x = pum_onnx_apply(call, PUM_FN_MUL, pum_build_norm(call->b, x, norm), scale);
    return norm.rms ? x : pum_onnx_apply(call, PUM_FN_ADD, x, scale + 1);
}

// The inverse deviation is output `last`, and the mean, if there is room for it, output 1.
static void give_statistics(onnx_call *call, pum_id x, pum_norm_attrs norm, int last)
{
    pum_builder *b = call->b;
    if (!pum_onnx_wants_output(call, 1) && !pum_onnx_wants_output(call, last))
        return;
    pum_id mean = mean_of(b, x, norm.axes);
    if (last > 1)
        pum_onnx_output(call, 1, mean, ONNX_FLOAT);
    pum_id variance = mean_of(b, power(b, norm.rms ? x : subtract(b, x, mean), 2), norm.axes);
    pum_onnx_output(call, last, inverse_deviation(b, variance, norm.epsilon), ONNX_FLOAT);
}

static void emit_layer_norm(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0);
    pum_norm_attrs norm = layer_norm(call, x, 1e-5F);
    pum_onnx_output(call, 0, normalize_layer(call, x, norm, 1),
                    pum_onnx_type(call, norm.rms ? 1 : 0));
    give_statistics(call, x, norm, norm.rms ? 1 : 2);
}

static void emit_skip_layer_norm(onnx_call *call)
{
    pum_id x =
        pum_onnx_apply(call, PUM_FN_ADD, pum_onnx_input(call, 0), call->variant == RMS ? 3 : 4);
    x = pum_onnx_apply(call, PUM_FN_ADD, x, 1);
    pum_norm_attrs norm = layer_norm(call, x, 1e-12F);
    pum_onnx_result(call, normalize_layer(call, x, norm, 2));
    give_statistics(call, x, norm, 2);
    pum_onnx_output(call, 3, x, pum_onnx_type(call, 0));
}

static pum_id look_up(onnx_call *call, int table, pum_id indices)
{
    pum_id rows = pum_spell_gather(call->b, pum_onnx_stored_input(call, table), indices, 0);
    return pum_spell_widen(call->b, rows);
}

// BERT's first layer. Its second output counts the tokens that the mask keeps in each row.
static void emit_embedding(onnx_call *call)
{
    enum {
        TOKENS,
        SEGMENTS,
        WORD_TABLE,
        POSITION_TABLE,
        SEGMENT_TABLE,
        SCALE,
        MASK = 7,
        POSITIONS
    };
    pum_builder *b = call->b;
    pum_id tokens = pum_onnx_input(call, TOKENS);
    if (!pum_onnx_has_rank(call, tokens, 2, 2, "the tokens"))
        return;
    pum_shape shape = pum_build_shape(b, tokens);
    pum_id positions = pum_onnx_has_input(call, POSITIONS) ? pum_onnx_input(call, POSITIONS)
                                                           : pum_spell_iota(b, shape.dims[1], 0, 1);
    pum_id x = look_up(call, WORD_TABLE, tokens);
    x = add(b, x, look_up(call, POSITION_TABLE, positions));
    if (pum_onnx_has_input(call, SEGMENTS))
        x = add(b, x, look_up(call, SEGMENT_TABLE, pum_onnx_input(call, SEGMENTS)));

    onnx_type type = pum_onnx_type(call, WORD_TABLE);
    pum_onnx_output(call, 0, normalize_layer(call, x, layer_norm(call, x, 1e-12F), SCALE), type);
    pum_id kept = pum_onnx_has_input(call, MASK)
                      ? pum_build_reduce(b, pum_onnx_input(call, MASK), PUM_REDUCE_SUM, 1U << 1)
                      : pum_spell_filled(b, PUM_INT32, PUM_SHAPE(shape.dims[0]), 0);
    pum_onnx_output(call, 1, pum_spell_flat(b, kept), ONNX_INT32);
    pum_onnx_output(call, 2, x, type);
}

const onnx_op pum_onnx_norm_ops[] = {
    {"BatchNormalization", emit_batch_norm, 5, 0, "epsilon momentum spatial training_mode"},
    {"InstanceNormalization", emit_instance_norm, 3, 0, "epsilon"},
    {"GroupNormalization", emit_group_norm, 3, 0, "epsilon num_groups stash_type"},
    {"LRN", emit_local_response, 1, 0, "alpha beta bias size"},
    {"LpNormalization", emit_lp_norm, 1, 0, "axis p"},
    {"MeanVarianceNormalization", emit_mean_variance, 1, 0, "axes"},
    {"LayerNormalization", emit_layer_norm, 2, CENTRED, "axis epsilon stash_type"},
    {"RMSNormalization", emit_layer_norm, 2, RMS, "axis epsilon stash_type"},
    {"SimplifiedLayerNormalization", emit_layer_norm, 2, RMS, "axis epsilon stash_type"},
    {"com.microsoft.SkipLayerNormalization", emit_skip_layer_norm, 3, CENTRED, "epsilon"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", emit_skip_layer_norm, 3, RMS, "epsilon"},
    {"com.microsoft.EmbedLayerNormalization", emit_embedding, 1, CENTRED,
     "epsilon mask_index_type"},
    {0},
};
