// Fills device memory. Where the host cannot reach it, the data goes in chunks through two staging
// buffers, one being filled while the other is copied. They last only for the call.
#include "base/numbers.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/list.h"

#include <string.h>

enum { CHUNK_BYTES = 8 << 20 };

typedef struct stage {
    pum_gpu_buffer *buffer;
    pum_gpu_list *copy;  // Under way, or NULL.
} stage;

static pum_status write_directly(pum_vk_device *device, pum_gpu_range range, const void *data,
                                 pum_error *error)
{
    const pum_vk_buffer *buffer = pum_vk_buffer_of(range);
    memcpy(buffer->host + range.offset, data, (size_t)range.size);
    if (buffer->coherent)
        return PUM_OK;
    VkMappedMemoryRange atoms = pum_vk_atoms_of(device, range);
    return pum_vk_check(device, device->vk.FlushMappedMemoryRanges(device->handle, 1, &atoms),
                        "flush memory", error);
}

static pum_status finish_copy(stage *self, pum_error *error)
{
    pum_status status = self->copy ? pum_vk_poll(self->copy, true, error) : PUM_OK;
    pum_vk_destroy_list(self->copy);
    self->copy = NULL;
    return status;
}

// No chunk is larger than the first that a stage gets.
static pum_status start_copy(pum_vk_device *device, stage *self, pum_gpu_range target,
                             const void *data, pum_error *error)
{
    PUM_TRY(finish_copy(self, error));
    if (!self->buffer)
        PUM_TRY(pum_vk_create_buffer(&device->gpu, PUM_MEMORY_UPLOAD, target.size, error,
                                     &self->buffer));
    memcpy(self->buffer->mapped, data, (size_t)target.size);

    const pum_gpu_range ranges[] = {{self->buffer, 0, target.size}, target};
    pum_gpu_list_desc desc = {.commands = &(pum_gpu_command){PUM_GPU_COPY, ranges}, .count = 1};
    const pum_vk_queue *queue =
        device->transfer_queue.handle ? &device->transfer_queue : &device->queues[0];
    PUM_TRY(pum_vk_record_for(device, queue, &desc, error, NULL, &self->copy));
    return pum_vk_submit(self->copy, error);
}

static pum_status write_in_stages(pum_vk_device *device, pum_gpu_range range, const uint8_t *data,
                                  pum_error *error)
{
    stage stages[2] = {0};
    pum_status status = PUM_OK;
    for (int64_t done = 0; done < range.size && status == PUM_OK; done += CHUNK_BYTES) {
        pum_gpu_range chunk = {range.buffer, range.offset + done,
                               pum_min(CHUNK_BYTES, range.size - done)};
        status = start_copy(device, &stages[done / CHUNK_BYTES % 2], chunk, data + done, error);
    }
    for (int i = 0; i < 2; i++) {
        if (status == PUM_OK)
            status = finish_copy(&stages[i], error);
        pum_vk_destroy_list(stages[i].copy);
        pum_vk_destroy_buffer(&device->gpu, stages[i].buffer);
    }
    return status;
}

pum_status pum_vk_upload(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error)
{
    pum_vk_device *device = pum_vk_device_of(gpu);
    PUM_TRY(pum_vk_check_alive(device, error));
    PUM_TRY(pum_check_gpu_range(range, error));
    if (pum_vk_buffer_of(range)->host)
        return write_directly(device, range, data, error);
    return write_in_stages(device, range, data, error);
}
