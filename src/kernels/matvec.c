// Products with a few rows, where each weight is used about once and memory is all that counts. A
// team takes one row and a run of columns, and shares out the depth.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/product.h"
#include "kernels/rows.h"

// Packed weights whose scale and zero point hold for a whole vector are multiplied as codes.
static bool add_codes(const pum_product *p, pum_strip in_b, const ir_val *a, ir_var sum)
{
    pum_kernel *k = p->k;
    int axis = in_b.axis;
    if (!pum_program_packing_of(k->program,
                                pum_program_behind_views(k->program, in_b.value, &axis)) ||
        !pum_is_multiple(k, pum_shape_in(k, in_b.value)->dims[in_b.axis], PUM_LANES))
        return false;
    pum_coded b[PUM_LANES];
    for (int i = 0; i < PUM_LANES; i++) {
        b[i] = pum_load_coded(k, in_b.value, pum_point_lane(in_b.point, in_b.axis, i));
        if (!ir_identical(b[i].scale, b[0].scale) || !ir_identical(b[i].zero, b[0].zero))
            return false;
    }
    ir_val total = a[0];
    for (int i = 1; i < PUM_LANES; i++)
        total = ir_add(total, a[i]);
    ir_val dot = ir_mul(total, ir_neg(b[0].zero));
    for (int i = 0; i < PUM_LANES; i++)
        dot = ir_fma(a[i], b[i].code, dot);
    ir_set(sum, ir_fma(dot, b[0].scale, ir_get(sum)));
    return true;
}

static void add_weights(const pum_product *p, pum_strip in_b, const ir_val *a, ir_var sum)
{
    ir_val b[PUM_LANES];
    pum_load_lanes(p->k, in_b, PUM_LANES, b);
    ir_val total = ir_get(sum);
    for (int i = 0; i < PUM_LANES; i++)
        total = ir_fma(a[i], b[i], total);
    ir_set(sum, total);
}

static void add_vector(const pum_product *p, ir_val batch, ir_val row, ir_val column, ir_val depth,
                       const ir_var *sums)
{
    ir_val a[PUM_LANES];
    pum_product_place in_a = pum_product_a(p, batch, row, depth);
    ir_if (p->k->ir, in_a.inside) {
        pum_load_lanes(p->k, in_a.strip, PUM_LANES, a);
        for (int lane = 0; lane < PUM_LANES; lane++) {
            pum_strip in_b = pum_product_b(p, batch, ir_add(column, lane), depth).strip;
            if (!add_codes(p, in_b, a, sums[lane]))
                add_weights(p, in_b, a, sums[lane]);
        }
    }
}

// They come from far away, and can travel while the team prepares the row.
static void preload_weights(const pum_product *p, ir_val batch, ir_val column, ir_val depth)
{
    for (int lane = 0; lane < PUM_LANES; lane++) {
        pum_strip in_b = pum_product_b(p, batch, ir_add(column, lane), depth).strip;
        pum_preload_lanes(p->k, in_b, PUM_LANES);
    }
}

void pum_write_matvec(const pum_product *p)
{
    pum_ir *ir = p->k->ir;
    const pum_product_size *size = &p->size;
    int64_t runs = pum_div_up(size->columns, PUM_LANES);
    pum_team team = pum_launch_teams(p->k, size->batch * runs * size->rows, size->depth, true);
    pum_kernel_name(p->k, "matvec x%d", team.size);
    pum_product_extents all = pum_product_extents_of(p);
    pum_team_limit(&team, ir_mul(all.batch, runs * size->rows));
    ir_val row = ir_mod(team.item, size->rows);
    ir_val column = ir_mul(ir_mod(ir_div(team.item, size->rows), runs), PUM_LANES);
    ir_val batch = ir_div(team.item, size->rows * runs);

    pum_product_run out = pum_product_output(p, batch, row, column);
    pum_preload(p->k, out.point);
    if (size->depth <= team.size)
        preload_weights(p, batch, column, ir_min(team.member, size->depth - 1));
    pum_sweep_formula(p->k, &team, p->k->anchor->inputs[0]);
    ir_var sums[PUM_LANES];
    for (int lane = 0; lane < PUM_LANES; lane++)
        sums[lane] = ir_local(ir, 0.0F);
    ir_for (ir, trip, ir_div_up(all.depth, team.size)) {
        ir_val depth = ir_mad(trip, team.size, team.member);
        ir_if (ir, ir_less(depth, all.depth))
            add_vector(p, batch, row, column, ir_min(depth, size->depth - 1), sums);
    }

    ir_val totals[PUM_LANES];
    for (int lane = 0; lane < PUM_LANES; lane++)
        totals[lane] = ir_get(sums[lane]);
    pum_team_combine(&team, IR_ADD, totals, PUM_LANES);
    ir_if (ir, ir_and(out.inside, ir_and(team.active, ir_equal(team.member, 0))))
        pum_store(p->k, out.point, totals);
}
