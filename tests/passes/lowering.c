#include "passes/lowering.h"

#include "passes/passes.h"
#include "test.h"

#include <math.h>

// Patterns reach across roundings to fp16, so their results may move by as much.
#define TOLERANCE 1e-5
#define HALF_TOLERANCE 4e-3

static const pum_caps caps = {
    .max_threads = 1024,
    .max_groups = 65535,
    .max_shared_bytes = 49152,
    .max_bindings = 32,
    .max_binding_bytes = 1 << 30,
    .cores = 132,
};

static pum_program start(variant_fn build, int variant, maker *m)
{
    maker_start(m, 1);
    build(m, variant);
    assert_ok(m->builder.status, m->error);
    pum_program program = {m->graph, {&caps, .fp16 = true}};
    m->graph = (pum_graph){0};
    return program;
}

int count_ops(const pum_program *program, pum_op op)
{
    int count = 0;
    for (int n = 0; n < program->graph.node_count; n++)
        count += program->graph.nodes[n].op == op;
    return count;
}

static pum_id without_copies(pum_builder *b, const pum_node *node, const pum_target *target)
{
    (void)b;
    (void)target;
    return node->op == PUM_OP_COPY ? node->inputs[0] : PUM_NONE;
}

// With its inputs as constants, the builder computes the graph node by node.
static void evaluate(pum_program *program, maker *m)
{
    pum_graph *graph = &program->graph;
    for (int i = 0; i < graph->input_count; i++)
        graph->values[graph->inputs[i]].data = m->inputs[i];
    graph->input_count = 0;
    assert_ok(pum_rewrite(program, without_copies, NULL, &m->error), m->error);
    assert_int_equal(graph->node_count, 0);
}

static double tolerance_for(const pum_graph *graph)
{
    for (pum_id v = 0; v < graph->value_count; v++)
        if (graph->values[v].dtype == PUM_FLOAT16 && graph->values[v].producer != PUM_NONE)
            return HALF_TOLERANCE;
    return TOLERANCE;
}

static void check_results(variant_fn build, int variant)
{
    maker first, second;
    pum_program plain = start(build, variant, &first), rewritten = start(build, variant, &second);
    double tolerance = tolerance_for(&plain.graph);
    assert_ok(pum_program_rewrite(&rewritten, NULL, &second.error), second.error);
    evaluate(&plain, &first);
    evaluate(&rewritten, &second);
    for (int i = 0; i < plain.graph.output_count; i++) {
        const pum_value *expected = &plain.graph.values[plain.graph.outputs[i]];
        const pum_value *got = &rewritten.graph.values[rewritten.graph.outputs[i]];
        assert_true(pum_shape_equal(&expected->shape, &got->shape));
        for (int64_t at = 0; at < pum_shape_count(&got->shape); at++) {
            double x = ((const float *)got->data)[at], y = ((const float *)expected->data)[at];
            if (!(fabs(x - y) <= tolerance * fmax(fabs(y), 1)) && !(isnan(x) && isnan(y)))
                fail_msg("variant %d, output %d: %g in place of %g", variant, i, x, y);
        }
    }
    pum_graph_release(&plain.graph);
    pum_graph_release(&rewritten.graph);
    maker_release(&first);
    maker_release(&second);
}

pum_program lower(variant_fn build, int variant, maker *m)
{
    check_results(build, variant);
    pum_program program = start(build, variant, m);
    assert_ok(pum_program_lower(&program, NULL, &m->error), m->error);
    return program;
}

void expect_ops(variant_fn build, int count, pum_op op, int expected)
{
    for (int variant = 0; variant < count; variant++) {
        maker m;
        pum_program program = lower(build, variant, &m);
        if (count_ops(&program, op) != expected)
            fail_msg("variant %d has %d of %s, not %d", variant, count_ops(&program, op),
                     pum_op_name(op), expected);
        pum_graph_release(&program.graph);
        maker_release(&m);
    }
}

pum_id binary(maker *m, pum_function_id function, pum_id x, pum_id y, bool swapped)
{
    return pum_build_binary(m->b, function, swapped ? y : x, swapped ? x : y);
}

pum_id add(maker *m, pum_id x, pum_id y)
{
    return pum_build_binary(m->b, PUM_FN_ADD, x, y);
}

pum_id subtract(maker *m, pum_id x, pum_id y)
{
    return pum_build_binary(m->b, PUM_FN_SUB, x, y);
}

pum_id multiply(maker *m, pum_id x, pum_id y)
{
    return pum_build_binary(m->b, PUM_FN_MUL, x, y);
}

pum_id scaled(maker *m, pum_id x, float factor)
{
    return pum_build_with_scalar(m->b, PUM_FN_MUL, x, factor);
}

pum_id through_half(maker *m, pum_id x)
{
    return pum_build_cast(m->b, pum_build_cast(m->b, x, PUM_FLOAT16), PUM_FLOAT32);
}
