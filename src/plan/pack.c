// A padded constant is a list of rows, one for each position along the other axes. Each row is
// gathered from along the lane axis, and converted on the way.

#include "plan/pack.h"

#include "base/half.h"
#include "base/numbers.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#define PIECE 256            // Elements that are converted at a time.
#define TASK_ELEMENTS 65536  // Worth waking a thread for.

typedef struct packing {
    const pum_value *constant;
    pum_dtype dtype;
    uint8_t *out;
    int64_t rows, rows_a_task;
    int64_t extent, stride;  // Of the lane axis in the constant.
    atomic_bool overflow;
} packing;

static inline void gather_sized(const uint8_t *from, int64_t stride, int64_t count, size_t size,
                                uint8_t *to)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, from + (size_t)(i * stride) * size, size);
}

// Spelled out for each size, so that the copies become plain moves.
static void gather(const void *from, int64_t stride, int64_t count, size_t size, void *to)
{
    if (stride == 1)
        memcpy(to, from, (size_t)count * size);
    else if (size == 4)
        gather_sized(from, stride, count, 4, to);
    else if (size == 2)
        gather_sized(from, stride, count, 2, to);
    else
        gather_sized(from, stride, count, 1, to);
}

static bool overflows_half(const float *values, int64_t count)
{
    int lost = 0;
    for (int64_t i = 0; i < count; i++)
        lost |= (fabsf(values[i]) > PUM_HALF_MAX) & (fabsf(values[i]) <= FLT_MAX);
    return lost;
}

static void pack_piece(packing *p, const void *from, int64_t count, void *to)
{
    float floats[PIECE];
    uint16_t halves[PIECE];
    if (p->dtype == p->constant->dtype) {
        gather(from, p->stride, count, pum_dtype_size(p->dtype), to);
    } else if (p->dtype == PUM_FLOAT32) {
        gather(from, p->stride, count, sizeof *halves, halves);
        pum_halves_to_floats(halves, (size_t)count, to);
    } else {
        gather(from, p->stride, count, sizeof *floats, floats);
        pum_floats_to_halves(floats, (size_t)count, to);
        if (overflows_half(floats, count))
            atomic_store(&p->overflow, true);
    }
}

static void pack_rows(void *context, int64_t task, int worker)
{
    (void)worker;
    packing *p = context;
    int64_t from_size = (int64_t)pum_dtype_size(p->constant->dtype);
    int64_t to_size = (int64_t)pum_dtype_size(p->dtype);
    int64_t end = pum_min((task + 1) * p->rows_a_task, p->rows);
    for (int64_t row = task * p->rows_a_task; row < end; row++) {
        int64_t from = row / p->stride * p->stride * p->extent + row % p->stride;
        int64_t to = row * pum_round_up(p->extent, PUM_LANES);
        for (int64_t i = 0; i < p->extent; i += PIECE)
            pack_piece(p, (const uint8_t *)p->constant->data + (from + i * p->stride) * from_size,
                       pum_min(PIECE, p->extent - i), p->out + (to + i) * to_size);
    }
}

pum_status pum_pack(const pum_value *constant, const pum_layout *layout, pum_pool *pool,
                    pum_error *error, void *out)
{
    const pum_shape *shape = &constant->shape;
    if (layout->dense) {
        memcpy(out, constant->data, (size_t)pum_value_bytes(constant));
        return PUM_OK;
    }
    int64_t extent = shape->dims[layout->lanes];
    packing p = {
        .constant = constant,
        .dtype = layout->dtype,
        .out = out,
        .rows = pum_shape_count(shape) / extent,
        .rows_a_task = pum_div_up(TASK_ELEMENTS, extent),
        .extent = extent,
        .stride = pum_shape_product(shape, layout->lanes + 1, shape->rank),
    };
    pum_pool_run(pool, pum_div_up(p.rows, p.rows_a_task), pack_rows, &p);
    if (!atomic_load(&p.overflow))
        return PUM_OK;
    return pum_fail(error, PUM_OVERFLOW,
                    "weights of shape %s exceed the range of fp16; use the precision fp32",
                    pum_shape_format(shape).text);
}
