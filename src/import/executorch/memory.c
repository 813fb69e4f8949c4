// Ops that are about storage rather than arithmetic.
#include "import/executorch/emit.h"

#include "import/spell.h"

#include <inttypes.h>

static bool is_tensor(et_call *call, int index)
{
    return pum_et_require(call, pum_et_kind(call, index) == ET_TENSOR, "argument %d is no tensor",
                          index);
}

// (x, sizes), of which one may be -1.
static void emit_view(et_call *call)
{
    et_ints sizes = pum_et_ints(call, 1);
    if (!is_tensor(call, 0) ||
        !pum_et_require(call, sizes.count <= PUM_MAX_RANK, "a view has %d axes", sizes.count))
        return;
    et_value view = call->args[0];
    pum_shape asked = {sizes.count};
    int free_axis = -1;
    for (int axis = 0; axis < asked.rank; axis++) {
        free_axis = free_axis < 0 && sizes.items[axis] == -1 ? axis : free_axis;
        asked.dims[axis] = axis == free_axis ? 1 : sizes.items[axis];
    }
    int64_t count = pum_shape_count(&view.shape);
    bool valid = pum_shape_is_valid(&asked);
    if (valid && free_axis >= 0 && pum_shape_count(&asked) > 0)
        asked.dims[free_axis] = count / pum_shape_count(&asked);
    if (!pum_et_require(call, valid && pum_shape_count(&asked) == count,
                        "%s cannot be viewed as %s", pum_shape_format(&view.shape).text,
                        pum_shape_format(&asked).text))
        return;
    view.shape = asked;
    pum_et_return_value(call, 0, view);
}

// (to, from). What a loop carries starts as a blank, whose shape is only a bound.
static void emit_copy(et_call *call)
{
    if (!is_tensor(call, 0))
        return;
    pum_id x = pum_et_stored(call, 1);
    if (pum_et_dtype(call, 1) != call->args[0].dtype)
        x = pum_spell_convert(call->b, pum_spell_widen(call->b, x), call->args[0].dtype);
    if (pum_et_is_blank(&call->args[0]) && pum_et_shape(call, 1).rank == call->args[0].shape.rank) {
        pum_et_return(call, 0, x);
        return;
    }
    pum_et_assign(call, 0, x);
    pum_et_return_value(call, 0, call->args[0]);
}

// (rows, row, index): a loop collects its results, from index 0 on.
static void emit_collect(et_call *call)
{
    pum_builder *b = call->b;
    int64_t index = pum_et_int(call, 2, 0);
    pum_id row = pum_spell_unsqueeze(b, pum_et_tensor(call, 1), 0);
    if (!is_tensor(call, 0))
        return;
    const et_storage *old = call->args[0].storage;
    if (!pum_et_require(call, index == 0 || (old->rows && old->shape.dims[0] == index),
                        "row %" PRId64 " is out of turn", index))
        return;
    et_storage grown = {old->dtype, pum_build_shape(b, row), PUM_NONE, .state = ET_NOWHERE};
    grown.shape.dims[0] = index + 1;
    grown.rows = pum_arena_grow(&call->emitter->scratch, old->rows, (size_t)index, sizeof row);
    int64_t copied = grown.rows == old->rows ? 0 : 2 * index * (int64_t)sizeof row;
    if (!pum_build_check_memory(b, grown.rows) || !pum_build_spend(b, PUM_QUOTA_CONSTANTS, copied))
        return;
    grown.rows[index] = row;
    if (pum_et_require(call, pum_shape_is_valid(&grown.shape), "the rows are too many"))
        pum_et_return_value(call, 0, pum_et_of_storage(call, grown));
}

const et_op pum_et_memory_ops[] = {
    {"executorch_prim.et_view", emit_view, 2},
    {"executorch_prim.et_copy_index", emit_collect, 3},
    {"aten.copy_", emit_copy, 2},
    {0},
};
