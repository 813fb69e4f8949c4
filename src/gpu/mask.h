// A mask makes a device pass for a lesser one: it hides features and lowers limits. Its text is
// words separated by commas, such as "no-matrices,max-bindings=8"; docs/devices.md explains each.
#pragma once

#include "base/caps.h"
#include "base/error.h"

// Zeros mask nothing.
typedef struct pum_mask {
    bool no_matrices, no_dots, no_subgroups, no_float16, no_timestamps, no_unified_memory;
    bool wide_alignment, unrolled;
    int64_t max_threads, max_groups, max_shared_bytes, max_bindings;
    int64_t max_binding_bytes, max_buffer_bytes;
    int64_t cores, slowest_flops;  // These replace the device's, even if they are higher.

    // The rest is no part of pum_caps, and left to the back end.
    bool non_coherent, no_transfer_queue, no_compute_queue, vulkan_1_0;
    bool no_int64, no_push_descriptors;
} pum_mask;

// `text` may be NULL. Of several numbers for one word, the lowest holds.
pum_status pum_mask_parse(const char *text, pum_error *error, pum_mask *out);
// The same, with the words of the variable PUMICE_MASK besides.
pum_status pum_mask_read(const char *text, pum_error *error, pum_mask *out);

// Also takes away what depends on a hidden feature, and makes the limits agree with each other.
void pum_mask_apply(const pum_mask *mask, pum_caps *caps);
