// Pipelines from SPIR-V that others wrote.
#pragma once

#include "gpu/vulkan/program.h"

typedef struct pum_vk_shader {
    pum_gpu_shader base;
    pum_arena arena;
    pum_vk_source source;  // Its bindings are those of the kernel, in their order.
    pum_vk_program program;
} pum_vk_shader;

pum_status pum_vk_create_shader(pum_gpu *gpu, const pum_spv_module *module,
                                const pum_spv_kernel *kernel, pum_blobs *blobs, pum_error *error,
                                pum_gpu_shader **out);
void pum_vk_destroy_shader(pum_gpu *gpu, pum_gpu_shader *shader);

// In abilities.c. Refuses a module that declares what the device has not enabled.
pum_status pum_vk_check_abilities(const pum_vk_device *device, const pum_spv_module *module,
                                  const pum_spv_kernel *kernel, pum_error *error);
