// A plan that is stretched to a bound must compute every smaller size as the CPU does, whatever
// earlier runs have left in its memory.

#include "base/numbers.h"
#include "passes/sizes.h"
#include "plan/compare.h"
#include "test.h"

#define BOUND 53

typedef void (*sized_fn)(maker *m, int64_t n);

static pum_id node(maker *m, pum_op op, pum_id x, pum_attrs attrs)
{
    return pum_build_node(m->b, op, &x, 1, &attrs);
}

static pum_id dense_layer(maker *m, pum_id x, int64_t outputs)
{
    pum_shape shape = pum_build_shape(m->b, x);
    pum_shape weights = PUM_SHAPE(shape.dims[shape.rank - 1], outputs);
    return pum_build_matmul(m->b, x, typed_constant(m, PUM_FLOAT32, weights, -0.3F, 0.3F), false);
}

static void encoder(maker *m, int64_t n)
{
    pum_id positions = pum_build_slice(m->b, constant(m, PUM_SHAPE(64, 24)), 0, 0, n, 1);
    pum_id x = pum_build_binary(m->b, PUM_FN_ADD, input(m, PUM_SHAPE(2, n, 24)), positions);
    x = node(m, PUM_OP_NORM, x, (pum_attrs){.norm = {1U << 2, false, 1e-5F}});
    pum_id heads[3];
    for (int i = 0; i < 3; i++) {
        heads[i] = pum_build_reshape(m->b, dense_layer(m, x, 24), PUM_SHAPE(2, n, 3, 8));
        heads[i] = pum_build_permute(m->b, heads[i], (int[]){0, 2, 1, 3});
    }
    pum_id scores = pum_build_matmul(m->b, heads[0], heads[1], true);
    scores = pum_build_binary(m->b, PUM_FN_ADD, scores, input(m, PUM_SHAPE(2, 1, 1, n)));
    x = pum_build_matmul(m->b, pum_build_softmax(m->b, scores, 3), heads[2], false);
    x = pum_build_permute(m->b, x, (int[]){0, 2, 1, 3});
    x = dense_layer(m, pum_build_reshape(m->b, x, PUM_SHAPE(2, n, 24)), 10);
    pum_build_output(m->b, x);
    pum_build_output(m->b, pum_build_reduce(m->b, x, PUM_REDUCE_MEAN, 1U << 1));
}

// One query, over a cache of any length.
static void decoder(maker *m, int64_t n)
{
    pum_id x = input(m, PUM_SHAPE(2, 1, 8)), operands[4] = {x};
    for (int i = 1; i < 3; i++)
        operands[i] = pum_build_concat(m->b, (pum_id[]){input(m, PUM_SHAPE(2, n, 8)), x}, 2, 1);
    operands[3] = input(m, PUM_SHAPE(n + 1));
    pum_build_output(
        m->b, pum_build_node(m->b, PUM_OP_ATTENTION, operands, 4, &(pum_attrs){.attention = {2}}));
}

// Every axis of a product varies, and its result is wanted too, which keeps attention unfused.
static void products(maker *m, int64_t n)
{
    pum_id square =
        pum_build_matmul(m->b, input(m, PUM_SHAPE(n, 5)), input(m, PUM_SHAPE(5, n)), false);
    pum_id weights = pum_build_softmax(m->b, square, 1);
    pum_build_output(m->b, weights);
    pum_build_output(m->b, pum_build_matmul(m->b, weights, square, false));
    pum_build_output(m->b, pum_build_matmul(m->b, input(m, PUM_SHAPE(n, 1, n)),
                                            input(m, PUM_SHAPE(n, n, 9)), false));
}

static void image(maker *m, int64_t n)
{
    pum_id x = relu(m, conv_layer(m, input(m, PUM_SHAPE(1, 3, 2 * n, n + 4)), 16, 3, 1, 1));
    pum_id parts[] = {conv_layer(m, x, 16, 5, 1, 16), conv_layer(m, x, 7, 1, 1, 1)};
    x = conv_layer(m, pum_build_concat(m->b, parts, 2, 1), 12, 3, 1, 1);
    pum_window window = {3, 1, 1, 1, 1};
    x = node(m, PUM_OP_POOL, x, (pum_attrs){.pool = {PUM_REDUCE_MEAN, {window, window}}});
    pum_attrs twice = {.resize = {PUM_FILTER_LINEAR, 1U << 2, PUM_SHAPE(1, 12, 4 * n, n + 4)}};
    twice.resize.scale[2] = 0.5F;
    twice.resize.offset[2] = -0.25F;
    pum_build_output(m->b, node(m, PUM_OP_RESIZE, x, twice));
    pum_build_output(m->b, node(m, PUM_OP_NORM, x, (pum_attrs){.norm = {3U << 2, false, 1e-5F}}));
}

static void sequences(maker *m, int64_t n)
{
    pum_id parts[] = {dense_layer(m, input(m, PUM_SHAPE(n, 6)), 14), input(m, PUM_SHAPE(6, 14))};
    pum_id x = pum_build_concat(m->b, parts, 2, 0);
    pum_build_output(m->b, pum_build_slice(m->b, x, 0, n + 5, 2, -1));
    pum_build_output(m->b, node(m, PUM_OP_SCAN, x, (pum_attrs){.axis = 0}));
    pum_pad_attrs reflect = {PUM_BORDER_REFLECT, 0, {1}, {2}};
    pum_id padded = pum_build_permute(m->b, pum_build_pad(m->b, x, &reflect), (int[]){1, 0});
    pum_build_output(m->b, pum_build_with_scalar(m->b, PUM_FN_LESS, padded, 100));
    pum_build_output(m->b, pum_build_with_scalar(m->b, PUM_FN_DIV, padded, (float)n));

    pum_id operands[] = {pum_build_reshape(m->b, x, PUM_SHAPE(n + 6, 1, 14)),
                         typed_constant(m, PUM_FLOAT32, PUM_SHAPE(14, 14), -0.2F, 0.2F),
                         constant(m, PUM_SHAPE(1, 1, 14))};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_RECURRENT, operands, 3,
                                          &(pum_attrs){.cell = PUM_CELL_TANH}));
}

static pum_program rewritten(const pum_engine *engine, bool fp16, sized_fn build, int64_t n,
                             maker *m)
{
    maker_start(m, 1);
    build(m, n);
    assert_ok(m->builder.status, m->error);
    pum_program program = pum_plan_start_program(engine, fp16);
    program.graph = m->graph;
    m->output_count = m->graph.output_count;
    m->graph = (pum_graph){0};
    assert_ok(pum_program_rewrite(&program, NULL, &m->error), m->error);
    return program;
}

static pum_plan *ready_plan(const pum_engine *engine, pum_program *program)
{
    pum_plan *plan;
    pum_error error;
    assert_ok(pum_plan_create_for(engine, program, &(pum_plan_options){0}, &error, &plan), error);
    assert_ok(pum_plan_finish(plan, true, &error), error);
    return plan;
}

static void run(pum_plan *plan, const maker *m, const pum_fit *fit)
{
    pum_error error;
    fill_inputs(plan, m);
    for (int i = 0; i < fit->input_count; i++) {
        pum_shape shape = pum_shape_of_tensor(&fit->inputs[i]);
        memcpy(pum_plan_input(plan, m->input_count + i), fit->inputs[i].data,
               (size_t)pum_shape_count(&shape) * pum_dtype_size(fit->inputs[i].dtype));
    }
    assert_ok(pum_plan_run(plan, true, &error), error);
}

static void check_size(const pum_engine *engine, pum_plan *plan, bool fp16, sized_fn build,
                       int64_t n)
{
    maker m, for_cpu;
    pum_fit fit;
    pum_program program = rewritten(engine, fp16, build, n, &m);
    assert_true(pum_program_fit(pum_plan_get_program(plan), &program.graph, &m.data, &fit));
    run(plan, &m, &fit);

    const pum_engine cpu = {0};
    pum_program plain = rewritten(&cpu, false, build, n, &for_cpu);
    pum_plan *oracle = ready_plan(&cpu, &plain);
    run(oracle, &for_cpu, &(pum_fit){0});
    for (int i = 0; i < m.output_count; i++) {
        pum_tensor expected = pum_plan_output(oracle, i, true), got = expected;
        got.data = pum_plan_output(plan, i, true).data;
        if (!tensors_agree(&got, &expected, fp16))
            fail_msg("output %d is wrong at size %d", i, (int)n);
    }
    pum_plan_destroy(oracle);
    pum_graph_release(&program.graph);
    maker_release(&m);
    maker_release(&for_cpu);
}

static bool fits(const pum_engine *engine, const pum_plan *plan, bool fp16, sized_fn build,
                 int64_t n)
{
    maker m;
    pum_program program = rewritten(engine, fp16, build, n, &m);
    bool result =
        pum_program_fit(pum_plan_get_program(plan), &program.graph, &m.data, &(pum_fit){0});
    pum_graph_release(&program.graph);
    maker_release(&m);
    return result;
}

static void one_plan_serves_a_range(void **state)
{
    skip_if_all_are_masked();
    static const sized_fn graphs[] = {encoder, decoder, products, image, sequences};
    static const int64_t sizes[] = {BOUND, 2, 41, 8, 16, 3, 33};
    const tier *t = *state;
    pum_engine engine;
    engine_open(t, &engine);
    for (size_t g = 0; g < PUM_COUNT_OF(graphs); g++) {
        maker large, small;
        pum_program program = rewritten(&engine, t->fp16, graphs[g], BOUND, &large);
        pum_program sample = rewritten(&engine, t->fp16, graphs[g], 20, &small);
        if (!pum_program_stretch(&program, &sample.graph))
            fail_msg("graph %d cannot be stretched", (int)g);
        pum_plan *plan = ready_plan(&engine, &program);
        for (size_t i = 0; i < PUM_COUNT_OF(sizes); i++)
            check_size(&engine, plan, t->fp16, graphs[g], sizes[i]);
        assert_false(fits(&engine, plan, t->fp16, graphs[g], BOUND + 1));
        assert_false(fits(&engine, plan, t->fp16, graphs[(g + 1) % PUM_COUNT_OF(graphs)], 20));

        pum_plan_destroy(plan);
        pum_graph_release(&sample.graph);
        maker_release(&large);
        maker_release(&small);
    }
    engine_close(&engine);
}

int main(void)
{
    static const tier tiers[] = {
        {"fp16", "no-unified-memory", true},
        {"fp32 with eight bindings", "max-bindings=8,no-subgroups", false},
    };
    return run_on_tiers(one_plan_serves_a_range, tiers, PUM_COUNT_OF(tiers));
}
