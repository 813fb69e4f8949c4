// Products of int8 with int8. The sums are unsigned, so that they wrap, and their order is free.
#include "cpu/walk.h"
#include "cpu/window.h"

#include <string.h>

#define PIECE 512  // The places whose borders are worked out at a time.

static inline void add_scaled(uint32_t *restrict sums, int64_t sum_step, const int8_t *restrict x,
                              int64_t x_step, int8_t weight, int64_t count)
{
    enum { VECTOR = 16 };  // A fixed count is what makes compilers vectorise at -O2.
    int64_t i = 0;
    for (; sum_step == 1 && x_step == 1 && i + VECTOR <= count; i += VECTOR)
        for (int lane = 0; lane < VECTOR; lane++)
            sums[i + lane] += (uint32_t)(int16_t)(x[i + lane] * weight);
    for (; i < count; i++)
        sums[i * sum_step] += (uint32_t)(x[i * x_step] * weight);
}

// Convolutions ------------------------------------------------------------------------------------

typedef struct convolution {
    pum_sliding sliding;
    bool transposed;
    int64_t channels, outputs;  // Of a group.
    int64_t groups, in_size, out_size;
} convolution;

// `x` is the first channel of a group, and `weights` those of the plane `sums`.
static void add_tap(const convolution *conv, int64_t tap, pum_span places, const int8_t *x,
                    const int8_t *weights, uint32_t *sums)
{
    pum_stretch stretches[PIECE];
    int count = pum_sliding_stretches(&conv->sliding, tap, places, stretches);
    int64_t stride = conv->sliding.window[PUM_X].stride;
    for (int64_t channel = 0; channel < conv->channels; channel++, x += conv->in_size) {
        int8_t weight = weights[channel * conv->sliding.taps + tap];
        for (const pum_stretch *s = stretches; s < stretches + count; s++) {
            int64_t place = places.first + s->place;
            if (conv->transposed)
                add_scaled(sums + s->pixel, stride, x + place, 1, weight, s->count);
            else
                add_scaled(sums + place, 1, x + s->pixel, stride, weight, s->count);
        }
    }
}

static void convolve_planes(const pum_cpu_task *task)
{
    const convolution *conv = task->state;
    int64_t places = conv->sliding.place_count, taps = conv->sliding.taps;
    for (int64_t plane = task->first; plane < task->end; plane++) {
        const int8_t *x = task->inputs[0], *weights = task->inputs[1];
        x += plane / conv->outputs * conv->channels * conv->in_size;
        weights += plane % (conv->groups * conv->outputs) * conv->channels * taps;
        uint32_t *sums = (uint32_t *)task->output + plane * conv->out_size;
        memset(sums, 0, (size_t)conv->out_size * sizeof *sums);
        for (int64_t piece = 0; piece * PIECE < places; piece++)
            for (int64_t tap = 0; tap < taps; tap++)
                add_tap(conv, tap, pum_span_piece(piece, PIECE, places), x, weights, sums);
    }
}

bool pum_cpu_prepare_integer_conv(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_conv_attrs *attrs = &op->node->attrs.conv;
    const pum_shape *in = &pum_cpu_input(op, 0)->shape, *out = &pum_cpu_output(op)->shape;
    convolution *conv = PUM_NEW(arena, convolution, 1);
    if (!conv)
        return false;
    *conv = (convolution){
        .sliding = attrs->transposed ? pum_sliding_start(attrs->window, out, in)
                                     : pum_sliding_start(attrs->window, in, out),
        .transposed = attrs->transposed,
        .channels = in->dims[1] / attrs->groups,
        .outputs = out->dims[1] / attrs->groups,
        .groups = attrs->groups,
        .in_size = pum_shape_product(in, 2, in->rank),
        .out_size = pum_shape_product(out, 2, out->rank),
    };
    int64_t cost = conv->channels * conv->sliding.taps * conv->sliding.place_count;
    *work = (pum_cpu_work){convolve_planes, out->dims[0] * out->dims[1], cost, .state = conv};
    return true;
}

// Matrices ----------------------------------------------------------------------------------------

typedef struct product {
    pum_walk batch;  // Follows both operands, counting matrices.
    int64_t rows, depth, columns;
} product;

static uint32_t dot(const int8_t *a, const int8_t *b, int64_t count)
{
    uint32_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (uint32_t)(a[i] * b[i]);
    return sum;
}

static void multiply_rows(const pum_cpu_task *task)
{
    const product *p = task->state;
    for (int64_t row = task->first; row < task->end; row++) {
        pum_cursor matrices = pum_walk_range(&p->batch, row / p->rows, row / p->rows + 1);
        const int8_t *a = task->inputs[0], *b = task->inputs[1];
        a += (matrices.offsets[0] * p->rows + row % p->rows) * p->depth;
        b += matrices.offsets[1] * p->depth * p->columns;
        uint32_t *sums = (uint32_t *)task->output + row * p->columns;
        if (task->op->node->attrs.transpose_b) {
            for (int64_t column = 0; column < p->columns; column++)
                sums[column] = dot(a, b + column * p->depth, p->depth);
            continue;
        }
        memset(sums, 0, (size_t)p->columns * sizeof *sums);
        for (int64_t k = 0; k < p->depth; k++)
            add_scaled(sums, 1, b + k * p->columns, 1, a[k], p->columns);
    }
}

bool pum_cpu_prepare_integer_matmul(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    product *p = PUM_NEW(arena, product, 1);
    if (!p)
        return false;
    pum_shape a = pum_cpu_input(op, 0)->shape, b = pum_cpu_input(op, 1)->shape;
    pum_shape out = pum_cpu_output(op)->shape;
    p->rows = out.dims[out.rank - 2];
    p->columns = out.dims[out.rank - 1];
    p->depth = a.dims[a.rank - 1];
    a.rank -= 2;
    b.rank -= 2;
    out.rank -= 2;
    p->batch = pum_walk_broadcast(&out, (pum_shape[]){a, b}, 2);
    *work =
        (pum_cpu_work){multiply_rows, p->batch.count * p->rows, p->depth * p->columns, .state = p};
    return true;
}
