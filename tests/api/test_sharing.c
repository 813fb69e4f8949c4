// Memory that two devices, or a device and the host, both reach.

#define _POSIX_C_SOURCE 200809L

#include "api/objects.h"
#include "api/workshop.h"
#include "gpu/vulkan/device.h"

#include <stdlib.h>
#include <unistd.h>

static const uint32_t count_code[] = {
#include "count.comp.inc"
};

static pum_vk_adapter *adapter_of(const workshop *w)
{
    return (pum_vk_adapter *)pum_vk_device_of(w->device->engine.gpu)->adapter;
}

static void add_call(workshop *w, pum_model *model, pum_argument input, pum_argument output)
{
    pum_model_call call = {sizeof call, &input, &output, 1, 1, PUM_PRECISION_FP32};
    OK(w, pum_list_add_model(w->list, model, &call, &w->error));
}

// The first device computes half of a network, and the second the rest. Both results lie in the
// shared memory, and each device reads what the other wrote.
static void two_devices_share_tensors_by_file_descriptor(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    enum { HEIGHT = 4, WIDTH = 6, FEATURES_AT = 512, OUT_AT = 2560 };
    workshop first = workshop_open(NULL), second = workshop_open("no-unified-memory");
    assert_ptr_not_equal(pum_vulkan_get_handles(first.device)->device,
                         pum_vulkan_get_handles(second.device)->device);
    pum_vulkan_memory memory = {sizeof memory};
    OK(&first, pum_vulkan_create_shared_buffer(first.device, PUM_VULKAN_OPAQUE_FD, 4000,
                                               &first.error, first.buffers));
    OK(&first, pum_vulkan_export_buffer(first.buffers[0], &first.error, &memory));
    OK(&second, pum_vulkan_import_buffer(second.device, &memory, &second.error, second.buffers));
    assert_int_equal(pum_buffer_get_bytes(second.buffers[0]), 4000);

    client oracle = client_open("cpu", NULL, conv_model, NULL);
    float pixels[3 * HEIGHT * WIDTH], results[5 * HEIGHT * WIDTH];
    pum_argument features = {"features",
                             {PUM_FLOAT32, 3, {16, HEIGHT, WIDTH}, .offset = FEATURES_AT}};
    features.array.buffer = first.buffers[0];
    add_call(&first, oracle.model,
             (pum_argument){"data", {PUM_FLOAT32, 3, {3, HEIGHT, WIDTH}, pixels}}, features);
    features.array.buffer = second.buffers[0];
    add_call(&second, oracle.model, features,
             (pum_argument){"out", {.buffer = second.buffers[0], OUT_AT}});
    for (int seed = 0; seed < 2; seed++) {
        memcpy(pixels, some_floats(seed), sizeof pixels);
        OK(&first, pum_list_run(first.list, &first.error));
        OK(&second, pum_list_run(second.list, &second.error));
        OK(&first,
           pum_buffer_read(first.buffers[0], OUT_AT, results, sizeof results, &first.error));
        pum_tensor got = {PUM_FLOAT32, 3, {5, HEIGHT, WIDTH}, results};
        pum_tensor expected = client_run(&oracle, HEIGHT, WIDTH, seed);
        assert_true(largest_difference(&got, &expected) < 1e-5);
    }

    workshop_close(&first);  // The import keeps the memory.
    float again[COUNT_OF(results)];
    OK(&second, pum_buffer_read(second.buffers[0], OUT_AT, again, sizeof again, &second.error));
    assert_memory_equal(again, results, sizeof again);
    workshop_close(&second);
    client_close(&oracle);
}

static void a_descriptor_that_does_not_suit_stays_the_callers(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    workshop w = workshop_open(NULL);
    pum_vulkan_memory good = {sizeof good}, bad;
    pum_buffer *none;
    assert_refused(&w, pum_vulkan_export_buffer(some_buffer(&w, NULL, 16), &w.error, &good),
                   PUM_BAD_ARGUMENT, "pum_vulkan_create_shared_buffer");
    OK(&w, pum_vulkan_create_shared_buffer(w.device, PUM_VULKAN_OPAQUE_FD, 256, &w.error,
                                           &w.buffers[1]));
    OK(&w, pum_vulkan_export_buffer(w.buffers[1], &w.error, &good));

    bad = good, bad.driver_uuid[0] ^= 1;
    assert_refused(&w, pum_vulkan_import_buffer(w.device, &bad, &w.error, &none), PUM_UNSUPPORTED,
                   "another GPU or driver");
    bad = good, bad.bytes = good.allocated_bytes + 1;
    assert_refused(&w, pum_vulkan_import_buffer(w.device, &bad, &w.error, &none), PUM_BAD_ARGUMENT,
                   "of memory, and there are");
    bad = good, bad.memory_type = 40;
    assert_refused(&w, pum_vulkan_import_buffer(w.device, &bad, &w.error, &none), PUM_BAD_ARGUMENT,
                   "no memory type 40");
    bad = good, bad.fd = -1;
    assert_refused(&w, pum_vulkan_import_buffer(w.device, &bad, &w.error, &none), PUM_BAD_ARGUMENT,
                   "no file descriptor");
    adapter_of(&w)->has[PUM_VK_DMA_BUF] = false;
    bad = good, bad.kind = PUM_VULKAN_DMA_BUF;
    assert_refused(&w, pum_vulkan_import_buffer(w.device, &bad, &w.error, &none), PUM_UNSUPPORTED,
                   "VK_EXT_external_memory_dma_buf");
    assert_refused(&w,
                   pum_vulkan_import_android_image(w.device, (struct AHardwareBuffer *)&bad, 2, 2,
                                                   &w.error, w.images),
                   PUM_UNSUPPORTED, "only on Android");
    assert_int_equal(close(good.fd), 0);
    workshop_close(&w);
}

static void host_memory_is_used_in_place(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    enum { BYTES = 65536, AT = 1024 };
    workshop w = workshop_open("no-unified-memory");
    // To a discrete card, it is not the device's own.
    pum_vk_adapter *adapter = adapter_of(&w);
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++)
        adapter->memory.memoryTypes[i].propertyFlags &= ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    int32_t *numbers = aligned_alloc(BYTES, BYTES);
    assert_non_null(numbers);
    pum_vulkan_memory memory = {sizeof memory, PUM_VULKAN_HOST_POINTER, BYTES,
                                .pointer = numbers + 1};
    assert_refused(&w, pum_vulkan_import_buffer(w.device, &memory, &w.error, w.buffers),
                   PUM_BAD_ARGUMENT, "multiple of");
    memory.pointer = numbers;
    OK(&w, pum_vulkan_import_buffer(w.device, &memory, &w.error, w.buffers));
    assert_ptr_equal(pum_buffer_get_data(w.buffers[0]), numbers);

    pum_array array = {PUM_INT32, 1, {2}, NULL, w.buffers[0], 4 * AT};
    OK(&w, pum_list_add_dispatch(w.list, SHADER(&w, count_code), DISPATCH({"numbers", array}),
                                 &w.error));
    memcpy(numbers + AT - 1, (int32_t[]){10, 20, 30, 40}, 16);
    OK(&w, pum_list_run(w.list, &w.error));
    assert_memory_equal(numbers + AT - 1, ((int32_t[]){10, 21, 31, 40}), 16);
    workshop_close(&w);
    free(numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_devices_share_tensors_by_file_descriptor),
        cmocka_unit_test(a_descriptor_that_does_not_suit_stays_the_callers),
        cmocka_unit_test(host_memory_is_used_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
