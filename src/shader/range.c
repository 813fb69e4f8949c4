// Interval arithmetic. Bounds checks are dropped on its word, so a range holds for what the GPU
// computes even from operands that the caller should not have given: / and % are unsigned, and
// whatever may wrap can be anything.
#include "base/numbers.h"
#include "shader/code.h"

ir_range ir_range_of(ir_val integer)
{
    if (ir_is_constant(integer))
        return (ir_range){integer.i, integer.i};
    return pum_ir_is_open(integer.ir) ? integer.ir->built[integer.id]->range : IR_ANY_INT;
}

static ir_range hull(ir_range a, ir_range b)
{
    return (ir_range){pum_min(a.low, b.low), pum_max(a.high, b.high)};
}

static ir_range between(int64_t a, int64_t b)
{
    return (ir_range){pum_min(a, b), pum_max(a, b)};
}

static ir_range as_unsigned(ir_range range)
{
    return range.low >= 0 ? range : (ir_range){0, UINT32_MAX};
}

static ir_range product(ir_range a, ir_range b)
{
    return hull(between(a.low * b.low, a.low * b.high), between(a.high * b.low, a.high * b.high));
}

static ir_range smaller(ir_range a, ir_range b)
{
    return (ir_range){pum_min(a.low, b.low), pum_min(a.high, b.high)};
}

static ir_range quotient(ir_range a, ir_range b)
{
    return b.low > 0 ? (ir_range){a.low / b.high, a.high / b.low} : IR_ANY_INT;
}

static ir_range shifted(int op, ir_range a, ir_range bits)
{
    if (!ir_within(bits, 0, 31))
        return IR_ANY_INT;
    if (op == IR_SHIFT_LEFT)
        return product(a, (ir_range){INT64_C(1) << bits.low, INT64_C(1) << bits.high});
    return hull(between(a.low >> bits.low, a.low >> bits.high),
                between(a.high >> bits.low, a.high >> bits.high));
}

static ir_range magnitude(ir_range a)
{
    return (ir_range){pum_max(0, pum_max(a.low, -a.high)), pum_max(a.high, -a.low)};
}

static ir_range bits_of_either(ir_range a, ir_range b)
{
    int64_t ones = 0;
    while (ones < pum_max(a.high, b.high))
        ones = 2 * ones + 1;
    return (ir_range){pum_max(a.low, b.low), ones};
}

// May exceed 32 bits.
static ir_range unwrapped_range(const pum_ir *ir, const ir_instruction *instruction)
{
    ir_range a = ir_range_of(instruction->operands[0]);
    ir_range b = ir_range_of(instruction->operands[1]);
    ir_range c = ir_range_of(instruction->operands[2]);
    switch (instruction->op) {
    case IR_ADD:
        return (ir_range){a.low + b.low, a.high + b.high};
    case IR_SUB:
        return (ir_range){a.low - b.high, a.high - b.low};
    case IR_MUL:
        return product(a, b);
    case IR_DIV:
        return quotient(as_unsigned(a), b);
    case IR_MOD:
        return b.low > 0 ? (ir_range){0, pum_min(as_unsigned(a).high, b.high - 1)} : IR_ANY_INT;
    case IR_MIN:
        return smaller(a, b);
    case IR_MIN_UNSIGNED:
        return smaller(as_unsigned(a), as_unsigned(b));
    case IR_MAX:
        return (ir_range){pum_max(a.low, b.low), pum_max(a.high, b.high)};
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT:
        return shifted(instruction->op, a, b);
    case IR_AND:
        return (ir_range){0, smaller(as_unsigned(a), as_unsigned(b)).high};
    case IR_OR:
        return bits_of_either(as_unsigned(a), as_unsigned(b));
    case IR_BYTE:
        return (ir_range){INT8_MIN, INT8_MAX};
    case IR_ABS:
        return magnitude(a);
    case IR_SELECT:
        return hull(b, c);
    case IR_ASSUME:
        return (ir_range){b.low, c.high};
    case IR_LOOP:
        return (ir_range){0, a.high - 1};
    case IR_GROUP_ID:
        return (ir_range){0, (int64_t)ir->info.grid[a.low] - 1};
    case IR_THREAD_ID:
        return (ir_range){0, ir->info.threads - 1};
    case IR_SUBGROUP_ID:
        return (ir_range){0, ir->info.threads / ir->caps.subgroup_size - 1};
    case IR_LANE_ID:
        return (ir_range){0, ir->caps.subgroup_size - 1};
    default:
        return IR_ANY_INT;
    }
}

ir_range pum_ir_derive_range(const pum_ir *ir, const ir_instruction *instruction)
{
    if (instruction->type != IR_INT)
        return IR_ANY_INT;
    ir_range range = unwrapped_range(ir, instruction);
    return ir_fits(range) ? range : IR_ANY_INT;
}
