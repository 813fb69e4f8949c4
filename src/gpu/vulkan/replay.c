// Runs a recorded list. This is all of a warm run's time on the host, so it does next to nothing.
#include "base/clock.h"
#include "gpu/vulkan/list.h"

// On an H100, asking the fence in a loop sees the end of the work 24 microseconds sooner than
// sleeping on it. Past this time, that no longer counts.
#define SPIN_MS 2.0

pum_status pum_vk_flush(const pum_gpu_list *list, pum_error *error)
{
    pum_vk_device *device = list->device;
    const pum_vk_atoms *atoms = &list->to_flush;
    VkResult result = VK_SUCCESS;
    if (atoms->count)
        result = device->vk.FlushMappedMemoryRanges(device->handle, atoms->count, atoms->ranges);
    return pum_vk_check(device, result, "flush memory", error);
}

pum_status pum_vk_invalidate(const pum_gpu_list *list, pum_error *error)
{
    pum_vk_device *device = list->device;
    const pum_vk_atoms *atoms = &list->to_invalidate;
    VkResult result = VK_SUCCESS;
    if (atoms->count)
        result =
            device->vk.InvalidateMappedMemoryRanges(device->handle, atoms->count, atoms->ranges);
    return pum_vk_check(device, result, "read results", error);
}

// The first part waits for the semaphores, and the last signals them and the fence.
static VkResult submit_part(const pum_gpu_list *list, VkSubmitInfo info, uint32_t part)
{
    bool last = part + 1 == list->buffer_count;
    info.commandBufferCount = 1;
    info.pCommandBuffers = &list->buffers[part];
    info.waitSemaphoreCount *= part == 0;
    info.signalSemaphoreCount *= last;
    return list->device->vk.QueueSubmit(list->queue->handle, 1, &info,
                                        last ? list->fence : VK_NULL_HANDLE);
}

static VkResult submit(pum_gpu_list *list, VkSubmitInfo semaphores)
{
    pum_vk_device *device = list->device;
    const pum_vk_queue *queue = list->queue;
    VK_TRY(device->vk.ResetFences(device->handle, 1, &list->fence));

    if (queue->enter)
        queue->enter(queue->user);
    pum_mutex_lock(queue->lock);
    VkResult result = VK_SUCCESS;
    for (uint32_t part = 0; part < list->buffer_count && result == VK_SUCCESS; part++) {
        result = submit_part(list, semaphores, part);
        // The parts that went before have no fence, and must not be running when we return.
        if (result != VK_SUCCESS && part > 0 &&
            device->vk.QueueWaitIdle(queue->handle) != VK_SUCCESS)
            result = VK_ERROR_DEVICE_LOST;
    }
    pum_mutex_unlock(queue->lock);
    if (queue->leave)
        queue->leave(queue->user);
    list->running = result == VK_SUCCESS;
    return result;
}

pum_status pum_vk_submit_between(pum_gpu_list *list, VkSubmitInfo semaphores, pum_error *error)
{
    PUM_TRY(pum_vk_check_alive(list->device, error));
    if (list->running)
        return pum_fail(error, PUM_BAD_ARGUMENT, "the list is still running; poll it first");
    PUM_TRY(pum_vk_flush(list, error));
    return pum_vk_check(list->device, submit(list, semaphores), "submit work", error);
}

pum_status pum_vk_submit(pum_gpu_list *list, pum_error *error)
{
    return pum_vk_submit_between(list, (VkSubmitInfo){VK_STRUCTURE_TYPE_SUBMIT_INFO}, error);
}

VkResult pum_vk_block(const pum_gpu_list *list)
{
    const pum_vk_device *device = list->device;
    VkResult result = VK_TIMEOUT;
    while (result == VK_TIMEOUT)
        result = device->vk.WaitForFences(device->handle, 1, &list->fence, VK_TRUE, UINT64_MAX);
    return result;
}

static VkResult ask_fence(const pum_gpu_list *list)
{
    return list->device->vk.GetFenceStatus(list->device->handle, list->fence);
}

static VkResult spin_then_block(const pum_gpu_list *list)
{
    if (list->device->gpu.info.kind == PUM_DEVICE_SOFTWARE)  // It needs the core.
        return pum_vk_block(list);
    for (double start_ms = pum_clock_ms(); pum_clock_ms() - start_ms < SPIN_MS; pum_relax()) {
        VkResult result = ask_fence(list);
        if (result != VK_NOT_READY)
            return result;
    }
    return pum_vk_block(list);
}

pum_status pum_vk_poll(pum_gpu_list *list, bool wait, pum_error *error)
{
    pum_vk_device *device = list->device;
    PUM_TRY(pum_vk_check_alive(device, error));
    if (!list->running)
        return PUM_OK;
    VkResult result = wait ? spin_then_block(list) : ask_fence(list);
    if (result == VK_NOT_READY)
        return PUM_PENDING;
    // Whatever the reason for a failure, there is no telling when memory is free again.
    if (result != VK_SUCCESS)
        return pum_vk_check(device, VK_ERROR_DEVICE_LOST, "wait for the device", error);

    list->running = false;
    return pum_vk_invalidate(list, error);
}

pum_status pum_vk_read_times(pum_gpu_list *list, pum_error *error, pum_period *out)
{
    pum_vk_device *device = list->device;
    PUM_TRY(pum_vk_check_alive(device, error));
    for (int i = 0; i < list->command_count; i++)
        out[i] = (pum_period){0};
    if (!list->timestamps)
        return PUM_OK;

    uint32_t count = list->stamp_count;
    uint64_t *ticks = list->ticks;
    VkResult result = device->vk.GetQueryPoolResults(device->handle, list->timestamps, 0, count,
                                                     count * sizeof *ticks, ticks, sizeof *ticks,
                                                     VK_QUERY_RESULT_64_BIT);
    PUM_TRY(pum_vk_check(device, result, "read timestamps", error));

    // The counter may have as few as 36 bits, and wrap round within the list.
    uint32_t bits = device->adapter->families[list->queue->family].timestampValidBits;
    uint64_t valid = UINT64_MAX >> (64 - bits);
    double tick_ms = device->adapter->properties.limits.timestampPeriod * 1e-6;
    for (int i = 0, stamp = 0; i < list->command_count; i++) {
        if (!list->commands[i].stamped)
            continue;
        out[i].start_ms = (double)((ticks[stamp] - ticks[0]) & valid) * tick_ms;
        out[i].end_ms = (double)((ticks[++stamp] - ticks[0]) & valid) * tick_ms;
    }
    return PUM_OK;
}
