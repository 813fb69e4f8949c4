// Recurrent cells. ONNX's multiply their input themselves, so the product that gives the gates
// moves back into them.
#include "writer.h"

enum { GATES, HIDDEN_WEIGHTS, INITIAL, GRU_BIAS };

typedef struct cell {
    const char *name, *op;
    int gates;
    int order[4];  // Ours, for each of ONNX's gates.
} cell;

static const cell *cell_of(const node *n)
{
    static const cell cells[] = {
        {"tanh", "RNN", 1, {0}},
        {"gru", "GRU", 3, {1, 0, 2}},
        {"lstm", "LSTM", 4, {0, 2, 1, 3}},
    };
    for (int i = 0; i < COUNT_OF(cells); i++)
        if (text_is(n, "cell", cells[i].name))
            return &cells[i];
    return NULL;
}

// The first and the last element that a slice takes, in row-major order, if it goes forwards.
static bool find_extent(const graph *g, const node *slice, int64_t *first, int64_t *last)
{
    shape from = shape_of(g, slice->inputs[0]), to = shape_of(g, slice->output);
    shape start = numbers(slice, "start"), step = numbers(slice, "step");
    *first = *last = 0;
    for (int axis = 0; axis < from.rank; axis++) {
        if (step.dims[axis] < 0)
            return false;
        *first = *first * from.dims[axis] + start.dims[axis];
        *last = *last * from.dims[axis] + start.dims[axis] + (to.dims[axis] - 1) * step.dims[axis];
    }
    return true;
}

// Whether anything may depend on the elements from `low` up to `high` of a node's result.
static bool is_read(const graph *g, const node *n, int64_t low, int64_t high)
{
    for (int i = 0; i < g->output_count; i++)
        if (g->outputs[i] == n->output)
            return true;
    for (const node *reader = n + 1; reader < g->nodes + g->node_count; reader++) {
        bool reads = false;
        for (int i = 0; i < reader->input_count; i++)
            reads |= reader->inputs[i] == n->output;
        int64_t first = 0, count = count_of(g, reader->output), last = count - 1;
        bool is_view = reads && (is_op(reader, "reshape") ||
                                 (is_op(reader, "slice") && find_extent(g, reader, &first, &last)));
        if (!reads || (is_view && (last < low || first >= high)))
            continue;
        if (!is_view || last - first >= count || is_read(g, reader, low - first, high - first))
            return true;
    }
    return false;
}

const char *check_recurrent(const graph *g, const node *n)
{
    if (!cell_of(n))
        return "ONNX has no such cell";
    shape states = shape_of(g, n->output);
    int64_t steps = states.dims[1], step = states.dims[2] * states.dims[3];
    return states.dims[0] > 1 && steps > 1 && is_read(g, n, steps * step, (2 * steps - 1) * step)
               ? "ONNX's LSTM gives only its last cell state, and earlier ones are read"
               : NULL;
}

// x, which has `width` numbers for each row of each gate, as [1, rows, width] in ONNX's order.
static const char *reordered(writer *w, const cell *c, const char *x, int64_t size, int64_t width)
{
    shape order = {c->gates};
    for (int i = 0; i < c->gates; i++)
        order.dims[i] = c->order[i];
    x = reshape(w, x, SHAPE(c->gates, size * width));
    return reshape(w, OP("Gather", x, onnx_list(&w->onnx, order)),
                   SHAPE(1, c->gates * size, width));
}

static weights identity(writer *w, int64_t size)
{
    shape dims = SHAPE(size, size);
    float *data = NEW(w->memory, float, shape_count(dims));
    for (int64_t i = 0; data && i < size; i++)
        data[i * size + i] = 1;
    return (weights){data, NULL, dims};
}

// The input's biases, and then the hidden state's, of which only a GRU's last is not zero.
static const char *write_biases(writer *w, const node *n, const float *given, int64_t size)
{
    const cell *c = cell_of(n);
    int64_t rows = c->gates * size;
    const float *zeros = NEW(w->memory, float, rows);
    const char *parts[3] = {
        onnx_constant(&w->onnx, ONNX_FLOAT, SHAPE(rows), given ? given : zeros)};
    parts[0] = reshape(w, reordered(w, c, parts[0], size, 1), SHAPE(1, rows));
    parts[2] = n->input_count > GRU_BIAS ? use_at(w, n->inputs[GRU_BIAS], 2) : NULL;
    parts[1] = onnx_constant(&w->onnx, ONNX_FLOAT, SHAPE(1, parts[2] ? rows - size : rows), zeros);
    onnx_set_int(&w->onnx, "axis", 1);
    return onnx_node(&w->onnx, NULL, "Concat", parts, COUNT_OF(parts));
}

static const char *initial_state(writer *w, const node *n, int which)
{
    const char *all = use_at(w, n->inputs[INITIAL], 3);
    return OP("Gather", all, onnx_list(&w->onnx, SHAPE(which)));
}

const char *write_recurrent(writer *w, const node *n)
{
    enum { X, W, R, B, LENGTHS, HIDDEN, CELL, INPUTS };
    const cell *c = cell_of(n);
    shape result = shape_of(w->g, n->output), plane = result;
    int64_t size = result.dims[3], rows = c->gates * size;
    plane.dims[0] = 1;

    value x;
    weights linear;
    if (!match_linear(w, n->inputs[GATES], &x, &linear)) {
        x = n->inputs[GATES];
        linear = identity(w, rows);
    }
    int64_t width = shape_count(linear.dims) / rows;
    const char *in[INPUTS] = {0};
    in[X] = use_as(w, x, ONNX_FLOAT, SHAPE(result.dims[1], result.dims[2], width));
    in[W] = onnx_constant(&w->onnx, ONNX_FLOAT, linear.dims, linear.data);
    in[W] = reordered(w, c, linear.axis == 0 ? in[W] : swap_last_axes(w, in[W], 2), size, width);
    in[R] = use_as(w, n->inputs[HIDDEN_WEIGHTS], ONNX_FLOAT, SHAPE(rows, size));
    in[R] = reordered(w, c, in[R], size, size);
    in[B] = write_biases(w, n, linear.bias, size);
    for (int s = 0; s < result.dims[0]; s++)
        in[HIDDEN + s] = initial_state(w, n, s);

    onnx_set_int(&w->onnx, "hidden_size", size);
    if (n->input_count > GRU_BIAS)
        onnx_set_int(&w->onnx, "linear_before_reset", 1);
    if (!in[CELL])
        return reshape(w, onnx_node(&w->onnx, NULL, c->op, in, INPUTS), result);

    // The last cell stands for those of all steps, which nothing reads.
    const char *hidden = onnx_add_output(&w->onnx);
    (void)onnx_add_output(&w->onnx);
    const char *last = onnx_node(&w->onnx, NULL, c->op, in, INPUTS);
    const char *cells = OP("Expand", last, onnx_list(&w->onnx, plane));
    hidden = reshape(w, hidden, plane);
    onnx_set_int(&w->onnx, "axis", 0);
    return OP("Concat", hidden, cells);
}
