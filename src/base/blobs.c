// The blobs are a sorted array. A store that was read never changes, and so needs no lock.
#include "base/blobs.h"

#include "base/numbers.h"

#include <string.h>

// Checksums ---------------------------------------------------------------------------------------

typedef struct summing {
    pum_bytes bytes;
    _Atomic uint64_t low, high;
} summing;

static void sum_piece(void *context, int64_t index, int worker)
{
    (void)worker;
    summing *sum = context;
    int64_t start = index * PUM_CHECKSUM_PIECE;
    size_t size = (size_t)pum_min(PUM_CHECKSUM_PIECE, (int64_t)sum->bytes.size - start);
    pum_hash hash = pum_hash_bytes((pum_hash){(uint64_t)index}, sum->bytes.data + start, size);
    sum->low ^= hash.low;
    sum->high ^= hash.high;
}

pum_hash pum_checksum(pum_pool *pool, pum_bytes bytes)
{
    summing sum = {bytes, 0, 0};
    pum_pool_run(pool, pum_div_up((int64_t)bytes.size, PUM_CHECKSUM_PIECE), sum_piece, &sum);
    return (pum_hash){sum.low, sum.high};
}

// Finding -----------------------------------------------------------------------------------------

int pum_blob_compare(const void *a, const void *b)
{
    const pum_blob *x = a, *y = b;
    return x->kind != y->kind ? (int)x->kind - (int)y->kind : pum_hash_compare(x->key, y->key);
}

// Whether there is a blob like `wanted`; `*index` is where it is, or belongs.
static bool locate(const pum_blobs *blobs, const pum_blob *wanted, size_t *index)
{
    size_t low = 0;
    for (size_t high = blobs->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pum_blob_compare(&blobs->items[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < blobs->count && pum_blob_compare(&blobs->items[low], wanted) == 0;
}

static bool is_intact(pum_blobs *blobs, const pum_blob *blob)
{
    if (pum_hash_equal(pum_checksum(NULL, blob->bytes), blob->checksum))
        return true;
    if (!atomic_exchange(&blobs->reported, true))
        pum_log(blobs->logger, PUM_LOG_WARNING,
                "%s has a damaged section, which is rebuilt from the source model in it; compile "
                "the file again to repair it",
                blobs->file);
    return false;
}

bool pum_blobs_find(pum_blobs *blobs, pum_blob_kind kind, pum_hash key, pum_bytes *out)
{
    *out = (pum_bytes){0};
    if (!blobs)
        return false;
    if (blobs->lock)
        pum_mutex_lock(blobs->lock);
    size_t index;
    bool found = locate(blobs, &(pum_blob){kind, key}, &index) &&
                 (blobs->lock || is_intact(blobs, &blobs->items[index]));
    if (found)
        *out = blobs->items[index].bytes;
    if (blobs->lock)
        pum_mutex_unlock(blobs->lock);
    return found;
}

// Collecting --------------------------------------------------------------------------------------

pum_status pum_blobs_start_collecting(pum_blobs *blobs, pum_error *error)
{
    blobs->lock = pum_mutex_create();
    return blobs->lock ? PUM_OK : pum_out_of_memory(error);
}

void pum_blobs_stop_collecting(pum_blobs *blobs)
{
    pum_mutex_destroy(blobs->lock);
    pum_arena_release(&blobs->arena);
}

static bool insert(pum_blobs *blobs, size_t index, pum_blob blob)
{
    blob.bytes.data = pum_arena_copy(&blobs->arena, blob.bytes.data, blob.bytes.size, 1);
    pum_blob *items = pum_arena_grow(&blobs->arena, blobs->items, blobs->count, sizeof blob);
    if (!blob.bytes.data || !items)
        return false;
    memmove(items + index + 1, items + index, (blobs->count++ - index) * sizeof blob);
    items[index] = blob;
    blobs->items = items;
    return true;
}

pum_status pum_blobs_add(pum_blobs *blobs, pum_blob_kind kind, pum_hash key, pum_bytes bytes,
                         pum_error *error)
{
    if (!pum_blobs_collects(blobs))
        return PUM_OK;
    pum_blob blob = {kind, key, pum_checksum(NULL, bytes), bytes};
    size_t index;
    pum_mutex_lock(blobs->lock);
    bool kept = locate(blobs, &blob, &index) || insert(blobs, index, blob);
    pum_mutex_unlock(blobs->lock);
    return kept ? PUM_OK : pum_out_of_memory(error);
}
