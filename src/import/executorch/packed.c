// Products and embeddings whose weights have 2, 4 or 8 bits. The codes are read where they lie in
// the file, and stay packed on the device.
#include "base/numbers.h"
#include "import/executorch/quantize.h"

#include <inttypes.h>
#include <stdlib.h>

// Packings. A code that shares its byte is stored with an offset, as a number that is not negative.
enum { BYTES = 8, LOW_NIBBLE_FIRST = 4, HIGH_NIBBLE_FIRST = -4, LOW_PAIR_FIRST = 2 };

// Weights [rows, columns] from argument `codes`. `levels` has a row for each, in groups of `group`.
static pum_id unpack(et_call *call, int codes, int packing, et_levels levels, int64_t columns,
                     int64_t group)
{
    pum_builder *b = call->b;
    pum_dequantize_attrs attrs = {abs(packing), packing < 0, columns, group};
    if (attrs.bits < 8)
        levels.zero = affine(b, levels.zero, 1, (float)(1 << (attrs.bits - 1)));
    return pum_et_unpack(b, pum_et_stored(call, codes), levels, attrs);
}

static pum_id optional_zeros(et_call *call, int index)
{
    return pum_et_has(call, index) ? pum_et_tensor_as(call, index, PUM_FLOAT32)
                                   : pum_build_scalar(call->b, 0);
}

// The same, where the scales tell the groups by their number.
static pum_id unpack_evenly(et_call *call, int codes, int packing, pum_id zeros, int64_t columns)
{
    et_levels levels = {pum_et_tensor_as(call, codes + 1, PUM_FLOAT32), zeros};
    int64_t rows = pum_max(pum_et_shape(call, codes).dims[0], 1);
    int64_t groups = pum_max(count_of(call->b, levels.scale) / rows, 1);
    return unpack(call, codes, packing, levels, columns, pum_max(pum_div_up(columns, groups), 1));
}

static int64_t last_extent(pum_shape shape)
{
    return shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
}

// Products ----------------------------------------------------------------------------------------

// x, codes, scales, and for mixed_linear zero points. The variant is the packing.
static void emit_linear(et_call *call)
{
    pum_id x = pum_et_tensor_as(call, 0, PUM_FLOAT32);
    int64_t depth = last_extent(pum_et_shape(call, 0));
    pum_id weights = unpack_evenly(call, 1, call->variant, optional_zeros(call, 3), depth);
    pum_et_return(call, 0, pum_et_product(call->b, x, weights));
}

// Here the weights are [K, N], with a scale for each of the K.
static void emit_mixed_mm(et_call *call)
{
    pum_id x = pum_et_tensor_as(call, 0, PUM_FLOAT32);
    x = multiply(call->b, x, pum_et_tensor_as(call, 2, PUM_FLOAT32));
    if (pum_et_require(call, !pum_et_has(call, 3), "the weights cannot have zero points"))
        pum_et_return(call, 0, pum_build_matmul(call->b, x, pum_et_stored(call, 1), false));
}

// The Vulkan back end's 4-bit weights. Their scales are [groups, rows], and the group's size
// follows them.
static pum_id grouped_weights(et_call *call, int codes, int scales)
{
    pum_builder *b = call->b;
    et_levels levels = {pum_et_tensor_as(call, scales, PUM_FLOAT32), pum_build_scalar(b, 0)};
    if (pum_et_require(call, pum_build_shape(b, levels.scale).rank == 2,
                       "the scales must be a matrix")) {
        levels.scale = pum_build_slice(b, levels.scale, 1, 0, pum_et_shape(call, codes).dims[0], 1);
        levels.scale = pum_spell_swap_axes(b, levels.scale, 0, 1);
    }
    return unpack(call, codes, LOW_NIBBLE_FIRST, levels, last_extent(pum_et_shape(call, 0)),
                  pum_et_int(call, scales + 1, 0));
}

static void emit_grouped_linear(et_call *call)
{
    pum_id x = pum_et_tensor_as(call, 0, PUM_FLOAT32);
    pum_id y = pum_et_product(call->b, x, grouped_weights(call, 1, 2));
    pum_et_return(call, 0, pum_et_add_padded_bias(call, y, 4, -1));
}

static pum_id for_rows(et_call *call, int index)
{
    pum_id x = pum_et_whole(call->b, pum_et_stored(call, index));
    pum_shape shape = count_of(call->b, x) == 1 ? (pum_shape){0} : pum_et_shape(call, 0);
    if (shape.rank > 0)
        shape.dims[shape.rank - 1] = 1;
    return pum_build_reshape(call->b, x, shape);
}

// x is rounded to levels that an earlier call has chosen for each of its rows.
static void emit_dynamic_linear(et_call *call)
{
    pum_id x = pum_et_tensor_as(call, 0, PUM_FLOAT32);
    et_levels levels = {for_rows(call, 1), .low = INT8_MIN, .high = INT8_MAX};
    levels.zero = for_rows(call, 2);
    pum_id y = pum_et_rounded_product(call->b, x, levels, grouped_weights(call, 3, 5));
    pum_et_return(call, 0, pum_et_add_padded_bias(call, y, 7, -1));
}

// Embeddings --------------------------------------------------------------------------------------

static void look_up(et_call *call, int packing, pum_id zeros, int index)
{
    pum_shape codes = pum_et_shape(call, 0);
    pum_id table = unpack_evenly(call, 0, packing, zeros, last_extent(codes) * 8 / abs(packing));
    pum_id indices = pum_et_tensor(call, index);
    pum_et_limit(call, indices, 0, codes.dims[0] - 1, "the embedding has %" PRId64 " rows",
                 codes.dims[0]);
    pum_et_return(call, 0, pum_spell_take(call->b, table, indices, 0));
}

// The variant is the packing.
static void emit_embedding(et_call *call)
{
    look_up(call, call->variant, optional_zeros(call, 2), 5);
}

static void emit_vulkan_embedding(et_call *call)
{
    int packing = pum_et_bool(call, 4, false) ? LOW_NIBBLE_FIRST : HIGH_NIBBLE_FIRST;
    look_up(call, packing, pum_build_scalar(call->b, 0), 3);
}

const et_op pum_et_packed_ops[] = {
    {"aten._weight_int8pack_mm", emit_linear, 3, BYTES},
    {"quantized_decomposed.mixed_linear", emit_linear, 3, BYTES},
    {"quantized_decomposed.mixed_mm", emit_mixed_mm, 3},
    {"et_vk.linear_qcs4w", emit_linear, 3, HIGH_NIBBLE_FIRST},
    {"et_vk.linear_q4gsw", emit_grouped_linear, 4},
    {"et_vk.linear_dq8ca_q4gsw", emit_dynamic_linear, 7},
    {"quantized_decomposed.embedding_byte", emit_embedding, 6, BYTES},
    {"quantized_decomposed.embedding_4bit", emit_embedding, 6, HIGH_NIBBLE_FIRST},
    {"quantized_decomposed.embedding_2bit", emit_embedding, 6, LOW_PAIR_FIRST},
    {"et_vk.embedding_q4gsw", emit_vulkan_embedding, 4},
    {0},
};
