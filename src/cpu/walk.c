// A cursor is an odometer over the axes of its walk.
#include "cpu/walk.h"

#include "base/numbers.h"

pum_walk pum_walk_point(void)
{
    return (pum_walk){.rank = 1, .axes = {{.extent = 1}}, .count = 1};
}

static bool continues(const pum_walk_axis *inner, const pum_walk_axis *outer)
{
    for (int t = 0; t < PUM_WALK_TENSORS; t++) {
        if (outer->strides[t] != inner->strides[t] * inner->extent)
            return false;
    }
    return true;
}

void pum_walk_add(pum_walk *walk, pum_walk_axis axis)
{
    if (axis.extent == 1)
        return;
    pum_walk_axis *last = &walk->axes[walk->rank - 1];
    if (last->extent == 1)
        *last = axis;
    else if (continues(last, &axis))
        last->extent *= axis.extent;
    else
        walk->axes[walk->rank++] = axis;
    walk->count *= axis.extent;
}

pum_walk pum_walk_broadcast(const pum_shape *shape, const pum_shape *tensors, int count)
{
    pum_walk walk = pum_walk_point();
    for (int back = 1; back <= shape->rank; back++) {
        pum_walk_axis axis = {.extent = shape->dims[shape->rank - back]};
        for (int t = 0; t < count; t++) {
            int own = tensors[t].rank - back;
            if (own >= 0 && tensors[t].dims[own] != 1)
                axis.strides[t] = pum_shape_product(&tensors[t], own + 1, tensors[t].rank);
        }
        pum_walk_add(&walk, axis);
    }
    return walk;
}

static void move_along(pum_cursor *run, int axis, int64_t steps)
{
    run->index[axis] += steps;
    for (int t = 0; t < PUM_WALK_TENSORS; t++)
        run->offsets[t] += steps * run->walk->axes[axis].strides[t];
}

pum_cursor pum_walk_range(const pum_walk *walk, int64_t first, int64_t end)
{
    pum_cursor run = {.walk = walk, .position = first, .end = end};
    for (int axis = 0; first > 0; axis++) {
        move_along(&run, axis, first % walk->axes[axis].extent);
        first /= walk->axes[axis].extent;
    }
    run.count = pum_min(walk->axes[0].extent - run.index[0], end - run.position);
    return run;
}

void pum_cursor_next(pum_cursor *run)
{
    const pum_walk *walk = run->walk;
    run->position += run->count;
    run->count = pum_min(walk->axes[0].extent, run->end - run->position);
    if (run->count == 0)
        return;
    int axis = 0;
    do {
        move_along(run, axis, -run->index[axis]);
        axis++;
    } while (run->index[axis] == walk->axes[axis].extent - 1);
    move_along(run, axis, 1);
}
