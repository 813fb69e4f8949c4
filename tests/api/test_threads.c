// Eight threads with a session each on one device. The stage `threads` runs this under
// ThreadSanitizer.

#include "api/client.h"
#include "base/thread.h"

#include <math.h>

enum { THREADS = 8, ROUNDS = 3, SIZES = 4, HEIGHT = 24, MOST_RESULTS = 5 * HEIGHT * 64 };

static const int widths[SIZES] = {20, 33, 21, 48};

typedef struct worker {
    int number;
    pum_device *device;
    pum_model *model;
    pum_session *session;
    pum_status status;
    pum_error error;
    int runs;
    double worst;
} worker;

// By the CPU, alone. Threads differ in their inputs, so none can pass with another's results.
static float expected[THREADS][SIZES][MOST_RESULTS];

static pum_tensor input_for(int number, int size)
{
    return (pum_tensor){
        PUM_FLOAT32, 3, {3, HEIGHT, widths[size]}, some_floats(100 * number + size)};
}

static void judge(worker *w, int size, const pum_tensor *got)
{
    pum_tensor wanted = {PUM_FLOAT32, 3, {5, HEIGHT, widths[size]}, expected[w->number][size]};
    w->worst = fmax(w->worst, largest_difference(got, &wanted));
    w->runs++;
}

static pum_status run_sizes(worker *w)
{
    pum_session_options options = {sizeof options, PUM_PRECISION_FP32};
    PUM_TRY(pum_session_create(w->device, w->model, &options, &w->error, &w->session));
    for (int run = 0; run < 3 * SIZES; run++) {
        int size = (run + w->number % 2) % SIZES;
        pum_tensor input = input_for(w->number, size), output;
        PUM_TRY(pum_session_set_input(w->session, "data", &input, &w->error));
        PUM_TRY(pum_session_run(w->session, &w->error));
        PUM_TRY(pum_session_get_output(w->session, 0, &w->error, &output));
        judge(w, size, &output);
        (void)pum_device_get_free_memory(w->device);
    }
    return PUM_OK;
}

// Sessions come and go, so that weights and pipelines are freed while others want them.
static void work(void *context)
{
    worker *w = context;
    for (int round = 0; round < ROUNDS && w->status == PUM_OK; round++) {
        w->status = run_sizes(w);
        pum_session_release(w->session);
    }
}

static int compute_expected(void **state)
{
    (void)state;
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    for (int number = 0; number < THREADS; number++) {
        for (int size = 0; size < SIZES; size++) {
            pum_tensor result = client_run(&oracle, HEIGHT, widths[size], 100 * number + size);
            memcpy(expected[number][size], result.data, sizeof(float) * 5 * HEIGHT * widths[size]);
        }
    }
    client_close(&oracle);
    return 0;
}

static void check_device(const char *name, const char *mask)
{
    const uint64_t limit = 64 << 20;
    pum_error error;
    pum_device *device;
    pum_device_options options = {sizeof options, name, "off", mask, 4, .memory_limit = limit};
    assert_ok(pum_device_open(&options, &error, &device), error);
    pum_model *model = load_model(conv_model, NULL);

    worker workers[THREADS];
    pum_thread *threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){i, device, model};
        threads[i] = pum_thread_start(work, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pum_thread_join(threads[i]);
    for (int i = 0; i < THREADS; i++) {
        assert_ok(workers[i].status, workers[i].error);
        assert_int_equal(workers[i].runs, ROUNDS * 3 * SIZES);
        assert_true(workers[i].worst < 1e-5);
    }
    assert_int_equal(pum_device_get_free_memory(device), limit);
    pum_model_release(model);
    pum_device_release(device);
}

static void threads_share_the_cpu(void **state)
{
    (void)state;
    check_device("cpu", NULL);
}

static void threads_share_a_gpu(void **state)
{
    (void)state;
    check_device("vulkan", "no-unified-memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_the_cpu),
        cmocka_unit_test(threads_share_a_gpu),
    };
    return cmocka_run_group_tests(tests, compute_expected, NULL);
}
