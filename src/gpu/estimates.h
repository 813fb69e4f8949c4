// What to assume of a device whose API does not tell.
#pragma once

#include <pumice/pumice.h>

typedef struct pum_estimate {
    int cores;
    double slowest_flops;   // Below that of the slowest device of the kind.
    uint64_t memory_bytes;  // That most devices of the kind can spare.
} pum_estimate;

static inline pum_estimate pum_estimate_for(pum_device_kind kind)
{
    if (kind == PUM_DEVICE_DISCRETE)
        return (pum_estimate){32, 1e12, UINT64_C(2) << 30};
    if (kind == PUM_DEVICE_SOFTWARE)
        return (pum_estimate){2, 2e9, 1 << 30};
    return (pum_estimate){8, 5e10, 1 << 30};
}
