// The functions that recurrent and fused ops name in their attributes.
#include "import/onnx/network.h"

#include <float.h>

static const struct {
    const char *name;
    onnx_activation defaults;
} activations[] = {
    {"Relu", {ONNX_RELU}},
    {"Tanh", {ONNX_TANH}},
    {"Sigmoid", {ONNX_SIGMOID}},
    {"Affine", {ONNX_AFFINE, 2, {1, 0}}},
    {"LeakyRelu", {ONNX_LEAKY_RELU, 1, {0.01F}}},
    {"ThresholdedRelu", {ONNX_THRESHOLDED_RELU, 1, {1}}},
    {"ScaledTanh", {ONNX_SCALED_TANH, 2, {1, 1}}},
    {"HardSigmoid", {ONNX_HARD_SIGMOID, 2, {0.2F, 0.5F}}},
    {"Elu", {ONNX_ELU, 1, {1}}},
    {"Softsign", {ONNX_SOFTSIGN}},
    {"Softplus", {ONNX_SOFTPLUS}},
    {"Clip", {ONNX_CLIP, 2, {-FLT_MAX, FLT_MAX}}},
    {"HardSwish", {ONNX_HARD_SWISH}},
};

// Converters differ in their capitals.
static bool is_named(const char *given, const char *letters)
{
    const int lower = 'a' - 'A';
    while (*letters && (*given | lower) == (*letters | lower))
        given++, letters++;
    return *given == '\0' && *letters == '\0';
}

onnx_activation pum_onnx_activation(onnx_call *call, const char *name)
{
    for (size_t i = 0; i < PUM_COUNT_OF(activations); i++)
        if (is_named(name, activations[i].name))
            return activations[i].defaults;
    pum_build_fail(call->b, PUM_UNSUPPORTED, "the activation '%s' is not supported", name);
    return activations[0].defaults;
}

pum_id pum_onnx_activate(pum_builder *b, pum_id x, const onnx_activation *activation)
{
    float alpha = activation->parameters[0], beta = activation->parameters[1];
    switch (activation->kind) {
    case ONNX_RELU:
        return pum_build_with_scalar(b, PUM_FN_MAX, x, 0);
    case ONNX_TANH:
        return pum_build_unary(b, PUM_FN_TANH, x);
    case ONNX_SIGMOID:
        return pum_build_unary(b, PUM_FN_SIGMOID, x);
    case ONNX_AFFINE:
        return affine(b, x, alpha, beta);
    case ONNX_LEAKY_RELU:
        return pum_build_with_scalar(b, PUM_FN_PRELU, x, alpha);
    case ONNX_THRESHOLDED_RELU:
        return pum_spell_where(b, pum_spell_exceeds(b, x, alpha), x, 0);
    case ONNX_SCALED_TANH:
        return affine(b, pum_build_unary(b, PUM_FN_TANH, affine(b, x, beta, 0)), alpha, 0);
    case ONNX_HARD_SIGMOID:
        return pum_spell_hard_sigmoid(b, x, alpha, beta);
    case ONNX_ELU: {
        pum_id below = affine(b, pum_build_unary(b, PUM_FN_EXPM1, x), alpha, 0);
        return pum_build_select(b, pum_build_with_scalar(b, PUM_FN_LESS, x, 0), below, x);
    }
    case ONNX_SOFTSIGN:
        return divide(b, x, affine(b, pum_build_unary(b, PUM_FN_ABS, x), 1, 1));
    case ONNX_SOFTPLUS:
        return pum_build_unary(b, PUM_FN_SOFTPLUS, x);
    case ONNX_CLIP:
        return pum_spell_clamp(b, x, alpha, beta);
    case ONNX_HARD_SWISH:
        return multiply(b, x, pum_spell_hard_sigmoid(b, x, 1.0F / 6, 0.5F));
    }
    return x;
}
