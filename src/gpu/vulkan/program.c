// Makes pipelines. On disk and in a compiled file each has a VkPipelineCache of its own, so that a
// load reads only what it needs, and two processes never overwrite each other's work.
#include "gpu/vulkan/program.h"

#include "gpu/cache.h"

#include <string.h>

// Caches ------------------------------------------------------------------------------------------

// Covers all that the driver's output can depend on.
static pum_hash key_of(const pum_vk_device *device, const pum_vk_source *source)
{
    const VkPhysicalDeviceProperties *properties = &device->adapter->properties;
    const pum_caps *caps = &device->gpu.caps;
    const uint32_t facts[] = {
        properties->vendorID,
        properties->deviceID,
        properties->driverVersion,
        device->adapter->version,
        sizeof(void *),
        caps->float16,
        (uint32_t)caps->matrix.m,
        (uint32_t)caps->subgroup_size,
        source->subgroups,
        source->robust,
        source->pushed_sets,
    };
    pum_hash key = pum_hash_bytes((pum_hash){0}, facts, sizeof facts);
    key = pum_hash_bytes(key, properties->pipelineCacheUUID, VK_UUID_SIZE);
    key = pum_hash_bytes(key, source->set_sizes, sizeof source->set_sizes);
    key = pum_hash_bytes(key, source->entry, strlen(source->entry));
    return pum_hash_bytes(key, source->code.words, source->code.count * sizeof(uint32_t));
}

// VK_NULL_HANDLE on failure, since a pipeline can be built without.
static VkPipelineCache create_cache(const pum_vk_device *device, pum_bytes content)
{
    VkPipelineCacheCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
        .initialDataSize = content.size,
        .pInitialData = content.data,
    };
    VkPipelineCache cache;
    VkResult result = device->vk.CreatePipelineCache(device->handle, &info, NULL, &cache);
    return result == VK_SUCCESS ? cache : VK_NULL_HANDLE;
}

// Drivers should refuse another's cache themselves, but some do not look.
static bool is_for_device(const pum_vk_device *device, pum_bytes content)
{
    const VkPhysicalDeviceProperties *properties = &device->adapter->properties;
    VkPipelineCacheHeaderVersionOne header;
    if (content.size < sizeof header)
        return false;
    memcpy(&header, content.data, sizeof header);
    return header.headerSize >= sizeof header && header.headerSize <= content.size &&
           header.headerVersion == VK_PIPELINE_CACHE_HEADER_VERSION_ONE &&
           header.vendorID == properties->vendorID && header.deviceID == properties->deviceID &&
           memcmp(header.pipelineCacheUUID, properties->pipelineCacheUUID, VK_UUID_SIZE) == 0;
}

static VkResult read_cache(const pum_vk_device *device, VkPipelineCache cache, pum_arena *arena,
                           pum_bytes *out)
{
    size_t size = 0;
    VK_TRY(device->vk.GetPipelineCacheData(device->handle, cache, &size, NULL));
    uint8_t *data = PUM_NEW(arena, uint8_t, size);
    if (!data)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VK_TRY(device->vk.GetPipelineCacheData(device->handle, cache, &size, data));
    *out = (pum_bytes){data, size};
    return VK_SUCCESS;
}

static void store_on_disk(pum_vk_device *device, pum_hash key, pum_bytes content)
{
    pum_error error;
    if (pum_cache_store(device->cache, key, content, &error) != PUM_OK &&
        !atomic_exchange(&device->cache_failed, true))
        pum_log(&device->logger, PUM_LOG_INFO, "pipelines are not cached: %s", error.message);
}

// Building ----------------------------------------------------------------------------------------

static VkResult create_layouts(const pum_vk_device *device, const pum_vk_source *source,
                               pum_vk_program *program)
{
    uint32_t set_count = PUM_VK_MAX_SETS;
    while (set_count > 0 && !source->set_sizes[set_count - 1])
        set_count--;
    VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .pBindings = source->bindings,
    };
    for (uint32_t i = 0; i < set_count; i++, set.pBindings += set.bindingCount) {
        bool pushed = source->pushed_sets >> i & 1;
        set.flags = pushed ? VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR : 0;
        set.bindingCount = source->set_sizes[i];
        VK_TRY(device->vk.CreateDescriptorSetLayout(device->handle, &set, NULL, &program->sets[i]));
    }
    VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, source->constant_bytes};
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = set_count,
        .pSetLayouts = program->sets,
        .pushConstantRangeCount = source->constant_bytes ? 1 : 0,
        .pPushConstantRanges = &constants,
    };
    return device->vk.CreatePipelineLayout(device->handle, &layout, NULL, &program->layout);
}

static VkResult create_pipeline(const pum_vk_device *device, const pum_vk_source *source,
                                VkPipelineCache cache, pum_vk_program *program)
{
    VkShaderModuleCreateInfo module = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = source->code.count * sizeof *source->code.words,
        .pCode = source->code.words,
    };
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = (uint32_t)device->gpu.caps.subgroup_size,
    };
    VkPipelineRobustnessCreateInfoEXT robustness = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO_EXT,
        .storageBuffers = VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_EXT,
        .uniformBuffers = VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_EXT,
    };
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .pNext = source->robust ? &robustness : NULL,
        .stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage.stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .stage.pName = source->entry,
        .layout = program->layout,
    };
    if (source->subgroups) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        info.stage.pNext = pum_vk_subgroups_vary(device->adapter) ? &size : NULL;
    }
    VK_TRY(device->vk.CreateShaderModule(device->handle, &module, NULL, &info.stage.module));
    VkResult result =
        device->vk.CreateComputePipelines(device->handle, cache, 1, &info, NULL, &program->handle);
    device->vk.DestroyShaderModule(device->handle, info.stage.module, NULL);
    // Adreno's driver can report success and give no pipeline.
    return result == VK_SUCCESS && !program->handle ? VK_ERROR_UNKNOWN : result;
}

static bool restore(const pum_vk_device *device, const pum_vk_source *source, pum_bytes content,
                    pum_vk_program *program)
{
    VkPipelineCache cache =
        is_for_device(device, content) ? create_cache(device, content) : VK_NULL_HANDLE;
    bool restored = cache && create_pipeline(device, source, cache, program) == VK_SUCCESS;
    device->vk.DestroyPipelineCache(device->handle, cache, NULL);
    return restored;
}

// `content` is left empty if the driver gives none.
static VkResult compile(const pum_vk_device *device, const pum_vk_source *source,
                        pum_vk_program *program, pum_arena *arena, pum_bytes *content)
{
    *content = (pum_bytes){0};
    VkPipelineCache cache = create_cache(device, *content);
    VkResult result = create_pipeline(device, source, cache, program);
    if (cache && result == VK_SUCCESS)
        (void)read_cache(device, cache, arena, content);
    device->vk.DestroyPipelineCache(device->handle, cache, NULL);
    return result;
}

static VkResult create_through_caches(pum_vk_device *device, const pum_vk_source *source,
                                      pum_blobs *blobs, pum_vk_program *program, bool *compiled)
{
    pum_hash key = key_of(device, source);
    pum_arena scratch = {0};
    pum_bytes content;
    *compiled = !(pum_blobs_find(blobs, PUM_BLOB_PIPELINE, key, &content) &&
                  restore(device, source, content, program)) &&
                !(device->cache && pum_cache_load(device->cache, key, &scratch, &content) &&
                  restore(device, source, content, program));
    VkResult result = *compiled ? compile(device, source, program, &scratch, &content) : VK_SUCCESS;
    if (*compiled && content.data && device->cache)
        store_on_disk(device, key, content);
    if (content.data && pum_blobs_add(blobs, PUM_BLOB_PIPELINE, key, content, NULL) != PUM_OK)
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    pum_arena_release(&scratch);
    return result;
}

VkResult pum_vk_create_program(pum_vk_device *device, const pum_vk_source *source, pum_blobs *blobs,
                               bool *compiled, pum_vk_program *out)
{
    *out = (pum_vk_program){.pushed_sets = source->pushed_sets};
    *compiled = true;
    VkResult result = create_layouts(device, source, out);
    if (result == VK_SUCCESS)
        result = device->cache || blobs
                     ? create_through_caches(device, source, blobs, out, compiled)
                     : create_pipeline(device, source, VK_NULL_HANDLE, out);
    if (result != VK_SUCCESS)
        pum_vk_destroy_program(device, out);
    return result;
}

void pum_vk_destroy_program(const pum_vk_device *device, pum_vk_program *program)
{
    device->vk.DestroyPipeline(device->handle, program->handle, NULL);
    device->vk.DestroyPipelineLayout(device->handle, program->layout, NULL);
    for (int i = 0; i < PUM_VK_MAX_SETS; i++)
        device->vk.DestroyDescriptorSetLayout(device->handle, program->sets[i], NULL);
    *program = (pum_vk_program){0};
}
