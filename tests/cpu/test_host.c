// Host ops: what they are given, and what becomes of their rows and failures.
#include "harness.h"

#define SCRATCH 100

// Keeps the positive inputs. The context is the number of rows to claim beyond the true one.
static pum_status keep_positive(const pum_host_call *call, pum_error *error)
{
    const float *in = call->inputs[0].data;
    float *out = call->output_data[0];
    memset(call->scratch, 1, SCRATCH);
    int64_t rows = 0;
    for (int64_t i = 0; i < call->inputs[0].shape[0]; i++) {
        if (in[i] > 0)
            out[rows++] = in[i];
    }
    call->outputs[0].shape[0] = rows + *(const int64_t *)call->context;
    *error = (pum_error){PUM_BAD_INPUT, "nothing is positive"};
    return rows > 0 ? PUM_OK : PUM_BAD_INPUT;
}

static pum_status run_host(array x, int64_t excess, array y, int64_t *rows, pum_error *error)
{
    pum_graph graph = {0};
    pum_id id;
    pum_value input = {PUM_VALUE_EXTERNAL, x.dtype, x.shape};
    assert_int_equal(pum_graph_add_value(&graph, &input, NULL, &id), PUM_OK);
    pum_tensor output = pum_tensor_of_shape(y.dtype, &y.shape, NULL);
    pum_node node = {PUM_OP_HOST, "filter", &id, 1,
                     .attrs.host = {"Filter", keep_positive, &excess, SCRATCH, &output, 1, true}};
    assert_int_equal(pum_graph_add_node(&graph, &node, NULL, &id), PUM_OK);

    pum_cpu_op op;
    assert_int_equal(pum_cpu_prepare(&graph, graph.nodes, NULL, &graph.arena, NULL, &op), PUM_OK);
    pum_cpu_args args = {(const void *[]){x.data}, &y.data,
                         pum_arena_alloc(&graph.arena, op.scratch_bytes, 1), rows};
    pum_status status = pum_cpu_run(&op, &args, error);
    pum_graph_release(&graph);
    return status;
}

static void ragged_outputs_are_zeroed_and_counted(void **state)
{
    (void)state;
    array y = new_array(PUM_FLOAT32, PUM_SHAPE(3));
    int64_t rows = 0;
    assert_int_equal(run_host(FLOATS(-1, 2, 3), 0, y, &rows, NULL), PUM_OK);
    assert_int_equal(rows, 2);
    assert_array(y, FLOATS(2, 3, 0), 0);
    assert_int_equal(run_host(FLOATS(4, 0, 0), 0, y, NULL, NULL), PUM_OK);
    assert_array(y, FLOATS(4, 0, 0), 0);
}

static void failures_come_back(void **state)
{
    (void)state;
    pum_error error;
    array y = new_array(PUM_FLOAT32, PUM_SHAPE(2));
    assert_int_equal(run_host(FLOATS(-1, -2), 0, y, NULL, &error), PUM_BAD_INPUT);
    assert_string_equal(error.message, "nothing is positive");
    assert_int_equal(run_host(FLOATS(1, 2), 1, y, NULL, &error), PUM_BAD_ARGUMENT);
    assert_string_equal(error.message, "output 0 claims 3 rows, but has room for 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(ragged_outputs_are_zeroed_and_counted),
        CPU_TEST(failures_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
