// Records a list. Its commands are first spelled out as accesses to byte ranges, from which follow
// the barriers, the memory to flush, and what changes hands at either end.
//
// Most lists have no barrier at the start: a submission sees all that the host, and submissions
// whose fence was awaited, have written.
#include "base/numbers.h"
#include "gpu/vulkan/list.h"

#include <stdlib.h>

typedef struct recorder {
    pum_gpu_list *list;
    const pum_gpu_list_desc *desc;
    const pum_vk_functions *vk;
    VkDevice device;
    pum_arena scratch;

    int command;  // The one whose accesses are being gathered.
    pum_access *accesses;
    size_t access_count;
    int barrier_count;
} recorder;

// Accesses ----------------------------------------------------------------------------------------

static bool add_access(void *context, pum_use use, pum_gpu_range range, const pum_gpu_image *image)
{
    recorder *r = context;
    r->accesses = pum_arena_grow(&r->scratch, r->accesses, r->access_count, sizeof *r->accesses);
    if (!r->accesses)
        return false;
    r->accesses[r->access_count++] = (pum_access){r->command, use, range};
    if (image)
        return pum_vk_hand_over_image(r->list, pum_vk_image_of(image));
    // A caller may have mapped its own buffer.
    if (pum_vk_buffer_of(range)->borrowed && (use & PUM_USE_WRITES))
        r->list->to_host = (pum_barrier){r->list->to_host.earlier | use, PUM_USE_HOST};
    return pum_vk_hand_over_buffer(r->list, pum_vk_buffer_of(range));
}

static pum_status add_kernel(recorder *r, const pum_gpu_command *command, pum_error *error,
                             pum_vk_dispatch *out)
{
    pum_vk_device *device = r->list->device;
    const pum_caps *caps = &device->gpu.caps;
    pum_built_kernel kernel;
    PUM_TRY(pum_find_kernel(r->desc, command, error, &kernel));

    for (int i = 0; i < kernel.info->binding_count; i++) {
        pum_gpu_range range = command->ranges[i];
        if (range.offset % caps->binding_alignment || range.size > caps->max_binding_bytes)
            return pum_fail(error, PUM_BAD_ARGUMENT,
                            "binding %d has %lld bytes at offset %lld; the device binds at most "
                            "%lld, at multiples of %d",
                            i, (long long)range.size, (long long)range.offset,
                            (long long)caps->max_binding_bytes, caps->binding_alignment);
        PUM_TRY(pum_check_gpu_range(range, error));
        pum_use use = kernel.info->written >> i & 1 ? PUM_USE_KERNEL_WRITE : PUM_USE_KERNEL_READ;
        if (!add_access(r, use, range, NULL))
            return pum_out_of_memory(error);
    }
    VkResult result =
        pum_vk_describe_kernel(r->list, kernel.info, kernel.program, command->ranges, out);
    return pum_vk_check(device, result, "record commands", error);
}

pum_status pum_vk_check_command(pum_gpu *gpu, const pum_gpu_command *command, pum_error *error)
{
    return pum_check_command(&gpu->caps, &pum_vk_device_of(gpu)->limits, command, error);
}

static pum_status add_command(recorder *r, const pum_gpu_command *command, pum_error *error,
                              pum_vk_command *out)
{
    pum_gpu_list *list = r->list;
    out->kind = command->kernel;
    out->stamped = (r->desc->timed || command->stamped) && list->device->gpu.caps.timestamps;
    list->stamp_count += out->stamped;
    if (command->kernel >= 0)
        return add_kernel(r, command, error, &out->dispatch);

    PUM_TRY(pum_vk_check_command(&list->device->gpu, command, error));
    if (!pum_visit_accesses(command, add_access, r))
        return pum_out_of_memory(error);
    if (command->kernel == PUM_GPU_LAUNCH)
        return pum_vk_check(list->device,
                            pum_vk_describe_launch(list, command->launch, &out->dispatch),
                            "record commands", error);
    if (command->kernel == PUM_GPU_COPY) {
        out->ranges[0] = command->ranges[0];
        out->ranges[1] = command->ranges[1];
        return PUM_OK;
    }
    out->image_copy = pum_arena_copy(&list->arena, command->image_copy, 1, sizeof *out->image_copy);
    return out->image_copy ? PUM_OK : pum_out_of_memory(error);
}

static pum_status add_commands(recorder *r, pum_error *error)
{
    pum_gpu_list *list = r->list;
    list->commands = PUM_NEW(&list->arena, pum_vk_command, r->desc->count);
    if (!list->commands)
        return pum_out_of_memory(error);
    list->command_count = r->desc->count;
    for (int i = 0; i < list->command_count; i++) {
        r->command = i;
        pum_status status = add_command(r, &r->desc->commands[i], error, &list->commands[i]);
        if (status != PUM_OK) {
            pum_error_prefix(error, "GPU command %d: ", i);
            return status;
        }
    }
    return PUM_OK;
}

static bool place_barriers(recorder *r)
{
    pum_gpu_list *list = r->list;
    const pum_gpu_list_desc *desc = r->desc;
    const pum_barrier *barriers =
        pum_place_barriers(&r->scratch, r->accesses, r->access_count, desc->count, desc->timed);
    if (!barriers)
        return false;
    for (int i = 0; i < desc->count; i++)
        if (barriers[i].later && ++r->barrier_count != desc->omit_barrier)
            list->commands[i].before = barriers[i];
    list->to_host.earlier |= barriers[desc->count].earlier;
    list->to_host.later |= barriers[desc->count].later;
    list->opening.needed |= desc->ordered;
    list->closing.needed |= desc->ordered && list->device->borrowed;
    return true;
}

// Merges `added` into a range that it touches, if there is one.
static bool add_atoms(pum_arena *arena, pum_vk_atoms *atoms, VkMappedMemoryRange added)
{
    for (uint32_t i = 0; i < atoms->count; i++) {
        VkMappedMemoryRange *known = &atoms->ranges[i];
        int64_t start = pum_min(known->offset, added.offset);
        int64_t end = pum_max(known->offset + known->size, added.offset + added.size);
        if (known->memory == added.memory && end - start <= (int64_t)(known->size + added.size)) {
            known->offset = (VkDeviceSize)start;
            known->size = (VkDeviceSize)(end - start);
            return true;
        }
    }
    atoms->ranges = pum_arena_grow(arena, atoms->ranges, atoms->count, sizeof added);
    if (atoms->ranges)
        atoms->ranges[atoms->count++] = added;
    return atoms->ranges != NULL;
}

// What the device only writes is flushed too, lest a dirty cache line land on the result later.
static bool gather_atoms(const recorder *r)
{
    pum_gpu_list *list = r->list;
    for (size_t i = 0; i < r->access_count; i++) {
        const pum_access *access = &r->accesses[i];
        if (!access->range.buffer->mapped || pum_vk_buffer_of(access->range)->coherent)
            continue;
        VkMappedMemoryRange atoms = pum_vk_atoms_of(list->device, access->range);
        if (!add_atoms(&list->arena, &list->to_flush, atoms))
            return false;
        if ((access->use & PUM_USE_WRITES) && !add_atoms(&list->arena, &list->to_invalidate, atoms))
            return false;
    }
    return true;
}

// The list's objects ------------------------------------------------------------------------------

// Gives the number of command buffers.
static uint32_t place_cuts(pum_gpu_list *list)
{
    uint32_t count = 1;
    double seconds = 0;
    for (int i = 0; i < list->command_count; i++) {
        pum_vk_command *command = &list->commands[i];
        double own = command->dispatch.seconds;
        command->cut = own > 0 && seconds > 0 && seconds + own > PUM_SUBMISSION_SECONDS;
        seconds = command->cut ? own : seconds + own;
        count += command->cut + command->dispatch.extra_slices;
    }
    return count;
}

static VkResult create_command_buffers(const recorder *r)
{
    pum_gpu_list *list = r->list;
    list->buffer_count = place_cuts(list);
    list->buffers = PUM_NEW(&list->arena, VkCommandBuffer, list->buffer_count);
    if (!list->buffers)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkCommandPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .queueFamilyIndex = list->queue->family,
    };
    VK_TRY(r->vk->CreateCommandPool(r->device, &pool, NULL, &list->pool));
    VkCommandBufferAllocateInfo buffer = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = list->pool,
        .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
        .commandBufferCount = list->buffer_count,
    };
    VK_TRY(r->vk->AllocateCommandBuffers(r->device, &buffer, list->buffers));
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    return r->vk->CreateFence(r->device, &fence, NULL, &list->fence);
}

static VkResult create_timestamps(const recorder *r)
{
    pum_gpu_list *list = r->list;
    VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = ++list->stamp_count,  // With that of the start.
    };
    list->ticks = PUM_NEW(&list->arena, uint64_t, info.queryCount);
    if (!list->ticks)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    return r->vk->CreateQueryPool(r->device, &info, NULL, &list->timestamps);
}

static VkResult record_list(recorder *r)
{
    pum_gpu_list *list = r->list;
    if (!place_barriers(r) || !gather_atoms(r))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VK_TRY(create_command_buffers(r));
    VK_TRY(pum_vk_allocate_sets(list));
    if (list->stamp_count)
        VK_TRY(create_timestamps(r));
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    for (uint32_t i = 0; i < list->buffer_count; i++)
        VK_TRY(r->vk->BeginCommandBuffer(list->buffers[i], &begin));
    pum_vk_emit(list, NULL);
    for (uint32_t i = 0; i < list->buffer_count; i++)
        VK_TRY(r->vk->EndCommandBuffer(list->buffers[i]));
    return VK_SUCCESS;
}

// The list takes `image`, unless that is NULL, through its layouts even if no command uses it.
static pum_status record(pum_vk_device *device, const pum_vk_queue *queue,
                         const pum_gpu_list_desc *desc, const pum_gpu_image *image,
                         pum_error *error, int *barriers, pum_gpu_list **out)
{
    *out = NULL;
    PUM_TRY(pum_vk_check_alive(device, error));
    pum_gpu_list *list = malloc(sizeof *list);
    if (!list)
        return pum_out_of_memory(error);
    *list = (pum_gpu_list){.device = device, .queue = queue};

    recorder r = {.list = list, .desc = desc, .vk = &device->vk, .device = device->handle};
    pum_status status = add_commands(&r, error);
    if (status == PUM_OK && image && !pum_vk_hand_over_image(list, pum_vk_image_of(image)))
        status = pum_out_of_memory(error);
    if (status == PUM_OK)
        status = pum_vk_check(device, record_list(&r), "record commands", error);
    pum_arena_release(&r.scratch);
    if (barriers)
        *barriers = r.barrier_count;
    if (status == PUM_OK)
        *out = list;
    else
        pum_vk_destroy_list(list);
    return status;
}

pum_status pum_vk_record_for(pum_vk_device *device, const pum_vk_queue *queue,
                             const pum_gpu_list_desc *desc, pum_error *error, int *barriers,
                             pum_gpu_list **out)
{
    return record(device, queue, desc, NULL, error, barriers, out);
}

pum_status pum_vk_settle_image(pum_vk_device *device, const pum_gpu_image *image, pum_error *error)
{
    pum_gpu_list *list;
    PUM_TRY(record(device, device->queues, &(pum_gpu_list_desc){0}, image, error, NULL, &list));
    pum_status status = pum_vk_submit(list, error);
    if (status == PUM_OK)
        status = pum_vk_poll(list, true, error);
    pum_vk_destroy_list(list);
    return status;
}

pum_status pum_vk_record(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out)
{
    pum_vk_device *device = pum_vk_device_of(gpu);
    const pum_vk_queue *queue = &device->queues[desc->queue % device->queue_count];
    return pum_vk_record_for(device, queue, desc, error, barriers, out);
}

void pum_vk_destroy_list(pum_gpu_list *list)
{
    if (!list)
        return;
    const pum_vk_functions *vk = &list->device->vk;
    VkDevice device = list->device->handle;
    if (list->running)
        pum_vk_check(list->device, pum_vk_block(list), "wait for the device", NULL);
    vk->DestroyQueryPool(device, list->timestamps, NULL);
    vk->DestroyFence(device, list->fence, NULL);
    vk->DestroyCommandPool(device, list->pool, NULL);
    vk->DestroyDescriptorPool(device, list->descriptors, NULL);
    for (int i = 0; i < list->command_count; i++)
        if (list->commands[i].dispatch.variant)
            pum_vk_destroy_program(list->device, list->commands[i].dispatch.variant);
    pum_arena_release(&list->arena);
    free(list);
}
