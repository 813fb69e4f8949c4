// Shapes as people write them, and arrays whose sizes have been checked once, when described.
#include "array.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

shape shape_from(int rank, const int64_t *dims)
{
    shape size = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        size.dims[axis] = dims[axis];
    return size;
}

bool shape_equal(const shape *a, const shape *b)
{
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->dims[axis] == b->dims[axis];
    return equal;
}

bool shape_is_known(const shape *size)
{
    bool known = size->rank >= 0;
    for (int axis = 0; known && axis < size->rank; axis++)
        known = size->dims[axis] >= 0;
    return known;
}

label shape_label(const shape *size)
{
    label result;
    snprintf(result.text, sizeof result.text, "%s", size->rank < 0 ? "unknown" : "scalar");
    size_t length = 0;
    for (int axis = 0; axis < size->rank; axis++) {
        char *end = result.text + length;
        size_t room = sizeof result.text - length;
        const char *separator = axis ? "x" : "";
        if (size->dims[axis] < 0)
            length += (size_t)snprintf(end, room, "%s?", separator);
        else
            length += (size_t)snprintf(end, room, "%s%" PRId64, separator, size->dims[axis]);
    }
    return result;
}

bool shape_parse(const char *text, shape *out)
{
    *out = (shape){0};
    if (strcmp(text, "scalar") == 0)
        return true;
    while (out->rank < PUM_MAX_RANK && isdigit((uint8_t)*text)) {
        char *end;
        errno = 0;
        int64_t dim = strtoll(text, &end, 10);
        if (errno || dim == 0)
            return false;
        out->dims[out->rank++] = dim;
        if (*end != 'x' && *end != 'X' && *end != ',')
            return *end == '\0';
        text = end + 1;
    }
    return false;
}

shape shape_expected(const pum_value_info *value)
{
    shape size = shape_from(value->rank, value->shape);
    for (int axis = 0; axis < size.rank; axis++)
        if (size.dims[axis] < 0 && value->suggested_shape[axis] > 0)
            size.dims[axis] = value->suggested_shape[axis];
    return size;
}

shape shape_usual(shape size)
{
    for (int axis = 0; axis < size.rank; axis++)
        if (size.dims[axis] < 0)
            size.dims[axis] = axis ? 224 : 1;
    return size;
}

bool array_describe(const element_type *type, const shape *size, array *out)
{
    *out = (array){.type = type, .shape = *size, .count = 1};
    for (int axis = 0; axis < size->rank; axis++) {
        uint64_t dim = (uint64_t)size->dims[axis];
        if (dim && out->count > PTRDIFF_MAX / type->size / dim)
            return false;
        out->count *= (size_t)dim;
    }
    return true;
}

bool array_view(const pum_tensor *tensor, array *out)
{
    const element_type *type = element_type_of(tensor->dtype);
    if (!type)
        return false;
    shape size = shape_from(tensor->rank, tensor->shape);
    if (!array_describe(type, &size, out))
        return fail("a tensor of %s is too large", shape_label(&size).text);
    out->data = tensor->data;
    return true;
}

void array_allocate(array *values)
{
    values->storage = allocate(values->count, values->type->size);
    values->data = values->storage;
}

void array_release(array *values)
{
    free(values->storage);
    *values = (array){0};
}

size_t array_bytes(const array *values)
{
    return values->count * values->type->size;
}

double array_get(const array *values, size_t index)
{
    return element_load(values->type, values->data + index * values->type->size);
}

bool array_set(array *values, size_t index, double value)
{
    return element_store(values->type, value, values->storage + index * values->type->size);
}

bool array_convert(array *values, const element_type *type, const char *source, const char *target)
{
    const element_type *from = values->type;
    if (from == type)
        return true;
    if (from->kind == KIND_FLOAT && type->kind != KIND_FLOAT)
        return fail("%s holds %s, but '%s' takes %s; save the array with that type", source,
                    from->name, target, type->name);

    array result = {.type = type, .shape = values->shape, .count = values->count};
    array_allocate(&result);
    for (size_t i = 0; i < result.count; i++) {
        uint8_t *element = result.storage + i * type->size;
        if (!element_convert(from, values->data + i * from->size, type, element)) {
            array_release(&result);
            return fail("%s: element %zu is %.17g, which does not fit the %s that '%s' takes",
                        source, i, array_get(values, i), type->name, target);
        }
    }
    array_release(values);
    *values = result;
    return true;
}
