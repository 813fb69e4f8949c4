// Comparisons, logic, bits, and choices between two values.
#include "import/executorch/aten/aten.h"

#include <math.h>

static pum_id truth_of(et_call *call, int index)
{
    return pum_et_tensor_as(call, index, PUM_BOOL);
}

// Comparisons -------------------------------------------------------------------------------------

// As float32, but rounded to the type of the first argument.
static pum_id narrowed(et_call *call, int index)
{
    pum_id x = pum_spell_convert(call->b, pum_aten_real(call, index), pum_et_dtype(call, 0));
    return pum_spell_widen(call->b, x);
}

// PyTorch compares narrow floats with a number in their own type. Where that holds the number, as
// it does a mask's infinity, rounding is left out so that the passes still know the pattern.
static bool rounds_number(et_call *call)
{
    pum_dtype dtype = pum_et_dtype(call, 0);
    if ((dtype != PUM_FLOAT16 && dtype != PUM_BFLOAT16) || pum_et_kind(call, 1) == ET_TENSOR)
        return false;
    const float *exact = pum_spell_known(call->b, pum_aten_real(call, 1));
    const float *rounded = exact ? pum_spell_known(call->b, narrowed(call, 1)) : NULL;
    return rounded && *rounded != *exact;
}

static pum_id compare(et_call *call, int left, int right)
{
    pum_dtype common = pum_aten_common_dtype(call);
    bool rounds = rounds_number(call);
    pum_id x = rounds ? narrowed(call, left) : pum_et_tensor_as(call, left, common);
    pum_id y = rounds ? narrowed(call, right) : pum_et_tensor_as(call, right, common);
    return pum_build_binary(call->b, (pum_function_id)call->variant, x, y);
}

static void emit_comparison(et_call *call)
{
    pum_et_return(call, 0, compare(call, 0, 1));
}

static void emit_converse(et_call *call)
{
    pum_et_return(call, 0, compare(call, 1, 0));
}

static void emit_contrary(et_call *call)
{
    pum_et_return(call, 0, pum_spell_not(call->b, compare(call, 0, 1)));
}

static void emit_is_nan(et_call *call)
{
    pum_et_return(call, 0, pum_spell_is_nan(call->b, pum_aten_real(call, 0)));
}

static void emit_is_inf(et_call *call)
{
    pum_id size = pum_build_unary(call->b, PUM_FN_ABS, pum_aten_real(call, 0));
    pum_et_return(call, 0, pum_spell_with(call->b, PUM_FN_EQUAL, size, INFINITY));
}

// Logic and bits ----------------------------------------------------------------------------------

static void emit_logical(et_call *call)
{
    pum_id x = truth_of(call, 0), y = truth_of(call, 1);
    pum_et_return(call, 0, pum_build_binary(call->b, (pum_function_id)call->variant, x, y));
}

static void emit_logical_not(et_call *call)
{
    pum_et_return(call, 0, pum_spell_not(call->b, truth_of(call, 0)));
}

static void emit_bitwise(et_call *call)
{
    pum_id x = pum_et_tensor_as(call, 0, call->results[0].dtype);
    pum_id y = pum_et_tensor_as(call, 1, call->results[0].dtype);
    pum_aten_return(call, pum_build_binary(call->b, (pum_function_id)call->variant, x, y));
}

static void emit_bitwise_not(et_call *call)
{
    pum_aten_return(call, pum_spell_not(call->b, pum_et_tensor(call, 0)));
}

static void emit_left_shift(et_call *call)
{
    pum_id x = pum_aten_operand(call, 0), count = pum_aten_operand(call, 1);
    pum_aten_return(call, pum_build_binary(call->b, PUM_FN_SHIFT, x, count));
}

// The graph moves zeros in, so a negative number is inverted before and after.
static void emit_right_shift(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_operand(call, 0), count = pum_aten_operand(call, 1);
    pum_id sign = pum_build_unary(b, PUM_FN_NEG, pum_spell_with(b, PUM_FN_SHIFT, x, -31));
    x = pum_build_binary(b, PUM_FN_XOR, x, sign);
    x = pum_build_binary(b, PUM_FN_SHIFT, x, pum_build_unary(b, PUM_FN_NEG, count));
    pum_et_return(call, 0, pum_build_binary(b, PUM_FN_XOR, x, sign));
}

// Choices -----------------------------------------------------------------------------------------

// What x is a broadcast of, or x itself.
static pum_id unstretched(const pum_builder *b, pum_id x)
{
    pum_id producer = pum_build_value(b, x).producer;
    const pum_node *node = producer == PUM_NONE ? NULL : &b->graph->nodes[producer];
    return node && node->op == PUM_OP_BROADCAST ? node->inputs[0] : x;
}

// A filler as large as the data, which is how exports spell zeros, shrinks to a number.
static void choose(et_call *call, int condition, int yes, int no)
{
    pum_builder *b = call->b;
    pum_id operands[] = {truth_of(call, condition),
                         pum_et_tensor_as(call, yes, call->results[0].dtype),
                         pum_et_tensor_as(call, no, call->results[0].dtype)};
    pum_shape shape = {0};
    for (int i = 0; i < 3; i++) {
        pum_shape own = pum_build_shape(b, operands[i]);
        if (!pum_et_require(call, pum_shape_broadcast(&shape, &own, &shape),
                            "shapes %s and %s do not broadcast", pum_shape_format(&shape).text,
                            pum_shape_format(&own).text))
            return;
        operands[i] = unstretched(b, operands[i]);
    }
    pum_id chosen = pum_build_select(b, operands[0], operands[1], operands[2]);
    pum_et_return(call, 0, pum_build_broadcast(b, chosen, shape));
}

static void emit_where(et_call *call)
{
    choose(call, 0, 1, 2);
}

static void emit_masked_fill(et_call *call)
{
    choose(call, 1, 2, 0);
}

// The variant is the sign that the column less the row has within the triangle.
static void emit_triangle(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_tensor(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int64_t diagonal = pum_aten_int(call, 1, 0);
    if (!pum_et_require(call, shape.rank >= 2, "it needs matrices, not %s",
                        pum_shape_format(&shape).text))
        return;
    pum_id row = pum_spell_iota(b, shape.dims[shape.rank - 2], 0, 2);
    pum_id column = pum_spell_iota(b, shape.dims[shape.rank - 1], 1, 2);
    pum_id offset = pum_spell_with(b, PUM_FN_MUL, subtract(b, row, column), call->variant);
    pum_id inside =
        pum_spell_with(b, PUM_FN_LESS_EQUAL, offset, (double)(-call->variant * diagonal));
    pum_et_return(call, 0, pum_spell_where(b, inside, x, 0));
}

const et_op pum_aten_logic_ops[] = {
    {"aten.eq", emit_comparison, 2, PUM_FN_EQUAL},
    {"aten.ne", emit_contrary, 2, PUM_FN_EQUAL},
    {"aten.lt", emit_comparison, 2, PUM_FN_LESS},
    {"aten.le", emit_comparison, 2, PUM_FN_LESS_EQUAL},
    {"aten.gt", emit_converse, 2, PUM_FN_LESS},
    {"aten.ge", emit_converse, 2, PUM_FN_LESS_EQUAL},
    {"aten.isnan", emit_is_nan, 1},
    {"aten.isinf", emit_is_inf, 1},
    {"aten.logical_and", emit_logical, 2, PUM_FN_AND},
    {"aten.logical_or", emit_logical, 2, PUM_FN_OR},
    {"aten.logical_xor", emit_logical, 2, PUM_FN_XOR},
    {"aten.logical_not", emit_logical_not, 1},
    {"aten.bitwise_and", emit_bitwise, 2, PUM_FN_AND},
    {"aten.bitwise_or", emit_bitwise, 2, PUM_FN_OR},
    {"aten.bitwise_xor", emit_bitwise, 2, PUM_FN_XOR},
    {"aten.bitwise_not", emit_bitwise_not, 1},
    {"aten.bitwise_left_shift", emit_left_shift, 2},
    {"aten.bitwise_right_shift", emit_right_shift, 2},
    {"aten.__lshift__", emit_left_shift, 2},
    {"aten.__rshift__", emit_right_shift, 2},
    {"aten.where", emit_where, 3},
    {"aten.masked_fill", emit_masked_fill, 3},
    {"aten.tril", emit_triangle, 1, -1},
    {"aten.triu", emit_triangle, 1, 1},
    {0},
};
