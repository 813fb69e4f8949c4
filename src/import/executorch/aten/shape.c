// Ops that give the elements of one tensor another shape or order, or repeat them.
#include "import/executorch/aten/aten.h"

// Reshapes ----------------------------------------------------------------------------------------

static void emit_view(et_call *call)
{
    pum_builder *b = call->b;
    if (pum_et_kind(call, 1) != ET_LIST)
        pum_build_fail(b, PUM_UNSUPPORTED,
                       "Pumice cannot view the bits of a tensor as another type");
    pum_id x = pum_et_stored(call, 0);
    pum_shape shape = pum_aten_sizes(call, 1);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] != -1)
            continue;
        shape.dims[axis] = 1;
        if (pum_shape_is_valid(&shape))
            shape.dims[axis] = count_of(b, x) / pum_max(pum_shape_count(&shape), 1);
    }
    pum_et_return(call, 0, pum_build_reshape(b, x, shape));
}

static void emit_unsqueeze(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    int axis = pum_et_axis(call, pum_et_int(call, 1, 0), rank_of(call->b, x) + 1);
    pum_et_return(call, 0, pum_spell_unsqueeze(call->b, x, axis));
}

// An axis that has a larger bound stays even if its present extent is 1, as the export assumed.
static void emit_squeeze(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    et_value tensor = pum_et_arg(call, 0);
    pum_shape shape = pum_et_shape(call, 0);
    const pum_shape *bound = tensor.kind == ET_TENSOR && tensor.bound ? tensor.bound : &shape;
    pum_axes axes = pum_et_has(call, 1) ? pum_aten_axes(call, 1) : axes_from(0, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        if (bound->dims[axis] != 1)
            axes &= ~(1U << axis);
    pum_et_return(call, 0, pum_spell_squeeze(call->b, x, axes));
}

// Orders ------------------------------------------------------------------------------------------

static void emit_permute(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    pum_shape named = pum_aten_sizes(call, 1);
    int order[PUM_MAX_RANK] = {0}, rank = rank_of(call->b, x);
    if (!pum_et_require(call, named.rank == rank, "its order has %d axes, and the input %d",
                        named.rank, rank))
        return;
    for (int axis = 0; axis < rank; axis++)
        order[axis] = pum_et_axis(call, named.dims[axis], rank);
    pum_et_return(call, 0, pum_build_permute(call->b, x, order));
}

static void emit_transpose(et_call *call)
{
    int first = pum_aten_axis(call, 1, 0), second = pum_aten_axis(call, 2, -1);
    pum_et_return(call, 0, pum_spell_swap_axes(call->b, pum_et_stored(call, 0), first, second));
}

static pum_id move_to_end(pum_builder *b, pum_id x, int axis)
{
    int order[PUM_MAX_RANK] = {0}, last = rank_of(b, x) - 1;
    for (int i = 0; i <= last; i++)
        order[i] = i == last ? axis : i + (i >= axis);
    return pum_build_permute(b, x, order);
}

static void emit_flip(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    pum_shape shape = pum_build_shape(call->b, x);
    pum_axes axes = pum_aten_axes(call, 1);
    for (int axis = 0; axis < shape.rank; axis++)
        if (pum_axes_has(axes, axis))
            x = pum_build_slice(call->b, x, axis, shape.dims[axis] - 1, shape.dims[axis], -1);
    pum_et_return(call, 0, x);
}

// The variant tells whether pixels move into the channels, and not out of them.
static void emit_pixel_shuffle(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int64_t r = pum_aten_int(call, 1, 1), *image = &shape.dims[pum_max(shape.rank - 3, 0)];
    if (!pum_et_require(call, shape.rank >= 3 && r >= 1 && r < 1 << 15,
                        "it cannot shuffle %s by %" PRId64, pum_shape_format(&shape).text, r))
        return;
    int64_t planes = pum_shape_product(&shape, 0, shape.rank - 2), h = image[1], w = image[2];
    if (call->variant) {
        x = pum_build_reshape(b, x, PUM_SHAPE(planes, h / r, r, w / r, r));
        x = pum_build_permute(b, x, (int[PUM_MAX_RANK]){0, 2, 4, 1, 3});
    } else {
        x = pum_build_reshape(b, x, PUM_SHAPE(planes / (r * r), r, r, h, w));
        x = pum_build_permute(b, x, (int[PUM_MAX_RANK]){0, 3, 1, 4, 2});
    }
    image[0] = call->variant ? image[0] * r * r : image[0] / (r * r);
    image[1] = call->variant ? h / r : h * r;
    image[2] = call->variant ? w / r : w * r;
    pum_et_return(call, 0, pum_build_reshape(b, x, shape));
}

// Repetitions -------------------------------------------------------------------------------------

static void emit_expand(et_call *call)
{
    pum_id x = pum_et_stored(call, 0);
    pum_shape from = pum_build_shape(call->b, x), to = pum_aten_sizes(call, 1);
    for (int back = 1; back <= pum_min(from.rank, to.rank); back++)
        if (to.dims[to.rank - back] == -1)
            to.dims[to.rank - back] = from.dims[from.rank - back];
    pum_et_return(call, 0, pum_build_broadcast(call->b, x, to));
}

static void emit_repeat(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0);
    pum_shape times = pum_aten_sizes(call, 1);
    for (int rank = rank_of(b, x); rank < times.rank; rank++)
        x = pum_spell_unsqueeze(b, x, 0);
    for (int axis = 0; axis < times.rank; axis++)
        x = pum_spell_repeat(b, x, axis, times.dims[axis], false);
    pum_et_return(call, 0, x);
}

// Each position of `counts`, as often as it says.
static pum_id repeat_positions(et_call *call, pum_id counts)
{
    int64_t length = count_of(call->b, counts), total = 0;
    const int32_t *times = pum_et_data(call, counts);
    for (int64_t i = 0; times && i < length; i++)
        total +=
            pum_et_require(call, times[i] >= 0, "nothing can be repeated %d times", (int)times[i])
                ? times[i]
                : 0;
    pum_id table;
    int32_t *positions = pum_build_table(call->b, PUM_INT32, PUM_SHAPE(total), &table);
    for (int64_t i = 0; times && positions && i < length; i++)
        for (int32_t k = 0; k < times[i]; k++)
            *positions++ = (int32_t)i;
    return table;
}

// Its arguments are the counts and a size, or else a tensor, a count, an axis and a size.
static void emit_repeat_interleave(et_call *call)
{
    pum_builder *b = call->b;
    if (call->arg_count <= 2) {
        pum_et_return(call, 0, repeat_positions(call, pum_et_tensor_as(call, 0, PUM_INT32)));
        return;
    }
    pum_id x = pum_et_stored(call, 0);
    x = pum_et_has(call, 2) ? at_least_vector(b, x) : pum_spell_flat(b, x);
    int axis = pum_aten_axis(call, 2, 0);
    pum_et_return(call, 0, pum_spell_repeat(b, x, axis, pum_aten_int(call, 1, 1), true));
}

// Strides -----------------------------------------------------------------------------------------

// The positions that `strides` give to the elements of `shape`.
static pum_id strided_positions(pum_builder *b, const pum_shape *shape, const int64_t *strides,
                                int64_t offset)
{
    pum_id positions = pum_spell_scalar(b, PUM_INT32, (double)offset);
    for (int axis = 0; axis < shape->rank; axis++) {
        pum_id steps = pum_spell_iota(b, shape->dims[axis], axis, shape->rank);
        positions = add(b, positions, pum_spell_with(b, PUM_FN_MUL, steps, (double)strides[axis]));
    }
    return positions;
}

static void emit_as_strided(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_spell_flat(b, pum_et_stored(call, 0));
    pum_shape shape = pum_aten_sizes(call, 1), strides = pum_aten_sizes(call, 2);
    int64_t offset = pum_aten_int(call, 3, 0), last = offset;
    bool fits = strides.rank == shape.rank && pum_shape_is_valid(&shape) && offset >= 0,
         dense = true;
    for (int axis = 0; fits && axis < shape.rank; axis++) {
        fits = strides.dims[axis] >= 0;
        last += (shape.dims[axis] - 1) * strides.dims[axis];
        dense &= shape.dims[axis] == 1 ||
                 strides.dims[axis] == pum_shape_product(&shape, axis + 1, shape.rank);
    }
    if (!pum_et_require(call, fits && (last < count_of(b, x) || pum_shape_count(&shape) == 0),
                        "shape %s with strides %s does not lie within %" PRId64 " elements",
                        pum_shape_format(&shape).text, pum_shape_format(&strides).text,
                        count_of(b, x)))
        return;
    x = dense ? pum_build_slice(b, x, 0, offset, pum_shape_count(&shape), 1)
              : pum_spell_take(b, x, strided_positions(b, &shape, strides.dims, offset), 0);
    pum_et_return(call, 0, pum_build_reshape(b, x, shape));
}

static void emit_unfold(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = at_least_vector(b, pum_et_stored(call, 0));
    int axis = pum_aten_axis(call, 1, 0);
    int64_t size = pum_aten_int(call, 2, 0), step = pum_aten_int(call, 3, 1),
            extent = extent_of(b, x, axis);
    if (!pum_et_require(call, size >= 0 && size <= extent && step >= 1,
                        "windows of %" PRId64 " in steps of %" PRId64
                        " do not suit an axis of extent %" PRId64,
                        size, step, extent))
        return;
    pum_shape windows = PUM_SHAPE((extent - size) / step + 1, size);
    x = pum_spell_take(b, x, strided_positions(b, &windows, (int64_t[]){step, 1}, 0), axis);
    x = move_to_end(b, x, axis + 1);
    pum_et_return(call, 0, pum_et_shape(call, 0).rank == 0 ? pum_spell_flat(b, x) : x);
}

// Within a flat matrix, a diagonal is a slice.
static void emit_diagonal(et_call *call)
{
    pum_builder *b = call->b;
    int64_t offset = pum_aten_int(call, 1, 0);
    int first = pum_aten_axis(call, 2, 0), second = pum_aten_axis(call, 3, 1);
    pum_id x =
        move_to_end(b, move_to_end(b, pum_et_stored(call, 0), first), second - (second > first));
    if (!pum_et_require(call, first != second, "both its axes are axis %d", first))
        return;
    pum_shape shape = pum_build_shape(b, x);
    int last = --shape.rank - 1;
    int64_t rows = shape.dims[last], columns = shape.dims[last + 1];
    int64_t row = pum_max(-offset, 0), column = pum_max(offset, 0);
    int64_t count = pum_max(pum_min(rows - row, columns - column), 0);
    shape.dims[last] *= columns;
    shape.dims[last + 1] = 0;
    x = pum_build_reshape(b, x, shape);
    pum_et_return(
        call, 0,
        pum_build_slice(b, x, last, count ? row * columns + column : 0, count, columns + 1));
}

const et_op pum_aten_shape_ops[] = {
    {"aten.view_copy", emit_view, 2},
    {"aten.unsqueeze_copy", emit_unsqueeze, 2},
    {"aten.squeeze_copy", emit_squeeze, 1},
    {"aten.permute", emit_permute, 2},
    {"aten.permute_copy", emit_permute, 2},
    {"aten.t_copy", emit_transpose, 1},
    {"aten.transpose_copy", emit_transpose, 3},
    {"aten.flip", emit_flip, 2},
    {"aten.pixel_shuffle", emit_pixel_shuffle, 2, false},
    {"aten.pixel_unshuffle", emit_pixel_shuffle, 2, true},
    {"aten.expand_copy", emit_expand, 2},
    {"aten.repeat", emit_repeat, 2},
    {"aten.repeat_interleave", emit_repeat_interleave, 1},
    {"aten.as_strided_copy", emit_as_strided, 3},
    {"aten.unfold_copy", emit_unfold, 4},
    {"aten.diagonal_copy", emit_diagonal, 1},
    {0},
};
