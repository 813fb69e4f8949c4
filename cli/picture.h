// PNG and JPEG files, decoded to one form whatever they held.
#pragma once

#include "array.h"
#include "system.h"

enum {
    PICTURE_CHANNELS = 4,  // Red, green, blue, alpha.
    SAMPLE_UNIT = 257,     // A sample is 16 bits, and this many times its value in 8 bits.
};

typedef struct picture {
    size_t width, height;
    uint16_t *samples;  // Row by row, pixel by pixel. The caller frees them, after a failure too.
} picture;

// Allocates the samples, unless the size is absurd. `name` is for messages.
bool picture_create(const char *name, size_t width, size_t height, picture *out);

bool picture_is_png(bytes content);
bool picture_read_png(const char *name, bytes content, picture *out);

// The picture comes out upright, as its Exif orientation says.
bool picture_is_jpeg(bytes content);
bool picture_read_jpeg(const char *name, bytes content, picture *out);

// Rows of 8-bit pixels, grey or RGB.
typedef struct bitmap {
    size_t width, height, channels;
    uint8_t *samples;
} bitmap;

// A write_fn for a `bitmap`.
bool bitmap_write_png(FILE *stream, const void *content);
