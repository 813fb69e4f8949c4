// The small language in which Reshape, Crop and Interp compute sizes: a list of expressions in call
// notation, such as "-1,/(0h,2),1c", where 1c is the number of channels of the second input.
//
// A value is a 32-bit integer or a float. Every function has a fixed number of arguments, so
// brackets and commas only separate. The limit on the length of a string bounds the recursion.
#include "import/ncnn/layer.h"

#include <math.h>
#include <string.h>

typedef struct value {
    double number;
    bool whole;
} value;

static int32_t to_int32(double x)
{
    return (int32_t)fmin(fmax(x, INT32_MIN), INT32_MAX);
}

// Functions ---------------------------------------------------------------------------------------

#define UNARY(name, formula)                                                                       \
    static double name(double x)                                                                   \
    {                                                                                              \
        return formula;                                                                            \
    }
#define BINARY(name, formula)                                                                      \
    static double name(double x, double y)                                                         \
    {                                                                                              \
        return formula;                                                                            \
    }

// clang-format off
UNARY(negative, -x)
UNARY(sign, (x > 0) - (x < 0))
UNARY(square, x * x)
UNARY(reciprocal, 1 / x)
UNARY(reciprocal_root, 1 / sqrt(x))
BINARY(sum, x + y)
BINARY(difference, x - y)
BINARY(product, x * y)
BINARY(quotient, x / y)
BINARY(floored_remainder, fmod(x, y) + (x * y < 0 ? y : 0))
BINARY(log_add_exp, log(exp(x) + exp(y)))
BINARY(bits_and, to_int32(x) & to_int32(y))
BINARY(bits_or, to_int32(x) | to_int32(y))
BINARY(bits_xor, to_int32(x) ^ to_int32(y))
BINARY(shift_left, ldexp(x, to_int32(y)))
BINARY(shift_right, floor(ldexp(x, to_int32(-y))))

typedef enum result_kind {
    FLOAT,
    WHOLE,
    ALIKE,    // Whole if the arguments are.
    FLOORED,  // The same, but a float is rounded down, while an integer is cut towards zero.
} result_kind;

static const struct function {
    const char *name;
    result_kind kind;
    double (*unary)(double);
    double (*binary)(double, double);
} functions[] = {
    {"+", ALIKE, NULL, sum},          {"-", ALIKE, NULL, difference},
    {"*", ALIKE, NULL, product},      {"/", FLOAT, NULL, quotient},
    {"//", FLOORED, NULL, quotient},  {"pow", FLOAT, NULL, pow},
    {"max", ALIKE, NULL, fmax},       {"min", ALIKE, NULL, fmin},
    {"fmod", FLOAT, NULL, fmod},      {"remainder", FLOAT, NULL, floored_remainder},
    {"atan2", FLOAT, NULL, atan2},    {"logaddexp", FLOAT, NULL, log_add_exp},
    {"and", WHOLE, NULL, bits_and},   {"or", WHOLE, NULL, bits_or},
    {"xor", WHOLE, NULL, bits_xor},   {"lshift", WHOLE, NULL, shift_left},
    {"rshift", WHOLE, NULL, shift_right},

    {"abs", ALIKE, fabs},     {"neg", ALIKE, negative}, {"sign", ALIKE, sign},
    {"trunc", WHOLE, trunc},  {"ceil", WHOLE, ceil},    {"floor", WHOLE, floor},
    {"round", WHOLE, round},  {"sqrt", FLOAT, sqrt},    {"square", ALIKE, square},
    {"exp", FLOAT, exp},      {"log", FLOAT, log},      {"log10", FLOAT, log10},
    {"sin", FLOAT, sin},      {"cos", FLOAT, cos},      {"tan", FLOAT, tan},
    {"asin", FLOAT, asin},    {"acos", FLOAT, acos},    {"atan", FLOAT, atan},
    {"sinh", FLOAT, sinh},    {"cosh", FLOAT, cosh},    {"tanh", FLOAT, tanh},
    {"asinh", FLOAT, asinh},  {"acosh", FLOAT, acosh},  {"atanh", FLOAT, atanh},
    {"erf", FLOAT, erf},      {"rsqrt", FLOAT, reciprocal_root},
    {"reciprocal", FLOAT, reciprocal},
};
// clang-format on

static value apply(const struct function *function, value x, value y)
{
    double exact =
        function->binary ? function->binary(x.number, y.number) : function->unary(x.number);
    if (function->kind == WHOLE || (function->kind != FLOAT && x.whole && y.whole))
        return (value){to_int32(exact), true};
    return (value){function->kind == FLOORED ? floorf((float)exact) : (float)exact, false};
}

// Reading -----------------------------------------------------------------------------------------

#define SEPARATORS "(), "

static value evaluate(ncnn_call *call, const char **text)
{
    const char *token = *text + strspn(*text, SEPARATORS);
    size_t length = strcspn(token, SEPARATORS);
    *text = token + length;

    if (length == 2 && token[0] >= '0' && token[0] <= '9' && strchr("whdcn", token[1])) {
        pum_shape shape = pum_build_shape(call->b, pum_ncnn_input(call, token[0] - '0'));
        return (value){(double)pum_ncnn_extent(&shape, token[1]), true};
    }
    for (const struct function *f = functions; f < functions + PUM_COUNT_OF(functions); f++) {
        if (strlen(f->name) == length && memcmp(f->name, token, length) == 0) {
            value x = evaluate(call, text);
            return apply(f, x, f->binary ? evaluate(call, text) : x);
        }
    }
    ncnn_number literal = {0};
    if (!pum_ncnn_parse_number(token, length, &literal))
        pum_build_fail(call->b, PUM_BAD_MODEL, "its expression has '%.*s' in place of a value",
                       (int)length, token);
    return (float)literal.i == literal.f ? (value){literal.i, true} : (value){literal.f, false};
}

int pum_ncnn_evaluate(ncnn_call *call, const char *text, int64_t results[NCNN_MAX_RESULTS])
{
    int count = 0;
    while (text && text[strspn(text, SEPARATORS)] && call->b->status == PUM_OK) {
        if (count == NCNN_MAX_RESULTS)
            pum_build_fail(call->b, PUM_BAD_MODEL, "its expression gives too many sizes");
        else
            results[count++] = to_int32(evaluate(call, &text).number);
    }
    return call->b->status == PUM_OK ? count : 0;
}
