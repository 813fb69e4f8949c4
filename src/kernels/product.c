#include "kernels/product.h"

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/space.h"
#include "kernels/view.h"

#define MOST_MATVEC_ROWS 4

static bool is_conv(const pum_product *p)
{
    return p->k->anchor->op == PUM_OP_CONV;
}

static const pum_shape *operand_shape(const pum_product *p, int input)
{
    return pum_shape_in(p->k, p->k->anchor->inputs[input]);
}

static const pum_shape *output_shape(const pum_product *p)
{
    return pum_shape_in(p->k, p->k->anchor->output);
}

// The axes of the output that the rows, and the batch, run over.
static pum_space row_space(const pum_product *p)
{
    const pum_shape *out = output_shape(p);
    return pum_space_of(p->k, p->k->anchor->output, is_conv(p) ? ~(1U << 1) : 1U << (out->rank - 2),
                        PUM_NO_AXIS);
}

static pum_space batch_space(const pum_product *p)
{
    const pum_shape *out = output_shape(p);
    return pum_space_of(p->k, p->k->anchor->output, is_conv(p) ? 0 : (1U << (out->rank - 2)) - 1,
                        PUM_NO_AXIS);
}

pum_product_extents pum_product_extents_of(const pum_product *p)
{
    pum_kernel *k = p->k;
    pum_space rows = row_space(p), batches = batch_space(p);
    if (is_conv(p))
        return (pum_product_extents){ir_int(p->size.batch), pum_space_count(&rows),
                                     ir_int(p->size.columns), ir_int(p->size.depth)};
    ir_val depth = pum_extent(k, k->anchor->inputs[0], operand_shape(p, 0)->rank - 1);
    return (pum_product_extents){pum_space_count(&batches), pum_space_count(&rows),
                                 pum_extent(k, k->anchor->output, output_shape(p)->rank - 1),
                                 ir_max(ir_div_up(depth, p->width), 1)};
}

static pum_point output_point(const pum_product *p, ir_val batch, ir_val row, ir_val column)
{
    pum_space rows = row_space(p), batches = batch_space(p);
    pum_point point = {0};
    pum_space_locate(&rows, row, &point);
    if (is_conv(p)) {
        point.at[1] = ir_mad(batch, p->size.columns, column);
    } else {
        pum_space_locate(&batches, batch, &point);
        point.at[output_shape(p)->rank - 1] = column;
    }
    return point;
}

static pum_point in_conv_weights(const pum_product *p, ir_val output_channel, ir_val depth)
{
    pum_space taps = pum_space_of(p->k, p->k->anchor->inputs[1], PUM_ALL_AXES << 2, PUM_NO_AXIS);
    pum_point point = {{output_channel, ir_mul(ir_mod(depth, p->channel_vectors), p->width)}};
    pum_space_locate(&taps, ir_div(depth, p->channel_vectors), &point);
    return point;
}

// An operand of a matrix product whose last two axes are `line` and the depth, or the reverse.
static pum_product_place in_matrix(const pum_product *p, int input, ir_val batch, ir_val line,
                                   ir_val depth, bool depth_last)
{
    const pum_shape *shape = operand_shape(p, input);
    pum_point in_output = output_point(p, batch, ir_int(0), ir_int(0));
    pum_strip strip = {
        .value = p->k->anchor->inputs[input],
        .point = pum_point_unbroadcast(in_output, output_shape(p), shape),
        .axis = shape->rank - (depth_last ? 1 : 2),
    };
    strip.point.at[shape->rank - (depth_last ? 2 : 1)] = line;
    strip.point.at[strip.axis] = ir_mul(depth, p->width);
    return (pum_product_place){strip, ir_bool(true)};
}

// The channels of the image at `point`, which is `channel` into its group. A group may end within a
// vector. The weights beyond it are zeros, but zero times a NaN or an infinity is not.
static pum_strip in_image(const pum_product *p, pum_point point, ir_val channel)
{
    int64_t channels = operand_shape(p, 1)->dims[1];
    pum_strip strip = {p->k->anchor->inputs[0], point, 1};
    if (p->size.batch > 1 && channels % p->width != 0 && p->size.operands != PUM_INT8)
        strip.length = ir_sub(channels, channel);
    return strip;
}

pum_product_place pum_product_a(const pum_product *p, ir_val batch, ir_val row, ir_val depth)
{
    if (!is_conv(p))
        return in_matrix(p, 0, batch, row, depth, true);

    pum_id image = p->k->anchor->inputs[0];
    pum_point tap = in_conv_weights(p, ir_int(0), depth);
    pum_point point = output_point(p, batch, row, ir_int(0));
    ir_val inside = ir_bool(true);
    point.at[1] = ir_mad(batch, operand_shape(p, 1)->dims[1], tap.at[1]);
    for (int axis = 2; axis < operand_shape(p, 0)->rank; axis++) {
        const pum_window *window = &p->k->anchor->attrs.conv.window[axis - 2];
        ir_val *at = &point.at[axis];
        *at = ir_mad(*at, window->stride, ir_mad(tap.at[axis], window->dilation, -window->before));
        inside = ir_and(inside, ir_below(*at, pum_extent(p->k, image, axis)));
    }
    return (pum_product_place){in_image(p, point, tap.at[1]), inside};
}

pum_product_place pum_product_b(const pum_product *p, ir_val batch, ir_val column, ir_val depth)
{
    if (!is_conv(p))
        return in_matrix(p, 1, batch, column, depth, p->k->anchor->attrs.transpose_b);
    pum_point point = in_conv_weights(p, ir_mad(batch, p->size.columns, column), depth);
    return (pum_product_place){{p->k->anchor->inputs[1], point, 1}, ir_bool(true)};
}

pum_product_run pum_product_output(const pum_product *p, ir_val batch, ir_val row, ir_val column)
{
    pum_product_extents all = pum_product_extents_of(p);
    return (pum_product_run){output_point(p, batch, ir_min(row, ir_sub(all.rows, 1)), column),
                             ir_and(ir_less(row, all.rows), ir_less(column, all.columns))};
}

// Convolutions by their pixels --------------------------------------------------------------------

static pum_point point_of(const pum_product *p, pum_pixel at, ir_val channel)
{
    pum_point point = {{at.image, channel, at.y}};
    point.at[output_shape(p)->rank - 1] = at.x;
    return point;
}

static ir_val lies_in(const pum_product *p, pum_id value, pum_point point)
{
    ir_val inside = ir_less(point.at[0], pum_extent(p->k, value, 0));
    for (int axis = 2; axis < output_shape(p)->rank; axis++)
        inside = ir_and(inside, ir_below(point.at[axis], pum_extent(p->k, value, axis)));
    return inside;
}

pum_product_run pum_product_output_pixel(const pum_product *p, ir_val batch, pum_pixel at,
                                         ir_val column)
{
    pum_point point = point_of(p, at, ir_mad(batch, p->size.columns, column));
    return (pum_product_run){
        point, ir_and(lies_in(p, p->k->anchor->output, point), ir_less(column, p->size.columns))};
}

pum_product_place pum_product_image(const pum_product *p, ir_val batch, pum_pixel at, ir_val depth)
{
    const pum_plane *plane = &p->size.plane;
    at.y = ir_sub(at.y, plane->down.before);
    at.x = ir_sub(at.x, plane->across.before);
    ir_val channel = ir_mul(depth, p->width);
    pum_point point = point_of(p, at, ir_mad(batch, operand_shape(p, 1)->dims[1], channel));
    pum_strip strip = in_image(p, point, channel);
    return (pum_product_place){strip, lies_in(p, strip.value, point)};
}

// Choosing the kernel -----------------------------------------------------------------------------

static pum_plane plane_of(const pum_product *p)
{
    const pum_shape *out = output_shape(p);
    const pum_window *windows = p->k->anchor->attrs.conv.window;
    if (!is_conv(p) || out->rank > 4)
        return (pum_plane){0};
    if (out->rank == 3)
        return (pum_plane){out->dims[0], 1, out->dims[2], {1, 1, 1}, windows[0]};
    return (pum_plane){out->dims[0], out->dims[2], out->dims[3], windows[0], windows[1]};
}

static pum_product describe(pum_kernel *k, pum_dtype operands)
{
    pum_product p = {.k = k, .width = pum_vector_elements(operands)};
    const pum_shape *a = operand_shape(&p, 0), *b = operand_shape(&p, 1), *out = output_shape(&p);
    int64_t channels = is_conv(&p) ? b->dims[1] : a->dims[a->rank - 1];
    int64_t taps = is_conv(&p) ? pum_shape_product(b, 2, b->rank) : 1;
    p.channel_vectors = pum_max(pum_div_up(channels, p.width), 1);
    p.size.batch = is_conv(&p) ? k->anchor->attrs.conv.groups : batch_space(&p).bound;
    p.size.rows = row_space(&p).bound;
    p.size.columns = is_conv(&p) ? out->dims[1] / p.size.batch : out->dims[out->rank - 1];
    p.size.depth = taps * p.channel_vectors;
    p.size.operands = operands;
    p.size.plane = plane_of(&p);
    for (int i = 0; i < 2; i++)
        p.size.computed[i] = pum_program_view_source(k->program, k->anchor->inputs[i],
                                                     &(int){PUM_NO_AXIS}) == PUM_NONE;
    return p;
}

void pum_write_product(pum_kernel *k)
{
    const pum_caps *caps = k->program->target.caps;
    bool integers = pum_is_integer_product(&k->program->graph, k->anchor);
    pum_product p = describe(k, PUM_FLOAT16);
    if (!integers && p.size.rows <= (k->tile ? 1 : MOST_MATVEC_ROWS)) {
        pum_write_matvec(&p);
        return;
    }
    if (integers || !k->program->target.fp16)
        p = describe(k, integers ? PUM_INT8 : PUM_FLOAT32);
    pum_tile_layout layout;
    bool forced = k->tile && pum_tile_lay_out(k->tile, caps, &p.size, &layout);
    pum_tile tile = forced ? *k->tile : pum_tile_choose(caps, &p.size);
    pum_write_tiled(&p, &tile);
}
