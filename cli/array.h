// Shapes, and dense row-major arrays of any element type.
#pragma once

#include "element.h"

typedef struct shape {
    int rank;                    // -1 if unknown.
    int64_t dims[PUM_MAX_RANK];  // -1 for a free dimension.
} shape;

shape shape_from(int rank, const int64_t *dims);
bool shape_equal(const shape *a, const shape *b);
bool shape_is_known(const shape *size);

// "3x?x?", "scalar" or "unknown".
label shape_label(const shape *size);

// Reads "3x224x224", with positive dimensions, or "scalar".
bool shape_parse(const char *text, shape *out);

// The fixed dimensions of `value`, and the suggested ones in place of those that are free.
shape shape_expected(const pum_value_info *value);

// Fills the free axes with a batch of one and the side of an ImageNet picture, which most strides
// divide.
shape shape_usual(shape size);

// A zeroed array can be released.
typedef struct array {
    const element_type *type;
    shape shape;
    size_t count;
    const uint8_t *data;  // NULL if only the type and shape are known.
    uint8_t *storage;     // The same as `data` if the array owns it, else NULL.
} array;

// An array without data. False, with no message, if its size in bytes is beyond all memory.
bool array_describe(const element_type *type, const shape *size, array *out);

// An array on the data of one of the library's tensors.
bool array_view(const pum_tensor *tensor, array *out);

// Gives a described array zeroed data of its own.
void array_allocate(array *values);
void array_release(array *values);

size_t array_bytes(const array *values);
double array_get(const array *values, size_t index);
// For an array that owns its data. False if `value` is out of the type's range.
bool array_set(array *values, size_t index, double value);

// Changes the type in place. Floats do not become integers, and integers must keep their values.
// `source` and `target` name the file and the input for messages.
bool array_convert(array *values, const element_type *type, const char *source, const char *target);
