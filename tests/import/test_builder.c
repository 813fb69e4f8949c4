// What the builder folds, drops, merges and keeps, and how it fails.
#include "test.h"

#include "import/builder.h"

typedef struct fixture {
    pum_builder builder;
    pum_graph graph;
    pum_error error;
} fixture;

static int set_up(void **state)
{
    static fixture f;
    f.builder = pum_builder_start(&f.graph, NULL, &f.error);
    *state = &f.builder;
    return 0;
}

static int tear_down(void **state)
{
    const pum_builder *b = *state;
    pum_graph_release(b->graph);
    return 0;
}

static pum_id input(pum_builder *b, pum_shape shape)
{
    return pum_build_input(b, "x", PUM_FLOAT32, shape);
}

static const pum_node *producer(const pum_builder *b, pum_id x, pum_op op, pum_id first_input)
{
    assert_ok(b->status, *b->error);
    assert_int_equal(pum_build_value(b, x).kind, PUM_VALUE_TRANSIENT);
    const pum_node *node = &b->graph->nodes[pum_build_value(b, x).producer];
    assert_int_equal(node->op, op);
    assert_int_equal(node->inputs[0], first_input);
    return node;
}

static void constants_fold(void **state)
{
    pum_builder *b = *state;
    static const int8_t bytes[] = {1, 2, 3, 4, 5, 6};
    pum_id stored = pum_build_constant(b, PUM_INT8, PUM_SHAPE(6), bytes);
    pum_id matrix = pum_build_reshape(b, stored, PUM_SHAPE(2, 3));
    assert_ptr_equal(pum_build_value(b, matrix).data, bytes);
    pum_id columns = pum_build_permute(b, pum_build_cast(b, matrix, PUM_FLOAT32), (int[]){1, 0});
    pum_id product = pum_build_matmul(b, columns, matrix, false);
    pum_id sums = pum_build_reduce(b, product, PUM_REDUCE_SUM, 2);
    pum_value result = pum_build_value(b, pum_build_with_scalar(b, PUM_FN_DIV, sums, 2));

    assert_ok(b->status, *b->error);
    assert_int_equal(b->graph->node_count, 0);
    assert_int_equal(result.kind, PUM_VALUE_CONSTANT);
    assert_string_equal(pum_shape_format(&result.shape).text, "3x1");
    assert_memory_equal(result.data, ((float[]){33, 43.5f, 54}), 3 * sizeof(float));
}

static pum_status never_run(const pum_host_call *call, pum_error *error)
{
    (void)call;
    return pum_fail(error, PUM_UNSUPPORTED, "a host op was folded");
}

static void copies_host_ops_and_blow_ups_stay(void **state)
{
    pum_builder *b = *state;
    b->name = "kept";
    pum_id two = pum_build_scalar(b, 2);
    pum_id copy = pum_build_node(b, PUM_OP_COPY, &two, 1, NULL);
    assert_string_equal(producer(b, copy, PUM_OP_COPY, two)->name, "kept");
    pum_attrs host = {.host = {.run = never_run, .outputs = &(pum_tensor){0}, 1}};
    producer(b, pum_build_node(b, PUM_OP_HOST, &two, 1, &host), PUM_OP_HOST, two);

    producer(b, pum_build_broadcast(b, two, PUM_SHAPE(2000, 2000)), PUM_OP_BROADCAST, two);
    pum_id column = pum_build_broadcast(b, two, PUM_SHAPE(2000, 1));
    pum_id row = pum_build_reshape(b, column, PUM_SHAPE(2000));
    producer(b, pum_build_binary(b, PUM_FN_ADD, column, row), PUM_OP_ELEMENTWISE, column);

    pum_id large;
    assert_non_null(pum_build_table(b, PUM_INT8, PUM_SHAPE(1100, 1000), &large));
    pum_id widened = pum_build_cast(b, large, PUM_FLOAT32);
    assert_int_equal(pum_build_value(b, widened).kind, PUM_VALUE_CONSTANT);
}

static void nodes_that_change_nothing_are_dropped(void **state)
{
    pum_builder *b = *state;
    pum_shape shape = PUM_SHAPE(2, 1, 3);
    pum_id x = input(b, shape);
    pum_id nothing = pum_build_slice(b, x, 0, 0, 0, 1);
    const pum_id same[] = {
        pum_build_reshape(b, x, shape),
        pum_build_permute(b, x, (int[]){0, 1, 2}),
        pum_build_slice(b, x, 2, 0, 3, 1),
        pum_build_slice(b, x, 1, 0, 1, -5),
        pum_build_broadcast(b, x, shape),
        pum_build_pad(b, x, &(pum_pad_attrs){.value = 1}),
        pum_build_cast(b, x, PUM_FLOAT32),
        pum_build_concat(b, &x, 1, 0),
        pum_build_concat(b, (pum_id[]){nothing, x, nothing}, 3, 0),
        pum_build_with_scalar(b, PUM_FN_ADD, x, 0),
        pum_build_with_scalar(b, PUM_FN_SUB, x, 0),
        pum_build_with_scalar(b, PUM_FN_DIV, x, 1),
        pum_build_binary(b, PUM_FN_MUL, pum_build_scalar(b, 1), x),
    };
    for (size_t i = 0; i < sizeof same / sizeof *same; i++)
        assert_int_equal(same[i], x);
    assert_int_equal(b->graph->node_count, 0);
}

static void nodes_that_only_look_idle_stay(void **state)
{
    pum_builder *b = *state;
    pum_id x = input(b, PUM_SHAPE(3, 3));
    pum_id one = pum_build_scalar(b, 1);
    producer(b, pum_build_permute(b, x, (int[]){1, 0}), PUM_OP_PERMUTE, x);
    producer(b, pum_build_slice(b, x, 0, 2, 3, -1), PUM_OP_SLICE, x);
    producer(b, pum_build_binary(b, PUM_FN_DIV, one, x), PUM_OP_ELEMENTWISE, one);
    producer(b, pum_build_binary(b, PUM_FN_ADD, x, one), PUM_OP_ELEMENTWISE, x);
    pum_id deeper = pum_build_reshape(b, one, PUM_SHAPE(1, 1, 1));
    producer(b, pum_build_binary(b, PUM_FN_MUL, x, deeper), PUM_OP_ELEMENTWISE, x);

    pum_id parts[] = {input(b, PUM_SHAPE(0, 3)), x, x};
    assert_int_equal(producer(b, pum_build_concat(b, parts, 3, 0), PUM_OP_CONCAT, x)->input_count,
                     2);
}

static void views_merge(void **state)
{
    pum_builder *b = *state;
    pum_id x = input(b, PUM_SHAPE(2, 1, 3, 20));
    pum_id flat = pum_build_reshape(b, x, PUM_SHAPE(120));
    producer(b, pum_build_reshape(b, flat, PUM_SHAPE(6, 20)), PUM_OP_RESHAPE, x);
    assert_int_equal(pum_build_reshape(b, flat, PUM_SHAPE(2, 1, 3, 20)), x);
    producer(b, pum_build_permute(b, x, (int[]){1, 0, 2, 3}), PUM_OP_RESHAPE, x);

    pum_id turned = pum_build_permute(b, x, (int[]){3, 0, 1, 2});
    pum_id twice = pum_build_permute(b, turned, (int[]){1, 0, 3, 2});
    assert_memory_equal(producer(b, twice, PUM_OP_PERMUTE, x)->attrs.order, ((int[]){0, 3, 2, 1}),
                        4 * sizeof(int));
    assert_int_equal(pum_build_permute(b, turned, (int[]){1, 2, 3, 0}), x);

    pum_id odd = pum_build_slice(b, x, 3, 1, 10, 2);
    pum_id picked = pum_build_slice(b, odd, 3, 8, 3, -3);  // 17, 11, 5
    const pum_slice_attrs *slice = &producer(b, picked, PUM_OP_SLICE, x)->attrs.slice;
    assert_int_equal(slice->start[3], 17);
    assert_int_equal(slice->step[3], -6);
    assert_int_equal(pum_build_slice(b, pum_build_slice(b, x, 2, 2, 3, -1), 2, 2, 3, -1), x);
}

static void the_first_failure_sticks(void **state)
{
    pum_builder *b = *state;
    pum_id x = input(b, PUM_SHAPE(2, 3));
    pum_id failed = pum_build_softmax(b, x, 5);
    assert_int_equal(pum_build_shape(b, failed).rank, 0);

    pum_id table;
    assert_null(pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(4), &table));
    pum_build_output(b, pum_build_unary(b, PUM_FN_EXP, pum_build_slice(b, failed, 1, 0, 1, 1)));
    pum_build_fail(b, PUM_UNSUPPORTED, "a later failure");
    assert_int_equal(b->status, PUM_BAD_INPUT);
    assert_string_equal(b->error->message, "shape 2x3 has no axis 5");
    assert_int_equal(b->graph->node_count + b->graph->output_count, 0);
    assert_int_equal(pum_build_shape(b, table + 1000).rank, 0);
}

static void tables_are_checked_before_they_are_allocated(void **state)
{
    pum_builder *b = *state;
    pum_id table;
    assert_null(pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(INT64_MAX, 4), &table));
    assert_contains(b->error->message, "is too large");
}

#define BUILDER_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(constants_fold),
        BUILDER_TEST(copies_host_ops_and_blow_ups_stay),
        BUILDER_TEST(nodes_that_change_nothing_are_dropped),
        BUILDER_TEST(nodes_that_only_look_idle_stay),
        BUILDER_TEST(views_merge),
        BUILDER_TEST(the_first_failure_sticks),
        BUILDER_TEST(tables_are_checked_before_they_are_allocated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
