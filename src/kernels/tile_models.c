// Written by bench/tune.py from measurements on: NVIDIA H200, NVIDIA 580.178.04.

#include "base/numbers.h"
#include "kernels/tile_cost.h"

// Over 48 products its choice takes 1.03 times as long as the best tile, and 1.14 at worst.
static const pum_tile matrix[] = {
    {true, {1, 1, 4}, {1, 1, 4}, 1, 2},
    {true, {1, 1, 4}, {2, 2, 2}, 3, 2},
    {true, {1, 1, 8}, {1, 1, 4}, 1, 1},
    {true, {1, 1, 8}, {1, 2, 2}, 2, 1},
    {true, {1, 2, 2}, {2, 1, 2}, 3, 2},
    {true, {1, 2, 2}, {2, 2, 2}, 2, 1},
    {true, {2, 1, 2}, {2, 2, 2}, 1, 1},
    {true, {2, 1, 4}, {2, 1, 1}, 1, 1, true},
    {true, {2, 1, 4}, {2, 2, 2}, 4, 1},
    {true, {2, 2, 1}, {1, 1, 2}, 1, 1},
    {true, {2, 2, 1}, {1, 1, 4}, 1, 1},
    {true, {2, 2, 1}, {1, 2, 4}, 1, 1},
    {true, {2, 2, 1}, {1, 2, 4}, 2, 1},
    {true, {2, 2, 1}, {1, 2, 4}, 3, 2},
    {true, {2, 2, 1}, {2, 2, 4}, 3, 2},
    {true, {2, 2, 1}, {4, 4, 4}, 1, 1},
    {true, {4, 1, 1}, {2, 2, 2}, 1, 1, true},
    {true, {4, 1, 1}, {4, 3, 1}, 2, 1, true},
    {true, {4, 1, 1}, {4, 4, 1}, 1, 1, true},
    {true, {4, 1, 2}, {4, 2, 1}, 2, 1, true},
    {true, {8, 1, 1}, {2, 2, 2}, 1, 1, true},
    {true, {8, 1, 1}, {4, 4, 1}, 2, 1, true},
    // Not among those timed for this fit: for the few output channels of a network's last layer.
    {true, {4, 1, 1}, {4, 1, 1}, 1, 1, true},
};

const pum_tile_model pum_matrix_tiles = {
    matrix,
    PUM_COUNT_OF(matrix),
    {2.208,     4.499e-05, 0.2243,    0, 0.02972, 0.05241,   0.01921,   0.01851,   0.0009879, 0,
     7.427e-06, 5.933e-05, 5.932e-05, 0, 0,       0.0001271, 0.0001322, 4.876e-05, 3.142e-07, 0},
};

// Over 63 products its choice takes 1.05 times as long as the best tile, and 1.28 at worst.
static const pum_tile portable[] = {
    {false, {4, 2, 16}, {4, 2, 1}, 1, 2},       {false, {4, 2, 16}, {4, 2, 1}, 2, 1},
    {false, {4, 2, 32}, {4, 1, 1}, 2, 1},       {false, {4, 4, 8}, {8, 2, 1}, 2, 1},
    {false, {8, 4, 8}, {4, 2, 2}, 1, 2},        {false, {8, 8, 2}, {8, 1, 4}, 1, 1},
    {false, {8, 8, 4}, {8, 2, 2}, 1, 2},        {false, {16, 4, 2}, {2, 1, 2}, 1, 1},
    {false, {16, 8, 1}, {4, 1, 2}, 1, 1},       {false, {16, 8, 1}, {4, 1, 4}, 1, 1},
    {false, {16, 8, 1}, {8, 2, 1}, 1, 1, true}, {false, {16, 8, 1}, {8, 2, 4}, 2, 1},
    {false, {32, 4, 1}, {8, 2, 2}, 1, 1, true},
};

const pum_tile_model pum_portable_tiles = {
    portable,
    PUM_COUNT_OF(portable),
    {2.321, 0,        0, 0,         0.005931, 0,         0.05799,  0,         0,         0.003564,
     0,     0.001241, 0, 0.0003145, 0,        4.758e-06, 5.28e-05, 1.123e-05, 6.973e-06, 0},
};
