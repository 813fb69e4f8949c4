// Attention, spelled plainly so that a pass can recognise it, and rotary embeddings.
#include "import/onnx/attention.h"

#include <math.h>

pum_id pum_onnx_split_heads(onnx_call *call, pum_id x, int64_t heads)
{
    pum_shape shape = pum_build_shape(call->b, x);
    if (shape.rank != 3 || heads < 1 || shape.dims[2] % heads != 0)
        return pum_build_fail(call->b, PUM_BAD_INPUT,
                              "shape %s does not split into %" PRId64 " heads",
                              pum_shape_format(&shape).text, heads);
    x = pum_build_reshape(call->b, x,
                          PUM_SHAPE(shape.dims[0], shape.dims[1], heads, shape.dims[2] / heads));
    return pum_spell_swap_axes(call->b, x, 1, 2);
}

pum_id pum_onnx_merge_heads(pum_builder *b, pum_id x)
{
    pum_shape shape = pum_build_shape(b, x);
    return pum_build_reshape(
        b, pum_spell_swap_axes(b, x, 1, 2),
        PUM_SHAPE(shape.dims[0], shape.dims[2], shape.dims[1] * shape.dims[3]));
}

pum_id pum_onnx_after_past(onnx_call *call, int past, pum_id fresh)
{
    if (!pum_onnx_has_input(call, past))
        return fresh;
    return pum_build_concat(call->b, (pum_id[]){pum_onnx_input(call, past), fresh}, 2, 2);
}

// The core ----------------------------------------------------------------------------------------

// Repeats each head of x, so that there are `heads`.
static pum_id share_heads(onnx_call *call, pum_id x, int64_t heads)
{
    pum_shape shape = pum_build_shape(call->b, x);
    if (shape.rank != 4 || shape.dims[1] == 0 || heads % shape.dims[1] != 0)
        return pum_build_fail(call->b, PUM_BAD_INPUT,
                              "%" PRId64 " heads cannot share keys or values of shape %s", heads,
                              pum_shape_format(&shape).text);
    x = pum_build_broadcast(call->b, pum_spell_unsqueeze(call->b, x, 2),
                            PUM_SHAPE(shape.dims[0], shape.dims[1], heads / shape.dims[1],
                                      shape.dims[2], shape.dims[3]));
    shape.dims[1] = heads;
    return pum_build_reshape(call->b, x, shape);
}

static pum_id squash(pum_builder *b, pum_id x, float cap)
{
    return cap > 0 ? affine(b, pum_build_unary(b, PUM_FN_TANH, affine(b, x, 1 / cap, 0)), cap, 0)
                   : x;
}

pum_id pum_onnx_attend(onnx_call *call, const onnx_attention *attention,
                       pum_id scores[ONNX_SCORES_COUNT])
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, attention->queries);
    pum_onnx_has_rank(call, attention->queries, 4, 4, "the queries");
    float scale = attention->scale != 0 ? attention->scale : 1 / sqrtf((float)shape.dims[3]);
    pum_id keys = share_heads(call, attention->keys, shape.dims[1]);
    pum_id own[ONNX_SCORES_COUNT], *stage = scores ? scores : own;

    pum_id x = pum_build_matmul(b, attention->queries, keys, true);
    pum_shape all_pairs = pum_build_shape(b, x);
    x = stage[ONNX_SCORES_SCALED] = affine(b, x, scale, 0);
    x = add(b, attention->cap_first ? squash(b, x, attention->cap) : x, attention->bias);
    x = stage[ONNX_SCORES_BIASED] = pum_build_reshape(b, x, all_pairs);
    x = stage[ONNX_SCORES_CAPPED] = attention->cap_first ? x : squash(b, x, attention->cap);
    x = pum_build_softmax(b, x, 3);
    if (attention->guarded)
        x = pum_build_select(b, pum_spell_is_nan(b, x), pum_build_scalar(b, 0), x);
    stage[ONNX_SCORES_SHARES] = x;
    return pum_build_matmul(b, x, share_heads(call, attention->values, shape.dims[1]), false);
}

pum_id pum_onnx_query_positions(pum_builder *b, const onnx_attention *attention, pum_id past)
{
    return add(b, pum_spell_iota(b, pum_build_shape(b, attention->queries).dims[2], 0, 2), past);
}

pum_id pum_onnx_key_positions(pum_builder *b, const onnx_attention *attention)
{
    return pum_spell_iota(b, pum_build_shape(b, attention->keys).dims[2], 0, 1);
}

void pum_onnx_hide_behind(pum_builder *b, onnx_attention *attention, pum_id last)
{
    pum_id seen =
        pum_build_binary(b, PUM_FN_LESS_EQUAL, pum_onnx_key_positions(b, attention), last);
    attention->bias = pum_spell_where(b, seen, attention->bias, -INFINITY);
}

// Attention ---------------------------------------------------------------------------------------

enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, KEY_COUNTS };

static pum_id with_heads(onnx_call *call, int index, const char *heads)
{
    pum_id x = pum_onnx_input(call, index);
    if (pum_build_shape(call->b, x).rank == 4)
        return x;
    return pum_onnx_split_heads(call, x, pum_onnx_size(call, heads, 0, 1));
}

// A mask that is shorter than the keys hides the rest, unless it broadcasts.
static pum_id mask_as_bias(onnx_call *call, int64_t key_count)
{
    pum_builder *b = call->b;
    pum_id zero = pum_build_scalar(b, 0);
    if (!pum_onnx_has_input(call, MASK))
        return zero;
    pum_id bias = pum_onnx_type(call, MASK) == ONNX_BOOL
                      ? pum_spell_where(b, pum_onnx_input(call, MASK), zero, -INFINITY)
                      : pum_onnx_real(call, MASK);
    pum_shape shape = pum_build_shape(b, bias);
    if (shape.rank == 0 || (shape.dims[shape.rank - 1] == 1 && call->opset < 24))
        return bias;
    pum_pad_attrs pad = {.value = -INFINITY};
    pad.after[shape.rank - 1] = pum_max(key_count - shape.dims[shape.rank - 1], 0);
    return pum_build_pad(b, bias, &pad);
}

// The cap comes before the mask, as in ONNX Runtime, since it would bring hidden keys back. Only
// ONNX's own tests of the output of scores have it the other way round.
static bool caps_first(const onnx_call *call)
{
    return !pum_onnx_wants_output(call, 3);
}

// How many keys come before the first query. Where keys are counted, the queries are their last.
static pum_id keys_before(onnx_call *call, pum_id counts, int64_t steps)
{
    if (counts != PUM_NONE)
        return pum_spell_with(call->b, PUM_FN_SUB, counts, (double)steps);
    bool has_past = pum_onnx_has_input(call, PAST_KEYS);
    return pum_spell_scalar(call->b, PUM_INT32,
                            has_past ? (double)pum_onnx_shape(call, PAST_KEYS).dims[2] : 0);
}

static void emit_attention(onnx_call *call)
{
    pum_builder *b = call->b;
    onnx_attention attention = {
        .scale = pum_onnx_float(call, "scale", 0),
        .cap = pum_onnx_float(call, "softcap", 0),
        .cap_first = caps_first(call),
        .guarded = pum_onnx_has_input(call, MASK) || pum_onnx_has_input(call, KEY_COUNTS),
    };
    attention.queries = with_heads(call, QUERIES, "q_num_heads");
    attention.keys = pum_onnx_after_past(call, PAST_KEYS, with_heads(call, KEYS, "kv_num_heads"));
    attention.values =
        pum_onnx_after_past(call, PAST_VALUES, with_heads(call, VALUES, "kv_num_heads"));
    attention.bias = mask_as_bias(call, pum_build_shape(b, attention.keys).dims[2]);
    pum_id counts =
        pum_onnx_has_input(call, KEY_COUNTS)
            ? pum_onnx_along(call, pum_onnx_input(call, KEY_COUNTS), attention.queries, 0)
            : PUM_NONE;
    if (pum_onnx_int(call, "is_causal", 0) != 0) {
        pum_id past = keys_before(call, counts, pum_build_shape(b, attention.queries).dims[2]);
        pum_onnx_hide_behind(b, &attention, pum_onnx_query_positions(b, &attention, past));
    } else if (counts != PUM_NONE) {
        pum_onnx_hide_behind(b, &attention, pum_spell_with(b, PUM_FN_SUB, counts, 1));
    }

    pum_id scores[ONNX_SCORES_COUNT], y = pum_onnx_attend(call, &attention, scores);
    int64_t stage = pum_onnx_int(call, "qk_matmul_output_mode", 0);
    if (!pum_onnx_require(call, stage >= 0 && stage < ONNX_SCORES_COUNT,
                          "qk_matmul_output_mode cannot be %" PRId64, stage))
        return;
    pum_onnx_result(call, pum_onnx_shape(call, QUERIES).rank == 4 ? y : pum_onnx_merge_heads(b, y));
    pum_onnx_output(call, 1, attention.keys, pum_onnx_type(call, KEYS));
    pum_onnx_output(call, 2, attention.values, pum_onnx_type(call, VALUES));
    pum_onnx_output(call, 3, scores[stage], pum_onnx_type(call, QUERIES));
}

// Rotary embeddings -------------------------------------------------------------------------------

pum_id pum_onnx_rotate(onnx_call *call, pum_id x, const pum_id angles[2], bool neighbours)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, x);
    int64_t half = pum_build_shape(b, angles[0]).dims[2], size = shape.dims[3];
    if (!pum_onnx_has_rank(call, angles[0], 3, 3, "the cosines") ||
        !pum_onnx_require(call, 2 * half <= size,
                          "heads of size %" PRId64 " do not have %" PRId64 " pairs", size, half))
        return x;

    static const float signs[] = {-1, 1};
    int pair_axis = neighbours ? 4 : 3;
    pum_id sign =
        pum_build_constant(b, PUM_FLOAT32, neighbours ? PUM_SHAPE(2) : PUM_SHAPE(2, 1), signs);
    pum_id cosines = pum_spell_unsqueeze(b, pum_spell_unsqueeze(b, angles[0], 1), pair_axis);
    pum_id sines = pum_spell_unsqueeze(b, pum_spell_unsqueeze(b, angles[1], 1), pair_axis);
    pum_shape split = PUM_SHAPE(shape.dims[0], shape.dims[1], shape.dims[2], half, half);
    split.dims[pair_axis] = 2;
    pum_id pairs = pum_build_reshape(b, pum_build_slice(b, x, 3, 0, 2 * half, 1), split);
    pum_id partners = multiply(b, pum_build_slice(b, pairs, pair_axis, 1, 2, -1), sign);
    pairs = multiply(b, pairs, cosines);
    pairs = add(b, pairs, multiply(b, partners, sines));

    shape.dims[3] = 2 * half;
    pum_id parts[2] = {pum_build_reshape(b, pairs, shape)};
    if (2 * half == size)
        return parts[0];
    parts[1] = pum_build_slice(b, x, 3, 2 * half, size - 2 * half, 1);
    return pum_build_concat(b, parts, 2, 3);
}

void pum_onnx_look_up_angles(onnx_call *call, int cosines, pum_id positions, pum_id angles[2])
{
    for (int i = 0; i < 2; i++) {
        pum_id table = pum_onnx_stored_input(call, cosines + i);
        angles[i] = pum_spell_widen(call->b, pum_spell_gather(call->b, table, positions, 0));
    }
}

// Turns input 0, whose heads may lie apart or together, by as many angles as the node asks for.
static void rotate_input(onnx_call *call, pum_id angles[2])
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int64_t half = pum_onnx_size(call, "rotary_embedding_dim", 0, 0) / 2;
    for (int i = 0; i < 2 && half > 0; i++)
        angles[i] = pum_build_slice(b, angles[i], 2, 0, half, 1);
    if (shape.rank != 4) {
        int64_t heads = pum_onnx_size(call, "num_heads", 0, 0);
        int64_t size = pum_max(2 * pum_build_shape(b, angles[0]).dims[2], 1);
        x = pum_onnx_split_heads(call, x, heads > 0 ? heads : shape.dims[2] / size);
    }
    x = pum_onnx_rotate(call, x, angles, pum_onnx_int(call, "interleaved", 0) != 0);
    pum_onnx_result(call, shape.rank == 4 ? x : pum_onnx_merge_heads(b, x));
}

static void emit_rotary(onnx_call *call)
{
    pum_id angles[2];
    if (pum_onnx_has_input(call, 3))
        pum_onnx_look_up_angles(call, 1, pum_onnx_input(call, 3), angles);
    else
        for (int i = 0; i < 2; i++)
            angles[i] = pum_onnx_input(call, 1 + i);
    rotate_input(call, angles);
}

// A single position is that of the first step.
static void emit_microsoft_rotary(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_onnx_refuse_if(call, pum_onnx_int(call, "is_packed_batching", 0) != 0, "packed batching");
    pum_onnx_refuse_if(call, pum_onnx_float(call, "scale", 1) != 1, "a scale other than 1");
    pum_shape shape = pum_onnx_shape(call, 0);
    pum_id positions = pum_onnx_input(call, 1), angles[2];
    if (count_of(b, positions) == 1)
        positions = add(b, pum_spell_iota(b, shape.dims[shape.rank == 4 ? 2 : 1], 1, 2), positions);
    pum_onnx_look_up_angles(call, 2, positions, angles);
    rotate_input(call, angles);
}

const onnx_op pum_onnx_attention_ops[] = {
    {"Attention", emit_attention, 3, 0,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
    {"RotaryEmbedding", emit_rotary, 3, 0, "interleaved num_heads rotary_embedding_dim"},
    {"com.microsoft.RotaryEmbedding", emit_microsoft_rotary, 4, 0,
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
    {0},
};
