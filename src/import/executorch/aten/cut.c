// Ops that cut a tensor, join several or extend one.
#include "import/executorch/aten/aten.h"

// Slices ------------------------------------------------------------------------------------------

// `count` elements from a start that is known only at run time.
static aten_range moving_range(et_call *call, pum_id start, int64_t count, int64_t step,
                               int64_t extent)
{
    int64_t span = count > 0 ? (count - 1) * step + 1 : 0;
    if (pum_et_require(call, span <= extent,
                       "%" PRId64 " elements do not fit into an axis of extent %" PRId64, span,
                       extent))
        pum_et_limit(call, start, 0, extent - span,
                     "%" PRId64
                     " elements from there on must lie within an axis of extent %" PRId64,
                     span, extent);
    return (aten_range){0, count, step, start};
}

static int64_t clamped_end(int64_t position, int64_t extent)
{
    return pum_clamp(position < 0 ? position + extent : position, 0, extent);
}

aten_range pum_aten_range(et_call *call, int index, int64_t extent)
{
    int64_t step = pum_aten_int(call, index + 2, 1), span;
    if (!pum_et_require(call, step > 0, "its step cannot be %" PRId64, step))
        return (aten_range){.step = 1, .start = PUM_NONE};
    if (pum_aten_varies(call, index) && pum_aten_varies(call, index + 1)) {
        pum_id start = pum_et_tensor(call, index);
        if (pum_et_difference(call, pum_et_tensor(call, index + 1), start, &span))
            return moving_range(call, start, pum_div_up(pum_clamp(span, 0, PUM_MAX_ELEMENTS), step),
                                step, extent);
    }
    int64_t first = clamped_end(pum_aten_int(call, index, 0), extent);
    span = pum_max(clamped_end(pum_aten_int(call, index + 1, extent), extent) - first, 0);
    return (aten_range){first, pum_div_up(span, step), span > step ? step : 1, PUM_NONE};
}

aten_range pum_aten_position(et_call *call, pum_id position, int64_t extent)
{
    pum_builder *b = call->b;
    position =
        pum_build_reshape(b, pum_aten_checked_indices(call, position, extent), (pum_shape){0});
    const int32_t *known = pum_spell_known(b, position);
    return known ? (aten_range){*known, 1, 1, PUM_NONE} : (aten_range){0, 1, 1, position};
}

static pum_id cut(pum_builder *b, pum_id x, int axis, aten_range range)
{
    if (range.start == PUM_NONE)
        return pum_build_slice(b, x, axis, range.first, range.count, range.step);
    pum_id steps =
        pum_spell_with(b, PUM_FN_MUL, pum_spell_iota(b, range.count, 0, 1), (double)range.step);
    return pum_spell_take(b, x, add(b, steps, range.start), axis);
}

static void emit_slice(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    int axis = pum_aten_axis(call, 1, 0);
    pum_et_return(call, 0,
                  cut(call->b, x, axis, pum_aten_range(call, 2, extent_of(call->b, x, axis))));
}

static void emit_narrow(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    int axis = pum_aten_axis(call, 1, 0);
    int64_t extent = extent_of(call->b, x, axis);
    aten_range range = {0, pum_aten_int(call, 3, 0), 1, PUM_NONE};
    if (pum_aten_varies(call, 2))
        range = moving_range(call, pum_et_tensor(call, 2), range.count, 1, extent);
    else
        range.first = pum_aten_int(call, 2, 0);
    range.first += range.first < 0 ? extent : 0;
    pum_et_return(call, 0, cut(call->b, x, axis, range));
}

static void emit_select(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0), position = pum_et_tensor_as(call, 2, PUM_INT32);
    int axis = pum_aten_axis(call, 1, 0);
    x = cut(b, x, axis, pum_aten_position(call, position, extent_of(b, x, axis)));
    pum_et_return(call, 0, pum_spell_squeeze(b, x, 1U << axis));
}

// Parts -------------------------------------------------------------------------------------------

static void require_whole(et_call *call, int64_t total, int64_t extent)
{
    if (total != extent)
        pum_build_fail(call->b, PUM_BAD_INPUT,
                       "its %d parts have %" PRId64 " of the %" PRId64 " elements of the axis",
                       call->result_count, total, extent);
}

// The sizes are a list, or one number that the last part may fall short of.
static void emit_split(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0);
    int axis = pum_aten_axis(call, 2, 0);
    et_call sizes = pum_et_list(call, 1);
    bool listed = pum_et_kind(call, 1) == ET_LIST;
    int64_t extent = extent_of(b, x, axis), first = 0;
    for (int i = 0; i < call->result_count && b->status == PUM_OK; i++) {
        int64_t size = listed ? pum_aten_int(&sizes, i, -1)
                              : pum_min(pum_aten_int(call, 1, 0), extent - first);
        pum_et_return(call, i, pum_build_slice(b, x, axis, first, size, 1));
        first += size;
    }
    require_whole(call, first, extent);
}

static void emit_unbind(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0);
    int axis = pum_aten_axis(call, 1, 0);
    require_whole(call, call->result_count, extent_of(b, x, axis));
    for (int i = 0; i < call->result_count && b->status == PUM_OK; i++)
        pum_et_return(call, i,
                      pum_spell_squeeze(b, pum_build_slice(b, x, axis, i, 1, 1), 1U << axis));
}

// The variant tells whether the axis is a new one. If not, empty vectors are ignored, as in
// PyTorch.
static void emit_join(et_call *call)
{
    pum_builder *b = call->b;
    et_call list = pum_et_list(call, 0);
    pum_id *parts = pum_et_alloc(call, list.arg_count + 1, sizeof *parts);
    if (!parts)
        return;
    int count = 0, axis = 0;
    for (int i = 0; i < list.arg_count; i++) {
        pum_id part = pum_et_tensor_as(&list, i, call->results[0].dtype);
        if (!call->variant && rank_of(b, part) == 1 && count_of(b, part) == 0)
            continue;
        axis = pum_et_axis(call, pum_et_int(call, 1, 0), rank_of(b, part) + call->variant);
        parts[count++] = call->variant ? pum_spell_unsqueeze(b, part, axis) : part;
    }
    pum_et_return(call, 0,
                  count > 0 ? pum_build_concat(b, parts, count, axis)
                            : pum_spell_filled(b, PUM_FLOAT32, PUM_SHAPE(0), 0));
}

// Without axes it rolls the flat tensor.
static void emit_roll(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0);
    et_ints shifts = pum_et_ints(call, 1), axes = pum_et_ints(call, 2);
    if (!pum_et_require(call, shifts.count == pum_max(axes.count, 1),
                        "it has %d shifts for %d axes", shifts.count, axes.count))
        return;
    x = axes.count > 0 ? at_least_vector(b, x) : pum_spell_flat(b, x);
    for (int i = 0; i < shifts.count; i++) {
        int axis = axes.count > 0 ? pum_et_axis(call, axes.items[i], rank_of(b, x)) : 0;
        int64_t extent = extent_of(b, x, axis), period = pum_max(extent, 1);
        int64_t moved = (shifts.items[i] % period + period) % period;
        pum_id parts[2] = {pum_build_slice(b, x, axis, extent - moved, moved, 1)};
        parts[1] = pum_build_slice(b, x, axis, 0, extent - moved, 1);
        x = pum_build_concat(b, parts, 2, axis);
    }
    pum_et_return(call, 0, pum_build_reshape(b, x, pum_et_shape(call, 0)));
}

// Padding -----------------------------------------------------------------------------------------

// The variant is the border. The amounts go from the last axis backwards, and negative ones crop.
static void emit_pad(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_tensor(call, 0);
    et_call amounts = pum_et_list(call, 1);
    int rank = rank_of(b, x), count = amounts.arg_count / 2;
    if (!pum_et_require(call, amounts.arg_count % 2 == 0 && count <= rank,
                        "it has %d amounts for %d axes", amounts.arg_count, rank))
        return;
    pum_pad_attrs pad = {(pum_border)call->variant};
    int64_t before[PUM_MAX_RANK] = {0}, after[PUM_MAX_RANK] = {0};
    for (int i = 0, axis = rank - 1; i < count; i++, axis--) {
        before[axis] = pum_aten_int(&amounts, 2 * i, 0);
        after[axis] = pum_aten_int(&amounts, 2 * i + 1, 0);
        pad.before[axis] = pum_max(before[axis], 0);
        pad.after[axis] = pum_max(after[axis], 0);
    }
    pum_shape shape = pum_build_shape(b, x);
    pum_dtype dtype = pum_spell_dtype(b, x);
    x = pum_et_has(call, 2) ? pum_spell_pad_with(b, x, pad, pum_et_tensor_as(call, 2, dtype))
                            : pum_build_pad(b, x, &pad);
    for (int axis = 0; axis < rank; axis++)
        x = pum_build_slice(b, x, axis, pum_max(-before[axis], 0),
                            shape.dims[axis] + before[axis] + after[axis], 1);
    pum_et_return(call, 0, x);
}

const et_op pum_aten_cut_ops[] = {
    {"aten.slice", emit_slice, 1},
    {"aten.slice_copy", emit_slice, 1},
    {"aten.narrow_copy", emit_narrow, 4},
    {"aten.select", emit_select, 3},
    {"aten.select_copy", emit_select, 3},
    {"aten.split_copy", emit_split, 2},
    {"aten.split_with_sizes_copy", emit_split, 2},
    {"aten.unbind_copy", emit_unbind, 1},
    {"aten.cat", emit_join, 1, false},
    {"aten.stack", emit_join, 1, true},
    {"aten.roll", emit_roll, 2},
    {"aten.constant_pad_nd", emit_pad, 2, PUM_BORDER_CONSTANT},
    {"aten.reflection_pad1d", emit_pad, 2, PUM_BORDER_REFLECT},
    {"aten.reflection_pad2d", emit_pad, 2, PUM_BORDER_REFLECT},
    {"aten.reflection_pad3d", emit_pad, 2, PUM_BORDER_REFLECT},
    {"aten.replication_pad1d", emit_pad, 2, PUM_BORDER_EDGE},
    {"aten.replication_pad2d", emit_pad, 2, PUM_BORDER_EDGE},
    {"aten.replication_pad3d", emit_pad, 2, PUM_BORDER_EDGE},
    {0},
};
