// Functions of one element, as layers of their own and as the activation fused into a product.
#include "import/ncnn/layer.h"

#include <float.h>
#include <math.h>

static pum_id leaky_relu(pum_builder *b, pum_id x, float slope)
{
    return pum_build_with_scalar(b, slope == 0 ? PUM_FN_MAX : PUM_FN_PRELU, x, slope);
}

// x where it is positive, and alpha * (exp(x * rate) - 1) elsewhere.
static pum_id exponential_unit(pum_builder *b, pum_id x, float alpha, float rate)
{
    pum_id negative = affine(b, pum_build_with_scalar(b, PUM_FN_MIN, x, 0), rate, 0);
    pum_id curve = affine(b, pum_build_unary(b, PUM_FN_EXPM1, negative), alpha, 0);
    return add(b, pum_build_with_scalar(b, PUM_FN_MAX, x, 0), curve);
}

// Fused activations -------------------------------------------------------------------------------

enum { FUSED_NONE, FUSED_RELU, FUSED_LEAKY, FUSED_CLIP, FUSED_SIGMOID, FUSED_MISH, FUSED_SWISH };

void pum_ncnn_check_activation(ncnn_loader *loader, const ncnn_layer *layer, int id)
{
    static const int arguments[] = {[FUSED_LEAKY] = 1, [FUSED_CLIP] = 2, [FUSED_SWISH] = 2};
    int needed = arguments[pum_ncnn_option(loader, id, FUSED_NONE, FUSED_NONE, FUSED_SWISH)];
    if (param_list(layer, id + 1).count < needed)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "its activation needs %d numbers in parameter %d",
                        needed, id + 1);
}

pum_id pum_ncnn_activate(ncnn_call *call, pum_id x, int id)
{
    pum_builder *b = call->b;
    const ncnn_number *arguments = param_list(call->layer, id + 1).items;
    switch (param_int(call->layer, id, FUSED_NONE)) {
    case FUSED_RELU:
        return leaky_relu(b, x, 0);
    case FUSED_LEAKY:
        return leaky_relu(b, x, arguments[0].f);
    case FUSED_CLIP:
        return pum_spell_clamp(b, x, arguments[0].f, arguments[1].f);
    case FUSED_SIGMOID:
        return pum_build_unary(b, PUM_FN_SIGMOID, x);
    case FUSED_MISH:
        return pum_spell_mish(b, x);
    case FUSED_SWISH:
        return multiply(b, x, pum_spell_hard_sigmoid(b, x, arguments[0].f, arguments[1].f));
    default:
        return x;
    }
}

// Layers ------------------------------------------------------------------------------------------

static pum_id emit_function(ncnn_call *call)
{
    return pum_build_unary(call->b, (pum_function_id)call->layer->type->variant, call->x);
}

static pum_id emit_relu(ncnn_call *call)
{
    float slope = param_float(call->layer, 0, 0);
    call->int8_output = call->int8_input && slope == 0;
    return leaky_relu(call->b, call->x, slope);
}

static void load_prelu(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_read_floats(loader, 0, pum_ncnn_size(loader, 0, 0, 1, NCNN_MAX_COUNT), 0.1f, 0.3f);
}

static pum_id emit_prelu(ncnn_call *call)
{
    return pum_ncnn_apply(call, PUM_FN_PRELU, call->x, 0, 0);
}

static pum_id emit_clip(ncnn_call *call)
{
    return pum_spell_clamp(call->b, call->x, param_float(call->layer, 0, -FLT_MAX),
                           param_float(call->layer, 1, FLT_MAX));
}

static pum_id emit_swish(ncnn_call *call)
{
    return multiply(call->b, call->x, pum_build_unary(call->b, PUM_FN_SIGMOID, call->x));
}

static pum_id emit_mish(ncnn_call *call)
{
    return pum_spell_mish(call->b, call->x);
}

static pum_id emit_hard_sigmoid(ncnn_call *call)
{
    return pum_spell_hard_sigmoid(call->b, call->x, param_float(call->layer, 0, 0.2f),
                                  param_float(call->layer, 1, 0.5f));
}

static pum_id emit_hard_swish(ncnn_call *call)
{
    return multiply(call->b, call->x, emit_hard_sigmoid(call));
}

static pum_id emit_elu(ncnn_call *call)
{
    return exponential_unit(call->b, call->x, param_float(call->layer, 0, 0.1f), 1);
}

static pum_id emit_celu(ncnn_call *call)
{
    float alpha = param_float(call->layer, 0, 1);
    return exponential_unit(call->b, call->x, alpha, 1 / alpha);
}

static pum_id emit_selu(ncnn_call *call)
{
    pum_id y = exponential_unit(call->b, call->x, param_float(call->layer, 0, 1.67326324f), 1);
    return affine(call->b, y, param_float(call->layer, 1, 1.050700987f), 0);
}

static pum_id emit_gelu(ncnn_call *call)
{
    const float root_half = 0.70710678f, root_two_over_pi = 0.79788452f;
    pum_builder *b = call->b;
    pum_id x = call->x, gate;
    if (param_flag(call->layer, 0)) {
        pum_id factor = affine(b, power(b, x, 2), 0.044715f * root_two_over_pi, root_two_over_pi);
        gate = pum_build_unary(b, PUM_FN_TANH, multiply(b, x, factor));
    } else {
        gate = pum_build_unary(b, PUM_FN_ERF, affine(b, x, root_half, 0));
    }
    return multiply(b, x, affine(b, gate, 0.5f, 0.5f));
}

static pum_id above(pum_builder *b, pum_id x, float threshold, pum_id value)
{
    return pum_spell_where(b, pum_spell_exceeds(b, x, threshold), value, 0);
}

static pum_id emit_threshold(ncnn_call *call)
{
    return above(call->b, call->x, param_float(call->layer, 0, 0), pum_build_scalar(call->b, 1));
}

static pum_id emit_shrink(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_id sign = pum_build_unary(b, PUM_FN_SIGN, call->x);
    pum_id shrunk = subtract(b, call->x, affine(b, sign, param_float(call->layer, 0, 0), 0));
    pum_id magnitude = pum_build_unary(b, PUM_FN_ABS, call->x);
    return above(b, magnitude, param_float(call->layer, 1, 0.5f), shrunk);
}

static pum_id emit_dropout(ncnn_call *call)
{
    return affine(call->b, call->x, param_float(call->layer, 0, 1), 0);
}

// Exp, Log and Power first scale and shift their input.
static pum_id scaled_input(ncnn_call *call)
{
    return affine(call->b, call->x, param_float(call->layer, 1, 1), param_float(call->layer, 2, 0));
}

static float log_of_base(const ncnn_layer *layer)
{
    float base = param_float(layer, 0, -1);
    return base == -1 ? 1 : logf(base);
}

static pum_id emit_exp(ncnn_call *call)
{
    pum_id exponent = affine(call->b, scaled_input(call), log_of_base(call->layer), 0);
    return pum_build_unary(call->b, PUM_FN_EXP, exponent);
}

static pum_id emit_log(ncnn_call *call)
{
    pum_id natural = pum_build_unary(call->b, PUM_FN_LOG, scaled_input(call));
    return affine(call->b, natural, 1 / log_of_base(call->layer), 0);
}

static pum_id emit_power(ncnn_call *call)
{
    return power(call->b, scaled_input(call), param_float(call->layer, 0, 1));
}

const ncnn_type pum_ncnn_activations[] = {
    {"ReLU", emit_relu, NULL, NCNN_KEEPS_SHAPE},
    {"PReLU", emit_prelu, load_prelu, NCNN_KEEPS_SHAPE},
    {"Clip", emit_clip, NULL, NCNN_KEEPS_SHAPE},
    {"Swish", emit_swish, NULL, NCNN_KEEPS_SHAPE},
    {"Mish", emit_mish, NULL, NCNN_KEEPS_SHAPE},
    {"HardSigmoid", emit_hard_sigmoid, NULL, NCNN_KEEPS_SHAPE},
    {"HardSwish", emit_hard_swish, NULL, NCNN_KEEPS_SHAPE},
    {"ELU", emit_elu, NULL, NCNN_KEEPS_SHAPE},
    {"CELU", emit_celu, NULL, NCNN_KEEPS_SHAPE},
    {"SELU", emit_selu, NULL, NCNN_KEEPS_SHAPE},
    {"GELU", emit_gelu, NULL, NCNN_KEEPS_SHAPE},
    {"Threshold", emit_threshold, NULL, NCNN_KEEPS_SHAPE},
    {"Shrink", emit_shrink, NULL, NCNN_KEEPS_SHAPE},
    {"Dropout", emit_dropout, NULL, NCNN_KEEPS_SHAPE},
    {"Exp", emit_exp, NULL, NCNN_KEEPS_SHAPE},
    {"Log", emit_log, NULL, NCNN_KEEPS_SHAPE},
    {"Power", emit_power, NULL, NCNN_KEEPS_SHAPE},
    {"Sigmoid", emit_function, NULL, NCNN_KEEPS_SHAPE, PUM_FN_SIGMOID},
    {"TanH", emit_function, NULL, NCNN_KEEPS_SHAPE, PUM_FN_TANH},
    {"AbsVal", emit_function, NULL, NCNN_KEEPS_SHAPE, PUM_FN_ABS},
    {"Erf", emit_function, NULL, NCNN_KEEPS_SHAPE, PUM_FN_ERF},
    {"Softplus", emit_function, NULL, NCNN_KEEPS_SHAPE, PUM_FN_SOFTPLUS},
    {"BNLL", emit_function, NULL, NCNN_KEEPS_SHAPE, PUM_FN_SOFTPLUS},
    {0},
};
