#include "import/images.h"

#include "import/formulas.h"
#include "import/spell.h"

#include <math.h>

pum_id pum_image_output_major(pum_builder *b, pum_id weights, int64_t groups)
{
    pum_shape shape = pum_build_shape(b, weights);
    if (shape.rank < 3 || groups < 1 || shape.dims[0] % groups != 0)
        return pum_build_fail(b, PUM_BAD_INPUT, "its weights cannot have the shape %s",
                              pum_shape_format(&shape).text);
    int64_t inputs = shape.dims[0] / groups, outputs = shape.dims[1];
    weights = pum_build_reshape(
        b, weights, PUM_SHAPE(groups, inputs, outputs, pum_shape_product(&shape, 2, shape.rank)));
    weights = pum_build_permute(b, weights, (int[PUM_MAX_RANK]){0, 2, 1, 3});
    shape.dims[0] = pum_build_shape(b, weights).dims[0] * outputs;
    shape.dims[1] = inputs;
    return pum_build_reshape(b, weights, shape);
}

pum_id pum_image_grid_in_pixels(pum_builder *b, pum_id grid, const pum_shape *image, bool centres)
{
    int64_t spatial = pum_max(image->rank - 2, 1);
    pum_id scale, shift;
    float *scales = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(spatial), &scale);
    float *shifts = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(spatial), &shift);
    for (int i = 0; scales && shifts && i < spatial; i++) {
        float size = (float)image->dims[spatial + 1 - i];
        shifts[i] = (size - 1) / 2;
        scales[i] = centres ? shifts[i] : size / 2;
    }
    return add(b, multiply(b, grid, scale), shift);
}

// Where the taps would read along one axis (0 for y, 1 for x), as [kh, kw, 2, rows, columns] with
// that axis alone extended. The pair is (y, x), and its other half is zero.
static pum_id tap_positions(pum_builder *b, const pum_window *window, int axis, int64_t steps)
{
    pum_shape shape = PUM_SHAPE(1, 1, 2, 1, 1);
    shape.dims[axis] = window->size;
    shape.dims[3 + axis] = steps;
    pum_id table;
    float *positions = pum_build_table(b, PUM_FLOAT32, shape, &table);
    for (int64_t tap = 0; positions && tap < window->size; tap++)
        for (int64_t i = 0; i < steps; i++)
            positions[(tap * 2 + axis) * steps + i] =
                (float)(i * window->stride + tap * window->dilation - window->before);
    return table;
}

pum_id pum_image_deformed_taps(pum_builder *b, pum_id x, pum_id offsets, const pum_window *window)
{
    pum_shape shape = pum_build_shape(b, x);
    int64_t batch = shape.dims[0], taps = window[0].size * window[1].size;
    int64_t h = window_steps(&window[0], shape.dims[2]);
    int64_t w = window_steps(&window[1], shape.dims[3]);
    pum_shape given = pum_build_shape(b, offsets), wanted = PUM_SHAPE(batch, 2 * taps, h, w);
    if (!pum_shape_equal(&given, &wanted))
        return pum_build_fail(b, PUM_BAD_INPUT, "its offsets are %s, but must be %s",
                              pum_shape_format(&given).text, pum_shape_format(&wanted).text);

    pum_id grid =
        pum_build_reshape(b, offsets, PUM_SHAPE(batch, window[0].size, window[1].size, 2, h, w));
    grid = add(b, grid, tap_positions(b, &window[0], 0, h));
    grid = add(b, grid, tap_positions(b, &window[1], 1, w));
    grid = pum_build_slice(b, grid, 3, 1, 2, -1);
    grid = pum_build_permute(b, grid, (int[PUM_MAX_RANK]){0, 1, 2, 4, 5, 3});
    grid = pum_build_reshape(b, grid, PUM_SHAPE(batch, taps * h, w, 2));
    pum_attrs bilinear = {.grid_sample = {PUM_FILTER_LINEAR, PUM_BORDER_CONSTANT}};
    pum_id samples = pum_build_node(b, PUM_OP_GRID_SAMPLE, (pum_id[]){x, grid}, 2, &bilinear);
    return pum_build_reshape(b, samples, PUM_SHAPE(batch, shape.dims[1], taps, h, w));
}

// A transposed convolution that sends each row to its own tap.
pum_id pum_image_from_columns(pum_builder *b, pum_id columns, int64_t count,
                              const pum_window *window, const pum_shape *sizes)
{
    pum_conv_attrs conv = {.groups = 1, .transposed = true};
    pum_shape shape = {2 + sizes->rank, {count}}, kernel = {shape.rank, {1}};
    int64_t taps = 1;
    for (int i = 0; i < sizes->rank; i++) {
        int64_t steps = shape.dims[2 + i] = window_steps(&window[i], sizes->dims[i]);
        int64_t full = (steps - 1) * window[i].stride + pum_window_span(&window[i]);
        conv.window[i] = window[i];
        conv.window[i].after = full - window[i].before - sizes->dims[i];
        kernel.dims[2 + i] = window[i].size;
        taps = pum_min(taps * window[i].size, PUM_MAX_ELEMENTS);
    }
    shape.dims[1] = kernel.dims[1] = taps;
    pum_id x = pum_build_reshape(b, columns, shape), weights;
    float *identity = pum_build_table(b, PUM_FLOAT32, kernel, &weights);
    for (int64_t tap = 0; identity && tap < taps; tap++)
        identity[tap * taps + tap] = 1;
    return pum_build_conv(b, x, weights, &conv);
}

pum_id pum_image_sample(pum_builder *b, pum_id x, pum_id grid, pum_grid_sample_attrs attrs,
                        bool centres)
{
    pum_shape image = pum_build_shape(b, x);
    grid = pum_image_grid_in_pixels(b, grid, &image, centres);
    if (attrs.filter == PUM_FILTER_NEAREST)
        grid = pum_build_unary(b, PUM_FN_ROUND_EVEN, grid);
    if (attrs.border == PUM_BORDER_REFLECT && !centres)
        attrs.border = PUM_BORDER_MIRROR;
    return pum_build_node(b, PUM_OP_GRID_SAMPLE, (pum_id[]){x, grid}, 2,
                          &(pum_attrs){.grid_sample = attrs});
}

pum_id pum_image_pool(pum_builder *b, pum_id x, pum_pool_attrs attrs, bool ceil_mode)
{
    // A mean may count the padding, but never the overhang.
    pum_shape image = pum_build_shape(b, x);
    pum_pad_attrs pad = {0};
    for (int i = 0; ceil_mode && i < pum_min(image.rank - 2, PUM_MAX_SPATIAL); i++) {
        pum_window *window = &attrs.window[i];
        int64_t beyond = window_overhang(window, image.dims[2 + i]);
        if (attrs.count_padding) {
            pad.before[2 + i] = window->before;
            pad.after[2 + i] = window->after;
            window->before = window->after = 0;
        }
        window->after += beyond;
    }
    attrs.count_padding = attrs.count_padding && !ceil_mode;
    x = pum_build_pad(b, x, &pad);
    return pum_build_pool(b, x, &attrs);
}

// What the taps along spatial axis `i` add to a position in a plane, as [sizes..., steps...]. A tap
// in the padding repeats the nearest one inside.
static pum_id tap_offsets(pum_builder *b, const pum_shape *image, const pum_window *window, int i,
                          int64_t steps)
{
    int rank = image->rank - 2;
    int64_t input = image->dims[2 + i];
    int64_t stride = pum_shape_product(image, 3 + i, image->rank);
    pum_shape shape = {2 * rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == i ? window->size : axis == rank + i ? steps : 1;
    pum_id table;
    int32_t *offsets = pum_build_table(b, PUM_INT32, shape, &table);
    for (int64_t step = 0; offsets && step < steps; step++) {
        int64_t start = step * window->stride - window->before;
        int64_t first = pum_div_up(pum_max(-start, 0), window->dilation);
        int64_t last = (input - 1 - start) / window->dilation;
        for (int64_t tap = 0; tap < window->size; tap++) {
            int64_t position = start + pum_clamp(tap, first, last) * window->dilation;
            offsets[tap * steps + step] = (int32_t)(pum_clamp(position, 0, input - 1) * stride);
        }
    }
    return table;
}

pum_id pum_image_find_maxima(pum_builder *b, pum_id x, const pum_window *window, pum_shape result)
{
    pum_shape image = pum_build_shape(b, x);
    int rank = image.rank - 2;
    pum_id positions = tap_offsets(b, &image, &window[0], 0, result.dims[2]);
    for (int i = 1; i < rank; i++)
        positions = add(b, positions, tap_offsets(b, &image, &window[i], i, result.dims[2 + i]));

    pum_axes tap_axes = axes_from(1, 1 + rank);
    x = pum_spell_matrix(b, x, 2);
    pum_id taps = pum_spell_gather(b, x, positions, 1);
    pum_id highest = pum_build_reduce(b, taps, PUM_REDUCE_MAX, tap_axes);
    pum_id is_lower = pum_build_binary(b, PUM_FN_LESS, taps, highest);
    pum_id found = pum_spell_where(b, pum_spell_not(b, is_lower), positions, INT32_MAX);
    return pum_build_reshape(b, pum_build_reduce(b, found, PUM_REDUCE_MIN, tap_axes), result);
}

static double filter_weight(const pum_resampling *how, double distance)
{
    double a = how->cubic_a, d = fabs(distance);
    if (how->filter == PUM_FILTER_LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

pum_id pum_image_resample(pum_builder *b, pum_id x, int axis, int64_t extent,
                          const pum_resampling *how)
{
    int64_t reach =
        (int64_t)fmin(ceil((how->filter == PUM_FILTER_CUBIC ? 2 : 1) / how->narrowing), INT32_MAX);
    int64_t taps = 2 * reach, last = pum_build_shape(b, x).dims[axis] - 1;
    pum_id pixel_table, weight_table;
    int32_t *pixels = pum_build_table(b, PUM_INT32, PUM_SHAPE(extent, taps), &pixel_table);
    float *weights = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(extent, taps), &weight_table);
    for (int64_t o = 0; pixels && weights && o < extent; o++, pixels += taps, weights += taps) {
        double position = position_on(&how->line, o), sum = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            double pixel = floor(position) + (double)(tap + 1 - reach);
            pixels[tap] = (int32_t)fmin(fmax(pixel, 0), (double)last);
            if (!how->exclude_outside || pixels[tap] == pixel)
                weights[tap] = (float)filter_weight(how, (pixel - position) * how->narrowing);
            sum += weights[tap];
        }
        for (int64_t tap = 0; tap < taps && sum != 0; tap++)
            weights[tap] = (float)(weights[tap] / sum);
    }

    for (int inner = pum_build_shape(b, x).rank - 1; inner > axis; inner--)
        weight_table = pum_spell_unsqueeze(b, weight_table, 2);
    x = multiply(b, pum_spell_gather(b, x, pixel_table, axis), weight_table);
    return pum_spell_squeeze(b, pum_build_reduce(b, x, PUM_REDUCE_SUM, 2U << axis), 2U << axis);
}
