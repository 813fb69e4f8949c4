// The ops that combine elements along some axes: reductions, scans, norms and softmax. The other
// axes pick a group, which is one unit of work. Sums are kept in double precision, since every
// device is judged against them.
#include "cpu/op.h"
#include "cpu/walk.h"

#include <math.h>

typedef struct group {
    const pum_attrs *attrs;
    const pum_walk *members;  // Their offsets from `origin`.
    int64_t origin;
    int64_t index;  // Among the groups.
    const void *input;
    void *output;
} group;

// Runs a statement with `at` set to the offset of each member in turn.
#define FOR_MEMBERS(g, at)                                                                         \
    for (pum_cursor run = pum_walk_range((g)->members, 0, (g)->members->count); run.count;         \
         pum_cursor_next(&run))                                                                    \
        for (int64_t at = (g)->origin + run.offsets[0], left = run.count,                          \
                     step = (g)->members->axes[0].strides[0];                                      \
             left > 0; left--, (at) += step)

static double combine_floats(const group *g, pum_reduction kind)
{
    const float *x = g->input;
    double result = 0;
    if (kind == PUM_REDUCE_PRODUCT) {
        result = 1;
        FOR_MEMBERS(g, at)
        {
            result *= x[at];
        }
    } else if (kind == PUM_REDUCE_MIN || kind == PUM_REDUCE_MAX) {
        float sign = kind == PUM_REDUCE_MAX ? 1 : -1;
        float best = -INFINITY;
        FOR_MEMBERS(g, at)
        {
            best = sign * x[at] > best ? sign * x[at] : best;
        }
        result = sign * best;
    } else {
        FOR_MEMBERS(g, at)
        {
            result += x[at];
        }
    }
    return kind == PUM_REDUCE_MEAN ? result / (double)g->members->count : result;
}

static void reduce_floats(const group *g)
{
    ((float *)g->output)[g->index] = (float)combine_floats(g, g->attrs->reduce.kind);
}

static void reduce_ints(const group *g)
{
    const int32_t *x = g->input;
    uint32_t sum = 0;
    uint32_t product = 1;
    int64_t low = INT32_MAX;
    int64_t high = INT32_MIN;
    FOR_MEMBERS(g, at)
    {
        sum += (uint32_t)x[at];
        product *= (uint32_t)x[at];
        low = pum_min(low, x[at]);
        high = pum_max(high, x[at]);
    }
    const uint32_t results[] = {
        [PUM_REDUCE_SUM] = sum,
        [PUM_REDUCE_PRODUCT] = product,
        [PUM_REDUCE_MIN] = (uint32_t)low,
        [PUM_REDUCE_MAX] = (uint32_t)high,
    };
    ((uint32_t *)g->output)[g->index] = results[g->attrs->reduce.kind];
}

static void scan_ints(const group *g)
{
    uint32_t sum = 0;
    FOR_MEMBERS(g, at)
    {
        sum += ((const uint32_t *)g->input)[at];
        ((uint32_t *)g->output)[at] = sum;
    }
}

static void scan_floats(const group *g)
{
    const float *x = g->input;
    float *y = g->output;
    double sum = 0;
    FOR_MEMBERS(g, at)
    {
        sum += x[at];
        y[at] = (float)sum;
    }
}

static void norm(const group *g)
{
    const float *x = g->input;
    float *y = g->output;
    double mean = g->attrs->norm.rms ? 0 : combine_floats(g, PUM_REDUCE_MEAN);
    double squares = 0;
    FOR_MEMBERS(g, at)
    {
        squares += (x[at] - mean) * (x[at] - mean);
    }
    double scale = 1 / sqrt(squares / (double)g->members->count + g->attrs->norm.epsilon);
    FOR_MEMBERS(g, at)
    {
        y[at] = (float)((x[at] - mean) * scale);
    }
}

static void softmax(const group *g)
{
    const float *x = g->input;
    float *y = g->output;
    float peak = (float)combine_floats(g, PUM_REDUCE_MAX);
    double sum = 0;
    FOR_MEMBERS(g, at)
    {
        y[at] = expf(x[at] - peak);
        sum += y[at];
    }
    double scale = 1 / sum;
    FOR_MEMBERS(g, at)
    {
        y[at] = (float)(y[at] * scale);
    }
}

typedef struct grouping {
    pum_walk groups, members;
    void (*compute)(const group *g);
} grouping;

static void compute_groups(const pum_cpu_task *task)
{
    const grouping *split = task->state;
    group g = {&task->op->node->attrs, &split->members, .input = task->inputs[0],
               .output = task->output};
    pum_cursor run = pum_walk_range(&split->groups, task->first, task->end);
    for (; run.count; pum_cursor_next(&run)) {
        for (int64_t i = 0; i < run.count; i++) {
            g.origin = run.offsets[0] + i * split->groups.axes[0].strides[0];
            g.index = run.position + i;
            split->compute(&g);
        }
    }
}

static bool prepare_groups(const pum_cpu_op *op, pum_axes axes, void (*compute)(const group *g),
                           pum_arena *arena, pum_cpu_work *work)
{
    grouping *split = PUM_NEW(arena, grouping, 1);
    if (!split)
        return false;
    *split = (grouping){pum_walk_point(), pum_walk_point(), compute};
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    for (int axis = x->rank - 1; axis >= 0; axis--)
        pum_walk_add(pum_axes_has(axes, axis) ? &split->members : &split->groups,
                     (pum_walk_axis){x->dims[axis], {pum_shape_product(x, axis + 1, x->rank)}});
    *work = (pum_cpu_work){compute_groups, split->groups.count, 4 * split->members.count,
                           .state = split};
    return true;
}

bool pum_cpu_prepare_reduce(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    bool ints = pum_cpu_input(op, 0)->dtype == PUM_INT32;
    return prepare_groups(op, op->node->attrs.reduce.axes, ints ? reduce_ints : reduce_floats,
                          arena, work);
}

bool pum_cpu_prepare_scan(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    bool ints = pum_cpu_input(op, 0)->dtype == PUM_INT32;
    return prepare_groups(op, 1U << op->node->attrs.axis, ints ? scan_ints : scan_floats, arena,
                          work);
}

bool pum_cpu_prepare_norm(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    return prepare_groups(op, op->node->attrs.norm.axes, norm, arena, work);
}

bool pum_cpu_prepare_softmax(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    return prepare_groups(op, 1U << op->node->attrs.axis, softmax, arena, work);
}
