// The formulas that read between pixels.
#pragma once

#include "kernels/hooks.h"

ir_val pum_sample_resize(pum_kernel *k, const pum_node *node, pum_point point);
ir_val pum_sample_grid(pum_kernel *k, const pum_node *node, pum_point point);
