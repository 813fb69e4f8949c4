// Single numbers, read, written and converted. Everything passes through a double, except from one
// integer type to another, where all 64 bits count.
#include "element.h"

#include <math.h>
#include <string.h>

static const element_type element_types[] = {
    {"bool", KIND_BOOL, 1},
    {"int8", KIND_SIGNED, 1},
    {"int16", KIND_SIGNED, 2},
    {"int32", KIND_SIGNED, 4},
    {"int64", KIND_SIGNED, 8},
    {"uint8", KIND_UNSIGNED, 1},
    {"uint16", KIND_UNSIGNED, 2},
    {"uint32", KIND_UNSIGNED, 4},
    {"uint64", KIND_UNSIGNED, 8},
    {"float16", KIND_FLOAT, 2},
    {"float32", KIND_FLOAT, 4},
    {"float64", KIND_FLOAT, 8},
    {"bfloat16", KIND_FLOAT, 2, .upper_half = true},
};

const element_type *element_type_find(int kind, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if ((int)element_types[i].kind == kind && element_types[i].size == size)
            return &element_types[i];
    return NULL;
}

const element_type *element_type_of(pum_dtype dtype)
{
    const char *name = pum_dtype_name(dtype);
    for (size_t i = 0; name && i < COUNT_OF(element_types); i++)
        if (strcmp(element_types[i].name, name) == 0)
            return &element_types[i];
    report("error", "the command line cannot handle tensors of type %s", name ? name : "unknown");
    return NULL;
}

// A half has a sign bit, 5 bits of exponent with a bias of 15, and 10 bits of fraction.
enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7e00,
    HALF_UNIT = 0x400,  // The implicit leading bit.
};

static double half_to_double(uint16_t half)
{
    int exponent = (half & HALF_INFINITY) / HALF_UNIT;
    int fraction = half % HALF_UNIT;
    double magnitude;
    if ((half & HALF_INFINITY) == HALF_INFINITY)
        magnitude = fraction ? NAN : INFINITY;
    else
        magnitude = exponent ? ldexp(HALF_UNIT + fraction, exponent - 25) : ldexp(fraction, -24);
    return half & HALF_SIGN ? -magnitude : magnitude;
}

static uint16_t half_from_double(double value)
{
    int sign = signbit(value) ? HALF_SIGN : 0;
    double magnitude = fabs(value);
    if (isnan(value))
        return HALF_NAN;
    if (magnitude >= 0x1p16)
        return (uint16_t)(sign | HALF_INFINITY);
    // The leading bit, and a carry from rounding, spill into the exponent.
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    int significand = (int)rint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(sign | ((exponent + 14) * HALF_UNIT + significand));
}

// Rounds to the nearest, and ties to even.
static uint16_t upper_half_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((isnan(value) ? bits | 1U << 22 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Sign-extended if the type is signed.
static uint64_t load_bits(const element_type *type, const void *element)
{
    uint64_t bits = 0;
    memcpy(&bits, element, type->size);
    if (type->kind == KIND_BOOL)
        return bits != 0;
    uint64_t sign = type->kind == KIND_SIGNED ? UINT64_C(1) << (8 * type->size - 1) : 0;
    return (bits ^ sign) - sign;
}

double element_load(const element_type *type, const void *element)
{
    if (type->kind == KIND_SIGNED)
        return (double)(int64_t)load_bits(type, element);
    if (type->kind != KIND_FLOAT)
        return (double)load_bits(type, element);

    if (type->size == sizeof(float) || type->upper_half) {
        float single = 0;
        memcpy((char *)&single + sizeof single - type->size, element, type->size);
        return single;
    }
    if (type->size == sizeof(double)) {
        double value;
        memcpy(&value, element, sizeof value);
        return value;
    }
    return half_to_double((uint16_t)load_bits(type, element));
}

static bool store_integer(const element_type *type, uint64_t bits, bool negative, void *element)
{
    memcpy(element, &bits, type->size);
    bool reads_negative = type->kind == KIND_SIGNED && (int64_t)bits < 0;
    return load_bits(type, element) == bits && reads_negative == negative;
}

bool element_store(const element_type *type, double value, void *element)
{
    if (type->kind != KIND_FLOAT) {
        double whole = rint(value);
        return fabs(whole) < 0x1p63 &&
               store_integer(type, (uint64_t)(int64_t)whole, whole < 0, element);
    }
    if (type->size == sizeof(float))
        memcpy(element, &(float){(float)value}, sizeof(float));
    else if (type->size == sizeof(double))
        memcpy(element, &value, sizeof value);
    else if (type->upper_half)
        memcpy(element, &(uint16_t){upper_half_of((float)value)}, sizeof(uint16_t));
    else
        memcpy(element, &(uint16_t){half_from_double(value)}, sizeof(uint16_t));
    return !isfinite(value) || isfinite(element_load(type, element));
}

bool element_convert(const element_type *from, const void *source, const element_type *to,
                     void *target)
{
    double value = element_load(from, source);
    if (from->kind == KIND_FLOAT)
        return element_store(to, value, target);
    if (to->kind != KIND_FLOAT)
        return store_integer(to, load_bits(from, source), value < 0, target);
    // From 2^53 on, `value` itself may have been rounded.
    return fabs(value) < 0x1p53 && element_store(to, value, target) &&
           element_load(to, target) == value;
}
