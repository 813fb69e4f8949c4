// Work on images, [N, C, spatial...], that several formats have and that takes several primitives.
// The numbers of a window must be positive, or for padding not negative, and below 2^31.
#pragma once

#include "base/numbers.h"
#include "import/builder.h"

// Zero if the window does not fit.
static inline int64_t window_steps(const pum_window *window, int64_t input)
{
    int64_t slack = input + window->before + window->after - pum_window_span(window);
    return slack < 0 ? 0 : slack / window->stride + 1;
}

// How far a last window reaches beyond the padding if steps are rounded up, unless it would start
// there.
static inline int64_t window_overhang(const pum_window *window, int64_t input)
{
    int64_t slack = input + window->before + window->after - pum_window_span(window);
    if (slack <= -window->stride)
        return 0;
    int64_t last_start = (slack + window->stride - 1) / window->stride * window->stride;
    return last_start < input + window->before ? last_start - slack : 0;
}

// Half at each end. An odd pixel goes to the end or, if `lower`, to the start.
static inline void share_padding(pum_window *window, int64_t total, bool lower)
{
    window->before = lower ? total - total / 2 : total / 2;
    window->after = total - window->before;
}

// Pads so that the window takes a step for each stride of the input.
static inline void pad_to_same(pum_window *window, int64_t input, bool lower)
{
    int64_t covered = (input - 1) / window->stride * window->stride + pum_window_span(window);
    share_padding(window, pum_max(covered - input, 0), lower);
}

// Turns the weights of a transposed convolution from [C, O / groups, kernel...] into
// [O, C / groups, kernel...].
pum_id pum_image_output_major(pum_builder *b, pum_id weights, int64_t groups);

// A grid for PUM_OP_GRID_SAMPLE, from one that runs from -1 to 1 across `image`: between the
// centres of the corner pixels, or else between their far edges.
pum_id pum_image_grid_in_pixels(pum_builder *b, pum_id grid, const pum_shape *image, bool centres);

// What the taps of a deformable convolution over two axes read, as [N, C, taps, rows, columns].
// `offsets` is [N, 2 * taps, rows, columns], with y before x.
pum_id pum_image_deformed_taps(pum_builder *b, pum_id x, pum_id offsets, const pum_window *window);

// Adds `columns`, [count, taps, steps] in any shape, back up into images of `sizes`, which come out
// as [count, 1, sizes...].
pum_id pum_image_from_columns(pum_builder *b, pum_id columns, int64_t count,
                              const pum_window *window, const pum_shape *sizes);

// Samples x at such a grid as PyTorch does: the nearest filter rounds a half to even, and a border
// that reflects does so where the grid is -1 and 1.
pum_id pum_image_sample(pum_builder *b, pum_id x, pum_id grid, pum_grid_sample_attrs attrs,
                        bool centres);

// With `ceil_mode`, the windows get their overhang.
pum_id pum_image_pool(pum_builder *b, pum_id x, pum_pool_attrs attrs, bool ceil_mode);

// For a pool of x that has the shape `result`: the row-major position, within its plane, of the
// first maximum of each window.
pum_id pum_image_find_maxima(pum_builder *b, pum_id x, const pum_window *window, pum_shape result);

// Along a resized axis, output o lies at (o + lead) * numerator / denominator + shift.
typedef struct pum_line {
    float lead, numerator, denominator, shift;
} pum_line;

// In float32 and in this order, since that decides which pixel is the nearest in ONNX Runtime.
static inline float position_on(const pum_line *l, int64_t output)
{
    return ((float)output + l->lead) * l->numerator / l->denominator + l->shift;
}

typedef struct pum_resampling {
    pum_filter filter;  // Linear or cubic.
    float cubic_a;
    bool exclude_outside;  // Taps beyond the ends get no weight, and do not repeat the edge.
    double narrowing;      // Distances are scaled by it, so below 1 the filter widens.
    pum_line line;
} pum_resampling;

// Resizes an axis in ways that PUM_OP_RESIZE cannot, by tables of taps and of their weights.
pum_id pum_image_resample(pum_builder *b, pum_id x, int axis, int64_t extent,
                          const pum_resampling *how);
