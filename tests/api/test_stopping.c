// Long work is cut into short submissions for the system's watchdog, and can be cancelled.
#define _POSIX_C_SOURCE 200809L

#include "api/client.h"
#include "api/objects.h"
#include "gpu/vulkan/device.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#define SIDE 64

static PFN_vkQueueSubmit real_submit;
static int submissions;
static int cancelling_submission;  // From 1.
static pum_session *victim;

static VKAPI_ATTR VkResult VKAPI_CALL watch_submit(VkQueue queue, uint32_t count,
                                                   const VkSubmitInfo *infos, VkFence fence)
{
    if (++submissions == cancelling_submission)
        (void)raise(SIGUSR1);
    return real_submit(queue, count, infos, fence);
}

static void on_signal(int number)
{
    (void)number;
    pum_session_cancel(victim);  // NOLINT(bugprone-signal-handler): it is promised to be safe.
}

static client open_watched(const char *mask, const pum_session_options *options)
{
    client c = client_open("vulkan", mask, conv_model, options);
    pum_vk_functions *vk = &pum_vk_device_of(c.device->engine.gpu)->vk;
    real_submit = vk->QueueSubmit;
    vk->QueueSubmit = watch_submit;
    victim = c.session;
    cancelling_submission = 0;
    return c;
}

static void check_result(const pum_tensor *got)
{
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    pum_tensor expected = client_run(&oracle, SIDE, SIDE, 0);
    assert_true(largest_difference(got, &expected) < 1e-5);
    client_close(&oracle);
}

static void a_long_dispatch_is_cut_into_slices(void **state)
{
    (void)state;
    client c = open_watched("slowest-flops=2e6", &(pum_session_options){.profile = true});
    client_run(&c, SIDE, SIDE, 1);
    submissions = 0;
    pum_tensor got = client_run(&c, SIDE, SIDE, 0);
    check_result(&got);
    assert_true((size_t)submissions > 2 * pum_session_get_plan(c.session)->dispatches);
    client_close(&c);
}

static void a_callers_list_is_cut_too(void **state)
{
    (void)state;
    static float result[5 * SIDE * SIDE];
    static const struct {
        const char *mask;
        int least, most;
    } cases[] = {{NULL, 1, 1}, {"slowest-flops=2e7", 2, 4}, {"slowest-flops=2e6", 6, 20}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        client c = open_watched(cases[i].mask, NULL);
        pum_argument input = {"data", {PUM_FLOAT32, 3, {3, SIDE, SIDE}, (void *)some_floats(0)}};
        pum_argument output = {"out", {.data = memset(result, 0, sizeof result)}};
        pum_model_call call = {sizeof call, &input, &output, 1, 1, PUM_PRECISION_FP32};
        pum_list *list;
        assert_ok(pum_list_create(c.device, NULL, &c.error, &list), c.error);
        assert_ok(pum_list_add_model(list, c.model, &call, &c.error), c.error);
        submissions = 0;
        assert_ok(pum_list_run(list, &c.error), c.error);
        assert_true(submissions >= cases[i].least);
        assert_true(submissions <= cases[i].most || all_are_masked());
        check_result(&(pum_tensor){PUM_FLOAT32, 3, {5, SIDE, SIDE}, result});
        pum_list_release(list);
        client_close(&c);
    }
}

static void a_signal_handler_ends_a_run_between_submissions(void **state)
{
    (void)state;
    client c = open_watched("slowest-flops=2e7", NULL);
    assert_true(signal(SIGUSR1, on_signal) != SIG_ERR);
    client_run(&c, SIDE, SIDE, 1);
    submissions = 0;
    cancelling_submission = 1;
    assert_int_equal(pum_session_run(c.session, &c.error), PUM_CANCELLED);
    assert_int_equal(submissions, 1);
    pum_tensor got;
    assert_int_not_equal(pum_session_get_output(c.session, 0, NULL, &got), PUM_OK);

    got = client_run(&c, SIDE, SIDE, 0);
    assert_true(submissions > 2);
    check_result(&got);
    client_close(&c);
}

static void a_cancellation_waits_for_the_next_run_and_ends_only_that(void **state)
{
    (void)state;
    client c = client_open("cpu", NULL, conv_model, NULL);
    client_run(&c, SIDE, SIDE, 1);
    pum_session_cancel(c.session);
    pum_session_cancel(c.session);
    pum_session_cancel(NULL);
    assert_int_equal(pum_session_run(c.session, &c.error), PUM_CANCELLED);
    assert_contains(c.error.message, "cancelled");
    pum_tensor got = client_run(&c, SIDE, SIDE, 0);
    check_result(&got);
    client_close(&c);
}

static pum_status infer_and_cancel(void *user, const pum_op_call *call, pum_error *error)
{
    (void)user, (void)error;
    call->outputs[0] = call->inputs[0];
    pum_session_cancel(victim);
    return PUM_OK;
}

static pum_status run_nothing(void *user, const pum_op_call *call, pum_error *error)
{
    (void)user, (void)call, (void)error;
    return PUM_OK;
}

static bool go_on(void *user, const pum_dumped_value *value)
{
    (void)user, (void)value;
    return true;
}

static void preparing_and_dumping_are_cancelled_in_place_of_a_run(void **state)
{
    (void)state;
    static const char model[] = "7767517\n2 2\nInput in 0 1 data\nSlow mine 1 1 data out\n";
    pum_custom_op op = {"Slow", infer_and_cancel, run_nothing};
    client c = {open_device("cpu", NULL), load_model(model, &op)};
    client_start(&c, NULL);
    victim = c.session;
    pum_tensor input = {PUM_FLOAT32, 1, {4}, some_floats(0)};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_int_equal(pum_session_prepare(c.session, &c.error), PUM_CANCELLED);
    assert_ok(pum_session_run(c.session, &c.error), c.error);
    assert_int_equal(pum_session_dump(c.session, go_on, NULL, &c.error), PUM_CANCELLED);
    assert_ok(pum_session_run(c.session, &c.error), c.error);
    client_close(&c);
}

static void cancel_soon(void *session)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    pum_session_cancel(session);
}

// The product has 6e12 operations; carried through, it would outlast the alarm.
static void a_thread_ends_a_single_op_on_the_cpu(void **state)
{
    (void)state;
    static const char model[] = "7767517\n2 2\nInput in 0 1 data\n"
                                "Convolution wide 1 1 data out 0=8 1=201 4=100 6=323208\n";
    enum { WIDTH = 3000 };
    static float image[WIDTH * WIDTH];
    client c = client_open("cpu", NULL, model, NULL);
    pum_tensor input = {PUM_FLOAT32, 3, {1, WIDTH, WIDTH}, image};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_ok(pum_session_prepare(c.session, &c.error), c.error);
    alarm(60);
    pum_thread *thread = pum_thread_start(cancel_soon, c.session);
    assert_non_null(thread);
    assert_int_equal(pum_session_run(c.session, &c.error), PUM_CANCELLED);
    alarm(0);
    pum_thread_join(thread);
    client_close(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_dispatch_is_cut_into_slices),
        cmocka_unit_test(a_callers_list_is_cut_too),
        cmocka_unit_test(a_signal_handler_ends_a_run_between_submissions),
        cmocka_unit_test(a_cancellation_waits_for_the_next_run_and_ends_only_that),
        cmocka_unit_test(preparing_and_dumping_are_cancelled_in_place_of_a_run),
        cmocka_unit_test(a_thread_ends_a_single_op_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
