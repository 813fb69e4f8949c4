// Errors, log messages and growing strings.
#include "test.h"

#include "base/log.h"
#include "base/text.h"

static void an_error_gains_context(void **state)
{
    (void)state;
    pum_error error;
    assert_int_equal(pum_fail(&error, PUM_BAD_MODEL, "%s is odd", "100%s"), PUM_BAD_MODEL);
    pum_error_prefix(&error, "node %d: ", 7);
    pum_error_append(&error, "; fix %s", "it");
    assert_int_equal(error.status, PUM_BAD_MODEL);
    assert_string_equal(error.message, "node 7: 100%s is odd; fix it");

    pum_error_set(&error, PUM_IO_ERROR, "(%s)", error.message);
    assert_string_equal(error.message, "(node 7: 100%s is odd; fix it)");

    assert_int_equal(pum_out_of_memory(NULL), PUM_NO_MEMORY);
    pum_error_prefix(NULL, "nobody listens");
    pum_error_append(NULL, "nobody listens");
}

static void a_long_message_is_cut_between_characters(void **state)
{
    (void)state;
    for (int indent = 0; indent < 3; indent++) {
        pum_error error;
        pum_error_set(&error, PUM_BAD_INPUT, "%*s", indent, "");
        for (int i = 0; i < 681 && !strchr(error.message, '.'); i++)
            pum_error_append(&error, "€€");
        size_t length = strlen(error.message);
        assert_in_range(length, sizeof error.message - 3, sizeof error.message - 1);
        assert_string_equal(error.message + length - strlen("€..."), "€...");
    }
}

static void keep_message(void *user, pum_log_level level, const char *message)
{
    pum_text_printf(user, "%d %s", level, message);
}

static void the_log_reaches_its_callback(void **state)
{
    (void)state;
    pum_text heard = {0};
    pum_log(&(pum_logger){0}, PUM_LOG_WARNING, "dropped");
    pum_log(&(pum_logger){keep_message, &heard}, PUM_LOG_INFO, "%d kernels", 3);
    assert_string_equal(heard.data, "1 3 kernels");
    pum_text_release(&heard);
}

static void a_text_grows(void **state)
{
    (void)state;
    pum_text text = {0};
    pum_text_printf(&text, "%s", "");
    assert_string_equal(text.data, "");
    for (int i = 0; i < 1000; i++)
        pum_text_printf(&text, "%03d,", i);
    assert_false(text.failed);
    assert_int_equal(text.length, 4000);
    assert_memory_equal(text.data, "000,001,", 8);
    assert_string_equal(text.data + 3992, "998,999,");
    pum_text_release(&text);
    assert_null(text.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gains_context),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
        cmocka_unit_test(the_log_reaches_its_callback),
        cmocka_unit_test(a_text_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
