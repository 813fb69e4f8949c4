// Writes a constant as its layout has it.
#pragma once

#include "passes/program.h"

// `out` is zeroed and has `layout->bytes`. PUM_OVERFLOW if narrowing would lose a number.
pum_status pum_pack(const pum_value *constant, const pum_layout *layout, pum_pool *pool,
                    pum_error *error, void *out);
