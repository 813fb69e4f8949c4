// The constants that a plan is the first to want go into new buffers together. A buffer is freed
// when no plan uses any constant in it.

#include "plan/weights.h"

#include "base/numbers.h"
#include "plan/allocator.h"
#include "plan/pack.h"

#include <stdlib.h>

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
} request;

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
    const pum_hash *x = a, *y = b;
    if (x->high != y->high)
        return x->high < y->high ? -1 : 1;
    return (x->low > y->low) - (x->low < y->low);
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

// Packs and uploads the constants of one chunk. `blocks` are in the order of their keys.
static pum_status add_buffer(pum_weights *weights, const request *requests, const pum_block *blocks,
                             int count, int chunk, int64_t size, pum_error *error)
{
    pum_gpu *gpu = weights->gpu;
    weight_buffer *added = calloc(1, sizeof *added + (size_t)count * sizeof(entry));
    uint8_t *content = calloc((size_t)size, 1);
    pum_status status = added && content ? PUM_OK : pum_out_of_memory(error);
    for (int i = 0; i < count && status == PUM_OK; i++) {
        const request *r = &requests[blocks[i].owner];
        if (blocks[i].chunk != chunk)
            continue;
        added->entries[added->entry_count++] = (entry){r->key, blocks[i].offset};
        status = pum_pack(r->weight->value, r->weight->layout, weights->pool, error,
                          content + blocks[i].offset);
    }
    if (status == PUM_OK)
        status = gpu->api->create_buffer(gpu, PUM_MEMORY_DEVICE, size, error, &added->buffer);
    if (status == PUM_OK)
        status = gpu->api->upload(gpu, (pum_gpu_range){added->buffer, 0, size}, content, error);
    free(content);

    if (added) {
        added->entry_count = status == PUM_OK ? added->entry_count : 0;
        added->next = weights->buffers;
        weights->buffers = added;
    }
    return status;
}

static pum_status add_missing(pum_weights *weights, const request *requests, int count,
                              int64_t besides, pum_arena *arena, pum_error *error,
                              pum_weights_lease *lease)
{
    pum_block *blocks = PUM_NEW(arena, pum_block, count);
    if (!blocks)
        return pum_out_of_memory(error);
    int missing = 0;
    for (int i = 0; i < count; i++) {
        bool repeated = i > 0 && pum_hash_equal(requests[i].key, requests[i - 1].key);
        if (!repeated && !find(weights, &requests[i], lease))
            blocks[missing++] = (pum_block){.size = requests[i].weight->layout->bytes, .owner = i};
    }

    const pum_caps *caps = &weights->gpu->caps;
    pum_chunks chunks;
    if (!pum_place_blocks(blocks, missing, pum_max(caps->binding_alignment, PUM_CACHE_LINE),
                          pum_min(caps->max_buffer_bytes, MOST_BUFFER_BYTES), arena, &chunks))
        return pum_out_of_memory(error);
    PUM_TRY(pum_gpu_check_upload_room(weights->gpu, pum_chunks_bytes(&chunks), besides, error));
    for (int chunk = 0; chunk < chunks.count; chunk++)
        PUM_TRY(add_buffer(weights, requests, blocks, missing, chunk, chunks.sizes[chunk], error));
    for (int i = 0; i < count; i++)
        find(weights, &requests[i], lease);
    return PUM_OK;
}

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
                               int64_t besides, pum_arena *arena, pum_error *error,
                               pum_weights_lease *out)
{
    *out = (pum_weights_lease){PUM_NEW(arena, weight_buffer *, count)};
    request *requests = PUM_NEW(arena, request, count);
    if (!out->buffers || !requests)
        return pum_out_of_memory(error);
    for (int i = 0; i < count; i++)
        requests[i].weight = &wanted[i];
    pum_pool_run(weights->pool, count, compute_key, requests);
    qsort(requests, (size_t)count, sizeof *requests, by_key);

    pum_mutex_lock(weights->mutex);
    pum_status status = add_missing(weights, requests, count, besides, arena, error, out);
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
