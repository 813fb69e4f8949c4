// Lists: their order, their replay, what they keep alive, and models among their commands.

#include "api/list.h"
#include "api/workshop.h"
#include "base/thread.h"

static const uint32_t count_code[] = {
#include "count.comp.inc"
};

static const char *const masks[] = {NULL, "no-unified-memory,non-coherent,wide-alignment"};

static void add_count(workshop *w, pum_list *list, pum_shader *shader, pum_array numbers)
{
    OK(w, pum_list_add_dispatch(list, shader, DISPATCH({"numbers", numbers}), &w->error));
}

static void commands_take_effect_in_order_on_every_replay(void **state)
{
    (void)state;
    for (size_t m = 0; m < COUNT_OF(masks); m++) {
        workshop w = workshop_open(masks[m]);
        pum_shader *shader = SHADER(&w, count_code);
        int32_t host[6] = {0}, copy[6];
        pum_array device = {PUM_INT32, 1, {6}, .buffer = some_buffer(&w, NULL, sizeof host)};
        add_count(&w, w.list, shader, HOST(PUM_INT32, host));
        add_count(&w, w.list, shader, (pum_array){PUM_INT32, 1, {2}, host + 3});
        add_copy(&w, HOST(PUM_INT32, host), device);
        add_count(&w, w.list, shader, device);
        assert_int_equal(pum_list_add_dispatch(w.list, shader, NULL, NULL), PUM_BAD_INPUT);
        add_copy(&w, device, HOST(PUM_INT32, copy));
        for (int run = 1; run <= 3; run++) {
            OK(&w, pum_list_run(w.list, &w.error));
            for (int i = 0; i < 6; i++) {
                assert_int_equal(host[i], run * (i == 3 || i == 4 ? 2 : 1));
                assert_int_equal(copy[i], host[i] + 1);
            }
        }
        add_count(&w, w.list, shader, HOST(PUM_INT32, copy));
        OK(&w, pum_list_run(w.list, &w.error));
        assert_int_equal(copy[0], 6);
        workshop_close(&w);
    }
}

static void lists_follow_each_other_without_a_wait(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    int32_t numbers[4] = {0};
    pum_array device = {PUM_INT32, 1, {4}, .buffer = some_buffer(&w, numbers, sizeof numbers)};
    pum_shader *shader = SHADER(&w, count_code);
    pum_list *second;
    OK(&w, pum_list_create(w.device, NULL, &w.error, &second));
    add_count(&w, w.list, shader, device);
    add_count(&w, second, shader, device);
    OK(&w, pum_list_submit(w.list, &w.error));
    OK(&w, pum_list_submit(second, &w.error));
    assert_refused(&w, pum_list_submit(second, &w.error), PUM_BAD_ARGUMENT, "is running");
    assert_refused(&w, pum_list_add_copy(second, &device, &device, NULL, &w.error),
                   PUM_BAD_ARGUMENT, "is running");
    OK(&w, pum_buffer_read(device.buffer, 0, numbers, sizeof numbers, &w.error));
    assert_int_equal(numbers[3], 2);
    while (pum_list_poll(second, &w.error) == PUM_PENDING)
        pum_relax();
    OK(&w, pum_list_submit(second, &w.error));
    pum_list_release(second);
    workshop_close(&w);  // With the first list still running.
}

static void a_running_list_keeps_all_that_it_names(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    int32_t numbers[4] = {1, 2, 3, 4};
    pum_array device = {PUM_INT32, 1, {4}, .buffer = some_buffer(&w, numbers, sizeof numbers)};
    pum_array image = {.image = some_image(&w, PUM_TEXEL_R32_SINT, 2, 2)};
    add_count(&w, w.list, SHADER(&w, count_code), device);
    add_copy(&w, device, image);
    add_copy(&w, image, HOST(PUM_INT32, numbers));
    pum_list *list = w.list;
    w.list = NULL;
    OK(&w, pum_list_submit(list, &w.error));
    workshop_close(&w);
    OK(&w, pum_list_wait(list, &w.error));
    OK(&w, pum_list_run(list, &w.error));
    assert_memory_equal(numbers, ((int32_t[]){3, 4, 5, 6}), sizeof numbers);
    pum_list_release(list);
}

static void mapped_buffers_need_no_copy(void **state)
{
    (void)state;
    workshop w = workshop_open("non-coherent");
    pum_buffer_options options = {sizeof options, 8, PUM_BUFFER_READBACK};
    OK(&w, pum_buffer_create(w.device, &options, &w.error, &w.buffers[1]));
    assert_null(pum_buffer_get_data(some_buffer(&w, NULL, 8)));
    assert_int_equal(pum_buffer_get_bytes(w.buffers[1]), 8);
    int32_t *numbers = pum_buffer_get_data(w.buffers[1]);
    numbers[0] = numbers[1] = 41;
    add_count(&w, w.list, SHADER(&w, count_code), (pum_array){PUM_INT32, .buffer = w.buffers[1]});
    OK(&w, pum_list_run(w.list, &w.error));
    assert_true(numbers[0] == 42 && numbers[1] == 41);
    workshop_close(&w);
}

static void regions_are_copied_and_gaps_kept(void **state)
{
    (void)state;
    workshop w = workshop_open("no-unified-memory");
    uint8_t texels[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, zeros[6] = {0}, rows[12];
    memset(rows, 99, sizeof rows);
    pum_array large = {.image = some_image(&w, PUM_TEXEL_R8_UINT, 4, 3)};
    pum_array small = {.image = some_image(&w, PUM_TEXEL_R8_UNORM, 3, 2)};
    pum_array odd = {PUM_UINT8, 1, {9}, NULL, some_buffer(&w, rows, sizeof rows), 1};
    pum_region corner = {sizeof corner, {2, 1}, {1, 0}}, apart = {sizeof apart, .row_bytes = 5};
    add_copy(&w, HOST(PUM_UINT8, texels), large);
    add_copy(&w, HOST(PUM_UINT8, zeros), small);
    OK(&w, pum_list_add_copy(w.list, &large, &small, &corner, &w.error));
    OK(&w, pum_list_add_copy(w.list, &small, &odd, &apart, &w.error));
    OK(&w, pum_list_run(w.list, &w.error));
    OK(&w, pum_buffer_read(odd.buffer, 0, rows, sizeof rows, &w.error));
    assert_memory_equal(rows, ((uint8_t[]){99, 0, 6, 7, 99, 99, 0, 10, 11, 99, 99, 99}),
                        sizeof rows);
    workshop_close(&w);
}

static void a_timed_list_times_each_command(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    workshop w = workshop_open(NULL);
    double whole, first, rest;
    OK(&w, pum_list_run(w.list, &w.error));
    assert_refused(&w, pum_list_get_time(w.list, 0, 0, &w.error, &whole), PUM_BAD_ARGUMENT,
                   "`timed`");
    pum_list_release(w.list);
    pum_list_options options = {sizeof options, true};
    OK(&w, pum_list_create(w.device, &options, &w.error, &w.list));

    pum_shader *shader = SHADER(&w, count_code);
    pum_array numbers = {PUM_INT32, 1, {4096}, .buffer = some_buffer(&w, some_floats(0), 4 * 4096)};
    add_count(&w, w.list, shader, numbers);
    add_copy(&w, (pum_array){.rank = 1}, (pum_array){.rank = 1});
    add_count(&w, w.list, shader, numbers);
    OK(&w, pum_list_run(w.list, &w.error));
    OK(&w, pum_list_get_time(w.list, 0, 3, &w.error, &whole));
    OK(&w, pum_list_get_time(w.list, 0, 1, &w.error, &first));
    OK(&w, pum_list_get_time(w.list, 1, 2, &w.error, &rest));
    assert_true(first > 0 && rest > 0);
    assert_float_equal(whole, first + rest, 1e-3);
    assert_refused(&w, pum_list_get_time(w.list, 3, 1, &w.error, &rest), PUM_BAD_ARGUMENT, "has 3");
    workshop_close(&w);
}

typedef struct worker {
    pum_shader *shader;
    int32_t numbers[4];
} worker;

static void count_often(void *context)
{
    worker *self = context;
    for (int i = 0; i < 10; i++)
        (void)pum_shader_run(self->shader, DISPATCH({"numbers", HOST(PUM_INT32, self->numbers)}),
                             NULL);
}

static void threads_share_a_shader(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    pum_shader *shader = SHADER(&w, count_code);
    worker workers[3] = {{shader}, {shader}, {shader}};
    pum_thread *threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] = pum_thread_start(count_often, &workers[i]);
    for (int i = 0; i < 3; i++) {
        pum_thread_join(threads[i]);
        assert_int_equal(workers[i].numbers[3], 10);
    }
    workshop_close(&w);
}

// Models ------------------------------------------------------------------------------------------

enum {
    HEIGHT = 4,
    WIDTH = 6,
    INPUT_BYTES = 3 * HEIGHT * WIDTH * 4,
    OUTPUT_COUNT = 5 * HEIGHT * WIDTH
};

static size_t count_copies(const pum_entry *entry)
{
    size_t copies = 0;
    for (size_t i = 0; i < entry->command_count; i++)
        copies += entry->commands[i].kernel == PUM_GPU_COPY;
    return copies;
}

static void a_model_uses_buffers_in_place_where_it_can(void **state)
{
    (void)state;
    workshop w = workshop_open("no-unified-memory");
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    pum_buffer *buffer = some_buffer(&w, NULL, 4096);
    const struct {
        uint64_t input, output;
        size_t copies;
    } cases[] = {{256, 1024, 0}, {3, 1024, 1}, {0, 2049, 1}, {0, 256, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pum_argument input = {"data",
                              {PUM_FLOAT32, 3, {3, HEIGHT, WIDTH}, NULL, buffer, cases[i].input}};
        pum_argument output = {"out", {.buffer = buffer, .offset = cases[i].output}};
        pum_model_call call = {sizeof call, &input, &output, 1, 1, PUM_PRECISION_FP32};
        pum_list *list;
        OK(&w, pum_list_create(w.device, NULL, &w.error, &list));
        OK(&w, pum_list_add_model(list, oracle.model, &call, &w.error));
        assert_int_equal(count_copies(list->first), cases[i].copies);
        for (int seed = 0; seed < 2; seed++) {
            float results[OUTPUT_COUNT];
            OK(&w,
               pum_buffer_write(buffer, cases[i].input, some_floats(seed), INPUT_BYTES, &w.error));
            OK(&w, pum_list_run(list, &w.error));
            OK(&w, pum_buffer_read(buffer, cases[i].output, results, sizeof results, &w.error));
            pum_tensor got = {PUM_FLOAT32, 3, {5, HEIGHT, WIDTH}, results};
            pum_tensor expected = client_run(&oracle, HEIGHT, WIDTH, seed);
            assert_true(largest_difference(&got, &expected) < 1e-5);
        }
        pum_list_release(list);
    }
    client_close(&oracle);
    workshop_close(&w);
}

static void a_model_reports_an_overflow_and_recovers(void **state)
{
    (void)state;
    workshop w = workshop_open("no-matrices");
    pum_model *model = load_model(conv_model, NULL);
    float pixels[3 * HEIGHT * WIDTH], results[OUTPUT_COUNT];
    pum_argument input = {"data", {PUM_FLOAT32, 3, {3, HEIGHT, WIDTH}, pixels}};
    pum_argument output = {"out", {.data = results}};
    pum_model_call call = {sizeof call, &input, &output, 1, 1, PUM_PRECISION_FP16};
    OK(&w, pum_list_add_model(w.list, model, &call, &w.error));
    pum_model_release(model);
    for (size_t i = 0; i < COUNT_OF(pixels); i++)
        pixels[i] = 1e8F * some_floats(0)[i];
    assert_refused(&w, pum_list_run(w.list, &w.error), PUM_OVERFLOW, "fp16");
    memcpy(pixels, some_floats(0), sizeof pixels);
    OK(&w, pum_list_run(w.list, &w.error));
    workshop_close(&w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_take_effect_in_order_on_every_replay),
        cmocka_unit_test(lists_follow_each_other_without_a_wait),
        cmocka_unit_test(a_running_list_keeps_all_that_it_names),
        cmocka_unit_test(mapped_buffers_need_no_copy),
        cmocka_unit_test(regions_are_copied_and_gaps_kept),
        cmocka_unit_test(a_timed_list_times_each_command),
        cmocka_unit_test(threads_share_a_shader),
        cmocka_unit_test(a_model_uses_buffers_in_place_where_it_can),
        cmocka_unit_test(a_model_reports_an_overflow_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
