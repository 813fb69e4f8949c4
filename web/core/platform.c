// The operating system of src/base, as far as a page has one: a clock, one thread, and for files
// the bytes that JavaScript has put into the module's memory. There is no Vulkan.
#include "host.h"

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/thread.h"
#include "gpu/gpu.h"

WEB_IMPORT(host, now) double host_now(void);
// NULL if there is no such file.
WEB_IMPORT(host, findFile) const uint8_t *host_find_file(const char *path, size_t *size);

double pum_clock_ms(void)
{
    return host_now();
}

// Files -------------------------------------------------------------------------------------------

pum_status pum_file_map(const char *path, pum_error *error, pum_bytes *out)
{
    *out = (pum_bytes){0};
    const uint8_t *data = host_find_file(path, &out->size);
    if (!data)
        return pum_fail(error, PUM_IO_ERROR, "there is no file %s", path);
    out->data = out->size ? data : NULL;
    return PUM_OK;
}

void pum_file_unmap(pum_bytes *bytes)
{
    *bytes = (pum_bytes){0};
}

void pum_file_evict(pum_bytes bytes)
{
    (void)bytes;
}

bool pum_file_exists(const char *path)
{
    size_t size;
    return host_find_file(path, &size) != NULL;
}

// A page writes no compiled files, so no signature is its own.
const char pum_source_digest[] = "web";

pum_status pum_environment_get(pum_arena *arena, const char *name, pum_error *error,
                               const char **out)
{
    (void)arena, (void)name, (void)error;
    *out = NULL;
    return PUM_OK;
}

// Browsers keep compiled shaders themselves.
const char *pum_user_cache_folder(pum_arena *arena)
{
    (void)arena;
    return NULL;
}

uint64_t pum_physical_memory_bytes(void)
{
    return 0;
}

// Threads -----------------------------------------------------------------------------------------

// Locks have nothing to keep out, and nothing is ever waited for.
static max_align_t placeholder;

int pum_core_count(void)
{
    return 1;
}

pum_mutex *pum_mutex_create(void)
{
    return (pum_mutex *)&placeholder;
}

void pum_mutex_destroy(pum_mutex *mutex)
{
    (void)mutex;
}

void pum_mutex_lock(pum_mutex *mutex)
{
    (void)mutex;
}

void pum_mutex_unlock(pum_mutex *mutex)
{
    (void)mutex;
}

pum_condition *pum_condition_create(void)
{
    return (pum_condition *)&placeholder;
}

void pum_condition_destroy(pum_condition *condition)
{
    (void)condition;
}

void pum_condition_wait(pum_condition *condition, pum_mutex *mutex)
{
    (void)condition;
    (void)mutex;
}

void pum_condition_wake_all(pum_condition *condition)
{
    (void)condition;
}

void pum_relax(void)
{
}

pum_thread *pum_thread_start(void (*function)(void *context), void *context)
{
    (void)function;
    (void)context;
    return NULL;
}

void pum_thread_join(pum_thread *thread)
{
    (void)thread;
}

// Vulkan ------------------------------------------------------------------------------------------

pum_status pum_vulkan_list(pum_device_fn visit, void *user, pum_error *error)
{
    (void)visit;
    (void)user;
    return pum_fail(error, PUM_NO_DEVICE, "WebAssembly has no Vulkan");
}

pum_status pum_vulkan_open(const pum_gpu_options *options, pum_error *error, pum_gpu **out)
{
    (void)options;
    *out = NULL;
    return pum_vulkan_list(NULL, NULL, error);
}
