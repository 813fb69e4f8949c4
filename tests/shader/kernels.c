// See kernels.h.
#include "kernels.h"

#include "base/numbers.h"

#include <float.h>
#include <math.h>

const pum_caps plain_caps = {
    .max_threads = 128,
    .max_groups = 65535,
    .max_shared_bytes = 16384,
    .max_bindings = 4,
};

const pum_caps rich_caps = {
    .max_threads = 1024,
    .max_groups = 65535,
    .max_shared_bytes = 49152,
    .max_bindings = 64,
    .subgroup_size = 32,
    .matrix = {.m = 16, .n = 8, .k = 32},
    .byte_dots = true,
    .float16 = true,
    .round_to_even = true,
};

static pum_ir *launch(const pum_caps *caps, int64_t groups, int threads, bool subgroups)
{
    pum_ir *ir = pum_ir_create(caps);
    assert_non_null(ir);
    pum_ir_launch(ir, groups, threads, subgroups);
    return ir;
}

pum_ir *start_kernel(int64_t groups, int threads)
{
    return launch(&plain_caps, groups, threads, false);
}

void finish_kernel(pum_ir *ir)
{
    pum_error error;
    assert_ok(pum_ir_finish(ir, &error), error);
}

int count_op(const pum_ir *ir, int op)
{
    int count = 0;
    for (int32_t id = 1; id < ir->code_count; id++)
        count += ir->code[id].op == op;
    return count;
}

static ir_val as_word(ir_val value)
{
    if (value.type == IR_BOOL)
        return ir_select(value, 1, 0);
    return value.type == IR_FLOAT ? ir_as_int(value) : value;
}

pum_ir *every_function_kernel(const pum_caps *caps)
{
    pum_ir *ir = launch(caps, 1, 64, false);
    ir_array in = ir_buffer(ir, IR_INT4, false), out = ir_buffer(ir, IR_INT, true);
    ir_val words = ir_load(in, ir_thread(ir));
    ir_val i = ir_word(words, 0), j = ir_word(words, 1);
    ir_val x = ir_as_float(ir_word(words, 2)), y = ir_as_float(ir_word(words, 3));
    ir_val p = ir_less(i, j), q = ir_less(x, y);
    const ir_val results[] = {
        ir_add(i, j),
        ir_sub(i, j),
        ir_mul(i, j),
        ir_div(i, j),
        ir_mod(i, j),
        ir_div(i, 8),
        ir_min(i, j),
        ir_max(i, -5),
        ir_less_equal(i, j),
        ir_equal(i, j),
        ir_below(i, j),
        ir_min_unsigned(i, j),
        ir_shift_left(i, j),
        ir_shift_right(i, j),
        ir_shift_right(-77, j),
        ir_and(i, j),
        ir_or(i, j),
        ir_neg(i),
        ir_abs(i),
        ir_and(p, q),
        ir_or(p, ir_not(q)),
        ir_add(x, y),
        ir_sub(x, y),
        ir_mul(x, y),
        ir_div(x, y),
        ir_min(x, y),
        ir_max(x, -FLT_MAX),
        ir_less_equal(x, y),
        ir_equal(x, y),
        ir_neg(x),
        ir_abs(x),
        ir_floor(x),
        ir_ceil(x),
        ir_trunc(x),
        ir_round_even(x),
        ir_sqrt(x),
        ir_rsqrt(x),
        ir_exp(x),
        ir_log(x),
        ir_fma(x, y, 0.1f),
        ir_select(p, x, INFINITY),
        ir_select(p, q, ir_bool(true)),
        ir_select(q, 1.0f, 2.0f),
        ir_to_float(i),
        ir_to_int(x),
        ir_mul_high(i, 77),
        ir_byte(i, 16),
        ir_dot_bytes(i, ir_as_int(x)),
        ir_pack_halves(x, y),
        ir_low_half(i),
        ir_high_half(i),
    };
    for (size_t n = 0; n < PUM_COUNT_OF(results); n++)
        ir_store(out, ir_mad(ir_thread(ir), PUM_COUNT_OF(results), n), as_word(results[n]));
    finish_kernel(ir);
    return ir;
}

pum_ir *control_kernel(const pum_caps *caps)
{
    pum_ir *ir = launch(caps, 100001, 64, false);
    ir_array in = ir_buffer(ir, IR_INT4, false), out = ir_buffer(ir, IR_INT2, true);
    ir_buffer(ir, IR_INT, false);
    ir_array floats = ir_shared(ir, IR_FLOAT, 64), vectors = ir_shared(ir, IR_INT4, 64);
    ir_val thread = ir_thread(ir), zeros[] = {ir_int(0), ir_int(0), ir_int(0), ir_int(0)};

    ir_var sum = ir_local(ir, 0.0f), found = ir_local(ir, ir_bool(false));
    ir_var last = ir_local(ir, ir_vector(ir, zeros, 4));
    ir_for (ir, i, 5) {
        ir_for (ir, j, ir_sub(thread, i)) {
            ir_set(sum, ir_add(ir_get(sum), ir_to_float(ir_load_word(in, i, ir_mod(j, 4)))));
            ir_if (ir, ir_equal(j, 7)) {
                ir_set(last, ir_load(in, thread));
                ir_set(found, ir_bool(true));
            }
        }
    }
    ir_store(floats, thread, ir_get(sum));
    ir_store(vectors, thread, ir_get(last));
    ir_barrier(ir);
    ir_val pair[] = {ir_as_int(ir_load(floats, ir_sub(63, thread))),
                     ir_load_word(vectors, ir_int(63), ir_mod(thread, 4))};
    ir_if (ir, ir_get(found))
        ir_store(out, ir_mad(ir_group(ir), 64, thread), ir_vector(ir, pair, 2));
    finish_kernel(ir);
    return ir;
}

pum_ir *shuffle_kernel(void)
{
    pum_ir *ir = launch(&rich_caps, 1, 64, true);
    ir_array data = ir_buffer(ir, IR_INT, true);
    ir_val x = ir_as_float(ir_load(data, ir_thread(ir)));
    ir_val sum = ir_add(x, ir_shuffle_xor(ir, x, 1));
    ir_val negative = ir_shuffle_xor(ir, ir_less(x, 0.0f), 2);
    ir_store(data, ir_thread(ir), ir_as_int(ir_select(negative, x, sum)));
    finish_kernel(ir);
    return ir;
}

pum_ir *matrix_kernel(void)
{
    pum_ir *ir = launch(&rich_caps, 1, 64, true);
    ir_array in = ir_buffer(ir, IR_INT4, false), out = ir_buffer(ir, IR_INT4, true);
    ir_array tile = ir_shared(ir, IR_INT4, 256);
    ir_val thread = ir_thread(ir), corner = ir_mul(ir_div(thread, 32), 32);
    ir_var sum = ir_local(ir, ir_matrix_zero(ir));
    ir_for (ir, k, 4) {
        ir_store(tile, thread, ir_load(in, ir_mad(k, 64, thread)));
        ir_barrier(ir);
        ir_val a = ir_matrix_load(IR_MATRIX_A, tile, ir_int(0), 4);
        ir_val b = ir_matrix_load(IR_MATRIX_B, in, corner, 4);
        ir_set(sum, ir_matrix_mad(a, b, ir_get(sum)));
        ir_barrier(ir);
    }
    ir_matrix_store(tile, corner, 2, ir_get(sum));
    ir_matrix_store(out, corner, 2, ir_get(sum));
    finish_kernel(ir);
    return ir;
}
