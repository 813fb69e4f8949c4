// Callers that break the rules, and drivers that fail or differ. The drivers are the real one with
// some entries of the device's table of functions replaced.
#include "rig.h"

#include "base/numbers.h"
#include "gpu/vulkan/device.h"

static pum_vk_functions real;

static pum_vk_functions *functions_of(const rig *r)
{
    pum_vk_functions *table = &pum_vk_device_of(r->gpu)->vk;
    real = *table;
    return table;
}

static pum_vk_adapter *adapter_of(const rig *r)
{
    return (pum_vk_adapter *)pum_vk_device_of(r->gpu)->adapter;
}

static void commands_beyond_the_limits_are_refused(void **state)
{
    (void)state;
    rig r = rig_open("max-binding-bytes=4096", NULL);
    pum_gpu_pipelines *set = rig_compile(&r, (pum_ir *[]){rig_mad_kernel(&r, 2)}, 1);
    pum_gpu_buffer *buffer = rig_buffer(&r, PUM_MEMORY_DEVICE, 8192).buffer;
    const struct {
        int kernel;
        int64_t offset, size;
        const char *words;
    } cases[] = {
        {1, 0, 4096, "kernel 1 is not compiled"},
        {0, 4, 4096, "at multiples of"},
        {0, 0, 8192, "at most 4096"},
        {0, 0, 0, "no range"},
        {0, 8192, 4096, "no range of a buffer of 8192"},
        {PUM_GPU_COPY, 4096, 16, "4096 bytes cannot be copied into 16"},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_gpu_range good = {buffer, 0, 4096}, bad = {buffer, cases[i].offset, cases[i].size};
        pum_gpu_command command = {cases[i].kernel, (pum_gpu_range[]){good, bad, good}};
        pum_error error;
        pum_gpu_list *list;
        assert_int_equal(
            r.api->record(r.gpu, &(pum_gpu_list_desc){set, &command, 1}, &error, NULL, &list),
            PUM_BAD_ARGUMENT);
        assert_null(list);
        assert_contains(error.message, cases[i].words);
    }
    rig_close(&r);
}

static void a_kernel_for_a_larger_device_is_refused(void **state)
{
    (void)state;
    rig large = rig_open(NULL, NULL), small = rig_open("max-groups=2", NULL);
    pum_error error;
    pum_ir *kernel = rig_mad_kernel(&large, 2);
    assert_ok(pum_ir_finish(kernel, &error), error);
    pum_gpu_pipelines *set;
    assert_int_equal(
        small.api->compile(small.gpu, (const pum_ir *[]){kernel}, 1, NULL, &error, &set),
        PUM_UNSUPPORTED);
    assert_contains(error.message, "16 workgroups in a row; the device has 2");
    rig_close(&small);
    rig_close(&large);
}

static void a_full_heap_is_not_asked_for_more(void **state)
{
    (void)state;
    enum { MIB = 1 << 20 };
    rig r = rig_open("max-buffer-bytes=4194304,no-unified-memory", NULL);
    for (uint32_t i = 0; i < VK_MAX_MEMORY_HEAPS; i++)
        adapter_of(&r)->memory.memoryHeaps[i].size = i == 0 ? 3 * MIB : 0;
    pum_error error;
    pum_gpu_buffer *first, *second;
    assert_int_equal(r.api->create_buffer(r.gpu, PUM_MEMORY_DEVICE, 5 * MIB, &error, &first),
                     PUM_NO_MEMORY);
    assert_contains(error.message, "allows 4194304");

    assert_ok(r.api->create_buffer(r.gpu, PUM_MEMORY_DEVICE, 2 * MIB, &error, &first), error);
    assert_int_equal(r.api->create_buffer(r.gpu, PUM_MEMORY_DEVICE, 2 * MIB, &error, &second),
                     PUM_NO_MEMORY);
    assert_null(second);
    assert_contains(error.message, "needs 2048 KiB of memory, but the device has 1024 KiB free");
    r.api->destroy_buffer(r.gpu, first);
    rig_buffer(&r, PUM_MEMORY_DEVICE, 2 * MIB);
    rig_close(&r);
}

static VKAPI_ATTR VkResult VKAPI_CALL give_no_pipeline(VkDevice device, VkPipelineCache cache,
                                                       uint32_t count,
                                                       const VkComputePipelineCreateInfo *infos,
                                                       const VkAllocationCallbacks *allocator,
                                                       VkPipeline *out)
{
    (void)device, (void)cache, (void)count, (void)infos, (void)allocator;
    *out = VK_NULL_HANDLE;
    return VK_SUCCESS;
}

static void a_refused_pipeline_is_an_error_and_is_tried_again(void **state)
{
    (void)state;
    rig r = rig_open(NULL, NULL);
    pum_vk_functions *vk = functions_of(&r);
    vk->CreateComputePipelines = give_no_pipeline;
    pum_error error;
    pum_ir *kernel = rig_mad_kernel(&r, 2);
    assert_ok(pum_ir_finish(kernel, &error), error);
    pum_gpu_pipelines *set;
    assert_ok(r.api->compile(r.gpu, (const pum_ir *[]){kernel}, 1, NULL, &error, &set), error);
    assert_int_equal(r.api->poll_pipelines(set, true, &error, NULL), PUM_DEVICE_ERROR);
    assert_contains(error.message, "cannot compile a kernel");

    *vk = real;
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    rig_check_job(&r, &work, 1);
    r.api->destroy_pipelines(set);
    rig_close(&r);
}

static VKAPI_ATTR VkResult VKAPI_CALL lose_device(VkDevice device, VkFence fence)
{
    (void)device, (void)fence;
    return VK_ERROR_DEVICE_LOST;
}

static void a_lost_device_stays_lost(void **state)
{
    (void)state;
    rig r = rig_open(NULL, NULL);
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    pum_error error;
    assert_ok(r.api->submit(work.list, &error), error);
    assert_int_equal(r.api->submit(work.list, &error), PUM_BAD_ARGUMENT);
    pum_vk_functions *vk = functions_of(&r);
    vk->GetFenceStatus = lose_device;
    assert_int_equal(r.api->poll(work.list, false, &error), PUM_DEVICE_LOST);
    assert_contains(error.message, "was lost");

    *vk = real;
    pum_gpu_buffer *buffer;
    pum_gpu_pipelines *set;
    pum_gpu_list *list;
    pum_period spans[JOB_COMMANDS];
    const pum_status later[] = {
        r.api->poll(work.list, true, NULL),
        r.api->submit(work.list, NULL),
        r.api->read_times(work.list, NULL, spans),
        r.api->create_buffer(r.gpu, PUM_MEMORY_DEVICE, 16, NULL, &buffer),
        r.api->upload(r.gpu, (pum_gpu_range){r.buffers[0], 0, 1}, "", NULL),
        r.api->compile(r.gpu, NULL, 0, NULL, NULL, &set),
        r.api->poll_pipelines(r.sets[0], true, NULL, NULL),
        r.api->record(r.gpu, &(pum_gpu_list_desc){0}, NULL, NULL, &list),
    };
    for (size_t i = 0; i < PUM_COUNT_OF(later); i++)
        assert_int_equal(later[i], PUM_DEVICE_LOST);
    rig_close(&r);
}

static VKAPI_ATTR VkResult VKAPI_CALL never_ready(VkDevice device, VkFence fence)
{
    (void)device, (void)fence;
    return VK_NOT_READY;
}

static void waiting_for_a_real_gpu_spins_and_then_blocks(void **state)
{
    (void)state;
    rig r = rig_open(NULL, NULL);
    r.gpu->info.kind = PUM_DEVICE_DISCRETE;
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    for (int seed = 0; seed < 5; seed++)
        rig_check_job(&r, &work, seed);
    functions_of(&r)->GetFenceStatus = never_ready;
    rig_check_job(&r, &work, 5);
    rig_close(&r);
}

// Ticks of a 36-bit counter, ten apart, that wraps round after the second.
static VKAPI_ATTR VkResult VKAPI_CALL give_wrapping_ticks(VkDevice device, VkQueryPool pool,
                                                          uint32_t first, uint32_t count,
                                                          size_t size, void *data,
                                                          VkDeviceSize stride,
                                                          VkQueryResultFlags flags)
{
    (void)device, (void)pool, (void)first, (void)size, (void)stride, (void)flags;
    for (uint64_t i = 0; i < count; i++)
        ((uint64_t *)data)[i] = (10 * i - 15) % (UINT64_C(1) << 36);
    return VK_SUCCESS;
}

static void timestamps_may_wrap_round(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    rig r = rig_open(NULL, NULL);
    job work = rig_job(&r, (pum_gpu_list_desc){.timed = true});
    rig_check_job(&r, &work, 1);
    functions_of(&r)->GetQueryPoolResults = give_wrapping_ticks;
    adapter_of(&r)->properties.limits.timestampPeriod = 1e6f;
    for (uint32_t i = 0; i < adapter_of(&r)->family_count; i++)
        adapter_of(&r)->families[i].timestampValidBits = 36;
    pum_error error;
    pum_period spans[JOB_COMMANDS];
    assert_ok(r.api->read_times(work.list, &error, spans), error);
    for (int i = 0; i < JOB_COMMANDS; i++)
        assert_float_equal(spans[i].end_ms, 10 * (i + 1), 1e-4);
    rig_close(&r);
}

// Memory that is truly not coherent: the host works on a copy, and only flushing and invalidating
// move bytes between that and what the device sees.
static struct shadow {
    VkDeviceMemory memory;
    uint8_t *device;
    _Alignas(16) uint8_t host[4 * JOB_BYTES];
} shadows[8];
static size_t shadow_count;

static VKAPI_ATTR VkResult VKAPI_CALL map_shadow(VkDevice device, VkDeviceMemory memory,
                                                 VkDeviceSize offset, VkDeviceSize size,
                                                 VkMemoryMapFlags flags, void **out)
{
    assert_true(shadow_count < PUM_COUNT_OF(shadows));
    struct shadow *shadow = &shadows[shadow_count++];
    VkResult result = real.MapMemory(device, memory, offset, size, flags, out);
    *shadow = (struct shadow){memory, *out};
    *out = shadow->host;
    return result;
}

static void move_bytes(const VkMappedMemoryRange *range, bool to_device)
{
    struct shadow *shadow = &shadows[shadow_count - 1];  // The latest, as handles are reused.
    while (shadow->memory != range->memory)
        shadow--;
    uint8_t *device = shadow->device + range->offset, *host = shadow->host + range->offset;
    memcpy(to_device ? device : host, to_device ? host : device, range->size);
}

static VKAPI_ATTR VkResult VKAPI_CALL flush_shadow(VkDevice device, uint32_t count,
                                                   const VkMappedMemoryRange *ranges)
{
    for (uint32_t i = 0; i < count; i++)
        move_bytes(&ranges[i], true);
    return real.FlushMappedMemoryRanges(device, count, ranges);
}

static VKAPI_ATTR VkResult VKAPI_CALL invalidate_shadow(VkDevice device, uint32_t count,
                                                        const VkMappedMemoryRange *ranges)
{
    VkResult result = real.InvalidateMappedMemoryRanges(device, count, ranges);
    for (uint32_t i = 0; i < count; i++)
        move_bytes(&ranges[i], false);
    return result;
}

static void memory_need_not_be_coherent(void **state)
{
    (void)state;
    const char *masks[] = {"non-coherent", "non-coherent,no-unified-memory"};
    for (size_t i = 0; i < PUM_COUNT_OF(masks); i++) {
        rig r = rig_open(masks[i], NULL);
        pum_vk_functions *vk = functions_of(&r);
        vk->MapMemory = map_shadow;
        vk->FlushMappedMemoryRanges = flush_shadow;
        vk->InvalidateMappedMemoryRanges = invalidate_shadow;
        job work = rig_job(&r, (pum_gpu_list_desc){0});
        rig_check_job(&r, &work, 1);
        rig_check_job(&r, &work, 2);
        rig_close(&r);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_beyond_the_limits_are_refused),
        cmocka_unit_test(a_kernel_for_a_larger_device_is_refused),
        cmocka_unit_test(a_full_heap_is_not_asked_for_more),
        cmocka_unit_test(a_refused_pipeline_is_an_error_and_is_tried_again),
        cmocka_unit_test(a_lost_device_stays_lost),
        cmocka_unit_test(waiting_for_a_real_gpu_spins_and_then_blocks),
        cmocka_unit_test(timestamps_may_wrap_round),
        cmocka_unit_test(memory_need_not_be_coherent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
