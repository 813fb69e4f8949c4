// Half precision against the standard's definition, hashes and checked arithmetic.
#include "test.h"

#include "base/half.h"
#include "base/hash.h"
#include "base/numbers.h"

#include <math.h>

enum { HALVES = 1 << 16, SIGN = 0x8000, HALF_INFINITY = 0x7C00 };

// Gives infinity the value 65536, as rounding does.
static float value_of(int magnitude)
{
    int exponent = magnitude >> 10, fraction = magnitude & 1023;
    return exponent ? ldexpf((float)(1024 + fraction), exponent - 25)
                    : ldexpf((float)fraction, -24);
}

static void every_half_widens_exactly(void **state)
{
    (void)state;
    for (int half = 0; half < HALVES; half++) {
        float value = pum_half_to_float((uint16_t)half);
        int magnitude = half & ~SIGN;
        assert_int_equal(signbit(value) != 0, half >= SIGN);
        if (magnitude < HALF_INFINITY)
            assert_true(fabsf(value) == value_of(magnitude));
        else
            assert_true(magnitude == HALF_INFINITY ? isinf(value) : isnan(value));
    }
}

static void check_narrowing(float value, int expected)
{
    assert_int_equal(pum_float_to_half(value), expected);
    assert_int_equal(pum_float_to_half(-value), expected | SIGN);
}

static void narrowing_rounds_to_nearest_even(void **state)
{
    (void)state;
    for (int below = 0; below < HALF_INFINITY; below++) {
        float middle = (value_of(below) + value_of(below + 1)) / 2;
        check_narrowing(value_of(below), below);
        check_narrowing(nextafterf(middle, 0), below);
        check_narrowing(middle, below + below % 2);
        check_narrowing(nextafterf(middle, INFINITY), below + 1);
    }
    check_narrowing(1e-40f, 0);
    check_narrowing(1e30f, HALF_INFINITY);
    check_narrowing(INFINITY, HALF_INFINITY);
    assert_true(isnan(pum_half_to_float(pum_float_to_half(NAN))));
}

static void arrays_convert_like_their_elements(void **state)
{
    (void)state;
    enum { COUNT = HALVES + 5 };  // Leaves a tail after the vectors.
    static uint16_t halves[COUNT];
    static float floats[COUNT];
    for (int i = 0; i < COUNT; i++)
        halves[i] = (uint16_t)i;
    pum_halves_to_floats(halves, COUNT, floats);
    for (uint32_t i = 0; i < COUNT; i++) {
        float expected = pum_half_to_float(halves[i]);
        assert_memory_equal(&floats[i], &expected, sizeof expected);
        uint32_t scattered = i * 2654435761u;
        memcpy(&floats[i], &scattered, sizeof scattered);
    }
    pum_floats_to_halves(floats, COUNT, halves);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(halves[i], pum_float_to_half(floats[i]));
}

static void a_hash_depends_on_content_and_all_of_its_seed(void **state)
{
    (void)state;
    const pum_hash none = {0};
    const pum_hash hashes[] = {
        pum_hash_bytes(none, NULL, 0),
        pum_hash_bytes(none, "ab", 2),
        pum_hash_bytes(none, "ba", 2),
        pum_hash_bytes((pum_hash){1, 0}, "ab", 2),
        pum_hash_bytes((pum_hash){0, 1}, "ab", 2),
        pum_hash_bytes(pum_hash_bytes(none, "a", 1), "b", 1),
        pum_hash_bytes(pum_hash_bytes(none, "b", 1), "a", 1),
    };
    for (size_t i = 0; i < PUM_COUNT_OF(hashes); i++)
        for (size_t j = 0; j < i; j++)
            assert_false(pum_hash_equal(hashes[i], hashes[j]));
    assert_true(pum_hash_equal(hashes[1], pum_hash_bytes(none, "abc", 2)));
}

static void overflow_is_reported(void **state)
{
    (void)state;
    int64_t result;
    assert_false(pum_checked_add(INT64_MAX, 1, &result));
    assert_false(pum_checked_mul(INT64_C(1) << 32, INT64_C(1) << 31, &result));
    assert_true(pum_checked_mul(INT64_C(1) << 31, INT64_C(1) << 31, &result));
    assert_int_equal(result, INT64_C(1) << 62);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_widens_exactly),
        cmocka_unit_test(narrowing_rounds_to_nearest_even),
        cmocka_unit_test(arrays_convert_like_their_elements),
        cmocka_unit_test(a_hash_depends_on_content_and_all_of_its_seed),
        cmocka_unit_test(overflow_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
