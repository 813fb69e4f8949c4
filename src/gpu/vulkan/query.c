// Fills in a pum_vk_adapter. Optional facts come through chains of structs, and a chain may hold
// only those that the driver knows.
#include "base/numbers.h"
#include "gpu/vulkan/instance.h"

#include <string.h>

#define NEVER UINT32_MAX

static const struct {
    const char *extension;
    uint32_t core_since;
} part_table[PUM_VK_PART_COUNT] = {
    [PUM_VK_1_1] = {NULL, VK_API_VERSION_1_1},
    [PUM_VK_1_2] = {NULL, VK_API_VERSION_1_2},
    [PUM_VK_1_3] = {NULL, VK_API_VERSION_1_3},
    [PUM_VK_DRIVER_PROPERTIES] = {"VK_KHR_driver_properties", VK_API_VERSION_1_2},
    [PUM_VK_FLOAT16] = {"VK_KHR_shader_float16_int8", VK_API_VERSION_1_2},
    [PUM_VK_FLOAT_CONTROLS] = {"VK_KHR_shader_float_controls", VK_API_VERSION_1_2},
    [PUM_VK_MEMORY_MODEL] = {"VK_KHR_vulkan_memory_model", VK_API_VERSION_1_2},
    [PUM_VK_SIZE_CONTROL] = {"VK_EXT_subgroup_size_control", VK_API_VERSION_1_3},
    [PUM_VK_MATRICES] = {"VK_KHR_cooperative_matrix", NEVER},
    [PUM_VK_DOTS] = {"VK_KHR_shader_integer_dot_product", VK_API_VERSION_1_3},
    [PUM_VK_NVIDIA_CORES] = {"VK_NV_shader_sm_builtins", NEVER},
    [PUM_VK_AMD_CORES] = {"VK_AMD_shader_core_properties", NEVER},
    [PUM_VK_ARM_CORES] = {"VK_ARM_shader_core_builtins", NEVER},
    [PUM_VK_MEMORY_BUDGET] = {"VK_EXT_memory_budget", NEVER},
    [PUM_VK_PORTABILITY] = {"VK_KHR_portability_subset", NEVER},
    [PUM_VK_STORAGE_8] = {"VK_KHR_8bit_storage", VK_API_VERSION_1_2},
    [PUM_VK_SCALAR_LAYOUT] = {"VK_EXT_scalar_block_layout", VK_API_VERSION_1_2},
    [PUM_VK_STANDARD_LAYOUT] = {"VK_KHR_uniform_buffer_standard_layout", VK_API_VERSION_1_2},
    [PUM_VK_SUBGROUP_TYPES] = {"VK_KHR_shader_subgroup_extended_types", VK_API_VERSION_1_2},
    [PUM_VK_ATOMIC_INT64] = {"VK_KHR_shader_atomic_int64", VK_API_VERSION_1_2},
    [PUM_VK_ATOMIC_FLOAT] = {"VK_EXT_shader_atomic_float", NEVER},
    [PUM_VK_NON_SEMANTIC] = {"VK_KHR_shader_non_semantic_info", VK_API_VERSION_1_3},
    [PUM_VK_ROBUSTNESS] = {"VK_EXT_pipeline_robustness", NEVER},
    [PUM_VK_PUSH_DESCRIPTORS] = {"VK_KHR_push_descriptor", NEVER},
    [PUM_VK_TIMELINES] = {"VK_KHR_timeline_semaphore", VK_API_VERSION_1_2},
    [PUM_VK_SEMAPHORE_FD] = {"VK_KHR_external_semaphore_fd", NEVER},
    [PUM_VK_MEMORY_FD] = {"VK_KHR_external_memory_fd", NEVER},
    [PUM_VK_DMA_BUF] = {"VK_EXT_external_memory_dma_buf", NEVER},
    [PUM_VK_HOST_POINTER] = {"VK_EXT_external_memory_host", NEVER},
    [PUM_VK_FOREIGN_QUEUE] = {"VK_EXT_queue_family_foreign", NEVER},
    [PUM_VK_HARDWARE_BUFFER] = {"VK_ANDROID_external_memory_android_hardware_buffer", NEVER},
};

typedef struct link {
    pum_vk_part part;
    VkStructureType type;
    size_t offset;
} link;

#define PROPERTY(field, type)                                                                      \
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, offsetof(pum_vk_adapter, field)

static const link property_links[] = {
    {PUM_VK_1_1, PROPERTY(ids, ID_PROPERTIES)},
    {PUM_VK_1_1, PROPERTY(subgroups, SUBGROUP_PROPERTIES)},
    {PUM_VK_1_1, PROPERTY(allocations, MAINTENANCE_3_PROPERTIES)},
    {PUM_VK_1_3, PROPERTY(buffers, MAINTENANCE_4_PROPERTIES)},
    {PUM_VK_DRIVER_PROPERTIES, PROPERTY(driver, DRIVER_PROPERTIES)},
    {PUM_VK_FLOAT_CONTROLS, PROPERTY(float_controls, FLOAT_CONTROLS_PROPERTIES)},
    {PUM_VK_SIZE_CONTROL, PROPERTY(size_control, SUBGROUP_SIZE_CONTROL_PROPERTIES)},
    {PUM_VK_DOTS, PROPERTY(dots, SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)},
    {PUM_VK_PUSH_DESCRIPTORS, PROPERTY(push_descriptors, PUSH_DESCRIPTOR_PROPERTIES_KHR)},
    {PUM_VK_HOST_POINTER, PROPERTY(host_pointers, EXTERNAL_MEMORY_HOST_PROPERTIES_EXT)},
    {PUM_VK_NVIDIA_CORES, PROPERTY(nvidia, SHADER_SM_BUILTINS_PROPERTIES_NV)},
    {PUM_VK_AMD_CORES, PROPERTY(amd, SHADER_CORE_PROPERTIES_AMD)},
    {PUM_VK_ARM_CORES, PROPERTY(arm, SHADER_CORE_BUILTINS_PROPERTIES_ARM)},
};

static void *chain_properties(pum_vk_adapter *adapter)
{
    void *head = NULL;
    for (size_t i = 0; i < PUM_COUNT_OF(property_links); i++) {
        if (!adapter->has[property_links[i].part])
            continue;
        VkBaseOutStructure start = {property_links[i].type, head};
        head = memcpy((char *)adapter + property_links[i].offset, &start, sizeof start);
    }
    return head;
}

const char *pum_vk_extension(const pum_vk_adapter *adapter, pum_vk_part part)
{
    return adapter->version < part_table[part].core_since ? part_table[part].extension : NULL;
}

// A driver that will not tell has nothing to offer, unless it was only short of memory: the device
// must not then pass for a lesser one.
static pum_status check_count(VkResult result, pum_error *error, uint32_t *count)
{
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        return pum_fail(error, PUM_NO_MEMORY, "cannot ask Vulkan about a device: %s",
                        pum_vk_explain(result));
    *count = result < 0 ? 0 : *count;
    return PUM_OK;
}

static pum_status query_parts(const pum_vk_instance_functions *vk, pum_arena *arena,
                              pum_error *error, pum_vk_adapter *adapter)
{
    uint32_t count = 0;
    PFN_vkEnumerateDeviceExtensionProperties get = vk->EnumerateDeviceExtensionProperties;
    PUM_TRY(check_count(get(adapter->handle, NULL, &count, NULL), error, &count));
    VkExtensionProperties *extensions = PUM_NEW(arena, VkExtensionProperties, count);
    if (!extensions)
        return pum_out_of_memory(error);
    PUM_TRY(check_count(get(adapter->handle, NULL, &count, extensions), error, &count));

    for (int part = 0; part < PUM_VK_PART_COUNT; part++) {
        const char *name = part_table[part].extension;
        adapter->has[part] = adapter->version >= part_table[part].core_since;
        for (uint32_t i = 0; name && i < count && !adapter->has[part]; i++)
            adapter->has[part] = strcmp(extensions[i].extensionName, name) == 0;
    }
    return PUM_OK;
}

static pum_status query_shapes(const pum_vk_instance_functions *vk, pum_arena *arena,
                               pum_error *error, pum_vk_adapter *adapter)
{
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR get =
        vk->GetPhysicalDeviceCooperativeMatrixPropertiesKHR;
    uint32_t count = 0;
    if (!get)
        return PUM_OK;
    PUM_TRY(check_count(get(adapter->handle, &count, NULL), error, &count));
    VkCooperativeMatrixPropertiesKHR *shapes =
        PUM_NEW(arena, VkCooperativeMatrixPropertiesKHR, count);
    if (!shapes)
        return pum_out_of_memory(error);
    for (uint32_t i = 0; i < count; i++)
        shapes[i].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
    PUM_TRY(check_count(get(adapter->handle, &count, shapes), error, &count));
    adapter->shapes = shapes;
    adapter->shape_count = count;
    return PUM_OK;
}

pum_status pum_vk_query(const pum_vk_instance *instance, VkPhysicalDevice handle, pum_arena *arena,
                        pum_error *error, pum_vk_adapter *out)
{
    const pum_vk_instance_functions *vk = &instance->vk;
    *out = (pum_vk_adapter){.handle = handle, .family_count = PUM_COUNT_OF(out->families)};
    vk->GetPhysicalDeviceProperties(handle, &out->properties);
    vk->GetPhysicalDeviceMemoryProperties(handle, &out->memory);
    vk->GetPhysicalDeviceQueueFamilyProperties(handle, &out->family_count, out->families);
    out->version = (uint32_t)pum_min(out->properties.apiVersion, instance->version);
    vk->GetPhysicalDeviceFeatures(handle, &out->features.core);
    PUM_TRY(query_parts(vk, arena, error, out));
    if (!out->has[PUM_VK_1_1])  // There are no chains, and so no later features.
        return PUM_OK;

    VkPhysicalDeviceProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
        .pNext = chain_properties(out),
    };
    VkPhysicalDeviceFeatures2 features = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
        .pNext = pum_vk_chain_features(&out->features, out->has),
    };
    vk->GetPhysicalDeviceProperties2(handle, &properties);
    vk->GetPhysicalDeviceFeatures2(handle, &features);
    return out->features.matrices.cooperativeMatrix ? query_shapes(vk, arena, error, out) : PUM_OK;
}
