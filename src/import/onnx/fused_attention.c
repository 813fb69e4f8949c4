// The three forms of attention that ONNX Runtime's tools write.
#include "import/onnx/attention.h"

#include <math.h>

static void refuse_inputs_from(onnx_call *call, int first)
{
    for (int i = first; i < call->input_count; i++)
        if (pum_onnx_has_input(call, i))
            pum_build_fail(call->b, PUM_UNSUPPORTED, "input %d is not supported", i);
}

static pum_id optional_bias(onnx_call *call, int index)
{
    return pum_onnx_has_input(call, index) ? pum_onnx_input(call, index)
                                           : pum_build_scalar(call->b, 0);
}

// The queries, keys or values, `which` being 0 to 2, from where the three lie side by side.
static pum_id share_of(pum_builder *b, pum_id packed, const int64_t sizes[3], int which)
{
    int64_t start = (which > 0 ? sizes[0] : 0) + (which > 1 ? sizes[1] : 0);
    return pum_build_slice(b, packed, pum_build_shape(b, packed).rank - 1, start, sizes[which], 1);
}

// Attention and MultiHeadAttention ----------------------------------------------------------------

// The keys that a mask keeps. As a vector it has the end of each sequence, and then perhaps the
// starts; otherwise it has a number for each key, or for each query and key.
static pum_id kept_keys(onnx_call *call, const onnx_attention *attention, pum_id mask)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, mask);
    int64_t batch = pum_build_shape(b, attention->queries).dims[0];
    if (shape.rank == 2 || shape.rank == 3) {
        mask = pum_spell_unsqueeze(b, shape.rank == 2 ? pum_spell_unsqueeze(b, mask, 1) : mask, 1);
        return pum_spell_not(b, pum_spell_with(b, PUM_FN_LESS_EQUAL, mask, 0));
    }
    if (shape.rank != 1 || (shape.dims[0] != batch && shape.dims[0] != 2 * batch))
        return pum_build_fail(b, PUM_UNSUPPORTED, "a mask of shape %s is not supported",
                              pum_shape_format(&shape).text);
    mask = pum_build_reshape(b, mask, PUM_SHAPE(shape.dims[0], 1, 1, 1));
    pum_id keys = pum_onnx_key_positions(b, attention);
    pum_id kept = pum_build_binary(b, PUM_FN_LESS, keys, pum_build_slice(b, mask, 0, 0, batch, 1));
    if (shape.dims[0] == batch)
        return kept;
    pum_id starts = pum_build_slice(b, mask, 0, batch, batch, 1);
    return pum_build_binary(b, PUM_FN_AND, kept,
                            pum_build_binary(b, PUM_FN_LESS_EQUAL, starts, keys));
}

// Applies the masks and gives the first output. The queries go with the last of the keys.
static void attend_masked(onnx_call *call, onnx_attention *attention, int mask, int bias)
{
    pum_builder *b = call->b;
    attention->scale = pum_onnx_float(call, "scale", 0);
    attention->bias = optional_bias(call, bias);
    if (pum_onnx_has_input(call, mask)) {
        pum_id kept = kept_keys(call, attention, pum_onnx_input(call, mask));
        pum_id penalty = pum_spell_where(b, kept, pum_build_scalar(b, 0),
                                         pum_onnx_float(call, "mask_filter_value", -10000));
        attention->bias = add(b, attention->bias, penalty);
    }
    if (pum_onnx_int(call, "unidirectional", 0) != 0) {
        int64_t past = pum_build_shape(b, attention->keys).dims[2] -
                       pum_build_shape(b, attention->queries).dims[2];
        pum_id offset = pum_spell_scalar(b, PUM_INT32, (double)pum_max(past, 0));
        pum_onnx_hide_behind(b, attention, pum_onnx_query_positions(b, attention, offset));
    }
    pum_onnx_result(call, pum_onnx_merge_heads(b, pum_onnx_attend(call, attention, NULL)));
}

// It projects its input itself. The past and the present hold keys and values along a first axis.
static void emit_self_attention(onnx_call *call)
{
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS, UNSUPPORTED };
    pum_builder *b = call->b;
    refuse_inputs_from(call, UNSUPPORTED);
    pum_onnx_refuse_if(call, pum_onnx_int(call, "do_rotary", 0) != 0, "do_rotary");
    pum_onnx_refuse_if(call, pum_onnx_int(call, "past_present_share_buffer", 0) != 0,
                       "past_present_share_buffer");
    int64_t third = pum_onnx_shape(call, WEIGHTS).dims[1] / 3, sizes[] = {third, third, third};
    if (!pum_onnx_sizes(call, pum_onnx_ints(call, "qkv_hidden_sizes"), "qkv_hidden_sizes", 3, 1,
                        sizes))
        return;
    pum_id packed = pum_onnx_input(call, INPUT), parts[3];
    packed = pum_build_matmul(b, packed, pum_onnx_stored_input(call, WEIGHTS), false);
    packed = pum_onnx_apply(call, PUM_FN_ADD, packed, BIAS);
    for (int i = 0; i < 3; i++)
        parts[i] = pum_onnx_split_heads(call, share_of(b, packed, sizes, i),
                                        pum_onnx_size(call, "num_heads", 0, 1));

    for (int i = 1; i < 3 && pum_onnx_has_input(call, PAST); i++) {
        pum_id past = pum_build_slice(b, pum_onnx_input(call, PAST), 0, i - 1, 1, 1);
        parts[i] = pum_build_concat(b, (pum_id[]){pum_spell_squeeze(b, past, 1), parts[i]}, 2, 2);
    }
    attend_masked(call, &(onnx_attention){parts[0], parts[1], parts[2]}, MASK, SCORE_BIAS);
    if (!pum_onnx_wants_output(call, 1))
        return;
    for (int i = 1; i < 3; i++)
        parts[i] = pum_spell_unsqueeze(b, parts[i], 0);
    pum_onnx_output(call, 1, pum_build_concat(b, parts + 1, 2, 0), pum_onnx_type(call, INPUT));
}

// The queries, keys or values of MultiHeadAttention. An input of five axes, [batch, steps, heads,
// parts, size], also holds those that follow it.
static pum_id own_or_packed(onnx_call *call, int which)
{
    int source = which;
    while (source > 0 && !pum_onnx_has_input(call, source))
        source--;
    pum_id x = pum_onnx_input(call, source);
    pum_shape shape = pum_build_shape(call->b, x);
    if (source == which && shape.rank != 5)
        return x;
    pum_onnx_has_rank(call, x, 5, 5, "a packed input");
    return pum_build_reshape(
        call->b, pum_build_slice(call->b, x, 3, which - source, 1, 1),
        PUM_SHAPE(shape.dims[0], shape.dims[1], shape.dims[2] * shape.dims[4]));
}

// Keys and values whose heads lie apart have their bias already.
static void emit_multi_head(onnx_call *call)
{
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES, UNSUPPORTED };
    pum_builder *b = call->b;
    refuse_inputs_from(call, UNSUPPORTED);
    pum_onnx_refuse_if(call, pum_onnx_wants_output(call, 3), "the output qk");
    int64_t heads = pum_onnx_size(call, "num_heads", 0, 1), start = 0;
    pum_id parts[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = own_or_packed(call, i);
        pum_shape shape = pum_build_shape(b, parts[i]);
        if (shape.rank == 4 && i > 0)
            continue;
        if (pum_onnx_has_input(call, BIAS))
            parts[i] =
                add(b, parts[i],
                    pum_build_slice(b, pum_onnx_input(call, BIAS), 0, start, shape.dims[2], 1));
        parts[i] = pum_onnx_split_heads(call, parts[i], heads);
        start += shape.dims[2];
    }
    for (int i = 1; i < 3; i++) {
        parts[i] = pum_onnx_after_past(call, PAST_KEYS + i - 1, parts[i]);
        pum_onnx_output(call, i, parts[i], pum_onnx_type(call, 0));
    }
    attend_masked(call, &(onnx_attention){parts[0], parts[1], parts[2]}, MASK, SCORE_BIAS);
}

// GroupQueryAttention -----------------------------------------------------------------------------

enum {
    GROUPED_PAST = 3,  // Keys, then values.
    GROUPED_LAST = 5,  // The position of the last step of each sequence.
    GROUPED_TOTAL,
    GROUPED_COSINES,
    GROUPED_POSITIONS = GROUPED_COSINES + 2,
    GROUPED_BIAS,
    GROUPED_UNSUPPORTED,
};

// A cache of `length` steps, in which each sequence has its first `kept` steps of the past, then
// the fresh ones, then zeros. `kept` is [batch, 1].
static pum_id write_cache(onnx_call *call, int past, pum_id fresh, pum_id kept, int64_t length)
{
    pum_builder *b = call->b;
    pum_id all = pum_onnx_after_past(call, past, fresh);
    pum_shape shape = pum_build_shape(b, all);
    int64_t batch = shape.dims[0], steps = pum_build_shape(b, fresh).dims[2];
    pum_id step = pum_spell_iota(b, length, 1, 2), fresh_step = subtract(b, step, kept);
    pum_id is_past = pum_spell_with(b, PUM_FN_LESS, fresh_step, 0);
    pum_id rows = pum_spell_with(b, PUM_FN_ADD, fresh_step, (double)(shape.dims[2] - steps));
    rows = pum_build_select(b, is_past, step, rows);
    rows =
        add(b, rows,
            pum_spell_with(b, PUM_FN_MUL, pum_spell_iota(b, batch, 0, 2), (double)shape.dims[2]));

    all = pum_build_reshape(b, pum_spell_swap_axes(b, all, 0, 1),
                            PUM_SHAPE(shape.dims[1], batch * shape.dims[2], shape.dims[3]));
    all = pum_spell_take(b, all, rows, 1);
    pum_id is_used = pum_spell_with(b, PUM_FN_LESS, fresh_step, (double)steps);
    return pum_spell_swap_axes(b, pum_spell_where(b, pum_spell_unsqueeze(b, is_used, 2), all, 0), 0,
                               1);
}

// The queries, keys and values with their heads apart. Without keys, the first input has all three.
static void read_groups(onnx_call *call, pum_id parts[3])
{
    int64_t heads[3] = {pum_onnx_size(call, "num_heads", 0, 1)}, sizes[3];
    heads[1] = heads[2] = pum_onnx_size(call, "kv_num_heads", 0, 1);
    for (int i = 0; i < 3; i++) {
        sizes[i] = pum_onnx_shape(call, 0).dims[2] / (heads[0] + 2 * heads[1]) * heads[i];
        pum_id x = pum_onnx_has_input(call, 1)
                       ? pum_onnx_input(call, i)
                       : share_of(call->b, pum_onnx_input(call, 0), sizes, i);
        parts[i] = pum_onnx_split_heads(call, x, heads[i]);
    }
}

static void rotate_groups(onnx_call *call, pum_id parts[3], pum_id kept, bool is_prompt)
{
    pum_builder *b = call->b;
    pum_id step = pum_spell_iota(b, pum_build_shape(b, parts[0]).dims[2], 1, 2), angles[2];
    bool is_given = pum_onnx_has_input(call, GROUPED_POSITIONS);
    pum_id positions = is_given ? pum_onnx_input(call, GROUPED_POSITIONS) : add(b, step, kept);
    if (is_given && is_prompt)
        positions = add(b, step, pum_build_slice(b, pum_spell_flat(b, positions), 0, 0, 1, 1));
    pum_onnx_look_up_angles(call, GROUPED_COSINES, positions, angles);
    for (int i = 0; i < 2; i++)
        parts[i] = pum_onnx_rotate(call, parts[i], angles,
                                   pum_onnx_int(call, "rotary_interleaved", 0) != 0);
}

// Each query sees the keys up to its own, or only a window of them that ends there.
static void mask_groups(onnx_call *call, onnx_attention *attention, pum_id kept, int64_t total)
{
    pum_builder *b = call->b;
    pum_id keys = pum_onnx_key_positions(b, attention);
    attention->bias = optional_bias(call, GROUPED_BIAS);
    if (pum_onnx_has_input(call, GROUPED_BIAS))
        attention->bias = pum_build_pad(b, attention->bias,
                                        &(pum_pad_attrs){.after[3] = count_of(b, keys) - total});
    kept = pum_spell_unsqueeze(b, pum_spell_unsqueeze(b, kept, 1), 1);
    pum_id own = pum_onnx_query_positions(b, attention, kept);
    pum_onnx_hide_behind(b, attention, own);
    int64_t window = pum_onnx_int(call, "local_window_size", -1);
    if (window > 0) {
        pum_id is_near = pum_spell_with(b, PUM_FN_LESS, subtract(b, own, keys), (double)window);
        attention->bias = pum_spell_where(b, is_near, attention->bias, -INFINITY);
    }
}

// The caches may be longer than the sequences, whose lengths come as data. A prompt, which has as
// many steps as the total, starts them afresh and may be padded at its end.
static void emit_grouped(onnx_call *call)
{
    pum_builder *b = call->b;
    refuse_inputs_from(call, GROUPED_UNSUPPORTED);
    pum_onnx_refuse_if(call, pum_onnx_int(call, "smooth_softmax", 0) == 1, "smooth_softmax");
    pum_onnx_refuse_if(call, pum_onnx_wants_output(call, 3), "the output output_qk");
    pum_id parts[3], last = pum_onnx_input(call, GROUPED_LAST);
    read_groups(call, parts);
    pum_shape shape = pum_build_shape(b, parts[0]);
    double given;
    if (!pum_onnx_number(call, GROUPED_TOTAL, 0, &given) ||
        !pum_onnx_require(call, given >= (double)shape.dims[2] && given <= INT32_MAX,
                          "%" PRId64 " steps do not suit a total length of %g", shape.dims[2],
                          given))
        return;
    int64_t total = (int64_t)given, length = total;
    if (pum_onnx_has_input(call, GROUPED_PAST))
        length = pum_max(total, pum_onnx_shape(call, GROUPED_PAST).dims[2]);

    pum_id kept = pum_build_reshape(b, last, PUM_SHAPE(shape.dims[0], 1));
    kept = pum_spell_with(b, PUM_FN_SUB, kept, (double)shape.dims[2] - 1);
    kept = pum_spell_with(b, PUM_FN_MAX, kept, 0);
    if (pum_onnx_int(call, "do_rotary", 0) != 0)
        rotate_groups(call, parts, kept, total == shape.dims[2]);
    for (int i = 1; i < 3; i++) {
        parts[i] = write_cache(call, GROUPED_PAST + i - 1, parts[i], kept, length);
        pum_onnx_output(call, i, parts[i], pum_onnx_type(call, 0));
    }
    onnx_attention attention = {parts[0],
                                parts[1],
                                parts[2],
                                .scale = pum_onnx_float(call, "scale", 0),
                                .cap = pum_onnx_float(call, "softcap", 0),
                                .cap_first = true};
    mask_groups(call, &attention, kept, total);
    pum_onnx_result(call, pum_onnx_merge_heads(b, pum_onnx_attend(call, &attention, NULL)));
}

#define MASKED_ATTRIBUTES "mask_filter_value num_heads scale unidirectional"

const onnx_op pum_onnx_fused_attention_ops[] = {
    {"com.microsoft.Attention", emit_self_attention, 2, 0,
     MASKED_ATTRIBUTES
     " do_rotary past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim"},
    {"com.microsoft.MultiHeadAttention", emit_multi_head, 1, 0, MASKED_ATTRIBUTES},
    {"com.microsoft.GroupQueryAttention", emit_grouped, 1, 0,
     "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale smooth_softmax "
     "softcap"},
    {0},
};
