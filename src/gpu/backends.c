// The back ends, by the names that choose them.
#include "base/numbers.h"
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

#define MOST_INDEX_DIGITS 2  // A longer number is part of a name, as in vulkan:4090.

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

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool pum_gpu_is_named(const char *name, const char *part)
{
    for (; *name; name++) {
        size_t same = 0;
        while (part[same] && lower(name[same]) == lower(part[same]))
            same++;
        if (!part[same])
            return true;
    }
    return false;
}

void pum_gpu_refuse_choice(const char *backend, const pum_gpu_options *options, pum_error *error)
{
    if (options->name)
        pum_error_set(error, PUM_NO_DEVICE, "no %s device has \"%s\" in its name; use", backend,
                      options->name);
    else
        pum_error_set(error, PUM_NO_DEVICE, "there is no device %s:%d; use", backend,
                      (int)pum_max(options->index, 0));
}

// Reads "PREFIX", "PREFIX:N" or "PREFIX:NAME".
static bool parse_choice(const char *text, const char *prefix, pum_gpu_options *out)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return false;
    const char *rest = text + strlen(prefix);
    out->index = -1;
    if (rest[0] != ':' || !rest[1])
        return !rest[0];
    size_t digits = strspn(++rest, "0123456789");
    if (rest[digits] || digits > MOST_INDEX_DIGITS)
        out->name = rest;
    else
        out->index = (int)strtol(rest, NULL, 10);
    return true;
}

pum_status pum_gpu_open(const char *name, const pum_gpu_options *options, pum_error *error,
                        pum_gpu **out)
{
    if (strcmp(name, "auto") == 0)
        return open_best(options, error, out);
    pum_gpu_options wanted = *options;
    for (size_t i = 0; i < PUM_COUNT_OF(backends); i++)
        if (parse_choice(name, backends[i].name, &wanted))
            return backends[i].open(&wanted, error, out);
    return pum_fail(error, PUM_BAD_ARGUMENT,
                    "there is no device \"%s\"; use auto, cpu, vulkan, vulkan:N or vulkan:NAME, or "
                    "the same with webgpu",
                    name);
}
