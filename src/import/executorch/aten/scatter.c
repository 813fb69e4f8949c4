// Ops that write into a tensor. Kernels only gather, so each element of the result looks up which
// update, if any, falls on it. A range of a tensor that is written in place, such as a cache of
// keys, is the exception: it becomes an update, which touches nothing else.
#include "import/executorch/aten/aten.h"

#include "import/scatter.h"

#include <math.h>
#include <string.h>

// Comparing every index with every position is left to the CPU beyond this many pairs.
#define MOST_PAIRS (1 << 24)

static pum_id new_values(et_call *call, int index)
{
    return pum_et_tensor_as(call, index, pum_et_dtype(call, 0));
}

// As a broadcast, but leading axes of extent 1 may be too many.
static pum_id stretch(pum_builder *b, pum_id x, pum_shape shape)
{
    x = pum_spell_squeeze(b, x, axes_from(0, (int)pum_max(rank_of(b, x) - shape.rank, 0)));
    return pum_build_broadcast(b, x, shape);
}

// Ranges ------------------------------------------------------------------------------------------

static pum_id splice(pum_builder *b, pum_id x, pum_id values, int axis, aten_range range)
{
    int64_t extent = extent_of(b, x, axis), end = range.first + range.count;
    if (range.start == PUM_NONE && range.step == 1) {
        pum_id parts[3] = {pum_build_slice(b, x, axis, 0, range.first, 1), values};
        parts[2] = pum_build_slice(b, x, axis, end, extent - end, 1);
        return pum_build_concat(b, parts, 3, axis);
    }
    pum_id offset =
        pum_spell_with(b, PUM_FN_SUB, pum_spell_iota(b, extent, 0, 1), (double)range.first);
    offset = range.start == PUM_NONE ? offset : subtract(b, offset, range.start);
    pum_id nearest = pum_spell_with(b, PUM_FN_DIV, offset, (double)range.step);
    nearest = pum_spell_clamp(b, nearest, 0, (double)range.count - 1);
    pum_id hit = pum_build_binary(
        b, PUM_FN_EQUAL, pum_spell_with(b, PUM_FN_MUL, nearest, (double)range.step), offset);
    hit = pum_aten_along(b, hit, axis, rank_of(b, x));
    return pum_build_select(b, hit, pum_spell_take(b, values, nearest, axis), x);
}

static void write_range(et_call *call, pum_id values, int axis, aten_range range)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    shape.dims[axis] = range.count;
    values = stretch(b, values, shape);
    bool updates = call->in_place && range.step == 1;
    if (updates)
        pum_et_update(call, 0, values, axis,
                      range.start != PUM_NONE
                          ? range.start
                          : pum_spell_scalar(b, PUM_INT32, (double)range.first));
    pum_id x = pum_et_tensor(call, 0);
    pum_et_return(call, 0, updates || range.count == 0 ? x : splice(b, x, values, axis, range));
}

static void emit_slice_scatter(et_call *call)
{
    int axis = pum_aten_axis(call, 2, 0);
    aten_range range = pum_aten_range(call, 3, pum_et_shape(call, 0).dims[axis]);
    write_range(call, new_values(call, 1), axis, range);
}

static void emit_select_scatter(et_call *call)
{
    int axis = pum_aten_axis(call, 2, 0);
    pum_id position = pum_et_tensor_as(call, 3, PUM_INT32);
    aten_range range = pum_aten_position(call, position, pum_et_shape(call, 0).dims[axis]);
    write_range(call, pum_spell_unsqueeze(call->b, new_values(call, 1), axis), axis, range);
}

// Any positions -----------------------------------------------------------------------------------

// Element i of `updates` along `axis` goes to element i of `rows` there. `rows` has the same shape,
// or is a vector along that axis. The other axes are no longer than those of the data.
typedef struct scattering {
    pum_id data, rows, updates;
    int axis;
    pum_merger how;
} scattering;

static pum_id scatter_flat(et_call *call, const scattering *s)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, s->data);
    pum_id rows = pum_build_broadcast(b, s->rows, pum_build_shape(b, s->updates));
    pum_id positions = pum_spell_positions(b, &shape, rows, s->axis);
    positions = pum_spell_flat(b, pum_scatter_mark_strays(b, positions, rows, shape.dims[s->axis]));
    pum_id data = pum_spell_matrix(b, s->data, shape.rank);
    pum_id updates = pum_spell_matrix(b, s->updates, shape.rank);
    const int32_t *known = s->how == PUM_MERGE_REPLACE ? pum_spell_known(b, positions) : NULL;
    data = known ? pum_scatter_to_known_rows(b, data, known, updates)
                 : pum_scatter_on_host(b, call->op->name, data, positions, updates, s->how);
    return pum_build_reshape(b, data, shape);
}

// Pads the other axes to the data's, with updates that go nowhere.
static void cover_data(pum_builder *b, scattering *s)
{
    pum_shape shape = pum_build_shape(b, s->data), own = pum_build_shape(b, s->updates);
    pum_pad_attrs pad = {PUM_BORDER_CONSTANT, -1};
    for (int axis = 0; axis < shape.rank; axis++)
        pad.after[axis] = axis == s->axis ? 0 : shape.dims[axis] - own.dims[axis];
    s->rows = pum_build_pad(b, s->rows, &pad);
    s->updates = pum_build_pad(b, s->updates, &pad);
}

// `hits` has an axis for the data's positions, and then one for the updates. The last of them wins.
static pum_id replace_hits(pum_builder *b, const scattering *s, pum_id hits)
{
    pum_axes updates = 2U << s->axis;
    int64_t count = extent_of(b, s->updates, s->axis);
    pum_id winner =
        pum_spell_where(b, hits, pum_spell_iota(b, count, s->axis + 1, rank_of(b, hits)), -1);
    winner = pum_spell_squeeze(b, pum_build_reduce(b, winner, PUM_REDUCE_MAX, updates), updates);
    pum_id picked = count_of(b, s->rows) == count
                        ? pum_spell_take(b, s->updates, pum_spell_flat(b, winner), s->axis)
                        : pum_spell_gather_elements(b, s->updates, winner, s->axis);
    return pum_build_select(b, pum_spell_exceeds(b, winner, -1), picked, s->data);
}

static pum_id merge_hits(pum_builder *b, const scattering *s, pum_id hits)
{
    static const struct {
        pum_reduction reduction;
        pum_function_id function;
        double neutral;
    } mergers[] = {
        [PUM_MERGE_ADD] = {PUM_REDUCE_SUM, PUM_FN_ADD, 0},
        [PUM_MERGE_MULTIPLY] = {PUM_REDUCE_PRODUCT, PUM_FN_MUL, 1},
        [PUM_MERGE_LARGER] = {PUM_REDUCE_MAX, PUM_FN_MAX, -INFINITY},
        [PUM_MERGE_SMALLER] = {PUM_REDUCE_MIN, PUM_FN_MIN, INFINITY},
    };
    pum_axes updates = 2U << s->axis;
    pum_id terms = pum_spell_where(b, hits, pum_spell_unsqueeze(b, s->updates, s->axis),
                                   mergers[s->how].neutral);
    terms = pum_spell_squeeze(b, pum_build_reduce(b, terms, mergers[s->how].reduction, updates),
                              updates);
    return pum_build_binary(b, mergers[s->how].function, s->data, terms);
}

static pum_id scatter(et_call *call, scattering s)
{
    pum_builder *b = call->b;
    if (count_of(b, s.updates) == 0 || b->status != PUM_OK)
        return s.data;
    if (pum_spell_dtype(b, s.data) == PUM_BOOL) {
        s.data = pum_build_cast(b, s.data, PUM_INT32);
        s.updates = pum_build_cast(b, s.updates, PUM_INT32);
    }
    int64_t extent = extent_of(b, s.data, s.axis), count = extent_of(b, s.updates, s.axis);
    bool by_rows = s.how == PUM_MERGE_REPLACE && count_of(b, s.rows) == count;
    if (count * (by_rows ? extent : count_of(b, s.data)) > MOST_PAIRS)
        return scatter_flat(call, &s);

    cover_data(b, &s);
    pum_id positions = pum_spell_iota(b, extent, s.axis, rank_of(b, s.data) + 1);
    pum_id hits =
        pum_build_binary(b, PUM_FN_EQUAL, pum_spell_unsqueeze(b, s.rows, s.axis), positions);
    return (s.how == PUM_MERGE_REPLACE ? replace_hits : merge_hits)(b, &s, hits);
}

static pum_merger merger_of(et_call *call)
{
    static const struct {
        const char *name;
        pum_merger how;
    } names[] = {
        {"add", PUM_MERGE_ADD},       {"sum", PUM_MERGE_ADD},     {"multiply", PUM_MERGE_MULTIPLY},
        {"prod", PUM_MERGE_MULTIPLY}, {"amax", PUM_MERGE_LARGER}, {"amin", PUM_MERGE_SMALLER},
    };
    const char *name = pum_et_string(call, 4, NULL);
    for (size_t i = 0; name && i < PUM_COUNT_OF(names) && pum_et_bool(call, 5, true); i++)
        if (strcmp(name, names[i].name) == 0)
            return names[i].how;
    if (name)
        pum_build_fail(
            call->b, PUM_UNSUPPORTED,
            "Pumice scatters sums, products, maxima and minima, and only with include_self");
    return (pum_merger)call->variant;
}

static void emit_scatter(et_call *call)
{
    pum_builder *b = call->b;
    scattering s = {at_least_vector(b, pum_et_tensor(call, 0)), .axis = pum_aten_axis(call, 1, 0)};
    s.how = merger_of(call);
    s.rows = pum_aten_checked_indices(call, pum_et_tensor(call, 2), extent_of(b, s.data, s.axis));
    s.rows = at_least_vector(b, s.rows);
    s.updates = new_values(call, 3);
    pum_shape shape = pum_build_shape(b, s.rows);
    if (!pum_et_require(call, shape.rank == rank_of(b, s.data),
                        "the indices have %d axes, and the data %d", shape.rank,
                        rank_of(b, s.data)))
        return;
    for (int axis = 0; axis < rank_of(b, s.updates); axis++)
        s.updates = pum_build_slice(b, s.updates, axis, 0, shape.dims[axis], 1);
    s.updates = pum_build_broadcast(b, s.updates, shape);
    pum_aten_return(call, pum_build_reshape(b, scatter(call, s), pum_et_shape(call, 0)));
}

// Masks and lists of indices ----------------------------------------------------------------------

// The running count of the mask tells each element which value is its own.
static void emit_masked_scatter(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_tensor(call, 0), values = pum_spell_flat(b, new_values(call, 2));
    pum_shape shape = pum_build_shape(b, x);
    pum_id mask = pum_build_broadcast(b, pum_et_tensor_as(call, 1, PUM_BOOL), shape);
    if (count_of(b, values) > 0) {
        pum_id counts = pum_build_cast(b, pum_spell_flat(b, mask), PUM_INT32);
        counts = pum_build_node(b, PUM_OP_SCAN, &counts, 1, &(pum_attrs){.axis = 0});
        values = pum_spell_take(b, values, pum_spell_with(b, PUM_FN_SUB, counts, 1), 0);
        x = pum_build_select(b, mask, pum_build_reshape(b, values, shape), x);
    }
    pum_et_return(call, 0, x);
}

// One value wherever a mask of the axes from `axis` on holds. It need not be read for that.
static bool put_by_mask(et_call *call, pum_id mask, int axis)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_tensor(call, 0), value = new_values(call, 2);
    if (count_of(b, value) != 1)
        return false;
    for (int rank = rank_of(b, mask); axis + rank < rank_of(b, x); rank++)
        mask = pum_spell_unsqueeze(b, mask, rank);
    pum_et_return(call, 0,
                  pum_build_select(b, mask, pum_build_reshape(b, value, (pum_shape){0}), x));
    return true;
}

// Indices that count up are a range, as those of new tokens in a cache.
static bool put_by_range(et_call *call, pum_id indices, int axis)
{
    pum_builder *b = call->b;
    int64_t count = count_of(b, indices), extent = pum_et_shape(call, 0).dims[axis];
    if (rank_of(b, indices) != 1 || count == 0)
        return false;
    aten_range range = {0, count, 1, PUM_NONE};
    if (count == 1) {
        range = pum_aten_position(call, indices, extent);
    } else {
        range.start = pum_et_range_start(call, indices);
        const int32_t *known = range.start == PUM_NONE ? NULL : pum_spell_known(b, range.start);
        if (range.start == PUM_NONE || (known && *known < 0))
            return false;
        pum_et_limit(call, range.start, 0, extent - count,
                     "this run writes %" PRId64
                     " elements from there on, into an axis of extent %" PRId64,
                     count, extent);
    }
    write_range(call, new_values(call, 2), axis, range);
    return true;
}

// Where only one axis is indexed, there may be a cheaper way.
static bool put_simply(et_call *call)
{
    et_call list = pum_et_list(call, 1);
    int axis = 0, count = 0;
    for (int i = 0; i < list.arg_count; i++) {
        count += pum_et_has(&list, i);
        axis = pum_et_has(&list, i) ? i : axis;
    }
    if (count != 1 || axis >= pum_et_shape(call, 0).rank || pum_et_dtype(&list, axis) == PUM_UINT8)
        return false;
    bool is_mask = pum_et_dtype(&list, axis) == PUM_BOOL;
    return (is_mask ? put_by_mask : put_by_range)(call, pum_et_tensor(&list, axis), axis);
}

static void emit_index_put(et_call *call)
{
    pum_builder *b = call->b;
    bool accumulates = pum_et_bool(call, 3, false);
    if (!accumulates && put_simply(call))
        return;
    aten_selection selected = pum_aten_select(call, pum_et_tensor(call, 0));
    pum_shape shape = pum_build_shape(b, selected.data);
    shape.dims[selected.axis] = count_of(b, selected.rows);
    scattering s = {selected.data, .axis = selected.axis,
                    .how = accumulates ? PUM_MERGE_ADD : PUM_MERGE_REPLACE};
    s.rows = pum_aten_along(b, selected.rows, s.axis, shape.rank);
    // The values have the shape of what the indices would read.
    pum_shape read = pum_build_shape(b, pum_spell_take(b, selected.data, selected.rows, s.axis));
    s.updates = pum_build_reshape(b, stretch(b, new_values(call, 2), read), shape);

    int back[PUM_MAX_RANK] = {0};
    for (int axis = 0; axis < selected.shape.rank; axis++)
        back[selected.order[axis]] = axis;
    pum_id x = pum_build_reshape(b, scatter(call, s), selected.shape);
    pum_aten_return(call, pum_build_permute(b, x, back));
}

const et_op pum_aten_scatter_ops[] = {
    {"aten.slice_scatter", emit_slice_scatter, 2},
    {"aten.select_scatter", emit_select_scatter, 4},
    {"aten.scatter", emit_scatter, 4, PUM_MERGE_REPLACE},
    {"aten.scatter_add", emit_scatter, 4, PUM_MERGE_ADD},
    {"aten.scatter_reduce", emit_scatter, 5},
    {"aten.masked_scatter", emit_masked_scatter, 3},
    {"aten.index_put", emit_index_put, 3},
    {0},
};
