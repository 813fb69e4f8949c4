// The table of formats, and what their codecs share: limits on size, since a few bytes of header
// can claim any, and the conversion of a picture to what a format can hold.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "picture_codec.h"

enum {
    MOST_PIXELS = 1 << 30,  // A photo of 64 megapixels, four times as wide and as high.
    DEFAULT_QUALITY = 95,
    PROFILE_SPACE_OFFSET = 16,
};

typedef struct codec {
    const char *name;
    const char *extensions[4];
    const char *signature;  // '?' stands for any byte.
    size_t longest_side;
    bool (*decode)(const char *name, bytes content, stored_picture *out);
    bool (*encode)(FILE *stream, const char *name, const picture *source, int quality);
} codec;

static const codec codecs[] = {
    [PICTURE_PNG] =
        {
            .name = "PNG",
            .extensions = {".png"},
            .signature = "\x89PNG\r\n\x1a\n",
            .longest_side = 1000000,  // libpng's default, so most programs read no more.
            .decode = picture_decode_png,
            .encode = picture_encode_png,
        },
    [PICTURE_JPEG] =
        {
            .name = "JPEG",
            .extensions = {".jpg", ".jpeg", ".jpe", ".jfif"},
            .signature = "\xff\xd8\xff",
            .longest_side = 65500,
            .decode = picture_decode_jpeg,
            .encode = picture_encode_jpeg,
        },
    [PICTURE_WEBP] =
        {
            .name = "WebP",
            .extensions = {".webp"},
            .signature = "RIFF????WEBP",
            .longest_side = 16383,
            .decode = picture_decode_webp,
            .encode = picture_encode_webp,
        },
};

// Formats -----------------------------------------------------------------------------------------

static bool has_signature(bytes content, const char *signature)
{
    for (size_t i = 0; signature[i]; i++)
        if (i == content.size || (signature[i] != '?' && content.data[i] != (uint8_t)signature[i]))
            return false;
    return true;
}

picture_format picture_format_of_content(bytes content)
{
    for (size_t format = PICTURE_PNG; format < COUNT_OF(codecs); format++)
        if (has_signature(content, codecs[format].signature))
            return (picture_format)format;
    return PICTURE_UNKNOWN;
}

static bool equal_in_lower_case(const char *text, const char *lower)
{
    for (; *lower && tolower((uint8_t)*text) == *lower; lower++)
        text++;
    return !*text && !*lower;
}

picture_format picture_format_of_name(const char *name)
{
    const char *extension = strrchr(name, '.');
    for (size_t format = PICTURE_PNG; extension && format < COUNT_OF(codecs); format++) {
        const char *const *known = codecs[format].extensions;
        for (size_t i = 0; i < COUNT_OF(codecs->extensions) && known[i]; i++)
            if (equal_in_lower_case(extension, known[i]))
                return (picture_format)format;
    }
    return PICTURE_UNKNOWN;
}

const char *picture_extension(picture_format format)
{
    return codecs[format].extensions[0];
}

// Memory ------------------------------------------------------------------------------------------

static bool check_pixels(const char *name, size_t width, size_t height)
{
    if (width == 0 || height == 0)
        return fail("%s: a picture of %zux%zu is empty", name, width, height);
    return width <= MOST_PIXELS / height ||
           fail("%s: a picture of %zux%zu is too large; the most is %d pixels", name, width, height,
                MOST_PIXELS);
}

bool picture_allocate(const char *name, picture *image)
{
    if (!check_pixels(name, image->width, image->height))
        return false;
    // Not allocate(), so that one huge file does not end the work on a folder.
    image->samples = calloc(image->width * image->height, picture_pixel_bytes(image));
    return image->samples || fail("%s: there is not enough memory for a picture of %zux%zu", name,
                                  image->width, image->height);
}

bool picture_create_like(const picture *source, const char *name, size_t width, size_t height,
                         picture *out)
{
    picture image = {width, height, source->channels, source->depth};
    *out = (picture){0};
    if (!picture_allocate(name, &image))
        return false;
    picture_set_profile(&image, (bytes){source->profile, source->profile_size});
    memcpy(image.colour_chunks, source->colour_chunks, sizeof image.colour_chunks);
    *out = image;
    return true;
}

void picture_release(picture *image)
{
    free(image->samples);
    free(image->profile);
    *image = (picture){0};
}

// Conversion --------------------------------------------------------------------------------------

void picture_set_profile(picture *image, bytes profile)
{
    free(image->profile);
    image->profile =
        profile.size ? memcpy(allocate(profile.size, 1), profile.data, profile.size) : NULL;
    image->profile_size = profile.size;
}

static bool profile_describes(bytes profile, const char *space)
{
    return profile.size >= PROFILE_SPACE_OFFSET + strlen(space) &&
           memcmp(profile.data + PROFILE_SPACE_OFFSET, space, strlen(space)) == 0;
}

bytes picture_profile_for(const picture *source, int channels)
{
    bytes profile = {source->profile, source->profile_size};
    if (profile_describes(profile, "CMYK") || (channels > 2 && profile_describes(profile, "GRAY")))
        return (bytes){0};
    return profile;
}

static uint8_t round_to_8_bits(uint32_t sample)
{
    return (uint8_t)((sample + 0x80) / 0x101);
}

const uint8_t *picture_row_as(const picture *source, size_t y, int channels, uint8_t *buffer)
{
    if (source->depth == 8 && source->channels == channels)
        return picture_row(source, y);

    bool has_alpha = source->channels % 2 == 0, keeps_alpha = channels % 2 == 0;
    size_t colour_step = source->channels > 2, colours = (size_t)channels - keeps_alpha;
    uint8_t *out = buffer;
    for (size_t x = 0; x < source->width; x++) {
        size_t first = (y * source->width + x) * (size_t)source->channels;
        uint32_t alpha =
            has_alpha ? picture_sample(source, first + (size_t)source->channels - 1) : UINT16_MAX;
        uint32_t cover = keeps_alpha ? UINT16_MAX : alpha;
        for (size_t i = 0; i < colours; i++) {
            uint32_t darkness = UINT16_MAX - picture_sample(source, first + i * colour_step);
            *out++ = round_to_8_bits(UINT16_MAX - darkness * cover / UINT16_MAX);
        }
        if (keeps_alpha)
            *out++ = round_to_8_bits(alpha);
    }
    return buffer;
}

// Reading and writing -----------------------------------------------------------------------------

bool picture_read(const char *name, bytes content, picture *out)
{
    *out = (picture){0};
    picture_format format = picture_format_of_content(content);
    if (format == PICTURE_UNKNOWN)
        return fail("%s is %s", name, content.size ? "not a PNG, JPEG or WebP file" : "empty");
    stored_picture stored = {0};
    bool ok =
        codecs[format].decode(name, content, &stored) && picture_turn_upright(name, &stored, out);
    picture_release(&stored.image);
    return ok;
}

bool picture_fits(const char *name, size_t width, size_t height, picture_format format)
{
    if (format == PICTURE_UNKNOWN)
        return fail("%s: a picture's name ends in .png, .jpg or .webp", name);
    size_t most = codecs[format].longest_side;
    if (!check_pixels(name, width, height))
        return false;
    return (width <= most && height <= most) ||
           fail("%s: a picture of %zux%zu is too large for %s, whose sides end at %zu%s", name,
                width, height, codecs[format].name, most,
                format == PICTURE_PNG ? "" : "; write a PNG instead");
}

bool picture_write(FILE *stream, const char *name, const picture *source, picture_format format,
                   int quality)
{
    if (!picture_fits(name, source->width, source->height, format))
        return false;
    bool ok = codecs[format].encode(stream, name, source, quality ? quality : DEFAULT_QUALITY);
    if (ferror(stream) || fflush(stream) != 0)
        return fail("cannot write %s: %s", name, strerror(errno));
    return ok;
}
