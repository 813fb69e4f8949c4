// Reductions, norms and softmax. A row is all that lies along the op's axes, and a team sweeps it.
//
// Lanes follow the input's memory. If that runs across the rows, each lane is a row of its own;
// if along them, the lanes of a sweep are combined like the members of the team.

#include "kernels/rows.h"

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/space.h"

#include <float.h>
#include <math.h>

#define MOST_UNROLLED 4  // Short rows then stay in registers from one sweep to the next.

typedef struct rows rows;

// What a sweep makes of element `x`, which is in `lane`.
typedef ir_val (*term_fn)(const rows *r, ir_val x, int lane);

struct rows {
    pum_kernel *k;
    pum_id input;
    const pum_shape *shape;
    int lanes, lane_count;
    bool lanes_along;         // The lane axis is one of the op's.
    pum_space row, elements;  // By runs of lanes, and one by one.
    pum_team team;
    pum_point origin;
    ir_val centre[PUM_LANES], scale[PUM_LANES];  // What earlier sweeps have found.
};

static rows describe(pum_kernel *k, pum_id input, pum_axes axes, int lanes)
{
    rows r = {k, input, pum_shape_in(k, input), lanes, lanes == PUM_NO_AXIS ? 1 : PUM_LANES};
    r.lanes_along = lanes != PUM_NO_AXIS && pum_axes_has(axes, lanes);
    r.row = pum_space_of(k, input, axes, lanes);
    r.elements = pum_space_of(k, input, axes, PUM_NO_AXIS);
    for (int axis = 0; axis < r.shape->rank; axis++)
        r.origin.at[axis] = ir_int(0);
    return r;
}

static rows launch(pum_kernel *k, pum_axes axes)
{
    // A group that hands over single results can have lanes only along its rows.
    pum_id input = k->anchor->inputs[0];
    int in_memory = k->program->layouts[input].lanes;
    bool consumed = in_memory != PUM_NO_AXIS && pum_axes_has(axes, in_memory);
    rows r = describe(k, input, axes,
                      k->group->lanes == PUM_NO_AXIS && consumed ? in_memory : k->group->lanes);

    pum_space all_rows = pum_space_of(k, input, ~axes, r.lanes);
    r.team = pum_launch_teams(k, all_rows.bound, r.row.bound, r.lanes_along);
    pum_team_limit(&r.team, pum_space_count(&all_rows));
    pum_kernel_name(k, "%s x%d", pum_op_name(k->anchor->op), r.team.size);
    pum_space_locate(&all_rows, r.team.item, &r.origin);
    return r;
}

typedef struct sweep {
    term_fn term;
    ir_fn combine;
    ir_val identity;
    ir_var partial[PUM_LANES];
} sweep;

// Positions past the end repeat the last.
static pum_point run_at(const rows *r, ir_val position)
{
    pum_point point = r->origin;
    ir_val last = ir_max(ir_sub(pum_space_count(&r->row), 1), 0);
    pum_space_locate(&r->row, ir_min(position, last), &point);
    return point;
}

// Takes one run of lanes: adds it to the sweep's partial results or, without any, stores it.
static void visit(const rows *r, const sweep *s, ir_val position)
{
    ir_val in_row = ir_less(position, pum_space_count(&r->row)), terms[PUM_LANES];
    pum_point point = run_at(r, position);
    for (int lane = 0; lane < r->lane_count; lane++) {
        pum_point at = pum_point_lane(point, r->lanes, lane);
        terms[lane] = s->term(r, pum_load(r->k, r->input, at), lane);
        if (!s->partial[lane].ir)
            continue;
        ir_val counts = in_row;
        if (r->lanes_along)
            counts = ir_and(counts, ir_less(at.at[r->lanes], pum_extent(r->k, r->input, r->lanes)));
        ir_val term = ir_select(counts, terms[lane], s->identity);
        ir_set(s->partial[lane], pum_ir_binary(s->combine, ir_get(s->partial[lane]), term));
    }
    if (!s->partial[0].ir)
        ir_if (r->k->ir, ir_and(in_row, r->team.active))
            pum_store(r->k, point, terms);
}

static void visit_all(const rows *r, const sweep *s)
{
    int64_t unrolled =
        pum_clamp(pum_div_up(r->row.bound, r->team.size), 1, pum_unrolling(r->k, MOST_UNROLLED));
    int64_t stride = unrolled * r->team.size;
    ir_val rounds =
        r->row.bound <= stride ? ir_int(1) : ir_div_up(pum_space_count(&r->row), stride);
    ir_for (r->k->ir, outer, rounds)
        for (int64_t inner = 0; inner < unrolled; inner++)
            visit(r, s, ir_mad(ir_mad(outer, unrolled, inner), r->team.size, r->team.member));
}

// Combines a term over the row, and gives every member the total for each lane.
static void fold(const rows *r, term_fn term, ir_fn combine, ir_val identity, ir_val *totals)
{
    sweep s = {term, combine, identity};
    for (int lane = 0; lane < r->lane_count; lane++)
        s.partial[lane] = ir_local(r->k->ir, identity);
    visit_all(r, &s);

    for (int lane = 0; lane < r->lane_count; lane++)
        totals[lane] = ir_get(s.partial[lane]);
    for (int lane = 1; r->lanes_along && lane < PUM_LANES; lane++)
        totals[0] = pum_ir_binary(combine, totals[0], totals[lane]);
    pum_team_combine(&r->team, combine, totals, r->lanes_along ? 1 : r->lane_count);
    for (int lane = 1; r->lanes_along && lane < PUM_LANES; lane++)
        totals[lane] = totals[0];
}

static void fold_mean(const rows *r, term_fn term, ir_val *means)
{
    fold(r, term, IR_ADD, ir_float(0), means);
    for (int lane = 0; lane < r->lane_count; lane++)
        means[lane] = ir_mul(means[lane], ir_div(1.0, ir_to_float(pum_space_count(&r->elements))));
}

static ir_val itself(const rows *r, ir_val x, int lane)
{
    (void)r;
    (void)lane;
    return x;
}

static void reduce(const rows *r, pum_reduction kind, ir_val *totals)
{
    static const struct {
        ir_fn combine;
        float identity;
        int32_t integer_identity;
    } kinds[] = {
        [PUM_REDUCE_SUM] = {IR_ADD, 0, 0},
        [PUM_REDUCE_PRODUCT] = {IR_MUL, 1, 1},
        [PUM_REDUCE_MIN] = {IR_MIN, INFINITY, INT32_MAX},
        [PUM_REDUCE_MAX] = {IR_MAX, -INFINITY, INT32_MIN},
    };
    if (kind == PUM_REDUCE_MEAN)
        fold_mean(r, itself, totals);
    else if (r->k->program->graph.values[r->input].dtype == PUM_INT32)
        fold(r, itself, kinds[kind].combine, ir_int(kinds[kind].integer_identity), totals);
    else
        fold(r, itself, kinds[kind].combine, ir_float(kinds[kind].identity), totals);
}

void pum_write_reduce(pum_kernel *k)
{
    rows r = launch(k, k->anchor->attrs.reduce.axes);
    ir_val totals[PUM_LANES] = {0};
    reduce(&r, k->anchor->attrs.reduce.kind, totals);
    ir_if (k->ir, ir_and(r.team.active, ir_equal(r.team.member, 0)))
        pum_store(k, r.origin, totals);
}

static ir_val squared_deviation(const rows *r, ir_val x, int lane)
{
    ir_val deviation = ir_sub(x, r->centre[lane]);
    return ir_mul(deviation, deviation);
}

static ir_val normalised(const rows *r, ir_val x, int lane)
{
    return ir_mul(ir_sub(x, r->centre[lane]), r->scale[lane]);
}

static void find_spread(rows *r, const pum_norm_attrs *norm)
{
    for (int lane = 0; lane < r->lane_count; lane++)
        r->centre[lane] = ir_float(0);
    if (!norm->rms)
        fold_mean(r, itself, r->centre);
    fold_mean(r, squared_deviation, r->scale);
    for (int lane = 0; lane < r->lane_count; lane++)
        r->scale[lane] = ir_rsqrt(ir_add(r->scale[lane], norm->epsilon));
}

void pum_write_norm(pum_kernel *k)
{
    rows r = launch(k, k->anchor->attrs.norm.axes);
    if (r.row.bound <= r.team.size)
        pum_preload(k, run_at(&r, r.team.member));
    find_spread(&r, &k->anchor->attrs.norm);
    visit_all(&r, &(sweep){normalised});
}

void pum_sweep_formula(pum_kernel *k, const pum_team *team, pum_id value)
{
    if (k->program->layouts[value].stored)
        return;
    const pum_node *node = &k->program->graph.nodes[k->program->graph.values[value].producer];
    for (int i = 0; i < k->sweep_count; i++)
        if (k->sweeps[i].node == node)
            return;
    for (int i = 0; i < node->input_count; i++)
        pum_sweep_formula(k, team, node->inputs[i]);
    if (node->op != PUM_OP_NORM && node->op != PUM_OP_REDUCE)
        return;

    rows r = describe(k, node->inputs[0], PUM_ALL_AXES, k->program->layouts[node->inputs[0]].lanes);
    r.team = *team;
    if (node->op == PUM_OP_NORM)
        find_spread(&r, &node->attrs.norm);
    else
        reduce(&r, node->attrs.reduce.kind, r.centre);
    k->sweeps[k->sweep_count++] = (pum_sweep){node, r.centre[0], r.scale[0]};
}

static ir_val weight(const rows *r, ir_val x, int lane)
{
    return ir_exp(ir_sub(x, r->centre[lane]));
}

static ir_val probability(const rows *r, ir_val x, int lane)
{
    return ir_mul(weight(r, x, lane), r->scale[lane]);
}

void pum_write_softmax(pum_kernel *k)
{
    rows r = launch(k, 1U << k->anchor->attrs.axis);
    fold(&r, itself, IR_MAX, ir_float(-FLT_MAX), r.centre);
    fold(&r, weight, IR_ADD, ir_float(0), r.scale);
    for (int lane = 0; lane < r.lane_count; lane++)
        r.scale[lane] = ir_div(1.0, r.scale[lane]);
    visit_all(&r, &(sweep){probability});
}
