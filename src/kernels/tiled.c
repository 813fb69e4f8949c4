// The tiled skeleton of convolutions and matrix products. See tile.h for workers and cells.
//
// A workgroup computes one block of the output, going along the depth in steps. For each step all
// threads fetch vectors of both operands into registers, some steps ahead so that the latency of
// memory is hidden; then they put them into shared memory, where the workers multiply them. At the
// end the sums pass through shared memory too. There the partial sums of workers that split the
// depth are added, and each thread gets a run of neighbouring columns for the epilogue.

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/product.h"

typedef struct position {
    ir_val row, column, depth;
} position;

typedef struct tiled {
    const pum_product *p;
    const pum_tile *tile;
    pum_tile_layout layout;
    pum_ir *ir;
    bool halves;
    pum_product_extents all;
    ir_val batch;
    position block;   // Where this workgroup's block begins.
    position worker;  // Among the workers.
    // Lines of operands, the block's rows and then its columns; later, lines of sums.
    ir_array shared;
    ir_var ahead[PUM_MOST_STAGES][PUM_MOST_FETCHES];
    ir_var sums[PUM_MOST_SUMS];
} tiled;

// A worker's cells are interleaved with those of its neighbours.
static position cell_at(const tiled *t, int row, int column, ir_val depth)
{
    const pum_box *workers = &t->tile->workers, *cell = &t->layout.cell;
    return (position){
        ir_mul(ir_add(t->worker.row, row * workers->rows), cell->rows),
        ir_mul(ir_add(t->worker.column, column * workers->columns), cell->columns),
        ir_mul(ir_mad(depth, workers->depth, t->worker.depth), cell->depth),
    };
}

// Moving the operands -----------------------------------------------------------------------------

static int fetch_count(const tiled *t)
{
    return t->layout.row_fetches + t->layout.column_fetches;
}

// The vector of a step's operands that this thread moves in one of its fetches.
typedef struct share {
    bool of_rows;
    ir_val line, depth;  // Within the block.
    ir_val exists;
} share;

static share share_of(const tiled *t, int fetch)
{
    const pum_box *block = &t->layout.block;
    bool of_rows = fetch < t->layout.row_fetches;
    int round = of_rows ? fetch : fetch - t->layout.row_fetches;
    ir_val index = ir_add(ir_thread(t->ir), round * t->layout.threads);
    ir_val line = ir_div(index, block->depth);
    return (share){of_rows, line, ir_mod(index, block->depth),
                   ir_less(line, of_rows ? block->rows : block->columns)};
}

static ir_val zero_vector(const tiled *t)
{
    return ir_vector(t->ir, (ir_val[]){ir_int(0), ir_int(0), ir_int(0), ir_int(0)}, 4);
}

// Lines past the end repeat the last: their sums are never stored. Depth past the end is zeros.
static void fetch(const tiled *t, int stage, ir_val step)
{
    for (int i = 0; i < fetch_count(t); i++) {
        share own = share_of(t, i);
        ir_val depth = ir_mad(step, t->layout.block.depth, own.depth);
        ir_val row = ir_min(ir_add(t->block.row, own.line), ir_sub(t->all.rows, 1));
        ir_val column = ir_min(ir_add(t->block.column, own.line), ir_sub(t->all.columns, 1));
        ir_set(t->ahead[stage][i], zero_vector(t));
        ir_if (t->ir, ir_and(own.exists, ir_less(depth, t->all.depth))) {
            depth = ir_assume(depth, 0, t->p->size.depth - 1);
            pum_product_place place = own.of_rows ? pum_product_a(t->p, t->batch, row, depth)
                                                  : pum_product_b(t->p, t->batch, column, depth);
            ir_if (t->ir, place.inside)
                ir_set(t->ahead[stage][i],
                       pum_load_vector(t->p->k, place.value, place.point, place.axis, t->halves));
        }
    }
}

static ir_val row_slot(const tiled *t, ir_val buffer, ir_val row, ir_val depth)
{
    int lines = t->layout.block.rows + t->layout.block.columns;
    return ir_mad(ir_mad(buffer, lines, row), t->layout.line, depth);
}

// A thread's four columns lie far apart, so that those of neighbouring threads lie side by side.
static ir_val column_slot(const tiled *t, ir_val buffer, ir_val column, ir_val depth)
{
    if (!t->tile->matrices)
        column = ir_mad(ir_mod(column, 4), t->layout.block.columns / 4, ir_div(column, 4));
    return row_slot(t, buffer, ir_add(column, t->layout.block.rows), depth);
}

static void publish(const tiled *t, int stage, ir_val buffer)
{
    for (int i = 0; i < fetch_count(t); i++) {
        share own = share_of(t, i);
        ir_val slot = (own.of_rows ? row_slot : column_slot)(t, buffer, own.line, own.depth);
        ir_if (t->ir, own.exists)
            ir_store(t->shared, slot, ir_get(t->ahead[stage][i]));
    }
}

// The two inner loops: each multiplies one layer of a worker's cells ------------------------------

static void multiply_matrices(const tiled *t, ir_val buffer, ir_val layer)
{
    const pum_box *cells = &t->tile->cells;
    ir_val b[PUM_MOST_SUMS];
    for (int j = 0; j < cells->columns; j++) {
        position cell = cell_at(t, 0, j, layer);
        b[j] = ir_matrix_load(IR_MATRIX_B, t->shared,
                              column_slot(t, buffer, cell.column, cell.depth), t->layout.line);
    }
    for (int i = 0; i < cells->rows; i++) {
        position cell = cell_at(t, i, 0, layer);
        ir_val a = ir_matrix_load(IR_MATRIX_A, t->shared, row_slot(t, buffer, cell.row, cell.depth),
                                  t->layout.line);
        for (int j = 0; j < cells->columns; j++) {
            ir_var sum = t->sums[i * cells->columns + j];
            ir_set(sum, ir_matrix_mad(a, b[j], ir_get(sum)));
        }
    }
}

static ir_val element_of(const tiled *t, ir_val vector, int index)
{
    if (!t->halves)
        return ir_as_float(ir_word(vector, index));
    return pum_ir_unary(index % 2 ? IR_HIGH_HALF : IR_LOW_HALF, ir_word(vector, index / 2));
}

static void multiply_vectors(const tiled *t, ir_val buffer, ir_val layer)
{
    int rows = t->tile->cells.rows, columns = 4 * t->tile->cells.columns;
    ir_val b[PUM_MOST_SUMS];
    for (int j = 0; j < columns; j++) {
        position cell = cell_at(t, 0, j / 4, layer);
        b[j] = ir_load(t->shared, column_slot(t, buffer, ir_add(cell.column, j % 4), cell.depth));
    }
    for (int i = 0; i < rows; i++) {
        position cell = cell_at(t, i, 0, layer);
        ir_val a = ir_load(t->shared, row_slot(t, buffer, cell.row, cell.depth));
        for (int j = 0; j < columns; j++) {
            ir_val sum = ir_get(t->sums[i * columns + j]);
            for (int e = 0; e < t->p->width; e++)
                sum = ir_fma(element_of(t, a, e), element_of(t, b[j], e), sum);
            ir_set(t->sums[i * columns + j], sum);
        }
    }
}

static void multiply(const tiled *t, ir_val buffer)
{
    if (t->tile->matrices)
        for (int layer = 0; layer < t->tile->cells.depth; layer++)
            multiply_matrices(t, buffer, ir_int(layer));
    else
        ir_for (t->ir, layer, t->tile->cells.depth)
            multiply_vectors(t, buffer, layer);
}

// Writing the result ------------------------------------------------------------------------------

static int rows_a_pass(const tiled *t)
{
    return t->layout.cells_a_pass * t->tile->workers.rows * t->layout.cell.rows;
}

static ir_val sum_slot(const tiled *t, position at)
{
    ir_val line = ir_mad(at.depth, rows_a_pass(t), at.row);
    return ir_mad(line, t->layout.sum_line, ir_div(at.column, 4));
}

static void publish_sums(const tiled *t, int pass)
{
    int columns = t->tile->cells.columns;
    for (int i = 0; i < t->layout.cells_a_pass; i++) {
        for (int j = 0; j < columns; j++) {
            position cell = cell_at(t, i, j, ir_int(0));
            ir_val slot = sum_slot(t, (position){cell.row, cell.column, t->worker.depth});
            int own = (pass * t->layout.cells_a_pass + i) * columns + j;
            if (t->tile->matrices) {
                ir_matrix_store(t->shared, slot, t->layout.sum_line, ir_get(t->sums[own]));
                continue;
            }
            ir_val words[4];
            for (int e = 0; e < 4; e++)
                words[e] = ir_as_int(ir_get(t->sums[4 * own + e]));
            ir_store(t->shared, slot, ir_vector(t->ir, words, 4));
        }
    }
}

static int runs_a_pass(const tiled *t)
{
    return rows_a_pass(t) * t->layout.block.columns / PUM_LANES;
}

// Within a pass, the run of columns that this thread stores in one of its rounds.
static position run_of(const tiled *t, int round)
{
    int runs_a_row = t->layout.block.columns / PUM_LANES;
    ir_val run = ir_add(ir_thread(t->ir), round * t->layout.threads);
    return (position){ir_div(run, runs_a_row), ir_mul(ir_mod(run, runs_a_row), PUM_LANES)};
}

static void store_run(const tiled *t, int pass, position run)
{
    ir_val totals[PUM_LANES], vector = {0};
    for (int part = 0; part < t->tile->workers.depth; part++) {
        for (int lane = 0; lane < PUM_LANES; lane++) {
            position at = {run.row, ir_add(run.column, lane), ir_int(part)};
            if (lane % 4 == 0)
                vector = ir_load(t->shared, sum_slot(t, at));
            ir_val sum = ir_as_float(ir_word(vector, lane % 4));
            totals[lane] = part == 0 ? sum : ir_add(totals[lane], sum);
        }
    }
    pum_product_store(t->p, t->batch, ir_add(ir_add(t->block.row, run.row), pass * rows_a_pass(t)),
                      ir_add(t->block.column, run.column), totals);
}

static void store_sums(const tiled *t)
{
    for (int pass = 0; pass < t->tile->cells.rows / t->layout.cells_a_pass; pass++) {
        if (pass > 0 || t->tile->buffers > 1)
            ir_barrier(t->ir);
        publish_sums(t, pass);
        ir_barrier(t->ir);
        for (int round = 0; round * t->layout.threads < runs_a_pass(t); round++) {
            position run = run_of(t, round);
            ir_if (t->ir, ir_less(run.row, rows_a_pass(t)))
                store_run(t, pass, run);
        }
    }
}

// The skeleton ------------------------------------------------------------------------------------

// Neighbouring workgroups take the same rows, which then come from the cache.
static void launch(tiled *t)
{
    const pum_product_size *size = &t->p->size;
    const pum_box *block = &t->layout.block, *workers = &t->tile->workers;
    int64_t down = pum_div_up(size->rows, block->rows);
    int64_t across = pum_div_up(size->columns, block->columns);
    pum_ir_launch(t->ir, size->batch * down * across, t->layout.threads, t->tile->matrices);

    t->all = pum_product_extents_of(t->p);
    ir_val group = ir_group(t->ir);
    t->block.column = ir_mul(ir_mod(group, across), block->columns);
    t->block.row = ir_mul(ir_mod(ir_div(group, across), down), block->rows);
    t->batch = ir_div(group, across * down);

    int layer = workers->rows * workers->columns;
    ir_val worker = ir_div(ir_thread(t->ir), t->layout.threads / (layer * workers->depth));
    t->worker.column = ir_mod(worker, workers->columns);
    t->worker.row = ir_mod(ir_div(worker, workers->columns), workers->rows);
    t->worker.depth = ir_div(worker, layer);

    t->shared = ir_shared(t->ir, IR_INT4, t->layout.shared_vectors);
    int cells = t->tile->cells.rows * t->tile->cells.columns;
    for (int i = 0; i < (t->tile->matrices ? cells : 4 * cells); i++)
        t->sums[i] = ir_local(t->ir, t->tile->matrices ? ir_matrix_zero(t->ir) : ir_float(0));
}

static void compute_block(tiled *t)
{
    int64_t most_steps = pum_div_up(t->p->size.depth, t->layout.block.depth);
    int stages = (int)pum_min(t->tile->stages, most_steps);
    for (int stage = 0; stage < stages; stage++) {
        for (int i = 0; i < fetch_count(t); i++)
            t->ahead[stage][i] = ir_local(t->ir, zero_vector(t));
        fetch(t, stage, ir_int(stage));
    }

    ir_val steps = ir_div_up(t->all.depth, t->layout.block.depth);
    ir_for (t->ir, round, ir_div_up(steps, stages)) {
        for (int stage = 0; stage < stages; stage++) {
            ir_val step = ir_mad(round, stages, stage), buffer = ir_mod(step, t->tile->buffers);
            ir_if (t->ir, ir_less(step, steps)) {
                publish(t, stage, buffer);
                ir_barrier(t->ir);
                ir_val later = ir_add(step, stages);
                ir_if (t->ir, ir_less(later, steps))
                    fetch(t, stage, ir_assume(later, 0, most_steps - 1));
                multiply(t, buffer);
                if (t->tile->buffers == 1)
                    ir_barrier(t->ir);
            }
        }
    }
    store_sums(t);
}

void pum_write_tiled(const pum_product *p, const pum_tile *tile)
{
    tiled t = {.p = p, .tile = tile, .ir = p->k->ir, .halves = p->width == PUM_LANES};
    pum_tile_lay_out(tile, p->k->program->target.caps, &t.layout);
    pum_kernel_name(p->k, "%s %dx%dx%d/%d", tile->matrices ? "matrices" : "tiled",
                    t.layout.block.rows, t.layout.block.columns, t.layout.block.depth * p->width,
                    tile->workers.depth);
    launch(&t);
    ir_val in_matrix =
        ir_and(ir_less(t.block.row, t.all.rows), ir_less(t.block.column, t.all.columns));
    ir_if (t.ir, ir_and(in_matrix, ir_less(t.batch, t.all.batch)))
        compute_block(&t);
}
