// Element-wise arithmetic. Where an op is one function of the graph, that is its row's variant.
#include "import/executorch/aten/aten.h"

#include <math.h>
#include <string.h>

static bool is_integer(const pum_builder *b, pum_id x)
{
    return pum_spell_dtype(b, x) == PUM_INT32;
}

// One operand -------------------------------------------------------------------------------------

static void emit_unary(et_call *call)
{
    pum_id x = pum_aten_operand(call, 0);
    pum_aten_return(call, pum_build_unary(call->b, (pum_function_id)call->variant, x));
}

static void emit_rounding(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_operand(call, 0);
    if (!is_integer(b, x)) {
        double scale = pow(10, pum_et_double(call, 1, 0));  // For a number of decimals.
        x = pum_build_unary(b, (pum_function_id)call->variant,
                            pum_spell_with(b, PUM_FN_MUL, x, scale));
        x = pum_spell_with(b, PUM_FN_DIV, x, scale);
    }
    pum_et_return(call, 0, x);
}

static void emit_reciprocal(et_call *call)
{
    pum_id one = pum_build_scalar(call->b, 1);
    pum_et_return(call, 0, divide(call->b, one, pum_aten_real(call, 0)));
}

// The variant is the base.
static void emit_logarithm(et_call *call)
{
    pum_id natural = pum_build_unary(call->b, PUM_FN_LOG, pum_aten_real(call, 0));
    pum_et_return(call, 0, pum_spell_with(call->b, PUM_FN_DIV, natural, log(call->variant)));
}

// Two operands ------------------------------------------------------------------------------------

static void emit_binary(et_call *call)
{
    pum_id x = pum_aten_operand(call, 0), y = pum_aten_operand(call, 1);
    pum_aten_return(call, pum_build_binary(call->b, (pum_function_id)call->variant, x, y));
}

// The third argument scales the one that is added or taken away.
static void combine_scaled(et_call *call, int kept, int scaled)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_operand(call, kept), y = pum_aten_operand(call, scaled);
    if (pum_et_has(call, 2))
        y = multiply(b, y, pum_aten_operand(call, 2));
    pum_aten_return(call, pum_build_binary(b, (pum_function_id)call->variant, x, y));
}

static void emit_sum(et_call *call)
{
    combine_scaled(call, 0, 1);
}

static void emit_reversed(et_call *call)
{
    combine_scaled(call, 1, 0);
}

static void emit_remainder(et_call *call)
{
    pum_id x = pum_aten_operand(call, 0), y = pum_aten_operand(call, 1);
    pum_aten_return(call, pum_spell_modulo(call->b, x, y));
}

// Without the remainder the quotient is whole, however a device rounds its divisions.
static void emit_floor_divide(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_operand(call, 0), y = pum_aten_operand(call, 1);
    pum_id quotient = divide(b, subtract(b, x, pum_spell_modulo(b, x, y)), y);
    if (!is_integer(b, x)) {
        quotient = pum_build_unary(b, PUM_FN_ROUND_EVEN, quotient);
        pum_id by_zero = pum_spell_with(b, PUM_FN_EQUAL, y, 0);
        quotient = pum_build_select(b, by_zero, divide(b, x, y), quotient);
    }
    pum_aten_return(call, quotient);
}

static void emit_divide(et_call *call)
{
    pum_builder *b = call->b;
    const char *rounding = pum_et_string(call, 2, "");
    if (strcmp(rounding, "floor") == 0) {
        emit_floor_divide(call);
        return;
    }
    pum_id x = pum_aten_operand(call, 0), quotient = divide(b, x, pum_aten_operand(call, 1));
    if (strcmp(rounding, "trunc") == 0 && !is_integer(b, x))
        quotient = pum_build_unary(b, PUM_FN_TRUNC, quotient);
    pum_aten_return(call, quotient);
}

static void emit_power(et_call *call)
{
    pum_builder *b = call->b;
    pum_id base = pum_aten_operand(call, 0), exponent = pum_aten_operand(call, 1);
    pum_aten_return(call, is_integer(b, base) ? pum_spell_integer_power(b, base, exponent)
                                              : pum_build_binary(b, PUM_FN_POW, base, exponent));
}

static void emit_clamp(et_call *call)
{
    pum_id x = pum_aten_operand(call, 0);
    for (int i = 1; i <= 2; i++) {
        if (pum_et_has(call, i))
            x = pum_build_binary(call->b, i == 1 ? PUM_FN_MAX : PUM_FN_MIN, x,
                                 pum_aten_operand(call, i));
    }
    pum_et_return(call, 0, x);
}

const et_op pum_aten_arithmetic_ops[] = {
    {"aten.abs", emit_unary, 1, PUM_FN_ABS},
    {"aten.acos", emit_unary, 1, PUM_FN_ACOS},
    {"aten.acosh", emit_unary, 1, PUM_FN_ACOSH},
    {"aten.asin", emit_unary, 1, PUM_FN_ASIN},
    {"aten.asinh", emit_unary, 1, PUM_FN_ASINH},
    {"aten.atan", emit_unary, 1, PUM_FN_ATAN},
    {"aten.atanh", emit_unary, 1, PUM_FN_ATANH},
    {"aten.cos", emit_unary, 1, PUM_FN_COS},
    {"aten.cosh", emit_unary, 1, PUM_FN_COSH},
    {"aten.erf", emit_unary, 1, PUM_FN_ERF},
    {"aten.exp", emit_unary, 1, PUM_FN_EXP},
    {"aten.expm1", emit_unary, 1, PUM_FN_EXPM1},
    {"aten.log", emit_unary, 1, PUM_FN_LOG},
    {"aten.log1p", emit_unary, 1, PUM_FN_LOG1P},
    {"aten.neg", emit_unary, 1, PUM_FN_NEG},
    {"aten.rsqrt", emit_unary, 1, PUM_FN_RSQRT},
    {"aten.sigmoid", emit_unary, 1, PUM_FN_SIGMOID},
    {"aten.sign", emit_unary, 1, PUM_FN_SIGN},
    {"aten.sin", emit_unary, 1, PUM_FN_SIN},
    {"aten.sinh", emit_unary, 1, PUM_FN_SINH},
    {"aten.sqrt", emit_unary, 1, PUM_FN_SQRT},
    {"aten.tan", emit_unary, 1, PUM_FN_TAN},
    {"aten.tanh", emit_unary, 1, PUM_FN_TANH},
    {"aten.ceil", emit_rounding, 1, PUM_FN_CEIL},
    {"aten.floor", emit_rounding, 1, PUM_FN_FLOOR},
    {"aten.round", emit_rounding, 1, PUM_FN_ROUND_EVEN},
    {"aten.trunc", emit_rounding, 1, PUM_FN_TRUNC},
    {"aten.reciprocal", emit_reciprocal, 1},
    {"aten.log2", emit_logarithm, 1, 2},
    {"aten.log10", emit_logarithm, 1, 10},

    {"aten.add", emit_sum, 2, PUM_FN_ADD},
    {"aten.sub", emit_sum, 2, PUM_FN_SUB},
    {"aten.rsub", emit_reversed, 2, PUM_FN_SUB},
    {"aten.mul", emit_binary, 2, PUM_FN_MUL},
    {"aten.fmod", emit_binary, 2, PUM_FN_FMOD},
    {"aten.atan2", emit_binary, 2, PUM_FN_ATAN2},
    {"aten.minimum", emit_binary, 2, PUM_FN_MIN},
    {"aten.maximum", emit_binary, 2, PUM_FN_MAX},
    {"aten.remainder", emit_remainder, 2},
    {"aten.floor_divide", emit_floor_divide, 2},
    {"aten.div", emit_divide, 2},
    {"aten.pow", emit_power, 2},
    {"aten.clamp", emit_clamp, 1},
    {"aten.hardtanh", emit_clamp, 3},
    {0},
};
