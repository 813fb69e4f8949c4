// A list of commands. WebGPU can submit a command buffer only once, so what is recorded here is all
// that it takes to encode one: the bind groups, and the ranges that cross between host and device.
#pragma once

#include "base/arena.h"
#include "gpu/webgpu/device.h"

typedef struct pum_wg_list {
    pum_wg_device *device;
    pum_arena arena;
    pum_wg_command *commands;  // The caller's, and then the copies into `results`.
    int command_count;
    pum_wg_object **objects;  // That the list has made, `results` among them.
    int object_count;

    pum_gpu_range *uploads;  // Ranges of mapped buffers, which are written before each run.
    int upload_count;
    pum_wg_object *results;  // Readable. Its arrival is also the sign that a run has finished.
    pum_wg_piece *pieces;
    int piece_count;

    // For each of the caller's commands, the number of its dispatch among those that are timed,
    // or of the last before it; negative if its end is not to be timed.
    int *stamps;
    int caller_count;
    bool timed;
    uint64_t *ticks;  // Two for each dispatch.

    pum_wg_object *next_run;  // A command buffer that was encoded while the GPU was busy.
    bool has_run, running;
} pum_wg_list;

static inline pum_wg_list *pum_wg_list_of(pum_gpu_list *list)
{
    return (pum_wg_list *)list;
}
