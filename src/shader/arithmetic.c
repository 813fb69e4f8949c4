// Functions of values. A call is checked against its signature, folded if all is constant, and
// else simplified; a rule that does not apply gives IR_NOTHING, and the call is kept as it is.
//
// A new function is a line in the table here, in fold.c and in each emitter's table.
#include "shader/sum.h"

typedef struct signature {
    const char *name;
    int arity;
    unsigned types;  // The operands all have one of these, apart from a select's condition.
    ir_type result;  // IR_VOID for that of the operands.
    bool commutes;   // The first two operands do.
} signature;

static const signature signatures[IR_FN_COUNT] = {
    [IR_ADD] = {"ir_add", 2, IR_NUMBERS, .commutes = true},
    [IR_SUB] = {"ir_sub", 2, IR_NUMBERS},
    [IR_MUL] = {"ir_mul", 2, IR_NUMBERS, .commutes = true},
    [IR_DIV] = {"ir_div", 2, IR_NUMBERS},
    [IR_MOD] = {"ir_mod", 2, IR_INTS},
    [IR_MIN] = {"ir_min", 2, IR_NUMBERS, .commutes = true},
    [IR_MAX] = {"ir_max", 2, IR_NUMBERS, .commutes = true},
    [IR_LESS] = {"ir_less", 2, IR_NUMBERS, IR_BOOL},
    [IR_LESS_EQUAL] = {"ir_less_equal", 2, IR_NUMBERS, IR_BOOL},
    [IR_EQUAL] = {"ir_equal", 2, IR_NUMBERS, IR_BOOL, .commutes = true},
    [IR_BELOW] = {"ir_below", 2, IR_INTS, IR_BOOL},
    [IR_MIN_UNSIGNED] = {"ir_min_unsigned", 2, IR_INTS, .commutes = true},
    [IR_BYTE] = {"ir_byte", 2, IR_INTS},
    [IR_DOT_BYTES] = {"ir_dot_bytes", 2, IR_INTS, .commutes = true},
    [IR_MUL_HIGH] = {"ir_mul_high", 2, IR_INTS, .commutes = true},
    [IR_SHIFT_LEFT] = {"ir_shift_left", 2, IR_INTS},
    [IR_SHIFT_RIGHT] = {"ir_shift_right", 2, IR_INTS},
    [IR_AND] = {"ir_and", 2, IR_BOOLS | IR_INTS, .commutes = true},
    [IR_OR] = {"ir_or", 2, IR_BOOLS | IR_INTS, .commutes = true},
    [IR_NOT] = {"ir_not", 1, IR_BOOLS},
    [IR_NEG] = {"ir_neg", 1, IR_NUMBERS},
    [IR_ABS] = {"ir_abs", 1, IR_NUMBERS},
    [IR_FLOOR] = {"ir_floor", 1, IR_FLOATS},
    [IR_CEIL] = {"ir_ceil", 1, IR_FLOATS},
    [IR_TRUNC] = {"ir_trunc", 1, IR_FLOATS},
    [IR_ROUND_EVEN] = {"ir_round_even", 1, IR_FLOATS},
    [IR_SQRT] = {"ir_sqrt", 1, IR_FLOATS},
    [IR_RSQRT] = {"ir_rsqrt", 1, IR_FLOATS},
    [IR_EXP] = {"ir_exp", 1, IR_FLOATS},
    [IR_LOG] = {"ir_log", 1, IR_FLOATS},
    [IR_FMA] = {"ir_fma", 3, IR_FLOATS, .commutes = true},
    [IR_SELECT] = {"ir_select", 3, IR_SCALARS},
    [IR_TO_FLOAT] = {"ir_to_float", 1, IR_INTS, IR_FLOAT},
    [IR_TO_INT] = {"ir_to_int", 1, IR_FLOATS, IR_INT},
    [IR_AS_FLOAT] = {"ir_as_float", 1, IR_INTS, IR_FLOAT},
    [IR_AS_INT] = {"ir_as_int", 1, IR_FLOATS, IR_INT},
    [IR_PACK_HALVES] = {"ir_pack_halves", 2, IR_FLOATS, IR_INT},
    [IR_LOW_HALF] = {"ir_low_half", 1, IR_INTS, IR_FLOAT},
    [IR_HIGH_HALF] = {"ir_high_half", 1, IR_INTS, IR_FLOAT},
};

// Rules. Where operands commute, a constant is the second. ----------------------------------------

// x, if `value` is op(x).
static ir_val operand_of(ir_val value, int op)
{
    const ir_instruction *instruction = pum_ir_match(value, op);
    return instruction ? instruction->operands[0] : IR_NOTHING;
}

static bool is_float(ir_val value, float constant)
{
    return ir_is_constant(value) && value.f == constant;
}

// IR_AND or IR_OR, of bools or of integers.
static ir_val simplify_logic(ir_fn fn, ir_val a, ir_val b)
{
    ir_val none = {.type = a.type}, all = a.type == IR_BOOL ? ir_bool(true) : ir_int(-1);
    ir_val neutral = fn == IR_AND ? all : none, decisive = fn == IR_AND ? none : all;
    if (ir_identical(b, neutral) || ir_identical(a, b))
        return a;
    if (ir_identical(b, decisive) || ir_identical(operand_of(b, IR_NOT), a))
        return decisive;
    return IR_NOTHING;
}

static ir_val simplify_integers(pum_ir *ir, ir_fn fn, ir_val a, ir_val b)
{
    bool by_constant = ir_is_constant(b), natural = ir_range_of(a).low >= 0;
    switch (fn) {
    case IR_ADD:
    case IR_SUB:
        return pum_ir_add_scaled(ir, a, b, fn == IR_ADD ? 1 : -1);
    case IR_NEG:
        return pum_ir_affine(ir, a, -1, 0);
    case IR_MUL:
        return pum_ir_multiply(ir, a, b);
    case IR_DIV:
        return by_constant ? pum_ir_divide(ir, a, b.i) : IR_NOTHING;
    case IR_MOD:
        return by_constant ? pum_ir_modulo(ir, a, b.i) : IR_NOTHING;
    case IR_MIN:
    case IR_MAX:
    case IR_MIN_UNSIGNED:
        return pum_ir_extreme(ir, fn, a, b);
    case IR_LESS:
    case IR_LESS_EQUAL:
    case IR_EQUAL:
    case IR_BELOW:
        return pum_ir_compare(ir, fn, a, b);
    case IR_SHIFT_LEFT:
        return by_constant ? pum_ir_affine(ir, a, INT64_C(1) << b.i, 0) : IR_NOTHING;
    case IR_SHIFT_RIGHT:
        if (by_constant && b.i < 31 && (natural || b.i == 0))
            return pum_ir_divide(ir, a, 1 << b.i);
        return IR_NOTHING;
    case IR_AND:
        if (by_constant && natural && b.i < INT32_MAX && ir_is_power_of_two(b.i + 1))
            return pum_ir_modulo(ir, a, b.i + 1);
        return simplify_logic(fn, a, b);
    case IR_OR:
        return simplify_logic(fn, a, b);
    case IR_DOT_BYTES:
        return ir->caps.byte_dots ? IR_NOTHING : pum_ir_spell_dot(a, b);
    case IR_ABS:
        return natural ? a : IR_NOTHING;
    case IR_AS_FLOAT:
        return operand_of(a, IR_AS_INT);
    default:
        return IR_NOTHING;
    }
}

// The word whose halves these are.
static ir_val word_of_halves(ir_val low, ir_val high)
{
    ir_val word = operand_of(low, IR_LOW_HALF);
    return ir_identical(word, operand_of(high, IR_HIGH_HALF)) ? word : IR_NOTHING;
}

// Whether both halves are chosen by one condition, between pairs of which at least one needs no
// packing. That is what padding and concatenation leave, and then whole words can be chosen.
static bool chosen_together(ir_val low, ir_val high)
{
    const ir_instruction *a = pum_ir_match(low, IR_SELECT), *b = pum_ir_match(high, IR_SELECT);
    if (!a || !b || !ir_identical(a->operands[0], b->operands[0]))
        return false;
    for (int arm = 1; arm <= 2; arm++) {
        if (word_of_halves(a->operands[arm], b->operands[arm]).type != IR_VOID ||
            (ir_is_constant(a->operands[arm]) && ir_is_constant(b->operands[arm])))
            return true;
    }
    return chosen_together(a->operands[1], b->operands[1]) ||
           chosen_together(a->operands[2], b->operands[2]);
}

static ir_val simplify_packing(ir_val low, ir_val high)
{
    if (!chosen_together(low, high))
        return word_of_halves(low, high);
    const ir_val *a = pum_ir_match(low, IR_SELECT)->operands;
    const ir_val *b = pum_ir_match(high, IR_SELECT)->operands;
    ir_val yes = ir_pack_halves(a[1], b[1]);
    ir_val no = ir_pack_halves(a[2], b[2]);
    return ir_select(a[0], yes, no);
}

// The sign of a zero is not kept.
static ir_val simplify_floats(ir_fn fn, ir_val a, ir_val b, ir_val c)
{
    switch (fn) {
    case IR_ADD:
    case IR_SUB:
        return is_float(b, 0) ? a : IR_NOTHING;
    case IR_MUL:
    case IR_DIV:
        return is_float(b, 1) ? a : IR_NOTHING;
    case IR_MIN:
    case IR_MAX:
        return ir_identical(a, b) ? a : IR_NOTHING;
    case IR_FMA:
        if (ir_is_constant(a))
            return ir_add(ir_mul(a, b), c);
        if (is_float(c, 0))
            return ir_mul(a, b);
        return is_float(b, 1) ? ir_add(a, c) : IR_NOTHING;
    case IR_NEG:
        return operand_of(a, IR_NEG);
    case IR_AS_INT:
        return operand_of(a, IR_AS_FLOAT);
    case IR_PACK_HALVES:
        return simplify_packing(a, b);
    default:
        return IR_NOTHING;
    }
}

static ir_val simplify_select(pum_ir *ir, ir_val condition, ir_val yes, ir_val no)
{
    if (ir_is_constant(condition))
        return condition.i ? yes : no;
    if (ir_identical(yes, no))
        return yes;
    if (pum_ir_match(condition, IR_NOT))
        return ir_select(operand_of(condition, IR_NOT), no, yes);
    return yes.type == IR_INT ? pum_ir_choose(ir, condition, yes, no) : IR_NOTHING;
}

static ir_val simplify(pum_ir *ir, ir_fn fn, const ir_val *operands)
{
    ir_val a = operands[0], b = operands[1], c = operands[2];
    if (fn == IR_SELECT)
        return simplify_select(ir, a, b, c);
    if (a.type == IR_INT)
        return simplify_integers(ir, fn, a, b);
    if (a.type == IR_FLOAT)
        return simplify_floats(fn, a, b, c);
    return fn == IR_NOT ? operand_of(a, IR_NOT) : simplify_logic(fn, a, b);
}

// Calls -------------------------------------------------------------------------------------------

static bool check_constant_operand(pum_ir *ir, ir_fn fn, ir_val b)
{
    if (!ir_is_constant(b) || b.type != IR_INT)
        return true;
    if ((fn == IR_DIV || fn == IR_MOD) && b.i <= 0)
        pum_ir_misuse(ir, "%s was given the divisor %d", signatures[fn].name, b.i);
    else if ((fn == IR_SHIFT_LEFT || fn == IR_SHIFT_RIGHT) && (b.i < 0 || b.i > 31))
        pum_ir_misuse(ir, "%s was asked to shift by %d bits", signatures[fn].name, b.i);
    else
        return true;
    return false;
}

static bool check_call(pum_ir *ir, ir_fn fn, const ir_val *operands, int count)
{
    if ((unsigned)fn >= IR_FN_COUNT || signatures[fn].arity != count) {
        pum_ir_misuse(ir, "function %d does not take %d operands", (int)fn, count);
        return false;
    }
    unsigned types = signatures[fn].types;
    for (int i = 0; i < count; i++) {
        bool is_condition = fn == IR_SELECT && i == 0;
        if (!pum_ir_accepts(ir, signatures[fn].name, operands[i], is_condition ? IR_BOOLS : types))
            return false;
        if (!is_condition)
            types = IR_TYPE(operands[i].type);
    }
    return check_constant_operand(ir, fn, operands[1]);
}

static ir_val call(ir_fn fn, int count, ir_val a, ir_val b, ir_val c)
{
    pum_ir *ir = a.ir ? a.ir : b.ir ? b.ir : c.ir;
    ir_val operands[] = {a, b, c};
    if (!check_call(ir, fn, operands, count))
        return IR_NOTHING;
    if (!ir)
        return pum_ir_fold(fn, operands);

    const signature *s = &signatures[fn];
    if (s->commutes && ir_comes_after(a, b)) {
        operands[0] = b;
        operands[1] = a;
    }
    ir_val simpler = simplify(ir, fn, operands);
    if (simpler.type != IR_VOID)
        return simpler;
    ir_type type = s->result != IR_VOID ? s->result : operands[count - 1].type;
    return IR_INTERN(ir, (int)fn, type, operands[0], operands[1], operands[2]);
}

ir_val pum_ir_unary(ir_fn fn, ir_val a)
{
    return call(fn, 1, a, IR_NOTHING, IR_NOTHING);
}

ir_val pum_ir_binary(ir_fn fn, ir_val a, ir_val b)
{
    return call(fn, 2, a, b, IR_NOTHING);
}

ir_val pum_ir_ternary(ir_fn fn, ir_val a, ir_val b, ir_val c)
{
    return call(fn, 3, a, b, c);
}

// Vectors -----------------------------------------------------------------------------------------

static bool is_word_of(ir_val word, ir_val vector, int index)
{
    const ir_instruction *taken = pum_ir_match(word, IR_WORD);
    return taken && ir_identical(taken->operands[0], vector) && taken->operands[1].i == index;
}

ir_val ir_vector(pum_ir *ir, const ir_val *words, int count)
{
    if (count != 1 && count != 2 && count != 4)
        return pum_ir_misuse(ir, "ir_vector was given %d words, not 1, 2 or 4", count);
    ir_instruction vector = {count == 2 ? IR_VECTOR2 : IR_VECTOR4, count == 2 ? IR_INT2 : IR_INT4};
    for (int i = 0; i < count; i++) {
        if (!pum_ir_accepts(ir, "ir_vector", words[i], IR_INTS))
            return IR_NOTHING;
        vector.operands[i] = words[i];
    }
    if (count == 1)
        return words[0];

    ir_val source = operand_of(words[0], IR_WORD);
    bool whole = source.type == vector.type;
    for (int i = 0; whole && i < count; i++)
        whole = is_word_of(words[i], source, i);
    return whole ? source : pum_ir_intern(ir, &vector);
}

ir_val ir_word(ir_val vector, int index)
{
    pum_ir *ir = vector.ir;
    if (!pum_ir_accepts(ir, "ir_word", vector, IR_INTS | IR_VECTORS))
        return IR_NOTHING;
    int count = ir_word_count(vector.type);
    if (index < 0 || index >= count)
        return pum_ir_misuse(ir, "ir_word was asked for word %d of %d", index, count);
    if (count == 1)
        return vector;
    const ir_instruction *made = pum_ir_match(vector, count == 2 ? IR_VECTOR2 : IR_VECTOR4);
    return made ? made->operands[index] : IR_INTERN(ir, IR_WORD, IR_INT, vector, ir_int(index));
}
