// PNG, JPEG and WebP files. A picture keeps the channels, the depth and the colour metadata of its
// file, and no gamma or profile is applied to its samples.
//
// Several threads may call these at once. `name` is the file's, for messages, which are one line.
#pragma once

#include "system.h"

typedef enum picture_format {
    PICTURE_UNKNOWN,
    PICTURE_PNG,
    PICTURE_JPEG,
    PICTURE_WEBP,
} picture_format;

// One of PNG's gAMA, cHRM, sRGB and cICP chunks, as it is stored. Other formats have no such thing.
typedef struct colour_chunk {
    uint8_t size;  // 0 if the file had none.
    uint8_t data[32];
} colour_chunk;

// A zeroed picture can be released, and a function that fails leaves it so.
typedef struct picture {
    size_t width, height;
    int channels;   // 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA. Alpha is straight.
    int depth;      // 8 or 16 bits; 16 in the host's byte order.
    void *samples;  // Dense rows, upright.

    uint8_t *profile;  // ICC, or NULL.
    size_t profile_size;
    colour_chunk colour_chunks[4];
} picture;

picture_format picture_format_of_content(bytes content);
// By the extension, in any letter case.
picture_format picture_format_of_name(const char *name);
// The usual one of a known format, with its dot.
const char *picture_extension(picture_format format);

// Decodes any of the formats, and turns the picture upright as its Exif data says. Palettes and
// CMYK become RGB, and a transparent colour becomes alpha. Animated and damaged files are refused.
bool picture_read(const char *name, bytes content, picture *out);

// A picture with the channels, depth and colour metadata of `source`. Lack of memory is an
// ordinary failure here.
bool picture_create_like(const picture *source, const char *name, size_t width, size_t height,
                         picture *out);
void picture_release(picture *image);

// Fails if a picture of this size could not be created, or not be written in `format`.
bool picture_fits(const char *name, size_t width, size_t height, picture_format format);

// Any picture goes into any format: JPEG and WebP round 16 bits to 8, and JPEG lays alpha on white.
// `quality` goes from 1 to 100, or is 0 for a high default. PNG ignores it, and WebP at 100 is
// lossless. Flushes the stream, and reports its failure too.
bool picture_write(FILE *stream, const char *name, const picture *source, picture_format format,
                   int quality);

// A write_fn for a picture, which leaves the message to its caller.
bool picture_write_png(FILE *stream, const void *source);

// A sample, scaled to 16 bits.
static inline uint32_t picture_sample(const picture *image, size_t index)
{
    return image->depth == 16 ? ((const uint16_t *)image->samples)[index]
                              : ((const uint8_t *)image->samples)[index] * 0x101U;
}
