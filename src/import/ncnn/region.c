// Pooling within one region of an image, which the first four numbers of the second input give as
// left, top, right and bottom. The three layers cut it into bins and differ in what a bin covers
// and yields. They run on the host, with the layer as their context.
#include "import/ncnn/layer.h"

#include <math.h>

// Along one axis of a bin. Only a region far beyond any image could ask for more.
#define MAX_SAMPLES 1024
#define MOST_RATIO 16  // Of samples that the layer itself asks for.

enum { MAXIMUM, POSITION_SENSITIVE, ALIGNED };

typedef struct plane {
    const float *pixels;
    int64_t size[2];  // x, then y, as everywhere here.
} plane;

// A region along one axis, in pixels of the map.
typedef struct extent {
    float start, bin;
} extent;

static int64_t bins_param(const ncnn_layer *layer, int axis)
{
    return param_int(layer, axis, layer->type->variant == POSITION_SENSITIVE ? 7 : 0);
}

static extent measure(const ncnn_layer *layer, const float *region, int axis)
{
    int kind = layer->type->variant;
    float scale = param_float(layer, 2, kind == POSITION_SENSITIVE ? 0.0625f : 1);
    float low = region[axis], high = region[2 + axis], start, length;
    if (kind == MAXIMUM) {
        start = roundf(low * scale);
        length = fmaxf(roundf(high * scale) - start + 1, 1);
    } else if (kind == POSITION_SENSITIVE) {
        start = roundf(low) * scale;
        length = fmaxf(roundf(high + 1) * scale - start, 0.1f);
    } else {
        bool centred = param_flag(layer, 4);
        start = low * scale - (centred ? 0.5f : 0);
        length = centred ? high * scale - low * scale : fmaxf(high * scale - start, 1);
    }
    return (extent){start, length / (float)bins_param(layer, axis)};
}

// Also turns NaN into zero.
static float within(float position, int64_t limit)
{
    return fminf(fmaxf(position, 0), (float)limit);
}

static int64_t index_within(float position, int64_t limit)
{
    return pum_min((int64_t)within(position, limit), limit);
}

// The maximum or the mean of the pixels that a bin touches.
static float pool_pixels(const plane *map, const extent extents[2], const int64_t bin[2], int kind)
{
    int64_t first[2], end[2];
    for (int i = 0; i < 2; i++) {
        float whole = kind == MAXIMUM ? extents[i].start : 0, rest = extents[i].start - whole;
        first[i] =
            index_within(whole + floorf(rest + (float)bin[i] * extents[i].bin), map->size[i]);
        end[i] =
            index_within(whole + ceilf(rest + (float)(bin[i] + 1) * extents[i].bin), map->size[i]);
        if (end[i] <= first[i])
            return 0;
    }
    float highest = -INFINITY, sum = 0;
    for (int64_t y = first[1]; y < end[1]; y++) {
        for (int64_t x = first[0]; x < end[0]; x++) {
            highest = fmaxf(highest, map->pixels[y * map->size[0] + x]);
            sum += map->pixels[y * map->size[0] + x];
        }
    }
    return kind == MAXIMUM ? highest : sum / (float)((end[0] - first[0]) * (end[1] - first[1]));
}

static float interpolate(const plane *map, float x, float y)
{
    int64_t width = map->size[0], last_x = width - 1, last_y = map->size[1] - 1;
    int64_t left = index_within(x, last_x), right = pum_min(left + 1, last_x);
    int64_t top = index_within(y, last_y), bottom = pum_min(top + 1, last_y);
    float across = within(x, last_x) - (float)left, down = within(y, last_y) - (float)top;
    const float *upper = map->pixels + top * width, *lower = map->pixels + bottom * width;
    return (upper[left] * (1 - across) + upper[right] * across) * (1 - down) +
           (lower[left] * (1 - across) + lower[right] * across) * down;
}

// The mean of a grid of samples. ncnn's own version moves a bin into the map first; Detectron2's
// (parameter 5) counts a sample that lies outside as zero.
static float pool_samples(const plane *map, const extent extents[2], const int64_t bin[2],
                          const ncnn_layer *layer)
{
    bool detectron = param_flag(layer, 5);
    float start[2];
    int64_t samples[2], fixed = param_int(layer, 3, 0);
    for (int i = 0; i < 2; i++) {
        float length = extents[i].bin;
        start[i] = extents[i].start + (float)bin[i] * length;
        if (!detectron) {
            start[i] = within(start[i], map->size[i]);
            length =
                within(extents[i].start + (float)(bin[i] + 1) * length, map->size[i]) - start[i];
        }
        samples[i] = index_within(fixed > 0 ? (float)fixed : ceilf(length), MAX_SAMPLES);
        if (samples[i] == 0 || (!detectron && length <= 0))
            return 0;
    }
    float sum = 0;
    for (int64_t row = 0; row < samples[1]; row++) {
        float y = start[1] + ((float)row + 0.5f) * extents[1].bin / (float)samples[1];
        if (detectron && !(y >= -1 && y <= (float)map->size[1]))
            continue;
        for (int64_t column = 0; column < samples[0]; column++) {
            float x = start[0] + ((float)column + 0.5f) * extents[0].bin / (float)samples[0];
            bool inside = x >= -1 && x <= (float)map->size[0];
            sum += inside || !detectron ? interpolate(map, x, y) : 0;
        }
    }
    return sum / (float)(samples[0] * samples[1]);
}

static pum_status run_region(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const ncnn_layer *layer = call->context;
    int kind = layer->type->variant;
    const float *image = call->inputs[0].data, *region = call->inputs[1].data;
    const int64_t *shape = call->outputs[0].shape;
    extent extents[] = {measure(layer, region, 0), measure(layer, region, 1)};
    plane map = {.size = {call->inputs[0].shape[2], call->inputs[0].shape[1]}};

    float *out = call->output_data[0];
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
        int64_t bin[] = {i % shape[2], i / shape[2] % shape[1]};
        int64_t channel = kind == POSITION_SENSITIVE ? i : i / (shape[1] * shape[2]);
        map.pixels = image + channel * map.size[0] * map.size[1];
        out[i] = kind == ALIGNED ? pool_samples(&map, extents, bin, layer)
                                 : pool_pixels(&map, extents, bin, kind);
    }
    return PUM_OK;
}

static void load_region(ncnn_loader *loader, const ncnn_layer *layer)
{
    for (int axis = 0; axis < 2; axis++)
        pum_ncnn_size(loader, axis, bins_param(layer, axis), 1, INT16_MAX);
    if (layer->type->variant == ALIGNED)
        pum_ncnn_option(loader, 3, 0, INT32_MIN, MOST_RATIO);
}

static pum_id emit_region(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    pum_id region = pum_ncnn_input(call, 1);
    pum_shape shape = PUM_SHAPE(call->shape.dims[0], bins_param(layer, 1), bins_param(layer, 0));
    if (layer->type->variant == POSITION_SENSITIVE) {
        shape.dims[0] = param_int(layer, 3, 0);
        if (shape.dims[0] * shape.dims[1] * shape.dims[2] != call->shape.dims[0])
            return pum_build_fail(
                b, PUM_BAD_INPUT, "it needs a channel for each of %s, but gets %s",
                pum_shape_format(&shape).text, pum_shape_format(&call->shape).text);
    }
    if (!pum_ncnn_has_rank(call, 3) || count_of(b, region) < 4)
        return pum_build_fail(b, PUM_BAD_INPUT, "its region needs 4 numbers");
    return pum_ncnn_host(call, (pum_host_attrs){.run = run_region}, &shape, 1);
}

const ncnn_type pum_ncnn_regions[] = {
    {"ROIPooling", emit_region, load_region, NCNN_TAKES_IMAGE, MAXIMUM},
    {"PSROIPooling", emit_region, load_region, NCNN_TAKES_IMAGE, POSITION_SENSITIVE},
    {"ROIAlign", emit_region, load_region, NCNN_TAKES_IMAGE, ALIGNED},
    {0},
};
