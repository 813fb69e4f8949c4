// Integer helpers, and arithmetic that reports overflow for sizes that come from files.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PUM_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t pum_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t pum_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t pum_clamp(int64_t value, int64_t low, int64_t high)
{
    return pum_min(pum_max(value, low), high);
}

// For a >= 0 and b > 0.
static inline int64_t pum_div_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t pum_round_up(int64_t a, int64_t b)
{
    return pum_div_up(a, b) * b;
}

// Rounds towards minus infinity, for any a and b > 0.
static inline int64_t pum_div_down(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

// Not negative; 0 only for two zeros.
static inline int64_t pum_gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

// These return false if the result does not fit.
static inline bool pum_checked_add(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_add_overflow(a, b, out);
}

static inline bool pum_checked_mul(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_mul_overflow(a, b, out);
}
