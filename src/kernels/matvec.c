// Products with a few rows, where each weight is used about once and memory is all that counts. A
// team takes one row and a run of columns, and shares out the depth.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/product.h"
#include "kernels/team.h"

static void load(const pum_product *p, pum_product_place place, ir_val *out)
{
    pum_load_lanes(p->k, place.value, place.point, place.axis, PUM_LANES, out);
}

static void add_vector(const pum_product *p, ir_val batch, ir_val row, ir_val column, ir_val depth,
                       const ir_var *sums)
{
    ir_val a[PUM_LANES], b[PUM_LANES];
    pum_product_place in_a = pum_product_a(p, batch, row, depth);
    ir_if (p->k->ir, in_a.inside) {
        load(p, in_a, a);
        for (int lane = 0; lane < PUM_LANES; lane++) {
            load(p, pum_product_b(p, batch, ir_add(column, lane), depth), b);
            ir_val sum = ir_get(sums[lane]);
            for (int i = 0; i < PUM_LANES; i++)
                sum = ir_fma(a[i], b[i], sum);
            ir_set(sums[lane], sum);
        }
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

    ir_var sums[PUM_LANES];
    for (int lane = 0; lane < PUM_LANES; lane++)
        sums[lane] = ir_local(ir, 0.0F);
    ir_for (ir, trip, ir_div_up(all.depth, team.size)) {
        ir_val depth = ir_mad(trip, team.size, team.member);
        ir_if (ir, ir_less(depth, all.depth))
            add_vector(p, batch, row, column, ir_assume(depth, 0, size->depth - 1), sums);
    }

    ir_val totals[PUM_LANES];
    for (int lane = 0; lane < PUM_LANES; lane++)
        totals[lane] = ir_get(sums[lane]);
    pum_team_combine(&team, IR_ADD, totals, PUM_LANES);
    ir_if (ir, ir_and(team.active, ir_equal(team.member, 0)))
        pum_product_store(p, batch, row, column, totals);
}
