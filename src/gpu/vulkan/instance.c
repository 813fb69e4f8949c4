// Loads Vulkan and finds its devices. Each way in which that can fail has its own remedy.
#include "gpu/vulkan/instance.h"

#include "base/numbers.h"

#define DRIVER_ADVICE                                                                              \
    "Install the GPU's Vulkan driver: NVIDIA's own, or for other GPUs Mesa (mesa-vulkan-drivers "  \
    "on Debian and Ubuntu). A container also needs access to the GPU: /dev/dri, or for NVIDIA "    \
    "libegl1 and NVIDIA_DRIVER_CAPABILITIES=all"

enum { MAX_DEVICES = 64 };

const char *pum_vk_explain(VkResult result)
{
    switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        return "out of device memory";
    case VK_ERROR_INITIALIZATION_FAILED:
        return "initialization failed";
    case VK_ERROR_MEMORY_MAP_FAILED:
        return "memory cannot be mapped";
    case VK_ERROR_LAYER_NOT_PRESENT:
        return "a layer that the environment asks for is missing";
    case VK_ERROR_EXTENSION_NOT_PRESENT:
    case VK_ERROR_FEATURE_NOT_PRESENT:
        return "an advertised feature is missing";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
        return "no compatible driver";
    case VK_ERROR_INVALID_EXTERNAL_HANDLE:
        return "the handle does not stand for such memory";
    case VK_ERROR_TOO_MANY_OBJECTS:
        return "too many objects";
    default:
        return "the driver gives no reason";
    }
}

// The highest version that both the loader and this code know.
static VkResult choose_version(PFN_vkGetInstanceProcAddr find, uint32_t *version)
{
    PFN_vkEnumerateInstanceVersion enumerate =
        (PFN_vkEnumerateInstanceVersion)find(NULL, "vkEnumerateInstanceVersion");
    if (enumerate)
        VK_TRY(enumerate(version));
    *version = (uint32_t)pum_min(*version, VK_API_VERSION_1_3);
    return VK_SUCCESS;
}

// MoltenVK stays hidden unless portability drivers are asked for. Asking and being refused is
// cheaper than listing the extensions first, for which the loader starts every driver.
static VkResult create_instance(PFN_vkCreateInstance create, uint32_t version, bool portability,
                                VkInstance *out)
{
    const char *extension = "VK_KHR_portability_enumeration";
    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pEngineName = "Pumice",
        .apiVersion = version,
    };
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = portability ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
        .pApplicationInfo = &application,
        .enabledExtensionCount = portability ? 1 : 0,
        .ppEnabledExtensionNames = &extension,
    };
    VkResult result = create(&info, NULL, out);
    if (result == VK_ERROR_EXTENSION_NOT_PRESENT && portability)
        return create_instance(create, version, false, out);
    return result;
}

static pum_status open_loader(const char *const *names, pum_error *error, pum_vk_instance *out)
{
    for (const char *const *name = names; *name && !out->loader; name++)
        out->loader = pum_library_open(*name);
    if (out->loader)
        out->find =
            (PFN_vkGetInstanceProcAddr)pum_library_find(out->loader, "vkGetInstanceProcAddr");
    if (!out->find || !out->find(NULL, "vkCreateInstance"))
        return pum_fail(error, PUM_NO_DEVICE,
                        "Vulkan is not installed: %s cannot be loaded. Install the Vulkan loader "
                        "(libvulkan1 on Debian and Ubuntu) and the GPU's Vulkan driver",
                        names[0]);
    return PUM_OK;
}

static void load_functions(pum_vk_instance *instance, VkInstance handle)
{
    instance->handle = handle;
#define LOAD(name) instance->vk.name = (PFN_vk##name)instance->find(handle, "vk" #name);
    PUM_VK_INSTANCE_FUNCTIONS(LOAD)
}

pum_status pum_vk_instance_open(const char *const *loader_names, bool only_1_0, pum_error *error,
                                pum_vk_instance *out)
{
    *out = (pum_vk_instance){0};
    PUM_TRY(open_loader(loader_names, error, out));
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)out->find(NULL, "vkCreateInstance");
    VkInstance handle;
    out->version = VK_API_VERSION_1_0;
    VkResult result = only_1_0 ? VK_SUCCESS : choose_version(out->find, &out->version);
    if (result == VK_SUCCESS)
        result = create_instance(create, out->version, !only_1_0, &handle);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return pum_fail(error, PUM_NO_DEVICE, "Vulkan finds no driver. " DRIVER_ADVICE);
    if (result != VK_SUCCESS)
        return pum_fail(error, PUM_NO_DEVICE,
                        "Vulkan does not start: %s (VkResult %d). Run with VK_LOADER_DEBUG=all to "
                        "see which driver or layer is at fault",
                        pum_vk_explain(result), result);

    load_functions(out, handle);
    return PUM_OK;
}

pum_status pum_vk_instance_borrow(const pum_vulkan_options *theirs, pum_arena *arena,
                                  pum_error *error, pum_vk_adapter *adapter, pum_vk_instance *out)
{
    *out = (pum_vk_instance){
        .find = theirs->get_proc_addr,
        .borrowed = true,
        .version = (uint32_t)pum_clamp(theirs->api_version, VK_API_VERSION_1_0, VK_API_VERSION_1_3),
    };
    if (!theirs->instance || !theirs->physical_device)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "set `instance` and `physical_device` of pum_vulkan_options");
    if (!out->find)
        PUM_TRY(open_loader(pum_library_vulkan_names(), error, out));
    load_functions(out, theirs->instance);
    return pum_vk_query(out, theirs->physical_device, arena, error, adapter);
}

void pum_vk_instance_close(pum_vk_instance *instance)
{
    if (instance->handle && !instance->borrowed)
        instance->vk.DestroyInstance(instance->handle, NULL);
    pum_library_close(instance->loader);
    *instance = (pum_vk_instance){0};
}

pum_status pum_vk_survey(const pum_vk_instance *instance, pum_arena *arena, pum_error *error,
                         pum_vk_adapter **adapters, int *count)
{
    // One call with room to spare, because AMD's switchable-graphics layer miscounts, and can
    // answer VK_INCOMPLETE for ever.
    VkPhysicalDevice handles[MAX_DEVICES] = {0};
    uint32_t listed = MAX_DEVICES;
    if (instance->vk.EnumeratePhysicalDevices(instance->handle, &listed, handles) < 0)
        listed = 0;
    pum_vk_adapter *found = PUM_NEW(arena, pum_vk_adapter, listed);
    if (!found)
        return pum_out_of_memory(error);

    int usable = 0;
    for (uint32_t i = 0; i < listed && handles[i]; i++) {
        PUM_TRY(pum_vk_query(instance, handles[i], arena, error, &found[usable]));
        if (pum_vk_choose_queues(&found[usable], &(pum_mask){0}).compute >= 0)
            usable++;
    }
    if (!usable)
        return pum_fail(error, PUM_NO_DEVICE,
                        "Vulkan's drivers find no device. " DRIVER_ADVICE ". On a laptop with AMD "
                        "graphics, try DISABLE_LAYER_AMD_SWITCHABLE_GRAPHICS_1=1");
    *adapters = found;
    *count = pum_vk_rank(found, usable);
    return PUM_OK;
}
