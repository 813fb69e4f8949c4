// Buffers. Each has an allocation of its own: the planner asks for a few large ones.
#pragma once

#include "gpu/vulkan/device.h"

typedef struct pum_vk_buffer {
    pum_gpu_buffer base;
    VkBuffer handle;
    VkDeviceMemory memory;
    uint32_t heap;
    uint8_t *host;  // Like base.mapped, but set for PUM_MEMORY_DEVICE too on unified memory.
    bool coherent;
} pum_vk_buffer;

static inline const pum_vk_buffer *pum_vk_buffer_of(pum_gpu_range range)
{
    return (const pum_vk_buffer *)range.buffer;
}

pum_status pum_vk_create_buffer(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out);
void pum_vk_destroy_buffer(pum_gpu *gpu, pum_gpu_buffer *buffer);

// Refuses a range that is empty or leaves its buffer.
pum_status pum_vk_check_range(pum_gpu_range range, pum_error *error);

// What to flush or invalidate for a range: the whole atoms that it touches.
VkMappedMemoryRange pum_vk_atoms_of(const pum_vk_device *device, pum_gpu_range range);

// In upload.c.
pum_status pum_vk_upload(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error);
