// A node's attributes under the names that pumice/plugin.h gives them.
#include "plugin/view.h"

#define MOST_ATTRIBUTES 8

static const char *const borders[] = {
    [PUM_BORDER_CONSTANT] = "constant",
    [PUM_BORDER_EDGE] = "edge",
    [PUM_BORDER_REFLECT] = "reflect",
    [PUM_BORDER_MIRROR] = "mirror",
};
static const char *const reductions[] = {
    [PUM_REDUCE_SUM] = "sum", [PUM_REDUCE_MEAN] = "mean", [PUM_REDUCE_PRODUCT] = "product",
    [PUM_REDUCE_MIN] = "min", [PUM_REDUCE_MAX] = "max",
};
static const char *const filters[] = {
    [PUM_FILTER_NEAREST] = "nearest",
    [PUM_FILTER_LINEAR] = "linear",
    [PUM_FILTER_CUBIC] = "cubic",
};
static const char *const cells[] = {
    [PUM_CELL_TANH] = "tanh",
    [PUM_CELL_LSTM] = "lstm",
    [PUM_CELL_GRU] = "gru",
};

typedef struct list {
    int rank, count;
    pum_attribute items[MOST_ATTRIBUTES];
    double numbers[MOST_ATTRIBUTES][PUM_MAX_RANK];
} list;

// Gives room for the numbers.
static double *add(list *l, const char *name, int count)
{
    l->items[l->count] = (pum_attribute){name, NULL, l->numbers[l->count], (size_t)count};
    return l->numbers[l->count++];
}

static void add_number(list *l, const char *name, double number)
{
    *add(l, name, 1) = number;
}

static void add_text(list *l, const char *name, const char *text)
{
    l->items[l->count++] = (pum_attribute){name, text};
}

#define ADD_EACH(l, name, count, element)                                                          \
    do {                                                                                           \
        double *numbers_ = add(l, name, count);                                                    \
        for (int i = 0; i < (count); i++)                                                          \
            numbers_[i] = (double)(element);                                                       \
    } while (0)

static void add_axes(list *l, pum_axes axes)
{
    double *numbers = add(l, "axes", 0);
    for (int axis = 0; axis < l->rank; axis++)
        if (pum_axes_has(axes, axis))
            numbers[l->items[l->count - 1].count++] = axis;
}

static void add_windows(list *l, const pum_window *windows)
{
    ADD_EACH(l, "size", l->rank - 2, windows[i].size);
    ADD_EACH(l, "stride", l->rank - 2, windows[i].stride);
    ADD_EACH(l, "dilation", l->rank - 2, windows[i].dilation);
    ADD_EACH(l, "before", l->rank - 2, windows[i].before);
    ADD_EACH(l, "after", l->rank - 2, windows[i].after);
}

static void add_all(list *l, pum_op op, const pum_attrs *attrs)
{
    switch (op) {
    case PUM_OP_CONCAT:
    case PUM_OP_GATHER:
    case PUM_OP_SCAN:
    case PUM_OP_SOFTMAX:
        add_number(l, "axis", attrs->axis);
        break;
    case PUM_OP_PERMUTE:
        ADD_EACH(l, "order", l->rank, attrs->order[i]);
        break;
    case PUM_OP_SLICE:
        ADD_EACH(l, "start", l->rank, attrs->slice.start[i]);
        ADD_EACH(l, "step", l->rank, attrs->slice.step[i]);
        break;
    case PUM_OP_PAD:
        add_text(l, "border", borders[attrs->pad.border]);
        add_number(l, "value", attrs->pad.value);
        ADD_EACH(l, "before", l->rank, attrs->pad.before[i]);
        ADD_EACH(l, "after", l->rank, attrs->pad.after[i]);
        break;
    case PUM_OP_DEQUANTIZE:
        add_number(l, "bits", attrs->dequantize.bits);
        add_number(l, "high_first", attrs->dequantize.high_first);
        add_number(l, "group", (double)attrs->dequantize.group);
        break;
    case PUM_OP_REDUCE:
        add_text(l, "kind", reductions[attrs->reduce.kind]);
        add_axes(l, attrs->reduce.axes);
        break;
    case PUM_OP_NORM:
        add_axes(l, attrs->norm.axes);
        add_number(l, "epsilon", attrs->norm.epsilon);
        add_number(l, "rms", attrs->norm.rms);
        break;
    case PUM_OP_CONV:
        add_number(l, "groups", (double)attrs->conv.groups);
        add_number(l, "transposed", attrs->conv.transposed);
        add_windows(l, attrs->conv.window);
        break;
    case PUM_OP_MATMUL:
        add_number(l, "transpose_b", attrs->transpose_b);
        break;
    case PUM_OP_ATTENTION:
        add_number(l, "scale", attrs->attention.scale);
        add_number(l, "guarded", attrs->attention.guarded);
        add_number(l, "causal", attrs->attention.causal);
        break;
    case PUM_OP_POOL:
        add_text(l, "kind", reductions[attrs->pool.kind]);
        add_number(l, "count_padding", attrs->pool.count_padding);
        add_number(l, "adaptive", attrs->pool.adaptive);
        add_windows(l, attrs->pool.window);
        break;
    case PUM_OP_RESIZE:
        add_text(l, "filter", filters[attrs->resize.filter]);
        add_axes(l, attrs->resize.axes);
        ADD_EACH(l, "scale", l->rank, attrs->resize.scale[i]);
        ADD_EACH(l, "offset", l->rank, attrs->resize.offset[i]);
        break;
    case PUM_OP_GRID_SAMPLE:
        add_text(l, "filter", filters[attrs->grid_sample.filter]);
        add_text(l, "border", borders[attrs->grid_sample.border]);
        break;
    case PUM_OP_RECURRENT:
        add_text(l, "cell", cells[attrs->cell]);
        break;
    default:
        break;
    }
}

bool pum_view_attributes(const pum_graph *graph, const pum_node *node, pum_arena *arena,
                         pum_plugin_node *out)
{
    list l = {pum_node_output(graph, node)->shape.rank};
    add_all(&l, node->op, &node->attrs);
    for (pum_attribute *a = l.items; a < l.items + l.count; a++)
        if (a->numbers &&
            !(a->numbers = pum_arena_copy(arena, a->numbers, a->count, sizeof(double))))
            return false;
    out->attributes = pum_arena_copy(arena, l.items, (size_t)l.count, sizeof *l.items);
    out->attribute_count = l.count;
    return out->attributes != NULL;
}
