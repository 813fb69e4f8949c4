// Every node passes through pum_build_node(): it is checked, then simplified if its op has a rule
// in the table below, then folded if it can be, and only otherwise added to the graph.
#include "import/builder.h"

#include "base/numbers.h"
#include "import/packed.h"

#define OPERANDS_A_STEP 16

static const float zero = 0;
static const pum_value zero_scalar = {
    .kind = PUM_VALUE_CONSTANT, .dtype = PUM_FLOAT32, .producer = PUM_NONE, .data = &zero};

pum_builder pum_builder_start(pum_graph *graph, pum_pool *pool, pum_error *error)
{
    return (pum_builder){.graph = graph, .pool = pool, .name = "", .error = error};
}

// Failure -----------------------------------------------------------------------------------------

// What a failed call returns. All share one, since loops may go on for long after a failure.
static pum_id stand_in(pum_builder *b)
{
    pum_id id = b->graph->value_count - 1;
    if (id >= 0 && b->graph->values[id].data == &zero && b->graph->values[id].shape.rank == 0 &&
        b->graph->values[id].dtype == PUM_FLOAT32)
        return id;
    return pum_graph_add_value(b->graph, &zero_scalar, NULL, &id) == PUM_OK ? id : PUM_NONE;
}

pum_id pum_build_fail(pum_builder *b, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset_first(&b->status, b->error, status, format, arguments);
    va_end(arguments);
    return stand_in(b);
}

bool pum_build_allows(pum_builder *b, pum_quota quota, int64_t amount)
{
    if (b->status == PUM_OK)
        b->status = pum_quota_check(&b->graph->quotas, quota, amount, b->error);
    return b->status == PUM_OK;
}

bool pum_build_spend(pum_builder *b, pum_quota quota, int64_t amount)
{
    if (b->status == PUM_OK)
        b->status = pum_quota_spend(&b->graph->quotas, quota, amount, b->error);
    return b->status == PUM_OK;
}

void *pum_build_check_memory(pum_builder *b, void *memory)
{
    if (!memory)
        pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    return memory;
}

void *pum_build_alloc(pum_builder *b, pum_arena *arena, int64_t count, size_t size)
{
    int64_t bytes;
    if (!pum_checked_mul(count, (int64_t)size, &bytes))
        bytes = INT64_MAX;
    return pum_build_spend(b, PUM_QUOTA_CONSTANTS, bytes)
               ? pum_build_check_memory(b, pum_arena_alloc(arena, (uint64_t)count, size))
               : NULL;
}

// Values ------------------------------------------------------------------------------------------

pum_value pum_build_value(const pum_builder *b, pum_id x)
{
    return x >= 0 && x < b->graph->value_count ? b->graph->values[x] : zero_scalar;
}

pum_shape pum_build_shape(const pum_builder *b, pum_id x)
{
    return pum_build_value(b, x).shape;
}

static pum_id add_value(pum_builder *b, pum_value value)
{
    pum_id id = PUM_NONE;
    if (pum_build_spend(b, PUM_QUOTA_STEPS, 1))
        b->status = pum_graph_add_value(b->graph, &value, b->error, &id);
    return b->status == PUM_OK ? id : stand_in(b);
}

pum_id pum_build_input(pum_builder *b, const char *name, pum_dtype dtype, pum_shape shape)
{
    if (b->inputs)
        return *b->inputs++;
    return add_value(b, (pum_value){PUM_VALUE_EXTERNAL, dtype, shape, .name = name});
}

void pum_build_output(pum_builder *b, pum_id x)
{
    if (b->status == PUM_OK)
        b->status = pum_graph_add_output(b->graph, x, b->error);
}

pum_id pum_build_state(pum_builder *b, int index, const char *name, pum_dtype dtype,
                       pum_shape shape)
{
    return add_value(b, (pum_value){PUM_VALUE_STATE, dtype, shape, .name = name, .state = index});
}

pum_id pum_build_update(pum_builder *b, pum_id state, pum_id x, int axis, pum_id start)
{
    return pum_build_node(b, PUM_OP_UPDATE, (pum_id[]){state, x, start}, 3,
                          &(pum_attrs){.axis = axis});
}

pum_id pum_build_constant(pum_builder *b, pum_dtype dtype, pum_shape shape, const void *data)
{
    return add_value(b, (pum_value){PUM_VALUE_CONSTANT, dtype, shape, .data = data});
}

void *pum_build_table(pum_builder *b, pum_dtype dtype, pum_shape shape, pum_id *out)
{
    // The value comes first, so that the shape is checked before it is trusted with a size.
    *out = pum_build_constant(b, dtype, shape, &zero);
    if (b->status != PUM_OK)
        return NULL;
    // Loops that fill an empty table may still go through all its other axes.
    int64_t work = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        work *= pum_max(shape.dims[axis], 1);
    void *data =
        pum_build_alloc(b, &b->graph->arena, pum_shape_count(&shape), pum_dtype_size(dtype));
    if (!pum_build_spend(b, PUM_QUOTA_WORK, work)) {
        b->graph->values[*out] = zero_scalar;
        return NULL;
    }
    b->graph->values[*out].data = data;
    return data;
}

pum_id pum_build_scalar(pum_builder *b, float value)
{
    pum_id id;
    float *data = pum_build_table(b, PUM_FLOAT32, (pum_shape){0}, &id);
    if (data)
        *data = value;
    return id;
}

// Simplification ----------------------------------------------------------------------------------

// A rule sees a valid node and its result, which is not empty. It returns a value that stands for
// the node, or PUM_NONE to keep the node, which it may have rewritten to the same effect.
typedef pum_id (*rule_fn)(pum_builder *b, pum_node *node, const pum_value *result);

// The node that computes `x`, if it is an `op`.
static const pum_node *produced_by(const pum_builder *b, pum_id x, pum_op op)
{
    pum_id producer = b->graph->values[x].producer;
    return producer != PUM_NONE && b->graph->nodes[producer].op == op ? &b->graph->nodes[producer]
                                                                      : NULL;
}

static bool is_like(const pum_builder *b, pum_id x, const pum_value *result)
{
    const pum_value *value = &b->graph->values[x];
    return value->dtype == result->dtype && pum_shape_equal(&value->shape, &result->shape);
}

// For the ops that do nothing unless they change the type or the shape.
static pum_id drop_if_alike(pum_builder *b, pum_node *node, const pum_value *result)
{
    return is_like(b, node->inputs[0], result) ? node->inputs[0] : PUM_NONE;
}

static bool is_the_number(const pum_builder *b, pum_id x, int number)
{
    const pum_value *value = &b->graph->values[x];
    if (value->kind != PUM_VALUE_CONSTANT || pum_shape_count(&value->shape) != 1)
        return false;
    return value->dtype == PUM_INT32 ? *(const int32_t *)value->data == number
                                     : *(const float *)value->data == (float)number;
}

static pum_id simplify_elementwise(pum_builder *b, pum_node *node, const pum_value *result)
{
    static const struct {
        int sides;  // The second operand, or either, may be...
        int neutral;
    } identities[PUM_FN_COUNT] = {
        [PUM_FN_ADD] = {2, 0}, [PUM_FN_SUB] = {1, 0}, [PUM_FN_MUL] = {2, 1}, [PUM_FN_DIV] = {1, 1}};

    pum_function_id function = node->attrs.function;
    for (int kept = 0; kept < identities[function].sides; kept++) {
        if (is_the_number(b, node->inputs[1 - kept], identities[function].neutral) &&
            is_like(b, node->inputs[kept], result))
            return node->inputs[kept];
    }
    return PUM_NONE;
}

static pum_id simplify_reshape(pum_builder *b, pum_node *node, const pum_value *result)
{
    pum_id x = node->inputs[0];
    if (is_like(b, x, result))
        return x;
    if (b->graph->values[x].kind == PUM_VALUE_CONSTANT)
        return pum_build_constant(b, result->dtype, result->shape, b->graph->values[x].data);
    const pum_node *inner = produced_by(b, x, PUM_OP_RESHAPE);
    return inner ? pum_build_reshape(b, inner->inputs[0], result->shape) : PUM_NONE;
}

static pum_id simplify_permute(pum_builder *b, pum_node *node, const pum_value *result)
{
    const int *order = node->attrs.order;
    const pum_node *inner = produced_by(b, node->inputs[0], PUM_OP_PERMUTE);
    if (inner) {
        int merged[PUM_MAX_RANK] = {0};
        for (int axis = 0; axis < result->shape.rank; axis++)
            merged[axis] = inner->attrs.order[order[axis]];
        return pum_build_permute(b, inner->inputs[0], merged);
    }

    int previous = -1;
    for (int axis = 0; axis < result->shape.rank; axis++) {
        if (result->shape.dims[axis] == 1)
            continue;
        if (order[axis] < previous)
            return PUM_NONE;
        previous = order[axis];
    }
    return pum_build_reshape(b, node->inputs[0], result->shape);
}

// Consecutive rows of a constant share its data.
static pum_id borrow_rows(pum_builder *b, const pum_node *slice, const pum_value *result)
{
    pum_value whole = *pum_node_input(b->graph, slice, 0);
    int64_t row_bytes = pum_value_bytes(result) / result->shape.dims[0];
    if (whole.kind != PUM_VALUE_CONSTANT || slice->attrs.slice.step[0] != 1 ||
        pum_value_bytes(&whole) != row_bytes * whole.shape.dims[0])
        return PUM_NONE;
    return pum_build_constant(b, result->dtype, result->shape,
                              (const char *)whole.data + slice->attrs.slice.start[0] * row_bytes);
}

static pum_id simplify_slice(pum_builder *b, pum_node *node, const pum_value *result)
{
    pum_slice_attrs *slice = &node->attrs.slice;
    const pum_node *inner = produced_by(b, node->inputs[0], PUM_OP_SLICE);
    bool forwards = true;
    for (int axis = 0; axis < result->shape.rank; axis++) {
        if (inner) {
            const pum_slice_attrs *first = &inner->attrs.slice;
            slice->start[axis] = first->start[axis] + slice->start[axis] * first->step[axis];
            slice->step[axis] *= first->step[axis];
        }
        if (result->shape.dims[axis] == 1)
            slice->step[axis] = 1;
        forwards = forwards && slice->step[axis] > 0;
    }
    if (inner)
        node->inputs = inner->inputs;
    if (!forwards)
        return PUM_NONE;
    if (is_like(b, node->inputs[0], result))
        return node->inputs[0];
    pum_id rows = borrow_rows(b, node, result);
    return rows != PUM_NONE ? rows : pum_slice_packed(b, node);
}

static pum_id simplify_broadcast(pum_builder *b, pum_node *node, const pum_value *result)
{
    const pum_shape *from = &pum_node_input(b->graph, node, 0)->shape;
    if (pum_shape_count(from) != pum_shape_count(&result->shape))
        return PUM_NONE;
    return pum_build_reshape(b, node->inputs[0], result->shape);
}

static pum_id simplify_concat(pum_builder *b, pum_node *node, const pum_value *result)
{
    (void)result;
    pum_id *parts = PUM_NEW(&b->graph->arena, pum_id, node->input_count);
    if (!parts)
        return PUM_NONE;  // The node is still right as it is.
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (pum_shape_count(&pum_node_input(b->graph, node, i)->shape) > 0)
            parts[count++] = node->inputs[i];
    }
    node->inputs = parts;
    node->input_count = count;
    return count == 1 ? parts[0] : pum_concat_packed(b, node);
}

static pum_id simplify_gather(pum_builder *b, pum_node *node, const pum_value *result)
{
    return pum_gather_packed(b, node, result->shape);
}

static pum_id simplify_update(pum_builder *b, pum_node *node, const pum_value *result)
{
    (void)result;
    bool empty = pum_shape_count(&pum_node_input(b->graph, node, 1)->shape) == 0;
    return empty || node->inputs[1] == node->inputs[0] ? node->inputs[0] : PUM_NONE;
}

static const rule_fn rules[PUM_OP_COUNT] = {
    [PUM_OP_ELEMENTWISE] = simplify_elementwise,
    [PUM_OP_CAST] = drop_if_alike,
    [PUM_OP_RESHAPE] = simplify_reshape,
    [PUM_OP_PERMUTE] = simplify_permute,
    [PUM_OP_SLICE] = simplify_slice,
    [PUM_OP_BROADCAST] = simplify_broadcast,
    [PUM_OP_CONCAT] = simplify_concat,
    [PUM_OP_PAD] = drop_if_alike,
    [PUM_OP_GATHER] = simplify_gather,
    [PUM_OP_UPDATE] = simplify_update,
};

// Nodes -------------------------------------------------------------------------------------------

// A value that makes `node` unnecessary, or PUM_NONE.
static pum_id avoid_node(pum_builder *b, pum_node *node, const pum_value *result)
{
    if (node->op == PUM_OP_HOST || node->op == PUM_OP_SHADER || node->op == PUM_OP_COPY)
        return PUM_NONE;
    if (pum_shape_count(&result->shape) == 0)
        return pum_build_constant(b, result->dtype, result->shape, &zero);
    pum_id simpler = rules[node->op] ? rules[node->op](b, node, result) : PUM_NONE;
    if (simpler == PUM_NONE && pum_is_worth_folding(b->graph, node, result))
        b->status = pum_fold(b->graph, *node, *result, b->folds, b->pool, b->error, &simpler);
    return simpler;
}

pum_id pum_build_node(pum_builder *b, pum_op op, const pum_id *inputs, int input_count,
                      const pum_attrs *attrs)
{
    pum_node node = {.op = op, .name = b->name, .inputs = inputs, .input_count = input_count};
    if (attrs)
        node.attrs = *attrs;

    pum_value result;
    pum_id id = PUM_NONE;
    // One step for the node and one for its result; a long list of operands takes more.
    if (pum_build_spend(b, PUM_QUOTA_STEPS, 2 + input_count / OPERANDS_A_STEP))
        b->status = pum_graph_infer(b->graph, &node, b->error, &result);
    if (b->status == PUM_OK)
        id = avoid_node(b, &node, &result);
    if (b->status == PUM_OK && id == PUM_NONE)
        b->status = pum_graph_add_node(b->graph, &node, b->error, &id);
    return b->status == PUM_OK ? id : stand_in(b);
}

pum_id pum_build_folded(pum_builder *b, const pum_node *node)
{
    pum_value result;
    pum_id id = PUM_NONE;
    if (b->status == PUM_OK)
        b->status = pum_graph_infer(b->graph, node, b->error, &result);
    if (b->status == PUM_OK)
        b->status = pum_fold(b->graph, *node, result, b->folds, b->pool, b->error, &id);
    return b->status == PUM_OK ? id : stand_in(b);
}

pum_id pum_build_unary(pum_builder *b, pum_function_id function, pum_id x)
{
    return pum_build_node(b, PUM_OP_ELEMENTWISE, &x, 1, &(pum_attrs){.function = function});
}

pum_id pum_build_binary(pum_builder *b, pum_function_id function, pum_id x, pum_id y)
{
    return pum_build_node(b, PUM_OP_ELEMENTWISE, (pum_id[]){x, y}, 2,
                          &(pum_attrs){.function = function});
}

pum_id pum_build_with_scalar(pum_builder *b, pum_function_id function, pum_id x, float y)
{
    return pum_build_binary(b, function, x, pum_build_scalar(b, y));
}

pum_id pum_build_select(pum_builder *b, pum_id condition, pum_id yes, pum_id no)
{
    return pum_build_node(b, PUM_OP_ELEMENTWISE, (pum_id[]){condition, yes, no}, 3,
                          &(pum_attrs){.function = PUM_FN_SELECT});
}

pum_id pum_build_cast(pum_builder *b, pum_id x, pum_dtype dtype)
{
    return pum_build_node(b, PUM_OP_CAST, &x, 1, &(pum_attrs){.dtype = dtype});
}

pum_id pum_build_reshape(pum_builder *b, pum_id x, pum_shape shape)
{
    return pum_build_node(b, PUM_OP_RESHAPE, &x, 1, &(pum_attrs){.shape = shape});
}

pum_id pum_build_permute(pum_builder *b, pum_id x, const int *order)
{
    pum_attrs attrs = {.order = {0}};
    for (int axis = 0; axis < pum_build_shape(b, x).rank; axis++)
        attrs.order[axis] = order[axis];
    return pum_build_node(b, PUM_OP_PERMUTE, &x, 1, &attrs);
}

pum_id pum_build_broadcast(pum_builder *b, pum_id x, pum_shape shape)
{
    return pum_build_node(b, PUM_OP_BROADCAST, &x, 1, &(pum_attrs){.shape = shape});
}

pum_id pum_build_slice(pum_builder *b, pum_id x, int axis, int64_t start, int64_t count,
                       int64_t step)
{
    pum_slice_attrs slice = {.shape = pum_build_shape(b, x)};
    if (axis < 0 || axis >= slice.shape.rank)
        return pum_build_fail(b, PUM_BAD_INPUT, "shape %s has no axis %d",
                              pum_shape_format(&slice.shape).text, axis);
    for (int other = 0; other < slice.shape.rank; other++)
        slice.step[other] = 1;
    slice.shape.dims[axis] = count;
    slice.start[axis] = start;
    slice.step[axis] = step;
    return pum_build_node(b, PUM_OP_SLICE, &x, 1, &(pum_attrs){.slice = slice});
}

pum_id pum_build_concat(pum_builder *b, const pum_id *parts, int count, int axis)
{
    return pum_build_node(b, PUM_OP_CONCAT, parts, count, &(pum_attrs){.axis = axis});
}

pum_id pum_build_pad(pum_builder *b, pum_id x, const pum_pad_attrs *pad)
{
    return pum_build_node(b, PUM_OP_PAD, &x, 1, &(pum_attrs){.pad = *pad});
}

pum_id pum_build_reduce(pum_builder *b, pum_id x, pum_reduction kind, pum_axes axes)
{
    return pum_build_node(b, PUM_OP_REDUCE, &x, 1, &(pum_attrs){.reduce = {kind, axes}});
}

pum_id pum_build_softmax(pum_builder *b, pum_id x, int axis)
{
    return pum_build_node(b, PUM_OP_SOFTMAX, &x, 1, &(pum_attrs){.axis = axis});
}

pum_id pum_build_dequantize(pum_builder *b, pum_id codes, pum_id scales, pum_id zeros,
                            const pum_dequantize_attrs *dequantize)
{
    return pum_build_node(b, PUM_OP_DEQUANTIZE, (pum_id[]){codes, scales, zeros}, 3,
                          &(pum_attrs){.dequantize = *dequantize});
}

pum_id pum_build_conv(pum_builder *b, pum_id x, pum_id weights, const pum_conv_attrs *conv)
{
    return pum_build_node(b, PUM_OP_CONV, (pum_id[]){x, weights}, 2, &(pum_attrs){.conv = *conv});
}

pum_id pum_build_matmul(pum_builder *b, pum_id x, pum_id y, bool transpose_b)
{
    return pum_build_node(b, PUM_OP_MATMUL, (pum_id[]){x, y}, 2,
                          &(pum_attrs){.transpose_b = transpose_b});
}
