// Sliding windows, as convolutions and poolings give them.
#pragma once

#include "import/images.h"
#include "import/ncnn/layer.h"

// The parameters of the w axis. Those of h are 10 higher and those of d 20, and default to w's;
// only `after` counts up by one, and defaults to the `before` of its own axis.
typedef struct ncnn_window_ids {
    int size, dilation, stride, before, after;  // A dilation of -1 means none.
} ncnn_window_ids;

#define NCNN_CONVOLUTION_IDS ((ncnn_window_ids){1, 2, 3, 4, 15})

// As padding, these ask for as many outputs as the stride allows, with an odd pixel of padding at
// the end or at the start.
#define NCNN_SAME_UPPER (-233)
#define NCNN_SAME_LOWER (-234)

// Outermost first. The padding is as in the file.
typedef struct ncnn_windows {
    int rank;
    pum_window axis[PUM_MAX_SPATIAL];
} ncnn_windows;

ncnn_windows pum_ncnn_windows(const ncnn_layer *layer, ncnn_window_ids ids, int rank);

// Returns the number of taps. Without `sized`, the sizes come from elsewhere.
int64_t pum_ncnn_check_windows(ncnn_loader *loader, const ncnn_windows *windows, bool sized);

// The first input as [1, channels, spatial...], with `rank` spatial axes.
pum_id pum_ncnn_batched_input(ncnn_call *call, int rank, pum_shape *shape);
