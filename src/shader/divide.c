// Division and remainder by a constant, which is what reshapes are made of.
//
// x / d and x % d are reduced by the same steps, so what remains of them is r / d and r % d for one
// r. Each such remainder remembers its quotient, and a sum that holds both in the right proportion
// becomes r again: taking an index apart into coordinates and flattening them costs nothing.
//
// Every rewrite is exact if the dividend is not negative and has not overflowed. Otherwise the
// result is merely within its range, and a remainder is still below the divisor.
#include "shader/sum.h"

#include <stdlib.h>

// x = divisor * whole + rest.
typedef struct parts {
    ir_sum whole, rest;
} parts;

// Moves the terms that are multiples of `divisor` to the whole part, and so much of the constant
// that the least value of the rest is from 0 to divisor - 1. Gives the greatest.
static int64_t split(const ir_sum *x, int64_t divisor, parts *out)
{
    ir_sum *whole = &out->whole, *rest = &out->rest;
    whole->ir = rest->ir = x->ir;
    whole->count = rest->count = 0;
    for (int i = 0; i < x->count; i++) {
        ir_term term = x->terms[i];
        if (term.factor % divisor == 0)
            whole->terms[whole->count++] = (ir_term){term.atom, term.factor / divisor};
        else
            rest->terms[rest->count++] = term;
    }
    rest->constant = x->constant;
    ir_range range = pum_sum_range(rest);
    whole->constant = pum_div_down(range.low, divisor);
    rest->constant -= divisor * whole->constant;
    return range.high - divisor * whole->constant;
}

// The greatest factor of `divisor` by which x splits with a rest below that factor, or 1.
static int64_t split_by_factor(const ir_sum *x, int64_t divisor, parts *out)
{
    int64_t factor = divisor;
    while (factor > 1 && split(x, factor, out) >= factor) {
        // The rest is too wide, so its weightiest term must go to the whole part.
        int64_t weightiest = 0;
        for (int i = 0; i < out->rest.count; i++) {
            if (llabs(out->rest.terms[i].factor) > weightiest)
                weightiest = llabs(out->rest.terms[i].factor);
        }
        factor = pum_gcd(factor, weightiest);
    }
    return factor;
}

// Splits by the divisor itself, or, if the rest would not fit, leaves all of x in the rest.
static void split_if_possible(const ir_sum *x, int64_t divisor, parts *out)
{
    if (split(x, divisor, out) > INT32_MAX || !pum_sum_is_storable(&out->rest))
        *out = (parts){.whole = {.ir = x->ir}, .rest = *x};
}

// The instruction behind `value` if it is `op` with a constant divisor.
static const ir_instruction *match_division(ir_val value, int op)
{
    const ir_instruction *division = pum_ir_match(value, op);
    return division && ir_is_constant(division->operands[1]) ? division : NULL;
}

// The instruction behind `value` if it is a remainder by a multiple of `divisor`.
static const ir_instruction *match_wider_remainder(ir_val value, int64_t divisor)
{
    const ir_instruction *remainder = match_division(value, IR_MOD);
    return remainder && remainder->operands[1].i % divisor == 0 ? remainder : NULL;
}

// From y = p + q, where q is x / a, makes a * p + x. Fails if that could overflow.
static bool undo_division(ir_val y, ir_val q, ir_val x, int64_t a, ir_val *out)
{
    ir_sum sum = pum_sum_of(y.ir, y, a);
    pum_sum_add(&sum, q, -a);
    pum_sum_add(&sum, x, 1);
    if (!ir_identical(y, q) && (!pum_sum_is_storable(&sum) || !ir_fits(pum_sum_range(&sum))))
        return false;
    *out = pum_sum_value(&sum);
    return true;
}

// Divides what does not split any further.
static ir_val divide_rest(const ir_sum *rest, int64_t divisor)
{
    pum_ir *ir = rest->ir;
    ir_val y = pum_sum_value(rest);

    // (x % (d b)) / d = (x / d) % b
    const ir_instruction *inner = match_wider_remainder(y, divisor);
    if (inner) {
        return pum_ir_modulo(ir, pum_ir_divide(ir, inner->operands[0], divisor),
                             inner->operands[1].i / divisor);
    }

    // (p + x / a) / d = (a p + x) / (a d)
    for (int i = 0; i < rest->count && !ir_is_constant(y); i++) {
        inner = match_division(ir_atom(rest, i), IR_DIV);
        if (!inner || rest->terms[i].factor != 1)
            continue;
        int64_t a = inner->operands[1].i;
        ir_val undone;
        if (a * divisor <= INT32_MAX &&
            undo_division(y, ir_atom(rest, i), inner->operands[0], a, &undone))
            return pum_ir_divide(ir, undone, a * divisor);
    }
    return IR_INTERN(ir, IR_DIV, IR_INT, y, ir_int(divisor));
}

ir_val pum_ir_divide(pum_ir *ir, ir_val x, int64_t divisor)
{
    if (divisor == 1)
        return x;
    ir_sum sum = pum_sum_of(ir, x, 1);
    parts p;
    int64_t factor = split_by_factor(&sum, divisor, &p);
    if (factor > 1)
        return pum_ir_divide(ir, pum_sum_value(&p.whole), divisor / factor);
    split_if_possible(&sum, divisor, &p);
    pum_sum_add(&p.whole, divide_rest(&p.rest, divisor), 1);
    return pum_sum_value(&p.whole);
}

ir_val pum_ir_modulo(pum_ir *ir, ir_val x, int64_t divisor)
{
    if (divisor == 1)
        return ir_int(0);
    ir_sum sum = pum_sum_of(ir, x, 1);
    parts p;
    int64_t factor = split_by_factor(&sum, divisor, &p);
    if (factor > 1) {
        if (factor < divisor)
            pum_sum_add(&p.rest, pum_ir_modulo(ir, pum_sum_value(&p.whole), divisor / factor),
                        factor);
        return pum_sum_value(&p.rest);
    }
    split_if_possible(&sum, divisor, &p);
    ir_val rest = pum_sum_value(&p.rest);

    // (x % (d b)) % d = x % d
    const ir_instruction *inner = match_wider_remainder(rest, divisor);
    if (inner)
        return pum_ir_modulo(ir, inner->operands[0], divisor);
    ir_instruction remainder = {IR_MOD, IR_INT, {rest, ir_int(divisor)}};
    remainder.quotient = divide_rest(&p.rest, divisor);
    return pum_ir_intern(ir, &remainder);
}

// Joining -----------------------------------------------------------------------------------------

// Whether `sum` holds scale * quotient, judging by the division among the quotient's terms.
static bool holds_quotient(const ir_sum *sum, ir_val quotient, int64_t scale)
{
    ir_sum wanted = pum_sum_of(sum->ir, quotient, 1);
    for (int i = 0; i < wanted.count; i++) {
        if (wanted.terms[i].factor != 1 || !pum_ir_match(ir_atom(&wanted, i), IR_DIV))
            continue;
        for (int j = 0; j < sum->count; j++) {
            if (sum->terms[j].atom == wanted.terms[i].atom && sum->terms[j].factor == scale)
                return true;
        }
    }
    return false;
}

// k (x % a) + k a (x / a) = k x
static bool join_quotient(ir_sum *sum, int index, const ir_instruction *low)
{
    int64_t k = sum->terms[index].factor, a = low->operands[1].i;
    if (!holds_quotient(sum, low->quotient, k * a))
        return false;
    pum_sum_add(sum, ir_atom(sum, index), -k);
    pum_sum_add(sum, low->quotient, -k * a);
    pum_sum_add(sum, low->operands[0], k);
    return true;
}

// k (x % a) + k a ((p + x / a) % b) = k ((a p + x) % (a b))
static bool join_remainder(ir_sum *sum, int index, const ir_instruction *low)
{
    int64_t k = sum->terms[index].factor, a = low->operands[1].i;
    for (int i = 0; i < sum->count; i++) {
        const ir_instruction *high = match_division(ir_atom(sum, i), IR_MOD);
        if (!high || sum->terms[i].factor != k * a || a * high->operands[1].i > INT32_MAX)
            continue;
        ir_sum dividend = pum_sum_of(sum->ir, high->operands[0], 1);
        ir_val undone;
        if (!holds_quotient(&dividend, low->quotient, 1) ||
            !undo_division(high->operands[0], low->quotient, low->operands[0], a, &undone))
            continue;
        ir_val low_atom = ir_atom(sum, index), high_atom = ir_atom(sum, i);
        pum_sum_add(sum, low_atom, -k);
        pum_sum_add(sum, high_atom, -k * a);
        pum_sum_add(sum, pum_ir_modulo(sum->ir, undone, a * high->operands[1].i), k);
        return true;
    }
    return false;
}

bool pum_sum_rejoin(ir_sum *sum)
{
    for (int i = 0; i < sum->count && sum->count > 1; i++) {
        const ir_instruction *low = match_division(ir_atom(sum, i), IR_MOD);
        if (low && (join_quotient(sum, i, low) || join_remainder(sum, i, low)))
            return true;
    }
    return false;
}
