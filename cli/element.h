// The types of number that files and models hold, in one table. The library's types are found in it
// by their NumPy names, so a type that the library gains needs no code here.
#pragma once

#include <pumice/pumice.h>

#include "common.h"

// The letters are those of NumPy's type strings.
typedef enum element_kind {
    KIND_BOOL = 'b',
    KIND_SIGNED = 'i',
    KIND_UNSIGNED = 'u',
    KIND_FLOAT = 'f',
} element_kind;

typedef struct element_type {
    const char *name;
    element_kind kind;
    size_t size;
    bool upper_half;  // Of a float32. NumPy has no such type, so files hold the whole.
} element_type;

// NULL if there is no such type.
const element_type *element_type_find(int kind, size_t size);

// NULL, after an error message, if the table lacks `dtype`.
const element_type *element_type_of(pum_dtype dtype);

// Elements are little-endian, like every host that Pumice runs on, and need no alignment.
double element_load(const element_type *type, const void *element);

// Rounds `value` to the nearest of the type. False if it is out of range.
bool element_store(const element_type *type, double value, void *element);

// False if an integer would change, or a finite number would become infinite.
bool element_convert(const element_type *from, const void *source, const element_type *to,
                     void *target);
