// A list is one command buffer, with everything that replaying it needs worked out beforehand.
#pragma once

#include "gpu/vulkan/device.h"

typedef struct pum_vk_atoms {
    VkMappedMemoryRange *ranges;
    uint32_t count;
} pum_vk_atoms;

struct pum_gpu_list {
    pum_vk_device *device;
    const pum_vk_queue *queue;
    pum_arena arena;
    int command_count;

    VkDescriptorPool descriptors;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    bool running;

    // The mapped memory that is not coherent: all that the list uses, and what it writes.
    pum_vk_atoms to_flush, to_invalidate;

    // With timing, a timestamp at the start and after each command, and room to read them.
    VkQueryPool timestamps;
    uint64_t *ticks;
};

// record.c ----------------------------------------------------------------------------------------

pum_status pum_vk_record(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out);
// The same with `queue` in place of the one that `desc` names.
pum_status pum_vk_record_for(pum_vk_device *device, const pum_vk_queue *queue,
                             const pum_gpu_list_desc *desc, pum_error *error, int *barriers,
                             pum_gpu_list **out);
void pum_vk_destroy_list(pum_gpu_list *list);

// replay.c ----------------------------------------------------------------------------------------

pum_status pum_vk_submit(pum_gpu_list *list, pum_error *error);
pum_status pum_vk_poll(pum_gpu_list *list, bool wait, pum_error *error);
VkResult pum_vk_block(const pum_gpu_list *list);  // Sleeps until a running list has finished.
pum_status pum_vk_read_times(pum_gpu_list *list, pum_error *error, pum_period *out);
