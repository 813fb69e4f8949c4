// Every node passes through pum_build_node(): it is checked, then simplified or folded if it can
// be, and only otherwise added to the graph.
#include "import/builder.h"

#include "base/numbers.h"
#include "import/rules.h"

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

// Nodes -------------------------------------------------------------------------------------------

// A value that makes `node` unnecessary, or PUM_NONE.
static pum_id avoid_node(pum_builder *b, pum_node *node, const pum_value *result)
{
    if (node->op == PUM_OP_HOST || node->op == PUM_OP_SHADER || node->op == PUM_OP_COPY)
        return PUM_NONE;
    if (pum_shape_count(&result->shape) == 0)
        return pum_build_constant(b, result->dtype, result->shape, &zero);
    pum_id simpler = pum_apply_rule(b, node, result);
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

pum_slice_attrs pum_whole_slice(pum_shape shape)
{
    pum_slice_attrs slice = {.shape = shape};
    for (int axis = 0; axis < shape.rank; axis++)
        slice.step[axis] = 1;
    return slice;
}

pum_id pum_build_slice(pum_builder *b, pum_id x, int axis, int64_t start, int64_t count,
                       int64_t step)
{
    pum_slice_attrs slice = pum_whole_slice(pum_build_shape(b, x));
    if (axis < 0 || axis >= slice.shape.rank)
        return pum_build_fail(b, PUM_BAD_INPUT, "shape %s has no axis %d",
                              pum_shape_format(&slice.shape).text, axis);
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

pum_id pum_build_norm(pum_builder *b, pum_id x, pum_norm_attrs norm)
{
    return pum_build_node(b, PUM_OP_NORM, &x, 1, &(pum_attrs){.norm = norm});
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

pum_id pum_build_pool(pum_builder *b, pum_id x, const pum_pool_attrs *pool)
{
    return pum_build_node(b, PUM_OP_POOL, &x, 1, &(pum_attrs){.pool = *pool});
}

pum_id pum_build_matmul(pum_builder *b, pum_id x, pum_id y, bool transpose_b)
{
    return pum_build_node(b, PUM_OP_MATMUL, (pum_id[]){x, y}, 2,
                          &(pum_attrs){.transpose_b = transpose_b});
}
