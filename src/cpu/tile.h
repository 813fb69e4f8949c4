// The innermost loop of a matrix product: a tile of the result that fits the vector registers.
#pragma once

#include <stdint.h>

enum {
    PUM_TILE_ROWS = 6,
    PUM_TILE_COLUMNS = 16,
};

// out[row * pitch + column] = start[row * start_pitch + column]
//                           + the sum over k < depth of left[k][row] * right[k][column]
typedef struct pum_cpu_tile {
    int64_t depth;
    const float *left, *right;
    const float *start;
    int64_t start_pitch;
    float *out;  // May be `start`.
    int64_t pitch;
} pum_cpu_tile;

typedef void pum_cpu_tile_fn(const pum_cpu_tile *tile);

pum_cpu_tile_fn pum_cpu_tile_portable;

// The fastest that this processor can run.
pum_cpu_tile_fn *pum_cpu_tile_best(void);
