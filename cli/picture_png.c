// PNG. libpng reads the pixels of every kind of file, and hands over the chunks about colour as
// they are stored: it would drop those that it finds fault with, and a copy should look as its
// source does. Writing takes one kind of file and one filter, so it needs only a compressor.
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "deflate.h"
#include "picture_codec.h"

// In the order of a picture's colour_chunks.
static const char *const colour_chunk_types[] = {"gAMA", "cHRM", "sRGB", "cICP"};

enum {
    LARGEST_PROFILE = 1 << 24,
    BAND_SIZE = 1 << 17,
};

// Reading -----------------------------------------------------------------------------------------

typedef struct decoder {
    const char *name;
    bytes rest;
    stored_picture *out;
    bool animated;
} decoder;

static void on_error(png_structp png, png_const_charp message)
{
    const decoder *state = png_get_error_ptr(png);
    report("error", "%s is damaged or cut short: %s", state->name, message);
    png_longjmp(png, 1);
}

// No warning is about the pixels.
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void read_more(png_structp png, png_bytep out, size_t size)
{
    bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "the file ends early");
    memcpy(out, rest->data, size);
    *rest = (bytes){rest->data + size, rest->size - size};
}

// The chunk holds a name, a zero, the number of a method and the compressed profile.
static void read_profile(bytes chunk, picture *image)
{
    const uint8_t *zero = chunk.size ? memchr(chunk.data, 0, chunk.size - 1) : NULL;
    if (!zero)
        return;
    uLongf size = LARGEST_PROFILE;
    uint8_t *profile = reallocate(NULL, size, 1);
    if (uncompress(profile, &size, zero + 2, (uLong)(chunk.data + chunk.size - zero - 2)) == Z_OK)
        picture_set_profile(image, (bytes){profile, size});
    free(profile);
}

// Returns whether the chunk is dealt with. One whose type starts with a capital cannot be skipped.
static int on_chunk(png_structp png, png_unknown_chunkp chunk)
{
    decoder *state = png_get_user_chunk_ptr(png);
    picture *image = &state->out->image;
    const char *type = (const char *)chunk->name;
    bytes content = {chunk->data, chunk->size};
    if (strcmp(type, "iCCP") == 0 && !image->profile)
        read_profile(content, image);
    if (strcmp(type, "eXIf") == 0)
        state->out->orientation = exif_orientation(content);
    if (strcmp(type, "acTL") == 0 && content.size >= 4)
        state->animated = png_get_uint_32(content.data) > 1;
    for (size_t i = 0; i < COUNT_OF(colour_chunk_types); i++) {
        colour_chunk *kept = &image->colour_chunks[i];
        if (strcmp(type, colour_chunk_types[i]) == 0 && content.size &&
            content.size <= sizeof kept->data) {
            kept->size = (uint8_t)content.size;
            memcpy(kept->data, content.data, content.size);
        }
    }
    return type[0] >= 'a';
}

static bool decode(decoder *state, png_structp png, png_infop info)
{
    png_set_read_fn(png, &state->rest, read_more);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_read_user_chunk_fn(png, state, on_chunk);
    png_read_info(png, info);
    if (state->animated)
        return picture_fail_animated(state->name);

    png_set_expand(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    picture *image = &state->out->image;
    image->width = png_get_image_width(png, info);
    image->height = png_get_image_height(png, info);
    image->channels = png_get_channels(png, info);
    image->depth = png_get_bit_depth(png, info);
    if (!picture_allocate(state->name, image))
        return false;

    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < image->height; y++)
            png_read_row(png, picture_row(image, y), NULL);
    png_read_end(png, info);  // Exif may follow the pixels.
    return true;
}

static bool try_decode(decoder *state, png_structp png, png_infop info)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return decode(state, png, info);
}

bool picture_decode_png(const char *name, bytes content, stored_picture *out)
{
    decoder state = {name, content, out};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &state, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    bool ok = info ? try_decode(&state, png, info) : fail("%s: libpng cannot start", name);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

// Writing -----------------------------------------------------------------------------------------

static void write_chunk(FILE *stream, const char *type, const uint8_t *data, size_t size)
{
    uint8_t length[4], check[4];
    png_save_uint_32(length, (uint32_t)size);
    png_save_uint_32(check, (uint32_t)crc32(crc32(0, (const uint8_t *)type, 4), data, (uInt)size));
    fwrite(length, 1, sizeof length, stream);
    fputs(type, stream);
    fwrite(data, 1, size, stream);
    fwrite(check, 1, sizeof check, stream);
}

static void write_header(FILE *stream, const picture *source)
{
    uint8_t header[13] = {
        [8] = (uint8_t)source->depth,
        [9] = (source->channels > 2 ? PNG_COLOR_MASK_COLOR : 0) |
              (source->channels % 2 ? 0 : PNG_COLOR_MASK_ALPHA),
    };
    png_save_uint_32(header, (uint32_t)source->width);
    png_save_uint_32(header + 4, (uint32_t)source->height);
    fputs("\x89PNG\r\n\x1a\n", stream);
    write_chunk(stream, "IHDR", header, sizeof header);
}

static void write_colours(FILE *stream, const picture *source)
{
    for (size_t i = 0; i < COUNT_OF(colour_chunk_types); i++) {
        const colour_chunk *chunk = &source->colour_chunks[i];
        if (chunk->size)
            write_chunk(stream, colour_chunk_types[i], chunk->data, chunk->size);
    }
    bytes profile = picture_profile_for(source, source->channels);
    if (!profile.size)
        return;
    static const char prefix[] = "ICC profile\0";  // The second zero is the method.
    uLongf size = compressBound((uLong)profile.size);
    uint8_t *chunk = memcpy(allocate(sizeof prefix + size, 1), prefix, sizeof prefix);
    if (compress(chunk + sizeof prefix, &size, profile.data, (uLong)profile.size) == Z_OK)
        write_chunk(stream, "iCCP", chunk, sizeof prefix + size);
    free(chunk);
}

static inline uint8_t distance(uint8_t a, uint8_t b)
{
    return (uint8_t)((a > b ? a : b) - (a > b ? b : a));
}

// Paeth's predictor: the neighbour that is nearest to left + above - corner. That can be the corner
// only if it lies between the others, so all stays in bytes, which makes the best vector code.
static inline uint8_t predict(uint8_t left, uint8_t above, uint8_t corner)
{
    uint8_t from_left = distance(above, corner), from_above = distance(left, corner);
    bool between = (left < corner) != (above < corner);
    uint8_t from_corner = between ? distance(from_left, from_above) : UINT8_MAX;
    uint8_t side = from_left <= from_above ? left : above;
    uint8_t from_side = from_left <= from_above ? from_left : from_above;
    return from_side <= from_corner ? side : corner;
}

// `step` is the size of a pixel.
static void subtract_predictions(const uint8_t *row, const uint8_t *above, size_t size, size_t step,
                                 uint8_t *restrict out)
{
    size_t i = 0;
    for (; i < step; i++)
        out[i] = (uint8_t)(row[i] - above[i]);
    for (; i < size; i++)
        out[i] = (uint8_t)(row[i] - predict(row[i - step], above[i], above[i - step]));
}

// Returns the end of what it wrote.
static uint8_t *filter_row(const picture *source, size_t y, const uint8_t *zeros, uint8_t *out)
{
    size_t step = picture_pixel_bytes(source), size = source->width * step;
    *out++ = PNG_FILTER_VALUE_PAETH;
    subtract_predictions(picture_row(source, y), y ? picture_row(source, y - 1) : zeros, size, step,
                         out);
    for (size_t i = 0; source->depth == 16 && i < size; i += 2) {
        uint8_t low = out[i];  // The high byte comes first in the file.
        out[i] = out[i + 1];
        out[i + 1] = low;
    }
    return out + size;
}

// A band of rows at a time, which stays in the cache from the filter to the file.
static void write_pixels(FILE *stream, const picture *source)
{
    size_t row_size = 1 + source->width * picture_pixel_bytes(source);
    uint8_t *zeros = allocate(row_size, 1), *band = allocate(BAND_SIZE + row_size, 1);
    uint8_t *packed = allocate(deflate_room(BAND_SIZE + row_size), 1);
    deflater packer = {0};
    for (size_t y = 0; y < source->height && !ferror(stream);) {
        uint8_t *end = band;
        while (y < source->height && end < band + BAND_SIZE)
            end = filter_row(source, y++, zeros, end);
        bytes block = {band, (size_t)(end - band)};
        write_chunk(stream, "IDAT", packed,
                    deflate_block(&packer, block, y == source->height, packed));
    }
    free(zeros);
    free(band);
    free(packed);
}

bool picture_write_png(FILE *stream, const void *source)
{
    write_header(stream, source);
    write_colours(stream, source);
    write_pixels(stream, source);
    write_chunk(stream, "IEND", (const uint8_t *)"", 0);
    return !ferror(stream);
}

bool picture_encode_png(FILE *stream, const char *name, const picture *source, int quality)
{
    (void)name;
    (void)quality;
    return picture_write_png(stream, source);
}
