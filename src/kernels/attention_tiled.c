// Attention for a block of queries. Each step takes a block of keys through shared memory:
//
//     publish keys, values | products = q k^T | weights = softmax | update = weights v | add it up
//
// with a barrier between the phases, while the next block is on its way into registers. Cooperative
// matrices do not tell which thread holds which element, so only the two products use them. For the
// rest each query has a team of neighbouring threads, which share out its keys and then its sums.

#include "base/numbers.h"
#include "kernels/attention.h"
#include "kernels/families.h"
#include "kernels/memory.h"

#define MOST_FETCHES 8  // Vectors of one operand that a thread moves in a step.
#define MOST_RUNS 4     // Of keys, and of sums, that a member of a team has.
#define MOST_CELLS 8    // Matrices of sums that a subgroup holds.
#define MOST_CELL_ROWS 4
#define MOST_UNROLLED 8

// A matrix in shared memory. The spare vectors in each line spread the lines over the banks.
typedef struct area {
    int start, line;  // In vectors.
    int rows, columns;
} area;

// The weights take the place of the keys, and so does the teams' exchange. The update takes that of
// the products. Those two are always floats.
typedef struct areas {
    int width;  // The elements in a vector of any other.
    area operands[PUM_ATTENTION_MASK], products, weights, update;
    int vectors;
} areas;

typedef struct tiled {
    pum_kernel *k;
    pum_ir *ir;
    const pum_attention_tile *tile;
    areas in;
    ir_array shared;
    pum_point origin;
    ir_var ahead[PUM_ATTENTION_MASK][MOST_FETCHES];

    pum_team team;
    ir_val row, query;  // The team's: within the block, and among all.
    pum_softmax softmax;
    ir_var sums[MOST_RUNS * PUM_LANES];
} tiled;

// The layout --------------------------------------------------------------------------------------

static int end_of(area a)
{
    return a.start + a.rows * a.line;
}

static areas lay_out(const pum_kernel *k, const pum_attention_tile *tile)
{
    const pum_caps *caps = k->program->target.caps;
    int depth = (int)pum_round_up(pum_attention_bound(k, PUM_KEYS, true),
                                  tile->matrices ? caps->matrix.k : PUM_LANES);
    int head = (int)pum_round_up(pum_attention_bound(k, PUM_VALUES, true),
                                 tile->matrices ? caps->matrix.n : PUM_LANES);
    int width = tile->halves ? PUM_LANES : PUM_LANES / 2, spare = tile->matrices ? 2 : 1;

    area keys = {0, depth / width | 1, tile->keys, depth};
    area weights = {0, tile->keys / width | 1, tile->queries, tile->keys};
    int used = (int)pum_max(pum_max(end_of(keys), end_of(weights)), 2 * (int64_t)tile->threads);
    area values = {used, head / width | 1, tile->keys, head};
    area queries = {end_of(values), keys.line, tile->queries, depth};
    area products = {end_of(queries), tile->keys / 4 + spare, tile->queries, tile->keys};
    area update = {products.start, head / 4 + spare, tile->queries, head};
    return (areas){width,    {queries, keys, values},
                   products, weights,
                   update,   (int)pum_max(end_of(products), end_of(update))};
}

static int fetch_count(const pum_attention_tile *tile, const areas *in, int operand)
{
    const area *a = &in->operands[operand];
    return (int)pum_div_up((int64_t)a->rows * a->columns / in->width, tile->threads);
}

// How many runs of lanes of a row each member of a team has.
static int run_count(const pum_attention_tile *tile, area a)
{
    return (int)pum_div_up(a.columns / PUM_LANES, tile->threads / tile->queries);
}

// Subgroups are arranged in one row for each row of matrices.
static int subgroups_a_row(const pum_caps *caps, const pum_attention_tile *tile)
{
    return tile->threads / caps->subgroup_size / (tile->queries / caps->matrix.m);
}

static bool suits_matrices(const pum_caps *caps, const pum_attention_tile *tile, const areas *in)
{
    return tile->queries % caps->matrix.m == 0 && tile->keys % caps->matrix.n == 0 &&
           tile->keys % caps->matrix.k == 0 &&
           pum_max(tile->keys, in->update.columns) / caps->matrix.n <=
               (int64_t)MOST_CELLS * subgroups_a_row(caps, tile);
}

bool pum_attention_tile_fits(const pum_kernel *k, const pum_attention_tile *tile)
{
    const pum_caps *caps = k->program->target.caps;
    areas in = lay_out(k, tile);
    for (int operand = 0; operand < PUM_ATTENTION_MASK; operand++)
        if (fetch_count(tile, &in, operand) > MOST_FETCHES)
            return false;
    return in.vectors <= caps->max_shared_bytes / 16 && tile->queries <= tile->threads &&
           run_count(tile, in.products) <= MOST_RUNS && run_count(tile, in.update) <= MOST_RUNS &&
           (!tile->matrices || suits_matrices(caps, tile, &in));
}

static ir_val slot(area a, ir_val row, ir_val vector)
{
    return ir_add(ir_mad(row, a.line, vector), a.start);
}

// Reads and writes `count` elements, which fill whole vectors.

static void read_elements(const tiled *t, ir_val first, bool halves, int count, ir_val *out)
{
    int width = halves ? PUM_LANES : PUM_LANES / 2;
    ir_val vector = {0};
    for (int i = 0; i < count; i++) {
        if (i % width == 0)
            vector = ir_load(t->shared, ir_add(first, i / width));
        out[i] = halves ? pum_ir_unary(i % 2 ? IR_HIGH_HALF : IR_LOW_HALF, ir_word(vector, i / 2))
                        : ir_as_float(ir_word(vector, i % width));
    }
}

static void write_elements(const tiled *t, ir_val first, bool halves, int count, const ir_val *in)
{
    ir_val words[PUM_LANES];
    int word_count = pum_pack_words(halves ? PUM_FLOAT16 : PUM_FLOAT32, in, count, words);
    for (int i = 0; i < word_count; i += 4)
        ir_store(t->shared, ir_add(first, i / 4), ir_vector(t->ir, words + i, 4));
}

// Moving the operands -----------------------------------------------------------------------------

// The vector of an operand's block that this thread moves in one of its fetches.
typedef struct share {
    ir_val row, vector, exists;
} share;

static share share_of(const tiled *t, int operand, int fetch)
{
    const area *a = &t->in.operands[operand];
    int vectors = a->columns / t->in.width;
    ir_val index = ir_add(ir_thread(t->ir), fetch * t->tile->threads);
    ir_val row = ir_div(index, vectors);
    return (share){row, ir_mod(index, vectors), ir_less(row, a->rows)};
}

// Columns past the end keep the zeros with which the registers start.
static void fetch(const tiled *t, pum_attention_operand operand, ir_val first_row)
{
    pum_dtype dtype = t->tile->halves ? PUM_FLOAT16 : PUM_FLOAT32;
    for (int i = 0; i < fetch_count(t->tile, &t->in, (int)operand); i++) {
        share own = share_of(t, (int)operand, i);
        ir_val column = ir_mul(own.vector, t->in.width);
        ir_val inside = ir_less(column, pum_attention_extent(t->k, operand, true));
        ir_if (t->ir, ir_and(own.exists, inside)) {
            pum_strip strip =
                pum_attention_strip(t->k, operand, t->origin, ir_add(first_row, own.row), column);
            ir_set(t->ahead[operand][i], pum_load_vector(t->k, strip, dtype));
        }
    }
}

static void publish(const tiled *t, int operand)
{
    for (int i = 0; i < fetch_count(t->tile, &t->in, operand); i++) {
        share own = share_of(t, operand, i);
        ir_if (t->ir, own.exists)
            ir_store(t->shared, slot(t->in.operands[operand], own.row, own.vector),
                     ir_get(t->ahead[operand][i]));
    }
}

// The two ways to multiply: out = a b if `across`, and else a b^T ---------------------------------

static ir_val load_right(const tiled *t, area b, bool across, ir_val column, ir_val depth)
{
    if (across)
        return ir_matrix_load_across(t->shared, slot(b, depth, ir_div(column, PUM_LANES)), b.line);
    return ir_matrix_load(IR_MATRIX_B, t->shared, slot(b, column, ir_div(depth, PUM_LANES)),
                          b.line);
}

static void multiply_matrices(const tiled *t, area a, area b, bool across, area out)
{
    const pum_caps *caps = t->k->program->target.caps;
    int peers = subgroups_a_row(caps, t->tile), all = out.columns / caps->matrix.n;
    int cells = (int)pum_div_up(all, peers), layers = a.columns / caps->matrix.k;
    int unrolled = (int)pum_unrolling(t->k, MOST_UNROLLED);  // Lets loads run ahead of products.
    while (layers % unrolled != 0)
        unrolled--;
    ir_val subgroup = ir_div(ir_thread(t->ir), caps->subgroup_size);
    ir_val row = ir_mul(ir_div(subgroup, peers), caps->matrix.m), first = ir_mod(subgroup, peers);

    ir_if (t->ir, ir_less(first, all)) {
        ir_var sums[MOST_CELLS] = {0};
        ir_val columns[MOST_CELLS] = {0};
        for (int j = 0; j < cells; j++) {
            sums[j] = ir_local(t->ir, ir_matrix_zero(t->ir));
            columns[j] = ir_mul(ir_min(ir_add(first, j * peers), all - 1), caps->matrix.n);
        }
        ir_for (t->ir, round, layers / unrolled) {
            for (int layer = 0; layer < unrolled; layer++) {
                ir_val depth = ir_mul(ir_mad(round, unrolled, layer), caps->matrix.k);
                ir_val left = ir_matrix_load(IR_MATRIX_A, t->shared,
                                             slot(a, row, ir_div(depth, PUM_LANES)), a.line);
                for (int j = 0; j < cells; j++)
                    ir_set(sums[j], ir_matrix_mad(left, load_right(t, b, across, columns[j], depth),
                                                  ir_get(sums[j])));
            }
        }
        for (int j = 0; j < cells; j++)
            ir_if (t->ir, ir_less(ir_add(first, j * peers), all))
                ir_matrix_store(t->shared, slot(out, row, ir_div(columns[j], 4)), out.line,
                                ir_get(sums[j]));
    }
}

// What one thread computes: some rows, which lie `spread` apart, by neighbouring columns.
typedef struct cell {
    int rows, spread, columns;
    ir_val row, column;
    ir_var sums[MOST_CELL_ROWS][PUM_LANES];
} cell;

// Adds the terms of one vector of depth.
static void add_terms(const tiled *t, area a, area b, bool across, const cell *c, ir_val vector)
{
    int width = t->in.width;
    ir_val left[PUM_LANES], right[PUM_LANES][PUM_LANES];
    for (int i = 0; i < (across ? width : c->columns); i++) {
        ir_val at = across ? slot(b, ir_mad(vector, width, i), ir_div(c->column, width))
                           : slot(b, ir_add(c->column, i), vector);
        read_elements(t, at, t->tile->halves, width, right[i]);
    }
    for (int i = 0; i < c->rows; i++) {
        read_elements(t, slot(a, ir_add(c->row, i * c->spread), vector), t->tile->halves, width,
                      left);
        for (int j = 0; j < c->columns; j++) {
            ir_val sum = ir_get(c->sums[i][j]);
            for (int e = 0; e < width; e++)
                sum = ir_fma(left[e], across ? right[e][j] : right[j][e], sum);
            ir_set(c->sums[i][j], sum);
        }
    }
}

static void compute_cell(const tiled *t, area a, area b, bool across, area out, cell c)
{
    for (int i = 0; i < c.rows; i++)
        for (int j = 0; j < c.columns; j++)
            c.sums[i][j] = ir_local(t->ir, 0.0F);
    ir_for (t->ir, vector, a.columns / t->in.width)
        add_terms(t, a, b, across, &c, vector);
    for (int i = 0; i < c.rows; i++) {
        ir_val sums[PUM_LANES];
        for (int j = 0; j < c.columns; j++)
            sums[j] = ir_get(c.sums[i][j]);
        write_elements(t, slot(out, ir_add(c.row, i * c.spread), ir_div(c.column, 4)), false,
                       c.columns, sums);
    }
}

// Shared memory sets the pace, so taller cells are worth leaving half of the threads idle.
static void multiply_vectors(const tiled *t, area a, area b, bool across, area out)
{
    cell c = {1, out.rows, across ? t->in.width : 4};
    int threads = t->tile->threads, cells_a_row = out.columns / c.columns;
    while (c.rows < MOST_CELL_ROWS && c.spread * cells_a_row >= threads) {
        c.rows *= 2;
        c.spread /= 2;
    }
    ir_for (t->ir, round, pum_div_up((int64_t)c.spread * cells_a_row, threads)) {
        ir_val index = ir_mad(round, threads, ir_thread(t->ir));
        c.row = ir_mod(index, c.spread);
        c.column = ir_mul(ir_div(index, c.spread), c.columns);
        ir_if (t->ir, ir_less(c.column, out.columns))
            compute_cell(t, a, b, across, out, c);
    }
}

static void multiply(const tiled *t, area a, area b, bool across, area out)
{
    (t->tile->matrices ? multiply_matrices : multiply_vectors)(t, a, b, across, out);
    ir_barrier(t->ir);
}

// The teams' work ---------------------------------------------------------------------------------

// The column at which one of this member's runs begins. It may lie past the end.
static ir_val run_start(const tiled *t, int run)
{
    return ir_mul(ir_add(t->team.member, run * t->team.size), PUM_LANES);
}

static void read_run(const tiled *t, area floats, int run, ir_val *out)
{
    ir_val nearest = ir_min(ir_div(run_start(t, run), PUM_LANES), floats.columns / PUM_LANES - 1);
    read_elements(t, slot(floats, t->row, ir_mul(nearest, PUM_LANES / 4)), false, PUM_LANES, out);
}

// Key `i` of those that this member weighs in a step.
static ir_val key_of(const tiled *t, ir_val step, int i)
{
    return ir_mad(step, t->tile->keys, ir_add(run_start(t, i / PUM_LANES), i % PUM_LANES));
}

static ir_val weigh(const tiled *t, ir_val step, const ir_val *masks)
{
    int runs = run_count(t->tile, t->in.products);
    ir_val scores[MOST_RUNS * PUM_LANES];
    for (int i = 0; i < runs * PUM_LANES; i++) {
        if (i % PUM_LANES == 0)
            read_run(t, t->in.products, i / PUM_LANES, scores + i);
        ir_val in_block = ir_less(run_start(t, i / PUM_LANES), t->tile->keys);
        ir_val key = ir_select(in_block, key_of(t, step, i), INT32_MAX);
        scores[i] = pum_attention_score(t->k, scores[i], masks[i], key);
    }
    ir_val factor = pum_softmax_weigh(&t->softmax, &t->team, scores, runs * PUM_LANES);
    for (int i = 0; i < runs * PUM_LANES; i += PUM_LANES) {
        ir_val start = run_start(t, i / PUM_LANES);
        ir_if (t->ir, ir_less(start, t->tile->keys))
            write_elements(t, slot(t->in.weights, t->row, ir_div(start, t->in.width)),
                           t->tile->halves, PUM_LANES, scores + i);
    }
    ir_barrier(t->ir);
    return factor;
}

static void add_update(const tiled *t, ir_val factor)
{
    for (int run = 0; run < run_count(t->tile, t->in.update); run++) {
        ir_val update[PUM_LANES];
        read_run(t, t->in.update, run, update);
        for (int lane = 0; lane < PUM_LANES; lane++) {
            ir_var sum = t->sums[run * PUM_LANES + lane];
            ir_set(sum, ir_fma(ir_get(sum), factor, update[lane]));
        }
    }
}

static void finish(const tiled *t)
{
    ir_val total = ir_get(t->softmax.total), sums[PUM_LANES];
    pum_team_combine(&t->team, IR_ADD, &total, 1);
    for (int run = 0; run < run_count(t->tile, t->in.update); run++) {
        for (int lane = 0; lane < PUM_LANES; lane++)
            sums[lane] = ir_get(t->sums[run * PUM_LANES + lane]);
        pum_attention_store(t->k, t->origin, t->query, run_start(t, run), sums, total);
    }
}

// The skeleton ------------------------------------------------------------------------------------

static void take_step(const tiled *t, ir_val step, ir_val steps)
{
    const area *operands = t->in.operands;
    ir_val masks[MOST_RUNS * PUM_LANES] = {0};
    for (int i = 0; i < run_count(t->tile, t->in.products) * PUM_LANES; i++)
        masks[i] = pum_attention_mask(t->k, t->origin, t->query, key_of(t, step, i));
    publish(t, PUM_KEYS);
    publish(t, PUM_VALUES);
    ir_barrier(t->ir);
    ir_val next = ir_add(step, 1);
    ir_if (t->ir, ir_less(next, steps)) {
        fetch(t, PUM_KEYS, ir_mul(next, t->tile->keys));
        fetch(t, PUM_VALUES, ir_mul(next, t->tile->keys));
    }

    multiply(t, operands[PUM_QUERIES], operands[PUM_KEYS], false, t->in.products);
    ir_val factor = weigh(t, step, masks);
    multiply(t, t->in.weights, operands[PUM_VALUES], true, t->in.update);
    add_update(t, factor);
}

static void attend(tiled *t)
{
    ir_val first = t->origin.at[pum_shape_in(t->k, t->k->anchor->output)->rank - 2];
    ir_val zeros[] = {ir_int(0), ir_int(0), ir_int(0), ir_int(0)};
    for (int operand = 0; operand < PUM_ATTENTION_MASK; operand++) {
        for (int i = 0; i < fetch_count(t->tile, &t->in, operand); i++)
            t->ahead[operand][i] = ir_local(t->ir, ir_vector(t->ir, zeros, 4));
        fetch(t, (pum_attention_operand)operand, operand == PUM_QUERIES ? first : ir_int(0));
    }
    publish(t, PUM_QUERIES);

    t->team = pum_attention_team(t->k, t->tile->threads / t->tile->queries, 1, t->shared);
    t->row = ir_div(ir_thread(t->ir), t->team.size);
    t->query = ir_add(first, t->row);
    t->softmax = pum_softmax_start(t->ir);
    for (int i = 0; i < run_count(t->tile, t->in.update) * PUM_LANES; i++)
        t->sums[i] = ir_local(t->ir, 0.0F);

    ir_val keys = pum_attention_keys_seen(t->k, ir_add(first, t->tile->queries));
    ir_val steps = ir_div_up(keys, t->tile->keys);
    ir_for (t->ir, step, steps)
        take_step(t, step, steps);
    finish(t);
}

void pum_write_tiled_attention(pum_kernel *k, const pum_attention_tile *tile)
{
    tiled t = {k, k->ir, tile, lay_out(k, tile)};
    pum_kernel_name(k, "attention %s%dx%d", tile->matrices ? "matrices " : "", tile->queries,
                    tile->keys);
    ir_val has_work = pum_attention_launch(k, tile, &t.origin);
    t.shared = ir_shared(t.ir, IR_INT4, t.in.vectors);
    ir_if (t.ir, has_work)
        attend(&t);
}
