// Ops along axes: reductions, running sums, softmax and norms.
#include "writer.h"

static shape axes_of(const writer *w, const node *n)
{
    shape axes = numbers(n, "axes");
    for (int i = 0; i < axes.rank; i++)
        axes.dims[i] += added_axes(w, n);
    return axes;
}

// Whether the axes are all from `first` on.
static bool are_all_from(shape axes, int first, int rank)
{
    return axes.rank > 0 && axes.dims[0] == first && axes.rank == rank - first;
}

static const char *use_input(writer *w, const node *n)
{
    return use_at(w, n->inputs[0], w->forms[n->output].rank);
}

static const char *reduce(writer *w, const char *op, const char *x, shape axes)
{
    return axes.rank ? OP(op, x, onnx_list(&w->onnx, axes)) : x;
}

static const char *check_reduce(const graph *g, const node *n)
{
    return dtype_of(g, n->output) == PUM_INT32 && text_is(n, "kind", "product")
               ? "ONNX Runtime's product of integers does not wrap"
               : NULL;
}

static const char *write_reduce(writer *w, const node *n)
{
    static const struct {
        const char *kind, *op, *over_image;
    } kinds[] = {
        {"sum", "ReduceSum"},
        {"product", "ReduceProd"},
        {"min", "ReduceMin"},
        {"max", "ReduceMax", "GlobalMaxPool"},
        {"mean", "ReduceMean", "GlobalAveragePool"},
    };
    int k = 0;
    while (k < COUNT_OF(kinds) - 1 && !text_is(n, "kind", kinds[k].kind))
        k++;
    const form *result = &w->forms[n->output];
    shape axes = axes_of(w, n);
    if (kinds[k].over_image && result->type == ONNX_FLOAT && result->rank == 4 &&
        are_all_from(axes, 2, 4))
        return OP(kinds[k].over_image, use_input(w, n));
    if (result->type == ONNX_FLOAT || !text_is(n, "kind", "sum"))
        return reduce(w, kinds[k].op, use_input(w, n), axes);
    // Its sum of int32 would saturate.
    const char *wide = cast(w, use_input(w, n), ONNX_INT64);
    return cast(w, reduce(w, kinds[k].op, wide, axes), ONNX_INT32);
}

static const char *write_scan(writer *w, const node *n)
{
    const char *x = use_input(w, n);
    return OP("CumSum", x, onnx_scalar(&w->onnx, ONNX_INT32, number(n, "axis") + added_axes(w, n)));
}

static const char *write_softmax(writer *w, const node *n)
{
    const char *x = use_input(w, n);
    onnx_set_int(&w->onnx, "axis", (int64_t)number(n, "axis") + added_axes(w, n));
    return OP("Softmax", x);
}

// Norms -------------------------------------------------------------------------------------------

static const char *filled(writer *w, shape dims, float filler)
{
    float *data = NEW(w->memory, float, shape_count(dims));
    for (int64_t i = 0, count = shape_count(dims); data && i < count; i++)
        data[i] = filler;
    return onnx_constant(&w->onnx, ONNX_FLOAT, dims, data);
}

// The constant as a tensor of `dims`, or for NONE one full of `otherwise`.
static const char *parameter(writer *w, value constant, shape dims, float otherwise)
{
    return constant == NONE ? filled(w, dims, otherwise) : use_as(w, constant, ONNX_FLOAT, dims);
}

static bool has_shape(const writer *w, value constant, shape dims)
{
    return constant == NONE || same_shape(shape_of(w->g, constant), dims);
}

// The shape of a constant with one number for each channel of an image.
static shape per_channel(shape image)
{
    for (int axis = 0; axis < image.rank; axis++)
        image.dims[axis] = axis == 1 ? image.dims[1] : 1;
    return image;
}

static const char *spell_norm(writer *w, const node *n)
{
    shape axes = axes_of(w, n);
    const char *x = use_input(w, n);
    if (!number(n, "rms"))
        x = OP("Sub", x, reduce(w, "ReduceMean", x, axes));
    const char *variance = reduce(w, "ReduceMean", OP("Mul", x, x), axes);
    return OP("Div", x, OP("Sqrt", OP("Add", variance, FLOAT(number(n, "epsilon")))));
}

// As one op with its scale and shift, either of which may be NONE. NULL if ONNX has none for it.
static const char *write_fused_norm(writer *w, const node *n, value scale, value shift)
{
    shape axes = axes_of(w, n),
          dims = with_rank(shape_of(w->g, n->output), w->forms[n->output].rank);
    int first = dims.rank - axes.rank;
    if (!are_all_from(axes, first, dims.rank))
        return NULL;
    bool rms = number(n, "rms") != 0;
    shape own = with_rank(dims, axes.rank);
    const char *op = rms ? "SimplifiedLayerNormalization" : "LayerNormalization";
    if (!has_shape(w, scale, own) || !has_shape(w, shift, own) || (rms && shift != NONE)) {
        if (rms || first != 2 || !has_shape(w, scale, per_channel(dims)) ||
            !has_shape(w, shift, per_channel(dims)))
            return NULL;
        op = NULL;
        own = SHAPE(dims.dims[1]);
    }
    const char *inputs[] = {use_input(w, n), NULL, NULL};
    inputs[1] = parameter(w, scale, own, 1);
    inputs[2] = op && shift == NONE ? NULL : parameter(w, shift, own, 0);
    onnx_set_float(&w->onnx, "epsilon", number(n, "epsilon"));
    if (op)
        onnx_set_int(&w->onnx, "axis", first);
    return onnx_node(&w->onnx, NULL, op ? op : "InstanceNormalization", inputs, COUNT_OF(inputs));
}

static const char *write_norm(writer *w, const node *n)
{
    const char *fused = write_fused_norm(w, n, NONE, NONE);
    return fused ? fused : spell_norm(w, n);
}

// As an op of its own it stays in the blocked layout.
static const char *write_batch_norm(writer *w, value x, int rank, value scale, value shift)
{
    shape image = with_rank(shape_of(w->g, x), rank), channels = SHAPE(image.dims[1]);
    if (rank != 4 || scale == NONE || shift == NONE || channels.dims[0] == 1 ||
        !has_shape(w, scale, per_channel(image)) || !has_shape(w, shift, per_channel(image)))
        return NULL;
    const char *inputs[5] = {use_at(w, x, rank)};
    value constants[] = {scale, shift, NONE, NONE};  // Then the mean and the variance.
    for (int i = 0; i < COUNT_OF(constants); i++)
        inputs[1 + i] = parameter(w, constants[i], channels, i == 3);
    onnx_set_float(&w->onnx, "epsilon", 0);
    return onnx_node(&w->onnx, NULL, "BatchNormalization", inputs, COUNT_OF(inputs));
}

const char *write_scaled_norm(writer *w, const node *n)
{
    value scale, shift, scaled = with_constant(w, n->output, "add", &shift);
    if (scaled == NONE) {
        scaled = n->output;
        shift = NONE;
    }
    value x = with_constant(w, scaled, "mul", &scale);
    if (x == NONE || (shift != NONE && !is_private(w, scaled)))
        return NULL;
    int rank = w->forms[n->output].rank;
    const node *norm = made_by(w, x, "norm");
    if (norm && is_private(w, x) && w->forms[x].rank == rank)
        return write_fused_norm(w, norm, scale, shift);
    return write_batch_norm(w, x, rank, scale, shift);
}

const op_entry row_ops[] = {
    {"reduce", write_reduce, NULL, check_reduce, .keeps_axes = true},
    {"scan", write_scan, .keeps_axes = true},
    {"softmax", write_softmax, .keeps_axes = true},
    {"norm", write_norm, .keeps_axes = true},
    {"recurrent", write_recurrent, NULL, check_recurrent},
    {0},
};
