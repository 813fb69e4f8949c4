// The order of devices, which also gives them their numbers.
#include "gpu/vulkan/adapter.h"

#include <string.h>

pum_device_kind pum_vk_kind(const pum_vk_adapter *adapter)
{
    switch (adapter->properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
        return PUM_DEVICE_DISCRETE;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
        return PUM_DEVICE_INTEGRATED;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
        return PUM_DEVICE_SOFTWARE;
    default:
        return PUM_DEVICE_VIRTUAL;
    }
}

// Of the largest heap that is the device's own.
uint64_t pum_vk_memory_bytes(const pum_vk_adapter *adapter)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &adapter->memory.memoryHeaps[i];
        if ((heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && heap->size > bytes)
            bytes = heap->size;
    }
    return bytes;
}

// Dozen translates to Direct3D 12, and shows a GPU a second time beside its native driver.
static bool is_native(const pum_vk_adapter *adapter)
{
    return adapter->driver.driverID != PUM_VK_DRIVER_DOZEN;
}

static bool is_better(const pum_vk_adapter *a, const pum_vk_adapter *b)
{
    if (pum_vk_kind(a) != pum_vk_kind(b))
        return pum_vk_kind(a) < pum_vk_kind(b);
    if (is_native(a) != is_native(b))
        return is_native(a);
    return pum_vk_memory_bytes(a) > pum_vk_memory_bytes(b);
}

static bool is_same_gpu(const pum_vk_adapter *a, const pum_vk_adapter *b)
{
    static const uint8_t unknown[VK_UUID_SIZE] = {0};
    if (a->driver.driverID == VK_DRIVER_ID_MOLTENVK)  // It can give two GPUs one UUID.
        return false;
    if (a->ids.deviceLUIDValid && b->ids.deviceLUIDValid)
        return memcmp(a->ids.deviceLUID, b->ids.deviceLUID, VK_LUID_SIZE) == 0;
    return memcmp(a->ids.deviceUUID, unknown, VK_UUID_SIZE) != 0 &&
           memcmp(a->ids.deviceUUID, b->ids.deviceUUID, VK_UUID_SIZE) == 0;
}

// By insertion, so that equals keep the loader's order, which the user can set.
static void sort(pum_vk_adapter *adapters, int count)
{
    for (int i = 1; i < count; i++) {
        pum_vk_adapter moving = adapters[i];
        int place = i;
        for (; place > 0 && is_better(&moving, &adapters[place - 1]); place--)
            adapters[place] = adapters[place - 1];
        adapters[place] = moving;
    }
}

int pum_vk_rank(pum_vk_adapter *adapters, int count)
{
    sort(adapters, count);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        bool seen = false;
        for (int j = 0; j < kept && !seen; j++)
            seen = is_same_gpu(&adapters[j], &adapters[i]);
        if (!seen)
            adapters[kept++] = adapters[i];
    }
    return kept;
}
