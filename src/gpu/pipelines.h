// The sets of pipelines that gpu.h speaks of. A device shares pipelines among its sets by the hash
// of their kernels, and builds them in the background; its back end says how to build one.
#pragma once

#include "base/thread.h"
#include "gpu/gpu.h"

typedef struct pum_pipeline pum_pipeline;

// A program is the back end's own form of a pipeline.
typedef struct pum_compiler_api {
    // On any thread. `compiled` tells whether that took the driver's compiler.
    pum_status (*build)(pum_gpu *gpu, const pum_ir *kernel, pum_blobs *blobs, pum_error *error,
                        bool *compiled, void **program);
    // PUM_PENDING while a program goes on compiling after `build`, unless `wait` is set.
    pum_status (*poll)(pum_gpu *gpu, void *program, bool wait, pum_error *error);
    void (*destroy)(pum_gpu *gpu, void *program);
} pum_compiler_api;

typedef struct pum_compiler {
    const pum_compiler_api *api;
    pum_gpu *gpu;
    int threads;
    pum_mutex *lock;  // Over `pipelines`. The back end creates and destroys it.
    pum_pipeline *pipelines;
} pum_compiler;

// These are `compile`, `poll_pipelines` and `destroy_pipelines` of gpu.h.
pum_status pum_compile_pipelines(pum_compiler *compiler, const pum_ir *const *kernels, int count,
                                 pum_blobs *blobs, pum_error *error, pum_gpu_pipelines **out);
pum_status pum_poll_pipelines(pum_gpu_pipelines *set, bool wait, pum_error *error,
                              pum_gpu_compile_report *report);
void pum_destroy_pipelines(pum_gpu_pipelines *set);

typedef struct pum_built_kernel {
    const pum_ir_info *info;
    void *program;
} pum_built_kernel;

// The kernel of a dispatch. Fails unless its set has it, and it is built.
pum_status pum_find_kernel(const pum_gpu_list_desc *desc, const pum_gpu_command *command,
                           pum_error *error, pum_built_kernel *out);
