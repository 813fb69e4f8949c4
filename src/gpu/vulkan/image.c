// An image of our own is made as a caller would make one, with every usage that its format allows,
// and then wrapped like the caller's.
#include "gpu/vulkan/image.h"

#include "base/numbers.h"
#include "gpu/texels.h"
#include "gpu/vulkan/list.h"

#include <stdlib.h>

static const struct {
    pum_image_use use;
    VkImageUsageFlags usage;
    VkFormatFeatureFlags feature;
} use_table[] = {
    {PUM_IMAGE_SAMPLE, VK_IMAGE_USAGE_SAMPLED_BIT, VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT},
    {PUM_IMAGE_FILTER, VK_IMAGE_USAGE_SAMPLED_BIT,
     VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT},
    {PUM_IMAGE_STORE, VK_IMAGE_USAGE_STORAGE_BIT, VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT},
    {PUM_IMAGE_ATOMICS, VK_IMAGE_USAGE_STORAGE_BIT, VK_FORMAT_FEATURE_STORAGE_IMAGE_ATOMIC_BIT},
    {PUM_IMAGE_COPY_FROM, VK_IMAGE_USAGE_TRANSFER_SRC_BIT, VK_FORMAT_FEATURE_TRANSFER_SRC_BIT},
    {PUM_IMAGE_COPY_TO, VK_IMAGE_USAGE_TRANSFER_DST_BIT, VK_FORMAT_FEATURE_TRANSFER_DST_BIT},
};

static VkFormatFeatureFlags features_of(const pum_vk_device *device, VkFormat format,
                                        VkImageTiling tiling)
{
    VkFormatProperties properties;
    device->instance.vk.GetPhysicalDeviceFormatProperties(device->adapter->handle, format,
                                                          &properties);
    VkFormatFeatureFlags features = tiling == VK_IMAGE_TILING_LINEAR
                                        ? properties.linearTilingFeatures
                                        : properties.optimalTilingFeatures;
    if (features && !device->adapter->has[PUM_VK_1_1])  // Which was the first to tell of these.
        features |= VK_FORMAT_FEATURE_TRANSFER_SRC_BIT | VK_FORMAT_FEATURE_TRANSFER_DST_BIT;
    return features;
}

static pum_status check_description(const pum_vk_device *device, VkFormat format, bool ycbcr,
                                    const pum_image_options *extent, pum_error *error)
{
    if (!ycbcr && !pum_texel_find((pum_texel_format)format))
        return pum_fail(error, PUM_UNSUPPORTED,
                        "format %d is none of pum_texel_format's, and has no YCbCr conversion",
                        (int)format);
    if (ycbcr && !device->adapter->features.ycbcr.samplerYcbcrConversion)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "a YCbCr image needs the feature samplerYcbcrConversion");
    if (!extent->width || !extent->height)
        return pum_fail(error, PUM_BAD_ARGUMENT, "an image of %u x %u texels is empty",
                        extent->width, extent->height);
    return PUM_OK;
}

// Wrapping ----------------------------------------------------------------------------------------

static VkResult create_conversion(const pum_vk_device *device,
                                  const VkSamplerYcbcrConversionCreateInfo *ycbcr,
                                  VkSamplerYcbcrConversionInfo *link, pum_vk_image *image)
{
    VK_TRY(
        device->vk.CreateSamplerYcbcrConversion(device->handle, ycbcr, NULL, &image->conversion));
    link->conversion = image->conversion;
    VkSamplerCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .pNext = link,
        .magFilter = ycbcr->chromaFilter,
        .minFilter = ycbcr->chromaFilter,
        .addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
        .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
        .addressModeW = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    };
    return device->vk.CreateSampler(device->handle, &info, NULL, &image->sampler);
}

static VkResult create_view(const pum_vk_device *device, const pum_vulkan_image_options *options,
                            pum_vk_image *image)
{
    if (!(image->base.uses & (PUM_IMAGE_SAMPLE | PUM_IMAGE_STORE)))
        return VK_SUCCESS;
    VkSamplerYcbcrConversionInfo link = {VK_STRUCTURE_TYPE_SAMPLER_YCBCR_CONVERSION_INFO};
    if (options->ycbcr)
        VK_TRY(create_conversion(device, options->ycbcr, &link, image));
    VkImageViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .pNext = options->ycbcr ? &link : NULL,
        .image = image->handle,
        .viewType = options->depth ? VK_IMAGE_VIEW_TYPE_3D : VK_IMAGE_VIEW_TYPE_2D,
        .format = options->format,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    return device->vk.CreateImageView(device->handle, &info, NULL, &image->view);
}

static void choose_layouts(const pum_vulkan_image_options *options, pum_vk_image *image)
{
    bool fresh = options->layout == VK_IMAGE_LAYOUT_UNDEFINED ||
                 options->layout == VK_IMAGE_LAYOUT_PREINITIALIZED;
    bool only_sampled = !(image->base.uses & ~(unsigned)(PUM_IMAGE_SAMPLE | PUM_IMAGE_FILTER));
    image->before = options->layout;
    image->during = only_sampled && options->layout == VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
                        ? options->layout
                        : VK_IMAGE_LAYOUT_GENERAL;
    image->after = options->final_layout ? options->final_layout
                   : fresh               ? VK_IMAGE_LAYOUT_GENERAL
                                         : options->layout;
}

pum_status pum_vk_wrap_image(pum_vk_device *device, const pum_vulkan_image_options *options,
                             VkFormatFeatureFlags features, pum_error *error, pum_vk_image **out)
{
    *out = NULL;
    pum_texel_format format = options->ycbcr ? PUM_TEXEL_OPAQUE : (pum_texel_format)options->format;
    pum_image_options own = {sizeof own, format, options->width, options->height, options->depth};
    PUM_TRY(pum_vk_check_alive(device, error));
    PUM_TRY(check_description(device, options->format, options->ycbcr, &own, error));
    pum_vk_image *image = calloc(1, sizeof *image);
    if (!image)
        return pum_out_of_memory(error);

    *image = (pum_vk_image){.base.options = own, .handle = options->image, .borrowed = true};
    VkImageUsageFlags usage = options->usage & (options->ycbcr ? VK_IMAGE_USAGE_SAMPLED_BIT : ~0u);
    if (!features)
        features = features_of(device, options->format, options->tiling);
    for (size_t i = 0; i < PUM_COUNT_OF(use_table); i++)
        if ((usage & use_table[i].usage) && (features & use_table[i].feature))
            image->base.uses |= use_table[i].use;
    choose_layouts(options, image);

    pum_status status =
        pum_vk_check(device, create_view(device, options, image), "view an image", error);
    if (status == PUM_OK)
        *out = image;
    else
        pum_vk_destroy_image(&device->gpu, &image->base);
    return status;
}

// Our own -----------------------------------------------------------------------------------------

static pum_status describe(pum_vk_device *device, const pum_image_options *options,
                           pum_error *error, VkImageCreateInfo *info)
{
    *info = (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = options->depth ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
        .format = (VkFormat)options->format,
        .extent = {options->width, options->height, options->depth ? options->depth : 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
    };
    PUM_TRY(check_description(device, info->format, false, options, error));
    VkFormatFeatureFlags features = features_of(device, info->format, info->tiling);
    for (size_t i = 0; i < PUM_COUNT_OF(use_table); i++)
        info->usage |= features & use_table[i].feature ? use_table[i].usage : 0;

    const pum_texel_info *texel = pum_texel_find(options->format);
    VkImageFormatProperties most;
    VkResult result = !info->usage ? VK_ERROR_FORMAT_NOT_SUPPORTED
                                   : device->instance.vk.GetPhysicalDeviceImageFormatProperties(
                                         device->adapter->handle, info->format, info->imageType,
                                         info->tiling, info->usage, 0, &most);
    if (result == VK_ERROR_FORMAT_NOT_SUPPORTED)
        return pum_fail(error, PUM_UNSUPPORTED, "%s has no such images of the format %s",
                        device->gpu.info.name, texel->name);
    PUM_TRY(pum_vk_check(device, result, "ask about images", error));
    const VkExtent3D *size = &info->extent, *limit = &most.maxExtent;
    double bytes = (double)size->width * size->height * size->depth * texel->bytes;
    int64_t most_bytes = device->gpu.caps.max_buffer_bytes;
    if (most.maxResourceSize < (uint64_t)most_bytes)
        most_bytes = (int64_t)most.maxResourceSize;
    if (size->width > limit->width || size->height > limit->height || size->depth > limit->depth ||
        bytes > (double)most_bytes)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "an image of %u x %u x %u texels is too large: %s allows %u x %u x %u, and "
                        "%lld bytes. Cut it into tiles",
                        size->width, size->height, size->depth, device->gpu.info.name, limit->width,
                        limit->height, limit->depth, (long long)most_bytes);
    return PUM_OK;
}

static VkResult create_bound(pum_vk_device *device, const VkImageCreateInfo *info, VkImage *handle,
                             pum_vk_memory *memory, int64_t *size)
{
    VK_TRY(device->vk.CreateImage(device->handle, info, NULL, handle));
    VkMemoryRequirements needs;
    device->vk.GetImageMemoryRequirements(device->handle, *handle, &needs);
    *size = (int64_t)needs.size;
    VK_TRY(pum_vk_allocate(device, PUM_MEMORY_DEVICE, *size, needs.memoryTypeBits, NULL, memory));
    return device->vk.BindImageMemory(device->handle, *handle, memory->handle, 0);
}

pum_status pum_vk_create_image(pum_gpu *gpu, const pum_image_options *options, pum_error *error,
                               pum_gpu_image **out)
{
    *out = NULL;
    pum_vk_device *device = pum_vk_device_of(gpu);
    VkImageCreateInfo info;
    PUM_TRY(pum_vk_check_alive(device, error));
    PUM_TRY(describe(device, options, error, &info));

    pum_vulkan_image_options made = {
        .format = info.format,
        .width = options->width,
        .height = options->height,
        .depth = options->depth,
        .usage = info.usage,
    };
    pum_vk_memory memory = {0};
    pum_vk_image *image = NULL;
    int64_t size = 0;
    VkResult result = create_bound(device, &info, &made.image, &memory, &size);
    pum_status status = pum_vk_check_made(device, result, "an image", size, error);
    if (status == PUM_OK)
        status = pum_vk_wrap_image(device, &made, 0, error, &image);
    if (status == PUM_OK)
        status = pum_vk_settle_image(device, &image->base, error);
    if (status != PUM_OK) {
        pum_vk_destroy_image(gpu, (pum_gpu_image *)image);
        device->vk.DestroyImage(device->handle, made.image, NULL);
        pum_vk_free(device, &memory);
        return status;
    }
    image->borrowed = false;
    image->before = image->after;
    image->memory = memory;
    image->base.memory.allocated = memory.counted;
    *out = &image->base;
    return PUM_OK;
}

void pum_vk_destroy_image(pum_gpu *gpu, pum_gpu_image *image)
{
    if (!image)
        return;
    pum_vk_device *device = pum_vk_device_of(gpu);
    pum_vk_image *own = (pum_vk_image *)image;
    device->vk.DestroyImageView(device->handle, own->view, NULL);
    device->vk.DestroySampler(device->handle, own->sampler, NULL);
    if (own->conversion)
        device->vk.DestroySamplerYcbcrConversion(device->handle, own->conversion, NULL);
    if (!own->borrowed)
        device->vk.DestroyImage(device->handle, own->handle, NULL);
    pum_vk_free(device, &own->memory);
    free(own);
}

// Samplers ----------------------------------------------------------------------------------------

pum_status pum_vk_create_sampler(pum_gpu *gpu, const pum_sampler_options *options, pum_error *error,
                                 pum_gpu_sampler **out)
{
    *out = NULL;
    pum_vk_device *device = pum_vk_device_of(gpu);
    PUM_TRY(pum_vk_check_alive(device, error));
    const pum_sampler_wrap *wrap = options->wrap;
    if ((unsigned)(options->magnify | options->minify) > PUM_SAMPLER_LINEAR ||
        (unsigned)(wrap[0] | wrap[1] | wrap[2]) > PUM_SAMPLER_BORDER ||
        (unsigned)options->border > PUM_SAMPLER_WHITE_INT)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the sampler has a filter, a wrap or a border that Pumice does not know");
    pum_vk_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return pum_out_of_memory(error);

    sampler->base.options = *options;
    VkSamplerCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .magFilter = (VkFilter)options->magnify,
        .minFilter = (VkFilter)options->minify,
        .addressModeU = (VkSamplerAddressMode)wrap[0],
        .addressModeV = (VkSamplerAddressMode)wrap[1],
        .addressModeW = (VkSamplerAddressMode)wrap[2],
        .maxLod = 0.25f,  // Stays on the first level, yet lets a shader ask for minifying.
        .borderColor = (VkBorderColor)options->border,
    };
    VkResult result = device->vk.CreateSampler(device->handle, &info, NULL, &sampler->handle);
    if (result == VK_SUCCESS)
        *out = &sampler->base;
    else
        free(sampler);
    return pum_vk_check(device, result, "create a sampler", error);
}

void pum_vk_destroy_sampler(pum_gpu *gpu, pum_gpu_sampler *sampler)
{
    if (!sampler)
        return;
    const pum_vk_device *device = pum_vk_device_of(gpu);
    device->vk.DestroySampler(device->handle, ((pum_vk_sampler *)sampler)->handle, NULL);
    free(sampler);
}
