// Holds a reflected shader against the device's limits, and derives its layout.
#include "gpu/vulkan/shader.h"

#include "base/numbers.h"

#include <stdlib.h>

enum { KIND_COUNT = PUM_SPV_SAMPLER + 1 };  // Of those that can be bound.

static const VkDescriptorType descriptor_types[KIND_COUNT] = {
    [PUM_SPV_STORAGE_BUFFER] = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    [PUM_SPV_UNIFORM_BUFFER] = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
    [PUM_SPV_STORAGE_IMAGE] = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
    [PUM_SPV_SAMPLED_IMAGE] = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE,
    [PUM_SPV_COMBINED_IMAGE] = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
    [PUM_SPV_SAMPLER] = VK_DESCRIPTOR_TYPE_SAMPLER,
};

// What it is, if it cannot be bound; or else NULL.
static const char *find_fault(const pum_spv_binding *binding)
{
    if ((int)binding->kind >= KIND_COUNT)
        return pum_spv_kind_name(binding->kind);
    if (binding->count <= 0 || binding->count > INT32_MAX)
        return "an array without a length";
    if (binding->kind < PUM_SPV_STORAGE_IMAGE || binding->kind == PUM_SPV_SAMPLER)
        return NULL;
    uint32_t dimension = binding->image.dimension;
    if ((dimension != SpvDim2D && dimension != SpvDim3D) || binding->image.arrayed ||
        binding->image.multisampled || binding->image.compares)
        return "an image of one dimension, or a cube, array, multisampled or shadow image";
    return NULL;
}

static pum_status check_limits(const pum_vk_device *device, const pum_spv_kernel *kernel,
                               pum_error *error)
{
    int64_t of[KIND_COUNT] = {0}, resources = 0, sets = 0;
    for (int i = 0; i < kernel->binding_count; i++) {
        const pum_spv_binding *binding = &kernel->bindings[i];
        if (find_fault(binding))
            return pum_fail(error, PUM_UNSUPPORTED,
                            "binding \"%s\" is %s; Pumice binds buffers, samplers, and images of "
                            "two or three dimensions",
                            pum_label_binding(binding).text, find_fault(binding));
        of[binding->kind] += binding->count;
        resources += binding->kind == PUM_SPV_SAMPLER ? 0 : binding->count;
        sets = (int64_t)binding->set + 1;
    }

    const VkPhysicalDeviceLimits *most = &device->adapter->properties.limits;
    const pum_caps *caps = &device->gpu.caps;
    const uint32_t *group = kernel->group;
    int64_t threads =
        pum_min((int64_t)pum_min(group[0], INT32_MAX) * group[1], INT32_MAX) * group[2];
    const struct {
        const char *what;
        int64_t needed, limit;
    } needs[] = {
        {"threads along x", group[0], most->maxComputeWorkGroupSize[0]},
        {"threads along y", group[1], most->maxComputeWorkGroupSize[1]},
        {"threads along z", group[2], most->maxComputeWorkGroupSize[2]},
        {"threads in a workgroup", threads,
         device->mask.max_threads ? (int64_t)caps->max_threads
                                  : most->maxComputeWorkGroupInvocations},
        {"bytes of shared memory", kernel->shared_bytes, caps->max_shared_bytes},
        {"bytes of push constants", kernel->pushed_bytes, most->maxPushConstantsSize},
        {"descriptor sets", sets, pum_min(most->maxBoundDescriptorSets, PUM_VK_MAX_SETS)},
        {"storage buffers", of[PUM_SPV_STORAGE_BUFFER],
         device->mask.max_bindings ? (int64_t)caps->max_bindings
                                   : most->maxPerStageDescriptorStorageBuffers},
        {"uniform buffers", of[PUM_SPV_UNIFORM_BUFFER], most->maxPerStageDescriptorUniformBuffers},
        {"storage images", of[PUM_SPV_STORAGE_IMAGE], most->maxPerStageDescriptorStorageImages},
        {"sampled images", of[PUM_SPV_SAMPLED_IMAGE] + of[PUM_SPV_COMBINED_IMAGE],
         most->maxPerStageDescriptorSampledImages},
        {"samplers", of[PUM_SPV_SAMPLER] + of[PUM_SPV_COMBINED_IMAGE],
         most->maxPerStageDescriptorSamplers},
        {"buffers and images", resources, most->maxPerStageResources},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(needs); i++)
        if (needs[i].needed > needs[i].limit)
            return pum_fail(error, PUM_UNSUPPORTED, "the shader needs %lld %s; %s has %lld",
                            (long long)needs[i].needed, needs[i].what, device->gpu.info.name,
                            (long long)needs[i].limit);
    return PUM_OK;
}

// Only one set of a layout can be pushed. The first is, if it is small enough.
static unsigned choose_pushed_set(const pum_vk_device *device, const pum_spv_kernel *kernel)
{
    const pum_vk_adapter *adapter = device->adapter;
    if (!adapter->has[PUM_VK_PUSH_DESCRIPTORS] || device->mask.no_push_descriptors ||
        !kernel->binding_count)
        return 0;
    int64_t count = 0;
    for (int i = 0; i < kernel->binding_count; i++)
        count += kernel->bindings[i].set == kernel->bindings[0].set ? kernel->bindings[i].count : 0;
    return count <= adapter->push_descriptors.maxPushDescriptors ? 1u << kernel->bindings[0].set
                                                                 : 0;
}

static pum_status build(pum_vk_device *device, const pum_spv_module *module, pum_vk_shader *shader,
                        pum_blobs *blobs, pum_error *error)
{
    const pum_spv_kernel *kernel = shader->base.kernel;
    VkDescriptorSetLayoutBinding *bindings =
        PUM_NEW(&shader->arena, VkDescriptorSetLayoutBinding, kernel->binding_count);
    if (!bindings)
        return pum_out_of_memory(error);
    pum_vk_source *source = &shader->source;
    *source = (pum_vk_source){
        .code = {module->words, (size_t)module->word_count},
        .entry = kernel->entry,
        .bindings = bindings,
        .constant_bytes = (uint32_t)kernel->pushed_bytes,
        .pushed_sets = choose_pushed_set(device, kernel),
        .subgroups = pum_spv_has_capability(module, SPV_CAPABILITY_MATRIX_TILES),
        .robust = device->adapter->features.robustness.pipelineRobustness,
    };
    int subgroup = device->gpu.caps.subgroup_size;
    if (source->subgroups && (!subgroup || kernel->group[0] % (uint32_t)subgroup))
        return pum_fail(error, PUM_UNSUPPORTED,
                        "with cooperative matrices, a workgroup's width must be a multiple of the "
                        "subgroup size, %d",
                        subgroup);
    for (int i = 0; i < kernel->binding_count; i++) {
        const pum_spv_binding *binding = &kernel->bindings[i];
        bindings[i] = (VkDescriptorSetLayoutBinding){
            .binding = binding->number,
            .descriptorType = descriptor_types[binding->kind],
            .descriptorCount = (uint32_t)binding->count,
            .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
        };
        source->set_sizes[binding->set]++;
    }
    VkResult result =
        pum_vk_create_program(device, source, blobs, &shader->base.compiled, &shader->program);
    return pum_vk_check(device, result, "compile the shader", error);
}

// Drivers size their tables by the highest number, so a wild one is not left to them.
static pum_status check_numbers(const pum_spv_kernel *kernel, pum_error *error)
{
    enum { HIGHEST = 65535 };
    for (int i = 0; i < kernel->binding_count; i++)
        if (kernel->bindings[i].number > HIGHEST)
            return pum_fail(error, PUM_UNSUPPORTED, "a binding has the number %u; stay below %d",
                            kernel->bindings[i].number, HIGHEST + 1);
    return PUM_OK;
}

pum_status pum_vk_create_shader(pum_gpu *gpu, const pum_spv_module *module,
                                const pum_spv_kernel *kernel, pum_blobs *blobs, pum_error *error,
                                pum_gpu_shader **out)
{
    *out = NULL;
    pum_vk_device *device = pum_vk_device_of(gpu);
    PUM_TRY(pum_vk_check_alive(device, error));
    PUM_TRY(pum_vk_check_abilities(device, module, kernel, error));
    PUM_TRY(check_limits(device, kernel, error));
    PUM_TRY(check_numbers(kernel, error));
    pum_vk_shader *shader = calloc(1, sizeof *shader);
    if (!shader)
        return pum_out_of_memory(error);

    shader->base.kernel = kernel;
    pum_status status = build(device, module, shader, blobs, error);
    if (status == PUM_OK)
        *out = &shader->base;
    else
        pum_vk_destroy_shader(gpu, &shader->base);
    return status;
}

void pum_vk_destroy_shader(pum_gpu *gpu, pum_gpu_shader *shader)
{
    if (!shader)
        return;
    pum_vk_shader *own = (pum_vk_shader *)shader;
    pum_vk_destroy_program(pum_vk_device_of(gpu), &own->program);
    pum_arena_release(&own->arena);
    free(own);
}
