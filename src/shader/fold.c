// What each function gives for constants. Every function must fold, since WGSL would evaluate what
// is left at compile time, where an overflow is an error.
#include "base/half.h"
#include "base/numbers.h"
#include "shader/code.h"

#include <math.h>

static ir_val fold_integers(ir_fn fn, int64_t a, int64_t b)
{
    uint32_t unsigned_a = (uint32_t)a, unsigned_b = (uint32_t)b;
    switch (fn) {
    case IR_ADD:
        return ir_int(a + b);
    case IR_SUB:
        return ir_int(a - b);
    case IR_MUL:
        return ir_int(a * b);
    case IR_DIV:
        return ir_int(unsigned_a / unsigned_b);
    case IR_MOD:
        return ir_int(unsigned_a % unsigned_b);
    case IR_MIN:
        return ir_int(pum_min(a, b));
    case IR_MAX:
        return ir_int(pum_max(a, b));
    case IR_BELOW:
        return ir_bool(unsigned_a < unsigned_b);
    case IR_MIN_UNSIGNED:
        return ir_int(pum_min(unsigned_a, unsigned_b));
    case IR_BYTE:
        return ir_int((int8_t)(unsigned_a >> (b & 24)));
    case IR_DOT_BYTES:
        return pum_ir_spell_dot(ir_int(a), ir_int(b));
    case IR_MUL_HIGH:
        return ir_int(a * b >> 32);
    case IR_SHIFT_LEFT:
        return ir_int(unsigned_a << b);
    case IR_SHIFT_RIGHT:
        return ir_int(a >> b);
    case IR_AND:
        return ir_int(a & b);
    case IR_OR:
        return ir_int(a | b);
    case IR_NEG:
        return ir_int(-a);
    case IR_ABS:
        return ir_int(pum_max(a, -a));
    case IR_TO_FLOAT:
        return ir_float((double)a);
    case IR_AS_FLOAT:
        return (ir_val){.type = IR_FLOAT, .i = (int32_t)a};
    case IR_LOW_HALF:
        return ir_float(pum_half_to_float((uint16_t)unsigned_a));
    case IR_HIGH_HALF:
        return ir_float(pum_half_to_float((uint16_t)(unsigned_a >> 16)));
    default:
        return IR_NOTHING;
    }
}

static float reciprocal_root(float x)
{
    return (float)(1 / sqrt((double)x));
}

static float (*const float_functions[IR_FN_COUNT])(float) = {
    [IR_ABS] = fabsf,
    [IR_FLOOR] = floorf,
    [IR_CEIL] = ceilf,
    [IR_TRUNC] = truncf,
    [IR_ROUND_EVEN] = nearbyintf,
    [IR_SQRT] = sqrtf,
    [IR_RSQRT] = reciprocal_root,
    [IR_EXP] = expf,
    [IR_LOG] = logf,
};

static ir_val fold_floats(ir_fn fn, const ir_val *operands)
{
    float a = operands[0].f, b = operands[1].f;
    switch (fn) {
    case IR_ADD:
        return ir_float(a + b);
    case IR_SUB:
        return ir_float(a - b);
    case IR_MUL:
        return ir_float(a * b);
    case IR_DIV:
        return ir_float(a / b);
    case IR_MIN:
        return ir_float(fminf(a, b));
    case IR_MAX:
        return ir_float(fmaxf(a, b));
    case IR_NEG:
        return ir_float(-a);
    case IR_FMA:
        return ir_float(fmaf(a, b, operands[2].f));
    case IR_TO_INT:
        return ir_int((int64_t)fmin(fmax(a, INT32_MIN), INT32_MAX));
    case IR_AS_INT:
        return ir_int(operands[0].i);
    case IR_PACK_HALVES:
        return ir_int(pum_float_to_half(a) | (uint32_t)pum_float_to_half(b) << 16);
    default:
        return float_functions[fn] ? ir_float(float_functions[fn](a)) : IR_NOTHING;
    }
}

// Exact for both types.
static double number_of(ir_val constant)
{
    return constant.type == IR_FLOAT ? (double)constant.f : (double)constant.i;
}

ir_val pum_ir_fold(ir_fn fn, const ir_val *operands)
{
    double a = number_of(operands[0]), b = number_of(operands[1]);
    switch (fn) {
    case IR_LESS:
        return ir_bool(a < b);
    case IR_LESS_EQUAL:
        return ir_bool(a <= b);
    case IR_EQUAL:
        return ir_bool(a == b);
    case IR_NOT:
        return ir_bool(!operands[0].i);
    case IR_SELECT:
        return operands[operands[0].i ? 1 : 2];
    default:
        break;
    }
    if (operands[0].type == IR_FLOAT)
        return fold_floats(fn, operands);
    ir_val result = fold_integers(fn, operands[0].i, operands[1].i);
    return operands[0].type == IR_BOOL ? ir_bool(result.i) : result;
}
