// How much memory a device has left. Where nothing tells, the answer is a guess; that serves for
// choosing a size, and nothing is refused because of it.

#include "api/objects.h"
#include "gpu/estimates.h"

uint64_t pum_device_get_free_memory(const pum_device *device)
{
    if (!device)
        return 0;
    pum_gpu *gpu = device->engine.gpu;
    const pum_budget *budget = gpu ? &gpu->budget : &device->cpu_budget;
    uint64_t room = gpu ? pum_gpu_room(gpu) : pum_budget_left(budget);
    if (room != PUM_UNBOUNDED)
        return room;
    uint64_t guess =
        gpu ? pum_estimate_for(gpu->info.kind).memory_bytes : pum_host_memory_bytes() / 2;
    return pum_bytes_left(guess, budget->used);
}
