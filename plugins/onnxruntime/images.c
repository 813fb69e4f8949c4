// Pools, resizes and grid samples.
#include "writer.h"

#include <math.h>

#define MOST_TAPS 4

void set_windows(writer *w, shape size, shape stride, shape dilation, shape before, shape after)
{
    memcpy(before.dims + before.rank, after.dims, (size_t)after.rank * sizeof *after.dims);
    before.rank += after.rank;
    onnx_set_list(&w->onnx, "kernel_shape", size);
    onnx_set_list(&w->onnx, "strides", stride);
    onnx_set_list(&w->onnx, "pads", before);
    if (shape_count(dilation) > 1)
        onnx_set_list(&w->onnx, "dilations", dilation);
}

// Pools -------------------------------------------------------------------------------------------

static const char *check_pool(const graph *g, const node *n)
{
    shape from = shape_of(g, n->inputs[0]), to = shape_of(g, n->output), size = numbers(n, "size");
    for (int i = 0; i < size.rank; i++) {
        if (number(n, "adaptive") && from.dims[2 + i] % to.dims[2 + i] != 0)
            return "ONNX has no adaptive pool with windows of several sizes";
        if (!number(n, "adaptive") && (numbers(n, "before").dims[i] >= size.dims[i] ||
                                       numbers(n, "after").dims[i] >= size.dims[i]))
            return "ONNX Runtime takes no padding as large as the window";
    }
    return NULL;
}

static const char *write_pool(writer *w, const node *n)
{
    shape from = shape_of(w->g, n->inputs[0]), to = shape_of(w->g, n->output);
    const char *x = use_as(w, n->inputs[0], ONNX_FLOAT, from);
    bool is_max = text_is(n, "kind", "max");
    shape size = numbers(n, "size"), none = {size.rank};
    if (number(n, "adaptive")) {
        for (int i = 0; i < size.rank; i++)
            size.dims[i] = from.dims[2 + i] / to.dims[2 + i];
        if (shape_count(to) == to.dims[0] * to.dims[1])
            return OP(is_max ? "GlobalMaxPool" : "GlobalAveragePool", x);
        set_windows(w, size, size, (shape){0}, none, none);
    } else {
        set_windows(w, size, numbers(n, "stride"), numbers(n, "dilation"), numbers(n, "before"),
                    numbers(n, "after"));
    }
    if (!is_max)
        onnx_set_int(&w->onnx, "count_include_pad", (int64_t)number(n, "count_padding"));
    return OP(is_max ? "MaxPool" : "AveragePool", x);
}

// Resizes -----------------------------------------------------------------------------------------

typedef struct resized_axis {
    int64_t from, to;
    float scale, offset;
} resized_axis;

static resized_axis axis_of(const writer *w, const node *n, int64_t axis)
{
    return (resized_axis){shape_of(w->g, n->inputs[0]).dims[axis],
                          shape_of(w->g, n->output).dims[axis],
                          (float)pum_plugin_attribute(n, "scale")->numbers[axis],
                          (float)pum_plugin_attribute(n, "offset")->numbers[axis]};
}

// The product is rounded before the sum, which can decide the nearest pixel.
static float position(resized_axis axis, int64_t output)
{
    volatile float product = (float)output * axis.scale;
    return product + axis.offset;
}

static int32_t inside(resized_axis axis, double index)
{
    return (int32_t)fmin(fmax(index, 0), (double)(axis.from - 1));
}

enum { ASYMMETRIC, HALF_PIXEL, ALIGN_CORNERS, MODES };

// Whether ONNX's `mode` samples the same places. For the nearest filter it must repeat each pixel.
static bool follows(resized_axis axis, int mode, bool nearest)
{
    for (int64_t o = 0; nearest && o < axis.to; o++)
        if (axis.to % axis.from != 0 ||
            inside(axis, floorf(position(axis, o))) != o / (axis.to / axis.from))
            return false;
    int64_t corner = mode == ALIGN_CORNERS && axis.to > 1;
    double scale = (double)(axis.from - corner) / (double)(axis.to - corner);
    double offset = mode == HALF_PIXEL ? scale / 2 - 0.5 : 0;
    return nearest ||
           (fabs(axis.scale - scale) <= 2e-7 * scale && fabs(axis.offset - offset) < 1e-6);
}

// ONNX Runtime resizes the last two axes of an image, and is fastest given whole factors.
static const char *write_plain_resize(writer *w, const node *n, int mode)
{
    static const char *const modes[] = {"asymmetric", "half_pixel", "align_corners"};
    int rank = w->forms[n->output].rank;
    shape axes = numbers(n, "axes");
    bool nearest = text_is(n, "filter", "nearest"), whole = true;
    float factors[] = {1, 1, 1, 1};
    for (int i = 0; i < axes.rank; i++) {
        resized_axis axis = axis_of(w, n, axes.dims[i]);
        int64_t place = axes.dims[i] + added_axes(w, n), factor = axis.to / axis.from;
        if (rank != 4 || place < 2 || !follows(axis, mode, nearest))
            return NULL;
        factors[place] = (float)factor;
        whole &= axis.to % axis.from == 0;
    }
    const char *x = use_at(w, n->inputs[0], rank), *scales = NULL, *sizes = NULL;
    if (whole)
        scales = onnx_constant(&w->onnx, ONNX_FLOAT, SHAPE(4), factors);
    else
        sizes = onnx_list(&w->onnx, with_rank(shape_of(w->g, n->output), rank));
    onnx_set_text(&w->onnx, "mode", pum_plugin_attribute(n, "filter")->text);
    onnx_set_text(&w->onnx, "coordinate_transformation_mode", modes[mode]);
    onnx_set_text(&w->onnx, "nearest_mode", "floor");
    return OP("Resize", x, NULL, scales, sizes);
}

// Of a tap at distance d: linear with two taps, and else Keys' kernel.
static float weight_at(int taps, float d)
{
    if (taps == 2)
        return 1 - d;
    return d <= 1 ? (1.25F * d - 2.25F) * d * d + 1 : ((-0.75F * d + 3.75F) * d - 6) * d + 3;
}

// Any other resize gathers its taps along one axis at a time.
static const char *gather_taps(writer *w, const char *x, resized_axis axis, int place, int rank,
                               int taps)
{
    int64_t count = taps * axis.to;
    int32_t *indices = NEW(w->memory, int32_t, count);
    float *shares = NEW(w->memory, float, count);
    shape along = with_rank(SHAPE(1), rank - place);
    along.dims[0] = axis.to;
    const char *sum = NULL;
    for (int tap = 0; indices && shares && tap < taps; tap++) {
        int step = tap - (taps == MOST_TAPS);
        for (int64_t o = 0; o < axis.to; o++) {
            float at = position(axis, o), index = floorf(at) + (float)step;
            indices[o] = inside(axis, index);
            shares[o] = weight_at(taps, fabsf(at - index));
        }
        const char *list = onnx_constant(&w->onnx, ONNX_INT32, SHAPE(axis.to), indices);
        onnx_set_int(&w->onnx, "axis", place);
        const char *term = OP("Gather", x, list);
        if (taps > 1)
            term = OP("Mul", term, onnx_constant(&w->onnx, ONNX_FLOAT, along, shares));
        sum = sum ? OP("Add", sum, term) : term;
        indices += axis.to;
        shares += axis.to;
    }
    return sum ? sum : "";
}

static const char *write_resize(writer *w, const node *n)
{
    shape axes = numbers(n, "axes");
    for (int mode = 0; axes.rank > 0 && mode < MODES; mode++) {
        const char *plain = write_plain_resize(w, n, mode);
        if (plain)
            return plain;
    }
    int rank = w->forms[n->output].rank;
    int taps = text_is(n, "filter", "nearest") ? 1 : text_is(n, "filter", "linear") ? 2 : MOST_TAPS;
    const char *x = use_at(w, n->inputs[0], rank);
    for (int i = axes.rank - 1; i >= 0; i--)
        x = gather_taps(w, x, axis_of(w, n, axes.dims[i]), (int)axes.dims[i] + added_axes(w, n),
                        rank, taps);
    return x;
}

// Grid samples ------------------------------------------------------------------------------------

static const char *check_grid_sample(const graph *g, const node *n)
{
    return shape_of(g, n->inputs[0]).rank == 4 && text_is(n, "filter", "linear") &&
                   !text_is(n, "border", "reflect")
               ? NULL
               : "only a linear sample of a plane, not reflected about a pixel, comes out alike";
}

static const char *write_grid_sample(writer *w, const node *n)
{
    shape image = shape_of(w->g, n->inputs[0]);
    float scale[2], shift[2];  // From pixels to the range -1 to 1.
    for (int i = 0; i < 2; i++) {
        scale[i] = 2 / (float)image.dims[3 - i];
        shift[i] = scale[i] / 2 - 1;
    }
    const char *x = use_at(w, n->inputs[0], 4), *grid = use_at(w, n->inputs[1], 4);
    grid = OP("Mul", grid, onnx_constant(&w->onnx, ONNX_FLOAT, SHAPE(2), scale));
    grid = OP("Add", grid, onnx_constant(&w->onnx, ONNX_FLOAT, SHAPE(2), shift));
    onnx_set_text(&w->onnx, "padding_mode",
                  text_is(n, "border", "constant") ? "zeros"
                  : text_is(n, "border", "edge")   ? "border"
                                                   : "reflection");
    return OP("GridSample", x, grid);
}

const op_entry image_ops[] = {
    {"pool", write_pool, NULL, check_pool},
    {"resize", write_resize, .keeps_axes = true},
    {"grid_sample", write_grid_sample, NULL, check_grid_sample},
    {0},
};
