// Attention without a matrix of scores. Keys are taken a block at a time, and each query keeps the
// highest score so far, the sum of its weights relative to that peak, and the weighted sum of the
// values. When the peak rises, both sums are scaled down to match.
//
// An item is a point of the result's leading axes, such as one head of one sequence.
#pragma once

#include "kernels/space.h"
#include "kernels/team.h"

// How the work is cut up. All three numbers are powers of two.
typedef struct pum_attention_tile {
    int threads;
    int queries, keys;  // Of a workgroup, and of each of its steps.
    bool matrices;
    bool halves;  // Shared memory holds the operands as fp16.
} pum_attention_tile;

typedef enum pum_attention_operand {
    PUM_QUERIES,
    PUM_KEYS,
    PUM_VALUES,
} pum_attention_operand;

// One of the last two axes of an operand: its bound, and its extent in this run.
int64_t pum_attention_bound(const pum_kernel *k, pum_attention_operand operand, bool columns);
ir_val pum_attention_extent(pum_kernel *k, pum_attention_operand operand, bool columns);

// How many keys the first `queries` see. Those that none sees are no part of the extent.
ir_val pum_attention_keys_seen(pum_kernel *k, ir_val queries);

// Launches a workgroup for each block of queries. Gives whether this one has work, and the point of
// the result at which that begins.
ir_val pum_attention_launch(pum_kernel *k, const pum_attention_tile *tile, pum_point *origin);

// Part of a row of q, k or v. Rows past the end repeat the last, since what lies there may be
// anything.
pum_strip pum_attention_strip(pum_kernel *k, pum_attention_operand operand, pum_point origin,
                              ir_val row, ir_val column);

// Threads of the workgroup that lie `spread` apart. `exchange` has two vectors for each thread.
pum_team pum_attention_team(const pum_kernel *k, int size, int spread, ir_array exchange);

// The mask's element, or zero.
ir_val pum_attention_mask(pum_kernel *k, pum_point origin, ir_val query, ir_val key);

// The score for the product of a query and a key: -inf if the key lies past the end.
ir_val pum_attention_score(pum_kernel *k, ir_val product, ir_val mask, ir_val key);

// The running softmax of one query. Its total covers only the keys that this thread has weighed.
typedef struct pum_softmax {
    ir_var peak, total;
} pum_softmax;

pum_softmax pum_softmax_start(pum_ir *ir);

// Turns scores into weights relative to a peak that the team shares. Gives the factor by which
// earlier weights shrink.
ir_val pum_softmax_weigh(const pum_softmax *softmax, const pum_team *team, ir_val *scores,
                         int count);

// Hands over PUM_LANES weighted sums, divided by the total weight, unless they lie outside.
void pum_attention_store(pum_kernel *k, pum_point origin, ir_val query, ir_val column,
                         const ir_val *sums, ir_val total);

// The two ways to compute it: for one query at a time, and in tiles.
void pum_write_streamed_attention(pum_kernel *k, const pum_attention_tile *tile);
void pum_write_tiled_attention(pum_kernel *k, const pum_attention_tile *tile);

bool pum_attention_tile_fits(const pum_kernel *k, const pum_attention_tile *tile);
