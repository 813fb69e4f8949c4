// Writes into a state. Threads are launched for the new content alone, however large the state is.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/space.h"

static ir_val load_start(pum_kernel *k)
{
    const pum_node *node = k->anchor;
    ir_val room = pum_extent(k, node->output, node->attrs.axis);
    ir_val last = ir_sub(room, pum_extent(k, node->inputs[1], node->attrs.axis));
    return ir_clamp(pum_load(k, node->inputs[2], (pum_point){0}), 0, last);
}

static void write_rows(pum_kernel *k)
{
    pum_id x = k->anchor->inputs[1];
    int axis = k->anchor->attrs.axis, lanes = k->group->lanes;
    pum_space space = pum_space_of(k, x, PUM_ALL_AXES, lanes);
    ir_val index, values[PUM_LANES];
    ir_if (k->ir, pum_launch_space(&space, &index)) {
        pum_point point = {0};
        pum_space_locate(&space, index, &point);
        for (int lane = 0; lane < pum_lane_count(k); lane++)
            values[lane] = pum_load(k, x, pum_point_lane(point, lanes, lane));
        point.at[axis] = ir_add(point.at[axis], load_start(k));
        pum_store(k, point, values);
    }
}

// Along the lanes, the vectors at either end keep some of their elements.
static void write_along_lanes(pum_kernel *k)
{
    pum_id state = k->anchor->inputs[0], x = k->anchor->inputs[1];
    int axis = k->anchor->attrs.axis;
    int64_t runs = pum_div_up(pum_shape_in(k, x)->dims[axis], PUM_LANES) + 1;
    pum_space rows = pum_space_of(k, x, ~(1U << axis), PUM_NO_AXIS);
    ir_val index = pum_launch_threads(k, rows.bound * runs), row = ir_div(index, runs);
    ir_val start = load_start(k), count = pum_extent(k, x, axis), values[PUM_LANES];
    ir_val first = ir_mul(ir_add(ir_div(start, PUM_LANES), ir_mod(index, runs)), PUM_LANES);
    ir_if (k->ir, ir_and(ir_less(row, rows.bound), ir_less(first, ir_add(start, count)))) {
        pum_point point = {0};
        pum_space_locate(&rows, row, &point);
        point.at[axis] = first;
        for (int lane = 0; lane < PUM_LANES; lane++) {
            pum_point at = pum_point_lane(point, axis, lane), source = at;
            source.at[axis] = ir_sub(at.at[axis], start);
            values[lane] = ir_select(ir_below(source.at[axis], count), pum_load(k, x, source),
                                     pum_load(k, state, at));
        }
        pum_store(k, point, values);
    }
}

void pum_write_update(pum_kernel *k)
{
    int axis = k->anchor->attrs.axis;
    bool whole =
        pum_shape_equal(pum_shape_in(k, k->anchor->inputs[1]), pum_shape_in(k, k->anchor->output));
    (axis != k->group->lanes || whole ? write_rows : write_along_lanes)(k);
}
