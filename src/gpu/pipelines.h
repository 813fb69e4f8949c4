// The sets of pipelines that gpu.h speaks of. A device shares pipelines among its sets by the hash
// of their kernels, and builds them in the background; its back end says how to build one.
//
// The latest pipelines outlive their sets, so a model that is loaded again builds none. That also
// keeps memory flat: NVIDIA's driver (580) and lavapipe lose some hundred bytes to each pipeline.
#pragma once

#include "base/thread.h"
#include "gpu/gpu.h"

typedef struct pum_pipeline pum_pipeline;

enum { PUM_KEPT_PIPELINES = 128 };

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
    pum_mutex *lock;  // Over the rest. The back end creates and destroys it.
    pum_pipeline *pipelines;
    pum_pipeline *kept[PUM_KEPT_PIPELINES];  // A ring, with a reference to each.
    int oldest_kept;
} pum_compiler;

// Drops the pipelines that no set uses. No other thread may be using the compiler.
void pum_compiler_forget(pum_compiler *compiler);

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
