// Pools, resizing and Fourier transforms.
#include "base/numbers.h"
#include "import/vgf/tosa/op.h"

#include <inttypes.h>
#include <math.h>

// Pools -------------------------------------------------------------------------------------------

enum { KERNEL, STRIDE, PAD };

static bool read_windows(tosa_call *call, pum_window *out)
{
    tosa_numbers size = pum_tosa_numbers(call, call->attributes[KERNEL], 2, "the kernel");
    return pum_tosa_require_rank(call, 0, 4) &&
           pum_tosa_windows(call, size.at, call->attributes[PAD], call->attributes[STRIDE],
                            PUM_NONE, out);
}

// Floats hold int8 and int16 exactly.
static pum_id pool(pum_builder *b, pum_id x, const pum_pool_attrs *attrs)
{
    x = pum_spell_dtype(b, x) == PUM_INT8 ? x : pum_build_cast(b, x, PUM_FLOAT32);
    x = pum_tosa_channels_second(b, x);
    x = pum_build_node(b, PUM_OP_POOL, &x, 1, &(pum_attrs){.pool = *attrs});
    return pum_tosa_channels_last(b, x);
}

// Where NaNs are ignored, a window gives one only if it holds nothing else.
pum_id pum_tosa_max_pool(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_pool_attrs attrs = {PUM_REDUCE_MAX};
    if (!read_windows(call, attrs.window))
        return PUM_NONE;
    if (!pum_tosa_ignores_nans(call))
        return pool(b, call->in[0], &attrs);
    pum_id x = operand(call, 0), counts = is_number(b, x);
    x = pool(b, pum_spell_where(b, counts, x, -INFINITY), &attrs);
    return pum_spell_where(b, pum_spell_exceeds(b, pool(b, counts, &attrs), 0), x, NAN);
}

static int64_t taps_inside(const pum_window *window, int64_t step, int64_t extent)
{
    int64_t first = step * window->stride - window->before;
    return pum_max(pum_min(first + window->size, extent) - pum_max(first, 0), 1);
}

// Divides the sum of each window by its taps inside the image, through TOSA's reciprocal.
static pum_id divide_by_taps(tosa_call *call, pum_id sums, const pum_window *windows)
{
    pum_builder *b = call->b;
    pum_shape all = pum_build_shape(b, sums), shape = PUM_SHAPE(1, 1, 1);
    for (int i = 0; i < 2; i++)
        shape.dims[i] = windows[i].before + windows[i].after > 0 ? all.dims[1 + i] : 1;
    pum_id multipliers, counts;
    int32_t *multiplier = pum_build_table(b, PUM_INT32, shape, &multipliers);
    int32_t *count = pum_build_table(b, PUM_INT32, shape, &counts);
    for (int64_t i = 0; multiplier && count && i < pum_shape_count(&shape); i++) {
        int64_t taps = taps_inside(&windows[0], i / shape.dims[1], call->shape.dims[1]) *
                       taps_inside(&windows[1], i % shape.dims[1], call->shape.dims[2]);
        int bits = 0;
        while (INT64_C(1) << bits < taps)
            bits++;
        multiplier[i] = (int32_t)((((INT64_C(1) << 30) + 1) << bits) / taps);
        count[i] = 30 + bits;
    }
    return pum_tosa_scale(b, sums, multipliers, counts);
}

static bool covers_the_image(const tosa_call *call, const pum_window *windows)
{
    bool covers = true;
    for (int i = 0; i < 2; i++)
        covers &=
            windows[i].size == call->shape.dims[1 + i] && !windows[i].before && !windows[i].after;
    return covers;
}

pum_id pum_tosa_average_pool(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_pool_attrs attrs = {PUM_REDUCE_MEAN};
    if (!read_windows(call, attrs.window))
        return PUM_NONE;
    if (!is_whole(call->dtype))
        return pool(b, call->in[0], &attrs);
    int64_t zero = pum_tosa_zero_point(call, 1);
    pum_id sums = covers_the_image(call, attrs.window)
                      ? pum_build_reduce(b, subtract(b, operand(call, 0), whole(b, zero)),
                                         PUM_REDUCE_SUM, axes_from(1, 3))
                      : pum_tosa_sum_windows(call, attrs.window, zero);
    pum_id means = divide_by_taps(call, sums, attrs.window);
    return pum_tosa_saturate(call, add(b, means, operand(call, 2)));
}

// Resizing ----------------------------------------------------------------------------------------

enum { NEAREST = 1, BILINEAR };
#define MOST_UNIT 2048

// Output o lies at (o * step + offset) / unit.
typedef struct ruler {
    int axis;
    int64_t unit, step, offset;
    int64_t from, to;  // Extents.
} ruler;

static bool read_rulers(tosa_call *call, ruler *out)
{
    tosa_numbers scale = pum_tosa_numbers(call, call->in[1], 4, "the scale");
    tosa_numbers offset = pum_tosa_numbers(call, call->in[2], 2, "the offset");
    tosa_numbers border = pum_tosa_numbers(call, call->in[3], 2, "the border");
    pum_shape result = call->shape;
    for (ptrdiff_t i = 0; i < 2; i++) {
        ruler *r = &out[i];
        *r = (ruler){1 + (int)i, scale.at[2 * i], scale.at[2 * i + 1], offset.at[i],
                     result.dims[1 + i]};
        int64_t reach = (r->from - 1) * r->unit - r->offset + border.at[i];
        if (!pum_tosa_require(
                call, r->unit > 0 && r->unit <= MOST_UNIT && r->step > 0 && reach >= 0,
                "it cannot scale an axis of extent %" PRId64 " by %" PRId64 "/%" PRId64, r->from,
                r->unit, r->step))
            return false;
        result.dims[r->axis] = r->to = reach / r->step + 1;
    }
    return pum_tosa_require(call, pum_shape_is_valid(&result),
                            "the result, of shape %s, is too large",
                            pum_shape_format(&result).text);
}

// The input at or before output `o`, if that is first moved on by `lead` units.
static int64_t input_at(const ruler *r, int64_t o, int64_t lead)
{
    return pum_clamp(pum_div_down(o * r->step + r->offset + lead, r->unit), 0, r->from - 1);
}

// Where every input is merely repeated, that is a view, which a convolution reads in place.
static pum_id take_inputs(pum_builder *b, pum_id x, const ruler *r, int64_t lead)
{
    bool repeats = r->to % r->from == 0;
    for (int64_t o = 0; repeats && o < r->to; o++)
        repeats = input_at(r, o, lead) == o / (r->to / r->from);
    if (repeats)
        return pum_spell_repeat(b, x, r->axis, r->to / r->from, true);
    pum_id indices;
    int32_t *index = pum_build_table(b, PUM_INT32, PUM_SHAPE(r->to), &indices);
    for (int64_t o = 0; index && o < r->to; o++)
        index[o] = (int32_t)input_at(r, o, lead);
    return pum_spell_gather(b, x, indices, r->axis);
}

// The weight, in units, of the input before or after each output.
static pum_id weigh(pum_builder *b, const ruler *r, bool after)
{
    pum_id weights;
    pum_shape shape = r->axis == 1 ? PUM_SHAPE(r->to, 1, 1) : PUM_SHAPE(r->to, 1);
    int32_t *weight = pum_build_table(b, PUM_INT32, shape, &weights);
    for (int64_t o = 0; weight && o < r->to; o++) {
        int64_t position = o * r->step + r->offset;
        int64_t beyond = position - pum_div_down(position, r->unit) * r->unit;
        weight[o] = (int32_t)(after ? beyond : r->unit - beyond);
    }
    return weights;
}

// The result is not divided by the units.
static pum_id blend_integers(tosa_call *call, const ruler *rulers)
{
    pum_builder *b = call->b;
    tosa_sum sum = pum_tosa_start_sum(call);
    for (int right = 0; right < 2; right++) {
        pum_id column = whole(b, 0);
        for (int below = 0; below < 2; below++) {
            pum_id corner = take_inputs(b, call->in[0], &rulers[0], below * rulers[0].unit);
            corner = pum_spell_widen(b, take_inputs(b, corner, &rulers[1], right * rulers[1].unit));
            column = add(b, column, multiply(b, corner, weigh(b, &rulers[0], below)));
        }
        pum_tosa_add_product(b, &sum, column, weigh(b, &rulers[1], right));
    }
    return pum_tosa_end_sum(b, sum);
}

static pum_id blend_floats(tosa_call *call, const ruler *rulers)
{
    pum_resize_attrs resize = {PUM_FILTER_LINEAR, axes_from(1, 3), call->shape};
    for (const ruler *r = rulers; r < rulers + 2; r++) {
        resize.shape.dims[r->axis] = r->to;
        resize.scale[r->axis] = (float)r->step / (float)r->unit;
        resize.offset[r->axis] = (float)r->offset / (float)r->unit;
    }
    pum_id x = operand(call, 0);
    return pum_build_node(call->b, PUM_OP_RESIZE, &x, 1, &(pum_attrs){.resize = resize});
}

pum_id pum_tosa_resize(tosa_call *call)
{
    ruler rulers[2];
    int64_t mode = pum_tosa_number(call, call->attributes[0], "the mode");
    if (!pum_tosa_require_rank(call, 0, 4) ||
        !pum_tosa_require(call, pum_shape_count(&call->shape) > 0, "the image is empty") ||
        !read_rulers(call, rulers) ||
        !pum_tosa_require(call, mode == NEAREST || mode == BILINEAR, "there is no mode %" PRId64,
                          mode))
        return PUM_NONE;
    if (mode == BILINEAR)
        return (is_whole(call->dtype) ? blend_integers : blend_floats)(call, rulers);
    pum_id x = take_inputs(call->b, call->in[0], &rulers[0], rulers[0].unit / 2);
    return take_inputs(call->b, x, &rulers[1], rulers[1].unit / 2);
}

// Fourier transforms ------------------------------------------------------------------------------

typedef struct complex_pair {
    pum_id real, imaginary;
} complex_pair;

// The first columns of the matrix that transforms `size` numbers.
static complex_pair roots_of_unity(pum_builder *b, int64_t size, int64_t columns, bool inverse)
{
    const double turn = 6.283185307179586;
    complex_pair roots;
    float *real = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(size, columns), &roots.real);
    float *imaginary = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(size, columns), &roots.imaginary);
    for (int64_t i = 0; real && imaginary && i < size * columns; i++) {
        double angle = turn * (double)(i / columns * (i % columns) % size) / (double)size;
        real[i] = (float)cos(angle);
        imaginary[i] = (float)(inverse ? sin(angle) : -sin(angle));
    }
    return roots;
}

// x may lack an imaginary part.
static complex_pair multiply_matrices(pum_builder *b, complex_pair x, complex_pair y)
{
    complex_pair z;
    z.real = pum_build_matmul(b, x.real, y.real, false);
    z.imaginary = pum_build_matmul(b, x.real, y.imaginary, false);
    if (x.imaginary == PUM_NONE)
        return z;
    z.real = subtract(b, z.real, pum_build_matmul(b, x.imaginary, y.imaginary, false));
    z.imaginary = add(b, z.imaginary, pum_build_matmul(b, x.imaginary, y.real, false));
    return z;
}

// Of real numbers, only half the spectrum is given.
pum_id pum_tosa_fft(tosa_call *call)
{
    pum_builder *b = call->b;
    if (!pum_tosa_require_rank(call, 0, 3))
        return PUM_NONE;
    bool real = call->in_count == 1;
    bool inverse = !real && pum_tosa_number(call, call->attributes[0], "a flag");
    int64_t height = call->shape.dims[1], width = call->shape.dims[2];
    complex_pair x = {operand(call, 0), PUM_NONE};
    x.imaginary = real ? PUM_NONE : operand(call, 1);
    x = multiply_matrices(b, x, roots_of_unity(b, width, real ? width / 2 + 1 : width, inverse));
    x = multiply_matrices(b, roots_of_unity(b, height, height, inverse), x);
    call->second_result = x.imaginary;
    return x.real;
}
