// The elements of tensors: constants that are converted when they are first asked for, state, and
// writes in place, which give a storage a new value of the graph.
#include "import/executorch/emit.h"

#include "graph/dtype.h"
#include "import/spell.h"

#include <string.h>

// Less than this is converted anew for each emission, which is quicker than looking it up.
#define REMEMBERED_BYTES 4096

void *pum_et_scratch(et_emitter *e, int64_t count, size_t size)
{
    return pum_build_alloc(e->b, &e->scratch, count, size);
}

// Making tensors ----------------------------------------------------------------------------------

static et_value of_shared_storage(et_storage *storage)
{
    return (et_value){ET_TENSOR, .dtype = storage->dtype, .shape = storage->shape,
                      .storage = storage};
}

et_value pum_et_of_storage(et_call *call, et_storage storage)
{
    et_storage *own = ET_SCRATCH(call->emitter, et_storage, 1);
    if (!own)
        return (et_value){ET_NONE};
    *own = storage;
    return of_shared_storage(own);
}

// To the type in which `dtype` is worked on, unless it has the very type.
static pum_id cast_for(pum_builder *b, pum_id x, pum_dtype dtype)
{
    return pum_spell_dtype(b, x) == dtype ? x : pum_build_cast(b, x, pum_et_working_dtype(dtype));
}

et_value pum_et_of_tensor(et_call *call, pum_dtype dtype, pum_id x)
{
    x = cast_for(call->b, x, dtype);
    return pum_et_of_storage(
        call, (et_storage){dtype, pum_build_shape(call->b, x), x, .state = ET_NOWHERE});
}

et_value pum_et_of_constant(et_call *call, pum_dtype dtype, pum_shape shape, const void *data)
{
    return pum_et_of_storage(call, (et_storage){dtype, shape, PUM_NONE, data, .state = ET_NOWHERE});
}

et_value pum_et_state(et_call *call, int index)
{
    return call->b->status == PUM_OK ? of_shared_storage(&call->emitter->states[index])
                                     : (et_value){ET_NONE};
}

et_value pum_et_detach(et_call *call, et_value tensor)
{
    if (tensor.kind != ET_TENSOR)
        return tensor;
    if (tensor.storage->state != ET_NOWHERE)
        return pum_et_of_tensor(call, tensor.dtype, pum_et_elements(call, &tensor));
    et_value own = pum_et_of_storage(call, *tensor.storage);
    if (own.kind == ET_TENSOR)
        own.shape = tensor.shape;
    return own;
}

bool pum_et_is_blank(const et_value *tensor)
{
    const et_storage *storage = tensor->storage;
    return storage->id == PUM_NONE && !storage->data && !storage->rows &&
           storage->state == ET_NOWHERE;
}

// Reading -----------------------------------------------------------------------------------------

void *pum_et_derive(et_call *call, const void *source, const char *purpose, pum_dtype dtype,
                    pum_shape shape, pum_id *out)
{
    pum_builder *b = call->b;
    int64_t bytes =
        pum_shape_is_valid(&shape) ? pum_shape_count(&shape) * (int64_t)pum_dtype_size(dtype) : 0;
    if (!b->folds || b->status != PUM_OK || bytes < REMEMBERED_BYTES ||
        pum_arena_owns(&b->graph->arena, source))
        return pum_build_table(b, dtype, shape, out);

    pum_hash key = pum_hash_bytes((pum_hash){(uintptr_t)source}, purpose, strlen(purpose));
    key = pum_hash_bytes(key, &dtype, sizeof dtype);
    key = pum_hash_bytes(key, shape.dims, (size_t)shape.rank * sizeof(pum_dim));
    const void *known = pum_folds_recall(b->folds, key);
    void *room = known ? NULL : pum_build_alloc(b, &b->folds->arena, bytes, 1);
    *out = pum_build_constant(b, dtype, shape, known ? known : room);
    if (room && b->status == PUM_OK)
        b->status = pum_folds_remember(b->folds, key, room, b->error);
    return b->status == PUM_OK ? room : NULL;
}

// A bool is used in place only if it is 0 or 1, and nothing tells that but reading them all.
static pum_id convert_constant(et_call *call, pum_dtype dtype, pum_shape shape, const void *data)
{
    pum_dtype carrier = pum_dtype_carrier(dtype);
    if (carrier == dtype && dtype != PUM_BOOL && (uintptr_t)data % pum_dtype_size(dtype) == 0)
        return pum_build_constant(call->b, dtype, shape, data);
    pum_id id;
    void *room = pum_et_derive(call, data, pum_dtype_name(dtype), carrier, shape, &id);
    int64_t count = room ? pum_shape_count(&shape) : 0;
    if (dtype != PUM_BOOL)
        pum_dtype_to_carrier(dtype, data, count, room);
    for (int64_t i = 0; dtype == PUM_BOOL && i < count; i++)
        ((uint8_t *)room)[i] = ((const uint8_t *)data)[i] != 0;
    return id;
}

static pum_id make_constant(et_call *call, const et_storage *storage)
{
    pum_shape in_memory = storage->shape;
    int back[PUM_MAX_RANK];
    for (int i = 0; i < in_memory.rank; i++) {
        int axis = storage->order ? storage->order[i] : i;
        in_memory.dims[i] = storage->shape.dims[axis];
        back[axis] = i;
    }
    pum_id x = convert_constant(call, storage->dtype, in_memory, storage->data);
    return storage->order ? pum_build_permute(call->b, x, back) : x;
}

static pum_id make_elements(et_call *call, const et_storage *storage)
{
    pum_builder *b = call->b;
    if (storage->state != ET_NOWHERE) {
        const pum_state_info *info = &call->emitter->method->program->states[storage->state];
        return pum_build_state(b, storage->state, info->name, info->dtype, info->shape);
    }
    if (storage->rows)
        return pum_build_concat(b, storage->rows, (int)storage->shape.dims[0], 0);
    if (storage->data)
        return make_constant(call, storage);
    return pum_spell_filled(b, pum_et_working_dtype(storage->dtype), storage->shape, 0);
}

// In the storage's own shape, and for state in the type in which the session keeps it.
static pum_id current(et_call *call, et_storage *storage)
{
    if (storage->id == PUM_NONE)
        storage->id = make_elements(call, storage);
    return storage->id;
}

pum_id pum_et_elements(et_call *call, const et_value *tensor)
{
    pum_id x = cast_for(call->b, current(call, tensor->storage), tensor->dtype);
    return pum_build_reshape(call->b, x, tensor->shape);
}

// Writing -----------------------------------------------------------------------------------------

// `x` is like the storage but for `axis`.
static void write_storage(et_call *call, et_storage *storage, pum_id x, int axis, pum_id start)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, x);
    bool whole = pum_shape_equal(&shape, &storage->shape);
    if (storage->state == ET_NOWHERE) {
        pum_dtype dtype = pum_et_working_dtype(storage->dtype);
        storage->id = whole
                          ? cast_for(b, x, storage->dtype)
                          : pum_spell_overwrite(b, pum_build_cast(b, current(call, storage), dtype),
                                                pum_build_cast(b, x, dtype), axis, start);
        return;
    }
    pum_id old = current(call, storage);
    x = pum_build_cast(b, cast_for(b, x, storage->dtype), pum_spell_dtype(b, old));
    storage->id = pum_build_update(b, old, x, axis, start);
}

static bool is_writable(et_call *call, int index)
{
    return pum_et_require(call, pum_et_kind(call, index) == ET_TENSOR,
                          "argument %d is written to, but is no tensor", index);
}

void pum_et_assign(et_call *call, int index, pum_id x)
{
    if (!is_writable(call, index))
        return;
    pum_builder *b = call->b;
    et_storage *storage = call->args[index].storage;
    x = pum_build_reshape(b, pum_build_broadcast(b, x, call->args[index].shape), storage->shape);
    if (b->status == PUM_OK && x != storage->id)
        write_storage(call, storage, x, 0, pum_spell_scalar(b, PUM_INT32, 0));
}

void pum_et_update(et_call *call, int index, pum_id x, int axis, pum_id start)
{
    if (!is_writable(call, index))
        return;
    pum_builder *b = call->b;
    const et_value *tensor = &call->args[index];
    pum_shape part = pum_build_shape(b, x), grown = part;
    bool fits = part.rank == tensor->shape.rank && axis >= 0 && axis < part.rank &&
                part.dims[axis] <= tensor->shape.dims[axis];
    if (fits)
        grown.dims[axis] = tensor->shape.dims[axis];
    if (!pum_et_require(call, fits && pum_shape_equal(&grown, &tensor->shape),
                        "%s cannot be written into %s along axis %d", pum_shape_format(&part).text,
                        pum_shape_format(&tensor->shape).text, axis))
        return;
    start = pum_build_reshape(b, pum_build_cast(b, start, PUM_INT32), (pum_shape){0});
    if (pum_shape_equal(&tensor->shape, &tensor->storage->shape)) {
        write_storage(call, tensor->storage, x, axis, start);
        return;
    }
    pum_id old = pum_et_tensor(call, index);
    pum_et_assign(
        call, index,
        pum_spell_overwrite(b, old, pum_build_cast(b, x, pum_spell_dtype(b, old)), axis, start));
}
