// Convolutions in which each output channel reads one input channel. They reuse too little for a
// matrix product to pay. Instead a channel is copied to a padded canvas whose columns are sorted by
// their remainder modulo the stride:
//
//     canvas[z][y][x % stride][x / stride]
//
// There each tap of neighbouring outputs reads neighbouring floats, at an offset known in advance.
#include "cpu/convert.h"
#include "cpu/tile.h"
#include "cpu/vector.h"
#include "cpu/window.h"

// Outputs that are summed at once. Reads run on past the end of a row by less than this.
#define LANES 8

typedef struct depthwise {
    pum_sliding sliding;
    int64_t multiplier;                // Outputs for each input channel.
    int64_t strides[PUM_MAX_SPATIAL];  // Of the canvas; the last leads to the next remainder.
    int64_t canvas_size;
    int64_t *tap_offsets;
} depthwise;

static int64_t padded_extent(const pum_sliding *sliding, int axis)
{
    return sliding->window[axis].before + sliding->image[axis] + sliding->window[axis].after;
}

// For a position in the padded image.
static int64_t canvas_offset(const depthwise *conv, int64_t z, int64_t y, int64_t x)
{
    int64_t stride = conv->sliding.window[PUM_X].stride;
    return z * conv->strides[PUM_Z] + y * conv->strides[PUM_Y] + x % stride * conv->strides[PUM_X] +
           x / stride;
}

static void paint(const depthwise *conv, const float *image, float *restrict canvas)
{
    const pum_window *window = conv->sliding.window;
    const int64_t *extents = conv->sliding.image;
    int64_t stride = window[PUM_X].stride;
    for (int64_t x = 0; x < pum_min(stride, extents[PUM_X]); x++) {
        int64_t count = pum_div_up(extents[PUM_X] - x, stride);
        float *corner = canvas + canvas_offset(conv, window[PUM_Z].before, window[PUM_Y].before,
                                               window[PUM_X].before + x);
        for (int64_t z = 0; z < extents[PUM_Z]; z++) {
            for (int64_t y = 0; y < extents[PUM_Y]; y++)
                pum_copy_strided(corner + z * conv->strides[PUM_Z] + y * conv->strides[PUM_Y],
                                 image + (z * extents[PUM_Y] + y) * extents[PUM_X] + x, stride,
                                 count);
        }
    }
}

static void filter_row(const depthwise *conv, const float *canvas, const float *weights, float *out)
{
    int64_t width = conv->sliding.places[PUM_X];
    for (int64_t x = 0; x < width; x += LANES) {
        pum_float4 low = {0};
        pum_float4 high = {0};
        for (int64_t tap = 0; tap < conv->sliding.taps; tap++) {
            const float *in = canvas + x + conv->tap_offsets[tap];
            low += weights[tap] * pum_load4(in);
            high += weights[tap] * pum_load4(in + 4);
        }
        float last[LANES];
        float *target = x + LANES <= width ? out + x : last;
        pum_store4(target, low);
        pum_store4(target + 4, high);
        if (target == last)
            memcpy(out + x, last, (size_t)(width - x) * sizeof(float));
    }
}

static void filter(const depthwise *conv, const float *canvas, const float *weights, float *out)
{
    const pum_sliding *sliding = &conv->sliding;
    for (int64_t z = 0; z < sliding->places[PUM_Z]; z++) {
        for (int64_t y = 0; y < sliding->places[PUM_Y]; y++) {
            int64_t corner = z * sliding->window[PUM_Z].stride * conv->strides[PUM_Z] +
                             y * sliding->window[PUM_Y].stride * conv->strides[PUM_Y];
            filter_row(conv, canvas + corner, weights, out);
            out += sliding->places[PUM_X];
        }
    }
}

// A unit is one input channel. The scratch memory holds the canvas, then one channel's weights.
static void convolve_channels(const pum_cpu_task *task)
{
    const depthwise *conv = task->state;
    const pum_sliding *sliding = &conv->sliding;
    const pum_value *weights = pum_cpu_input(task->op, 1);
    float *canvas = task->scratch;
    memset(canvas, 0, (size_t)conv->canvas_size * sizeof(float));
    for (int64_t unit = task->first; unit < task->end; unit++) {
        paint(conv, (const float *)task->inputs[0] + unit * sliding->image_size, canvas);
        for (int64_t o = unit * conv->multiplier; o < (unit + 1) * conv->multiplier; o++) {
            int64_t first = o % weights->shape.dims[0] * sliding->taps;
            const float *taps = pum_cpu_read_floats(weights->dtype, task->inputs[1], first,
                                                    sliding->taps, canvas + conv->canvas_size);
            filter(conv, canvas, taps, (float *)task->output + o * sliding->place_count);
        }
    }
}

static pum_sliding sliding_of(const pum_cpu_op *op)
{
    return pum_sliding_start(op->node->attrs.conv.window, &pum_cpu_input(op, 0)->shape,
                             &pum_cpu_output(op)->shape);
}

bool pum_cpu_is_depthwise(const pum_cpu_op *op)
{
    const pum_conv_attrs *conv = &op->node->attrs.conv;
    const pum_shape *weights = &pum_cpu_input(op, 1)->shape;
    if (conv->transposed || weights->dims[1] != 1 ||
        weights->dims[0] / conv->groups >= PUM_TILE_ROWS)
        return false;

    // Padding or a stride out of all proportion would make the canvas mostly blank.
    pum_sliding sliding = sliding_of(op);
    double canvas = (double)padded_extent(&sliding, PUM_Z) *
                    (double)padded_extent(&sliding, PUM_Y) *
                    (double)(padded_extent(&sliding, PUM_X) + sliding.window[PUM_X].stride);
    return canvas <= 4 * (double)sliding.image_size + 4096;
}

bool pum_cpu_prepare_depthwise(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    pum_sliding sliding = sliding_of(op);
    const pum_window *window = sliding.window;
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    depthwise *conv = PUM_NEW(arena, depthwise, 1);
    int64_t *offsets = PUM_NEW(arena, int64_t, sliding.taps);
    if (!conv || !offsets)
        return false;

    *conv = (depthwise){sliding, pum_cpu_output(op)->shape.dims[1] / x->dims[1],
                        .tap_offsets = offsets};
    conv->strides[PUM_X] = pum_div_up(padded_extent(&sliding, PUM_X), window[PUM_X].stride);
    conv->strides[PUM_Y] = conv->strides[PUM_X] * window[PUM_X].stride;
    conv->strides[PUM_Z] = conv->strides[PUM_Y] * padded_extent(&sliding, PUM_Y);
    conv->canvas_size = conv->strides[PUM_Z] * padded_extent(&sliding, PUM_Z) + LANES;
    for (int64_t tap = 0; tap < sliding.taps; tap++) {
        int64_t row = tap / window[PUM_X].size;
        offsets[tap] = canvas_offset(conv, row / window[PUM_Y].size * window[PUM_Z].dilation,
                                     row % window[PUM_Y].size * window[PUM_Y].dilation,
                                     tap % window[PUM_X].size * window[PUM_X].dilation);
    }
    *work = (pum_cpu_work){convolve_channels, x->dims[0] * x->dims[1],
                           sliding.place_count * sliding.taps,
                           (conv->canvas_size + sliding.taps) * (int64_t)sizeof(float), conv};
    return true;
}
