// The parts that entries are built from. The chief one turns a caller's array, wherever it lies,
// into something that the back end's commands can name.

#include "api/list.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

void *pum_append(pum_arena *arena, void *items, size_t *count, size_t size)
{
    uint8_t *grown;
    memcpy(&grown, items, sizeof grown);
    grown = pum_arena_grow(arena, grown, *count, size);
    if (!grown)
        return NULL;
    memcpy(items, &grown, sizeof grown);
    return grown + (*count)++ * size;
}

void pum_entry_destroy(pum_entry *entry)
{
    pum_gpu *gpu = entry->list->gpu;
    pum_plan_destroy(entry->plan);
    pum_session_release(entry->session);
    for (size_t i = 0; i < entry->cast_count; i++) {
        gpu->api->destroy_pipelines(entry->casts[i].pipelines);
        pum_ir_destroy(entry->casts[i].ir);
    }
    for (size_t i = 0; i < entry->buffer_count; i++)
        gpu->api->destroy_buffer(gpu, entry->buffers[i]);
    for (size_t i = 0; i < entry->held_count; i++)
        pum_resource_release(entry->held[i]);
    pum_arena_release(&entry->arena);
    free(entry);
}

pum_status pum_entry_hold(pum_entry *entry, pum_resource *resource, pum_error *error)
{
    if (resource->device != entry->list->device)
        return pum_fail(error, PUM_BAD_INPUT,
                        "it belongs to another device than the list; vulkan.h shares memory "
                        "between devices");
    pum_resource **slot = PUM_APPEND(entry, held, held_count);
    if (!slot)
        return pum_out_of_memory(error);
    atomic_fetch_add(&resource->references, 1);
    *slot = resource;
    return PUM_OK;
}

// Memory ------------------------------------------------------------------------------------------

static pum_status add_buffer(pum_entry *entry, pum_memory memory, int64_t bytes, pum_error *error,
                             pum_gpu_range *out)
{
    pum_gpu *gpu = entry->list->gpu;
    pum_gpu_buffer **slot = PUM_APPEND(entry, buffers, buffer_count);
    if (!slot)
        return pum_out_of_memory(error);
    PUM_TRY(gpu->api->create_buffer(gpu, memory, pum_round_up(bytes, 4), error, slot));
    *out = (pum_gpu_range){*slot, 0, bytes};
    return PUM_OK;
}

pum_status pum_entry_scratch(pum_entry *entry, int64_t bytes, pum_error *error, pum_gpu_range *out)
{
    return add_buffer(entry, PUM_MEMORY_DEVICE, bytes, error, out);
}

bool pum_is_far(const pum_gpu *gpu, pum_gpu_range range)
{
    return range.buffer->mapped && !gpu->caps.unified_memory;
}

bool pum_ranges_clash(const pum_gpu *gpu, pum_gpu_range a, pum_gpu_range b)
{
    return gpu->caps.exclusive_writes ? a.buffer == b.buffer : pum_ranges_overlap(a, b);
}

// Host memory -------------------------------------------------------------------------------------

// Addresses as offsets into no buffer, so that they can be compared.
static pum_gpu_range span_of(const void *data, int64_t bytes)
{
    return (pum_gpu_range){NULL, (int64_t)((uintptr_t)data & INT64_MAX / 2), bytes};
}

typedef enum wanted { CONTAINING, DOWNLOADING, ANY } wanted;

// The first transfer that touches `span`, has its twin elsewhere than in `other_than`, and is of
// the kind `which`.
static const pum_transfer *find_transfer(const pum_list *list, pum_gpu_range span, wanted which,
                                         const pum_gpu_buffer *other_than)
{
    for (const pum_entry *entry = list->first; entry; entry = entry->next) {
        for (size_t i = 0; i < entry->transfer_count; i++) {
            const pum_transfer *transfer = &entry->transfers[i];
            pum_gpu_range own = span_of(transfer->host, transfer->twin.size);
            bool contains =
                own.offset <= span.offset && span.offset + span.size <= own.offset + own.size;
            if (pum_ranges_overlap(own, span) && transfer->twin.buffer != other_than &&
                (which == ANY || (which == CONTAINING ? contains : transfer->downloads)))
                return transfer;
        }
    }
    return NULL;
}

bool pum_list_writes_host(const pum_list *list, const void *data, int64_t bytes)
{
    return find_transfer(list, span_of(data, bytes), DOWNLOADING, NULL) != NULL;
}

static pum_status place_on_host(pum_entry *entry, uint8_t *data, int64_t bytes, unsigned direction,
                                pum_error *error, pum_gpu_range *out)
{
    bool writes = direction & PUM_WRITES;
    pum_gpu_range span = span_of(data, bytes);
    const pum_transfer *known = find_transfer(entry->list, span, CONTAINING, NULL);
    if (find_transfer(entry->list, span, writes ? ANY : DOWNLOADING,
                      known ? known->twin.buffer : NULL))
        return pum_fail(error, PUM_BAD_INPUT,
                        "its host memory overlaps part of another array of the list, and one of "
                        "the two is written; put them in a buffer");
    if (known)
        *out =
            (pum_gpu_range){known->twin.buffer, known->twin.offset + (data - known->host), bytes};
    else
        PUM_TRY(
            add_buffer(entry, writes ? PUM_MEMORY_READBACK : PUM_MEMORY_UPLOAD, bytes, error, out));

    bool uploads = !known && (direction & PUM_READS);
    pum_transfer *transfer = PUM_APPEND(entry, transfers, transfer_count);
    if (!transfer)
        return pum_out_of_memory(error);
    *transfer = (pum_transfer){data, *out, uploads, writes};
    return PUM_OK;
}

pum_status pum_entry_place(pum_entry *entry, const pum_array *array, unsigned direction,
                           pum_error *error, pum_place *out)
{
    *out = (pum_place){*array};
    int64_t bytes;
    PUM_TRY(pum_array_bytes(array, error, &bytes));
    int places = (array->data != NULL) + (array->buffer != NULL) + (array->image != NULL);
    if (places > 1 || (places == 0 && bytes > 0))
        return pum_fail(error, PUM_BAD_INPUT,
                        "set one of the array's `data`, `buffer` and `image`");
    if (array->offset && !array->buffer)
        return pum_fail(error, PUM_BAD_INPUT, "only an array in a buffer has an `offset`");
    if (array->image) {
        out->image = array->image->image;
        return pum_entry_hold(entry, &array->image->resource, error);
    }
    if (bytes == 0)
        return PUM_OK;
    if (!array->buffer)
        return place_on_host(entry, array->data, bytes, direction, error, &out->range);

    pum_gpu_buffer *buffer = array->buffer->buffer;
    int64_t offset = pum_signed(array->offset);
    if (bytes > buffer->size - offset)
        return pum_fail(error, PUM_BAD_INPUT,
                        "the array takes %lld bytes from offset %llu, and its buffer has %lld",
                        (long long)bytes, (unsigned long long)array->offset,
                        (long long)buffer->size);
    out->range = (pum_gpu_range){buffer, offset, bytes};
    return pum_entry_hold(entry, &array->buffer->resource, error);
}

// Commands ----------------------------------------------------------------------------------------

pum_status pum_entry_add(pum_entry *entry, pum_gpu_command command, pum_error *error)
{
    pum_gpu *gpu = entry->list->gpu;
    if (command.kernel < 0)
        PUM_TRY(gpu->api->check(gpu, &command, error));
    pum_gpu_command *slot = PUM_APPEND(entry, commands, command_count);
    if (!slot)
        return pum_out_of_memory(error);
    *slot = command;
    return PUM_OK;
}

pum_status pum_entry_add_copy(pum_entry *entry, pum_gpu_range from, pum_gpu_range to,
                              pum_error *error)
{
    const pum_gpu_range ends[] = {from, to};
    pum_gpu_command command = {PUM_GPU_COPY, pum_arena_copy(&entry->arena, ends, 2, sizeof *ends)};
    return command.ranges ? pum_entry_add(entry, command, error) : pum_out_of_memory(error);
}
