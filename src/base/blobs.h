// A keyed store of disposable blobs: what is slow to make for a device, and can be made again from
// the model. One that was read from a compiled file gives what it has, and one that collects for a
// new file takes what is made. So whoever makes something slow does this:
//
//     if (!pum_blobs_find(blobs, kind, key, &bytes) || !restore(bytes)) {
//         make();
//         if (pum_blobs_collects(blobs))
//             PUM_TRY(pum_blobs_add(blobs, kind, key, save(), error));
//     }
//
// A key is the hash of everything that the blob was made from. A blob that is found is as it was
// written, but anybody can write a file: check its size and content before relying on them.
//
// Safe for threads. A NULL store has nothing and collects nothing.
#pragma once

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/thread.h"

#include <stdatomic.h>

typedef enum pum_blob_kind {
    PUM_BLOB_CONTEXT,   // A plug-in's compiled partition.
    PUM_BLOB_PIPELINE,  // What the driver made of one kernel.
    PUM_BLOB_WEIGHTS,   // One constant, packed.
    PUM_BLOB_KIND_COUNT
} pum_blob_kind;

typedef struct pum_blob {
    pum_blob_kind kind;
    pum_hash key;
    pum_hash checksum;  // By pum_checksum().
    pum_bytes bytes;
} pum_blob;

typedef struct pum_blobs {
    pum_blob *items;  // In the order of pum_blob_compare().
    size_t count;

    // Of one that was read: the first damaged blob is reported here, in the name of the file.
    const pum_logger *logger;
    const char *file;
    atomic_bool reported;

    // Of one that collects.
    pum_mutex *lock;
    pum_arena arena;
} pum_blobs;

// False too if the blob is damaged, which takes reading all of it. It lasts as long as the store,
// and is aligned to 16 bytes if the file is.
bool pum_blobs_find(pum_blobs *blobs, pum_blob_kind kind, pum_hash key, pum_bytes *out);

static inline bool pum_blobs_collects(const pum_blobs *blobs)
{
    return blobs && blobs->lock;
}

// Copies `bytes`. Does nothing unless the store collects, or if it has the key.
pum_status pum_blobs_add(pum_blobs *blobs, pum_blob_kind kind, pum_hash key, pum_bytes bytes,
                         pum_error *error);

// Makes a zeroed store one that collects, and ends that, even after a failure.
pum_status pum_blobs_start_collecting(pum_blobs *blobs, pum_error *error);
void pum_blobs_stop_collecting(pum_blobs *blobs);

// For qsort(): by kind, and then by key.
int pum_blob_compare(const void *a, const void *b);

#define PUM_CHECKSUM_PIECE (1 << 20)

// A hash that threads can share the work of, a piece each; `pool` may be NULL. Compiled files hold
// it, so it can never change.
pum_hash pum_checksum(pum_pool *pool, pum_bytes bytes);
