// Pooling: each thread goes over the windows of one run of lanes.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/space.h"

#include <float.h>
#include <math.h>

#define MOST_UNROLLED_TAPS 9

typedef struct pooling {
    pum_kernel *k;
    const pum_pool_attrs *attrs;
    const pum_shape *in;
    pum_point output;
    int64_t taps[PUM_MAX_SPATIAL];  // Along each axis, in the largest window.
    ir_var result[PUM_LANES], counted[PUM_LANES];
} pooling;

// Moves `point` along spatial axis `i` from an output to one of its taps, if there is that tap.
static ir_val move_to_tap(const pooling *p, int i, ir_val tap, pum_point *point)
{
    const pum_window *window = &p->attrs->window[i];
    int64_t size = p->in->dims[2 + i];
    ir_val output = point->at[2 + i], *at = &point->at[2 + i];
    if (!p->attrs->adaptive) {
        *at = ir_mad(output, window->stride, ir_mad(tap, window->dilation, -window->before));
        return ir_below(*at, pum_extent(p->k, p->k->anchor->inputs[0], 2 + i));
    }
    *at = ir_add(ir_div(ir_mul(output, size), window->size), tap);
    return ir_less(ir_mul(*at, window->size), ir_mad(output, size, size));
}

static void visit_tap(const pooling *p, ir_val tap)
{
    for (int lane = 0; lane < PUM_LANES; lane++) {
        pum_point point = pum_point_lane(p->output, p->k->group->lanes, lane);
        ir_val inside = ir_bool(true), rest = tap;
        for (int i = p->in->rank - 3; i >= 0; i--) {
            inside = ir_and(inside, move_to_tap(p, i, ir_mod(rest, p->taps[i]), &point));
            rest = ir_div(rest, p->taps[i]);
        }
        ir_val x = pum_load_if(p->k, ir_bool(true), p->k->anchor->inputs[0], point);
        ir_val so_far = ir_get(p->result[lane]);
        ir_val next = p->attrs->kind == PUM_REDUCE_MAX ? ir_max(so_far, x) : ir_add(so_far, x);
        ir_set(p->result[lane], ir_select(inside, next, so_far));
        ir_set(p->counted[lane], ir_add(ir_get(p->counted[lane]), ir_select(inside, 1.0, 0.0)));
    }
}

// The innermost axes are unrolled, so that their loads are in flight together.
static int64_t visit_window(pooling *p)
{
    int64_t total = 1, unrolled = 1;
    for (int i = p->in->rank - 3; i >= 0; i--) {
        int64_t size = p->attrs->window[i].size, in = p->in->dims[2 + i];
        p->taps[i] = p->attrs->adaptive ? pum_div_up(in, size) + (in % size != 0) : size;
        total *= p->taps[i];
        unrolled = total <= pum_unrolling(p->k, MOST_UNROLLED_TAPS) ? total : unrolled;
    }
    ir_for (p->k->ir, outer, total / unrolled)
        for (int64_t inner = 0; inner < unrolled; inner++)
            visit_tap(p, ir_mad(outer, unrolled, inner));
    return total;
}

static ir_val result_of(const pooling *p, int lane, int64_t taps)
{
    if (p->attrs->kind == PUM_REDUCE_MAX) {
        ir_val has_taps = ir_less(0.0, ir_get(p->counted[lane]));
        return ir_select(has_taps, ir_get(p->result[lane]), -FLT_MAX);
    }
    ir_val divisor = p->attrs->count_padding && !p->attrs->adaptive
                         ? ir_float((double)taps)
                         : ir_max(ir_get(p->counted[lane]), 1.0);
    return ir_div(ir_get(p->result[lane]), divisor);
}

void pum_write_pool(pum_kernel *k)
{
    pooling p = {k, &k->anchor->attrs.pool, pum_shape_in(k, k->anchor->inputs[0])};
    bool mean = p.attrs->kind == PUM_REDUCE_MEAN;
    pum_space space = pum_result_space(k);
    ir_val index;
    ir_if (k->ir, pum_launch_space(&space, &index)) {
        pum_space_locate(&space, index, &p.output);
        for (int lane = 0; lane < PUM_LANES; lane++) {
            p.result[lane] = ir_local(k->ir, mean ? 0.0F : -INFINITY);
            p.counted[lane] = ir_local(k->ir, 0.0F);
        }
        int64_t taps = visit_window(&p);

        ir_val values[PUM_LANES];
        for (int lane = 0; lane < PUM_LANES; lane++)
            values[lane] = result_of(&p, lane, taps);
        pum_store(k, p.output, values);
    }
}
