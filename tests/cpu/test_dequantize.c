// Packed weights, against numbers worked out by hand.
#include "harness.h"

static array bytes_as(pum_dtype dtype)
{
    return array_of(dtype, PUM_SHAPE(2, 2), (uint8_t[]){0x21, 0xE4, 0x80, 0x0F});
}

static void codes_fill_a_byte_from_either_end(void **state)
{
    (void)state;
    array scales = shaped(FLOATS(1, 10, 2, 100), PUM_SHAPE(2, 2));
    array eight = shaped(FLOATS(8), (pum_shape){0});
    array y = RUN(PUM_OP_DEQUANTIZE, ((pum_attrs){.dequantize = {4, false, 3, 2}}),
                  bytes_as(PUM_UINT8), scales, eight);
    assert_array(y, shaped(FLOATS(-7, -6, -40, -16, 0, 700), PUM_SHAPE(2, 3)), 0);

    array zeros = shaped(FLOATS(0, 1, 2, 3), PUM_SHAPE(2, 2));
    y = RUN(PUM_OP_DEQUANTIZE, ((pum_attrs){.dequantize = {2, true, 6, 4}}), bytes_as(PUM_UINT8),
            scales, zeros);
    assert_array(y, shaped(FLOATS(0, 2, 0, 1, 20, 10, 0, -4, -4, -4, -300, -300), PUM_SHAPE(2, 6)),
                 0);
}

static void whole_bytes_may_have_a_sign(void **state)
{
    (void)state;
    pum_attrs attrs = {.dequantize = {8, false, 2, 2}};
    array scales = shaped(FLOATS(1, 2), PUM_SHAPE(2, 1)), one = shaped(FLOATS(1), (pum_shape){0});
    assert_array(RUN(PUM_OP_DEQUANTIZE, attrs, bytes_as(PUM_UINT8), scales, one),
                 shaped(FLOATS(32, 227, 254, 28), PUM_SHAPE(2, 2)), 0);
    assert_array(RUN(PUM_OP_DEQUANTIZE, attrs, bytes_as(PUM_INT8), scales, one),
                 shaped(FLOATS(32, -29, -258, 28), PUM_SHAPE(2, 2)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(codes_fill_a_byte_from_either_end),
        CPU_TEST(whole_bytes_may_have_a_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
