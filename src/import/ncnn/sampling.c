// Layers that read an image between its pixels.
#include "import/images.h"
#include "import/ncnn/layer.h"

#include <math.h>

// Interp ------------------------------------------------------------------------------------------

static void load_interp(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 0, 0, 1, 3);
}

// The size along an axis, and the factor that it stems from, or zero if it was given outright.
typedef struct target {
    int64_t size;
    float factor;
} target;

static target scaled_target(const ncnn_layer *layer, int64_t input, int factor_id)
{
    float factor = param_float(layer, factor_id, 1);
    int64_t size = (int64_t)fminf(fmaxf((float)input * factor, 0), (float)INT32_MAX);
    return (target){size, param_flag(layer, factor_id + 2) ? 0 : factor};
}

// Height, then width.
static void choose_targets(ncnn_call *call, int64_t height, int64_t width, target out[2])
{
    const ncnn_layer *layer = call->layer;
    int64_t sizes[NCNN_MAX_RESULTS];
    int count = pum_ncnn_evaluate(call, param_text(layer, 9), sizes);
    if (count > 0) {
        out[0] = (target){count > 1 ? sizes[1] : height};
        out[1] = (target){sizes[0]};
    } else if (param_flag(layer, 5)) {
        pum_shape reference = pum_build_shape(call->b, pum_ncnn_input(call, 1));
        out[0] = (target){pum_ncnn_extent(&reference, 'h')};
        out[1] = (target){pum_ncnn_extent(&reference, 'w')};
    } else if (param_flag(layer, 3) && param_flag(layer, 4)) {
        out[0] = (target){param_int(layer, 3, 0)};
        out[1] = (target){param_int(layer, 4, 0)};
    } else {
        out[0] = scaled_target(layer, height, 1);
        out[1] = scaled_target(layer, width, 2);
    }
}

static void resize_axis(pum_resize_attrs *resize, int axis, target to, bool align_corners)
{
    int64_t from = resize->shape.dims[axis];
    resize->axes |= 1u << axis;
    resize->shape.dims[axis] = to.size;
    float scale = to.factor != 0 ? 1 / to.factor : (float)from / (float)to.size;
    if (resize->filter == PUM_FILTER_NEAREST) {
        resize->scale[axis] = scale;
    } else if (align_corners || (resize->filter == PUM_FILTER_LINEAR && to.size == from)) {
        resize->scale[axis] = to.size > 1 ? (float)(from - 1) / (float)(to.size - 1) : 0;
    } else {
        resize->scale[axis] = scale;
        resize->offset[axis] = (scale - 1) / 2;
    }
}

// A vector is an image of one pixel, and a matrix has rows that are resized one by one.
static pum_id emit_interp(ncnn_call *call)
{
    static const pum_filter filters[] = {PUM_FILTER_NEAREST, PUM_FILTER_LINEAR, PUM_FILTER_CUBIC};
    pum_builder *b = call->b;
    int rank = call->shape.rank;
    pum_shape shape = rank == 1 ? PUM_SHAPE(call->shape.dims[0], 1, 1) : call->shape;
    target targets[2];
    choose_targets(call, pum_ncnn_extent(&shape, 'h'), pum_ncnn_extent(&shape, 'w'), targets);
    if (rank > 3)
        pum_ncnn_has_rank(call, 3);
    if (targets[1].size < 1 || (rank != 2 && targets[0].size < 1))
        return pum_build_fail(b, PUM_BAD_INPUT, "it would resize %s to %" PRId64 "x%" PRId64,
                              pum_shape_format(&call->shape).text, targets[0].size,
                              targets[1].size);

    pum_resize_attrs resize = {filters[param_size(call->layer, 0) - 1], .shape = shape};
    if (rank != 2)
        resize_axis(&resize, 1, targets[0], param_flag(call->layer, 6));
    resize_axis(&resize, rank == 2 ? 1 : 2, targets[1], param_flag(call->layer, 6));
    if (rank == 1 || pum_shape_equal(&resize.shape, &shape))
        return pum_build_broadcast(b, pum_build_reshape(b, call->x, shape), resize.shape);
    return pum_build_node(b, PUM_OP_RESIZE, &call->x, 1, &(pum_attrs){.resize = resize});
}

// Grids -------------------------------------------------------------------------------------------

// Neither the image nor the grid, which is [out..., coordinates], has a batch axis yet.
static pum_id sample(pum_builder *b, pum_id image, pum_id grid, pum_grid_sample_attrs attrs)
{
    pum_id operands[2];
    operands[0] = pum_spell_unsqueeze(b, image, 0);
    operands[1] = pum_spell_unsqueeze(b, grid, 0);
    pum_id y =
        pum_build_node(b, PUM_OP_GRID_SAMPLE, operands, 2, &(pum_attrs){.grid_sample = attrs});
    return squeeze(b, y, 1);
}

static pum_id coordinates_last(pum_builder *b, pum_id grid)
{
    int rank = pum_build_shape(b, grid).rank, order[PUM_MAX_RANK] = {0};
    for (int axis = 0; axis < rank - 1; axis++)
        order[axis] = axis + 1;
    return pum_build_permute(b, grid, order);
}

static void load_grid_sample(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 0, 1, 1, 3);
    pum_ncnn_option(loader, 1, 1, 1, 3);
}

// The grid runs from -1 to 1: between the centres of the corner pixels, or between their far edges.
static pum_id emit_grid_sample(ncnn_call *call)
{
    static const pum_filter filters[] = {PUM_FILTER_LINEAR, PUM_FILTER_NEAREST, PUM_FILTER_CUBIC};
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    bool centres = param_flag(layer, 2);
    pum_border borders[] = {PUM_BORDER_CONSTANT, PUM_BORDER_EDGE,
                            centres ? PUM_BORDER_REFLECT : PUM_BORDER_MIRROR};
    if (call->shape.rank < 3)
        pum_ncnn_has_rank(call, 3);

    pum_shape image = pum_build_shape(b, pum_spell_unsqueeze(b, call->x, 0));
    pum_id grid = pum_ncnn_input(call, 1);
    grid = param_flag(layer, 3) ? coordinates_last(b, grid) : grid;
    return sample(b, call->x, pum_image_grid_in_pixels(b, grid, &image, centres),
                  (pum_grid_sample_attrs){filters[param_int(layer, 0, 1) - 1],
                                          borders[param_int(layer, 1, 1) - 1]});
}

// Each pixel's own x (for `axis` 2) or y (for 1) in its plane of a flow, with zero in the other.
static pum_id own_positions(pum_builder *b, int axis, int64_t size)
{
    pum_shape shape = PUM_SHAPE(2, 1, 1);
    shape.dims[axis] = size;
    pum_id table;
    float *positions = pum_build_table(b, PUM_FLOAT32, shape, &table);
    for (int64_t i = 0; positions && i < size; i++)
        positions[(2 - axis) * size + i] = (float)i;
    return table;
}

// RIFE's layer: each pixel is read from where the flow, (x, y) in pixels, points.
static pum_id emit_warp(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_id flow = pum_ncnn_input(call, 1);
    if (!pum_ncnn_has_rank(call, 3))
        return call->x;
    int64_t height = call->shape.dims[1], width = call->shape.dims[2];
    pum_shape given = pum_build_shape(b, flow);
    if (given.rank != 3 || given.dims[0] < 2 || given.dims[1] != height || given.dims[2] != width)
        return pum_build_fail(b, PUM_BAD_INPUT, "the flow is %s, but the image is %s",
                              pum_shape_format(&given).text, pum_shape_format(&call->shape).text);

    pum_id grid = pum_build_slice(b, flow, 0, 0, 2, 1);
    grid = add(b, grid, own_positions(b, 2, width));
    grid = add(b, grid, own_positions(b, 1, height));
    return sample(b, call->x, coordinates_last(b, grid),
                  (pum_grid_sample_attrs){PUM_FILTER_LINEAR, PUM_BORDER_EDGE});
}

static pum_shape expect_warp(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)layer;
    return PUM_SHAPE(input == 0 ? output->dims[0] : 2, 0, 0);
}

const ncnn_type pum_ncnn_sampling[] = {
    {"Interp", emit_interp, load_interp, NCNN_KEEPS_CHANNELS},
    {"GridSample", emit_grid_sample, load_grid_sample, NCNN_KEEPS_CHANNELS},
    {"rife.Warp", emit_warp, .expect = expect_warp},
    {0},
};
