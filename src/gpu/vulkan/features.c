// Which features a device gets, and which it has. Both are told in a VkDeviceCreateInfo, ours or
// the caller's, where a feature may stand in a struct of its own or in that of its version.
//
// What a mask hides is not enabled, so the validation layer catches a kernel that uses it.
// robustBufferAccess stays off: it costs speed, and our kernels bound their own indices.
#include "base/numbers.h"
#include "gpu/vulkan/adapter.h"

#include <string.h>

// The structs of pum_vk_features, but the first.
static const struct holder {
    pum_vk_part part;
    VkStructureType type;
    size_t offset;
} holders[] = {
#define HOLDER(field, type)                                                                        \
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, offsetof(pum_vk_features, field)
    {PUM_VK_FLOAT16, HOLDER(float16, SHADER_FLOAT16_INT8_FEATURES)},
    {PUM_VK_MEMORY_MODEL, HOLDER(memory_model, VULKAN_MEMORY_MODEL_FEATURES)},
    {PUM_VK_SIZE_CONTROL, HOLDER(size_control, SUBGROUP_SIZE_CONTROL_FEATURES)},
    {PUM_VK_MATRICES, HOLDER(matrices, COOPERATIVE_MATRIX_FEATURES_KHR)},
    {PUM_VK_DOTS, HOLDER(dots, SHADER_INTEGER_DOT_PRODUCT_FEATURES)},
    {PUM_VK_1_1, HOLDER(storage_16, 16BIT_STORAGE_FEATURES)},
    {PUM_VK_STORAGE_8, HOLDER(storage_8, 8BIT_STORAGE_FEATURES)},
    {PUM_VK_1_1, HOLDER(pointers, VARIABLE_POINTERS_FEATURES)},
    {PUM_VK_1_1, HOLDER(ycbcr, SAMPLER_YCBCR_CONVERSION_FEATURES)},
    {PUM_VK_SCALAR_LAYOUT, HOLDER(scalar_layout, SCALAR_BLOCK_LAYOUT_FEATURES)},
    {PUM_VK_STANDARD_LAYOUT, HOLDER(standard_layout, UNIFORM_BUFFER_STANDARD_LAYOUT_FEATURES)},
    {PUM_VK_SUBGROUP_TYPES, HOLDER(subgroup_types, SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES)},
    {PUM_VK_ATOMIC_INT64, HOLDER(atomic_int64, SHADER_ATOMIC_INT64_FEATURES)},
    {PUM_VK_ATOMIC_FLOAT, HOLDER(atomic_float, SHADER_ATOMIC_FLOAT_FEATURES_EXT)},
    {PUM_VK_1_3, HOLDER(maintenance_4, MAINTENANCE_4_FEATURES)},
    {PUM_VK_1_3, HOLDER(zeroing, ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES)},
    {PUM_VK_ROBUSTNESS, HOLDER(robustness, PIPELINE_ROBUSTNESS_FEATURES_EXT)},
    {PUM_VK_TIMELINES, HOLDER(timelines, TIMELINE_SEMAPHORE_FEATURES)},
};

typedef struct feature {
    const char *name;
    size_t offset, holder;    // In pum_vk_features.
    VkStructureType version;  // The struct of a whole version that has it too, or 0.
    size_t version_offset;
} feature;

#define AT(member) offsetof(pum_vk_features, member)
// NOLINTNEXTLINE(bugprone-macro-parentheses): these name members.
#define OWN(field, name) "" #name, AT(field.name), AT(field)
#define CORE(name)                                                                                 \
    OWN(core, name), VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,                                 \
        offsetof(VkPhysicalDeviceFeatures2, features.name)
#define SINCE(minor, field, name)                                                                  \
    OWN(field, name), VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_##minor##_FEATURES,               \
        offsetof(VkPhysicalDeviceVulkan1##minor##Features, name)

static const feature features[] = {
    {CORE(shaderFloat64)},
    {CORE(shaderInt64)},
    {CORE(shaderInt16)},
    {CORE(shaderImageGatherExtended)},
    {CORE(shaderStorageImageExtendedFormats)},
    {CORE(shaderStorageImageReadWithoutFormat)},
    {CORE(shaderStorageImageWriteWithoutFormat)},
    {CORE(shaderUniformBufferArrayDynamicIndexing)},
    {CORE(shaderSampledImageArrayDynamicIndexing)},
    {CORE(shaderStorageBufferArrayDynamicIndexing)},
    {CORE(shaderStorageImageArrayDynamicIndexing)},
    {SINCE(1, storage_16, storageBuffer16BitAccess)},
    {SINCE(1, storage_16, uniformAndStorageBuffer16BitAccess)},
    {SINCE(1, storage_16, storagePushConstant16)},
    {SINCE(1, pointers, variablePointersStorageBuffer)},
    {SINCE(1, pointers, variablePointers)},
    {SINCE(1, ycbcr, samplerYcbcrConversion)},
    {SINCE(2, float16, shaderFloat16)},
    {SINCE(2, float16, shaderInt8)},
    {SINCE(2, memory_model, vulkanMemoryModel)},
    {SINCE(2, memory_model, vulkanMemoryModelDeviceScope)},
    {SINCE(2, storage_8, storageBuffer8BitAccess)},
    {SINCE(2, storage_8, uniformAndStorageBuffer8BitAccess)},
    {SINCE(2, storage_8, storagePushConstant8)},
    {SINCE(2, scalar_layout, scalarBlockLayout)},
    {SINCE(2, standard_layout, uniformBufferStandardLayout)},
    {SINCE(2, subgroup_types, shaderSubgroupExtendedTypes)},
    {SINCE(2, atomic_int64, shaderBufferInt64Atomics)},
    {SINCE(2, atomic_int64, shaderSharedInt64Atomics)},
    {SINCE(2, timelines, timelineSemaphore)},
    {SINCE(3, size_control, subgroupSizeControl)},
    {SINCE(3, size_control, computeFullSubgroups)},
    {SINCE(3, dots, shaderIntegerDotProduct)},
    {SINCE(3, maintenance_4, maintenance4)},
    {SINCE(3, zeroing, shaderZeroInitializeWorkgroupMemory)},
    {SINCE(4, robustness, pipelineRobustness)},
    {OWN(matrices, cooperativeMatrix)},
    {OWN(atomic_float, shaderBufferFloat32Atomics)},
    {OWN(atomic_float, shaderBufferFloat32AtomicAdd)},
    {OWN(atomic_float, shaderSharedFloat32Atomics)},
    {OWN(atomic_float, shaderSharedFloat32AtomicAdd)},
};

static VkBool32 *flag_at(const void *start, size_t offset)
{
    return (VkBool32 *)((const char *)start + offset);
}

static const struct holder *holder_of(const feature *self)
{
    for (size_t i = 0; i < PUM_COUNT_OF(holders); i++)
        if (holders[i].offset == self->holder)
            return &holders[i];
    return NULL;
}

static void *chain(pum_vk_features *all, const struct holder *holder, const void *next)
{
    VkBaseInStructure start = {holder->type, next};
    return memcpy((char *)all + holder->offset, &start, sizeof start);
}

void *pum_vk_chain_features(pum_vk_features *all, const bool parts[PUM_VK_PART_COUNT])
{
    void *head = NULL;
    for (size_t i = 0; i < PUM_COUNT_OF(holders); i++)
        if (parts[holders[i].part])
            head = chain(all, &holders[i], head);
    return head;
}

const char *pum_vk_feature_name(size_t offset)
{
    for (size_t i = 0; i < PUM_COUNT_OF(features); i++)
        if (features[i].offset == offset)
            return features[i].name;
    return "";
}

// NULL if `info` has no struct for it.
static VkBool32 *find_flag(const VkDeviceCreateInfo *info, const feature *self)
{
    const struct holder *holder = holder_of(self);
    for (const VkBaseInStructure *link = info->pNext; link; link = link->pNext) {
        if (self->version && link->sType == self->version)
            return flag_at(link, self->version_offset);
        if (holder && link->sType == holder->type)
            return flag_at(link, self->offset - self->holder);
    }
    return !holder && info->pEnabledFeatures ? flag_at(info->pEnabledFeatures, self->offset) : NULL;
}

static bool lists_extension(const VkDeviceCreateInfo *info, const char *name)
{
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], name) == 0)
            return true;
    return false;
}

// The adapter without what is not to be enabled.
static pum_vk_adapter choose(const pum_vk_adapter *adapter, const pum_mask *mask)
{
    pum_vk_adapter wish = *adapter;
    pum_caps caps = pum_vk_caps(adapter, mask);
    wish.features.float16.shaderFloat16 = caps.float16;
    wish.features.core.shaderInt64 &= !mask->no_int64;
    wish.features.size_control.subgroupSizeControl &= pum_vk_subgroups_vary(adapter);
    wish.has[PUM_VK_ATOMIC_INT64] &= !mask->no_int64;
    wish.has[PUM_VK_SIZE_CONTROL] = caps.subgroup_size != 0;
    wish.has[PUM_VK_MATRICES] = caps.matrix.m != 0;
    wish.has[PUM_VK_DOTS] &= !mask->no_dots;
    wish.has[PUM_VK_PUSH_DESCRIPTORS] &= !mask->no_push_descriptors;
    // Without its device scope, the memory model would outlaw the atomics of ordinary shaders.
    wish.has[PUM_VK_MEMORY_MODEL] &=
        caps.matrix.m != 0 || adapter->features.memory_model.vulkanMemoryModelDeviceScope;
    for (int part = PUM_VK_FIRST_ENABLED; part < PUM_VK_PART_COUNT; part++)
        wish.has[part] &= adapter->has[PUM_VK_1_1] || part == PUM_VK_PORTABILITY;
    return wish;
}

static void add_feature(VkDeviceCreateInfo *info, const feature *self, pum_vk_features *room)
{
    VkBool32 *flag = find_flag(info, self);
    const struct holder *holder = holder_of(self);
    if (!flag && holder)
        info->pNext = chain(room, holder, info->pNext);
    else if (!flag)
        info->pEnabledFeatures = &room->core;
    *(flag ? flag : flag_at(room, self->offset)) = VK_TRUE;
}

// The extension has no struct, but that of Vulkan 1.4 has a flag for it, which must agree.
static void agree_on_push_descriptors(const VkDeviceCreateInfo *info)
{
    for (const VkBaseInStructure *link = info->pNext; link; link = link->pNext)
        if ((int)link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_4_FEATURES)
            *flag_at(link, offsetof(VkPhysicalDeviceVulkan14Features, pushDescriptor)) = VK_TRUE;
}

bool pum_vk_add_features(const pum_vk_adapter *adapter, const pum_mask *mask, pum_arena *arena,
                         VkDeviceCreateInfo *info)
{
    pum_vk_features *room = PUM_NEW(arena, pum_vk_features, 1);
    const char **names =
        PUM_NEW(arena, const char *, (size_t)info->enabledExtensionCount + PUM_VK_PART_COUNT);
    if (!room || !names)
        return false;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        names[i] = info->ppEnabledExtensionNames[i];
    info->ppEnabledExtensionNames = names;
    if (info->pEnabledFeatures) {
        room->core = *info->pEnabledFeatures;
        info->pEnabledFeatures = &room->core;
    }

    pum_vk_adapter wish = choose(adapter, mask);
    for (int part = PUM_VK_FIRST_ENABLED; part < PUM_VK_PART_COUNT; part++) {
        const char *name = wish.has[part] ? pum_vk_extension(adapter, part) : NULL;
        if (name && !lists_extension(info, name))
            names[info->enabledExtensionCount++] = name;
    }
    for (const feature *self = features; self < features + PUM_COUNT_OF(features); self++) {
        const struct holder *holder = holder_of(self);
        if ((!holder || wish.has[holder->part]) && pum_vk_has_feature(&wish, self->offset))
            add_feature(info, self, room);
    }
    if (wish.has[PUM_VK_PUSH_DESCRIPTORS])
        agree_on_push_descriptors(info);
    return true;
}

void pum_vk_keep_enabled(pum_vk_adapter *adapter, const VkDeviceCreateInfo *info)
{
    for (int part = PUM_VK_FIRST_ENABLED; part < PUM_VK_PART_COUNT; part++) {
        const char *name = pum_vk_extension(adapter, part);
        adapter->has[part] &= !name || (adapter->has[PUM_VK_1_1] && lists_extension(info, name));
    }
    for (const feature *self = features; self < features + PUM_COUNT_OF(features); self++) {
        const struct holder *holder = holder_of(self);
        const VkBool32 *flag = find_flag(info, self);
        *flag_at(&adapter->features, self->offset) &=
            flag && *flag && (!holder || adapter->has[holder->part]);
    }
    if (!adapter->features.matrices.cooperativeMatrix)
        adapter->shape_count = 0;
    if (!adapter->has[PUM_VK_FLOAT_CONTROLS])
        adapter->float_controls = (VkPhysicalDeviceFloatControlsProperties){0};
}
