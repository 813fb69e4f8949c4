// Short names for arithmetic on float32, so that an importer's formulas read as formulas.
#pragma once

#include "import/builder.h"

static inline pum_id add(pum_builder *b, pum_id x, pum_id y)
{
    return pum_build_binary(b, PUM_FN_ADD, x, y);
}

static inline pum_id subtract(pum_builder *b, pum_id x, pum_id y)
{
    return pum_build_binary(b, PUM_FN_SUB, x, y);
}

static inline pum_id multiply(pum_builder *b, pum_id x, pum_id y)
{
    return pum_build_binary(b, PUM_FN_MUL, x, y);
}

static inline pum_id divide(pum_builder *b, pum_id x, pum_id y)
{
    return pum_build_binary(b, PUM_FN_DIV, x, y);
}

// x * scale + shift, without the steps that change nothing.
static inline pum_id affine(pum_builder *b, pum_id x, float scale, float shift)
{
    x = scale == 1 ? x : pum_build_with_scalar(b, PUM_FN_MUL, x, scale);
    return shift == 0 ? x : pum_build_with_scalar(b, PUM_FN_ADD, x, shift);
}

static inline pum_id power(pum_builder *b, pum_id x, float exponent)
{
    if (exponent == 1 || exponent == 2)
        return exponent == 1 ? x : multiply(b, x, x);
    return pum_build_with_scalar(b, PUM_FN_POW, x, exponent);
}

static inline int64_t count_of(const pum_builder *b, pum_id x)
{
    pum_shape shape = pum_build_shape(b, x);
    return pum_shape_count(&shape);
}

// Every axis from `first` up to `rank`.
static inline pum_axes axes_from(int first, int rank)
{
    return (1u << rank) - (1u << first);
}
