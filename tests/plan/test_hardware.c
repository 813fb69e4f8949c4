// Kernels for GPUs that are not at hand: they cannot be run, but they must be written and valid.

#include "base/numbers.h"
#include "kernels/kernel.h"
#include "kernels/tile_cost.h"
#include "plan/cases.h"
#include "test.h"

static pum_caps gpu_with(int subgroup_size, int matrix_size, int threads, int shared_bytes,
                         int cores)
{
    return (pum_caps){
        .max_threads = threads,
        .max_groups = 65535,
        .max_shared_bytes = shared_bytes,
        .max_bindings = 16,
        .max_binding_bytes = 1 << 30,
        .subgroup_size = subgroup_size,
        .matrix = {matrix_size, matrix_size, matrix_size, 2 * matrix_size},
        .byte_dots = matrix_size > 0,
        .float16 = matrix_size > 0,
        .round_to_even = matrix_size > 0,
        .cores = cores,
    };
}

// Gives the number of kernels.
static int write_all(const recipe *r, const pum_caps *caps, const pum_tile *tile)
{
    maker m;
    maker_start(&m, 1);
    r->build(&m, r->p);
    pum_program program = {.graph = m.graph, .target = {caps, true}};
    m.graph = (pum_graph){0};
    assert_ok(pum_program_lower(&program, NULL, &m.error), m.error);
    int count = 0;
    for (const pum_group *g = program.groups; g < program.groups + program.group_count; g++) {
        if (pum_shape_count(&program.graph.values[g->result].shape) == 0)
            continue;
        pum_kernel kernel;
        assert_ok(pum_kernel_write(&program, g, tile, &m.error, &kernel), m.error);
        assert_true(kernel_is_valid(kernel.ir));
        pum_ir_destroy(kernel.ir);
        count++;
    }
    pum_graph_release(&program.graph);
    maker_release(&m);
    return count;
}

static void the_op_cases_suit_other_gpus(void **state)
{
    (void)state;
    const pum_caps gpus[] = {
        gpu_with(32, 16, 1024, 49152, 132),
        gpu_with(64, 16, 1024, 65536, 40),
        gpu_with(16, 0, 256, 16384, 2),
    };
    for (size_t i = 0; i < op_case_count; i++)
        assert_true(write_all(&op_cases[i], &gpus[i % PUM_COUNT_OF(gpus)], NULL) > 0);
}

static void residual_block(maker *m, const int *p)
{
    pum_id x = relu(m, conv_layer(m, input(m, PUM_SHAPE(1, 8, 30, 30)), p[0], 1, 1, 1));
    pum_id y = conv_layer(m, x, p[0], 3, 1, 1);
    y = pum_build_binary(m->b, PUM_FN_ADD, y, conv_layer(m, x, p[0], 1, 1, 1));
    pum_build_output(m->b, relu(m, y));
}

// A change of layout and three convolutions, with every bias, sum and activation fused.
static void every_tuned_tile_makes_a_block_of_four_kernels(void **state)
{
    (void)state;
    const pum_caps caps = gpu_with(32, 16, 1024, 49152, 132);
    const pum_tile_model *models[] = {&pum_matrix_tiles, &pum_portable_tiles};
    for (size_t m = 0; m < PUM_COUNT_OF(models); m++)
        for (int i = 0; i < models[m]->tile_count; i++)
            assert_int_equal(
                write_all(&(recipe){"block", residual_block, {72}}, &caps, &models[m]->tiles[i]),
                4);
}

static void integer_conv(maker *m, const int *p)
{
    pum_window window = {3, 1, 1, 1, 1};
    pum_id x = typed_input(m, PUM_INT8, PUM_SHAPE(1, 32, p[0], p[0]), -128, 127);
    pum_id weights = typed_constant(m, PUM_INT8, PUM_SHAPE(32, 32, 3, 3), -128, 127);
    pum_build_output(m->b,
                     pum_build_conv(m->b, x, weights, &(pum_conv_attrs){{window, window}, 1}));
}

// Lavapipe's int8 matrices are too shallow to be used.
static void integer_products_take_int8_matrices(void **state)
{
    (void)state;
    const pum_caps caps = gpu_with(32, 16, 1024, 49152, 132);
    assert_true(pum_tile_choose(&caps, &(pum_product_size){1, 4096, 64, 36, PUM_INT8}).matrices);
    for (int side = 7; side < 1000; side *= 50)
        assert_true(write_all(&(recipe){"integers", integer_conv, {side}}, &caps, NULL) > 0);
}

static void few_outputs_split_the_depth(void **state)
{
    (void)state;
    const pum_caps caps = gpu_with(32, 16, 1024, 49152, 132);
    pum_tile deep = pum_tile_choose(&caps, &(pum_product_size){1, 49, 512, 576, PUM_FLOAT16});
    pum_tile large = pum_tile_choose(&caps, &(pum_product_size){1, 4096, 4096, 512, PUM_FLOAT16});
    assert_true(deep.matrices && deep.workers.depth > 1);
    assert_true(large.matrices && large.workers.depth == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_op_cases_suit_other_gpus),
        cmocka_unit_test(every_tuned_tile_makes_a_block_of_four_kernels),
        cmocka_unit_test(integer_products_take_int8_matrices),
        cmocka_unit_test(few_outputs_split_the_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
