// A GPU without a driver. Only memory that the host maps exists. Kernels are written out in the
// language of the device that it poses as, and each command must stay within its buffers.
#include "fuzz.h"

#include "api/objects.h"
#include "shader/emit.h"

#include <stdlib.h>

#define MOST_MAPPED_BYTES (4 << 20)

static const pum_caps kinds[FUZZ_GPU_KINDS] = {
    // A large discrete GPU.
    {1024,
     65535,
     48 << 10,
     32,
     INT32_MAX,
     INT32_MAX,
     16,
     32,
     {16, 16, 16, 32},
     .byte_dots = true,
     .float16 = true,
     .cores = 128,
     .slowest_flops = 1e11},
    // Vulkan's least, with small buffers, so that weights are split.
    {128, 65535, 16 << 10, 4, 64 << 10, 256 << 10, 256, .unified_memory = true, .cores = 2,
     .slowest_flops = 1e6},
    // WebGPU.
    {256, 65535, 16 << 10, 8, 128 << 20, 256 << 20, 256, .float16 = true, .exclusive_writes = true,
     .cores = 16, .slowest_flops = 1e10},
};

static void close_gpu(pum_gpu *gpu)
{
    free(gpu);
}

static pum_status create_buffer(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out)
{
    (void)gpu;
    size_t mapped = memory == PUM_MEMORY_DEVICE ? 0 : (size_t)size;
    *out = mapped <= MOST_MAPPED_BYTES ? calloc(1, sizeof **out + mapped) : NULL;
    if (!*out)
        return pum_out_of_memory(error);
    **out = (pum_gpu_buffer){size, size, mapped ? (uint8_t *)(*out + 1) : NULL};
    return PUM_OK;
}

static void destroy_buffer(pum_gpu *gpu, pum_gpu_buffer *buffer)
{
    (void)gpu;
    free(buffer);
}

static void check_range(pum_gpu_range range)
{
    FUZZ_REQUIRE(range.buffer && range.offset >= 0 && range.size > 0 &&
                 range.offset + range.size <= range.buffer->size);
}

static pum_status upload(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error)
{
    (void)gpu, (void)data, (void)error;
    check_range(range);
    return PUM_OK;
}

// The pipelines are a copy of the list of kernels.
static pum_status compile(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_blobs *blobs,
                          pum_error *error, pum_gpu_pipelines **out)
{
    (void)blobs;
    for (int i = 0; i < count; i++) {
        pum_arena arena = {0};
        pum_text text = {0};
        pum_status status = gpu->caps.exclusive_writes
                                ? pum_ir_print_wgsl(kernels[i], error, &text)
                                : pum_ir_emit_spirv(kernels[i], &arena, error, &(pum_spirv){0});
        FUZZ_REQUIRE(status == PUM_OK);
        pum_text_release(&text);
        pum_arena_release(&arena);
    }
    pum_bytes list = {(const uint8_t *)kernels, (size_t)count * sizeof(const pum_ir *)};
    *out = (pum_gpu_pipelines *)fuzz_copy(list).data;
    return PUM_OK;
}

static pum_status poll_pipelines(pum_gpu_pipelines *pipelines, bool wait, pum_error *error,
                                 pum_gpu_compile_report *report)
{
    (void)pipelines, (void)wait, (void)error, (void)report;
    return PUM_OK;
}

static void destroy_pipelines(pum_gpu_pipelines *pipelines)
{
    free(pipelines);
}

static pum_status record(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out)
{
    (void)error;
    const pum_ir *const *kernels = (const pum_ir *const *)desc->pipelines;
    for (const pum_gpu_command *c = desc->commands; c < desc->commands + desc->count; c++) {
        bool copies = c->kernel == PUM_GPU_COPY;
        int count = copies ? 2 : pum_ir_get_info(kernels[c->kernel])->binding_count;
        for (int i = 0; i < count; i++) {
            check_range(c->ranges[i]);
            FUZZ_REQUIRE(copies || (c->ranges[i].size <= gpu->caps.max_binding_bytes &&
                                    c->ranges[i].offset % gpu->caps.binding_alignment == 0));
        }
    }
    *barriers = 0;
    *out = (pum_gpu_list *)gpu;
    return PUM_OK;
}

static void destroy_list(pum_gpu_list *list)
{
    (void)list;
}

static const pum_gpu_api api = {
    .close = close_gpu,
    .create_buffer = create_buffer,
    .destroy_buffer = destroy_buffer,
    .upload = upload,
    .compile = compile,
    .poll_pipelines = poll_pipelines,
    .destroy_pipelines = destroy_pipelines,
    .record = record,
    .destroy_list = destroy_list,
};

static pum_status open_gpu(const void *caps, const pum_gpu_options *options, pum_error *error,
                           pum_gpu **out)
{
    (void)options;
    if (!(*out = calloc(1, sizeof **out)))
        return pum_out_of_memory(error);
    **out = (pum_gpu){&api, *(const pum_caps *)caps, {"hollow", "hollow", "none"}};
    (*out)->info.kind = PUM_DEVICE_VIRTUAL;
    (*out)->info.prefers_fp16 = (*out)->caps.float16;
    return PUM_OK;
}

pum_device *fuzz_open_hollow_gpu(int kind)
{
    pum_device_options options = {sizeof options, .cache = "off", .threads = 1};
    pum_device *device;
    FUZZ_REQUIRE(pum_device_open_with(open_gpu, &kinds[kind], &options, NULL, &device) == PUM_OK);
    return device;
}
