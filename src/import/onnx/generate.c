// Ops that make a tensor from its positions, or from chance. Random tensors are constants: the seed
// and the node's name decide them, so every run and every device gives the same.
#include "import/onnx/spell.h"

#include "base/hash.h"

#include <math.h>
#include <string.h>

static void emit_constant_of_shape(onnx_call *call)
{
    onnx_ints dims;
    pum_shape shape;
    if (!pum_onnx_ints_operand(call, 0, NULL, &dims) || !pum_onnx_shape_of(call, dims, &shape))
        return;
    onnx_value value = pum_onnx_has_attribute(call, "value")
                           ? pum_onnx_tensor(call, "value")
                           : (onnx_value){pum_build_scalar(call->b, 0), ONNX_FLOAT};
    pum_id scalar = pum_build_reshape(call->b, pum_spell_widen(call->b, value.id), (pum_shape){0});
    pum_onnx_output(call, 0, pum_build_broadcast(call->b, scalar, shape), value.type);
}

static void emit_range(onnx_call *call)
{
    pum_builder *b = call->b;
    double start, limit, step;
    if (!pum_onnx_number(call, 0, 0, &start) || !pum_onnx_number(call, 1, 0, &limit) ||
        !pum_onnx_number(call, 2, 1, &step))
        return;
    double count = step != 0 ? ceil((limit - start) / step) : NAN;
    if (!pum_onnx_require(call, count < INT32_MAX, "%g to %g in steps of %g is too long a range",
                          start, limit, step))
        return;
    pum_id x = pum_spell_iota(b, (int64_t)fmax(count, 0), 0, 1);
    x = pum_build_cast(b, x, pum_onnx_working_dtype(call, pum_onnx_type(call, 0)));
    pum_onnx_result(call,
                    pum_spell_with(b, PUM_FN_ADD, pum_spell_with(b, PUM_FN_MUL, x, step), start));
}

// For the last two axes of the input, compares each column with its row plus `diagonal`.
static pum_id compare_with_diagonal(onnx_call *call, pum_function_id function, bool column_first,
                                    pum_id diagonal)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_onnx_shape(call, 0);
    if (shape.rank < 2)
        return pum_build_fail(b, PUM_BAD_INPUT, "shape %s is no matrix",
                              pum_shape_format(&shape).text);
    int64_t rows = shape.dims[shape.rank - 2], columns = shape.dims[shape.rank - 1];
    diagonal = pum_spell_clamp(b, diagonal, (double)-rows, (double)columns);
    pum_id row = pum_build_binary(b, PUM_FN_ADD, pum_spell_iota(b, rows, 0, 2), diagonal);
    pum_id column = pum_spell_iota(b, columns, 1, 2);
    return pum_build_binary(b, function, column_first ? column : row, column_first ? row : column);
}

static void emit_eye_like(onnx_call *call)
{
    onnx_type type = pum_onnx_type_attribute(call, "dtype", pum_onnx_type(call, 0));
    pum_id diagonal = pum_spell_scalar(call->b, PUM_INT32, (double)pum_onnx_int(call, "k", 0));
    pum_id ones = compare_with_diagonal(call, PUM_FN_EQUAL, true, diagonal);
    pum_onnx_output(call, 0, pum_onnx_convert(call, ones, type), type);
}

static void emit_trilu(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id diagonal = pum_onnx_has_input(call, 1)
                          ? pum_build_reshape(b, pum_onnx_input(call, 1), (pum_shape){0})
                          : pum_spell_scalar(b, PUM_INT32, 0);
    bool lower = !pum_onnx_int(call, "upper", 1);
    pum_id kept = compare_with_diagonal(call, PUM_FN_LESS_EQUAL, lower, diagonal);
    pum_onnx_result(call, pum_spell_where(b, kept, pum_onnx_input(call, 0), 0));
}

static void emit_one_hot(onnx_call *call)
{
    pum_builder *b = call->b;
    double depth;
    if (!pum_onnx_number(call, 1, 0, &depth) ||
        !pum_onnx_require(call, depth >= 1 && depth < INT32_MAX, "%g is no number of classes",
                          depth))
        return;
    int rank = pum_onnx_shape(call, 0).rank + 1;
    int axis = pum_onnx_axis(call, pum_onnx_int(call, "axis", -1), rank);
    pum_id indices = pum_build_cast(b, pum_onnx_input(call, 0), PUM_INT32);
    indices = pum_spell_unsqueeze(b, indices, axis);
    pum_id classes = pum_spell_iota(b, (int64_t)depth, axis, rank);
    pum_id from_end = pum_spell_with(b, PUM_FN_SUB, classes, trunc(depth));
    classes = pum_build_select(b, pum_spell_with(b, PUM_FN_LESS, indices, 0), from_end, classes);

    pum_id values = pum_build_reshape(b, pum_onnx_input(call, 2), PUM_SHAPE(2));
    pum_id off = pum_build_slice(b, values, 0, 0, 1, 1),
           on = pum_build_slice(b, values, 0, 1, 1, 1);
    pum_id hot = pum_build_binary(b, PUM_FN_EQUAL, indices, classes);
    pum_onnx_output(call, 0, pum_build_select(b, hot, on, off), pum_onnx_type(call, 2));
}

// Chance ------------------------------------------------------------------------------------------

enum { UNIFORM, NORMAL };

// From 0 to below 1, in steps that a float holds exactly.
static float next_uniform(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (float)((*state ^ *state >> 32) * 0x9E3779B97F4A7C15U >> 40) / (1 << 24);
}

// By the method of Box and Muller.
static float next_normal(uint64_t *state)
{
    float radius = sqrtf(-2 * logf(1 - next_uniform(state)));
    return radius * cosf(6.2831853F * next_uniform(state));
}

static pum_id draw(onnx_call *call, pum_shape shape)
{
    float seed = pum_onnx_float(call, "seed", 0);
    pum_hash hash = pum_hash_bytes((pum_hash){0}, &seed, sizeof seed);
    if (!pum_onnx_has_attribute(call, "seed"))
        hash = pum_hash_bytes(hash, call->b->name, strlen(call->b->name));
    pum_id id;
    float *values = pum_build_table(call->b, PUM_FLOAT32, shape, &id);
    for (int64_t i = 0, count = values ? pum_shape_count(&shape) : 0; i < count; i++)
        values[i] = call->variant == NORMAL ? next_normal(&hash.low) : next_uniform(&hash.low);
    return id;
}

static void output_random(onnx_call *call, pum_shape shape, onnx_type usual)
{
    bool normal = call->variant == NORMAL;
    float offset = pum_onnx_float(call, normal ? "mean" : "low", 0);
    float scale =
        normal ? pum_onnx_float(call, "scale", 1) : pum_onnx_float(call, "high", 1) - offset;
    pum_id x = pum_spell_with(call->b, PUM_FN_MUL, draw(call, shape), scale);
    x = pum_spell_with(call->b, PUM_FN_ADD, x, offset);
    onnx_type type = pum_onnx_type_attribute(call, "dtype", usual);
    pum_onnx_output(call, 0, pum_onnx_convert(call, x, type), type);
}

static void emit_random(onnx_call *call)
{
    pum_shape shape;
    if (pum_onnx_shape_of(call, pum_onnx_ints(call, "shape"), &shape))
        output_random(call, shape, ONNX_FLOAT);
}

static void emit_random_like(onnx_call *call)
{
    output_random(call, pum_onnx_shape(call, 0), pum_onnx_type(call, 0));
}

const onnx_op pum_onnx_generate_ops[] = {
    {"ConstantOfShape", emit_constant_of_shape, 1, .attributes = "value"},
    {"EyeLike", emit_eye_like, 1, .attributes = "dtype k"},
    {"OneHot", emit_one_hot, 3, .attributes = "axis"},
    {"Range", emit_range, 3},
    {"Trilu", emit_trilu, 1, .attributes = "upper"},

    {"RandomNormal", emit_random, 0, NORMAL, "dtype mean scale seed shape"},
    {"RandomNormalLike", emit_random_like, 1, NORMAL, "dtype mean scale seed"},
    {"RandomUniform", emit_random, 0, UNIFORM, "dtype low high seed shape"},
    {0},
};
