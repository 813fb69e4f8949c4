// Lists, opens and closes devices. A device gets exactly the features that its caps promise, so the
// validation layer catches a kernel that uses a masked one.
#include "gpu/vulkan/device.h"

#include "base/numbers.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/list.h"
#include "gpu/vulkan/pipeline.h"

#include <stdlib.h>
#include <string.h>

// Failures ----------------------------------------------------------------------------------------

pum_status pum_vk_check_alive(pum_vk_device *device, pum_error *error)
{
    if (!device->lost)
        return PUM_OK;
    return pum_fail(error, PUM_DEVICE_LOST,
                    "%s was lost: its driver has reset it, perhaps because work took too long. "
                    "Open it again; if that recurs, update the driver or use a smaller input",
                    device->gpu.info.name);
}

pum_status pum_vk_check(pum_vk_device *device, VkResult result, const char *what, pum_error *error)
{
    if (result == VK_SUCCESS)
        return PUM_OK;
    if (result == VK_ERROR_DEVICE_LOST)
        device->lost = true;
    PUM_TRY(pum_vk_check_alive(device, error));
    bool memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
    pum_status status = memory ? PUM_NO_MEMORY : PUM_DEVICE_ERROR;
    return pum_fail(error, status, "cannot %s on %s: %s (VkResult %d)", what, device->gpu.info.name,
                    pum_vk_explain(result), result);
}

// Listing -----------------------------------------------------------------------------------------

static const char *name_driver(const pum_vk_adapter *adapter, pum_arena *arena)
{
    if (adapter->driver.driverName[0])
        return pum_arena_printf(arena, "%s %s", adapter->driver.driverName,
                                adapter->driver.driverInfo);
    return pum_arena_printf(
        arena, "Vulkan %u.%u driver, version 0x%x", VK_API_VERSION_MAJOR(adapter->version),
        VK_API_VERSION_MINOR(adapter->version), adapter->properties.driverVersion);
}

static pum_status describe(const pum_vk_adapter *adapter, int index, const pum_caps *caps,
                           pum_arena *arena, pum_error *error, pum_device_info *out)
{
    *out = (pum_device_info){
        .id = pum_arena_printf(arena, "vulkan:%d", index),
        .name = adapter->properties.deviceName,
        .driver = name_driver(adapter, arena),
        .kind = pum_vk_kind(adapter),
        .memory_bytes = pum_vk_memory_bytes(adapter),
        .subgroup_size = caps->subgroup_size,
        .matrices = caps->matrix.m != 0,
        // Halves are stored as pairs in 32-bit words, which needs no feature and saves bandwidth.
        .prefers_fp16 = pum_vk_kind(adapter) != PUM_DEVICE_SOFTWARE,
    };
    return out->id && out->driver ? PUM_OK : pum_out_of_memory(error);
}

static pum_status visit_adapters(const pum_vk_instance *instance, pum_arena *arena,
                                 pum_device_fn visit, void *user, pum_error *error)
{
    pum_vk_adapter *adapters;
    int count;
    PUM_TRY(pum_vk_survey(instance, arena, error, &adapters, &count));
    for (int i = 0; i < count; i++) {
        pum_caps caps = pum_vk_caps(&adapters[i], &(pum_mask){0});
        pum_device_info info;
        PUM_TRY(describe(&adapters[i], i, &caps, arena, error, &info));
        visit(user, &info);
    }
    return PUM_OK;
}

pum_status pum_vulkan_list(pum_device_fn visit, void *user, pum_error *error)
{
    pum_arena arena = {0};
    pum_vk_instance instance;
    pum_status status = pum_vk_instance_open(pum_library_vulkan_names(), false, error, &instance);
    if (status == PUM_OK)
        status = visit_adapters(&instance, &arena, visit, user, error);
    pum_vk_instance_close(&instance);
    pum_arena_release(&arena);
    return status;
}

// Opening -----------------------------------------------------------------------------------------

static pum_status pick_adapter(pum_vk_device *device, const pum_gpu_options *options,
                               pum_error *error)
{
    pum_vk_adapter *adapters;
    int count;
    PUM_TRY(pum_vk_survey(&device->instance, &device->arena, error, &adapters, &count));
    if (options->index >= count) {
        pum_error_set(error, PUM_NO_DEVICE, "there is no device vulkan:%d; use", options->index);
        for (int i = 0; i < count; i++)
            pum_error_append(error, "%s vulkan:%d for %s", i ? " or" : "", i,
                             adapters[i].properties.deviceName);
        return PUM_NO_DEVICE;
    }
    if (options->index < 0 && options->real_only && pum_vk_kind(adapters) == PUM_DEVICE_SOFTWARE)
        return pum_fail(error, PUM_NO_DEVICE,
                        "Vulkan finds no GPU, only the software device %s. Install the GPU's "
                        "Vulkan driver, or choose the device \"vulkan\" to use that one",
                        adapters->properties.deviceName);

    int index = (int)pum_max(options->index, 0);
    device->adapter = &adapters[index];
    device->gpu.caps = pum_vk_caps(device->adapter, &device->mask);
    return describe(device->adapter, index, &device->gpu.caps, &device->arena, error,
                    &device->gpu.info);
}

// robustBufferAccess stays off: it costs speed, and kernels bound their own indices.
static VkResult create_device(pum_vk_device *device, const VkDeviceQueueCreateInfo *queues,
                              uint32_t family_count)
{
    const pum_vk_adapter *adapter = device->adapter;
    const pum_caps *caps = &device->gpu.caps;
    const bool parts[PUM_VK_PART_COUNT] = {
        [PUM_VK_FLOAT16] = caps->float16,
        [PUM_VK_FLOAT_CONTROLS] = caps->round_to_even,
        [PUM_VK_SIZE_CONTROL] = caps->subgroup_size != 0,
        [PUM_VK_MEMORY_MODEL] = caps->matrix.m != 0,
        [PUM_VK_MATRICES] = caps->matrix.m != 0,
        [PUM_VK_DOTS] = caps->byte_dots,
        [PUM_VK_PORTABILITY] = adapter->has[PUM_VK_PORTABILITY],
    };
    pum_vk_features features = {
        .float16.shaderFloat16 = VK_TRUE,
        .float16.shaderInt8 = caps->matrix.byte_k != 0,
        .size_control.subgroupSizeControl = pum_vk_subgroups_vary(adapter),
        .size_control.computeFullSubgroups = VK_TRUE,
        .memory_model.vulkanMemoryModel = VK_TRUE,
        .matrices.cooperativeMatrix = VK_TRUE,
        .dots.shaderIntegerDotProduct = VK_TRUE,
    };
    const char *extensions[PUM_VK_PART_COUNT];
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = pum_vk_chain_features(&features, parts),
        .queueCreateInfoCount = family_count,
        .pQueueCreateInfos = queues,
        .ppEnabledExtensionNames = extensions,
    };
    for (int part = 0; part < PUM_VK_PART_COUNT; part++)
        if (parts[part] && pum_vk_extension(adapter, part))
            extensions[info.enabledExtensionCount++] = pum_vk_extension(adapter, part);

    VkDevice handle;
    VK_TRY(device->instance.vk.CreateDevice(adapter->handle, &info, NULL, &handle));
    device->handle = handle;
    PFN_vkGetDeviceProcAddr find = device->instance.vk.GetDeviceProcAddr;
#define LOAD(name) device->vk.name = (PFN_vk##name)find(handle, "vk" #name);
    PUM_VK_DEVICE_FUNCTIONS(LOAD)
    return VK_SUCCESS;
}

static VkResult take_queue(const pum_vk_device *device, int family, unsigned index,
                           pum_vk_queue *queue)
{
    queue->family = (uint32_t)family;
    device->vk.GetDeviceQueue(device->handle, queue->family, index, &queue->handle);
    queue->lock = pum_mutex_create();
    return queue->lock ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
}

static VkDeviceQueueCreateInfo ask_for_queues(int family, unsigned count)
{
    static const float priorities[PUM_VK_MAX_QUEUES] = {1, 1, 1, 1};
    return (VkDeviceQueueCreateInfo){
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = (uint32_t)family,
        .queueCount = count,
        .pQueuePriorities = priorities,
    };
}

static VkResult create_device_and_queues(pum_vk_device *device)
{
    pum_vk_queue_choice families = pum_vk_choose_queues(device->adapter, &device->mask);
    bool transfer = families.transfer >= 0 && !device->gpu.caps.unified_memory;
    device->queue_count = (unsigned)pum_min(device->adapter->families[families.compute].queueCount,
                                            PUM_VK_MAX_QUEUES);
    const VkDeviceQueueCreateInfo queues[] = {
        ask_for_queues(families.compute, device->queue_count),
        ask_for_queues(families.transfer, 1),
    };
    VK_TRY(create_device(device, queues, transfer ? 2 : 1));
    for (unsigned i = 0; i < device->queue_count; i++)
        VK_TRY(take_queue(device, families.compute, i, &device->queues[i]));
    return transfer ? take_queue(device, families.transfer, 0, &device->transfer_queue)
                    : VK_SUCCESS;
}

static pum_status open_device(pum_vk_device *device, const pum_gpu_options *options,
                              pum_error *error)
{
    device->logger = options->logger;
    device->compile_threads = options->threads > 0 ? options->threads : pum_core_count();
    device->table_lock = pum_mutex_create();
    bool cached = options->cache && options->cache[0];
    if (cached)
        device->cache = pum_arena_string(&device->arena, options->cache, strlen(options->cache));
    if (!device->table_lock || (cached && !device->cache))
        return pum_out_of_memory(error);

    PUM_TRY(pum_mask_parse(options->mask, error, &device->mask));
    PUM_TRY(pum_vk_instance_open(pum_library_vulkan_names(), device->mask.vulkan_1_0, error,
                                 &device->instance));
    PUM_TRY(pick_adapter(device, options, error));
    return pum_vk_check(device, create_device_and_queues(device), "start Vulkan", error);
}

static void close_device(pum_gpu *gpu)
{
    if (!gpu)
        return;
    pum_vk_device *device = pum_vk_device_of(gpu);
    if (device->handle)
        device->vk.DestroyDevice(device->handle, NULL);
    pum_vk_instance_close(&device->instance);
    for (int i = 0; i < PUM_VK_MAX_QUEUES; i++)
        pum_mutex_destroy(device->queues[i].lock);
    pum_mutex_destroy(device->transfer_queue.lock);
    pum_mutex_destroy(device->table_lock);
    pum_arena_release(&device->arena);
    free(device);
}

static const pum_gpu_api vulkan_api = {
    .close = close_device,
    .create_buffer = pum_vk_create_buffer,
    .destroy_buffer = pum_vk_destroy_buffer,
    .upload = pum_vk_upload,
    .compile = pum_vk_compile,
    .poll_pipelines = pum_vk_poll_pipelines,
    .destroy_pipelines = pum_vk_destroy_pipelines,
    .record = pum_vk_record,
    .submit = pum_vk_submit,
    .poll = pum_vk_poll,
    .read_times = pum_vk_read_times,
    .destroy_list = pum_vk_destroy_list,
};

pum_status pum_vulkan_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out)
{
    *out = NULL;
    pum_vk_device *device = calloc(1, sizeof *device);
    if (!device)
        return pum_out_of_memory(error);
    device->gpu.api = &vulkan_api;
    pum_status status = open_device(device, options, error);
    if (status == PUM_OK)
        *out = &device->gpu;
    else
        close_device(&device->gpu);
    return status;
}
