// Resizing and grid sampling. Both turn a position along each axis into a few weighted taps, and
// sum over all their combinations; they differ in where positions come from and in the border.

#include "kernels/sample.h"

#include <math.h>

typedef struct taps {
    int axis, count;
    ir_val index[4], weight[4];
} taps;

// Keys' kernel within distance 1 of the centre, and from there to 2.
static ir_val cubic_near(ir_val distance)
{
    return ir_fma(ir_fma(distance, 1.25, -2.25), ir_mul(distance, distance), 1.0);
}

static ir_val cubic_far(ir_val distance)
{
    ir_val inner = ir_fma(distance, -0.75, 3.75);
    return ir_fma(ir_fma(inner, distance, -6.0), distance, 3.0);
}

// The taps for a position of `whole` plus `fraction`, before the border has its say.
static taps taps_around(int axis, pum_filter filter, ir_val whole, ir_val fraction)
{
    ir_val rest = ir_sub(1.0, fraction);
    if (filter == PUM_FILTER_NEAREST)
        return (taps){axis, 1, {whole}, {ir_float(1)}};
    if (filter == PUM_FILTER_LINEAR)
        return (taps){axis, 2, {whole, ir_add(whole, 1)}, {rest, fraction}};
    return (taps){
        axis,
        4,
        {ir_sub(whole, 1), whole, ir_add(whole, 1), ir_add(whole, 2)},
        {cubic_far(ir_add(fraction, 1.0)), cubic_near(fraction), cubic_near(rest),
         cubic_far(ir_add(rest, 1.0))},
    };
}

static taps taps_at(int axis, pum_filter filter, ir_val position)
{
    const double far_outside = 1e9;  // Keeps the conversion to an integer defined.
    ir_val whole = ir_floor(position);
    return taps_around(axis, filter, ir_to_int(ir_clamp(whole, -far_outside, far_outside)),
                       ir_sub(position, whole));
}

static ir_val interpolate(pum_kernel *k, pum_id image, pum_point point, const taps *axes, int count)
{
    if (count <= 0)
        return pum_load(k, image, point);
    ir_val sum = ir_float(0);
    for (int i = 0; i < axes->count; i++) {
        point.at[axes->axis] = axes->index[i];
        sum = ir_fma(interpolate(k, image, point, axes + 1, count - 1), axes->weight[i], sum);
    }
    return sum;
}

// Where integers give the same position as floats, they let neighbouring lanes share their loads.
static taps resize_taps(const pum_resize_attrs *resize, int axis, ir_val output)
{
    const float most = 1024;
    float scale = resize->scale[axis], offset = resize->offset[axis];
    int exponent;
    if (scale == floorf(scale) && fabsf(scale) <= most && fabsf(offset) <= most)
        return taps_around(axis, resize->filter, ir_mad(output, (int)scale, (int)floorf(offset)),
                           ir_float(offset - floorf(offset)));
    if (resize->filter == PUM_FILTER_NEAREST && offset == 0 && frexpf(scale, &exponent) == 0.5F &&
        scale < 1 && scale >= 1 / most)
        return taps_around(axis, resize->filter, ir_div(output, (int)(1 / scale)), ir_float(0));
    return taps_at(axis, resize->filter, ir_add(ir_mul(ir_to_float(output), scale), offset));
}

ir_val pum_sample_resize(pum_kernel *k, const pum_node *node, pum_point point)
{
    const pum_shape *in = pum_shape_in(k, node->inputs[0]);
    taps axes[PUM_MAX_SPATIAL];
    int count = 0;
    for (int axis = 0; axis < in->rank; axis++) {
        if (!pum_axes_has(node->attrs.resize.axes, axis))
            continue;
        taps *own = &axes[count++];
        *own = resize_taps(&node->attrs.resize, axis, point.at[axis]);
        for (int i = 0; i < own->count; i++)
            own->index[i] =
                ir_clamp(own->index[i], 0, ir_sub(pum_extent(k, node->inputs[0], axis), 1));
    }
    return interpolate(k, node->inputs[0], point, axes, count);
}

static ir_val move_inside(ir_val position, ir_val size, pum_border border)
{
    ir_val last = ir_to_float(ir_sub(size, 1));
    if (border != PUM_BORDER_EDGE) {
        double margin = border == PUM_BORDER_MIRROR ? 0.5 : 0;
        ir_val span = ir_max(ir_add(last, 2 * margin), 1.0), period = ir_mul(span, 2.0);
        ir_val from_edge = ir_abs(ir_add(position, margin));
        ir_val within = ir_fma(ir_floor(ir_div(from_edge, period)), ir_neg(period), from_edge);
        position = ir_sub(ir_sub(span, margin), ir_abs(ir_sub(within, span)));
    }
    return ir_clamp(position, 0.0, last);
}

static taps grid_taps(const pum_grid_sample_attrs *sample, int axis, ir_val size, ir_val position)
{
    bool zeros = sample->border == PUM_BORDER_CONSTANT, cubic = sample->filter == PUM_FILTER_CUBIC;
    if (!zeros && !cubic)
        position = move_inside(position, size, sample->border);
    if (sample->filter == PUM_FILTER_NEAREST)
        position = ir_add(position, 0.5);

    taps own = taps_at(axis, sample->filter, position);
    for (int i = 0; i < own.count; i++) {
        if (zeros)
            own.weight[i] = ir_select(ir_below(own.index[i], size), own.weight[i], 0.0);
        else if (cubic)
            own.index[i] = ir_to_int(move_inside(ir_to_float(own.index[i]), size, sample->border));
        own.index[i] = ir_clamp(own.index[i], 0, ir_sub(size, 1));
    }
    return own;
}

ir_val pum_sample_grid(pum_kernel *k, const pum_node *node, pum_point point)
{
    const pum_shape *in = pum_shape_in(k, node->inputs[0]);
    int spatial = in->rank - 2;
    pum_point in_grid = {{point.at[0]}};
    for (int i = 0; i < spatial; i++)
        in_grid.at[1 + i] = point.at[2 + i];

    taps axes[PUM_MAX_SPATIAL];
    for (int i = 0; i < spatial; i++) {
        in_grid.at[1 + spatial] = ir_int(spatial - 1 - i);
        axes[i] = grid_taps(&node->attrs.grid_sample, 2 + i, pum_extent(k, node->inputs[0], 2 + i),
                            pum_load(k, node->inputs[1], in_grid));
    }
    return interpolate(k, node->inputs[0], point, axes, spatial);
}
