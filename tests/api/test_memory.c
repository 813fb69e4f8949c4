// Inputs that are filled in place, and sessions that do without the model's bytes.

#include "api/client.h"

#include <stdlib.h>

#define HEIGHT 4
#define WIDTH 9

static void *map_image(client *c)
{
    void *place;
    pum_tensor shape = {PUM_FLOAT32, 3, {3, HEIGHT, WIDTH}};
    assert_ok(pum_session_set_input(c->session, "data", &shape, &c->error), c->error);
    assert_ok(pum_session_map_input(c->session, "data", &c->error, &place), c->error);
    return place;
}

static void assert_runs_like(client *c, client *oracle, int seed)
{
    pum_tensor got, expected = client_run(oracle, HEIGHT, WIDTH, seed);
    assert_ok(pum_session_run(c->session, &c->error), c->error);
    assert_ok(pum_session_get_output(c->session, 0, &c->error, &got), c->error);
    assert_true(largest_difference(&got, &expected) < 1e-5);
}

static void a_mapped_input_stays_until_it_is_written_again(void **state)
{
    (void)state;
    const char *const devices[][2] = {{"cpu"}, {"vulkan"}, {"vulkan", "no-unified-memory"}};
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        client c = client_open(devices[i][0], devices[i][1], conv_model, NULL);
        void *place = &c;
        assert_int_equal(pum_session_map_input(c.session, "data", &c.error, &place),
                         PUM_BAD_ARGUMENT);
        assert_null(place);

        place = map_image(&c);
        for (int seed = 0; seed < 2; seed++) {
            memcpy(place, some_floats(seed), sizeof(float[3][HEIGHT][WIDTH]));
            assert_runs_like(&c, &oracle, seed);
            assert_runs_like(&c, &oracle, seed);
        }
        client_close(&c);
    }
    client_close(&oracle);
}

static void a_mapped_input_outlasts_many_other_plans(void **state)
{
    (void)state;
    const char model[] = "7767517\n3 3\nInput a 0 1 data\nInput b 0 1 more\n"
                         "Concat join 2 1 data more out 0=2\n";
    client c = client_open("cpu", NULL, model, NULL);
    pum_tensor more = {PUM_FLOAT32, 3, {3, HEIGHT, 1}, some_floats(1)}, got;
    assert_ok(pum_session_set_input(c.session, "more", &more, &c.error), c.error);
    memcpy(map_image(&c), some_floats(0), sizeof(float[3][HEIGHT][WIDTH]));
    for (; more.shape[2] < 20; more.shape[2]++) {
        assert_ok(pum_session_set_input(c.session, "more", &more, &c.error), c.error);
        assert_ok(pum_session_run(c.session, &c.error), c.error);
        assert_ok(pum_session_get_output(c.session, 0, &c.error, &got), c.error);
        assert_memory_equal(got.data, some_floats(0), sizeof(float[WIDTH]));
    }
    client_close(&c);
}

static void a_sealed_session_needs_none_of_the_bytes(void **state)
{
    (void)state;
    const char model[] = "7767517\n2 2\nInput a 0 1 data\nScale scale 1 1 data out 0=3\n";
    const float factors[] = {2, -3, 5};
    char *bytes = malloc(sizeof factors + sizeof model);
    assert_non_null(bytes);
    memcpy(bytes, factors, sizeof factors);
    memcpy(bytes + sizeof factors, model, sizeof model);
    client c = {open_device("vulkan", NULL)};
    assert_ok(pum_model_load_memory(bytes + sizeof factors, sizeof model - 1, bytes, sizeof factors,
                                    NULL, &c.error, &c.model),
              c.error);
    client_start(&c, NULL);
    assert_int_equal(pum_session_seal(c.session, &c.error), PUM_BAD_ARGUMENT);
    client_run(&c, 1, 1, 0);
    assert_ok(pum_session_seal(c.session, &c.error), c.error);
    free(bytes);

    pum_tensor other = {PUM_FLOAT32, 3, {3, 2, 2}, some_floats(0)};
    assert_ok(pum_session_set_input(c.session, "data", &other, &c.error), c.error);
    assert_int_equal(pum_session_run(c.session, &c.error), PUM_BAD_INPUT);
    assert_non_null(strstr(c.error.message, "sealed"));
    const float *got = client_run(&c, 1, 1, 1).data;
    for (int i = 0; i < 3; i++)
        assert_true(got[i] == factors[i] * some_floats(1)[i]);
    assert_string_equal(pum_session_get_output_name(c.session, 0), "out");
    client_close(&c);
}

static void a_session_on_the_cpu_cannot_be_sealed(void **state)
{
    (void)state;
    client c = client_open("cpu", NULL, conv_model, NULL);
    client_run(&c, 2, 2, 0);
    assert_int_equal(pum_session_seal(c.session, &c.error), PUM_UNSUPPORTED);
    assert_int_equal(client_run(&c, 3, 3, 0).shape[1], 3);
    client_close(&c);
}

static void state_is_shared_only_within_a_file(void **state)
{
    (void)state;
    client c = client_open("cpu", NULL, conv_model, NULL);
    pum_model *other = load_model(conv_model, NULL);
    pum_session_options options = {sizeof options, .share_state = c.session};
    pum_session *second;
    assert_int_equal(pum_session_create(c.device, other, &options, &c.error, &second),
                     PUM_BAD_ARGUMENT);
    assert_ok(pum_session_create(c.device, c.model, &options, &c.error, &second), c.error);
    client_close(&c);
    assert_ok(pum_session_reset(second, &c.error), c.error);
    pum_session_release(second);
    pum_model_release(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapped_input_stays_until_it_is_written_again),
        cmocka_unit_test(a_mapped_input_outlasts_many_other_plans),
        cmocka_unit_test(a_sealed_session_needs_none_of_the_bytes),
        cmocka_unit_test(a_session_on_the_cpu_cannot_be_sealed),
        cmocka_unit_test(state_is_shared_only_within_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
