// One thread leads a pool through the kernels of a set that have no pipeline yet, the largest
// first, so that no long one is left for the end.
#include "gpu/pipelines.h"

#include "base/arena.h"
#include "base/numbers.h"

#include <stdatomic.h>
#include <stdlib.h>

struct pum_pipeline {
    // Under the compiler's lock.
    pum_pipeline *next;
    int references;
    bool kept;
    pum_hash hash;

    // Whoever needs the pipeline first builds it, and the others wait at this lock.
    pum_mutex *build_lock;
    _Atomic(void *) program;
};

typedef struct member {
    const pum_ir *kernel;
    pum_pipeline *pipeline;
} member;

struct pum_gpu_pipelines {
    pum_compiler *compiler;
    pum_blobs *blobs;
    pum_arena arena;
    member *members;
    int member_count;
    int distinct;
    member *jobs;  // The distinct members that needed building at the start.
    pum_gpu_build *builds;
    int job_count;
    pum_period span;

    pum_thread *leader;
    atomic_int compiled;
    atomic_bool stopped;  // By the first failure, which then owns `error`, or by destruction.
    atomic_bool done;
    bool sound;  // The driver has accepted all of it.
    pum_error error;
    const pum_ir *failed;
};

// The device's pipelines --------------------------------------------------------------------------

static pum_pipeline *find_or_add(pum_compiler *compiler, pum_hash hash)
{
    for (pum_pipeline *known = compiler->pipelines; known; known = known->next)
        if (pum_hash_equal(known->hash, hash))
            return known;

    pum_pipeline *fresh = calloc(1, sizeof *fresh);
    if (!fresh || !(fresh->build_lock = pum_mutex_create())) {
        free(fresh);
        return NULL;
    }
    fresh->hash = hash;
    fresh->next = compiler->pipelines;
    compiler->pipelines = fresh;
    return fresh;
}

static pum_pipeline *acquire(pum_compiler *compiler, pum_hash hash)
{
    pum_mutex_lock(compiler->lock);
    pum_pipeline *pipeline = find_or_add(compiler, hash);
    if (pipeline)
        pipeline->references++;
    pum_mutex_unlock(compiler->lock);
    return pipeline;
}

static void release(pum_compiler *compiler, pum_pipeline *pipeline)
{
    pum_mutex_lock(compiler->lock);
    bool last = --pipeline->references == 0;
    if (last) {
        pum_pipeline **link = &compiler->pipelines;
        while (*link != pipeline)
            link = &(*link)->next;
        *link = pipeline->next;
    }
    pum_mutex_unlock(compiler->lock);
    if (!last)
        return;
    if (pipeline->program)
        compiler->api->destroy(compiler->gpu, pipeline->program);
    pum_mutex_destroy(pipeline->build_lock);
    free(pipeline);
}

static void keep(pum_compiler *compiler, pum_pipeline *pipeline)
{
    pum_pipeline *displaced = NULL;
    pum_mutex_lock(compiler->lock);
    if (!pipeline->kept) {
        displaced = compiler->kept[compiler->oldest_kept];
        if (displaced)
            displaced->kept = false;
        pipeline->kept = true;
        pipeline->references++;
        compiler->kept[compiler->oldest_kept] = pipeline;
        compiler->oldest_kept = (compiler->oldest_kept + 1) % PUM_KEPT_PIPELINES;
    }
    pum_mutex_unlock(compiler->lock);
    if (displaced)
        release(compiler, displaced);
}

void pum_compiler_forget(pum_compiler *compiler)
{
    for (int i = 0; i < PUM_KEPT_PIPELINES; i++) {
        pum_pipeline *pipeline = compiler->kept[i];
        compiler->kept[i] = NULL;
        if (pipeline) {
            pipeline->kept = false;
            release(compiler, pipeline);
        }
    }
}

// Building ----------------------------------------------------------------------------------------

// Only building a pipeline gives what blobs collect, so for them one that exists is built again.
static bool needs_building(const pum_gpu_pipelines *set, const pum_pipeline *pipeline)
{
    return !pipeline->program || pum_blobs_collects(set->blobs);
}

static void build(void *context, int64_t index, int worker)
{
    pum_gpu_pipelines *set = context;
    const pum_compiler *compiler = set->compiler;
    const member *job = &set->jobs[index];
    double start_ms = pum_clock_ms();
    pum_mutex_lock(job->pipeline->build_lock);
    if (!set->stopped && needs_building(set, job->pipeline)) {
        pum_error error;
        bool compiled = false;
        void *program = NULL;
        if (compiler->api->build(compiler->gpu, job->kernel, set->blobs, &error, &compiled,
                                 &program) != PUM_OK) {
            if (!atomic_exchange(&set->stopped, true)) {
                set->error = error;
                set->failed = job->kernel;
            }
        } else if (job->pipeline->program) {
            compiler->api->destroy(compiler->gpu, program);
        } else {
            job->pipeline->program = program;
        }
        set->compiled += compiled;
    }
    pum_mutex_unlock(job->pipeline->build_lock);
    set->builds[index] = (pum_gpu_build){job->kernel, worker, pum_period_since(start_ms)};
}

static int largest_first(const void *a, const void *b)
{
    return pum_ir_get_info(((const member *)b)->kernel)->instructions -
           pum_ir_get_info(((const member *)a)->kernel)->instructions;
}

static void lead(void *context)
{
    pum_gpu_pipelines *set = context;
    double start_ms = pum_clock_ms();
    qsort(set->jobs, (size_t)set->job_count, sizeof *set->jobs, largest_first);
    pum_pool *pool = pum_pool_create((int)pum_min(set->compiler->threads, set->job_count));
    pum_pool_run(pool, set->job_count, build, set);
    pum_pool_destroy(pool);
    set->span = pum_period_since(start_ms);
    set->done = true;
}

// Sets --------------------------------------------------------------------------------------------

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

static pum_status add_member(pum_gpu_pipelines *set, const pum_ir *kernel, pum_error *error)
{
    const pum_ir_info *info = pum_ir_get_info(kernel);
    PUM_TRY(check_limits(&set->compiler->gpu->caps, info, error));
    member fresh = {kernel, acquire(set->compiler, info->hash)};
    if (!fresh.pipeline)
        return pum_out_of_memory(error);

    bool seen = false;
    for (int i = 0; i < set->member_count && !seen; i++)
        seen = set->members[i].pipeline == fresh.pipeline;
    set->members[set->member_count++] = fresh;
    set->distinct += !seen;
    if (!seen && needs_building(set, fresh.pipeline))
        set->jobs[set->job_count++] = fresh;
    return PUM_OK;
}

static pum_status start(pum_gpu_pipelines *set, const pum_ir *const *kernels, int count,
                        pum_error *error)
{
    set->members = PUM_NEW(&set->arena, member, count);
    set->jobs = PUM_NEW(&set->arena, member, count);
    set->builds = PUM_NEW(&set->arena, pum_gpu_build, count);
    if (!set->members || !set->jobs || !set->builds)
        return pum_out_of_memory(error);
    for (int i = 0; i < count; i++)
        PUM_TRY(add_member(set, kernels[i], error));

    set->leader = set->job_count ? pum_thread_start(lead, set) : NULL;
    if (!set->leader)
        lead(set);
    return PUM_OK;
}

pum_status pum_compile_pipelines(pum_compiler *compiler, const pum_ir *const *kernels, int count,
                                 pum_blobs *blobs, pum_error *error, pum_gpu_pipelines **out)
{
    *out = NULL;
    pum_gpu_pipelines *set = calloc(1, sizeof *set);
    if (!set)
        return pum_out_of_memory(error);
    set->compiler = compiler;
    set->blobs = blobs;
    pum_status status = start(set, kernels, count, error);
    if (status == PUM_OK)
        *out = set;
    else
        pum_destroy_pipelines(set);
    return status;
}

pum_status pum_poll_pipelines(pum_gpu_pipelines *set, bool wait, pum_error *error,
                              pum_gpu_compile_report *report)
{
    if (!wait && !set->done)
        return PUM_PENDING;
    pum_thread_join(set->leader);
    set->leader = NULL;
    const pum_ir *last = set->failed;
    pum_status status =
        set->stopped ? pum_fail(error, set->error.status, "%s", set->error.message) : PUM_OK;
    const pum_compiler *compiler = set->compiler;
    for (int i = 0; i < set->member_count && status == PUM_OK; i++) {
        last = set->members[i].kernel;
        status = compiler->api->poll(compiler->gpu, set->members[i].pipeline->program, wait, error);
    }
    if (report && status != PUM_OK && status != PUM_PENDING)
        report->refused = last;
    PUM_TRY(status);
    set->sound = true;
    if (report)
        *report = (pum_gpu_compile_report){set->distinct, set->compiled, set->span, set->builds,
                                           set->job_count};
    return PUM_OK;
}

void pum_destroy_pipelines(pum_gpu_pipelines *set)
{
    if (!set)
        return;
    set->stopped = true;
    pum_thread_join(set->leader);
    for (int i = 0; i < set->member_count; i++) {
        if (set->sound)
            keep(set->compiler, set->members[i].pipeline);
        release(set->compiler, set->members[i].pipeline);
    }
    pum_arena_release(&set->arena);
    free(set);
}

pum_status pum_find_kernel(const pum_gpu_list_desc *desc, const pum_gpu_command *command,
                           pum_error *error, pum_built_kernel *out)
{
    const pum_gpu_pipelines *set = command->pipelines ? command->pipelines : desc->pipelines;
    int index = command->kernel;
    if (!set || index < 0 || index >= set->member_count || !set->members[index].pipeline->program)
        return pum_fail(error, PUM_BAD_ARGUMENT, "kernel %d is not compiled", index);
    const member *found = &set->members[index];
    *out = (pum_built_kernel){pum_ir_get_info(found->kernel), found->pipeline->program};
    return PUM_OK;
}
