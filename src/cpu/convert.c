// The table of element types, and the cast. Every cast passes through float32, which is exact
// wherever the target could tell the difference: it only rounds integers that saturate anyway.
#include "cpu/convert.h"

#include "base/half.h"
#include "cpu/op.h"

#include <math.h>
#include <string.h>

#define CHUNK 1024

static void read_half(const void *data, int64_t count, float *out)
{
    pum_halves_to_floats(data, (size_t)count, out);
}

static void write_half(const float *values, int64_t count, void *out)
{
    pum_floats_to_halves(values, (size_t)count, out);
}

static void write_float(const float *values, int64_t count, void *out)
{
    memcpy(out, values, (size_t)count * sizeof(float));
}

static int64_t saturate(float value, int64_t low, int64_t high)
{
    if (isnan(value))
        return 0;
    return value <= (float)low ? low : value >= (float)high ? high : (int64_t)value;
}

// `narrowed` is an expression of the float x.
#define INTEGER_TYPE(name, type, narrowed)                                                         \
    static void read_##name(const void *restrict data, int64_t count, float *restrict out)         \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] = (float)((const type *)data)[i];                                               \
    }                                                                                              \
    static void write_##name(const float *restrict values, int64_t count, void *restrict out)      \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++) {                                                      \
            float x = values[i];                                                                   \
            ((type *)out)[i] = (type)(narrowed);                                                   \
        }                                                                                          \
    }

INTEGER_TYPE(int32, int32_t, saturate(x, INT32_MIN, INT32_MAX))
INTEGER_TYPE(int8, int8_t, saturate(x, INT8_MIN, INT8_MAX))
INTEGER_TYPE(uint8, uint8_t, saturate(x, 0, UINT8_MAX))
INTEGER_TYPE(boolean, uint8_t, x != 0)

static const struct {
    void (*read)(const void *data, int64_t count, float *out);
    void (*write)(const float *values, int64_t count, void *out);
} types[] = {
    [PUM_FLOAT32] = {NULL, write_float},        [PUM_FLOAT16] = {read_half, write_half},
    [PUM_INT32] = {read_int32, write_int32},    [PUM_INT8] = {read_int8, write_int8},
    [PUM_BOOL] = {read_boolean, write_boolean}, [PUM_UINT8] = {read_uint8, write_uint8},
};

const float *pum_cpu_read_floats(pum_dtype dtype, const void *data, int64_t first, int64_t count,
                                 float *buffer)
{
    if (dtype == PUM_FLOAT32)
        return (const float *)data + first;
    types[dtype].read((const char *)data + (size_t)first * pum_dtype_size(dtype), count, buffer);
    return buffer;
}

void pum_cpu_write_floats(pum_dtype dtype, const float *values, int64_t count, void *out)
{
    types[dtype].write(values, count, out);
}

static void cast_elements(const pum_cpu_task *task)
{
    pum_dtype from = pum_cpu_input(task->op, 0)->dtype;
    pum_dtype to = pum_cpu_output(task->op)->dtype;
    for (int64_t first = task->first; first < task->end; first += CHUNK) {
        float buffer[CHUNK];
        int64_t count = pum_min(CHUNK, task->end - first);
        const float *values = pum_cpu_read_floats(from, task->inputs[0], first, count, buffer);
        pum_cpu_write_floats(to, values, count,
                             (char *)task->output + (size_t)first * pum_dtype_size(to));
    }
}

bool pum_cpu_prepare_cast(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    if (pum_cpu_input(op, 0)->dtype == pum_cpu_output(op)->dtype)
        return pum_cpu_prepare_copy(op, arena, work);
    *work = (pum_cpu_work){cast_elements, pum_shape_count(&pum_cpu_output(op)->shape), 1};
    return true;
}
