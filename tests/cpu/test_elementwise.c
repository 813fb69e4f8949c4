// Functions against libm in double precision, broadcasting against plain indexing, and casts.
#include "harness.h"

#include <math.h>

static pum_attrs function(pum_function_id id)
{
    return (pum_attrs){.function = id};
}

static array apply(pum_function_id id, array x)
{
    return RUN(PUM_OP_ELEMENTWISE, function(id), x);
}

static array combine(pum_function_id id, array x, array y)
{
    return RUN(PUM_OP_ELEMENTWISE, function(id), x, y);
}

static void unary_functions_match_libm(void **state)
{
    (void)state;
    static double (*const references[PUM_FN_COUNT])(double) = {
        [PUM_FN_ABS] = fabs,
        [PUM_FN_FLOOR] = floor,
        [PUM_FN_CEIL] = ceil,
        [PUM_FN_TRUNC] = trunc,
        [PUM_FN_ROUND_EVEN] = nearbyint,
        [PUM_FN_ROUND_AWAY] = round,
        [PUM_FN_SQRT] = sqrt,
        [PUM_FN_EXP] = exp,
        [PUM_FN_EXPM1] = expm1,
        [PUM_FN_LOG] = log,
        [PUM_FN_LOG1P] = log1p,
        [PUM_FN_SIN] = sin,
        [PUM_FN_COS] = cos,
        [PUM_FN_TAN] = tan,
        [PUM_FN_ASIN] = asin,
        [PUM_FN_ACOS] = acos,
        [PUM_FN_ATAN] = atan,
        [PUM_FN_SINH] = sinh,
        [PUM_FN_COSH] = cosh,
        [PUM_FN_TANH] = tanh,
        [PUM_FN_ASINH] = asinh,
        [PUM_FN_ACOSH] = acosh,
        [PUM_FN_ATANH] = atanh,
        [PUM_FN_ERF] = erf,
    };
    array x = FLOATS(-20, -2.5f, -1, -0.5f, -0.3f, 0, 1e-4f, 0.5f, 0.9f, 1, 1.5f, 2.5f, 20, NAN);
    for (pum_function_id id = 0; id < PUM_FN_COUNT; id++) {
        if (!references[id])
            continue;
        array y = apply(id, x);
        for (int64_t i = 0; i < count_of(x); i++)
            assert_element(y, i, references[id](element(x, i)), 3e-7);
    }
}

static void other_functions_give_known_values(void **state)
{
    (void)state;
    assert_array(apply(PUM_FN_NEG, FLOATS(-2, 3)), FLOATS(2, -3), 0);
    assert_array(apply(PUM_FN_SIGN, FLOATS(-2, 0, 0.1f)), FLOATS(-1, 0, 1), 0);
    assert_array(apply(PUM_FN_RSQRT, FLOATS(4, 0)), FLOATS(0.5f, INFINITY), 0);
    array wide = FLOATS(-200, -1, 0, 2, 200);
    assert_array(apply(PUM_FN_SIGMOID, wide), FLOATS(0, 0.26894142f, 0.5f, 0.88079708f, 1), 2e-7);
    assert_array(apply(PUM_FN_SOFTPLUS, wide), FLOATS(0, 0.3132617f, 0.6931472f, 2.126928f, 200),
                 2e-7);

    array x = FLOATS(-7, -2, 4, 3);
    array y = FLOATS(2, 3, -0.5f, 3);
    assert_array(combine(PUM_FN_ADD, x, y), FLOATS(-5, 1, 3.5f, 6), 0);
    assert_array(combine(PUM_FN_MUL, x, y), FLOATS(-14, -6, -2, 9), 0);
    assert_array(combine(PUM_FN_MIN, x, y), FLOATS(-7, -2, -0.5f, 3), 0);
    assert_array(combine(PUM_FN_MAX, x, y), FLOATS(2, 3, 4, 3), 0);
    assert_array(combine(PUM_FN_DIV, x, y), FLOATS(-3.5f, -2.0f / 3, -8, 1), 0);
    assert_array(combine(PUM_FN_FMOD, x, y), FLOATS(-1, -2, 0, 0), 0);
    assert_array(combine(PUM_FN_POW, x, y), FLOATS(49, -8, 0.5f, 27), 2e-7);
    assert_array(combine(PUM_FN_ATAN2, x, y),
                 FLOATS(-1.2924967f, -0.5880026f, 1.6951513f, 0.7853982f), 2e-7);
    assert_array(combine(PUM_FN_PRELU, x, y), FLOATS(-14, -6, 4, 3), 0);
    assert_array(combine(PUM_FN_LESS, x, y), INTS(1, 1, 0, 0), 0);
    assert_array(combine(PUM_FN_LESS_EQUAL, x, y), INTS(1, 1, 0, 1), 0);
    assert_array(combine(PUM_FN_EQUAL, x, y), INTS(0, 0, 0, 1), 0);
}

static void sigmoid_is_accurate_in_its_tails(void **state)
{
    (void)state;
    array x = new_array(PUM_FLOAT32, PUM_SHAPE(20001));
    for (int64_t i = 0; i < count_of(x); i++)
        ((float *)x.data)[i] = (float)(i - 10000) * 0.0087f;
    array y = apply(PUM_FN_SIGMOID, x);
    for (int64_t i = 0; i < count_of(x); i++)
        assert_true(fabs(element(y, i) * (1 + exp(-element(x, i))) - 1) < 2.5e-7);
    assert_array(apply(PUM_FN_SIGMOID, FLOATS(-INFINITY, NAN, INFINITY, -89, NAN)),
                 FLOATS(0, NAN, 1, 0, NAN), 0);
}

static void integers_wrap(void **state)
{
    (void)state;
    array x = INTS(INT32_MIN, -3, 0, INT32_MAX);
    array y = INTS(1, 5, 0, 2);
    assert_array(apply(PUM_FN_NEG, x), INTS(INT32_MIN, 3, 0, -INT32_MAX), 0);
    assert_array(apply(PUM_FN_ABS, x), INTS(INT32_MIN, 3, 0, INT32_MAX), 0);
    assert_array(apply(PUM_FN_SIGN, x), INTS(-1, -1, 0, 1), 0);
    assert_array(combine(PUM_FN_ADD, x, y), INTS(INT32_MIN + 1, 2, 0, INT32_MIN + 1), 0);
    assert_array(combine(PUM_FN_SUB, x, y), INTS(INT32_MAX, -8, 0, INT32_MAX - 2), 0);
    assert_array(combine(PUM_FN_MUL, x, y), INTS(INT32_MIN, -15, 0, -2), 0);
    assert_array(combine(PUM_FN_MIN, x, y), INTS(INT32_MIN, -3, 0, 2), 0);
    assert_array(combine(PUM_FN_MAX, x, y), INTS(1, 5, 0, INT32_MAX), 0);
    assert_array(combine(PUM_FN_LESS, x, y), INTS(1, 1, 0, 0), 0);
    assert_array(combine(PUM_FN_LESS_EQUAL, x, y), INTS(1, 1, 1, 0), 0);
    assert_array(combine(PUM_FN_EQUAL, x, y), INTS(0, 0, 1, 0), 0);
}

static void integer_division_never_traps(void **state)
{
    (void)state;
    array x = INTS(7, -7, 7, -7, 5, INT32_MIN);
    array y = INTS(2, 2, -2, -2, 0, -1);
    assert_array(combine(PUM_FN_DIV, x, y), INTS(3, -3, -3, 3, 0, INT32_MIN), 0);
    assert_array(combine(PUM_FN_FMOD, x, y), INTS(1, -1, 1, -1, 5, 0), 0);
}

static void bits_are_combined_and_shifted(void **state)
{
    (void)state;
    array x = INTS(12, -1, -1, 1, 1, -1);
    array y = INTS(10, -28, -32, 31, 32, INT32_MIN);
    assert_array(combine(PUM_FN_AND, x, y), INTS(8, -28, -32, 1, 0, INT32_MIN), 0);
    assert_array(combine(PUM_FN_OR, x, y), INTS(14, -1, -1, 31, 33, -1), 0);
    assert_array(combine(PUM_FN_XOR, x, y), INTS(6, 27, 31, 30, 33, INT32_MAX), 0);
    assert_array(combine(PUM_FN_SHIFT, x, y), INTS(12288, 15, 0, INT32_MIN, 0, 0), 0);
    assert_array(apply(PUM_FN_BITCAST, FLOATS(1, -0.0f)), INTS(0x3F800000, INT32_MIN), 0);
    assert_array(apply(PUM_FN_BITCAST, INTS(0x40400000)), FLOATS(3), 0);
}

// Drops some leading axes of `shape` and shrinks some others to 1.
static array random_operand(pum_dtype dtype, const pum_shape *shape)
{
    pum_shape own = {.rank = (int)pum_min(pick(0, 2 * shape->rank), shape->rank)};
    for (int axis = 0; axis < own.rank; axis++)
        own.dims[axis] = pick(0, 2) ? shape->dims[shape->rank - own.rank + axis] : 1;
    return random_array(dtype, own);
}

static void operands_broadcast(void **state)
{
    (void)state;
    for (int trial = 0; trial < 200; trial++) {
        pum_shape shape = trial < 6 ? PUM_SHAPE(7, 61, 3, 47) : random_shape(trial % 7, 0, 4);
        pum_dtype dtype = pick(0, 1) ? PUM_FLOAT32 : PUM_INT32;
        array x = random_operand(dtype, &shape);
        array y = random_operand(dtype, &shape);
        array condition = random_operand(PUM_BOOL, &shape);
        position at;

        array difference = combine(PUM_FN_SUB, x, y);
        for (int64_t i = 0; i < count_of(difference); i++) {
            int rank = difference.shape.rank;
            unravel(&difference.shape, i, at);
            assert_element(difference, i, element_at(x, at, rank) - element_at(y, at, rank), 1e-7);
        }
        array chosen = RUN(PUM_OP_ELEMENTWISE, function(PUM_FN_SELECT), condition, x, y);
        for (int64_t i = 0; i < count_of(chosen); i++) {
            int rank = chosen.shape.rank;
            unravel(&chosen.shape, i, at);
            array source = element_at(condition, at, rank) != 0 ? x : y;
            assert_element(chosen, i, element_at(source, at, rank), 0);
        }
    }
}

static array cast(array x, pum_dtype dtype)
{
    array y = RUN(PUM_OP_CAST, (pum_attrs){.dtype = dtype}, x);
    assert_int_equal(y.dtype, dtype);
    return y;
}

static void casts_truncate_and_saturate(void **state)
{
    (void)state;
    array x = FLOATS(-3e9f, -200, -1.75f, 0, 0.5f, 2049, 3e9f, NAN);
    assert_array(cast(x, PUM_INT32), INTS(INT32_MIN, -200, -1, 0, 0, 2049, INT32_MAX, 0), 0);
    assert_array(cast(x, PUM_INT8), INTS(-128, -128, -1, 0, 0, 127, 127, 0), 0);
    assert_array(cast(x, PUM_BOOL), INTS(1, 1, 1, 0, 1, 1, 1, 1), 0);
    assert_array(cast(x, PUM_FLOAT16),
                 FLOATS(-INFINITY, -200, -1.75f, 0, 0.5f, 2048, INFINITY, NAN), 0);
    assert_array(cast(INTS(16777217, -5), PUM_INT32), INTS(16777217, -5), 0);
    assert_array(cast(INTS(16777217, -5), PUM_INT8), INTS(127, -5), 0);

    for (pum_dtype dtype = 0; dtype <= PUM_UINT8; dtype++) {
        array stored = random_array(dtype, PUM_SHAPE(3, 12345));
        array floats = cast(stored, PUM_FLOAT32);
        assert_array(floats, stored, 0);
        assert_array(cast(floats, dtype), stored, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(unary_functions_match_libm),
        CPU_TEST(other_functions_give_known_values),
        CPU_TEST(sigmoid_is_accurate_in_its_tails),
        CPU_TEST(integers_wrap),
        CPU_TEST(integer_division_never_traps),
        CPU_TEST(bits_are_combined_and_shifted),
        CPU_TEST(operands_broadcast),
        CPU_TEST(casts_truncate_and_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
