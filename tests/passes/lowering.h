// Lowers graphs for a made-up GPU, which takes no device, and checks what the passes make of them.
#pragma once

#include "passes/program.h"
#include "plan/maker.h"

typedef void (*variant_fn)(maker *m, int variant);

// Lowers a graph in fp16, and checks that the result still computes what the graph did. Release the
// program's graph first, and then the maker.
pum_program lower(variant_fn build, int variant, maker *m);

int count_ops(const pum_program *program, pum_op op);

// Asserts for the variants below `count` how many nodes are an `op`.
void expect_ops(variant_fn build, int count, pum_op op, int expected);

// Shorthands. `binary` swaps its operands if asked to.
pum_id binary(maker *m, pum_function_id function, pum_id x, pum_id y, bool swapped);
pum_id add(maker *m, pum_id x, pum_id y);
pum_id subtract(maker *m, pum_id x, pum_id y);
pum_id multiply(maker *m, pum_id x, pum_id y);
pum_id scaled(maker *m, pum_id x, float factor);
pum_id through_half(maker *m, pum_id x);
