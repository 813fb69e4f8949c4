// The life of one pipeline. On disk each has a VkPipelineCache of its own, so that a load reads
// only what it needs, and two processes never overwrite each other's work.
#include "gpu/vulkan/pipeline.h"

#include "gpu/cache.h"

#include <stdlib.h>

// The device's table ------------------------------------------------------------------------------

static pum_vk_pipeline *find_or_add(pum_vk_device *device, const pum_ir_info *kernel)
{
    for (pum_vk_pipeline *known = device->table; known; known = known->next)
        if (pum_hash_equal(known->hash, kernel->hash) && known->subgroups == kernel->subgroups)
            return known;

    pum_vk_pipeline *fresh = calloc(1, sizeof *fresh);
    if (!fresh || !(fresh->build_lock = pum_mutex_create())) {
        free(fresh);
        return NULL;
    }
    fresh->hash = kernel->hash;
    fresh->subgroups = kernel->subgroups;
    fresh->next = device->table;
    device->table = fresh;
    return fresh;
}

pum_vk_pipeline *pum_vk_pipeline_acquire(pum_vk_device *device, const pum_ir_info *kernel)
{
    pum_mutex_lock(device->table_lock);
    pum_vk_pipeline *pipeline = find_or_add(device, kernel);
    if (pipeline)
        pipeline->references++;
    pum_mutex_unlock(device->table_lock);
    return pipeline;
}

static void destroy_handles(const pum_vk_device *device, pum_vk_pipeline *pipeline)
{
    device->vk.DestroyPipeline(device->handle, pipeline->handle, NULL);
    device->vk.DestroyPipelineLayout(device->handle, pipeline->layout, NULL);
    device->vk.DestroyDescriptorSetLayout(device->handle, pipeline->set_layout, NULL);
    pipeline->handle = VK_NULL_HANDLE;
    pipeline->layout = VK_NULL_HANDLE;
    pipeline->set_layout = VK_NULL_HANDLE;
}

void pum_vk_pipeline_release(pum_vk_device *device, pum_vk_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pum_mutex_lock(device->table_lock);
    bool last = --pipeline->references == 0;
    if (last) {
        pum_vk_pipeline **link = &device->table;
        while (*link != pipeline)
            link = &(*link)->next;
        *link = pipeline->next;
    }
    pum_mutex_unlock(device->table_lock);
    if (!last)
        return;
    destroy_handles(device, pipeline);
    pum_mutex_destroy(pipeline->build_lock);
    free(pipeline);
}

// The disk ----------------------------------------------------------------------------------------

// Covers all that the driver's output can depend on.
static pum_hash disk_key(const pum_vk_device *device, const pum_ir_info *kernel, pum_spirv code)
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
        kernel->subgroups,
        (uint32_t)kernel->binding_count,
    };
    pum_hash key = pum_hash_bytes((pum_hash){0}, facts, sizeof facts);
    key = pum_hash_bytes(key, properties->pipelineCacheUUID, VK_UUID_SIZE);
    return pum_hash_bytes(key, code.words, code.count * sizeof *code.words);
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

static void save_cache(pum_vk_device *device, VkPipelineCache cache, pum_hash key, pum_arena *arena)
{
    size_t size = 0;
    if (device->vk.GetPipelineCacheData(device->handle, cache, &size, NULL) != VK_SUCCESS)
        return;
    uint8_t *data = PUM_NEW(arena, uint8_t, size);
    if (!data || device->vk.GetPipelineCacheData(device->handle, cache, &size, data) != VK_SUCCESS)
        return;
    pum_error error;
    if (pum_cache_store(device->cache, key, (pum_bytes){data, size}, &error) != PUM_OK &&
        !atomic_exchange(&device->cache_failed, true))
        pum_log(&device->logger, PUM_LOG_INFO, "pipelines are not cached: %s", error.message);
}

// Building ----------------------------------------------------------------------------------------

static VkResult create_layouts(const pum_vk_device *device, int binding_count,
                               pum_vk_pipeline *pipeline)
{
    VkDescriptorSetLayoutBinding bindings[PUM_IR_MAX_BINDINGS];
    for (int i = 0; i < binding_count; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){
            .binding = (uint32_t)i,
            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .descriptorCount = 1,
            .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
        };
    VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = (uint32_t)binding_count,
        .pBindings = bindings,
    };
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &pipeline->set_layout,
    };
    VK_TRY(device->vk.CreateDescriptorSetLayout(device->handle, &set, NULL, &pipeline->set_layout));
    return device->vk.CreatePipelineLayout(device->handle, &layout, NULL, &pipeline->layout);
}

static VkResult create_pipeline(const pum_vk_device *device, pum_spirv code, VkPipelineCache cache,
                                pum_vk_pipeline *pipeline)
{
    VkShaderModuleCreateInfo source = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = code.count * sizeof *code.words,
        .pCode = code.words,
    };
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = (uint32_t)device->gpu.caps.subgroup_size,
    };
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage.stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .stage.pName = "main",
        .layout = pipeline->layout,
    };
    if (pipeline->subgroups) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        info.stage.pNext = pum_vk_subgroups_vary(device->adapter) ? &size : NULL;
    }
    VK_TRY(device->vk.CreateShaderModule(device->handle, &source, NULL, &info.stage.module));
    VkResult result =
        device->vk.CreateComputePipelines(device->handle, cache, 1, &info, NULL, &pipeline->handle);
    device->vk.DestroyShaderModule(device->handle, info.stage.module, NULL);
    // Adreno's driver can report success and give no pipeline.
    return result == VK_SUCCESS && !pipeline->handle ? VK_ERROR_UNKNOWN : result;
}

static VkResult create_through_disk(pum_vk_device *device, pum_hash key, pum_spirv code,
                                    pum_vk_pipeline *pipeline, bool *compiled)
{
    pum_arena scratch = {0};
    pum_bytes saved;
    VkResult result = VK_ERROR_UNKNOWN;
    if (pum_cache_load(device->cache, key, &scratch, &saved)) {
        VkPipelineCache cache = create_cache(device, saved);
        if (cache)
            result = create_pipeline(device, code, cache, pipeline);
        device->vk.DestroyPipelineCache(device->handle, cache, NULL);
    }
    *compiled = result != VK_SUCCESS;
    if (*compiled) {
        VkPipelineCache cache = create_cache(device, (pum_bytes){0});
        result = create_pipeline(device, code, cache, pipeline);
        if (cache && result == VK_SUCCESS)
            save_cache(device, cache, key, &scratch);
        device->vk.DestroyPipelineCache(device->handle, cache, NULL);
    }
    pum_arena_release(&scratch);
    return result;
}

static VkResult create_handles(pum_vk_device *device, const pum_ir_info *kernel, pum_spirv code,
                               pum_vk_pipeline *pipeline, bool *compiled)
{
    VK_TRY(create_layouts(device, kernel->binding_count, pipeline));
    if (device->cache)
        return create_through_disk(device, disk_key(device, kernel, code), code, pipeline,
                                   compiled);
    *compiled = true;
    return create_pipeline(device, code, VK_NULL_HANDLE, pipeline);
}

pum_status pum_vk_pipeline_build(pum_vk_device *device, pum_vk_pipeline *pipeline,
                                 const pum_ir_info *kernel, pum_spirv code, pum_error *error,
                                 bool *compiled)
{
    *compiled = false;
    VkResult result = VK_SUCCESS;
    pum_mutex_lock(pipeline->build_lock);
    if (!pipeline->ready) {
        result = create_handles(device, kernel, code, pipeline, compiled);
        if (result != VK_SUCCESS)
            destroy_handles(device, pipeline);
        pipeline->ready = result == VK_SUCCESS;
    }
    pum_mutex_unlock(pipeline->build_lock);

    pum_status status = pum_vk_check(device, result, "compile a kernel", error);
    if (status == PUM_DEVICE_ERROR)
        pum_error_append(error, ". Update the driver, or ask for simpler kernels with the device "
                                "mask no-matrices, no-subgroups or minimal");
    return status;
}
