// The blocked matrix product behind matmul and convolution.
//
// Both factors are seen as lines of one depth: the rows of the left, the columns of the right. The
// inner loop reads them from panels, which interleave as many lines as a tile is high or wide:
//
//     panels[line / width][k][line % width], with zeros for the lines past the last
//
// A factor is whatever can fill such panels. That is how a convolution multiplies by patches of an
// image that are never stored whole. Constant factors are packed once.
#pragma once

#include "cpu/op.h"
#include "cpu/tile.h"

// A block of the right factor, 256 KiB, stays in the second-level cache while the panels of the
// left pass through the first.
enum {
    PUM_BLOCK_DEPTH = 256,
    PUM_BLOCK_COLUMNS = 256,
    PUM_GEMM_SCRATCH_FLOATS = PUM_BLOCK_DEPTH * (PUM_BLOCK_COLUMNS + PUM_TILE_ROWS),
};

typedef struct pum_factor pum_factor;

// `depth` has at most PUM_BLOCK_DEPTH elements, and `lines` at most PUM_BLOCK_COLUMNS.
typedef void pum_pack_fn(const pum_factor *factor, const void *matrix, pum_span lines,
                         pum_span depth, float *panels);

// A tensor as a stack of matrices.
struct pum_factor {
    pum_pack_fn *pack;
    const void *context;  // For `pack`.
    pum_dtype dtype;
    int64_t lines;
    int64_t matrix_size;  // In elements.

    // These are set by pum_gemm_start() and pum_gemm_pack_once().
    int64_t depth;
    int width;
    const float *packed;
};

// For dense matrices stored as [line][k], and for right factors stored as [k][line].
pum_pack_fn pum_pack_lines, pum_pack_across;

// Puts step `k` of some lines of a right factor into panels of `depth` steps.
void pum_pack_step(const float *values, int64_t lines, int64_t k, int64_t depth, float *panels);

typedef struct pum_gemm {
    pum_factor left, right;
    pum_cpu_tile_fn *tile;
    int64_t block_rows, block_columns;
} pum_gemm;

// `depth` is not zero.
pum_gemm pum_gemm_start(pum_factor left, pum_factor right, int64_t depth);

// Does nothing unless `value` is a constant. False if memory runs out.
bool pum_gemm_pack_once(pum_factor *factor, const pum_value *value, pum_pool *pool,
                        pum_arena *arena);

// Cuts a number of products into enough blocks for the pool, each a unit of `work`.
void pum_gemm_share_out(pum_gemm *gemm, int64_t products, const pum_pool *pool, pum_cpu_work *work);

typedef struct pum_gemm_block {
    pum_span rows, columns;  // They start at a whole tile; at most PUM_BLOCK_COLUMNS columns.
    const void *left, *right;
    int64_t left_matrix, right_matrix;
    float *out;  // The block's first element.
    int64_t pitch;
    float *scratch;
} pum_gemm_block;

// Sets the rows and columns of the block that is `unit`, and says which product it belongs to.
int64_t pum_gemm_locate(const pum_gemm *gemm, int64_t unit, pum_gemm_block *block);

void pum_gemm_multiply(const pum_gemm *gemm, const pum_gemm_block *block);
