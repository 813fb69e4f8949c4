// Arithmetic whose operation is a parameter: on elements, on pairs of them, and along axes.
#include "import/ncnn/layer.h"

// An operation is a primitive function, or one of these formulas.
enum {
    SQUARE = PUM_FN_COUNT,
    RECIPROCAL,
    LOG10,
    IDENTITY,
    LOG_ADD_EXP,
    FLOOR_DIVIDE,
    REMAINDER,
};

static pum_id unary(pum_builder *b, int operation, pum_id x)
{
    switch (operation) {
    case SQUARE:
        return power(b, x, 2);
    case RECIPROCAL:
        return divide(b, pum_build_scalar(b, 1), x);
    case LOG10:
        return affine(b, pum_build_unary(b, PUM_FN_LOG, x), 0.4342944819f, 0);
    case IDENTITY:
        return x;
    default:
        return pum_build_unary(b, (pum_function_id)operation, x);
    }
}

static pum_id binary(pum_builder *b, int operation, pum_id x, pum_id y)
{
    switch (operation) {
    case LOG_ADD_EXP: {
        pum_id high = pum_build_binary(b, PUM_FN_MAX, x, y);
        pum_id gap = subtract(b, pum_build_binary(b, PUM_FN_MIN, x, y), high);
        return add(b, high, pum_build_unary(b, PUM_FN_SOFTPLUS, gap));
    }
    case FLOOR_DIVIDE:
        return pum_build_unary(b, PUM_FN_FLOOR, divide(b, x, y));
    case REMAINDER:  // IEEE's, not Python's: the quotient is rounded to the nearest.
        return subtract(b, x,
                        multiply(b, y, pum_build_unary(b, PUM_FN_ROUND_EVEN, divide(b, x, y))));
    default:
        return pum_build_binary(b, (pum_function_id)operation, x, y);
    }
}

// UnaryOp -----------------------------------------------------------------------------------------

static const int unary_operations[] = {
    PUM_FN_ABS,        PUM_FN_NEG,   PUM_FN_FLOOR, PUM_FN_CEIL,  SQUARE,      PUM_FN_SQRT,
    PUM_FN_RSQRT,      PUM_FN_EXP,   PUM_FN_LOG,   PUM_FN_SIN,   PUM_FN_COS,  PUM_FN_TAN,
    PUM_FN_ASIN,       PUM_FN_ACOS,  PUM_FN_ATAN,  RECIPROCAL,   PUM_FN_TANH, LOG10,
    PUM_FN_ROUND_EVEN, PUM_FN_TRUNC, PUM_FN_SIGN,  PUM_FN_EXPM1, PUM_FN_SINH, PUM_FN_ASINH,
    PUM_FN_COSH,       PUM_FN_ACOSH, PUM_FN_ATANH, PUM_FN_LOG1P,
};

static void load_unary(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 0, 0, 0, PUM_COUNT_OF(unary_operations) - 1);
}

static pum_id emit_unary(ncnn_call *call)
{
    return unary(call->b, unary_operations[param_int(call->layer, 0, 0)], call->x);
}

// BinaryOp ----------------------------------------------------------------------------------------

static const struct binary_operation {
    int operation;
    bool swapped;
} binary_operations[] = {
    {PUM_FN_ADD},         {PUM_FN_SUB},        {PUM_FN_MUL},      {PUM_FN_DIV},
    {PUM_FN_MAX},         {PUM_FN_MIN},        {PUM_FN_POW},      {PUM_FN_SUB, true},
    {PUM_FN_DIV, true},   {PUM_FN_POW, true},  {PUM_FN_ATAN2},    {PUM_FN_ATAN2, true},
    {PUM_FN_FMOD},        {PUM_FN_FMOD, true}, {LOG_ADD_EXP},     {FLOOR_DIVIDE},
    {FLOOR_DIVIDE, true}, {REMAINDER},         {REMAINDER, true},
};

static void load_binary(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 0, 0, 0, PUM_COUNT_OF(binary_operations) - 1);
}

// Unlike in NumPy, the lower rank lines up with the outer axes of the higher. Only a vector that
// does not fit there goes to the innermost axis.
static pum_id align(pum_builder *b, pum_id x, const pum_shape *other)
{
    pum_shape shape = pum_build_shape(b, x);
    if (shape.rank == 1 && shape.dims[0] != other->dims[0])
        return x;
    while (shape.rank < other->rank)
        shape.dims[shape.rank++] = 1;
    return pum_build_reshape(b, x, shape);
}

static pum_id emit_binary(ncnn_call *call)
{
    pum_builder *b = call->b;
    struct binary_operation op = binary_operations[param_int(call->layer, 0, 0)];
    pum_id x = call->x, y;
    if (param_flag(call->layer, 1)) {
        float scalar = param_float(call->layer, 2, 0);
        if (op.operation == PUM_FN_POW && !op.swapped)
            return power(b, x, scalar);
        y = pum_build_scalar(b, scalar);
    } else {
        y = pum_ncnn_input(call, 1);
        pum_shape other = pum_build_shape(b, y);
        x = align(b, x, &other);
        y = align(b, y, &call->shape);
    }
    return op.swapped ? binary(b, op.operation, y, x) : binary(b, op.operation, x, y);
}

// Eltwise -----------------------------------------------------------------------------------------

static const pum_function_id eltwise_functions[] = {PUM_FN_MUL, PUM_FN_ADD, PUM_FN_MAX};

static void load_eltwise(ncnn_loader *loader, const ncnn_layer *layer)
{
    int64_t operation = pum_ncnn_option(loader, 0, 0, 0, PUM_COUNT_OF(eltwise_functions) - 1);
    int coefficients = param_list(layer, 1).count;
    if (eltwise_functions[operation] == PUM_FN_ADD && coefficients > 0 &&
        coefficients < layer->input_count)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "it has %d coefficients for %d inputs", coefficients,
                        layer->input_count);
}

static pum_id emit_eltwise(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_function_id function = eltwise_functions[param_int(call->layer, 0, 0)];
    ncnn_param coefficients = param_list(call->layer, 1);
    pum_id result = call->x;
    for (int i = 0; i < call->layer->input_count; i++) {
        pum_shape shape = pum_build_shape(b, call->inputs[i]);
        if (pum_shape_count(&shape) != pum_shape_count(&call->shape))
            return pum_build_fail(b, PUM_BAD_INPUT, "its inputs differ: %s and %s",
                                  pum_shape_format(&call->shape).text,
                                  pum_shape_format(&shape).text);
        pum_id term = pum_build_reshape(b, call->inputs[i], call->shape);
        if (function == PUM_FN_ADD && coefficients.count > 0)
            term = affine(b, term, coefficients.items[i].f, 0);
        result = i == 0 ? term : pum_build_binary(b, function, result, term);
    }
    return result;
}

// Along axes --------------------------------------------------------------------------------------

static const struct reduction {
    int before;
    pum_reduction kind;
    int after;
} reductions[] = {
    {IDENTITY, PUM_REDUCE_SUM, IDENTITY},     {PUM_FN_ABS, PUM_REDUCE_SUM, IDENTITY},
    {SQUARE, PUM_REDUCE_SUM, IDENTITY},       {IDENTITY, PUM_REDUCE_MEAN, IDENTITY},
    {IDENTITY, PUM_REDUCE_MAX, IDENTITY},     {IDENTITY, PUM_REDUCE_MIN, IDENTITY},
    {IDENTITY, PUM_REDUCE_PRODUCT, IDENTITY}, {PUM_FN_ABS, PUM_REDUCE_SUM, IDENTITY},
    {SQUARE, PUM_REDUCE_SUM, PUM_FN_SQRT},    {IDENTITY, PUM_REDUCE_SUM, PUM_FN_LOG},
    {PUM_FN_EXP, PUM_REDUCE_SUM, PUM_FN_LOG},
};

// The first converters counted axes differently, and ncnn refuses their files too.
static void require_modern_axes(ncnn_loader *loader, const ncnn_layer *layer, int marker)
{
    if (!param_flag(layer, marker))
        pum_ncnn_refuse(loader, PUM_UNSUPPORTED,
                        "it counts axes as only early converters did (%d=1 is missing). Convert "
                        "the model again with a current one",
                        marker);
}

static void load_reduction(ncnn_loader *loader, const ncnn_layer *layer)
{
    pum_ncnn_option(loader, 0, 0, 0, PUM_COUNT_OF(reductions) - 1);
    if (param_list(layer, 3).count > 0)
        require_modern_axes(loader, layer, 5);
}

static pum_id emit_reduction(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    struct reduction reduction = reductions[param_int(layer, 0, 0)];
    int rank = call->shape.rank;
    pum_axes axes = param_int(layer, 1, 1) || rank == 1
                        ? axes_from(0, rank)
                        : pum_ncnn_axes(call, param_list(layer, 3), rank);

    pum_id y = pum_build_reduce(b, unary(b, reduction.before, call->x), reduction.kind, axes);
    y = affine(b, unary(b, reduction.after, y), param_float(layer, 2, 1), 0);
    return param_flag(layer, 4) ? y : squeeze(b, y, axes);
}

static void load_softmax(ncnn_loader *loader, const ncnn_layer *layer)
{
    if (param_flag(layer, 0))
        require_modern_axes(loader, layer, 1);
}

static pum_id emit_softmax(ncnn_call *call)
{
    return pum_build_softmax(call->b, call->x, pum_ncnn_main_axis(call, 0));
}

static pum_id emit_cumulative_sum(ncnn_call *call)
{
    return pum_build_node(call->b, PUM_OP_SCAN, &call->x, 1,
                          &(pum_attrs){.axis = pum_ncnn_main_axis(call, 0)});
}

static pum_id emit_glu(ncnn_call *call)
{
    pum_builder *b = call->b;
    int axis = pum_ncnn_main_axis(call, 0);
    int64_t half = call->shape.dims[axis] / 2;
    pum_id value = pum_build_slice(b, call->x, axis, 0, half, 1);
    pum_id gate = pum_build_slice(b, call->x, axis, half, half, 1);
    return multiply(b, value, pum_build_unary(b, PUM_FN_SIGMOID, gate));
}

const ncnn_type pum_ncnn_arithmetic[] = {
    {"UnaryOp", emit_unary, load_unary, NCNN_KEEPS_SHAPE},
    {"BinaryOp", emit_binary, load_binary, NCNN_BROADCASTS},
    {"Eltwise", emit_eltwise, load_eltwise, NCNN_KEEPS_SHAPE | NCNN_JOINS},
    {"Reduction", emit_reduction, load_reduction},
    {"Softmax", emit_softmax, load_softmax, NCNN_KEEPS_SHAPE},
    {"CumulativeSum", emit_cumulative_sum, NULL, NCNN_KEEPS_SHAPE},
    {"GLU", emit_glu, NULL, NCNN_KEEPS_RANK},
    {0},
};
