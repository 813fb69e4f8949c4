// Turns a shader for SPV_ARM_tensors into one that any device runs.
#pragma once

#include "spirv/reflect.h"

// Each tensor becomes a storage buffer at the same binding, which holds its elements in row-major
// order; a boolean is a byte. What is read beyond its shape is 0 or the value that the shader
// names, and what is written there is dropped.
//
// `kernel` is the module's reflection, in which the caller has set the shape of each tensor that is
// used, with fewer than 2^31 elements. `out` has been read and checked anew, and lies in `arena`.
pum_status pum_spv_replace_tensors(const pum_spv_module *module, const pum_spv_kernel *kernel,
                                   pum_arena *arena, pum_error *error, pum_spv_module *out);
