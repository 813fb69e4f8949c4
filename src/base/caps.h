// What a GPU can do, in terms of no API. A back end fills this in; passes and kernels read it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct pum_caps {
    int max_threads;  // In a one-dimensional workgroup; at least 128.
    int max_groups;   // Along each axis of a grid; at least 65535 unless masked.
    int max_shared_bytes;
    int max_bindings;  // Storage buffers of one kernel; at least 4.
    int64_t max_binding_bytes;
    int64_t max_buffer_bytes;
    int binding_alignment;  // Of offsets into buffers, non-coherent atoms included; at least 16.

    // Non-zero only if a kernel can rely on full subgroups of exactly this size, and on shuffles.
    int subgroup_size;

    // The subgroup-wide product of fp16 matrices (m x k) (k x n) with fp32 sums. Zeros if there is
    // none, or no subgroup size. Each extent is a multiple of 8.
    struct {
        int m, n, k;
        int byte_k;  // Its depth for int8 matrices with int32 sums: a multiple of 16, or zero.
    } matrix;
    bool byte_dots;  // One instruction gives the dot product of two words of signed bytes.

    bool float16;         // Shaders may use the 16-bit float type.
    bool round_to_even;   // ...and may ask that narrowing rounds to nearest even.
    bool unified_memory;  // Kernels reach mapped buffers as fast as any others.
    // A buffer that a dispatch writes may not be bound to it read-only, not even another range.
    bool exclusive_writes;
    bool whole_dispatches;  // The back end does not cut a long dispatch into slices.
    bool timestamps;
    // The driver runs on the CPU. It takes far longer to compile unrolled code than it ever saves.
    bool software;

    int cores;  // Multiprocessors or compute units; an estimate where the driver does not tell.
    // A pessimistic rate in floating-point operations a second, for keeping submissions short.
    double slowest_flops;
} pum_caps;
