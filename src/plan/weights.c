// The constants that a plan is the first to want go into new buffers together. A buffer is freed
// when no plan uses any constant in it. Those that a compiled file has packed go from its pages
// straight to the back end.

#include "plan/weights.h"

#include "base/numbers.h"
#include "plan/allocator.h"
#include "plan/pack.h"

#include <stdlib.h>
#include <string.h>

// Bounds the host memory in which a buffer's content is put together.
#define MOST_BUFFER_BYTES ((int64_t)64 << 20)

typedef struct entry {
    pum_hash key;  // Of the content and the layout.
    int64_t offset;
} entry;

typedef struct pum_weight_buffer {
    struct pum_weight_buffer *next;
    pum_gpu_buffer *buffer;
    int leases;
    int entry_count;
    entry entries[];  // Sorted by key.
} weight_buffer;

struct pum_weights {
    pum_gpu *gpu;
    pum_pool *pool;
    pum_mutex *mutex;
    weight_buffer *buffers;
};

typedef struct request {
    pum_hash key;
    const pum_weight *weight;
    pum_bytes packed;  // Among the blobs; else empty.
} request;

// One call of pum_weights_acquire().
typedef struct order {
    pum_weights *weights;
    request *requests;  // Sorted by key.
    int count;
    pum_block *missing;  // Each is owned by a request that the device lacks.
    int missing_count;
    pum_blobs *blobs;
    pum_arena *arena;
    pum_weights_lease *lease;
} order;

pum_weights *pum_weights_create(pum_gpu *gpu, pum_pool *pool)
{
    pum_weights *weights = malloc(sizeof *weights);
    pum_mutex *mutex = pum_mutex_create();
    if (!weights || !mutex) {
        free(weights);
        pum_mutex_destroy(mutex);
        return NULL;
    }
    *weights = (pum_weights){gpu, pool, mutex, NULL};
    return weights;
}

void pum_weights_destroy(pum_weights *weights)
{
    if (weights)
        pum_mutex_destroy(weights->mutex);
    free(weights);
}

// For entries and requests, which both begin with their key.
static int by_key(const void *a, const void *b)
{
    return pum_hash_compare(*(const pum_hash *)a, *(const pum_hash *)b);
}

static void compute_key(void *context, int64_t index, int worker)
{
    (void)worker;
    request *r = (request *)context + index;
    const pum_value *value = r->weight->value;
    const pum_layout *layout = r->weight->layout;
    int64_t form[] = {value->dtype, layout->dtype, layout->dense ? PUM_NO_AXIS : layout->lanes};
    r->key = pum_hash_bytes((pum_hash){0}, value->data, (size_t)pum_value_bytes(value));
    r->key = pum_hash_bytes(r->key, value->shape.dims, sizeof value->shape.dims);
    r->key = pum_hash_bytes(r->key, form, sizeof form);
}

static void hold(weight_buffer *buffer, pum_weights_lease *lease)
{
    for (int i = 0; i < lease->count; i++)
        if (lease->buffers[i] == buffer)
            return;
    buffer->leases++;
    lease->buffers[lease->count++] = buffer;
    lease->bytes += buffer->buffer->allocated;
}

static bool find(const pum_weights *weights, const request *r, pum_weights_lease *lease)
{
    for (weight_buffer *buffer = weights->buffers; buffer; buffer = buffer->next) {
        const entry *found =
            bsearch(r, buffer->entries, (size_t)buffer->entry_count, sizeof *found, by_key);
        if (found) {
            *r->weight->range =
                (pum_gpu_range){buffer->buffer, found->offset, r->weight->layout->bytes};
            hold(buffer, lease);
            return true;
        }
    }
    return false;
}

// Blobs -------------------------------------------------------------------------------------------

static void find_packed(void *context, int64_t index, int worker)
{
    (void)worker;
    const order *o = context;
    request *r = &o->requests[o->missing[index].owner];
    pum_bytes found;
    if (pum_blobs_find(o->blobs, PUM_BLOB_WEIGHTS, r->key, &found) &&
        found.size == (uint64_t)r->weight->layout->bytes)
        r->packed = found;
}

// `to` is zeroed.
static pum_status pack(const order *o, const request *r, pum_error *error, uint8_t *to)
{
    o->lease->packed++;
    return pum_pack(r->weight->value, r->weight->layout, o->weights->pool, error, to);
}

// Blobs that collect want every constant, even those that the device has.
static pum_status collect(const order *o, const request *r, pum_error *error)
{
    pum_bytes known;
    if (pum_blobs_find(o->blobs, PUM_BLOB_WEIGHTS, r->key, &known))
        return PUM_OK;
    size_t size = (size_t)r->weight->layout->bytes;
    uint8_t *packed = calloc(size, 1);
    pum_status status = packed ? pack(o, r, error, packed) : pum_out_of_memory(error);
    if (status == PUM_OK)
        status =
            pum_blobs_add(o->blobs, PUM_BLOB_WEIGHTS, r->key, (pum_bytes){packed, size}, error);
    free(packed);
    return status;
}

// New buffers -------------------------------------------------------------------------------------

// Where the content of a buffer is put together, as far as it has to be.
typedef struct draft {
    int64_t size;
    uint8_t *content;  // NULL until something is written to it.
    pum_gpu_part *parts;
    int part_count;
} draft;

static pum_status add_part(const order *o, const pum_block *block, pum_error *error, draft *d)
{
    const request *r = &o->requests[block->owner];
    pum_gpu_part *part = &d->parts[d->part_count++];
    *part = (pum_gpu_part){block->offset, r->packed};
    if (r->packed.data && o->weights->gpu->api->gather)
        return PUM_OK;
    if (!d->content && !(d->content = calloc((size_t)d->size, 1)))
        return pum_out_of_memory(error);
    uint8_t *place = d->content + block->offset;
    part->bytes = (pum_bytes){place, (size_t)r->weight->layout->bytes};
    if (!r->packed.data)
        return pack(o, r, error, place);
    memcpy(place, r->packed.data, r->packed.size);
    return PUM_OK;
}

static pum_status upload(const pum_weights *weights, const draft *d, pum_error *error,
                         pum_gpu_buffer **out)
{
    pum_gpu *gpu = weights->gpu;
    PUM_TRY(gpu->api->create_buffer(gpu, PUM_MEMORY_DEVICE, d->size, error, out));
    return gpu->api->gather
               ? gpu->api->gather(gpu, *out, d->parts, d->part_count, weights->pool, error)
               : gpu->api->upload(gpu, (pum_gpu_range){*out, 0, d->size}, d->content, error);
}

// Brings the missing constants of one chunk to the device.
static pum_status add_buffer(const order *o, int chunk, draft d, pum_error *error)
{
    weight_buffer *added = calloc(1, sizeof *added + (size_t)o->missing_count * sizeof(entry));
    if (!added)
        return pum_out_of_memory(error);
    added->next = o->weights->buffers;
    o->weights->buffers = added;

    pum_status status = PUM_OK;
    for (int i = 0; i < o->missing_count && status == PUM_OK; i++) {
        const pum_block *block = &o->missing[i];
        if (block->chunk != chunk)
            continue;
        added->entries[d.part_count] = (entry){o->requests[block->owner].key, block->offset};
        status = add_part(o, block, error, &d);
    }
    if (status == PUM_OK)
        status = upload(o->weights, &d, error, &added->buffer);
    added->entry_count = status == PUM_OK ? d.part_count : 0;
    free(d.content);
    return status;
}

static pum_status add_missing(order *o, int64_t besides, pum_error *error)
{
    pum_gpu_part *parts = PUM_NEW(o->arena, pum_gpu_part, o->count);
    if (!parts || !(o->missing = PUM_NEW(o->arena, pum_block, o->count)))
        return pum_out_of_memory(error);
    for (int i = 0; i < o->count; i++) {
        const request *r = &o->requests[i];
        bool repeated = i > 0 && pum_hash_equal(r->key, r[-1].key);
        if (!repeated && !find(o->weights, r, o->lease))
            o->missing[o->missing_count++] =
                (pum_block){.size = r->weight->layout->bytes, .owner = i};
    }
    if (o->blobs)
        pum_pool_run(o->weights->pool, o->missing_count, find_packed, o);

    const pum_caps *caps = &o->weights->gpu->caps;
    pum_chunks chunks;
    if (!pum_place_blocks(o->missing, o->missing_count, pum_tensor_alignment(caps),
                          pum_min(caps->max_buffer_bytes, MOST_BUFFER_BYTES), o->arena, &chunks))
        return pum_out_of_memory(error);
    PUM_TRY(pum_gpu_check_upload_room(o->weights->gpu, pum_chunks_bytes(&chunks), besides, error));
    for (int chunk = 0; chunk < chunks.count; chunk++)
        PUM_TRY(add_buffer(o, chunk, (draft){chunks.sizes[chunk], .parts = parts}, error));
    for (int i = 0; i < o->count; i++)
        find(o->weights, &o->requests[i], o->lease);
    return PUM_OK;
}

// Leases ------------------------------------------------------------------------------------------

static void free_unused(pum_weights *weights)
{
    for (weight_buffer **link = &weights->buffers; *link;) {
        weight_buffer *buffer = *link;
        if (buffer->leases > 0) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        weights->gpu->api->destroy_buffer(weights->gpu, buffer->buffer);
        free(buffer);
    }
}

pum_status pum_weights_acquire(pum_weights *weights, const pum_weight *wanted, int count,
                               int64_t besides, pum_blobs *blobs, pum_arena *arena,
                               pum_error *error, pum_weights_lease *out)
{
    *out = (pum_weights_lease){PUM_NEW(arena, weight_buffer *, count)};
    request *requests = PUM_NEW(arena, request, count);
    if (!out->buffers || !requests)
        return pum_out_of_memory(error);
    for (int i = 0; i < count; i++)
        requests[i].weight = &wanted[i];
    pum_pool_run(weights->pool, count, compute_key, requests);
    qsort(requests, (size_t)count, sizeof *requests, by_key);
    order o = {weights, requests, count, .blobs = blobs, .arena = arena, .lease = out};
    for (int i = 0; pum_blobs_collects(blobs) && i < count; i++)
        PUM_TRY(collect(&o, &requests[i], error));

    pum_mutex_lock(weights->mutex);
    pum_status status = add_missing(&o, besides, error);
    free_unused(weights);
    pum_mutex_unlock(weights->mutex);
    return status;
}

void pum_weights_release(pum_weights *weights, pum_weights_lease *lease)
{
    pum_mutex_lock(weights->mutex);
    for (int i = 0; i < lease->count; i++)
        lease->buffers[i]->leases--;
    free_unused(weights);
    pum_mutex_unlock(weights->mutex);
    *lease = (pum_weights_lease){0};
}
