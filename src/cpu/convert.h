// Between float32 and the other types, by the rules of PUM_OP_CAST.
#pragma once

#include <pumice/pumice.h>

// `count` elements of `data`, from `first` on: in place if they are float32, otherwise in `buffer`.
const float *pum_cpu_read_floats(pum_dtype dtype, const void *data, int64_t first, int64_t count,
                                 float *buffer);

void pum_cpu_write_floats(pum_dtype dtype, const float *values, int64_t count, void *out);
