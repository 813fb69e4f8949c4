// Ops that work on levels. Products multiply whole numbers and scale their sums, which are exact
// up to 2^24. The other ops dequantise their inputs and quantise their result.
#include "import/onnx/quantization.h"

// Operands ----------------------------------------------------------------------------------------

// An input less its zero point, which may differ along `axis`, counted from the end.
static pum_id centred(onnx_call *call, int index, int zero_point, int axis)
{
    pum_id x = pum_onnx_whole(call, index);
    int rank = pum_build_shape(call->b, x).rank;
    return subtract(call->b, x, pum_onnx_zero_point(call, zero_point, x, rank + axis));
}

static bool is_everywhere(pum_builder *b, pum_id x, float number)
{
    const float *known = pum_spell_known(b, x);
    for (int64_t i = 0, count = count_of(b, x); known && i < count; i++)
        if (known[i] != number)
            return false;
    return known != NULL;
}

// The same in the narrowest type that holds it.
static pum_id centred_weights(onnx_call *call, int index, int zero_point, int axis)
{
    pum_builder *b = call->b;
    pum_id stored = pum_onnx_stored_input(call, index);
    if (!pum_spell_known(b, stored))
        return centred(call, index, zero_point, axis);
    pum_id zero =
        pum_onnx_zero_point(call, zero_point, stored, pum_build_shape(b, stored).rank + axis);
    if (pum_spell_dtype(b, stored) == PUM_INT8 && is_everywhere(b, zero, 0))
        return stored;
    bool fits = pum_onnx_type(call, index) == ONNX_UINT8 && is_everywhere(b, zero, 128);
    return pum_build_cast(b, centred(call, index, zero_point, axis), fits ? PUM_INT8 : PUM_FLOAT16);
}

// The inputs from `first` on are a tensor, its scale and its zero point.
static pum_id dequantized(onnx_call *call, int first)
{
    pum_id x = centred(call, first, first + 2, -1);
    return multiply(call->b, x, pum_onnx_scale(call, first + 1, x, 0));
}

// Quantises the result with the inputs `scale` and the one after it. Without a zero point, the
// type is that of the first input.
static void requantize(onnx_call *call, pum_id y, int scale)
{
    onnx_levels levels = {pum_onnx_scale(call, scale, y, 0)};
    levels.zero = pum_onnx_zero_point(call, scale + 1, y, 0);
    pum_onnx_give_levels(call, y, levels,
                         pum_onnx_type(call, pum_onnx_has_input(call, scale + 1) ? scale + 1 : 0));
}

// Images may have their channels last. These move them to axis 1 and back.
static pum_id channels_first(onnx_call *call, pum_id x)
{
    int rank = pum_onnx_int(call, "channels_last", 0) ? pum_build_shape(call->b, x).rank : 0;
    for (int axis = rank - 1; axis > 1; axis--)
        x = pum_spell_swap_axes(call->b, x, axis - 1, axis);
    return x;
}

static pum_id channels_back(onnx_call *call, pum_id y)
{
    int rank = pum_onnx_int(call, "channels_last", 0) ? pum_build_shape(call->b, y).rank : 0;
    for (int axis = 2; axis < rank; axis++)
        y = pum_spell_swap_axes(call->b, y, axis - 1, axis);
    return y;
}

// Products ----------------------------------------------------------------------------------------

// Which inputs hold the two factors and their zero points.
typedef struct factors {
    int x, x_zero, weights, weights_zero;
} factors;

static const factors integer_factors = {0, 2, 1, 3}, linear_factors = {0, 2, 3, 5};

static pum_id convolve_levels(onnx_call *call, factors at)
{
    pum_id x = channels_first(call, centred(call, at.x, at.x_zero, -1));
    int rank = pum_onnx_shape(call, at.weights).rank;
    return pum_onnx_convolve(call, x, centred_weights(call, at.weights, at.weights_zero, -rank));
}

static pum_id multiply_levels(onnx_call *call, factors at)
{
    pum_id x = centred(call, at.x, at.x_zero, -2);
    int columns = pum_onnx_int(call, "transB", 0) ? -2 : -1;
    pum_id weights = centred_weights(call, at.weights, at.weights_zero, columns);
    return pum_onnx_transposed_product(call, x, weights);
}

// Scales the sums of a product: by `row_scale`, and by an input for the columns.
static pum_id rescale(onnx_call *call, pum_id sums, pum_id row_scale, int column_scale)
{
    int rank = pum_build_shape(call->b, sums).rank;
    pum_id scale = multiply(call->b, row_scale, pum_onnx_scale(call, column_scale, sums, rank - 1));
    return multiply(call->b, sums, scale);
}

static pum_id row_scale(onnx_call *call, int index, pum_id sums)
{
    return pum_onnx_scale(call, index, sums, pum_build_shape(call->b, sums).rank - 2);
}

// The variant tells whether it is a convolution.
static void emit_integer_product(onnx_call *call)
{
    pum_id sums = (call->variant ? convolve_levels : multiply_levels)(call, integer_factors);
    pum_onnx_output(call, 0, pum_build_cast(call->b, sums, PUM_INT32), ONNX_INT32);
}

static void emit_linear_conv(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id sums = pum_onnx_add_bias(call, convolve_levels(call, linear_factors), 8);
    pum_id scale = pum_onnx_scale(call, 1, sums, 1);
    scale = multiply(b, scale, pum_onnx_scale(call, 4, sums, 1));
    requantize(call, channels_back(call, multiply(b, sums, scale)), 6);
}

static void emit_linear_matmul(onnx_call *call)
{
    pum_id sums = multiply_levels(call, linear_factors);
    requantize(call, rescale(call, sums, row_scale(call, 1, sums), 4), 6);
}

// Without a scale for it, the result stays real.
static void emit_linear_gemm(onnx_call *call)
{
    pum_id sums = pum_onnx_apply(call, PUM_FN_ADD, multiply_levels(call, linear_factors), 6);
    pum_id scale = affine(call->b, row_scale(call, 1, sums), pum_onnx_float(call, "alpha", 1), 0);
    pum_id y = rescale(call, sums, scale, 4);
    if (pum_onnx_has_input(call, 7))
        requantize(call, y, 7);
    else
        pum_onnx_output(call, 0, y, ONNX_FLOAT);
}

static void emit_matmul_to_float(onnx_call *call)
{
    pum_id sums = multiply_levels(call, (factors){0, 4, 1, 5});
    pum_id y = rescale(call, sums, row_scale(call, 2, sums), 3);
    pum_onnx_output(call, 0, pum_onnx_apply(call, PUM_FN_ADD, y, 6), pum_onnx_type(call, 2));
}

static void emit_dynamic_matmul(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    onnx_levels levels = pum_onnx_fit_levels(b, x);
    x = subtract(b, pum_onnx_nearest_levels(b, x, levels, ONNX_UINT8), levels.zero);
    pum_id sums = pum_spell_matmul(b, x, centred_weights(call, 1, 3, -1));
    pum_onnx_result(call,
                    pum_onnx_apply(call, PUM_FN_ADD, rescale(call, sums, levels.scale, 2), 4));
}

// The other ops -----------------------------------------------------------------------------------

static void emit_binary(onnx_call *call)
{
    pum_id x = dequantized(call, 0), y = dequantized(call, 3);
    requantize(call, pum_build_binary(call->b, (pum_function_id)call->variant, x, y), 6);
}

static void emit_sigmoid(onnx_call *call)
{
    requantize(call, pum_build_unary(call->b, PUM_FN_SIGMOID, dequantized(call, 0)), 3);
}

static void emit_leaky_relu(onnx_call *call)
{
    float slope = pum_onnx_float(call, "alpha", 0.01F);
    requantize(call, pum_build_with_scalar(call->b, PUM_FN_PRELU, dequantized(call, 0), slope), 3);
}

// Before opset 13, the axes from `axis` on count as one.
static void emit_softmax(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = dequantized(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int axis = pum_onnx_axis(call, pum_onnx_int(call, "axis", -1), shape.rank);
    if (pum_onnx_int(call, "opset", 13) < 13) {
        x = pum_spell_matrix(b, x, axis);
        axis = 1;
    }
    requantize(call, pum_build_reshape(b, pum_build_softmax(b, x, axis), shape), 3);
}

// The variant tells whether it is global.
static void emit_average_pool(onnx_call *call)
{
    pum_id x = channels_first(call, dequantized(call, 0));
    x = call->variant ? pum_onnx_global_pool(call, x, PUM_REDUCE_MEAN)
                      : pum_onnx_average_pool(call, x);
    requantize(call, channels_back(call, x), 3);
}

static void emit_where(onnx_call *call)
{
    pum_id yes = dequantized(call, 1), no = dequantized(call, 4);
    requantize(call, pum_build_select(call->b, pum_onnx_input(call, 0), yes, no), 7);
}

static void emit_concat(onnx_call *call)
{
    int count = call->input_count / 3;
    pum_id *parts = pum_onnx_alloc(call, count, sizeof *parts);
    for (int i = 0; parts && i < count; i++)
        parts[i] = dequantized(call, 2 + 3 * i);
    int axis = pum_onnx_axis(call, pum_onnx_int(call, "axis", 0), pum_onnx_shape(call, 2).rank);
    requantize(call, pum_build_concat(call->b, parts, count, axis), 0);
}

const onnx_op pum_onnx_quantized_ops[] = {
    {"ConvInteger", emit_integer_product, 2, true, CONV_ATTRIBUTES},
    {"MatMulInteger", emit_integer_product, 2, false, ""},
    {"QLinearConv", emit_linear_conv, 8, 0, CONV_ATTRIBUTES},
    {"QLinearMatMul", emit_linear_matmul, 8, 0, ""},
    {"com.microsoft.QLinearConv", emit_linear_conv, 8, 0, CONV_ATTRIBUTES " channels_last"},
    {"com.microsoft.QGemm", emit_linear_gemm, 2, 0, "alpha transA transB"},
    {"com.microsoft.MatMulIntegerToFloat", emit_matmul_to_float, 4, 0, ""},
    {"com.microsoft.DynamicQuantizeMatMul", emit_dynamic_matmul, 3, 0, ""},
    {"com.microsoft.QLinearAdd", emit_binary, 2, PUM_FN_ADD, ""},
    {"com.microsoft.QLinearMul", emit_binary, 2, PUM_FN_MUL, ""},
    {"com.microsoft.QLinearSigmoid", emit_sigmoid, 2, 0, ""},
    {"com.microsoft.QLinearLeakyRelu", emit_leaky_relu, 2, 0, "alpha"},
    {"com.microsoft.QLinearSoftmax", emit_softmax, 2, 0, "axis opset"},
    {"com.microsoft.QLinearAveragePool", emit_average_pool, 2, false,
     WINDOW_ATTRIBUTES " ceil_mode channels_last count_include_pad"},
    {"com.microsoft.QLinearGlobalAveragePool", emit_average_pool, 2, true, "channels_last"},
    {"com.microsoft.QLinearWhere", emit_where, 9, 0, ""},
    {"com.microsoft.QLinearConcat", emit_concat, 5, 0, "axis"},
    {0},
};
