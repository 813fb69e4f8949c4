// The kernel IR, as the code that writes kernels sees it. Knows no op.
//
// A kernel is written in C that runs at load and leaves instructions behind:
//
//     ir_var sum = ir_local(ir, 0.0f);
//     ir_for (ir, k, depth)                       // A loop in the kernel; C's own loops unroll.
//         ir_set(sum, ir_fma(a(k), b(k), ir_get(sum)));
//     ir_if (ir, ir_less(row, rows))
//         ir_store(out, row, ir_as_int(ir_get(sum)));
//
// An operand is an ir_val or a plain C number. Arithmetic is scalar, as it is on a GPU; vectors
// exist only to be loaded and stored. The builder simplifies as it goes:
//
// - Constants fold, and an instruction without effects that an enclosing block already holds is
//   reused. Loads from read-only buffers count as such.
// - Every integer has a known range, and sums are kept in a canonical linear form. So
//   (8 * g + 3) / 8 is g, (8 * g + 3) % 8 is 3, and 8 * g + 3 < 24 is g < 3.
// - Taking apart and putting together again, by lanes, halves or bits, gives the original.
//
// Together these vectorise: code that asks for eight neighbouring elements, one by one, becomes a
// single 16-byte load wherever the alignment can be proved.
//
// Running out of memory is sticky, and so is a misuse, such as a wrong type or a value outside its
// block: calls then return harmless values, blocks are skipped, and pum_ir_finish() says why.
#pragma once

#include "base/caps.h"
#include "base/error.h"
#include "base/hash.h"
#include "shader/symbols.h"

typedef struct pum_ir pum_ir;

typedef enum ir_type {
    IR_VOID,
    IR_BOOL,
    IR_INT,  // 32 bits, signed, wrapping. Also the type of a raw word of memory.
    IR_FLOAT,
    IR_INT2,
    IR_INT4,
    // Tiles spread over a subgroup, in the shape of pum_caps.matrix: sum (fp32) += a b (fp16).
    IR_MATRIX_A,
    IR_MATRIX_B,
    IR_MATRIX_SUM,
} ir_type;

// An instruction's result, which can be used until its block ends, or a scalar constant.
typedef struct ir_val {
    pum_ir *ir;  // NULL for a constant.
    ir_type type;
    union {
        int32_t id;
        int32_t i;  // Also a bool, as 0 or 1.
        float f;
    };
} ir_val;

// A mutable local, which can be used until its block ends.
typedef struct ir_var {
    pum_ir *ir;
    int32_t id;
} ir_var;

// A bound buffer or an array in workgroup memory.
typedef struct ir_array {
    pum_ir *ir;
    int32_t id;
    // Set this to vouch that nothing writes what is loaded through this handle. Such loads are
    // reused as if the array were read-only.
    bool steady;
} ir_array;

// Kernels -----------------------------------------------------------------------------------------

// NULL if memory has run out. `caps` is copied.
pum_ir *pum_ir_create(const pum_caps *caps);
void pum_ir_destroy(pum_ir *ir);

// Sets the size of the launch, before any instruction. The grid is folded to fit the device, and
// surplus workgroups do nothing. With `subgroups`, `threads` is a multiple of the subgroup size and
// each run of that many consecutive threads is one subgroup; shuffles and matrices need it.
void pum_ir_launch(pum_ir *ir, int64_t groups, int threads, bool subgroups);
ir_val ir_group(pum_ir *ir);   // From 0 to groups - 1.
ir_val ir_thread(pum_ir *ir);  // From 0 to threads - 1.

// Removes what is unused, but no binding. The kernel can then be emitted, by several threads.
pum_status pum_ir_finish(pum_ir *ir, pum_error *error);

typedef struct pum_ir_info {
    pum_hash hash;  // Equal for kernels that emit the same code; the grid is no part of it.
    uint32_t grid[3];
    int threads;
    bool subgroups;
    int shared_bytes;
    int binding_count;
    int instructions;
    uint64_t written;  // Bit i is set if binding i is writable.
    double seconds;    // That it may take on the slowest device; 0 unless it has been estimated.
    // If above 1, it is best launched in this many parts of grid[0]. Its SPIR-V then takes the
    // first workgroup of a part as a push constant.
    uint32_t slices;
} pum_ir_info;

#define PUM_IR_MAX_BINDINGS 64

const pum_ir_info *pum_ir_get_info(const pum_ir *ir);  // Of a finished kernel.

// Tells how long a finished kernel may take, before it is compiled.
void pum_ir_estimate(pum_ir *ir, double seconds);

// Values ------------------------------------------------------------------------------------------

static inline ir_val ir_int(int64_t value)
{
    return (ir_val){.type = IR_INT, .i = (int32_t)value};
}

static inline ir_val ir_float(double value)
{
    return (ir_val){.type = IR_FLOAT, .f = (float)value};
}

static inline ir_val ir_bool(bool value)
{
    return (ir_val){.type = IR_BOOL, .i = value};
}

static inline ir_val ir_same(ir_val value)
{
    return value;
}

#define IR(x)                                                                                      \
    _Generic((x), ir_val : ir_same, float : ir_float, double : ir_float, default : ir_int)(x)

static inline bool ir_is_constant(ir_val value)
{
    return value.ir == NULL;
}

// Whether the two are known to be the same: one instruction, or constants with equal bits.
static inline bool ir_identical(ir_val a, ir_val b)
{
    return a.ir == b.ir && a.type == b.type && a.id == b.id;
}

// Both ends are included. The range holds for what the GPU computes, whatever the operands.
typedef struct ir_range {
    int64_t low, high;
} ir_range;
ir_range ir_range_of(ir_val integer);

// The same integer with a narrower range, which the caller vouches for within the current block.
ir_val ir_assume(ir_val integer, int64_t low, int64_t high);

// Arithmetic --------------------------------------------------------------------------------------

typedef enum ir_fn {
    // Two integers or two floats.
    IR_ADD,
    IR_SUB,
    IR_MUL,
    // For integers, / and % are index arithmetic: the divisor is positive, and a dividend that is
    // negative or has overflowed gives an unspecified result, though a remainder by a constant is
    // always from 0 to below it. There is no % for floats.
    IR_DIV,
    IR_MOD,
    IR_MIN,
    IR_MAX,
    IR_LESS,
    IR_LESS_EQUAL,
    IR_EQUAL,

    // Two integers.
    IR_BELOW,         // a < b as unsigned numbers: for b >= 0, whether 0 <= a < b.
    IR_MIN_UNSIGNED,  // For b >= 0: a where 0 <= a <= b, and else b.
    IR_BYTE,          // The signed byte of a word that begins at a bit: 0, 8, 16 or 24.
    IR_DOT_BYTES,     // The dot product of two words of signed bytes.
    IR_MUL_HIGH,      // The upper 32 bits of the product.
    IR_SHIFT_LEFT,
    IR_SHIFT_RIGHT,  // Keeps the sign.

    // Two bools, or two integers bit by bit.
    IR_AND,
    IR_OR,

    IR_NOT,  // A bool.
    IR_NEG,  // An integer or a float.
    IR_ABS,

    // Floats, with the precision and the domain that SPIR-V and WGSL give them.
    IR_FLOOR,
    IR_CEIL,
    IR_TRUNC,
    IR_ROUND_EVEN,
    IR_SQRT,
    IR_RSQRT,
    IR_EXP,
    IR_LOG,
    IR_FMA,

    IR_SELECT,    // A bool and two scalars of one type.
    IR_TO_FLOAT,  // From an integer.
    IR_TO_INT,    // From a float, which must fit; truncates.
    IR_AS_FLOAT,  // The same bits.
    IR_AS_INT,
    IR_PACK_HALVES,  // Two floats, narrowed to fp16, as one word; the first in the low bits.
    IR_LOW_HALF,     // Such a word's halves as floats.
    IR_HIGH_HALF,

    IR_FN_COUNT
} ir_fn;

ir_val pum_ir_unary(ir_fn fn, ir_val a);
ir_val pum_ir_binary(ir_fn fn, ir_val a, ir_val b);
ir_val pum_ir_ternary(ir_fn fn, ir_val a, ir_val b, ir_val c);

#define ir_add(a, b) pum_ir_binary(IR_ADD, IR(a), IR(b))
#define ir_sub(a, b) pum_ir_binary(IR_SUB, IR(a), IR(b))
#define ir_mul(a, b) pum_ir_binary(IR_MUL, IR(a), IR(b))
#define ir_div(a, b) pum_ir_binary(IR_DIV, IR(a), IR(b))
#define ir_mod(a, b) pum_ir_binary(IR_MOD, IR(a), IR(b))
#define ir_min(a, b) pum_ir_binary(IR_MIN, IR(a), IR(b))
#define ir_max(a, b) pum_ir_binary(IR_MAX, IR(a), IR(b))
#define ir_less(a, b) pum_ir_binary(IR_LESS, IR(a), IR(b))
#define ir_less_equal(a, b) pum_ir_binary(IR_LESS_EQUAL, IR(a), IR(b))
#define ir_equal(a, b) pum_ir_binary(IR_EQUAL, IR(a), IR(b))
#define ir_below(a, b) pum_ir_binary(IR_BELOW, IR(a), IR(b))
#define ir_min_unsigned(a, b) pum_ir_binary(IR_MIN_UNSIGNED, IR(a), IR(b))
#define ir_byte(word, bit) pum_ir_binary(IR_BYTE, IR(word), IR(bit))
#define ir_dot_bytes(a, b) pum_ir_binary(IR_DOT_BYTES, IR(a), IR(b))
#define ir_mul_high(a, b) pum_ir_binary(IR_MUL_HIGH, IR(a), IR(b))
#define ir_shift_left(a, b) pum_ir_binary(IR_SHIFT_LEFT, IR(a), IR(b))
#define ir_shift_right(a, b) pum_ir_binary(IR_SHIFT_RIGHT, IR(a), IR(b))
#define ir_and(a, b) pum_ir_binary(IR_AND, IR(a), IR(b))
#define ir_or(a, b) pum_ir_binary(IR_OR, IR(a), IR(b))
#define ir_not(a) pum_ir_unary(IR_NOT, a)
#define ir_neg(a) pum_ir_unary(IR_NEG, a)
#define ir_abs(a) pum_ir_unary(IR_ABS, a)
#define ir_floor(a) pum_ir_unary(IR_FLOOR, a)
#define ir_ceil(a) pum_ir_unary(IR_CEIL, a)
#define ir_trunc(a) pum_ir_unary(IR_TRUNC, a)
#define ir_round_even(a) pum_ir_unary(IR_ROUND_EVEN, a)
#define ir_sqrt(a) pum_ir_unary(IR_SQRT, a)
#define ir_rsqrt(a) pum_ir_unary(IR_RSQRT, a)
#define ir_exp(a) pum_ir_unary(IR_EXP, a)
#define ir_log(a) pum_ir_unary(IR_LOG, a)
#define ir_fma(a, b, c) pum_ir_ternary(IR_FMA, IR(a), IR(b), IR(c))
#define ir_select(condition, yes, no) pum_ir_ternary(IR_SELECT, condition, IR(yes), IR(no))
#define ir_to_float(a) pum_ir_unary(IR_TO_FLOAT, a)
#define ir_to_int(a) pum_ir_unary(IR_TO_INT, a)
#define ir_as_float(a) pum_ir_unary(IR_AS_FLOAT, a)
#define ir_as_int(a) pum_ir_unary(IR_AS_INT, a)
#define ir_pack_halves(low, high) pum_ir_binary(IR_PACK_HALVES, low, high)
#define ir_low_half(word) pum_ir_unary(IR_LOW_HALF, word)
#define ir_high_half(word) pum_ir_unary(IR_HIGH_HALF, word)

// For indices: a * b + c, a quotient rounded up, and x limited to [low, high].
#define ir_mad(a, b, c) ir_add(ir_mul(a, b), c)
#define ir_div_up(a, constant) ir_div(ir_add(a, (constant)-1), constant)
#define ir_clamp(x, low, high) ir_min(ir_max(x, low), high)

// The low bytes of four integers as one word, the first in the low bits.
ir_val ir_pack_bytes(const ir_val *bytes);

// One, two or four words as an IR_INT, IR_INT2 or IR_INT4, and back.
ir_val ir_vector(pum_ir *ir, const ir_val *words, int count);
ir_val ir_word(ir_val vector, int index);

// Memory ------------------------------------------------------------------------------------------

// The next binding: an array of IR_INT, IR_INT2 or IR_INT4. What a kernel writes through one
// binding, it must not reach through another.
ir_array ir_buffer(pum_ir *ir, ir_type element, bool writable);
// Of IR_INT, IR_FLOAT or IR_INT4.
ir_array ir_shared(pum_ir *ir, ir_type element, int64_t count);

// Indices count elements, and must be in range.
ir_val pum_ir_load(ir_array array, ir_val index);
void pum_ir_store(ir_array array, ir_val index, ir_val value);
#define ir_load(array, index) pum_ir_load(array, IR(index))
#define ir_store(array, index, value) pum_ir_store(array, IR(index), IR(value))

// One word of an IR_INT4. If `word` is a constant, the element is loaded whole and thus shared.
ir_val ir_load_word(ir_array array, ir_val index, ir_val word);

// Waits for the workgroup, and makes its writes to shared memory visible.
void ir_barrier(pum_ir *ir);

// Of any type; set to `initial` each time control passes here.
ir_var pum_ir_local(pum_ir *ir, ir_val initial);
ir_val ir_get(ir_var local);
void pum_ir_set(ir_var local, ir_val value);
#define ir_local(ir, initial) pum_ir_local(ir, IR(initial))
#define ir_set(local, value) pum_ir_set(local, IR(value))

// Control -----------------------------------------------------------------------------------------

// ir_for (ir, i, count) counts i from 0 to count - 1; ir_if (ir, condition) has no else. The C body
// runs once and must reach its end: no break, no return. A count of 1 or a condition that is always
// true leaves no trace, and if the condition is always false or the count never positive, the body
// is skipped.
#define ir_for(ir, i, count)                                                                       \
    for (ir_val i = pum_ir_begin_loop(ir, IR(count)); (i).type != IR_VOID;                         \
         pum_ir_end(ir), (i).type = IR_VOID)
#define ir_if(ir, condition)                                                                       \
    for (bool IR_UNIQUE(__LINE__) = pum_ir_begin_if(ir, condition); IR_UNIQUE(__LINE__);           \
         pum_ir_end(ir), IR_UNIQUE(__LINE__) = false)
#define IR_UNIQUE(line) IR_PASTE(ir_open_, line)
#define IR_PASTE(a, b) a##b

ir_val pum_ir_begin_loop(pum_ir *ir, ir_val count);
bool pum_ir_begin_if(pum_ir *ir, ir_val condition);  // If false, there is no block to end.
void pum_ir_end(pum_ir *ir);

// Subgroups: all threads of one must get here together --------------------------------------------

// The scalar that the thread whose index differs by the bits of `mask` holds.
ir_val ir_shuffle_xor(pum_ir *ir, ir_val value, int mask);

// Makes all the kernel's matrices int8, with int32 sums and the depth of pum_caps.matrix.byte_k.
void pum_ir_use_byte_matrices(pum_ir *ir);

// Matrices lie in arrays of IR_INT4, whose elements `index` and `stride` count. The rows of a and
// of a sum are contiguous, and so are the columns of b: both operands run along k.
ir_val ir_matrix_zero(pum_ir *ir);
ir_val ir_matrix_load(ir_type type, ir_array array, ir_val index, int64_t stride);
ir_val ir_matrix_load_across(ir_array array, ir_val index, int64_t stride);  // A b, by its rows.
void ir_matrix_store(ir_array array, ir_val index, int64_t stride, ir_val sum);
ir_val ir_matrix_mad(ir_val a, ir_val b, ir_val sum);
