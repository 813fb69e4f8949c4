// Windows, Fourier transforms and mel filters. A transform is a product with a matrix of waves,
// which at the lengths of audio frames is what a GPU does fastest.
#include "import/onnx/spell.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>

#define TAU 6.283185307179586
#define MAX_TRANSFORM 8192

// A length that input `index` gives, or else `usual`.
static bool read_length(onnx_call *call, int index, int64_t usual, int64_t *out)
{
    double length;
    if (!pum_onnx_number(call, index, (double)usual, &length) ||
        !pum_onnx_require(call, length >= 1 && length < INT32_MAX, "%g is no length", length))
        return false;
    *out = (int64_t)length;
    return true;
}

static void output_table(onnx_call *call, pum_id table)
{
    onnx_type type = pum_onnx_type_attribute(call, "output_datatype", ONNX_FLOAT);
    pum_onnx_output(call, 0, pum_onnx_convert(call, table, type), type);
}

enum { HANN, HAMMING, BLACKMAN };

static void emit_window(onnx_call *call)
{
    static const double harmonics[][3] = {
        [HANN] = {0.5, -0.5}, [HAMMING] = {25 / 46.0, -21 / 46.0}, [BLACKMAN] = {0.42, -0.5, 0.08}};

    int64_t size;
    if (!read_length(call, 0, 0, &size))
        return;
    const double *weights = harmonics[call->variant];
    double period = (double)(pum_onnx_int(call, "periodic", 1) ? size : size - 1);
    pum_id id;
    float *window = pum_build_table(call->b, PUM_FLOAT32, PUM_SHAPE(size), &id);
    for (int64_t i = 0; window && i < size; i++) {
        double angle = TAU * (double)i / period;
        window[i] = (float)(weights[0] + weights[1] * cos(angle) + weights[2] * cos(2 * angle));
    }
    output_table(call, id);
}

static double mel_of(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

static void emit_mel_weight_matrix(onnx_call *call)
{
    int64_t bands, length, rate;
    double low, high;
    if (!read_length(call, 0, 0, &bands) || !read_length(call, 1, 0, &length) ||
        !read_length(call, 2, 0, &rate) || !pum_onnx_number(call, 3, 0, &low) ||
        !pum_onnx_number(call, 4, 0, &high) ||
        !pum_onnx_require(call, low >= 0 && low <= high && high <= (double)rate,
                          "%g to %g Hz are no band at %" PRId64 " samples a second", low, high,
                          rate))
        return;
    int64_t bins = length / 2 + 1;
    pum_id id;
    float *weights = pum_build_table(call->b, PUM_FLOAT32, PUM_SHAPE(bins, bands), &id);
    double step = (mel_of(high) - mel_of(low)) / (double)(bands + 2);
    for (int64_t band = 0; weights && band < bands; band++) {
        int64_t corners[3];  // Of the band's triangle, in whole bins.
        for (int i = 0; i < 3; i++) {
            double hertz = 700 * (pow(10, (mel_of(low) + step * (double)(band + i)) / 2595) - 1);
            corners[i] = (int64_t)(hertz * (double)(length + 1) / (double)rate);
        }
        for (int64_t bin = corners[0]; bin <= corners[2] && bin < bins; bin++) {
            int64_t foot = corners[bin < corners[1] ? 0 : 2];
            weights[bin * bands + band] =
                bin == corners[1] ? 1 : (float)(bin - foot) / (float)(corners[1] - foot);
        }
    }
    output_table(call, id);
}

// Transforms --------------------------------------------------------------------------------------

// Numbers have one part if they are real, and two if they are complex.
typedef struct transform {
    int64_t length;
    int64_t inputs, input_parts;  // Inputs beyond these count as zero.
    int64_t outputs, output_parts;
    bool inverse;
} transform;

// The cosine and sine of each `length`th of a turn, exact where they are 0.
static const double *make_circle(onnx_call *call, int64_t length)
{
    double *circle = pum_onnx_alloc(call, 2 * length, sizeof *circle);
    for (int64_t i = 0; circle && i < length; i++) {
        double angle = TAU * (double)i / (double)length;
        circle[2 * i] = 4 * i == length || 4 * i == 3 * length ? 0 : cos(angle);
        circle[2 * i + 1] = 2 * i == length ? 0 : sin(angle);
    }
    return circle;
}

// [outputs * output_parts, inputs, input_parts]
static pum_id make_waves(onnx_call *call, const transform *t)
{
    if (t->length > MAX_TRANSFORM)
        return pum_build_fail(call->b, PUM_UNSUPPORTED,
                              "it transforms at most %d samples, not %" PRId64, MAX_TRANSFORM,
                              t->length);
    const double *circle = make_circle(call, t->length);
    pum_id id;
    pum_shape shape = PUM_SHAPE(t->outputs * t->output_parts, t->inputs, t->input_parts);
    float *out = pum_build_table(call->b, PUM_FLOAT32, shape, &id);
    for (int64_t row = 0; out && circle && row < shape.dims[0]; row++) {
        for (int64_t j = 0; j < t->inputs; j++) {
            // A real output comes from half a spectrum, whose inner bins stand for their mirrors
            // too.
            bool mirrored = t->output_parts == 1 && j > 0 && 2 * j < t->length;
            double gain = (mirrored ? 2 : 1) / (t->inverse ? (double)t->length : 1);
            const double *turn = &circle[2 * (row / t->output_parts * j % t->length)];
            double cosine = gain * turn[0], sine = gain * (t->inverse ? turn[1] : -turn[1]);
            bool imaginary = row % t->output_parts;
            *out++ = (float)(imaginary ? sine : cosine);
            if (t->input_parts == 2)
                *out++ = (float)(imaginary ? cosine : -sine);
        }
    }
    return id;
}

static bool require_signal(onnx_call *call, const pum_shape *shape)
{
    int64_t parts = shape->rank >= 2 ? shape->dims[shape->rank - 1] : 0;
    return pum_onnx_require(call, parts == 1 || parts == 2,
                            "shape %s does not end in the 1 or 2 parts of a number",
                            pum_shape_format(shape).text);
}

static void emit_dft(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    onnx_ints named;
    if (!require_signal(call, &shape) || !pum_onnx_ints_operand(call, 2, NULL, &named))
        return;
    int inner = shape.rank - 2;
    int axis = named.count > 0 ? pum_onnx_axis(call, named.items[0], shape.rank)
                               : pum_onnx_axis_attribute(call, call->opset < 20 ? 1 : -2);
    bool inverse = pum_onnx_int(call, "inverse", 0), half = pum_onnx_int(call, "onesided", 0);
    bool to_real = inverse && half;
    int64_t extent = shape.dims[axis], length;
    if (!pum_onnx_require(call, axis <= inner, "the last axis cannot be transformed") ||
        !read_length(call, 1, to_real ? 2 * (extent - 1) : extent, &length))
        return;
    transform t = {
        .length = length,
        .inputs = pum_min(extent, to_real ? length / 2 + 1 : length),
        .input_parts = shape.dims[inner + 1],
        .outputs = half && !inverse ? length / 2 + 1 : length,
        .output_parts = to_real ? 1 : 2,
        .inverse = inverse,
    };
    x = pum_spell_swap_axes(b, pum_build_slice(b, x, axis, 0, t.inputs, 1), axis, inner);
    shape = pum_build_shape(b, x);
    shape.dims[inner] = t.outputs;
    shape.dims[inner + 1] = t.output_parts;
    pum_id waves = pum_spell_matrix(b, make_waves(call, &t), 1);
    x = pum_build_matmul(b, pum_spell_matrix(b, x, inner), waves, true);
    pum_onnx_result(call, pum_spell_swap_axes(b, pum_build_reshape(b, x, shape), axis, inner));
}

// A convolution, whose channels are the parts of the numbers.
static void emit_stft(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    x = pum_build_shape(b, x).rank == 2 ? pum_spell_unsqueeze(b, x, 2) : x;
    pum_shape shape = pum_build_shape(b, x);
    bool windowed = pum_onnx_has_input(call, 2);
    int64_t hop, length;
    if (!require_signal(call, &shape) || !read_length(call, 1, 0, &hop) ||
        !read_length(call, 3, windowed ? pum_onnx_shape(call, 2).dims[0] : shape.dims[1], &length))
        return;
    int64_t bins = pum_onnx_int(call, "onesided", 1) ? length / 2 + 1 : length;
    transform t = {length, length, shape.dims[shape.rank - 1], bins, .output_parts = 2};
    pum_id waves = pum_spell_swap_axes(b, make_waves(call, &t), 1, 2);
    if (windowed)
        waves = pum_build_binary(b, PUM_FN_MUL, waves,
                                 pum_build_reshape(b, pum_onnx_input(call, 2), PUM_SHAPE(length)));
    pum_conv_attrs conv = {.window = {{length, hop, .dilation = 1}}, .groups = 1};
    x = pum_build_conv(b, pum_spell_swap_axes(b, x, 1, 2), waves, &conv);
    x = pum_spell_swap_axes(b, x, 1, 2);
    pum_shape spectra = PUM_SHAPE(shape.dims[0], pum_build_shape(b, x).dims[1], bins, 2);
    pum_onnx_result(call, pum_build_reshape(b, x, spectra));
}

const onnx_op pum_onnx_signal_ops[] = {
    {"BlackmanWindow", emit_window, 1, BLACKMAN, "output_datatype periodic"},
    {"HammingWindow", emit_window, 1, HAMMING, "output_datatype periodic"},
    {"HannWindow", emit_window, 1, HANN, "output_datatype periodic"},
    {"MelWeightMatrix", emit_mel_weight_matrix, 5, .attributes = "output_datatype"},
    {"DFT", emit_dft, 1, .attributes = "axis inverse onesided"},
    {"STFT", emit_stft, 2, .attributes = "onesided"},
    {0},
};
