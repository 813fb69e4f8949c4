// What to try when a driver refuses a kernel: kernels without matrices, then the plainest ones,
// then the CPU for the refused op, and at last the CPU for everything.
#pragma once

#include "plan/plan.h"

// It must not move, since `target` and the plans made for it point into it.
typedef struct pum_retreat {
    pum_target target;  // For the next program.
    pum_caps without_matrices, plain;
    bool stays_on_gpu;  // Something there, such as state, is out of the CPU's reach.
} pum_retreat;

// After pum_plan_finish() has failed with `cause`. If that was over a kernel and there is a step
// left, takes it, warns, and returns true: the graph is then to be made again for `target`.
bool pum_plan_retreat(const pum_plan *plan, const pum_error *cause, pum_retreat *retreat);
