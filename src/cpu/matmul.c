// Matrix products. A single row uses each weight once, so memory sets its pace: it reads the
// weights where they lie, in their own type, and nothing is packed.
#include "cpu/convert.h"
#include "cpu/gemm.h"
#include "cpu/vector.h"
#include "cpu/walk.h"

// Weights are converted, and sums kept, in pieces of this many.
#define CHUNK 1024

typedef struct product {
    pum_gemm gemm;
    pum_walk batch;  // Follows both operands, counting matrices.
    int64_t piece;   // The columns in a unit of a single row.
} product;

static void multiply_blocks(const pum_cpu_task *task)
{
    const product *p = task->state;
    int64_t rows = p->gemm.left.lines;
    int64_t columns = p->gemm.right.lines;
    pum_gemm_block block = {.left = task->inputs[0],
                            .right = task->inputs[1],
                            .pitch = columns,
                            .scratch = task->scratch};
    for (int64_t unit = task->first; unit < task->end; unit++) {
        int64_t index = pum_gemm_locate(&p->gemm, unit, &block);
        pum_cursor matrices = pum_walk_range(&p->batch, index, index + 1);
        block.left_matrix = matrices.offsets[0];
        block.right_matrix = matrices.offsets[1];
        block.out = (float *)task->output + (index * rows + block.rows.first) * columns +
                    block.columns.first;
        pum_gemm_multiply(&p->gemm, &block);
    }
}

// These add `row` times some columns of the matrix that starts at element `origin` to `out`.

static void add_dot_products(const pum_factor *b, const void *weights, int64_t origin,
                             const float *row, pum_span columns, float *out)
{
    float buffer[CHUNK];
    for (int64_t i = 0; i < columns.count; i++) {
        int64_t line = origin + (columns.first + i) * b->depth;
        for (int64_t k = 0; k < b->depth; k += CHUNK) {
            int64_t count = pum_min(CHUNK, b->depth - k);
            const float *values = pum_cpu_read_floats(b->dtype, weights, line + k, count, buffer);
            out[i] += pum_dot(row + k, values, count);
        }
    }
}

static void add_scaled_rows(const pum_factor *b, const void *weights, int64_t origin,
                            const float *row, pum_span columns, float *out)
{
    float buffer[CHUNK];
    // Summing in blocks keeps the rounding error of a deep product down.
    for (int64_t first = 0; first < b->depth; first += PUM_BLOCK_DEPTH) {
        float sums[CHUNK] = {0};
        for (int64_t k = first; k < pum_min(first + PUM_BLOCK_DEPTH, b->depth); k++) {
            int64_t at = origin + k * b->lines + columns.first;
            const float *values = pum_cpu_read_floats(b->dtype, weights, at, columns.count, buffer);
            pum_add_scaled(sums, values, row[k], columns.count);
        }
        pum_add_scaled(out, sums, 1, columns.count);
    }
}

static void multiply_single_rows(const pum_cpu_task *task)
{
    const product *p = task->state;
    const pum_factor *b = &p->gemm.right;
    int64_t pieces = pum_div_up(b->lines, p->piece);
    for (int64_t unit = task->first; unit < task->end; unit++) {
        int64_t index = unit / pieces;
        pum_span columns = pum_span_piece(unit % pieces, p->piece, b->lines);
        pum_cursor matrices = pum_walk_range(&p->batch, index, index + 1);
        const float *row = (const float *)task->inputs[0] + matrices.offsets[0] * b->depth;
        float *out = (float *)task->output + index * b->lines + columns.first;
        memset(out, 0, (size_t)columns.count * sizeof(float));
        (task->op->node->attrs.transpose_b ? add_dot_products : add_scaled_rows)(
            b, task->inputs[1], matrices.offsets[1] * b->matrix_size, row, columns, out);
    }
}

// All but the last two axes.
static pum_shape batch_of(const pum_value *matrices)
{
    pum_shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

static product describe_product(const pum_cpu_op *op)
{
    const pum_value *a = pum_cpu_input(op, 0);
    const pum_value *b = pum_cpu_input(op, 1);
    const pum_value *result = pum_cpu_output(op);
    int64_t rows = a->shape.dims[a->shape.rank - 2];
    int64_t depth = a->shape.dims[a->shape.rank - 1];
    int64_t columns = result->shape.dims[result->shape.rank - 1];

    pum_shape batches[] = {batch_of(a), batch_of(b), batch_of(result)};
    pum_walk batch = pum_walk_broadcast(&batches[2], batches, 2);
    if (pum_shape_count(&batches[1]) == 1) {  // The matrices of `a` act as one tall one.
        rows *= batch.count;
        batch = pum_walk_point();
    }
    pum_factor left = {pum_pack_lines, NULL, a->dtype, rows, rows * depth};
    pum_factor right = {op->node->attrs.transpose_b ? pum_pack_lines : pum_pack_across, NULL,
                        b->dtype, columns, columns * depth};
    return (product){pum_gemm_start(left, right, depth), batch};
}

bool pum_cpu_prepare_matmul(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    if (pum_shape_count(&pum_cpu_input(op, 0)->shape) == 0)
        return pum_cpu_prepare_zeros(op, arena, work);
    if (pum_is_integer_product(op->graph, op->node))
        return pum_cpu_prepare_integer_matmul(op, arena, work);
    product *p = PUM_NEW(arena, product, 1);
    if (!p)
        return false;
    *p = describe_product(op);
    pum_factor *b = &p->gemm.right;

    if (p->gemm.left.lines == 1) {
        int64_t share = pum_div_up(b->lines, pum_pool_size(op->pool));
        p->piece = pum_min(pum_round_up(share, PUM_TILE_COLUMNS), CHUNK);
        *work =
            (pum_cpu_work){multiply_single_rows, p->batch.count * pum_div_up(b->lines, p->piece),
                           p->piece * b->depth, .state = p};
        return true;
    }
    *work = (pum_cpu_work){multiply_blocks, .state = p};
    pum_gemm_share_out(&p->gemm, p->batch.count, op->pool, work);
    return pum_gemm_pack_once(&p->gemm.left, pum_cpu_input(op, 0), op->pool, arena) &&
           pum_gemm_pack_once(b, pum_cpu_input(op, 1), op->pool, arena);
}
