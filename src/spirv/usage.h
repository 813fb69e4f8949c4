// What an entry point, and the functions that it calls, do with each variable. Private to this
// folder.
#pragma once

#include "spirv/module.h"

enum {
    SPV_USED = 1,
    SPV_READ = 2,
    SPV_WRITTEN = 4,
    SPV_COMPARED = 8,
    SPV_ATOMIC = 16,
    SPV_LISTED = 32,  // In the entry point's interface.
};

// Gives those flags for each id. A function that is reached is SPV_USED too.
pum_status pum_spv_trace_usage(const pum_spv_module *module, const pum_spv_op *entry,
                               pum_arena *arena, pum_error *error, uint8_t **out);
