// Convolutions and matrix products. Constant weights take in the factors and terms that follow for
// each channel, such as a bias and a batch norm.
#include "writer.h"

#include <math.h>

#define MOST_FOLDED 8
// Up to this many products of int8, a sum is exact in float32, where ONNX Runtime is fastest.
#define MOST_EXACT_TERMS 1024

static bool is_transposed(const node *n)
{
    return number(n, is_op(n, "conv") ? "transposed" : "transpose_b") != 0;
}

static bool is_transposed_conv(const node *n)
{
    return is_op(n, "conv") && is_transposed(n);
}

// The axis of the weights along which the result's channels lie.
static int channel_axis(const graph *g, const node *n)
{
    return is_op(n, "conv") ? 0 : shape_of(g, n->inputs[1]).rank - 1 - is_transposed(n);
}

static int64_t depth_of(const graph *g, const node *n)
{
    shape s = shape_of(g, n->inputs[1]);
    return is_op(n, "conv") ? shape_count(s) / s.dims[0] : s.dims[s.rank - 2 + is_transposed(n)];
}

static bool needs_integers(const graph *g, const node *n)
{
    return dtype_of(g, n->output) == PUM_INT32 && depth_of(g, n) > MOST_EXACT_TERMS;
}

// The ops themselves ------------------------------------------------------------------------------

typedef struct operands {
    const char *x, *weights;
    const char *bias;  // May be NULL.
    const char *zero;  // Of both, if they are uint8; otherwise NULL.
} operands;

static const char *check_conv(const graph *g, const node *n)
{
    if (!is_transposed(n))
        return NULL;
    shape stride = numbers(n, "stride");
    for (int i = 0; i < stride.rank; i++)
        if (numbers(n, "before").dims[i] < 0 || -numbers(n, "after").dims[i] >= stride.dims[i])
            return "ONNX cannot extend a transposed convolution so far";
    return needs_integers(g, n) ? "ONNX has no transposed convolution of integers" : NULL;
}

// ONNX has the weights of a transposed convolution as [C, O / groups, size...].
static const char *input_major(writer *w, const node *n, const char *name)
{
    shape s = shape_of(w->g, n->inputs[1]);
    int64_t groups = (int64_t)number(n, "groups");
    int64_t outputs = s.dims[0] / groups, inputs = s.dims[1];
    name = reshape(w, name, SHAPE(groups, outputs, inputs, shape_count(with_rank(s, s.rank - 2))));
    s.dims[0] = groups * inputs;
    s.dims[1] = outputs;
    return reshape(w, permute(w, name, SHAPE(0, 2, 1, 3)), s);
}

static const char *convolve(writer *w, const node *n, operands in)
{
    shape before = numbers(n, "before"), after = numbers(n, "after"), extra = {after.rank};
    if (is_transposed(n)) {
        // Where it can, it crops both ends alike and then extends, as exporters do.
        for (int i = 0; i < after.rank; i++) {
            int64_t uneven = before.dims[i] - after.dims[i];
            bool evens = uneven > 0 && uneven < numbers(n, "stride").dims[i];
            extra.dims[i] = evens ? uneven : after.dims[i] < 0 ? -after.dims[i] : 0;
            after.dims[i] += extra.dims[i];
        }
        onnx_set_list(&w->onnx, "output_padding", extra);
    }
    set_windows(w, numbers(n, "size"), numbers(n, "stride"), numbers(n, "dilation"), before, after);
    onnx_set_int(&w->onnx, "group", (int64_t)number(n, "groups"));
    return in.zero ? OP("ConvInteger", in.x, in.weights, in.zero, in.zero)
                   : OP(is_transposed(n) ? "ConvTranspose" : "Conv", in.x, in.weights, in.bias);
}

const char *swap_last_axes(writer *w, const char *x, int rank)
{
    shape order = {rank};
    for (int axis = 0; axis < rank; axis++)
        order.dims[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return permute(w, x, order);
}

static const char *multiply(writer *w, const node *n, operands in, bool as_gemm)
{
    if (as_gemm) {
        onnx_set_int(&w->onnx, "transB", is_transposed(n));
        return OP("Gemm", in.x, in.weights, in.bias);
    }
    if (is_transposed(n))
        in.weights = swap_last_axes(w, in.weights, shape_of(w->g, n->inputs[1]).rank);
    const char *y = OP(in.zero ? "MatMulInteger" : "MatMul", in.x, in.weights, in.zero, in.zero);
    return in.bias ? OP("Add", y, in.bias) : y;
}

// Operands ----------------------------------------------------------------------------------------

// With both factors unsigned, ONNX Runtime's sums are exact on every processor.
static const char *use_unsigned(writer *w, value x, const char *zero)
{
    return OP("BitwiseXor", use_as(w, x, ONNX_UINT8, shape_of(w->g, x)), zero);
}

static const char *write_product(writer *w, const node *n)
{
    value x = n->inputs[0], y = n->inputs[1];
    if (stays_packed(w, n))
        return write_packed_product(w, n);
    operands in = {0};
    if (needs_integers(w->g, n)) {
        in.zero = onnx_scalar(&w->onnx, ONNX_UINT8, 128);
        in.x = use_unsigned(w, x, in.zero);
        in.weights = use_unsigned(w, y, in.zero);
    } else {
        in.x = use_as(w, x, ONNX_FLOAT, shape_of(w->g, x));
        in.weights = use_as(w, y, ONNX_FLOAT, shape_of(w->g, y));
    }
    if (is_transposed_conv(n))
        in.weights = input_major(w, n, in.weights);
    const char *result = is_op(n, "conv") ? convolve(w, n, in) : multiply(w, n, in, false);
    return dtype_of(w->g, n->output) == PUM_INT32 && !in.zero ? cast(w, result, ONNX_INT32)
                                                              : result;
}

// Folding -----------------------------------------------------------------------------------------

// A product with constant weights, and what is done to each of its channels: the last step first.
typedef struct chain {
    const node *product;
    struct {
        value constant;
        bool multiplies;
    } steps[MOST_FOLDED];
    int count;
} chain;

// Whether a finite constant has one number for all of the product's result, or for each channel.
static bool is_per_channel(const graph *g, const node *product, value constant)
{
    shape result = shape_of(g, product->output), wanted = with_rank(SHAPE(1), result.rank);
    int axis = is_op(product, "conv") ? 1 : result.rank - 1;
    int64_t count = count_of(g, constant);
    wanted.dims[axis] = count == 1 ? 1 : result.dims[axis];
    bool fits = same_shape(shape_of(g, constant), wanted);
    for (int64_t i = 0; fits && i < count; i++)
        fits = isfinite(element(g, constant, i));
    return fits;
}

static bool match_chain(const writer *w, value y, chain *out)
{
    for (out->count = 0;; out->count++) {
        const node *conv = made_by(w, y, "conv");
        out->product = conv ? conv : made_by(w, y, "matmul");
        if (out->product)
            break;
        if (out->count == MOST_FOLDED)
            return false;
        bool multiplies = out->steps[out->count].multiplies = made_by(w, y, "mul") != NULL;
        y = with_constant(w, y, multiplies ? "mul" : "add", &out->steps[out->count].constant);
        if (!is_private(w, y))
            return false;
    }
    const node *n = out->product;
    bool is_known = data_of(w->g, n->inputs[1]) ||
                    (made_by(w, n->inputs[1], "dequantize") && !stays_packed(w, n));
    bool fits = is_known && dtype_of(w->g, n->output) == PUM_FLOAT32 &&
                (is_op(n, "conv") || shape_of(w->g, n->inputs[1]).rank == 2);
    for (int i = 0; fits && i < out->count; i++)
        fits = is_per_channel(w->g, n, out->steps[i].constant);
    return fits;
}

// No data if memory has run out.
static weights fold(writer *w, const chain *c)
{
    value given = c->product->inputs[1];
    weights out = {.dims = shape_of(w->g, given), .axis = channel_axis(w->g, c->product)};
    int64_t channels = out.dims.dims[out.axis], total = shape_count(out.dims);
    float *factors = NEW(w->memory, float, channels), *bias = NEW(w->memory, float, channels);
    const node *packed = made_by(w, given, "dequantize");
    const float *real = packed                                 ? unpack(w, packed)
                        : dtype_of(w->g, given) == PUM_FLOAT32 ? data_of(w->g, given)
                                                               : NULL;
    if (!factors || !bias || (packed && !real))
        return out;
    bool scaled = !real;
    for (int64_t channel = 0; channel < channels; channel++)
        factors[channel] = 1;
    for (int i = 0; i < c->count; i++) {
        value constant = c->steps[i].constant;
        for (int64_t channel = 0, count = count_of(w->g, constant); channel < channels; channel++) {
            float term = factors[channel] * (float)element(w->g, constant, channel % count);
            if (c->steps[i].multiplies)
                factors[channel] = term;
            else
                bias[channel] += term;
        }
        scaled |= c->steps[i].multiplies;
        out.bias = c->steps[i].multiplies ? out.bias : bias;
    }
    float *data = scaled ? NEW(w->memory, float, total) : NULL;
    int64_t inner = out.axis == 0 ? total / channels : 1;
    for (int64_t i = 0; data && i < total; i++)
        data[i] = (real ? real[i] : (float)element(w->g, given, i)) * factors[i / inner % channels];
    out.data = scaled ? data : real;
    return out;
}

bool match_linear(writer *w, value y, value *x, weights *out)
{
    shape dims = shape_of(w->g, y);
    const node *reshaping = made_by(w, y, "reshape");
    chain c;
    if (!match_chain(w, reshaping ? reshaping->inputs[0] : y, &c) || !is_op(c.product, "matmul"))
        return false;
    *x = c.product->inputs[0];
    *out = fold(w, &c);
    return out->dims.dims[out->axis] == dims.dims[dims.rank - 1];
}

// What input_major() does, for one group. Providers want quantised weights ready to use.
static weights swap_channels(writer *w, weights from)
{
    int64_t outputs = from.dims.dims[0], inputs = from.dims.dims[1];
    int64_t taps = shape_count(from.dims) / outputs / inputs;
    float *data = from.data ? NEW(w->memory, float, shape_count(from.dims)) : NULL;
    for (int64_t i = 0; data && i < outputs * inputs; i++)
        memcpy(data + (i % inputs * outputs + i / inputs) * taps, from.data + i * taps,
               (size_t)taps * sizeof *data);
    from.dims.dims[0] = inputs;
    from.dims.dims[1] = outputs;
    return (weights){data, from.bias, from.dims, 1};
}

const char *write_scaled_product(writer *w, const node *last)
{
    chain c;
    if (!match_chain(w, last->output, &c))
        return NULL;
    const node *n = c.product;
    bool swaps = is_transposed_conv(n) && number(n, "groups") == 1;
    weights folded = swaps ? swap_channels(w, fold(w, &c)) : fold(w, &c);
    if (!folded.data)
        return "";

    operands in = {0};
    levels of_x;
    bool regroups = is_transposed_conv(n) && !swaps;  // QNN loses the scales on the way.
    bool quantized = !regroups && match_dequantize(w, n->inputs[0], &of_x) &&
                     w->forms[last->output].quantized_next &&
                     write_quantized_weights(w, folded, of_x.scale, &in.weights, &in.bias);
    if (!quantized) {
        in.weights = onnx_constant(&w->onnx, ONNX_FLOAT, folded.dims, folded.data);
        if (folded.bias)
            in.bias = onnx_constant(&w->onnx, ONNX_FLOAT, SHAPE(folded.dims.dims[folded.axis]),
                                    folded.bias);
    }
    if (regroups)
        in.weights = input_major(w, n, in.weights);

    // Only a Gemm has a bias, and can read quantised weights transposed.
    shape from = shape_of(w->g, n->inputs[0]), to = shape_of(w->g, n->output);
    bool as_gemm =
        is_op(n, "matmul") && (from.rank == 2 || (quantized && (in.bias || is_transposed(n))));
    if (as_gemm)
        from = SHAPE(shape_count(from) / depth_of(w->g, n), depth_of(w->g, n));
    in.x = quantized ? dequantized(w, of_x, from) : use_as(w, n->inputs[0], ONNX_FLOAT, from);
    const char *y = is_op(n, "conv") ? convolve(w, n, in) : multiply(w, n, in, as_gemm);
    int rank = w->forms[last->output].rank;
    return rank == from.rank ? y : reshape(w, y, with_rank(to, rank));
}

const op_entry product_ops[] = {
    {"conv", write_product, NULL, check_conv},
    {"matmul", write_product},
    {"attention", write_attention},
    {"dequantize", write_unpacked, NULL, check_unpacked},
    {0},
};
