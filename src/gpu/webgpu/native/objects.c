// Buffers, pipelines, commands and reads on wgpu-native.
#include "base/numbers.h"
#include "gpu/webgpu/native/native.h"
#include "shader/ir.h"

#include <stdlib.h>
#include <string.h>

// Writes are staged in memory of their own until the next submission.
#define MOST_STAGED_BYTES (64 << 20)

typedef enum reading { IDLE, ASKED, ARRIVED, FAILED } reading;

struct pum_wg_object {
    wg_handle handle;
    void (*release)(wg_handle);
    wg_handle layout;  // Of a pipeline's bindings.
    size_t size;       // Of a buffer.
    _Atomic reading reading;
};

// Takes over an object that was made when the count of failures was `before`.
static pum_status adopt(pum_wg *wg, unsigned before, const char *what, pum_wg_object made,
                        pum_error *error, pum_wg_object **out)
{
    pum_status status = pum_wg_check(wg, before, what, error);
    *out = status == PUM_OK ? malloc(sizeof **out) : NULL;
    if (*out) {
        memcpy(*out, &made, sizeof made);
        return PUM_OK;
    }
    made.release(made.handle);
    if (made.layout)
        wg->call.BindGroupLayoutRelease(made.layout);
    return status == PUM_OK ? pum_out_of_memory(error) : status;
}

void pum_wg_release(pum_wg *wg, pum_wg_object *object)
{
    if (!object)
        return;
    while (object->reading == ASKED)  // Its callback is still to come.
        wg->call.DevicePoll(wg->device, true, NULL);
    if (object->reading == ARRIVED)
        wg->call.BufferUnmap(object->handle);
    object->release(object->handle);
    if (object->layout)
        wg->call.BindGroupLayoutRelease(object->layout);
    free(object);
}

// Buffers -----------------------------------------------------------------------------------------

pum_status pum_wg_create_buffer(pum_wg *wg, int64_t size, bool readable, pum_error *error,
                                pum_wg_object **out)
{
    unsigned before = wg->failures;
    uint64_t usage =
        readable ? WG_USAGE_MAP_READ : WG_USAGE_STORAGE | WG_USAGE_COPY_FROM | WG_USAGE_RESOLVE;
    wg_buffer_desc desc = {.usage = usage | WG_USAGE_COPY_TO, .size = (uint64_t)size};
    pum_wg_object made = {wg->call.DeviceCreateBuffer(wg->device, &desc), wg->call.BufferRelease,
                          .size = (size_t)size};
    return adopt(wg, before, "make a buffer", made, error, out);
}

pum_status pum_wg_write(pum_wg *wg, const pum_wg_range *range, const void *data, pum_error *error)
{
    unsigned before = wg->failures;
    wg->call.QueueWriteBuffer(wg->queue, range->buffer->handle, (uint64_t)range->offset, data,
                              (size_t)range->size);
    PUM_TRY(pum_wg_check(wg, before, "write a buffer", error));
    if (atomic_fetch_add(&wg->unsubmitted_bytes, range->size) + range->size > MOST_STAGED_BYTES) {
        wg->unsubmitted_bytes = 0;
        wg->call.QueueSubmit(wg->queue, 0, NULL);
    }
    return PUM_OK;
}

static void on_mapping(uint32_t status, wg_text message, void *user, void *unused)
{
    (void)message, (void)unused;
    pum_wg_object *buffer = user;
    buffer->reading = status == WG_SUCCESS ? ARRIVED : FAILED;
}

pum_status pum_wg_start_read(pum_wg *wg, pum_wg_object *buffer, pum_error *error)
{
    (void)error;  // The callback hears of any failure.
    buffer->reading = ASKED;
    wg->call.BufferMapAsync(
        buffer->handle, WG_MAP_READ, 0, buffer->size,
        (wg_callback){NULL, WG_SPONTANEOUS, (pum_function)on_mapping, {buffer}});
    return PUM_OK;
}

pum_status pum_wg_finish_read(pum_wg *wg, pum_wg_object *buffer, bool wait,
                              const pum_wg_piece *pieces, int count, pum_error *error)
{
    do
        wg->call.DevicePoll(wg->device, wait, NULL);
    while (wait && buffer->reading == ASKED);
    if (buffer->reading == ASKED)
        return PUM_PENDING;
    if (atomic_exchange(&buffer->reading, IDLE) == FAILED) {
        PUM_TRY(pum_wg_check(wg, wg->failures, "read results", error));
        return pum_fail(error, PUM_DEVICE_ERROR, "WebGPU cannot read the results");
    }
    const uint8_t *content = wg->call.BufferGetConstMappedRange(buffer->handle, 0, buffer->size);
    for (int i = 0; i < count; i++)
        pum_pool_copy(wg->copiers, pieces[i].to, content + pieces[i].offset, pieces[i].size);
    wg->call.BufferUnmap(buffer->handle);
    return PUM_OK;
}

// Pipelines ---------------------------------------------------------------------------------------

static wg_handle create_layout(const pum_wg *wg, int count, uint64_t written)
{
    wg_layout_entry entries[PUM_IR_MAX_BINDINGS];
    for (int i = 0; i < count; i++)
        entries[i] = (wg_layout_entry){
            .binding = (uint32_t)i,
            .stages = WG_STAGE_COMPUTE,
            .type = written >> i & 1 ? WG_BINDING_STORAGE : WG_BINDING_READ_ONLY,
        };
    return wg->call.DeviceCreateBindGroupLayout(wg->device,
                                                &(wg_layout_desc){.count = (size_t)count, entries});
}

pum_status pum_wg_create_pipeline(pum_wg *wg, const char *wgsl, int binding_count, uint64_t written,
                                  pum_error *error, pum_wg_object **out)
{
    unsigned before = wg->failures;
    wg_wgsl_source source = {{NULL, WG_CHAINED_WGSL}, {wgsl, strlen(wgsl)}};
    wg_pipeline_desc desc = {
        .module = wg->call.DeviceCreateShaderModule(wg->device, &(wg_head){&source.link}),
        .entry_point = {"main", strlen("main")},
    };
    *out = NULL;
    pum_status status = pum_wg_check(wg, before, "compile a kernel", error);
    if (status == PUM_OK) {
        pum_wg_object made = {NULL, wg->call.ComputePipelineRelease,
                              create_layout(wg, binding_count, written)};
        desc.layout = wg->call.DeviceCreatePipelineLayout(
            wg->device, &(wg_layout_desc){.count = 1, &made.layout});
        made.handle = wg->call.DeviceCreateComputePipeline(wg->device, &desc);
        wg->call.PipelineLayoutRelease(desc.layout);
        status = adopt(wg, before, "make a pipeline", made, error, out);
    }
    wg->call.ShaderModuleRelease(desc.module);
    return status;
}

pum_status pum_wg_poll_pipeline(pum_wg *wg, pum_wg_object *pipeline, bool wait, pum_error *error)
{
    (void)pipeline, (void)wait;
    return pum_wg_check(wg, wg->failures, "make a pipeline", error);
}

pum_status pum_wg_create_bindings(pum_wg *wg, pum_wg_object *pipeline, const pum_wg_range *ranges,
                                  int count, pum_error *error, pum_wg_object **out)
{
    unsigned before = wg->failures;
    wg_group_entry entries[PUM_IR_MAX_BINDINGS];
    for (int i = 0; i < count; i++)
        entries[i] = (wg_group_entry){NULL, (uint32_t)i, ranges[i].buffer->handle,
                                      (uint64_t)ranges[i].offset, (uint64_t)ranges[i].size};
    wg_group_desc desc = {.layout = pipeline->layout, .count = (size_t)count, .entries = entries};
    pum_wg_object made = {wg->call.DeviceCreateBindGroup(wg->device, &desc),
                          wg->call.BindGroupRelease};
    return adopt(wg, before, "bind buffers", made, error, out);
}

// Commands ----------------------------------------------------------------------------------------

pum_status pum_wg_create_timestamps(pum_wg *wg, int count, pum_error *error, pum_wg_object **out)
{
    unsigned before = wg->failures;
    wg_queries_desc desc = {.type = WG_QUERY_TIMESTAMP, .count = (uint32_t)count};
    pum_wg_object made = {wg->call.DeviceCreateQuerySet(wg->device, &desc),
                          wg->call.QuerySetRelease};
    return adopt(wg, before, "make timestamps", made, error, out);
}

double pum_wg_tick_ns(pum_wg *wg)
{
    return wg->call.QueueGetTimestampPeriod(wg->queue);
}

// Takes the dispatches that can share a pass, and returns how many those are.
static int encode_pass(const wg_functions *call, wg_handle encoder, const pum_wg_command *commands,
                       int count)
{
    const pum_wg_object *timestamps = commands->timestamps;
    wg_pass_stamps stamps = {timestamps ? timestamps->handle : NULL, commands->stamp,
                             commands->stamp + 1};
    wg_handle pass = call->CommandEncoderBeginComputePass(
        encoder, &(wg_pass_desc){.stamps = timestamps ? &stamps : NULL});
    int taken = 0;
    do {
        const pum_wg_command *dispatch = &commands[taken++];
        call->ComputePassEncoderSetPipeline(pass, dispatch->pipeline->handle);
        call->ComputePassEncoderSetBindGroup(pass, 0, dispatch->bindings->handle, 0, NULL);
        call->ComputePassEncoderDispatchWorkgroups(pass, dispatch->grid[0], dispatch->grid[1],
                                                   dispatch->grid[2]);
    } while (!timestamps && taken < count && commands[taken].action == PUM_WG_DISPATCH &&
             !commands[taken].timestamps);
    call->ComputePassEncoderEnd(pass);
    call->ComputePassEncoderRelease(pass);
    return taken;
}

static void encode_transfer(const wg_functions *call, wg_handle encoder, const pum_wg_command *c)
{
    if (c->action == PUM_WG_RESOLVE)
        call->CommandEncoderResolveQuerySet(encoder, c->timestamps->handle, 0, c->stamp,
                                            c->to.buffer->handle, (uint64_t)c->to.offset);
    else
        call->CommandEncoderCopyBufferToBuffer(encoder, c->from.buffer->handle,
                                               (uint64_t)c->from.offset, c->to.buffer->handle,
                                               (uint64_t)c->to.offset, (uint64_t)c->from.size);
}

pum_status pum_wg_encode(pum_wg *wg, const pum_wg_command *commands, int count, pum_error *error,
                         pum_wg_object **out)
{
    unsigned before = wg->failures;
    wg_handle encoder = wg->call.DeviceCreateCommandEncoder(wg->device, NULL);
    for (int i = 0; i < count;) {
        if (commands[i].action == PUM_WG_DISPATCH)
            i += encode_pass(&wg->call, encoder, commands + i, count - i);
        else
            encode_transfer(&wg->call, encoder, &commands[i++]);
    }
    pum_wg_object made = {wg->call.CommandEncoderFinish(encoder, NULL),
                          wg->call.CommandBufferRelease};
    wg->call.CommandEncoderRelease(encoder);
    return adopt(wg, before, "encode commands", made, error, out);
}

pum_status pum_wg_submit(pum_wg *wg, pum_wg_object *commands, pum_error *error)
{
    pum_status status = pum_wg_check(wg, wg->failures, "submit work", error);
    if (status == PUM_OK) {
        wg->unsubmitted_bytes = 0;
        wg->call.QueueSubmit(wg->queue, 1, &commands->handle);
    }
    pum_wg_release(wg, commands);
    return status;
}
