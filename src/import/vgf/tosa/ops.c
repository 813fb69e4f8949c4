// The ops of TOSA 1.0, in the order of their numbers in SPIR-V.
#include "base/numbers.h"
#include "import/vgf/tosa/op.h"

enum {
    BOOLS = 1 << PUM_BOOL,
    NARROW = 1 << PUM_INT8 | 1 << PUM_INT16,
    INTEGERS = NARROW | 1 << PUM_INT32,
    FLOATS = 1 << PUM_FLOAT32 | 1 << PUM_FLOAT16 | 1 << PUM_BFLOAT16,
    NUMBERS = INTEGERS | FLOATS,
    ANY = NUMBERS | BOOLS,
    WIDE = 1 << TOSA_INT48,
};

static const tosa_op ops[] = {
    {"argmax", 2, 1, NUMBERS, pum_tosa_argmax},
    {"avg_pool2d", 4, 3, NARROW | FLOATS, pum_tosa_average_pool},
    {"conv2d", 5, 5, NARROW | FLOATS, pum_tosa_conv, TOSA_PLAIN},
    {"conv3d", 5, 5, NARROW | FLOATS, pum_tosa_conv, TOSA_VOLUME},
    {"depthwise_conv2d", 5, 5, NARROW | FLOATS, pum_tosa_conv, TOSA_DEPTHWISE},
    {"fft2d", 2, 2, FLOATS, pum_tosa_fft},
    {"matmul", 0, 4, NARROW | FLOATS, pum_tosa_matmul},
    {"max_pool2d", 4, 1, NARROW | FLOATS, pum_tosa_max_pool},
    {"rfft2d", 1, 1, FLOATS, pum_tosa_fft},
    {"transpose_conv2d", 4, 5, NARROW | FLOATS, pum_tosa_conv, TOSA_TRANSPOSED},
    {"clamp", 3, 1, NUMBERS, pum_tosa_clamp},
    {"erf", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_ERF},
    {"sigmoid", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_SIGMOID},
    {"tanh", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_TANH},
    {"add", 0, 2, NUMBERS, pum_tosa_binary, PUM_FN_ADD},
    {"arithmetic_right_shift", 1, 2, INTEGERS, pum_tosa_shift_signed},
    {"bitwise_and", 0, 2, INTEGERS, pum_tosa_binary, PUM_FN_AND},
    {"bitwise_or", 0, 2, INTEGERS, pum_tosa_binary, PUM_FN_OR},
    {"bitwise_xor", 0, 2, INTEGERS, pum_tosa_binary, PUM_FN_XOR},
    {"intdiv", 0, 2, INTEGERS, pum_tosa_binary, PUM_FN_DIV},
    {"logical_and", 0, 2, BOOLS, pum_tosa_binary, PUM_FN_AND},
    {"logical_left_shift", 0, 2, INTEGERS, pum_tosa_shift_logical, 1},
    {"logical_right_shift", 0, 2, INTEGERS, pum_tosa_shift_logical, -1},
    {"logical_or", 0, 2, BOOLS, pum_tosa_binary, PUM_FN_OR},
    {"logical_xor", 0, 2, BOOLS, pum_tosa_binary, PUM_FN_XOR},
    {"maximum", 1, 2, NUMBERS, pum_tosa_extreme, PUM_FN_MAX},
    {"minimum", 1, 2, NUMBERS, pum_tosa_extreme, PUM_FN_MIN},
    {"mul", 0, 3, NUMBERS, pum_tosa_multiply},
    {"pow", 0, 2, FLOATS, pum_tosa_binary, PUM_FN_POW},
    {"sub", 0, 2, NUMBERS, pum_tosa_binary, PUM_FN_SUB},
    {"table", 0, 2, NARROW, pum_tosa_table},
    {"abs", 0, 1, NUMBERS, pum_tosa_unary, PUM_FN_ABS},
    {"bitwise_not", 0, 1, INTEGERS, pum_tosa_not},
    {"ceil", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_CEIL},
    {"clz", 0, 1, 1 << PUM_INT32, pum_tosa_count_zeros},
    {"cos", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_COS},
    {"exp", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_EXP},
    {"floor", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_FLOOR},
    {"log", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_LOG},
    {"logical_not", 0, 1, BOOLS, pum_tosa_not},
    {"negate", 0, 3, NUMBERS, pum_tosa_negate},
    {"reciprocal", 0, 1, FLOATS, pum_tosa_reciprocal},
    {"rsqrt", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_RSQRT},
    {"sin", 0, 1, FLOATS, pum_tosa_unary, PUM_FN_SIN},
    {"select", 0, 3, BOOLS, pum_tosa_select},
    {"equal", 0, 2, NUMBERS, pum_tosa_binary, PUM_FN_EQUAL},
    {"greater", 0, 2, NUMBERS, pum_tosa_swapped, PUM_FN_LESS},
    {"greater_equal", 0, 2, NUMBERS, pum_tosa_swapped, PUM_FN_LESS_EQUAL},
    {"reduce_all", 1, 1, BOOLS, pum_tosa_reduce, PUM_REDUCE_MIN},
    {"reduce_any", 1, 1, BOOLS, pum_tosa_reduce, PUM_REDUCE_MAX},
    {"reduce_max", 2, 1, NUMBERS, pum_tosa_reduce_to_extreme, PUM_REDUCE_MAX},
    {"reduce_min", 2, 1, NUMBERS, pum_tosa_reduce_to_extreme, PUM_REDUCE_MIN},
    {"reduce_product", 1, 1, NUMBERS, pum_tosa_reduce, PUM_REDUCE_PRODUCT},
    {"reduce_sum", 1, 1, NUMBERS, pum_tosa_reduce, PUM_REDUCE_SUM},
    {"concat", 1, 1, ANY, pum_tosa_concat},
    {"pad", 0, 3, ANY, pum_tosa_pad},
    {"reshape", 0, 2, ANY | WIDE, pum_tosa_reshape},
    {"reverse", 1, 1, ANY, pum_tosa_reverse},
    {"slice", 0, 3, ANY, pum_tosa_slice},
    {"tile", 0, 2, ANY, pum_tosa_tile},
    {"transpose", 1, 1, ANY, pum_tosa_transpose},
    {"gather", 0, 2, ANY, pum_tosa_gather},
    {"scatter", 0, 3, ANY, pum_tosa_scatter},
    {"resize", 1, 4, NARROW | FLOATS, pum_tosa_resize},
    {"cast", 0, 1, ANY, pum_tosa_cast},
    {"rescale", 5, 5, INTEGERS | WIDE, pum_tosa_rescale},
};

const tosa_op *pum_tosa_find_op(uint32_t number)
{
    return number < PUM_COUNT_OF(ops) ? &ops[number] : NULL;
}

static bool can_give_int48(const tosa_op *op, pum_dtype from)
{
    if (op->emit == pum_tosa_reshape)
        return from == TOSA_INT48;
    return from == PUM_INT16 && (op->emit == pum_tosa_conv || op->emit == pum_tosa_matmul ||
                                 op->emit == pum_tosa_resize);
}

bool pum_tosa_check_node(vgf_loader *loader, const tosa_tensor *tensors, const tosa_node *node)
{
    const tosa_op *op = node->op;
    int count = op->attribute_count + op->tensor_count;
    bool joins = op->emit == pum_tosa_concat && node->operand_count > count;
    if (!pum_vgf_expect(loader, node->operand_count == count || joins,
                        "it takes %d operands, not %d", count, node->operand_count) ||
        !pum_vgf_expect(loader, node->result_count == 1 + (op->emit == pum_tosa_fft),
                        "it cannot have %d results", node->result_count))
        return false;
    pum_dtype from = tensors[node->operands[op->attribute_count]].dtype;
    pum_dtype to = tensors[node->result].dtype;
    if (!(op->types >> from & 1) || (to == TOSA_INT48 && !can_give_int48(op, from)))
        return pum_vgf_fail(loader, PUM_UNSUPPORTED, "TOSA 1.0 does not have it from %s to %s",
                            pum_tosa_type_name(from), pum_tosa_type_name(to));
    return true;
}
