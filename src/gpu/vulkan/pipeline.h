// The pipelines of our own kernels. The program of each is a pum_vk_program.
#pragma once

#include "gpu/vulkan/program.h"

extern const pum_compiler_api pum_vk_compiler;

pum_status pum_vk_compile(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_blobs *blobs,
                          pum_error *error, pum_gpu_pipelines **out);
