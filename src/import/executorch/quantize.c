// From real numbers to levels and back. A whole tensor, a channel, a token and a group are all
// cases of one thing: a block of elements that share a scale and a zero point.
#include "import/executorch/quantize.h"

#include "base/numbers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

// The variant of an op tells which blocks it has.
typedef enum block_kind { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP, GIVEN } block_kind;

// Where its arguments are. The scale is followed by the zero point, and `low` by the highest level.
static const struct {
    int scale, low;
} places[] = {
    [PER_TENSOR] = {1, 3}, [PER_CHANNEL] = {1, 4}, [PER_TOKEN] = {1, 3},
    [PER_GROUP] = {1, 3},  [GIVEN] = {2, 5},
};
enum { CHANNEL_AXIS = 3, GROUP_SIZE = 6 };

// Blocks ------------------------------------------------------------------------------------------

#define WHOLE_AXIS PUM_MAX_ELEMENTS

typedef struct blocks {
    pum_shape whole;
    pum_shape sizes;  // Of a block.
    pum_shape split;  // `whole`, with two axes for each that has several blocks of several.
    pum_axes inner;   // The axes of `split` that lie within a block.
} blocks;

static pum_shape block_sizes(et_call *call, block_kind kind, int rank, int list)
{
    pum_shape sizes = {rank};
    for (int axis = 0; axis < rank; axis++)
        sizes.dims[axis] = kind == PER_TENSOR || kind == PER_CHANNEL ? WHOLE_AXIS : 1;
    int last = pum_et_axis(call, -1, rank);
    if (kind == PER_CHANNEL)
        sizes.dims[pum_et_axis(call, pum_et_int(call, CHANNEL_AXIS, 0), rank)] = 1;
    if (kind == PER_TOKEN || kind == PER_GROUP)
        sizes.dims[last] = kind == PER_TOKEN ? WHOLE_AXIS : pum_et_int(call, GROUP_SIZE, 0);
    if (kind == GIVEN) {
        et_ints given = pum_et_ints(call, list);
        if (pum_et_require(call, given.count == rank, "the blocks have %d axes, and the tensor %d",
                           given.count, rank))
            for (int axis = 0; axis < rank; axis++)
                sizes.dims[axis] = given.items[axis];
    }
    return sizes;
}

// Those of the first argument. `list` is the argument that has their sizes, if they are given.
static blocks find_blocks(et_call *call, int list)
{
    blocks cut = {pum_et_shape(call, 0)};
    cut.sizes = block_sizes(call, (block_kind)call->variant, cut.whole.rank, list);
    for (int axis = 0; axis < cut.whole.rank; axis++) {
        int64_t extent = cut.whole.dims[axis], size = cut.sizes.dims[axis];
        bool splits = size > 1 && size < extent;
        if (!pum_et_require(call, size > 0 && (!splits || extent % size == 0),
                            "blocks of %" PRId64 " do not fill an axis of %" PRId64, size,
                            extent) ||
            !pum_et_require(call, cut.split.rank + splits < PUM_MAX_RANK,
                            "the blocks have too many axes"))
            break;
        if (splits)
            cut.split.dims[cut.split.rank++] = extent / size;
        cut.inner |= (pum_axes)(size > 1) << cut.split.rank;
        cut.split.dims[cut.split.rank++] = splits ? size : extent;
    }
    return cut;
}

// An argument with a number for each block, or one for all, so that it broadcasts to `split`.
static pum_id for_blocks(et_call *call, int index, const blocks *cut)
{
    pum_builder *b = call->b;
    if (!pum_et_has(call, index))
        return pum_build_scalar(b, 0);
    pum_id x = pum_et_whole(b, pum_et_stored(call, index));
    pum_shape shape = cut->split;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = pum_axes_has(cut->inner, axis) ? 1 : shape.dims[axis];
    return pum_build_reshape(b, x, count_of(b, x) == 1 ? (pum_shape){0} : shape);
}

// The arguments `index` and the next, which default to the ends of `dtype`.
static et_levels read_range(et_call *call, int index, pum_dtype dtype)
{
    int bits = 8 * (int)pum_min((int64_t)pum_dtype_size(dtype), 4);
    double count = (double)((int64_t)1 << bits);
    double low = dtype == PUM_UINT8 || dtype == PUM_UINT16 ? 0 : -count / 2;
    return (et_levels){.low = (float)pum_et_double(call, index, low),
                       .high = (float)pum_et_double(call, index + 1, low + count - 1)};
}

static et_levels read_levels(et_call *call, const blocks *cut, pum_dtype dtype)
{
    et_levels levels = read_range(call, places[call->variant].low, dtype);
    levels.scale = for_blocks(call, places[call->variant].scale, cut);
    levels.zero = for_blocks(call, places[call->variant].scale + 1, cut);
    return levels;
}

et_levels pum_et_tensor_levels(et_call *call, int index)
{
    blocks one = {0};
    et_levels levels = {for_blocks(call, index, &one), .low = INT8_MIN, .high = INT8_MAX};
    levels.zero = for_blocks(call, index + 1, &one);
    return levels;
}

// Quantising and back -----------------------------------------------------------------------------

static void emit_quantize(et_call *call)
{
    pum_builder *b = call->b;
    blocks cut = find_blocks(call, 1);
    et_levels levels = read_levels(call, &cut, call->results[0].dtype);
    pum_id x = pum_build_reshape(b, pum_et_tensor_as(call, 0, PUM_FLOAT32), cut.split);
    pum_et_return(call, 0, pum_build_reshape(b, pum_et_nearest_levels(b, x, levels), cut.whole));
}

// A constant matrix whose blocks lie within its rows can stay packed.
static pum_id keep_packed(pum_builder *b, pum_id codes, const blocks *cut, et_levels levels)
{
    pum_value value = pum_build_value(b, codes);
    bool is_bytes = value.dtype == PUM_INT8 || value.dtype == PUM_UINT8;
    if (b->status != PUM_OK || value.kind != PUM_VALUE_CONSTANT || !is_bytes ||
        cut->whole.rank != 2 || cut->sizes.dims[0] != 1 || count_of(b, levels.scale) <= 1)
        return PUM_NONE;
    pum_dequantize_attrs packing = {.bits = 8, .columns = cut->whole.dims[1]};
    packing.group = pum_clamp(packing.columns, 1, cut->sizes.dims[1]);
    return pum_et_unpack(b, codes, levels, packing);
}

static void emit_dequantize(et_call *call)
{
    pum_builder *b = call->b;
    blocks cut = find_blocks(call, 1);
    et_levels levels = read_levels(call, &cut, pum_et_dtype(call, 0));
    pum_id q = pum_et_stored(call, 0), y = keep_packed(b, q, &cut, levels);
    if (y == PUM_NONE)
        y = pum_et_real_values(b, pum_build_reshape(b, pum_et_whole(b, q), cut.split), levels);
    pum_et_return(call, 0, pum_build_reshape(b, y, cut.whole));
}

// Each operand comes with its scale, zero point, and lowest and highest level.
static void emit_add(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_real_values(b, pum_et_stored(call, 0), pum_et_tensor_levels(call, 1));
    pum_id y = pum_et_real_values(b, pum_et_stored(call, 5), pum_et_tensor_levels(call, 6));
    et_levels levels = pum_et_tensor_levels(call, 10);
    et_levels range = read_range(call, 12, call->results[0].dtype);
    levels.low = range.low;
    levels.high = range.high;
    pum_et_return(call, 0, pum_et_nearest_levels(b, add(b, x, y), levels));
}

// Choosing levels ---------------------------------------------------------------------------------

typedef enum mapping { ASYMMETRIC, SYMMETRIC, SYMMETRIC_UNCLIPPED } mapping;

static et_levels fit(et_call *call, const blocks *cut, mapping kind, et_levels range, float least)
{
    pum_builder *b = call->b;
    pum_id x = pum_build_reshape(b, pum_et_tensor_as(call, 0, PUM_FLOAT32), cut->split);
    if (kind == ASYMMETRIC)
        return pum_et_fit_levels(b, x, cut->inner, range.low, range.high, least);

    float half = (range.high - range.low) / 2;
    pum_id down = pum_build_with_scalar(b, PUM_FN_DIV, x, kind == SYMMETRIC ? -half : range.low);
    pum_id up = pum_build_with_scalar(b, PUM_FN_DIV, x, kind == SYMMETRIC ? half : range.high);
    pum_id needed = pum_build_binary(b, PUM_FN_MAX, down, up);
    range.scale = pum_spell_reduce(b, needed, PUM_REDUCE_MAX, cut->inner);
    range.scale = pum_build_with_scalar(b, PUM_FN_MAX, range.scale, least);
    range.zero = pum_spell_filled(b, PUM_FLOAT32, pum_build_shape(b, range.scale),
                                  truncf((range.high + range.low + 1) / 2));
    return range;
}

static void return_levels(et_call *call, et_levels levels, pum_shape shape)
{
    pum_et_return(call, 0, pum_build_reshape(call->b, levels.scale, shape));
    pum_et_return(call, 1, pum_build_reshape(call->b, levels.zero, shape));
}

static void emit_choose_for_tensor(et_call *call)
{
    blocks cut = find_blocks(call, 0);
    float least = (float)pum_et_double(call, 3, FLT_EPSILON);
    et_levels levels = fit(call, &cut, ASYMMETRIC, read_range(call, 1, PUM_INT8), least);
    return_levels(call, levels, call->results[0].bound);
}

static void emit_choose_for_tokens(et_call *call)
{
    blocks cut = find_blocks(call, 0);
    et_levels range = {.low = INT8_MIN, .high = INT8_MAX};
    et_levels levels = fit(call, &cut, ASYMMETRIC, range, FLT_EPSILON);
    return_levels(call, levels, pum_build_shape(call->b, levels.scale));
}

static void emit_choose_for_blocks(et_call *call)
{
    enum { MAPPING = 1, SIZES, DTYPE, LOW, HIGH, LEAST, SCALE_DTYPE, ZERO_DTYPE, KEEP_AXES };
    static const char *const mappings[] = {"ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR"};
    const char *name = pum_et_string(call, MAPPING, "");
    size_t kind = 0;
    while (kind < PUM_COUNT_OF(mappings) && strcmp(name, mappings[kind]) != 0)
        kind++;
    if (!pum_et_require(call, kind < PUM_COUNT_OF(mappings), "there is no mapping '%s'", name))
        return;

    pum_dtype dtype = PUM_INT8;
    (void)pum_et_scalar_type(pum_et_int(call, DTYPE, -1), &dtype);
    blocks cut = find_blocks(call, SIZES);
    float least = (float)pum_et_double(call, LEAST, FLT_MIN);
    et_levels levels = fit(call, &cut, (mapping)kind, read_range(call, LOW, dtype), least);

    pum_shape shape = {0};
    for (int axis = 0; axis < cut.whole.rank && call->b->status == PUM_OK; axis++) {
        int64_t extent = cut.whole.dims[axis], size = cut.sizes.dims[axis];
        if (size == 1 || size < extent)
            shape.dims[shape.rank++] = extent / size;
        else if (pum_et_bool(call, KEEP_AXES, false))
            shape.dims[shape.rank++] = 1;
    }
    return_levels(call, levels, shape);
}

const et_op pum_et_quantize_ops[] = {
    {"quantized_decomposed.quantize_per_tensor", emit_quantize, 5, PER_TENSOR},
    {"quantized_decomposed.quantize_per_channel", emit_quantize, 6, PER_CHANNEL},
    {"quantized_decomposed.quantize_per_token", emit_quantize, 5, PER_TOKEN},
    {"quantized_decomposed.quantize_per_channel_group", emit_quantize, 7, PER_GROUP},
    {"torchao.quantize_affine", emit_quantize, 4, GIVEN},
    {"quantized_decomposed.dequantize_per_tensor", emit_dequantize, 5, PER_TENSOR},
    {"quantized_decomposed.dequantize_per_channel", emit_dequantize, 6, PER_CHANNEL},
    {"quantized_decomposed.dequantize_per_token", emit_dequantize, 5, PER_TOKEN},
    {"quantized_decomposed.dequantize_per_channel_group", emit_dequantize, 7, PER_GROUP},
    {"torchao.dequantize_affine", emit_dequantize, 4, GIVEN},
    {"quantized_decomposed.choose_qparams", emit_choose_for_tensor, 3, PER_TENSOR},
    {"quantized_decomposed.choose_qparams_per_token_asymmetric", emit_choose_for_tokens, 1,
     PER_TOKEN},
    {"torchao.choose_qparams_affine", emit_choose_for_blocks, 4, GIVEN},
    {"quantized_decomposed.add", emit_add, 14},
    {0},
};
