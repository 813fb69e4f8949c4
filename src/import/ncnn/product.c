// Matrix products, and the table look-up that stands in for one.
#include "import/ncnn/quantization.h"

// InnerProduct ------------------------------------------------------------------------------------

static void load_inner_product(ncnn_loader *loader, const ncnn_layer *layer)
{
    int64_t outputs = pum_ncnn_size(loader, 0, 0, 1, NCNN_MAX_COUNT);
    pum_ncnn_check_activation(loader, layer, 9);
    pum_ncnn_load_linear(loader, layer,
                         (ncnn_linear){outputs, pum_ncnn_quotient(loader, 2, outputs),
                                       param_flag(layer, 1), param_flag(layer, 8) ? outputs : 0});
}

// A matrix whose rows fit the weights is taken row by row; anything else is flattened.
pum_id pum_ncnn_inner_product(ncnn_call *call)
{
    pum_builder *b = call->b;
    int64_t outputs = param_size(call->layer, 0);
    int64_t inputs = call->layer->buffers[LINEAR_WEIGHTS].count / outputs;
    bool by_rows = call->shape.rank == 2 && call->shape.dims[1] == inputs;
    if (!by_rows && pum_shape_count(&call->shape) != inputs)
        return pum_build_fail(b, PUM_BAD_INPUT, "it is made for %" PRId64 " values, but gets %s",
                              inputs, pum_shape_format(&call->shape).text);

    pum_id x = pum_ncnn_linear_input(call, call->x);
    x = by_rows ? x : pum_build_reshape(b, x, PUM_SHAPE(1, inputs));
    pum_id weights = pum_ncnn_weights(call, LINEAR_WEIGHTS, PUM_SHAPE(outputs, inputs));
    pum_id y = pum_ncnn_linear_output(call, pum_build_matmul(b, x, weights, true), 1);
    return by_rows ? y : pum_spell_flat(b, y);
}

// MatMul ------------------------------------------------------------------------------------------

// As in NumPy: a vector gains an axis, which the result loses again.
static pum_id emit_matmul(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_id left = call->x, right = pum_ncnn_input(call, 1);
    bool left_is_vector = call->shape.rank == 1;
    bool right_is_vector = pum_build_shape(b, right).rank == 1;
    left = left_is_vector ? pum_spell_unsqueeze(b, left, 0) : left;
    right = right_is_vector ? pum_spell_unsqueeze(b, right, 0) : right;
    pum_id y = pum_build_matmul(b, left, right, right_is_vector || param_flag(call->layer, 0));
    int rank = pum_build_shape(b, y).rank;
    if (b->status != PUM_OK)
        return y;
    return squeeze(
        b, y, (pum_axes)left_is_vector << (rank - 2) | (pum_axes)right_is_vector << (rank - 1));
}

// Gemm: alpha * (A B + beta * C), where each of the three is an input or a constant ---------------

enum { A, B, C, A_SCALES, B_SCALES, B_INPUT_SCALES };
enum { C_ABSENT = -1, C_SCALAR, C_VECTOR_OF_ROWS, C_COLUMN, C_MATRIX, C_ROW };

static bool is_constant(const ncnn_layer *layer, int operand)
{
    return param_flag(layer, 4 + operand);
}

static bool is_transposed(const ncnn_layer *layer, int operand)
{
    return param_flag(layer, 2 + operand);
}

// As it is stored.
static pum_shape constant_shape(const ncnn_layer *layer, int operand)
{
    int64_t m = param_int(layer, 7, 0), n = param_int(layer, 8, 0), k = param_int(layer, 9, 0);
    if (operand == A)
        return is_transposed(layer, A) ? PUM_SHAPE(k, m) : PUM_SHAPE(m, k);
    if (operand == B)
        return is_transposed(layer, B) ? PUM_SHAPE(n, k) : PUM_SHAPE(k, n);
    int64_t form = param_int(layer, 10, C_SCALAR);
    return PUM_SHAPE(form >= C_VECTOR_OF_ROWS && form <= C_MATRIX ? m : 1,
                     form >= C_MATRIX ? n : 1);
}

static ncnn_matrix constant_matrix(ncnn_loader *loader, const ncnn_layer *layer, int operand)
{
    pum_shape shape = constant_shape(layer, operand);
    if (shape.dims[0] >= 1 && shape.dims[1] >= 1)
        return (ncnn_matrix){shape.dims[0], shape.dims[1], operand, B_SCALES, B_INPUT_SCALES};
    pum_ncnn_refuse(loader, PUM_BAD_MODEL, "its constant %c has the shape %s", 'A' + operand,
                    pum_shape_format(&shape).text);
    return (ncnn_matrix){1, 1};
}

static void load_gemm(ncnn_loader *loader, const ncnn_layer *layer)
{
    ncnn_coding coding = pum_ncnn_check_coding(loader, layer);
    if (coding.bits &&
        (is_constant(layer, A) || !is_constant(layer, B) || !is_transposed(layer, B)))
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "only a constant, transposed B can be in blocks");
    for (int operand = A; operand <= B; operand++)
        if (is_constant(layer, operand))
            pum_ncnn_read_matrix(loader, coding, constant_matrix(loader, layer, operand));
    if (is_constant(layer, C) && pum_ncnn_option(loader, 10, 0, C_ABSENT, C_ROW) != C_ABSENT) {
        ncnn_matrix matrix = constant_matrix(loader, layer, C);
        pum_ncnn_read_weights(loader, C, matrix.rows * matrix.columns, 300);
    }

    int64_t depth = param_int(layer, 9, 0);
    if (coding.int8 && is_constant(layer, A))
        pum_ncnn_read_scales(loader, A_SCALES, param_int(layer, 7, 0), depth, INT8_MAX);
    if (coding.int8 && is_constant(layer, B))
        pum_ncnn_read_scales(loader, B_SCALES, 1, depth, INT8_MAX);
    if (coding.bits) {
        pum_ncnn_read_block_scales(loader, coding, constant_matrix(loader, layer, B));
        pum_ncnn_unpack_blocks(loader, layer, constant_matrix(loader, layer, B));
    }
}

// An input may be a vector, which is one row, or have an axis of extent 1 between its two.
static pum_id gemm_operand(ncnn_call *call, int operand, int *next_input)
{
    if (is_constant(call->layer, operand))
        return pum_ncnn_weights(call, operand, constant_shape(call->layer, operand));
    pum_id x = pum_ncnn_input(call, (*next_input)++);
    pum_shape shape = pum_build_shape(call->b, x);
    if (shape.rank > 3 || (shape.rank == 3 && shape.dims[1] != 1))
        return pum_build_fail(call->b, PUM_BAD_INPUT, "it takes matrices, not %s",
                              pum_shape_format(&shape).text);
    int64_t columns = pum_ncnn_extent(&shape, 'w');
    return pum_build_reshape(call->b, x, PUM_SHAPE(pum_shape_count(&shape) / columns, columns));
}

static pum_id int8_product(ncnn_call *call, pum_id left, pum_id right)
{
    pum_builder *b = call->b;
    pum_id scale = pum_build_scalar(b, 1);
    if (is_constant(call->layer, A))
        scale = pum_spell_unsqueeze(b, pum_ncnn_vector(call, A_SCALES), 1);
    else
        left = pum_ncnn_quantize_to_fit(b, left, 1 << 1, &scale);
    if (is_constant(call->layer, B))
        scale = multiply(b, scale, pum_ncnn_vector(call, B_SCALES));
    else
        right = pum_ncnn_quantize_to_fit(b, right, axes_from(0, 2), &scale);
    return divide(b, pum_build_matmul(b, left, right, is_transposed(call->layer, B)), scale);
}

static pum_id add_c(ncnn_call *call, pum_id y, int input)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    if (is_constant(layer, C) ? layer->buffers[C].count == 0 : input >= layer->input_count)
        return y;
    pum_id c = is_constant(layer, C)
                   ? pum_build_reshape(b, pum_ncnn_vector(call, C), constant_shape(layer, C))
                   : call->inputs[input];
    pum_shape shape = pum_build_shape(b, c), result = pum_build_shape(b, y);
    if (shape.rank == 1 && shape.dims[0] != result.dims[1])
        c = pum_spell_unsqueeze(b, c, 1);
    return pum_build_reshape(b, add(b, y, affine(b, c, param_float(layer, 1, 1), 0)), result);
}

static pum_id emit_gemm(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    int input = 0;
    pum_id left = pum_build_cast(b, gemm_operand(call, A, &input), PUM_FLOAT32);
    pum_id right = gemm_operand(call, B, &input);
    left = is_transposed(layer, A) ? transpose(b, left) : left;

    pum_id y = pum_ncnn_coding(layer).int8
                   ? int8_product(call, left, right)
                   : pum_build_matmul(b, left, right, is_transposed(layer, B));
    y = affine(b, add_c(call, y, input), param_float(layer, 0, 1), 0);
    y = param_flag(layer, 14) ? transpose(b, y) : y;
    return param_flag(layer, 11) ? pum_spell_unsqueeze(b, y, 1) : y;
}

static pum_shape expect_gemm(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)output;
    if (input > 0 || is_constant(layer, A) || !is_constant(layer, B))
        return (pum_shape){0};
    int64_t depth = param_int(layer, 9, 0);
    return is_transposed(layer, A) ? PUM_SHAPE(depth, 0) : PUM_SHAPE(0, depth);
}

// Embed -------------------------------------------------------------------------------------------

enum { TABLE, TABLE_BIAS, TABLE_SCALE };

static void load_embed(ncnn_loader *loader, const ncnn_layer *layer)
{
    int64_t width = pum_ncnn_size(loader, 0, 0, 1, NCNN_MAX_COUNT);
    int64_t rows = pum_ncnn_quotient(loader, 3, width);
    pum_ncnn_size(loader, 1, 0, 1, rows);
    if (param_flag(layer, 18))
        pum_ncnn_read_int8(loader, TABLE, rows * width, false);
    else
        pum_ncnn_read_weights(loader, TABLE, rows * width, 1);
    read_bias(loader, TABLE_BIAS, param_flag(layer, 2) ? width : 0);
    pum_ncnn_read_scales(loader, TABLE_SCALE, param_flag(layer, 18), 1, INT8_MAX);
}

static pum_id emit_embed(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_buffer *table = &call->layer->buffers[TABLE];
    pum_value words = pum_build_value(b, call->x);
    int64_t count = pum_shape_count(&words.shape);
    // ncnn's blobs have no type, so a constant holds the bits of integers as if they were floats.
    pum_id indices = words.kind == PUM_VALUE_CONSTANT && words.dtype == PUM_FLOAT32
                         ? pum_build_constant(b, PUM_INT32, PUM_SHAPE(count), words.data)
                         : pum_spell_flat(b, call->x);
    pum_shape shape = PUM_SHAPE(param_int(call->layer, 1, 0), param_int(call->layer, 0, 0));
    pum_id y =
        pum_spell_take(b, pum_build_constant(b, table->dtype, shape, table->data), indices, 0);
    y = pum_ncnn_apply(call, PUM_FN_DIV, pum_build_cast(b, y, PUM_FLOAT32), TABLE_SCALE, 1);
    return pum_ncnn_apply(call, PUM_FN_ADD, y, TABLE_BIAS, 1);
}

static pum_shape expect_embed(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)layer, (void)input, (void)output;
    return PUM_SHAPE(0);
}

const ncnn_type pum_ncnn_products[] = {
    {"InnerProduct", pum_ncnn_inner_product, load_inner_product},
    {"MatMul", emit_matmul},
    {"Gemm", emit_gemm, load_gemm, .expect = expect_gemm},
    {"Embed", emit_embed, load_embed, NCNN_TAKES_INT32, .expect = expect_embed},
    {0},
};
