// Quantised weights and blobs: the parts of the products that concern them, and the layers that do
// nothing else.
#include "import/ncnn/quantization.h"

#include "base/half.h"

#include <math.h>

#define INT8_LIMIT 127

static pum_id round_to_int8(pum_builder *b, pum_id x)
{
    return pum_spell_clamp(b, pum_build_unary(b, PUM_FN_ROUND_AWAY, x), -INT8_LIMIT, INT8_LIMIT);
}

pum_id pum_ncnn_quantize_to_fit(pum_builder *b, pum_id x, pum_axes axes, pum_id *scale)
{
    pum_id peak = pum_build_reduce(b, pum_build_unary(b, PUM_FN_ABS, x), PUM_REDUCE_MAX, axes);
    pum_id limit = pum_build_scalar(b, INT8_LIMIT);
    pum_id is_zero = pum_build_with_scalar(b, PUM_FN_EQUAL, peak, 0);
    pum_id fit = divide(b, limit, pum_build_select(b, is_zero, limit, peak));
    *scale = multiply(b, *scale, fit);
    return round_to_int8(b, multiply(b, x, fit));
}

void pum_ncnn_read_scales(ncnn_loader *loader, int slot, int64_t count, int64_t fan_in, int levels)
{
    float typical = (float)levels * sqrtf((float)fan_in / 3);
    pum_ncnn_read_floats(loader, slot, count, typical, 1.1f * typical);
}

static void read_blob_scales(ncnn_loader *loader, int slot, int64_t count)
{
    pum_ncnn_read_floats(loader, slot, count, 24, 32);
}

// Convolutions and inner products -----------------------------------------------------------------

// Each of `scales` serves an equal run of the weights.
static void quantize_weights(ncnn_loader *loader, ncnn_buffer weights, ncnn_buffer scales)
{
    int8_t *out = pum_ncnn_derive(loader, LINEAR_WEIGHTS, PUM_INT8, weights.count);
    int64_t run = weights.count / scales.count;
    for (int64_t i = 0; out && i < weights.count; i++) {
        float weight = weights.dtype == PUM_FLOAT16
                           ? pum_half_to_float(((const uint16_t *)weights.data)[i])
                           : ((const float *)weights.data)[i];
        float rounded = roundf(weight * ((const float *)scales.data)[i / run]);
        out[i] = (int8_t)fminf(fmaxf(rounded, -INT8_LIMIT), INT8_LIMIT);
    }
}

void pum_ncnn_load_linear(ncnn_loader *loader, const ncnn_layer *layer, ncnn_linear linear)
{
    int64_t count = linear.outputs * linear.fan_in;
    if (linear.scale_count)
        pum_ncnn_read_int8(loader, LINEAR_WEIGHTS, count, true);
    else
        pum_ncnn_read_weights(loader, LINEAR_WEIGHTS, count, linear.fan_in);
    read_bias(loader, LINEAR_BIAS, linear.biased ? linear.outputs : 0);
    if (!linear.scale_count)
        return;

    pum_ncnn_read_scales(loader, LINEAR_WEIGHT_SCALES, linear.scale_count, linear.fan_in,
                         INT8_LIMIT);
    read_blob_scales(loader, LINEAR_INPUT_SCALE, 1);
    read_blob_scales(loader, LINEAR_OUTPUT_SCALE, linear.int8_output);
    float *descale = pum_ncnn_derive(loader, LINEAR_DESCALE, PUM_FLOAT32, linear.outputs);
    if (!descale)
        return;
    const ncnn_buffer *buffers = layer->buffers;
    const float *scales = buffers[LINEAR_WEIGHT_SCALES].data;
    float input_scale = *(const float *)buffers[LINEAR_INPUT_SCALE].data;
    for (int64_t i = 0; i < linear.outputs; i++) {
        float scale = scales[i / (linear.outputs / linear.scale_count)];
        descale[i] = scale == 0 ? 0 : 1 / (input_scale * scale);
    }
    if (buffers[LINEAR_WEIGHTS].dtype != PUM_INT8)
        quantize_weights(loader, buffers[LINEAR_WEIGHTS], buffers[LINEAR_WEIGHT_SCALES]);
}

static pum_id quantize_with(ncnn_call *call, pum_id x, int slot)
{
    const ncnn_buffer *scale = &call->layer->buffers[slot];
    if (scale->count == 0)
        return x;
    return round_to_int8(call->b, affine(call->b, x, *(const float *)scale->data, 0));
}

pum_id pum_ncnn_linear_input(ncnn_call *call, pum_id x)
{
    return call->int8_input ? x : quantize_with(call, x, LINEAR_INPUT_SCALE);
}

pum_id pum_ncnn_linear_output(ncnn_call *call, pum_id y, int axis)
{
    y = pum_ncnn_apply(call, PUM_FN_MUL, y, LINEAR_DESCALE, axis);
    y = pum_ncnn_apply(call, PUM_FN_ADD, y, LINEAR_BIAS, axis);
    y = pum_ncnn_activate(call, y, 9);
    call->int8_output = call->layer->buffers[LINEAR_OUTPUT_SCALE].count > 0;
    return quantize_with(call, y, LINEAR_OUTPUT_SCALE);
}

// Gemm and MultiHeadAttention ---------------------------------------------------------------------

// From 400 up, the three digits give the bits, whether there are input scales, and the block size.
ncnn_coding pum_ncnn_coding(const ncnn_layer *layer)
{
    int term = (int)param_int(layer, 18, 0);
    if (term < 400)
        return (ncnn_coding){.int8 = term != 0};
    return (ncnn_coding){
        .bits = term / 100, .block = 32 << term % 10, .input_scales = term / 10 % 10 == 1};
}

ncnn_coding pum_ncnn_check_coding(ncnn_loader *loader, const ncnn_layer *layer)
{
    int64_t term = param_int(layer, 18, 0), bits = term / 100;
    bool blocks = (bits == 4 || bits == 6 || bits == 8) && term / 10 % 10 <= 1 && term % 10 <= 2;
    if (blocks || (term >= 0 && term <= 3))
        return pum_ncnn_coding(layer);
    pum_ncnn_refuse(loader, PUM_UNSUPPORTED, "its quantisation, 18=%" PRId64 ", is not supported",
                    term);
    return (ncnn_coding){0};
}

static int64_t packed_row_bytes(ncnn_coding coding, ncnn_matrix matrix)
{
    return pum_div_up(matrix.columns * coding.bits, 8);
}

void pum_ncnn_read_matrix(ncnn_loader *loader, ncnn_coding coding, ncnn_matrix matrix)
{
    if (coding.bits)
        pum_ncnn_read_packed(loader, matrix.slot, matrix.rows * packed_row_bytes(coding, matrix));
    else if (coding.int8)
        pum_ncnn_read_int8(loader, matrix.slot, matrix.rows * matrix.columns, false);
    else
        pum_ncnn_read_weights(loader, matrix.slot, matrix.rows * matrix.columns, matrix.columns);
}

void pum_ncnn_read_block_scales(ncnn_loader *loader, ncnn_coding coding, ncnn_matrix matrix)
{
    if (coding.bits)
        pum_ncnn_read_scales(loader, matrix.scale_slot,
                             matrix.rows * pum_div_up(matrix.columns, coding.block), matrix.columns,
                             1 << (coding.bits - 1));
}

// Signed fields fill each byte from its lowest bit, and may straddle two.
static int unpack_field(const uint8_t *row, int64_t index, int bits)
{
    const uint8_t *byte = row + index * bits / 8;
    int shift = (int)(index * bits % 8), sign = 1 << (bits - 1);
    int field = (byte[0] | (shift + bits > 8 ? byte[1] << 8 : 0)) >> shift & (2 * sign - 1);
    return field >= sign ? field - 2 * sign : field;
}

void pum_ncnn_unpack_blocks(ncnn_loader *loader, const ncnn_layer *layer, ncnn_matrix matrix)
{
    ncnn_coding coding = pum_ncnn_coding(layer);
    if (!coding.bits || !pum_ncnn_ok(loader))
        return;
    read_gain(loader, matrix.input_scale_slot, coding.input_scales ? matrix.columns : 0);
    const uint8_t *packed = layer->buffers[matrix.slot].data;
    const float *scales = layer->buffers[matrix.scale_slot].data;
    const float *factors = layer->buffers[matrix.input_scale_slot].data;
    float *out = pum_ncnn_derive(loader, matrix.slot, PUM_FLOAT32, matrix.rows * matrix.columns);
    for (int64_t row = 0; out && row < matrix.rows; row++) {
        for (int64_t i = 0; i < matrix.columns; i++) {
            float weight = (float)unpack_field(packed, i, coding.bits) / scales[i / coding.block];
            *out++ = factors ? weight * factors[i] : weight;
        }
        packed += packed_row_bytes(coding, matrix);
        scales += pum_div_up(matrix.columns, coding.block);
    }
}

// Layers ------------------------------------------------------------------------------------------

enum { SCALE_IN, SCALE_OUT, BIAS };

static int64_t count_param(ncnn_loader *loader, int id, int64_t least)
{
    return pum_ncnn_size(loader, id, least, least, NCNN_MAX_COUNT);
}

static void load_quantize(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    read_blob_scales(loader, SCALE_OUT, count_param(loader, 0, 1));
}

static pum_id quantize(ncnn_call *call, pum_id x)
{
    call->int8_output = true;
    return round_to_int8(call->b, pum_ncnn_apply(call, PUM_FN_MUL, x, SCALE_OUT, 0));
}

static pum_id emit_quantize(ncnn_call *call)
{
    return quantize(call, call->x);
}

static void load_dequantize(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_read_floats(loader, SCALE_IN, count_param(loader, 0, 1), 0.001f, 0.002f);
    read_bias(loader, BIAS, count_param(loader, 1, 0));
}

static pum_id emit_dequantize(ncnn_call *call)
{
    pum_id x = pum_build_cast(call->b, call->x, PUM_FLOAT32);
    x = pum_ncnn_apply(call, PUM_FN_MUL, x, SCALE_IN, 0);
    return pum_ncnn_apply(call, PUM_FN_ADD, x, BIAS, 0);
}

static void load_requantize(ncnn_loader *loader, const ncnn_layer *layer)
{
    pum_ncnn_check_activation(loader, layer, 3);
    pum_ncnn_read_floats(loader, SCALE_IN, count_param(loader, 0, 1), 0.001f, 0.002f);
    read_blob_scales(loader, SCALE_OUT, count_param(loader, 1, 1));
    read_bias(loader, BIAS, count_param(loader, 2, 0));
}

static pum_id emit_requantize(ncnn_call *call)
{
    return quantize(call, pum_ncnn_activate(call, emit_dequantize(call), 3));
}

const ncnn_type pum_ncnn_quantization[] = {
    {"Quantize", emit_quantize, load_quantize, NCNN_KEEPS_SHAPE},
    {"Dequantize", emit_dequantize, load_dequantize, NCNN_KEEPS_SHAPE | NCNN_TAKES_INT32},
    {"Requantize", emit_requantize, load_requantize, NCNN_KEEPS_SHAPE | NCNN_TAKES_INT32},
    {0},
};
