// Written by bench/tune.py from measurements on: NVIDIA H100 80GB HBM3, NVIDIA 580.178.04.

#include "base/numbers.h"
#include "kernels/tile_cost.h"

// Over 39 products its choice takes 1.04 times as long as the best tile, and 1.38 at worst.
static const pum_tile matrix[] = {
    {true, {1, 1, 4}, {1, 1, 4}, 2, 1}, {true, {1, 1, 4}, {2, 2, 2}, 1, 1},
    {true, {1, 1, 8}, {1, 1, 4}, 1, 1}, {true, {1, 1, 8}, {1, 1, 4}, 2, 1},
    {true, {1, 1, 8}, {1, 2, 2}, 2, 1}, {true, {1, 2, 2}, {2, 1, 2}, 3, 2},
    {true, {1, 2, 2}, {2, 1, 4}, 1, 1}, {true, {2, 1, 4}, {1, 2, 2}, 3, 2},
    {true, {2, 2, 1}, {1, 1, 2}, 1, 1}, {true, {2, 2, 1}, {1, 1, 4}, 1, 2},
    {true, {2, 2, 1}, {2, 2, 4}, 1, 1}, {true, {2, 2, 1}, {4, 2, 4}, 2, 1},
    {true, {2, 2, 1}, {4, 4, 4}, 1, 1}, {true, {2, 2, 2}, {2, 2, 4}, 4, 1},
    {true, {4, 1, 1}, {1, 1, 4}, 1, 1}, {true, {4, 1, 1}, {2, 2, 2}, 1, 1},
};

const pum_tile_model pum_matrix_tiles = {
    matrix,
    PUM_COUNT_OF(matrix),
    {2.28, 0,         0.1828,    0, 0.03418, 0.04984,   0.02037,   0.01965,   0.00355,   0,
     0,    5.377e-05, 5.654e-05, 0, 0,       0.0001248, 0.0001174, 4.763e-05, 2.583e-07, 0},
};

// Over 49 products its choice takes 1.04 times as long as the best tile, and 1.27 at worst.
static const pum_tile portable[] = {
    {false, {4, 2, 16}, {4, 1, 1}, 1, 1}, {false, {4, 2, 16}, {4, 1, 1}, 2, 1},
    {false, {4, 2, 16}, {4, 2, 1}, 2, 1}, {false, {4, 2, 32}, {4, 1, 1}, 2, 1},
    {false, {4, 4, 8}, {4, 1, 2}, 2, 1},  {false, {4, 4, 8}, {8, 2, 1}, 2, 1},
    {false, {4, 4, 16}, {4, 1, 2}, 2, 1}, {false, {8, 8, 2}, {4, 2, 4}, 2, 1},
    {false, {8, 8, 2}, {8, 1, 4}, 1, 1},  {false, {8, 8, 4}, {8, 2, 2}, 2, 1},
    {false, {16, 4, 2}, {2, 1, 2}, 1, 1}, {false, {16, 8, 1}, {4, 1, 2}, 1, 1},
    {false, {16, 8, 1}, {4, 1, 4}, 1, 1}, {false, {16, 8, 1}, {8, 2, 4}, 2, 1},
};

const pum_tile_model pum_portable_tiles = {
    portable,
    PUM_COUNT_OF(portable),
    {2.373, 0,        0,         0,         0.05293, 0, 0.06259,   0,         0,         0.003123,
     0,     0.001086, 8.341e-07, 0.0002856, 0,       0, 5.687e-05, 1.485e-05, 6.942e-06, 0},
};
