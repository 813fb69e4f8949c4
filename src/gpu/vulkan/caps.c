// From what a driver advertises to what kernels may rely on. Every vendor's quirk is here.
#include "base/numbers.h"
#include "gpu/estimates.h"
#include "gpu/vulkan/adapter.h"

static bool has_all(VkFlags flags, VkFlags wanted)
{
    return (flags & wanted) == wanted;
}

// Subgroups and matrices --------------------------------------------------------------------------

// The advertised size is not enough: Intel says 32 and may run 8, and MoltenVK on AMD says 64 and
// runs 32. It must be the only size, or one that a pipeline can demand.
static void derive_subgroups(const pum_vk_adapter *adapter, pum_caps *caps)
{
    const VkPhysicalDeviceSubgroupSizeControlProperties *sizes = &adapter->size_control;
    const VkPhysicalDeviceSubgroupSizeControlFeatures *control = &adapter->features.size_control;
    if (!control->computeFullSubgroups ||
        !has_all(adapter->subgroups.supportedStages, VK_SHADER_STAGE_COMPUTE_BIT) ||
        !has_all(adapter->subgroups.supportedOperations,
                 VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT))
        return;
    // Shuffles give garbage with some versions of Adreno's driver.
    if (adapter->driver.driverID == VK_DRIVER_ID_QUALCOMM_PROPRIETARY)
        return;

    int64_t size = pum_clamp(32, sizes->minSubgroupSize, sizes->maxSubgroupSize);
    if (pum_vk_subgroups_vary(adapter)) {
        int64_t max_threads = size * sizes->maxComputeWorkgroupSubgroups;
        if (!control->subgroupSizeControl || max_threads < 128 ||
            !has_all(sizes->requiredSubgroupSizeStages, VK_SHADER_STAGE_COMPUTE_BIT))
            return;
        caps->max_threads = (int)pum_min(caps->max_threads, max_threads);
    }
    caps->subgroup_size = size > 1 ? (int)size : 0;
}

// AMD's own drivers advertise matrices without the hardware, and on Intel Arc they can be slower
// than plain code, so a driver must be known to be good.
static bool trusts_matrices(const pum_vk_adapter *adapter, int subgroup_size)
{
    switch ((int)adapter->driver.driverID) {
    case VK_DRIVER_ID_NVIDIA_PROPRIETARY:  // 565.90 gives garbage.
        return adapter->properties.driverVersion >> 14 != (565 << 8 | 90);
    case VK_DRIVER_ID_MESA_RADV:
    case PUM_VK_DRIVER_NVK:
        return true;
    case VK_DRIVER_ID_MESA_LLVMPIPE:  // 26.2 crashes at other vector widths.
        return subgroup_size == 8;
    default:
        return false;
    }
}

static bool multiplies(const VkCooperativeMatrixPropertiesKHR *shape, int operands, int sums)
{
    return shape->scope == VK_SCOPE_SUBGROUP_KHR && !shape->saturatingAccumulation &&
           (int)shape->AType == operands && shape->BType == shape->AType &&
           (int)shape->CType == sums && shape->ResultType == shape->CType &&
           (shape->MSize | shape->NSize | shape->KSize) % 8 == 0;
}

static int depth_for_bytes(const pum_vk_adapter *adapter, int m, int n)
{
    for (uint32_t i = 0; adapter->features.float16.shaderInt8 && i < adapter->shape_count; i++) {
        const VkCooperativeMatrixPropertiesKHR *shape = &adapter->shapes[i];
        if (multiplies(shape, VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR) &&
            (int)shape->MSize == m && (int)shape->NSize == n && shape->KSize % 16 == 0)
            return (int)shape->KSize;
    }
    return 0;
}

static void derive_matrices(const pum_vk_adapter *adapter, pum_caps *caps)
{
    if (!adapter->features.memory_model.vulkanMemoryModel ||
        !trusts_matrices(adapter, caps->subgroup_size))
        return;
    // Drivers list their faster shapes first.
    for (uint32_t i = 0; i < adapter->shape_count; i++) {
        const VkCooperativeMatrixPropertiesKHR *shape = &adapter->shapes[i];
        bool favourite = shape->MSize == 16 && shape->NSize == 16 && shape->KSize == 16;
        if (multiplies(shape, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR) &&
            (favourite || !caps->matrix.m)) {
            caps->matrix.m = (int)shape->MSize;
            caps->matrix.n = (int)shape->NSize;
            caps->matrix.k = (int)shape->KSize;
        }
    }
    caps->matrix.byte_k = depth_for_bytes(adapter, caps->matrix.m, caps->matrix.n);
}

// Where a driver only emulates them, kernels do better by unpacking each operand once.
static bool has_byte_dots(const pum_vk_adapter *adapter)
{
    return adapter->features.dots.shaderIntegerDotProduct &&
           (adapter->dots.integerDotProduct4x8BitPackedSignedAccelerated ||
            pum_vk_kind(adapter) == PUM_DEVICE_SOFTWARE);
}

// Queues ------------------------------------------------------------------------------------------

static int find_family(const pum_vk_adapter *adapter, VkQueueFlags wanted, VkQueueFlags unwanted)
{
    for (uint32_t i = 0; i < adapter->family_count; i++) {
        VkQueueFlags flags = adapter->families[i].queueFlags;
        if (has_all(flags, wanted) && !(flags & unwanted))
            return (int)i;
    }
    return -1;
}

// Work on a queue without graphics does not hold up the desktop.
pum_vk_queue_choice pum_vk_choose_queues(const pum_vk_adapter *adapter, const pum_mask *mask)
{
    const VkQueueFlags copying =
        VK_QUEUE_TRANSFER_BIT | VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_PROTECTED_BIT;
    pum_vk_queue_choice choice = {
        .compute = find_family(adapter, VK_QUEUE_COMPUTE_BIT, VK_QUEUE_GRAPHICS_BIT),
        .transfer = find_family(adapter, VK_QUEUE_TRANSFER_BIT, ~copying),
    };
    if (choice.compute < 0 || mask->no_compute_queue)
        choice.compute = find_family(adapter, VK_QUEUE_COMPUTE_BIT, 0);
    if (mask->no_transfer_queue)
        choice.transfer = -1;
    return choice;
}

// Memory ------------------------------------------------------------------------------------------

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

// The flags that a type must have, and the points that each flag earns it.
typedef struct taste {
    VkMemoryPropertyFlags required;
    int local, visible, coherent, cached;
} taste;

// The part of a discrete card that the host can map may be tiny, and is slow to read.
static const taste discrete_tastes[] = {
    [PUM_MEMORY_DEVICE] = {LOCAL, .visible = -1},
    [PUM_MEMORY_UPLOAD] = {VISIBLE, .local = -4, .coherent = 2, .cached = 1},
    [PUM_MEMORY_READBACK] = {VISIBLE, .cached = 4, .local = -2, .coherent = 1},
};

// An integrated GPU's own heap may be a small carve-out, beside system memory that is as good.
static const taste unified_tastes[] = {
    [PUM_MEMORY_DEVICE] = {0, .local = 8, .visible = 4, .coherent = 2, .cached = -1},
    [PUM_MEMORY_UPLOAD] = {VISIBLE, .local = 4, .coherent = 2, .cached = 1},
    [PUM_MEMORY_READBACK] = {VISIBLE, .cached = 4, .local = 2, .coherent = 1},
};

static int score(const taste *likes, VkMemoryPropertyFlags flags)
{
    return has_all(flags, LOCAL) * likes->local + has_all(flags, VISIBLE) * likes->visible +
           has_all(flags, COHERENT) * likes->coherent + has_all(flags, CACHED) * likes->cached;
}

int pum_vk_choose_memory(const pum_vk_adapter *adapter, pum_memory memory, bool unified,
                         uint32_t allowed)
{
    const taste *likes = unified ? &unified_tastes[memory] : &discrete_tastes[memory];
    const VkMemoryType *types = adapter->memory.memoryTypes;
    int best = -1;
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++) {
        VkMemoryPropertyFlags flags = types[i].propertyFlags;
        bool ordinary = has_all(LOCAL | VISIBLE | COHERENT | CACHED, flags);
        if ((allowed >> i & 1) && ordinary && has_all(flags, likes->required) &&
            (best < 0 || score(likes, flags) > score(likes, types[best].propertyFlags)))
            best = (int)i;
    }
    return best;
}

static bool has_unified_memory(const pum_vk_adapter *adapter)
{
    pum_device_kind kind = pum_vk_kind(adapter);
    int type = pum_vk_choose_memory(adapter, PUM_MEMORY_UPLOAD, true, UINT32_MAX);
    return (kind == PUM_DEVICE_INTEGRATED || kind == PUM_DEVICE_SOFTWARE) && type >= 0 &&
           has_all(adapter->memory.memoryTypes[type].propertyFlags, LOCAL);
}

// Limits ------------------------------------------------------------------------------------------

static int64_t least(int64_t a, int64_t b, int64_t c)
{
    return pum_min(pum_min(a, b), c);
}

static int64_t largest_buffer(const pum_vk_adapter *adapter)
{
    uint64_t bytes = pum_vk_memory_bytes(adapter);
    if (pum_vk_kind(adapter) != PUM_DEVICE_DISCRETE)  // Other heaps will do as well.
        bytes = INT64_MAX;
    // Vulkan 1.0 cannot be asked; later versions promise this much.
    uint64_t allocation =
        adapter->has[PUM_VK_1_1] ? adapter->allocations.maxMemoryAllocationSize : 1 << 30;
    if (allocation < bytes)
        bytes = allocation;
    if (adapter->has[PUM_VK_1_3] && adapter->buffers.maxBufferSize < bytes)
        bytes = adapter->buffers.maxBufferSize;
    return (int64_t)bytes;
}

static void derive_limits(const pum_vk_adapter *adapter, pum_caps *caps)
{
    const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
    const uint32_t *groups = limits->maxComputeWorkGroupCount;
    caps->max_threads = (int)least(limits->maxComputeWorkGroupInvocations,
                                   limits->maxComputeWorkGroupSize[0], INT32_MAX);
    caps->max_groups = (int)pum_min(least(groups[0], groups[1], groups[2]), INT32_MAX);
    caps->max_shared_bytes = (int)pum_min(limits->maxComputeSharedMemorySize, INT32_MAX);
    caps->max_bindings = (int)least(limits->maxPerStageDescriptorStorageBuffers,
                                    limits->maxDescriptorSetStorageBuffers, PUM_IR_MAX_BINDINGS);
    // Kernels index with signed 32-bit integers.
    caps->max_binding_bytes = pum_min(limits->maxStorageBufferRange, INT32_MAX);
    caps->max_buffer_bytes = largest_buffer(adapter);
    caps->binding_alignment = (int)pum_max(pum_max(16, (int64_t)limits->nonCoherentAtomSize),
                                           (int64_t)limits->minStorageBufferOffsetAlignment);
}

static int count_cores(const pum_vk_adapter *adapter)
{
    // At most one of the three is not zero.
    const VkPhysicalDeviceShaderCorePropertiesAMD *amd = &adapter->amd;
    uint32_t cores =
        adapter->nvidia.shaderSMCount + adapter->arm.shaderCoreCount +
        amd->shaderEngineCount * amd->shaderArraysPerEngineCount * amd->computeUnitsPerShaderArray;
    return cores ? (int)cores : pum_estimate_for(pum_vk_kind(adapter)).cores;
}

pum_caps pum_vk_caps(const pum_vk_adapter *adapter, const pum_mask *mask)
{
    const VkPhysicalDeviceFloatControlsProperties *rounding = &adapter->float_controls;
    bool float16 = adapter->features.float16.shaderFloat16;
    int family = pum_vk_choose_queues(adapter, mask).compute;
    pum_caps caps = {
        .byte_dots = has_byte_dots(adapter),
        .float16 = float16,
        .round_to_even =
            float16 && rounding->shaderRoundingModeRTEFloat16 &&
            rounding->roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE,
        .unified_memory = has_unified_memory(adapter),
        .timestamps = family >= 0 && adapter->families[family].timestampValidBits > 0,
        .software = pum_vk_kind(adapter) == PUM_DEVICE_SOFTWARE,
        .cores = count_cores(adapter),
        .slowest_flops = pum_estimate_for(pum_vk_kind(adapter)).slowest_flops,
    };
    derive_limits(adapter, &caps);
    derive_subgroups(adapter, &caps);
    derive_matrices(adapter, &caps);
    pum_mask_apply(mask, &caps);
    return caps;
}
