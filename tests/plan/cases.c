// Sizes are odd, and channel counts no multiples of 4, except where a case is about an aligned
// path.

#include "plan/cases.h"

#include "base/numbers.h"

#include <math.h>

static void emit(maker *m, pum_op op, pum_id x, pum_attrs attrs)
{
    pum_build_output(m->b, pum_build_node(m->b, op, &x, 1, &attrs));
}

static pum_shape image(int spatial, int64_t batch, int64_t channels, int64_t size)
{
    pum_shape shape = {2 + spatial, {batch, channels}};
    for (int i = 0; i < spatial; i++)
        shape.dims[2 + i] = size + 2 * i;
    return shape;
}

// A value in the padded, channels-last layout, as the middle of a network has it.
static pum_id features(maker *m, int64_t channels, int64_t size)
{
    return conv_layer(m, input(m, image(2, 1, 3, size)), channels, 1, 1, 1);
}

// Products ----------------------------------------------------------------------------------------

enum { SPATIAL, BATCH, IN, OUT, SIZE, KERNEL, STRIDE, DILATION, BEFORE, AFTER, GROUPS, WEIGHTS };
enum { DYNAMIC = -1 };  // For WEIGHTS, in place of a dtype.

static void any_conv(maker *m, const int *p, bool transposed)
{
    pum_conv_attrs conv = {.groups = p[GROUPS], .transposed = transposed};
    pum_shape shape = {2 + p[SPATIAL], {p[OUT], p[IN] / p[GROUPS]}};
    for (int i = 0; i < p[SPATIAL]; i++) {
        shape.dims[2 + i] = p[KERNEL];
        conv.window[i] = (pum_window){p[KERNEL], p[STRIDE], p[DILATION], p[BEFORE], p[AFTER]};
    }
    pum_id x = input(m, image(p[SPATIAL], p[BATCH], p[IN], p[SIZE]));
    float bound = p[WEIGHTS] == PUM_INT8 ? 127 : 1;
    pum_id weights = p[WEIGHTS] == DYNAMIC
                         ? input(m, shape)
                         : typed_constant(m, (pum_dtype)p[WEIGHTS], shape, -bound, bound);
    pum_build_output(m->b, pum_build_conv(m->b, x, weights, &conv));
}

static void conv(maker *m, const int *p)
{
    any_conv(m, p, false);
}

static void deconv(maker *m, const int *p)
{
    any_conv(m, p, true);
}

// M, N, K, the batches of a and of b (0 for none), transpose_b, and b's type.
static void matmul(maker *m, const int *p)
{
    pum_shape a = PUM_SHAPE(p[0], p[2]), b = p[5] ? PUM_SHAPE(p[1], p[2]) : PUM_SHAPE(p[2], p[1]);
    a = p[3] ? PUM_SHAPE(p[3], 1, a.dims[0], a.dims[1]) : a;
    b = p[4] ? PUM_SHAPE(p[4], b.dims[0], b.dims[1]) : b;
    pum_id x = input(m, a);
    pum_id y = p[6] == DYNAMIC ? input(m, b) : typed_constant(m, (pum_dtype)p[6], b, -3, 3);
    pum_build_output(m->b, pum_build_matmul(m->b, x, y, p[5]));
}

// Windows and samples -----------------------------------------------------------------------------

// Kind, spatial axes, channels, size, window, stride, dilation, before, after, count the padding,
// adaptive.
static void pool(maker *m, const int *p)
{
    pum_attrs attrs = {.pool = {.kind = p[0], .count_padding = p[9], .adaptive = p[10]}};
    for (int i = 0; i < p[1]; i++)
        attrs.pool.window[i] = (pum_window){p[4], p[5], p[6], p[7], p[8]};
    pum_id x = p[1] == 2 ? features(m, p[2], p[3]) : input(m, image(p[1], 2, p[2], p[3]));
    emit(m, PUM_OP_POOL, x, attrs);
}

// Filter, the ratio of sizes as a fraction, whether pixel centres are aligned, whether
// channels-last.
static void resize(maker *m, const int *p)
{
    pum_id x = p[4] ? features(m, 11, 6) : input(m, image(2, 1, 3, 6));
    pum_attrs attrs = {.resize = {p[0], 1U << 2 | 1U << 3, pum_build_shape(m->b, x)}};
    for (int axis = 2; axis < 4; axis++) {
        attrs.resize.shape.dims[axis] = attrs.resize.shape.dims[axis] * p[1] / p[2];
        attrs.resize.scale[axis] = (float)p[2] / (float)p[1];
        attrs.resize.offset[axis] = p[3] ? attrs.resize.scale[axis] / 2 - 0.5F : 0;
    }
    emit(m, PUM_OP_RESIZE, x, attrs);
}

// Filter, border, spatial axes.
static void grid_sample(maker *m, const int *p)
{
    pum_shape grid = p[2] == 2 ? PUM_SHAPE(2, 5, 7, 2) : PUM_SHAPE(2, 3, 2, 5, 3);
    pum_id operands[] = {input(m, image(p[2], 2, 5, 4)), typed_input(m, PUM_FLOAT32, grid, -9, 14)};
    pum_attrs attrs = {.grid_sample = {p[0], p[1]}};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_GRID_SAMPLE, operands, 2, &attrs));
}

// Rows --------------------------------------------------------------------------------------------

// Channels, size, whether channels-last.
static pum_id rows_input(maker *m, const int *p)
{
    return p[2] ? features(m, p[0], p[1]) : input(m, image(2, 2, p[0], p[1]));
}

// ..., axes, kind.
static void reduce(maker *m, const int *p)
{
    emit(m, PUM_OP_REDUCE, rows_input(m, p), (pum_attrs){.reduce = {p[4], (pum_axes)p[3]}});
}

static void reduce_integers(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_INT32, PUM_SHAPE(5, 37), -1e6F, 1e6F);
    emit(m, PUM_OP_REDUCE, x, (pum_attrs){.reduce = {p[0], (pum_axes)p[1]}});
}

// ..., axes, rms.
static void norm(maker *m, const int *p)
{
    emit(m, PUM_OP_NORM, rows_input(m, p), (pum_attrs){.norm = {(pum_axes)p[3], p[4], 1e-5F}});
}

// ..., axis, op.
static void along_axis(maker *m, const int *p)
{
    emit(m, (pum_op)p[4], rows_input(m, p), (pum_attrs){.axis = p[3]});
}

static void masked_softmax(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_FLOAT32, PUM_SHAPE(3, p[0]), -300, -200);
    pum_id hidden = typed_input(m, PUM_BOOL, PUM_SHAPE(p[0]), 0, 1);
    x = pum_build_select(m->b, hidden, pum_build_scalar(m->b, -INFINITY), x);
    pum_build_output(m->b, pum_build_softmax(m->b, x, 1));
}

// Cell, steps, sequences, units.
static void recurrent(maker *m, const int *p)
{
    int64_t width = pum_cell_gates(p[0]) * p[3];
    float bound = 1 / sqrtf((float)p[3]);
    pum_id operands[] = {
        input(m, PUM_SHAPE(p[1], p[2], width)),
        typed_constant(m, PUM_FLOAT32, PUM_SHAPE(width, p[3]), -bound, bound),
        input(m, PUM_SHAPE(p[0] == PUM_CELL_LSTM ? 2 : 1, p[2], p[3])),
        constant(m, PUM_SHAPE(p[3])),
    };
    pum_build_output(m->b,
                     pum_build_node(m->b, PUM_OP_RECURRENT, operands, p[0] == PUM_CELL_GRU ? 4 : 3,
                                    &(pum_attrs){.cell = p[0]}));
}

// Formulas ----------------------------------------------------------------------------------------

// The first and last function, and the range of the input in hundredths.
static void unary(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_FLOAT32, PUM_SHAPE(203), (float)p[2] / 100, (float)p[3] / 100);
    for (int function = p[0]; function <= p[1]; function++)
        pum_build_output(m->b, pum_build_unary(m->b, (pum_function_id)function, x));
}

// The first and last function, and the type.
static void binary(maker *m, const int *p)
{
    pum_id x = typed_input(m, (pum_dtype)p[2], PUM_SHAPE(3, 1, 7), -4, 4);
    pum_id y = typed_input(m, (pum_dtype)p[2], PUM_SHAPE(5, 1), -4, 4);
    for (int function = p[0]; function <= p[1]; function++)
        pum_build_output(m->b, pum_build_binary(m->b, (pum_function_id)function, x, y));
}

// Every pair of awkward integers, with the second also as a literal. Results are cut into pieces of
// 11 bits, so that no bit can hide below the tolerance.
static void integer_edges(maker *m, const int *p)
{
    static const int32_t edges[] = {INT32_MIN, -INT32_MAX, -32, -31, -7, -1,       0,
                                    1,         4,          7,   31,  32, INT32_MAX};
    const int64_t count = PUM_COUNT_OF(edges);
    pum_id y = pum_build_constant(m->b, PUM_INT32, PUM_SHAPE(count), edges);
    pum_id x = pum_build_binary(m->b, PUM_FN_ADD, y, typed_input(m, PUM_INT32, PUM_SHAPE(1), 0, 0));
    x = pum_build_reshape(m->b, x, PUM_SHAPE(count, 1));
    pum_id parts[PUM_COUNT_OF(edges) + 1] = {pum_build_binary(m->b, (pum_function_id)p[0], x, y)};
    for (int i = 0; i < count; i++)
        parts[i + 1] =
            pum_build_binary(m->b, (pum_function_id)p[0], x, pum_build_slice(m->b, y, 0, i, 1, 1));

    static const int32_t shifts[] = {0, -11, -22}, mask = 0x7FF;
    x = pum_build_binary(m->b, PUM_FN_SHIFT, pum_build_concat(m->b, parts, (int)count + 1, 1),
                         pum_build_constant(m->b, PUM_INT32, PUM_SHAPE(3, 1, 1), shifts));
    y = pum_build_constant(m->b, PUM_INT32, PUM_SHAPE(1), &mask);
    pum_build_output(m->b, pum_build_binary(m->b, PUM_FN_AND, x, y));
}

static void logic(maker *m, const int *p)
{
    (void)p;
    pum_id x = typed_input(m, PUM_BOOL, PUM_SHAPE(3, 1, 7), 0, 1);
    pum_id y = typed_input(m, PUM_BOOL, PUM_SHAPE(5, 1), 0, 1);
    for (pum_function_id function = PUM_FN_AND; function <= PUM_FN_XOR; function++)
        pum_build_output(m->b, pum_build_binary(m->b, function, x, y));
    pum_build_output(m->b,
                     pum_build_select(m->b, x, y, typed_input(m, PUM_BOOL, PUM_SHAPE(7), 0, 1)));
}

// Floats are doubled by way of their exponents, and integers summed up.
static void bits_and_sums(maker *m, const int *p)
{
    (void)p;
    static const int32_t exponent_one = 1 << 23;
    pum_id bits = pum_build_unary(m->b, PUM_FN_BITCAST, input(m, PUM_SHAPE(3, 7)));
    bits = pum_build_binary(m->b, PUM_FN_ADD, bits,
                            pum_build_constant(m->b, PUM_INT32, PUM_SHAPE(1), &exponent_one));
    pum_build_output(m->b, pum_build_unary(m->b, PUM_FN_BITCAST, bits));
    emit(m, PUM_OP_SCAN, typed_input(m, PUM_INT32, PUM_SHAPE(3, 7), -99, 99),
         (pum_attrs){.axis = 1});
}

static void powers(maker *m, const int *p)
{
    pum_id x = typed_input(m, PUM_FLOAT32, PUM_SHAPE(41), -3, 3);
    pum_id whole =
        pum_build_cast(m->b, typed_input(m, PUM_INT32, PUM_SHAPE(41), 0, 5), PUM_FLOAT32);
    pum_build_output(m->b, pum_build_binary(m->b, PUM_FN_POW, x, whole));
    pum_build_output(m->b, pum_build_with_scalar(m->b, PUM_FN_POW, x, (float)p[0]));
}

// From the first type to each of the others.
static void casts(maker *m, const int *p)
{
    float bound = p[0] == PUM_BOOL ? 1 : p[0] == PUM_INT8 ? 127 : 300;
    pum_id x =
        typed_input(m, (pum_dtype)p[0], PUM_SHAPE(3, 7), p[0] == PUM_BOOL ? 0 : -bound, bound);
    for (pum_dtype dtype = PUM_FLOAT32; dtype <= PUM_UINT8; dtype++)
        pum_build_output(m->b, pum_build_cast(m->b, x, dtype));
}

static void views(maker *m, const int *p)
{
    pum_id x = typed_input(m, (pum_dtype)p[0], PUM_SHAPE(2, 6, 5, 7), 0, 1);
    x = pum_build_permute(m->b, x, (int[]){2, 0, 3, 1});
    x = pum_build_reshape(m->b, x, PUM_SHAPE(10, 3, 14));
    x = pum_build_slice(m->b, pum_build_slice(m->b, x, 2, 12, 4, -3), 0, 1, 1, 1);
    pum_build_output(m->b, pum_build_broadcast(m->b, x, PUM_SHAPE(2, 5, 3, 4)));
}

static void pad(maker *m, const int *p)
{
    pum_pad_attrs attrs = {p[0], 1.5F, {0, 2, 1, 3}, {0, 1, 0, 4}};
    pum_build_output(m->b, pum_build_pad(m->b, features(m, 5, 4), &attrs));
}

// Axis, the table's type.
static void gather(maker *m, const int *p)
{
    pum_id operands[] = {typed_constant(m, (pum_dtype)p[1], PUM_SHAPE(7, 9, 5), -9, 9),
                         typed_input(m, PUM_INT32, PUM_SHAPE(2, 3), -2, 11)};
    pum_id x = pum_build_node(m->b, PUM_OP_GATHER, operands, 2, &(pum_attrs){.axis = p[0]});
    pum_build_output(m->b, pum_build_cast(m->b, x, PUM_FLOAT32));
}

static void wide_concat(maker *m, const int *p)
{
    pum_id parts[MOST_INPUTS];
    for (int i = 0; i < p[0]; i++)
        parts[i] = input(m, PUM_SHAPE(2, 1 + i % 3, 3));
    pum_build_output(m->b, pum_build_concat(m->b, parts, p[0], 1));
}

static void empty_and_scalar(maker *m, const int *p)
{
    (void)p;
    pum_id none = input(m, PUM_SHAPE(3, 0)), scalar = input(m, (pum_shape){0});
    pum_build_output(m->b, pum_build_unary(m->b, PUM_FN_EXP, none));
    pum_build_output(m->b, pum_build_reduce(m->b, none, PUM_REDUCE_SUM, 1U << 1));
    pum_build_output(m->b, pum_build_matmul(m->b, none, input(m, PUM_SHAPE(0, 5)), false));
    pum_build_output(m->b, pum_build_unary(m->b, PUM_FN_EXP, scalar));
    pum_build_output(m->b, scalar);
    pum_build_output(m->b, constant(m, PUM_SHAPE(3)));
}

// Pieces of networks ------------------------------------------------------------------------------

// The channels of two branches that are joined and convolved again.
static void branches(maker *m, const int *p)
{
    pum_id x = relu(m, features(m, 8, 7));
    pum_id parts[] = {relu(m, conv_layer(m, x, p[0], 1, 1, 1)), conv_layer(m, x, p[1], 3, 1, 1), x};
    pum_build_output(m->b, conv_layer(m, pum_build_concat(m->b, parts, p[2], 1), 7, 1, 1, 1));
}

static void squeeze_and_excite(maker *m, const int *p)
{
    pum_id x = conv_layer(m, features(m, p[0], 9), p[0], 5, 2, p[0]);
    x = pum_build_binary(m->b, PUM_FN_MUL, x, pum_build_unary(m->b, PUM_FN_SIGMOID, x));
    pum_id gate = pum_build_reduce(m->b, x, PUM_REDUCE_MEAN, 1U << 2 | 1U << 3);
    gate = conv_layer(m, relu(m, conv_layer(m, gate, 5, 1, 1, 1)), p[0], 1, 1, 1);
    x = pum_build_binary(m->b, PUM_FN_MUL, x, pum_build_unary(m->b, PUM_FN_SIGMOID, gate));
    pum_build_output(m->b, conv_layer(m, x, 10, 1, 1, 1));
}

static void channel_shuffle(maker *m, const int *p)
{
    pum_id x = pum_build_reshape(m->b, features(m, 2 * p[0], 5), PUM_SHAPE(2, p[0], 35));
    x = pum_build_reshape(m->b, pum_build_permute(m->b, x, (int[]){1, 0, 2}),
                          PUM_SHAPE(1, 2 * p[0], 5, 7));
    pum_id halves[] = {pum_build_slice(m->b, x, 1, 0, p[0], 1),
                       conv_layer(m, pum_build_slice(m->b, x, 1, p[0], p[0], 1), p[0], 1, 1, 1)};
    pum_build_output(m->b, pum_build_concat(m->b, halves, 2, 1));
}

static void pixel_shuffle(maker *m, const int *p)
{
    pum_id x =
        pum_build_reshape(m->b, features(m, 3 * p[0] * p[0], 5), PUM_SHAPE(3, p[0], p[0], 5, 7));
    x = pum_build_reshape(m->b, pum_build_permute(m->b, x, (int[]){0, 3, 1, 4, 2}),
                          PUM_SHAPE(3, 5 * p[0], 7 * p[0]));
    pum_build_output(m->b,
                     pum_build_binary(m->b, PUM_FN_ADD, x, input(m, pum_build_shape(m->b, x))));
}

static void attention(maker *m, const int *p)
{
    int64_t tokens = p[0], heads = p[1], width = p[2];
    pum_id x = input(m, PUM_SHAPE(tokens, heads * width)), split[3];
    for (int i = 0; i < 3; i++) {
        pum_id weights =
            typed_constant(m, PUM_FLOAT16, PUM_SHAPE(heads * width, heads * width), -0.2F, 0.2F);
        split[i] = pum_build_reshape(m->b, pum_build_matmul(m->b, x, weights, true),
                                     PUM_SHAPE(tokens, heads, width));
        split[i] = pum_build_permute(m->b, split[i], (int[]){1, 0, 2});
    }
    pum_id scores = pum_build_softmax(m->b, pum_build_matmul(m->b, split[0], split[1], true), 2);
    pum_id mixed = pum_build_matmul(m->b, scores, split[2], false);
    pum_build_output(m->b, pum_build_permute(m->b, mixed, (int[]){1, 0, 2}));
}

static void padded_conv(maker *m, const int *p)
{
    pum_pad_attrs attrs = {p[0], 0, {0, 0, 1, 2}, {0, 0, 3, 0}};
    pum_id x = pum_build_pad(m->b, features(m, 6, 5), &attrs);
    pum_build_output(m->b, conv_layer(m, x, 9, 3, 2, 1));
}

static void long_chain(maker *m, const int *p)
{
    pum_id x = features(m, 5, 3);
    for (int i = 0; i < p[0]; i++) {
        pum_id bent = pum_build_unary(m->b, PUM_FN_ABS, x);
        x = pum_build_binary(m->b, PUM_FN_SUB, pum_build_with_scalar(m->b, PUM_FN_MUL, bent, 0.02F),
                             x);
        if (i % 4 == 0)
            x = pum_build_binary(m->b, PUM_FN_ADD, x, constant(m, PUM_SHAPE(5, 1, 1)));
    }
    pum_build_output(m->b, x);
}

#define F32 PUM_FLOAT32
#define F16 PUM_FLOAT16
#define CASE(function, ...)                                                                        \
    {                                                                                              \
#function, function,                                                                       \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

const recipe op_cases[] = {
    // Spatial axes, batch, in, out, size, kernel, stride, dilation, before, after, groups, weights.
    CASE(conv, 2, 1, 3, 10, 17, 7, 2, 1, 3, 3, 1, F32),
    CASE(conv, 2, 2, 19, 35, 9, 3, 1, 1, 1, 1, 1, F16),
    CASE(conv, 2, 1, 64, 72, 6, 3, 1, 1, 1, 1, 1, F16),
    CASE(conv, 2, 1, 130, 1, 5, 1, 1, 1, 0, 0, 1, F32),
    CASE(conv, 2, 1, 1, 5, 11, 3, 2, 2, 0, 3, 1, PUM_INT8),
    CASE(conv, 2, 1, 14, 16, 7, 2, 1, 3, 2, 1, 2, F32),
    CASE(conv, 2, 1, 9, 6, 7, 3, 1, 1, 1, 1, 3, F32),
    CASE(conv, 2, 2, 21, 21, 9, 3, 1, 1, 1, 1, 21, F16),
    CASE(conv, 2, 1, 16, 16, 45, 5, 2, 1, 2, 2, 16, PUM_INT8),
    CASE(conv, 2, 1, 24, 24, 61, 3, 1, 1, 1, 1, 24, F32),
    CASE(conv, 2, 1, 5, 10, 8, 7, 1, 2, 6, 6, 5, DYNAMIC),
    CASE(conv, 2, 1, 37, 11, 1, 3, 3, 1, 1, 1, 1, F32),
    CASE(conv, 1, 1, 7, 13, 50, 5, 3, 2, 4, 1, 1, DYNAMIC),
    CASE(conv, 3, 1, 5, 9, 4, 3, 1, 1, 1, 0, 1, F32),
    CASE(conv, 3, 1, 6, 6, 4, 2, 2, 1, 1, 1, 6, F32),
    CASE(deconv, 2, 1, 18, 3, 7, 4, 2, 1, 3, 3, 1, F16),
    CASE(deconv, 2, 2, 6, 10, 4, 3, 2, 2, 1, -2, 2, F32),
    CASE(deconv, 2, 1, 11, 11, 5, 2, 2, 1, 0, 0, 11, F32),
    CASE(deconv, 1, 1, 5, 7, 9, 2, 5, 1, -3, 1, 1, DYNAMIC),
    CASE(deconv, 3, 1, 3, 5, 2, 3, 2, 1, 1, 0, 1, F32),

    CASE(matmul, 37, 29, 43, 0, 0, false, F32),
    CASE(matmul, 70, 130, 64, 0, 0, true, F16),
    CASE(matmul, 9, 17, 5, 2, 3, false, DYNAMIC),
    CASE(matmul, 5, 6, 301, 3, 0, true, PUM_INT8),
    CASE(matmul, 19, 6, 33, 0, 0, false, PUM_UINT8),
    CASE(matmul, 1, 1003, 77, 0, 0, true, F16),
    CASE(matmul, 1, 9, 4099, 0, 0, false, F32),
    CASE(matmul, 3, 1, 6, 0, 2, true, DYNAMIC),

    CASE(pool, PUM_REDUCE_MAX, 2, 13, 9, 3, 2, 1, 1, 2),
    CASE(pool, PUM_REDUCE_MEAN, 2, 6, 9, 5, 1, 1, 2, 2, false),
    CASE(pool, PUM_REDUCE_MEAN, 1, 3, 21, 4, 3, 2, 3, 1, true),
    CASE(pool, PUM_REDUCE_MAX, 3, 2, 4, 2, 2, 1, 0, 1),
    CASE(pool, PUM_REDUCE_MEAN, 2, 5, 7, 4, 1, 1, 0, 0, false, true),
    CASE(pool, PUM_REDUCE_MAX, 2, 5, 7, 1, 1, 1, 0, 0, false, true),
    CASE(resize, PUM_FILTER_NEAREST, 2, 1, false, true),
    CASE(resize, PUM_FILTER_NEAREST, 7, 3, false, false),
    CASE(resize, PUM_FILTER_LINEAR, 5, 3, true, true),
    CASE(resize, PUM_FILTER_LINEAR, 1, 2, true, false),
    CASE(resize, PUM_FILTER_CUBIC, 3, 2, true, false),
    CASE(grid_sample, PUM_FILTER_LINEAR, PUM_BORDER_CONSTANT, 2),
    CASE(grid_sample, PUM_FILTER_LINEAR, PUM_BORDER_MIRROR, 3),
    CASE(grid_sample, PUM_FILTER_NEAREST, PUM_BORDER_EDGE, 2),
    CASE(grid_sample, PUM_FILTER_CUBIC, PUM_BORDER_REFLECT, 2),

    CASE(reduce, 21, 7, true, 12, PUM_REDUCE_MEAN),
    CASE(reduce, 3, 70, true, 12, PUM_REDUCE_MAX),
    CASE(reduce, 21, 7, true, 2, PUM_REDUCE_MIN),
    CASE(reduce, 5, 33, false, 15, PUM_REDUCE_MAX),
    CASE(reduce, 5, 9, false, 5, PUM_REDUCE_SUM),
    CASE(reduce, 3, 3, false, 8, PUM_REDUCE_PRODUCT),
    CASE(reduce_integers, PUM_REDUCE_SUM, 2),
    CASE(reduce_integers, PUM_REDUCE_MAX, 1),
    CASE(norm, 3, 75, false, 8, false),
    CASE(norm, 10, 31, true, 12, false),
    CASE(norm, 19, 3, true, 2, true),
    CASE(along_axis, 13, 5, true, 1, PUM_OP_SOFTMAX),
    CASE(along_axis, 13, 5, true, 3, PUM_OP_SOFTMAX),
    CASE(along_axis, 2, 9, false, 1, PUM_OP_SOFTMAX),
    CASE(along_axis, 3, 9, false, 3, PUM_OP_SCAN),
    CASE(along_axis, 11, 5, true, 2, PUM_OP_SCAN),
    CASE(masked_softmax, 9001),
    CASE(recurrent, PUM_CELL_TANH, 5, 2, 7),
    CASE(recurrent, PUM_CELL_LSTM, 4, 1, 132),
    CASE(recurrent, PUM_CELL_GRU, 6, 3, 9),

    CASE(unary, PUM_FN_NEG, PUM_FN_ROUND_AWAY, -500, 500),
    CASE(unary, PUM_FN_SQRT, PUM_FN_LOG1P, 1, 900),
    CASE(unary, PUM_FN_SIN, PUM_FN_COS, -3000, 3000),
    CASE(unary, PUM_FN_TAN, PUM_FN_ASINH, -99, 99),
    CASE(unary, PUM_FN_ACOSH, PUM_FN_ACOSH, 101, 9000),
    CASE(unary, PUM_FN_ATANH, PUM_FN_ERF, -20, 20),
    CASE(unary, PUM_FN_TANH, PUM_FN_ASINH, -20000, 20000),
    CASE(unary, PUM_FN_ERF, PUM_FN_SOFTPLUS, -20000, 20000),
    CASE(unary, PUM_FN_ERF, PUM_FN_SOFTPLUS, -400, 400),
    CASE(binary, PUM_FN_ADD, PUM_FN_PRELU, F32),
    CASE(binary, PUM_FN_LESS, PUM_FN_EQUAL, F32),
    CASE(binary, PUM_FN_ADD, PUM_FN_MAX, PUM_INT32),
    CASE(binary, PUM_FN_LESS, PUM_FN_EQUAL, PUM_INT32),
    CASE(integer_edges, PUM_FN_DIV),
    CASE(integer_edges, PUM_FN_FMOD),
    CASE(integer_edges, PUM_FN_AND),
    CASE(integer_edges, PUM_FN_OR),
    CASE(integer_edges, PUM_FN_XOR),
    CASE(integer_edges, PUM_FN_SHIFT),
    CASE(logic, 0),
    CASE(bits_and_sums, 0),
    CASE(powers, -3),
    CASE(casts, F32),
    CASE(casts, PUM_INT8),
    CASE(casts, PUM_UINT8),
    CASE(casts, PUM_BOOL),
    CASE(views, F32),
    CASE(views, F16),
    CASE(pad, PUM_BORDER_CONSTANT),
    CASE(pad, PUM_BORDER_EDGE),
    CASE(pad, PUM_BORDER_REFLECT),
    CASE(gather, 0, F16),
    CASE(gather, 2, PUM_INT8),
    CASE(gather, 1, PUM_UINT8),
    CASE(wide_concat, 33),
    CASE(empty_and_scalar, 0),

    CASE(branches, 16, 11, 2),
    CASE(branches, 8, 8, 3),
    CASE(branches, 5, 8, 3),
    CASE(squeeze_and_excite, 18),
    CASE(channel_shuffle, 11),
    CASE(pixel_shuffle, 4),
    CASE(attention, 13, 3, 8),
    CASE(padded_conv, PUM_BORDER_CONSTANT),
    CASE(padded_conv, PUM_BORDER_REFLECT),
    CASE(long_chain, 40),
};

const size_t op_case_count = PUM_COUNT_OF(op_cases);
