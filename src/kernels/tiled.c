// The tiled skeleton of convolutions and matrix products. See tile.h for workers and cells.
//
// A workgroup computes one block of the output, going along the depth in steps. For each step all
// threads fetch vectors of both operands into registers, some steps ahead so that the latency of
// memory is hidden; then they put them into shared memory, where the workers multiply them. At the
// end the sums pass through shared memory too. There the partial sums of workers that split the
// depth are added, and each thread gets a run of neighbouring columns for the epilogue.

#include "base/numbers.h"
#include "kernels/block.h"
#include "kernels/families.h"

#define FEW_ROUNDS 2  // Of the epilogue: so many are written out, and have their loads made early.

typedef struct position {
    ir_val row, column, depth;
} position;

typedef struct tiled {
    pum_product_block block;
    const pum_tile *tile;
    const pum_tile_layout *layout;
    pum_ir *ir;
    bool integers;
    position worker;  // Among the workers.
    ir_var sums[PUM_MOST_SUMS];
} tiled;

// A worker's cells are interleaved with those of its neighbours.
static position cell_at(const tiled *t, int row, int column, ir_val depth)
{
    const pum_box *workers = &t->tile->workers, *cell = &t->layout->cell;
    return (position){
        ir_mul(ir_add(t->worker.row, row * workers->rows), cell->rows),
        ir_mul(ir_add(t->worker.column, column * workers->columns), cell->columns),
        ir_mul(ir_mad(depth, workers->depth, t->worker.depth), cell->depth),
    };
}

// The two inner loops: each multiplies one layer of a worker's cells, for one tap -----------------

static void multiply_matrices(const tiled *t, ir_val buffer, ir_val tap, ir_val layer)
{
    const pum_box *cells = &t->tile->cells;
    const pum_product_block *block = &t->block;
    ir_val b[PUM_MOST_SUMS];
    for (int j = 0; j < cells->columns; j++) {
        position cell = cell_at(t, 0, j, layer);
        b[j] = ir_matrix_load(IR_MATRIX_B, block->shared,
                              pum_block_slot_b(block, buffer, cell.column, tap, cell.depth),
                              t->layout->b.pitch);
    }
    for (int i = 0; i < cells->rows; i++) {
        position cell = cell_at(t, i, 0, layer);
        ir_val a = ir_matrix_load(IR_MATRIX_A, block->shared,
                                  pum_block_slot_a(block, buffer, cell.row, tap, cell.depth),
                                  t->layout->a.pitch * t->layout->plane.across.stride);
        for (int j = 0; j < cells->columns; j++) {
            ir_var sum = t->sums[i * cells->columns + j];
            ir_set(sum, ir_matrix_mad(a, b[j], ir_get(sum)));
        }
    }
}

static ir_val add_word_product(pum_dtype operands, ir_val a, ir_val b, ir_val sum)
{
    if (operands == PUM_INT8)
        return ir_add(sum, ir_dot_bytes(a, b));
    if (operands == PUM_FLOAT32)
        return ir_fma(ir_as_float(a), ir_as_float(b), sum);
    sum = ir_fma(ir_low_half(a), ir_low_half(b), sum);
    return ir_fma(ir_high_half(a), ir_high_half(b), sum);
}

static void multiply_vectors(const tiled *t, ir_val buffer, ir_val tap, ir_val layer)
{
    const pum_product_block *block = &t->block;
    int rows = t->tile->cells.rows, columns = 4 * t->tile->cells.columns;
    ir_val b[PUM_MOST_SUMS];
    for (int j = 0; j < columns; j++) {
        position cell = cell_at(t, 0, j / 4, layer);
        ir_val column = ir_add(cell.column, j % 4);
        b[j] = ir_load(block->shared, pum_block_slot_b(block, buffer, column, tap, cell.depth));
    }
    for (int i = 0; i < rows; i++) {
        position cell = cell_at(t, i, 0, layer);
        ir_val a =
            ir_load(block->shared, pum_block_slot_a(block, buffer, cell.row, tap, cell.depth));
        for (int j = 0; j < columns; j++) {
            ir_val sum = ir_get(t->sums[i * columns + j]);
            for (int word = 0; word < 4; word++)
                sum = add_word_product(block->p->size.operands, ir_word(a, word),
                                       ir_word(b[j], word), sum);
            ir_set(t->sums[i * columns + j], sum);
        }
    }
}

static void multiply(const tiled *t, ir_val buffer)
{
    int taps = t->layout->b.taps, layers = t->tile->cells.depth;
    if (!t->tile->matrices) {
        ir_for (t->ir, i, taps * layers)
            multiply_vectors(t, buffer, ir_div(i, layers), ir_mod(i, layers));
        return;
    }
    int unrolled = (int)pum_unrolling(t->block.p->k, taps);
    ir_for (t->ir, tap, taps / unrolled)
        for (int i = 0; i < unrolled * layers; i++)
            multiply_matrices(t, buffer, ir_add(tap, i / layers), ir_int(i % layers));
}

// Writing the result ------------------------------------------------------------------------------

static int rows_a_pass(const tiled *t)
{
    return t->layout->cells_a_pass * t->tile->workers.rows * t->layout->cell.rows;
}

static ir_val sum_slot(const tiled *t, position at)
{
    ir_val line = ir_mad(at.depth, rows_a_pass(t), at.row);
    return ir_mad(line, t->layout->sum_pitch, ir_div(at.column, 4));
}

static void publish_sums(const tiled *t, int pass)
{
    int columns = t->tile->cells.columns;
    for (int i = 0; i < t->layout->cells_a_pass; i++) {
        for (int j = 0; j < columns; j++) {
            position cell = cell_at(t, i, j, ir_int(0));
            ir_val slot = sum_slot(t, (position){cell.row, cell.column, t->worker.depth});
            int own = (pass * t->layout->cells_a_pass + i) * columns + j;
            if (t->tile->matrices) {
                ir_matrix_store(t->block.shared, slot, t->layout->sum_pitch, ir_get(t->sums[own]));
                continue;
            }
            ir_val words[4];
            for (int e = 0; e < 4; e++) {
                ir_val sum = ir_get(t->sums[4 * own + e]);
                words[e] = t->integers ? sum : ir_as_int(sum);
            }
            ir_store(t->block.shared, slot, ir_vector(t->ir, words, 4));
        }
    }
}

static int rounds_a_pass(const tiled *t)
{
    int runs = rows_a_pass(t) * t->layout->block.columns / PUM_LANES;
    return (int)pum_div_up(runs, t->layout->threads);
}

// Within a pass, the run of columns that this thread stores in one of its rounds.
static position run_of(const tiled *t, ir_val round)
{
    int runs_a_row = t->layout->block.columns / PUM_LANES;
    ir_val run = ir_mad(round, t->layout->threads, ir_thread(t->ir));
    return (position){ir_div(run, runs_a_row), ir_mul(ir_mod(run, runs_a_row), PUM_LANES)};
}

static void store_run(const tiled *t, int pass, position run)
{
    ir_val totals[PUM_LANES], vector = {0};
    for (int part = 0; part < t->tile->workers.depth; part++) {
        for (int lane = 0; lane < PUM_LANES; lane++) {
            position at = {run.row, ir_add(run.column, lane), ir_int(part)};
            if (lane % 4 == 0)
                vector = ir_load(t->block.shared, sum_slot(t, at));
            ir_val word = ir_word(vector, lane % 4), sum = t->integers ? word : ir_as_float(word);
            totals[lane] = part == 0 ? sum : ir_add(totals[lane], sum);
        }
    }
    pum_product_run out =
        pum_block_output(&t->block, ir_add(run.row, pass * rows_a_pass(t)), run.column);
    ir_if (t->ir, out.inside)
        pum_store(t->block.p->k, out.point, totals);
}

static void store_sums(const tiled *t)
{
    for (int pass = 0; pass < t->tile->cells.rows / t->layout->cells_a_pass; pass++) {
        if (pass > 0 || t->tile->buffers > 1)
            ir_barrier(t->ir);
        publish_sums(t, pass);
        ir_barrier(t->ir);
        int unrolled = rounds_a_pass(t) <= FEW_ROUNDS ? rounds_a_pass(t) : 1;
        ir_for (t->ir, outer, rounds_a_pass(t) / unrolled) {
            for (int inner = 0; inner < unrolled; inner++) {
                position run = run_of(t, ir_add(outer, inner));
                ir_if (t->ir, ir_less(run.row, rows_a_pass(t)))
                    store_run(t, pass, run);
            }
        }
    }
}

// A small product would otherwise end by waiting for its bias.
static void preload_epilogue(const tiled *t)
{
    for (int round = 0; rounds_a_pass(t) <= FEW_ROUNDS && round < rounds_a_pass(t); round++) {
        position run = run_of(t, ir_int(round));
        pum_preload(t->block.p->k, pum_block_output(&t->block, run.row, run.column).point);
    }
}

// The skeleton ------------------------------------------------------------------------------------

static void start_worker(tiled *t)
{
    const pum_box *workers = &t->tile->workers;
    int layer = workers->rows * workers->columns;
    ir_val worker = ir_div(ir_thread(t->ir), t->layout->threads / (layer * workers->depth));
    t->worker.column = ir_mod(worker, workers->columns);
    t->worker.row = ir_mod(ir_div(worker, workers->columns), workers->rows);
    t->worker.depth = ir_div(worker, layer);

    if (t->tile->matrices && t->integers)
        pum_ir_use_byte_matrices(t->ir);
    ir_val zero = t->integers ? ir_int(0) : ir_float(0);
    int cells = t->tile->cells.rows * t->tile->cells.columns;
    for (int i = 0; i < (t->tile->matrices ? cells : 4 * cells); i++)
        t->sums[i] = ir_local(t->ir, t->tile->matrices ? ir_matrix_zero(t->ir) : zero);
}

static void sum_over_depth(tiled *t)
{
    int stages = (int)pum_min(t->tile->stages, t->layout->steps);
    for (int stage = 0; stage < stages; stage++)
        pum_block_open_stage(&t->block, stage);
    preload_epilogue(t);
    for (int stage = 0; stage < stages; stage++)
        pum_block_finish_fetch(&t->block, stage, ir_int(stage));

    ir_val steps = pum_block_count_steps(&t->block);
    ir_for (t->ir, round, ir_div_up(steps, stages)) {
        for (int stage = 0; stage < stages; stage++) {
            ir_val step = ir_mad(round, stages, stage), buffer = ir_mod(step, t->tile->buffers);
            ir_if (t->ir, ir_less(step, steps)) {
                pum_block_publish(&t->block, stage, buffer);
                ir_barrier(t->ir);
                bool refills = stages < t->layout->steps;
                if (refills)
                    pum_block_fetch(&t->block, stage, ir_add(step, stages));
                multiply(t, buffer);
                if (refills)
                    pum_block_finish_fetch(&t->block, stage, ir_add(step, stages));
                if (t->tile->buffers == 1)
                    ir_barrier(t->ir);
            }
        }
    }
}

void pum_write_tiled(const pum_product *p, const pum_tile *tile)
{
    tiled t = {.tile = tile,
               .layout = &t.block.layout,
               .ir = p->k->ir,
               .integers = p->size.operands == PUM_INT8};
    ir_val has_outputs = pum_block_launch(p, tile, &t.block);
    const pum_box *block = &t.layout->block;
    pum_kernel_name(p->k, "%s %dx%dx%d/%d%s", tile->matrices ? "matrices" : "tiled", block->rows,
                    block->columns, block->depth * p->width, tile->workers.depth,
                    tile->patches ? " patches" : "");
    ir_if (t.ir, has_outputs) {
        start_worker(&t);
        sum_over_depth(&t);
        store_sums(&t);
    }
}
