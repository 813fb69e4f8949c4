// Sessions over many runs: changing sizes, linked outputs, steps on the CPU, and threads.

#include "api/client.h"
#include "base/thread.h"

#define THREADS 4

static void changing_sizes_compile_a_few_plans(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    client c = client_open("vulkan", "no-unified-memory", conv_model, NULL);
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    int compilations[2] = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int width = 1; width <= 120; width++) {
            pum_tensor got = client_run(&c, 7, width, width);
            pum_tensor expected = client_run(&oracle, 7, width, width);
            assert_true(largest_difference(&got, &expected) < 1e-5);
            compilations[pass] += pum_session_get_plan(c.session)->pipelines_compiled > 0;
        }
    }
    assert_in_range(compilations[0], 2, 4);
    assert_true(compilations[1] <= 1);  // The plan for a width of 1 reports what it once cost.
    client_close(&c);
    client_close(&oracle);
}

static void exact_sizes_get_a_plan_each(void **state)
{
    (void)state;
    client c = client_open("vulkan", NULL, conv_model, &(pum_session_options){.exact_sizes = true});
    for (int width = 4; width < 7; width++) {
        assert_int_equal(client_run(&c, 2, width, 0).shape[2], width);
        assert_true(pum_session_get_plan(c.session)->pipelines_compiled > 0);
    }
    client_close(&c);
}

// The history grows by a row a run, as a cache of keys does.
static const char history_model[] = "7767517\n6 7\n"
                                    "Input a 0 1 data\n"
                                    "Input b 0 1 past\n"
                                    "TanH squash 1 1 past squashed\n"
                                    "Concat join 2 1 squashed data joined 0=1\n"
                                    "Split split 1 2 joined present copy\n"
                                    "Reduction sum 1 1 copy out 0=0 1=0 -23303=1,1 4=1 5=1\n";

static void bind_past(client *c, const pum_tensor *past)
{
    assert_ok(pum_session_set_input(c->session, "past", past, &c->error), c->error);
}

static void check_links(const char *device, const char *mask)
{
    pum_session_options options = {.outputs = (const char *[]){"out", "present"}, 2};
    client c = client_open(device, mask, history_model, &options);
    client oracle = client_open("cpu", NULL, history_model, &options);
    assert_ok(pum_session_link(c.session, "present", "past", &c.error), c.error);

    for (int step = 0; step < 24; step++) {
        pum_tensor past = {PUM_FLOAT32, 3, {3, 2, 10}, some_floats(99)}, present;
        if (step % 20 == 0) {
            bind_past(&c, &past);
            bind_past(&oracle, &past);
        }
        pum_tensor got = client_run(&c, 1, 10, step), expected = client_run(&oracle, 1, 10, step);
        assert_true(largest_difference(&got, &expected) < 1e-5);

        assert_ok(pum_session_get_output(c.session, 1, &c.error, &present), c.error);
        assert_int_equal(present.shape[1], 3 + step % 20);
        assert_null(present.data);
        for (size_t i = 0; step % 20 > 0 && pum_session_get_step(c.session, i); i++) {
            const pum_step_info *info = pum_session_get_step(c.session, i);
            assert_true(info->kind != PUM_STEP_COPY || strcmp(info->nodes, "past") != 0);
        }
        assert_ok(pum_session_get_output(oracle.session, 1, &oracle.error, &present), oracle.error);
        bind_past(&oracle, &present);
    }
    client_close(&c);
    client_close(&oracle);
}

static void linked_outputs_feed_the_next_run(void **state)
{
    (void)state;
    check_links("vulkan", "no-unified-memory");
    check_links("vulkan", NULL);
    check_links("cpu", NULL);
}

static pum_status infer_same(void *user, const pum_op_call *call, pum_error *error)
{
    (void)user;
    (void)error;
    call->outputs[0] = call->inputs[0];
    return PUM_OK;
}

static pum_status run_reverse(void *user, const pum_op_call *call, pum_error *error)
{
    (void)user;
    (void)error;
    const pum_tensor *in = &call->inputs[0];
    int64_t count = in->shape[0] * in->shape[1] * in->shape[2];
    for (int64_t i = 0; i < count; i++)
        ((float *)call->output_data[0])[i] = ((const float *)in->data)[count - 1 - i];
    return PUM_OK;
}

static void a_step_on_the_cpu_lies_between_two_on_the_gpu(void **state)
{
    (void)state;
    static const char param[] = "7767517\n4 4\n"
                                "Input in 0 1 data\n"
                                "Convolution first 1 1 data a 0=16 1=1 5=1 6=48\n"
                                "Reverse mine 1 1 a b\n"
                                "Convolution second 1 1 b out 0=5 1=1 5=1 6=80\n";
    pum_custom_op op = {"Reverse", infer_same, run_reverse};
    client c = {open_device("vulkan", "no-unified-memory,non-coherent"), load_model(param, &op)};
    client oracle = {open_device("cpu", NULL), load_model(param, &op)};
    client_start(&c, NULL);
    client_start(&oracle, NULL);
    for (int size = 20; size < 23; size++) {
        pum_tensor got = client_run(&c, size, 20, size),
                   expected = client_run(&oracle, size, 20, size);
        assert_true(largest_difference(&got, &expected) < 1e-5);
        assert_int_equal(pum_session_get_plan(c.session)->cpu_ops, 1);
    }

    pum_session_release(c.session);
    pum_tensor input = {PUM_FLOAT32, 3, {3, 4, 6}};
    client_start(&c, &(pum_session_options){.no_fallback = true});
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_int_equal(pum_session_prepare(c.session, &c.error), PUM_UNSUPPORTED);
    assert_contains(c.error.message, "mine (Reverse)");
    client_close(&c);
    client_close(&oracle);
}

typedef struct worker {
    client c;
    pum_tensor input, expected;
    int right;
} worker;

static void work(void *context)
{
    worker *w = context;
    pum_tensor got;
    for (int run = 0; run < 20; run++)
        w->right += pum_session_set_input(w->c.session, "data", &w->input, NULL) == PUM_OK &&
                    pum_session_run(w->c.session, NULL) == PUM_OK &&
                    pum_session_get_output(w->c.session, 0, NULL, &got) == PUM_OK &&
                    largest_difference(&got, &w->expected) < 1e-5;
}

static void threads_share_a_device_and_its_pipelines(void **state)
{
    (void)state;
    client shared = client_open("vulkan", NULL, conv_model, NULL), oracles[THREADS];
    client_run(&shared, 4, 6, 0);
    worker workers[THREADS];
    pum_thread *threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        oracles[i] = client_open("cpu", NULL, conv_model, NULL);
        workers[i] = (worker){
            shared, {PUM_FLOAT32, 3, {3, 4, 6}, some_floats(i)}, client_run(&oracles[i], 4, 6, i)};
        client_start(&workers[i].c, NULL);
    }
    for (int i = 0; i < THREADS; i++)
        threads[i] = pum_thread_start(work, &workers[i]);
    for (int i = 0; i < THREADS; i++) {
        pum_thread_join(threads[i]);
        assert_int_equal(workers[i].right, 20);
        assert_int_equal(pum_session_get_plan(workers[i].c.session)->pipelines_compiled, 0);
        pum_session_release(workers[i].c.session);
        client_close(&oracles[i]);
    }
    client_close(&shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changing_sizes_compile_a_few_plans),
        cmocka_unit_test(exact_sizes_get_a_plan_each),
        cmocka_unit_test(linked_outputs_feed_the_next_run),
        cmocka_unit_test(a_step_on_the_cpu_lies_between_two_on_the_gpu),
        cmocka_unit_test(threads_share_a_device_and_its_pipelines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
