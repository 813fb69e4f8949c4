// Random graphs of views, broadcasts, reductions, convolutions and shared values: whatever the
// passes fuse, the GPU must agree with the CPU, which fuses nothing.

#include "base/numbers.h"
#include "plan/compare.h"
#include "test.h"

#include <stdlib.h>

#define MOST_VALUES 40
#define MOST_ELEMENTS 6000

typedef struct values {
    pum_id ids[MOST_VALUES];  // All of rank 4.
    int count;
} values;

// Mostly the newest, so that chains form; sometimes any, so that values are shared.
static pum_id some_value(maker *m, const values *v)
{
    return v->ids[pick(m, 0, 2) ? v->count - 1 : pick(m, 0, v->count - 1)];
}

// An earlier value that differs from `shape` at most along `axis`, or else a new constant.
static pum_id partner(maker *m, const values *v, pum_shape shape, int axis)
{
    for (int tries = 0; tries < 8; tries++) {
        pum_id id = v->ids[pick(m, 0, v->count - 1)];
        pum_shape other = pum_build_shape(m->b, id);
        if (axis >= 0)
            other.dims[axis] = shape.dims[axis];
        if (pum_shape_equal(&other, &shape))
            return id;
    }
    return constant(m, shape);
}

static pum_id combine(maker *m, const values *v, pum_id x, pum_shape shape)
{
    static const pum_function_id functions[] = {PUM_FN_ADD, PUM_FN_SUB, PUM_FN_MAX, PUM_FN_MUL};
    for (int axis = 0; axis < 4 && pick(m, 0, 1); axis++)
        shape.dims[pick(m, 0, 3)] = 1;
    pum_id y = partner(m, v, shape, -1);
    pum_function_id function = functions[pick(m, 0, 3)];
    if (function == PUM_FN_MUL)
        y = pum_build_unary(m->b, PUM_FN_SIGMOID, y);
    return pum_build_binary(m->b, function, x, y);
}

static pum_id convolve(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    int64_t size = pick(m, 1, 3), stride = 1 + (pick(m, 0, 3) == 0);
    if (pick(m, 0, 3) == 0)
        return conv_layer(m, x, shape.dims[1], size, stride, shape.dims[1]);
    int64_t outputs = pick(m, 0, 1) ? 8 * pick(m, 1, 2) : pick(m, 1, 13);
    return conv_layer(m, x, outputs, size, stride, 1);
}

static pum_id permute(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    (void)shape;
    int order[4] = {0};
    for (int i = 1; i < 4; i++) {
        int64_t other = pick(m, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    return pum_build_permute(m->b, x, order);
}

static pum_id reshape(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    int64_t from = pick(m, 0, 3), to = pick(m, 0, 3), factor = pick(m, 2, 8);
    if (shape.dims[from] % factor != 0)
        factor = shape.dims[from];
    shape.dims[from] /= factor;
    shape.dims[to] *= factor;
    return pum_build_reshape(m->b, x, shape);
}

static pum_id slice(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    int axis = (int)pick(m, 0, 3);
    int64_t step = pick(m, 1, 2), start = pick(m, 0, shape.dims[axis] / 2);
    int64_t count = pum_div_up(shape.dims[axis] - start, step);
    if (pick(m, 0, 3) == 0)
        return pum_build_slice(m->b, x, axis, start + (count - 1) * step, count, -step);
    return pum_build_slice(m->b, x, axis, start, count, step);
}

static pum_id concat(maker *m, const values *v, pum_id x, pum_shape shape)
{
    int axis = pick(m, 0, 1) ? 1 : (int)pick(m, 0, 3);
    pum_id parts[3] = {partner(m, v, shape, axis), x, partner(m, v, shape, axis)};
    return pum_build_concat(m->b, parts, (int)pick(m, 2, 3), axis);
}

static pum_id pad(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    (void)shape;
    pum_pad_attrs attrs = {pick(m, 0, 1) ? PUM_BORDER_CONSTANT : PUM_BORDER_EDGE};
    attrs.before[pick(m, 0, 3)] = 1;
    attrs.after[pick(m, 0, 3)] = 2;
    return pum_build_pad(m->b, x, &attrs);
}

static pum_id reduce(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    (void)shape;
    pum_axes axes = (pum_axes)pick(m, 1, 14);
    pum_id reduced =
        pum_build_reduce(m->b, x, pick(m, 0, 1) ? PUM_REDUCE_MEAN : PUM_REDUCE_MAX, axes);
    return pick(m, 0, 2) ? pum_build_binary(m->b, PUM_FN_ADD, reduced, x) : reduced;
}

static pum_id softmax(maker *m, const values *v, pum_id x, pum_shape shape)
{
    (void)v;
    (void)shape;
    return pum_build_softmax(m->b, x, (int)pick(m, 0, 3));
}

static pum_id multiply(maker *m, const values *v, pum_id x, pum_shape shape)
{
    pum_id y = pum_build_matmul(m->b, x, partner(m, v, shape, 2), true);
    return pum_build_unary(m->b, PUM_FN_TANH,
                           pum_build_with_scalar(m->b, PUM_FN_DIV, y, (float)shape.dims[3]));
}

static void random_graph(maker *m, const int *p)
{
    static pum_id (*const moves[])(maker *, const values *, pum_id, pum_shape) = {
        combine, combine, combine, convolve, convolve, convolve, permute,  reshape,
        slice,   concat,  concat,  pad,      reduce,   softmax,  multiply,
    };
    values v = {0};
    pum_shape first = {4, {pick(m, 1, 2)}};
    for (int axis = 1; axis < 4; axis++)
        first.dims[axis] = pick(m, 3, 9);
    v.ids[v.count++] = input(m, first);
    v.ids[v.count++] = input(m, first);
    while (v.count < p[1]) {
        pum_id x = some_value(m, &v);
        pum_id y = moves[pick(m, 0, PUM_COUNT_OF(moves) - 1)](m, &v, x, pum_build_shape(m->b, x));
        pum_shape shape = pum_build_shape(m->b, y);
        if (pum_shape_count(&shape) <= MOST_ELEMENTS)
            v.ids[v.count++] = y;
    }
    // Values near zero would magnify the relative error of what they were computed from.
    for (int i = 0; i < 3; i++) {
        pum_id x = v.ids[i == 0 ? v.count - 1 : pick(m, 2, v.count - 1)];
        pum_shape shape = pum_build_shape(m->b, x);
        pum_build_output(
            m->b, pum_shape_count(&shape) > 16 ? x : pum_build_with_scalar(m->b, PUM_FN_ADD, x, 8));
    }
}

// PUMICE_GRAPHS asks for a longer search.
static void graphs_agree_with_the_cpu(void **state)
{
    const tier *t = *state;
    const char *wanted = getenv("PUMICE_GRAPHS");
    long count = wanted ? strtol(wanted, NULL, 10) : getenv("PUMICE_BRIEF") ? 4 : 6;
    pum_engine engine;
    engine_open(t, &engine);
    int failures = 0;
    for (int seed = 0; seed < count; seed++) {
        recipe r = {"random graph", random_graph, {seed, 10 + seed % 4 * 8, *t->name}};
        pum_plan_options options = {.fp16 = t->fp16, .no_fallback = true};
        failures += !agrees_with_cpu(&engine, &r, &options, NULL);
    }
    engine_close(&engine);
    assert_int_equal(failures, 0);
}

int main(void)
{
    static const tier tiers[] = {
        {"half precision", "no-unified-memory", true},
        {"single precision", "", false},
        {"four bindings", "minimal", true},
        {"WebGPU", "", false, .webgpu = true},
    };
    return run_on_tiers(graphs_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
