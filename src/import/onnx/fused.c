// The products and activations that ONNX Runtime's optimiser fuses, taken apart again.
#include "import/onnx/network.h"

static pum_id transposed(pum_builder *b, pum_id x)
{
    int rank = pum_build_shape(b, x).rank;
    return rank < 2 ? x : pum_spell_swap_axes(b, x, rank - 2, rank - 1);
}

pum_id pum_onnx_transposed_product(onnx_call *call, pum_id x, pum_id y)
{
    pum_builder *b = call->b;
    x = pum_onnx_int(call, "transA", 0) ? transposed(b, x) : x;
    if (pum_onnx_int(call, "transB", 0) == 0)
        return pum_spell_matmul(b, x, y);
    if (pum_build_shape(b, x).rank < 2 || pum_build_shape(b, y).rank < 2)
        return pum_spell_matmul(b, x, transposed(b, y));
    return pum_build_matmul(b, x, y, true);
}

// With the attribute `name`, the rows are the first axis and belong behind the batch axes.
static pum_id batch_first(onnx_call *call, pum_id x, const char *name)
{
    if (pum_onnx_int(call, name, 0) == 0)
        return x;
    for (int axis = 0, rank = pum_build_shape(call->b, x).rank; axis < rank - 2; axis++)
        x = pum_spell_swap_axes(call->b, x, axis, axis + 1);
    return x;
}

// FusedMatMul and FusedGemm, which have different shares of these attributes.
static void emit_product(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = batch_first(call, pum_onnx_input(call, 0), "transBatchA");
    pum_id y = batch_first(call, pum_onnx_stored_input(call, 1), "transBatchB");
    y = affine(b, pum_onnx_transposed_product(call, x, y), pum_onnx_float(call, "alpha", 1), 0);
    if (pum_onnx_has_input(call, 2))
        y = add(b, y, affine(b, pum_onnx_input(call, 2), pum_onnx_float(call, "beta", 1), 0));
    if (pum_onnx_has_attribute(call, "activation")) {
        onnx_activation activation =
            pum_onnx_activation(call, pum_onnx_string(call, "activation", ""));
        float *parameters = activation.parameters;
        parameters[0] = pum_onnx_float(call, "activation_alpha", parameters[0]);
        parameters[1] = pum_onnx_float(call, "activation_beta", parameters[1]);
        y = pum_onnx_activate(b, y, &activation);
    }
    pum_onnx_result(call, y);
}

// The variant tells whether it is approximated with tanh.
static void emit_gelu(onnx_call *call)
{
    pum_id x = pum_onnx_apply(call, PUM_FN_ADD, pum_onnx_input(call, 0), 1);
    pum_onnx_result(call, pum_spell_gelu(call->b, x, call->variant));
}

static void emit_quick_gelu(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_id gate = affine(b, x, pum_onnx_float(call, "alpha", 1.702F), 0);
    pum_onnx_result(call, multiply(b, x, pum_build_unary(b, PUM_FN_SIGMOID, gate)));
}

const onnx_op pum_onnx_fused_ops[] = {
    {"com.microsoft.FusedMatMul", emit_product, 2, 0,
     "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.FusedGemm", emit_product, 2, 0,
     "activation activation_alpha activation_beta alpha beta transA transB"},
    {"com.microsoft.Gelu", emit_gelu, 1, false, ""},
    {"com.microsoft.BiasGelu", emit_gelu, 2, false, ""},
    {"com.microsoft.FastGelu", emit_gelu, 1, true, ""},
    {"com.microsoft.QuickGelu", emit_quick_gelu, 1, 0, "alpha"},
    {0},
};
