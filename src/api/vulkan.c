// The functions of vulkan.h: the one file of this folder that looks behind the device interface.

#include "api/list.h"
#include "base/numbers.h"
#include "gpu/vulkan/list.h"
#include "gpu/vulkan/share.h"

#include <stdlib.h>
#include <string.h>

struct pum_vulkan_features {
    pum_arena arena;
};

static pum_status find_device(const pum_device *device, pum_error *error, pum_vk_device **out)
{
    PUM_TRY(pum_require_vulkan(device, error));
    *out = pum_vk_device_of(device->engine.gpu);
    return PUM_OK;
}

// Devices -----------------------------------------------------------------------------------------

pum_status pum_vulkan_add_features(const pum_vulkan_options *options, VkDeviceCreateInfo *info,
                                   pum_error *error, pum_vulkan_features **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(info, error);
    pum_vulkan_options own;
    PUM_TRY(pum_read_options(options, "pum_vulkan_options", sizeof own, error, &own));
    pum_vulkan_features *features = calloc(1, sizeof *features);
    if (!features)
        return pum_out_of_memory(error);

    pum_vk_instance instance;
    pum_vk_adapter adapter;
    pum_status status = pum_vk_instance_borrow(&own, &features->arena, error, &adapter, &instance);
    if (status == PUM_OK && !pum_vk_add_features(&adapter, &(pum_mask){0}, &features->arena, info))
        status = pum_out_of_memory(error);
    pum_vk_instance_close(&instance);
    if (status == PUM_OK)
        *out = features;
    else
        pum_vulkan_release_features(features);
    return status;
}

void pum_vulkan_release_features(pum_vulkan_features *features)
{
    if (features)
        pum_arena_release(&features->arena);
    free(features);
}

static pum_status borrow_gpu(const void *theirs, const pum_gpu_options *options, pum_error *error,
                             pum_gpu **out)
{
    pum_vulkan_options own;
    PUM_TRY(pum_read_options(theirs, "pum_vulkan_options", sizeof own, error, &own));
    return pum_vk_borrow_device(&own, options, error, out);
}

pum_status pum_vulkan_open_device(const pum_vulkan_options *options,
                                  const pum_device_options *device_options, pum_error *error,
                                  pum_device **out)
{
    return pum_device_open_with(borrow_gpu, options, device_options, error, out);
}

const pum_vulkan_handles *pum_vulkan_get_handles(const pum_device *device)
{
    pum_vk_device *own;
    return find_device(device, NULL, &own) == PUM_OK ? &own->handles : NULL;
}

// Buffers and images ------------------------------------------------------------------------------

pum_status pum_vulkan_wrap_buffer(pum_device *device, const pum_vulkan_buffer_options *options,
                                  pum_error *error, pum_buffer **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    pum_vk_device *gpu;
    pum_vulkan_buffer_options own;
    pum_gpu_buffer *made;
    PUM_TRY(find_device(device, error, &gpu));
    PUM_TRY(pum_read_options(options, "pum_vulkan_buffer_options", sizeof own, error, &own));
    PUM_TRY(pum_vk_wrap_buffer(gpu, &own, error, &made));
    return pum_buffer_adopt(device, made, error, out);
}

pum_status pum_vulkan_wrap_image(pum_device *device, const pum_vulkan_image_options *options,
                                 pum_error *error, pum_image **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    pum_vk_device *gpu;
    pum_vulkan_image_options own;
    pum_vk_image *made;
    PUM_TRY(find_device(device, error, &gpu));
    PUM_TRY(pum_read_options(options, "pum_vulkan_image_options", sizeof own, error, &own));
    if (!own.image || !own.usage || own.final_layout == VK_IMAGE_LAYOUT_PREINITIALIZED ||
        (own.tiling != VK_IMAGE_TILING_OPTIMAL && own.tiling != VK_IMAGE_TILING_LINEAR))
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "set `image` and `usage`, an optimal or linear `tiling`, and a "
                        "`final_layout` that an image can be taken to");
    PUM_TRY(pum_vk_wrap_image(gpu, &own, 0, error, &made));
    return pum_image_adopt(device, &made->base, error, out);
}

VkBuffer pum_vulkan_get_buffer(const pum_buffer *buffer)
{
    return buffer ? ((const pum_vk_buffer *)buffer->buffer)->handle : VK_NULL_HANDLE;
}

VkImage pum_vulkan_get_image(const pum_image *image)
{
    return image ? pum_vk_image_of(image->image)->handle : VK_NULL_HANDLE;
}

// Lists -------------------------------------------------------------------------------------------

typedef struct semaphores {
    VkSemaphore handles[PUM_VULKAN_MAX_SEMAPHORES];
    uint64_t values[PUM_VULKAN_MAX_SEMAPHORES];
    uint32_t count;
    bool has_values;
} semaphores;

static pum_status split(const pum_vulkan_semaphore *given, size_t count, pum_error *error,
                        semaphores *out)
{
    if (count > PUM_VULKAN_MAX_SEMAPHORES)
        return pum_fail(error, PUM_BAD_ARGUMENT, "%zu semaphores are too many; the most is %d",
                        count, PUM_VULKAN_MAX_SEMAPHORES);
    for (; out->count < count; out->count++) {
        if (!given || !given[out->count].semaphore)
            return pum_fail(error, PUM_BAD_ARGUMENT, "semaphore %u is null", out->count);
        out->handles[out->count] = given[out->count].semaphore;
        out->values[out->count] = given[out->count].value;
        out->has_values |= given[out->count].value != 0;
    }
    return PUM_OK;
}

// A list may also be of a WebGPU device.
static pum_status check_list(const pum_list *list, pum_error *error)
{
    PUM_REQUIRE(list, error);
    return pum_require_vulkan(list->device, error);
}

pum_status pum_vulkan_submit(pum_list *list, const pum_vulkan_submit_options *options,
                             pum_error *error)
{
    pum_vulkan_submit_options own;
    semaphores waits = {0}, signals = {0};
    PUM_TRY(check_list(list, error));
    PUM_TRY(pum_read_options(options, "pum_vulkan_submit_options", sizeof own, error, &own));
    PUM_TRY(split(own.waits, own.wait_count, error, &waits));
    PUM_TRY(split(own.signals, own.signal_count, error, &signals));
    PUM_TRY(pum_list_launch(list, error));

    VkPipelineStageFlags stages[PUM_VULKAN_MAX_SEMAPHORES];
    for (uint32_t i = 0; i < waits.count; i++)
        stages[i] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkTimelineSemaphoreSubmitInfo values = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = waits.count,
        .pWaitSemaphoreValues = waits.values,
        .signalSemaphoreValueCount = signals.count,
        .pSignalSemaphoreValues = signals.values,
    };
    // A mask can hide the feature of a caller's device, which still needs its values.
    bool timelines = pum_vk_device_of(list->gpu)->adapter->features.timelines.timelineSemaphore ||
                     waits.has_values || signals.has_values;
    VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .pNext = timelines ? &values : NULL,
        .waitSemaphoreCount = waits.count,
        .pWaitSemaphores = waits.handles,
        .pWaitDstStageMask = stages,
        .signalSemaphoreCount = signals.count,
        .pSignalSemaphores = signals.handles,
    };
    PUM_TRY(pum_vk_submit_between(list->recorded, info, error));
    list->running = true;
    return PUM_OK;
}

pum_status pum_vulkan_record(pum_list *list, VkCommandBuffer commands, pum_error *error)
{
    PUM_TRY(check_list(list, error));
    PUM_REQUIRE(commands, error);
    PUM_TRY(pum_list_launch(list, error));
    PUM_TRY(pum_vk_flush(list->recorded, error));
    pum_vk_emit(list->recorded, commands);
    list->lent = true;
    return PUM_OK;
}

pum_status pum_vulkan_collect(pum_list *list, pum_error *error)
{
    PUM_TRY(check_list(list, error));
    if (!list->lent || list->running)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there is nothing to collect until what pum_vulkan_record() wrote has run");
    PUM_TRY(pum_vk_invalidate(list->recorded, error));
    return pum_list_land(list, error);
}

// Shared memory -----------------------------------------------------------------------------------

pum_status pum_vulkan_create_shared_buffer(pum_device *device, pum_vulkan_memory_kind kind,
                                           uint64_t bytes, pum_error *error, pum_buffer **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    pum_vk_device *gpu;
    pum_gpu_buffer *made;
    PUM_TRY(find_device(device, error, &gpu));
    PUM_TRY(pum_vk_create_shared(gpu, kind, pum_signed(bytes), error, &made));
    return pum_buffer_adopt(device, made, error, out);
}

pum_status pum_vulkan_export_buffer(pum_buffer *buffer, pum_error *error, pum_vulkan_memory *memory)
{
    PUM_REQUIRE(buffer, error);
    PUM_REQUIRE(memory, error);
    if (memory->size < sizeof *memory)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "set `size` of pum_vulkan_memory to sizeof(pum_vulkan_memory)");
    pum_vk_device *gpu;
    pum_vulkan_memory own;
    PUM_TRY(find_device(buffer->resource.device, error, &gpu));
    PUM_TRY(pum_vk_export(gpu, buffer->buffer, error, &own));
    own.size = memory->size;
    memset(memory, 0, own.size);
    *memory = own;
    return PUM_OK;
}

pum_status pum_vulkan_import_buffer(pum_device *device, const pum_vulkan_memory *memory,
                                    pum_error *error, pum_buffer **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(memory, error);
    pum_vk_device *gpu;
    pum_vulkan_memory own;
    pum_gpu_buffer *made;
    PUM_TRY(find_device(device, error, &gpu));
    PUM_TRY(pum_read_options(memory, "pum_vulkan_memory", sizeof own, error, &own));
    PUM_TRY(pum_vk_import(gpu, &own, error, &made));
    return pum_buffer_adopt(device, made, error, out);
}

pum_status pum_vulkan_import_android_buffer(pum_device *device, struct AHardwareBuffer *buffer,
                                            uint64_t bytes, pum_error *error, pum_buffer **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(buffer, error);
    pum_vk_device *gpu;
    pum_gpu_buffer *made;
    PUM_TRY(find_device(device, error, &gpu));
    PUM_TRY(pum_vk_import_android_buffer(gpu, buffer, pum_signed(bytes), error, &made));
    return pum_buffer_adopt(device, made, error, out);
}

pum_status pum_vulkan_import_android_image(pum_device *device, struct AHardwareBuffer *buffer,
                                           uint32_t width, uint32_t height, pum_error *error,
                                           pum_image **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(buffer, error);
    pum_vk_device *gpu;
    pum_gpu_image *made;
    PUM_TRY(find_device(device, error, &gpu));
    PUM_TRY(pum_vk_import_android_image(gpu, buffer, width, height, error, &made));
    return pum_image_adopt(device, made, error, out);
}
