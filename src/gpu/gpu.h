// The device interface that every GPU back end implements. Knows no op.
//
// A pum_gpu may be used by several threads at once, each of its other objects by one at a time;
// buffers and pipelines may stand in the lists of several. Nothing may be destroyed before a list
// that uses it. Destructors accept NULL. Once a call has returned PUM_DEVICE_LOST, all do.
#pragma once

#include "base/caps.h"
#include "base/clock.h"
#include "base/log.h"
#include "shader/ir.h"

typedef struct pum_gpu pum_gpu;
typedef struct pum_gpu_pipelines pum_gpu_pipelines;
typedef struct pum_gpu_list pum_gpu_list;

typedef enum pum_memory {
    PUM_MEMORY_DEVICE,    // Not mapped.
    PUM_MEMORY_UPLOAD,    // Mapped; the host writes it.
    PUM_MEMORY_READBACK,  // Mapped; the host reads it, and may write it.
} pum_memory;

// The start of a back end's own struct. Any buffer can be bound to a kernel or copied.
typedef struct pum_gpu_buffer {
    int64_t size;
    int64_t allocated;  // What the driver took for it.
    uint8_t *mapped;    // Stays valid. Lists flush and invalidate the ranges that they use.
} pum_gpu_buffer;

// Not empty. The offset is a multiple of caps.binding_alignment.
typedef struct pum_gpu_range {
    pum_gpu_buffer *buffer;
    int64_t offset, size;
} pum_gpu_range;

// A dispatch of one of the kernels that the list's pipelines were compiled from, with a range for
// each binding; or, with PUM_GPU_COPY, a copy of the first range to the second.
typedef struct pum_gpu_command {
    int kernel;
    const pum_gpu_range *ranges;
} pum_gpu_command;

#define PUM_GPU_COPY (-1)

typedef struct pum_gpu_list_desc {
    const pum_gpu_pipelines *pipelines;  // Ready; may be NULL if there are only copies.
    const pum_gpu_command *commands;
    int count;
    unsigned queue;  // Any number. Lists with different ones may run side by side.
    bool timed;      // Runs the commands one by one, and times each if the device can.
    // For proving that tests notice a race: leaves out the barrier with this number, from 1.
    int omit_barrier;
} pum_gpu_list_desc;

// The making of a pipeline that was not in memory, by one of the threads that compile.
typedef struct pum_gpu_build {
    const pum_ir *kernel;
    int thread;
    pum_period span;
} pum_gpu_build;

typedef struct pum_gpu_compile_report {
    int distinct;
    int compiled;  // Found neither in memory nor on disk.
    pum_period span;
    const pum_gpu_build *builds;  // They last as long as the pipelines.
    int build_count;
} pum_gpu_compile_report;

typedef struct pum_gpu_api {
    void (*close)(pum_gpu *gpu);

    pum_status (*create_buffer)(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out);
    void (*destroy_buffer)(pum_gpu *gpu, pum_gpu_buffer *buffer);
    // Fills a range of a PUM_MEMORY_DEVICE buffer that no list is using. When it returns, `data` is
    // free again, and lists on every queue will see the new content.
    pum_status (*upload)(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error);

    // Starts to compile finished kernels in the background; they must outlive the pipelines. Equal
    // kernels, within the set and across all that are alive, share one pipeline.
    pum_status (*compile)(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_error *error,
                          pum_gpu_pipelines **out);
    // PUM_PENDING until all are ready, unless `wait` is set.
    pum_status (*poll_pipelines)(pum_gpu_pipelines *pipelines, bool wait, pum_error *error,
                                 pum_gpu_compile_report *report);
    void (*destroy_pipelines)(pum_gpu_pipelines *pipelines);

    // Records commands once, to be replayed often. They take effect as if run in order, yet there
    // is a barrier only where byte ranges conflict; `barriers` receives their number.
    pum_status (*record)(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out);
    // Neither allocates. The list sees what the host and finished lists have written. Once polling
    // has given PUM_OK, the host sees what it wrote, and it can be submitted again.
    pum_status (*submit)(pum_gpu_list *list, pum_error *error);
    pum_status (*poll)(pum_gpu_list *list, bool wait, pum_error *error);
    // One span for each command of a timed list that has finished, counted from the list's start;
    // zeros without timestamps.
    pum_status (*read_times)(pum_gpu_list *list, pum_error *error, pum_period *out);
    void (*destroy_list)(pum_gpu_list *list);  // Waits for it.
} pum_gpu_api;

// The start of a back end's own struct.
struct pum_gpu {
    const pum_gpu_api *api;
    pum_caps caps;
    pum_device_info info;
};

typedef struct pum_gpu_options {
    int index;          // As listed, or negative for the best.
    bool real_only;     // The best must not be a software device.
    const char *cache;  // A folder for compiled pipelines, or NULL for none.
    const char *mask;   // See mask.h; may be NULL.
    int threads;        // For compiling.
    pum_logger logger;
} pum_gpu_options;

// Both give PUM_NO_DEVICE, with what is missing and what to install, if there is nothing to use.
pum_status pum_vulkan_list(pum_device_fn visit, void *user, pum_error *error);
pum_status pum_vulkan_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out);
