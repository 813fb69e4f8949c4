// Graphs hold only the types up to PUM_UINT8. Each of the others is carried in one of those.
#pragma once

#include <pumice/pumice.h>

pum_dtype pum_dtype_carrier(pum_dtype dtype);

static inline bool pum_dtype_is_float(pum_dtype dtype)
{
    return dtype == PUM_FLOAT16 || pum_dtype_carrier(dtype) == PUM_FLOAT32;
}

// `data` need not be aligned. Integers saturate, and then the result is false.
bool pum_dtype_to_carrier(pum_dtype dtype, const void *data, int64_t count, void *out);

// For a type that is not its own carrier. bfloat16 rounds to nearest even; integers wrap.
void pum_dtype_from_carrier(pum_dtype dtype, const void *data, int64_t count, void *out);
