// Finds wgpu-native and its adapters, and opens a device.
#include "base/environment.h"
#include "base/numbers.h"
#include "gpu/webgpu/native/native.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOW_TO_INSTALL                                                                             \
    "Install wgpu-native 27 (conda-forge has it) where the system finds libraries, or set "        \
    "PUMICE_WGPU to the path of its library"

enum {
    MOST_COPIERS = 8,
    VENDOR_NVIDIA = 0x10DE,
    LAVAPIPE_BITS_A_LANE = 32,
};

// Failures ----------------------------------------------------------------------------------------

static void note_failure(pum_wg *wg, pum_status status, wg_text message)
{
    pum_mutex_lock(wg->lock);
    if (wg->last_failure.status != PUM_DEVICE_LOST)
        pum_error_set(&wg->last_failure, status, "%.*s",
                      (int)pum_min((int64_t)message.length, 1500),
                      message.data ? message.data : "");
    wg->failures++;
    pum_mutex_unlock(wg->lock);
}

static void on_error(const wg_handle *device, uint32_t type, wg_text message, void *wg,
                     void *unused)
{
    (void)device, (void)unused;
    note_failure(wg, type == WG_ERROR_OUT_OF_MEMORY ? PUM_NO_MEMORY : PUM_DEVICE_ERROR, message);
}

static void on_loss(const wg_handle *device, uint32_t reason, wg_text message, void *wg,
                    void *unused)
{
    (void)device, (void)reason, (void)unused;
    note_failure(wg, PUM_DEVICE_LOST, message);
}

pum_status pum_wg_check(pum_wg *wg, unsigned before, const char *what, pum_error *error)
{
    pum_mutex_lock(wg->lock);
    pum_status status = wg->last_failure.status;
    if (status == PUM_DEVICE_LOST)
        pum_error_set(error, status, "the WebGPU device was lost (%s); open it again",
                      wg->last_failure.message);
    else if (wg->failures != before)
        pum_error_set(error, status, "WebGPU cannot %s: %s", what, wg->last_failure.message);
    else
        status = PUM_OK;
    pum_mutex_unlock(wg->lock);
    return status;
}

// The library -------------------------------------------------------------------------------------

static pum_status load_library(pum_wg *wg, const char *name, pum_error *error)
{
    wg->library = pum_library_open(name);
    if (!wg->library)
        return pum_fail(error, PUM_NO_DEVICE,
                        "WebGPU is missing: %s cannot be loaded. " HOW_TO_INSTALL, name);

#define NAME(result, name, parameters) {"wgpu" #name, offsetof(wg_functions, name)},
    static const struct {
        const char *symbol;
        size_t offset;
    } wanted[] = {WG_FUNCTIONS(NAME)};
    bool whole = true;
    for (size_t i = 0; i < PUM_COUNT_OF(wanted); i++) {
        pum_function found = pum_library_find(wg->library, wanted[i].symbol);
        memcpy((char *)&wg->call + wanted[i].offset, &found, sizeof found);
        whole &= found != NULL;
    }
    unsigned version = wg->call.GetVersion ? wg->call.GetVersion() >> 24 : 0;
    if (!whole || version != WG_VERSION)
        return pum_fail(
            error, PUM_NO_DEVICE,
            "%s is not the wgpu-native that is needed: it has the version %u. " HOW_TO_INSTALL,
            name, version);
    return PUM_OK;
}

// Adapters ----------------------------------------------------------------------------------------

static pum_device_kind kind_of(const wg_adapter_info *info)
{
    switch (info->type) {
    case WG_ADAPTER_DISCRETE:
        return PUM_DEVICE_DISCRETE;
    case WG_ADAPTER_INTEGRATED:
        return PUM_DEVICE_INTEGRATED;
    case WG_ADAPTER_CPU:
        return PUM_DEVICE_SOFTWARE;
    default:
        return PUM_DEVICE_VIRTUAL;
    }
}

// This version does not tell, so it must be known. Lavapipe has its vectors' width in its name.
static int subgroup_size_of(const wg_adapter_info *info, const char *name)
{
    if (info->vendor_id == VENDOR_NVIDIA)
        return 32;
    const char *width = strstr(name, "llvmpipe") ? strstr(name, ", ") : NULL;
    return width ? (int)strtol(width + 2, NULL, 10) / LAVAPIPE_BITS_A_LANE : 0;
}

static void describe(const pum_wg *wg, wg_handle adapter, pum_wg_adapter *out)
{
    wg_adapter_info info = {0};
    wg_limits limits = {0};
    wg->call.AdapterGetInfo(adapter, &info);
    wg->call.AdapterGetLimits(adapter, &limits);
    *out = (pum_wg_adapter){
        .kind = kind_of(&info),
        .max_threads = (int32_t)pum_min(limits.threads, limits.threads_along[0]),
        .max_groups = (int32_t)pum_min(limits.groups, INT32_MAX),
        .max_shared_bytes = (int32_t)pum_min(limits.shared_bytes, INT32_MAX),
        .max_bindings = (int32_t)pum_min(limits.storage_buffers, INT32_MAX),
        .binding_alignment = (int32_t)limits.binding_alignment,
        .max_binding_bytes = (int64_t)limits.binding_bytes,
        .max_buffer_bytes =
            (int64_t)(limits.buffer_bytes < INT32_MAX ? limits.buffer_bytes : INT32_MAX),
        .timestamps = wg->call.AdapterHasFeature(adapter, WG_FEATURE_TIMESTAMPS),
        .dots = true,
    };
    const char *api = info.backend == WG_BACKEND_METAL   ? "Metal"
                      : info.backend == WG_BACKEND_D3D12 ? "Direct3D 12"
                                                         : "Vulkan";
    (void)snprintf(out->name, sizeof out->name, "%.*s", (int)info.device.length,
                   info.device.data ? info.device.data : "");
    (void)snprintf(out->driver, sizeof out->driver, "wgpu-native %d on %s, %.*s", WG_VERSION, api,
                   (int)info.description.length,
                   info.description.data ? info.description.data : "");
    if (wg->call.AdapterHasFeature(adapter, WG_FEATURE_SUBGROUPS))
        out->subgroup_size = subgroup_size_of(&info, out->name);
    wg->call.AdapterInfoFreeMembers(info);
}

bool pum_wg_describe(pum_wg *wg, int index, pum_wg_adapter *out)
{
    if (index < wg->adapter_count)
        describe(wg, wg->adapters[index], out);
    return index < wg->adapter_count;
}

// The kinds are numbered from the best.
static pum_status find_adapters(pum_wg *wg, pum_error *error)
{
    size_t count = wg->call.InstanceEnumerateAdapters(wg->instance, NULL, NULL);
    // A second survey may find more than the first.
    wg_handle *all = calloc(count + PUM_WG_MOST_ADAPTERS, sizeof(wg_handle));
    if (!all)
        return pum_out_of_memory(error);
    count = wg->call.InstanceEnumerateAdapters(wg->instance, NULL, all);
    for (pum_device_kind kind = PUM_DEVICE_DISCRETE; kind <= PUM_DEVICE_SOFTWARE; kind++) {
        for (size_t i = 0; i < count; i++) {
            pum_wg_adapter adapter = {0};
            if (all[i])
                describe(wg, all[i], &adapter);
            if (adapter.kind != kind)
                continue;
            if (wg->adapter_count < PUM_WG_MOST_ADAPTERS)
                wg->adapters[wg->adapter_count++] = all[i];
            else
                wg->call.AdapterRelease(all[i]);
            all[i] = NULL;
        }
    }
    free(all);
    if (wg->adapter_count == 0)
        return pum_fail(
            error, PUM_NO_DEVICE,
            "WebGPU finds no device. Install the GPU's driver for Vulkan, Metal or Direct3D 12");
    return PUM_OK;
}

static pum_status start(pum_wg *wg, pum_error *error)
{
    wg->lock = pum_mutex_create();
    wg->copiers = pum_pool_create((int)pum_min(pum_core_count(), MOST_COPIERS));
    if (!wg->lock || !wg->copiers)
        return pum_out_of_memory(error);
    pum_arena scratch = {0};
    const char *path;
    pum_status status = pum_environment_get(&scratch, "PUMICE_WGPU", error, &path);
    if (status == PUM_OK)
        status = load_library(wg, path ? path : pum_library_wgpu_name(), error);
    pum_arena_release(&scratch);
    PUM_TRY(status);
    wg_instance_extras extras = {{NULL, WG_CHAINED_INSTANCE_EXTRAS}, WG_PRIMARY_BACKENDS};
    wg->instance = wg->call.CreateInstance(&(wg_instance_desc){&extras.link});
    if (!wg->instance)
        return pum_fail(error, PUM_NO_DEVICE, "wgpu-native cannot start; update the GPU's driver");
    return find_adapters(wg, error);
}

pum_status pum_wg_connect(pum_error *error, pum_wg **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return pum_out_of_memory(error);
    pum_status status = start(*out, error);
    if (status != PUM_OK) {
        pum_wg_disconnect(*out);
        *out = NULL;
    }
    return status;
}

void pum_wg_disconnect(pum_wg *wg)
{
    if (!wg)
        return;
    if (wg->device) {
        wg->call.QueueRelease(wg->queue);
        wg->call.DeviceRelease(wg->device);
    }
    for (int i = 0; i < wg->adapter_count; i++)
        wg->call.AdapterRelease(wg->adapters[i]);
    if (wg->instance)  // The library stays loaded then: threads hold destructors that lie in it.
        wg->call.InstanceRelease(wg->instance);
    else
        pum_library_close(wg->library);
    pum_pool_destroy(wg->copiers);
    pum_mutex_destroy(wg->lock);
    free(wg);
}

// The device --------------------------------------------------------------------------------------

// This comes before the request returns.
static void on_device(uint32_t status, wg_handle device, wg_text message, void *user, void *unused)
{
    (void)unused;
    pum_wg *wg = user;
    if (status == WG_SUCCESS)
        wg->device = device;
    else
        note_failure(wg, PUM_DEVICE_ERROR, message);
}

// Asking for no more than the caps lets WebGPU refuse a kernel that oversteps a mask.
pum_status pum_wg_open(pum_wg *wg, int index, const pum_caps *caps, pum_error *error)
{
    wg_limits limits = {0};
    wg->call.AdapterGetLimits(wg->adapters[index], &limits);
    limits.storage_buffers = (uint32_t)caps->max_bindings;
    limits.binding_bytes = (uint64_t)caps->max_binding_bytes;
    limits.binding_alignment = (uint32_t)caps->binding_alignment;
    limits.shared_bytes = (uint32_t)caps->max_shared_bytes;
    limits.threads = (uint32_t)caps->max_threads;
    limits.groups = (uint32_t)caps->max_groups;

    uint32_t features[2];
    wg_device_desc desc = {
        .features = features,
        .limits = &limits,
        .on_loss = {NULL, WG_SPONTANEOUS, (pum_function)on_loss, {wg}},
        .on_error = on_error,
        .error_user = {wg},
    };
    if (caps->timestamps)
        features[desc.feature_count++] = WG_FEATURE_TIMESTAMPS;
    if (caps->subgroup_size)
        features[desc.feature_count++] = WG_FEATURE_SUBGROUPS;
    wg->call.AdapterRequestDevice(
        wg->adapters[index], &desc,
        (wg_callback){NULL, WG_SPONTANEOUS, (pum_function)on_device, {wg}});
    if (wg->device)
        wg->queue = wg->call.DeviceGetQueue(wg->device);
    return pum_wg_check(wg, 0, "open the device", error);
}
