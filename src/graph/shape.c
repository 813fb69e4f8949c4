// Arithmetic on shapes. Only pum_shape_is_valid() guards against overflow: it bounds every product
// of dimensions, those of an empty shape included.
#include "graph/shape.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool pum_shape_is_valid(const pum_shape *shape)
{
    if (shape->rank < 0 || shape->rank > PUM_MAX_RANK)
        return false;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        pum_dim dim = shape->dims[axis];
        if (dim < 0 || !pum_checked_mul(count, pum_max(dim, 1), &count))
            return false;
    }
    return count < PUM_MAX_ELEMENTS;
}

bool pum_shape_equal(const pum_shape *a, const pum_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(pum_dim)) == 0;
}

int64_t pum_shape_count(const pum_shape *shape)
{
    return pum_shape_product(shape, 0, shape->rank);
}

int64_t pum_shape_product(const pum_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

void pum_shape_strides(const pum_shape *shape, int64_t strides[PUM_MAX_RANK])
{
    for (int axis = 0; axis < PUM_MAX_RANK; axis++)
        strides[axis] = axis < shape->rank ? pum_shape_product(shape, axis + 1, shape->rank) : 0;
}

// Counted from the innermost axis; missing axes have extent 1.
static pum_dim dim_from_end(const pum_shape *shape, int back)
{
    return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

bool pum_shape_broadcast(const pum_shape *a, const pum_shape *b, pum_shape *out)
{
    pum_shape result = {.rank = (int)pum_max(a->rank, b->rank)};
    for (int back = 0; back < result.rank; back++) {
        pum_dim x = dim_from_end(a, back);
        pum_dim y = dim_from_end(b, back);
        if (x != y && x != 1 && y != 1)
            return false;
        result.dims[result.rank - 1 - back] = x == 1 ? y : x;
    }
    *out = result;
    return true;
}

// The number of dimensions that can be read, even if the rank is not valid.
static int stored_rank(int rank)
{
    return (int)pum_clamp(rank, 0, PUM_MAX_RANK);
}

pum_shape pum_shape_of_tensor(const pum_tensor *tensor)
{
    pum_shape shape = {.rank = tensor->rank};
    memcpy(shape.dims, tensor->shape, (size_t)stored_rank(tensor->rank) * sizeof(pum_dim));
    return shape;
}

pum_tensor pum_tensor_of_shape(pum_dtype dtype, const pum_shape *shape, const void *data)
{
    pum_tensor tensor = {.dtype = dtype, .rank = shape->rank, .data = data};
    memcpy(tensor.shape, shape->dims, (size_t)stored_rank(shape->rank) * sizeof(pum_dim));
    return tensor;
}

pum_shape_text pum_shape_format(const pum_shape *shape)
{
    pum_shape_text out = {"scalar"};
    size_t length = 0;
    for (int axis = 0; axis < stored_rank(shape->rank); axis++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                                   axis > 0 ? "x" : "", shape->dims[axis]);
    return out;
}
