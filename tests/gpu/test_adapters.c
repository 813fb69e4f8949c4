// What the back end concludes about hardware that is not at hand, from made-up answers of drivers.
#include "test.h"

#include "base/numbers.h"
#include "gpu/vulkan/adapter.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    F16 = VK_COMPONENT_TYPE_FLOAT16_KHR,
    F32 = VK_COMPONENT_TYPE_FLOAT32_KHR,
    I8 = VK_COMPONENT_TYPE_SINT8_KHR,
    I32 = VK_COMPONENT_TYPE_SINT32_KHR,
};

#define SHAPE(m, n, k, operand, sum)                                                               \
    {                                                                                              \
        0, NULL, m, n, k, operand, operand, sum, sum, VK_FALSE, VK_SCOPE_SUBGROUP_KHR              \
    }
#define GIB (UINT64_C(1) << 30)

static const VkCooperativeMatrixPropertiesKHR shapes[] = {
    SHAPE(16, 16, 16, F16, F16), SHAPE(16, 8, 16, F16, F32), SHAPE(16, 16, 16, F16, F32),
    SHAPE(16, 8, 8, F16, F32),   SHAPE(16, 8, 64, I8, I32),  SHAPE(16, 16, 32, I8, I32),
};

static const pum_vk_adapter card = {
    .has = {[PUM_VK_1_1] = true},
    .properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    .properties.limits =
        {
            .maxComputeWorkGroupInvocations = 1024,
            .maxComputeWorkGroupSize = {1024, 1024, 64},
            .maxComputeWorkGroupCount = {UINT32_MAX, 65535, 65535},
            .maxStorageBufferRange = UINT32_MAX,
            .maxPerStageDescriptorStorageBuffers = UINT32_MAX,
            .maxDescriptorSetStorageBuffers = UINT32_MAX,
            .minStorageBufferOffsetAlignment = 4,
            .nonCoherentAtomSize = 64,
        },
    .allocations.maxMemoryAllocationSize = UINT64_MAX,
    .memory =
        {
            .memoryHeapCount = 3,
            .memoryHeaps = {{8 * GIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                            {32 * GIB},
                            {GIB / 4, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}},
            .memoryTypeCount = 5,
            .memoryTypes = {{0, 1},
                            {LOCAL | VISIBLE | COHERENT, 2},
                            {LOCAL, 0},
                            {VISIBLE | COHERENT, 1},
                            {VISIBLE | COHERENT | CACHED, 1}},
        },
    .family_count = 4,
    .families =
        {
            {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 16},
            {VK_QUEUE_TRANSFER_BIT | 0x20, 1},  // For video.
            {VK_QUEUE_TRANSFER_BIT | VK_QUEUE_SPARSE_BINDING_BIT, 2},
            {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 8},
        },
    .features.float16.shaderFloat16 = VK_TRUE,
    .features.memory_model.vulkanMemoryModel = VK_TRUE,
    .features.size_control = {.subgroupSizeControl = VK_TRUE, .computeFullSubgroups = VK_TRUE},
    .shapes = shapes,
    .shape_count = PUM_COUNT_OF(shapes),
    .driver.driverID = VK_DRIVER_ID_NVIDIA_PROPRIETARY,
    .subgroups.supportedStages = VK_SHADER_STAGE_COMPUTE_BIT,
    .subgroups.supportedOperations =
        VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT,
    .size_control = {.minSubgroupSize = 32, .maxSubgroupSize = 32},
};

static pum_caps caps_of(const pum_vk_adapter *adapter)
{
    return pum_vk_caps(adapter, &(pum_mask){0});
}

static void limits_fit_what_kernels_can_count(void **state)
{
    (void)state;
    pum_caps caps = caps_of(&card);
    assert_int_equal(caps.max_groups, 65535);
    assert_int_equal(caps.max_bindings, PUM_IR_MAX_BINDINGS);
    assert_int_equal(caps.binding_alignment, 64);
    assert_int_equal(caps.max_binding_bytes, 2 * GIB - 64);
    assert_int_equal(caps.max_buffer_bytes, 8 * GIB);
}

static void cores_are_counted_or_estimated(void **state)
{
    (void)state;
    pum_vk_adapter nvidia = card, amd = card;
    nvidia.nvidia.shaderSMCount = 132;
    amd.amd.shaderEngineCount = 6;
    amd.amd.shaderArraysPerEngineCount = 2;
    amd.amd.computeUnitsPerShaderArray = 8;
    assert_int_equal(caps_of(&nvidia).cores, 132);
    assert_int_equal(caps_of(&amd).cores, 96);
    assert_true(caps_of(&card).cores > 0);
}

static void a_subgroup_size_must_be_certain(void **state)
{
    (void)state;
    const struct {
        uint32_t min, max, most_subgroups;
        bool can_pin;
        int size, max_threads;
    } cases[] = {
        {32, 32, 0, false, 32, 1024}, {64, 64, 0, false, 64, 1024},  {8, 32, 64, true, 32, 1024},
        {32, 64, 16, true, 32, 512},  {64, 128, 16, true, 64, 1024}, {4, 16, 64, true, 16, 1024},
        {32, 64, 64, false, 0, 1024}, {8, 32, 2, true, 0, 1024},     {1, 1, 0, false, 0, 1024},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_vk_adapter adapter = card;
        adapter.size_control = (VkPhysicalDeviceSubgroupSizeControlProperties){
            .minSubgroupSize = cases[i].min,
            .maxSubgroupSize = cases[i].max,
            .maxComputeWorkgroupSubgroups = cases[i].most_subgroups,
            .requiredSubgroupSizeStages = cases[i].can_pin ? VK_SHADER_STAGE_COMPUTE_BIT : 0,
        };
        assert_int_equal(caps_of(&adapter).subgroup_size, cases[i].size);
        assert_int_equal(caps_of(&adapter).max_threads, cases[i].max_threads);
    }
    pum_vk_adapter no_shuffles = card, adreno = card;
    no_shuffles.subgroups.supportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
    adreno.driver.driverID = VK_DRIVER_ID_QUALCOMM_PROPRIETARY;
    assert_int_equal(caps_of(&no_shuffles).subgroup_size, 0);
    assert_int_equal(caps_of(&adreno).subgroup_size, 0);
}

static void matrices_need_a_trusted_driver_and_fp32_sums(void **state)
{
    (void)state;
    const struct {
        VkDriverId driver;
        uint32_t version, shape_count;
        int n;
    } cases[] = {
        {VK_DRIVER_ID_NVIDIA_PROPRIETARY, 580u << 22 | 90 << 14, 4, 16},
        {VK_DRIVER_ID_NVIDIA_PROPRIETARY, 565u << 22 | 90 << 14, 4, 0},
        {VK_DRIVER_ID_MESA_RADV, 0, 2, 8},
        {VK_DRIVER_ID_MESA_RADV, 0, 1, 0},
        {VK_DRIVER_ID_AMD_PROPRIETARY, 0, 4, 0},
        {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 0, 4, 0},
        {VK_DRIVER_ID_MESA_LLVMPIPE, 0, 4, 0},  // With subgroups of 32.
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_vk_adapter adapter = card;
        adapter.driver.driverID = cases[i].driver;
        adapter.properties.driverVersion = cases[i].version;
        adapter.shape_count = cases[i].shape_count;
        assert_int_equal(caps_of(&adapter).matrix.n, cases[i].n);
    }
}

static void byte_matrices_have_the_rows_and_columns_of_the_others(void **state)
{
    (void)state;
    pum_vk_adapter adapter = card;
    adapter.driver.driverID = VK_DRIVER_ID_MESA_RADV;
    adapter.shape_count = PUM_COUNT_OF(shapes);
    assert_int_equal(caps_of(&adapter).matrix.byte_k, 0);
    adapter.features.float16.shaderInt8 = VK_TRUE;
    assert_int_equal(caps_of(&adapter).matrix.byte_k, 32);
}

static void dedicated_queues_are_preferred(void **state)
{
    (void)state;
    pum_vk_queue_choice choice = pum_vk_choose_queues(&card, &(pum_mask){0});
    assert_true(choice.compute == 3 && choice.transfer == 2);
    pum_mask mask = {.no_compute_queue = true, .no_transfer_queue = true};
    choice = pum_vk_choose_queues(&card, &mask);
    assert_true(choice.compute == 0 && choice.transfer < 0);
}

static void check_memory(const pum_vk_adapter *adapter, int device, int upload, int readback)
{
    bool unified = caps_of(adapter).unified_memory;
    assert_int_equal(pum_vk_choose_memory(adapter, PUM_MEMORY_DEVICE, unified, ~0u), device);
    assert_int_equal(pum_vk_choose_memory(adapter, PUM_MEMORY_UPLOAD, unified, ~0u), upload);
    assert_int_equal(pum_vk_choose_memory(adapter, PUM_MEMORY_READBACK, unified, ~0u), readback);
}

static void a_card_stages_through_system_memory(void **state)
{
    (void)state;
    assert_false(caps_of(&card).unified_memory);
    check_memory(&card, 2, 4, 4);
    assert_int_equal(pum_vk_choose_memory(&card, PUM_MEMORY_READBACK, false, 0xF), 3);
    assert_int_equal(pum_vk_choose_memory(&card, PUM_MEMORY_DEVICE, false, 0x19), -1);
}

static void a_phone_reads_back_cached_even_if_not_coherent(void **state)
{
    (void)state;
    pum_vk_adapter phone = card;
    phone.properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    phone.memory.memoryTypeCount = 4;
    const VkMemoryType types[] = {
        {LOCAL | VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT},
        {LOCAL},
        {LOCAL | VISIBLE | COHERENT},
        {LOCAL | VISIBLE | CACHED},
    };
    memcpy(phone.memory.memoryTypes, types, sizeof types);
    assert_true(caps_of(&phone).unified_memory);
    check_memory(&phone, 2, 2, 3);
}

static void devices_are_ranked_and_merged(void **state)
{
    (void)state;
    const struct {
        VkPhysicalDeviceType type;
        VkDriverId driver;
        uint8_t uuid;
        int place;
    } listed[] = {
        {VK_PHYSICAL_DEVICE_TYPE_CPU, VK_DRIVER_ID_MESA_LLVMPIPE, 0, 6},
        {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, PUM_VK_DRIVER_DOZEN, 1, -1},
        {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_DRIVER_ID_MESA_VENUS, 0, 5},
        {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_DRIVER_ID_MOLTENVK, 2, 3},
        {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_DRIVER_ID_MOLTENVK, 2, 4},
        {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_DRIVER_ID_NVIDIA_PROPRIETARY, 1, 1},
        {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_DRIVER_ID_NVIDIA_PROPRIETARY, 3, 2},
        {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_DRIVER_ID_MESA_RADV, 4, 0},  // The largest.
    };
    enum { COUNT = PUM_COUNT_OF(listed) };
    pum_vk_adapter adapters[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        adapters[i] = card;
        adapters[i].properties.deviceID = i;
        adapters[i].properties.deviceType = listed[i].type;
        adapters[i].driver.driverID = listed[i].driver;
        adapters[i].ids.deviceUUID[5] = listed[i].uuid;
    }
    adapters[COUNT - 1].memory.memoryHeaps[0].size *= 2;
    assert_int_equal(pum_vk_rank(adapters, COUNT), COUNT - 1);
    for (int i = 0; i < COUNT - 1; i++)
        assert_int_equal(listed[adapters[i].properties.deviceID].place, i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(limits_fit_what_kernels_can_count),
        cmocka_unit_test(cores_are_counted_or_estimated),
        cmocka_unit_test(a_subgroup_size_must_be_certain),
        cmocka_unit_test(matrices_need_a_trusted_driver_and_fp32_sums),
        cmocka_unit_test(byte_matrices_have_the_rows_and_columns_of_the_others),
        cmocka_unit_test(dedicated_queues_are_preferred),
        cmocka_unit_test(a_card_stages_through_system_memory),
        cmocka_unit_test(a_phone_reads_back_cached_even_if_not_coherent),
        cmocka_unit_test(devices_are_ranked_and_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
