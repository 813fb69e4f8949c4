// Shapes of the ops that work on images. The bounds here let kernels compute every position along
// an axis, those in the padding included, in 32-bit integers.
#include "graph/infer.h"

#include <math.h>
#include <stdlib.h>

#define MAX_POSITION ((int64_t)1 << 30)

// The axes before the spatial ones: batch and channels.
#define LEADING 2

static pum_status check_image(const pum_inference *check, int min_spatial)
{
    return pum_check_rank(check, 0, LEADING + min_spatial, LEADING + PUM_MAX_SPATIAL, "the input");
}

static pum_status check_window(const pum_inference *check, const pum_window *window,
                               int64_t min_padding)
{
    PUM_TRY(pum_check_range(check, window->size, 1, MAX_POSITION, "the size of a window"));
    PUM_TRY(pum_check_range(check, window->stride, 1, MAX_POSITION, "a stride"));
    PUM_TRY(pum_check_range(check, window->dilation, 1, MAX_POSITION, "a dilation"));
    PUM_TRY(pum_check_range(check, window->before, min_padding, MAX_POSITION, "padding"));
    return pum_check_range(check, window->after, min_padding, MAX_POSITION, "padding");
}

// These three replace the input's extent along `axis` by that of the result.

static pum_status slide_window(pum_inference *check, int axis, const pum_window *window)
{
    PUM_TRY(check_window(check, window, 0));
    pum_dim *extent = &check->shape.dims[axis];
    int64_t padded = window->before + *extent + window->after;
    PUM_TRY(pum_check_range(check, padded, 0, MAX_POSITION, "the extent of a padded axis"));
    if (pum_window_span(window) > padded)
        return pum_misfit(check,
                          "the window spans %" PRId64 " elements, but the input has only %" PRId64
                          " with its padding; use a larger input",
                          pum_window_span(window), padded);
    *extent = (padded - pum_window_span(window)) / window->stride + 1;
    return PUM_OK;
}

static pum_status spread_window(pum_inference *check, int axis, const pum_window *window)
{
    PUM_TRY(check_window(check, window, -MAX_POSITION));
    pum_dim *extent = &check->shape.dims[axis];
    PUM_TRY(pum_check_range(check, *extent, 1, MAX_POSITION, "the extent of the input"));
    int64_t full = (*extent - 1) * window->stride + pum_window_span(window);
    PUM_TRY(pum_check_range(check, full + llabs(window->before) + llabs(window->after), 1,
                            MAX_POSITION, "the extent of a padded axis"));
    *extent = full - window->before - window->after;
    if (*extent < 1)
        return pum_misfit(check,
                          "cropping %" PRId64 " of %" PRId64
                          " elements leaves nothing; use a larger input",
                          window->before + window->after, full);
    return PUM_OK;
}

static pum_status adapt_window(pum_inference *check, int axis, const pum_window *window)
{
    pum_dim *extent = &check->shape.dims[axis];
    PUM_TRY(pum_check_range(check, *extent, 1, MAX_POSITION, "the extent of the input"));
    PUM_TRY(pum_check_range(check, window->size, 1, MAX_POSITION / *extent,
                            "the extent of the result"));
    *extent = window->size;
    return PUM_OK;
}

static pum_status check_channels(const pum_inference *check)
{
    int64_t groups = check->attrs->conv.groups;
    pum_dim channels = pum_operand_shape(check, 0)->dims[1];
    const pum_shape *weights = pum_operand_shape(check, 1);
    PUM_TRY(pum_check_range(check, groups, 1, MAX_POSITION, "the number of groups"));
    if (weights->dims[1] * groups != channels)
        return pum_misfit(check, "weights have %" PRId64 " input channels, input has %" PRId64,
                          weights->dims[1] * groups, channels);
    if (weights->dims[0] % groups != 0)
        return pum_misfit(check, "%" PRId64 " output channels do not split into %" PRId64 " groups",
                          weights->dims[0], groups);
    return PUM_OK;
}

pum_status pum_infer_conv(pum_inference *check)
{
    const pum_conv_attrs *conv = &check->attrs->conv;
    const pum_shape *weights = pum_operand_shape(check, 1);
    int rank = check->shape.rank;
    PUM_TRY(pum_infer_product_dtype(check, "the input", "the weights"));
    PUM_TRY(check_image(check, 1));
    PUM_TRY(pum_check_rank(check, 1, rank, rank, "the weights"));
    PUM_TRY(check_channels(check));

    check->shape.dims[1] = weights->dims[0];
    for (int axis = LEADING; axis < rank; axis++) {
        const pum_window *window = &conv->window[axis - LEADING];
        if (window->size != weights->dims[axis])
            return pum_misfit(check,
                              "the window has %" PRId64 " taps, weights of shape %s have %" PRId64,
                              window->size, PUM_SHAPE_TEXT(weights), weights->dims[axis]);
        PUM_TRY((conv->transposed ? spread_window : slide_window)(check, axis, window));
    }
    return PUM_OK;
}

pum_status pum_infer_pool(pum_inference *check)
{
    const pum_pool_attrs *pool = &check->attrs->pool;
    if (check->dtype != PUM_INT8)
        PUM_TRY(pum_check_dtype(check, 0, PUM_FLOATS, "the input"));
    check->dtype = PUM_FLOAT32;
    PUM_TRY(check_image(check, 1));
    if (pool->kind != PUM_REDUCE_MAX && pool->kind != PUM_REDUCE_MEAN)
        return pum_misfit(check, "pooling takes the maximum or the mean");

    int64_t taps = 1;
    for (int axis = LEADING; axis < check->shape.rank; axis++) {
        const pum_window *window = &pool->window[axis - LEADING];
        PUM_TRY((pool->adaptive ? adapt_window : slide_window)(check, axis, window));
        taps *= window->size;
        PUM_TRY(pum_check_range(check, taps, 1, MAX_POSITION, "the volume of a window"));
    }
    return PUM_OK;
}

static pum_status check_resized_axis(const pum_inference *check, int axis)
{
    const pum_resize_attrs *resize = &check->attrs->resize;
    pum_dim to = resize->shape.dims[axis];
    if (check->shape.dims[axis] == 0 && to > 0)
        return pum_misfit(check, "cannot resize axis %d, which is empty", axis);
    double reach = fabs((double)to * resize->scale[axis]) + fabsf(resize->offset[axis]);
    if (isnan(reach) || reach > (double)MAX_POSITION)
        return pum_misfit(check, "scale %g and offset %g are out of range", resize->scale[axis],
                          resize->offset[axis]);
    return PUM_OK;
}

pum_status pum_infer_resize(pum_inference *check)
{
    const pum_resize_attrs *resize = &check->attrs->resize;
    PUM_TRY(pum_check_dtype(check, 0, PUM_FLOATS, "the input"));
    PUM_TRY(pum_check_range(check, resize->filter, 0, PUM_FILTER_CUBIC, "the kind of filter"));
    PUM_TRY(pum_check_axes(check, resize->axes));
    PUM_TRY(pum_check_tensor(check->dtype, &resize->shape, check->error));
    PUM_TRY(pum_check_rank(check, 0, resize->shape.rank, resize->shape.rank, "the input"));

    int resized = 0;
    for (int axis = 0; axis < check->shape.rank; axis++) {
        if (pum_axes_has(resize->axes, axis)) {
            PUM_TRY(check_resized_axis(check, axis));
            resized++;
        } else if (resize->shape.dims[axis] != check->shape.dims[axis]) {
            return pum_misfit(check, "%s and %s differ along axis %d, which is not resized",
                              PUM_SHAPE_TEXT(&check->shape), PUM_SHAPE_TEXT(&resize->shape), axis);
        }
    }
    check->shape = resize->shape;
    return pum_check_range(check, resized, 0, PUM_MAX_SPATIAL, "the number of resized axes");
}

pum_status pum_infer_grid_sample(pum_inference *check)
{
    const pum_grid_sample_attrs *sample = &check->attrs->grid_sample;
    const pum_shape *x = pum_operand_shape(check, 0);
    const pum_shape *grid = pum_operand_shape(check, 1);
    PUM_TRY(pum_check_dtype(check, 0, PUM_FLOATS, "the input"));
    PUM_TRY(check_image(check, 2));
    PUM_TRY(pum_check_dtype(check, 1, PUM_FLOATS, "the grid"));
    PUM_TRY(pum_check_rank(check, 1, x->rank, x->rank, "the grid"));
    PUM_TRY(pum_check_range(check, sample->filter, 0, PUM_FILTER_CUBIC, "the kind of filter"));
    PUM_TRY(pum_check_range(check, sample->border, 0, PUM_BORDER_MIRROR, "the kind of border"));
    if (grid->dims[0] != x->dims[0])
        return pum_misfit(check, "the grid is for %" PRId64 " images, the input has %" PRId64,
                          grid->dims[0], x->dims[0]);
    if (grid->dims[grid->rank - 1] != x->rank - LEADING)
        return pum_misfit(check, "the grid has %" PRId64 " coordinates, the input needs %d",
                          grid->dims[grid->rank - 1], x->rank - LEADING);

    for (int axis = LEADING; axis < x->rank; axis++) {
        PUM_TRY(pum_check_range(check, x->dims[axis], 1, MAX_POSITION, "the extent of the input"));
        check->shape.dims[axis] = grid->dims[axis - 1];
    }
    return PUM_OK;
}
