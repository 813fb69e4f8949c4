// JPEG through libjpeg. Cameras store the sensor's rows and note in Exif which way is up, so each
// pixel is put in its upright place as it is decoded.
#include "picture.h"

#include <setjmp.h>

#include <jpeglib.h>
// It needs what jpeglib.h defines.
#include <jerror.h>

typedef struct decoder {
    struct jpeg_error_mgr errors;  // First, so that libjpeg's pointer to it finds the rest.
    struct jpeg_decompress_struct jpeg;
    const char *name;
    jmp_buf escape;
} decoder;

// How stored pixels reach their upright places: the axes are exchanged first, then mirrored.
typedef struct orientation {
    bool transpose, mirror_x, mirror_y;
} orientation;

// By Exif's number, which starts at 1.
static const orientation orientations[] = {
    [2] = {.mirror_x = true},
    [3] = {.mirror_x = true, .mirror_y = true},
    [4] = {.mirror_y = true},
    [5] = {.transpose = true},
    [6] = {.transpose = true, .mirror_x = true},
    [7] = {.transpose = true, .mirror_x = true, .mirror_y = true},
    [8] = {.transpose = true, .mirror_y = true},
};

enum {
    EXIF_MARKER = JPEG_APP0 + 1,
    EXIF_PREFIX_SIZE = 6,
    TIFF_ENTRY_SIZE = 12,
    TAG_ORIENTATION = 0x112,
};

bool picture_is_jpeg(bytes content)
{
    return bytes_start_with(content, "\xff\xd8\xff");
}

static void on_error(j_common_ptr jpeg)
{
    decoder *state = (decoder *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    state->errors.format_message(jpeg, message);
    report("error", "%s is damaged, cut short or an unusual JPEG: %s", state->name, message);
    longjmp(state->escape, 1);
}

// libjpeg only warns when pixels are lost, and makes some up.
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        on_error(jpeg);
}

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
static orientation find_orientation(jpeg_saved_marker_ptr marker)
{
    for (; marker; marker = marker->next) {
        bytes exif = {marker->data, marker->data_length};
        if (exif.size < EXIF_PREFIX_SIZE || !bytes_start_with(exif, "Exif"))
            continue;
        bytes tiff = {exif.data + EXIF_PREFIX_SIZE, exif.size - EXIF_PREFIX_SIZE};
        uint64_t directory = tiff_number(tiff, 4, 4);
        for (uint64_t i = 0; i < tiff_number(tiff, directory, 2); i++) {
            uint64_t entry = directory + 2 + i * TIFF_ENTRY_SIZE;
            uint32_t value = tiff_number(tiff, entry + 8, 2);
            if (tiff_number(tiff, entry, 2) == TAG_ORIENTATION && value < COUNT_OF(orientations))
                return orientations[value];
        }
    }
    return (orientation){0};
}

static uint16_t *upright_pixel(const picture *image, orientation turn, size_t column, size_t row)
{
    size_t x = turn.transpose ? row : column;
    size_t y = turn.transpose ? column : row;
    if (turn.mirror_x)
        x = image->width - 1 - x;
    if (turn.mirror_y)
        y = image->height - 1 - y;
    return image->samples + (y * image->width + x) * PICTURE_CHANNELS;
}

static void convert_pixel(const struct jpeg_decompress_struct *jpeg, const JSAMPLE *stored,
                          uint16_t *pixel)
{
    for (int channel = 0; channel < 3; channel++) {
        int value = stored[channel];
        if (jpeg->out_color_space == JCS_CMYK) {
            // Adobe's programs store how much light each ink lets through; others store the ink.
            int invert = jpeg->saw_Adobe_marker ? 0 : UINT8_MAX;
            value = ((value ^ invert) * (stored[3] ^ invert) + UINT8_MAX / 2) / UINT8_MAX;
        }
        pixel[channel] = (uint16_t)(value * SAMPLE_UNIT);
    }
    pixel[3] = UINT16_MAX;
}

static bool decode(decoder *state, bytes content, picture *out)
{
    struct jpeg_decompress_struct *jpeg = &state->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, content.data, (unsigned long)content.size);
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);

    orientation turn = find_orientation(jpeg->marker_list);
    size_t columns = jpeg->image_width, rows = jpeg->image_height;
    if (!picture_create(state->name, turn.transpose ? rows : columns,
                        turn.transpose ? columns : rows, out))
        return false;

    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    size_t components = (size_t)jpeg->output_components;
    JSAMPARRAY line = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE,
                                              (JDIMENSION)(columns * components), 1);
    for (size_t row = 0; row < rows; row++) {
        jpeg_read_scanlines(jpeg, line, 1);
        for (size_t column = 0; column < columns; column++)
            convert_pixel(jpeg, line[0] + column * components,
                          upright_pixel(out, turn, column, row));
    }
    return true;
}

static bool try_decode(decoder *state, bytes content, picture *out)
{
    if (setjmp(state->escape))
        return false;
    return decode(state, content, out);
}

bool picture_read_jpeg(const char *name, bytes content, picture *out)
{
    *out = (picture){0};
    decoder state = {.name = name};
    state.jpeg.err = jpeg_std_error(&state.errors);
    state.errors.error_exit = on_error;
    state.errors.emit_message = on_message;
    bool ok = try_decode(&state, content, out);
    jpeg_destroy_decompress(&state.jpeg);
    return ok;
}
