// Masks, without a device.
#include "test.h"

#include "base/numbers.h"
#include "gpu/mask.h"

static pum_caps masked(const char *text)
{
    pum_caps caps = {
        .max_threads = 1024,
        .max_groups = 1 << 20,
        .max_shared_bytes = 49152,
        .max_bindings = 64,
        .max_binding_bytes = INT64_C(1) << 30,
        .max_buffer_bytes = INT64_C(1) << 34,
        .binding_alignment = 64,
        .subgroup_size = 32,
        .matrix = {16, 16, 16, 32},
        .byte_dots = true,
        .float16 = true,
        .round_to_even = true,
        .unified_memory = true,
        .timestamps = true,
        .cores = 20,
        .slowest_flops = 1e12,
    };
    pum_error error;
    pum_mask mask;
    assert_ok(pum_mask_parse(text, &error, &mask), error);
    pum_mask_apply(&mask, &caps);
    return caps;
}

static void an_empty_mask_hides_nothing(void **state)
{
    (void)state;
    const char *texts[] = {NULL, "", " ,, "};
    for (size_t i = 0; i < PUM_COUNT_OF(texts); i++) {
        pum_caps caps = masked(texts[i]);
        assert_true(caps.matrix.k && caps.round_to_even && caps.unified_memory && caps.timestamps);
        assert_int_equal(caps.max_threads, 1024);
        assert_int_equal(caps.cores, 20);
    }
}

static void a_feature_takes_its_dependants_along(void **state)
{
    (void)state;
    pum_caps caps = masked("no-matrices");
    assert_true(!caps.matrix.m && !caps.matrix.byte_k && caps.subgroup_size && caps.float16);
    caps = masked("no-dots");
    assert_true(caps.matrix.byte_k && !caps.byte_dots);
    caps = masked("no-subgroups");
    assert_true(!caps.matrix.m && !caps.subgroup_size && caps.float16);
    caps = masked("no-float16");
    assert_true(!caps.matrix.m && caps.subgroup_size && !caps.float16 && !caps.round_to_even);
    caps = masked("no-timestamps, no-unified-memory,");
    assert_true(caps.matrix.m && !caps.timestamps && !caps.unified_memory);
}

static void limits_only_fall(void **state)
{
    (void)state;
    assert_int_equal(masked("max-threads=256").max_threads, 256);
    assert_int_equal(masked("max-threads=4096").max_threads, 1024);
    assert_int_equal(masked("max-groups=7,minimal").max_groups, 7);
    assert_int_equal(masked("max-binding-bytes=1000").max_binding_bytes, 960);
    assert_int_equal(masked("max-buffer-bytes=4096").max_binding_bytes, 4096);
}

static void estimates_are_replaced(void **state)
{
    (void)state;
    pum_caps caps = masked("cores=132,slowest-flops=3e13");
    assert_int_equal(caps.cores, 132);
    assert_true(caps.slowest_flops == 3e13);
}

static void minimal_is_what_vulkan_promises(void **state)
{
    (void)state;
    pum_caps caps = masked("minimal");
    assert_int_equal(caps.max_threads, 128);
    assert_int_equal(caps.max_groups, 65535);
    assert_int_equal(caps.max_shared_bytes, 16 << 10);
    assert_int_equal(caps.max_bindings, 4);
    assert_int_equal(caps.max_binding_bytes, 1 << 27);
    assert_int_equal(caps.max_buffer_bytes, 1 << 30);
    assert_int_equal(caps.binding_alignment, 256);
}

static void a_bad_word_is_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"no-matrices,no-magic", "unknown word \"no-magic\"; use no-matrices, no-subgroups"},
        {"no-matri", "max-threads=N"},
        {"minimal=1", "\"minimal=1\""},
        {"max-threads", "max-threads=N, with a whole number from 128"},
        {"max-threads=", "from 128"},
        {"max-threads=64", "from 128"},
        {"max-bindings=8x", "from 4"},
        {"max-groups=-1", "from 1"},
        {"max-groups=99999999999999999999", "from 1"},
        {"cores=1.5", "whole number"},
        {"slowest-flops=1e400", "whole number"},
        {"slowest-flops=1e-3", "whole number"},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_error error;
        pum_mask mask;
        assert_int_equal(pum_mask_parse(cases[i][0], &error, &mask), PUM_BAD_ARGUMENT);
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_mask_hides_nothing),
        cmocka_unit_test(a_feature_takes_its_dependants_along),
        cmocka_unit_test(limits_only_fall),
        cmocka_unit_test(estimates_are_replaced),
        cmocka_unit_test(minimal_is_what_vulkan_promises),
        cmocka_unit_test(a_bad_word_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
