// Ops that move elements, which keep their types.
#include "base/numbers.h"
#include "import/scatter.h"
#include "import/vgf/tosa/op.h"

#include <inttypes.h>

// Beyond this many pairs of a row and an update, the CPU scatters faster than a GPU searches.
#define MOST_SEARCHED (1 << 26)

pum_id pum_tosa_concat(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id *parts = pum_build_alloc(b, &b->graph->arena, call->in_count, sizeof *parts);
    for (int i = 0; parts && i < call->in_count; i++)
        parts[i] = pum_dtype_is_float(call->dtype) ? operand(call, i) : call->in[i];
    return pum_build_concat(b, parts, call->in_count, pum_tosa_axis(call));
}

pum_id pum_tosa_pad(tosa_call *call)
{
    pum_builder *b = call->b;
    tosa_numbers padding = pum_tosa_numbers(call, call->in[1], 2 * call->shape.rank, "the padding");
    pum_pad_attrs pad = {PUM_BORDER_CONSTANT};
    for (ptrdiff_t axis = 0; axis < call->shape.rank; axis++) {
        pad.before[axis] = padding.at[2 * axis];
        pad.after[axis] = padding.at[2 * axis + 1];
    }
    if (!pum_tosa_require(call, count_of(b, call->in[2]) == 1, "it pads with a single value"))
        return PUM_NONE;
    return pum_spell_pad_with(b, call->in[0], pad, call->in[2]);
}

pum_id pum_tosa_reshape(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_shape list = pum_build_shape(b, call->in[1]);
    if (!pum_tosa_require(call, list.rank > 0 && list.dims[0] < PUM_MAX_RANK,
                          "a shape has at most %d axes", PUM_MAX_RANK - 1))
        return PUM_NONE;
    pum_shape shape = {(int)list.dims[0]};
    tosa_numbers dims = pum_tosa_numbers(call, call->in[1], shape.rank, "the shape");
    int free = VGF_NONE;
    for (int axis = 0; axis < shape.rank; axis++) {
        free = free == VGF_NONE && dims.at[axis] == -1 ? axis : free;
        shape.dims[axis] = axis == free ? 1 : dims.at[axis];
    }
    if (call->dtype == TOSA_INT48)
        shape.dims[shape.rank++] = 2;
    if (free != VGF_NONE && pum_shape_is_valid(&shape))
        shape.dims[free] = pum_shape_count(&call->shape) / pum_max(pum_shape_count(&shape), 1);
    return pum_build_reshape(b, call->in[0], shape);
}

pum_id pum_tosa_reverse(tosa_call *call)
{
    int axis = pum_tosa_axis(call);
    pum_dim extent = call->shape.dims[axis];
    return pum_build_slice(call->b, call->in[0], axis, extent - 1, extent, -1);
}

// A size of -1 reaches to the end.
pum_id pum_tosa_slice(tosa_call *call)
{
    tosa_numbers start = pum_tosa_numbers(call, call->in[1], call->shape.rank, "the start");
    tosa_numbers size = pum_tosa_numbers(call, call->in[2], call->shape.rank, "the size");
    pum_slice_attrs slice = {call->shape};
    for (int axis = 0; axis < call->shape.rank; axis++) {
        slice.shape.dims[axis] =
            size.at[axis] == -1 ? call->shape.dims[axis] - start.at[axis] : size.at[axis];
        slice.start[axis] = start.at[axis];
        slice.step[axis] = 1;
    }
    return pum_build_node(call->b, PUM_OP_SLICE, call->in, 1, &(pum_attrs){.slice = slice});
}

pum_id pum_tosa_tile(tosa_call *call)
{
    tosa_numbers times = pum_tosa_numbers(call, call->in[1], call->shape.rank, "the multiples");
    pum_id x = call->in[0];
    for (int axis = 0; axis < call->shape.rank; axis++)
        x = pum_spell_repeat(call->b, x, axis, times.at[axis], false);
    return x;
}

pum_id pum_tosa_transpose(tosa_call *call)
{
    tosa_numbers numbers =
        pum_tosa_numbers(call, call->attributes[0], call->shape.rank, "the order");
    int order[PUM_MAX_RANK];
    for (int axis = 0; axis < PUM_MAX_RANK; axis++)
        order[axis] = (int)numbers.at[axis];
    return pum_build_permute(call->b, call->in[0], order);
}

// Values are [N, K, C], and indices [N, W] name one of the K rows of their own item.
static bool check_indices(tosa_call *call)
{
    pum_shape indices = pum_build_shape(call->b, call->in[1]);
    return pum_tosa_require_rank(call, 0, 3) && pum_tosa_require_rank(call, 1, 2) &&
           pum_tosa_require(call, indices.dims[0] == call->shape.dims[0],
                            "indices of shape %s do not suit values of shape %s",
                            pum_shape_format(&indices).text, pum_shape_format(&call->shape).text);
}

// Counts such indices through all items of `values`.
static pum_id rows_of(pum_builder *b, pum_id values, pum_id indices)
{
    pum_shape shape = pum_build_shape(b, values);
    pum_id firsts = multiply(b, pum_spell_iota(b, shape.dims[0], 0, 2), whole(b, shape.dims[1]));
    return add(b, pum_spell_clamp(b, indices, 0, (double)shape.dims[1] - 1), firsts);
}

static pum_id gather_rows(pum_builder *b, pum_id values, pum_id indices)
{
    pum_id matrix = pum_spell_matrix(b, values, 2);
    return pum_spell_take(b, matrix, rows_of(b, values, indices), 0);
}

pum_id pum_tosa_gather(tosa_call *call)
{
    return check_indices(call) ? gather_rows(call->b, call->in[0], call->in[1]) : PUM_NONE;
}

static pum_id scatter_on_host(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id rows = pum_spell_flat(b, rows_of(b, call->in[0], call->in[1]));
    pum_id data = pum_spell_matrix(b, operand(call, 0), 2);
    data = pum_scatter_on_host(b, "scatter", data, rows, pum_spell_matrix(b, operand(call, 2), 2),
                               PUM_MERGE_REPLACE);
    return pum_build_reshape(b, data, call->shape);
}

// Each row searches for the update that names it.
pum_id pum_tosa_scatter(tosa_call *call)
{
    pum_builder *b = call->b;
    const pum_dim *dims = call->shape.dims;
    pum_shape given = pum_build_shape(b, call->in[2]);
    int64_t updates = pum_build_shape(b, call->in[1]).dims[1];
    if (!check_indices(call) ||
        !pum_tosa_require(call, pum_shape_equal(&given, &PUM_SHAPE(dims[0], updates, dims[2])),
                          "updates of shape %s do not suit %" PRId64 " indices into %s",
                          pum_shape_format(&given).text, updates,
                          pum_shape_format(&call->shape).text))
        return PUM_NONE;
    if (dims[0] * dims[1] * updates > MOST_SEARCHED)
        return scatter_on_host(call);
    pum_id indices = pum_spell_unsqueeze(b, call->in[1], 1);
    pum_id named = pum_build_binary(b, PUM_FN_EQUAL, indices, pum_spell_iota(b, dims[1], 1, 3));
    pum_id source = pum_spell_where(b, named, pum_spell_iota(b, updates, 2, 3), -1);
    source = pum_build_reduce(b, source, PUM_REDUCE_MAX, 1U << 2);
    pum_id taken = gather_rows(b, operand(call, 2), pum_spell_squeeze(b, source, 1U << 2));
    pum_id is_named = pum_spell_exceeds(b, source, -1);
    return pum_build_select(b, is_named, taken, operand(call, 0));
}
