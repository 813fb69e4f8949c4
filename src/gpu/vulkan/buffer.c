// Creates buffers in the best memory that has room.
#include "gpu/vulkan/buffer.h"

#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>

static int64_t atom_size(const pum_vk_device *device)
{
    return (int64_t)device->adapter->properties.limits.nonCoherentAtomSize;
}

static VkResult create_handle(const pum_vk_device *device, pum_memory memory, pum_vk_buffer *buffer)
{
    // Uploads write it on one family of queues, and kernels read it on another.
    bool shared = memory == PUM_MEMORY_DEVICE && device->transfer_queue.handle;
    const uint32_t families[] = {device->queues[0].family, device->transfer_queue.family};
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = (VkDeviceSize)buffer->base.size,
        .usage = PUM_VK_BUFFER_USAGE,
        .sharingMode = shared ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = shared ? 2 : 0,
        .pQueueFamilyIndices = families,
    };
    return device->vk.CreateBuffer(device->handle, &info, NULL, &buffer->handle);
}

// Never asks for more than the heap holds: AMD's drivers may grant it, and then go down.
static VkResult allocate(pum_vk_device *device, const VkMemoryAllocateInfo *info, bool imported,
                         pum_vk_memory *out)
{
    uint64_t charge = imported ? 0 : info->allocationSize;
    if (!pum_budget_take(&device->gpu.budget, charge))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    const VkPhysicalDeviceMemoryProperties *memory = &device->adapter->memory;
    uint32_t heap = memory->memoryTypes[info->memoryTypeIndex].heapIndex;
    VkDeviceMemory allocation;
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    uint64_t used = atomic_fetch_add(&device->heap_use[heap], info->allocationSize);
    if (used + info->allocationSize <= memory->memoryHeaps[heap].size)
        result = device->vk.AllocateMemory(device->handle, info, NULL, &allocation);
    if (result == VK_SUCCESS) {
        *out = (pum_vk_memory){allocation, info->memoryTypeIndex, (int64_t)info->allocationSize,
                               imported};
        return result;
    }
    device->heap_use[heap] -= info->allocationSize;
    pum_budget_give(&device->gpu.budget, charge);
    return result;
}

VkResult pum_vk_allocate(pum_vk_device *device, pum_memory memory, int64_t size, uint32_t allowed,
                         const void *next, pum_vk_memory *out)
{
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, (VkDeviceSize)size};
    for (;; allowed &= ~(1u << info.memoryTypeIndex)) {
        int type =
            pum_vk_choose_memory(device->adapter, memory, device->gpu.caps.unified_memory, allowed);
        if (type < 0)
            return VK_ERROR_OUT_OF_DEVICE_MEMORY;
        info.memoryTypeIndex = (uint32_t)type;
        VkResult result = allocate(device, &info, false, out);
        if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY)
            return result;
    }
}

VkResult pum_vk_allocate_shared(pum_vk_device *device, int64_t size, uint32_t allowed,
                                const void *next, bool imported, pum_vk_memory *out)
{
    int best = pum_vk_choose_memory(device->adapter, PUM_MEMORY_DEVICE,
                                    device->gpu.caps.unified_memory, allowed);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, (VkDeviceSize)size,
                                 (uint32_t)(best >= 0 ? best : __builtin_ctz(allowed))};
    return allocate(device, &info, imported, out);
}

void pum_vk_free(pum_vk_device *device, pum_vk_memory *memory)
{
    device->vk.FreeMemory(device->handle, memory->handle, NULL);
    uint32_t heap = device->adapter->memory.memoryTypes[memory->type].heapIndex;
    device->heap_use[heap] -= (uint64_t)memory->counted;
    pum_budget_give(&device->gpu.budget, memory->imported ? 0 : (uint64_t)memory->counted);
    *memory = (pum_vk_memory){0};
}

static VkResult bind_and_map(const pum_vk_device *device, pum_memory memory, pum_vk_buffer *buffer)
{
    VkResult result =
        device->vk.BindBufferMemory(device->handle, buffer->handle, buffer->memory.handle, 0);
    VkMemoryPropertyFlags flags =
        device->adapter->memory.memoryTypes[buffer->memory.type].propertyFlags;
    bool wanted = memory != PUM_MEMORY_DEVICE || device->gpu.caps.unified_memory;
    if (result != VK_SUCCESS || !wanted || !(flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT))
        return result;

    void *host = NULL;
    result =
        device->vk.MapMemory(device->handle, buffer->memory.handle, 0, VK_WHOLE_SIZE, 0, &host);
    buffer->host = host;
    buffer->base.mapped = memory == PUM_MEMORY_DEVICE ? NULL : host;
    buffer->coherent = (flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) && !device->mask.non_coherent;
    return result;
}

static VkResult give_memory(pum_vk_device *device, pum_memory memory, pum_vk_buffer *buffer)
{
    VkMemoryRequirements needs;
    device->vk.GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
    buffer->base.allocated = pum_round_up((int64_t)needs.size, atom_size(device));
    VK_TRY(pum_vk_allocate(device, memory, buffer->base.allocated, needs.memoryTypeBits, NULL,
                           &buffer->memory));
    return bind_and_map(device, memory, buffer);
}

// A discrete card computes in its own heap alone; on other devices any heap will do.
uint64_t pum_vk_free_memory(pum_gpu *gpu)
{
    const pum_vk_device *device = pum_vk_device_of(gpu);
    const pum_vk_adapter *adapter = device->adapter;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT told = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 query = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &told};
    if (adapter->has[PUM_VK_1_1] && adapter->has[PUM_VK_MEMORY_BUDGET])
        device->instance.vk.GetPhysicalDeviceMemoryProperties2(adapter->handle, &query);

    uint64_t sum = 0, largest_own = 0;
    for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &adapter->memory.memoryHeaps[i];
        uint64_t left = pum_bytes_left(heap->size, device->heap_use[i]);
        uint64_t granted = pum_bytes_left(told.heapBudget[i], told.heapUsage[i]);
        if (told.heapBudget[i] && granted < left)
            left = granted;
        sum += left;
        if ((heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && left > largest_own)
            largest_own = left;
    }
    return gpu->caps.unified_memory ? sum : largest_own;
}

pum_status pum_vk_check_made(pum_vk_device *device, VkResult result, const char *what, int64_t size,
                             pum_error *error)
{
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY && !device->lost)
        return pum_budget_refuse(&device->gpu.budget, what, (uint64_t)size,
                                 pum_gpu_room(&device->gpu), error);
    char deed[32];
    (void)snprintf(deed, sizeof deed, "create %s", what);
    return pum_vk_check(device, result, deed, error);
}

pum_status pum_vk_check_size(pum_vk_device *device, int64_t size, pum_error *error)
{
    const pum_gpu *gpu = &device->gpu;
    PUM_TRY(pum_vk_check_alive(device, error));
    if (size <= 0)
        return pum_fail(error, PUM_BAD_ARGUMENT, "a buffer cannot be empty");
    if (size > gpu->caps.max_buffer_bytes)
        return pum_fail(error, PUM_NO_MEMORY,
                        "a buffer of %lld bytes is needed, but %s allows %lld. Use a smaller input",
                        (long long)size, gpu->info.name, (long long)gpu->caps.max_buffer_bytes);
    return PUM_OK;
}

pum_status pum_vk_create_buffer(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out)
{
    *out = NULL;
    pum_vk_device *device = pum_vk_device_of(gpu);
    PUM_TRY(pum_vk_check_size(device, size, error));
    pum_vk_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return pum_out_of_memory(error);

    buffer->base.size = size;
    VkResult result = create_handle(device, memory, buffer);
    if (result == VK_SUCCESS)
        result = give_memory(device, memory, buffer);
    if (result == VK_SUCCESS) {
        *out = &buffer->base;
        return PUM_OK;
    }
    size = pum_max(size, buffer->base.allocated);
    pum_vk_destroy_buffer(gpu, &buffer->base);
    return pum_vk_check_made(device, result, "a buffer", size, error);
}

void pum_vk_destroy_buffer(pum_gpu *gpu, pum_gpu_buffer *buffer)
{
    if (!buffer)
        return;
    pum_vk_device *device = pum_vk_device_of(gpu);
    pum_vk_buffer *own = (pum_vk_buffer *)buffer;
    if (!own->borrowed)
        device->vk.DestroyBuffer(device->handle, own->handle, NULL);
    pum_vk_free(device, &own->memory);
    free(own);
}

VkMappedMemoryRange pum_vk_atoms_of(const pum_vk_device *device, pum_gpu_range range)
{
    int64_t start = range.offset - range.offset % atom_size(device);
    int64_t end = pum_round_up(range.offset + range.size, atom_size(device));
    return (VkMappedMemoryRange){
        .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
        .memory = pum_vk_buffer_of(range)->memory.handle,
        .offset = (VkDeviceSize)start,
        .size = (VkDeviceSize)(end - start),
    };
}
