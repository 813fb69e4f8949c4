// Ops that compare the elements along an axis, and say where they found what.
#include "import/executorch/aten/aten.h"

#include "import/rank.h"

// A GPU ranks by comparing all pairs, or else by taking out the greatest a few times. The rest is
// left to the CPU.
#define MOST_PAIRS (1 << 22)
#define MOST_ROUNDS 16

// Extremes ----------------------------------------------------------------------------------------

// The variant of these is the extreme. Without an axis, they go through the flat tensor.
static pum_id searched(et_call *call, int *axis)
{
    pum_id x = pum_et_tensor(call, 0);
    x = pum_spell_dtype(call->b, x) == PUM_BOOL ? pum_build_cast(call->b, x, PUM_INT32) : x;
    *axis = pum_aten_axis(call, 1, 0);
    return pum_et_has(call, 1) ? at_least_vector(call->b, x) : pum_spell_flat(call->b, x);
}

static void give_found(et_call *call, int index, pum_id found, int axis)
{
    pum_shape shape = pum_et_shape(call, 0);
    pum_axes axes = pum_et_has(call, 1) ? 1U << axis : axes_from(0, shape.rank);
    for (int other = 0; other < shape.rank; other++)
        shape.dims[other] = pum_axes_has(axes, other) ? 1 : shape.dims[other];
    found = pum_build_reshape(call->b, found, shape);
    pum_et_return(call, index,
                  pum_et_bool(call, 2, false) ? found : pum_spell_squeeze(call->b, found, axes));
}

static void give_position(et_call *call, int index, pum_id x, int axis)
{
    give_found(call, index, pum_rank_extreme(call->b, x, axis, (pum_reduction)call->variant, false),
               axis);
}

static void emit_arg_extreme(et_call *call)
{
    int axis;
    pum_id x = searched(call, &axis);
    give_position(call, 0, x, axis);
}

static void emit_extreme(et_call *call)
{
    int axis;
    pum_id x = searched(call, &axis);
    give_found(call, 0, pum_build_reduce(call->b, x, (pum_reduction)call->variant, 1U << axis),
               axis);
    if (pum_aten_wants(call, 1))
        give_position(call, 1, x, axis);
}

// Each round doubles how far back an element has looked. Of equal ones the later counts.
static void emit_running_extreme(et_call *call)
{
    pum_builder *b = call->b;
    int axis;
    pum_id x = searched(call, &axis), keys = pum_rank_keys(b, x);
    keys = call->variant == PUM_REDUCE_MAX ? keys : pum_spell_not(b, keys);
    pum_shape shape = pum_build_shape(b, x);
    int64_t extent = shape.dims[axis];
    pum_id positions = pum_build_broadcast(b, pum_spell_iota(b, extent, axis, shape.rank), shape);
    for (int64_t span = 1; span < extent; span *= 2) {
        pum_id back = pum_spell_with(b, PUM_FN_SUB, pum_spell_iota(b, extent, 0, 1), (double)span);
        pum_id earlier = pum_spell_take(b, keys, back, axis);
        pum_id wins = pum_build_binary(b, PUM_FN_LESS, keys, earlier);
        positions = pum_build_select(b, wins, pum_spell_take(b, positions, back, axis), positions);
        keys = pum_build_binary(b, PUM_FN_MAX, keys, earlier);
    }
    x = pum_spell_gather_elements(b, x, positions, axis);
    pum_et_return(call, 0, pum_build_reshape(b, x, pum_et_shape(call, 0)));
    pum_et_return(call, 1, pum_build_reshape(b, positions, pum_et_shape(call, 0)));
}

// Orders ------------------------------------------------------------------------------------------

// Sums over the axis after `axis`, which goes.
static pum_id total(pum_builder *b, pum_id x, int axis)
{
    x = pum_build_reduce(b, pum_build_cast(b, x, PUM_INT32), PUM_REDUCE_SUM, 2U << axis);
    return pum_spell_squeeze(b, x, 2U << axis);
}

// An element's place is the number of those that beat it.
static pum_id rank_by_pairs(pum_builder *b, pum_id keys, int axis, int64_t k)
{
    int64_t extent = extent_of(b, keys, axis);
    int rank = rank_of(b, keys) + 1;
    pum_id own = pum_spell_unsqueeze(b, keys, axis + 1), other = pum_spell_unsqueeze(b, keys, axis);
    pum_id others = pum_spell_iota(b, extent, axis + 1, rank);
    pum_id is_earlier =
        pum_build_binary(b, PUM_FN_LESS, others, pum_spell_iota(b, extent, axis, rank));
    pum_id beats =
        pum_build_binary(b, PUM_FN_AND, is_earlier, pum_build_binary(b, PUM_FN_EQUAL, own, other));
    beats = pum_build_binary(b, PUM_FN_OR, beats, pum_build_binary(b, PUM_FN_LESS, own, other));
    pum_id places = pum_spell_unsqueeze(b, total(b, beats, axis), axis);
    pum_id is_there = pum_build_binary(b, PUM_FN_EQUAL, places, pum_spell_iota(b, k, axis, rank));
    return total(b, pum_spell_where(b, is_there, others, 0), axis);
}

static pum_id rank_by_rounds(pum_builder *b, pum_id keys, int axis, int k)
{
    pum_id found[MOST_ROUNDS];
    pum_id positions = pum_spell_iota(b, extent_of(b, keys, axis), axis, rank_of(b, keys));
    keys = pum_spell_with(b, PUM_FN_MAX, keys, INT32_MIN + 1);
    for (int i = 0; i < k; i++) {
        found[i] = pum_rank_extreme(b, keys, axis, PUM_REDUCE_MAX, false);
        pum_id remains = pum_spell_not(b, pum_build_binary(b, PUM_FN_EQUAL, positions, found[i]));
        keys = pum_spell_where(b, remains, keys, INT32_MIN);
    }
    return pum_build_concat(b, found, k, axis);
}

static void give_ranking(et_call *call, int axis, int64_t k, bool descending)
{
    pum_builder *b = call->b;
    pum_id x = at_least_vector(b, pum_et_tensor(call, 0)), keys = pum_rank_keys(b, x), positions;
    int64_t extent = extent_of(b, x, axis);
    if (!pum_et_require(call, k >= 0 && k <= extent,
                        "cannot take %" PRId64 " of %" PRId64 " elements", k, extent))
        return;
    keys = descending ? keys : pum_spell_not(b, keys);
    if (count_of(b, x) * extent <= MOST_PAIRS)
        positions = rank_by_pairs(b, keys, axis, k);
    else if (k > 0 && k <= MOST_ROUNDS)
        positions = rank_by_rounds(b, keys, axis, (int)k);
    else
        positions = pum_rank_on_host(b, call->op->name, keys, axis, k);
    pum_shape shape =
        pum_et_shape(call, 0).rank > 0 ? pum_build_shape(b, positions) : (pum_shape){0};
    pum_et_return(call, 0,
                  pum_build_reshape(b, pum_spell_gather_elements(b, x, positions, axis), shape));
    pum_et_return(call, 1, pum_build_reshape(b, positions, shape));
}

static void emit_topk(et_call *call)
{
    int64_t k = pum_aten_int(call, 1, 1);
    int axis = pum_aten_axis(call, 2, -1);
    give_ranking(call, axis, k, pum_et_bool(call, 3, true));
}

// One overload has `stable` as its second argument. The order always is.
static void emit_sort(et_call *call)
{
    int dim = call->arg_count > 3 ? 2 : 1, axis = pum_aten_axis(call, dim, -1);
    pum_shape shape = pum_et_shape(call, 0);
    give_ranking(call, axis, shape.rank > 0 ? shape.dims[axis] : 1,
                 pum_et_bool(call, dim + 1, false));
}

// Counts the boundaries before each element.
static void emit_bucketize(et_call *call)
{
    pum_builder *b = call->b;
    pum_dtype common = pum_aten_common_dtype(call);
    pum_id x = pum_et_tensor_as(call, 0, common), boundaries = pum_et_tensor_as(call, 1, common);
    pum_function_id before = pum_et_bool(call, 3, false) ? PUM_FN_LESS_EQUAL : PUM_FN_LESS;
    pum_id column = pum_spell_matrix(b, x, rank_of(b, x));
    pum_id counts = total(b, pum_build_binary(b, before, pum_spell_flat(b, boundaries), column), 0);
    pum_et_return(call, 0, pum_build_reshape(b, counts, pum_build_shape(b, x)));
}

const et_op pum_aten_ranking_ops[] = {
    {"aten.argmin", emit_arg_extreme, 1, PUM_REDUCE_MIN},
    {"aten.argmax", emit_arg_extreme, 1, PUM_REDUCE_MAX},
    {"aten.min", emit_extreme, 1, PUM_REDUCE_MIN},
    {"aten.max", emit_extreme, 1, PUM_REDUCE_MAX},
    {"aten.cummin", emit_running_extreme, 2, PUM_REDUCE_MIN},
    {"aten.cummax", emit_running_extreme, 2, PUM_REDUCE_MAX},
    {"aten.topk", emit_topk, 2},
    {"aten.sort", emit_sort, 1},
    {"aten.bucketize", emit_bucketize, 2},
    {0},
};
