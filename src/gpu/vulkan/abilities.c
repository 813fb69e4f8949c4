// What a device must have enabled for each capability and extension that a module may declare. What
// is in neither table is refused.
#include "base/numbers.h"
#include "gpu/vulkan/shader.h"

#include <string.h>

typedef enum demand { NOTHING, FEATURE, PART, SUBGROUP_OPERATION } demand;

#define CAPABILITY(name) SpvCapability##name, #name
#define NEEDS(field) FEATURE, offsetof(pum_vk_features, field)
#define SUBGROUPS(name) SUBGROUP_OPERATION, VK_SUBGROUP_FEATURE_##name##_BIT

typedef struct capability {
    uint32_t number;
    const char *name;
    demand demand;
    size_t which;
} capability;

static const capability capabilities[] = {
    {CAPABILITY(Matrix)},
    {CAPABILITY(Shader)},
    {CAPABILITY(Sampled1D)},
    {CAPABILITY(Image1D)},
    {CAPABILITY(SampledBuffer)},
    {CAPABILITY(ImageBuffer)},
    {CAPABILITY(ImageQuery)},
    {CAPABILITY(DerivativeControl)},
    {CAPABILITY(StorageImageExtendedFormats)},
    {CAPABILITY(Float64), NEEDS(core.shaderFloat64)},
    {CAPABILITY(Int64), NEEDS(core.shaderInt64)},
    {CAPABILITY(Int16), NEEDS(core.shaderInt16)},
    {CAPABILITY(Float16), NEEDS(float16.shaderFloat16)},
    {CAPABILITY(Int8), NEEDS(float16.shaderInt8)},
    {CAPABILITY(Int64Atomics), NEEDS(atomic_int64.shaderBufferInt64Atomics)},
    {CAPABILITY(AtomicFloat32AddEXT), NEEDS(atomic_float.shaderBufferFloat32AtomicAdd)},
    {CAPABILITY(ImageGatherExtended), NEEDS(core.shaderImageGatherExtended)},
    {CAPABILITY(StorageImageReadWithoutFormat), NEEDS(core.shaderStorageImageReadWithoutFormat)},
    {CAPABILITY(StorageImageWriteWithoutFormat), NEEDS(core.shaderStorageImageWriteWithoutFormat)},
    {CAPABILITY(UniformBufferArrayDynamicIndexing),
     NEEDS(core.shaderUniformBufferArrayDynamicIndexing)},
    {CAPABILITY(SampledImageArrayDynamicIndexing),
     NEEDS(core.shaderSampledImageArrayDynamicIndexing)},
    {CAPABILITY(StorageBufferArrayDynamicIndexing),
     NEEDS(core.shaderStorageBufferArrayDynamicIndexing)},
    {CAPABILITY(StorageImageArrayDynamicIndexing),
     NEEDS(core.shaderStorageImageArrayDynamicIndexing)},
    {CAPABILITY(StorageBuffer16BitAccess), NEEDS(storage_16.storageBuffer16BitAccess)},
    {CAPABILITY(UniformAndStorageBuffer16BitAccess),
     NEEDS(storage_16.uniformAndStorageBuffer16BitAccess)},
    {CAPABILITY(StoragePushConstant16), NEEDS(storage_16.storagePushConstant16)},
    {CAPABILITY(StorageBuffer8BitAccess), NEEDS(storage_8.storageBuffer8BitAccess)},
    {CAPABILITY(UniformAndStorageBuffer8BitAccess),
     NEEDS(storage_8.uniformAndStorageBuffer8BitAccess)},
    {CAPABILITY(StoragePushConstant8), NEEDS(storage_8.storagePushConstant8)},
    {CAPABILITY(VariablePointersStorageBuffer), NEEDS(pointers.variablePointersStorageBuffer)},
    {CAPABILITY(VariablePointers), NEEDS(pointers.variablePointers)},
    {CAPABILITY(VulkanMemoryModel), NEEDS(memory_model.vulkanMemoryModel)},
    {CAPABILITY(VulkanMemoryModelDeviceScope), NEEDS(memory_model.vulkanMemoryModelDeviceScope)},
    {CAPABILITY(DotProduct), NEEDS(dots.shaderIntegerDotProduct)},
    {CAPABILITY(DotProductInputAll), NEEDS(dots.shaderIntegerDotProduct)},
    {CAPABILITY(DotProductInput4x8Bit), NEEDS(dots.shaderIntegerDotProduct)},
    {CAPABILITY(DotProductInput4x8BitPacked), NEEDS(dots.shaderIntegerDotProduct)},
    {SPV_CAPABILITY_MATRIX_TILES, "CooperativeMatrixKHR", NEEDS(matrices.cooperativeMatrix)},
    {CAPABILITY(DenormPreserve), PART, PUM_VK_FLOAT_CONTROLS},
    {CAPABILITY(DenormFlushToZero), PART, PUM_VK_FLOAT_CONTROLS},
    {CAPABILITY(SignedZeroInfNanPreserve), PART, PUM_VK_FLOAT_CONTROLS},
    {CAPABILITY(RoundingModeRTE), PART, PUM_VK_FLOAT_CONTROLS},
    {CAPABILITY(RoundingModeRTZ), PART, PUM_VK_FLOAT_CONTROLS},
    {CAPABILITY(GroupNonUniform), SUBGROUPS(BASIC)},
    {CAPABILITY(GroupNonUniformVote), SUBGROUPS(VOTE)},
    {CAPABILITY(GroupNonUniformArithmetic), SUBGROUPS(ARITHMETIC)},
    {CAPABILITY(GroupNonUniformBallot), SUBGROUPS(BALLOT)},
    {CAPABILITY(GroupNonUniformShuffle), SUBGROUPS(SHUFFLE)},
    {CAPABILITY(GroupNonUniformShuffleRelative), SUBGROUPS(SHUFFLE_RELATIVE)},
    {CAPABILITY(GroupNonUniformClustered), SUBGROUPS(CLUSTERED)},
    {CAPABILITY(GroupNonUniformQuad), SUBGROUPS(QUAD)},
};

static const struct {
    const char *name;
    pum_vk_part part;
} extensions[] = {
    {"SPV_KHR_storage_buffer_storage_class", PUM_VK_1_1},
    {"SPV_KHR_16bit_storage", PUM_VK_1_1},
    {"SPV_KHR_variable_pointers", PUM_VK_1_1},
    {"SPV_EXT_descriptor_indexing", PUM_VK_1_2},
    {"SPV_KHR_8bit_storage", PUM_VK_STORAGE_8},
    {"SPV_KHR_float_controls", PUM_VK_FLOAT_CONTROLS},
    {"SPV_KHR_no_integer_wrap_decoration", PUM_VK_1_2},
    {"SPV_KHR_vulkan_memory_model", PUM_VK_MEMORY_MODEL},
    {"SPV_KHR_integer_dot_product", PUM_VK_DOTS},
    {"SPV_KHR_non_semantic_info", PUM_VK_NON_SEMANTIC},
    {"SPV_KHR_cooperative_matrix", PUM_VK_MATRICES},
    {"SPV_EXT_shader_atomic_float_add", PUM_VK_ATOMIC_FLOAT},
};

// A caller's device may have enabled what a mask hides.
static bool is_masked(const pum_vk_device *device, const capability *self)
{
    const pum_mask *mask = &device->mask;
    return (mask->no_subgroups && self->demand == SUBGROUP_OPERATION) ||
           (mask->no_float16 && self->number == SpvCapabilityFloat16) ||
           (mask->no_int64 && self->number == SpvCapabilityInt64);
}

static bool is_met(const pum_vk_adapter *adapter, const capability *self)
{
    switch (self->demand) {
    case FEATURE:
        return pum_vk_has_feature(adapter, self->which);
    case PART:
        return adapter->has[self->which];
    case SUBGROUP_OPERATION:
        return (adapter->subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
               (adapter->subgroups.supportedOperations & self->which);
    default:
        return true;
    }
}

static pum_status check_capability(const pum_vk_device *device, uint32_t number, pum_error *error)
{
    const capability *self = capabilities, *end = capabilities + PUM_COUNT_OF(capabilities);
    while (self < end && self->number != number)
        self++;
    if (self == end)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "the shader needs SPIR-V's capability %u, which Pumice does not enable",
                        number);
    if (is_met(device->adapter, self) && !is_masked(device, self))
        return PUM_OK;
    pum_error_set(error, PUM_UNSUPPORTED,
                  "the shader needs the capability %s, which %s lacks or has not enabled",
                  self->name, device->gpu.info.name);
    if (self->demand == FEATURE)
        pum_error_append(error, " (the feature %s)", pum_vk_feature_name(self->which));
    return PUM_UNSUPPORTED;
}

static pum_status check_extension(const pum_vk_device *device, const char *name, pum_error *error)
{
    for (size_t i = 0; i < PUM_COUNT_OF(extensions); i++)
        if (strcmp(extensions[i].name, name) == 0 && device->adapter->has[extensions[i].part])
            return PUM_OK;
    return pum_fail(error, PUM_UNSUPPORTED,
                    "the shader needs the extension %s, which is not enabled on %s", name,
                    device->gpu.info.name);
}

pum_status pum_vk_check_abilities(const pum_vk_device *device, const pum_spv_module *module,
                                  const pum_spv_kernel *kernel, pum_error *error)
{
    static const uint32_t newest_spirv[] = {0, 3, 5, 6};  // For each version of Vulkan.
    const pum_vk_adapter *adapter = device->adapter;
    uint32_t vulkan = VK_API_VERSION_MINOR(adapter->version), spirv = module->version >> 8 & 0xFF;
    if (spirv > newest_spirv[vulkan])
        return pum_fail(
            error, PUM_UNSUPPORTED,
            "the shader is SPIR-V 1.%u, and Vulkan 1.%u on %s takes up to 1.%u; compile "
            "it with --target-env vulkan1.%u",
            spirv, vulkan, device->gpu.info.name, newest_spirv[vulkan], vulkan);
    if (kernel->sizes_by_id && !adapter->features.maintenance_4.maintenance4)
        return pum_fail(
            error, PUM_UNSUPPORTED,
            "the shader uses LocalSizeId, which needs the feature maintenance4; compile "
            "it for Vulkan 1.2 or older");
    for (int i = 0; i < kernel->capability_count; i++)
        PUM_TRY(check_capability(device, kernel->capabilities[i], error));
    for (int i = 0; i < kernel->extension_count; i++)
        PUM_TRY(check_extension(device, kernel->extensions[i], error));
    return PUM_OK;
}
