// Numbering the points of a shape, and launching a thread for each.
#pragma once

#include "kernels/hooks.h"

#define PUM_ALL_AXES (~(pum_axes)0)

// Some axes of a value, in the order in which an index runs over them, outermost first.
typedef struct pum_space {
    pum_kernel *k;
    pum_id value;
    int rank;
    int axes[PUM_MAX_RANK];
    int64_t steps[PUM_MAX_RANK];
    int64_t bound;  // On the number of points.
} pum_space;

// Goes along `lanes`, if that is one of `axes`, innermost and in steps of PUM_LANES.
pum_space pum_space_of(pum_kernel *k, pum_id value, pum_axes axes, int lanes);

// The number of points in this run.
ir_val pum_space_count(const pum_space *space);

// The anchor's output, in the order in which neighbouring threads best write the result.
pum_space pum_result_space(pum_kernel *k);

// Makes the steps along one of the space's axes longer.
void pum_space_widen(pum_space *space, int axis, int64_t factor);

// Sets the space's coordinates in `point`. `index` must be in range in the current block.
void pum_space_locate(const pum_space *space, ir_val index, pum_point *point);

// Launches a thread for each point. Gives whether this thread has one, and if so its index.
ir_val pum_launch_space(const pum_space *space, ir_val *index);

// Launches at least `count` threads that do not cooperate, and returns the number of this one.
ir_val pum_launch_threads(pum_kernel *k, int64_t count);
