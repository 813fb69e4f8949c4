// How much more a device can take: what its limit leaves, and what its driver says.
#include "base/numbers.h"
#include "gpu/gpu.h"

#define MOST_STAGING_BYTES (16 << 20)  // That an upload holds while it lasts.

uint64_t pum_gpu_room(pum_gpu *gpu)
{
    uint64_t allowed = pum_budget_left(&gpu->budget);
    uint64_t there = gpu->api->free_memory ? gpu->api->free_memory(gpu) : PUM_UNBOUNDED;
    return allowed < there ? allowed : there;
}

pum_status pum_gpu_check_room(pum_gpu *gpu, const char *what, int64_t bytes, pum_error *error)
{
    uint64_t room = pum_gpu_room(gpu);
    if ((uint64_t)bytes <= room)
        return PUM_OK;
    return pum_budget_refuse(&gpu->budget, what, (uint64_t)bytes, room, error);
}

pum_status pum_gpu_check_upload_room(pum_gpu *gpu, int64_t weights, int64_t besides,
                                     pum_error *error)
{
    int64_t staging = gpu->caps.unified_memory ? 0 : pum_min(weights, MOST_STAGING_BYTES);
    return pum_gpu_check_room(gpu, "the plan", weights + pum_max(staging, besides), error);
}
