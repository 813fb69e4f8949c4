// Running sums: each thread walks along the axis for one run of lanes.

#include "kernels/families.h"
#include "kernels/memory.h"
#include "kernels/space.h"

void pum_write_scan(pum_kernel *k)
{
    pum_id input = k->anchor->inputs[0];
    int axis = k->anchor->attrs.axis, lanes = k->group->lanes, count = pum_lane_count(k);
    pum_space space = pum_space_of(k, input, ~(1U << axis), lanes);
    ir_val index;
    ir_if (k->ir, pum_launch_space(&space, &index)) {
        pum_point point = {0};
        pum_space_locate(&space, index, &point);
        ir_var sums[PUM_LANES];
        for (int lane = 0; lane < count; lane++)
            sums[lane] = ir_local(k->ir, pum_zero_of(k->program->graph.values[input].dtype));

        ir_for (k->ir, step, pum_extent(k, input, axis)) {
            point.at[axis] = step;
            ir_val values[PUM_LANES];
            for (int lane = 0; lane < count; lane++) {
                ir_val x = pum_load(k, input, pum_point_lane(point, lanes, lane));
                values[lane] = ir_add(ir_get(sums[lane]), x);
                ir_set(sums[lane], values[lane]);
            }
            pum_store(k, point, values);
        }
    }
}
