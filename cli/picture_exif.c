// Cameras store the sensor's rows, and note in Exif which way is up.
#include <string.h>

#include "picture_codec.h"

// How stored pixels reach their upright places: the axes are exchanged first, then mirrored.
typedef struct turn {
    bool transpose, mirror_x, mirror_y;
} turn;

// By Exif's number, which starts at 1.
static const turn turns[] = {
    [2] = {.mirror_x = true},
    [3] = {.mirror_x = true, .mirror_y = true},
    [4] = {.mirror_y = true},
    [5] = {.transpose = true},
    [6] = {.transpose = true, .mirror_x = true},
    [7] = {.transpose = true, .mirror_x = true, .mirror_y = true},
    [8] = {.transpose = true, .mirror_y = true},
};

enum {
    EXIF_PREFIX_SIZE = 6,
    TIFF_ENTRY_SIZE = 12,
    TIFF_TYPE_LONG = 4,
    TAG_ORIENTATION = 0x112,
    BAND_ROWS = 16,  // Turned together, so that a transposed write fills a line of the cache.
};

// A number in the byte order that `tiff` starts by naming; 0 if it lies outside.
static uint32_t tiff_number(bytes tiff, uint64_t offset, size_t size)
{
    if (offset + size > tiff.size)
        return 0;
    uint32_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | tiff.data[offset + (tiff.data[0] == 'M' ? i : size - 1 - i)];
    return number;
}

// Exif is a TIFF file: at byte 4 is the offset of a count of entries, which follow that count.
// An entry has a tag, a type, a count and a value.
int exif_orientation(bytes exif)
{
    if (exif.size >= EXIF_PREFIX_SIZE && bytes_start_with(exif, "Exif"))
        exif = (bytes){exif.data + EXIF_PREFIX_SIZE, exif.size - EXIF_PREFIX_SIZE};
    uint64_t directory = tiff_number(exif, 4, 4);
    for (uint64_t i = 0; i < tiff_number(exif, directory, 2); i++) {
        uint64_t entry = directory + 2 + i * TIFF_ENTRY_SIZE;
        bool is_long = tiff_number(exif, entry + 2, 2) == TIFF_TYPE_LONG;
        uint32_t value = tiff_number(exif, entry + 8, is_long ? 4 : 2);
        if (tiff_number(exif, entry, 2) == TAG_ORIENTATION && value < COUNT_OF(turns))
            return (int)value;
    }
    return 0;
}

static uint8_t *upright_pixel(const picture *image, turn way, size_t column, size_t row)
{
    size_t x = way.transpose ? row : column;
    size_t y = way.transpose ? column : row;
    if (way.mirror_x)
        x = image->width - 1 - x;
    if (way.mirror_y)
        y = image->height - 1 - y;
    return picture_row(image, y) + x * picture_pixel_bytes(image);
}

bool picture_turn_upright(const char *name, stored_picture *stored, picture *out)
{
    if (stored->orientation <= 1) {
        *out = stored->image;
        stored->image = (picture){0};
        return true;
    }
    const picture source = stored->image;
    turn way = turns[stored->orientation];
    if (!picture_create_like(&source, name, way.transpose ? source.height : source.width,
                             way.transpose ? source.width : source.height, out))
        return false;

    const picture upright = *out;
    size_t size = picture_pixel_bytes(&source);
    for (size_t top = 0; top < source.height; top += BAND_ROWS)
        for (size_t column = 0; column < source.width; column++)
            for (size_t row = top; row < top + BAND_ROWS && row < source.height; row++)
                memcpy(upright_pixel(&upright, way, column, row),
                       picture_row(&source, row) + column * size, size);
    return true;
}
