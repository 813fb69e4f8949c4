#include "import/rank.h"

#include "import/spell.h"

pum_id pum_rank_keys(pum_builder *b, pum_id x)
{
    if (pum_spell_dtype(b, x) != PUM_FLOAT32)
        return pum_build_cast(b, x, PUM_INT32);
    pum_id bits = pum_build_unary(b, PUM_FN_BITCAST, x);
    pum_id negated =
        pum_build_binary(b, PUM_FN_SUB, pum_spell_scalar(b, PUM_INT32, INT32_MIN), bits);
    return pum_build_select(b, pum_spell_with(b, PUM_FN_LESS, bits, 0), negated, bits);
}

pum_id pum_rank_extreme(pum_builder *b, pum_id x, int axis, pum_reduction extreme, bool last)
{
    pum_shape shape = pum_build_shape(b, x);
    pum_id keys = pum_rank_keys(b, x), best = pum_build_reduce(b, keys, extreme, 1U << axis);
    pum_id is_best = pum_build_binary(b, PUM_FN_EQUAL, keys, best);
    pum_id positions = pum_spell_iota(b, shape.dims[axis], axis, shape.rank);
    positions = pum_spell_where(b, is_best, positions, last ? 0 : INT32_MAX);
    return pum_build_reduce(b, positions, last ? PUM_REDUCE_MAX : PUM_REDUCE_MIN, 1U << axis);
}

// Puts `entry` at the root of a heap whose least entry is there, and restores that order.
static void replace_least(int64_t *heap, int64_t count, int64_t entry)
{
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= entry)
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

// An entry is a key above its inverted position, so that of equal keys the earlier ranks higher.
static void rank_row(const int32_t *keys, int64_t count, int64_t k, int64_t *heap, int32_t *out)
{
    for (int64_t i = 0; i < k; i++)
        heap[i] = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        int64_t entry = keys[i] * (INT64_C(1) << 32) + (INT32_MAX - i);
        if (entry > heap[0])
            replace_least(heap, k, entry);
    }
    for (int64_t i = k - 1; i >= 0; i--) {
        out[i] = INT32_MAX - (int32_t)(heap[0] & INT32_MAX);
        replace_least(heap, i, heap[i]);
    }
}

// keys [rows, count] to the positions of the greatest, [rows, k].
static pum_status rank_rows(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const pum_tensor *keys = &call->inputs[0];
    int64_t count = keys->shape[1], k = call->outputs[0].shape[1];
    for (int64_t row = 0; row < keys->shape[0]; row++)
        rank_row((const int32_t *)keys->data + row * count, count, k, call->scratch,
                 (int32_t *)call->output_data[0] + row * k);
    return PUM_OK;
}

pum_id pum_rank_on_host(pum_builder *b, const char *type, pum_id keys, int axis, int64_t k)
{
    if (b->status != PUM_OK)
        return keys;
    int last = pum_build_shape(b, keys).rank - 1;
    keys = pum_spell_swap_axes(b, keys, axis, last);
    pum_shape shape = pum_build_shape(b, keys);
    shape.dims[last] = k;
    keys = pum_spell_matrix(b, keys, last);

    pum_host_attrs host = {type, rank_rows, .scratch_bytes = (size_t)k * sizeof(int64_t)};
    pum_shape rows = PUM_SHAPE(pum_build_shape(b, keys).dims[0], k);
    pum_id positions = pum_spell_on_host(b, host, &keys, 1, PUM_INT32, rows);
    return pum_spell_swap_axes(b, pum_build_reshape(b, positions, shape), axis, last);
}
