// The element types.
#include <pumice/pumice.h>

#include "base/numbers.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [PUM_FLOAT32] = {"float32", 4}, [PUM_FLOAT16] = {"float16", 2}, [PUM_INT32] = {"int32", 4},
    [PUM_INT8] = {"int8", 1},       [PUM_BOOL] = {"bool", 1},
};

const char *pum_dtype_name(pum_dtype dtype)
{
    return (size_t)dtype < PUM_COUNT_OF(dtypes) ? dtypes[dtype].name : NULL;
}

size_t pum_dtype_size(pum_dtype dtype)
{
    return (size_t)dtype < PUM_COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}
