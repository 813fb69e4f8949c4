// Pipelines, which the device shares among the sets that gpu.h knows.
#pragma once

#include "gpu/vulkan/program.h"

typedef struct pum_vk_pipeline {
    // Under the device's table_lock.
    struct pum_vk_pipeline *next;
    int references;
    pum_hash hash;
    bool subgroups;

    // Whoever needs the pipeline first builds it, and the others wait at this lock.
    pum_mutex *build_lock;
    atomic_bool ready;
    pum_vk_program program;
} pum_vk_pipeline;

// pipeline.c: one pipeline ------------------------------------------------------------------------

// The device's pipeline for such kernels, ready or not. NULL if memory has run out.
pum_vk_pipeline *pum_vk_pipeline_acquire(pum_vk_device *device, const pum_ir_info *kernel);
void pum_vk_pipeline_release(pum_vk_device *device, pum_vk_pipeline *pipeline);

// Makes it ready. `compiled` tells whether that took the driver's compiler.
pum_status pum_vk_pipeline_build(pum_vk_device *device, pum_vk_pipeline *pipeline,
                                 const pum_ir_info *kernel, pum_spirv code, pum_error *error,
                                 bool *compiled);

// compile.c: a set of them ------------------------------------------------------------------------

pum_status pum_vk_compile(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_error *error,
                          pum_gpu_pipelines **out);
pum_status pum_vk_poll_pipelines(pum_gpu_pipelines *set, bool wait, pum_error *error,
                                 pum_gpu_compile_report *report);
void pum_vk_destroy_pipelines(pum_gpu_pipelines *set);

typedef struct pum_vk_kernel {
    const pum_ir_info *info;
    pum_vk_pipeline *pipeline;
} pum_vk_kernel;

// NULL unless there is a set, it has this kernel, and the pipeline is ready.
const pum_vk_kernel *pum_vk_find_kernel(const pum_gpu_pipelines *set, int index);
