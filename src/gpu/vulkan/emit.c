// Writes a list's commands into command buffers. All has been decided, so nothing here can fail.
#include "base/numbers.h"
#include "gpu/texels.h"
#include "gpu/vulkan/list.h"

#define OUR_STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)

typedef struct emitter {
    const pum_vk_functions *vk;
    VkCommandBuffer buffer;
    const VkCommandBuffer *later;  // Those that follow it; NULL in a caller's, which is not cut.
    const pum_vk_program *bound;
} emitter;

static void cut(emitter *e)
{
    if (e->later)
        *e = (emitter){e->vk, *e->later, e->later + 1};
}

// Barriers ----------------------------------------------------------------------------------------

static const struct {
    pum_use use;
    VkPipelineStageFlags stage;
    VkAccessFlags reads, writes;
} use_table[] = {
    {PUM_USE_KERNEL_READ, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, 0},
    {PUM_USE_KERNEL_WRITE, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
     VK_ACCESS_SHADER_WRITE_BIT},
    {PUM_USE_UNIFORM_READ, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_UNIFORM_READ_BIT, 0},
    {PUM_USE_COPY_READ, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, 0},
    {PUM_USE_COPY_WRITE, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, VK_ACCESS_TRANSFER_WRITE_BIT},
    {PUM_USE_HOST, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, VK_ACCESS_HOST_WRITE_BIT},
};

static void emit_barrier(const emitter *e, pum_barrier barrier)
{
    if (!barrier.later)
        return;
    VkPipelineStageFlags earlier = 0, later = 0;
    VkMemoryBarrier memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER};
    for (size_t i = 0; i < PUM_COUNT_OF(use_table); i++) {
        if (barrier.earlier & use_table[i].use) {
            earlier |= use_table[i].stage;
            memory.srcAccessMask |= use_table[i].writes;
        }
        if (barrier.later & use_table[i].use) {
            later |= use_table[i].stage;
            memory.dstAccessMask |= use_table[i].reads | use_table[i].writes;
        }
    }
    uint32_t count = memory.srcAccessMask ? 1 : 0;  // After mere reads, waiting is enough.
    e->vk->CmdPipelineBarrier(e->buffer, earlier, later, 0, count, &memory, 0, NULL, 0, NULL);
}

static void emit_handover(const emitter *e, const pum_vk_handover *handover,
                          VkPipelineStageFlags earlier, VkPipelineStageFlags later)
{
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                              VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    e->vk->CmdPipelineBarrier(e->buffer, earlier, later, 0, 1, &memory, handover->buffer_count,
                              handover->buffers, handover->image_count, handover->images);
}

// Commands ----------------------------------------------------------------------------------------

static void emit_copy(const emitter *e, pum_gpu_range from, pum_gpu_range to)
{
    VkBufferCopy region = {(VkDeviceSize)from.offset, (VkDeviceSize)to.offset,
                           (VkDeviceSize)from.size};
    e->vk->CmdCopyBuffer(e->buffer, pum_vk_buffer_of(from)->handle, pum_vk_buffer_of(to)->handle, 1,
                         &region);
}

static VkOffset3D origin_of(const pum_gpu_texels *end)
{
    return (VkOffset3D){(int32_t)end->origin[0], (int32_t)end->origin[1], (int32_t)end->origin[2]};
}

static void emit_image_copy(const emitter *e, const pum_gpu_image_copy *copy)
{
    const VkImageSubresourceLayers first = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    const VkExtent3D extent = {copy->extent[0], copy->extent[1], copy->extent[2]};
    const pum_vk_image *from = pum_vk_image_of(copy->from.image);
    const pum_vk_image *to = pum_vk_image_of(copy->to.image);
    if (from && to) {
        VkImageCopy region = {first, origin_of(&copy->from), first, origin_of(&copy->to), extent};
        e->vk->CmdCopyImage(e->buffer, from->handle, from->during, to->handle, to->during, 1,
                            &region);
        return;
    }
    const pum_gpu_texels *texels = from ? &copy->from : &copy->to;
    const pum_gpu_texels *rows = from ? &copy->to : &copy->from;
    const pum_vk_image *image = pum_vk_image_of(texels->image);
    VkBuffer buffer = pum_vk_buffer_of(rows->range)->handle;
    VkBufferImageCopy region = {
        .bufferOffset = (VkDeviceSize)rows->range.offset,
        .bufferRowLength =
            (uint32_t)(rows->row_bytes / pum_texel_find(image->base.options.format)->bytes),
        .imageSubresource = first,
        .imageOffset = origin_of(texels),
        .imageExtent = extent,
    };
    if (from)
        e->vk->CmdCopyImageToBuffer(e->buffer, image->handle, image->during, buffer, 1, &region);
    else
        e->vk->CmdCopyBufferToImage(e->buffer, buffer, image->handle, image->during, 1, &region);
}

static void emit_bindings(emitter *e, const pum_vk_dispatch *dispatch)
{
    const VkPipelineBindPoint compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    const pum_vk_program *program = dispatch->program;
    if (e->bound != program)
        e->vk->CmdBindPipeline(e->buffer, compute, program->handle);
    e->bound = program;
    for (uint32_t i = 0; i < dispatch->set_count; i++) {
        const pum_vk_set *set = &dispatch->sets[i];
        if (set->handle)
            e->vk->CmdBindDescriptorSets(e->buffer, compute, program->layout, set->number, 1,
                                         &set->handle, 0, NULL);
        else
            e->vk->CmdPushDescriptorSetKHR(e->buffer, compute, program->layout, set->number,
                                           set->write_count, set->writes);
    }
    if (dispatch->constant_bytes)
        e->vk->CmdPushConstants(e->buffer, program->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                dispatch->constant_bytes, dispatch->constants);
}

static void emit_dispatch(emitter *e, const pum_vk_dispatch *dispatch)
{
    const uint32_t *groups = dispatch->groups;
    emit_bindings(e, dispatch);
    if (!dispatch->extra_slices) {
        e->vk->CmdDispatch(e->buffer, groups[0], groups[1], groups[2]);
        return;
    }
    uint64_t slices = dispatch->extra_slices + 1;
    for (uint32_t slice = 0, first = 0, end; slice < slices; slice++, first = end) {
        if (slice > 0) {  // A slice that overlapped the one before would count its time too.
            cut(e);
            emit_barrier(e, (pum_barrier){PUM_USE_KERNEL_WRITE, PUM_USE_KERNEL_WRITE});
            emit_bindings(e, dispatch);
        }
        end = (uint32_t)((uint64_t)groups[0] * (slice + 1) / slices);
        e->vk->CmdPushConstants(e->buffer, dispatch->program->layout, VK_SHADER_STAGE_COMPUTE_BIT,
                                0, sizeof first, &first);
        e->vk->CmdDispatch(e->buffer, end - first, groups[1], groups[2]);
    }
}

static void emit_timestamp(const emitter *e, VkQueryPool pool, uint32_t index)
{
    e->vk->CmdWriteTimestamp(e->buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, index);
}

void pum_vk_emit(const pum_gpu_list *list, VkCommandBuffer theirs)
{
    emitter e = {&list->device->vk, theirs ? theirs : list->buffers[0],
                 theirs ? NULL : list->buffers + 1};
    uint32_t stamps = 0;
    if (list->opening.needed || theirs)
        emit_handover(&e, &list->opening, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, OUR_STAGES);
    if (list->timestamps) {
        e.vk->CmdResetQueryPool(e.buffer, list->timestamps, 0, list->stamp_count);
        emit_timestamp(&e, list->timestamps, stamps++);
    }
    for (int i = 0; i < list->command_count; i++) {
        const pum_vk_command *command = &list->commands[i];
        if (command->cut)
            cut(&e);
        emit_barrier(&e, command->before);
        if (command->kind == PUM_GPU_COPY)
            emit_copy(&e, command->ranges[0], command->ranges[1]);
        else if (command->kind == PUM_GPU_IMAGE_COPY)
            emit_image_copy(&e, command->image_copy);
        else if (command->dispatch.program)
            emit_dispatch(&e, &command->dispatch);
        if (command->stamped)
            emit_timestamp(&e, list->timestamps, stamps++);
    }
    emit_barrier(&e, list->to_host);
    if (list->closing.needed || theirs)
        emit_handover(&e, &list->closing, OUR_STAGES, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
}
