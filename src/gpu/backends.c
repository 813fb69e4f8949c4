// The back ends, by the names that choose them.
#include "base/numbers.h"
#include "gpu/gpu.h"

#include <string.h>

#define MOST_INDEX 9999

// In the order of preference.
static const struct {
    const char *name;
    pum_status (*list)(pum_device_fn visit, void *user, pum_error *error);
    pum_status (*open)(const pum_gpu_options *options, pum_error *error, pum_gpu **out);
} backends[] = {
#ifndef __wasm__
    {"vulkan", pum_vulkan_list, pum_vulkan_open},
#endif
    {"webgpu", pum_webgpu_list, pum_webgpu_open},
};

// If all fail, the first one's reason is the one to tell.
pum_status pum_gpu_list_all(pum_device_fn visit, void *user, pum_error *error)
{
    pum_status status = backends[0].list(visit, user, error);
    for (size_t i = 1; i < PUM_COUNT_OF(backends); i++)
        if (backends[i].list(visit, user, NULL) == PUM_OK)
            status = PUM_OK;
    return status;
}

static pum_status open_best(const pum_gpu_options *options, pum_error *error, pum_gpu **out)
{
    pum_status status = backends[0].open(options, error, out);
    for (size_t i = 1; i < PUM_COUNT_OF(backends) && status == PUM_NO_DEVICE; i++)
        if (backends[i].open(options, NULL, out) == PUM_OK)
            status = PUM_OK;
    return status;
}

// Reads "PREFIX", which gives -1, or "PREFIX:N".
static bool parse_name(const char *name, const char *prefix, int *index)
{
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    const char *rest = name + strlen(prefix);
    *index = -1;
    if (*rest != ':')
        return *rest == '\0';
    for (*index = 0; *++rest >= '0' && *rest <= '9' && *index <= MOST_INDEX;)
        *index = *index * 10 + (*rest - '0');
    return *rest == '\0' && rest[-1] != ':';
}

pum_status pum_gpu_open(const char *name, const pum_gpu_options *options, pum_error *error,
                        pum_gpu **out)
{
    if (strcmp(name, "auto") == 0)
        return open_best(options, error, out);
    pum_gpu_options wanted = *options;
    for (size_t i = 0; i < PUM_COUNT_OF(backends); i++)
        if (parse_name(name, backends[i].name, &wanted.index))
            return backends[i].open(&wanted, error, out);
    return pum_fail(
        error, PUM_BAD_ARGUMENT,
        "there is no device \"%s\"; use auto, cpu, vulkan or vulkan:N, webgpu or webgpu:N", name);
}
