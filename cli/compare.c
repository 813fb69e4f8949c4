// The measure is the L2 norm of the difference over that of the reference. Four cases need more:
//
// - NaNs and infinities must be the same on both sides, and are then left out.
// - A reference of zeros has no size to be relative to, so the error is taken against 1. One
//   that is merely tiny counts as large as the least number that the precision holds in full.
// - In a ragged value, a rounding error may reorder rows or move one across a threshold. Rows are
//   then paired in any order, and a few may stay single.
// - In fp16, an index or a mask may choose otherwise between floats that are nearly equal. A few
//   such elements may differ by any amount.
#include "compare.h"

#include <float.h>
#include <math.h>

static const struct {
    double tolerance;
    double least_normal;
} limits[] = {
    [PUM_PRECISION_FP32] = {1e-3, FLT_MIN},
    [PUM_PRECISION_FP16] = {2e-2, 0x1p-14},
};

static const double least_share_of_paired_rows = 0.75;
static const double most_share_of_other_choices = 0.05;

double compare_tolerance(pum_precision precision)
{
    return limits[precision].tolerance;
}

// Infinite if a value that is not finite differs from its counterpart.
static double relative_error(const array *actual, const array *reference, pum_precision precision)
{
    double difference = 0, size = 0, finite = 0;
    for (size_t i = 0; i < reference->count; i++) {
        double got = array_get(actual, i), wanted = array_get(reference, i);
        if (isfinite(got) && isfinite(wanted)) {
            difference += (got - wanted) * (got - wanted);
            size += wanted * wanted;
            finite++;
        } else if (got != wanted && !(isnan(got) && isnan(wanted))) {
            return INFINITY;
        }
    }
    if (difference == 0)
        return 0;
    double typical = size > 0 ? fmax(sqrt(size / finite), limits[precision].least_normal) : 1;
    return sqrt(difference / finite) / typical;
}

static bool chooses_alike(const array *actual, const array *reference, pum_precision precision)
{
    const element_type *type = reference->type;
    bool is_choice = type->kind == KIND_BOOL || (type->kind == KIND_SIGNED && type->size >= 4);
    size_t others = 0;
    for (size_t i = 0; is_choice && i < reference->count; i++)
        others += array_get(actual, i) != array_get(reference, i);
    return is_choice && precision == PUM_PRECISION_FP16 &&
           (double)others <= most_share_of_other_choices * (double)reference->count;
}

static size_t count_rows(const array *values)
{
    return values->count ? (size_t)values->shape.dims[0] : 0;
}

static array view_row(const array *values, size_t row)
{
    array view = {.type = values->type, .count = values->count / count_rows(values)};
    view.data = values->data + row * array_bytes(&view);
    return view;
}

// How many rows of `these` are within the tolerance of some row of `those`.
static size_t count_paired_rows(const array *these, const array *those, pum_precision precision)
{
    size_t paired = 0;
    for (size_t i = 0; i < count_rows(these); i++) {
        array row = view_row(these, i);
        bool found = false;
        for (size_t j = 0; !found && j < count_rows(those); j++) {
            array other = view_row(those, j);
            found = row.count == other.count &&
                    relative_error(&row, &other, precision) <= compare_tolerance(precision);
        }
        paired += found;
    }
    return paired;
}

static comparison compare_rows(const array *actual, const array *reference, pum_precision precision)
{
    size_t rows = count_rows(actual) + count_rows(reference);
    size_t paired = count_paired_rows(actual, reference, precision) +
                    count_paired_rows(reference, actual, precision);
    comparison result = {
        .agrees = (double)paired >= least_share_of_paired_rows * (double)rows,
        .error = INFINITY,
    };
    snprintf(result.reason.text, sizeof result.reason.text,
             "%zu rows where the reference has %zu, and %zu of them all without a partner",
             count_rows(actual), count_rows(reference), rows - paired);
    return result;
}

comparison compare_arrays(const array *actual, const array *reference, pum_precision precision,
                          bool ragged)
{
    comparison result = {.error = INFINITY};
    char *reason = result.reason.text;
    size_t room = sizeof result.reason.text;
    if (!shape_equal(&actual->shape, &reference->shape)) {
        snprintf(reason, room, "shape %.64s where the reference has %.64s",
                 shape_label(&actual->shape).text, shape_label(&reference->shape).text);
    } else {
        result.error = relative_error(actual, reference, precision);
        result.agrees = result.error <= compare_tolerance(precision) ||
                        chooses_alike(actual, reference, precision);
        if (isfinite(result.error))
            snprintf(reason, room, "relative L2 error %.2e", result.error);
        else
            snprintf(reason, room, "NaNs or infinities differ");
    }
    return ragged && !result.agrees ? compare_rows(actual, reference, precision) : result;
}
