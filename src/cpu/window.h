// A window that slides over an image, always along three axes: those that a tensor lacks come first
// and have extent 1. The window stops at each of its `places`. For a convolution these are the
// pixels of the output and the image is the input; a transposed one has it the other way round.
#pragma once

#include "cpu/op.h"

enum { PUM_Z, PUM_Y, PUM_X };

typedef struct pum_sliding {
    pum_window window[PUM_MAX_SPATIAL];
    int64_t image[PUM_MAX_SPATIAL], places[PUM_MAX_SPATIAL];
    int64_t taps, image_size, place_count;  // The products of the three.
} pum_sliding;

pum_sliding pum_sliding_start(const pum_window *windows, const pum_shape *image,
                              const pum_shape *places);

// The values of i below `count` for which origin + i * step lies in [0, extent).
pum_span pum_steps_inside(int64_t origin, int64_t step, int64_t count, int64_t extent);

// From `place` on, `count` places see pixels of the image that start at `pixel` and lie one stride
// apart.
typedef struct pum_stretch {
    int64_t place, pixel, count;
} pum_stretch;

// Lists where one tap of some places lies inside the image, counting places from the first of them.
// Returns the number of stretches, at most one for each place.
int pum_sliding_stretches(const pum_sliding *sliding, int64_t tap, pum_span places,
                          pum_stretch *out);

// depthwise.c: whether a convolution suits the direct loop, and its prepare function.
bool pum_cpu_is_depthwise(const pum_cpu_op *op);
pum_cpu_prepare_fn pum_cpu_prepare_depthwise;
