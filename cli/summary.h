// A few lines that tell at a glance what an output holds.
#pragma once

#include "array.h"

// The type, shape, range and mean; for a vector, its largest entries too.
void summary_print(const char *name, const array *values, const char *path);
