#include "import/spell.h"

#include "base/numbers.h"
#include "graph/dtype.h"

#include <math.h>

// Constants ---------------------------------------------------------------------------------------

pum_id pum_spell_scalar(pum_builder *b, pum_dtype dtype, double value)
{
    if (dtype != PUM_INT32)
        return pum_build_cast(b, pum_build_scalar(b, (float)value), dtype);
    pum_id id;
    int32_t *data = pum_build_table(b, dtype, (pum_shape){0}, &id);
    if (data && !isnan(value))
        *data = (int32_t)fmin(fmax(value, INT32_MIN), INT32_MAX);
    return id;
}

pum_id pum_spell_filled(pum_builder *b, pum_dtype dtype, pum_shape shape, double value)
{
    return pum_build_broadcast(b, pum_spell_scalar(b, dtype, value), shape);
}

pum_id pum_spell_iota(pum_builder *b, int64_t count, int axis, int rank)
{
    pum_shape shape = {rank};
    for (int other = 0; other < rank && other < PUM_MAX_RANK; other++)
        shape.dims[other] = other == axis ? count : 1;
    pum_id id;
    int32_t *data = pum_build_table(b, PUM_INT32, shape, &id);
    for (int64_t i = 0, end = data ? pum_shape_count(&shape) : 0; i < end; i++)
        data[i] = (int32_t)i;
    return id;
}

const void *pum_spell_known(pum_builder *b, pum_id x)
{
    pum_value value = pum_build_value(b, x);
    bool known = value.kind == PUM_VALUE_CONSTANT;
    return known && pum_build_spend(b, PUM_QUOTA_WORK, pum_shape_count(&value.shape)) ? value.data
                                                                                      : NULL;
}

// Types -------------------------------------------------------------------------------------------

pum_dtype pum_spell_dtype(const pum_builder *b, pum_id x)
{
    return pum_build_value(b, x).dtype;
}

pum_id pum_spell_widen(pum_builder *b, pum_id x)
{
    pum_dtype dtype = pum_spell_dtype(b, x);
    if (dtype == PUM_INT8 || dtype == PUM_UINT8)
        return pum_build_cast(b, x, PUM_INT32);
    return dtype == PUM_FLOAT16 ? pum_build_cast(b, x, PUM_FLOAT32) : x;
}

pum_id pum_spell_wrap(pum_builder *b, pum_id x, pum_dtype dtype)
{
    static const struct {
        int lowest, mask;
    } ranges[] = {
        [PUM_UINT8] = {0, UINT8_MAX},
        [PUM_INT8] = {INT8_MIN, UINT8_MAX},
        [PUM_UINT16] = {0, UINT16_MAX},
        [PUM_INT16] = {INT16_MIN, UINT16_MAX},
    };
    if ((size_t)dtype >= PUM_COUNT_OF(ranges) || ranges[dtype].mask == 0)
        return x;
    x = pum_spell_with(b, PUM_FN_SUB, x, ranges[dtype].lowest);
    x = pum_spell_with(b, PUM_FN_AND, x, ranges[dtype].mask);
    return pum_spell_with(b, PUM_FN_ADD, x, ranges[dtype].lowest);
}

// To the nearest float whose lower 16 bits are zero; ties go to the even one.
static pum_id round_to_bfloat16(pum_builder *b, pum_id x)
{
    pum_id bits = pum_build_unary(b, PUM_FN_BITCAST, x);
    pum_id odd = pum_spell_with(b, PUM_FN_AND, pum_spell_with(b, PUM_FN_SHIFT, bits, -16), 1);
    bits = pum_build_binary(b, PUM_FN_ADD, bits, pum_spell_with(b, PUM_FN_ADD, odd, INT16_MAX));
    pum_id rounded =
        pum_build_unary(b, PUM_FN_BITCAST, pum_spell_with(b, PUM_FN_AND, bits, -65536));
    return pum_build_select(b, pum_spell_is_nan(b, x), x, rounded);
}

pum_id pum_spell_convert(pum_builder *b, pum_id x, pum_dtype dtype)
{
    bool is_byte = dtype == PUM_INT8 || dtype == PUM_UINT8;
    x = pum_build_cast(b, x, is_byte ? PUM_INT32 : pum_dtype_carrier(dtype));
    return dtype == PUM_BFLOAT16 ? round_to_bfloat16(b, x) : pum_spell_wrap(b, x, dtype);
}

// Arithmetic --------------------------------------------------------------------------------------

pum_id pum_spell_with(pum_builder *b, pum_function_id function, pum_id x, double y)
{
    return pum_build_binary(b, function, x, pum_spell_scalar(b, pum_spell_dtype(b, x), y));
}

pum_id pum_spell_where(pum_builder *b, pum_id condition, pum_id x, double otherwise)
{
    return pum_build_select(b, condition, x, pum_spell_scalar(b, pum_spell_dtype(b, x), otherwise));
}

pum_id pum_spell_exceeds(pum_builder *b, pum_id x, double threshold)
{
    return pum_build_binary(b, PUM_FN_LESS, pum_spell_scalar(b, pum_spell_dtype(b, x), threshold),
                            x);
}

pum_id pum_spell_not(pum_builder *b, pum_id x)
{
    return pum_spell_with(b, PUM_FN_XOR, x, -1);
}

pum_id pum_spell_is_nan(pum_builder *b, pum_id x)
{
    const int32_t infinity = 0x7F800000;
    pum_id size = pum_spell_with(b, PUM_FN_AND, pum_build_unary(b, PUM_FN_BITCAST, x), INT32_MAX);
    return pum_build_binary(b, PUM_FN_LESS, pum_spell_scalar(b, PUM_INT32, infinity), size);
}

pum_id pum_spell_modulo(pum_builder *b, pum_id x, pum_id y)
{
    pum_id rest = pum_build_binary(b, PUM_FN_FMOD, x, y);
    pum_id along_y = pum_build_binary(b, PUM_FN_MUL, rest, pum_build_unary(b, PUM_FN_SIGN, y));
    pum_id opposite = pum_spell_with(b, PUM_FN_LESS, along_y, 0);
    return pum_build_binary(b, PUM_FN_ADD, rest, pum_spell_where(b, opposite, y, 0));
}

pum_id pum_spell_clamp(pum_builder *b, pum_id x, double low, double high)
{
    return pum_spell_with(b, PUM_FN_MIN, pum_spell_with(b, PUM_FN_MAX, x, low), high);
}

// By squaring. Any base but 0, 1 and -1 overflows before the exponent 32, so beyond that only its
// parity counts.
pum_id pum_spell_integer_power(pum_builder *b, pum_id base, pum_id exponent)
{
    pum_id size = pum_build_unary(b, PUM_FN_ABS, exponent);
    pum_id most = pum_spell_with(b, PUM_FN_ADD, pum_spell_with(b, PUM_FN_AND, size, 1), 30);
    size = pum_build_binary(b, PUM_FN_MIN, size, most);
    pum_id power = pum_spell_scalar(b, PUM_INT32, 1), square = base;
    for (int bit = 1; bit < 32; bit *= 2) {
        pum_id set = pum_build_cast(b, pum_spell_with(b, PUM_FN_AND, size, bit), PUM_BOOL);
        power = pum_build_binary(b, PUM_FN_MUL, power, pum_spell_where(b, set, square, 1));
        square = pum_build_binary(b, PUM_FN_MUL, square, square);
    }
    pum_id unit = pum_spell_with(b, PUM_FN_EQUAL, pum_build_unary(b, PUM_FN_ABS, base), 1);
    pum_id fraction = pum_spell_with(b, PUM_FN_LESS, exponent, 0);
    return pum_build_select(b, fraction, pum_spell_where(b, unit, power, 0), power);
}

pum_id pum_spell_elu(pum_builder *b, pum_id x, float depth, float width)
{
    pum_id tail = pum_build_unary(b, PUM_FN_EXPM1, pum_spell_with(b, PUM_FN_DIV, x, width));
    return pum_build_select(b, pum_spell_exceeds(b, x, 0), x,
                            pum_spell_with(b, PUM_FN_MUL, tail, depth));
}

pum_id pum_spell_hard_sigmoid(pum_builder *b, pum_id x, float slope, float offset)
{
    x = pum_spell_with(b, PUM_FN_ADD, pum_spell_with(b, PUM_FN_MUL, x, slope), offset);
    return pum_spell_clamp(b, x, 0, 1);
}

pum_id pum_spell_gelu(pum_builder *b, pum_id x, bool with_tanh)
{
    pum_id gate;
    if (with_tanh) {
        // (1 + tanh(u)) / 2 is sigmoid(2 u).
        const double slope = 1.5957691216057308;  // 2 sqrt(2 / pi)
        gate = pum_build_binary(b, PUM_FN_MUL, x, x);
        gate = pum_spell_with(b, PUM_FN_MUL, gate, 0.044715 * slope);
        gate = pum_build_binary(b, PUM_FN_MUL, pum_spell_with(b, PUM_FN_ADD, gate, slope), x);
        gate = pum_build_unary(b, PUM_FN_SIGMOID, gate);
    } else {
        gate = pum_build_unary(b, PUM_FN_ERF, pum_spell_with(b, PUM_FN_MUL, x, sqrt(0.5)));
        gate = pum_spell_with(b, PUM_FN_ADD, pum_spell_with(b, PUM_FN_MUL, gate, 0.5), 0.5);
    }
    return pum_build_binary(b, PUM_FN_MUL, x, gate);
}

pum_id pum_spell_mish(pum_builder *b, pum_id x)
{
    pum_id gate = pum_build_unary(b, PUM_FN_TANH, pum_build_unary(b, PUM_FN_SOFTPLUS, x));
    return pum_build_binary(b, PUM_FN_MUL, x, gate);
}

pum_id pum_spell_reduce(pum_builder *b, pum_id x, pum_reduction kind, pum_axes axes)
{
    static const double of_nothing[] = {
        [PUM_REDUCE_SUM] = 0,        [PUM_REDUCE_MEAN] = NAN,      [PUM_REDUCE_PRODUCT] = 1,
        [PUM_REDUCE_MIN] = INFINITY, [PUM_REDUCE_MAX] = -INFINITY,
    };
    pum_value value = pum_build_value(b, x);
    int64_t count = 1;
    for (int axis = 0; axis < value.shape.rank; axis++) {
        if (pum_axes_has(axes, axis)) {
            count *= value.shape.dims[axis];
            value.shape.dims[axis] = 1;
        }
    }
    if (count == 0)
        return pum_spell_filled(b, value.dtype, value.shape, of_nothing[kind]);
    if (kind == PUM_REDUCE_MEAN && value.dtype == PUM_INT32)
        return pum_spell_with(b, PUM_FN_DIV, pum_spell_reduce(b, x, PUM_REDUCE_SUM, axes),
                              (double)count);
    return axes ? pum_build_reduce(b, x, kind, axes) : x;
}

pum_id pum_spell_log_softmax(pum_builder *b, pum_id x, int axis)
{
    if (pum_build_shape(b, x).dims[axis] == 0)
        return x;
    x = pum_build_binary(b, PUM_FN_SUB, x, pum_build_reduce(b, x, PUM_REDUCE_MAX, 1U << axis));
    pum_id sum = pum_build_reduce(b, pum_build_unary(b, PUM_FN_EXP, x), PUM_REDUCE_SUM, 1U << axis);
    return pum_build_binary(b, PUM_FN_SUB, x, pum_build_unary(b, PUM_FN_LOG, sum));
}

// Matrix kernels work in floats, so this is a sum over all terms, as [..., M, K, N].
static pum_id integer_product(pum_builder *b, pum_id x, pum_id y)
{
    pum_shape left = pum_build_shape(b, x), right = pum_build_shape(b, y);
    if (left.rank < 2 || right.rank < 2 || left.dims[left.rank - 1] != right.dims[right.rank - 2])
        return pum_build_fail(b, PUM_BAD_INPUT, "cannot multiply %s by %s",
                              pum_shape_format(&left).text, pum_shape_format(&right).text);
    x = pum_spell_unsqueeze(b, x, left.rank);
    y = pum_spell_unsqueeze(b, pum_spell_widen(b, y), right.rank - 2);
    pum_axes inner = 1U << (pum_max(left.rank, right.rank) - 1);
    pum_id terms = pum_build_binary(b, PUM_FN_MUL, x, y);
    return pum_spell_squeeze(b, pum_build_reduce(b, terms, PUM_REDUCE_SUM, inner), inner);
}

pum_id pum_spell_matmul(pum_builder *b, pum_id x, pum_id y)
{
    bool row = pum_build_shape(b, x).rank == 1, column = pum_build_shape(b, y).rank == 1;
    x = row ? pum_spell_unsqueeze(b, x, 0) : x;
    y = column ? pum_spell_unsqueeze(b, y, 1) : y;
    pum_id product = pum_spell_dtype(b, x) == PUM_INT32 ? integer_product(b, x, y)
                                                        : pum_build_matmul(b, x, y, false);
    if (b->status != PUM_OK)
        return product;
    pum_axes added = (row ? 1U : 0) | (column ? 2U : 0);
    return pum_spell_squeeze(b, product, added << (pum_build_shape(b, product).rank - 2));
}

// Shapes ------------------------------------------------------------------------------------------

pum_id pum_spell_unsqueeze(pum_builder *b, pum_id x, int axis)
{
    pum_shape from = pum_build_shape(b, x), to = {from.rank + 1};
    if (to.rank > PUM_MAX_RANK)
        return pum_build_fail(b, PUM_UNSUPPORTED, "it needs more than %d axes", PUM_MAX_RANK);
    for (int i = 0; i < to.rank; i++)
        to.dims[i] = i == axis ? 1 : from.dims[i > axis && i > 0 ? i - 1 : i];
    return pum_build_reshape(b, x, to);
}

pum_id pum_spell_squeeze(pum_builder *b, pum_id x, pum_axes axes)
{
    pum_shape from = pum_build_shape(b, x), to = {0};
    for (int axis = 0; axis < from.rank; axis++) {
        if (!pum_axes_has(axes, axis))
            to.dims[to.rank++] = from.dims[axis];
        else if (from.dims[axis] != 1)
            return pum_build_fail(b, PUM_BAD_INPUT, "axis %d of shape %s does not have extent 1",
                                  axis, pum_shape_format(&from).text);
    }
    return pum_build_reshape(b, x, to);
}

pum_id pum_spell_flat(pum_builder *b, pum_id x)
{
    pum_shape shape = pum_build_shape(b, x);
    return pum_build_reshape(b, x, PUM_SHAPE(pum_shape_count(&shape)));
}

pum_id pum_spell_matrix(pum_builder *b, pum_id x, int axis)
{
    pum_shape shape = pum_build_shape(b, x);
    int64_t rows = pum_shape_product(&shape, 0, axis);
    return pum_build_reshape(b, x, PUM_SHAPE(rows, pum_shape_product(&shape, axis, shape.rank)));
}

pum_id pum_spell_swap_axes(pum_builder *b, pum_id x, int first, int second)
{
    int order[PUM_MAX_RANK];
    for (int axis = 0; axis < PUM_MAX_RANK; axis++)
        order[axis] = axis == first ? second : axis == second ? first : axis;
    return pum_build_permute(b, x, order);
}

pum_id pum_spell_repeat(pum_builder *b, pum_id x, int axis, int64_t times, bool each)
{
    if (times == 1)
        return x;
    pum_shape result = pum_build_shape(b, x);
    x = pum_spell_unsqueeze(b, x, axis + each);
    if (b->status != PUM_OK)
        return x;
    pum_shape stretched = pum_build_shape(b, x);
    stretched.dims[axis + each] = times;
    result.dims[axis] *= times;
    return pum_build_reshape(b, pum_build_broadcast(b, x, stretched), result);
}

pum_id pum_spell_pad_with(pum_builder *b, pum_id x, pum_pad_attrs pad, pum_id value)
{
    value = pum_build_reshape(b, value, (pum_shape){0});
    const float *known = pum_spell_known(b, pum_build_cast(b, value, PUM_FLOAT32));
    if (known && (pum_spell_dtype(b, x) != PUM_INT32 || fabsf(*known) < 0x1p24F)) {
        pad.value = *known;
        return pum_build_pad(b, x, &pad);
    }
    pad.value = 0;
    pum_id inside = pum_build_pad(b, pum_spell_filled(b, PUM_BOOL, pum_build_shape(b, x), 1), &pad);
    pum_id padded = pum_build_pad(b, pum_spell_widen(b, x), &pad);
    return pum_build_select(b, inside, padded, pum_spell_widen(b, value));
}

// Indexing ----------------------------------------------------------------------------------------

pum_id pum_spell_take(pum_builder *b, pum_id x, pum_id indices, int axis)
{
    return pum_build_node(b, PUM_OP_GATHER, (pum_id[]){x, indices}, 2, &(pum_attrs){.axis = axis});
}

// Indices that are known are checked here. The others are clamped when they are used.
pum_id pum_spell_from_front(pum_builder *b, pum_id indices, int64_t extent)
{
    pum_value value = pum_build_value(b, indices);
    if (value.dtype != PUM_INT32)
        return pum_build_fail(b, PUM_BAD_INPUT, "indices must be integers, not %s",
                              pum_dtype_name(value.dtype));
    const int32_t *known = pum_spell_known(b, indices);
    bool natural = known != NULL;
    for (int64_t i = 0, count = known ? pum_shape_count(&value.shape) : 0; i < count; i++) {
        if (known[i] < -extent || known[i] >= extent)
            return pum_build_fail(b, PUM_BAD_INPUT, "index %d lies outside an axis of extent %d",
                                  (int)known[i], (int)extent);
        natural = natural && known[i] >= 0;
    }
    if (natural)
        return indices;
    pum_id negative = pum_spell_with(b, PUM_FN_LESS, indices, 0);
    pum_id moved = pum_spell_with(b, PUM_FN_ADD, indices, (double)extent);
    return pum_build_select(b, negative, moved, indices);
}

pum_id pum_spell_gather(pum_builder *b, pum_id x, pum_id indices, int axis)
{
    indices = pum_spell_from_front(b, indices, pum_build_shape(b, x).dims[axis]);
    return pum_spell_take(b, x, indices, axis);
}

pum_id pum_spell_positions(pum_builder *b, const pum_shape *shape, pum_id indices, int axis)
{
    pum_shape own = pum_build_shape(b, indices);
    bool fits = own.rank == shape->rank;
    for (int other = 0; fits && other < own.rank; other++)
        fits = other == axis || own.dims[other] <= shape->dims[other];
    if (!fits)
        return pum_build_fail(b, PUM_BAD_INPUT, "indices of shape %s do not suit data of shape %s",
                              pum_shape_format(&own).text, pum_shape_format(shape).text);

    int64_t strides[PUM_MAX_RANK];
    pum_shape_strides(shape, strides);
    pum_id positions = pum_spell_from_front(b, indices, shape->dims[axis]);
    positions = pum_spell_with(b, PUM_FN_MUL, positions, (double)strides[axis]);
    for (int other = 0; other < own.rank; other++) {
        if (other == axis)
            continue;
        pum_id offsets = pum_spell_iota(b, own.dims[other], other, own.rank);
        offsets = pum_spell_with(b, PUM_FN_MUL, offsets, (double)strides[other]);
        positions = pum_build_binary(b, PUM_FN_ADD, positions, offsets);
    }
    return positions;
}

pum_id pum_spell_gather_elements(pum_builder *b, pum_id x, pum_id indices, int axis)
{
    pum_shape shape = pum_build_shape(b, x);
    pum_id positions = pum_spell_positions(b, &shape, indices, axis);
    return pum_spell_take(b, pum_spell_flat(b, x), positions, 0);
}

pum_id pum_spell_overwrite(pum_builder *b, pum_id old, pum_id x, int axis, pum_id start)
{
    pum_shape shape = pum_build_shape(b, old);
    int64_t extent = shape.dims[axis], count = pum_build_shape(b, x).dims[axis];
    if (count == 0)
        return old;
    start = pum_spell_clamp(b, start, 0, (double)(extent - count));
    const int32_t *known = pum_spell_known(b, start);
    if (known && b->status == PUM_OK) {
        int64_t end = *known + count;
        pum_id parts[] = {pum_build_slice(b, old, axis, 0, *known, 1), x,
                          pum_build_slice(b, old, axis, end, extent - end, 1)};
        return pum_build_concat(b, parts, 3, axis);
    }
    pum_id from =
        pum_build_binary(b, PUM_FN_SUB, pum_spell_iota(b, extent, axis, shape.rank), start);
    pum_id inside = pum_build_binary(b, PUM_FN_AND, pum_spell_exceeds(b, from, -1),
                                     pum_spell_with(b, PUM_FN_LESS, from, (double)count));
    return pum_build_select(b, inside, pum_spell_take(b, x, pum_spell_flat(b, from), axis), old);
}

// Host ops ----------------------------------------------------------------------------------------

pum_id pum_spell_on_host(pum_builder *b, pum_host_attrs host, const pum_id *inputs, int input_count,
                         pum_dtype dtype, pum_shape shape)
{
    if (pum_shape_is_valid(&shape) && pum_shape_count(&shape) == 0)
        return pum_spell_filled(b, dtype, shape, 0);
    pum_tensor output = pum_tensor_of_shape(dtype, &shape, NULL);
    host.outputs = pum_arena_copy(&b->graph->arena, &output, 1, sizeof output);
    host.output_count = 1;
    if (!host.outputs)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    return pum_build_node(b, PUM_OP_HOST, inputs, input_count, &(pum_attrs){.host = host});
}
