// Compiles a set of kernels in the background. One thread leads a pool through two loops over the
// distinct kernels: the first emits SPIR-V, and the second hands it to the driver, the largest
// first, so that no long one is left for the end.
#include "base/numbers.h"
#include "gpu/vulkan/pipeline.h"

#include <stdlib.h>

typedef struct job {
    const pum_ir *ir;
    pum_vk_pipeline *pipeline;
    pum_arena arena;
    pum_spirv code;
} job;

struct pum_gpu_pipelines {
    pum_vk_device *device;
    pum_arena arena;
    pum_vk_kernel *kernels;
    int kernel_count;
    int distinct;
    job *jobs;  // The distinct kernels that were not ready at the start.
    pum_gpu_build *builds;
    int job_count;
    pum_period span;

    pum_thread *leader;
    atomic_int compiled;
    atomic_bool stopped;  // By the first failure, which then owns `error`, or by destruction.
    atomic_bool done;
    pum_error error;
};

static void fail(pum_gpu_pipelines *set, const pum_error *error)
{
    if (!atomic_exchange(&set->stopped, true))
        set->error = *error;
}

static void emit(void *context, int64_t index, int worker)
{
    (void)worker;
    pum_gpu_pipelines *set = context;
    job *self = &set->jobs[index];
    pum_error error;
    if (!set->stopped && pum_ir_emit_spirv(self->ir, &self->arena, &error, &self->code) != PUM_OK)
        fail(set, &error);
}

static void build(void *context, int64_t index, int worker)
{
    pum_gpu_pipelines *set = context;
    job *self = &set->jobs[index];
    double start_ms = pum_clock_ms();
    pum_error error;
    bool compiled = false;
    if (!set->stopped &&
        pum_vk_pipeline_build(set->device, self->pipeline, pum_ir_get_info(self->ir), self->code,
                              &error, &compiled) != PUM_OK)
        fail(set, &error);
    set->compiled += compiled;
    set->builds[index] = (pum_gpu_build){self->ir, worker, pum_period_since(start_ms)};
    pum_arena_release(&self->arena);
}

static int largest_first(const void *a, const void *b)
{
    size_t first = ((const job *)a)->code.count, second = ((const job *)b)->code.count;
    return (first < second) - (first > second);
}

static void lead(void *context)
{
    pum_gpu_pipelines *set = context;
    double start_ms = pum_clock_ms();
    pum_pool *pool = pum_pool_create((int)pum_min(set->device->compile_threads, set->job_count));
    pum_pool_run(pool, set->job_count, emit, set);
    qsort(set->jobs, (size_t)set->job_count, sizeof *set->jobs, largest_first);
    pum_pool_run(pool, set->job_count, build, set);
    pum_pool_destroy(pool);
    set->span = pum_period_since(start_ms);
    set->done = true;
}

// A driver need not notice these, and cannot where the limit is a mask's.
static pum_status check_limits(const pum_caps *caps, const pum_ir_info *kernel, pum_error *error)
{
    const uint32_t *grid = kernel->grid;
    const struct {
        const char *what;
        int64_t needed, limit;
    } needs[] = {
        {"threads", kernel->threads, caps->max_threads},
        {"bytes of shared memory", kernel->shared_bytes, caps->max_shared_bytes},
        {"bindings", kernel->binding_count, caps->max_bindings},
        {"workgroups in a row", pum_max(pum_max(grid[0], grid[1]), grid[2]), caps->max_groups},
        {"threads in a subgroup", kernel->subgroups ? 2 : 0, caps->subgroup_size},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(needs); i++)
        if (needs[i].needed > needs[i].limit)
            return pum_fail(error, PUM_UNSUPPORTED, "a kernel needs %lld %s; the device has %lld",
                            (long long)needs[i].needed, needs[i].what, (long long)needs[i].limit);
    return PUM_OK;
}

static pum_status add_kernel(pum_gpu_pipelines *set, const pum_ir *ir, pum_error *error)
{
    const pum_ir_info *info = pum_ir_get_info(ir);
    PUM_TRY(check_limits(&set->device->gpu.caps, info, error));
    pum_vk_pipeline *pipeline = pum_vk_pipeline_acquire(set->device, info);
    if (!pipeline)
        return pum_out_of_memory(error);

    bool seen = false;
    for (int i = 0; i < set->kernel_count && !seen; i++)
        seen = set->kernels[i].pipeline == pipeline;
    set->kernels[set->kernel_count++] = (pum_vk_kernel){info, pipeline};
    set->distinct += !seen;
    if (!seen && !pipeline->ready)
        set->jobs[set->job_count++] = (job){.ir = ir, .pipeline = pipeline};
    return PUM_OK;
}

static pum_status start(pum_gpu_pipelines *set, const pum_ir *const *kernels, int count,
                        pum_error *error)
{
    set->kernels = PUM_NEW(&set->arena, pum_vk_kernel, count);
    set->jobs = PUM_NEW(&set->arena, job, count);
    set->builds = PUM_NEW(&set->arena, pum_gpu_build, count);
    if (!set->kernels || !set->jobs || !set->builds)
        return pum_out_of_memory(error);
    for (int i = 0; i < count; i++)
        PUM_TRY(add_kernel(set, kernels[i], error));

    set->leader = set->job_count ? pum_thread_start(lead, set) : NULL;
    if (!set->leader)
        lead(set);
    return PUM_OK;
}

pum_status pum_vk_compile(pum_gpu *gpu, const pum_ir *const *kernels, int count, pum_error *error,
                          pum_gpu_pipelines **out)
{
    *out = NULL;
    PUM_TRY(pum_vk_check_alive(pum_vk_device_of(gpu), error));
    pum_gpu_pipelines *set = calloc(1, sizeof *set);
    if (!set)
        return pum_out_of_memory(error);
    set->device = pum_vk_device_of(gpu);
    pum_status status = start(set, kernels, count, error);
    if (status == PUM_OK)
        *out = set;
    else
        pum_vk_destroy_pipelines(set);
    return status;
}

pum_status pum_vk_poll_pipelines(pum_gpu_pipelines *set, bool wait, pum_error *error,
                                 pum_gpu_compile_report *report)
{
    PUM_TRY(pum_vk_check_alive(set->device, error));
    if (!wait && !set->done)
        return PUM_PENDING;
    pum_thread_join(set->leader);
    set->leader = NULL;
    if (set->stopped)
        return pum_fail(error, set->error.status, "%s", set->error.message);
    if (report)
        *report = (pum_gpu_compile_report){set->distinct, set->compiled, set->span, set->builds,
                                           set->job_count};
    return PUM_OK;
}

void pum_vk_destroy_pipelines(pum_gpu_pipelines *set)
{
    if (!set)
        return;
    set->stopped = true;
    pum_thread_join(set->leader);
    for (int i = 0; i < set->kernel_count; i++)
        pum_vk_pipeline_release(set->device, set->kernels[i].pipeline);
    pum_arena_release(&set->arena);
    free(set);
}

const pum_vk_kernel *pum_vk_find_kernel(const pum_gpu_pipelines *set, int index)
{
    bool found = set && index >= 0 && index < set->kernel_count;
    return found && set->kernels[index].pipeline->ready ? &set->kernels[index] : NULL;
}
