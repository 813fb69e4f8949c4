// Follows an axis of the input through the graph, node by node. Where a reshape splits the axis,
// its outermost part carries on and answers for the rest; where one merges it with others, it goes
// on as a run within the merged axis. Every step errs on the side of a wider field.

#include "passes/reach.h"

#include "base/numbers.h"
#include "passes/traits.h"

#include <math.h>

#define MOST_RATIO (1 << 20)  // Of a step's terms, and of a period.
#define MOST_PHASES 16        // Of a resize that is taken to repeat.

typedef struct trail {
    pum_reach reach;
    pum_run run;  // Within the axis, in its own elements.
} trail;

typedef struct walk {
    const pum_graph *graph;
    trail *trails;   // One for each value.
    int64_t extent;  // Of the input.
} walk;

// Trails ------------------------------------------------------------------------------------------

static const trail untouched = {{PUM_NO_AXIS, 1, 1, .period = 1}};

static bool follows(const trail *t)
{
    return t->reach.axis != PUM_NO_AXIS;
}

static void lose(trail *t)
{
    t->reach.axis = PUM_NO_AXIS;
    t->reach.global = true;
}

static double step_of(const trail *t)
{
    return (double)t->reach.pixels / (double)t->reach.elements;
}

static void need_period(trail *t, int64_t period)
{
    period = t->reach.period / pum_gcd(t->reach.period, period) * period;
    if (period > MOST_RATIO)
        lose(t);
    else
        t->reach.period = period;
}

// Element i now depends on the former elements from `first` to `last` around i * from / to.
static void resample(trail *t, int64_t from, int64_t to, double first, double last)
{
    pum_reach *r = &t->reach;
    r->low += first * step_of(t);
    r->high += last * step_of(t);
    int64_t pixels = r->pixels * from, elements = r->elements * to;
    int64_t common = pum_gcd(pixels, elements);
    if (pum_max(pixels, elements) / common > MOST_RATIO) {
        lose(t);
        return;
    }
    r->pixels = pixels / common;
    r->elements = elements / common;
    need_period(t, r->pixels);
}

// Each element becomes `factor` of them.
static void refine(trail *t, int64_t factor)
{
    resample(t, 1, factor, 1 / (double)factor - 1, 0);
    t->run = (pum_run){t->run.extent * factor, t->run.stride / factor};
}

// Makes the run the whole of its axis, for an op that moves along that.
static bool fill_axis(trail *t, int64_t extent)
{
    if (t->run.extent * t->run.stride == extent)
        refine(t, t->run.stride);
    else
        lose(t);
    return follows(t);
}

// What lies beyond the axis' ends is about to be read, and must count as beyond the input's.
static void pad(const walk *w, trail *t)
{
    double last = (double)(t->run.extent - 1) * step_of(t);
    t->reach.low = fmin(t->reach.low, 0);
    t->reach.high = fmax(t->reach.high, (double)(w->extent - 1) - last);
}

static void unite(trail *all, trail one)
{
    all->reach.global |= one.reach.global;
    need_period(all, one.reach.period);
    if (!follows(&one))
        return;
    one.reach.global = all->reach.global;
    one.reach.period = all->reach.period;
    if (!follows(all)) {
        *all = one;
        return;
    }
    trail *coarse = all->run.stride > one.run.stride ? all : &one;
    int64_t fine = pum_min(all->run.stride, one.run.stride);
    if (coarse->run.stride % fine == 0)
        refine(coarse, coarse->run.stride / fine);
    if (all->reach.axis != one.reach.axis || all->run.stride != one.run.stride ||
        all->reach.pixels != one.reach.pixels || all->reach.elements != one.reach.elements) {
        all->reach.global = true;
        return;
    }
    all->reach.low = fmin(all->reach.low, one.reach.low);
    all->reach.high = fmax(all->reach.high, one.reach.high);
}

// Constants ---------------------------------------------------------------------------------------

static double element_of(const pum_value *constant, int64_t index)
{
    return constant->dtype == PUM_INT32 ? (double)((const int32_t *)constant->data)[index]
                                        : (double)((const float *)constant->data)[index];
}

// Whether, away from its ends, a constant gains `rise` with every `period` elements along `axis`.
static bool repeats(const pum_value *constant, int axis, int64_t period, int64_t rise)
{
    pum_run run = pum_run_of(&constant->shape, axis);
    if (constant->kind != PUM_VALUE_CONSTANT || 4 * period > run.extent ||
        pum_dtype_size(constant->dtype) != sizeof(float))
        return false;
    for (int64_t i = 0; i < pum_shape_count(&constant->shape); i++) {
        int64_t at = i / run.stride % run.extent;
        if (4 * at < run.extent || 4 * (at + period) > 3 * run.extent)
            continue;
        double gain = element_of(constant, i + period * run.stride) - element_of(constant, i);
        if (!(fabs(gain - (double)rise) < 1e-4))
            return false;
    }
    return true;
}

// An operand that varies along the axis by itself, such as a table of positions, pins the result to
// its place, unless it repeats as the weights of a resize do.
static void check_pattern(trail *t, const pum_value *operand, int rank)
{
    int axis = t->reach.axis - rank + operand->shape.rank;
    int64_t period = t->reach.period / t->reach.pixels * t->reach.elements * t->run.stride;
    if (follows(t) && axis >= 0 && operand->shape.dims[axis] > 1)
        t->reach.global |= !repeats(operand, axis, period, 0);
}

// Ops ---------------------------------------------------------------------------------------------

static void reshape(trail *t, const pum_shape *in, const pum_shape *out)
{
    int64_t stride = t->run.stride * pum_run_of(in, t->reach.axis).stride;
    int64_t top = stride * t->run.extent;
    int axis = 0;
    while (axis < out->rank - 1 && pum_run_of(out, axis).stride >= top)
        axis++;
    pum_run home = out->rank ? pum_run_of(out, axis) : (pum_run){0};
    if (!home.extent || top % home.stride || home.extent * home.stride % top ||
        pum_max(stride, home.stride) % pum_min(stride, home.stride)) {
        lose(t);
        return;
    }
    t->reach.axis = axis;
    int64_t merged = pum_max(home.stride / stride, 1);
    t->run = (pum_run){t->run.extent / merged, stride * merged / home.stride};
    resample(t, merged, 1, 0, (double)(merged - 1));
}

static void slide(const walk *w, trail *t, const pum_window *window, bool transposed)
{
    double before = (double)window->before, span = (double)pum_window_span(window) - 1;
    double stride = (double)window->stride;
    if (transposed || window->before > 0 || window->after > 0)
        pad(w, t);
    if (transposed)
        resample(t, 1, window->stride, (before - span) / stride, before / stride);
    else
        resample(t, window->stride, 1, -before, span - before);
}

static void resize(const walk *w, trail *t, const pum_resize_attrs *how)
{
    double scale = how->scale[t->reach.axis], offset = how->offset[t->reach.axis];
    int64_t to = 1;
    while (to <= MOST_PHASES && !(fabs(remainder(scale * (double)to, 1)) < 1e-6))
        to++;
    int64_t from = fabs(scale) < MOST_RATIO ? llround(scale * (double)to) : 0;
    if (to > MOST_PHASES || from <= 0) {
        t->reach.global = true;
        from = t->run.extent;
        to = how->shape.dims[t->reach.axis];
    }
    // The taps before and after the floor of a position.
    static const double taps[][2] = {[PUM_FILTER_LINEAR] = {0, 1}, [PUM_FILTER_CUBIC] = {1, 2}};
    pad(w, t);
    resample(t, from, to, offset - 1 - taps[how->filter][0], offset + taps[how->filter][1]);
}

// A table with a row of taps for each element is a resize too.
static void gather(const walk *w, trail *t, const pum_value *table)
{
    int64_t from = t->run.extent, to = table->shape.rank ? table->shape.dims[0] : 0;
    if (table->kind != PUM_VALUE_CONSTANT || to < 4) {
        lose(t);
        return;
    }
    if (to != from && repeats(table, 0, 1, 1)) {  // Padding, perhaps from the other end.
        t->reach.global = true;
        return;
    }
    int64_t taps = pum_shape_count(&table->shape) / to, common = pum_gcd(from, to);
    double first = INFINITY, last = -INFINITY;
    for (int64_t row = to / 4; row < to - to / 4; row++) {
        for (int64_t tap = 0; tap < taps; tap++) {
            double ahead = element_of(table, row * taps + tap) - (double)(row * from) / (double)to;
            first = fmin(first, ahead);
            last = fmax(last, ahead);
        }
    }
    t->reach.global |= !repeats(table, 0, to / common, from / common);
    pad(w, t);
    resample(t, from / common, to / common, first, last);
}

// Whether `node` moves along that axis of its first input, or for a concat of any.
static bool moves_along(const pum_node *node, int axis)
{
    const pum_attrs *attrs = &node->attrs;
    switch (node->op) {
    case PUM_OP_CONV:
    case PUM_OP_POOL:
        return axis >= 2;
    case PUM_OP_SLICE:
        return true;
    case PUM_OP_PAD:
        return attrs->pad.before[axis] > 0 || attrs->pad.after[axis] > 0;
    case PUM_OP_RESIZE:
        return pum_axes_has(attrs->resize.axes, axis);
    case PUM_OP_CONCAT:
    case PUM_OP_GATHER:
        return axis == attrs->axis;
    default:
        return false;
    }
}

static void move_along(const walk *w, trail *t, const pum_node *node, int input)
{
    const pum_attrs *attrs = &node->attrs;
    int axis = t->reach.axis;
    int64_t start = 0;
    if (node->op == PUM_OP_CONV) {
        slide(w, t, &attrs->conv.window[axis - 2], attrs->conv.transposed);
    } else if (node->op == PUM_OP_POOL && !attrs->pool.adaptive) {
        slide(w, t, &attrs->pool.window[axis - 2], false);
    } else if (node->op == PUM_OP_RESIZE) {
        resize(w, t, &attrs->resize);
    } else if (node->op == PUM_OP_GATHER) {
        gather(w, t, pum_node_input(w->graph, node, 1));
    } else if (node->op == PUM_OP_SLICE && attrs->slice.step[axis] > 0) {
        start = attrs->slice.start[axis];
        resample(t, attrs->slice.step[axis], 1, (double)start, (double)start);
    } else if (node->op == PUM_OP_PAD || node->op == PUM_OP_CONCAT) {
        for (int i = 0; i < input; i++)
            start += pum_node_input(w->graph, node, i)->shape.dims[axis];
        start = node->op == PUM_OP_PAD ? attrs->pad.before[axis] : start;
        // A small part comes from elsewhere, as in a roll. The large one shows the way.
        if (node->op == PUM_OP_CONCAT &&
            2 * t->run.extent <= pum_node_output(w->graph, node)->shape.dims[axis])
            lose(t);
        pad(w, t);
        resample(t, 1, 1, (double)-start, (double)-start);
    } else {
        lose(t);
    }
    t->run = (pum_run){pum_node_output(w->graph, node)->shape.dims[axis], 1};
}

// Where an axis of an input lies in the output, or PUM_NO_AXIS if the op consumes it.
static int axis_ahead(const pum_graph *graph, const pum_node *node, int input, int axis)
{
    const pum_shape *in = &pum_node_input(graph, node, input)->shape;
    int from_end = in->rank - axis, aligned = pum_node_output(graph, node)->shape.rank - from_end;
    switch (node->op) {
    case PUM_OP_PERMUTE:
        return pum_permuted_axis(node, axis);
    case PUM_OP_GATHER:
        return input == 1 ? node->attrs.axis + axis : axis < node->attrs.axis ? axis : aligned;
    case PUM_OP_CONV:
        return input == 0 && axis == 0 ? 0 : PUM_NO_AXIS;
    case PUM_OP_MATMUL:
        if (from_end > 2)
            return aligned;
        if (from_end == (input == 0 || node->attrs.transpose_b ? 1 : 2))
            return PUM_NO_AXIS;
        return aligned + from_end - 2 + input;
    case PUM_OP_ATTENTION:
        return from_end > 2 || (input == 0 && from_end == 2) ? aligned : PUM_NO_AXIS;
    case PUM_OP_GRID_SAMPLE:
    case PUM_OP_RECURRENT:
    case PUM_OP_HOST:
    case PUM_OP_SHADER:
        return PUM_NO_AXIS;
    default:
        return aligned;
    }
}

// Whether an op that keeps an axis mixes all of it.
static bool mixes(const pum_node *node, int axis)
{
    if (node->op == PUM_OP_NORM)
        return pum_axes_has(node->attrs.norm.axes, axis);
    return (node->op == PUM_OP_SOFTMAX || node->op == PUM_OP_SCAN) && node->attrs.axis == axis;
}

static trail pass_through(const walk *w, const pum_node *node, int input)
{
    trail t = w->trails[node->inputs[input]];
    const pum_shape *in = &pum_node_input(w->graph, node, input)->shape;
    const pum_shape *out = &pum_node_output(w->graph, node)->shape;
    int axis = t.reach.axis;
    if (!follows(&t))
        return t;
    bool whole_slice = node->op == PUM_OP_SLICE && node->attrs.slice.step[axis] == 1 &&
                       in->dims[axis] == out->dims[axis];
    if (node->op == PUM_OP_RESHAPE) {
        reshape(&t, in, out);
    } else if ((input == 0 || node->op == PUM_OP_CONCAT) && moves_along(node, axis) &&
               !whole_slice) {
        if (fill_axis(&t, in->dims[axis]))
            move_along(w, &t, node, input);
    } else {
        t.reach.axis = axis_ahead(w->graph, node, input, axis);
        t.reach.global |= mixes(node, axis);
        if (!follows(&t) || out->dims[t.reach.axis] != in->dims[axis])
            lose(&t);
    }
    if (t.run.extent < 2)
        lose(&t);
    return t;
}

static trail follow_node(const walk *w, const pum_node *node)
{
    trail result = untouched;
    for (int i = 0; i < node->input_count; i++)
        unite(&result, pass_through(w, node, i));
    for (int i = 0; node->op == PUM_OP_ELEMENTWISE && i < node->input_count; i++)
        if (!follows(&w->trails[node->inputs[i]]))
            check_pattern(&result, pum_node_input(w->graph, node, i),
                          pum_node_output(w->graph, node)->shape.rank);
    return result;
}

pum_status pum_find_reach(const pum_graph *graph, int axis, pum_error *error, pum_reach *out)
{
    pum_arena arena = {0};
    walk w = {graph, PUM_NEW(&arena, trail, graph->value_count),
              graph->values[graph->inputs[0]].shape.dims[axis]};
    if (!w.trails)
        return pum_out_of_memory(error);
    for (pum_id id = 0; id < graph->value_count; id++)
        w.trails[id] = untouched;
    w.trails[graph->inputs[0]] = (trail){{axis, 1, 1, .period = 1}, {w.extent, 1}};

    for (int n = 0; n < graph->node_count; n++) {
        const pum_node *node = &graph->nodes[n];
        trail result = follow_node(&w, node);
        for (int i = 0; i < node->output_count; i++)
            w.trails[node->output + i] = result;
    }
    trail *last = &w.trails[graph->outputs[0]];
    if (follows(last))
        fill_axis(last, graph->values[graph->outputs[0]].shape.dims[last->reach.axis]);
    *out = last->reach;
    pum_arena_release(&arena);
    return PUM_OK;
}
