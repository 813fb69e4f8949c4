// Shapes, the tables of names, and the arrays of a graph.
#include "test.h"

#include "graph/graph.h"

static void shapes_are_bounded_even_when_empty(void **state)
{
    (void)state;
    assert_true(pum_shape_is_valid(&(pum_shape){0}));
    assert_true(pum_shape_is_valid(&PUM_SHAPE(0, PUM_MAX_ELEMENTS - 1)));
    assert_false(pum_shape_is_valid(&PUM_SHAPE(0, 1 << 16, 1 << 15)));
    assert_false(pum_shape_is_valid(&PUM_SHAPE(INT64_MAX, INT64_MAX)));
    assert_false(pum_shape_is_valid(&PUM_SHAPE(-1, -1)));
    assert_false(pum_shape_is_valid(&(pum_shape){.rank = -1}));

    int64_t strides[PUM_MAX_RANK];
    pum_shape_strides(&PUM_SHAPE(2, 3, 5), strides);
    assert_memory_equal(strides, ((int64_t[PUM_MAX_RANK]){15, 5, 1}), sizeof strides);

    pum_shape widest = {.rank = PUM_MAX_RANK};
    for (int axis = 0; axis < PUM_MAX_RANK; axis++)
        widest.dims[axis] = INT64_MIN;
    assert_int_equal(strlen(pum_shape_format(&widest).text), PUM_MAX_RANK * 21 - 1);
}

static void everything_has_a_name(void **state)
{
    (void)state;
    for (pum_op op = 0; op < PUM_OP_COUNT; op++)
        assert_non_null(pum_op_name(op));
    for (pum_function_id function = 0; function < PUM_FN_COUNT; function++)
        assert_non_null(pum_function_name(function));
    assert_string_equal(pum_dtype_name(PUM_FLOAT16), "float16");
    assert_int_equal(pum_dtype_size(PUM_FLOAT16), 2);
    assert_null(pum_dtype_name((pum_dtype)-1));
    assert_int_equal(pum_dtype_size((pum_dtype)99), 0);
}

static pum_id add_input(pum_graph *graph, pum_shape shape)
{
    pum_error error;
    pum_id id;
    pum_value value = {PUM_VALUE_EXTERNAL, PUM_FLOAT32, shape};
    assert_ok(pum_graph_add_value(graph, &value, &error, &id), error);
    return id;
}

static const pum_node *add_node(pum_graph *graph, pum_node node)
{
    pum_error error;
    pum_id id;
    assert_ok(pum_graph_add_node(graph, &node, &error, &id), error);
    return &graph->nodes[graph->values[id].producer];
}

static void nodes_and_values_refer_to_each_other(void **state)
{
    (void)state;
    pum_graph graph = {0};
    pum_id last = add_input(&graph, PUM_SHAPE(3));
    for (int i = 0; i < 100; i++)
        last = add_node(&graph, (pum_node){PUM_OP_COPY, NULL, &last, 1})->output;
    for (int i = 0; i < 100; i++) {
        assert_int_equal(graph.nodes[i].inputs[0], i);
        assert_int_equal(pum_node_output(&graph, &graph.nodes[i])->producer, i);
        assert_string_equal(graph.nodes[i].name, "");
    }

    pum_error error;
    assert_ok(pum_graph_add_output(&graph, last, &error), error);
    assert_int_equal(graph.outputs[0], last++);
    assert_int_equal(pum_graph_add_output(&graph, last, &error), PUM_BAD_ARGUMENT);
    pum_node dangling = {PUM_OP_COPY, "copy", &last, 1};
    assert_int_equal(pum_graph_add_node(&graph, &dangling, &error, &last), PUM_BAD_INPUT);
    assert_string_equal(error.message, "operand 0 of copy does not exist");
    pum_graph_release(&graph);
}

static pum_status do_nothing(const pum_host_call *call, pum_error *error)
{
    (void)call;
    (void)error;
    return PUM_OK;
}

static void host_ops_declare_their_outputs(void **state)
{
    (void)state;
    pum_graph graph = {0};
    pum_tensor outputs[] = {{PUM_INT32, 1, {4, 99}}, {PUM_BOOL, 0}};
    pum_node node = {PUM_OP_HOST, .attrs.host = {.run = do_nothing, .outputs = outputs, 2}};
    assert_int_equal(add_node(&graph, node)->output_count, 2);
    assert_int_equal(graph.values[0].shape.dims[1], 0);
    assert_int_equal(graph.values[1].dtype, PUM_BOOL);
    assert_int_equal(graph.values[1].producer, 0);

    pum_error error;
    pum_id id;
    node.attrs.host.ragged = true;
    assert_int_equal(pum_graph_add_node(&graph, &node, &error, &id), PUM_BAD_INPUT);
    assert_string_equal(error.message, "output 1 is a scalar, so it cannot be ragged");
    pum_graph_release(&graph);
}

static void flops_count_terms_or_elements(void **state)
{
    (void)state;
    pum_graph graph = {0};
    pum_id inputs[] = {add_input(&graph, PUM_SHAPE(2, 4, 5)), PUM_NONE};
    inputs[1] = add_input(&graph, PUM_SHAPE(6, 2, 3));
    pum_node conv = {PUM_OP_CONV, "conv", inputs, 2, .attrs.conv = {{{3, 2, 1}}, 2}};
    assert_int_equal(pum_node_flops(&graph, add_node(&graph, conv)), 2 * (2 * 6 * 2) * (2 * 3));
    conv.attrs.conv.transposed = true;
    assert_int_equal(pum_node_flops(&graph, add_node(&graph, conv)), 2 * (2 * 4 * 5) * (3 * 3));

    inputs[1] = add_input(&graph, PUM_SHAPE(5, 7));
    pum_node matmul = {PUM_OP_MATMUL, "matmul", inputs, 2};
    assert_int_equal(pum_node_flops(&graph, add_node(&graph, matmul)), 2 * (2 * 4 * 7) * 5);
    pum_node sum = {PUM_OP_REDUCE, "sum", inputs, 1, .attrs.reduce = {PUM_REDUCE_SUM, 7}};
    assert_int_equal(pum_node_flops(&graph, add_node(&graph, sum)), 2 * 4 * 5);
    pum_graph_release(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_bounded_even_when_empty),
        cmocka_unit_test(everything_has_a_name),
        cmocka_unit_test(nodes_and_values_refer_to_each_other),
        cmocka_unit_test(host_ops_declare_their_outputs),
        cmocka_unit_test(flops_count_terms_or_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
