// Reads the arguments, and sets the results, that many of PyTorch's ops have in common.
#include "import/executorch/aten/aten.h"

#include "graph/dtype.h"

pum_id pum_aten_operand(et_call *call, int index)
{
    pum_dtype dtype = call->results[0].dtype;
    return pum_et_tensor_as(call, index, dtype == PUM_BOOL ? PUM_INT32 : dtype);
}

pum_id pum_aten_real(et_call *call, int index)
{
    return pum_et_tensor_as(call, index, PUM_FLOAT32);
}

pum_dtype pum_aten_common_dtype(et_call *call)
{
    bool real =
        pum_dtype_is_float(pum_et_dtype(call, 0)) || pum_dtype_is_float(pum_et_dtype(call, 1));
    return real ? PUM_FLOAT32 : PUM_INT32;
}

int64_t pum_aten_int(et_call *call, int index, int64_t fallback)
{
    return pum_clamp(pum_et_int(call, index, fallback), -PUM_MAX_ELEMENTS, PUM_MAX_ELEMENTS);
}

pum_shape pum_aten_sizes(et_call *call, int index)
{
    et_call list = pum_et_list(call, index);
    pum_shape shape = {0};
    if (list.arg_count > PUM_MAX_RANK)
        pum_build_fail(call->b, PUM_UNSUPPORTED, "a tensor has at most %d axes, not %d",
                       PUM_MAX_RANK, list.arg_count);
    for (; shape.rank < list.arg_count && call->b->status == PUM_OK; shape.rank++)
        shape.dims[shape.rank] = pum_aten_int(&list, shape.rank, 0);
    return shape;
}

bool pum_aten_spatial(et_call *call, int index, const char *what, int count, int64_t least,
                      int64_t *out)
{
    pum_shape given = pum_aten_sizes(call, index);
    if (!pum_et_require(call, given.rank <= 1 || given.rank == count,
                        "%s has %d numbers for %d axes", what, given.rank, count))
        return false;
    for (int i = 0; i < count; i++) {
        if (given.rank > 0)
            out[i] = given.dims[i % given.rank];
        if (!pum_et_require(call, out[i] >= least && out[i] < PUM_MAX_ELEMENTS,
                            "%s cannot be %" PRId64, what, out[i]))
            return false;
    }
    return true;
}

int pum_aten_axis(et_call *call, int index, int64_t fallback)
{
    int64_t axis = pum_et_int(call, index, fallback);
    return pum_et_axis(call, axis, pum_et_shape(call, 0).rank);
}

pum_axes pum_aten_axes(et_call *call, int index)
{
    int rank = pum_et_shape(call, 0).rank;
    et_ints list = pum_et_ints(call, index);
    pum_axes axes = 0;
    for (int i = 0; i < list.count; i++)
        axes |= 1U << pum_et_axis(call, list.items[i], rank);
    return axes & axes_from(0, rank);
}

bool pum_aten_varies(const et_call *call, int index)
{
    return pum_et_kind(call, index) == ET_INT && pum_et_arg(call, index).varies;
}

void pum_aten_limit_indices(et_call *call, pum_id indices, int64_t extent)
{
    pum_et_limit(call, indices, -extent, extent - 1,
                 "it is an index into an axis of extent %" PRId64, extent);
}

pum_id pum_aten_checked_indices(et_call *call, pum_id indices, int64_t extent)
{
    pum_id from_front = pum_spell_from_front(call->b, indices, extent);
    pum_aten_limit_indices(call, indices, extent);
    return from_front;
}

bool pum_aten_wants(const et_call *call, int index)
{
    return index < call->result_count && !call->results[index].unused && call->b->status == PUM_OK;
}

void pum_aten_return(et_call *call, pum_id x)
{
    if (pum_spell_dtype(call->b, x) == PUM_INT32)
        x = pum_spell_wrap(call->b, x, call->results[0].dtype);
    pum_et_return(call, 0, x);
}

pum_id pum_aten_along(pum_builder *b, pum_id vector, int axis, int rank)
{
    pum_shape shape = {rank};
    for (int other = 0; other < rank; other++)
        shape.dims[other] = other == axis ? count_of(b, vector) : 1;
    return pum_build_reshape(b, vector, shape);
}
