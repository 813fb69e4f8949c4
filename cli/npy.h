// NumPy's file for one array.
#pragma once

#include "array.h"
#include "system.h"

bool npy_detect(bytes content);

// Gives a row-major, little-endian array that owns its data. `name` is for messages.
bool npy_read(const char *name, bytes content, array *out);

// A write_fn for an `array`.
bool npy_write(FILE *stream, const void *content);
