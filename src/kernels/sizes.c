// Sizes that are known only when a kernel runs.

#include "kernels/hooks.h"

ir_val pum_extent(pum_kernel *k, pum_id value, int axis)
{
    return ir_int(pum_shape_in(k, value)->dims[axis]);
}
