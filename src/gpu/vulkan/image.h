// Images and samplers. Within a list an image has one layout, so that barriers need not name it.
#pragma once

#include "gpu/vulkan/buffer.h"

typedef struct pum_vk_image {
    pum_gpu_image base;
    VkImage handle;
    VkImageView view;
    pum_vk_memory memory;
    bool borrowed;  // The handle is the caller's.

    VkImageLayout before, during, after;  // A list.
    uint32_t other_family;                // As of a shared buffer.

    // Of a YCbCr image.
    VkSamplerYcbcrConversion conversion;
    VkSampler sampler;
} pum_vk_image;

typedef struct pum_vk_sampler {
    pum_gpu_sampler base;
    VkSampler handle;
} pum_vk_sampler;

static inline const pum_vk_image *pum_vk_image_of(const pum_gpu_image *image)
{
    return (const pum_vk_image *)image;
}

pum_status pum_vk_create_image(pum_gpu *gpu, const pum_image_options *options, pum_error *error,
                               pum_gpu_image **out);
void pum_vk_destroy_image(pum_gpu *gpu, pum_gpu_image *image);

// Makes a borrowed image. `features` are those of a format that Vulkan has no name for, or else 0.
pum_status pum_vk_wrap_image(pum_vk_device *device, const pum_vulkan_image_options *options,
                             VkFormatFeatureFlags features, pum_error *error, pum_vk_image **out);

pum_status pum_vk_create_sampler(pum_gpu *gpu, const pum_sampler_options *options, pum_error *error,
                                 pum_gpu_sampler **out);
void pum_vk_destroy_sampler(pum_gpu *gpu, pum_gpu_sampler *sampler);
