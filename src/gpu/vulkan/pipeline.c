// The life of the pipeline of one of our kernels.
#include "gpu/vulkan/pipeline.h"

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
    pum_vk_destroy_program(device, &pipeline->program);
    pum_mutex_destroy(pipeline->build_lock);
    free(pipeline);
}

// Building ----------------------------------------------------------------------------------------

static VkResult create_program(pum_vk_device *device, const pum_ir_info *kernel, pum_spirv code,
                               bool *compiled, pum_vk_program *out)
{
    VkDescriptorSetLayoutBinding bindings[PUM_IR_MAX_BINDINGS];
    for (int i = 0; i < kernel->binding_count; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){
            .binding = (uint32_t)i,
            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .descriptorCount = 1,
            .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
        };
    pum_vk_source source = {
        .code = code,
        .entry = "main",
        .bindings = bindings,
        .set_sizes = {(uint32_t)kernel->binding_count},
        .subgroups = kernel->subgroups,
    };
    return pum_vk_create_program(device, &source, compiled, out);
}

pum_status pum_vk_pipeline_build(pum_vk_device *device, pum_vk_pipeline *pipeline,
                                 const pum_ir_info *kernel, pum_spirv code, pum_error *error,
                                 bool *compiled)
{
    *compiled = false;
    VkResult result = VK_SUCCESS;
    pum_mutex_lock(pipeline->build_lock);
    if (!pipeline->ready) {
        result = create_program(device, kernel, code, compiled, &pipeline->program);
        pipeline->ready = result == VK_SUCCESS;
    }
    pum_mutex_unlock(pipeline->build_lock);

    pum_status status = pum_vk_check(device, result, "compile a kernel", error);
    if (status == PUM_DEVICE_ERROR)
        pum_error_append(error, ". Update the driver, or ask for simpler kernels with the device "
                                "mask no-matrices, no-subgroups or minimal");
    return status;
}
