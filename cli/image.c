// A picture becomes a tensor one channel at a time: the channel is mixed from the picture's
// samples, resized, normalised and written at the strides of the model's layout.
#include "image.h"

#include <math.h>
#include <stdlib.h>

typedef struct image_layout {
    size_t channels, height, width;
    bool channels_last;
} image_layout;

enum {
    ALPHA = 3,
    RGBA = 4,
    SAMPLE_UNIT = 257,  // A sample of 16 bits is this many times its value in 8.
};

// What a channel takes from each sample of a pixel. Grey is the luma of ITU-R BT.601.
static const double grey_mix[RGBA] = {0.299, 0.587, 0.114, 0};
static const double colour_mixes[][RGBA] = {
    {1, 0, 0, 0},
    {0, 1, 0, 0},
    {0, 0, 1, 0},
    {0, 0, 0, 1},
};

static bool is_channel_count(int64_t dim)
{
    return dim == 1 || dim == 3 || dim == 4;
}

// Channels come first unless only the last axis could hold them, as for the library's upscaler in
// src/api/upscale/survey.c. Where the shape does not tell, there are three. A free height or width
// comes out as 0.
static bool find_layout(const shape *size, image_layout *out)
{
    *out = (image_layout){.channels = 3};
    if (size->rank < 0)
        return true;
    if (size->rank < 2 || size->rank > 4 || (size->rank == 4 && size->dims[0] > 1))
        return false;

    const int64_t *end = size->dims + size->rank;
    int64_t channels = size->rank == 2 ? 1 : end[-3];
    out->channels_last = !is_channel_count(channels) && is_channel_count(end[-1]);
    if (out->channels_last)
        channels = *--end;
    if (channels >= 0)
        out->channels = (size_t)channels;
    out->height = end[-2] < 0 ? 0 : (size_t)end[-2];
    out->width = end[-1] < 0 ? 0 : (size_t)end[-1];
    return is_channel_count((int64_t)out->channels);
}

static shape layout_shape(const image_layout *layout, int rank)
{
    int64_t c = (int64_t)layout->channels, h = (int64_t)layout->height, w = (int64_t)layout->width;
    const int64_t first[] = {1, c, h, w}, last[] = {1, h, w, c};
    return shape_from(rank, (layout->channels_last ? last : first) + 4 - rank);
}

static size_t layout_index(const image_layout *layout, size_t channel, size_t pixel)
{
    return layout->channels_last ? pixel * layout->channels + channel
                                 : channel * layout->height * layout->width + pixel;
}

static size_t colour_of_channel(size_t channel, size_t channels, bool bgr)
{
    return bgr && channels > 1 && channel != ALPHA ? 2 - channel : channel;
}

// One of a pixel's red, green, blue and alpha, in 16 bits.
static uint32_t rgba_sample(const picture *source, size_t pixel, size_t which)
{
    size_t channels = (size_t)source->channels, first = pixel * channels;
    if (which == ALPHA)
        return channels % 2 ? UINT16_MAX : picture_sample(source, first + channels - 1);
    return picture_sample(source, first + (channels > 2 ? which : 0));
}

static float *mix_plane(const picture *source, const double *mix)
{
    size_t pixels = source->width * source->height;
    float *plane = allocate(pixels, sizeof *plane);
    for (size_t i = 0; i < pixels; i++) {
        double sum = 0;
        for (size_t which = 0; which < RGBA; which++)
            sum += mix[which] * rgba_sample(source, i, which);
        plane[i] = (float)(sum / SAMPLE_UNIT);
    }
    return plane;
}

// Resamples each row from `from` to `to` values and transposes, so that two calls resize a plane.
// The filter is a triangle, widened when shrinking so that every pixel counts. Frees `plane`.
static float *resample_and_transpose(float *plane, size_t rows, size_t from, size_t to)
{
    float *result = allocate(to, rows * sizeof *result);
    double step = (double)from / (double)to, radius = fmax(step, 1);
    for (size_t x = 0; x < to; x++) {
        double centre = ((double)x + 0.5) * step - 0.5;
        size_t first = (size_t)fmax(ceil(centre - radius), 0);
        size_t last = (size_t)fmin(floor(centre + radius), (double)from - 1);
        for (size_t row = 0; row < rows; row++) {
            double sum = 0, total_weight = 0;
            for (size_t i = first; i <= last; i++) {
                double weight = radius - fabs((double)i - centre);
                sum += weight * plane[row * from + i];
                total_weight += weight;
            }
            result[x * rows + row] = (float)(sum / total_weight);
        }
    }
    free(plane);
    return result;
}

static double number_for_channel(const colour_numbers *numbers, size_t channel, double otherwise)
{
    if (numbers->count == 0 || channel == ALPHA)
        return otherwise;
    return numbers->values[numbers->count == 1 ? 0 : channel];
}

static bool fill_channel(const picture *source, const image_options *options,
                         const image_layout *layout, size_t channel, array *out)
{
    size_t colour = colour_of_channel(channel, layout->channels, options->bgr);
    float *plane = mix_plane(source, layout->channels == 1 ? grey_mix : colour_mixes[colour]);
    if (layout->width != source->width || layout->height != source->height) {
        plane = resample_and_transpose(plane, source->height, source->width, layout->width);
        plane = resample_and_transpose(plane, layout->width, source->height, layout->height);
    }
    double usual_scale = out->type->kind == KIND_FLOAT ? 1.0 / UINT8_MAX : 1;
    double mean = number_for_channel(&options->mean, channel, 0);
    double scale = number_for_channel(&options->scale, channel, usual_scale);
    bool fits = true;
    for (size_t i = 0; fits && i < layout->height * layout->width; i++)
        fits = array_set(out, layout_index(layout, channel, i), (plane[i] - mean) * scale);
    free(plane);
    return fits;
}

bool image_from_picture(const picture *source, const image_options *options,
                        const pum_value_info *input, array *out)
{
    *out = (array){0};
    shape expected = shape_expected(input);
    image_layout layout;
    if (!find_layout(&expected, &layout))
        return fail("'%s' has the shape %s, which is not that of a picture; give it an .npy file",
                    input->name, shape_label(&expected).text);
    if (layout.channels == 1 && (options->mean.count > 1 || options->scale.count > 1))
        return fail("'%s' takes a grey picture, so --mean and --scale take one number each",
                    input->name);
    const element_type *type = element_type_of(input->dtype);
    if (!type)
        return false;

    layout.width = options->resize.rank ? (size_t)options->resize.dims[0] : source->width;
    layout.height = options->resize.rank ? (size_t)options->resize.dims[1] : source->height;
    shape size = layout_shape(&layout, expected.rank < 0 ? 3 : expected.rank);
    if (!array_describe(type, &size, out))
        return fail("a picture of %s is too large", shape_label(&size).text);
    array_allocate(out);
    for (size_t channel = 0; channel < layout.channels; channel++) {
        if (!fill_channel(source, options, &layout, channel, out)) {
            array_release(out);
            return fail("the picture does not fit the %s that '%s' takes; set --mean and --scale",
                        type->name, input->name);
        }
    }
    return true;
}

bool image_to_picture(const array *values, bool bgr, picture *out)
{
    image_layout layout;
    bool is_bytes = values->type == element_type_of(PUM_UINT8);
    if ((values->type->kind != KIND_FLOAT && !is_bytes) || values->shape.rank < 3 ||
        values->count == 0 || !find_layout(&values->shape, &layout) || layout.channels > 3)
        return false;

    *out =
        (picture){layout.width, layout.height, (int)layout.channels, 8, allocate(values->count, 1)};
    for (size_t channel = 0; channel < layout.channels; channel++) {
        uint8_t *samples =
            (uint8_t *)out->samples + colour_of_channel(channel, layout.channels, bgr);
        for (size_t i = 0; i < layout.height * layout.width; i++) {
            double value = array_get(values, layout_index(&layout, channel, i));
            samples[i * layout.channels] =
                (uint8_t)lrint(is_bytes ? value : fmin(fmax(value, 0), 1) * UINT8_MAX);
        }
    }
    return true;
}
