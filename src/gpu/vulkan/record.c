// Records a list. Its commands are first spelled out as accesses to byte ranges, from which follow
// the barriers, the memory to flush and the number of descriptors.
//
// There is no barrier at the start: a submission sees all that the host, and submissions whose
// fence was awaited, have written.
#include "base/numbers.h"
#include "gpu/hazards.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/list.h"
#include "gpu/vulkan/pipeline.h"

#include <stdlib.h>

typedef struct recorder {
    pum_gpu_list *list;
    const pum_gpu_list_desc *desc;
    const pum_vk_functions *vk;
    VkDevice device;
    pum_arena scratch;

    pum_access *accesses;
    size_t access_count;
    int barrier_count;
    const pum_vk_pipeline *bound;
} recorder;

// Accesses ----------------------------------------------------------------------------------------

static pum_status add_access(recorder *r, int command, pum_use use, pum_gpu_range range,
                             pum_error *error)
{
    PUM_TRY(pum_vk_check_range(range, error));
    r->accesses = pum_arena_grow(&r->scratch, r->accesses, r->access_count, sizeof *r->accesses);
    if (!r->accesses)
        return pum_out_of_memory(error);
    r->accesses[r->access_count++] = (pum_access){command, use, range};
    return PUM_OK;
}

static pum_status add_copy(recorder *r, int command, pum_error *error)
{
    const pum_gpu_range *ranges = r->desc->commands[command].ranges;
    if (ranges[0].size > ranges[1].size)
        return pum_fail(error, PUM_BAD_ARGUMENT, "%lld bytes cannot be copied into %lld",
                        (long long)ranges[0].size, (long long)ranges[1].size);
    PUM_TRY(add_access(r, command, PUM_USE_COPY_READ, ranges[0], error));
    return add_access(r, command, PUM_USE_COPY_WRITE, ranges[1], error);
}

static pum_status add_dispatch(recorder *r, int command, pum_error *error)
{
    const pum_caps *caps = &r->list->device->gpu.caps;
    const pum_gpu_command *dispatch = &r->desc->commands[command];
    const pum_vk_kernel *kernel = pum_vk_find_kernel(r->desc->pipelines, dispatch->kernel);
    if (!kernel)
        return pum_fail(error, PUM_BAD_ARGUMENT, "kernel %d is not compiled", dispatch->kernel);

    for (int i = 0; i < kernel->info->binding_count; i++) {
        pum_gpu_range range = dispatch->ranges[i];
        if (range.offset % caps->binding_alignment || range.size > caps->max_binding_bytes)
            return pum_fail(error, PUM_BAD_ARGUMENT,
                            "binding %d has %lld bytes at offset %lld; the device binds at most "
                            "%lld, at multiples of %d",
                            i, (long long)range.size, (long long)range.offset,
                            (long long)caps->max_binding_bytes, caps->binding_alignment);
        pum_use use = kernel->info->written >> i & 1 ? PUM_USE_KERNEL_WRITE : PUM_USE_KERNEL_READ;
        PUM_TRY(add_access(r, command, use, range, error));
    }
    return PUM_OK;
}

static pum_status gather_accesses(recorder *r, pum_error *error)
{
    for (int i = 0; i < r->desc->count; i++) {
        bool copy = r->desc->commands[i].kernel == PUM_GPU_COPY;
        pum_status status = copy ? add_copy(r, i, error) : add_dispatch(r, i, error);
        if (status != PUM_OK) {
            pum_error_prefix(error, "GPU command %d: ", i);
            return status;
        }
    }
    return PUM_OK;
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

static VkResult create_command_buffer(const recorder *r)
{
    pum_gpu_list *list = r->list;
    VkCommandPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .queueFamilyIndex = list->queue->family,
    };
    VK_TRY(r->vk->CreateCommandPool(r->device, &pool, NULL, &list->pool));
    VkCommandBufferAllocateInfo buffer = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = list->pool,
        .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
        .commandBufferCount = 1,
    };
    VK_TRY(r->vk->AllocateCommandBuffers(r->device, &buffer, &list->commands));
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    return r->vk->CreateFence(r->device, &fence, NULL, &list->fence);
}

static VkResult create_descriptor_pool(const recorder *r)
{
    if (!r->desc->pipelines || !r->access_count)
        return VK_SUCCESS;
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, (uint32_t)r->access_count};
    VkDescriptorPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = (uint32_t)r->desc->count,
        .poolSizeCount = 1,
        .pPoolSizes = &size,
    };
    return r->vk->CreateDescriptorPool(r->device, &info, NULL, &r->list->descriptors);
}

static VkResult start_timing(const recorder *r)
{
    pum_gpu_list *list = r->list;
    VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = (uint32_t)list->command_count + 1,
    };
    list->ticks = PUM_NEW(&list->arena, uint64_t, info.queryCount);
    if (!list->ticks)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VK_TRY(r->vk->CreateQueryPool(r->device, &info, NULL, &list->timestamps));
    r->vk->CmdResetQueryPool(list->commands, list->timestamps, 0, info.queryCount);
    return VK_SUCCESS;
}

// Commands ----------------------------------------------------------------------------------------

static const struct {
    pum_use use;
    VkPipelineStageFlags stage;
    VkAccessFlags reads, writes;
} use_table[] = {
    {PUM_USE_KERNEL_READ, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, 0},
    {PUM_USE_KERNEL_WRITE, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
     VK_ACCESS_SHADER_WRITE_BIT},
    {PUM_USE_COPY_READ, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, 0},
    {PUM_USE_COPY_WRITE, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, VK_ACCESS_TRANSFER_WRITE_BIT},
    {PUM_USE_HOST, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, VK_ACCESS_HOST_WRITE_BIT},
};

static void record_barrier(const recorder *r, pum_barrier barrier)
{
    VkPipelineStageFlags earlier = 0, later = 0;
    VkMemoryBarrier memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER};
    for (size_t i = 0; i < PUM_COUNT_OF(use_table); i++) {
        if (barrier.earlier & use_table[i].use) {
            earlier |= use_table[i].stage;
            memory.srcAccessMask |= use_table[i].writes;
        }
        if (barrier.later & use_table[i].use) {
            later |= use_table[i].stage;
            memory.dstAccessMask |= use_table[i].reads | use_table[i].writes;
        }
    }
    uint32_t count = memory.srcAccessMask ? 1 : 0;  // After mere reads, waiting is enough.
    r->vk->CmdPipelineBarrier(r->list->commands, earlier, later, 0, count, &memory, 0, NULL, 0,
                              NULL);
}

static void record_timestamp(const recorder *r, int index)
{
    if (r->list->timestamps)
        r->vk->CmdWriteTimestamp(r->list->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                 r->list->timestamps, (uint32_t)index);
}

static void record_copy(const recorder *r, pum_gpu_range from, pum_gpu_range to)
{
    VkBufferCopy region = {(VkDeviceSize)from.offset, (VkDeviceSize)to.offset,
                           (VkDeviceSize)from.size};
    r->vk->CmdCopyBuffer(r->list->commands, pum_vk_buffer_of(from)->handle,
                         pum_vk_buffer_of(to)->handle, 1, &region);
}

static VkResult bind_ranges(const recorder *r, const pum_vk_kernel *kernel,
                            const pum_gpu_range *ranges)
{
    VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = r->list->descriptors,
        .descriptorSetCount = 1,
        .pSetLayouts = &kernel->pipeline->set_layout,
    };
    VkDescriptorSet set;
    VK_TRY(r->vk->AllocateDescriptorSets(r->device, &allocation, &set));

    for (int i = 0; i < kernel->info->binding_count; i++) {
        VkDescriptorBufferInfo range = {pum_vk_buffer_of(ranges[i])->handle,
                                        (VkDeviceSize)ranges[i].offset,
                                        (VkDeviceSize)ranges[i].size};
        VkWriteDescriptorSet write = {
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = set,
            .dstBinding = (uint32_t)i,
            .descriptorCount = 1,
            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .pBufferInfo = &range,
        };
        r->vk->UpdateDescriptorSets(r->device, 1, &write, 0, NULL);
    }
    r->vk->CmdBindDescriptorSets(r->list->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                 kernel->pipeline->layout, 0, 1, &set, 0, NULL);
    return VK_SUCCESS;
}

static VkResult record_dispatch(recorder *r, const pum_gpu_command *command)
{
    const pum_vk_kernel *kernel = pum_vk_find_kernel(r->desc->pipelines, command->kernel);
    const uint32_t *grid = kernel->info->grid;
    if (!grid[0] || !grid[1] || !grid[2] || !kernel->info->binding_count)
        return VK_SUCCESS;  // It could have no effect, and some drivers reject it.
    if (r->bound != kernel->pipeline)
        r->vk->CmdBindPipeline(r->list->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                               kernel->pipeline->handle);
    r->bound = kernel->pipeline;
    VK_TRY(bind_ranges(r, kernel, command->ranges));
    r->vk->CmdDispatch(r->list->commands, grid[0], grid[1], grid[2]);
    return VK_SUCCESS;
}

static VkResult record_commands(recorder *r)
{
    const pum_gpu_list_desc *desc = r->desc;
    const pum_barrier *barriers =
        pum_place_barriers(&r->scratch, r->accesses, r->access_count, desc->count, desc->timed);
    if (!barriers)
        return VK_ERROR_OUT_OF_HOST_MEMORY;

    record_timestamp(r, 0);
    for (int i = 0; i < desc->count; i++) {
        const pum_gpu_command *command = &desc->commands[i];
        if (barriers[i].later && ++r->barrier_count != desc->omit_barrier)
            record_barrier(r, barriers[i]);
        if (command->kernel == PUM_GPU_COPY)
            record_copy(r, command->ranges[0], command->ranges[1]);
        else
            VK_TRY(record_dispatch(r, command));
        record_timestamp(r, i + 1);
    }
    if (barriers[desc->count].later)
        record_barrier(r, barriers[desc->count]);
    return VK_SUCCESS;
}

static VkResult record_list(recorder *r)
{
    if (!gather_atoms(r))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VK_TRY(create_command_buffer(r));
    VK_TRY(create_descriptor_pool(r));
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK_TRY(r->vk->BeginCommandBuffer(r->list->commands, &begin));
    if (r->desc->timed && r->list->device->gpu.caps.timestamps)
        VK_TRY(start_timing(r));
    VK_TRY(record_commands(r));
    return r->vk->EndCommandBuffer(r->list->commands);
}

pum_status pum_vk_record_for(pum_vk_device *device, const pum_vk_queue *queue,
                             const pum_gpu_list_desc *desc, pum_error *error, int *barriers,
                             pum_gpu_list **out)
{
    *out = NULL;
    PUM_TRY(pum_vk_check_alive(device, error));
    pum_gpu_list *list = malloc(sizeof *list);
    if (!list)
        return pum_out_of_memory(error);
    *list = (pum_gpu_list){.device = device, .queue = queue, .command_count = desc->count};

    recorder r = {.list = list, .desc = desc, .vk = &device->vk, .device = device->handle};
    pum_status status = gather_accesses(&r, error);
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
    pum_arena_release(&list->arena);
    free(list);
}
