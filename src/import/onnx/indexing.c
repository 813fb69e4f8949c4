// Gathers and scatters. Each works out the rows that its indices mean, with the data seen as a
// matrix. A scatter to known rows is then a gather from the updates; any other runs on the CPU.
#include "import/onnx/spell.h"

#include "import/scatter.h"

#include <string.h>

// The rows that the coordinates along the last axis of input 1 mean. Its first `batch` axes go with
// those of the data. Gives in `axes` how many axes of the data make the rows.
static pum_id rows_of_coordinates(onnx_call *call, int64_t batch, int *axes)
{
    pum_builder *b = call->b;
    pum_id indices = pum_onnx_input(call, 1);
    pum_shape data = pum_onnx_shape(call, 0), own = pum_build_shape(b, indices);
    int last = own.rank - 1;
    bool fits = batch >= 0 && batch <= last && batch + own.dims[last] <= data.rank;
    for (int axis = 0; fits && axis < batch; axis++)
        fits = own.dims[axis] == data.dims[axis];
    *axes = fits ? (int)(batch + own.dims[last]) : 0;
    if (!fits)
        return pum_build_fail(b, PUM_BAD_INPUT, "indices of shape %s do not suit data of shape %s",
                              pum_shape_format(&own).text, pum_shape_format(&data).text);

    pum_id rows = pum_spell_scalar(b, PUM_INT32, 0);
    for (int axis = 0; axis < *axes; axis++) {
        pum_id index = axis < batch ? pum_spell_iota(b, own.dims[axis], axis, own.rank)
                                    : pum_build_slice(b, indices, last, axis - batch, 1, 1);
        rows = pum_spell_with(b, PUM_FN_MUL, rows, (double)data.dims[axis]);
        rows =
            pum_build_binary(b, PUM_FN_ADD, rows, pum_spell_from_front(b, index, data.dims[axis]));
        // A row that is already negative stays so.
        rows = pum_scatter_mark_strays(b, rows, index, data.dims[axis]);
    }
    own.dims[last] = 1;
    return pum_spell_squeeze(b, pum_build_broadcast(b, rows, own), 1U << last);
}

// The shape of `rows`, followed by the axes of `data` from `first` on.
static bool shape_of_rows(onnx_call *call, pum_id rows, const pum_shape *data, int first,
                          pum_shape *out)
{
    pum_shape own = pum_build_shape(call->b, rows);
    int64_t dims[2 * PUM_MAX_RANK];
    memcpy(dims, own.dims, sizeof own.dims);
    for (int axis = first; axis < data->rank; axis++)
        dims[own.rank + axis - first] = data->dims[axis];
    return pum_onnx_shape_of(call, (onnx_ints){dims, own.rank + data->rank - first}, out);
}

// Gathers -----------------------------------------------------------------------------------------

static void emit_gather(onnx_call *call)
{
    pum_builder *b = call->b;
    int axis = pum_onnx_axis_attribute(call, 0);
    pum_id x = pum_onnx_stored_input(call, 0), indices = pum_onnx_input(call, 1);
    if (pum_build_shape(b, indices).rank > 0 || pum_spell_dtype(b, indices) != PUM_INT32 ||
        !pum_spell_known(b, indices)) {
        pum_onnx_result(call, pum_spell_gather(b, x, indices, axis));
        return;
    }
    // One known index is a view, which costs nothing.
    indices = pum_spell_from_front(b, indices, pum_build_shape(b, x).dims[axis]);
    const int32_t *index = pum_spell_known(b, indices);
    if (index)
        pum_onnx_result(
            call, pum_spell_squeeze(b, pum_build_slice(b, x, axis, *index, 1, 1), 1U << axis));
}

static void emit_gather_elements(onnx_call *call)
{
    pum_id x = pum_onnx_stored_input(call, 0), indices = pum_onnx_input(call, 1);
    pum_onnx_result(
        call, pum_spell_gather_elements(call->b, x, indices, pum_onnx_axis_attribute(call, 0)));
}

static void emit_gather_nd(onnx_call *call)
{
    pum_builder *b = call->b;
    int axes;
    pum_id rows = rows_of_coordinates(call, pum_onnx_int(call, "batch_dims", 0), &axes);
    pum_shape data = pum_onnx_shape(call, 0), shape;
    if (!shape_of_rows(call, rows, &data, axes, &shape))
        return;
    pum_id x = pum_spell_matrix(b, pum_onnx_stored_input(call, 0), axes);
    pum_onnx_result(call, pum_build_reshape(b, pum_spell_gather(b, x, rows, 0), shape));
}

// Input `index` as a vector along `axis` of the data.
static pum_id vector_along(onnx_call *call, int index, int axis)
{
    pum_shape shape = pum_onnx_shape(call, 0);
    for (int other = 0; other < shape.rank; other++)
        shape.dims[other] = other == axis ? shape.dims[other] : 1;
    return pum_build_reshape(call->b, pum_onnx_input(call, index), shape);
}

static void emit_reverse_sequence(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_onnx_shape(call, 0);
    int time = pum_onnx_axis(call, pum_onnx_int(call, "time_axis", 0), shape.rank);
    int batch = pum_onnx_axis(call, pum_onnx_int(call, "batch_axis", 1), shape.rank);
    if (!pum_onnx_require(call, time != batch, "time and batch are both axis %d", time))
        return;
    pum_id step = pum_spell_iota(b, shape.dims[time], time, shape.rank);
    pum_id last = pum_spell_with(b, PUM_FN_SUB, vector_along(call, 1, batch), 1);
    pum_id within = pum_build_binary(b, PUM_FN_LESS_EQUAL, step, last);
    pum_id source = pum_build_select(b, within, pum_build_binary(b, PUM_FN_SUB, last, step), step);
    source = pum_build_broadcast(b, source, shape);
    pum_onnx_result(call,
                    pum_spell_gather_elements(b, pum_onnx_stored_input(call, 0), source, time));
}

// Scatters ----------------------------------------------------------------------------------------

#define MERGERS "none add mul max min"  // In the order of pum_merger.

// The first `axes` axes of the data make its rows.
static void scatter(onnx_call *call, pum_id rows, int axes)
{
    pum_builder *b = call->b;
    pum_merger how = (pum_merger)pum_onnx_choice(call, "reduction", MERGERS);
    pum_shape shape = pum_onnx_shape(call, 0), given = pum_onnx_shape(call, 2), wanted;
    if (!shape_of_rows(call, rows, &shape, axes, &wanted) ||
        !pum_onnx_require(call, pum_shape_equal(&given, &wanted),
                          "the updates have shape %s, not %s", pum_shape_format(&given).text,
                          pum_shape_format(&wanted).text))
        return;
    pum_id data = pum_spell_matrix(b, pum_onnx_input(call, 0), axes);
    pum_id updates = pum_spell_matrix(b, pum_onnx_input(call, 2), pum_build_shape(b, rows).rank);
    rows = pum_spell_flat(b, rows);
    if (pum_shape_count(&given) > 0 && how == PUM_MERGE_REPLACE && pum_spell_known(b, rows))
        data = pum_scatter_to_known_rows(b, data, pum_spell_known(b, rows), updates);
    else if (pum_shape_count(&given) > 0)
        data = pum_onnx_wrap(call, pum_scatter_on_host(b, call->type, data, rows, updates, how));
    pum_onnx_result(call, pum_build_reshape(b, data, shape));
}

static void emit_scatter_elements(onnx_call *call)
{
    int axis = pum_onnx_axis_attribute(call, 0);
    pum_shape shape = pum_onnx_shape(call, 0);
    pum_id indices = pum_onnx_input(call, 1);
    pum_id positions = pum_spell_positions(call->b, &shape, indices, axis);
    scatter(call, pum_scatter_mark_strays(call->b, positions, indices, shape.dims[axis]),
            shape.rank);
}

static void emit_scatter_nd(onnx_call *call)
{
    int axes;
    pum_id rows = rows_of_coordinates(call, 0, &axes);
    scatter(call, rows, axes);
}

// Each position of the cache looks up which step of the update, if any, falls on it.
static void emit_tensor_scatter(onnx_call *call)
{
    pum_builder *b = call->b;
    int axis = pum_onnx_axis_attribute(call, -2);
    pum_shape cache = pum_onnx_shape(call, 0), update = pum_onnx_shape(call, 1), like = update;
    int64_t steps = update.dims[axis], room = cache.dims[axis];
    like.dims[axis] = room;
    if (!pum_onnx_require(call, axis > 0 && steps <= room && pum_shape_equal(&like, &cache),
                          "an update of shape %s does not fit along axis %d of shape %s",
                          pum_shape_format(&update).text, axis, pum_shape_format(&cache).text))
        return;
    pum_id step = pum_spell_iota(b, room, axis, cache.rank), result = pum_onnx_input(call, 0);
    if (pum_onnx_has_input(call, 2))
        step = pum_build_binary(b, PUM_FN_SUB, step, vector_along(call, 2, 0));
    if (pum_onnx_choice(call, "mode", "linear circular"))
        step = pum_spell_modulo(b, step, pum_spell_scalar(b, PUM_INT32, (double)room));
    if (steps > 0) {
        pum_id nearest = pum_spell_clamp(b, step, 0, (double)steps - 1);
        pum_id fresh = pum_spell_gather_elements(b, pum_onnx_input(call, 1),
                                                 pum_build_broadcast(b, nearest, cache), axis);
        result =
            pum_build_select(b, pum_build_binary(b, PUM_FN_EQUAL, nearest, step), fresh, result);
    }
    pum_onnx_result(call, result);
}

const onnx_op pum_onnx_indexing_ops[] = {
    {"Gather", emit_gather, 2, .attributes = "axis"},
    {"GatherElements", emit_gather_elements, 2, .attributes = "axis"},
    {"GatherND", emit_gather_nd, 2, .attributes = "batch_dims"},
    {"ReverseSequence", emit_reverse_sequence, 2, .attributes = "batch_axis time_axis"},
    {"Scatter", emit_scatter_elements, 3, .attributes = "axis"},
    {"ScatterElements", emit_scatter_elements, 3, .attributes = "axis reduction"},
    {"ScatterND", emit_scatter_nd, 3, .attributes = "reduction"},
    {"TensorScatter", emit_tensor_scatter, 2, .attributes = "axis mode"},
    {0},
};
