// The identities that kernels rely on for their speed. Two values are the same if they are one
// instruction.
#include "kernels.h"

#include "base/numbers.h"

#include <math.h>

#define assert_same(a, b) assert_true(identical_and_valid(IR(a), IR(b)))

static bool identical_and_valid(ir_val a, ir_val b)
{
    return a.type != IR_VOID && ir_identical(a, b);
}

typedef struct fixture {
    pum_ir *ir;
    ir_array in, out;
    ir_val g, t;  // Below 1000 and below 64.
    ir_val any;   // An integer of which nothing is known.
} fixture;

static int set_up(void **state)
{
    static fixture f;
    f.ir = start_kernel(1000, 64);
    f.in = ir_buffer(f.ir, IR_INT4, false);
    f.out = ir_buffer(f.ir, IR_INT4, true);
    f.g = ir_group(f.ir);
    f.t = ir_thread(f.ir);
    f.any = ir_word(ir_load(f.in, 0), 0);
    *state = &f;
    return 0;
}

static int tear_down(void **state)
{
    pum_ir_destroy(((fixture *)*state)->ir);
    return 0;
}

static void assert_range(ir_val value, int64_t low, int64_t high)
{
    assert_int_equal(ir_range_of(value).low, low);
    assert_int_equal(ir_range_of(value).high, high);
}

static void sums_are_canonical(void **state)
{
    const fixture *f = *state;
    ir_val g = f->g, t = f->t;
    assert_same(ir_add(ir_add(g, 3), ir_mad(t, 2, g)), ir_mad(ir_add(t, g), 2, 3));
    assert_same(ir_sub(ir_add(g, t), g), t);
    assert_same(ir_neg(ir_sub(g, t)), ir_sub(t, g));
    assert_same(ir_shift_left(g, 3), ir_mul(8, g));
    assert_same(ir_mul(ir_mul(g, 4), ir_mul(t, 2)), ir_mul(ir_mul(t, g), 8));
    assert_same(ir_mul(g, 0), 0);
    assert_range(ir_sub(ir_mad(g, 8, 3), t), -60, 7995);
    assert_range(ir_mul(g, 1 << 22), INT32_MIN, INT32_MAX);
}

static void division_sees_through_sums(void **state)
{
    const fixture *f = *state;
    ir_val t = f->t;
    const ir_val groups[] = {f->g, f->any};
    for (size_t i = 0; i < PUM_COUNT_OF(groups); i++) {
        ir_val g = groups[i], c = ir_mad(g, 8, 3);
        assert_same(ir_div(ir_sub(c, 24), 8), ir_sub(g, 3));
        assert_same(ir_mod(ir_sub(c, 24), 8), 3);
        assert_same(ir_div(c, 2), ir_mad(g, 4, 1));
        assert_same(ir_div(c, 24), ir_div(g, 3));
        assert_same(ir_mod(c, 24), ir_mad(ir_mod(g, 3), 8, 3));
        assert_same(ir_div(ir_mad(g, 64, t), 128), ir_div(g, 2));
        assert_same(ir_div(ir_mad(g, 7, t), 7), ir_add(g, ir_div(t, 7)));
        assert_same(ir_div(ir_div(g, 3), 5), ir_div(g, 15));
        assert_same(ir_mod(ir_mod(g, 15), 5), ir_mod(g, 5));
        assert_same(ir_div(ir_mod(g, 15), 5), ir_mod(ir_div(g, 5), 3));
    }
    assert_same(ir_div(t, 64), 0);
    assert_same(ir_mod(t, 64), t);
    assert_same(ir_shift_right(t, 2), ir_div(t, 4));
    assert_same(ir_and(t, 3), ir_mod(t, 4));
    assert_range(ir_div(f->any, 4), 0, (1 << 30) - 1);
    assert_range(ir_mod(ir_sub(t, 70), 100), 30, 93);
}

// Takes x apart from its last axis or from its first, and flattens it with or without strides.
// The first extent is open.
static ir_val reflatten(ir_val x, const int extents[4], bool from_first, bool by_strides)
{
    int strides[4] = {[3] = 1};
    for (int i = 2; i >= 0; i--)
        strides[i] = strides[i + 1] * extents[i + 1];
    ir_val at[4];
    for (int step = 0; step < 4; step++) {
        int i = from_first ? step : 3 - step;
        at[i] = from_first ? ir_div(x, strides[i]) : i == 0 ? x : ir_mod(x, extents[i]);
        x = from_first ? ir_mod(x, strides[i]) : ir_div(x, extents[i]);
    }
    ir_val flat = ir_int(0);
    for (int i = 0; i < 4; i++)
        flat =
            by_strides ? ir_mad(at[3 - i], strides[3 - i], flat) : ir_mad(flat, extents[i], at[i]);
    return flat;
}

static void flattening_undoes_unflattening(void **state)
{
    const fixture *f = *state;
    const ir_val indices[] = {
        f->g,
        f->any,
        ir_mad(f->g, 64, f->t),
        ir_mad(f->g, 8, 5),
        ir_mad(ir_mad(f->g, 64, f->t), 8, -21),
        ir_mad(f->g, 192, ir_add(ir_div(f->t, 4), 48)),
    };
    const int sizes[] = {1, 2, 3, 7, 8, 24, 56, 64};
    for (size_t i = 0; i < PUM_COUNT_OF(indices); i++) {
        for (int n = 0; n < 4 * 512; n++) {
            int extents[] = {1, sizes[n % 8], sizes[n / 8 % 8], sizes[n / 64 % 8]};
            ir_val flat = reflatten(indices[i], extents, n / 512 % 2, n / 1024);
            if (!identical_and_valid(flat, indices[i]))
                fail_msg("index %zu, way %d, in %d x %d x %d", i, n / 512, extents[1], extents[2],
                         extents[3]);
        }
    }
    ir_val x = f->g;
    assert_same(ir_mad(ir_mod(ir_div(x, 5), 3), 5, ir_mod(x, 5)), ir_mod(x, 15));
}

static void lanes_share_comparisons(void **state)
{
    const fixture *f = *state;
    ir_val g = f->g;
    assert_same(ir_less(ir_mad(g, 8, 3), 24), ir_less(g, 3));
    assert_same(ir_less(ir_mad(g, 8, 3), 20), ir_less(g, 3));
    assert_same(ir_less(ir_mad(g, 8, 5), 20), ir_less(g, 2));
    assert_same(ir_less_equal(24, ir_mad(g, 8, 5)), ir_not(ir_less(g, 3)));
    assert_same(ir_below(ir_mad(g, 8, -19), 16), ir_below(ir_sub(g, 3), 2));
    assert_same(ir_equal(ir_mad(g, 8, 3), 19), ir_equal(g, 2));
    assert_same(ir_equal(ir_mad(g, 8, 3), 20), ir_bool(false));
    assert_same(ir_less(ir_mad(f->any, 8, 1), 24), ir_less(ir_mad(f->any, 8, 7), 24));
    assert_same(ir_below(ir_mad(f->any, 8, 1), 24), ir_below(ir_mad(f->any, 8, 7), 24));
}

static void ranges_decide(void **state)
{
    const fixture *f = *state;
    ir_val t = f->t;
    assert_same(ir_below(t, 64), ir_bool(true));
    assert_same(ir_less(ir_add(t, f->g), t), ir_bool(false));
    assert_same(ir_min_unsigned(t, 63), t);
    assert_same(ir_clamp(t, 0, 100), t);
    assert_same(ir_max(t, 63), 63);
    assert_range(ir_min_unsigned(ir_sub(t, 1), 100), 0, 100);
    assert_same(ir_assume(t, 0, 100), t);
    assert_range(ir_assume(f->any, 2, 9), 2, 9);
    ir_for (f->ir, i, t)
        assert_range(i, 0, 62);
}

static void divisibility_survives_choices(void **state)
{
    const fixture *f = *state;
    ir_val a = ir_mad(f->g, 8, 3), b = ir_mad(f->t, 16, 11);
    assert_same(ir_mod(ir_select(ir_less(f->t, 5), a, b), 8), 3);
    assert_same(ir_mod(ir_min(a, b), 8), 3);
    assert_same(ir_mod(ir_assume(a, 0, 100), 8), 3);
}

static void subgroups_are_runs_of_threads(void **state)
{
    (void)state;
    pum_ir *ir = pum_ir_create(&rich_caps);
    pum_ir_launch(ir, 1, 128, true);
    assert_range(ir_thread(ir), 0, 127);
    assert_non_null(pum_ir_match(ir_div(ir_thread(ir), 32), IR_SUBGROUP_ID));
    assert_non_null(pum_ir_match(ir_mod(ir_thread(ir), 32), IR_LANE_ID));
    pum_ir_destroy(ir);
}

static void trivial_operations_vanish(void **state)
{
    const fixture *f = *state;
    ir_val w = f->any, x = ir_as_float(w), y = ir_to_float(f->t), p = ir_less(x, y);
    assert_same(ir_as_int(x), w);
    assert_same(ir_as_float(ir_as_int(y)), y);
    assert_same(ir_pack_halves(ir_low_half(w), ir_high_half(w)), w);
    ir_val bytes[4], padded[4], inside = ir_less(w, 0);
    for (int i = 0; i < 4; i++) {
        bytes[i] = ir_byte(w, 8 * i);
        padded[i] = ir_select(inside, bytes[i], -128);
    }
    assert_same(ir_pack_bytes(bytes), w);
    assert_same(ir_pack_bytes(padded), ir_select(inside, w, 0x80808080));
    assert_false(ir_identical(ir_pack_halves(ir_high_half(w), ir_low_half(w)), w));
    assert_same(ir_mul(1.0f, ir_add(x, 0.0f)), x);
    assert_same(ir_fma(x, y, 0.0f), ir_mul(y, x));
    assert_same(ir_fma(1.0f, x, y), ir_add(x, y));
    assert_same(ir_select(ir_bool(false), x, y), y);
    assert_same(ir_select(p, x, x), x);
    assert_same(ir_select(ir_not(p), x, y), ir_select(p, y, x));
    assert_same(ir_and(ir_bool(true), p), p);
    assert_same(ir_or(p, ir_bool(true)), ir_bool(true));
    assert_same(ir_and(ir_not(p), p), ir_bool(false));
    assert_same(ir_not(ir_not(p)), p);

    ir_val vector = ir_load(f->in, f->t), words[] = {ir_word(vector, 0), ir_word(vector, 1)};
    assert_int_equal(ir_vector(f->ir, words, 2).type, IR_INT2);
    assert_same(ir_word(ir_vector(f->ir, (ir_val[]){w, ir_int(7)}, 2), 1), 7);
}

static void constants_fold(void **state)
{
    (void)state;
    ir_val x = ir_float(-2.5);
    assert_same(ir_floor(x), -3.0f);
    assert_same(ir_ceil(x), -2.0f);
    assert_same(ir_trunc(x), -2.0f);
    assert_same(ir_round_even(x), -2.0f);
    assert_same(ir_neg(ir_abs(x)), x);
    assert_same(ir_sqrt(ir_float(9)), 3.0f);
    assert_same(ir_rsqrt(ir_float(4)), 0.5f);
    assert_same(ir_exp(ir_log(ir_float(1))), 1.0f);
    assert_same(ir_fma(x, 2.0f, ir_sub(ir_add(x, 4.0f), 0.5f)), -4.0f);
    assert_same(ir_clamp(x, -1.0f, 1.0f), -1.0f);
    assert_same(ir_div(1.0f, 0.0f), INFINITY);
    assert_same(ir_or(ir_less(x, x), ir_not(ir_less_equal(x, x))), ir_not(ir_equal(x, x)));
    assert_same(ir_to_float(ir_to_int(x)), -2.0f);
    assert_same(ir_as_int(ir_float(1)), 0x3f800000);
    assert_same(ir_pack_halves(ir_float(1), x), 0xc1003c00);
    assert_same(ir_dot_bytes(0x80FF0203, 0x807F0504), 16384 - 127 + 10 + 12);
    assert_same(ir_high_half(ir_int(0xc1003c00)), x);
    assert_same(ir_low_half(ir_int(0xc1003c00)), 1.0f);
}

// Vectorising -------------------------------------------------------------------------------------

static ir_val load_half(ir_array array, ir_val address)
{
    ir_val index = ir_min_unsigned(ir_div(address, 8), 99);
    ir_val word = ir_load_word(array, index, ir_mod(ir_div(address, 2), 4));
    return ir_select(ir_equal(ir_mod(address, 2), 0), ir_low_half(word), ir_high_half(word));
}

static void store_halves(const fixture *f, const ir_val lanes[8])
{
    ir_val words[4];
    for (int i = 0; i < 4; i++)
        words[i] = ir_pack_halves(lanes[2 * i], lanes[2 * i + 1]);
    ir_store(f->out, ir_mad(f->g, 64, f->t), ir_vector(f->ir, words, 4));
    finish_kernel(f->ir);
    assert_int_equal(count_op(f->ir, IR_LOAD_WORD), 0);
    assert_int_equal(count_op(f->ir, IR_PACK_HALVES), 0);
}

// A slice of a reshape of a slice, in which a coordinate can be negative.
static ir_val view_address(const fixture *f, ir_val c)
{
    ir_val flat = ir_mad(ir_sub(f->g, 1), 72, ir_sub(c, 24));
    ir_val row = ir_div(flat, 48), column = ir_mod(flat, 48);
    return ir_mad(ir_mod(row, 5), 4000, ir_mad(ir_div(row, 5), 64, ir_add(column, 16)));
}

static void eight_lanes_become_one_load(void **state)
{
    const fixture *f = *state;
    ir_val lanes[8];
    for (int lane = 0; lane < 8; lane++)
        lanes[lane] = load_half(f->in, view_address(f, ir_mad(f->t, 8, lane)));
    store_halves(f, lanes);
    assert_int_equal(count_op(f->ir, IR_LOAD), 1);
    assert_int_equal(count_op(f->ir, IR_WORD), 0);
    assert_int_equal(count_op(f->ir, IR_VECTOR4), 0);
}

static void a_padded_concatenation_chooses_whole_words(void **state)
{
    const fixture *f = *state;
    ir_val lanes[8];
    for (int lane = 0; lane < 8; lane++) {
        ir_val c = ir_mad(f->t, 8, lane);
        ir_val first = load_half(f->in, c), second = load_half(f->in, view_address(f, c));
        lanes[lane] = ir_select(ir_less(c, 96), ir_select(ir_less(c, 24), first, second), 0.0f);
    }
    store_halves(f, lanes);
    assert_int_equal(count_op(f->ir, IR_LOAD), 2);
    assert_int_equal(count_op(f->ir, IR_BELOW), 2);
    assert_int_equal(count_op(f->ir, IR_SELECT), 8);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sums_are_canonical),
        TEST(division_sees_through_sums),
        TEST(flattening_undoes_unflattening),
        TEST(lanes_share_comparisons),
        TEST(ranges_decide),
        TEST(divisibility_survives_choices),
        TEST(subgroups_are_runs_of_threads),
        TEST(trivial_operations_vanish),
        TEST(constants_fold),
        TEST(eight_lanes_become_one_load),
        TEST(a_padded_concatenation_chooses_whole_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
