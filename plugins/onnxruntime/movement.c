// Ops that move data. Most carry the leading axes of extent 1 that their operand has gained.
#include "writer.h"

// The first operand, in the type and with the axes that the result is held in.
static const char *use_moved(writer *w, const node *n, int input)
{
    const form *result = &w->forms[n->output];
    value x = n->inputs[input];
    return use_as(w, x, result->type, with_rank(shape_of(w->g, x), result->rank));
}

int added_axes(const writer *w, const node *n)
{
    return w->forms[n->output].rank - w->g->values[n->output].tensor.rank;
}

// How a result's elements, in their order, step through an operand: outermost first.
typedef struct walk {
    shape extents, strides;
} walk;

// Joins the axes that follow each other in memory, so that equal walks are spelled alike.
static walk walk_of(shape dims, shape order)
{
    walk result = {0};
    for (int i = 0; i < order.rank; i++) {
        int axis = (int)order.dims[i], last = result.extents.rank - 1;
        int64_t extent = dims.dims[axis],
                stride = shape_count(with_rank(dims, dims.rank - 1 - axis));
        if (extent == 1)
            continue;
        if (last >= 0 && result.strides.dims[last] == extent * stride)
            extent *= result.extents.dims[last];
        else
            last = result.extents.rank++;
        result.extents.dims[last] = extent;
        result.strides.dims[last] = stride;
    }
    return result;
}

static bool is_same_walk(walk a, walk b)
{
    return memcmp(a.extents.dims, b.extents.dims, sizeof a.extents.dims) == 0 &&
           memcmp(a.strides.dims, b.strides.dims, sizeof a.strides.dims) == 0;
}

// A pixel shuffle. As a Transpose it would take ONNX Runtime several times as long.
static const char *write_depth_to_space(writer *w, const node *n)
{
    const node *shuffle = made_by(w, n->inputs[0], "permute");
    const node *split = shuffle ? made_by(w, shuffle->inputs[0], "reshape") : NULL;
    const form *result = &w->forms[n->output];
    if (!split || result->type != ONNX_FLOAT || result->rank > 4 ||
        shape_of(w->g, split->inputs[0]).rank > 4)
        return NULL;
    shape from = with_rank(shape_of(w->g, split->inputs[0]), 4);
    shape to = with_rank(shape_of(w->g, n->output), 4);
    int64_t batch = to.dims[0], channels = to.dims[1], height = from.dims[2], width = from.dims[3];
    int64_t block = to.dims[3] / width;
    if (block < 2 || from.dims[0] != batch || to.dims[2] != height * block ||
        to.dims[3] != width * block)
        return NULL;
    walk given = walk_of(shape_of(w->g, shuffle->inputs[0]), numbers(shuffle, "order"));
    bool channels_first =
        is_same_walk(given, walk_of(SHAPE(batch, channels, block, block, height, width),
                                    SHAPE(0, 1, 4, 2, 5, 3)));
    if (!channels_first &&
        !is_same_walk(given, walk_of(SHAPE(batch, block, block, channels, height, width),
                                     SHAPE(0, 3, 4, 1, 5, 2))))
        return NULL;
    const char *x = use_as(w, split->inputs[0], ONNX_FLOAT, from);
    onnx_set_int(&w->onnx, "blocksize", block);
    onnx_set_text(&w->onnx, "mode", channels_first ? "CRD" : "DCR");
    x = OP("DepthToSpace", x);
    return result->rank == 4 ? x : reshape(w, x, shape_of(w->g, n->output));
}

static const char *write_reshape(writer *w, const node *n)
{
    const char *shuffled = write_depth_to_space(w, n);
    if (shuffled)
        return shuffled;
    return use_as(w, n->inputs[0], w->forms[n->output].type, shape_of(w->g, n->output));
}

static const char *write_permute(writer *w, const node *n)
{
    int added = added_axes(w, n);
    shape given = numbers(n, "order"), order = {added + given.rank};
    for (int axis = 0; axis < order.rank; axis++)
        order.dims[axis] = axis < added ? axis : added + given.dims[axis - added];
    return permute(w, use_moved(w, n, 0), order);
}

static const char *write_slice(writer *w, const node *n)
{
    shape from = shape_of(w->g, n->inputs[0]), to = shape_of(w->g, n->output);
    shape start = numbers(n, "start"), step = numbers(n, "step");
    enum { STARTS, ENDS, AXES, STEPS, LISTS };
    shape lists[LISTS] = {0};
    for (int axis = 0; axis < to.rank; axis++) {
        if (to.dims[axis] == from.dims[axis] && step.dims[axis] == 1)
            continue;
        int64_t last = start.dims[axis] + (to.dims[axis] - 1) * step.dims[axis];
        int64_t end = step.dims[axis] > 0 ? last + 1 : last > 0 ? last - 1 : INT32_MIN;
        int64_t row[LISTS] = {start.dims[axis], end, axis + added_axes(w, n), step.dims[axis]};
        for (int i = 0; i < LISTS; i++)
            lists[i].dims[lists[i].rank++] = row[i];
    }
    const char *inputs[1 + LISTS] = {use_moved(w, n, 0)};
    for (int i = 0; i < LISTS; i++)
        inputs[1 + i] = onnx_list(&w->onnx, lists[i]);
    return onnx_node(&w->onnx, NULL, "Slice", inputs, COUNT_OF(inputs));
}

static const char *write_broadcast(writer *w, const node *n)
{
    const char *x = use_moved(w, n, 0);
    return OP("Expand", x, onnx_list(&w->onnx, shape_of(w->g, n->output)));
}

static const char *write_concat(writer *w, const node *n)
{
    const char **parts = NEW(w->memory, const char *, n->input_count);
    if (!parts)
        return "";
    for (int i = 0; i < n->input_count; i++)
        parts[i] = use_moved(w, n, i);
    onnx_set_int(&w->onnx, "axis", (int64_t)number(n, "axis") + added_axes(w, n));
    return onnx_node(&w->onnx, NULL, "Concat", parts, n->input_count);
}

static const char *write_pad(writer *w, const node *n)
{
    const form *result = &w->forms[n->output];
    shape before = numbers(n, "before"), after = numbers(n, "after"), pads = {2 * result->rank};
    for (int axis = 0; axis < before.rank; axis++) {
        pads.dims[added_axes(w, n) + axis] = before.dims[axis];
        pads.dims[result->rank + added_axes(w, n) + axis] = after.dims[axis];
    }
    const char *x = use_moved(w, n, 0), *filler = NULL, *list = onnx_list(&w->onnx, pads);
    if (number(n, "value") != 0)
        filler = result->type == ONNX_FLOAT ? FLOAT(number(n, "value"))
                                            : cast(w, FLOAT(number(n, "value")), result->type);
    onnx_set_text(&w->onnx, "mode", pum_plugin_attribute(n, "border")->text);
    return OP("Pad", x, list, filler);
}

static const char *write_gather(writer *w, const node *n)
{
    int axis = (int)number(n, "axis");
    shape from = shape_of(w->g, n->inputs[0]);
    const char *x = use_at(w, n->inputs[0], from.rank);
    const char *indices = use_at(w, n->inputs[1], shape_of(w->g, n->inputs[1]).rank);
    indices = clip(w, indices, ONNX_INT32, 0, (double)(from.dims[axis] - 1));
    onnx_set_int(&w->onnx, "axis", axis);
    return OP("Gather", x, indices);
}

const op_entry movement_ops[] = {
    {"copy", NULL, "Identity"},
    {"reshape", write_reshape, .keeps_bytes = true},
    {"permute", write_permute, .keeps_axes = true, .keeps_bytes = true},
    {"slice", write_slice, .keeps_axes = true, .keeps_bytes = true},
    {"broadcast", write_broadcast, .keeps_axes = true},
    {"concat", write_concat, .keeps_axes = true},
    {"pad", write_pad, .keeps_axes = true},
    {"gather", write_gather},
    {0},
};
