#include "plan/maker.h"

#include "base/half.h"
#include "test.h"

#include <math.h>

void maker_start(maker *m, uint64_t seed)
{
    *m = (maker){.state = seed};
    m->builder = pum_builder_start(&m->graph, NULL, &m->error);
    m->builder.name = "node";
    m->b = &m->builder;
}

void maker_release(maker *m)
{
    pum_graph_release(&m->graph);
    pum_arena_release(&m->data);
}

static uint32_t next(maker *m)
{
    m->state = m->state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((m->state ^ m->state >> 29) * 0x9E3779B97F4A7C15U >> 32);
}

int64_t pick(maker *m, int64_t low, int64_t high)
{
    return low + next(m) % (high - low + 1);
}

static void *fill(maker *m, pum_dtype dtype, const pum_shape *shape, float low, float high)
{
    int64_t count = pum_shape_count(shape);
    void *data = pum_arena_alloc(&m->data, (size_t)count, pum_dtype_size(dtype));
    assert_non_null(data);
    // A stream of its own, so that the tensors after this one do not depend on its size.
    maker stream = {.state = next(m)};
    for (int64_t i = 0; i < count; i++) {
        float value = low + (high - low) * (float)(next(&stream) >> 8) / (1 << 24);
        if (dtype == PUM_FLOAT32)
            ((float *)data)[i] = value;
        else if (dtype == PUM_FLOAT16)
            ((uint16_t *)data)[i] = pum_float_to_half(value);
        else if (dtype == PUM_INT32)
            ((int32_t *)data)[i] = (int32_t)lrintf(value);
        else
            ((int8_t *)data)[i] = (int8_t)lrintf(value);
    }
    return data;
}

pum_id typed_input(maker *m, pum_dtype dtype, pum_shape shape, float low, float high)
{
    assert_true(m->input_count < MOST_INPUTS);
    m->inputs[m->input_count] = fill(m, dtype, &shape, low, high);
    m->input_bytes[m->input_count++] = (size_t)pum_shape_count(&shape) * pum_dtype_size(dtype);
    return pum_build_input(m->b, "input", dtype, shape);
}

pum_id typed_constant(maker *m, pum_dtype dtype, pum_shape shape, float low, float high)
{
    return pum_build_constant(m->b, dtype, shape, fill(m, dtype, &shape, low, high));
}

pum_id input(maker *m, pum_shape shape)
{
    return typed_input(m, PUM_FLOAT32, shape, -1, 1);
}

pum_id constant(maker *m, pum_shape shape)
{
    return typed_constant(m, PUM_FLOAT32, shape, -1, 1);
}

pum_id kept(maker *m, pum_shape shape, bool is_cache)
{
    assert_true(m->state_count < MOST_STATES);
    const void *initial = fill(m, PUM_FLOAT32, &shape, -1, 1);
    m->states[m->state_count] = (pum_state_info){"state", PUM_FLOAT32, shape, initial, is_cache};
    return pum_build_state(m->b, m->state_count++, "state", PUM_FLOAT32, shape);
}

pum_id conv_layer(maker *m, pum_id x, int64_t outputs, int64_t size, int64_t stride, int64_t groups)
{
    int64_t inputs = pum_build_shape(m->b, x).dims[1] / groups;
    float bound = sqrtf(3.0F / (float)(inputs * size * size));
    pum_id weights =
        typed_constant(m, PUM_FLOAT32, PUM_SHAPE(outputs, inputs, size, size), -bound, bound);
    pum_window window = {size, stride, 1, size / 2, (size - 1) / 2};
    x = pum_build_conv(m->b, x, weights, &(pum_conv_attrs){{window, window}, groups});
    return pum_build_binary(m->b, PUM_FN_ADD, x, constant(m, PUM_SHAPE(outputs, 1, 1)));
}

pum_id relu(maker *m, pum_id x)
{
    return pum_build_with_scalar(m->b, PUM_FN_MAX, x, 0);
}
