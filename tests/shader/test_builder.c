// Scopes, dead code, the grid, the hash, and what the builder says to each misuse.
#include "kernels.h"

#include "base/numbers.h"
#include "shader/emit.h"

static void values_are_reused_only_within_their_block(void **state)
{
    (void)state;
    pum_ir *ir = start_kernel(1, 64);
    ir_array in = ir_buffer(ir, IR_INT, false), out = ir_buffer(ir, IR_INT, true);
    ir_val t = ir_thread(ir), outer = ir_load(in, t), inner = outer;
    ir_if (ir, ir_less(t, 5)) {
        assert_true(ir_identical(ir_load(in, t), outer));
        inner = ir_load(in, 9);
    }
    assert_false(ir_identical(ir_load(in, 9), inner));
    assert_true(ir_identical(ir_load(in, 9), ir_load(in, 9)));
    assert_false(ir_identical(ir_load(out, t), ir_load(out, t)));
    out.steady = true;
    assert_true(ir_identical(ir_load(out, t), ir_load(out, t)));
    finish_kernel(ir);
    pum_ir_destroy(ir);
}

static void what_no_store_needs_is_removed(void **state)
{
    (void)state;
    pum_ir *ir = start_kernel(1, 64);
    ir_buffer(ir, IR_INT, false);
    ir_array out = ir_buffer(ir, IR_INT, true);
    ir_var unread = ir_local(ir, 0);
    ir_for (ir, i, 10) {
        ir_if (ir, ir_less(i, ir_thread(ir)))
            ir_set(unread, ir_add(ir_get(unread), ir_load(out, i)));
    }
    ir_if (ir, ir_bool(false))
        fail();
    ir_for (ir, i, 0)
        fail();
    ir_for (ir, i, 1) {
        ir_if (ir, ir_bool(true))
            ir_store(out, i, 7);
    }
    finish_kernel(ir);
    assert_int_equal(ir->code_count, 2);
    assert_int_equal(count_op(ir, IR_STORE), 1);
    assert_int_equal(pum_ir_get_info(ir)->binding_count, 2);
    assert_int_equal(pum_ir_get_info(ir)->written, 2);
    pum_ir_destroy(ir);
}

static pum_ir *numbering_kernel(const pum_caps *caps, int64_t groups, int threads, int step)
{
    pum_ir *ir = pum_ir_create(caps);
    pum_ir_launch(ir, groups, threads, false);
    assert_int_equal(ir_range_of(ir_group(ir)).high, groups - 1);
    ir_store(ir_buffer(ir, IR_INT, true), ir_group(ir), ir_mul(ir_thread(ir), step));
    finish_kernel(ir);
    return ir;
}

static void grids_fold_and_only_a_surplus_is_guarded(void **state)
{
    (void)state;
    pum_caps caps = plain_caps;
    caps.max_groups = 7;
    for (int groups = 1; groups <= 7 * 7 * 7; groups++) {
        pum_ir *ir = numbering_kernel(&caps, groups, 2, 1);
        const uint32_t *grid = pum_ir_get_info(ir)->grid;
        int launched = (int)(grid[0] * grid[1] * grid[2]);
        assert_true(grid[0] <= 7 && grid[1] <= 7 && grid[2] <= 7 && launched >= groups);
        assert_int_equal(grid[1] > 1, groups > 7);
        assert_int_equal(grid[2] > 1, groups > 7 * 7);
        assert_int_equal(count_op(ir, IR_BRANCH), launched > groups);
        assert_int_equal(count_op(ir, IR_END), launched > groups);
        pum_ir_destroy(ir);
    }
}

static pum_hash hash_of(int64_t groups, int threads, int step)
{
    pum_ir *ir = numbering_kernel(&plain_caps, groups, threads, step);
    pum_hash hash = pum_ir_get_info(ir)->hash;
    pum_ir_destroy(ir);
    return hash;
}

static void the_hash_follows_the_code_and_not_the_grid(void **state)
{
    (void)state;
    assert_true(pum_hash_equal(hash_of(10, 64, 3), hash_of(20, 64, 3)));
    assert_false(pum_hash_equal(hash_of(10, 64, 3), hash_of(10, 32, 3)));
    assert_false(pum_hash_equal(hash_of(10, 64, 3), hash_of(10, 64, 5)));
}

// A chain that is too long for recursion, and whose sums have too many terms to be kept.
static void long_kernels_are_built(void **state)
{
    (void)state;
    pum_ir *ir = start_kernel(1, 1);
    ir_array in = ir_buffer(ir, IR_INT, false), out = ir_buffer(ir, IR_INT, true);
    ir_val sum = ir_int(0);
    for (int i = 0; i < 25000; i++)
        sum = ir_add(sum, ir_load(in, i));
    ir_store(out, 0, sum);
    finish_kernel(ir);
    assert_int_equal(count_op(ir, IR_ADD), 24999);

    pum_arena arena = {0};
    pum_error error;
    pum_spirv module;
    assert_ok(pum_ir_emit_spirv(ir, &arena, &error, &module), error);
    pum_arena_release(&arena);
    pum_ir_destroy(ir);
}

// Misuse ------------------------------------------------------------------------------------------

// Goes on building, as a kernel's code would, and consumes the kernel.
static void assert_refused(pum_ir *ir, const char *reason)
{
    ir_array out = ir_buffer(ir, IR_INT, true);
    ir_var local = ir_local(ir, ir_thread(ir));
    ir_for (ir, i, 3)
        ir_store(out, ir_div(i, 2), ir_get(local));

    pum_error error;
    pum_text text = {0};
    assert_int_equal(pum_ir_finish(ir, &error), PUM_UNSUPPORTED);
    assert_contains(error.message, "internal error");
    assert_contains(error.message, reason);
    assert_int_equal(pum_ir_print_wgsl(ir, NULL, &text), PUM_UNSUPPORTED);
    pum_ir_destroy(ir);
}

// `statement` can use `ir`, its thread `t`, and its read-only buffer `in`.
#define assert_misuse(statement, reason)                                                           \
    do {                                                                                           \
        pum_ir *ir = start_kernel(1, 64);                                                          \
        ir_array in = ir_buffer(ir, IR_INT, false);                                                \
        ir_val t = ir_load(in, ir_thread(ir));                                                     \
        (void)t;                                                                                   \
        statement;                                                                                 \
        assert_refused(ir, reason);                                                                \
    } while (0)

static void wrong_operands_are_refused(void **state)
{
    (void)state;
    assert_misuse(ir_add(t, 1.0f), "ir_add was given a float");
    assert_misuse(ir_select(t, 1, 2), "ir_select was given an integer");
    assert_misuse(ir_mul(t, ir_add(1, 1.0f)), "a wrong call on constants");
    assert_misuse(ir_mod(t, 0), "the divisor 0");
    assert_misuse(ir_shift_left(t, 32), "32 bits");
    assert_misuse(pum_ir_unary(IR_ADD, t), "does not take 1");
    assert_misuse(ir_word(t, 1), "word 1 of 1");
    assert_misuse(ir_vector(ir, &t, 3), "3 words");
    assert_misuse(ir_set(ir_local(ir, 0.0f), t), "ir_set was given an integer");
    assert_misuse(ir_store(in, 0, t), "read-only");
    assert_misuse(ir_load_word(in, t, t), "an array of the wrong type");
    assert_misuse(ir_load(ir_shared(ir, IR_INT, 4), 4), "element 4 of 4");
    assert_misuse(ir_load((ir_array){0}, t), "never made");
}

static void use_a_value_after_its_loop(pum_ir *ir)
{
    ir_val counter = ir_int(0);
    ir_for (ir, i, 2)
        counter = i;
    ir_add(counter, 1);
}

static void use_a_local_after_its_loop(pum_ir *ir)
{
    ir_var local = {0};
    ir_for (ir, i, 2)
        local = ir_local(ir, i);
    ir_get(local);
}

static void wrong_scopes_are_refused(void **state)
{
    (void)state;
    assert_misuse(use_a_value_after_its_loop(ir), "ir_add was given a value outside its block");
    assert_misuse(use_a_local_after_its_loop(ir), "ir_get was given a value outside its block");
    assert_misuse(pum_ir_begin_loop(ir, t), "did not reach its end");
    assert_misuse(pum_ir_end(ir), "no block to end");

    pum_ir *other = start_kernel(1, 64);
    assert_misuse(ir_add(t, ir_thread(other)), "another kernel");
    pum_ir_destroy(other);
}

static void what_the_device_lacks_is_refused(void **state)
{
    (void)state;
    assert_misuse(for (int i = 0; i < 100; i++) ir_buffer(ir, IR_INT, false), "4 bindings");
    assert_misuse(ir_shared(ir, IR_INT4, 1025), "16400 bytes of shared memory");
    assert_misuse(ir_shuffle_xor(ir, t, 1), "a launch with subgroups");
    assert_misuse(ir_matrix_zero(ir), "cooperative matrices");
    assert_misuse(pum_ir_launch(ir, 1, 1, false), "once");
    assert_refused(start_kernel(1, 256), "256 threads");
    assert_refused(start_kernel(0, 1), "0 workgroups");
    assert_refused(pum_ir_create(&plain_caps), "pum_ir_launch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_reused_only_within_their_block),
        cmocka_unit_test(what_no_store_needs_is_removed),
        cmocka_unit_test(grids_fold_and_only_a_surplus_is_guarded),
        cmocka_unit_test(the_hash_follows_the_code_and_not_the_grid),
        cmocka_unit_test(long_kernels_are_built),
        cmocka_unit_test(wrong_operands_are_refused),
        cmocka_unit_test(wrong_scopes_are_refused),
        cmocka_unit_test(what_the_device_lacks_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
