// Sizes that are known only when a kernel runs. They can be asked for once it has been launched.

#include "kernels/memory.h"

ir_val pum_size(pum_kernel *k, int64_t number)
{
    int index = pum_program_find_size(k->program, number);
    if (index < 0)
        return ir_int(number);
    ir_array parameters = pum_bind(k, k->program->parameters, IR_INT4, false);
    return ir_assume(ir_load_word(parameters, ir_int(index / 4), ir_int(index % 4)), 0, number);
}

ir_val pum_extent(pum_kernel *k, pum_id value, int axis)
{
    int64_t bound = pum_shape_in(k, value)->dims[axis];
    ir_val extent = pum_size(k, bound);
    return ir_is_constant(extent) ? extent : ir_assume(extent, 1, bound);
}

bool pum_is_multiple(const pum_kernel *k, int64_t dimension, int factor)
{
    return dimension % factor == 0 && !pum_program_varies(k->program, dimension);
}
