// Fills device memory. Where the host cannot reach it, the data goes in chunks through two staging
// buffers, one being filled while the other is copied. They last only for the call.
#include "base/numbers.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/list.h"

#include <string.h>

enum {
    CHUNK_BYTES = 8 << 20,
    PIECE_BYTES = 256 << 10,  // What one thread copies at a time.
};

// What is to go into a buffer, and where the bytes of one `range` of it are being written.
typedef struct filling {
    const pum_gpu_part *parts;
    int count;
    pum_pool *pool;
    pum_gpu_range range;
    uint8_t *to;
} filling;

typedef struct stage {
    pum_gpu_buffer *buffer;
    pum_gpu_list *copy;  // Under way, or NULL.
} stage;

static void fill_piece(void *context, int64_t index, int worker)
{
    (void)worker;
    const filling *f = context;
    int64_t start = f->range.offset + index * PIECE_BYTES;
    int64_t end = pum_min(start + PIECE_BYTES, f->range.offset + f->range.size);
    for (const pum_gpu_part *part = f->parts; part < f->parts + f->count; part++) {
        int64_t first = pum_max(start, part->offset);
        int64_t size = pum_min(end, part->offset + (int64_t)part->bytes.size) - first;
        if (size > 0)
            memcpy(f->to + (first - f->range.offset), part->bytes.data + (first - part->offset),
                   (size_t)size);
    }
}

static void fill(filling content, pum_gpu_range range, uint8_t *to)
{
    content.range = range;
    content.to = to;
    pum_pool_run(content.pool, pum_div_up(range.size, PIECE_BYTES), fill_piece, &content);
}

static pum_status write_directly(pum_vk_device *device, pum_gpu_range range, filling content,
                                 pum_error *error)
{
    const pum_vk_buffer *buffer = pum_vk_buffer_of(range);
    fill(content, range, buffer->host + range.offset);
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
                             filling content, pum_error *error)
{
    PUM_TRY(finish_copy(self, error));
    if (!self->buffer)
        PUM_TRY(pum_vk_create_buffer(&device->gpu, PUM_MEMORY_UPLOAD, target.size, error,
                                     &self->buffer));
    fill(content, target, self->buffer->mapped);

    const pum_gpu_range ranges[] = {{self->buffer, 0, target.size}, target};
    pum_gpu_list_desc desc = {.commands = &(pum_gpu_command){PUM_GPU_COPY, ranges}, .count = 1};
    const pum_vk_queue *queue =
        device->transfer_queue.handle ? &device->transfer_queue : &device->queues[0];
    PUM_TRY(pum_vk_record_for(device, queue, &desc, error, NULL, &self->copy));
    return pum_vk_submit(self->copy, error);
}

static pum_status write_in_stages(pum_vk_device *device, pum_gpu_range range, filling content,
                                  pum_error *error)
{
    stage stages[2] = {0};
    pum_status status = PUM_OK;
    for (int64_t done = 0; done < range.size && status == PUM_OK; done += CHUNK_BYTES) {
        pum_gpu_range chunk = {range.buffer, range.offset + done,
                               pum_min(CHUNK_BYTES, range.size - done)};
        status = start_copy(device, &stages[done / CHUNK_BYTES % 2], chunk, content, error);
    }
    for (int i = 0; i < 2; i++) {
        if (status == PUM_OK)
            status = finish_copy(&stages[i], error);
        pum_vk_destroy_list(stages[i].copy);
        pum_vk_destroy_buffer(&device->gpu, stages[i].buffer);
    }
    return status;
}

static pum_status write_range(pum_gpu *gpu, pum_gpu_range range, filling content, pum_error *error)
{
    pum_vk_device *device = pum_vk_device_of(gpu);
    PUM_TRY(pum_vk_check_alive(device, error));
    PUM_TRY(pum_check_gpu_range(range, error));
    if (pum_vk_buffer_of(range)->host)
        return write_directly(device, range, content, error);
    return write_in_stages(device, range, content, error);
}

pum_status pum_vk_upload(pum_gpu *gpu, pum_gpu_range range, const void *data, pum_error *error)
{
    pum_gpu_part whole = {range.offset, {data, (size_t)range.size}};
    return write_range(gpu, range, (filling){&whole, 1}, error);
}

pum_status pum_vk_gather(pum_gpu *gpu, pum_gpu_buffer *buffer, const pum_gpu_part *parts, int count,
                         pum_pool *pool, pum_error *error)
{
    return write_range(gpu, (pum_gpu_range){buffer, 0, buffer->size}, (filling){parts, count, pool},
                       error);
}
