// Quantised models, back in the form that ONNX Runtime and its providers compute in integers: each
// op between a DequantizeLinear and a QuantizeLinear.
//
// Activations arrive as the arithmetic of those two ops. Weights arrive as real numbers, since
// constants are folded; they give their scale away by all being multiples of it.
#include "writer.h"

#include <float.h>
#include <math.h>

// Of a level. Weights of float32 miss theirs by a hundredth of this at most.
#define TOLERANCE 2e-3
#define MOST_BIAS_LEVEL 0x1p30

// Activations -------------------------------------------------------------------------------------

// x itself and `neutral`, unless x is `op` of some value and a number.
static value optional(const writer *w, value x, const char *op, double neutral, double *out)
{
    *out = neutral;
    value inner = with_number(w, x, op, out);
    return inner == NONE ? x : inner;
}

// PyTorch multiplies by the reciprocal. The scale itself is then a constant nearby, and ops between
// equal scales can be dropped.
static double scale_behind(const graph *g, double reciprocal)
{
    for (value x = 0; x < g->value_count; x++)
        if (data_of(g, x) && dtype_of(g, x) == PUM_FLOAT32 && count_of(g, x) == 1 &&
            1 / (float)element(g, x, 0) == (float)reciprocal)
            return element(g, x, 0);
    return 1 / reciprocal;
}

static bool is_level(onnx_type type, double level)
{
    double lowest = type == ONNX_INT8 ? INT8_MIN : 0;
    return level == floor(level) && level >= lowest && level <= lowest + UINT8_MAX;
}

static bool match_quantize(const writer *w, value x, levels *out)
{
    value sum = with_number(w, with_number(w, x, "min", &out->high), "max", &out->low);
    const node *rounding = made_by(w, optional(w, sum, "add", 0, &out->zero), "round_even");
    if (!rounding)
        return false;
    out->source = optional(w, rounding->inputs[0], "div", 1, &out->scale);
    double reciprocal;
    value scaled = with_number(w, rounding->inputs[0], "mul", &reciprocal);
    if (scaled != NONE) {
        out->source = scaled;
        out->scale = scale_behind(w->g, reciprocal);
    }
    out->type = out->low < 0 ? ONNX_INT8 : ONNX_UINT8;
    return isnormal((float)out->scale) && out->scale > 0 && out->low <= out->high &&
           is_level(out->type, out->low) && is_level(out->type, out->high) &&
           is_level(out->type, out->zero);
}

void note_quantize(writer *w, const node *n)
{
    static const char *const passed[] = {"min", "max", "reshape", "permute"};
    levels to;
    if (!match_quantize(w, n->output, &to))
        return;
    w->forms[n->output].type = to.type;
    for (value x = to.source; x != NONE;) {
        w->forms[w->forms[x].root].quantized_next = true;
        const node *before = NULL;
        for (int i = 0; i < COUNT_OF(passed) && !before; i++)
            before = made_by(w, x, passed[i]);
        x = before ? before->inputs[0] : NONE;
    }
}

const char *write_quantize(writer *w, const node *n)
{
    levels to;
    if (!match_quantize(w, n->output, &to))
        return NULL;
    const char *x = use_at(w, to.source, w->forms[n->output].rank);
    if (to.high - to.low < UINT8_MAX)
        x = clip(w, x, ONNX_FLOAT, (to.low - to.zero) * to.scale, (to.high - to.zero) * to.scale);
    const char *scale = FLOAT(to.scale);
    return OP("QuantizeLinear", x, scale, onnx_scalar(&w->onnx, to.type, to.zero));
}

bool match_dequantize(const writer *w, value x, levels *out)
{
    out->source = optional(w, optional(w, x, "mul", 1, &out->scale), "sub", 0, &out->zero);
    out->type = w->forms[out->source].type;
    return dtype_of(w->g, x) == PUM_FLOAT32 &&
           (out->type == ONNX_INT8 || out->type == ONNX_UINT8) && isnormal((float)out->scale) &&
           out->scale > 0 && is_level(out->type, out->zero);
}

const char *dequantized(writer *w, levels of, shape dims)
{
    const char *x = use_as(w, of.source, of.type, dims), *scale = FLOAT(of.scale);
    return OP("DequantizeLinear", x, scale, onnx_scalar(&w->onnx, of.type, of.zero));
}

const char *write_dequantize(writer *w, const node *n)
{
    levels from;
    if (!match_dequantize(w, n->output, &from) || from.source == n->output)
        return NULL;
    return dequantized(w, from, with_rank(shape_of(w->g, n->output), w->forms[n->output].rank));
}

// Weights -----------------------------------------------------------------------------------------

// The weights of one channel, or of all: `runs` of `length` neighbours, `stride` apart.
typedef struct strip {
    int64_t first, runs, length, stride;
} strip;

static int64_t place_in(strip s, int64_t i)
{
    return s.first + i / s.length * s.stride + i % s.length;
}

static bool are_multiples(const float *data, strip s, double scale)
{
    for (int64_t i = 0; i < s.runs * s.length; i++) {
        double level = data[place_in(s, i)] / scale;
        if (!(fabs(level - rint(level)) <= TOLERANCE))
            return false;
    }
    return true;
}

// Finds the finest scale that the weights fit, as int8 around zero or else as any uint8. Weights
// that are all zero fit any, and get 0.
static bool find_levels(const float *data, strip s, onnx_type type, float *scale, int *zero)
{
    double least = 0, most = 0;
    for (int64_t i = 0; i < s.runs * s.length; i++) {
        least = fmin(least, data[place_in(s, i)]);
        most = fmax(most, data[place_in(s, i)]);
    }
    bool is_signed = type == ONNX_INT8;
    double span = is_signed ? fmax(most, -least) : most - least;
    bool has_extra_step = most < span * 127.5 / 128;  // There is a level -128, but no 128.
    *scale = 0;
    *zero = 0;
    for (int steps = is_signed ? INT8_MAX + has_extra_step : UINT8_MAX; steps > 0; steps--) {
        if (span > 0 && !are_multiples(data, s, span / steps))
            continue;
        *scale = (float)(span / steps);
        *zero = is_signed || span == 0 ? 0 : (int)rint(-least / *scale);
        return true;
    }
    return false;
}

typedef struct coding {
    onnx_type type;
    int64_t count;  // Of scales: 1, or one for each channel.
    float *scales, *bias_scales;
    uint8_t *zeros, *codes;
    int32_t *bias;
    // PyTorch leaves a bias real. An accelerator needs it whole; the CPU can stay exact in floats.
    bool may_round_bias;
} coding;

static bool encode_strip(weights of, strip s, int64_t index, double input_scale, coding *c)
{
    int zero;
    if (!find_levels(of.data, s, c->type, &c->scales[index], &zero))
        return false;
    int64_t channels = of.dims.dims[of.axis], end = c->count == 1 ? channels : index + 1;
    if (c->scales[index] == 0)  // So it can suit the bias.
        c->scales[index] =
            (float)fmax(of.bias ? fabsf(of.bias[index]) / input_scale * 0x1p-20 : 1, 0x1p-30);
    c->zeros[index] = (uint8_t)zero;
    c->bias_scales[index] = (float)input_scale * c->scales[index];
    for (int64_t i = 0; i < s.runs * s.length; i++)
        c->codes[place_in(s, i)] =
            (uint8_t)(lrintf(of.data[place_in(s, i)] / c->scales[index]) + zero);
    for (int64_t i = index; of.bias && i < end; i++) {
        double level = (double)of.bias[i] / c->bias_scales[index];
        bool is_whole = fabs(level - rint(level)) <= TOLERANCE + fabs(level) * 8 * FLT_EPSILON;
        if (!(fabs(level) < MOST_BIAS_LEVEL) || !(is_whole || c->may_round_bias))
            return false;
        c->bias[i] = (int32_t)rint(level);
    }
    return true;
}

static bool encode(weights of, double input_scale, coding *c)
{
    int64_t total = shape_count(of.dims), channels = of.dims.dims[of.axis];
    int64_t inner = shape_count(with_rank(of.dims, of.dims.rank - 1 - of.axis));
    for (int64_t i = 0; i < c->count; i++) {
        strip channel = {i * inner, total / channels / inner, inner, channels * inner};
        if (!encode_strip(of, c->count == 1 ? (strip){0, 1, total} : channel, i, input_scale, c))
            return false;
    }
    return true;
}

static const char *write_levels(writer *w, const char *codes, int axis, const coding *c,
                                const float *scales, const uint8_t *zeros)
{
    shape each = c->count == 1 ? (shape){0} : SHAPE(c->count);
    const char *scale = onnx_constant(&w->onnx, ONNX_FLOAT, each, scales);
    const char *zero = zeros ? onnx_constant(&w->onnx, c->type, each, zeros) : NULL;
    if (c->count > 1)
        onnx_set_int(&w->onnx, "axis", axis);
    return OP("DequantizeLinear", codes, scale, zero);
}

bool write_quantized_weights(writer *w, weights of, double input_scale, const char **data,
                             const char **bias)
{
    int64_t channels = of.dims.dims[of.axis];
    coding c = {
        .scales = NEW(w->memory, float, channels),
        .bias_scales = NEW(w->memory, float, channels),
        .zeros = NEW(w->memory, uint8_t, channels),
        .codes = NEW(w->memory, uint8_t, shape_count(of.dims)),
        .bias = NEW(w->memory, int32_t, channels),
        .may_round_bias = !w->on_cpu,
    };
    bool found = false;
    for (int attempt = 0; attempt < 4 && !found && !w->memory->failed; attempt++) {
        c.type = attempt % 2 ? ONNX_UINT8 : ONNX_INT8;
        c.count = attempt / 2 ? channels : 1;
        found = encode(of, input_scale, &c);
    }
    if (!found)
        return false;
    *data = write_levels(w, onnx_constant(&w->onnx, c.type, of.dims, c.codes), of.axis, &c,
                         c.scales, c.zeros);
    *bias = !of.bias ? NULL
                     : write_levels(w, onnx_constant(&w->onnx, ONNX_INT32, SHAPE(channels), c.bias),
                                    0, &c, c.bias_scales, NULL);
    return true;
}

// A sum or product of levels and a constant, whose result is quantised. Both must be of one type.
const char *write_quantized_constant(writer *w, const node *n)
{
    value constant;
    bool adds = is_op(n, "add");
    value x = with_constant(w, n->output, adds ? "add" : "mul", &constant);
    levels of_x;
    if (x == NONE || !w->forms[n->output].quantized_next || !match_dequantize(w, x, &of_x))
        return NULL;
    const float *data = data_of(w->g, constant);
    strip all = {0, 1, count_of(w->g, constant)};
    uint8_t *codes = NEW(w->memory, uint8_t, all.length);
    float scale;
    int zero;
    if (!codes || !find_levels(data, all, ONNX_UINT8, &scale, &zero) || scale == 0)
        return NULL;
    zero += of_x.type == ONNX_INT8 ? INT8_MIN : 0;
    for (int64_t i = 0; i < all.length; i++)
        codes[i] = (uint8_t)(lrintf(data[i] / scale) + zero);
    const char *y = onnx_constant(&w->onnx, of_x.type, shape_of(w->g, constant), codes);
    const char *size = FLOAT(scale);
    y = OP("DequantizeLinear", y, size, onnx_scalar(&w->onnx, of_x.type, zero));
    shape dims = with_rank(shape_of(w->g, x), w->forms[n->output].rank);
    return OP(adds ? "Add" : "Mul", dequantized(w, of_x, dims), y);
}
