// Attention, and the caches of keys and values that language models keep for it. A position stays a
// value of the graph, which the session checks against the cache, so one plan serves all of them.
#include "base/numbers.h"
#include "import/executorch/quantize.h"

#include <inttypes.h>
#include <math.h>

// Caches, [batch, positions, heads, channels] -----------------------------------------------------

static pum_id checked_position(et_call *call, int index, int64_t room, int64_t tokens)
{
    pum_id position = pum_et_tensor_as(call, index, PUM_INT32);
    position = pum_build_reshape(call->b, position, (pum_shape){0});
    pum_et_limit(call, position, 0, room - tokens,
                 "the cache holds %" PRId64 " tokens, and this run adds %" PRId64, room, tokens);
    return position;
}

static void append(et_call *call, int value, int cache, int position)
{
    pum_id start = checked_position(call, position, pum_et_shape(call, cache).dims[1],
                                    pum_et_shape(call, value).dims[1]);
    pum_et_update(call, cache, pum_et_tensor_as(call, value, pum_et_dtype(call, cache)), 1, start);
}

// The ops that only write to a cache have a result that means nothing.
static void return_nothing(et_call *call)
{
    pum_et_return(call, 0, pum_spell_filled(call->b, PUM_FLOAT32, PUM_SHAPE(1), 0));
}

static void emit_update(et_call *call)
{
    append(call, 0, 1, 2);
    return_nothing(call);
}

// Each position of the cache takes the last token whose index names it, if there is one.
static pum_id scatter_tokens(pum_builder *b, pum_id cache, pum_id value, pum_id indices)
{
    pum_shape shape = pum_build_shape(b, value);
    int64_t batch = shape.dims[0], tokens = shape.dims[1], room = pum_build_shape(b, cache).dims[1];
    pum_shape listed = PUM_SHAPE(batch, 1, tokens);
    pum_id named = pum_build_binary(b, PUM_FN_EQUAL, pum_build_reshape(b, indices, listed),
                                    pum_spell_iota(b, room, 1, 3));
    pum_id numbers = pum_build_reshape(b, pum_spell_iota(b, batch * tokens, 0, 1), listed);
    pum_id last = pum_spell_reduce(b, pum_spell_where(b, named, numbers, -1), PUM_REDUCE_MAX, 4);

    value = pum_build_reshape(b, value, PUM_SHAPE(batch * tokens, shape.dims[2], shape.dims[3]));
    pum_id taken = pum_spell_take(b, value, pum_build_reshape(b, last, PUM_SHAPE(batch, room)), 0);
    return pum_build_select(b, pum_spell_exceeds(b, pum_spell_unsqueeze(b, last, 3), -1), taken,
                            cache);
}

// For a cache that is a ring. The indices are [batch, tokens].
static void emit_update_at_indices(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape cache = pum_et_shape(call, 1);
    pum_id value = pum_et_tensor_as(call, 0, pum_et_dtype(call, 1));
    pum_id indices = pum_et_tensor_as(call, 3, PUM_INT32);
    if (!pum_et_require(call, cache.rank == 4 && pum_build_shape(b, value).rank == 4,
                        "the cache and what goes into it must have 4 axes"))
        return;
    pum_et_limit(call, indices, 0, cache.dims[1] - 1, "the cache holds %" PRId64 " tokens",
                 cache.dims[1]);
    if (count_of(b, indices) == 1)
        pum_et_update(call, 1, value, 1, pum_build_reshape(b, indices, (pum_shape){0}));
    else
        pum_et_assign(call, 1, scatter_tokens(b, pum_et_tensor(call, 1), value, indices));
    return_nothing(call);
}

// Attention ---------------------------------------------------------------------------------------

typedef struct attention {
    pum_id q, k, v;
    bool heads_first;  // They are [batch, heads, tokens, channels], and not laid out as a cache is.
    pum_id mask;       // To be added to the scores; or PUM_NONE.
    pum_id position;   // If not PUM_NONE, query i sees the keys up to position + i.
    int scale;         // Its argument.
} attention;

// To [batch, groups, heads of a group, tokens, channels].
static pum_id by_groups(pum_builder *b, pum_id x, bool heads_first, int64_t groups)
{
    x = heads_first ? x : pum_spell_swap_axes(b, x, 1, 2);
    pum_shape shape = pum_build_shape(b, x);
    groups = pum_clamp(groups, 1, pum_max(shape.dims[1], 1));
    return pum_build_reshape(
        b, x,
        PUM_SHAPE(shape.dims[0], groups, shape.dims[1] / groups, shape.dims[2], shape.dims[3]));
}

static void attend(et_call *call, const attention *given)
{
    pum_builder *b = call->b;
    pum_shape q = pum_build_shape(b, given->q), k = pum_build_shape(b, given->k);
    int64_t groups = k.dims[given->heads_first ? 1 : 2];
    if (!pum_et_require(call, q.rank == 4 && k.rank == 4 && pum_build_shape(b, given->v).rank == 4,
                        "queries, keys and values must have 4 axes"))
        return;

    pum_attention_attrs attrs = {
        .scale = (float)pum_et_double(call, given->scale, 1 / sqrt((double)pum_max(q.dims[3], 1))),
        .guarded = given->mask != PUM_NONE,
        .causal = given->position != PUM_NONE,
    };
    pum_id operands[] = {given->q, given->k, given->v,
                         attrs.causal ? given->position : given->mask};
    for (int i = 0; i < PUM_ATTENTION_MASK; i++)
        operands[i] = by_groups(b, operands[i], given->heads_first, groups);
    pum_id *mask = &operands[PUM_ATTENTION_MASK];
    if (*mask != PUM_NONE && pum_build_shape(b, *mask).rank == 3)
        *mask = pum_spell_unsqueeze(b, *mask, 0);
    if (*mask != PUM_NONE && pum_build_shape(b, *mask).rank == 4)
        *mask = by_groups(b, *mask, true, groups);

    pum_id y = pum_build_node(b, PUM_OP_ATTENTION, operands, *mask == PUM_NONE ? 3 : 4,
                              &(pum_attrs){.attention = attrs});
    pum_shape shape = pum_build_shape(b, y);
    y = pum_build_reshape(
        b, y,
        PUM_SHAPE(shape.dims[0], shape.dims[1] * shape.dims[2], shape.dims[3], shape.dims[4]));
    if (b->status == PUM_OK)
        pum_et_return(call, 0, given->heads_first ? y : pum_spell_swap_axes(b, y, 1, 2));
}

// 0 where `visible` holds, and otherwise minus infinity.
static pum_id additive(pum_builder *b, pum_id visible)
{
    return pum_spell_where(b, visible, pum_build_scalar(b, 0), -INFINITY);
}

static pum_id read_mask(et_call *call, int index)
{
    if (!pum_et_has(call, index))
        return PUM_NONE;
    return pum_et_dtype(call, index) == PUM_BOOL ? additive(call->b, pum_et_tensor(call, index))
                                                 : pum_et_tensor_as(call, index, PUM_FLOAT32);
}

// The arguments from `mask` on are the mask, the dropout, whether it is causal, and the scale.
// Without a mask, the keys end with those of this run's tokens.
static void attend_to_cache(et_call *call, attention given, int position, int mask)
{
    pum_builder *b = call->b;
    int axis = given.heads_first ? 2 : 1;
    int64_t tokens = pum_build_shape(b, given.q).dims[axis];
    int64_t room = pum_build_shape(b, given.k).dims[axis];
    bool causal = pum_et_bool(call, mask + 2, false);
    given.mask = read_mask(call, mask);
    given.position = PUM_NONE;
    given.scale = mask + 3;
    if (given.mask != PUM_NONE) {
        (void)pum_et_require(call, !causal, "causal attention takes no mask");
    } else if (causal) {
        given.position = checked_position(call, position, room, tokens);
    } else {
        pum_id start = checked_position(call, position, room, tokens);
        pum_id end = pum_spell_with(b, PUM_FN_ADD, start, (double)tokens);
        given.mask =
            additive(b, pum_build_binary(b, PUM_FN_LESS, pum_spell_iota(b, room, 1, 2), end));
    }
    attend(call, &given);
}

static attention read_operands(et_call *call, int keys)
{
    attention given = {pum_et_tensor_as(call, 0, PUM_FLOAT32)};
    given.k = pum_et_tensor_as(call, keys, PUM_FLOAT32);
    given.v = pum_et_tensor_as(call, keys + 1, PUM_FLOAT32);
    return given;
}

static void emit_custom(et_call *call)
{
    attend_to_cache(call, read_operands(call, 1), 3, 4);
}

static void emit_with_cache(et_call *call)
{
    append(call, 1, 3, 5);
    append(call, 2, 4, 5);
    attend_to_cache(call, read_operands(call, 3), 5, 7);
}

// Each head of each token has a zero point and a scale.
static pum_id dequantized(et_call *call, int index)
{
    et_levels levels = {.zero = pum_et_whole(call->b, pum_et_stored(call, 8 + 2 * index))};
    levels.scale = pum_et_tensor_as(call, 9 + 2 * index, PUM_FLOAT32);
    return pum_et_real_values(call->b, pum_et_stored(call, index), levels);
}

static void emit_quantized(et_call *call)
{
    attention given = {dequantized(call, 0), .heads_first = pum_et_bool(call, 14, false)};
    given.k = dequantized(call, 1);
    given.v = dequantized(call, 2);
    attend_to_cache(call, given, 3, 4);
}

static void emit_plain(et_call *call)
{
    attention given = read_operands(call, 1);
    attend(call, &(attention){given.q, given.k, given.v, true, read_mask(call, 3), PUM_NONE, 4});
}

const et_op pum_et_attention_ops[] = {
    {"llama.update_cache", emit_update, 3},
    {"llama.update_cache_with_indices", emit_update_at_indices, 4},
    {"llama.custom_sdpa", emit_custom, 4},
    {"llama.sdpa_with_kv_cache", emit_with_cache, 7},
    {"llama.custom_quantized_sdpa", emit_quantized, 14},
    {"et_vk.sdpa", emit_plain, 3},
    {0},
};
