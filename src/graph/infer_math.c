// Types and shapes of the ops that calculate, apart from those that work on images.
#include "graph/infer.h"

#include <math.h>

typedef struct function_info {
    const char *name;
    int arity;
    pum_dtypes dtypes;
    bool compares;  // The result is bool.
} function_info;

static const function_info functions[PUM_FN_COUNT] = {
    [PUM_FN_NEG] = {"neg", 1, PUM_NUMBERS},
    [PUM_FN_ABS] = {"abs", 1, PUM_NUMBERS},
    [PUM_FN_SIGN] = {"sign", 1, PUM_NUMBERS},
    [PUM_FN_FLOOR] = {"floor", 1, PUM_FLOATS},
    [PUM_FN_CEIL] = {"ceil", 1, PUM_FLOATS},
    [PUM_FN_TRUNC] = {"trunc", 1, PUM_FLOATS},
    [PUM_FN_ROUND_EVEN] = {"round_even", 1, PUM_FLOATS},
    [PUM_FN_ROUND_AWAY] = {"round_away", 1, PUM_FLOATS},
    [PUM_FN_SQRT] = {"sqrt", 1, PUM_FLOATS},
    [PUM_FN_RSQRT] = {"rsqrt", 1, PUM_FLOATS},
    [PUM_FN_EXP] = {"exp", 1, PUM_FLOATS},
    [PUM_FN_EXPM1] = {"expm1", 1, PUM_FLOATS},
    [PUM_FN_LOG] = {"log", 1, PUM_FLOATS},
    [PUM_FN_LOG1P] = {"log1p", 1, PUM_FLOATS},
    [PUM_FN_SIN] = {"sin", 1, PUM_FLOATS},
    [PUM_FN_COS] = {"cos", 1, PUM_FLOATS},
    [PUM_FN_TAN] = {"tan", 1, PUM_FLOATS},
    [PUM_FN_ASIN] = {"asin", 1, PUM_FLOATS},
    [PUM_FN_ACOS] = {"acos", 1, PUM_FLOATS},
    [PUM_FN_ATAN] = {"atan", 1, PUM_FLOATS},
    [PUM_FN_SINH] = {"sinh", 1, PUM_FLOATS},
    [PUM_FN_COSH] = {"cosh", 1, PUM_FLOATS},
    [PUM_FN_TANH] = {"tanh", 1, PUM_FLOATS},
    [PUM_FN_ASINH] = {"asinh", 1, PUM_FLOATS},
    [PUM_FN_ACOSH] = {"acosh", 1, PUM_FLOATS},
    [PUM_FN_ATANH] = {"atanh", 1, PUM_FLOATS},
    [PUM_FN_ERF] = {"erf", 1, PUM_FLOATS},
    [PUM_FN_SIGMOID] = {"sigmoid", 1, PUM_FLOATS},
    [PUM_FN_SOFTPLUS] = {"softplus", 1, PUM_FLOATS},
    [PUM_FN_BITCAST] = {"bitcast", 1, PUM_NUMBERS},
    [PUM_FN_ADD] = {"add", 2, PUM_NUMBERS},
    [PUM_FN_SUB] = {"sub", 2, PUM_NUMBERS},
    [PUM_FN_MUL] = {"mul", 2, PUM_NUMBERS},
    [PUM_FN_MIN] = {"min", 2, PUM_NUMBERS},
    [PUM_FN_MAX] = {"max", 2, PUM_NUMBERS},
    [PUM_FN_DIV] = {"div", 2, PUM_NUMBERS},
    [PUM_FN_FMOD] = {"fmod", 2, PUM_NUMBERS},
    [PUM_FN_POW] = {"pow", 2, PUM_FLOATS},
    [PUM_FN_ATAN2] = {"atan2", 2, PUM_FLOATS},
    [PUM_FN_PRELU] = {"prelu", 2, PUM_FLOATS},
    [PUM_FN_AND] = {"and", 2, PUM_BITS},
    [PUM_FN_OR] = {"or", 2, PUM_BITS},
    [PUM_FN_XOR] = {"xor", 2, PUM_BITS},
    [PUM_FN_SHIFT] = {"shift", 2, 1U << PUM_INT32},
    [PUM_FN_LESS] = {"less", 2, PUM_NUMBERS, .compares = true},
    [PUM_FN_LESS_EQUAL] = {"less_equal", 2, PUM_NUMBERS, .compares = true},
    [PUM_FN_EQUAL] = {"equal", 2, PUM_NUMBERS, .compares = true},
    [PUM_FN_SELECT] = {"select", 3, PUM_FLOATS | PUM_BITS},
    [PUM_FN_RESCALE] = {"rescale", 3, 1U << PUM_INT32},
    [PUM_FN_RESCALE_TWICE] = {"rescale_twice", 3, 1U << PUM_INT32},
};

const char *pum_function_name(pum_function_id function)
{
    return (unsigned)function < PUM_FN_COUNT ? functions[function].name : "unknown";
}

pum_status pum_infer_elementwise(pum_inference *check)
{
    pum_function_id id = check->attrs->function;
    PUM_TRY(pum_check_range(check, id, 0, PUM_FN_COUNT - 1, "the function"));
    const function_info *function = &functions[id];
    if (check->node->input_count != function->arity)
        return pum_misfit(check, "%s cannot take %d operands", function->name,
                          check->node->input_count);

    int first_value = 0;
    if (id == PUM_FN_SELECT) {
        PUM_TRY(pum_check_dtype(check, 0, 1U << PUM_BOOL, "the condition"));
        first_value = 1;
    }
    PUM_TRY(pum_check_same_dtypes(check, first_value));
    PUM_TRY(pum_check_dtype(check, first_value, function->dtypes, "operands"));
    check->dtype = function->compares ? PUM_BOOL : pum_operand_dtype(check, first_value);
    if (id == PUM_FN_BITCAST)
        check->dtype = check->dtype == PUM_INT32 ? PUM_FLOAT32 : PUM_INT32;

    for (int i = 1; i < function->arity; i++) {
        const pum_shape *shape = pum_operand_shape(check, i);
        if (!pum_shape_broadcast(&check->shape, shape, &check->shape))
            return pum_misfit(check, "shapes %s and %s do not broadcast",
                              PUM_SHAPE_TEXT(&check->shape), PUM_SHAPE_TEXT(shape));
    }
    return PUM_OK;
}

pum_status pum_infer_cast(pum_inference *check)
{
    check->dtype = check->attrs->dtype;
    return PUM_OK;
}

pum_status pum_infer_dequantize(pum_inference *check)
{
    const pum_dequantize_attrs *attrs = &check->attrs->dequantize;
    if (attrs->bits != 2 && attrs->bits != 4 && attrs->bits != 8)
        return pum_misfit(check, "a code has 2, 4 or 8 bits, not %d", attrs->bits);
    pum_dtypes signed_codes = attrs->bits == 8 ? 1U << PUM_INT8 : 0;
    PUM_TRY(pum_check_dtype(check, 0, 1U << PUM_UINT8 | signed_codes, "the codes"));
    PUM_TRY(pum_check_dtype(check, 1, PUM_FLOATS, "the scales"));
    PUM_TRY(pum_check_dtype(check, 2, PUM_FLOATS, "the zero points"));
    PUM_TRY(pum_check_rank(check, 0, 2, 2, "the codes"));
    PUM_TRY(pum_check_rank(check, 1, 2, 2, "the scales"));
    PUM_TRY(pum_check_range(check, attrs->group, 1, PUM_MAX_ELEMENTS, "the size of a group"));

    const pum_shape *codes = pum_operand_shape(check, 0), *scales = pum_operand_shape(check, 1);
    const pum_shape *zeros = pum_operand_shape(check, 2);
    PUM_TRY(pum_check_range(check, attrs->columns, 0, codes->dims[1] * 8 / attrs->bits,
                            "the number of columns"));
    if (scales->dims[0] != codes->dims[0] || scales->dims[1] * attrs->group < attrs->columns)
        return pum_misfit(check, "the scales %s do not suit the codes %s in groups of %" PRId64,
                          PUM_SHAPE_TEXT(scales), PUM_SHAPE_TEXT(codes), attrs->group);
    if (zeros->rank > 0 && !pum_shape_equal(zeros, scales))
        return pum_misfit(check, "the zero points %s do not suit the scales %s",
                          PUM_SHAPE_TEXT(zeros), PUM_SHAPE_TEXT(scales));
    check->dtype = PUM_FLOAT32;
    check->shape.dims[1] = attrs->columns;
    return PUM_OK;
}

pum_status pum_infer_reduce(pum_inference *check)
{
    const pum_reduce_attrs *reduce = &check->attrs->reduce;
    PUM_TRY(pum_check_range(check, reduce->kind, 0, PUM_REDUCE_MAX, "the kind of reduction"));
    pum_dtypes dtypes = reduce->kind == PUM_REDUCE_MEAN ? PUM_FLOATS : PUM_NUMBERS;
    PUM_TRY(pum_check_dtype(check, 0, dtypes, "the input"));
    PUM_TRY(pum_check_axes(check, reduce->axes));

    const pum_shape *x = pum_operand_shape(check, 0);
    for (int axis = 0; axis < x->rank; axis++) {
        if (pum_axes_has(reduce->axes, axis))
            check->shape.dims[axis] = 1;
    }
    bool has_identity = reduce->kind == PUM_REDUCE_SUM || reduce->kind == PUM_REDUCE_PRODUCT;
    if (!has_identity && pum_shape_count(x) == 0 && pum_shape_count(&check->shape) > 0)
        return pum_misfit(check, "an empty axis of shape %s has no mean, minimum or maximum",
                          PUM_SHAPE_TEXT(x));
    return PUM_OK;
}

pum_status pum_infer_scan(pum_inference *check)
{
    PUM_TRY(pum_check_dtype(check, 0, PUM_NUMBERS, "the input"));
    return pum_check_axis(check, check->attrs->axis);
}

pum_status pum_infer_softmax(pum_inference *check)
{
    PUM_TRY(pum_check_dtype(check, 0, PUM_FLOATS, "the input"));
    return pum_check_axis(check, check->attrs->axis);
}

pum_status pum_infer_norm(pum_inference *check)
{
    const pum_norm_attrs *norm = &check->attrs->norm;
    PUM_TRY(pum_check_dtype(check, 0, PUM_FLOATS, "the input"));
    if (!isfinite(norm->epsilon) || norm->epsilon < 0)
        return pum_misfit(check, "epsilon must be finite and not negative, not %g", norm->epsilon);
    return pum_check_axes(check, norm->axes);
}

pum_status pum_infer_product_dtype(pum_inference *check, const char *left, const char *right)
{
    if (pum_operand_dtype(check, 0) == PUM_INT8 && pum_operand_dtype(check, 1) == PUM_INT8) {
        check->dtype = PUM_INT32;
        return PUM_OK;
    }
    PUM_TRY(pum_check_dtype(check, 0, PUM_FLOATS, left));
    return pum_check_dtype(check, 1, PUM_WEIGHTS, right);
}

// All but the last two axes.
static pum_shape batch_of(const pum_shape *matrices)
{
    pum_shape batch = *matrices;
    batch.rank -= 2;
    return batch;
}

pum_status pum_infer_matmul(pum_inference *check)
{
    PUM_TRY(pum_infer_product_dtype(check, "the left matrix", "the right matrix"));
    PUM_TRY(pum_check_rank(check, 0, 2, PUM_MAX_RANK, "the left matrix"));
    PUM_TRY(pum_check_rank(check, 1, 2, PUM_MAX_RANK, "the right matrix"));

    const pum_shape *a = pum_operand_shape(check, 0);
    const pum_shape *b = pum_operand_shape(check, 1);
    bool transposed = check->attrs->transpose_b;
    pum_dim depth = b->dims[b->rank - (transposed ? 1 : 2)];
    if (a->dims[a->rank - 1] != depth)
        return pum_misfit(
            check, "cannot multiply %s by %s%s: the inner extents are %" PRId64 " and %" PRId64,
            PUM_SHAPE_TEXT(a), transposed ? "transposed " : "", PUM_SHAPE_TEXT(b),
            a->dims[a->rank - 1], depth);

    pum_shape a_batch = batch_of(a);
    pum_shape b_batch = batch_of(b);
    pum_shape *result = &check->shape;
    if (!pum_shape_broadcast(&a_batch, &b_batch, result))
        return pum_misfit(check, "the leading axes of %s and %s do not broadcast",
                          PUM_SHAPE_TEXT(a), PUM_SHAPE_TEXT(b));
    result->dims[result->rank++] = a->dims[a->rank - 2];
    result->dims[result->rank++] = b->dims[b->rank - (transposed ? 2 : 1)];
    return PUM_OK;
}

pum_status pum_infer_attention(pum_inference *check)
{
    static const char *const roles[] = {"the queries", "the keys", "the values", "the mask"};
    bool causal = check->attrs->attention.causal;
    if (causal && check->node->input_count == PUM_ATTENTION_MASK)
        return pum_misfit(check, "causal attention needs a position");
    if (causal)
        PUM_TRY(pum_check_position(check, PUM_ATTENTION_MASK, "the position"));
    for (int i = 0; i < check->node->input_count - causal && i <= PUM_ATTENTION_MASK; i++) {
        pum_dtypes halves = i == 1 || i == 2 ? 1U << PUM_FLOAT16 : 0;
        PUM_TRY(pum_check_dtype(check, i, PUM_FLOATS | halves, roles[i]));
        PUM_TRY(pum_check_rank(check, i, i == PUM_ATTENTION_MASK ? 0 : 2, PUM_MAX_RANK, roles[i]));
    }

    const pum_shape *q = pum_operand_shape(check, 0), *k = pum_operand_shape(check, 1);
    const pum_shape *v = pum_operand_shape(check, 2);
    pum_shape scores = batch_of(q), k_batch = batch_of(k), v_batch = batch_of(v);
    pum_dim depth = q->dims[q->rank - 1], keys = k->dims[k->rank - 2];
    if (depth == 0 || k->dims[k->rank - 1] != depth || v->dims[v->rank - 2] != keys ||
        !pum_shape_broadcast(&scores, &k_batch, &scores) ||
        !pum_shape_broadcast(&scores, &v_batch, &scores))
        return pum_misfit(check, "queries %s do not suit keys %s and values %s", PUM_SHAPE_TEXT(q),
                          PUM_SHAPE_TEXT(k), PUM_SHAPE_TEXT(v));
    scores.dims[scores.rank++] = q->dims[q->rank - 2];
    scores.dims[scores.rank++] = keys;
    check->shape = scores;
    check->shape.dims[scores.rank - 1] = v->dims[v->rank - 1];
    if (check->node->input_count == PUM_ATTENTION_MASK)
        return PUM_OK;

    const pum_shape *mask = pum_operand_shape(check, PUM_ATTENTION_MASK);
    pum_shape masked;
    if (!pum_shape_broadcast(&scores, mask, &masked) || !pum_shape_equal(&masked, &scores))
        return pum_misfit(check, "the mask %s does not broadcast to the scores %s",
                          PUM_SHAPE_TEXT(mask), PUM_SHAPE_TEXT(&scores));
    return PUM_OK;
}

static const struct {
    int gates, states, inputs;
} cells[] = {
    [PUM_CELL_TANH] = {.gates = 1, .states = 1, .inputs = 3},
    [PUM_CELL_LSTM] = {.gates = 4, .states = 2, .inputs = 3},
    [PUM_CELL_GRU] = {.gates = 3, .states = 1, .inputs = 4},
};

int pum_cell_gates(pum_cell cell)
{
    return cells[cell].gates;
}

pum_status pum_infer_recurrent(pum_inference *check)
{
    pum_cell cell = check->attrs->cell;
    PUM_TRY(pum_check_range(check, cell, 0, PUM_CELL_GRU, "the kind of cell"));
    if (check->node->input_count != cells[cell].inputs)
        return pum_misfit(check, "this cell takes %d operands, not %d", cells[cell].inputs,
                          check->node->input_count);
    PUM_TRY(pum_check_rank(check, 0, 3, 3, "the gates"));
    PUM_TRY(pum_check_rank(check, 1, 2, 2, "the weights"));

    pum_dim steps = pum_operand_shape(check, 0)->dims[0];
    pum_dim batch = pum_operand_shape(check, 0)->dims[1];
    pum_dim hidden = pum_operand_shape(check, 1)->dims[1];
    const struct {
        const char *role;
        pum_shape shape;
    } wanted[] = {
        {"the gates", PUM_SHAPE(steps, batch, cells[cell].gates * hidden)},
        {"the weights", PUM_SHAPE(cells[cell].gates * hidden, hidden)},
        {"the initial state", PUM_SHAPE(cells[cell].states, batch, hidden)},
        {"the bias", PUM_SHAPE(hidden)},
    };
    for (int i = 0; i < cells[cell].inputs; i++) {
        PUM_TRY(pum_check_dtype(check, i, PUM_FLOATS, wanted[i].role));
        if (!pum_shape_equal(pum_operand_shape(check, i), &wanted[i].shape))
            return pum_misfit(check, "%s must have shape %s, not %s", wanted[i].role,
                              PUM_SHAPE_TEXT(&wanted[i].shape),
                              PUM_SHAPE_TEXT(pum_operand_shape(check, i)));
    }
    check->shape = PUM_SHAPE(cells[cell].states, steps, batch, hidden);
    return PUM_OK;
}
