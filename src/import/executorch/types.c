// PyTorch's element types and memory formats.
#include "import/executorch/model.h"

#include "base/numbers.h"
#include "graph/dtype.h"

#include <string.h>

bool pum_et_scalar_type(int64_t code, pum_dtype *out)
{
    static const struct {
        int code;
        pum_dtype dtype;
    } types[] = {
        {0, PUM_UINT8},   {1, PUM_INT8},    {2, PUM_INT16},   {3, PUM_INT32},   {4, PUM_INT64},
        {5, PUM_FLOAT16}, {6, PUM_FLOAT32}, {7, PUM_FLOAT64}, {11, PUM_BOOL},   {15, PUM_BFLOAT16},
        {22, PUM_UINT16}, {27, PUM_UINT16}, {28, PUM_UINT32}, {29, PUM_UINT64},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(types); i++) {
        if (types[i].code == code) {
            *out = types[i].dtype;
            return true;
        }
    }
    return false;
}

pum_dtype pum_et_working_dtype(pum_dtype dtype)
{
    pum_dtype carrier = pum_dtype_carrier(dtype);
    if (carrier == PUM_FLOAT16)
        return PUM_FLOAT32;
    return carrier == PUM_INT8 || carrier == PUM_UINT8 ? PUM_INT32 : carrier;
}

pum_dtype pum_et_dtype_of(const et_value *value)
{
    static const pum_dtype dtypes[ET_TENSOR] = {[ET_INT] = PUM_INT64,
                                                [ET_DOUBLE] = PUM_FLOAT64,
                                                [ET_BOOL] = PUM_BOOL,
                                                [ET_STRING] = PUM_UINT8};
    return value->kind == ET_TENSOR ? value->dtype : dtypes[value->kind];
}

void pum_et_reorder(const void *data, size_t size, const pum_shape *shape, const uint8_t *order,
                    void *out)
{
    int64_t strides[PUM_MAX_RANK];
    pum_shape_strides(shape, strides);
    for (int64_t from = 0, count = pum_shape_count(shape); from < count; from++) {
        int64_t to = order ? 0 : from, rest = from;
        for (int i = shape->rank - 1; order && i >= 0; i--) {
            to += rest % shape->dims[order[i]] * strides[order[i]];
            rest /= shape->dims[order[i]];
        }
        memcpy((char *)out + (size_t)to * size, (const char *)data + (size_t)from * size, size);
    }
}
