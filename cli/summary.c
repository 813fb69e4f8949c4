// The range and mean are those of the finite values; the others are counted, since one NaN would
// otherwise hide everything else.
#include "summary.h"

#include <math.h>

enum {
    TOP_COUNT = 5,
};

static void print_statistics(const array *values)
{
    double least = INFINITY, greatest = -INFINITY, sum = 0;
    size_t finite = 0, not_numbers = 0;
    for (size_t i = 0; i < values->count; i++) {
        double value = array_get(values, i);
        if (isfinite(value)) {
            least = fmin(least, value);
            greatest = fmax(greatest, value);
            sum += value;
            finite++;
        } else if (isnan(value)) {
            not_numbers++;
        }
    }
    if (finite)
        say("  min %g  max %g  mean %g", least, greatest, sum / (double)finite);
    if (finite < values->count)
        say("  %zu NaN, %zu infinite", not_numbers, values->count - finite - not_numbers);
}

// Whether all the elements lie along one axis, as a classifier's scores do.
static bool is_vector(const array *values)
{
    for (int axis = 0; axis < values->shape.rank; axis++)
        if (values->count > 1 && (size_t)values->shape.dims[axis] == values->count)
            return true;
    return false;
}

static void print_top(const array *values)
{
    size_t top[TOP_COUNT + 1], count = 0;  // Indices, by falling value; the last place is spare.
    for (size_t i = 0; i < values->count; i++) {
        double value = array_get(values, i);
        if (isnan(value))
            continue;
        size_t place = count;
        for (; place > 0 && array_get(values, top[place - 1]) < value; place--)
            top[place] = top[place - 1];
        top[place] = i;
        count += count < TOP_COUNT;
    }
    for (size_t i = 0; i < count; i++)
        printf("  %s[%zu] %g%s", i ? "" : "top ", top[i], array_get(values, top[i]),
               i + 1 == count ? "\n" : "");
}

void summary_print(const char *name, const array *values, const char *path)
{
    say("%s: %s %s -> %s", name, values->type->name, shape_label(&values->shape).text, path);
    print_statistics(values);
    if (is_vector(values))
        print_top(values);
}
