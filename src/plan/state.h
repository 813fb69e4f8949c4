// The tensors that last from run to run. Each is dense, and has one type and one place in all the
// plans that use it: on the GPU, unless there is none or it is too large to bind.
#pragma once

#include "import/source.h"
#include "plan/plan.h"

typedef struct pum_state_tensor {
    pum_gpu_range device;  // It has no buffer if the tensor is on the host.
    uint8_t *host;
    const void *initial;  // As it is stored; NULL for zeros.
    int64_t bytes;
} pum_state_tensor;

struct pum_state {
    const pum_engine *engine;
    pum_arena arena;
    pum_state_tensor *tensors;
    pum_dtype *dtypes;  // As they are stored.
    int count;
    pum_gpu_buffer **buffers;
    int buffer_count;
    int64_t device_bytes;
    int64_t charged;  // To the CPU's budget.
};

// Keeps nothing of `infos`. `out` must be released even after a failure, and so can a zeroed one.
pum_status pum_state_create(const pum_engine *engine, const pum_state_info *infos, int count,
                            bool fp16, pum_error *error, pum_state *out);
void pum_state_release(pum_state *state);

// No plan that uses it may be running.
pum_status pum_state_reset(pum_state *state, pum_error *error);
