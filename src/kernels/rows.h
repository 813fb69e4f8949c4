// Norms and reductions within the kernels of other families.
#pragma once

#include "kernels/team.h"

// Lets `team` sweep the input of each norm and reduction in the formula of `value`, after which
// that can be loaded. Every thread of the workgroup must get here.
void pum_sweep_formula(pum_kernel *k, const pum_team *team, pum_id value);
