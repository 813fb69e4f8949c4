// Integers as sums: constant + factor * atom + factor * atom + ..., where an atom is any value that
// is not itself a sum. Private to this folder.
//
// A sum is stored as a chain of ordinary instructions that are marked as linear, with the oldest
// atom first and the constant last. Equal sums are thus one instruction, neighbouring lanes share
// all but the last addition, and what a loop does not change comes before its counter.
//
// The arithmetic on an ir_sum is exact. The GPU's agrees with it modulo 2^32, and so entirely if
// the sum's range fits. A sum with too many terms, or with numbers beyond 32 bits, becomes an atom.
#pragma once

#include "base/numbers.h"
#include "shader/code.h"

#define IR_MAX_TERMS 16

typedef struct ir_term {
    int32_t atom;
    int64_t factor;  // Never 0.
} ir_term;

typedef struct ir_sum {
    pum_ir *ir;
    int64_t constant;
    int count;
    ir_term terms[3 * IR_MAX_TERMS];  // By atom. There is room to add up three stored sums.
} ir_sum;

static inline ir_val ir_atom(const ir_sum *sum, int index)
{
    return (ir_val){.ir = sum->ir, .type = IR_INT, .id = sum->terms[index].atom};
}

// For b > 0.
static inline int64_t ir_ceil_div(int64_t a, int64_t b)
{
    return -pum_div_down(-a, b);
}

// sum.c -------------------------------------------------------------------------------------------

// scale * value, and the same added to a sum. `scale` has at most 32 bits.
ir_sum pum_sum_of(pum_ir *ir, ir_val value, int64_t scale);
void pum_sum_add(ir_sum *sum, ir_val value, int64_t scale);

ir_range pum_sum_range(const ir_sum *sum);         // Exact, or else far beyond 32 bits.
bool pum_sum_is_storable(const ir_sum *sum);       // Whether it would not become an atom.
int64_t pum_sum_common_factor(const ir_sum *sum);  // Of the terms; 0 if there are none.

// Divides by a common factor of the terms, and gives what is left of the constant: from 0 to
// factor - 1.
int64_t pum_sum_cancel(ir_sum *sum, int64_t factor);

ir_val pum_sum_value(const ir_sum *sum);

// scale * value + constant, a + scale * b, and a * b.
ir_val pum_ir_affine(pum_ir *ir, ir_val value, int64_t scale, int64_t constant);
ir_val pum_ir_add_scaled(pum_ir *ir, ir_val a, ir_val b, int64_t scale);
ir_val pum_ir_multiply(pum_ir *ir, ir_val a, ir_val b);

// divide.c ----------------------------------------------------------------------------------------

// For a positive divisor.
ir_val pum_ir_divide(pum_ir *ir, ir_val x, int64_t divisor);
ir_val pum_ir_modulo(pum_ir *ir, ir_val x, int64_t divisor);

// Joins one remainder among the terms with its quotient, if there is such a pair.
bool pum_sum_rejoin(ir_sum *sum);
