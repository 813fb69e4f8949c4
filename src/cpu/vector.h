// Four floats at a time, which every processor of interest can do, and the small pieces of
// arithmetic that several ops share. A compiler may not reorder a sum by itself.
#pragma once

#include <stdint.h>
#include <string.h>

typedef float pum_float4 __attribute__((vector_size(16)));
typedef uint32_t pum_bits4 __attribute__((vector_size(16)));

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

// Puts `value` in the lanes where `mask`, the result of a comparison, holds.
static inline pum_float4 pum_replace4(pum_float4 vector, pum_bits4 mask, float value)
{
    pum_float4 all = {value, value, value, value};
    return (pum_float4)(((pum_bits4)all & mask) | ((pum_bits4)vector & ~mask));
}

// 1 / (1 + e^t) with t = -x, to a few units in the last place. For the whole number n nearest to
// t / ln 2, e^t is 2^n e^r, and r is so small that Taylor's series needs eight terms.
static inline pum_float4 pum_sigmoid4(pum_float4 x)
{
    const float rounder = 0x1.8p23f;      // Adding it leaves a whole number in the lowest bits.
    const float ln2_high = 0.693359375f;  // Short enough for an exact product with n.
    const float ln2_low = -2.12194440e-4f;
    pum_float4 t = pum_replace4(-x, (pum_bits4)(x > 80), -80);
    t = pum_replace4(t, (pum_bits4)(x < -89), 89);  // This overflows, as it should.

    pum_float4 rounded = t * 1.44269504f + rounder;
    pum_float4 n = rounded - rounder;
    pum_float4 r = t - n * ln2_high - n * ln2_low;
    pum_float4 square = r * r;
    pum_float4 tail = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720 + r * (1.0f / 5040));
    pum_float4 series = 1 + (r + square * ((0.5f + r * (1.0f / 6)) + square * tail));
    pum_float4 half_power = (pum_float4)(((pum_bits4)rounded + 126) << 23);  // 2^128 is no float.
    return 1 / (1 + 2 * series * half_power);
}

static inline float pum_sigmoid1(float x)
{
    return pum_sigmoid4((pum_float4){x})[0];
}
