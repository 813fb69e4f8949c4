// Buffers. Each has an allocation of its own: the planner asks for a few large ones.
#pragma once

#include "gpu/vulkan/device.h"

// Memory of our own, which counts against its heap. A zeroed one can be freed.
typedef struct pum_vk_memory {
    VkDeviceMemory handle;
    uint32_t type;
    int64_t counted;
    bool imported;  // Another has allocated it, so the budget leaves it out.
} pum_vk_memory;

typedef struct pum_vk_buffer {
    pum_gpu_buffer base;
    VkBuffer handle;
    pum_vk_memory memory;
    uint8_t *host;  // Like base.mapped, but set for PUM_MEMORY_DEVICE too on unified memory.
    bool coherent;
    bool borrowed;  // The handle is the caller's.

    // If it is shared: the queue family that stands for its other users, who hold it between lists.
    uint32_t other_family;
    VkExternalMemoryHandleTypeFlagBits exported;
    bool dedicated;
} pum_vk_buffer;

#define PUM_VK_BUFFER_USAGE                                                                        \
    (VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |                     \
     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

static inline const pum_vk_buffer *pum_vk_buffer_of(pum_gpu_range range)
{
    return (const pum_vk_buffer *)range.buffer;
}

pum_status pum_vk_create_buffer(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out);
void pum_vk_destroy_buffer(pum_gpu *gpu, pum_gpu_buffer *buffer);

// Refuses a size that no buffer can have.
pum_status pum_vk_check_size(pum_vk_device *device, int64_t size, pum_error *error);

// Takes the best of the `allowed` types that has room. `next` extends the VkMemoryAllocateInfo.
VkResult pum_vk_allocate(pum_vk_device *device, pum_memory memory, int64_t size, uint32_t allowed,
                         const void *next, pum_vk_memory *out);
// The same for memory that exists already, or is to be exported. The host's, or a camera's, may be
// of a type that we would not have chosen. `allowed` is not 0.
VkResult pum_vk_allocate_shared(pum_vk_device *device, int64_t size, uint32_t allowed,
                                const void *next, bool imported, pum_vk_memory *out);
void pum_vk_free(pum_vk_device *device, pum_vk_memory *memory);

uint64_t pum_vk_free_memory(pum_gpu *gpu);
// pum_vk_check() for the making of `what`, such as "a buffer", which takes `size` bytes.
pum_status pum_vk_check_made(pum_vk_device *device, VkResult result, const char *what, int64_t size,
                             pum_error *error);

// What to flush or invalidate for a range: the whole atoms that it touches.
VkMappedMemoryRange pum_vk_atoms_of(const pum_vk_device *device, pum_gpu_range range);

// In upload.c.
pum_status pum_vk_upload(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error);
pum_status pum_vk_gather(pum_gpu *gpu, pum_gpu_buffer *buffer, const pum_gpu_part *parts, int count,
                         pum_pool *pool, pum_error *error);
