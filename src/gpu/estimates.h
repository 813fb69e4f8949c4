// What to assume of a device whose API does not tell.
#pragma once

#include <pumice/pumice.h>

typedef struct pum_estimate {
    int cores;
    double slowest_flops;  // Below that of the slowest device of the kind.
} pum_estimate;

static inline pum_estimate pum_estimate_for(pum_device_kind kind)
{
    if (kind == PUM_DEVICE_DISCRETE)
        return (pum_estimate){32, 1e12};
    return kind == PUM_DEVICE_SOFTWARE ? (pum_estimate){2, 2e9} : (pum_estimate){8, 5e10};
}
