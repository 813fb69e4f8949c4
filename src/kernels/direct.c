// Depthwise convolutions, and others whose groups are too small for a matrix product.
//
// A thread computes a run of channels for a few neighbouring pixels of a row. It goes over the rows
// of the window; within one, the pixels share the weights and most of their inputs.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/memory.h"
#include "kernels/space.h"

#define MOST_PIXELS 4
#define MOST_UNROLLED_TAPS 25

typedef struct direct {
    pum_kernel *k;
    const pum_conv_attrs *attrs;
    const pum_shape *in, *weights;
    pum_point output;  // Of the first pixel and lane.
    int pixels;
    pum_dtype dtype;  // Of the sums.
    ir_var sums[MOST_PIXELS][PUM_LANES];
} direct;

static void accumulate(ir_var sum, ir_val x, ir_val weight)
{
    ir_set(sum, x.type == IR_INT ? ir_mad(x, weight, ir_get(sum)) : ir_fma(x, weight, ir_get(sum)));
}

// A term is an input channel of the group and a tap, numbered as in the weights.
static void add_term(const direct *d, ir_val term)
{
    pum_kernel *k = d->k;
    int last = d->in->rank - 1;
    pum_point in_weights = {0}, in_image = d->output;
    pum_space terms = pum_space_of(k, k->anchor->inputs[1], PUM_ALL_AXES << 1, PUM_NO_AXIS);
    pum_space_locate(&terms, term, &in_weights);

    for (int pixel = 0; pixel < d->pixels; pixel++) {
        pum_point output = pum_point_lane(d->output, last, pixel);
        ir_val inside = ir_bool(true);
        for (int axis = 2; axis <= last; axis++) {
            const pum_window *window = &d->attrs->window[axis - 2];
            ir_val reach = ir_mad(in_weights.at[axis], window->dilation, -window->before);
            in_image.at[axis] = ir_mad(output.at[axis], window->stride, reach);
            inside = ir_and(inside,
                            ir_below(in_image.at[axis], pum_extent(k, k->anchor->inputs[0], axis)));
        }
        for (int lane = 0; lane < PUM_LANES; lane++) {
            in_weights.at[0] = ir_add(output.at[1], lane);
            ir_val group = ir_div(in_weights.at[0], d->weights->dims[0] / d->attrs->groups);
            in_image.at[1] = ir_mad(group, d->weights->dims[1], in_weights.at[1]);
            ir_val x = pum_load_as(k, d->dtype, inside, k->anchor->inputs[0], in_image);
            ir_val weight =
                pum_load_as(k, d->dtype, ir_bool(true), k->anchor->inputs[1], in_weights);
            accumulate(d->sums[pixel][lane], x, weight);
        }
    }
}

static void add_terms(const direct *d)
{
    int64_t total = 1, unrolled = 1;
    for (int axis = d->weights->rank - 1; axis >= 1; axis--) {
        total *= d->weights->dims[axis];
        unrolled = total * d->pixels <= pum_unrolling(d->k, MOST_UNROLLED_TAPS) && total > 0
                       ? total
                       : unrolled;
    }
    ir_for (d->k->ir, outer, total / unrolled)
        for (int64_t inner = 0; inner < unrolled; inner++)
            add_term(d, ir_mad(outer, unrolled, inner));
}

// More pixels save loads, but only a large output has the threads to spare.
static int choose_pixels(const pum_kernel *k, int64_t runs, int64_t width)
{
    int pixels = 1;
    while (pixels < pum_unrolling(k, MOST_PIXELS) && pixels * 2 <= width &&
           runs / pixels >= (int64_t)k->program->target.caps->cores * 1024)
        pixels *= 2;
    return pixels;
}

void pum_write_direct_conv(pum_kernel *k)
{
    const pum_shape *out = pum_shape_in(k, k->anchor->output);
    int last = out->rank - 1;
    pum_space space = pum_result_space(k);
    direct d = {
        .k = k,
        .attrs = &k->anchor->attrs.conv,
        .in = pum_shape_in(k, k->anchor->inputs[0]),
        .weights = pum_shape_in(k, k->anchor->inputs[1]),
        .dtype = pum_node_output(&k->program->graph, k->anchor)->dtype,
        .pixels = choose_pixels(k, space.bound, out->dims[last]),
    };
    pum_space_widen(&space, last, d.pixels);
    pum_kernel_name(k, "depthwise x%d", d.pixels);

    ir_val index;
    ir_if (k->ir, pum_launch_space(&space, &index)) {
        pum_space_locate(&space, index, &d.output);
        for (int pixel = 0; pixel < d.pixels; pixel++)
            for (int lane = 0; lane < PUM_LANES; lane++)
                d.sums[pixel][lane] = ir_local(k->ir, pum_zero_of(d.dtype));
        add_terms(&d);

        for (int pixel = 0; pixel < d.pixels; pixel++) {
            pum_point point = pum_point_lane(d.output, last, pixel);
            ir_val values[PUM_LANES];
            for (int lane = 0; lane < PUM_LANES; lane++)
                values[lane] = ir_get(d.sums[pixel][lane]);
            ir_if (k->ir, ir_less(point.at[last], pum_extent(k, k->anchor->output, last)))
                pum_store(k, point, values);
        }
    }
}
