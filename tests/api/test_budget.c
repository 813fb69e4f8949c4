// Memory limits, on every kind of device.

#include "api/client.h"
#include "base/numbers.h"

#include <pumice/compute.h>

#include <stdlib.h>

#define KIB UINT64_C(1024)

static const struct {
    const char *device, *mask;
} devices[] = {{"cpu"}, {"vulkan"}, {"vulkan", "no-unified-memory,vulkan-1.0"}, {"webgpu"}};

static size_t count_devices(void)
{
    return PUM_COUNT_OF(devices) - !getenv("PUMICE_WGPU");
}

static client open_limited(size_t index, uint64_t limit)
{
    client c = {.model = load_model(conv_model, NULL)};
    pum_device_options options = {sizeof options, devices[index].device, "off", devices[index].mask,
                                  .memory_limit = limit};
    assert_ok(pum_device_open(&options, &c.error, &c.device), c.error);
    client_start(&c, &(pum_session_options){.exact_sizes = true});
    return c;
}

static pum_status prepare(client *c, int64_t height, int64_t width)
{
    pum_tensor input = {PUM_FLOAT32, 3, {3, height, width}};
    assert_ok(pum_session_set_input(c->session, "data", &input, &c->error), c->error);
    return pum_session_prepare(c->session, &c->error);
}

static void a_refusal_tells_the_limit_that_would_do(void **state)
{
    (void)state;
    for (size_t i = 0; i < count_devices(); i++) {
        client c = open_limited(i, 64 * KIB);
        assert_int_equal(prepare(&c, 60, 60), PUM_NO_MEMORY);
        assert_contains(c.error.message, "the limit of 64 KiB leaves 64 KiB");
        assert_contains(c.error.message, "the plan needs ");
        uint64_t needed = strtoull(c.error.message + strlen("the plan needs "), NULL, 10) * KIB;
        assert_int_equal(pum_device_get_free_memory(c.device), 64 * KIB);
        client_run(&c, 4, 4, 0);
        client_close(&c);

        c = open_limited(i, needed);
        client_run(&c, 60, 60, 0);
        uint64_t left = pum_device_get_free_memory(c.device);
        assert_true(left < KIB);
        if (i > 0)
            assert_int_equal(pum_session_get_plan(c.session)->device_bytes, needed - left);
        pum_session_release(c.session);
        c.session = NULL;
        assert_int_equal(pum_device_get_free_memory(c.device), needed);
        client_close(&c);
    }
}

static void earlier_plans_make_room(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    for (size_t i = 0; i < 2; i++) {
        client c = open_limited(i, 700 * KIB);
        for (int width = 58; width <= 60; width++) {
            pum_tensor got = client_run(&c, 60, width, 0);
            pum_tensor expected = client_run(&oracle, 60, width, 0);
            assert_true(largest_difference(&got, &expected) < 1e-5);
            assert_true(pum_device_get_free_memory(c.device) < 400 * KIB);
        }
        client_close(&c);
    }
    client_close(&oracle);
}

static void a_plan_whose_output_is_bound_stays(void **state)
{
    (void)state;
    client c = open_limited(0, 700 * KIB);
    pum_tensor part = client_run(&c, 60, 60, 0);
    float first = *(const float *)part.data;
    part.shape[0] = 3;
    part.shape[2] = 59;
    assert_ok(pum_session_set_input(c.session, "data", &part, &c.error), c.error);
    assert_int_equal(pum_session_run(c.session, &c.error), PUM_NO_MEMORY);
    assert_true(*(const float *)part.data == first);
    client_close(&c);
}

static void buffers_and_images_count(void **state)
{
    (void)state;
    client c = open_limited(1, 1024 * KIB);
    pum_buffer *buffer, *second;
    pum_image *image;
    pum_buffer_options half = {sizeof half, .bytes = 600 * KIB};
    pum_image_options square = {sizeof square, PUM_TEXEL_RGBA8_UNORM, 400, 400};
    assert_ok(pum_buffer_create(c.device, &half, &c.error, &buffer), c.error);
    assert_int_equal(pum_buffer_create(c.device, &half, &c.error, &second), PUM_NO_MEMORY);
    assert_contains(c.error.message, "a buffer needs 600 KiB of memory, but the limit of 1024 KiB");
    assert_int_equal(pum_image_create(c.device, &square, &c.error, &image), PUM_NO_MEMORY);
    assert_contains(c.error.message, "an image needs");
    pum_buffer_release(buffer);
    assert_ok(pum_image_create(c.device, &square, &c.error, &image), c.error);
    assert_true(pum_device_get_free_memory(c.device) <= 1024 * KIB - UINT64_C(4) * 400 * 400);
    pum_image_release(image);
    client_close(&c);
}

static void without_a_limit_there_is_a_finite_answer(void **state)
{
    (void)state;
    for (size_t i = 0; i < count_devices(); i++) {
        client c = open_limited(i, 0);
        assert_in_range(pum_device_get_free_memory(c.device), KIB * KIB,
                        KIB * KIB * KIB * KIB * 64);
        client_close(&c);
    }
    assert_int_equal(pum_device_get_free_memory(NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_tells_the_limit_that_would_do),
        cmocka_unit_test(earlier_plans_make_room),
        cmocka_unit_test(a_plan_whose_output_is_bound_stays),
        cmocka_unit_test(buffers_and_images_count),
        cmocka_unit_test(without_a_limit_there_is_a_finite_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
