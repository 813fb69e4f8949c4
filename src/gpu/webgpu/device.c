// Lists and opens WebGPU's devices, and makes their buffers and pipelines.
#include "gpu/webgpu/device.h"

#include "base/numbers.h"
#include "gpu/estimates.h"
#include "gpu/mask.h"
#include "shader/emit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Buffers -----------------------------------------------------------------------------------------

static void destroy_buffer(pum_gpu *gpu, pum_gpu_buffer *buffer)
{
    if (!buffer)
        return;
    pum_wg_release(pum_wg_device_of(gpu)->wg, ((pum_wg_buffer *)buffer)->object);
    pum_budget_give(&gpu->budget, (uint64_t)buffer->allocated);
    free(buffer->mapped);
    free(buffer);
}

static pum_status create_buffer(pum_gpu *gpu, pum_memory memory, int64_t size, pum_error *error,
                                pum_gpu_buffer **out)
{
    *out = NULL;
    if (size <= 0 || size > gpu->caps.max_buffer_bytes)
        return pum_fail(
            error, PUM_NO_MEMORY,
            "a buffer of %lld bytes is beyond the %lld that %s allows; use a smaller input",
            (long long)size, (long long)gpu->caps.max_buffer_bytes, gpu->info.name);
    pum_wg_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return pum_out_of_memory(error);
    int64_t whole = pum_round_up(size, PUM_WG_WORD);
    // What is read back passes through a second buffer, which each list has.
    buffer->base = (pum_gpu_buffer){size, memory == PUM_MEMORY_READBACK ? 2 * whole : whole};
    uint64_t bytes = (uint64_t)buffer->base.allocated;
    if (!pum_budget_take(&gpu->budget, bytes)) {
        free(buffer);
        return pum_budget_refuse(&gpu->budget, "a buffer", bytes, 0, error);
    }

    pum_status status =
        pum_wg_create_buffer(pum_wg_device_of(gpu)->wg, whole, false, error, &buffer->object);
    if (status == PUM_OK && memory != PUM_MEMORY_DEVICE &&
        ((uint64_t)whole > SIZE_MAX || !(buffer->base.mapped = calloc(1, (size_t)whole))))
        status = pum_out_of_memory(error);
    if (status == PUM_OK)
        *out = &buffer->base;
    else
        destroy_buffer(gpu, &buffer->base);
    return status;
}

static pum_status upload(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error)
{
    PUM_TRY(pum_wg_check_range(range, error));
    pum_wg_range target = pum_wg_range_of(range);
    return pum_wg_write(pum_wg_device_of(gpu)->wg, &target, data, error);
}

// Pipelines ---------------------------------------------------------------------------------------

static pum_status build_program(pum_gpu *gpu, const pum_ir *kernel, pum_blobs *blobs,
                                pum_error *error, bool *compiled, void **program)
{
    (void)blobs;  // WebGPU neither gives nor takes compiled pipelines.
    const pum_wg_device *device = pum_wg_device_of(gpu);
    const pum_ir_info *info = pum_ir_get_info(kernel);
    pum_text wgsl = {0};
    pum_wg_object *pipeline = NULL;
    pum_status status = pum_ir_print_wgsl(kernel, error, &wgsl);
    if (status == PUM_OK) {
        bool skip_directives = info->subgroups && !device->adapter.directives;
        status = pum_wg_create_pipeline(device->wg,
                                        skip_directives ? strstr(wgsl.data, "\n\n") : wgsl.data,
                                        info->binding_count, info->written, error, &pipeline);
    }
    pum_text_release(&wgsl);
    *compiled = true;
    *program = pipeline;
    return status;
}

static pum_status poll_program(pum_gpu *gpu, void *program, bool wait, pum_error *error)
{
    return pum_wg_poll_pipeline(pum_wg_device_of(gpu)->wg, program, wait, error);
}

static void destroy_program(pum_gpu *gpu, void *program)
{
    pum_wg_release(pum_wg_device_of(gpu)->wg, program);
}

static pum_status compile(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_blobs *blobs,
                          pum_error *error, pum_gpu_pipelines **out)
{
    return pum_compile_pipelines(&pum_wg_device_of(gpu)->compiler, kernels, count, blobs, error,
                                 out);
}

// Devices -----------------------------------------------------------------------------------------

static pum_caps caps_of(const pum_wg_adapter *adapter, const pum_mask *mask)
{
    pum_caps caps = {
        .max_threads = adapter->max_threads,
        .max_groups = adapter->max_groups,
        .max_shared_bytes = adapter->max_shared_bytes,
        .max_bindings = (int)pum_min(adapter->max_bindings, PUM_IR_MAX_BINDINGS),
        .max_binding_bytes = pum_min(adapter->max_binding_bytes, INT32_MAX),
        .max_buffer_bytes = adapter->max_buffer_bytes,
        .binding_alignment = (int)pum_max(adapter->binding_alignment, 16),
        .subgroup_size = adapter->subgroup_size,
        .byte_dots = adapter->dots,
        .unified_memory = true,  // Kernels get the twin on the device.
        .exclusive_writes = true,
        .whole_dispatches = true,
        .timestamps = adapter->timestamps,
        .software = adapter->kind == PUM_DEVICE_SOFTWARE,
        .cores = pum_estimate_for(adapter->kind).cores,
        .slowest_flops = pum_estimate_for(adapter->kind).slowest_flops,
    };
    pum_mask_apply(mask, &caps);
    return caps;
}

// False past the last adapter.
static bool describe(pum_wg_device *device, int index, const pum_mask *mask)
{
    const pum_wg_adapter *adapter = &device->adapter;
    device->adapter = (pum_wg_adapter){0};
    if (!pum_wg_describe(device->wg, index, &device->adapter))
        return false;
    (void)snprintf(device->id, sizeof device->id, "webgpu:%d", index);
    device->gpu.caps = caps_of(adapter, mask);
    device->gpu.info = (pum_device_info){
        .id = device->id,
        .name = adapter->name,
        .driver = adapter->driver,
        .kind = adapter->kind,
        .subgroup_size = device->gpu.caps.subgroup_size,
        .prefers_fp16 = adapter->kind != PUM_DEVICE_SOFTWARE,
    };
    return true;
}

pum_status pum_webgpu_list(pum_device_fn visit, void *user, pum_error *error)
{
    pum_wg_device device = {0};
    PUM_TRY(pum_wg_connect(error, &device.wg));
    for (int i = 0; describe(&device, i, &(pum_mask){0}); i++)
        visit(user, &device.gpu.info);
    pum_wg_disconnect(device.wg);
    return PUM_OK;
}

static void close_device(pum_gpu *gpu)
{
    pum_wg_device *device = pum_wg_device_of(gpu);
    if (!device)
        return;
    pum_compiler_forget(&device->compiler);
    pum_mutex_destroy(device->compiler.lock);
    pum_wg_disconnect(device->wg);
    free(device);
}

static const pum_gpu_api api = {
    .close = close_device,
    .create_buffer = create_buffer,
    .destroy_buffer = destroy_buffer,
    .upload = upload,
    .compile = compile,
    .poll_pipelines = pum_poll_pipelines,
    .destroy_pipelines = pum_destroy_pipelines,
    .check = pum_wg_check_command,
    .record = pum_wg_record,
    .submit = pum_wg_submit_list,
    .poll = pum_wg_poll_list,
    .read_times = pum_wg_read_times,
    .destroy_list = pum_wg_destroy_list,
};

static pum_status open_device(pum_wg_device *device, const pum_gpu_options *options,
                              pum_error *error)
{
    static const pum_compiler_api compiling = {build_program, poll_program, destroy_program};
    device->gpu.api = &api;
    device->gpu.budget.limit = options->memory_limit;
    device->compiler =
        (pum_compiler){&compiling, &device->gpu, options->threads, pum_mutex_create()};
    if (!device->compiler.lock)
        return pum_out_of_memory(error);
    pum_mask mask;
    PUM_TRY(pum_mask_read(options->mask, error, &mask));
    PUM_TRY(pum_wg_connect(error, &device->wg));

    int index = (int)pum_max(options->index, 0);
    while (options->name && describe(device, index, &mask) &&
           !pum_gpu_is_named(device->adapter.name, options->name))
        index++;
    if (!describe(device, index, &mask)) {
        pum_gpu_refuse_choice("webgpu", options, error);
        for (int i = 0; describe(device, i, &mask); i++)
            pum_error_append(error, "%s %s for %s", i ? " or" : "", device->id,
                             device->adapter.name);
        return PUM_NO_DEVICE;
    }
    if (options->index < 0 && options->real_only && device->gpu.caps.software)
        return pum_fail(error, PUM_NO_DEVICE,
                        "WebGPU finds no GPU, only the software device %s. Choose the device "
                        "\"webgpu\" to use that one",
                        device->adapter.name);
    return pum_wg_open(device->wg, index, &device->gpu.caps, error);
}

pum_status pum_webgpu_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out)
{
    *out = NULL;
    pum_wg_device *device = calloc(1, sizeof *device);
    if (!device)
        return pum_out_of_memory(error);
    pum_status status = open_device(device, options, error);
    if (status == PUM_OK)
        *out = &device->gpu;
    else
        close_device(&device->gpu);
    return status;
}
