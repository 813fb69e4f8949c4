// How gpu/pipelines.c builds one of our own kernels on Vulkan: its IR becomes SPIR-V, and its
// bindings the storage buffers of one set.
#include "gpu/vulkan/pipeline.h"

#include <stdlib.h>

static VkResult create_program(pum_vk_device *device, const pum_ir_info *kernel, pum_spirv code,
                               pum_blobs *blobs, bool *compiled, pum_vk_program *out)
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
        .constant_bytes = kernel->slices > 1 ? sizeof(uint32_t) : 0,
    };
    return pum_vk_create_program(device, &source, blobs, compiled, out);
}

static pum_status build_from(pum_vk_device *device, const pum_ir_info *kernel, pum_spirv code,
                             pum_blobs *blobs, pum_error *error, bool *compiled, void **out)
{
    pum_vk_program *program = calloc(1, sizeof *program);
    if (!program)
        return pum_out_of_memory(error);
    VkResult result = create_program(device, kernel, code, blobs, compiled, program);
    if (result == VK_SUCCESS) {
        *out = program;
        return PUM_OK;
    }
    free(program);
    pum_status status = pum_vk_check(device, result, "compile a kernel", error);
    if (status == PUM_DEVICE_ERROR)
        pum_error_append(error, "; a newer driver may accept it");
    return status;
}

static pum_status build(pum_gpu *gpu, const pum_ir *kernel, pum_blobs *blobs, pum_error *error,
                        bool *compiled, void **program)
{
    pum_arena arena = {0};
    pum_spirv code;
    pum_status status = pum_ir_emit_spirv(kernel, &arena, error, &code);
    if (status == PUM_OK)
        status = build_from(pum_vk_device_of(gpu), pum_ir_get_info(kernel), code, blobs, error,
                            compiled, program);
    pum_arena_release(&arena);
    return status;
}

static pum_status poll(pum_gpu *gpu, void *program, bool wait, pum_error *error)
{
    (void)program, (void)wait;
    return pum_vk_check_alive(pum_vk_device_of(gpu), error);
}

static void destroy(pum_gpu *gpu, void *program)
{
    pum_vk_destroy_program(pum_vk_device_of(gpu), program);
    free(program);
}

const pum_compiler_api pum_vk_compiler = {build, poll, destroy};

pum_status pum_vk_compile(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_blobs *blobs,
                          pum_error *error, pum_gpu_pipelines **out)
{
    *out = NULL;
    PUM_TRY(pum_vk_check_alive(pum_vk_device_of(gpu), error));
    return pum_compile_pipelines(&pum_vk_device_of(gpu)->compiler, kernels, count, blobs, error,
                                 out);
}
