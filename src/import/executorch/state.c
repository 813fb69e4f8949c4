// The program's list of state: tensors that a session keeps from run to run, and what they start
// as.
#include "import/executorch/load.h"

#include "base/half.h"
#include "graph/dtype.h"

#include <inttypes.h>
#include <string.h>

// Where the exporter puts the buffers that methods share, which then need no names.
#define SHARED_ARENA 2

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

// A copy in the type that is worked on, so that a session can be reset without the file.
static const void *load_initial(et_loader *loader, pum_dtype dtype, int64_t count, const void *data)
{
    if (!data || is_zero(data, (size_t)count * pum_dtype_size(dtype)))
        return NULL;
    void *wide = pum_et_load_alloc(loader, count, sizeof(int32_t));
    if (wide && pum_dtype_size(pum_dtype_carrier(dtype)) == sizeof(int32_t)) {
        pum_dtype_to_carrier(dtype, data, count, wide);
        return wide;
    }
    for (int64_t i = 0; wide && i < count; i++) {
        const uint8_t *bytes = data;
        if (dtype == PUM_FLOAT16)
            ((float *)wide)[i] =
                pum_half_to_float((uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8));
        else
            ((int32_t *)wide)[i] =
                dtype == PUM_INT8 && bytes[i] > INT8_MAX ? bytes[i] - 256 : bytes[i];
    }
    return wide;
}

int pum_et_declare_state(et_loader *loader, const char *name, pum_dtype dtype, pum_shape shape,
                         const void *initial, bool is_cache)
{
    et_program *program = loader->loading->program;
    size_t count = (size_t)program->state_count;
    bool real = pum_dtype_is_float(dtype);
    pum_state_info info = {
        .name = pum_et_load_text(loader, name),
        .dtype = real ? PUM_FLOAT32 : PUM_INT32,
        .shape = shape.rank > 0 ? shape : PUM_SHAPE(1),  // An update needs an axis.
        .initial = load_initial(loader, dtype, pum_shape_count(&shape), initial),
        .is_cache = is_cache && real,
    };
    pum_state_info *states = pum_arena_grow(loader->arena, program->states, count, sizeof info);
    pum_dtype *dtypes = pum_arena_grow(loader->arena, program->state_dtypes, count, sizeof dtype);
    if (!pum_et_check_memory(loader, states) || !pum_et_check_memory(loader, dtypes) ||
        loader->status != PUM_OK)
        return 0;
    states[count] = info;
    dtypes[count] = dtype;
    *program = (et_program){states, dtypes, (int)count + 1};
    return (int)count;
}

static const void *in_logical_order(et_loader *loader, const et_slot *slot)
{
    const et_value *tensor = &slot->initial;
    if (!slot->data || !tensor->order)
        return slot->data;
    void *copy = pum_arena_alloc(&loader->loading->scratch, (size_t)et_tensor_bytes(tensor), 1);
    if (pum_et_check_memory(loader, copy))
        pum_et_reorder(slot->data, pum_dtype_size(tensor->dtype), &tensor->shape, tensor->order,
                       copy);
    return copy;
}

bool pum_et_is_shared(const et_slot *slot)
{
    return *slot->name || slot->arena == SHARED_ARENA;
}

// Methods share a state of the same name, or in the same shared place, if it has the same form.
int pum_et_find_state(et_loader *loader, const et_slot *slot)
{
    et_loading *l = loader->loading;
    const et_value *tensor = &slot->initial;
    const char *key =
        pum_arena_printf(&l->scratch, "%s %d %s %" PRIu64, slot->name, tensor->dtype,
                         pum_shape_format(&tensor->shape).text, *slot->name ? 0 : slot->offset);
    const char *name = *slot->name
                           ? slot->name
                           : pum_arena_printf(&l->scratch, "state_%d", l->program->state_count);
    if (!key || !name) {
        pum_et_check_memory(loader, NULL);
        return ET_NOWHERE;
    }
    int index = pum_et_is_shared(slot) ? pum_names_find(&l->shared_states, key) : -1;
    if (index >= 0)
        return index;
    index = pum_et_declare_state(loader, name, tensor->dtype, tensor->shape,
                                 in_logical_order(loader, slot), false);
    if (pum_et_is_shared(slot))
        pum_et_put_name(loader, &l->shared_states, key, index);
    return loader->status == PUM_OK ? index : ET_NOWHERE;
}
