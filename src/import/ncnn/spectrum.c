// The short-time Fourier transform and its inverse. Each frame is a product with fixed waves, so
// they are a convolution and a transposed one, whose channels are the real and the imaginary part
// of each frequency.
#include "import/ncnn/layer.h"

#include <math.h>

#define TAU 6.283185307179586
#define MAX_FRAME (1 << 14)

enum { RECTANGLE, HANN, HAMMING };
enum { UNSCALED, BY_FRAME, BY_WINDOW };

typedef struct transform {
    int64_t frame, hop;
    int64_t margin;  // Added at both ends of the signal to centre the frames.
    const float *window;
    double norm;  // What the spectrum is divided by.
} transform;

static void load_transform(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    int64_t frame = pum_ncnn_size(loader, 0, 0, 1, MAX_FRAME);
    pum_ncnn_option(loader, 1, 0, 0, 2);
    pum_ncnn_size(loader, 2, frame / 4, 1, NCNN_MAX_COUNT);
    pum_ncnn_option(loader, 6, 2, 0, 2);
    pum_ncnn_option(loader, 7, UNSCALED, UNSCALED, BY_WINDOW);
    int64_t length = pum_ncnn_size(loader, 3, frame, 1, frame);
    static const double depths[] = {[RECTANGLE] = 0, [HANN] = 0.5, [HAMMING] = 0.46};
    double depth = depths[pum_ncnn_option(loader, 4, RECTANGLE, RECTANGLE, HAMMING)];

    float *window = pum_ncnn_derive(loader, 0, PUM_FLOAT32, frame);
    for (int64_t i = 0; window && i < length; i++)
        window[(frame - length) / 2 + i] =
            (float)(1 - depth - depth * cos(TAU * (double)i / (double)length));
}

static transform describe(const ncnn_layer *layer)
{
    transform t = {.frame = param_int(layer, 0, 0), .window = layer->buffers[0].data};
    t.hop = param_int(layer, 2, t.frame / 4);
    t.margin = param_int(layer, 5, 1) ? t.frame / 2 : 0;
    double energy = 0;
    for (int64_t i = 0; i < t.frame; i++)
        energy += (double)t.window[i] * t.window[i];
    double squares[] = {[UNSCALED] = 1, [BY_FRAME] = (double)t.frame, [BY_WINDOW] = energy};
    t.norm = sqrt(squares[param_int(layer, 7, UNSCALED)]);
    return t;
}

// Two rows: the windowed cosine of `frequency` and its negated sine, both delayed by `phase`.
static float *write_waves(float *out, const transform *t, int64_t frequency, double phase,
                          double gain)
{
    for (int64_t i = 0; i < t->frame; i++) {
        double angle = TAU * (double)(frequency * i % t->frame) / (double)t->frame - phase;
        out[i] = (float)(gain * t->window[i] * cos(angle));
        out[t->frame + i] = (float)(-gain * t->window[i] * sin(angle));
    }
    return out + 2 * t->frame;
}

// Parameter 1 asks for complex numbers, magnitudes or powers.
static pum_id emit_spectrogram(ncnn_call *call)
{
    static const pum_border borders[] = {PUM_BORDER_CONSTANT, PUM_BORDER_EDGE, PUM_BORDER_REFLECT};
    pum_builder *b = call->b;
    transform t = describe(call->layer);
    int64_t frequencies = param_int(call->layer, 8, 1) ? t.frame / 2 + 1 : t.frame;
    pum_id waves;
    float *row = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(2 * frequencies, 1, t.frame), &waves);
    for (int64_t i = 0; row && i < frequencies; i++)
        row = write_waves(row, &t, i, 0, 1 / t.norm);

    pum_id x = pum_build_reshape(b, call->x, PUM_SHAPE(1, 1, pum_ncnn_extent(&call->shape, 'w')));
    x = pum_build_pad(b, x,
                      &(pum_pad_attrs){borders[param_int(call->layer, 6, 2)],
                                       .before = {0, 0, t.margin}, .after = {0, 0, t.margin}});
    pum_id y = pum_build_conv(b, x, waves, &(pum_conv_attrs){{{t.frame, t.hop, 1}}, .groups = 1});
    y = pum_build_reshape(b, y, PUM_SHAPE(frequencies, 2, pum_build_shape(b, y).dims[2]));

    int64_t exponent = param_int(call->layer, 1, 0);
    if (exponent == 0)
        return pum_build_permute(b, y, (int[PUM_MAX_RANK]){0, 2, 1});
    y = squeeze(b, pum_build_reduce(b, power(b, y, 2), PUM_REDUCE_SUM, 1 << 1), 1 << 1);
    return exponent == 1 ? pum_build_unary(b, PUM_FN_SQRT, y) : y;
}

// Weights [parts, 2 * frequencies, frame]. The imaginary part is the real one a quarter turn later.
// In half a spectrum, a frequency also stands for its mirror image, which doubles its real part and
// cancels its imaginary one.
static pum_id inverse_waves(pum_builder *b, const transform *t, int64_t frequencies, int first_part,
                            int parts)
{
    pum_id waves;
    float *row =
        pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(parts, 2 * frequencies, t->frame), &waves);
    for (int part = first_part; row && part < first_part + parts; part++) {
        for (int64_t i = 0; i < frequencies; i++) {
            bool mirrored = i > 0 && t->frame - i >= frequencies;
            row = write_waves(row, t, i, part * TAU / 4, !mirrored ? 1 : part == 0 ? 2 : 0);
        }
    }
    return waves;
}

// What undoes the scaling and the overlap of the windows, for each sample.
static pum_id inverse_envelope(pum_builder *b, const transform *t, int64_t frames, int64_t samples)
{
    pum_id table;
    pum_build_spend(b, PUM_QUOTA_WORK, frames * t->frame);
    float *envelope = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(samples), &table);
    for (int64_t i = 0; envelope && i < frames * t->frame; i++) {
        int64_t tap = i % t->frame, sample = i / t->frame * t->hop + tap - t->margin;
        if (sample >= 0 && sample < samples)
            envelope[sample] += t->window[tap] * t->window[tap];
    }
    for (int64_t i = 0; envelope && i < samples; i++)
        envelope[i] = (float)(t->norm / (double)t->frame / (envelope[i] == 0 ? 1 : envelope[i]));
    return table;
}

// Parameter 1 asks for complex numbers, or their real or imaginary parts.
static pum_id emit_inverse(ncnn_call *call)
{
    pum_builder *b = call->b;
    transform t = describe(call->layer);
    int64_t frequencies = call->shape.dims[0], frames = call->shape.dims[1];
    if (call->shape.rank != 3 || call->shape.dims[2] != 2 ||
        (frequencies != t.frame && frequencies != t.frame / 2 + 1))
        return pum_build_fail(b, PUM_BAD_INPUT, "%s is no complex spectrum of frames of %" PRId64,
                              pum_shape_format(&call->shape).text, t.frame);

    int64_t choice = param_int(call->layer, 1, 0);
    pum_id waves = inverse_waves(b, &t, frequencies, choice == 2, choice == 0 ? 2 : 1);
    pum_id x = pum_build_permute(b, call->x, (int[PUM_MAX_RANK]){0, 2, 1});
    x = pum_build_reshape(b, x, PUM_SHAPE(1, 2 * frequencies, frames));
    pum_conv_attrs overlap = {{{t.frame, t.hop, 1, t.margin, t.margin}}, 1, .transposed = true};
    pum_id y = squeeze(b, pum_build_conv(b, x, waves, &overlap), 1);
    y = multiply(b, y, inverse_envelope(b, &t, frames, pum_build_shape(b, y).dims[1]));
    return choice == 0 ? transpose(b, y) : pum_spell_flat(b, y);
}

const ncnn_type pum_ncnn_spectra[] = {
    {"Spectrogram", emit_spectrogram, load_transform},
    {"InverseSpectrogram", emit_inverse, load_transform},
    {0},
};
