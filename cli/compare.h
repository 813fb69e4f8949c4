// How far a device's value lies from a reference.
#pragma once

#include "array.h"

typedef struct comparison {
    bool agrees;
    double error;  // Relative L2; infinite if there is no such number.
    label reason;  // What differs, in words.
} comparison;

// The greatest relative L2 error that counts as agreement.
double compare_tolerance(pum_precision precision);

// `ragged` says that the number of rows depends on the data, as in a list of detections.
comparison compare_arrays(const array *actual, const array *reference, pum_precision precision,
                          bool ragged);
