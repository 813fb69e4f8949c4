// Imports Android's hardware buffers. Vulkan tells all but their size, so Android's own libraries
// are not needed. An image's format may be the vendor's secret; it then has only a number.
#include "gpu/texels.h"
#include "gpu/vulkan/image.h"
#include "gpu/vulkan/share.h"

#if defined(__ANDROID__) || defined(VK_USE_PLATFORM_ANDROID_KHR)

#include <vulkan/vulkan_android.h>

#define HANDLE_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID

typedef struct description {
    VkAndroidHardwareBufferPropertiesANDROID memory;
    VkAndroidHardwareBufferFormatPropertiesANDROID texels;
    VkImportAndroidHardwareBufferInfoANDROID link;
} description;

static pum_status describe(pum_vk_device *device, struct AHardwareBuffer *hardware, bool is_image,
                           pum_error *error, description *out)
{
    if (!device->adapter->has[PUM_VK_HARDWARE_BUFFER])
        return pum_fail(error, PUM_UNSUPPORTED, "%s lacks or has not enabled %s",
                        device->gpu.info.name,
                        VK_ANDROID_EXTERNAL_MEMORY_ANDROID_HARDWARE_BUFFER_EXTENSION_NAME);
    *out = (description){
        {VK_STRUCTURE_TYPE_ANDROID_HARDWARE_BUFFER_PROPERTIES_ANDROID,
         is_image ? &out->texels : NULL},
        {VK_STRUCTURE_TYPE_ANDROID_HARDWARE_BUFFER_FORMAT_PROPERTIES_ANDROID},
        {VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID, NULL, hardware},
    };
    PFN_vkGetAndroidHardwareBufferPropertiesANDROID ask =
        (PFN_vkGetAndroidHardwareBufferPropertiesANDROID)device->instance.vk.GetDeviceProcAddr(
            device->handle, "vkGetAndroidHardwareBufferPropertiesANDROID");
    return pum_vk_check(device, ask(device->handle, hardware, &out->memory),
                        "import a hardware buffer", error);
}

pum_status pum_vk_import_android_buffer(pum_vk_device *device, struct AHardwareBuffer *hardware,
                                        int64_t bytes, pum_error *error, pum_gpu_buffer **out)
{
    description found;
    PUM_TRY(describe(device, hardware, false, error, &found));
    pum_vk_import_desc desc = {HANDLE_TYPE, &found.link, bytes,
                               (int64_t)found.memory.allocationSize, found.memory.memoryTypeBits};
    return pum_vk_import_buffer(device, &desc, error, out);
}

static VkResult create_bound(pum_vk_device *device, const description *found,
                             const VkExternalFormatANDROID *format,
                             pum_vulkan_image_options *options, pum_vk_memory *memory)
{
    VkExternalMemoryImageCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                format, HANDLE_TYPE};
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = &external,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = options->format,
        .extent = {options->width, options->height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = options->usage,
    };
    VK_TRY(device->vk.CreateImage(device->handle, &info, NULL, &options->image));
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               &found->link, options->image};
    VK_TRY(pum_vk_allocate_shared(device, (int64_t)found->memory.allocationSize,
                                  found->memory.memoryTypeBits, &dedicated, true, memory));
    return device->vk.BindImageMemory(device->handle, options->image, memory->handle, 0);
}

pum_status pum_vk_import_android_image(pum_vk_device *device, struct AHardwareBuffer *hardware,
                                       uint32_t width, uint32_t height, pum_error *error,
                                       pum_gpu_image **out)
{
    description found;
    if (!width || !height)
        return pum_fail(error, PUM_BAD_ARGUMENT, "give the hardware buffer's width and height");
    PUM_TRY(describe(device, hardware, true, error, &found));
    const VkAndroidHardwareBufferFormatPropertiesANDROID *texels = &found.texels;
    bool named = pum_texel_find((pum_texel_format)texels->format) != NULL;
    bool linear =
        texels->formatFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER_BIT;
    VkExternalFormatANDROID format = {VK_STRUCTURE_TYPE_EXTERNAL_FORMAT_ANDROID, NULL,
                                      named ? 0 : texels->externalFormat};
    VkSamplerYcbcrConversionCreateInfo ycbcr = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_YCBCR_CONVERSION_CREATE_INFO,
        .pNext = &format,
        .ycbcrModel = texels->suggestedYcbcrModel,
        .ycbcrRange = texels->suggestedYcbcrRange,
        .components = texels->samplerYcbcrConversionComponents,
        .xChromaOffset = texels->suggestedXChromaOffset,
        .yChromaOffset = texels->suggestedYChromaOffset,
        .chromaFilter = linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST,
    };
    pum_vulkan_image_options options = {
        .format = named ? texels->format : VK_FORMAT_UNDEFINED,
        .width = width,
        .height = height,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT,
        .layout = VK_IMAGE_LAYOUT_GENERAL,  // In which a foreign owner hands it over.
        .ycbcr = named ? NULL : &ycbcr,
    };
    pum_vk_memory memory = {0};
    pum_vk_image *image = NULL;
    pum_status status =
        pum_vk_check(device, create_bound(device, &found, &format, &options, &memory),
                     "import a hardware buffer", error);
    if (status == PUM_OK)
        status = pum_vk_wrap_image(device, &options, texels->formatFeatures, error, &image);
    if (status != PUM_OK) {
        device->vk.DestroyImage(device->handle, options.image, NULL);
        pum_vk_free(device, &memory);
        return status;
    }
    image->borrowed = false;
    image->memory = memory;
    image->other_family = VK_QUEUE_FAMILY_FOREIGN_EXT;
    *out = &image->base;
    return PUM_OK;
}

#else

#define ELSEWHERE "hardware buffers exist only on Android, and this library was not built for it"

pum_status pum_vk_import_android_buffer(pum_vk_device *device, struct AHardwareBuffer *hardware,
                                        int64_t bytes, pum_error *error, pum_gpu_buffer **out)
{
    (void)device, (void)hardware, (void)bytes, (void)out;
    return pum_fail(error, PUM_UNSUPPORTED, ELSEWHERE);
}

pum_status pum_vk_import_android_image(pum_vk_device *device, struct AHardwareBuffer *hardware,
                                       uint32_t width, uint32_t height, pum_error *error,
                                       pum_gpu_image **out)
{
    (void)device, (void)hardware, (void)width, (void)height, (void)out;
    return pum_fail(error, PUM_UNSUPPORTED, ELSEWHERE);
}

#endif
