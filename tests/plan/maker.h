// Builds graphs with seeded inputs and constants. One seed always gives the same graph and data.
#pragma once

#include "import/source.h"

#define MOST_INPUTS 64
#define MOST_STATES 4

typedef struct maker {
    pum_graph graph;
    pum_builder builder, *b;
    pum_error error;
    uint64_t state;
    pum_arena data;  // Outlives the graph, which a plan takes over.
    const void *inputs[MOST_INPUTS];
    size_t input_bytes[MOST_INPUTS];
    int input_count, output_count;
    pum_state_info states[MOST_STATES];
    int state_count;
} maker;

void maker_start(maker *m, uint64_t seed);
void maker_release(maker *m);

// From `low` to `high`, both included.
int64_t pick(maker *m, int64_t low, int64_t high);

// Elements are spread evenly from `low` to `high`, and rounded to `dtype`.
pum_id typed_input(maker *m, pum_dtype dtype, pum_shape shape, float low, float high);
pum_id typed_constant(maker *m, pum_dtype dtype, pum_shape shape, float low, float high);

// float32 from -1 to 1.
pum_id input(maker *m, pum_shape shape);
pum_id constant(maker *m, pum_shape shape);

// A float32 state that starts out like a constant.
pum_id kept(maker *m, pum_shape shape, bool is_cache);

// A convolution of `x` with a square kernel, padding that keeps the size, a bias and weights that
// keep values near 1.
pum_id conv_layer(maker *m, pum_id x, int64_t outputs, int64_t size, int64_t stride,
                  int64_t groups);

pum_id relu(maker *m, pum_id x);
