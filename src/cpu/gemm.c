// Packing, and the loops around a tile. A factor that was packed once holds, for each matrix and
// each block of depth, the panels of all its lines, so that a product reads it front to back.
#include "cpu/gemm.h"

#include "cpu/convert.h"

#include <string.h>

// Below this extent, a block spends too much of its time packing to be cut further.
#define MIN_BLOCK 48
#define BLOCKS_PER_THREAD 2

// Packing -----------------------------------------------------------------------------------------

void pum_pack_lines(const pum_factor *factor, const void *matrix, pum_span lines, pum_span depth,
                    float *panels)
{
    static const float zeros[PUM_BLOCK_DEPTH];
    int width = factor->width;
    for (int64_t line = 0; line < pum_round_up(lines.count, width); line++) {
        float buffer[PUM_BLOCK_DEPTH];
        int64_t first = (lines.first + line) * factor->depth + depth.first;
        const float *values = zeros;
        if (line < lines.count)
            values = pum_cpu_read_floats(factor->dtype, matrix, first, depth.count, buffer);
        float *out = panels + line / width * width * depth.count + line % width;
        for (int64_t k = 0; k < depth.count; k++)
            out[k * width] = values[k];
    }
}

void pum_pack_step(const float *values, int64_t lines, int64_t k, int64_t depth, float *panels)
{
    for (int64_t line = 0; line < lines; line += PUM_TILE_COLUMNS) {
        float *out = panels + line * depth + k * PUM_TILE_COLUMNS;
        if (line + PUM_TILE_COLUMNS <= lines) {
            memcpy(out, values + line, PUM_TILE_COLUMNS * sizeof(float));
        } else {
            memset(out, 0, PUM_TILE_COLUMNS * sizeof(float));
            memcpy(out, values + line, (size_t)(lines - line) * sizeof(float));
        }
    }
}

void pum_pack_across(const pum_factor *factor, const void *matrix, pum_span lines, pum_span depth,
                     float *panels)
{
    for (int64_t k = 0; k < depth.count; k++) {
        float buffer[PUM_BLOCK_COLUMNS];
        int64_t first = (depth.first + k) * factor->lines + lines.first;
        const float *values =
            pum_cpu_read_floats(factor->dtype, matrix, first, lines.count, buffer);
        pum_pack_step(values, lines.count, k, depth.count, panels);
    }
}

static void pack(const pum_factor *factor, const void *tensor, int64_t matrix, pum_span lines,
                 pum_span depth, float *panels)
{
    size_t offset = (size_t)(matrix * factor->matrix_size) * pum_dtype_size(factor->dtype);
    factor->pack(factor, (const char *)tensor + offset, lines, depth, panels);
}

static int64_t packed_offset(const pum_factor *factor, int64_t matrix, int64_t line, pum_span depth)
{
    int64_t padded_lines = pum_round_up(factor->lines, factor->width);
    return (matrix * factor->depth + depth.first) * padded_lines + line * depth.count;
}

typedef struct packing {
    const pum_factor *factor;
    const void *tensor;
    float *packed;
} packing;

// One block of depth of one matrix.
static void pack_layer(void *context, int64_t index, int worker)
{
    (void)worker;
    const packing *job = context;
    const pum_factor *factor = job->factor;
    int64_t layers = pum_div_up(factor->depth, PUM_BLOCK_DEPTH);
    int64_t matrix = index / layers;
    pum_span depth = pum_span_piece(index % layers, PUM_BLOCK_DEPTH, factor->depth);
    int64_t most = PUM_BLOCK_COLUMNS / factor->width * factor->width;
    for (int64_t piece = 0; piece * most < factor->lines; piece++) {
        pum_span lines = pum_span_piece(piece, most, factor->lines);
        pack(factor, job->tensor, matrix, lines, depth,
             job->packed + packed_offset(factor, matrix, lines.first, depth));
    }
}

bool pum_gemm_pack_once(pum_factor *factor, const pum_value *value, pum_pool *pool,
                        pum_arena *arena)
{
    if (value->kind != PUM_VALUE_CONSTANT)
        return true;
    int64_t matrices = pum_shape_count(&value->shape) / factor->matrix_size;
    int64_t count = packed_offset(factor, matrices, 0, (pum_span){0}) + PUM_CACHE_LINE;
    float *memory = count < PTRDIFF_MAX ? PUM_NEW(arena, float, count) : NULL;
    if (!memory)
        return false;
    packing job = {factor, value->data, pum_cpu_align(memory)};
    pum_pool_run(pool, matrices * pum_div_up(factor->depth, PUM_BLOCK_DEPTH), pack_layer, &job);
    factor->packed = job.packed;
    return true;
}

// Blocks ------------------------------------------------------------------------------------------

// The extent, in whole tiles, of the fewest equal pieces that are no larger than about `limit`.
static int64_t even_piece(const pum_factor *factor, int64_t limit)
{
    int64_t pieces = pum_div_up(factor->lines, limit);
    return pum_round_up(pum_div_up(factor->lines, pieces), factor->width);
}

pum_gemm pum_gemm_start(pum_factor left, pum_factor right, int64_t depth)
{
    left.depth = right.depth = depth;
    left.width = PUM_TILE_ROWS;
    right.width = PUM_TILE_COLUMNS;
    return (pum_gemm){left, right, pum_cpu_tile_best(), even_piece(&left, left.lines),
                      even_piece(&right, PUM_BLOCK_COLUMNS)};
}

static int64_t blocks_per_product(const pum_gemm *gemm)
{
    return pum_div_up(gemm->left.lines, gemm->block_rows) *
           pum_div_up(gemm->right.lines, gemm->block_columns);
}

void pum_gemm_share_out(pum_gemm *gemm, int64_t products, const pum_pool *pool, pum_cpu_work *work)
{
    int threads = pum_pool_size(pool);
    while (threads > 1 && products * blocks_per_product(gemm) < threads * BLOCKS_PER_THREAD &&
           pum_max(gemm->block_rows, gemm->block_columns) > MIN_BLOCK) {
        if (gemm->block_rows > gemm->block_columns)
            gemm->block_rows = even_piece(&gemm->left, pum_div_up(gemm->block_rows, 2));
        else
            gemm->block_columns = even_piece(&gemm->right, gemm->block_columns / 2);
    }
    work->units = products * blocks_per_product(gemm);
    work->unit_cost = gemm->block_rows * gemm->left.depth / PUM_TILE_ROWS * gemm->block_columns;
    work->scratch_bytes = PUM_GEMM_SCRATCH_FLOATS * sizeof(float);
}

int64_t pum_gemm_locate(const pum_gemm *gemm, int64_t unit, pum_gemm_block *block)
{
    int64_t across = pum_div_up(gemm->right.lines, gemm->block_columns);
    int64_t index = unit % blocks_per_product(gemm);
    block->rows = pum_span_piece(index / across, gemm->block_rows, gemm->left.lines);
    block->columns = pum_span_piece(index % across, gemm->block_columns, gemm->right.lines);
    return unit / blocks_per_product(gemm);
}

// Multiplying -------------------------------------------------------------------------------------

static const float *panels_of(const pum_factor *factor, const void *tensor, int64_t matrix,
                              pum_span lines, pum_span depth, float *scratch)
{
    if (factor->packed)
        return factor->packed + packed_offset(factor, matrix, lines.first, depth);
    pack(factor, tensor, matrix, lines, depth, scratch);
    return scratch;
}

// A tile that hangs over the edge of its block is computed aside.
static void multiply_edge(const pum_gemm *gemm, const pum_cpu_tile *tile, int64_t rows,
                          int64_t columns)
{
    float sums[PUM_TILE_ROWS][PUM_TILE_COLUMNS] = {{0}};
    gemm->tile(&(pum_cpu_tile){tile->depth, tile->left, tile->right, sums[0], PUM_TILE_COLUMNS,
                               sums[0], PUM_TILE_COLUMNS});
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++)
            tile->out[row * tile->pitch + column] =
                tile->start[row * tile->start_pitch + column] + sums[row][column];
    }
}

// Adds the terms of one block of depth; the first starts the sums.
static void multiply_layer(const pum_gemm *gemm, const pum_gemm_block *block, pum_span depth)
{
    static const float zeros[PUM_TILE_COLUMNS];
    float *left_scratch = block->scratch + PUM_BLOCK_DEPTH * PUM_BLOCK_COLUMNS;
    const float *right = panels_of(&gemm->right, block->right, block->right_matrix, block->columns,
                                   depth, block->scratch);
    pum_cpu_tile tile = {.depth = depth.count, .pitch = block->pitch};
    tile.start_pitch = depth.first > 0 ? block->pitch : 0;

    for (int64_t row = 0; row < block->rows.count; row += PUM_TILE_ROWS) {
        pum_span rows = {block->rows.first + row, pum_min(PUM_TILE_ROWS, block->rows.count - row)};
        tile.left =
            panels_of(&gemm->left, block->left, block->left_matrix, rows, depth, left_scratch);
        for (int64_t column = 0; column < block->columns.count; column += PUM_TILE_COLUMNS) {
            int64_t columns = pum_min(PUM_TILE_COLUMNS, block->columns.count - column);
            tile.right = right + column * depth.count;
            tile.out = block->out + row * block->pitch + column;
            tile.start = depth.first > 0 ? tile.out : zeros;
            if (rows.count == PUM_TILE_ROWS && columns == PUM_TILE_COLUMNS)
                gemm->tile(&tile);
            else
                multiply_edge(gemm, &tile, rows.count, columns);
        }
    }
}

void pum_gemm_multiply(const pum_gemm *gemm, const pum_gemm_block *block)
{
    for (int64_t layer = 0; layer * PUM_BLOCK_DEPTH < gemm->left.depth; layer++)
        multiply_layer(gemm, block, pum_span_piece(layer, PUM_BLOCK_DEPTH, gemm->left.depth));
}
