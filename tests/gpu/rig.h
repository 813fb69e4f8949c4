// A device with all that a test creates on it, and one small job to run there. Every function
// fails the test if the device refuses.
#pragma once

#include "test.h"

#include "gpu/gpu.h"

enum { RIG_ROOM = 32 };

typedef struct rig {
    pum_gpu *gpu;
    const pum_gpu_api *api;
    pum_gpu_buffer *buffers[RIG_ROOM];
    pum_ir *kernels[RIG_ROOM];
    pum_gpu_pipelines *sets[RIG_ROOM];
    pum_gpu_list *lists[RIG_ROOM];
    int buffer_count, kernel_count, set_count, list_count;

    pum_gpu_compile_report counts;  // Of the last set.
    int barriers;                   // Of the last list.
} rig;

// Opens the best device; `cache` may be NULL.
rig rig_open(const char *mask, const char *cache);
void rig_close(rig *r);

// The whole of a new buffer.
pum_gpu_range rig_buffer(rig *r, pum_memory memory, int64_t size);
int32_t *words_of(pum_gpu_range mapped);

// An empty kernel, which rig_compile() finishes.
pum_ir *rig_kernel(rig *r);
pum_gpu_pipelines *rig_compile(rig *r, pum_ir *const *kernels, int count);

pum_gpu_list *rig_record(rig *r, pum_gpu_list_desc desc);
void rig_run(rig *r, pum_gpu_list *list);

enum { JOB_WORDS = 1024, JOB_BYTES = 4 * JOB_WORDS };

// Sets binding 2 to binding 0 * `factor` + binding 1, for JOB_WORDS integers.
pum_ir *rig_mad_kernel(rig *r, int factor);

// A diamond between two copies, on uploaded weights w:
//
//     x = input;  left = 2x + w;  right = 3x + w;  x = 2 left + right;  output = x
typedef struct job {
    const pum_gpu_api *api;
    pum_gpu_list *list;
    int32_t *input, *output;
} job;

enum { JOB_COMMANDS = 5, JOB_BARRIERS = 3 };

// Takes the queue, timing and omitted barrier from `how`.
job rig_job(rig *r, pum_gpu_list_desc how);

// These two are safe on any thread.
void job_fill(const job *work, int seed);
bool job_is_right(const job *work, int seed);

void rig_check_job(rig *r, const job *work, int seed);
