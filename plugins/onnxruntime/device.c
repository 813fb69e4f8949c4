#include "device.h"

#include "search.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define QNN_LIBRARY "onnxruntime_qnn/libonnxruntime_providers_qnn.so"

pum_status fail(pum_error *error, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

pum_status out_of_memory(pum_error *error)
{
    return fail(error, PUM_NO_MEMORY, "out of host memory");
}

pum_status check(const pum_plugin_device *device, ort_status *status, pum_error *error)
{
    if (!status)
        return PUM_OK;
    fail(error, PUM_DEVICE_ERROR, "%s", device->ort.GetErrorMessage(status));
    device->ort.ReleaseStatus(status);
    return PUM_DEVICE_ERROR;
}

// Options -----------------------------------------------------------------------------------------

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void add_setting(settings *list, const char *key, const char *value)
{
    list->keys[list->count] = key;
    list->values[list->count++] = value;
}

static pum_status read_option(pum_plugin_device *d, pum_plugin_option option, pum_error *error)
{
    const struct {
        const char *key, **value;
    } own[] = {
        {"provider", &d->provider},
        {"backend", &d->backend},
        {"library", &d->runtime_path},
        {"provider_library", &d->provider_path},
        {"dump", &d->dump},
    };
    for (int i = 0; i < COUNT_OF(own); i++) {
        if (strcmp(option.key, own[i].key) == 0) {
            *own[i].value = option.value;
            return *option.value
                       ? PUM_OK
                       : fail(error, PUM_BAD_ARGUMENT, "the option %s needs a value", option.key);
        }
    }
    if (starts_with(option.key, "provider."))
        add_setting(&d->provider_settings, option.key + strlen("provider."), option.value);
    else if (starts_with(option.key, "session.") || starts_with(option.key, "optimization."))
        add_setting(&d->session_settings, option.key, option.value);
    else if (!*option.value && !d->provider)
        d->provider = option.key;
    else
        return fail(error, PUM_BAD_ARGUMENT,
                    "there is no option \"%s\"; there are provider, backend, library, "
                    "provider_library, dump, provider.KEY, session.KEY and optimization.KEY, and "
                    "Pumice's own rest, ops and skip",
                    option.key);
    return PUM_OK;
}

static pum_status read_options(pum_plugin_device *d, pum_error *error)
{
    int64_t room = (int64_t)d->host->option_count + 1;
    settings *lists[] = {&d->provider_settings, &d->session_settings};
    for (int i = 0; i < COUNT_OF(lists); i++)
        *lists[i] =
            (settings){NEW(&d->memory, const char *, room), NEW(&d->memory, const char *, room)};
    if (d->memory.failed)
        return out_of_memory(error);
    for (size_t i = 0; i < d->host->option_count; i++)
        TRY(read_option(d, d->host->options[i], error));
    return PUM_OK;
}

// The library -------------------------------------------------------------------------------------

static void fill_in(void *member, const ort_function *table, int place)
{
    memcpy(member, &table[place], sizeof *table);
}

static pum_status load_functions(pum_plugin_device *d, const char *path, pum_error *error)
{
    const ort_base *(*get_base)(void);
    void *symbol = dlsym(d->library, "OrtGetApiBase");
    if (!symbol)
        return fail(error, PUM_NO_DEVICE, "%s is not ONNX Runtime: it has no OrtGetApiBase()",
                    path);
    memcpy(&get_base, &symbol, sizeof symbol);
    d->version = get_base()->get_version();
    long minor = starts_with(d->version, "1.") ? strtol(d->version + 2, NULL, 10) : INT32_MAX;
    d->has_providers = minor >= ORT_PROVIDERS_VERSION;
    uint32_t wanted = d->has_providers ? ORT_PROVIDERS_VERSION : ORT_OLDEST_VERSION;
    const ort_function *table = minor >= ORT_OLDEST_VERSION ? get_base()->get_table(wanted) : NULL;
    if (!table)
        return fail(error, PUM_NO_DEVICE, "%s is ONNX Runtime %s, and 1.%d or later is needed",
                    path, d->version, ORT_OLDEST_VERSION);

#define FILL_IN(place, result, name, parameters) fill_in(&d->ort.name, table, place);
    ORT_FUNCTIONS(FILL_IN)
    if (!d->has_providers)
        return PUM_OK;
    ORT_PROVIDER_FUNCTIONS(FILL_IN)
    table = d->ort.GetCompileApi();
    d->has_providers = table != NULL;  // A minimal build has none.
    if (table) {
        ORT_COMPILE_FUNCTIONS(FILL_IN)
    }
    return PUM_OK;
}

static pum_status load_runtime(pum_plugin_device *d, pum_error *error)
{
    // Official builds report to their maker from the moment they start, unless this is set.
    setenv("ORT_DISABLE_TELEMETRY", "1", false);

    const char *path = d->runtime_path, *named = getenv("PUMICE_ONNXRUNTIME");
    if (path && !strchr(path, '/'))
        return fail(error, PUM_BAD_ARGUMENT, "the option library must be a path, not \"%s\"", path);
    if (!path && named && *named && *(path = named) != '/')
        return fail(error, PUM_BAD_ARGUMENT,
                    "PUMICE_ONNXRUNTIME must be an absolute path, not \"%s\"", path);
    path = path ? path : find_runtime(&d->memory, d->host->path);
    if (!path)
        return fail(error, PUM_NO_DEVICE,
                    "ONNX Runtime's library was not found. Get it with `pip install onnxruntime` "
                    "for the Python on PATH, or name it with the option library=PATH or the "
                    "variable PUMICE_ONNXRUNTIME");
    // It is never unloaded, since its threads and destructors outlast its environment.
    d->library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!d->library)
        return fail(error, PUM_NO_DEVICE,
                    "cannot load ONNX Runtime's library: %s; `pip install onnxruntime` has one",
                    dlerror());
    return load_functions(d, path, error);
}

// `user` is a device, or NULL for the environment: there is one in a process, and it may outlast
// the device that made it.
static void pass_log_on(void *user, int severity, const char *category, const char *id,
                        const char *location, const char *message)
{
    (void)category, (void)id, (void)location;
    const pum_plugin_device *d = user;
    if (d)
        d->host->log(d->host->log_user, severity > ORT_LOG_WARNING ? PUM_LOG_WARNING : PUM_LOG_INFO,
                     message);
}

// Its threads are for partitions that take turns with other work, so they do not spin.
static pum_status create_environment(pum_plugin_device *d, pum_error *error)
{
    const ort_api *ort = &d->ort;
    ort_threading *threads;
    TRY(check(d, ort->CreateThreadingOptions(&threads), error));
    ort_status *status = ort->SetGlobalIntraOpNumThreads(threads, d->host->threads);
    status = status ? status : ort->SetGlobalInterOpNumThreads(threads, 1);
    status = status ? status : ort->SetGlobalSpinControl(threads, false);
    status = status ? status
                    : ort->CreateEnvWithCustomLoggerAndGlobalThreadPools(
                          pass_log_on, NULL, ORT_LOG_FATAL, "pumice", threads, &d->env);
    ort->ReleaseThreadingOptions(threads);
    TRY(check(d, status, error));
    const char *quiet = getenv("ORT_DISABLE_TELEMETRY");
    if (quiet && strcmp(quiet, "0") != 0)
        TRY(check(d, ort->DisableTelemetryEvents(d->env), error));
    TRY(check(d, ort->CreateCpuMemoryInfo(0, 0, &d->host_memory), error));
    return check(d, ort->GetAllocatorWithDefaultOptions(&d->allocator), error);
}

// The provider ------------------------------------------------------------------------------------

// Its devices are listed from the best. Their name is like "QNNExecutionProvider".
static pum_status find_provider_device(pum_plugin_device *d, pum_error *error)
{
    const ort_ep_device *const *devices;
    size_t count;
    TRY(check(d, d->ort.GetEpDevices(d->env, &devices, &count), error));
    for (size_t i = 0; i < count && !d->provider_device; i++)
        if (strncasecmp(d->ort.EpDevice_EpName(devices[i]), d->provider, strlen(d->provider)) == 0)
            d->provider_device = devices[i];
    return PUM_OK;
}

// Another device may have registered it, or be doing so now.
static pum_status register_provider(pum_plugin_device *d, const char *name, pum_error *error)
{
    if (!d->has_providers)
        return fail(error, PUM_NO_DEVICE,
                    "a provider in a library of its own needs ONNX Runtime 1.%d, and this is %s",
                    ORT_PROVIDERS_VERSION, d->version);
    char *path = realpath(d->provider_path, NULL);
    if (!path)
        return fail(error, PUM_NO_DEVICE, "the provider's library %s is missing", d->provider_path);
    d->provider_path = arena_printf(&d->memory, "%s", path);
    free(path);
    pum_status status =
        check(d, d->ort.RegisterExecutionProviderLibrary(d->env, name, d->provider_path), error);
    TRY(find_provider_device(d, error));
    if (d->provider_device || status != PUM_OK)
        return d->provider_device ? PUM_OK : PUM_NO_DEVICE;
    return fail(error, PUM_NO_DEVICE, "%s has no device here for a provider called %s",
                d->provider_path, d->provider);
}

// Given a back end that cannot be loaded, the provider would leave all the work to the CPU.
static pum_status choose_qnn_backend(pum_plugin_device *d, pum_error *error)
{
    static const struct {
        const char *name, *file;
    } backends[] = {{"htp", "libQnnHtp.so"}, {"gpu", "libQnnGpu.so"}, {"cpu", "libQnnCpu.so"}};
    const char *path = d->backend = d->backend ? d->backend : "htp";
    for (int i = 0; i < COUNT_OF(backends); i++)
        if (strcmp(d->backend, backends[i].name) == 0)
            path = arena_printf(&d->memory, "%s/%s", folder_of(&d->memory, d->provider_path),
                                backends[i].file);
    if (path[0] != '/')
        return fail(error, PUM_BAD_ARGUMENT,
                    "the option backend must be htp, gpu, cpu or an absolute path, not \"%s\"",
                    path);
    d->backend_library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!d->backend_library)
        return fail(error, PUM_NO_DEVICE,
                    "cannot load QNN's back end: %s; choose another with backend=", dlerror());
    add_setting(&d->provider_settings, "backend_path", path);
    return PUM_OK;
}

static pum_status choose_provider(pum_plugin_device *d, pum_error *error)
{
    d->on_cpu = !d->provider || strcasecmp(d->provider, "cpu") == 0;
    bool is_qnn = !d->on_cpu && strcasecmp(d->provider, "qnn") == 0;
    d->provider = d->on_cpu ? "CPU" : is_qnn ? "QNN" : d->provider;
    if (d->backend && !is_qnn)
        return fail(error, PUM_BAD_ARGUMENT, "the option backend is for provider=qnn");
    if (d->on_cpu && (d->provider_path || d->provider_settings.count > 0))
        return fail(error, PUM_BAD_ARGUMENT, "the CPU provider has no library and no options");
    if (is_qnn && !d->provider_path &&
        !(d->provider_path = find_in_wheels(&d->memory, d->host->path, QNN_LIBRARY)))
        return fail(error, PUM_NO_DEVICE,
                    "the QNN provider was not found. Get it with `pip install onnxruntime-qnn` for "
                    "the Python on PATH, or name it with the option provider_library=PATH");
    if (d->provider_path)
        TRY(register_provider(d, is_qnn ? "QNNExecutionProvider" : d->provider, error));
    d->compiles = is_qnn;
    return is_qnn ? choose_qnn_backend(d, error) : PUM_OK;
}

pum_status create_options(pum_plugin_device *device, pum_error *error, ort_options **out)
{
    const ort_api *ort = &device->ort;
    TRY(check(device, ort->CreateSessionOptions(out), error));
    TRY(check(device, ort->SetUserLoggingFunction(*out, pass_log_on, device), error));
    TRY(check(device, ort->SetSessionLogSeverityLevel(*out, ORT_LOG_WARNING), error));
    // Without this, its products of int8 saturate on an x86 processor that lacks VNNI.
    TRY(check(device, ort->AddSessionConfigEntry(*out, "session.x64quantprecision", "1"), error));
    // It would round weights that the model has not quantised.
    TRY(check(device,
              ort->AddSessionConfigEntry(*out, "optimization.disable_specified_optimizers",
                                         "WeightBiasQuantization"),
              error));
    const settings *list = &device->session_settings;
    for (size_t i = 0; i < list->count; i++)
        TRY(check(device, ort->AddSessionConfigEntry(*out, list->keys[i], list->values[i]), error));

    list = &device->provider_settings;
    ort_status *status = NULL;
    if (device->provider_device)
        status = ort->SessionOptionsAppendExecutionProvider_V2(
            *out, device->env, &device->provider_device, 1, list->keys, list->values, list->count);
    else if (!device->on_cpu)
        status = ort->SessionOptionsAppendExecutionProvider(*out, device->provider, list->keys,
                                                            list->values, list->count);
    return check(device, status, error) == PUM_OK ? PUM_OK : PUM_NO_DEVICE;
}

// Opening -----------------------------------------------------------------------------------------

static pum_status set_up(pum_plugin_device *d, pum_plugin_identity *identity, pum_error *error)
{
    TRY(read_options(d, error));
    TRY(load_runtime(d, error));
    TRY(create_environment(d, error));
    TRY(choose_provider(d, error));

    ort_options *trial = NULL;  // A provider that this build lacks is an error now, not later.
    pum_status status = create_options(d, error, &trial);
    d->ort.ReleaseSessionOptions(trial);
    TRY(status);
    identity->name = arena_printf(&d->memory, "ONNX Runtime, %s provider%s%s", d->provider,
                                  d->backend ? " on " : "", d->backend ? d->backend : "");
    identity->driver = arena_printf(&d->memory, "ONNX Runtime %s", d->version);
    return d->memory.failed ? out_of_memory(error) : PUM_OK;
}

pum_status open_device(const pum_plugin_host *host, pum_plugin_identity *identity, pum_error *error,
                       pum_plugin_device **out)
{
    pum_plugin_device *device = *out = calloc(1, sizeof *device);
    if (!device)
        return out_of_memory(error);
    device->host = host;
    pum_status status = set_up(device, identity, error);
    if (status != PUM_OK)
        close_device(device);
    return status;
}

void close_device(pum_plugin_device *device)
{
    if (device->host_memory)
        device->ort.ReleaseMemoryInfo(device->host_memory);
    if (device->env)
        device->ort.ReleaseEnv(device->env);
    if (device->backend_library)
        dlclose(device->backend_library);
    if (device->library)
        dlclose(device->library);
    arena_release(&device->memory);
    free(device);
}
