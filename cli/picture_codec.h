// What picture.c and the file of each format share.
#pragma once

#include "picture.h"

// A decoder leaves the picture as it is stored, and notes Exif's number for how it lies. After a
// failure the caller releases the picture.
typedef struct stored_picture {
    picture image;
    int orientation;
} stored_picture;

bool picture_decode_png(const char *name, bytes content, stored_picture *out);
bool picture_decode_jpeg(const char *name, bytes content, stored_picture *out);
bool picture_decode_webp(const char *name, bytes content, stored_picture *out);

// An encoder reports every failure but the stream's, which its caller finds with ferror().
bool picture_encode_png(FILE *stream, const char *name, const picture *source, int quality);
bool picture_encode_jpeg(FILE *stream, const char *name, const picture *source, int quality);
bool picture_encode_webp(FILE *stream, const char *name, const picture *source, int quality);

// Gives samples to a picture whose size, channels and depth are set, unless the size is absurd.
bool picture_allocate(const char *name, picture *image);

// Keeps a copy of an ICC profile, which may be empty.
void picture_set_profile(picture *image, bytes profile);

// The profile to write beside samples of `channels`: empty if it describes other samples.
bytes picture_profile_for(const picture *source, int channels);

// Row `y` in 8 bits and in `channels`, which has colour if the picture has. It is made in `buffer`
// unless the picture already holds it so.
const uint8_t *picture_row_as(const picture *source, size_t y, int channels, uint8_t *buffer);

// Replaces four channels of CMYK, and their profile, by RGB. If `inverted`, 0 is the most ink.
bool picture_convert_inks(const char *name, picture *image, bool inverted);

// The orientation in Exif data, with or without the "Exif" before it; 0 if there is none.
int exif_orientation(bytes exif);

// Makes `out` the upright picture. It takes over the stored one's memory where it can.
bool picture_turn_upright(const char *name, stored_picture *stored, picture *out);

static inline bool picture_fail_animated(const char *name)
{
    return fail("%s is animated; save its frames as pictures of their own", name);
}

static inline size_t picture_pixel_bytes(const picture *image)
{
    return (size_t)(image->channels * image->depth / 8);
}

static inline uint8_t *picture_row(const picture *image, size_t y)
{
    return (uint8_t *)image->samples + y * image->width * picture_pixel_bytes(image);
}
