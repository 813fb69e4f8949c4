// Recurrent cells. The steps depend on each other, so one workgroup takes a whole sequence and
// keeps its state in shared memory: a barrier costs far less than a dispatch. Each thread owns some
// units.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/functions.h"
#include "kernels/hooks.h"

#define MOST_GATES 4
#define UNROLLED 4

enum { GATES, WEIGHTS, INITIAL, BIAS };  // The node's inputs.

typedef struct recurrence {
    pum_kernel *k;
    pum_cell cell;
    int64_t units;
    // Rows of `units` floats: the hidden state of even steps, that of odd steps, and the cell.
    ir_array state;
    ir_val sequence;
} recurrence;

static ir_val input_at(const recurrence *r, int input, ir_val a, ir_val b, ir_val c)
{
    return pum_load_if(r->k, ir_bool(true), r->k->anchor->inputs[input], (pum_point){{a, b, c}});
}

static ir_val hidden_slot(const recurrence *r, ir_val step, ir_val unit)
{
    return ir_mad(ir_mod(step, 2), r->units, unit);
}

static ir_val cell_slot(const recurrence *r, ir_val unit)
{
    return ir_add(unit, 2 * r->units);
}

// The hidden state's share of each of a unit's gates.
static void feed_back(const recurrence *r, ir_val step, ir_val unit, ir_val *out)
{
    pum_ir *ir = r->k->ir;
    int gates = pum_cell_gates(r->cell), unrolled = r->units % UNROLLED == 0 ? UNROLLED : 1;
    ir_var sums[MOST_GATES];
    for (int gate = 0; gate < gates; gate++)
        sums[gate] = ir_local(ir, 0.0F);
    ir_for (ir, outer, r->units / unrolled) {
        for (int inner = 0; inner < unrolled; inner++) {
            ir_val other = ir_mad(outer, unrolled, inner);
            ir_val hidden = ir_load(r->state, hidden_slot(r, step, other));
            for (int gate = 0; gate < gates; gate++) {
                ir_val weight = input_at(r, WEIGHTS, ir_add(unit, gate * r->units), other, other);
                ir_set(sums[gate], ir_fma(weight, hidden, ir_get(sums[gate])));
            }
        }
    }
    for (int gate = 0; gate < gates; gate++)
        out[gate] = ir_get(sums[gate]);
}

static void step_unit(const recurrence *r, ir_val step, ir_val unit)
{
    ir_val x[MOST_GATES] = {0}, back[MOST_GATES] = {0}, gate[MOST_GATES] = {0}, hidden;
    feed_back(r, step, unit, back);
    for (int i = 0; i < pum_cell_gates(r->cell); i++) {
        x[i] = input_at(r, GATES, step, r->sequence, ir_add(unit, i * r->units));
        gate[i] = ir_add(x[i], back[i]);
    }

    if (r->cell == PUM_CELL_LSTM) {
        ir_val kept = ir_mul(pum_sigmoid(gate[1]), ir_load(r->state, cell_slot(r, unit)));
        ir_val cell = ir_fma(pum_sigmoid(gate[0]), pum_tanh(gate[3]), kept);
        ir_store(r->state, cell_slot(r, unit), cell);
        pum_store(r->k, (pum_point){{ir_int(1), step, r->sequence, unit}}, &cell);
        hidden = ir_mul(pum_sigmoid(gate[2]), pum_tanh(cell));
    } else if (r->cell == PUM_CELL_GRU) {
        ir_val recalled = ir_add(back[2], input_at(r, BIAS, unit, unit, unit));
        ir_val fresh = pum_tanh(ir_fma(pum_sigmoid(gate[0]), recalled, x[2]));
        ir_val before = ir_load(r->state, hidden_slot(r, step, unit));
        hidden = ir_fma(pum_sigmoid(gate[1]), ir_sub(before, fresh), fresh);
    } else {
        hidden = pum_tanh(gate[0]);
    }
    ir_store(r->state, hidden_slot(r, ir_add(step, 1), unit), hidden);
    pum_store(r->k, (pum_point){{ir_int(0), step, r->sequence, unit}}, &hidden);
}

static void start_unit(const recurrence *r, ir_val step, ir_val unit)
{
    ir_store(r->state, hidden_slot(r, step, unit),
             input_at(r, INITIAL, ir_int(0), r->sequence, unit));
    if (r->cell == PUM_CELL_LSTM)
        ir_store(r->state, cell_slot(r, unit), input_at(r, INITIAL, ir_int(1), r->sequence, unit));
}

static void for_all_units(const recurrence *r, int threads, ir_val step,
                          void (*visit)(const recurrence *r, ir_val step, ir_val unit))
{
    pum_ir *ir = r->k->ir;
    ir_for (ir, round, pum_div_up(r->units, threads)) {
        ir_val unit = ir_mad(round, threads, ir_thread(ir));
        ir_if (ir, ir_less(unit, r->units))
            visit(r, step, unit);
    }
    ir_barrier(ir);
}

void pum_write_recurrent(pum_kernel *k)
{
    const pum_shape *out = pum_shape_in(k, k->anchor->output);
    recurrence r = {.k = k, .cell = k->anchor->attrs.cell, .units = out->dims[3]};
    int threads =
        (int)pum_min(pum_round_up(r.units, 32), pum_min(k->program->target.caps->max_threads, 512));
    pum_ir_launch(k->ir, out->dims[2], threads, false);
    r.state = ir_shared(k->ir, IR_FLOAT, 3 * r.units);
    r.sequence = ir_group(k->ir);

    ir_if (k->ir, ir_less(r.sequence, pum_extent(k, k->anchor->output, 2))) {
        for_all_units(&r, threads, ir_int(0), start_unit);
        ir_for (k->ir, step, pum_extent(k, k->anchor->output, 1))
            for_all_units(&r, threads, step, step_unit);
    }
}
