// The simplest family: each thread evaluates a formula for one run of lanes. It computes chains of
// element-wise ops and views, resizes, and changes of layout.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/space.h"

// A thread must own whole words. So where the host wants smaller elements without padding, lanes
// run on across the ends of rows.
static void write_packed(pum_kernel *k)
{
    pum_space space = pum_space_of(k, k->anchor->output, PUM_ALL_AXES, PUM_NO_AXIS);
    ir_val run = pum_launch_threads(k, pum_div_up(space.bound, PUM_LANES));
    ir_val last = ir_sub(pum_space_count(&space), 1);
    ir_if (k->ir, ir_less_equal(ir_mul(run, PUM_LANES), last)) {
        ir_val values[PUM_LANES];
        for (int lane = 0; lane < PUM_LANES; lane++) {
            pum_point point = {0};
            pum_space_locate(&space, ir_min(ir_mad(run, PUM_LANES, lane), last), &point);
            values[lane] = pum_evaluate(k, k->anchor, point);
        }
        pum_store_run(k, run, values);
    }
}

void pum_write_map(pum_kernel *k)
{
    const pum_layout *result = &k->program->layouts[k->group->result];
    if (result->dense && !k->group->contiguous && pum_dtype_size(result->dtype) < sizeof(int32_t)) {
        write_packed(k);
        return;
    }

    pum_space space = pum_result_space(k);
    ir_val index;
    ir_if (k->ir, pum_launch_space(&space, &index)) {
        pum_point point = {0};
        pum_space_locate(&space, index, &point);
        ir_val values[PUM_LANES];
        for (int lane = 0; lane < pum_lane_count(k); lane++)
            values[lane] = pum_evaluate(k, k->anchor, pum_point_lane(point, k->group->lanes, lane));
        pum_store(k, point, values);
    }
}
