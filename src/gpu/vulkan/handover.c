// A list takes what it uses as it finds it, and leaves it as others expect it: shared memory
// changes hands, and a caller's image changes its layout, once at each end.
#include "gpu/vulkan/list.h"

#define ANY_ACCESS (VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT)

static bool add_buffer_barrier(pum_arena *arena, pum_vk_handover *handover, VkBuffer buffer,
                               uint32_t from, uint32_t to)
{
    for (uint32_t i = 0; i < handover->buffer_count; i++)
        if (handover->buffers[i].buffer == buffer)
            return true;
    handover->buffers =
        pum_arena_grow(arena, handover->buffers, handover->buffer_count, sizeof *handover->buffers);
    if (!handover->buffers)
        return false;
    handover->buffers[handover->buffer_count++] = (VkBufferMemoryBarrier){
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = ANY_ACCESS,
        .srcQueueFamilyIndex = from,
        .dstQueueFamilyIndex = to,
        .buffer = buffer,
        .size = VK_WHOLE_SIZE,
    };
    return handover->needed = true;
}

static bool add_image_barrier(pum_arena *arena, pum_vk_handover *handover, VkImage image,
                              const uint32_t families[2], const VkImageLayout layouts[2])
{
    if (families[0] == families[1] && layouts[0] == layouts[1])
        return true;
    for (uint32_t i = 0; i < handover->image_count; i++)
        if (handover->images[i].image == image)
            return true;
    handover->images =
        pum_arena_grow(arena, handover->images, handover->image_count, sizeof *handover->images);
    if (!handover->images)
        return false;
    handover->images[handover->image_count++] = (VkImageMemoryBarrier){
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = ANY_ACCESS,
        .oldLayout = layouts[0],
        .newLayout = layouts[1],
        .srcQueueFamilyIndex = families[0],
        .dstQueueFamilyIndex = families[1],
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    return handover->needed = true;
}

bool pum_vk_hand_over_buffer(pum_gpu_list *list, const pum_vk_buffer *buffer)
{
    uint32_t ours = list->queue->family, theirs = buffer->other_family;
    return !theirs ||
           (add_buffer_barrier(&list->arena, &list->opening, buffer->handle, theirs, ours) &&
            add_buffer_barrier(&list->arena, &list->closing, buffer->handle, ours, theirs));
}

bool pum_vk_hand_over_image(pum_gpu_list *list, const pum_vk_image *image)
{
    uint32_t ours = image->other_family ? list->queue->family : VK_QUEUE_FAMILY_IGNORED;
    uint32_t theirs = image->other_family ? image->other_family : VK_QUEUE_FAMILY_IGNORED;
    const uint32_t families[] = {theirs, ours, theirs};
    const VkImageLayout layouts[] = {image->before, image->during, image->after};
    return add_image_barrier(&list->arena, &list->opening, image->handle, families, layouts) &&
           add_image_barrier(&list->arena, &list->closing, image->handle, families + 1,
                             layouts + 1);
}
