// From real numbers to levels and back: for whole tensors, along an axis, or in blocks along one.
#include "import/onnx/quantization.h"

// An op that quantises ends with a cast. Reading what went into that keeps integer tensors out of
// the graph, and lets the two ops fuse.
pum_id pum_onnx_whole(onnx_call *call, int index)
{
    pum_builder *b = call->b;
    pum_value value = pum_build_value(b, pum_onnx_stored_input(call, index));
    if (value.producer != PUM_NONE && value.dtype == PUM_INT32) {
        const pum_node *node = &b->graph->nodes[value.producer];
        if (node->op == PUM_OP_CAST && pum_spell_dtype(b, node->inputs[0]) == PUM_FLOAT32)
            return pum_build_unary(b, PUM_FN_TRUNC, node->inputs[0]);
    }
    return pum_onnx_real(call, index);
}

static pum_id for_axis(onnx_call *call, pum_id operand, pum_id x, int axis)
{
    bool shaped = pum_build_shape(call->b, operand).rank > 1 && count_of(call->b, operand) != 1;
    return shaped ? operand : pum_onnx_along(call, operand, x, (int)pum_max(axis, 0));
}

pum_id pum_onnx_scale(onnx_call *call, int index, pum_id x, int axis)
{
    return for_axis(call, pum_onnx_real(call, index), x, axis);
}

pum_id pum_onnx_zero_point(onnx_call *call, int index, pum_id x, int axis)
{
    if (!pum_onnx_has_input(call, index))
        return pum_build_scalar(call->b, 0);
    return for_axis(call, pum_onnx_whole(call, index), x, axis);
}

pum_id pum_onnx_nearest_levels(pum_builder *b, pum_id x, onnx_levels levels, onnx_type type)
{
    static const struct {
        int lowest, highest;
    } ranges[] = {
        [ONNX_UINT8] = {0, UINT8_MAX},   [ONNX_INT8] = {INT8_MIN, INT8_MAX},
        [ONNX_UINT16] = {0, UINT16_MAX}, [ONNX_INT16] = {INT16_MIN, INT16_MAX},
        [ONNX_UINT4] = {0, 15},          [ONNX_INT4] = {-8, 7},
    };
    if ((size_t)type >= PUM_COUNT_OF(ranges) || ranges[type].highest == 0)
        return pum_build_fail(b, PUM_UNSUPPORTED,
                              "only quantising to integers of 4, 8 or 16 bits is supported");
    x = pum_build_unary(b, PUM_FN_ROUND_EVEN, divide(b, x, levels.scale));
    return pum_spell_clamp(b, add(b, x, levels.zero), ranges[type].lowest, ranges[type].highest);
}

void pum_onnx_give_levels(onnx_call *call, pum_id x, onnx_levels levels, onnx_type type)
{
    x = pum_onnx_nearest_levels(call->b, x, levels, type);
    pum_onnx_output(call, 0, pum_build_cast(call->b, x, PUM_INT32), type);
}

onnx_levels pum_onnx_fit_levels(pum_builder *b, pum_id x)
{
    x = pum_spell_flat(b, x);
    pum_id low = pum_spell_with(b, PUM_FN_MIN, pum_build_reduce(b, x, PUM_REDUCE_MIN, 1), 0);
    pum_id high = pum_spell_with(b, PUM_FN_MAX, pum_build_reduce(b, x, PUM_REDUCE_MAX, 1), 0);
    pum_id scale = pum_spell_with(b, PUM_FN_DIV, subtract(b, high, low), UINT8_MAX);
    scale = pum_spell_where(b, pum_build_binary(b, PUM_FN_LESS, low, high), scale, 1);
    pum_id zero = pum_build_unary(b, PUM_FN_NEG, divide(b, low, scale));
    zero = pum_build_unary(b, PUM_FN_ROUND_EVEN, zero);
    return (onnx_levels){pum_spell_squeeze(b, scale, 1), pum_spell_squeeze(b, zero, 1)};
}

static void emit_dynamic(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0);
    onnx_levels levels = pum_onnx_fit_levels(call->b, x);
    pum_onnx_give_levels(call, x, levels, ONNX_UINT8);
    pum_onnx_output(call, 1, levels.scale, ONNX_FLOAT);
    pum_onnx_output(call, 2, pum_build_cast(call->b, levels.zero, PUM_INT32), ONNX_UINT8);
}

// Blocks ------------------------------------------------------------------------------------------

// A tensor whose `axis` has been cut into two, for its blocks and their elements, with levels that
// broadcast to it. Without blocks `size` is zero.
typedef struct blocks {
    int axis;
    int64_t size;
    pum_shape whole;
    pum_id x;
    onnx_levels levels;
} blocks;

// `levels` come with the shape of x, but one element for each block.
static blocks cut_into_blocks(onnx_call *call, pum_id x, onnx_levels levels, int axis, int64_t size)
{
    pum_builder *b = call->b;
    blocks cut = {axis, .whole = pum_build_shape(b, x)};
    int64_t extent = cut.whole.dims[axis];
    cut.size = pum_clamp(extent, 1, size);
    pum_shape shape = cut.whole, given = pum_build_shape(b, levels.scale);
    shape.dims[axis] = pum_div_up(extent, cut.size);
    (void)pum_onnx_require(call, pum_shape_equal(&given, &shape),
                           "the scales are %s, but must be %s", pum_shape_format(&given).text,
                           pum_shape_format(&shape).text);
    cut.levels.scale = pum_spell_unsqueeze(b, levels.scale, axis + 1);
    shape = pum_build_shape(b, cut.levels.scale);
    cut.levels.zero =
        count_of(b, levels.zero) == 1 ? levels.zero : pum_build_reshape(b, levels.zero, shape);

    pum_pad_attrs pad = {0};
    pad.after[axis] = pum_round_up(extent, cut.size) - extent;
    if (b->status == PUM_OK)
        shape.dims[axis + 1] = cut.size;
    cut.x = pum_build_reshape(b, pum_build_pad(b, x, &pad), shape);
    return cut;
}

static pum_id join_blocks(pum_builder *b, const blocks *cut, pum_id y)
{
    if (cut->size == 0)
        return pum_build_reshape(b, y, cut->whole);
    pum_shape padded = cut->whole;
    padded.dims[cut->axis] = pum_round_up(padded.dims[cut->axis], cut->size);
    y = pum_build_reshape(b, y, padded);
    return pum_build_slice(b, y, cut->axis, 0, cut->whole.dims[cut->axis], 1);
}

static pum_id dequantize(pum_builder *b, const blocks *cut)
{
    return join_blocks(b, cut,
                       multiply(b, subtract(b, cut->x, cut->levels.zero), cut->levels.scale));
}

// QuantizeLinear and DequantizeLinear -------------------------------------------------------------

static blocks read_levels(onnx_call *call, pum_id x)
{
    pum_shape shape = pum_build_shape(call->b, x);
    int64_t size = pum_onnx_size(call, "block_size", 0, 0);
    bool is_single = count_of(call->b, pum_onnx_stored_input(call, 1)) == 1;
    int axis = is_single ? 0 : pum_onnx_axis(call, pum_onnx_int(call, "axis", 1), shape.rank);
    onnx_levels levels = {.zero = pum_onnx_has_input(call, 2) ? pum_onnx_whole(call, 2)
                                                              : pum_build_scalar(call->b, 0)};
    levels.scale = pum_onnx_real(call, 1);
    if (size > 0 && !is_single)
        return cut_into_blocks(call, x, levels, axis, size);
    levels.scale = pum_onnx_along(call, levels.scale, x, axis);
    levels.zero = pum_onnx_along(call, levels.zero, x, axis);
    return (blocks){.whole = shape, .x = x, .levels = levels};
}

static onnx_type output_type(onnx_call *call, onnx_type fallback)
{
    int64_t named = pum_onnx_size(call, "output_dtype", ONNX_UNDEFINED, 0);
    return named == ONNX_UNDEFINED ? fallback : (onnx_type)named;
}

static void emit_quantize(onnx_call *call)
{
    pum_builder *b = call->b;
    blocks cut = read_levels(call, pum_onnx_real(call, 0));
    onnx_type type =
        output_type(call, pum_onnx_has_input(call, 2) ? pum_onnx_type(call, 2) : ONNX_UINT8);
    pum_id y = join_blocks(b, &cut, pum_onnx_nearest_levels(b, cut.x, cut.levels, type));
    pum_onnx_output(call, 0, pum_build_cast(b, y, PUM_INT32), type);
}

static void emit_dequantize(onnx_call *call)
{
    blocks cut = read_levels(call, pum_onnx_whole(call, 0));
    onnx_type type = output_type(call, pum_onnx_type(call, 1));
    pum_onnx_refuse_if(call, pum_onnx_working_dtype(call, type) != PUM_FLOAT32,
                       "dequantising to a type that is not a float");
    pum_onnx_output(call, 0, dequantize(call->b, &cut), type);
}

// Packed weights ----------------------------------------------------------------------------------

// The first `count` fields along the last axis of `bytes`, as float32. They fill each byte from its
// lowest bit.
static pum_id unpack(pum_builder *b, pum_id bytes, int64_t bits, int64_t count)
{
    pum_shape shape = pum_build_shape(b, bytes);
    int last = (int)pum_max(shape.rank - 1, 0);
    pum_id shifts = pum_spell_with(b, PUM_FN_MUL, pum_spell_iota(b, 8 / bits, 0, 1), (double)-bits);
    pum_id fields = pum_build_binary(b, PUM_FN_SHIFT, pum_spell_iota(b, 256, 0, 2), shifts);
    fields = pum_build_cast(b, pum_spell_with(b, PUM_FN_AND, fields, (1 << bits) - 1), PUM_FLOAT32);
    fields = pum_spell_take(b, fields, pum_build_cast(b, bytes, PUM_INT32), 0);
    shape.dims[last] *= 8 / bits;
    return pum_build_slice(b, pum_build_reshape(b, fields, shape), last, 0, count, 1);
}

static int64_t bits_of(onnx_call *call)
{
    int64_t bits = pum_onnx_int(call, "bits", 4);
    bool fills_bytes = bits == 2 || bits == 4 || bits == 8;
    pum_onnx_refuse_if(call, !fills_bytes, "a width other than 2, 4 or 8 bits");
    return fills_bytes ? bits : 8;
}

// Input 3, for scales of `shape`. It is packed as the weights are if it is of uint8.
static pum_id packed_zero_points(onnx_call *call, pum_shape shape, int64_t bits)
{
    if (!pum_onnx_has_input(call, 3))
        return pum_build_scalar(call->b, (float)(1 << (bits - 1)));
    if (pum_onnx_type(call, 3) != ONNX_UINT8)
        return pum_onnx_real(call, 3);
    int last = (int)pum_max(shape.rank - 1, 0);
    int64_t count = shape.dims[last];
    shape.dims[last] = pum_div_up(count * bits, 8);
    return unpack(call->b, pum_build_reshape(call->b, pum_onnx_stored_input(call, 3), shape), bits,
                  count);
}

static void emit_packed_product(onnx_call *call)
{
    pum_builder *b = call->b;
    int64_t bits = bits_of(call), size = pum_onnx_size(call, "block_size", 0, 8);
    int64_t inputs = pum_onnx_size(call, "K", 0, 1), outputs = pum_onnx_size(call, "N", 0, 1);
    pum_onnx_refuse_if(call, pum_onnx_has_input(call, 4), "the input g_idx");
    pum_shape scales = PUM_SHAPE(outputs, pum_div_up(inputs, size));
    pum_id weights = pum_build_reshape(b, pum_onnx_stored_input(call, 1),
                                       PUM_SHAPE(outputs, scales.dims[1] * size * bits / 8));
    pum_id zeros = packed_zero_points(call, scales, bits);
    zeros = pum_build_reshape(b, zeros, count_of(b, zeros) == 1 ? (pum_shape){0} : scales);
    weights = pum_build_dequantize(b, weights, pum_build_reshape(b, pum_onnx_real(call, 2), scales),
                                   zeros, &(pum_dequantize_attrs){(int)bits, false, inputs, size});

    pum_id x = pum_onnx_input(call, 0);
    bool is_vector = pum_build_shape(b, x).rank == 1;
    x = is_vector ? pum_spell_unsqueeze(b, x, 0) : x;
    pum_id y = pum_spell_squeeze(b, pum_build_matmul(b, x, weights, true), is_vector);
    pum_onnx_result(call, pum_onnx_apply(call, PUM_FN_ADD, y, 5));
}

// The data is of 4 bits, or else packed in uint8 along its last axis.
static void emit_packed_gather(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_onnx_shape(call, 0);
    int axis = pum_onnx_axis(call, pum_onnx_int(call, "quantize_axis", 1), shape.rank);
    int rows = pum_onnx_axis(call, pum_onnx_int(call, "gather_axis", 0), shape.rank);
    if (b->status != PUM_OK)
        return;
    onnx_levels levels = {pum_onnx_real(call, 2)};
    pum_id data = pum_onnx_stored_input(call, 0), table = PUM_NONE;
    int64_t size = pum_onnx_size(call, "block_size", 128, 1);
    if (pum_onnx_type(call, 0) == ONNX_UINT8) {
        int64_t bits = bits_of(call);
        pum_dequantize_attrs packing = {(int)bits, false, shape.dims[shape.rank - 1] * 8 / bits,
                                        size};
        levels.zero = packed_zero_points(call, pum_onnx_shape(call, 2), bits);
        if (shape.rank == 2 && axis == 1)
            table = pum_build_dequantize(b, data, levels.scale, levels.zero, &packing);
        else
            data = unpack(b, data, bits, packing.columns);
    } else {
        data = pum_build_cast(b, data, PUM_FLOAT32);
        levels.zero = pum_onnx_has_input(call, 3) ? pum_onnx_real(call, 3) : pum_build_scalar(b, 0);
    }
    if (table == PUM_NONE) {
        blocks cut = cut_into_blocks(call, data, levels, axis, size);
        table = dequantize(b, &cut);
    }
    pum_id y = pum_spell_gather(b, table, pum_onnx_input(call, 1), rows);
    pum_onnx_output(call, 0, y, pum_onnx_type(call, 2));
}

const onnx_op pum_onnx_quantization_ops[] = {
    {"QuantizeLinear", emit_quantize, 2, 0, "axis block_size output_dtype precision saturate"},
    {"DequantizeLinear", emit_dequantize, 2, 0, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", emit_dynamic, 1, 0, ""},
    {"com.microsoft.QuantizeLinear", emit_quantize, 2, 0, "axis"},
    {"com.microsoft.DequantizeLinear", emit_dequantize, 2, 0, "axis"},
    {"com.microsoft.MatMulNBits", emit_packed_product, 3, 0, "K N accuracy_level bits block_size"},
    {"com.microsoft.GatherBlockQuantized", emit_packed_gather, 3, 0,
     "bits block_size gather_axis quantize_axis"},
    {0},
};
