// Where a list of commands needs barriers, and of what kind, as its byte ranges tell.
#pragma once

#include "base/arena.h"
#include "gpu/gpu.h"

typedef enum pum_use {
    PUM_USE_KERNEL_READ = 1 << 0,
    PUM_USE_KERNEL_WRITE = 1 << 1,  // A writable binding, which may be read too.
    PUM_USE_COPY_READ = 1 << 2,
    PUM_USE_COPY_WRITE = 1 << 3,
    PUM_USE_HOST = 1 << 4,
    PUM_USE_UNIFORM_READ = 1 << 5,
} pum_use;

#define PUM_USE_WRITES (PUM_USE_KERNEL_WRITE | PUM_USE_COPY_WRITE)

typedef struct pum_access {
    int command;
    pum_use use;
    pum_gpu_range range;
} pum_access;

// Two sets of pum_use: the later uses wait for the earlier ones. Zeros stand for no barrier.
typedef struct pum_barrier {
    unsigned earlier, later;
} pum_barrier;

// `accesses` are in the order of their commands. Returns the barrier before each command, and one
// more that hands mapped memory back to the host; NULL if memory has run out. With `serial`, no two
// commands overlap.
pum_barrier *pum_place_barriers(pum_arena *arena, const pum_access *accesses, size_t access_count,
                                int command_count, bool serial);
