// Activations that are formulas of several functions.
#include "import/executorch/aten/aten.h"

#include <string.h>

static void emit_relu(et_call *call)
{
    pum_et_return(call, 0, pum_spell_with(call->b, PUM_FN_MAX, pum_aten_operand(call, 0), 0));
}

static void emit_relu6(et_call *call)
{
    pum_et_return(call, 0, pum_spell_clamp(call->b, pum_aten_operand(call, 0), 0, 6));
}

static void emit_leaky_relu(et_call *call)
{
    pum_id x = pum_aten_real(call, 0);
    pum_et_return(call, 0, pum_spell_with(call->b, PUM_FN_PRELU, x, pum_et_double(call, 1, 0.01)));
}

static void emit_elu(et_call *call)
{
    double alpha = pum_et_double(call, 1, 1), scale = pum_et_double(call, 2, 1);
    double input_scale = pum_et_double(call, 3, 1);
    pum_id y =
        pum_spell_elu(call->b, pum_aten_real(call, 0), (float)alpha, (float)(1 / input_scale));
    pum_et_return(call, 0, pum_spell_with(call->b, PUM_FN_MUL, y, scale));
}

static void emit_gelu(et_call *call)
{
    bool with_tanh = strcmp(pum_et_string(call, 1, "none"), "tanh") == 0;
    pum_et_return(call, 0, pum_spell_gelu(call->b, pum_aten_real(call, 0), with_tanh));
}

static void emit_silu(et_call *call)
{
    pum_id x = pum_aten_real(call, 0);
    pum_et_return(call, 0, multiply(call->b, x, pum_build_unary(call->b, PUM_FN_SIGMOID, x)));
}

// The variant tells whether it is the gate of its own input.
static void emit_hard_sigmoid(et_call *call)
{
    pum_id x = pum_aten_real(call, 0), gate = pum_spell_hard_sigmoid(call->b, x, 1 / 6.0F, 0.5F);
    pum_et_return(call, 0, call->variant ? multiply(call->b, x, gate) : gate);
}

static void emit_hard_shrink(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, 0), size = pum_build_unary(b, PUM_FN_ABS, x);
    pum_id passes = pum_spell_exceeds(b, size, pum_et_double(call, 1, 0.5));
    pum_et_return(call, 0, pum_spell_where(b, passes, x, 0));
}

static void emit_logit(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, 0);
    double margin = pum_et_double(call, 1, -1);
    x = margin < 0 ? x : pum_spell_clamp(b, x, margin, 1 - margin);
    pum_et_return(call, 0, pum_build_unary(b, PUM_FN_LOG, divide(b, x, affine(b, x, -1, 1))));
}

static void emit_glu(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, 0);
    int axis = pum_aten_axis(call, 1, -1);
    int64_t extent = extent_of(b, x, axis);
    if (!pum_et_require(call, extent % 2 == 0, "it cannot halve an axis of extent %" PRId64,
                        extent))
        return;
    pum_id gate = pum_build_slice(b, x, axis, extent / 2, extent / 2, 1);
    gate = pum_build_unary(b, PUM_FN_SIGMOID, gate);
    pum_et_return(call, 0, multiply(b, pum_build_slice(b, x, axis, 0, extent / 2, 1), gate));
}

// The variant tells whether it is the logarithm.
static void emit_softmax(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = at_least_vector(b, pum_aten_real(call, 0));
    x = (call->variant ? pum_spell_log_softmax : pum_build_softmax)(b, x,
                                                                    pum_aten_axis(call, 1, -1));
    pum_et_return(call, 0, pum_build_reshape(b, x, pum_et_shape(call, 0)));
}

static void emit_dropout(et_call *call)
{
    if (pum_et_bool(call, 2, true) && pum_et_double(call, 1, 0) != 0)
        pum_build_fail(
            call->b, PUM_UNSUPPORTED,
            "it drops values, as in training; call eval() on the module before exporting it");
    pum_et_return(call, 0, pum_et_stored(call, 0));
    if (pum_aten_wants(call, 1))
        pum_et_return(call, 1, pum_spell_filled(call->b, PUM_BOOL, pum_et_shape(call, 0), true));
}

const et_op pum_aten_activation_ops[] = {
    {"aten.relu", emit_relu, 1},
    {"aten.relu6", emit_relu6, 1},
    {"aten.leaky_relu", emit_leaky_relu, 1},
    {"aten.elu", emit_elu, 1},
    {"aten.gelu", emit_gelu, 1},
    {"aten.silu", emit_silu, 1},
    {"aten.hardsigmoid", emit_hard_sigmoid, 1, false},
    {"aten.hardswish", emit_hard_sigmoid, 1, true},
    {"aten.hardshrink", emit_hard_shrink, 1},
    {"aten.logit", emit_logit, 1},
    {"aten.glu", emit_glu, 1},
    {"aten._softmax", emit_softmax, 2, false},
    {"aten._log_softmax", emit_softmax, 2, true},
    {"aten.native_dropout", emit_dropout, 2},
    {0},
};
