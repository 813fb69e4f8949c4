// What a driver says about a device, and what Pumice concludes. The conclusions call no driver, so
// they can be tested for hardware that is not at hand.
#pragma once

#include "base/arena.h"
#include "gpu/gpu.h"
#include "gpu/mask.h"
#include "gpu/vulkan/functions.h"

// The optional parts of Vulkan that matter here. Each is an extension, or in a version, or both.
typedef enum pum_vk_part {
    PUM_VK_1_1,
    PUM_VK_1_2,
    PUM_VK_1_3,
    PUM_VK_DRIVER_PROPERTIES,
    PUM_VK_NVIDIA_CORES,
    PUM_VK_AMD_CORES,
    PUM_VK_ARM_CORES,
    PUM_VK_MEMORY_BUDGET,
    // Those above are only asked about. The rest must be enabled.
    PUM_VK_FLOAT16,
    PUM_VK_FLOAT_CONTROLS,
    PUM_VK_MEMORY_MODEL,
    PUM_VK_SIZE_CONTROL,
    PUM_VK_MATRICES,
    PUM_VK_DOTS,
    PUM_VK_PORTABILITY,
    // For others' shaders.
    PUM_VK_STORAGE_8,
    PUM_VK_SCALAR_LAYOUT,
    PUM_VK_STANDARD_LAYOUT,
    PUM_VK_SUBGROUP_TYPES,
    PUM_VK_ATOMIC_INT64,
    PUM_VK_ATOMIC_FLOAT,
    PUM_VK_NON_SEMANTIC,
    PUM_VK_ROBUSTNESS,
    PUM_VK_PUSH_DESCRIPTORS,
    // For sharing.
    PUM_VK_TIMELINES,
    PUM_VK_SEMAPHORE_FD,
    PUM_VK_MEMORY_FD,
    PUM_VK_DMA_BUF,
    PUM_VK_HOST_POINTER,
    PUM_VK_FOREIGN_QUEUE,
    PUM_VK_HARDWARE_BUFFER,
    PUM_VK_PART_COUNT
} pum_vk_part;

#define PUM_VK_FIRST_ENABLED PUM_VK_FLOAT16

typedef struct pum_vk_features {
    VkPhysicalDeviceFeatures core;
    VkPhysicalDeviceShaderFloat16Int8Features float16;
    VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
    VkPhysicalDeviceSubgroupSizeControlFeatures size_control;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
    VkPhysicalDeviceShaderIntegerDotProductFeatures dots;
    VkPhysicalDevice16BitStorageFeatures storage_16;
    VkPhysicalDevice8BitStorageFeatures storage_8;
    VkPhysicalDeviceVariablePointersFeatures pointers;
    VkPhysicalDeviceSamplerYcbcrConversionFeatures ycbcr;
    VkPhysicalDeviceScalarBlockLayoutFeatures scalar_layout;
    VkPhysicalDeviceUniformBufferStandardLayoutFeatures standard_layout;
    VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroup_types;
    VkPhysicalDeviceShaderAtomicInt64Features atomic_int64;
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float;
    VkPhysicalDeviceMaintenance4Features maintenance_4;
    VkPhysicalDeviceZeroInitializeWorkgroupMemoryFeatures zeroing;
    VkPhysicalDevicePipelineRobustnessFeaturesEXT robustness;
    VkPhysicalDeviceTimelineSemaphoreFeatures timelines;
} pum_vk_features;

// What a missing part would tell is zero.
typedef struct pum_vk_adapter {
    VkPhysicalDevice handle;
    uint32_t version;  // The lower of the device's and the instance's.
    bool has[PUM_VK_PART_COUNT];

    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    VkQueueFamilyProperties families[16];
    const VkCooperativeMatrixPropertiesKHR *shapes;
    uint32_t family_count, shape_count;
    pum_vk_features features;

    VkPhysicalDeviceIDProperties ids;
    VkPhysicalDeviceDriverProperties driver;
    VkPhysicalDeviceSubgroupProperties subgroups;
    VkPhysicalDeviceSubgroupSizeControlProperties size_control;
    VkPhysicalDeviceFloatControlsProperties float_controls;
    VkPhysicalDeviceShaderIntegerDotProductProperties dots;
    VkPhysicalDeviceMaintenance3Properties allocations;
    VkPhysicalDeviceMaintenance4Properties buffers;
    VkPhysicalDevicePushDescriptorPropertiesKHR push_descriptors;
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_pointers;
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
    VkPhysicalDeviceShaderCorePropertiesAMD amd;
    VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm;
} pum_vk_adapter;

// Whether a pipeline must demand its subgroup size.
static inline bool pum_vk_subgroups_vary(const pum_vk_adapter *adapter)
{
    return adapter->size_control.minSubgroupSize != adapter->size_control.maxSubgroupSize;
}

// query.c -----------------------------------------------------------------------------------------

// The extension to enable for a part that the device has, or NULL if its version includes it.
const char *pum_vk_extension(const pum_vk_adapter *adapter, pum_vk_part part);

// features.c --------------------------------------------------------------------------------------

// Makes a pNext chain of the features that belong to `parts`, and returns its head.
void *pum_vk_chain_features(pum_vk_features *all, const bool parts[PUM_VK_PART_COUNT]);

// Adds to `info` what the device offers and the mask leaves, as pum_vulkan_add_features() tells.
// False, with `info` unchanged, if memory has run out.
bool pum_vk_add_features(const pum_vk_adapter *adapter, const pum_mask *mask, pum_arena *arena,
                         VkDeviceCreateInfo *info);

// Leaves the adapter with only those parts and features that `info` enables.
void pum_vk_keep_enabled(pum_vk_adapter *adapter, const VkDeviceCreateInfo *info);

// The name of the feature at this offset in a pum_vk_features.
const char *pum_vk_feature_name(size_t offset);

static inline bool pum_vk_has_feature(const pum_vk_adapter *adapter, size_t offset)
{
    return *(const VkBool32 *)((const char *)&adapter->features + offset);
}

// rank.c ------------------------------------------------------------------------------------------

pum_device_kind pum_vk_kind(const pum_vk_adapter *adapter);
uint64_t pum_vk_memory_bytes(const pum_vk_adapter *adapter);

// Puts the best first and drops duplicates. Returns how many remain.
int pum_vk_rank(pum_vk_adapter *adapters, int count);

// caps.c ------------------------------------------------------------------------------------------

pum_caps pum_vk_caps(const pum_vk_adapter *adapter, const pum_mask *mask);

// Indices of queue families; negative for none.
typedef struct pum_vk_queue_choice {
    int compute, transfer;
} pum_vk_queue_choice;

pum_vk_queue_choice pum_vk_choose_queues(const pum_vk_adapter *adapter, const pum_mask *mask);

// The best of the memory types whose bits are set in `allowed`; negative if none will do.
int pum_vk_choose_memory(const pum_vk_adapter *adapter, pum_memory memory, bool unified,
                         uint32_t allowed);
