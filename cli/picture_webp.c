// WebP through libwebp. Its pixels are always 8-bit colour, so grey is written as RGB.
#include <stdlib.h>
#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include "picture_codec.h"

enum {
    LOSSLESS_QUALITY = 100,
    // Efforts. libwebp's defaults take two to six times as long, for files 1 to 7% smaller.
    LOSSY_METHOD = 2,
    LOSSLESS_LEVEL = 1,
};

// Reading -----------------------------------------------------------------------------------------

// It points into the file's content.
static bytes find_chunk(const WebPDemuxer *file, const char *type)
{
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(file, type, 1, &found))
        return (bytes){0};
    bytes content = {found.chunk.bytes, found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return content;
}

static bool fail_damaged(const char *name)
{
    return fail("%s is damaged or cut short: libwebp cannot decode it", name);
}

static bool decode_frame(const char *name, WebPData frame, picture *image)
{
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(frame.bytes, frame.size, &features) != VP8_STATUS_OK)
        return fail_damaged(name);
    *image =
        (picture){(size_t)features.width, (size_t)features.height, features.has_alpha ? 4 : 3, 8};
    if (!picture_allocate(name, image))
        return false;
    int stride = features.width * image->channels;
    return (features.has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto)(
               frame.bytes, frame.size, image->samples, (size_t)stride * image->height, stride) ||
           fail_damaged(name);
}

static bool decode(const char *name, const WebPDemuxer *file, WebPData content, stored_picture *out)
{
    if (WebPDemuxGetI(file, WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG)
        return picture_fail_animated(name);
    if (!decode_frame(name, content, &out->image))
        return false;
    picture_set_profile(&out->image, find_chunk(file, "ICCP"));
    out->orientation = exif_orientation(find_chunk(file, "EXIF"));
    return true;
}

bool picture_decode_webp(const char *name, bytes content, stored_picture *out)
{
    WebPData data = {content.data, content.size};
    WebPDemuxer *file = WebPDemux(&data);
    bool ok = file ? decode(name, file, data, out) : fail_damaged(name);
    WebPDemuxDelete(file);
    return ok;
}

// Writing -----------------------------------------------------------------------------------------

static bool configure(int quality, WebPConfig *config)
{
    if (!WebPConfigPreset(config, WEBP_PRESET_DEFAULT, (float)quality))
        return false;
    config->method = LOSSY_METHOD;
    config->exact = quality == LOSSLESS_QUALITY;  // Keeps the colour of transparent pixels.
    return quality < LOSSLESS_QUALITY || WebPConfigLosslessPreset(config, LOSSLESS_LEVEL);
}

static bool import_pixels(const picture *source, WebPPicture *out)
{
    out->width = (int)source->width;
    out->height = (int)source->height;
    out->use_argb = true;
    if (!WebPPictureAlloc(out))
        return false;
    int channels = source->channels % 2 ? 3 : 4;
    uint8_t *buffer = allocate(source->width, 4);
    for (size_t y = 0; y < source->height; y++) {
        const uint8_t *pixel = picture_row_as(source, y, channels, buffer);
        uint32_t *row = out->argb + y * (size_t)out->argb_stride;
        for (size_t x = 0; x < source->width; x++, pixel += channels) {
            uint32_t alpha = channels == 4 ? pixel[3] : UINT8_MAX;
            row[x] = alpha << 24 | (uint32_t)(pixel[0] << 16 | pixel[1] << 8 | pixel[2]);
        }
    }
    free(buffer);
    return true;
}

static bool write_with_profile(FILE *stream, WebPData encoded, bytes profile)
{
    WebPData whole = {0}, chunk = {profile.data, profile.size};
    WebPMux *file = WebPMuxCreate(&encoded, false);
    bool ok = file && WebPMuxSetChunk(file, "ICCP", &chunk, false) == WEBP_MUX_OK &&
              WebPMuxAssemble(file, &whole) == WEBP_MUX_OK;
    if (ok)
        fwrite(whole.bytes, 1, whole.size, stream);
    WebPDataClear(&whole);
    WebPMuxDelete(file);
    return ok;
}

bool picture_encode_webp(FILE *stream, const char *name, const picture *source, int quality)
{
    WebPConfig config;
    WebPPicture pixels;
    if (!configure(quality, &config) || !WebPPictureInit(&pixels))
        return fail("%s: libwebp cannot start", name);
    WebPMemoryWriter encoded;
    WebPMemoryWriterInit(&encoded);
    pixels.writer = WebPMemoryWrite;
    pixels.custom_ptr = &encoded;
    bool ok = import_pixels(source, &pixels) && WebPEncode(&config, &pixels);
    bool overflowed = pixels.error_code == VP8_ENC_ERROR_PARTITION0_OVERFLOW ||
                      pixels.error_code == VP8_ENC_ERROR_PARTITION_OVERFLOW;
    WebPPictureFree(&pixels);

    bytes profile = picture_profile_for(source, 3);
    if (ok && profile.size)
        ok = write_with_profile(stream, (WebPData){encoded.mem, encoded.size}, profile);
    else if (ok)
        fwrite(encoded.mem, 1, encoded.size, stream);
    WebPMemoryWriterClear(&encoded);
    return ok || fail("cannot write %s: %s", name,
                      overflowed ? "lossy WebP cannot hold this much detail; write a PNG instead"
                                 : "libwebp ran out of memory");
}
