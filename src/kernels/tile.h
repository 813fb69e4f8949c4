// How a workgroup's share of a product is cut up, and the choice among the ways.
//
// A workgroup is a box of workers, and each worker takes a box of cells. With cooperative matrices
// a worker is a subgroup and a cell one matrix product. Without, a worker is a thread and a cell is
// one row by four columns by one vector of depth. Workers along the depth split the sum, which
// keeps the device busy when outputs are few.
//
// The rows of a convolution may be a rectangle of pixels. A step then takes a few channels of the
// patch of the image under it, once, and multiplies them for every tap.
#pragma once

#include "passes/program.h"

#define PUM_VECTOR_BYTES 16

// The outputs of a convolution along one or two axes, and its windows. Otherwise all zeros.
typedef struct pum_plane {
    int64_t images, height, width;
    pum_window down, across;
} pum_plane;

typedef struct pum_product_size {
    int64_t batch, rows, columns, depth;  // Depths count vectors.
    pum_dtype operands;                   // As they are multiplied.
    pum_plane plane;
    bool computed[2];  // Whether A, and B, is more than a view of memory.
} pum_product_size;

static inline int pum_vector_elements(pum_dtype dtype)
{
    return PUM_VECTOR_BYTES / (int)pum_dtype_size(dtype);
}

typedef struct pum_box {
    int rows, columns, depth;
} pum_box;

#define PUM_MOST_STAGES 4
#define PUM_MOST_SUMS 64     // Of one worker.
#define PUM_MOST_FETCHES 16  // Vectors that one thread fetches for a step.

typedef struct pum_tile {
    bool matrices;
    pum_box workers, cells;
    int stages;   // Steps along the depth whose operands are on their way at once.
    int buffers;  // Copies of a step's operands in shared memory: two save a barrier.
    bool patches;
} pum_tile;

// One operand of one step, in shared memory.
typedef struct pum_tile_side {
    int lines;
    int taps;     // A line holds the block's depth this many times.
    int pitch;    // Vectors from one line to the next.
    int fetches;  // Of each thread.
} pum_tile_side;

// What follows from a tile, for a product on a device.
typedef struct pum_tile_layout {
    pum_box cell, block;  // The extents of one cell, and of one tap of one step of the workgroup.
    int threads;
    // Without patches, the rows count as one line of pixels under a window of one tap.
    pum_plane plane;
    int width, patch_width;  // In pixels: of the block's rows, and of the patch under them.
    int64_t blocks_down, blocks_across, column_blocks, steps;
    pum_tile_side a, b;
    int sum_pitch;     // As for an operand, with four sums to a vector.
    int cells_a_pass;  // Rows of cells whose sums go through shared memory together.
    int shared_vectors;
} pum_tile_layout;

// False if the device cannot run the tile, or the product has no use for it.
bool pum_tile_lay_out(const pum_tile *tile, const pum_caps *caps, const pum_product_size *size,
                      pum_tile_layout *out);

static inline int64_t pum_tile_count_blocks(const pum_tile_layout *layout)
{
    return layout->plane.images * layout->blocks_down * layout->blocks_across *
           layout->column_blocks;
}

pum_tile pum_tile_choose(const pum_caps *caps, const pum_product_size *size);
