// Element-wise ops, one at a time.
#include "writer.h"

#include <math.h>

// Functions that ONNX lacks -----------------------------------------------------------------------

static const char *with_sign(writer *w, const char *x, const char *size)
{
    return OP("Mul", OP("Sign", x), size);
}

static const char *write_trunc(writer *w, const node *n)
{
    const char *x = use(w, n->inputs[0]);
    return with_sign(w, x, OP("Floor", OP("Abs", x)));
}

// Adding a whole half would carry the float just below it up to 1.
static const char *write_round_away(writer *w, const node *n)
{
    const char *x = use(w, n->inputs[0]), *size = OP("Abs", x);
    return with_sign(w, x, OP("Floor", OP("Add", size, FLOAT(nextafterf(0.5F, 0)))));
}

static const char *write_rsqrt(writer *w, const node *n)
{
    return OP("Reciprocal", OP("Sqrt", use(w, n->inputs[0])));
}

// tanh(x / 2) * (exp(x) + 1), which does not cancel near zero.
static const char *write_expm1(writer *w, const node *n)
{
    const char *x = use(w, n->inputs[0]), *small = OP("Tanh", OP("Mul", x, FLOAT(0.5)));
    const char *power = OP("Exp", x);
    return OP("Mul", small, OP("Add", power, FLOAT(1)));
}

static const char *write_prelu(writer *w, const node *n)
{
    value x = n->inputs[0], slope = n->inputs[1];
    int rank = w->forms[n->output].rank;
    const char *input = use_at(w, x, rank);
    if (data_of(w->g, slope) && count_of(w->g, slope) == 1) {
        onnx_set_float(&w->onnx, "alpha", element(w->g, slope, 0));
        return OP("LeakyRelu", input);
    }
    if (count_of(w->g, x) != count_of(w->g, n->output))
        input = OP("Expand", input, onnx_list(&w->onnx, shape_of(w->g, n->output)));
    return OP("PRelu", input, use(w, slope));
}

static const char *write_fmod(writer *w, const node *n)
{
    const char *x = use(w, n->inputs[0]), *y = use(w, n->inputs[1]);
    onnx_set_int(&w->onnx, "fmod", 1);
    return OP("Mod", x, y);
}

// Whether x is a constant with no element outside the range, nor in the gap.
static bool is_known_within(const graph *g, value x, double low, double high, bool gap)
{
    for (int64_t i = 0, count = count_of(g, x); data_of(g, x) && i < count; i++) {
        double known = element(g, x, i);
        if (known < low || known > high || (gap && (known == 0 || known == -1)))
            return false;
    }
    return data_of(g, x) != NULL;
}

static const char *check_division(const graph *g, const node *n)
{
    return dtype_of(g, n->output) != PUM_INT32 ||
                   is_known_within(g, n->inputs[1], INT32_MIN, INT32_MAX, true)
               ? NULL
               : "ONNX Runtime fails on an integer division by zero or one that overflows";
}

// Bits --------------------------------------------------------------------------------------------

static const char *write_logic(writer *w, const node *n)
{
    const char *op = is_op(n, "and") ? "BitwiseAnd" : is_op(n, "or") ? "BitwiseOr" : "BitwiseXor";
    const char *x = use(w, n->inputs[0]), *y = use(w, n->inputs[1]);
    return OP(dtype_of(w->g, n->output) == PUM_BOOL ? op + strlen("Bitwise") : op, x, y);
}

// ONNX Runtime selects no bools.
static const char *write_select(writer *w, const node *n)
{
    bool bools = dtype_of(w->g, n->output) == PUM_BOOL;
    const char *inputs[3];
    for (int i = 0; i < 3; i++)
        inputs[i] =
            i > 0 && bools ? cast(w, use(w, n->inputs[i]), ONNX_UINT8) : use(w, n->inputs[i]);
    const char *y = onnx_node(&w->onnx, NULL, "Where", inputs, 3);
    return bools ? cast(w, y, ONNX_BOOL) : y;
}

static const char *shift_right(writer *w, const char *x, const char *count)
{
    onnx_set_text(&w->onnx, "direction", "RIGHT");
    return OP("BitShift", x, count);
}

// With the word in the lower half of 64 bits, a count of up to 32 either way is safe.
static const char *write_shift(writer *w, const node *n)
{
    const char *x = cast(w, cast(w, use(w, n->inputs[0]), ONNX_UINT32), ONNX_UINT64);
    const char *count = use(w, n->inputs[1]);
    const char *left = cast(w, clip(w, count, ONNX_INT32, 0, 32), ONNX_UINT64);
    const char *right = cast(w, OP("Neg", clip(w, count, ONNX_INT32, -32, 0)), ONNX_UINT64);
    x = shift_right(w, x, right);
    onnx_set_text(&w->onnx, "direction", "LEFT");
    return cast(w, OP("BitShift", x, left), ONNX_INT32);
}

#define RESCALE_OFFSET_BITS 62  // No product of two words is below -2^62.

static const char *check_rescale(const graph *g, const node *n)
{
    return is_known_within(g, n->inputs[2], 2, RESCALE_OFFSET_BITS, false)
               ? NULL
               : "its count is no constant from 2 to 62";
}

// ONNX shifts only unsigned numbers, so the product is moved up by a power of two and back.
static const char *write_rescale(writer *w, const node *n)
{
    value count = n->inputs[2];
    shape dims = shape_of(w->g, count);
    int64_t size = shape_count(dims);
    enum { UP_IF_POSITIVE, UP_IF_NEGATIVE, BITS, DOWN, TABLES };
    int64_t *tables = NEW(w->memory, int64_t, TABLES * size);
    if (!tables)
        return "";
    bool twice = false;
    for (int64_t i = 0; i < size; i++) {
        int bits = (int)element(w->g, count, i);
        int64_t up = ((int64_t)1 << RESCALE_OFFSET_BITS) + ((int64_t)1 << (bits - 1));
        int64_t nudge = is_op(n, "rescale_twice") && bits > 31 ? 1 << 30 : 0;
        twice |= nudge != 0;
        tables[UP_IF_POSITIVE * size + i] = up + nudge;
        tables[UP_IF_NEGATIVE * size + i] = up - nudge;
        tables[BITS * size + i] = bits;
        tables[DOWN * size + i] = (int64_t)1 << (RESCALE_OFFSET_BITS - bits);
    }
    const char *table[TABLES];
    for (int t = 0; t < TABLES; t++)
        table[t] =
            onnx_constant(&w->onnx, t == BITS ? ONNX_UINT64 : ONNX_INT64, dims, tables + t * size);

    const char *x = use(w, n->inputs[0]), *up = table[UP_IF_POSITIVE];
    if (twice)
        up = OP("Where", OP("Less", x, onnx_scalar(&w->onnx, ONNX_INT32, 0)), table[UP_IF_NEGATIVE],
                up);
    const char *multiplier = cast(w, use(w, n->inputs[1]), ONNX_INT64);
    x = OP("Add", OP("Mul", cast(w, x, ONNX_INT64), multiplier), up);
    x = cast(w, shift_right(w, cast(w, x, ONNX_UINT64), table[BITS]), ONNX_INT64);
    return cast(w, OP("Sub", x, table[DOWN]), ONNX_INT32);
}

// Casts -------------------------------------------------------------------------------------------

// ONNX leaves open what becomes of a number that does not fit.
static const char *write_cast(writer *w, const node *n)
{
    static const struct {
        double low, high;
    } ranges[] = {[PUM_INT32] = {INT32_MIN, INT32_MAX},
                  [PUM_INT8] = {INT8_MIN, INT8_MAX},
                  [PUM_UINT8] = {0, UINT8_MAX}};
    pum_dtype from = dtype_of(w->g, n->inputs[0]), to = dtype_of(w->g, n->output);
    const char *x = use(w, n->inputs[0]);
    if (from == PUM_BOOL || ranges[to].high == 0)
        return cast(w, x, onnx_type_of(to));
    onnx_type wide = ONNX_INT32;
    if (from == PUM_FLOAT32 || from == PUM_FLOAT16) {
        wide = to == PUM_INT32 ? ONNX_DOUBLE : ONNX_FLOAT;
        x = cast(w, x, wide);
        const char *is_nan = OP("IsNaN", x);
        x = OP("Where", is_nan, onnx_scalar(&w->onnx, wide, 0), x);
    } else if (from != PUM_INT32) {
        x = cast(w, x, wide);
    }
    return cast(w, clip(w, x, wide, ranges[to].low, ranges[to].high), onnx_type_of(to));
}

const op_entry elementwise_ops[] = {
    {"neg", NULL, "Neg", .keeps_axes = true},
    {"abs", NULL, "Abs", .keeps_axes = true},
    {"sign", NULL, "Sign", .keeps_axes = true},
    {"floor", NULL, "Floor", .keeps_axes = true},
    {"ceil", NULL, "Ceil", .keeps_axes = true},
    {"round_even", NULL, "Round", .keeps_axes = true},
    {"sqrt", NULL, "Sqrt", .keeps_axes = true},
    {"exp", NULL, "Exp", .keeps_axes = true},
    {"log", NULL, "Log", .keeps_axes = true},
    {"sin", NULL, "Sin", .keeps_axes = true},
    {"cos", NULL, "Cos", .keeps_axes = true},
    {"tan", NULL, "Tan", .keeps_axes = true},
    {"asin", NULL, "Asin", .keeps_axes = true},
    {"acos", NULL, "Acos", .keeps_axes = true},
    {"atan", NULL, "Atan", .keeps_axes = true},
    {"sinh", NULL, "Sinh", .keeps_axes = true},
    {"cosh", NULL, "Cosh", .keeps_axes = true},
    {"tanh", NULL, "Tanh", .keeps_axes = true},
    {"asinh", NULL, "Asinh", .keeps_axes = true},
    {"acosh", NULL, "Acosh", .keeps_axes = true},
    {"atanh", NULL, "Atanh", .keeps_axes = true},
    {"erf", NULL, "Erf", .keeps_axes = true},
    {"sigmoid", NULL, "Sigmoid", .keeps_axes = true},
    {"softplus", NULL, "Softplus", .keeps_axes = true},
    {"add", NULL, "Add", .keeps_axes = true},
    {"sub", NULL, "Sub", .keeps_axes = true},
    {"mul", NULL, "Mul", .keeps_axes = true},
    {"min", NULL, "Min", .keeps_axes = true},
    {"max", NULL, "Max", .keeps_axes = true},
    {"pow", NULL, "Pow", .keeps_axes = true},
    {"less", NULL, "Less", .keeps_axes = true},
    {"less_equal", NULL, "LessOrEqual", .keeps_axes = true},
    {"equal", NULL, "Equal", .keeps_axes = true},
    {"div", NULL, "Div", check_division, .keeps_axes = true},
    {"trunc", write_trunc, .keeps_axes = true},
    {"round_away", write_round_away, .keeps_axes = true},
    {"rsqrt", write_rsqrt, .keeps_axes = true},
    {"expm1", write_expm1, .keeps_axes = true},
    {"prelu", write_prelu, .keeps_axes = true},
    {"fmod", write_fmod, NULL, check_division, .keeps_axes = true},
    {"and", write_logic, .keeps_axes = true},
    {"or", write_logic, .keeps_axes = true},
    {"xor", write_logic, .keeps_axes = true},
    {"select", write_select, .keeps_axes = true},
    {"shift", write_shift, .keeps_axes = true},
    {"rescale", write_rescale, NULL, check_rescale, .keeps_axes = true},
    {"rescale_twice", write_rescale, NULL, check_rescale, .keeps_axes = true},
    {"cast", write_cast, .keeps_axes = true},
    {0},
};
