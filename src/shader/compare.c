// Comparing integers and choosing between them. Ranges decide what they can. Otherwise a common
// factor is cancelled, after which the lanes of a vector ask the same question, once. All of this
// is exact, also for sums that wrap.
#include "shader/sum.h"

static bool never_wraps(const ir_sum *sum)
{
    return ir_fits(pum_sum_range(sum));
}

static bool is_natural(ir_val value)
{
    return ir_range_of(value).low >= 0;
}

// Unsigned where that is the same, since integers are unsigned in the emitted code.
static ir_val intern_less(pum_ir *ir, ir_val a, ir_val b)
{
    return IR_INTERN(ir, is_natural(a) && is_natural(b) ? IR_BELOW : IR_LESS, IR_BOOL, a, b);
}

// a - b, if neither wraps.
static bool subtract_exactly(pum_ir *ir, ir_val a, ir_val b, ir_sum *out)
{
    ir_sum right = pum_sum_of(ir, b, 1);
    *out = pum_sum_of(ir, a, 1);
    if (!never_wraps(out) || !never_wraps(&right))
        return false;
    pum_sum_add(out, b, -1);
    return pum_sum_is_storable(out);
}

// a < limit, signed or unsigned, for a sum that may wrap. A factor cannot be cancelled then, but if
// it is a power of two, the bits below it can still be moved to the limit.
static ir_val compare_wrapping(pum_ir *ir, int op, ir_val a, int64_t limit)
{
    ir_sum sum = pum_sum_of(ir, a, 1);
    int64_t factor = pum_gcd(pum_sum_common_factor(&sum), 1 << 30);
    int64_t rest = pum_sum_cancel(&sum, factor);
    int64_t rounded = factor * ir_ceil_div(limit - rest, factor);
    if (rounded > INT32_MAX)
        return IR_INTERN(ir, op, IR_BOOL, a, ir_int(limit));
    return IR_INTERN(ir, op, IR_BOOL, pum_ir_affine(ir, a, 1, -rest), ir_int(rounded));
}

static ir_val less(pum_ir *ir, ir_val a, ir_val b)
{
    ir_range left = ir_range_of(a), right = ir_range_of(b);
    if (left.high < right.low || left.low >= right.high)
        return ir_bool(left.high < right.low);
    if (ir_is_constant(a))
        return ir_not(less(ir, b, ir_int(left.low + 1)));

    ir_sum difference;
    if (!subtract_exactly(ir, a, b, &difference))
        return ir_is_constant(b) ? compare_wrapping(ir, IR_LESS, a, b.i) : intern_less(ir, a, b);
    ir_range range = pum_sum_range(&difference);
    if (range.high < 0 || range.low >= 0)
        return ir_bool(range.high < 0);

    // f y + c < 0 is y < -floor(c / f).
    int64_t factor = pum_sum_common_factor(&difference);
    pum_sum_cancel(&difference, factor);
    int64_t limit = -difference.constant;
    difference.constant = 0;
    if ((factor == 1 && !ir_is_constant(b)) || !never_wraps(&difference))
        return intern_less(ir, a, b);
    return intern_less(ir, pum_sum_value(&difference), ir_int(limit));
}

static ir_val below(pum_ir *ir, ir_val a, ir_val b)
{
    ir_range left = ir_range_of(a), right = ir_range_of(b);
    if (right.low < 0)
        return IR_INTERN(ir, IR_BELOW, IR_BOOL, a, b);
    if (left.high < 0 || right.high == 0)
        return ir_bool(false);
    if (left.low >= 0)
        return less(ir, a, b);
    if (left.high < right.low)
        return ir_not(less(ir, a, ir_int(0)));
    if (!ir_is_constant(b))
        return IR_INTERN(ir, IR_BELOW, IR_BOOL, a, b);

    ir_sum sum = pum_sum_of(ir, a, 1);
    int64_t factor = pum_sum_common_factor(&sum);
    if (factor == 1 || !never_wraps(&sum))
        return compare_wrapping(ir, IR_BELOW, a, b.i);
    int64_t rest = pum_sum_cancel(&sum, factor);
    return below(ir, pum_sum_value(&sum), ir_int(ir_ceil_div(b.i - rest, factor)));
}

static ir_val equal(pum_ir *ir, ir_val a, ir_val b)
{
    ir_range left = ir_range_of(a), right = ir_range_of(b);
    if (left.high < right.low || right.high < left.low)
        return ir_bool(false);
    ir_sum difference;
    if (!subtract_exactly(ir, ir_is_constant(a) ? b : a, ir_is_constant(a) ? a : b, &difference))
        return pum_ir_intern_symmetric(ir, IR_EQUAL, IR_BOOL, a, b);
    if (difference.count == 0)
        return ir_bool(difference.constant == 0);
    if (pum_sum_cancel(&difference, pum_sum_common_factor(&difference)) != 0)
        return ir_bool(false);

    int64_t wanted = -difference.constant;
    difference.constant = 0;
    if (!(ir_is_constant(a) || ir_is_constant(b)) || !never_wraps(&difference))
        return pum_ir_intern_symmetric(ir, IR_EQUAL, IR_BOOL, a, b);
    return IR_INTERN(ir, IR_EQUAL, IR_BOOL, pum_sum_value(&difference), ir_int(wanted));
}

ir_val pum_ir_compare(pum_ir *ir, ir_fn fn, ir_val a, ir_val b)
{
    if (ir_identical(a, b))
        return ir_bool(fn == IR_LESS_EQUAL || fn == IR_EQUAL);
    switch (fn) {
    case IR_LESS:
        return less(ir, a, b);
    case IR_LESS_EQUAL:
        return ir_not(less(ir, b, a));
    case IR_BELOW:
        return below(ir, a, b);
    default:
        return equal(ir, a, b);
    }
}

// Choices -----------------------------------------------------------------------------------------

// Two integers that are factor * a + rest and factor * b + rest. Choosing between a and b instead
// keeps in sight what the result is divisible by.
typedef struct choice {
    ir_val a, b;
    int64_t factor, rest;
} choice;

static choice cancel_choice(pum_ir *ir, ir_val a, ir_val b, bool may_wrap)
{
    ir_sum left = pum_sum_of(ir, a, 1), right = pum_sum_of(ir, b, 1);
    int64_t of_terms = pum_gcd(pum_sum_common_factor(&left), pum_sum_common_factor(&right));
    int64_t factor = pum_gcd(of_terms, left.constant - right.constant);
    if (of_terms == 0 || factor == 1 || !(may_wrap || (never_wraps(&left) && never_wraps(&right))))
        return (choice){a, b, 1, 0};
    pum_sum_cancel(&left, factor);
    int64_t rest = pum_sum_cancel(&right, factor);
    return (choice){pum_sum_value(&left), pum_sum_value(&right), factor, rest};
}

// Whether a <= b always holds, in the order that `fn` uses.
static bool never_above(ir_fn fn, ir_val a, ir_val b)
{
    ir_range left = ir_range_of(a), right = ir_range_of(b);
    if (fn != IR_MIN_UNSIGNED)
        return left.high <= right.low;
    return left.low >= 0 && (left.high <= right.low || left.high == 0 || right.high < 0);
}

ir_val pum_ir_extreme(pum_ir *ir, ir_fn fn, ir_val a, ir_val b)
{
    if (ir_identical(a, b) || never_above(fn, a, b))
        return fn == IR_MAX ? b : a;
    if (never_above(fn, b, a))
        return fn == IR_MAX ? a : b;
    if (fn == IR_MIN && is_natural(a) && is_natural(b))
        fn = IR_MIN_UNSIGNED;
    choice c = cancel_choice(ir, a, b, false);
    return pum_ir_affine(ir, pum_ir_intern_symmetric(ir, (int)fn, IR_INT, c.a, c.b), c.factor,
                         c.rest);
}

ir_val pum_ir_choose(pum_ir *ir, ir_val condition, ir_val yes, ir_val no)
{
    choice c = cancel_choice(ir, yes, no, true);
    ir_val chosen = IR_INTERN(ir, IR_SELECT, IR_INT, condition, c.a, c.b);
    return pum_ir_affine(ir, chosen, c.factor, c.rest);
}
