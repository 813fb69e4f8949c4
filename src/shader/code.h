// How a kernel is held: one list of instructions in the order of execution, in which a block is the
// stretch from a loop or a branch to its end. Private to this folder.
#pragma once

#include "base/arena.h"
#include "shader/ir.h"

// The operations that are no ir_fn, with their operands. An array is given by its number.
enum {
    IR_SHIFT_RIGHT_UNSIGNED = IR_FN_COUNT,
    IR_VECTOR2,
    IR_VECTOR4,
    IR_WORD,    // vector, constant
    IR_ASSUME,  // integer, low, high; gone from a finished kernel

    // Inputs.
    IR_GROUP_ID,  // axis
    IR_THREAD_ID,
    IR_SUBGROUP_ID,
    IR_LANE_ID,

    IR_MATRIX_ZERO,
    IR_MATRIX_MAD,                 // a, b, sum
    IR_LAST_PURE = IR_MATRIX_MAD,  // Up to here, it does not matter when a result is computed.

    // Accesses to arrays.
    IR_MATRIX_LOAD,   // array, index, stride, whether columns are contiguous
    IR_MATRIX_STORE,  // array, index, stride, sum
    IR_LOAD,          // array, index
    IR_LOAD_WORD,     // array, index, word
    IR_STORE,         // array, index, value

    IR_SHUFFLE_XOR,  // value, mask
    IR_BARRIER,
    IR_LOCAL,   // initial value
    IR_GET,     // local
    IR_SET,     // local, value
    IR_LOOP,    // count; its result is the counter
    IR_BRANCH,  // condition
    IR_END,     // Of the block that it stands in.
    IR_OP_COUNT
};

#define IR_MAX_OPERANDS 4
#define IR_MAX_SHARED_ARRAYS 32
#define IR_MAX_DEPTH 64

typedef struct ir_instruction {
    int op;
    ir_type type;
    ir_val operands[IR_MAX_OPERANDS];  // Those that it does not have are void.
    int32_t block;                     // The loop or branch that it stands in, or 0.

    // The rest matters only while the kernel is being built.
    bool linear;  // Part of a sum's canonical chain; see sum.h.
    bool ended;   // Of a loop or a branch.
    ir_range range;
    ir_val quotient;  // Of x % constant: x / constant.
} ir_instruction;

// An instruction of a finished kernel, in a quarter of the room: a plan keeps all of them.
typedef struct ir_record {
    uint8_t op, type;
    uint8_t constants;  // Bit i is set unless operand i is the number of an instruction.
    uint8_t operand_types[IR_MAX_OPERANDS];
    int32_t operands[IR_MAX_OPERANDS];
    int32_t block;
} ir_record;

_Static_assert(IR_OP_COUNT <= UINT8_MAX, "a record has a byte for its operation");

typedef struct ir_array_info {
    ir_type element;
    bool shared, writable;
    int binding;    // Of a buffer.
    int32_t count;  // Of a shared array.
} ir_array_info;

struct pum_ir {
    pum_caps caps;
    pum_ir_info info;
    pum_error error;  // The first failure, after which nothing is built.
    ir_array_info arrays[PUM_IR_MAX_BINDINGS + IR_MAX_SHARED_ARRAYS];
    int array_count;
    bool byte_matrices;

    // While it is being built. Instructions never move, and number 0 stands for the outermost
    // block.
    pum_arena scratch;
    ir_instruction **built;
    int32_t built_count;
    int32_t *known;  // A hash table of the instructions that can be reused; 0 is a free slot.
    size_t known_count, known_capacity;
    int32_t block;
    int32_t outer_blocks[IR_MAX_DEPTH];  // What `block` was before each ir_for and ir_if.
    int depth;
    ir_val group, thread;

    // Once it is finished: the live instructions, numbered anew from 1.
    ir_record *code;
    int32_t code_count;  // Counting the unused number 0.
    bool uses[IR_OP_COUNT];
};

// What a call gives once something has gone wrong. Using it is itself a misuse, which is how a
// mistake among constants, which belong to no kernel, gets reported.
#define IR_NOTHING ((ir_val){.type = IR_VOID})

#define IR_ANY_INT ((ir_range){INT32_MIN, INT32_MAX})

// Sets of types.
#define IR_TYPE(type) (1u << (type))
enum {
    IR_BOOLS = IR_TYPE(IR_BOOL),
    IR_INTS = IR_TYPE(IR_INT),
    IR_FLOATS = IR_TYPE(IR_FLOAT),
    IR_NUMBERS = IR_INTS | IR_FLOATS,
    IR_SCALARS = IR_BOOLS | IR_NUMBERS,
    IR_VECTORS = IR_TYPE(IR_INT2) | IR_TYPE(IR_INT4),
    IR_MATRICES = IR_TYPE(IR_MATRIX_A) | IR_TYPE(IR_MATRIX_B) | IR_TYPE(IR_MATRIX_SUM),
};

// Whether the kernel has neither failed nor been finished. Accepts NULL.
static inline bool pum_ir_is_open(const pum_ir *ir)
{
    return ir && ir->error.status == PUM_OK && !ir->code;
}

static inline int ir_word_count(ir_type type)
{
    return type == IR_INT4 ? 4 : type == IR_INT2 ? 2 : 1;
}

static inline int ir_operand_count(const ir_instruction *instruction)
{
    int count = 0;
    while (count < IR_MAX_OPERANDS && instruction->operands[count].type != IR_VOID)
        count++;
    return count;
}

// The type that picks among an operation's variants: that of its last operand.
static inline ir_type ir_operand_type(const ir_instruction *instruction)
{
    int count = ir_operand_count(instruction);
    return count > 0 ? instruction->operands[count - 1].type : IR_VOID;
}

// Of a finished kernel.
static inline bool ir_uses_matrices(const pum_ir *ir)
{
    return ir->uses[IR_MATRIX_LOAD] || ir->uses[IR_MATRIX_ZERO];
}

static inline int ir_matrix_depth(const pum_ir *ir)
{
    return ir->byte_matrices ? ir->caps.matrix.byte_k : ir->caps.matrix.k;
}

// The order of operands that commute: the older first, and a constant last.
static inline bool ir_comes_after(ir_val a, ir_val b)
{
    return !ir_is_constant(b) && (ir_is_constant(a) || a.id > b.id);
}

static inline bool ir_within(ir_range range, int64_t low, int64_t high)
{
    return range.low >= low && range.high <= high;
}

static inline bool ir_fits(ir_range range)
{
    return ir_within(range, INT32_MIN, INT32_MAX);
}

static inline bool ir_is_power_of_two(int64_t value)
{
    return value > 0 && (value & (value - 1)) == 0;
}

// code.c ------------------------------------------------------------------------------------------

// As pum_ir_is_open(), but first fails a kernel that has not been launched.
bool pum_ir_can_add(pum_ir *ir);

// These fail the kernel, unless it is NULL or no longer open, and give IR_NOTHING.
ir_val pum_ir_misuse(pum_ir *ir, const char *format, ...) PUM_PRINTF(2, 3);
ir_val pum_ir_out_of_memory(pum_ir *ir);

// Whether `value` has one of the `types` and can be used here. If not, the kernel fails with a
// message that names `user`.
bool pum_ir_accepts(pum_ir *ir, const char *user, ir_val value, unsigned types);

// Adds an instruction as it is, given its op, type and operands.
ir_val pum_ir_append(pum_ir *ir, const ir_instruction *instruction);
// The same, but gives an equal one that is in scope, or the constant that its range allows.
ir_val pum_ir_intern(pum_ir *ir, const ir_instruction *instruction);
#define IR_APPEND(ir, op, type, ...) pum_ir_append(ir, &(ir_instruction){op, type, {__VA_ARGS__}})
#define IR_INTERN(ir, op, type, ...) pum_ir_intern(ir, &(ir_instruction){op, type, {__VA_ARGS__}})

// Interns an operation whose two operands commute.
ir_val pum_ir_intern_symmetric(pum_ir *ir, int op, ir_type type, ir_val a, ir_val b);

// The instruction that gave `value`, if its operation is `op`.
const ir_instruction *pum_ir_match(ir_val value, int op);

// range.c -----------------------------------------------------------------------------------------

// What an instruction's integer result can be, given the ranges of its operands.
ir_range pum_ir_derive_range(const pum_ir *ir, const ir_instruction *instruction);

// fold.c ------------------------------------------------------------------------------------------

// A function of constants that suit it.
ir_val pum_ir_fold(ir_fn fn, const ir_val *operands);

// bytes.c -----------------------------------------------------------------------------------------

// IR_DOT_BYTES in other functions.
ir_val pum_ir_spell_dot(ir_val a, ir_val b);

// compare.c ---------------------------------------------------------------------------------------

// IR_LESS, IR_LESS_EQUAL, IR_EQUAL or IR_BELOW of two integers.
ir_val pum_ir_compare(pum_ir *ir, ir_fn fn, ir_val a, ir_val b);
// IR_MIN, IR_MAX or IR_MIN_UNSIGNED of two integers.
ir_val pum_ir_extreme(pum_ir *ir, ir_fn fn, ir_val a, ir_val b);
// IR_SELECT of two integers.
ir_val pum_ir_choose(pum_ir *ir, ir_val condition, ir_val yes, ir_val no);

// finish.c ----------------------------------------------------------------------------------------

// Fails unless the kernel can be emitted.
pum_status pum_ir_check_finished(const pum_ir *ir, pum_error *error);

// A finished kernel's records as instructions, by their numbers. NULL if memory has run out.
const ir_instruction *pum_ir_unpack(const pum_ir *ir, pum_arena *arena);
