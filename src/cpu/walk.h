// Visits the positions of a shape in row-major order, and follows them in a few strided tensors.
// Axes that every tensor has in a row are merged, so the work comes in runs as long as can be.
#pragma once

#include "graph/shape.h"

#define PUM_WALK_TENSORS 3

typedef struct pum_walk_axis {
    int64_t extent;
    int64_t strides[PUM_WALK_TENSORS];  // In elements.
} pum_walk_axis;

// Start with pum_walk_point(), and add the axes from the innermost outwards.
typedef struct pum_walk {
    int rank;
    pum_walk_axis axes[PUM_MAX_RANK];  // Innermost first. The first is that of the runs.
    int64_t count;
} pum_walk;

pum_walk pum_walk_point(void);
void pum_walk_add(pum_walk *walk, pum_walk_axis axis);

// Over `shape`, following dense tensors whose shapes broadcast to it.
pum_walk pum_walk_broadcast(const pum_shape *shape, const pum_shape *tensors, int count);

//     for (pum_cursor run = pum_walk_range(&walk, first, end); run.count; pum_cursor_next(&run))
typedef struct pum_cursor {
    int64_t position, count;            // Of this run; the count is zero after the last.
    int64_t offsets[PUM_WALK_TENSORS];  // Of its first element.
    const pum_walk *walk;
    int64_t end;
    int64_t index[PUM_MAX_RANK];
} pum_cursor;

pum_cursor pum_walk_range(const pum_walk *walk, int64_t first, int64_t end);
void pum_cursor_next(pum_cursor *run);
