// Conversions on the bits of the two formats, and with F16C on x86 processors that have it. Both
// ways give the same bits, NaNs included.
//
//     float   sign, 8 bits of exponent biased by 127, 23 bits of fraction
//     half    sign, 5 bits of exponent biased by 15,  10 bits of fraction
#include "base/half.h"

#include <stdbool.h>
#include <string.h>

enum {
    DROPPED_BITS = 23 - 10,
    REBIAS = (127 - 15) << 23,
    HALF_INFINITY = 0x7C00,
    HALF_QUIET_NAN = 0x7E00,
    HALF_SMALLEST_NORMAL = 0x0400,
    FLOAT_INFINITY = 0x7F800000,
    FLOAT_QUIET_NAN = 0x7FC00000,
};

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint32_t widen(uint32_t magnitude)
{
    if (magnitude > HALF_INFINITY)
        return FLOAT_QUIET_NAN | magnitude << DROPPED_BITS;
    if (magnitude == HALF_INFINITY)
        return FLOAT_INFINITY;
    if (magnitude < HALF_SMALLEST_NORMAL)
        return bits_of((float)magnitude * 0x1p-24f);
    return (magnitude << DROPPED_BITS) + REBIAS;
}

float pum_half_to_float(uint16_t half)
{
    uint32_t bits = (half & 0x8000u) << 16 | widen(half & 0x7FFFu);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t shift_to_nearest_even(uint32_t bits, uint32_t shift)
{
    uint32_t odd = bits >> shift & 1;
    return (bits + (1u << (shift - 1)) - 1 + odd) >> shift;
}

static uint32_t narrow(uint32_t magnitude)
{
    if (magnitude > FLOAT_INFINITY)
        return HALF_QUIET_NAN | (magnitude >> DROPPED_BITS & 0x3FF);
    if (magnitude >= bits_of(0x1p16f))
        return HALF_INFINITY;
    if (magnitude >= bits_of(0x1p-14f))  // A carry out of the fraction raises the exponent.
        return shift_to_nearest_even(magnitude - REBIAS, DROPPED_BITS);
    if (magnitude < bits_of(0x1p-25f))
        return 0;
    // A subnormal half counts units of 2^-24.
    return shift_to_nearest_even((magnitude & 0x7FFFFF) | 0x800000, 126 - (magnitude >> 23));
}

uint16_t pum_float_to_half(float value)
{
    uint32_t bits = bits_of(value);
    return (uint16_t)((bits >> 16 & 0x8000) | narrow(bits & 0x7FFFFFFF));
}

// widen_many() and narrow_many() convert as many leading elements as suits them, and say how many.
#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

// Every processor with AVX2 has F16C, which not every compiler can ask for by name.
static bool has_vectors(void)
{
    return __builtin_cpu_supports("avx2");
}

__attribute__((target("f16c"))) static size_t widen_many(const uint16_t *in, size_t count,
                                                         float *out)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(in + i))));
    return i;
}

__attribute__((target("f16c"))) static size_t narrow_many(const float *in, size_t count,
                                                          uint16_t *out)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT);
        _mm_storeu_si128((void *)(out + i), halves);
    }
    return i;
}
#else
#define has_vectors() false
#define widen_many(in, count, out) 0
#define narrow_many(in, count, out) 0
#endif

void pum_halves_to_floats(const uint16_t *halves, size_t count, float *out)
{
    for (size_t i = has_vectors() ? widen_many(halves, count, out) : 0; i < count; i++)
        out[i] = pum_half_to_float(halves[i]);
}

void pum_floats_to_halves(const float *values, size_t count, uint16_t *out)
{
    for (size_t i = has_vectors() ? narrow_many(values, count, out) : 0; i < count; i++)
        out[i] = pum_float_to_half(values[i]);
}
