// Activations that are formulas of several functions.
#include "import/onnx/network.h"

static void emit_relu(onnx_call *call)
{
    pum_onnx_result(call, pum_spell_with(call->b, PUM_FN_MAX, pum_onnx_input(call, 0), 0));
}

static void emit_leaky_relu(onnx_call *call)
{
    float slope = pum_onnx_float(call, "alpha", 0.01F);
    pum_onnx_result(call, pum_spell_with(call->b, PUM_FN_PRELU, pum_onnx_input(call, 0), slope));
}

// Before opset 7, a vector of slopes has one for each channel.
static void emit_prelu(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0), slope = pum_onnx_input(call, 1);
    if (call->opset < 7 && pum_build_shape(b, slope).rank == 1 && pum_build_shape(b, x).rank > 1)
        slope = pum_onnx_along(call, slope, x, 1);
    if (pum_spell_dtype(b, x) == PUM_FLOAT32) {
        pum_onnx_result(call, pum_build_binary(b, PUM_FN_PRELU, x, slope));
        return;
    }
    slope = pum_spell_where(b, pum_spell_with(b, PUM_FN_LESS, x, 0), slope, 1);
    pum_onnx_result(call, pum_build_binary(b, PUM_FN_MUL, x, slope));
}

static void emit_thresholded_relu(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0);
    pum_id passes = pum_spell_exceeds(call->b, x, pum_onnx_float(call, "alpha", 1));
    pum_onnx_result(call, pum_spell_where(call->b, passes, x, 0));
}

static void emit_elu(onnx_call *call)
{
    float alpha = pum_onnx_float(call, "alpha", 1);
    pum_onnx_result(call, pum_spell_elu(call->b, pum_onnx_input(call, 0), alpha, 1));
}

static void emit_celu(onnx_call *call)
{
    float alpha = pum_onnx_float(call, "alpha", 1);
    pum_onnx_result(call, pum_spell_elu(call->b, pum_onnx_input(call, 0), alpha, alpha));
}

static void emit_selu(onnx_call *call)
{
    float alpha = pum_onnx_float(call, "alpha", 1.67326319F);
    float gamma = pum_onnx_float(call, "gamma", 1.05070102F);
    pum_id y = pum_spell_elu(call->b, pum_onnx_input(call, 0), alpha, 1);
    pum_onnx_result(call, pum_spell_with(call->b, PUM_FN_MUL, y, gamma));
}

static void emit_hard_sigmoid(onnx_call *call)
{
    float slope = pum_onnx_float(call, "alpha", 0.2F), offset = pum_onnx_float(call, "beta", 0.5F);
    pum_onnx_result(call, pum_spell_hard_sigmoid(call->b, pum_onnx_input(call, 0), slope, offset));
}

static void emit_hard_swish(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0), gate = pum_spell_hard_sigmoid(call->b, x, 1 / 6.0F, 0.5F);
    pum_onnx_result(call, pum_build_binary(call->b, PUM_FN_MUL, x, gate));
}

static void emit_swish(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_id gate = pum_spell_with(b, PUM_FN_MUL, x, pum_onnx_float(call, "alpha", 1));
    gate = pum_build_unary(b, PUM_FN_SIGMOID, gate);
    pum_onnx_result(call, pum_build_binary(b, PUM_FN_MUL, x, gate));
}

static void emit_mish(onnx_call *call)
{
    pum_onnx_result(call, pum_spell_mish(call->b, pum_onnx_input(call, 0)));
}

static void emit_gelu(onnx_call *call)
{
    bool with_tanh = pum_onnx_choice(call, "approximate", "none tanh");
    pum_onnx_result(call, pum_spell_gelu(call->b, pum_onnx_input(call, 0), with_tanh));
}

static void emit_softsign(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_id divisor = pum_spell_with(b, PUM_FN_ADD, pum_build_unary(b, PUM_FN_ABS, x), 1);
    pum_onnx_result(call, pum_build_binary(b, PUM_FN_DIV, x, divisor));
}

static void emit_shrink(onnx_call *call)
{
    pum_builder *b = call->b;
    float bias = pum_onnx_float(call, "bias", 0), limit = pum_onnx_float(call, "lambd", 0.5F);
    pum_id input = pum_onnx_input(call, 0), x = pum_build_cast(b, input, PUM_FLOAT32);
    pum_id high = pum_spell_exceeds(b, x, limit), low = pum_spell_with(b, PUM_FN_LESS, x, -limit);
    pum_id y = pum_spell_where(b, high, pum_spell_with(b, PUM_FN_SUB, x, bias), 0);
    y = pum_build_select(b, low, pum_spell_with(b, PUM_FN_ADD, x, bias), y);
    y = pum_build_cast(b, y, pum_spell_dtype(b, input));
    pum_onnx_result(call, pum_onnx_wrap(call, y));
}

static void emit_dropout(onnx_call *call)
{
    pum_builder *b = call->b;
    double training, ratio = 0;
    if (!pum_onnx_number(call, 2, false, &training) ||
        (training != 0 && !pum_onnx_number(call, 1, 0.5, &ratio)))
        return;
    if (ratio != 0)
        pum_build_fail(b, PUM_UNSUPPORTED, "it drops values, as in training; export for inference");
    pum_onnx_result(call, pum_onnx_stored_input(call, 0));
    if (pum_onnx_wants_output(call, 1)) {
        onnx_type type = call->opset < 10 ? pum_onnx_type(call, 0) : ONNX_BOOL;
        pum_dtype dtype = pum_onnx_working_dtype(call, type);
        pum_onnx_output(call, 1, pum_spell_filled(b, dtype, pum_onnx_shape(call, 0), 1), type);
    }
}

const onnx_op pum_onnx_activation_ops[] = {
    {"Celu", emit_celu, 1, .attributes = "alpha"},
    {"Dropout", emit_dropout, 1, .attributes = "ratio seed"},
    {"Elu", emit_elu, 1, .attributes = "alpha"},
    {"Gelu", emit_gelu, 1, .attributes = "approximate"},
    {"HardSigmoid", emit_hard_sigmoid, 1, .attributes = "alpha beta"},
    {"HardSwish", emit_hard_swish, 1},
    {"LeakyRelu", emit_leaky_relu, 1, .attributes = "alpha"},
    {"Mish", emit_mish, 1},
    {"PRelu", emit_prelu, 2},
    {"Relu", emit_relu, 1},
    {"Selu", emit_selu, 1, .attributes = "alpha gamma"},
    {"Shrink", emit_shrink, 1, .attributes = "bias lambd"},
    {"Softsign", emit_softsign, 1},
    {"Swish", emit_swish, 1, .attributes = "alpha"},
    {"ThresholdedRelu", emit_thresholded_relu, 1, .attributes = "alpha"},
    {0},
};
