// The element types.
#include "graph/dtype.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    pum_dtype carrier;
} dtypes[] = {
    [PUM_FLOAT32] = {"float32", 4, PUM_FLOAT32}, [PUM_FLOAT16] = {"float16", 2, PUM_FLOAT16},
    [PUM_INT32] = {"int32", 4, PUM_INT32},       [PUM_INT8] = {"int8", 1, PUM_INT8},
    [PUM_BOOL] = {"bool", 1, PUM_BOOL},          [PUM_UINT8] = {"uint8", 1, PUM_UINT8},
    [PUM_INT16] = {"int16", 2, PUM_INT32},       [PUM_UINT16] = {"uint16", 2, PUM_INT32},
    [PUM_UINT32] = {"uint32", 4, PUM_INT32},     [PUM_INT64] = {"int64", 8, PUM_INT32},
    [PUM_UINT64] = {"uint64", 8, PUM_INT32},     [PUM_BFLOAT16] = {"bfloat16", 2, PUM_FLOAT32},
    [PUM_FLOAT64] = {"float64", 8, PUM_FLOAT32},
};

const char *pum_dtype_name(pum_dtype dtype)
{
    return (size_t)dtype < PUM_COUNT_OF(dtypes) ? dtypes[dtype].name : NULL;
}

size_t pum_dtype_size(pum_dtype dtype)
{
    return (size_t)dtype < PUM_COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}

pum_dtype pum_dtype_carrier(pum_dtype dtype)
{
    return dtypes[dtype].carrier;
}

// An element of a type that has a carrier, which in a file may lie at any address.
typedef union element {
    int16_t int16;
    uint16_t uint16;
    uint32_t uint32;
    int64_t int64;
    uint64_t uint64;
    float float32;
    double float64;
} element;

static int64_t integer_of(pum_dtype dtype, element e)
{
    switch (dtype) {
    case PUM_INT16:
        return e.int16;
    case PUM_UINT16:
        return e.uint16;
    case PUM_UINT32:
        return e.uint32;
    default:
        return dtype == PUM_UINT64 && e.int64 < 0 ? INT64_MAX : e.int64;
    }
}

static float float_of(pum_dtype dtype, element e)
{
    if (dtype == PUM_FLOAT64)
        return (float)e.float64;
    return (element){.uint32 = (uint32_t)e.uint16 << 16}.float32;
}

bool pum_dtype_to_carrier(pum_dtype dtype, const void *data, int64_t count, void *out)
{
    size_t size = dtypes[dtype].size;
    bool fits = true;
    if (dtypes[dtype].carrier == dtype && count > 0)
        memcpy(out, data, (size_t)count * size);
    for (int64_t i = 0; i < count && dtypes[dtype].carrier != dtype; i++) {
        element e = {0};
        memcpy(&e, (const char *)data + (size_t)i * size, size);
        if (dtypes[dtype].carrier == PUM_FLOAT32) {
            ((float *)out)[i] = float_of(dtype, e);
            continue;
        }
        int64_t value = integer_of(dtype, e);
        ((int32_t *)out)[i] = (int32_t)pum_clamp(value, INT32_MIN, INT32_MAX);
        fits &= ((int32_t *)out)[i] == value;
    }
    return fits;
}

static element from_float(pum_dtype dtype, float value)
{
    if (dtype == PUM_FLOAT64)
        return (element){.float64 = value};
    uint32_t bits = (element){.float32 = value}.uint32;
    uint32_t rounded = isnan(value) ? bits | 1U << 22 : bits + 0x7FFF + (bits >> 16 & 1);
    return (element){.uint16 = (uint16_t)(rounded >> 16)};
}

static element from_integer(pum_dtype dtype, int32_t value)
{
    if (dtypes[dtype].size == 2)
        return (element){.uint16 = (uint16_t)value};
    return dtype == PUM_UINT32 ? (element){.uint32 = (uint32_t)value} : (element){.int64 = value};
}

void pum_dtype_from_carrier(pum_dtype dtype, const void *data, int64_t count, void *out)
{
    size_t size = dtypes[dtype].size;
    for (int64_t i = 0; i < count; i++) {
        element e = dtypes[dtype].carrier == PUM_FLOAT32
                        ? from_float(dtype, ((const float *)data)[i])
                        : from_integer(dtype, ((const int32_t *)data)[i]);
        memcpy((char *)out + (size_t)i * size, &e, size);
    }
}
