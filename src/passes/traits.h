// What the passes need to know of each op, and how an axis fares under a view.
#pragma once

#include "passes/program.h"

typedef enum pum_role {
    // Each element is a short formula of a few input elements, so readers can evaluate it.
    PUM_ROLE_VIEW,       // It is one element of the only input.
    PUM_ROLE_POINTWISE,  // It is computed from the inputs at the same position.
    PUM_ROLE_GATHER,     // Any other formula.
    // The op needs a kernel of its own.
    PUM_ROLE_STENCIL,  // An element is computed from many; any axis will do for the lanes.
    PUM_ROLE_PRODUCT,
    PUM_ROLE_ROWS,     // Threads work together along some axes, in fp32.
    PUM_ROLE_STATE,    // It writes into memory that is there already.
    PUM_ROLE_FOREIGN,  // It brings its own, into which nothing can be fused.
    PUM_ROLE_HOST,     // There is none.
} pum_role;

pum_role pum_role_of(const pum_node *node);

static inline bool pum_is_formula(const pum_node *node)
{
    return pum_role_of(node) <= PUM_ROLE_GATHER;
}

// Whether `node` gathers from a constant vector, which makes it a function of its indices.
bool pum_is_lookup(const pum_graph *graph, const pum_node *node);

// A run of elements within the row-major order of a tensor. Reshapes leave it as it is.
typedef struct pum_run {
    int64_t extent, stride;
} pum_run;

pum_run pum_run_of(const pum_shape *shape, int axis);

// The axis that is exactly `run`, or PUM_NO_AXIS.
int pum_axis_of(const pum_shape *shape, pum_run run);

// The same, or else an axis that has the same vectors of lanes: one with the stride of `run`, where
// both extents are whole vectors. So heads can be split off an axis, and merged into it again.
int pum_lane_axis_of(const pum_shape *shape, pum_run run);

// The innermost axis that is longer than 1; else the last, which a scalar lacks.
int pum_inner_axis(const pum_shape *shape);

// Where a permute puts an axis of its input.
int pum_permuted_axis(const pum_node *permute, int axis);

// The axis of an input along which a node reads as it goes along `axis` of its output, or
// PUM_NO_AXIS if there is no single one.
int pum_axis_behind(const pum_graph *graph, const pum_node *node, int input, int axis);
