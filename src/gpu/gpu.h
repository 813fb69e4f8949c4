// The device interface that every GPU back end implements. Knows no op.
//
// A pum_gpu may be used by several threads at once, each of its other objects by one at a time,
// though they may stand in the lists of several. Nothing may be destroyed before a list that uses
// it. Destructors accept NULL. Once a call has returned PUM_DEVICE_LOST, all do.
#pragma once

#include "base/blobs.h"
#include "base/budget.h"
#include "base/caps.h"
#include "base/clock.h"
#include "base/log.h"
#include "shader/ir.h"
#include "spirv/reflect.h"

#include <pumice/compute.h>

typedef struct pum_gpu pum_gpu;
typedef struct pum_gpu_pipelines pum_gpu_pipelines;
typedef struct pum_gpu_list pum_gpu_list;

typedef enum pum_memory {
    PUM_MEMORY_DEVICE,    // Not mapped.
    PUM_MEMORY_UPLOAD,    // Mapped; the host writes it.
    PUM_MEMORY_READBACK,  // Mapped; the host reads it, and may write it.
} pum_memory;

typedef enum pum_buffer_use {
    PUM_BUFFER_STORAGE = 1 << 0,
    PUM_BUFFER_UNIFORM = 1 << 1,
    PUM_BUFFER_COPY_FROM = 1 << 2,
    PUM_BUFFER_COPY_TO = 1 << 3,
} pum_buffer_use;

// The start of a back end's own struct.
typedef struct pum_gpu_buffer {
    int64_t size;
    int64_t allocated;  // What the driver took for it.
    uint8_t *mapped;    // Stays valid. Lists flush and invalidate the ranges that they use.
    unsigned barred;    // The pum_buffer_use that it does not allow: none, unless it is a caller's.
} pum_gpu_buffer;

// Not empty. For a kernel, the offset is a multiple of caps.binding_alignment.
typedef struct pum_gpu_range {
    pum_gpu_buffer *buffer;
    int64_t offset, size;
} pum_gpu_range;

// Bytes that belong at an offset of a buffer.
typedef struct pum_gpu_part {
    int64_t offset;
    pum_bytes bytes;
} pum_gpu_part;

// A caller's size or offset. One that is too large stays so, and can still be added to.
static inline int64_t pum_signed(uint64_t bytes)
{
    return bytes < INT64_MAX / 2 ? (int64_t)bytes : INT64_MAX / 2;
}

static inline bool pum_ranges_overlap(pum_gpu_range a, pum_gpu_range b)
{
    return a.buffer == b.buffer && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

typedef enum pum_image_use {
    PUM_IMAGE_SAMPLE = 1 << 0,
    PUM_IMAGE_FILTER = 1 << 1,  // By a linear sampler.
    PUM_IMAGE_STORE = 1 << 2,   // As a storage image, which may be read too.
    PUM_IMAGE_ATOMICS = 1 << 3,
    PUM_IMAGE_COPY_FROM = 1 << 4,
    PUM_IMAGE_COPY_TO = 1 << 5,
} pum_image_use;

// The start of a back end's own struct. How its texels are laid out is the back end's business.
typedef struct pum_gpu_image {
    pum_gpu_buffer memory;  // Stands for it where accesses are compared. No command may name this.
    pum_image_options options;
    unsigned uses;  // The pum_image_use that it allows.
} pum_gpu_image;

// The start of a back end's own struct.
typedef struct pum_gpu_sampler {
    pum_sampler_options options;
} pum_gpu_sampler;

// The start of a back end's own struct: a pipeline from SPIR-V that others wrote.
typedef struct pum_gpu_shader {
    const pum_spv_kernel *kernel;
    bool compiled;  // It was not found on disk.
} pum_gpu_shader;

// What one descriptor gets: those fields that the kind of its binding calls for. The offset of the
// range need only suit the device's own limit, which divides 256.
typedef struct pum_gpu_argument {
    pum_gpu_range range;
    pum_gpu_image *image;
    const pum_gpu_sampler *sampler;
} pum_gpu_argument;

typedef struct pum_gpu_launch {
    const pum_gpu_shader *shader;
    const pum_gpu_argument *arguments;  // For each binding that is used, in order, `count` of them.
    const void *pushed;                 // The kernel's `pushed_bytes`; NULL for zeros.
    uint32_t groups[3];
} pum_gpu_launch;

// One end of a copy of texels: a place in an image, or else rows in a range.
typedef struct pum_gpu_texels {
    pum_gpu_image *image;
    uint32_t origin[3];
    pum_gpu_range range;  // It begins at a multiple of 4 and of a texel's bytes.
    int64_t row_bytes;    // A multiple of a texel's bytes, or 0 for no gaps.
} pum_gpu_texels;

typedef struct pum_gpu_image_copy {
    pum_gpu_texels from, to;  // At least one is an image.
    uint32_t extent[3];       // Without zeros.
} pum_gpu_image_copy;

// A dispatch of one of the kernels that the pipelines were compiled from, with a range for each
// binding; or, with one of the three numbers below as its `kernel`, something else.
typedef struct pum_gpu_command {
    int kernel;
    const pum_gpu_range *ranges;
    const pum_gpu_launch *launch;
    const pum_gpu_image_copy *image_copy;
    const pum_gpu_pipelines *pipelines;  // If not NULL, in place of the list's.
    bool stamped;                        // Its end is timed, even if the list is not.
} pum_gpu_command;

#define PUM_GPU_COPY (-1)  // Of the first range to the second, at any offsets.
#define PUM_GPU_LAUNCH (-2)
#define PUM_GPU_IMAGE_COPY (-3)

// Systems reset a GPU that is busy with one submission for about two seconds. Work is cut into
// submissions that take no longer than this at caps.slowest_flops.
#define PUM_SUBMISSION_SECONDS 0.25

typedef struct pum_gpu_list_desc {
    const pum_gpu_pipelines *pipelines;  // Ready; may be NULL if there are only copies.
    const pum_gpu_command *commands;
    int count;
    unsigned queue;  // Any number. Lists with different ones may run side by side.
    bool timed;      // Runs the commands one by one, and times each if the device can.
    // For proving that tests notice a race: leaves out the barrier with this number, from 1.
    int omit_barrier;
    bool ordered;  // Begins only when all that was submitted to its queue before it has finished.
} pum_gpu_list_desc;

// The making of a pipeline that was not in memory, by one of the threads that compile.
typedef struct pum_gpu_build {
    const pum_ir *kernel;
    int thread;
    pum_period span;
} pum_gpu_build;

typedef struct pum_gpu_compile_report {
    int distinct;
    int compiled;  // Found neither in memory, nor among the blobs, nor on disk.
    pum_period span;
    const pum_gpu_build *builds;  // They last as long as the pipelines.
    int build_count;
    const pum_ir *refused;  // After a failure all that is set: the kernel that it came of.
} pum_gpu_compile_report;

typedef struct pum_gpu_api {
    void (*close)(pum_gpu *gpu);

    pum_status (*create_buffer)(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out);
    void (*destroy_buffer)(pum_gpu *gpu, pum_gpu_buffer *buffer);
    // Fills a range of a PUM_MEMORY_DEVICE buffer that no list is using. When it returns, `data` is
    // free again, and lists on every queue will see the new content.
    pum_status (*upload)(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error);
    // The same for a whole buffer, from parts that do not overlap and with the help of `pool`. What
    // lies between them is undefined. NULL in a back end that would gain nothing.
    pum_status (*gather)(pum_gpu *gpu, pum_gpu_buffer *buffer, const pum_gpu_part *parts, int count,
                         pum_pool *pool, pum_error *error);

    // A back end that takes no SPIR-V has none of the next six.
    //
    // These check their options, but not `size`. Creating an image may wait for the device.
    pum_status (*create_image)(pum_gpu *gpu, const pum_image_options *options, pum_error *error,
                               pum_gpu_image **out);
    void (*destroy_image)(pum_gpu *gpu, pum_gpu_image *image);
    pum_status (*create_sampler)(pum_gpu *gpu, const pum_sampler_options *options, pum_error *error,
                                 pum_gpu_sampler **out);
    void (*destroy_sampler)(pum_gpu *gpu, pum_gpu_sampler *sampler);

    // Compiles a module that has been specialised and reflected, and waits for that; both must
    // outlive the shader. PUM_UNSUPPORTED, before the driver sees it, for what the device lacks.
    pum_status (*create_shader)(pum_gpu *gpu, const pum_spv_module *module,
                                const pum_spv_kernel *kernel, pum_blobs *blobs, pum_error *error,
                                pum_gpu_shader **out);
    void (*destroy_shader)(pum_gpu *gpu, pum_gpu_shader *shader);

    // Starts to compile finished kernels in the background; they must outlive the pipelines. Equal
    // kernels, within the set and across all that are alive, share one pipeline. Here and
    // for shaders, `blobs` is asked before the disk, must last likewise, and may be NULL.
    pum_status (*compile)(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_blobs *blobs,
                          pum_error *error, pum_gpu_pipelines **out);
    // PUM_PENDING until all are ready, unless `wait` is set.
    pum_status (*poll_pipelines)(pum_gpu_pipelines *pipelines, bool wait, pum_error *error,
                                 pum_gpu_compile_report *report);
    void (*destroy_pipelines)(pum_gpu_pipelines *pipelines);

    // Refuses what recording would refuse of a copy or a launch. An argument that does not suit its
    // binding or the device is PUM_BAD_INPUT.
    pum_status (*check)(pum_gpu *gpu, const pum_gpu_command *command, pum_error *error);
    // Records commands once, to be replayed often, and keeps nothing of `desc`. They take effect as
    // if run in order, yet there is a barrier only where byte ranges or images conflict;
    // `barriers`, unless NULL, receives their number.
    pum_status (*record)(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out);
    // Neither allocates. The list sees what the host and finished lists have written. Once polling
    // has given PUM_OK, the host sees what it wrote, and it can be submitted again.
    pum_status (*submit)(pum_gpu_list *list, pum_error *error);
    pum_status (*poll)(pum_gpu_list *list, bool wait, pum_error *error);
    // One span for each command of a list that has finished, counted from the list's start. It
    // begins where the last timed command ended. Zeros if it is not timed, or without timestamps.
    pum_status (*read_times)(pum_gpu_list *list, pum_error *error, pum_period *out);
    void (*destroy_list)(pum_gpu_list *list);  // Waits for it.

    // What the driver can still give, whatever the budget says. NULL if it does not tell.
    uint64_t (*free_memory)(pum_gpu *gpu);
} pum_gpu_api;

// The start of a back end's own struct.
struct pum_gpu {
    const pum_gpu_api *api;
    pum_caps caps;
    pum_device_info info;
    pum_budget budget;  // The back end counts all buffers and images that it allocates.
};

// The bytes that both the budget and the driver have left, or PUM_UNBOUNDED.
uint64_t pum_gpu_room(pum_gpu *gpu);
// PUM_NO_MEMORY, in words about `what`, unless there is room for `bytes`.
pum_status pum_gpu_check_room(pum_gpu *gpu, const char *what, int64_t bytes, pum_error *error);
// The same for a plan that first uploads `weights` bytes, and then allocates `besides` more.
pum_status pum_gpu_check_upload_room(pum_gpu *gpu, int64_t weights, int64_t besides,
                                     pum_error *error);

typedef struct pum_gpu_options {
    int index;          // As listed, or negative for the best.
    bool real_only;     // The best must not be a software device.
    const char *cache;  // A folder for compiled pipelines, or NULL for none.
    const char *mask;   // See mask.h; may be NULL.
    int threads;        // For compiling.
    pum_logger logger;
    uint64_t memory_limit;  // Or 0.
    const char *name;       // If not NULL, the best must have this in its name.
} pum_gpu_options;

// Whether `name` has `part` in it, in either case.
bool pum_gpu_is_named(const char *name, const char *part);
// Begins the message that there is no such device; the back end appends those that there are.
void pum_gpu_refuse_choice(const char *backend, const pum_gpu_options *options, pum_error *error);

// These give PUM_NO_DEVICE, with what is missing and what to install, if there is nothing to use.
pum_status pum_vulkan_list(pum_device_fn visit, void *user, pum_error *error);
pum_status pum_vulkan_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out);
pum_status pum_webgpu_list(pum_device_fn visit, void *user, pum_error *error);
pum_status pum_webgpu_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out);

// The same over all back ends. `name` is "auto", or as in pum_device_options, and gives the choice.
pum_status pum_gpu_list_all(pum_device_fn visit, void *user, pum_error *error);
pum_status pum_gpu_open(const char *name, const pum_gpu_options *options, pum_error *error,
                        pum_gpu **out);
