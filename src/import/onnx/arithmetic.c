// Element-wise arithmetic, comparisons and logic. Where an op is one function of the graph, that
// function is the variant of its row.
#include "import/onnx/spell.h"

#include <float.h>
#include <math.h>

static void emit_unary(onnx_call *call)
{
    pum_id y = pum_build_unary(call->b, (pum_function_id)call->variant, pum_onnx_input(call, 0));
    pum_onnx_result(call, pum_onnx_wrap(call, y));
}

static void emit_reciprocal(onnx_call *call)
{
    pum_id one = pum_build_scalar(call->b, 1);
    pum_onnx_result(call, pum_build_binary(call->b, PUM_FN_DIV, one, pum_onnx_input(call, 0)));
}

// Two operands ------------------------------------------------------------------------------------

static double largest_known(pum_builder *b, pum_id x)
{
    const int32_t *known = pum_spell_dtype(b, x) == PUM_INT32 ? pum_spell_known(b, x) : NULL;
    pum_shape shape = pum_build_shape(b, x);
    double largest = 0;
    for (int64_t i = 0, count = known ? pum_shape_count(&shape) : 0; i < count; i++)
        largest = fmax(largest, fabs((double)known[i]));
    return largest;
}

// The int64 constant that means "to the end" has saturated, and what is made of it must do so too.
static pum_id saturate_constants(pum_builder *b, pum_function_id function, pum_id x, pum_id y,
                                 pum_id wrapped)
{
    if (!pum_spell_known(b, wrapped) || fmax(largest_known(b, x), largest_known(b, y)) < INT32_MAX)
        return wrapped;
    x = pum_build_cast(b, x, PUM_FLOAT32);
    pum_id rough = pum_build_binary(b, function, x, pum_build_cast(b, y, PUM_FLOAT32));
    pum_id error = pum_build_binary(b, PUM_FN_SUB, rough, pum_build_cast(b, wrapped, PUM_FLOAT32));
    pum_id right = pum_spell_with(b, PUM_FN_LESS, pum_build_unary(b, PUM_FN_ABS, error), 1 << 16);
    return pum_build_select(b, right, wrapped, pum_build_cast(b, rough, PUM_INT32));
}

static void emit_arithmetic(onnx_call *call)
{
    pum_function_id function = (pum_function_id)call->variant;
    pum_id x = pum_onnx_input(call, 0), y = pum_onnx_input(call, 1);
    pum_id result = pum_build_binary(call->b, function, x, y);
    if (pum_onnx_type(call, 0) == ONNX_INT64)
        result = saturate_constants(call->b, function, x, y, result);
    pum_onnx_result(call, pum_onnx_wrap(call, result));
}

static void emit_mod(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0), y = pum_onnx_input(call, 1);
    pum_onnx_result(call, pum_onnx_int(call, "fmod", 0) ? pum_build_binary(b, PUM_FN_FMOD, x, y)
                                                        : pum_spell_modulo(b, x, y));
}

// A device's power may fall just short of a whole number, which truncation must not lose.
static pum_id integer_to_a_float(pum_builder *b, pum_id base, pum_id exponent)
{
    pum_id whole = pum_build_cast(b, exponent, PUM_INT32);
    pum_id is_whole =
        pum_build_binary(b, PUM_FN_EQUAL, exponent, pum_build_cast(b, whole, PUM_FLOAT32));
    pum_id power = pum_build_binary(b, PUM_FN_POW, pum_build_cast(b, base, PUM_FLOAT32), exponent);
    power = pum_build_cast(b, pum_spell_with(b, PUM_FN_MUL, power, 1 + 8 * FLT_EPSILON), PUM_INT32);
    return pum_build_select(b, is_whole, pum_spell_integer_power(b, base, whole), power);
}

static void emit_pow(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0), y = pum_onnx_input(call, 1);
    if (pum_spell_dtype(b, x) != PUM_INT32)
        x = pum_build_binary(b, PUM_FN_POW, x, pum_build_cast(b, y, PUM_FLOAT32));
    else if (pum_spell_dtype(b, y) == PUM_INT32)
        x = pum_spell_integer_power(b, x, y);
    else
        x = integer_to_a_float(b, x, y);
    pum_onnx_result(call, x);
}

// Any number of operands --------------------------------------------------------------------------

static pum_id combine_all(onnx_call *call)
{
    pum_id result = pum_onnx_input(call, 0);
    for (int i = 1; i < call->input_count; i++)
        result = pum_build_binary(call->b, (pum_function_id)call->variant, result,
                                  pum_onnx_input(call, i));
    return result;
}

static void emit_combination(onnx_call *call)
{
    pum_onnx_result(call, combine_all(call));
}

static void emit_mean(onnx_call *call)
{
    pum_onnx_result(call,
                    pum_spell_with(call->b, PUM_FN_DIV, combine_all(call), call->input_count));
}

static void emit_clip(onnx_call *call)
{
    static const struct {
        const char *attribute;
        pum_function_id function;
    } bounds[] = {{"min", PUM_FN_MAX}, {"max", PUM_FN_MIN}};

    pum_id x = pum_onnx_input(call, 0);
    for (int i = 0; i < 2; i++) {
        if (pum_onnx_has_input(call, i + 1))
            x = pum_build_binary(
                call->b, bounds[i].function, x,
                pum_build_reshape(call->b, pum_onnx_input(call, i + 1), (pum_shape){0}));
        else if (pum_onnx_has_attribute(call, bounds[i].attribute))
            x = pum_spell_with(call->b, bounds[i].function, x,
                               pum_onnx_float(call, bounds[i].attribute, 0));
    }
    pum_onnx_result(call, x);
}

// Comparisons and logic ---------------------------------------------------------------------------

static void compare(onnx_call *call, int left, int right)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, left), y = pum_onnx_input(call, right);
    if (pum_spell_dtype(b, x) == PUM_BOOL) {
        x = pum_build_cast(b, x, PUM_INT32);
        y = pum_build_cast(b, y, PUM_INT32);
    }
    pum_onnx_output(call, 0, pum_build_binary(b, (pum_function_id)call->variant, x, y), ONNX_BOOL);
}

static void emit_comparison(onnx_call *call)
{
    compare(call, 0, 1);
}

static void emit_converse(onnx_call *call)
{
    compare(call, 1, 0);
}

static void emit_is_nan(onnx_call *call)
{
    pum_onnx_output(call, 0, pum_spell_is_nan(call->b, pum_onnx_input(call, 0)), ONNX_BOOL);
}

static void emit_is_inf(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id bits = pum_build_unary(b, PUM_FN_BITCAST, pum_onnx_input(call, 0));
    pum_id found = pum_spell_filled(b, PUM_BOOL, pum_build_shape(b, bits), false);
    for (int negative = 0; negative < 2; negative++) {
        if (!pum_onnx_int(call, negative ? "detect_negative" : "detect_positive", 1))
            continue;
        pum_id infinity = pum_build_scalar(b, negative ? -INFINITY : INFINITY);
        infinity = pum_build_unary(b, PUM_FN_BITCAST, infinity);
        found = pum_build_binary(b, PUM_FN_OR, found,
                                 pum_build_binary(b, PUM_FN_EQUAL, bits, infinity));
    }
    pum_onnx_output(call, 0, found, ONNX_BOOL);
}

static void emit_not(onnx_call *call)
{
    pum_id y = pum_spell_not(call->b, pum_onnx_input(call, 0));
    pum_onnx_result(call, pum_onnx_wrap(call, y));
}

static void emit_shift(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0), count = pum_onnx_input(call, 1);
    if (pum_onnx_choice(call, "direction", "LEFT RIGHT"))
        count = pum_build_unary(b, PUM_FN_NEG, count);
    x = pum_build_binary(b, PUM_FN_SHIFT, x, count);
    pum_onnx_result(call, pum_onnx_wrap(call, x));
}

static void emit_where(onnx_call *call)
{
    pum_id condition = pum_onnx_input(call, 0);
    pum_id yes = pum_onnx_input(call, 1), no = pum_onnx_input(call, 2);
    pum_onnx_output(call, 0, pum_build_select(call->b, condition, yes, no), pum_onnx_type(call, 1));
}

const onnx_op pum_onnx_arithmetic_ops[] = {
    {"Abs", emit_unary, 1, PUM_FN_ABS},
    {"Acos", emit_unary, 1, PUM_FN_ACOS},
    {"Acosh", emit_unary, 1, PUM_FN_ACOSH},
    {"Asin", emit_unary, 1, PUM_FN_ASIN},
    {"Asinh", emit_unary, 1, PUM_FN_ASINH},
    {"Atan", emit_unary, 1, PUM_FN_ATAN},
    {"Atanh", emit_unary, 1, PUM_FN_ATANH},
    {"Ceil", emit_unary, 1, PUM_FN_CEIL},
    {"Cos", emit_unary, 1, PUM_FN_COS},
    {"Cosh", emit_unary, 1, PUM_FN_COSH},
    {"Erf", emit_unary, 1, PUM_FN_ERF},
    {"Exp", emit_unary, 1, PUM_FN_EXP},
    {"Floor", emit_unary, 1, PUM_FN_FLOOR},
    {"Log", emit_unary, 1, PUM_FN_LOG},
    {"Neg", emit_unary, 1, PUM_FN_NEG},
    {"Round", emit_unary, 1, PUM_FN_ROUND_EVEN},
    {"Sigmoid", emit_unary, 1, PUM_FN_SIGMOID},
    {"Sign", emit_unary, 1, PUM_FN_SIGN},
    {"Sin", emit_unary, 1, PUM_FN_SIN},
    {"Sinh", emit_unary, 1, PUM_FN_SINH},
    {"Softplus", emit_unary, 1, PUM_FN_SOFTPLUS},
    {"Sqrt", emit_unary, 1, PUM_FN_SQRT},
    {"Tan", emit_unary, 1, PUM_FN_TAN},
    {"Tanh", emit_unary, 1, PUM_FN_TANH},
    {"Reciprocal", emit_reciprocal, 1},

    {"Add", emit_arithmetic, 2, PUM_FN_ADD},
    {"Sub", emit_arithmetic, 2, PUM_FN_SUB},
    {"Mul", emit_arithmetic, 2, PUM_FN_MUL},
    {"Div", emit_arithmetic, 2, PUM_FN_DIV},
    {"Mod", emit_mod, 2, .attributes = "fmod"},
    {"Pow", emit_pow, 2},
    {"Min", emit_combination, 1, PUM_FN_MIN},
    {"Max", emit_combination, 1, PUM_FN_MAX},
    {"Sum", emit_combination, 1, PUM_FN_ADD},
    {"Mean", emit_mean, 1, PUM_FN_ADD},
    {"Clip", emit_clip, 1, .attributes = "min max"},

    {"Equal", emit_comparison, 2, PUM_FN_EQUAL},
    {"Less", emit_comparison, 2, PUM_FN_LESS},
    {"LessOrEqual", emit_comparison, 2, PUM_FN_LESS_EQUAL},
    {"Greater", emit_converse, 2, PUM_FN_LESS},
    {"GreaterOrEqual", emit_converse, 2, PUM_FN_LESS_EQUAL},
    {"IsNaN", emit_is_nan, 1},
    {"IsInf", emit_is_inf, 1, .attributes = "detect_negative detect_positive"},
    {"And", emit_combination, 2, PUM_FN_AND},
    {"Or", emit_combination, 2, PUM_FN_OR},
    {"Xor", emit_combination, 2, PUM_FN_XOR},
    {"Not", emit_not, 1},
    {"BitwiseAnd", emit_combination, 2, PUM_FN_AND},
    {"BitwiseOr", emit_combination, 2, PUM_FN_OR},
    {"BitwiseXor", emit_combination, 2, PUM_FN_XOR},
    {"BitwiseNot", emit_not, 1},
    {"BitShift", emit_shift, 2, .attributes = "direction"},
    {"Where", emit_where, 3},
    {0},
};
