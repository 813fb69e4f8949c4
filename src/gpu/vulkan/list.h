// A list is its commands in Vulkan's terms, with everything that replaying needs worked out
// beforehand. They are written into command buffers of its own, and on request into the caller's.
// It has several only if it might outlast the system's watchdog, and submits each by itself.
#pragma once

#include "gpu/vulkan/image.h"
#include "gpu/vulkan/program.h"

typedef struct pum_vk_atoms {
    VkMappedMemoryRange *ranges;
    uint32_t count;
} pum_vk_atoms;

// The descriptors of one set: bound as `handle`, or pushed if that is null.
typedef struct pum_vk_set {
    uint32_t number, write_count;
    VkWriteDescriptorSet *writes;
    VkDescriptorSet handle;
} pum_vk_set;

typedef struct pum_vk_dispatch {
    const pum_vk_program *program;  // NULL if it could have no effect: some drivers reject that.
    pum_vk_program *variant;        // The same, if it is the list's own.
    pum_vk_set *sets;
    uint32_t set_count, constant_bytes;
    const void *constants;
    uint32_t groups[3];
    double seconds;         // At worst; 0 for the shaders of others, whose cost is unknown.
    uint32_t extra_slices;  // Each begins a command buffer.
} pum_vk_dispatch;

typedef struct pum_vk_command {
    int kind;  // As a pum_gpu_command's `kernel`.
    pum_barrier before;
    bool stamped;
    bool cut;  // It begins a command buffer.
    pum_vk_dispatch dispatch;
    pum_gpu_range ranges[2];
    const pum_gpu_image_copy *image_copy;
} pum_vk_command;

// What changes hands or layouts at one end of a list.
typedef struct pum_vk_handover {
    bool needed;
    VkBufferMemoryBarrier *buffers;
    VkImageMemoryBarrier *images;
    uint32_t buffer_count, image_count;
} pum_vk_handover;

struct pum_gpu_list {
    pum_vk_device *device;
    const pum_vk_queue *queue;
    pum_arena arena;

    pum_vk_command *commands;
    int command_count;
    pum_vk_handover opening, closing;
    pum_barrier to_host;

    VkDescriptorPool descriptors;
    VkCommandPool pool;
    VkCommandBuffer *buffers;
    uint32_t buffer_count;
    VkFence fence;
    bool running;

    // The mapped memory that is not coherent: all that the list uses, and what it writes.
    pum_vk_atoms to_flush, to_invalidate;

    // A timestamp at the start and after each command that is stamped, and room to read them.
    VkQueryPool timestamps;
    uint32_t stamp_count;
    uint64_t *ticks;
};

// record.c ----------------------------------------------------------------------------------------

pum_status pum_vk_check_command(pum_gpu *gpu, const pum_gpu_command *command, pum_error *error);
pum_status pum_vk_record(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out);
// The same with `queue` in place of the one that `desc` names.
pum_status pum_vk_record_for(pum_vk_device *device, const pum_vk_queue *queue,
                             const pum_gpu_list_desc *desc, pum_error *error, int *barriers,
                             pum_gpu_list **out);
void pum_vk_destroy_list(pum_gpu_list *list);

// Runs a list that only takes a new image through its layouts.
pum_status pum_vk_settle_image(pum_vk_device *device, const pum_gpu_image *image, pum_error *error);

// descriptors.c -----------------------------------------------------------------------------------

// These fill in a zeroed dispatch, but for its sets' handles.
VkResult pum_vk_describe_kernel(pum_gpu_list *list, const pum_ir_info *kernel,
                                const pum_vk_program *program, const pum_gpu_range *ranges,
                                pum_vk_dispatch *out);
VkResult pum_vk_describe_launch(pum_gpu_list *list, const pum_gpu_launch *launch,
                                pum_vk_dispatch *out);
// Gives a handle to each set of the list that is not pushed.
VkResult pum_vk_allocate_sets(pum_gpu_list *list);

// handover.c --------------------------------------------------------------------------------------

// These add what the two ends of the list owe it, once. False if memory has run out.
bool pum_vk_hand_over_buffer(pum_gpu_list *list, const pum_vk_buffer *buffer);
bool pum_vk_hand_over_image(pum_gpu_list *list, const pum_vk_image *image);

// emit.c ------------------------------------------------------------------------------------------

// Into the list's own buffers if `theirs` is NULL. Else it is ordered against all that stands
// before and after it there.
void pum_vk_emit(const pum_gpu_list *list, VkCommandBuffer theirs);

// replay.c ----------------------------------------------------------------------------------------

pum_status pum_vk_submit(pum_gpu_list *list, pum_error *error);
// `semaphores` has all but the command buffer.
pum_status pum_vk_submit_between(pum_gpu_list *list, VkSubmitInfo semaphores, pum_error *error);
pum_status pum_vk_poll(pum_gpu_list *list, bool wait, pum_error *error);
VkResult pum_vk_block(const pum_gpu_list *list);  // Sleeps until a running list has finished.
pum_status pum_vk_read_times(pum_gpu_list *list, pum_error *error, pum_period *out);

// What submitting begins with, and polling ends with.
pum_status pum_vk_flush(const pum_gpu_list *list, pum_error *error);
pum_status pum_vk_invalidate(const pum_gpu_list *list, pum_error *error);
