// Ops that read where another tensor says. A mask says how many elements there are, too, so the
// importer reads it.
#include "import/executorch/aten/aten.h"

// Masks -------------------------------------------------------------------------------------------

// The row-major positions at which `mask` is true.
static pum_id positions_of(et_call *call, pum_id mask)
{
    int64_t total = count_of(call->b, mask), count = 0;
    const uint8_t *truths = pum_et_data(call, mask);
    for (int64_t i = 0; truths && i < total; i++)
        count += truths[i] != 0;
    pum_id table;
    int32_t *positions = pum_build_table(call->b, PUM_INT32, PUM_SHAPE(count), &table);
    for (int64_t i = 0; truths && positions && i < total; i++)
        if (truths[i])
            *positions++ = (int32_t)i;
    return table;
}

static void emit_nonzero(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    pum_id positions = positions_of(call, pum_et_tensor_as(call, 0, PUM_BOOL)), strides, extents;
    int32_t *stride = pum_build_table(b, PUM_INT32, PUM_SHAPE(shape.rank), &strides);
    int32_t *extent = pum_build_table(b, PUM_INT32, PUM_SHAPE(shape.rank), &extents);
    for (int axis = 0; stride && extent && axis < shape.rank; axis++) {
        stride[axis] = (int32_t)pum_shape_product(&shape, axis + 1, shape.rank);
        extent[axis] = (int32_t)shape.dims[axis];
    }
    positions = divide(b, pum_spell_unsqueeze(b, positions, 1), strides);
    pum_et_return(call, 0, pum_build_binary(b, PUM_FN_FMOD, positions, extents));
}

static void emit_masked_select(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_tensor(call, 0), mask = pum_et_tensor_as(call, 1, PUM_BOOL);
    pum_shape shape = pum_build_shape(b, pum_build_select(b, mask, x, x));
    x = pum_spell_flat(b, pum_build_broadcast(b, x, shape));
    pum_et_return(call, 0,
                  pum_spell_take(b, x, positions_of(call, pum_build_broadcast(b, mask, shape)), 0));
}

// Lists of indices --------------------------------------------------------------------------------

// The positions that item `index` of the list means among the next axes of `shape`, of which it
// takes one, or as a mask several.
static pum_id read_index(et_call *list, int index, const pum_shape *shape, int axis, int *taken)
{
    pum_builder *b = list->b;
    pum_dtype dtype = pum_et_dtype(list, index);
    pum_shape own = pum_et_shape(list, index);
    bool is_mask = dtype == PUM_BOOL || dtype == PUM_UINT8;
    *taken = is_mask ? own.rank : 1;
    bool fits = *taken > 0 && axis + *taken <= shape->rank;
    for (int i = 0; fits && is_mask && i < own.rank; i++)
        fits = own.dims[i] == shape->dims[axis + i];
    if (!fits)
        return pum_build_fail(b, PUM_BAD_INPUT,
                              "index %d, of shape %s, does not suit data of shape %s", index,
                              pum_shape_format(&own).text, pum_shape_format(shape).text);
    return is_mask ? positions_of(list, pum_et_tensor_as(list, index, PUM_BOOL))
                   : pum_aten_checked_indices(list, pum_et_tensor(list, index), shape->dims[axis]);
}

// Indexed axes that are neighbours stay where they are. Others go to the front.
static void merge_axes(pum_builder *b, pum_axes indexed, aten_selection *s)
{
    int rank = rank_of(b, s->data), first = __builtin_ctz(indexed),
        count = __builtin_popcount(indexed);
    s->axis = indexed == axes_from(first, first + count) ? first : 0;
    for (int axis = 0, named = 0, others = 0; axis < rank; axis++) {
        if (pum_axes_has(indexed, axis))
            s->order[s->axis + named++] = axis;
        else
            s->order[others++ + (axis < s->axis ? 0 : count)] = axis;
    }
    s->data = pum_build_permute(b, s->data, s->order);
    s->shape = pum_build_shape(b, s->data);
    pum_shape merged = {rank - count + 1};
    for (int axis = 0; axis < merged.rank; axis++)
        merged.dims[axis] = s->shape.dims[axis > s->axis ? axis + count - 1 : axis];
    merged.dims[s->axis] = pum_shape_product(&s->shape, s->axis, s->axis + count);
    s->data = pum_build_reshape(b, s->data, merged);
}

aten_selection pum_aten_select(et_call *call, pum_id x)
{
    pum_builder *b = call->b;
    et_call list = pum_et_list(call, 1);
    pum_shape shape = pum_build_shape(b, x);
    aten_selection s = {x, pum_spell_scalar(b, PUM_INT32, 0)};
    pum_axes indexed = 0;
    for (int i = 0, axis = 0, taken; i < list.arg_count; i++, axis += taken) {
        taken = 1;
        if (!pum_et_has(&list, i))
            continue;
        pum_id positions = read_index(&list, i, &shape, axis, &taken);
        if (b->status != PUM_OK)
            return s;
        s.rows = pum_spell_with(b, PUM_FN_MUL, s.rows,
                                (double)pum_shape_product(&shape, axis, axis + taken));
        s.rows = add(b, s.rows, positions);
        indexed |= axes_from(axis, axis + taken);
    }
    if (pum_et_require(call, indexed != 0, "it has no indices"))
        merge_axes(b, indexed, &s);
    return s;
}

static void emit_index(et_call *call)
{
    aten_selection s = pum_aten_select(call, pum_et_stored(call, 0));
    pum_et_return(call, 0, pum_spell_take(call->b, s.data, s.rows, s.axis));
}

// One tensor of indices ---------------------------------------------------------------------------

static void emit_embedding(et_call *call)
{
    pum_id table = pum_et_stored(call, 0), indices = pum_et_tensor(call, 1);
    int64_t rows = extent_of(call->b, table, 0);
    pum_et_limit(call, indices, 0, rows - 1,
                 "it selects one of the %" PRId64 " rows of an embedding", rows);
    pum_et_return(call, 0, pum_spell_take(call->b, table, indices, 0));
}

static void emit_index_select(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0), vector = at_least_vector(b, x);
    int axis = pum_aten_axis(call, 1, 0);
    pum_id indices =
        pum_aten_checked_indices(call, pum_et_tensor(call, 2), extent_of(b, vector, axis));
    pum_id taken = pum_spell_take(b, vector, pum_spell_flat(b, indices), axis);
    pum_et_return(call, 0, vector == x ? taken : pum_build_reshape(b, taken, (pum_shape){0}));
}

static void emit_gather(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = at_least_vector(b, pum_et_stored(call, 0)), indices = pum_et_tensor(call, 2);
    int axis = pum_aten_axis(call, 1, 0);
    pum_aten_limit_indices(call, indices, extent_of(b, x, axis));
    x = pum_spell_gather_elements(b, x, at_least_vector(b, indices), axis);
    pum_et_return(call, 0, pum_build_reshape(b, x, pum_build_shape(b, indices)));
}

const et_op pum_aten_indexing_ops[] = {
    {"aten.nonzero", emit_nonzero, 1},
    {"aten.masked_select", emit_masked_select, 2},
    {"aten.index", emit_index, 2},
    {"aten.embedding", emit_embedding, 2},
    {"aten.index_select", emit_index_select, 3},
    {"aten.gather", emit_gather, 3},
    {0},
};
