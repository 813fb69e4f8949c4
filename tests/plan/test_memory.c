// Placing blocks, and sharing weights between plans.

#include "base/numbers.h"
#include "plan/allocator.h"
#include "plan/compare.h"
#include "test.h"

#define BLOCKS 300

static void living_blocks_never_overlap(void **state)
{
    (void)state;
    const int64_t alignment = 64, limit = 20000;
    maker m;
    maker_start(&m, 1);
    pum_block blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        int64_t first = pick(&m, 0, 100);
        blocks[i] = (pum_block){pick(&m, 0, 9000), first, first + pick(&m, 0, 6), i};
    }
    pum_chunks chunks;
    assert_true(pum_place_blocks(blocks, BLOCKS, alignment, limit, &m.data, &chunks));
    for (const pum_block *a = blocks; a < blocks + BLOCKS; a++) {
        assert_int_equal(a->offset % alignment, 0);
        assert_true(a->offset + a->size <= chunks.sizes[a->chunk] &&
                    chunks.sizes[a->chunk] <= limit);
        for (const pum_block *b = blocks; b < a; b++)
            assert_true(a->chunk != b->chunk || a->last < b->first || b->last < a->first ||
                        a->offset + a->size <= b->offset || b->offset + b->size <= a->offset);
    }
    maker_release(&m);
}

static void a_chain_takes_turns_in_two_places(void **state)
{
    (void)state;
    pum_arena arena = {0};
    pum_block blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = (pum_block){1024, i, i + 1, i};
    pum_chunks chunks;
    assert_true(pum_place_blocks(blocks, BLOCKS, 16, INT32_MAX, &arena, &chunks));
    assert_int_equal(chunks.count, 1);
    assert_int_equal(chunks.sizes[0], 2048);
    pum_arena_release(&arena);
}

static void equal_weights_are_on_the_device_once(void **state)
{
    (void)state;
    pum_engine engine;
    engine_open(&(tier){"plain"}, &engine);
    static const float numbers[2][6] = {{1, 2, 3, 4, 5, 6}, {1, 2, 3, 4, 5, 6}};
    pum_value values[2] = {{PUM_VALUE_CONSTANT, PUM_FLOAT32, {2, {2, 3}}, PUM_NONE, numbers[0]},
                           {PUM_VALUE_CONSTANT, PUM_FLOAT32, {2, {2, 3}}, PUM_NONE, numbers[1]}};
    pum_layout dense = {.dense = true, .bytes = 32}, padded = {.lanes = 1, .bytes = 64};
    pum_gpu_range ranges[3];
    pum_weight first = {&values[0], &dense, &ranges[0]};
    pum_weight later[] = {{&values[1], &dense, &ranges[1]}, {&values[1], &padded, &ranges[2]}};

    pum_arena arena = {0};
    pum_error error;
    pum_weights_lease leases[2];
    assert_ok(pum_weights_acquire(engine.weights, &first, 1, 0, NULL, &arena, &error, &leases[0]),
              error);
    assert_ok(pum_weights_acquire(engine.weights, later, 2, 0, NULL, &arena, &error, &leases[1]),
              error);
    assert_ptr_equal(ranges[0].buffer, ranges[1].buffer);
    assert_int_equal(ranges[0].offset, ranges[1].offset);
    assert_ptr_not_equal(ranges[0].buffer, ranges[2].buffer);
    pum_weights_release(engine.weights, &leases[0]);
    pum_weights_release(engine.weights, &leases[1]);
    pum_arena_release(&arena);
    engine_close(&engine);
}

static void large_layers(maker *m, const int *p)
{
    pum_id x = conv_layer(m, input(m, PUM_SHAPE(1, 30, p[0], p[0])), 50, 3, 1, 1);
    x = pum_build_reshape(m->b, x, PUM_SHAPE(p[0], 50 * p[0]));
    pum_id lookup[] = {constant(m, PUM_SHAPE(200, 70)),
                       typed_input(m, PUM_INT32, PUM_SHAPE(2, 3), 0, 199)};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_GATHER, lookup, 2, &(pum_attrs){.axis = 0}));
    pum_build_output(m->b, pum_build_matmul(m->b, x, constant(m, PUM_SHAPE(50 * p[0], 45)), false));
}

static void what_exceeds_a_binding_is_cut_up_or_left_to_the_cpu(void **state)
{
    (void)state;
    pum_engine engine;
    engine_open(&(tier){"small", "max-binding-bytes=20000,max-buffer-bytes=30000"}, &engine);
    pum_plan_info info;
    pum_plan_options options = {0};
    assert_true(agrees_with_cpu(&engine, &(recipe){"weights", large_layers, {4}}, &options, &info));
    assert_int_equal(info.cpu_ops, 0);
    assert_true(agrees_with_cpu(&engine, &(recipe){"image", large_layers, {14}}, &options, &info));
    assert_true(info.cpu_ops > 0);
    engine_close(&engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(living_blocks_never_overlap),
        cmocka_unit_test(a_chain_takes_turns_in_two_places),
        cmocka_unit_test(equal_weights_are_on_the_device_once),
        cmocka_unit_test(what_exceeds_a_binding_is_cut_up_or_left_to_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
