// What a tile will cost: a weighted sum of terms, each a count of something that takes time. The
// weights, and the tiles worth considering, are fitted to measurements by bench/tune.py.
#pragma once

#include "kernels/tile.h"

#define PUM_COST_TERMS 20

typedef struct pum_tile_model {
    const pum_tile *tiles;
    int tile_count;
    double microseconds[PUM_COST_TERMS];  // For one of each term.
} pum_tile_model;

extern const pum_tile_model pum_matrix_tiles, pum_portable_tiles;

// False if the device cannot run the tile. After the terms comes a cost that is not fitted.
bool pum_tile_count_terms(const pum_tile *tile, const pum_caps *caps, const pum_product_size *size,
                          double terms[PUM_COST_TERMS + 1]);
