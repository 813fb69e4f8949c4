// ncnn's int8 arithmetic, done in float32 on whole numbers. A scale multiplies on the way to int8,
// halves round away from zero, and the range is -127 to 127.
#pragma once

#include "import/ncnn/layer.h"

// Reads the scales of weights that span `levels` on either side of zero.
void pum_ncnn_read_scales(ncnn_loader *loader, int slot, int64_t count, int64_t fan_in, int levels);

// Rounds x with the scale that fits its largest magnitude along `axes`. That scale, with those axes
// of extent 1, is multiplied into `*scale`.
pum_id pum_ncnn_quantize_to_fit(pum_builder *b, pum_id x, pum_axes axes, pum_id *scale);

// Convolutions and inner products -----------------------------------------------------------------

// Their buffers. They share the parameters of the activation, 9 and 10, and of quantisation, 8.
enum {
    LINEAR_WEIGHTS,
    LINEAR_BIAS,
    LINEAR_WEIGHT_SCALES,
    LINEAR_INPUT_SCALE,
    LINEAR_OUTPUT_SCALE,
    LINEAR_DESCALE,  // Derived: what turns each output's sum back into a real number.
};

typedef struct ncnn_linear {
    int64_t outputs, fan_in;
    bool biased;
    int64_t scale_count;  // Each serves an equal share of the outputs. Zero if not quantised.
    bool int8_output;
} ncnn_linear;

void pum_ncnn_load_linear(ncnn_loader *loader, const ncnn_layer *layer, ncnn_linear linear);

// What comes before the product, and what follows it, where `axis` is that of the outputs.
pum_id pum_ncnn_linear_input(ncnn_call *call, pum_id x);
pum_id pum_ncnn_linear_output(ncnn_call *call, pum_id y, int axis);

// product.c: an InnerProduct with the layer's buffers.
pum_id pum_ncnn_inner_product(ncnn_call *call);

// Gemm and MultiHeadAttention ---------------------------------------------------------------------

// How parameter 18 stores their matrices.
typedef struct ncnn_coding {
    bool int8;          // Operands that come at run time are then quantised to fit.
    int bits, block;    // If not zero: weights of 4, 6 or 8 bits, with a scale for each block.
    bool input_scales;  // These also have a factor for each column.
} ncnn_coding;

ncnn_coding pum_ncnn_coding(const ncnn_layer *layer);
ncnn_coding pum_ncnn_check_coding(ncnn_loader *loader, const ncnn_layer *layer);

typedef struct ncnn_matrix {
    int64_t rows, columns;
    int slot, scale_slot, input_scale_slot;
} ncnn_matrix;

// The steps of reading a matrix, between which a file has other buffers. Unpacking reads the input
// scales and leaves float32 weights. The last two do nothing unless it is in blocks.
void pum_ncnn_read_matrix(ncnn_loader *loader, ncnn_coding coding, ncnn_matrix matrix);
void pum_ncnn_read_block_scales(ncnn_loader *loader, ncnn_coding coding, ncnn_matrix matrix);
void pum_ncnn_unpack_blocks(ncnn_loader *loader, const ncnn_layer *layer, ncnn_matrix matrix);
