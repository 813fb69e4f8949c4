#include "harness.h"

#include "base/half.h"

#include <math.h>
#include <stdlib.h>

static pum_arena arena;
static pum_pool *threads;
static uint64_t seed;

int release_arrays(void **state)
{
    (void)state;
    pum_arena_release(&arena);
    pum_pool_destroy(threads);
    threads = NULL;
    seed = 0;
    return 0;
}

int64_t pick(int64_t low, int64_t high)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(seed >> 33) % (high - low + 1);
}

pum_shape random_shape(int rank, int64_t min_extent, int64_t max_extent)
{
    pum_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = pick(min_extent, max_extent);
    return shape;
}

static void *poisoned(size_t bytes)
{
    if (bytes == 0)
        return NULL;
    void *memory = pum_arena_alloc(&arena, bytes, 1);
    assert_non_null(memory);
    return memset(memory, 0xFF, bytes);
}

int64_t count_of(array a)
{
    return pum_shape_count(&a.shape);
}

static size_t bytes_of(array a)
{
    return (size_t)count_of(a) * pum_dtype_size(a.dtype);
}

array new_array(pum_dtype dtype, pum_shape shape)
{
    array a = {dtype, shape};
    a.data = poisoned(bytes_of(a));
    return a;
}

array random_array(pum_dtype dtype, pum_shape shape)
{
    array a = new_array(dtype, shape);
    for (int64_t i = 0; a.data && i < count_of(a); i++) {
        float value = (float)pick(-9999, 9999) / 10000;
        if (dtype == PUM_FLOAT32)
            ((float *)a.data)[i] = value;
        else if (dtype == PUM_FLOAT16)
            ((uint16_t *)a.data)[i] = pum_float_to_half(value);
        else if (dtype == PUM_INT32)
            ((int32_t *)a.data)[i] = (int32_t)(value * 20);
        else
            ((int8_t *)a.data)[i] = (int8_t)(dtype == PUM_BOOL ? (float)(value > 0) : value * 4);
    }
    return a;
}

array array_of(pum_dtype dtype, pum_shape shape, const void *data)
{
    array a = new_array(dtype, shape);
    if (a.data)
        memcpy(a.data, data, bytes_of(a));
    return a;
}

array shaped(array a, pum_shape shape)
{
    assert_int_equal(count_of(a), pum_shape_count(&shape));
    a.shape = shape;
    return a;
}

double element(array a, int64_t index)
{
    if (a.dtype == PUM_FLOAT32)
        return ((const float *)a.data)[index];
    if (a.dtype == PUM_FLOAT16)
        return pum_half_to_float(((const uint16_t *)a.data)[index]);
    if (a.dtype == PUM_INT32)
        return ((const int32_t *)a.data)[index];
    if (a.dtype == PUM_UINT8)
        return ((const uint8_t *)a.data)[index];
    return ((const int8_t *)a.data)[index];
}

void unravel(const pum_shape *shape, int64_t index, position out)
{
    memset(out, 0, sizeof(position));
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        out[axis] = index % shape->dims[axis];
        index /= shape->dims[axis];
    }
}

int64_t ravel(const pum_shape *shape, const position at)
{
    int64_t index = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        index = index * shape->dims[axis] + at[axis];
    return index;
}

double element_at(array a, const position at, int rank)
{
    position own = {0};
    for (int axis = 0; axis < a.shape.rank; axis++)
        own[axis] = a.shape.dims[axis] == 1 ? 0 : at[rank - a.shape.rank + axis];
    return element(a, ravel(&a.shape, own));
}

static array run_once(pum_node node, const array *inputs, pum_value_kind kind, pum_pool *pool)
{
    pum_error error;
    pum_graph graph = {0};
    pum_id ids[8];
    const void *data[8];
    for (int i = 0; i < node.input_count; i++) {
        data[i] = inputs[i].data;
        pum_value value = {kind, inputs[i].dtype, inputs[i].shape,
                           .data = kind == PUM_VALUE_CONSTANT ? data[i] : NULL};
        assert_ok(pum_graph_add_value(&graph, &value, &error, &ids[i]), error);
    }
    node.inputs = ids;
    pum_id id;
    assert_ok(pum_graph_add_node(&graph, &node, &error, &id), error);

    pum_cpu_op op;
    assert_ok(pum_cpu_prepare(&graph, graph.nodes, pool, &graph.arena, &error, &op), error);
    array result = new_array(graph.values[id].dtype, graph.values[id].shape);
    char *scratch = malloc(op.scratch_bytes + 1);
    assert_non_null(scratch);
    memset(scratch, 0xFF, op.scratch_bytes);
    assert_ok(pum_cpu_run(&op, &(pum_cpu_args){data, &result.data, scratch}, &error), error);
    free(scratch);
    pum_graph_release(&graph);
    return result;
}

array run_node(pum_op op, pum_attrs attrs, const array *inputs, int input_count)
{
    if (!threads)
        threads = pum_pool_create(3);
    pum_node node = {.op = op, .input_count = input_count, .attrs = attrs};
    array alone = run_once(node, inputs, PUM_VALUE_EXTERNAL, NULL);
    array shared = run_once(node, inputs, PUM_VALUE_CONSTANT, threads);
    if (alone.data && shared.data && memcmp(alone.data, shared.data, bytes_of(alone)) != 0)
        fail_msg("%s of %s depends on threads or constants", pum_op_name(op),
                 pum_shape_format(&inputs[0].shape).text);
    return alone;
}

void check_element(array a, int64_t index, double expected, double tolerance, const char *file,
                   int line)
{
    double actual = element(a, index);
    if (actual == expected || (isnan(actual) && isnan(expected)) ||
        (isfinite(expected) && fabs(actual - expected) <= tolerance * fmax(1, fabs(expected))))
        return;
    fail_msg("%s:%d: element %d of %s is %.9g, not %.9g", file, line, (int)index,
             pum_shape_format(&a.shape).text, actual, expected);
}

void check_array(array a, array expected, double tolerance, const char *file, int line)
{
    assert_int_equal(count_of(a), count_of(expected));
    for (int64_t i = 0; i < count_of(a); i++)
        check_element(a, i, element(expected, i), tolerance, file, line);
}
