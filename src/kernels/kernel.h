// Writes the kernel for one group of a program. Knows no file format and no GPU API.
#pragma once

#include "kernels/tile.h"
#include "passes/program.h"
#include "shader/ir.h"

// In place of a value among the bindings: one word, which the kernel sets if fp16 overflows.
#define PUM_OVERFLOW_FLAG PUM_NONE

// What a team has found by sweeping the input of a norm or a reduction, whose result is not stored.
typedef struct pum_sweep {
    const pum_node *node;
    ir_val total;  // A norm's centre.
    ir_val scale;
} pum_sweep;

typedef struct pum_kernel {
    pum_ir *ir;
    char name[64];  // The family and its tile.
    // The value whose whole memory each binding is. The first is where the result goes.
    pum_id bindings[PUM_IR_MAX_BINDINGS];
    int binding_count;

    // For the code that writes it.
    const pum_program *program;
    const pum_group *group;
    const pum_node *anchor;
    const pum_tile *tile;  // For tuning and tests: overrides the choice wherever it suits.
    ir_array arrays[PUM_IR_MAX_BINDINGS];
    pum_sweep sweeps[PUM_MOST_SWEEPS];
    int sweep_count;
} pum_kernel;

// The group's result must not be empty, and `tile` is normally NULL. Whether or not this succeeds,
// the caller destroys `out->ir`.
pum_status pum_kernel_write(const pum_program *program, const pum_group *group,
                            const pum_tile *tile, pum_error *error, pum_kernel *out);
