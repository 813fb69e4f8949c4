// Lists, opens and closes devices: our own, and those of callers.
#include "gpu/vulkan/device.h"

#include "base/numbers.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/image.h"
#include "gpu/vulkan/list.h"
#include "gpu/vulkan/pipeline.h"
#include "gpu/vulkan/shader.h"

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
                               pum_error *error, pum_vk_adapter **out)
{
    pum_vk_adapter *adapters;
    int count;
    PUM_TRY(pum_vk_survey(&device->instance, &device->arena, error, &adapters, &count));
    int index = (int)pum_max(options->index, 0);
    while (options->name && index < count &&
           !pum_gpu_is_named(adapters[index].properties.deviceName, options->name))
        index++;
    if (index >= count) {
        pum_gpu_refuse_choice("vulkan", options, error);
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

    device->adapter = *out = &adapters[index];
    device->gpu.caps = pum_vk_caps(device->adapter, &device->mask);
    return describe(device->adapter, index, &device->gpu.caps, &device->arena, error,
                    &device->gpu.info);
}

static void load_functions(pum_vk_device *device, VkDevice handle)
{
    device->handle = handle;
    PFN_vkGetDeviceProcAddr find = device->instance.vk.GetDeviceProcAddr;
#define LOAD(name) device->vk.name = (PFN_vk##name)find(handle, "vk" #name);
    PUM_VK_DEVICE_FUNCTIONS(LOAD)
}

static VkResult create_device(pum_vk_device *device, pum_vk_adapter *adapter,
                              const VkDeviceQueueCreateInfo *queues, uint32_t family_count)
{
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .queueCreateInfoCount = family_count,
        .pQueueCreateInfos = queues,
    };
    if (!pum_vk_add_features(adapter, &device->mask, &device->arena, &info))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkDevice handle;
    VK_TRY(device->instance.vk.CreateDevice(adapter->handle, &info, NULL, &handle));
    pum_vk_keep_enabled(adapter, &info);
    load_functions(device, handle);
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

static VkResult create_device_and_queues(pum_vk_device *device, pum_vk_adapter *adapter)
{
    pum_vk_queue_choice families = pum_vk_choose_queues(device->adapter, &device->mask);
    bool transfer = families.transfer >= 0 && !device->gpu.caps.unified_memory;
    device->queue_count = (unsigned)pum_min(device->adapter->families[families.compute].queueCount,
                                            PUM_VK_MAX_QUEUES);
    const VkDeviceQueueCreateInfo queues[] = {
        ask_for_queues(families.compute, device->queue_count),
        ask_for_queues(families.transfer, 1),
    };
    VK_TRY(create_device(device, adapter, queues, transfer ? 2 : 1));
    for (unsigned i = 0; i < device->queue_count; i++)
        VK_TRY(take_queue(device, families.compute, i, &device->queues[i]));
    return transfer ? take_queue(device, families.transfer, 0, &device->transfer_queue)
                    : VK_SUCCESS;
}

static pum_status start_own(pum_vk_device *device, const pum_gpu_options *options, pum_error *error)
{
    pum_vk_adapter *adapter;
    PUM_TRY(pum_vk_instance_open(pum_library_vulkan_names(), device->mask.vulkan_1_0, error,
                                 &device->instance));
    PUM_TRY(pick_adapter(device, options, error, &adapter));
    return pum_vk_check(device, create_device_and_queues(device, adapter), "start Vulkan", error);
}

static pum_status check_their_queue(const pum_vk_adapter *adapter, const pum_vulkan_options *theirs,
                                    pum_error *error)
{
    if (!theirs->device || !theirs->create_info || !theirs->lock_queue != !theirs->unlock_queue)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "set `device` and `create_info` of pum_vulkan_options, and both or neither "
                        "of `lock_queue` and `unlock_queue`");
    bool created = false;
    for (uint32_t i = 0; i < theirs->create_info->queueCreateInfoCount; i++) {
        const VkDeviceQueueCreateInfo *queues = &theirs->create_info->pQueueCreateInfos[i];
        created |= queues->queueFamilyIndex == theirs->queue_family && !queues->flags &&
                   theirs->queue_index < queues->queueCount;
    }
    if (!created || theirs->queue_family >= adapter->family_count ||
        !(adapter->families[theirs->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the device has no queue %u in family %u, or that cannot compute",
                        theirs->queue_index, theirs->queue_family);
    return PUM_OK;
}

static pum_status start_borrowed(pum_vk_device *device, pum_vulkan_options theirs, pum_error *error)
{
    pum_vk_adapter *adapter = PUM_NEW(&device->arena, pum_vk_adapter, 1);
    if (!adapter)
        return pum_out_of_memory(error);
    if (device->mask.vulkan_1_0)
        theirs.api_version = VK_API_VERSION_1_0;
    PUM_TRY(pum_vk_instance_borrow(&theirs, &device->arena, error, adapter, &device->instance));
    PUM_TRY(check_their_queue(adapter, &theirs, error));
    pum_vk_keep_enabled(adapter, theirs.create_info);

    pum_caps *caps = &device->gpu.caps;
    *caps = pum_vk_caps(adapter, &device->mask);
    caps->timestamps &= adapter->families[theirs.queue_family].timestampValidBits > 0;
    device->adapter = adapter;
    device->borrowed = true;
    PUM_TRY(describe(adapter, 0, caps, &device->arena, error, &device->gpu.info));
    device->gpu.info.id = "vulkan";

    load_functions(device, theirs.device);
    device->queue_count = 1;
    device->queues[0] = (pum_vk_queue){
        .enter = theirs.lock_queue, .leave = theirs.unlock_queue, .user = theirs.user};
    VkResult result =
        take_queue(device, (int)theirs.queue_family, theirs.queue_index, device->queues);
    return pum_vk_check(device, result, "start Vulkan", error);
}

static pum_launch_limits derive_launch_limits(const pum_vk_device *device)
{
    const VkPhysicalDeviceLimits *limits = &device->adapter->properties.limits;
    const pum_caps *caps = &device->gpu.caps;
    int64_t least = device->mask.wide_alignment ? caps->binding_alignment : 4;
    pum_launch_limits derived = {
        .storage_alignment = pum_max((int64_t)limits->minStorageBufferOffsetAlignment, least),
        .uniform_alignment = pum_max((int64_t)limits->minUniformBufferOffsetAlignment, least),
        .uniform_bytes = pum_min(limits->maxUniformBufferRange, caps->max_binding_bytes),
    };
    for (int axis = 0; axis < 3; axis++)
        derived.groups[axis] = device->mask.max_groups ? (int64_t)caps->max_groups
                                                       : limits->maxComputeWorkGroupCount[axis];
    return derived;
}

// `theirs` is NULL for a device of our own.
static pum_status open_device(pum_vk_device *device, const pum_vulkan_options *theirs,
                              const pum_gpu_options *options, pum_error *error)
{
    device->logger = options->logger;
    device->gpu.budget.limit = options->memory_limit;
    int threads = options->threads > 0 ? options->threads : pum_core_count();
    device->compiler = (pum_compiler){&pum_vk_compiler, &device->gpu, threads, pum_mutex_create()};
    bool cached = options->cache && options->cache[0];
    if (cached)
        device->cache = pum_arena_string(&device->arena, options->cache, strlen(options->cache));
    if (!device->compiler.lock || (cached && !device->cache))
        return pum_out_of_memory(error);

    PUM_TRY(pum_mask_read(options->mask, error, &device->mask));
    PUM_TRY(theirs ? start_borrowed(device, *theirs, error) : start_own(device, options, error));
    device->limits = derive_launch_limits(device);
    device->handles = (pum_vulkan_handles){
        .instance = device->instance.handle,
        .api_version = device->adapter->version,
        .physical_device = device->adapter->handle,
        .get_proc_addr = device->instance.find,
        .device = device->handle,
        .queue = device->queues[0].handle,
        .queue_family = device->queues[0].family,
    };
    return PUM_OK;
}

static void close_device(pum_gpu *gpu)
{
    if (!gpu)
        return;
    pum_vk_device *device = pum_vk_device_of(gpu);
    pum_compiler_forget(&device->compiler);
    pum_mutex_destroy(device->compiler.lock);
    if (device->handle && !device->borrowed)
        device->vk.DestroyDevice(device->handle, NULL);
    pum_vk_instance_close(&device->instance);
    for (int i = 0; i < PUM_VK_MAX_QUEUES; i++)
        pum_mutex_destroy(device->queues[i].lock);
    pum_mutex_destroy(device->transfer_queue.lock);
    pum_arena_release(&device->arena);
    free(device);
}

static const pum_gpu_api vulkan_api = {
    .close = close_device,
    .create_buffer = pum_vk_create_buffer,
    .destroy_buffer = pum_vk_destroy_buffer,
    .upload = pum_vk_upload,
    .gather = pum_vk_gather,
    .create_image = pum_vk_create_image,
    .destroy_image = pum_vk_destroy_image,
    .create_sampler = pum_vk_create_sampler,
    .destroy_sampler = pum_vk_destroy_sampler,
    .create_shader = pum_vk_create_shader,
    .destroy_shader = pum_vk_destroy_shader,
    .compile = pum_vk_compile,
    .poll_pipelines = pum_poll_pipelines,
    .destroy_pipelines = pum_destroy_pipelines,
    .check = pum_vk_check_command,
    .record = pum_vk_record,
    .submit = pum_vk_submit,
    .poll = pum_vk_poll,
    .read_times = pum_vk_read_times,
    .destroy_list = pum_vk_destroy_list,
    .free_memory = pum_vk_free_memory,
};

static pum_status open_gpu(const pum_vulkan_options *theirs, const pum_gpu_options *options,
                           pum_error *error, pum_gpu **out)
{
    *out = NULL;
    pum_vk_device *device = calloc(1, sizeof *device);
    if (!device)
        return pum_out_of_memory(error);
    device->gpu.api = &vulkan_api;
    pum_status status = open_device(device, theirs, options, error);
    if (status == PUM_OK)
        *out = &device->gpu;
    else
        close_device(&device->gpu);
    return status;
}

pum_status pum_vulkan_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out)
{
    return open_gpu(NULL, options, error, out);
}

pum_status pum_vk_borrow_device(const pum_vulkan_options *theirs, const pum_gpu_options *options,
                                pum_error *error, pum_gpu **out)
{
    return open_gpu(theirs, options, error, out);
}
