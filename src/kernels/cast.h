// Converts between two dense arrays outside any graph, either of which may be the texels of an
// image.
#pragma once

#include "shader/ir.h"

typedef struct pum_cast_side {
    pum_dtype dtype;  // As it is stored; not float64.

    // The rest is for texels.
    int slots;        // The channels that one stores, or 0 if this is no image.
    int channels;     // Those that the array has.
    bool planar;      // The array has its channels outermost.
    bool blue_first;  // The first three slots are in reverse.
    bool normalized;  // The largest code is an alpha of 1...
    bool fractions;   // ...and the array holds fractions of it.
} pum_cast_side;

// The bytes that hold the `count` elements of an array, in whole words.
int64_t pum_cast_bytes(const pum_cast_side *side, int64_t count);

// A kernel that binds `from` and then `to`, and writes the last word in full. The rules are those
// of pum_list_add_cast(). Neither side may have 2^31 bytes.
void pum_write_cast(pum_ir *ir, const pum_cast_side *from, const pum_cast_side *to, int64_t count);
