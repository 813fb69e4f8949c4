#include "kernels/space.h"

#include "base/numbers.h"

static void add_axis(pum_space *space, const pum_shape *shape, int axis, int64_t step)
{
    space->axes[space->rank] = axis;
    space->steps[space->rank] = step;
    space->extents[space->rank] = pum_div_up(shape->dims[axis], step);
    space->count *= space->extents[space->rank++];
}

pum_space pum_space_of(const pum_shape *shape, pum_axes axes, int lanes)
{
    pum_space space = {.count = 1};
    for (int axis = 0; axis < shape->rank; axis++)
        if (pum_axes_has(axes, axis) && axis != lanes)
            add_axis(&space, shape, axis, 1);
    if (lanes != PUM_NO_AXIS && pum_axes_has(axes, lanes))
        add_axis(&space, shape, lanes, PUM_LANES);
    return space;
}

pum_space pum_result_space(const pum_kernel *k)
{
    const pum_shape *shape = pum_shape_in(k, k->anchor->output);
    if (!k->program->layouts[k->group->result].dense)
        return pum_space_of(shape, PUM_ALL_AXES, k->group->lanes);
    pum_space space = pum_space_of(shape, PUM_ALL_AXES, PUM_NO_AXIS);
    pum_space_widen(&space, k->group->lanes, PUM_LANES);
    return space;
}

void pum_space_widen(pum_space *space, int axis, int64_t factor)
{
    space->count = 1;
    for (int i = 0; i < space->rank; i++) {
        if (space->axes[i] == axis) {
            space->steps[i] *= factor;
            space->extents[i] = pum_div_up(space->extents[i], factor);
        }
        space->count *= space->extents[i];
    }
}

void pum_space_locate(const pum_space *space, ir_val index, pum_point *point)
{
    index = ir_assume(index, 0, pum_max(space->count - 1, 0));
    for (int i = space->rank - 1; i >= 0; i--) {
        int64_t extent = pum_max(space->extents[i], 1);
        point->at[space->axes[i]] = ir_mul(ir_mod(index, extent), space->steps[i]);
        index = ir_div(index, extent);
    }
}

ir_val pum_launch_threads(pum_kernel *k, int64_t count)
{
    // Small workgroups spread a small launch over more cores.
    int threads = count < (int64_t)k->program->target.caps->cores * 256 ? 64 : 128;
    pum_ir_launch(k->ir, pum_div_up(count, threads), threads, false);
    return ir_mad(ir_group(k->ir), threads, ir_thread(k->ir));
}
