// Listing, choosing and opening devices, and what they say of themselves.

#include "api/objects.h"
#include "base/numbers.h"
#include "gpu/estimates.h"

#include <stdlib.h>
#include <string.h>

#define MOST_THREADS 256

static const pum_device_info cpu_info = {
    .id = "cpu",
    .name = "CPU",
    .driver = "Pumice " PUM_VERSION,
    .kind = PUM_DEVICE_CPU,
};

pum_status pum_device_list(pum_device_fn visit, void *user, pum_error *error)
{
    PUM_REQUIRE(visit, error);
    pum_status status = pum_gpu_list_all(visit, user, error);
    visit(user, &cpu_info);
    return status;
}

static pum_status open_gpu(pum_engine *engine, pum_borrow_fn borrow, const void *theirs,
                           const pum_device_options *options, pum_error *error)
{
    const char *given = engine->accelerator ? engine->accelerator->rest : options->device;
    const char *name = borrow ? "vulkan" : given ? given : "auto";
    if (strcmp(name, "cpu") == 0)
        return PUM_OK;
    pum_gpu_options wanted = {
        .index = -1,
        .real_only = strcmp(name, "auto") == 0,
        .mask = options->mask,
        .threads = pum_pool_size(engine->pool),
        .logger = engine->logger,
        .memory_limit = options->memory_limit,
    };

    pum_arena arena = {0};
    wanted.cache = options->cache ? options->cache : pum_user_cache_folder(&arena);
    if (wanted.cache && strcmp(wanted.cache, "off") == 0)
        wanted.cache = NULL;
    pum_error cause;
    pum_status status = borrow ? borrow(theirs, &wanted, &cause, &engine->gpu)
                               : pum_gpu_open(name, &wanted, &cause, &engine->gpu);
    pum_arena_release(&arena);

    if (wanted.real_only && (status == PUM_NO_DEVICE || status == PUM_DEVICE_ERROR)) {
        pum_log(&engine->logger, engine->accelerator ? PUM_LOG_INFO : PUM_LOG_WARNING,
                "no usable GPU, so running on the CPU: %s", cause.message);
        return PUM_OK;
    }
    return status == PUM_OK ? PUM_OK : pum_fail(error, status, "%s", cause.message);
}

static pum_status open_device(pum_device *device, pum_borrow_fn borrow, const void *theirs,
                              const pum_device_options *options, pum_error *error)
{
    pum_engine *engine = &device->engine;
    engine->logger = (pum_logger){options->log, options->log_user};
    int threads = options->threads > 0 ? options->threads : pum_core_count();
    engine->pool = pum_pool_create((int)pum_min(threads, MOST_THREADS));
    if (!engine->pool)
        return pum_out_of_memory(error);
    if (PUM_HAS_PLUGINS && !borrow && pum_names_a_plugin(options->device))
        PUM_TRY(pum_accelerator_open(options->device,
                                     (int)pum_clamp(options->threads, 0, MOST_THREADS),
                                     engine->logger, error, &engine->accelerator));
    PUM_TRY(open_gpu(engine, borrow, theirs, options, error));

    device->info = engine->accelerator ? engine->accelerator->info
                   : engine->gpu       ? engine->gpu->info
                                       : cpu_info;
    device->plugin_signature = engine->accelerator ? engine->accelerator->signature : NULL;
    device->cpu_budget.limit = options->memory_limit;
    engine->cpu_budget = engine->gpu ? NULL : &device->cpu_budget;
    if (!engine->gpu)
        return PUM_OK;
    engine->weights = pum_weights_create(engine->gpu, engine->pool);
    return engine->weights ? PUM_OK : pum_out_of_memory(error);
}

pum_status pum_device_open_with(pum_borrow_fn borrow, const void *theirs,
                                const pum_device_options *options, pum_error *error,
                                pum_device **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    pum_device_options own;
    PUM_TRY(pum_read_options(options, "pum_device_options", sizeof own, error, &own));
    pum_device *device = calloc(1, sizeof *device);
    if (!device)
        return pum_out_of_memory(error);
    atomic_init(&device->references, 1);

    double start = pum_clock_ms();
    pum_status status = open_device(device, borrow, theirs, &own, error);
    device->opening = pum_period_since(start);
    if (status == PUM_OK)
        *out = device;
    else
        pum_device_release(device);
    return status;
}

pum_status pum_device_open(const pum_device_options *options, pum_error *error, pum_device **out)
{
    return pum_device_open_with(NULL, NULL, options, error, out);
}

void pum_device_release(pum_device *device)
{
    if (!device || atomic_fetch_sub(&device->references, 1) > 1)
        return;
    if (PUM_HAS_PLUGINS)
        pum_accelerator_close(device->engine.accelerator);
    pum_weights_destroy(device->engine.weights);
    if (device->engine.gpu)
        device->engine.gpu->api->close(device->engine.gpu);
    pum_pool_destroy(device->engine.pool);
    free(device);
}

const pum_device_info *pum_device_get_info(const pum_device *device)
{
    return device ? &device->info : NULL;
}

// Where nothing tells, it is a guess. That serves for choosing a size, and refuses nothing.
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
