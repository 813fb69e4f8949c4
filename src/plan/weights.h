// The constants on one device. Each is packed and uploaded once, and shared by all the plans that
// want the same content in the same layout, whichever model they come from. Safe for threads.
#pragma once

#include "base/numbers.h"
#include "gpu/gpu.h"
#include "passes/program.h"

// Tensors start on a multiple of this, so that a warp's loads touch as few cache lines as they can.
static inline int64_t pum_tensor_alignment(const pum_caps *caps)
{
    return pum_max(caps->binding_alignment, 256);
}

typedef struct pum_weights pum_weights;

typedef struct pum_weight {
    const pum_value *value;
    const pum_layout *layout;
    pum_gpu_range *range;  // Receives its place.
} pum_weight;

// A plan's hold on the buffers that its constants lie in. A zeroed lease holds nothing.
typedef struct pum_weights_lease {
    struct pum_weight_buffer **buffers;
    int count;
    int64_t bytes;
    int packed;  // The constants that had to be packed for it.
} pum_weights_lease;

// NULL if memory has run out. All leases must end before it is destroyed.
pum_weights *pum_weights_create(pum_gpu *gpu, pum_pool *pool);
void pum_weights_destroy(pum_weights *weights);

// The lease lies in `arena`, and must be released even after a failure. Allocates nothing unless
// the device has room for the constants that it lacks, and then for `besides` more bytes. What
// `blobs` has is not packed; it may be NULL.
pum_status pum_weights_acquire(pum_weights *weights, const pum_weight *wanted, int count,
                               int64_t besides, pum_blobs *blobs, pum_arena *arena,
                               pum_error *error, pum_weights_lease *out);
void pum_weights_release(pum_weights *weights, pum_weights_lease *lease);
