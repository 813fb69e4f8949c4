// The checks that several ops share, each with its wording.
#include "graph/infer.h"

pum_status pum_check_tensor(pum_dtype dtype, const pum_shape *shape, pum_error *error)
{
    if (!pum_dtype_name(dtype))
        return pum_fail(error, PUM_BAD_INPUT, "%d is not an element type", (int)dtype);
    if (dtype > PUM_UINT8)
        return pum_fail(error, PUM_BAD_INPUT, "%s is only for a model's inputs and outputs",
                        pum_dtype_name(dtype));
    if (shape->rank < 0 || shape->rank > PUM_MAX_RANK)
        return pum_fail(error, PUM_BAD_INPUT, "a tensor has 0 to %d axes, not %d", PUM_MAX_RANK,
                        shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0)
            return pum_fail(error, PUM_BAD_INPUT, "shape %s has a negative dimension",
                            PUM_SHAPE_TEXT(shape));
    }
    if (!pum_shape_is_valid(shape))
        return pum_fail(error, PUM_BAD_INPUT,
                        "shape %s is too large: a tensor holds fewer than 2^31 elements",
                        PUM_SHAPE_TEXT(shape));
    return PUM_OK;
}

pum_status pum_check_dtype(const pum_inference *check, int input, pum_dtypes allowed,
                           const char *role)
{
    pum_dtype dtype = pum_operand_dtype(check, input);
    if (allowed >> dtype & 1)
        return PUM_OK;

    pum_error_set(check->error, PUM_BAD_INPUT, "%s must be", role);
    const char *separator = " ";
    for (pum_dtype other = 0; allowed >> other; other++) {
        if (allowed >> other & 1) {
            pum_error_append(check->error, "%s%s", separator, pum_dtype_name(other));
            separator = " or ";
        }
    }
    pum_error_append(check->error, ", not %s", pum_dtype_name(dtype));
    return PUM_BAD_INPUT;
}

pum_status pum_check_same_dtypes(const pum_inference *check, int first)
{
    pum_dtype dtype = pum_operand_dtype(check, first);
    for (int i = first + 1; i < check->node->input_count; i++) {
        if (pum_operand_dtype(check, i) != dtype)
            return pum_misfit(check, "operands have different types, %s and %s",
                              pum_dtype_name(dtype), pum_dtype_name(pum_operand_dtype(check, i)));
    }
    return PUM_OK;
}

pum_status pum_check_rank(const pum_inference *check, int input, int low, int high,
                          const char *role)
{
    const pum_shape *shape = pum_operand_shape(check, input);
    if (shape->rank >= low && shape->rank <= high)
        return PUM_OK;
    if (low == high)
        return pum_misfit(check, "%s must have %d axes, not shape %s", role, low,
                          PUM_SHAPE_TEXT(shape));
    return pum_misfit(check, "%s must have %d to %d axes, not shape %s", role, low, high,
                      PUM_SHAPE_TEXT(shape));
}

pum_status pum_check_range(const pum_inference *check, int64_t value, int64_t low, int64_t high,
                           const char *role)
{
    if (value >= low && value <= high)
        return PUM_OK;
    return pum_misfit(check, "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, role, low,
                      high, value);
}

pum_status pum_check_axis(const pum_inference *check, int axis)
{
    const pum_shape *shape = pum_operand_shape(check, 0);
    if (axis >= 0 && axis < shape->rank)
        return PUM_OK;
    return pum_misfit(check, "shape %s has no axis %d", PUM_SHAPE_TEXT(shape), axis);
}

pum_status pum_check_axes(const pum_inference *check, pum_axes axes)
{
    for (int axis = 0; axes != 0; axis++, axes >>= 1) {
        if (axes & 1)
            PUM_TRY(pum_check_axis(check, axis));
    }
    return PUM_OK;
}

pum_status pum_check_position(const pum_inference *check, int input, const char *role)
{
    PUM_TRY(pum_check_dtype(check, input, 1U << PUM_INT32, role));
    return pum_check_rank(check, input, 0, 0, role);
}
