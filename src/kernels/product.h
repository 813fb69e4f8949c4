// Convolutions and matrix products as one problem: for each item of a batch, the sums over a depth
// of A[row, depth] * B[column, depth].
//
// In a convolution the rows are output pixels, the columns output channels, the batch its groups,
// and the depth runs over the taps and, within each, the input channels. A is gathered from the
// image as it is needed, so there is no im2col buffer. The depth counts vectors of `width`
// elements.
#pragma once

#include "kernels/hooks.h"

typedef struct pum_product {
    pum_kernel *k;
    pum_product_size size;    // At the bounds.
    int width;                // Elements in a vector.
    int64_t channel_vectors;  // Of one tap.
} pum_product;

// The size in this run.
typedef struct pum_product_extents {
    ir_val batch, rows, columns, depth;
} pum_product_extents;

pum_product_extents pum_product_extents_of(const pum_product *p);

// A vector of an operand.
typedef struct pum_product_place {
    pum_strip strip;
    ir_val inside;  // If false, the vector is in the padding and counts as zeros.
} pum_product_place;

// All arguments must be in range in the current block.
pum_product_place pum_product_a(const pum_product *p, ir_val batch, ir_val row, ir_val depth);
pum_product_place pum_product_b(const pum_product *p, ir_val batch, ir_val column, ir_val depth);

// Where PUM_LANES sums of a row go. The point is safe to use even if they lie outside the output.
typedef struct pum_product_run {
    pum_point point;
    ir_val inside;
} pum_product_run;

// `column` is a multiple of PUM_LANES.
pum_product_run pum_product_output(const pum_product *p, ir_val batch, ir_val row, ir_val column);

// The rows of a convolution that has a plane, by their place in it.
typedef struct pum_pixel {
    ir_val image, y, x;
} pum_pixel;

pum_product_run pum_product_output_pixel(const pum_product *p, ir_val batch, pum_pixel at,
                                         ir_val column);
// A vector of channels of the input. The pixel counts from the start of the padding.
pum_product_place pum_product_image(const pum_product *p, ir_val batch, pum_pixel at, ir_val depth);

// The two ways to compute one.
void pum_write_tiled(const pum_product *p, const pum_tile *tile);
void pum_write_matvec(const pum_product *p);
