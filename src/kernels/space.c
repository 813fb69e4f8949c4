#include "kernels/space.h"

#include "base/numbers.h"

static int64_t bound_along(const pum_space *space, int i)
{
    return pum_div_up(pum_shape_in(space->k, space->value)->dims[space->axes[i]], space->steps[i]);
}

static ir_val count_along(const pum_space *space, int i)
{
    ir_val extent = pum_extent(space->k, space->value, space->axes[i]);
    return ir_div_up(extent, space->steps[i]);
}

static void add_axis(pum_space *space, int axis, int64_t step)
{
    space->axes[space->rank] = axis;
    space->steps[space->rank] = step;
    space->bound *= bound_along(space, space->rank++);
}

pum_space pum_space_of(pum_kernel *k, pum_id value, pum_axes axes, int lanes)
{
    pum_space space = {k, value, .bound = 1};
    for (int axis = 0; axis < pum_shape_in(k, value)->rank; axis++)
        if (pum_axes_has(axes, axis) && axis != lanes)
            add_axis(&space, axis, 1);
    if (lanes != PUM_NO_AXIS && pum_axes_has(axes, lanes))
        add_axis(&space, lanes, PUM_LANES);
    return space;
}

ir_val pum_space_count(const pum_space *space)
{
    ir_val count = ir_int(1);
    for (int i = 0; i < space->rank; i++)
        count = ir_mul(count, count_along(space, i));
    return count;
}

pum_space pum_result_space(pum_kernel *k)
{
    if (!k->program->layouts[k->group->result].dense)
        return pum_space_of(k, k->anchor->output, PUM_ALL_AXES, k->group->lanes);
    pum_space space = pum_space_of(k, k->anchor->output, PUM_ALL_AXES, PUM_NO_AXIS);
    pum_space_widen(&space, k->group->lanes, PUM_LANES);
    return space;
}

void pum_space_widen(pum_space *space, int axis, int64_t factor)
{
    space->bound = 1;
    for (int i = 0; i < space->rank; i++) {
        if (space->axes[i] == axis)
            space->steps[i] *= factor;
        space->bound *= bound_along(space, i);
    }
}

void pum_space_locate(const pum_space *space, ir_val index, pum_point *point)
{
    int64_t left = pum_max(space->bound, 1);
    index = ir_assume(index, 0, left - 1);
    for (int i = space->rank - 1; i >= 0; i--) {
        int64_t bound = pum_max(bound_along(space, i), 1);
        left /= bound;
        ir_val count = ir_max(count_along(space, i), 1);
        // The outermost coordinate needs no division, which matters where its extent varies.
        ir_val own = left <= 1 ? ir_assume(index, 0, bound - 1) : ir_mod(index, count);
        point->at[space->axes[i]] = ir_mul(own, space->steps[i]);
        index = left <= 1 ? ir_int(0) : ir_div(index, count);
    }
}

ir_val pum_launch_space(const pum_space *space, ir_val *index)
{
    *index = pum_launch_threads(space->k, space->bound);
    return ir_less(*index, pum_space_count(space));
}

ir_val pum_launch_threads(pum_kernel *k, int64_t count)
{
    // Small workgroups spread a small launch over more cores.
    int threads = count < (int64_t)k->program->target.caps->cores * 256 ? 64 : 128;
    pum_ir_launch(k->ir, pum_div_up(count, threads), threads, false);
    return ir_mad(ir_group(k->ir), threads, ir_thread(k->ir));
}
