// JPEG through libjpeg, which reports a failure by a call that must not return.
#include <setjmp.h>
#include <stdlib.h>

#include "picture_codec.h"

#include <jpeglib.h>
// It needs what jpeglib.h defines.
#include <jerror.h>

enum {
    EXIF_MARKER = JPEG_APP0 + 1,
    PROFILE_MARKER = JPEG_APP0 + 2,
    LARGEST_PROFILE = 255 * 65519,  // In as many markers as can be numbered.
    FULL_CHROMA_QUALITY = 90,       // From here on, colour is stored for every pixel.
};

typedef struct trap {
    struct jpeg_error_mgr errors;  // First, so that libjpeg's pointer to it finds the rest.
    const char *name;
    jmp_buf escape;
} trap;

static void on_error(j_common_ptr jpeg)
{
    trap *state = (trap *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    state->errors.format_message(jpeg, message);
    if (jpeg->is_decompressor)
        report("error", "%s is damaged, cut short or an unusual JPEG: %s", state->name, message);
    else if (state->errors.msg_code != JERR_FILE_WRITE)
        report("error", "cannot write %s: %s", state->name, message);
    longjmp(state->escape, 1);
}

// libjpeg only warns when pixels are lost, and makes some up.
static void on_message(j_common_ptr jpeg, int level)
{
    static const int losses[] = {
        JWRN_JPEG_EOF,    JWRN_HIT_MARKER,        JWRN_HUFF_BAD_CODE,
        JWRN_MUST_RESYNC, JWRN_BOGUS_PROGRESSION,
    };
    for (size_t i = 0; level < 0 && i < COUNT_OF(losses); i++)
        if (jpeg->err->msg_code == losses[i])
            on_error(jpeg);
}

static struct jpeg_error_mgr *set_trap(trap *state, const char *name)
{
    jpeg_std_error(&state->errors);
    state->errors.error_exit = on_error;
    state->errors.emit_message = on_message;
    state->name = name;
    return &state->errors;
}

// Reading -----------------------------------------------------------------------------------------

static void read_metadata(j_decompress_ptr jpeg, stored_picture *out)
{
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        bytes content = {marker->data, marker->data_length};
        if (!out->orientation && marker->marker == EXIF_MARKER && bytes_start_with(content, "Exif"))
            out->orientation = exif_orientation(content);
    }
    JOCTET *profile;
    unsigned size;
    if (jpeg_read_icc_profile(jpeg, &profile, &size)) {
        picture_set_profile(&out->image, (bytes){profile, size});
        free(profile);
    }
}

static bool decode(j_decompress_ptr jpeg, const char *name, bytes content, stored_picture *out)
{
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, content.data, (unsigned long)content.size);
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    jpeg_save_markers(jpeg, PROFILE_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return fail("%s is a JPEG of %d components, which is not grey, colour or CMYK", name,
                    jpeg->num_components);

    picture *image = &out->image;
    *image = (picture){jpeg->image_width, jpeg->image_height, jpeg->num_components, 8};
    read_metadata(jpeg, out);
    if (!picture_allocate(name, image))
        return false;

    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){picture_row(image, jpeg->output_scanline)}, 1);
    // Adobe's programs store the inks inverted.
    return image->channels < 4 || picture_convert_inks(name, image, jpeg->saw_Adobe_marker);
}

static bool try_decode(j_decompress_ptr jpeg, trap *state, bytes content, stored_picture *out)
{
    if (setjmp(state->escape))
        return false;
    return decode(jpeg, state->name, content, out);
}

bool picture_decode_jpeg(const char *name, bytes content, stored_picture *out)
{
    trap state;
    struct jpeg_decompress_struct jpeg = {.err = set_trap(&state, name)};
    bool ok = try_decode(&jpeg, &state, content, out);
    jpeg_destroy_decompress(&jpeg);
    return ok;
}

// Writing -----------------------------------------------------------------------------------------

static void encode(j_compress_ptr jpeg, FILE *stream, const picture *source, int quality)
{
    int channels = source->channels > 2 ? 3 : 1;
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, stream);
    jpeg->image_width = (JDIMENSION)source->width;
    jpeg->image_height = (JDIMENSION)source->height;
    jpeg->input_components = channels;
    jpeg->in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    if (quality >= FULL_CHROMA_QUALITY)
        jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(jpeg, TRUE);

    bytes profile = picture_profile_for(source, channels);
    if (profile.size && profile.size <= LARGEST_PROFILE)
        jpeg_write_icc_profile(jpeg, profile.data, (unsigned)profile.size);
    JSAMPROW buffer = *jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE,
                                               jpeg->image_width * (JDIMENSION)channels, 1);
    for (size_t y = 0; y < source->height; y++) {
        JSAMPROW row = (JSAMPROW)picture_row_as(source, y, channels, buffer);
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static bool try_encode(j_compress_ptr jpeg, trap *state, FILE *stream, const picture *source,
                       int quality)
{
    if (setjmp(state->escape))
        return false;
    encode(jpeg, stream, source, quality);
    return true;
}

bool picture_encode_jpeg(FILE *stream, const char *name, const picture *source, int quality)
{
    trap state;
    struct jpeg_compress_struct jpeg = {.err = set_trap(&state, name)};
    bool ok = try_encode(&jpeg, &state, stream, source, quality);
    jpeg_destroy_compress(&jpeg);
    return ok;
}
