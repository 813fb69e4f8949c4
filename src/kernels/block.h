// The block of a product's output that one workgroup computes, and how its operands get into shared
// memory. See tile.h for the terms.
#pragma once

#include "kernels/product.h"

typedef struct pum_product_block {
    const pum_product *p;
    const pum_tile *tile;
    pum_tile_layout layout;
    pum_ir *ir;
    pum_product_extents all;
    ir_val batch, column;
    pum_pixel corner;  // Without patches, x is the first row and the others are zero.
    ir_array shared;   // For each buffer, the lines of A and then those of B.
    ir_var ahead[PUM_MOST_STAGES][PUM_MOST_FETCHES];
} pum_product_block;

// Launches a workgroup for each block. Gives whether this one has any output in this run.
ir_val pum_block_launch(const pum_product *p, const pum_tile *tile, pum_product_block *out);

// How many steps there are in this run.
ir_val pum_block_count_steps(const pum_product_block *b);

// Makes a stage, which is registers for one step's operands, and fetches the step of that number.
void pum_block_open_stage(pum_product_block *b, int stage);
// The first starts to load a step, if there is such a step. The second, in the same block of the
// kernel, computes those operands that are formulas. Work in between hides the wait.
void pum_block_fetch(const pum_product_block *b, int stage, ir_val step);
void pum_block_finish_fetch(const pum_product_block *b, int stage, ir_val step);
// Moves a stage into a buffer in shared memory.
void pum_block_publish(const pum_product_block *b, int stage, ir_val buffer);

// Where a vector of A or B then lies. Rows, columns and depths count within the block.
ir_val pum_block_slot_a(const pum_product_block *b, ir_val buffer, ir_val row, ir_val tap,
                        ir_val depth);
ir_val pum_block_slot_b(const pum_product_block *b, ir_val buffer, ir_val column, ir_val tap,
                        ir_val depth);

// Where a run of sums of the block goes.
pum_product_run pum_block_output(const pum_product_block *b, ir_val row, ir_val column);
