// PNG through libpng. Samples are taken as they are stored, with no gamma or colour profile
// applied, which is how the tools that train models read them.
#include "picture.h"

#include <png.h>
#include <string.h>

bool picture_is_png(bytes content)
{
    return bytes_start_with(content, "\x89PNG\r\n\x1a\n");
}

static void on_error(png_structp png, png_const_charp message)
{
    report("error", "%s is damaged or cut short: %s", (char *)png_get_error_ptr(png), message);
    png_longjmp(png, 1);
}

// Warnings are about chunks that are not used here.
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

static bool decode(const char *name, png_structp png, png_infop info, picture *out)
{
    png_read_info(png, info);
    if (!picture_create(name, png_get_image_width(png, info), png_get_image_height(png, info), out))
        return false;

    png_set_expand_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_set_swap(png);
    png_read_update_info(png, info);
    size_t row_samples = out->width * PICTURE_CHANNELS;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < out->height; y++)
            png_read_row(png, (png_bytep)(out->samples + y * row_samples), NULL);
    return true;
}

static bool try_decode(const char *name, png_structp png, png_infop info, picture *out)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return decode(name, png, info, out);
}

bool picture_read_png(const char *name, bytes content, picture *out)
{
    *out = (picture){0};
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, (void *)name, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &content, read_more);
    bool ok = info ? try_decode(name, png, info, out) : fail("%s: libpng cannot start", name);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

bool bitmap_write_png(FILE *stream, const void *content)
{
    const bitmap *pixels = content;
    png_image image = {
        .version = PNG_IMAGE_VERSION,
        .width = (png_uint_32)pixels->width,
        .height = (png_uint_32)pixels->height,
        .format = pixels->channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB,
    };
    return png_image_write_to_stdio(&image, stream, 0, pixels->samples, 0, NULL);
}
