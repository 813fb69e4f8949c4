// Devices and kernels that the tests of this folder share.
#pragma once

#include "shader/code.h"
#include "test.h"

extern const pum_caps plain_caps;  // The least that Vulkan promises.
extern const pum_caps rich_caps;   // Every feature, and matrices that are not square.

// A launched kernel for `plain_caps`.
pum_ir *start_kernel(int64_t groups, int threads);
void finish_kernel(pum_ir *ir);

// How many instructions of a finished kernel have this operation.
int count_op(const pum_ir *ir, int op);

// Finished kernels that together hold every operation.
pum_ir *every_function_kernel(const pum_caps *caps);
pum_ir *control_kernel(const pum_caps *caps);
pum_ir *shuffle_kernel(void);
pum_ir *matrix_kernel(void);
