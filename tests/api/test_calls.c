// What the public functions promise about their arguments, their errors and their objects' lives.

#include "api/client.h"

#define assert_fails(call, expected, error, words)                                                 \
    do {                                                                                           \
        assert_int_equal(call, expected);                                                          \
        assert_int_equal((error).status, expected);                                                \
        assert_contains((error).message, words);                                                   \
    } while (0)

static void null_is_refused_or_ignored(void **state)
{
    (void)state;
    pum_error error;
    pum_model *model;
    pum_session *session;
    assert_fails(pum_model_load(NULL, NULL, &error, &model), PUM_BAD_ARGUMENT, error, "`path`");
    assert_fails(pum_session_create(NULL, NULL, NULL, &error, &session), PUM_BAD_ARGUMENT, error,
                 "`device`");
    assert_null(model);
    assert_null(session);
    assert_int_equal(pum_device_open(NULL, NULL, NULL), PUM_BAD_ARGUMENT);
    assert_int_equal(pum_session_run(NULL, NULL), PUM_BAD_ARGUMENT);
    assert_null(pum_session_get_plan(NULL));
    assert_null(pum_model_get_value(NULL, PUM_INPUTS, 0));
    pum_session_release(NULL);
    pum_model_release(NULL);
    pum_device_release(NULL);
}

static void options_may_be_older_or_newer(void **state)
{
    (void)state;
    pum_error error;
    pum_device *device;
    struct {
        pum_device_options known;
        int unknown;
    } newer = {{sizeof newer, "cpu"}, 0};
    assert_ok(pum_device_open(&newer.known, &error, &device), error);
    pum_device_release(device);
    newer.unknown = 1;
    assert_fails(pum_device_open(&newer.known, &error, &device), PUM_UNSUPPORTED, error, "update");

    pum_device_options older = {offsetof(pum_device_options, cache), "cpu", .mask = (char *)1};
    assert_ok(pum_device_open(&older, &error, &device), error);
    pum_device_release(device);
    older.size = 0;
    assert_fails(pum_device_open(&older, &error, &device), PUM_BAD_ARGUMENT, error, "sizeof");
}

static void unknown_names_are_listed_beside_the_known(void **state)
{
    (void)state;
    static const char *const devices[] = {"cuda", "vulkan:", "vulkan0"};
    client c = client_open("cpu", NULL, conv_model, NULL);
    pum_device *device;
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        pum_device_options options = {sizeof options, devices[i]};
        assert_fails(pum_device_open(&options, &c.error, &device), PUM_BAD_ARGUMENT, c.error,
                     "vulkan:N");
    }
    pum_tensor input = {PUM_FLOAT32, 3, {3, 2, 2}, some_floats(0)};
    assert_fails(pum_session_set_input(c.session, "image", &input, &c.error), PUM_BAD_ARGUMENT,
                 c.error, "its inputs are \"data\"");
    assert_fails(pum_session_link(c.session, "features", "data", &c.error), PUM_BAD_ARGUMENT,
                 c.error, "not among the session's outputs");
    client_close(&c);
}

static void a_session_survives_bad_inputs(void **state)
{
    (void)state;
    client c = client_open("vulkan", NULL, conv_model, NULL);
    pum_tensor output, input = {PUM_FLOAT32, 3, {3, -1, 2}};
    assert_fails(pum_session_run(c.session, &c.error), PUM_BAD_INPUT, c.error, "data");
    assert_fails(pum_session_set_input(c.session, "data", &input, &c.error), PUM_BAD_INPUT, c.error,
                 "negative");
    input = (pum_tensor){PUM_FLOAT32, 3, {3, 4, 6}};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_fails(pum_session_run(c.session, &c.error), PUM_BAD_INPUT, c.error, "no data");

    assert_ok(pum_session_prepare(c.session, &c.error), c.error);
    assert_ok(pum_session_get_output(c.session, 0, &c.error, &output), c.error);
    assert_true(output.shape[0] == 5 && output.shape[2] == 6 && !output.data);

    input = (pum_tensor){PUM_FLOAT32, 3, {4, 4, 6}, some_floats(0)};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_fails(pum_session_run(c.session, &c.error), PUM_BAD_INPUT, c.error, "4x4x6");
    assert_int_equal(pum_session_get_output(c.session, 0, NULL, &output), PUM_BAD_ARGUMENT);
    assert_non_null(client_run(&c, 4, 6, 0).data);
    client_close(&c);
}

static void overflow_fails_one_run_and_names_the_node(void **state)
{
    (void)state;
    static float huge[3 * 4 * 6] = {[5] = 1e6F};
    client c = client_open("vulkan", NULL, conv_model,
                           &(pum_session_options){.precision = PUM_PRECISION_FP16});
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    pum_tensor input = {PUM_FLOAT32, 3, {3, 4, 6}, huge};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_fails(pum_session_run(c.session, &c.error), PUM_OVERFLOW, c.error, "first: ");

    pum_tensor got = client_run(&c, 4, 6, 1), expected = client_run(&oracle, 4, 6, 1);
    assert_true(largest_difference(&got, &expected) < 4e-3);
    client_close(&c);
    client_close(&oracle);
}

static void polling_gives_what_running_does(void **state)
{
    (void)state;
    client c = client_open("vulkan", "slowest-flops=1000", conv_model, NULL);
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    pum_tensor got, input = {PUM_FLOAT32, 3, {3, 4, 6}, some_floats(2)};
    assert_int_equal(pum_session_poll(c.session, NULL), PUM_BAD_ARGUMENT);
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_ok(pum_session_submit(c.session, &c.error), c.error);
    pum_status status;
    while ((status = pum_session_poll(c.session, &c.error)) == PUM_PENDING)
        assert_int_equal(pum_session_prepare(c.session, NULL), PUM_BAD_ARGUMENT);
    assert_ok(status, c.error);
    assert_ok(pum_session_get_output(c.session, 0, &c.error, &got), c.error);
    pum_tensor expected = client_run(&oracle, 4, 6, 2);
    assert_true(largest_difference(&got, &expected) < 1e-5);

    // A run that is still under way is waited for.
    assert_ok(pum_session_submit(c.session, &c.error), c.error);
    client_close(&c);
    client_close(&oracle);
}

static void objects_may_go_in_any_order(void **state)
{
    (void)state;
    client c = client_open("vulkan", NULL, conv_model, NULL);
    pum_device_release(c.device);
    pum_model_release(c.model);
    assert_int_equal(client_run(&c, 4, 6, 0).shape[0], 5);
    pum_session_release(c.session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_is_refused_or_ignored),
        cmocka_unit_test(options_may_be_older_or_newer),
        cmocka_unit_test(unknown_names_are_listed_beside_the_known),
        cmocka_unit_test(a_session_survives_bad_inputs),
        cmocka_unit_test(overflow_fails_one_run_and_names_the_node),
        cmocka_unit_test(polling_gives_what_running_does),
        cmocka_unit_test(objects_may_go_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
