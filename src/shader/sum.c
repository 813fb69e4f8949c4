// Reading sums out of instructions, and storing them in their canonical form. See sum.h.
#include "shader/sum.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

static bool is_small(int64_t number)
{
    return llabs(number) <= INT32_MAX;
}

// Reading -----------------------------------------------------------------------------------------

static void add_term(ir_sum *sum, int32_t atom, int64_t factor)
{
    int at = sum->count;
    while (at > 0 && sum->terms[at - 1].atom >= atom)
        at--;
    ir_term *term = &sum->terms[at];
    size_t later = (size_t)(sum->count - at);
    if (later == 0 || term->atom != atom) {
        memmove(term + 1, term, later * sizeof *term);
        *term = (ir_term){atom, factor};
        sum->count++;
        return;
    }
    term->factor += factor;
    if (term->factor == 0) {
        memmove(term, term + 1, (later - 1) * sizeof *term);
        sum->count--;
    }
}

void pum_sum_add(ir_sum *sum, ir_val value, int64_t scale)
{
    if (ir_is_constant(value) || scale == 0) {
        sum->constant += scale * value.i;
        return;
    }
    const ir_instruction *link = value.ir->built[value.id];
    if (!link->linear) {
        add_term(sum, value.id, scale);
    } else if (link->op == IR_MUL) {
        add_term(sum, link->operands[0].id, scale * link->operands[1].i);
    } else {
        pum_sum_add(sum, link->operands[0], scale);
        pum_sum_add(sum, link->operands[1], link->op == IR_SUB ? -scale : scale);
    }
}

ir_sum pum_sum_of(pum_ir *ir, ir_val value, int64_t scale)
{
    ir_sum sum = {.ir = ir};
    pum_sum_add(&sum, value, scale);
    return sum;
}

ir_range pum_sum_range(const ir_sum *sum)
{
    const int64_t far = INT64_C(1) << 48;  // Terms up to here add up without overflow.
    ir_range total = {sum->constant, sum->constant};
    for (int i = 0; i < sum->count; i++) {
        ir_range atom = ir_range_of(ir_atom(sum, i));
        int64_t factor = sum->terms[i].factor;
        if (!is_small(factor) || pum_max(atom.high, -atom.low) * llabs(factor) > far)
            return (ir_range){-far, far};
        total.low += factor * (factor > 0 ? atom.low : atom.high);
        total.high += factor * (factor > 0 ? atom.high : atom.low);
    }
    return total;
}

bool pum_sum_is_storable(const ir_sum *sum)
{
    bool storable = sum->count <= IR_MAX_TERMS && is_small(sum->constant);
    for (int i = 0; storable && i < sum->count; i++)
        storable = is_small(sum->terms[i].factor);
    return storable;
}

int64_t pum_sum_common_factor(const ir_sum *sum)
{
    int64_t factor = 0;
    for (int i = 0; i < sum->count && factor != 1; i++)
        factor = pum_gcd(sum->terms[i].factor, factor);
    return factor;
}

int64_t pum_sum_cancel(ir_sum *sum, int64_t factor)
{
    for (int i = 0; i < sum->count; i++)
        sum->terms[i].factor /= factor;
    int64_t constant = sum->constant;
    sum->constant = pum_div_down(constant, factor);
    return constant - factor * sum->constant;
}

// Storing -----------------------------------------------------------------------------------------

static ir_val add_link(pum_ir *ir, int op, ir_val a, ir_val b, bool linear)
{
    if (op == IR_ADD && ir_identical(a, ir_int(0)))
        return b;
    return pum_ir_intern(ir, &(ir_instruction){op, IR_INT, {a, b}, .linear = linear});
}

static ir_val store(const ir_sum *sum)
{
    if (sum->count == 0)
        return ir_int(sum->constant);
    bool linear = pum_sum_is_storable(sum);
    ir_val chain = ir_int(0);
    for (int i = 0; i < sum->count; i++) {
        int64_t factor = sum->terms[i].factor;
        ir_val term = ir_atom(sum, i);
        if (llabs(factor) != 1)
            term = add_link(sum->ir, IR_MUL, term, ir_int(llabs(factor)), linear);
        chain = add_link(sum->ir, factor < 0 ? IR_SUB : IR_ADD, chain, term, linear);
    }
    if (sum->constant == 0)
        return chain;
    return add_link(sum->ir, sum->constant < 0 ? IR_SUB : IR_ADD, chain,
                    ir_int(llabs(sum->constant)), linear);
}

ir_val pum_sum_value(const ir_sum *sum)
{
    ir_sum joined = *sum;
    while (pum_sum_is_storable(&joined) && pum_sum_rejoin(&joined))
        continue;
    return store(&joined);
}

ir_val pum_ir_affine(pum_ir *ir, ir_val value, int64_t scale, int64_t constant)
{
    ir_sum sum = pum_sum_of(ir, value, scale);
    sum.constant += constant;
    return store(&sum);
}

ir_val pum_ir_add_scaled(pum_ir *ir, ir_val a, ir_val b, int64_t scale)
{
    ir_sum sum = pum_sum_of(ir, a, 1);
    pum_sum_add(&sum, b, scale);
    return pum_sum_value(&sum);
}

// Takes from `value` the greatest number that is known to divide it.
static int64_t take_factor(pum_ir *ir, ir_val *value)
{
    ir_sum sum = pum_sum_of(ir, *value, 1);
    int64_t factor = pum_gcd(pum_sum_common_factor(&sum), sum.constant);
    if (factor <= 1)
        return 1;
    pum_sum_cancel(&sum, factor);
    *value = store(&sum);
    return factor;
}

ir_val pum_ir_multiply(pum_ir *ir, ir_val a, ir_val b)
{
    if (ir_is_constant(a) || ir_is_constant(b))
        return ir_is_constant(a) ? pum_ir_affine(ir, b, a.i, 0) : pum_ir_affine(ir, a, b.i, 0);
    int64_t factor_a = take_factor(ir, &a), factor_b = take_factor(ir, &b);
    ir_val product = pum_ir_intern_symmetric(ir, IR_MUL, IR_INT, a, b);
    return pum_ir_affine(ir, pum_ir_affine(ir, product, factor_a, 0), factor_b, 0);
}

ir_val ir_assume(ir_val integer, int64_t low, int64_t high)
{
    pum_ir *ir = integer.ir;
    if (!pum_ir_accepts(ir, "ir_assume", integer, IR_INTS))
        return IR_NOTHING;
    ir_range known = ir_range_of(integer);
    if (ir_within(known, low, high))
        return integer;
    low = pum_max(low, known.low);
    high = pum_min(high, known.high);
    if (low > high)  // The block never runs.
        return integer;

    // A common factor stays outside, where division can still see it.
    ir_sum sum = pum_sum_of(ir, integer, 1);
    int64_t factor = pum_sum_common_factor(&sum);
    if (factor <= 1)
        return IR_INTERN(ir, IR_ASSUME, IR_INT, integer, ir_int(low), ir_int(high));
    int64_t rest = pum_sum_cancel(&sum, factor);
    ir_val inner =
        ir_assume(store(&sum), ir_ceil_div(low - rest, factor), pum_div_down(high - rest, factor));
    return pum_ir_affine(ir, inner, factor, rest);
}
