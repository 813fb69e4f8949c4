// Turns the arguments of a list's dispatches into descriptors, which never change afterwards.
#include "gpu/vulkan/list.h"
#include "gpu/vulkan/shader.h"

enum {
    TYPE_COUNT = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER + 1,
    MOST_PLANES = 4,  // A YCbCr image may take a descriptor for each.
};

static VkDescriptorBufferInfo describe_range(pum_gpu_range range)
{
    return (VkDescriptorBufferInfo){pum_vk_buffer_of(range)->handle, (VkDeviceSize)range.offset,
                                    (VkDeviceSize)range.size};
}

static VkDescriptorImageInfo describe_image(VkDescriptorType type, const pum_gpu_argument *argument)
{
    VkDescriptorImageInfo info = {0};
    if (argument->sampler)
        info.sampler = ((const pum_vk_sampler *)argument->sampler)->handle;
    if (type != VK_DESCRIPTOR_TYPE_SAMPLER) {
        info.imageView = pum_vk_image_of(argument->image)->view;
        info.imageLayout = pum_vk_image_of(argument->image)->during;
    }
    return info;
}

static bool describe_binding(pum_arena *arena, const VkDescriptorSetLayoutBinding *binding,
                             const pum_gpu_argument *arguments, VkWriteDescriptorSet *out)
{
    VkDescriptorType type = binding->descriptorType;
    uint32_t count = binding->descriptorCount;
    *out = (VkWriteDescriptorSet){
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstBinding = binding->binding,
        .descriptorCount = count,
        .descriptorType = type,
    };
    if (type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER || type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
        VkDescriptorBufferInfo *buffers = PUM_NEW(arena, VkDescriptorBufferInfo, count);
        for (uint32_t i = 0; buffers && i < count; i++)
            buffers[i] = describe_range(arguments[i].range);
        return (out->pBufferInfo = buffers) != NULL;
    }
    VkDescriptorImageInfo *images = PUM_NEW(arena, VkDescriptorImageInfo, count);
    for (uint32_t i = 0; images && i < count; i++)
        images[i] = describe_image(type, &arguments[i]);
    return (out->pImageInfo = images) != NULL;
}

// Takes the grid, and tells whether there is anything in it.
static bool set_grid(pum_vk_dispatch *dispatch, const uint32_t *groups)
{
    for (int axis = 0; axis < 3; axis++)
        dispatch->groups[axis] = groups[axis];
    return groups[0] && groups[1] && groups[2];
}

VkResult pum_vk_describe_kernel(pum_gpu_list *list, const pum_ir_info *kernel,
                                const pum_vk_program *program, const pum_gpu_range *ranges,
                                pum_vk_dispatch *out)
{
    uint32_t count = (uint32_t)kernel->binding_count;
    if (!set_grid(out, kernel->grid) || !count)
        return VK_SUCCESS;
    VkWriteDescriptorSet *writes = PUM_NEW(&list->arena, VkWriteDescriptorSet, count);
    out->sets = pum_arena_copy(&list->arena, &(pum_vk_set){0, count, writes}, 1, sizeof *out->sets);
    if (!writes || !out->sets)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        VkDescriptorSetLayoutBinding binding = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
        if (!describe_binding(&list->arena, &binding, &(pum_gpu_argument){ranges[i]}, &writes[i]))
            return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    out->set_count = 1;
    out->program = program;
    out->seconds = kernel->seconds;
    out->extra_slices = kernel->slices > 1 ? kernel->slices - 1 : 0;
    return VK_SUCCESS;
}

// A YCbCr image's sampler is part of the layout, so a launch with one needs a pipeline of its own.
static VkResult choose_program(pum_gpu_list *list, const pum_gpu_launch *launch,
                               pum_vk_dispatch *out)
{
    const pum_vk_shader *shader = (const pum_vk_shader *)launch->shader;
    size_t count = (size_t)shader->base.kernel->binding_count;
    pum_vk_source source = shader->source;
    VkDescriptorSetLayoutBinding *bindings =
        pum_arena_copy(&list->arena, source.bindings, count, sizeof *bindings);
    if (!bindings)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const pum_gpu_argument *argument = launch->arguments;
    for (size_t i = 0; i < count; argument += bindings[i++].descriptorCount) {
        if (bindings[i].descriptorType != VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER ||
            !pum_vk_image_of(argument->image)->conversion)
            continue;
        bindings[i].pImmutableSamplers = &pum_vk_image_of(argument->image)->sampler;
        source.bindings = bindings;
        source.pushed_sets = 0;
    }
    out->program = &shader->program;
    if (source.bindings != bindings)
        return VK_SUCCESS;
    bool compiled;
    out->program = out->variant = PUM_NEW(&list->arena, pum_vk_program, 1);
    return out->variant
               ? pum_vk_create_program(list->device, &source, NULL, &compiled, out->variant)
               : VK_ERROR_OUT_OF_HOST_MEMORY;
}

VkResult pum_vk_describe_launch(pum_gpu_list *list, const pum_gpu_launch *launch,
                                pum_vk_dispatch *out)
{
    if (!set_grid(out, launch->groups))
        return VK_SUCCESS;
    pum_arena *arena = &list->arena;
    const pum_vk_source *source = &((const pum_vk_shader *)launch->shader)->source;
    int count = launch->shader->kernel->binding_count;
    VkWriteDescriptorSet *writes = PUM_NEW(arena, VkWriteDescriptorSet, count);
    out->sets = PUM_NEW(arena, pum_vk_set, PUM_VK_MAX_SETS);
    out->constant_bytes = source->constant_bytes;
    out->constants = launch->pushed ? pum_arena_copy(arena, launch->pushed, out->constant_bytes, 1)
                                    : pum_arena_alloc(arena, out->constant_bytes, 1);
    if (!writes || !out->sets || !out->constants)
        return VK_ERROR_OUT_OF_HOST_MEMORY;

    const pum_gpu_argument *arguments = launch->arguments;
    for (int i = 0; i < count; arguments += source->bindings[i++].descriptorCount)
        if (!describe_binding(arena, &source->bindings[i], arguments, &writes[i]))
            return VK_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t set = 0; set < PUM_VK_MAX_SETS; writes += source->set_sizes[set++])
        if (source->set_sizes[set])
            out->sets[out->set_count++] = (pum_vk_set){set, source->set_sizes[set], writes};
    return choose_program(list, launch, out);
}

// Sets --------------------------------------------------------------------------------------------

static bool is_pushed(const pum_vk_dispatch *dispatch, const pum_vk_set *set)
{
    return dispatch->program->pushed_sets >> set->number & 1;
}

static VkResult create_pool(pum_gpu_list *list)
{
    uint32_t counts[TYPE_COUNT] = {0};
    VkDescriptorPoolSize sizes[TYPE_COUNT];
    VkDescriptorPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .pPoolSizes = sizes,
    };
    for (int i = 0; i < list->command_count; i++) {
        const pum_vk_dispatch *dispatch = &list->commands[i].dispatch;
        for (uint32_t s = 0; s < dispatch->set_count; s++) {
            const pum_vk_set *set = &dispatch->sets[s];
            if (is_pushed(dispatch, set))
                continue;
            info.maxSets++;
            for (uint32_t w = 0; w < set->write_count; w++)
                counts[set->writes[w].descriptorType] +=
                    set->writes[w].descriptorCount * (dispatch->variant ? MOST_PLANES : 1);
        }
    }
    for (int type = 0; type < TYPE_COUNT; type++)
        if (counts[type])
            sizes[info.poolSizeCount++] = (VkDescriptorPoolSize){type, counts[type]};
    const pum_vk_device *device = list->device;
    return info.maxSets
               ? device->vk.CreateDescriptorPool(device->handle, &info, NULL, &list->descriptors)
               : VK_SUCCESS;
}

static VkResult allocate_set(const pum_gpu_list *list, const pum_vk_program *program,
                             pum_vk_set *set)
{
    const pum_vk_device *device = list->device;
    VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = list->descriptors,
        .descriptorSetCount = 1,
        .pSetLayouts = &program->sets[set->number],
    };
    VK_TRY(device->vk.AllocateDescriptorSets(device->handle, &info, &set->handle));
    for (uint32_t i = 0; i < set->write_count; i++)
        set->writes[i].dstSet = set->handle;
    device->vk.UpdateDescriptorSets(device->handle, set->write_count, set->writes, 0, NULL);
    return VK_SUCCESS;
}

VkResult pum_vk_allocate_sets(pum_gpu_list *list)
{
    VK_TRY(create_pool(list));
    for (int i = 0; i < list->command_count; i++) {
        const pum_vk_dispatch *dispatch = &list->commands[i].dispatch;
        for (uint32_t s = 0; s < dispatch->set_count; s++)
            if (!is_pushed(dispatch, &dispatch->sets[s]))
                VK_TRY(allocate_set(list, dispatch->program, &dispatch->sets[s]));
    }
    return VK_SUCCESS;
}
