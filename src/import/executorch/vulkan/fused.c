// Ops that the Vulkan back end fuses from several of ATen's, and that work on real numbers.
#include "import/executorch/op.h"
#include "import/formulas.h"
#include "import/spell.h"

#include <inttypes.h>

static pum_id real(et_call *call, int index)
{
    return pum_et_tensor_as(call, index, PUM_FLOAT32);
}

static void emit_rms_norm(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = real(call, 0);
    pum_norm_attrs norm = {1U << pum_et_axis(call, -1, pum_build_shape(b, x).rank), .rms = true,
                           .epsilon = (float)pum_et_double(call, 2, 0)};
    x = pum_build_node(b, PUM_OP_NORM, &x, 1, &(pum_attrs){.norm = norm});
    pum_et_return(call, 0, multiply(b, x, real(call, 1)));
}

static void emit_swiglu(et_call *call)
{
    pum_builder *b = call->b;
    pum_id gate = real(call, 0);
    gate = multiply(b, gate, pum_build_unary(b, PUM_FN_SIGMOID, gate));
    pum_et_return(call, 0, multiply(b, gate, real(call, 1)));
}

// The x and y of each pixel of the last two axes.
static void emit_grid_priors(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    int64_t rows = shape.dims[pum_et_axis(call, -2, shape.rank)];
    int64_t columns = shape.dims[pum_et_axis(call, -1, shape.rank)];
    pum_shape plane = PUM_SHAPE(rows, columns, 1);
    pum_id parts[] = {pum_build_broadcast(b, pum_spell_iota(b, columns, 1, 3), plane),
                      pum_build_broadcast(b, pum_spell_iota(b, rows, 0, 3), plane)};
    pum_id grid = pum_build_cast(b, pum_build_concat(b, parts, 2, 2), PUM_FLOAT32);
    grid = affine(b, grid, 1, (float)pum_et_double(call, 2, 0));
    grid = affine(b, grid, (float)pum_et_double(call, 1, 1), 0);
    pum_et_return(call, 0, pum_build_reshape(b, grid, PUM_SHAPE(rows * columns, 2)));
}

// Rotary embeddings -------------------------------------------------------------------------------

// Turns pairs of channels that lie `distance` apart: (a, b) becomes (a cos - b sin, b cos + a sin).
// `cos` and `sin` have an entry for each channel. All of it is one formula in the shape of x.
static pum_id rotate(pum_builder *b, pum_id x, int64_t distance, pum_id cos, pum_id sin)
{
    static const float signs[] = {-1, 1};
    pum_shape shape = pum_build_shape(b, x);
    if (distance < 1 || b->status != PUM_OK)
        return x;
    int64_t channels = shape.dims[shape.rank - 1];
    pum_shape pairs = shape;
    pairs.dims[pairs.rank - 1] = channels / distance / 2;
    pairs.dims[pairs.rank++] = 2;
    pairs.dims[pairs.rank++] = distance;

    pum_id partners = pum_build_slice(b, pum_build_reshape(b, x, pairs), shape.rank, 1, 2, -1);
    pum_id sign = pum_build_constant(b, PUM_FLOAT32, PUM_SHAPE(2, 1), signs);
    sign = pum_build_broadcast(b, sign, PUM_SHAPE(channels / distance / 2, 2, distance));
    sin = multiply(b, sin, pum_spell_flat(b, sign));
    pum_id across = multiply(b, pum_build_reshape(b, partners, shape), sin);
    return add(b, multiply(b, x, cos), across);
}

// From an entry for each pair of neighbours to one for each channel, as `shape`.
static pum_id for_neighbours(pum_builder *b, pum_id table, pum_shape shape)
{
    int64_t rows = shape.dims[0], pairs = shape.dims[shape.rank - 1] / 2;
    table = pum_build_reshape(b, table, PUM_SHAPE(rows, pairs, 1));
    return pum_build_reshape(b, pum_build_broadcast(b, table, PUM_SHAPE(rows, pairs, 2)), shape);
}

static bool has_rank(et_call *call, int index, int rank)
{
    pum_shape shape = pum_et_shape(call, index);
    return pum_et_require(call, shape.rank == rank, "argument %d is %s, but must have %d axes",
                          index, pum_shape_format(&shape).text, rank);
}

// Queries and keys are [batch, tokens, heads, channels].
static void emit_rotary_neighbours(et_call *call)
{
    pum_builder *b = call->b;
    for (int i = 0; i < 2 && has_rank(call, i, 4); i++) {
        pum_shape shape = pum_et_shape(call, i), table = PUM_SHAPE(shape.dims[1], 1, shape.dims[3]);
        pum_id cos = for_neighbours(b, real(call, 2), table);
        pum_id sin = for_neighbours(b, real(call, 3), table);
        pum_et_return(call, i, rotate(b, real(call, i), 1, cos, sin));
    }
}

// The rows of a table from a position on, as [tokens, 1, channels]. Each reader asks anew, so that
// they need not be stored.
static pum_id table_rows(et_call *call, int index, pum_id position, int64_t tokens)
{
    pum_builder *b = call->b;
    pum_id table = real(call, index);
    return pum_spell_take(b, table, add(b, pum_spell_iota(b, tokens, 0, 2), position), 0);
}

// The tables cover all positions, and perhaps only the first channels.
static void emit_rotary_halves(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape table = pum_et_shape(call, 2);
    pum_id position = pum_et_tensor_as(call, 4, PUM_INT32);
    for (int i = 0; i < 2 && has_rank(call, i, 4) && has_rank(call, 2, 2); i++) {
        pum_shape shape = pum_et_shape(call, i);
        int64_t tokens = shape.dims[1], turned = table.dims[1];
        pum_et_limit(call, position, 0, table.dims[0] - tokens,
                     "the context holds %" PRId64 " tokens, and this run adds %" PRId64,
                     table.dims[0], tokens);
        pum_id x = real(call, i), cos = table_rows(call, 2, position, tokens);
        pum_id sin = table_rows(call, 3, position, tokens);
        pum_id parts[2];
        parts[0] = rotate(b, pum_build_slice(b, x, 3, 0, turned, 1), turned / 2, cos, sin);
        parts[1] = pum_build_slice(b, x, 3, turned, shape.dims[3] - turned, 1);
        pum_et_return(call, i, pum_build_concat(b, parts, 2, 3));
    }
}

// x is [batch, tokens, channels], and the one table alternates between cosines and sines.
static void emit_rotary_interleaved(et_call *call)
{
    pum_builder *b = call->b;
    if (!has_rank(call, 0, 3))
        return;
    pum_shape shape = pum_et_shape(call, 0), flat = PUM_SHAPE(shape.dims[1], shape.dims[2]);
    pum_id table = pum_build_reshape(b, real(call, 1), flat);
    pum_id cos = for_neighbours(b, pum_build_slice(b, table, 1, 0, flat.dims[1] / 2, 2), flat);
    pum_id sin = for_neighbours(b, pum_build_slice(b, table, 1, 1, flat.dims[1] / 2, 2), flat);
    pum_et_return(call, 0, rotate(b, real(call, 0), 1, cos, sin));
}

const et_op pum_et_vulkan_fused_ops[] = {
    {"et_vk.rms_norm", emit_rms_norm, 3},
    {"et_vk.swiglu", emit_swiglu, 2},
    {"et_vk.grid_priors", emit_grid_priors, 3},
    {"et_vk.apply_rotary_emb", emit_rotary_neighbours, 4},
    {"et_vk.apply_rotary_emb_hf", emit_rotary_halves, 5},
    {"et_vk.apply_rotary_emb_interleaved", emit_rotary_interleaved, 2},
    {0},
};
