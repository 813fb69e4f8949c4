// ONNX's element types, and Pumice's for them.
#include "base/numbers.h"
#include "import/onnx/model.h"

static const struct {
    const char *name;
    bool supported;
    pum_dtype dtype;
} types[] = {
    [ONNX_UNDEFINED] = {"undefined"},
    [ONNX_FLOAT] = {"float32", true, PUM_FLOAT32},
    [ONNX_UINT8] = {"uint8", true, PUM_UINT8},
    [ONNX_INT8] = {"int8", true, PUM_INT8},
    [ONNX_UINT16] = {"uint16", true, PUM_UINT16},
    [ONNX_INT16] = {"int16", true, PUM_INT16},
    [ONNX_INT32] = {"int32", true, PUM_INT32},
    [ONNX_INT64] = {"int64", true, PUM_INT64},
    [ONNX_STRING] = {"string"},
    [ONNX_BOOL] = {"bool", true, PUM_BOOL},
    [ONNX_FLOAT16] = {"float16", true, PUM_FLOAT16},
    [ONNX_DOUBLE] = {"float64", true, PUM_FLOAT64},
    [ONNX_UINT32] = {"uint32", true, PUM_UINT32},
    [ONNX_UINT64] = {"uint64", true, PUM_UINT64},
    {"complex64"},
    {"complex128"},
    [ONNX_BFLOAT16] = {"bfloat16", true, PUM_BFLOAT16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    [ONNX_UINT4] = {"uint4", true, PUM_UINT8},
    [ONNX_INT4] = {"int4", true, PUM_INT8},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
};

const char *pum_onnx_type_name(onnx_type type)
{
    return (size_t)type < PUM_COUNT_OF(types) ? types[type].name : "unknown";
}

bool pum_onnx_dtype_of(onnx_type type, pum_dtype *out)
{
    bool supported = (size_t)type < PUM_COUNT_OF(types) && types[type].supported;
    *out = supported ? types[type].dtype : PUM_FLOAT32;
    return supported;
}

onnx_type pum_onnx_type_of(pum_dtype dtype)
{
    for (size_t type = 0; type < PUM_COUNT_OF(types); type++)
        if (types[type].supported && types[type].dtype == dtype)
            return (onnx_type)type;
    return ONNX_UNDEFINED;
}
