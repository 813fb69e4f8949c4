// Four floats at a time, which every processor of interest can do, and the small pieces of
// arithmetic that several ops share. A compiler may not reorder a sum by itself.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef float pum_float4 __attribute__((vector_size(16)));

static inline pum_float4 pum_load4(const float *source)
{
    pum_float4 vector;
    memcpy(&vector, source, sizeof vector);
    return vector;
}

static inline void pum_store4(float *target, pum_float4 vector)
{
    memcpy(target, &vector, sizeof vector);
}

static inline float pum_dot(const float *x, const float *y, int64_t count)
{
    pum_float4 sums[4] = {{0}};
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
#pragma GCC unroll 4
        for (int v = 0; v < 4; v++)
            sums[v] += pum_load4(x + i + 4 * v) * pum_load4(y + i + 4 * v);
    }
    pum_float4 lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    float sum = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    for (; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static inline void pum_add_scaled(float *restrict sums, const float *x, float scale, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += scale * x[i];
}

static inline void pum_copy_strided(float *restrict out, const float *in, int64_t stride,
                                    int64_t count)
{
    if (stride == 1) {
        memcpy(out, in, (size_t)count * sizeof(float));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        out[i] = in[i * stride];
}

static inline float pum_sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}
