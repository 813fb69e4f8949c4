// Files and folders.
#define _XOPEN_SOURCE 700
#include "base/scratch.h"

#include "base/file.h"

#include <sys/stat.h>
#include <utime.h>

static void write_text(const char *name, const char *text)
{
    pum_error error;
    pum_bytes bytes = {(const uint8_t *)text, strlen(text)};
    assert_ok(pum_file_replace(name, &bytes, 1, &error), error);
}

static void a_reader_keeps_the_file_that_it_mapped(void **state)
{
    path name = path_in(*state, "new/folder/file");
    assert_false(pum_file_exists(name.text));
    write_text(name.text, "old");
    pum_error error;
    pum_bytes before, after;
    assert_ok(pum_file_map(name.text, &error, &before), error);

    const pum_bytes parts[] = {{(const uint8_t *)"two ", 4}, {0}, {(const uint8_t *)"parts", 5}};
    assert_ok(pum_file_replace(name.text, parts, 3, &error), error);
    assert_ok(pum_file_map(name.text, &error, &after), error);
    assert_memory_equal(before.data, "old", 3);
    assert_int_equal(after.size, 9);
    assert_memory_equal(after.data, "two parts", 9);
    assert_int_equal(count_files(path_in(*state, "new/folder").text, NULL), 1);
    pum_file_unmap(&before);
    pum_file_unmap(&after);
}

static void an_empty_file_maps_to_nothing(void **state)
{
    path name = path_in(*state, "empty");
    write_text(name.text, "");
    pum_error error;
    pum_bytes bytes;
    assert_ok(pum_file_map(name.text, &error, &bytes), error);
    assert_null(bytes.data);
    assert_int_equal(bytes.size, 0);
    pum_file_unmap(&bytes);
}

static void check_unreadable(const char *name, const char *reason)
{
    pum_error error;
    pum_bytes bytes;
    assert_int_equal(pum_file_map(name, &error, &bytes), PUM_IO_ERROR);
    assert_contains(error.message, name);
    assert_contains(error.message, reason);
}

static void what_is_no_file_is_named(void **state)
{
    check_unreadable(path_in(*state, "missing").text, "No such file");
    check_unreadable(*state, "a folder");
    assert_int_equal(mkfifo(path_in(*state, "pipe").text, 0600), 0);
    check_unreadable(path_in(*state, "pipe").text, "not a regular file");
}

static void a_failed_write_leaves_nothing(void **state)
{
    write_text(path_in(*state, "taken/file").text, "x");
    pum_error error;
    assert_int_equal(pum_file_replace(path_in(*state, "taken").text, NULL, 0, &error),
                     PUM_IO_ERROR);
    assert_contains(error.message, "cannot write");
    assert_int_equal(count_files(*state, NULL), 1);
}

static void trimming_deletes_the_oldest_of_one_kind(void **state)
{
    const char *names[] = {"precious.old.txt", "c.old", "a.old.4711-0", "d.old", "b.old"};
    for (int i = 0; i < 5; i++) {
        write_text(path_in(*state, names[i]).text, "12345");
        struct utimbuf written = {.modtime = 1000 + i};
        assert_int_equal(utime(path_in(*state, names[i]).text, &written), 0);
    }
    pum_folder_trim(path_in(*state, "missing").text, ".old", 0);
    pum_folder_trim(*state, ".old", 14);
    for (int i = 0; i < 5; i++)
        assert_int_equal(pum_file_exists(path_in(*state, names[i]).text), i == 0 || i >= 3);
}

static void the_cache_folder_follows_the_environment(void **state)
{
    (void)state;
    pum_arena arena = {0};
    setenv("HOME", "/home/user", 1);
    setenv("XDG_CACHE_HOME", "/fast", 1);
    assert_string_equal(pum_user_cache_folder(&arena), "/fast/pumice");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_string_equal(pum_user_cache_folder(&arena), "/home/user/.cache/pumice");
    unsetenv("HOME");
    assert_null(pum_user_cache_folder(&arena));
    pum_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_reader_keeps_the_file_that_it_mapped),
        scratch_test(an_empty_file_maps_to_nothing),
        scratch_test(what_is_no_file_is_named),
        scratch_test(a_failed_write_leaves_nothing),
        scratch_test(trimming_deletes_the_oldest_of_one_kind),
        cmocka_unit_test(the_cache_folder_follows_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
