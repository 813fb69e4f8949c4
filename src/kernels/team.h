// Threads that work together on one item, such as a row to be summed.
#pragma once

#include "kernels/hooks.h"

typedef struct pum_team {
    pum_ir *ir;
    int size;    // A power of two, as is the next.
    int spread;  // The distance between members: neighbouring threads may serve different items.
    int subgroup;
    // These two are final once pum_team_limit() has been called.
    ir_val item;    // Always in range: a surplus team repeats the last item, and is not active.
    ir_val active;  // Whether the team may store.
    ir_val member;
    ir_array exchange;
} pum_team;

// Launches a team for each of `items`, sized for `length` pieces of work apiece. `adjacent` says
// that those lie side by side in memory; otherwise the items do.
pum_team pum_launch_teams(pum_kernel *k, int64_t items, int64_t length, bool adjacent);

// Tells how many items there are in this run.
void pum_team_limit(pum_team *team, ir_val items);

// Combines each of up to PUM_LANES values over the team, for all its members. Every thread of the
// workgroup must get here.
void pum_team_combine(const pum_team *team, ir_fn combine, ir_val *values, int count);
