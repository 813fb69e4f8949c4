// How a workgroup's share of a product is cut up, and the choice among the ways.
//
// A workgroup is a box of workers, and each worker takes a box of cells. With cooperative matrices
// a worker is a subgroup and a cell one matrix product. Without, a worker is a thread and a cell is
// one row by four columns by one vector of depth. Workers along the depth split the sum, which
// keeps the device busy when outputs are few.
#pragma once

#include "passes/program.h"

// Depths count vectors of 16 bytes.
typedef struct pum_product_size {
    int64_t batch, rows, columns, depth;
} pum_product_size;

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
} pum_tile;

// What follows from a tile on a device.
typedef struct pum_tile_layout {
    pum_box cell, block;  // The extents of one cell, and of one step of the workgroup.
    int threads;
    int line;          // Vectors from one row or column of the operands to the next.
    int sum_line;      // The same for the sums, four to a vector.
    int cells_a_pass;  // Rows of cells whose sums go through shared memory together.
    int shared_vectors;
    int row_fetches, column_fetches;
} pum_tile_layout;

// False if the device cannot run the tile.
bool pum_tile_lay_out(const pum_tile *tile, const pum_caps *caps, pum_tile_layout *out);

pum_tile pum_tile_choose(const pum_target *target, const pum_product_size *size);
