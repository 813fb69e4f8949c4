// A dispatch of a caller's shader: its arguments are matched with parameters by name, then placed,
// and the grid follows from them. What depends on the device is left to the back end's check.

#include "api/list.h"
#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

#define refuse(error, ...) pum_fail(error, PUM_BAD_INPUT, __VA_ARGS__)

// At multiples of this, any device binds a buffer.
#define WIDEST_ALIGNMENT 256

enum { NOT_FOUND = -1, UNUSED = -2, AMBIGUOUS = -3 };

typedef struct binder {
    pum_entry *entry;
    const pum_shader *shader;
    const pum_spv_kernel *kernel;
    int64_t *first, *given;  // For each parameter: its first descriptor, and its arguments so far.
    uint8_t *pushed;

    // For each descriptor.
    const pum_argument **sources;
    pum_gpu_argument *arguments;
    pum_gpu_range *twins;  // If it is bound in scratch memory, which is to be copied back here.
} binder;

// Names -------------------------------------------------------------------------------------------

// The higher, the more surely `name` means the binding.
static int rate_name(const pum_spv_binding *binding, const char *name)
{
    char set[16];
    snprintf(set, sizeof set, "%u", binding->set);
    if (strcmp(name, binding->name) == 0 || pum_is_numbered(name, set, binding->number))
        return 2;
    return strcmp(name, binding->block) == 0 || strcmp(name, binding->member) == 0;
}

// The index among the shader's parameters, or one of the three above.
static int find_parameter(const pum_spv_kernel *kernel, const char *name)
{
    int found = NOT_FOUND, best = 0;
    if (!name[0])
        return NOT_FOUND;
    for (int i = 0; i < kernel->pushed_count; i++)
        if (strcmp(name, kernel->pushed[i].name) == 0 ||
            pum_is_numbered(name, "push", kernel->pushed[i].offset))
            return kernel->binding_count + i;
    for (int i = 0; i < kernel->binding_count + kernel->unused_count; i++) {
        int rating = rate_name(&kernel->bindings[i], name);
        if (rating > best)
            found = i < kernel->binding_count ? i : UNUSED;
        else if (rating > 0 && rating == best && i < kernel->binding_count)
            found = AMBIGUOUS;
        best = (int)pum_max(best, rating);
    }
    return found;
}

static pum_status look_up(const pum_shader *shader, const char *name, pum_error *error, int *out)
{
    PUM_REQUIRE(name, error);
    *out = find_parameter(&shader->kernel, name);
    if (*out != NOT_FOUND && *out != AMBIGUOUS)
        return PUM_OK;
    pum_error_set(error, PUM_BAD_ARGUMENT, "the shader has %s binding or push constant \"%s\"",
                  *out == AMBIGUOUS ? "more than one" : "no", name);
    pum_append_parameters(shader, false, error);
    return PUM_BAD_ARGUMENT;
}

// Arguments ---------------------------------------------------------------------------------------

static pum_status bind_buffer(binder *b, const pum_spv_binding *binding, const pum_array *array,
                              int64_t slot, pum_error *error)
{
    if (array->image || (!array->data && !array->buffer))
        return refuse(error, "it is %s, and needs a buffer or host data",
                      pum_spv_kind_name(binding->kind));
    int64_t bytes, most = b->entry->list->gpu->caps.max_binding_bytes;
    PUM_TRY(pum_array_bytes(array, error, &bytes));
    PUM_TRY(pum_check_scalars(array, binding->dtype, error));
    if (bytes == 0)
        return refuse(error, "it is empty, and nothing empty can be bound");
    if (bytes > most)  // Before any memory is taken for it.
        return refuse(error,
                      "it has %lld bytes, and the device binds at most %lld; split the work into "
                      "several dispatches",
                      (long long)bytes, (long long)most);
    if (binding->stride && bytes > binding->size && (bytes - binding->size) % binding->stride)
        return refuse(error, "its %lld bytes are not %lld and then whole items of %lld",
                      (long long)bytes, (long long)binding->size, (long long)binding->stride);

    // Even if it only writes, a shader may leave some of an array as it was.
    pum_place place;
    PUM_TRY(pum_entry_place(b->entry, array, PUM_READS | (binding->writes ? PUM_WRITES : 0), error,
                            &place));
    pum_gpu_range *range = &b->arguments[slot].range;
    *range = place.range;
    bool far = binding->kind == PUM_SPV_STORAGE_BUFFER && pum_is_far(b->entry->list->gpu, *range);
    if (!array->data || (!far && range->offset % WIDEST_ALIGNMENT == 0))
        return PUM_OK;
    if (binding->writes)
        b->twins[slot] = place.range;
    PUM_TRY(pum_entry_scratch(b->entry, bytes, error, range));
    return pum_entry_add_copy(b->entry, place.range, *range, error);
}

static pum_status bind_descriptor(binder *b, const pum_spv_binding *binding,
                                  const pum_argument *given, int64_t slot, pum_error *error)
{
    const pum_array *array = &given->array;
    bool samples = binding->kind == PUM_SPV_SAMPLER || binding->kind == PUM_SPV_COMBINED_IMAGE;
    b->sources[slot] = given;
    if (given->sampler && !samples)
        return refuse(error, "it is %s, and takes no sampler", pum_spv_kind_name(binding->kind));
    if (binding->kind == PUM_SPV_STORAGE_BUFFER || binding->kind == PUM_SPV_UNIFORM_BUFFER)
        return bind_buffer(b, binding, array, slot, error);
    if (array->data || array->buffer || (array->image && binding->kind == PUM_SPV_SAMPLER))
        return refuse(error, "it is %s, and takes no %s", pum_spv_kind_name(binding->kind),
                      array->image ? "image" : "buffer or host data");
    if (given->sampler) {
        PUM_TRY(pum_entry_hold(b->entry, &given->sampler->resource, error));
        b->arguments[slot].sampler = given->sampler->sampler;
    }
    if (array->image) {
        PUM_TRY(pum_entry_hold(b->entry, &array->image->resource, error));
        b->arguments[slot].image = array->image->image;
    }
    return PUM_OK;
}

static pum_status bind_parameter(binder *b, int index, const pum_argument *given, pum_error *error)
{
    const pum_spv_kernel *kernel = b->kernel;
    if (b->given[index] == b->shader->parameters[index].count)
        return refuse(error, "it is given more often than the shader takes it");
    int64_t slot = b->first[index] + b->given[index]++;
    if (index < kernel->binding_count)
        return bind_descriptor(b, &kernel->bindings[index], given, slot, error);

    const pum_spv_constant *constant = &kernel->pushed[index - kernel->binding_count];
    PUM_TRY(pum_check_constant(&given->array, constant, error));
    if (constant->offset + constant->size <= kernel->pushed_bytes)
        memcpy(b->pushed + constant->offset, given->array.data, (size_t)constant->size);
    return PUM_OK;
}

static pum_status bind_all(binder *b, const pum_dispatch *dispatch, pum_error *error)
{
    for (size_t i = 0; i < dispatch->argument_count; i++) {
        const pum_argument *given = &dispatch->arguments[i];
        int index;
        PUM_TRY(look_up(b->shader, given->name, error, &index));
        pum_status status = index == UNUSED ? PUM_OK : bind_parameter(b, index, given, error);
        if (status != PUM_OK) {
            pum_error_prefix(error, "argument \"%s\": ", given->name);
            return status;
        }
    }
    const pum_spv_kernel *kernel = b->kernel;
    int needed = kernel->binding_count + (kernel->pushed_bytes ? kernel->pushed_count : 0);
    for (int i = 0; i < needed; i++) {
        const pum_parameter_info *parameter = &b->shader->parameters[i];
        if (b->given[i] == parameter->count)
            continue;
        if (parameter->count > 1)
            return refuse(error, "\"%s\" is an array of %u bindings, and has %lld arguments",
                          parameter->name, parameter->count, (long long)b->given[i]);
        return refuse(error, "there is no argument for \"%s\", which is %s", parameter->name,
                      i < kernel->binding_count ? pum_spv_kind_name(kernel->bindings[i].kind)
                                                : "a push constant");
    }
    return PUM_OK;
}

// The grid ----------------------------------------------------------------------------------------

// The axes of an argument in texels or items, the innermost first. Gives their number.
static int list_axes(const pum_spv_binding *binding, const pum_array *array, int64_t *axes)
{
    if (array->image) {
        const pum_image_options *image = &array->image->image->options;
        axes[0] = image->width;
        axes[1] = image->height;
        axes[2] = pum_max(image->depth, 1);
        return 3;
    }
    int64_t element = (int64_t)pum_dtype_size(array->dtype), bytes = element;
    for (int axis = 0; axis < array->rank; axis++)
        bytes *= axes[axis] = array->shape[array->rank - 1 - axis];
    int64_t item = binding->stride ? binding->stride : element;
    int64_t header = binding->stride ? binding->size : 0;
    if (array->rank < 2 || header || axes[0] * element % item) {
        axes[0] = pum_max(bytes - header, 0) / item;
        return 1;
    }
    axes[0] = axes[0] * element / item;
    if (item == element || axes[0] > 1)
        return array->rank;
    memmove(axes, axes + 1, (size_t)(array->rank - 1) * sizeof *axes);  // It lay within an item.
    return array->rank - 1;
}

static pum_status infer_threads(const binder *b, const char *name, pum_error *error,
                                int64_t threads[3])
{
    const pum_spv_kernel *kernel = b->kernel;
    int index = 0;
    if (name)
        PUM_TRY(look_up(b->shader, name, error, &index));
    while (!name && index < kernel->binding_count && !kernel->bindings[index].writes)
        index++;
    const pum_array *array =
        index >= 0 && index < kernel->binding_count ? &b->sources[b->first[index]]->array : NULL;
    if (!array || (!array->data && !array->buffer && !array->image))
        return refuse(error, "the grid cannot be inferred, since %s; set `threads` or `groups`",
                      name ? "`grid_from` names no buffer or image that is used"
                           : "the shader writes nothing");

    int64_t axes[PUM_MAX_RANK];
    int count = list_axes(&kernel->bindings[index], array, axes);
    int last = kernel->group[2] > 1 ? 2 : kernel->group[1] > 1;
    threads[0] = threads[1] = threads[2] = 1;
    for (int axis = 0; axis < count; axis++)
        threads[array->image ? axis : pum_min(axis, last)] *= axes[axis];
    return PUM_OK;
}

static bool any(const uint32_t *numbers)
{
    return numbers[0] || numbers[1] || numbers[2];
}

static pum_status choose_grid(const binder *b, const pum_dispatch *dispatch, pum_error *error,
                              uint32_t groups[3])
{
    if (any(dispatch->threads) + any(dispatch->groups) + (dispatch->grid_from != NULL) > 1)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "set at most one of `threads`, `groups` and `grid_from`");
    int64_t threads[3];
    for (int axis = 0; axis < 3; axis++)
        threads[axis] = pum_max(dispatch->threads[axis], 1);
    if (!any(dispatch->threads) && !any(dispatch->groups))
        PUM_TRY(infer_threads(b, dispatch->grid_from, error, threads));
    for (int axis = 0; axis < 3; axis++)
        groups[axis] = (uint32_t)pum_max(dispatch->groups[axis],
                                         pum_div_up(threads[axis], b->kernel->group[axis]));
    return PUM_OK;
}

// The whole ---------------------------------------------------------------------------------------

static pum_status add_dispatch(pum_entry *entry, pum_shader *shader, const pum_dispatch *dispatch,
                               pum_error *error)
{
    pum_arena *arena = &entry->arena;
    const pum_spv_kernel *kernel = &shader->kernel;
    binder b = {entry, shader, kernel};
    b.first = PUM_NEW(arena, int64_t, shader->info.parameter_count);
    b.given = PUM_NEW(arena, int64_t, shader->info.parameter_count);
    int64_t slots = 0;
    for (int i = 0; b.first && i < kernel->binding_count; slots += kernel->bindings[i++].count)
        b.first[i] = slots;
    b.pushed = PUM_NEW(arena, uint8_t, kernel->pushed_bytes);
    b.sources = PUM_NEW(arena, const pum_argument *, slots);
    b.arguments = PUM_NEW(arena, pum_gpu_argument, slots);
    b.twins = PUM_NEW(arena, pum_gpu_range, slots);
    pum_gpu_launch *launch = PUM_NEW(arena, pum_gpu_launch, 1);
    if (!b.first || !b.given || !b.pushed || !b.sources || !b.arguments || !b.twins || !launch)
        return pum_out_of_memory(error);

    *launch = (pum_gpu_launch){shader->shader, b.arguments, b.pushed};
    pum_status status = pum_entry_hold(entry, &shader->resource, error);
    if (status != PUM_OK) {
        pum_error_prefix(error, "the shader: ");
        return status;
    }
    PUM_TRY(bind_all(&b, dispatch, error));
    PUM_TRY(choose_grid(&b, dispatch, error, launch->groups));
    PUM_TRY(pum_entry_add(entry, (pum_gpu_command){PUM_GPU_LAUNCH, .launch = launch}, error));
    for (int64_t i = 0; i < slots; i++)
        if (b.twins[i].buffer)
            PUM_TRY(pum_entry_add_copy(entry, b.arguments[i].range, b.twins[i], error));
    return PUM_OK;
}

pum_status pum_list_add_dispatch(pum_list *list, pum_shader *shader, const pum_dispatch *dispatch,
                                 pum_error *error)
{
    PUM_REQUIRE(shader, error);
    pum_dispatch own;
    PUM_TRY(pum_read_options(dispatch, "pum_dispatch", sizeof own, error, &own));
    if (own.argument_count > 0)
        PUM_REQUIRE(dispatch->arguments, error);
    pum_entry *entry;
    PUM_TRY(pum_list_begin_entry(list, error, &entry));
    return pum_list_end_entry(entry, add_dispatch(entry, shader, &own, error));
}

pum_status pum_shader_run(pum_shader *shader, const pum_dispatch *dispatch, pum_error *error)
{
    PUM_REQUIRE(shader, error);
    pum_list *list;
    PUM_TRY(pum_list_create(shader->resource.device, NULL, error, &list));
    pum_status status = pum_list_add_dispatch(list, shader, dispatch, error);
    if (status == PUM_OK)
        status = pum_list_run(list, error);
    pum_list_release(list);
    return status;
}
