// Dimensions and shapes.
#pragma once

#include "base/error.h"

// The extent of an axis. A graph is emitted for given input shapes, so each is a known number.
typedef int64_t pum_dim;

// Tensors have fewer elements than this, so that kernels can index them with 32-bit integers.
#define PUM_MAX_ELEMENTS ((int64_t)1 << 31)

typedef struct pum_shape {
    int rank;
    pum_dim dims[PUM_MAX_RANK];  // Outermost first; zero beyond the rank.
} pum_shape;

// PUM_SHAPE(1, channels, height, width)
#define PUM_SHAPE(...)                                                                             \
    ((pum_shape){(int)(sizeof((pum_dim[]){__VA_ARGS__}) / sizeof(pum_dim)), {__VA_ARGS__}})

// A set of axes: bit `a` stands for axis `a`.
typedef uint32_t pum_axes;

static inline bool pum_axes_has(pum_axes axes, int axis)
{
    return (axes >> axis & 1) != 0;
}

// Whether the rank is in range, no dimension is negative and the product of those that are not zero
// is below PUM_MAX_ELEMENTS. The shapes in a graph are valid, and the functions below rely on it.
bool pum_shape_is_valid(const pum_shape *shape);

bool pum_shape_equal(const pum_shape *a, const pum_shape *b);
int64_t pum_shape_count(const pum_shape *shape);

// The product of the dimensions from `first` up to, but without, `end`.
int64_t pum_shape_product(const pum_shape *shape, int first, int end);

// Row-major strides, in elements.
void pum_shape_strides(const pum_shape *shape, int64_t strides[PUM_MAX_RANK]);

// NumPy's broadcasting. False if the two do not fit.
bool pum_shape_broadcast(const pum_shape *a, const pum_shape *b, pum_shape *out);

pum_shape pum_shape_of_tensor(const pum_tensor *tensor);
pum_tensor pum_tensor_of_shape(pum_dtype dtype, const pum_shape *shape, const void *data);

// "3x224x224", or "scalar", for messages: printf("%s", pum_shape_format(&shape).text).
typedef struct pum_shape_text {
    char text[PUM_MAX_RANK * 21];
} pum_shape_text;
pum_shape_text pum_shape_format(const pum_shape *shape);
