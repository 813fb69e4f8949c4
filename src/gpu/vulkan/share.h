// Buffers whose memory is not ours alone. The options are those of vulkan.h, read in full.
#pragma once

#include "gpu/vulkan/buffer.h"

// share.c -----------------------------------------------------------------------------------------

pum_status pum_vk_wrap_buffer(pum_vk_device *device, const pum_vulkan_buffer_options *options,
                              pum_error *error, pum_gpu_buffer **out);
pum_status pum_vk_create_shared(pum_vk_device *device, pum_vulkan_memory_kind kind, int64_t size,
                                pum_error *error, pum_gpu_buffer **out);
pum_status pum_vk_export(pum_vk_device *device, const pum_gpu_buffer *buffer, pum_error *error,
                         pum_vulkan_memory *out);
pum_status pum_vk_import(pum_vk_device *device, const pum_vulkan_memory *memory, pum_error *error,
                         pum_gpu_buffer **out);

// Memory that others have allocated, as one of the `allowed` types.
typedef struct pum_vk_import_desc {
    VkExternalMemoryHandleTypeFlagBits type;
    const void *link;  // The struct that names the handle to vkAllocateMemory().
    int64_t bytes, allocated;
    uint32_t allowed;
    bool dedicated;
} pum_vk_import_desc;

pum_status pum_vk_import_buffer(pum_vk_device *device, const pum_vk_import_desc *desc,
                                pum_error *error, pum_gpu_buffer **out);

// android.c ---------------------------------------------------------------------------------------

pum_status pum_vk_import_android_buffer(pum_vk_device *device, struct AHardwareBuffer *hardware,
                                        int64_t bytes, pum_error *error, pum_gpu_buffer **out);
pum_status pum_vk_import_android_image(pum_vk_device *device, struct AHardwareBuffer *hardware,
                                       uint32_t width, uint32_t height, pum_error *error,
                                       pum_gpu_image **out);
