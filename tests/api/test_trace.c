// What a trace holds at each point of a session's life. The tests of the command line parse one.

#include "api/client.h"

static int count_in_trace(client *c, const char *words)
{
    const char *text;
    assert_ok(pum_session_get_trace(c->session, &c->error, &text), c->error);
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

static void a_trace_grows_with_its_session(void **state)
{
    (void)state;
    client c = client_open("cpu", NULL, conv_model, &(pum_session_options){.profile = true});
    assert_int_equal(count_in_trace(&c, "\"cat\":"), 2);  // Opening and parsing.

    pum_tensor input = {PUM_FLOAT32, 3, {3, 4, 4}, NULL};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_ok(pum_session_prepare(c.session, &c.error), c.error);
    assert_int_equal(count_in_trace(&c, "\"lower\""), 1);
    assert_int_equal(count_in_trace(&c, "\"nodes\""), 0);

    client_run(&c, 4, 4, 0);
    client_run(&c, 5, 6, 0);
    assert_int_equal(count_in_trace(&c, "\"lower\""), 2);
    assert_int_equal(count_in_trace(&c, "\"nodes\""), pum_session_get_plan(c.session)->step_count);
    client_close(&c);
}

static void steps_need_a_profile(void **state)
{
    (void)state;
    client c = client_open("cpu", NULL, conv_model, NULL);
    client_run(&c, 4, 4, 0);
    assert_int_equal(count_in_trace(&c, "\"import\""), 1);
    assert_int_equal(count_in_trace(&c, "\"nodes\""), 0);

    const char *text = "";
    assert_int_equal(pum_session_get_trace(NULL, NULL, &text), PUM_BAD_ARGUMENT);
    assert_null(text);
    assert_int_equal(pum_session_get_trace(c.session, NULL, NULL), PUM_BAD_ARGUMENT);
    client_close(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_grows_with_its_session),
        cmocka_unit_test(steps_need_a_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
