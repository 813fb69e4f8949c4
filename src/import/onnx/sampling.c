// Ops that read an image where another tensor says: at a grid, or within regions.
#include "import/onnx/network.h"

#include <math.h>

// Grids -------------------------------------------------------------------------------------------

static void emit_grid_sample(onnx_call *call)
{
    static const pum_filter filters[] = {PUM_FILTER_LINEAR, PUM_FILTER_LINEAR, PUM_FILTER_NEAREST,
                                         PUM_FILTER_CUBIC, PUM_FILTER_CUBIC};
    pum_builder *b = call->b;
    bool centres = pum_onnx_int(call, "align_corners", 0) != 0;
    pum_grid_sample_attrs attrs = {
        filters[pum_onnx_choice(call, "mode", "linear bilinear nearest cubic bicubic")],
        (pum_border)pum_onnx_choice(call, "padding_mode", "zeros border reflection"),
    };
    pum_shape image = pum_onnx_shape(call, 0);
    pum_onnx_refuse_if(call, image.rank != 4 && image.rank != 5,
                       "an image that does not have 2 or 3 spatial axes");
    pum_id x = pum_onnx_real(call, 0);
    pum_id y = pum_image_sample(b, x, pum_onnx_input(call, 1), attrs, centres);
    pum_onnx_result(call,
                    pum_build_cast(b, y, pum_onnx_working_dtype(call, pum_onnx_type(call, 0))));
}

// The sum of each column of the matrices times its coordinate, the last of which is 1.
static void emit_affine_grid(onnx_call *call)
{
    pum_builder *b = call->b;
    onnx_ints list;
    int64_t sizes[2 + PUM_MAX_SPATIAL] = {0};
    if (!pum_onnx_ints_operand(call, 1, NULL, &list) ||
        !pum_onnx_require(call, list.count == 4 || list.count == 5,
                          "the size must have 4 or 5 numbers, not %d", list.count) ||
        !pum_onnx_sizes(call, list, "the size", list.count, 0, sizes))
        return;
    int spatial = list.count - 2;
    pum_shape given = pum_onnx_shape(call, 0), wanted = PUM_SHAPE(sizes[0], spatial, spatial + 1);
    if (!pum_onnx_require(call, pum_shape_equal(&given, &wanted), "theta is %s, but must be %s",
                          pum_shape_format(&given).text, pum_shape_format(&wanted).text))
        return;

    pum_id theta = pum_onnx_input(call, 0);
    for (int i = 0; i < spatial; i++)
        theta = pum_spell_unsqueeze(b, theta, 1);
    bool centres = pum_onnx_int(call, "align_corners", 0) != 0;
    pum_id grid = pum_build_slice(b, theta, spatial + 2, spatial, 1, 1);
    for (int column = 0; column < spatial; column++) {
        int64_t size = sizes[spatial + 1 - column];
        float step = 2 / (float)pum_max(size - centres, 1);
        pum_id coordinate = pum_spell_iota(b, size, spatial - column, spatial + 3);
        coordinate = pum_build_cast(b, coordinate, PUM_FLOAT32);
        coordinate = affine(b, coordinate, step, centres ? -1 : step / 2 - 1);
        grid = add(b, grid,
                   multiply(b, pum_build_slice(b, theta, spatial + 2, column, 1, 1), coordinate));
    }
    pum_onnx_result(call, pum_spell_squeeze(b, grid, 1U << (spatial + 2)));
}

// Regions -----------------------------------------------------------------------------------------

// Along one axis of a bin. Only a region far beyond any image could ask for more.
#define MAX_SAMPLES 1024
#define MOST_RATIO 16

// RoiAlign runs on the host, because the size of each region decides how many samples it takes.
typedef struct alignment {
    bool maximum, half_pixel;
    float scale;
    int64_t samples;  // Zero for about one to each pixel.
} alignment;

// A region along one axis, in pixels.
typedef struct bins {
    float start, size;
    int64_t samples, pixels;
} bins;

// The two pixels around a sample, and their weights, which are zero well outside the image.
typedef struct neighbours {
    int64_t pixel[2];
    float weight[2];
} neighbours;

static bins cut_region(const alignment *how, float low, float high, int64_t count, int64_t pixels)
{
    float shift = how->half_pixel ? 0.5F : 0, start = low * how->scale - shift;
    float length = high * how->scale - shift - start;
    float size = (how->half_pixel ? length : fmaxf(length, 1)) / (float)count;
    float samples = how->samples > 0 ? (float)how->samples : ceilf(size);
    return (bins){start, size, (int64_t)fminf(fmaxf(samples, 0), MAX_SAMPLES), pixels};
}

static neighbours around(const bins *axis, int64_t bin, int64_t sample)
{
    float position = axis->start + (float)bin * axis->size +
                     ((float)sample + 0.5F) * axis->size / (float)axis->samples;
    if (!(position >= -1 && position <= (float)axis->pixels))
        return (neighbours){0};
    int64_t last = axis->pixels - 1, low = pum_clamp((int64_t)position, 0, last);
    float fraction = low == last ? 0 : fmaxf(position, 0) - (float)low;
    return (neighbours){{low, pum_min(low + 1, last)}, {1 - fraction, fraction}};
}

// ONNX's maximum is over the weighted pixels, not over the samples that they add up to.
static float pool_bin(const alignment *how, const float *plane, const bins *rows,
                      const bins *columns, int64_t row, int64_t column)
{
    int64_t count = rows->samples * columns->samples;
    float sum = 0, highest = -INFINITY;
    for (int64_t i = 0; i < rows->samples; i++) {
        neighbours y = around(rows, row, i);
        bool outside = y.weight[0] == 0 && y.weight[1] == 0;  // One sample then stands for all.
        for (int64_t j = 0; j < (outside ? 1 : columns->samples); j++) {
            neighbours x = around(columns, column, j);
            for (int corner = 0; corner < 4; corner++) {
                float term = y.weight[corner / 2] * x.weight[corner % 2] *
                             plane[y.pixel[corner / 2] * columns->pixels + x.pixel[corner % 2]];
                sum += term;
                highest = fmaxf(highest, term);
            }
        }
    }
    if (count == 0)
        return 0;
    return how->maximum ? highest : sum / (float)count;
}

static pum_status run_roi_align(const pum_host_call *call, pum_error *error)
{
    const alignment *how = call->context;
    const int64_t *image = call->inputs[0].shape, *shape = call->outputs[0].shape;
    const float *pixels = call->inputs[0].data, *box = call->inputs[1].data;
    const int32_t *owners = call->inputs[2].data;
    float *out = call->output_data[0];
    for (int64_t region = 0; region < shape[0]; region++, box += 4) {
        if (owners[region] < 0 || owners[region] >= image[0])
            return pum_fail(error, PUM_BAD_INPUT, "a region lies in image %d of %" PRId64,
                            (int)owners[region], image[0]);
        bins rows = cut_region(how, box[1], box[3], shape[2], image[2]);
        bins columns = cut_region(how, box[0], box[2], shape[3], image[3]);
        for (int64_t channel = 0; channel < shape[1]; channel++) {
            const float *plane =
                pixels + (owners[region] * image[1] + channel) * image[2] * image[3];
            for (int64_t bin = 0; bin < shape[2] * shape[3]; bin++)
                *out++ = pool_bin(how, plane, &rows, &columns, bin / shape[3], bin % shape[3]);
        }
    }
    return PUM_OK;
}

static void emit_roi_align(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_shape image = pum_onnx_shape(call, 0);
    pum_id operands[3] = {pum_onnx_real(call, 0)};
    operands[2] = pum_build_cast(b, pum_onnx_input(call, 2), PUM_INT32);
    int64_t count = count_of(b, operands[2]);
    operands[1] = pum_build_reshape(b, pum_onnx_real(call, 1), PUM_SHAPE(count, 4));
    alignment *how = pum_onnx_alloc(call, 1, sizeof *how);
    if (!how || !pum_onnx_require(call, image.rank == 4 && image.dims[2] * image.dims[3] > 0,
                                  "the input must be images, not of shape %s",
                                  pum_shape_format(&image).text))
        return;

    *how = (alignment){
        pum_onnx_choice(call, "mode", "avg max") == 1,
        call->opset >= 16 && pum_onnx_choice(call, "coordinate_transformation_mode",
                                             "half_pixel output_half_pixel") == 0,
        pum_onnx_float(call, "spatial_scale", 1),
        pum_onnx_int(call, "sampling_ratio", 0),
    };
    pum_onnx_refuse_if(call, how->samples > MOST_RATIO, "a sampling_ratio above 16");
    pum_shape shape = PUM_SHAPE(count, image.dims[1], 0, 0);
    shape.dims[2] = pum_onnx_size(call, "output_height", 1, 1);
    shape.dims[3] = pum_onnx_size(call, "output_width", 1, 1);
    pum_host_attrs host = {.run = run_roi_align, .context = how};
    pum_onnx_result(call, pum_onnx_host(call, host, operands, 3, PUM_FLOAT32, shape));
}

const onnx_op pum_onnx_sampling_ops[] = {
    {"GridSample", emit_grid_sample, 2, 0, "align_corners mode padding_mode"},
    {"AffineGrid", emit_affine_grid, 2, 0, "align_corners"},
    {"RoiAlign", emit_roi_align, 3, 0,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {0},
};
