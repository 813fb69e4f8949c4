// Arenas.
#include "test.h"

#include "base/arena.h"

static void allocations_are_zeroed_aligned_and_apart(void **state)
{
    (void)state;
    enum { COUNT = 300 };
    pum_arena arena = {0};
    uint8_t *items[COUNT];
    size_t sizes[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        sizes[i] = i % 50 == 1 ? 40000 + i : i * 37 % 1001;
        items[i] = PUM_NEW(&arena, uint8_t, sizes[i]);
        assert_non_null(items[i]);
        assert_int_equal((uintptr_t)items[i] % 16, 0);
        for (size_t j = 0; j < sizes[i]; j++) {
            assert_int_equal(items[i][j], 0);
            items[i][j] = (uint8_t)(i | 1);
        }
    }
    for (size_t i = 0; i < COUNT; i++)
        for (size_t j = 0; j < sizes[i]; j++)
            assert_int_equal(items[i][j], (uint8_t)(i | 1));
    pum_arena_release(&arena);
    assert_null(arena.blocks);
}

static void sizes_that_overflow_are_refused(void **state)
{
    (void)state;
    pum_arena arena = {0};
    assert_null(pum_arena_alloc(&arena, SIZE_MAX / 2 + 1, 2));
    assert_null(PUM_NEW(&arena, int, -1));
    assert_null(pum_arena_string(&arena, "", SIZE_MAX));
    assert_non_null(pum_arena_copy(&arena, NULL, 0, 8));
    pum_arena_release(&arena);
}

static void an_array_grows_and_keeps_its_items(void **state)
{
    (void)state;
    pum_arena arena = {0};
    int *items = NULL;
    for (int count = 0; count < 5000; count++) {
        items = pum_arena_grow(&arena, items, (size_t)count, sizeof *items);
        assert_int_equal(items[count], 0);
        items[count] = count + 1;
    }
    for (int i = 0; i < 5000; i++)
        assert_int_equal(items[i], i + 1);

    // As a stack: a place that is used again starts at zero again.
    items = pum_arena_grow(&arena, items, 4999, sizeof *items);
    assert_int_equal(items[4999], 0);
    pum_arena_release(&arena);
}

static void strings_are_terminated_copies(void **state)
{
    (void)state;
    pum_arena arena = {0};
    assert_string_equal(pum_arena_string(&arena, "pumice", 3), "pum");
    assert_string_equal(pum_arena_printf(&arena, "%s:%d", "vulkan", 12), "vulkan:12");
    assert_memory_equal(pum_arena_copy(&arena, "abcdef", 3, 2), "abcdef", 6);
    pum_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_zeroed_aligned_and_apart),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(an_array_grows_and_keeps_its_items),
        cmocka_unit_test(strings_are_terminated_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
