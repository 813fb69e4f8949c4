// Pictures as a model takes them, and a model's outputs as pictures.
#pragma once

#include "array.h"
#include "picture.h"

// A number for each colour, in the order in which the model takes them.
typedef struct colour_numbers {
    size_t count;  // 0 if not given, 1 for all colours, or 3.
    double values[3];
} colour_numbers;

typedef struct image_options {
    shape resize;  // Width, then height; of rank 0 if not given.
    bool bgr;
    colour_numbers mean, scale;
} image_options;

// Resizes, orders the colours, and computes (pixel - mean) * scale for pixels from 0 to 255. The
// type, the number of channels and their place among the axes are those of `input`.
bool image_from_picture(const picture *source, const image_options *options,
                        const pum_value_info *input, array *out);

// The reverse, for uint8 or for floats from 0 to 1, in one or three channels. False, with no
// message, if `values` has no such type and shape.
bool image_to_picture(const array *values, bool bgr, picture *out);
