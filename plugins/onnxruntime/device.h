// ONNX Runtime, loaded, with the provider that the options choose.
#pragma once

#include "abi.h"
#include "memory.h"

#include <pumice/plugin.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        pum_status status_ = (call);                                                               \
        if (status_ != PUM_OK)                                                                     \
            return status_;                                                                        \
    } while (0)

typedef struct settings {
    const char **keys, **values;
    size_t count;
} settings;

struct pum_plugin_device {
    const pum_plugin_host *host;
    arena memory;
    void *library, *backend_library;
    const char *version;
    bool has_providers;  // It has the functions of ORT_PROVIDERS_VERSION.
    ort_api ort;
    ort_env *env;
    ort_memory_info *host_memory;
    ort_allocator *allocator;

    const char *runtime_path, *provider, *provider_path, *backend, *dump;  // NULL unless given.
    settings provider_settings, session_settings;
    bool on_cpu;
    bool compiles;                         // The provider makes context binaries.
    const ort_ep_device *provider_device;  // If it came from a library of its own.
};

pum_status open_device(const pum_plugin_host *host, pum_plugin_identity *identity, pum_error *error,
                       pum_plugin_device **out);
void close_device(pum_plugin_device *device);

// Session options with the provider and the user's settings. Release them even after a failure.
pum_status create_options(pum_plugin_device *device, pum_error *error, ort_options **out);

pum_status fail(pum_error *error, pum_status status, const char *format, ...) PRINTF(3, 4);
pum_status out_of_memory(pum_error *error);
// Takes over `status`, and words it if it is a failure.
pum_status check(const pum_plugin_device *device, ort_status *status, pum_error *error);
