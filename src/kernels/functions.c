// Built-in functions of shading languages are coarse, differ between drivers, and are undefined on
// part of their domain: tanh overflows to NaN, pow refuses negative bases. So only exp and log
// are taken from the device. Where a closed form cancels, a short Taylor series takes over.

#include "kernels/functions.h"

#include "base/numbers.h"

#include <math.h>

#define PI 3.14159265358979323846

static ir_val series(ir_val x, const double *coefficients, size_t count)
{
    ir_val sum = ir_float(coefficients[count - 1]);
    for (size_t i = count - 1; i-- > 0;)
        sum = ir_fma(sum, x, coefficients[i]);
    return sum;
}

// The polynomial in `x` with these coefficients, the constant first.
#define SERIES(x, ...)                                                                             \
    series(x, (const double[]){__VA_ARGS__}, PUM_COUNT_OF(((const double[]){__VA_ARGS__})))

static ir_val zero_like(ir_val x)
{
    return x.type == IR_FLOAT ? ir_float(0) : ir_int(0);
}

static ir_val is_negative(ir_val x)
{
    return ir_less(x, zero_like(x));
}

static ir_val negate_if(ir_val condition, ir_val x)
{
    return ir_select(condition, ir_neg(x), x);
}

static ir_val sign(ir_val x)
{
    ir_val one = x.type == IR_FLOAT ? ir_float(1) : ir_int(1);
    return ir_select(ir_less(zero_like(x), x), one, ir_select(is_negative(x), ir_neg(one), x));
}

static ir_val round_away(ir_val x)
{
    // Adding a full half would carry the float just below one half up to 1.
    return ir_trunc(ir_add(x, negate_if(is_negative(x), ir_float(0.49999997))));
}

static ir_val exp_minus_one(ir_val x)
{
    ir_val near = ir_mul(x, SERIES(x, 1, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720.));
    return ir_select(ir_less(ir_abs(x), 0.25), near, ir_sub(ir_exp(x), 1.0));
}

static ir_val log_one_plus(ir_val x)
{
    ir_val s = ir_div(x, ir_add(x, 2.0));
    ir_val near = ir_mul(s, SERIES(ir_mul(s, s), 2, 2 / 3., 2 / 5., 2 / 7.));
    return ir_select(ir_less(ir_abs(x), 0.25), near, ir_log(ir_add(x, 1.0)));
}

// sin(x + phase * pi). Devices promise their own only to 5e-4, and some do little better.
static ir_val shifted_sine(ir_val x, double phase)
{
    const double coarse = 3.140625;  // The first part of pi, which multiplies exactly.
    ir_val whole = ir_round_even(ir_fma(x, 1 / PI, phase)), turns = ir_sub(whole, phase);
    ir_val r = ir_fma(turns, coarse - PI, ir_fma(turns, -coarse, x));
    r = ir_select(ir_less(2.0, ir_abs(r)), 0.0, r);  // Of an x too large to have a phase.
    ir_val sum =
        SERIES(ir_mul(r, r), 1, -1 / 6., 1 / 120., -1 / 5040., 1 / 362880., -1 / 39916800.);
    ir_val half = ir_mul(whole, 0.5);
    return negate_if(ir_less(ir_floor(half), half), ir_mul(r, sum));
}

static ir_val sine(ir_val x)
{
    return shifted_sine(x, 0);
}

static ir_val cosine(ir_val x)
{
    return shifted_sine(x, 0.5);
}

static ir_val tangent(ir_val x)
{
    return ir_div(sine(x), cosine(x));
}

static ir_val angle_of(ir_val y, ir_val x)
{
    ir_val high = ir_max(ir_abs(x), ir_abs(y)), low = ir_min(ir_abs(x), ir_abs(y));
    ir_val ratio = ir_select(ir_equal(high, 0.0), 0.0, ir_div(low, high));
    ir_val past_eighth = ir_less(0.41421356, ratio);
    ir_val t = ir_select(past_eighth, ir_div(ir_sub(ratio, 1.0), ir_add(ratio, 1.0)), ratio);
    ir_val sum = SERIES(ir_mul(t, t), 1, -1 / 3., 1 / 5., -1 / 7., 1 / 9., -1 / 11., 1 / 13.);
    ir_val angle = ir_fma(t, sum, ir_select(past_eighth, PI / 4, 0.0));
    angle = ir_select(ir_less(ir_abs(x), ir_abs(y)), ir_sub(PI / 2, angle), angle);
    angle = ir_select(is_negative(ir_as_int(x)), ir_sub(PI, angle), angle);
    return negate_if(is_negative(ir_as_int(y)), angle);
}

// sqrt(1 - x^2), and NaN beyond 1.
static ir_val other_leg(ir_val x)
{
    return ir_sqrt(ir_mul(ir_sub(1.0, x), ir_add(1.0, x)));
}

static ir_val within_one(ir_val x, ir_val result)
{
    return ir_select(ir_less_equal(ir_abs(x), 1.0), result, NAN);
}

static ir_val arc_sine(ir_val x)
{
    return within_one(x, angle_of(x, other_leg(x)));
}

static ir_val arc_cosine(ir_val x)
{
    return within_one(x, angle_of(other_leg(x), x));
}

static ir_val arc_tangent(ir_val x)
{
    return angle_of(x, ir_float(1));
}

static ir_val hyperbolic_sine(ir_val x)
{
    return ir_mul(ir_sub(exp_minus_one(x), exp_minus_one(ir_neg(x))), 0.5);
}

static ir_val hyperbolic_cosine(ir_val x)
{
    return ir_mul(ir_add(ir_exp(x), ir_exp(ir_neg(x))), 0.5);
}

ir_val pum_tanh(ir_val x)
{
    ir_val grown = exp_minus_one(ir_mul(ir_select(ir_less(15.0, x), 15.0, x), 2.0));
    return ir_div(grown, ir_add(grown, 2.0));
}

static ir_val area_sine(ir_val x)
{
    ir_val size = ir_abs(x), square = ir_mul(x, x);
    ir_val excess = ir_div(square, ir_add(ir_sqrt(ir_add(square, 1.0)), 1.0));
    ir_val huge = ir_add(ir_log(size), log(2));
    return negate_if(is_negative(x),
                     ir_select(ir_less(1e9, size), huge, log_one_plus(ir_add(size, excess))));
}

static ir_val area_cosine(ir_val x)
{
    return ir_log(ir_fma(ir_sqrt(ir_sub(x, 1.0)), ir_sqrt(ir_add(x, 1.0)), x));
}

static ir_val area_tangent(ir_val x)
{
    return ir_mul(ir_sub(log_one_plus(x), log_one_plus(ir_neg(x))), 0.5);
}

// Formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7.
static ir_val error_function(ir_val x)
{
    ir_val size = ir_abs(x), square = ir_mul(x, x);
    ir_val t = ir_div(1.0, ir_fma(size, 0.3275911, 1.0));
    ir_val tail = SERIES(t, 0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429);
    ir_val far = ir_fma(ir_neg(tail), ir_exp(ir_neg(square)), 1.0);
    ir_val near = ir_mul(ir_mul(x, 2 / sqrt(PI)), SERIES(square, 1, -1 / 3., 1 / 10.));
    return ir_select(ir_less(size, 0.125), near, negate_if(is_negative(x), far));
}

ir_val pum_sigmoid(ir_val x)
{
    return ir_div(1.0, ir_add(ir_exp(ir_neg(x)), 1.0));
}

static ir_val softplus(ir_val x)
{
    return ir_add(ir_max(x, 0.0), log_one_plus(ir_exp(ir_neg(ir_abs(x)))));
}

static ir_val same_bits(ir_val x)
{
    return x.type == IR_FLOAT ? ir_as_int(x) : ir_as_float(x);
}

// The IR divides only natural numbers, among which -INT32_MIN is not. So the magnitude of a
// negative dividend is taken one short, and that of the divisor INT32_MIN not at all.
static ir_val quotient_of(ir_val x, ir_val y)
{
    if (x.type == IR_FLOAT)
        return ir_div(x, y);
    ir_val size = ir_max(x, ir_sub(-1, x)), step = ir_max(ir_abs(y), 1);
    ir_val one_more = ir_and(is_negative(x), ir_equal(ir_mod(size, step), ir_sub(step, 1)));
    ir_val whole = ir_add(ir_div(size, step), ir_select(one_more, 1, 0));
    whole = negate_if(is_negative(x), negate_if(is_negative(y), whole));
    whole = ir_select(ir_equal(y, INT32_MIN), ir_select(ir_equal(x, y), 1, 0), whole);
    return ir_select(ir_equal(y, 0), 0, whole);
}

static ir_val remainder_of(ir_val x, ir_val y)
{
    if (x.type == IR_INT)
        return ir_sub(x, ir_mul(quotient_of(x, y), y));

    // The device's quotient may be off by one where it should be whole.
    ir_val size = ir_abs(x), step = ir_abs(y);
    ir_val rest = ir_fma(ir_neg(ir_trunc(ir_div(size, step))), step, size);
    rest = ir_select(is_negative(rest), ir_add(rest, step), rest);
    rest = ir_select(ir_less_equal(step, rest), ir_sub(rest, step), rest);
    return negate_if(is_negative(x), rest);
}

static ir_val whole_power(ir_val x, int exponent)
{
    ir_val result = ir_float(1);
    for (int rest = exponent < 0 ? -exponent : exponent; rest > 0; rest /= 2) {
        result = rest % 2 ? ir_mul(result, x) : result;
        x = ir_mul(x, x);
    }
    return exponent < 0 ? ir_div(1.0, result) : result;
}

static ir_val power(ir_val x, ir_val y)
{
    if (ir_is_constant(y) && fabsf(y.f) <= 16 && y.f == truncf(y.f))
        return whole_power(x, (int)y.f);
    if (ir_is_constant(y) && y.f == 0.5F)
        return ir_sqrt(x);

    ir_val half = ir_mul(y, 0.5);
    ir_val size = ir_exp(ir_mul(y, ir_log(ir_abs(x))));
    ir_val of_negative =
        ir_select(ir_equal(ir_trunc(y), y), negate_if(ir_less(ir_floor(half), half), size), NAN);
    ir_val of_zero = ir_select(is_negative(y), INFINITY, 0.0);
    ir_val result =
        ir_select(ir_equal(x, 0.0), of_zero, ir_select(is_negative(x), of_negative, size));
    return ir_select(ir_equal(y, 0.0), 1.0, result);
}

static ir_val prelu(ir_val x, ir_val slope)
{
    return ir_select(is_negative(x), ir_mul(x, slope), x);
}

static ir_val exclusive_or(ir_val x, ir_val y)
{
    return x.type == IR_BOOL ? ir_select(y, ir_not(x), x) : ir_sub(ir_or(x, y), ir_and(x, y));
}

static ir_val shift(ir_val x, ir_val count)
{
    ir_val left = ir_shift_left(x, ir_clamp(count, 0, 31));
    ir_val halved = ir_and(ir_shift_right(x, 1), INT32_MAX);
    ir_val right = ir_shift_right(halved, ir_clamp(ir_sub(-1, count), 0, 31));
    return ir_select(is_negative(count), right, ir_select(ir_less(count, 32), left, 0));
}

// The product is kept in two words. No count is below `least`: from 33 on, which is any scale below
// a quarter, the lower word hardly matters.
static ir_val rescale(const ir_val *operands, bool twice, int least)
{
    ir_val x = operands[0], count = ir_and(operands[2], 63);
    ir_val low = ir_mul(x, operands[1]), high = ir_mul_high(x, operands[1]);
    if (twice) {
        ir_val nudge = ir_or(ir_shift_right(x, 31), 1);
        nudge = least > 31 ? nudge : ir_select(ir_less(31, count), nudge, 0);
        ir_val top = ir_add(ir_and(ir_shift_right(low, 30), 3), nudge);
        high = ir_add(high, ir_shift_right(top, 2));
        low = ir_mad(nudge, 1 << 30, low);
    }
    ir_val half = ir_and(ir_sub(operands[2], 1), 31);  // The bit that decides, within its word.
    ir_val from_high = ir_shift_right(ir_add(ir_shift_right(high, half), 1), 1);
    if (least > 32)
        return from_high;
    ir_val kept = ir_shift_right(ir_and(ir_shift_right(low, 1), INT32_MAX), half);
    ir_val from_both = ir_add(ir_or(ir_shift_left(high, ir_sub(31, half)), kept),
                              ir_and(ir_shift_right(low, half), 1));
    from_both = least > 0 ? from_both : ir_select(ir_equal(count, 0), low, from_both);
    return ir_select(ir_less(32, count), from_high, from_both);
}

static int least_count(const pum_value *counts)
{
    int least = counts->kind == PUM_VALUE_CONSTANT ? 63 : 0;
    for (int64_t i = 0; least > 0 && i < pum_shape_count(&counts->shape); i++)
        least = (int)pum_min(least, ((const int32_t *)counts->data)[i] & 63);
    return least;
}

// A function is one of the IR's own, unless it has code here.
static const struct {
    ir_fn own;
    ir_val (*unary)(ir_val x);
    ir_val (*binary)(ir_val x, ir_val y);
} functions[PUM_FN_COUNT] = {
    [PUM_FN_NEG] = {IR_NEG},
    [PUM_FN_ABS] = {IR_ABS},
    [PUM_FN_SIGN] = {.unary = sign},
    [PUM_FN_FLOOR] = {IR_FLOOR},
    [PUM_FN_CEIL] = {IR_CEIL},
    [PUM_FN_TRUNC] = {IR_TRUNC},
    [PUM_FN_ROUND_EVEN] = {IR_ROUND_EVEN},
    [PUM_FN_ROUND_AWAY] = {.unary = round_away},
    [PUM_FN_SQRT] = {IR_SQRT},
    [PUM_FN_RSQRT] = {IR_RSQRT},
    [PUM_FN_EXP] = {IR_EXP},
    [PUM_FN_EXPM1] = {.unary = exp_minus_one},
    [PUM_FN_LOG] = {IR_LOG},
    [PUM_FN_LOG1P] = {.unary = log_one_plus},
    [PUM_FN_SIN] = {.unary = sine},
    [PUM_FN_COS] = {.unary = cosine},
    [PUM_FN_TAN] = {.unary = tangent},
    [PUM_FN_ASIN] = {.unary = arc_sine},
    [PUM_FN_ACOS] = {.unary = arc_cosine},
    [PUM_FN_ATAN] = {.unary = arc_tangent},
    [PUM_FN_SINH] = {.unary = hyperbolic_sine},
    [PUM_FN_COSH] = {.unary = hyperbolic_cosine},
    [PUM_FN_TANH] = {.unary = pum_tanh},
    [PUM_FN_ASINH] = {.unary = area_sine},
    [PUM_FN_ACOSH] = {.unary = area_cosine},
    [PUM_FN_ATANH] = {.unary = area_tangent},
    [PUM_FN_ERF] = {.unary = error_function},
    [PUM_FN_SIGMOID] = {.unary = pum_sigmoid},
    [PUM_FN_SOFTPLUS] = {.unary = softplus},
    [PUM_FN_BITCAST] = {.unary = same_bits},
    [PUM_FN_ADD] = {IR_ADD},
    [PUM_FN_SUB] = {IR_SUB},
    [PUM_FN_MUL] = {IR_MUL},
    [PUM_FN_MIN] = {IR_MIN},
    [PUM_FN_MAX] = {IR_MAX},
    [PUM_FN_DIV] = {.binary = quotient_of},
    [PUM_FN_FMOD] = {.binary = remainder_of},
    [PUM_FN_POW] = {.binary = power},
    [PUM_FN_ATAN2] = {.binary = angle_of},
    [PUM_FN_PRELU] = {.binary = prelu},
    [PUM_FN_AND] = {IR_AND},
    [PUM_FN_OR] = {IR_OR},
    [PUM_FN_XOR] = {.binary = exclusive_or},
    [PUM_FN_SHIFT] = {.binary = shift},
    [PUM_FN_LESS] = {IR_LESS},
    [PUM_FN_LESS_EQUAL] = {IR_LESS_EQUAL},
    [PUM_FN_EQUAL] = {IR_EQUAL},
    [PUM_FN_SELECT] = {IR_SELECT},
};

ir_val pum_truncate(ir_val x, int64_t low, int64_t high)
{
    const double half_range = 2147483648.0, below_half = 2147483520.0;
    ir_val whole =
        ir_to_int(ir_clamp(x, (double)low, high < INT32_MAX ? (double)high : below_half));
    if (high > INT32_MAX) {
        ir_val rest = ir_to_int(ir_clamp(ir_sub(x, half_range), 0.0, below_half));
        whole = ir_select(ir_less_equal(half_range, x), ir_or(rest, INT32_MIN), whole);
    }
    return ir_select(ir_less_equal((double)high + 1, x), high, whole);
}

// By hand, since Mesa takes a conversion to fp16 and back for one that does nothing.
static ir_val round_to_half(ir_val x)
{
    ir_val bits = ir_as_int(x), odd = ir_and(ir_shift_right(bits, 13), 1);
    ir_val normal = ir_as_float(ir_and(ir_add(ir_add(bits, odd), 0xFFF), ~0x1FFF));
    ir_val subnormal = ir_mul(ir_round_even(ir_mul(x, 0x1p24)), 0x1p-24);
    ir_val finite = ir_select(ir_less(ir_abs(x), 0x1p-14), subnormal, normal);
    return ir_select(ir_less(ir_abs(x), 65520.0), finite, ir_mul(x, INFINITY));
}

ir_val pum_convert(ir_val x, pum_dtype dtype)
{
    if (x.type == IR_BOOL)
        x = ir_select(x, 1, 0);
    if (dtype == PUM_BOOL)
        return ir_not(ir_equal(x, zero_like(x)));
    if (dtype == PUM_FLOAT32 || dtype == PUM_FLOAT16) {
        x = x.type == IR_INT ? ir_to_float(x) : x;
        return dtype == PUM_FLOAT16 ? round_to_half(x) : x;
    }
    x = x.type == IR_FLOAT ? pum_truncate(x, INT32_MIN, INT32_MAX) : x;
    if (dtype == PUM_UINT8)
        return ir_clamp(x, 0, UINT8_MAX);
    return dtype == PUM_INT8 ? ir_clamp(x, INT8_MIN, INT8_MAX) : x;
}

ir_val pum_apply(const pum_graph *graph, const pum_node *node, const ir_val *operands)
{
    if (node->op == PUM_OP_CAST)
        return pum_convert(operands[0], node->attrs.dtype);
    if (node->op != PUM_OP_ELEMENTWISE)
        return operands[0];

    pum_function_id id = node->attrs.function;
    if (id == PUM_FN_RESCALE || id == PUM_FN_RESCALE_TWICE)
        return rescale(operands, id == PUM_FN_RESCALE_TWICE,
                       least_count(pum_node_input(graph, node, 2)));
    if (node->input_count == 1)
        return functions[id].unary ? functions[id].unary(operands[0])
                                   : pum_ir_unary(functions[id].own, operands[0]);
    if (node->input_count == 2)
        return functions[id].binary ? functions[id].binary(operands[0], operands[1])
                                    : pum_ir_binary(functions[id].own, operands[0], operands[1]);
    return pum_ir_ternary(functions[id].own, operands[0], operands[1], operands[2]);
}
