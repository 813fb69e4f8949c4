// An open Vulkan device, and the functions with which the files of this folder implement gpu.h.
#pragma once

#include "base/thread.h"
#include "gpu/commands.h"
#include "gpu/pipelines.h"
#include "gpu/vulkan/instance.h"

#include <pumice/vulkan.h>

#include <stdatomic.h>

enum {
    PUM_VK_MAX_QUEUES = 4  // For compute. Each adds to the time that opening takes.
};

typedef struct pum_vk_queue {
    VkQueue handle;
    uint32_t family;
    pum_mutex *lock;
    // Of a caller who uses the queue too; they may be NULL.
    void (*enter)(void *user), (*leave)(void *user);
    void *user;
} pum_vk_queue;

typedef struct pum_vk_device {
    pum_gpu gpu;
    pum_arena arena;
    pum_vk_instance instance;
    const pum_vk_adapter *adapter;  // With only the parts and features that are enabled.
    pum_launch_limits limits;
    pum_mask mask;
    pum_logger logger;

    VkDevice handle;
    bool borrowed;  // It is the caller's, who has work of its own on the queue.
    pum_vulkan_handles handles;
    pum_vk_functions vk;
    atomic_bool lost;

    pum_vk_queue queues[PUM_VK_MAX_QUEUES];
    unsigned queue_count;
    pum_vk_queue transfer_queue;  // Its handle is NULL if there is none.

    _Atomic uint64_t heap_use[VK_MAX_MEMORY_HEAPS];

    pum_compiler compiler;
    const char *cache;
    atomic_bool cache_failed;
} pum_vk_device;

static inline pum_vk_device *pum_vk_device_of(pum_gpu *gpu)
{
    return (pum_vk_device *)gpu;
}

// Opens the caller's device. Of `options`, the choice of a device is ignored.
pum_status pum_vk_borrow_device(const pum_vulkan_options *theirs, const pum_gpu_options *options,
                                pum_error *error, pum_gpu **out);

// Words a result other than VK_SUCCESS as a failure to do `what`, and remembers a lost device.
pum_status pum_vk_check(pum_vk_device *device, VkResult result, const char *what, pum_error *error);

// PUM_DEVICE_LOST if it has ever been.
pum_status pum_vk_check_alive(pum_vk_device *device, pum_error *error);
