// The layers of SSD. Its anchors depend on shapes alone and become a constant; its boxes are found
// on the host.
#include "import/ncnn/boxes.h"

#include <math.h>

// PriorBox ----------------------------------------------------------------------------------------

static const float default_variances[] = {0.1f, 0.1f, 0.2f, 0.2f};

typedef struct priors {
    ncnn_param sizes, large_sizes, ratios;
    bool mxnet;  // Its sizes are fractions of the image, and it gives no variances.
    bool flipped, clipped;
    float image[2], step[2], first[2];  // x, then y.
} priors;

static void load_priors(ncnn_loader *loader, const ncnn_layer *layer)
{
    int sizes = param_list(layer, 0).count, large = param_list(layer, 1).count;
    if (sizes == 0 || (large != 0 && large != sizes))
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "it has %d least sizes and %d greatest", sizes,
                        large);
}

static priors describe_priors(ncnn_call *call)
{
    const ncnn_layer *layer = call->layer;
    priors p = {param_list(layer, 0), param_list(layer, 1), param_list(layer, 2),
                .flipped = param_int(layer, 7, 1), .clipped = param_flag(layer, 8)};
    p.mxnet = layer->input_count == 1 && p.large_sizes.count == 0 &&
              param_int(layer, 9, 0) == NCNN_UNSET && param_int(layer, 10, 0) == NCNN_UNSET;
    for (int i = 0; i < 2; i++) {
        int64_t size = p.mxnet ? 1 : param_int(layer, 9 + i, 0);
        if (size == NCNN_UNSET) {
            pum_shape image = pum_build_shape(call->b, pum_ncnn_input(call, 1));
            size = pum_ncnn_extent(&image, "wh"[i]);
        }
        p.image[i] = (float)size;
        float even = p.image[i] / (float)pum_ncnn_extent(&call->shape, "wh"[i]);
        p.step[i] = param_float(layer, 11 + i, NCNN_UNSET);
        if (p.step[i] == NCNN_UNSET)
            p.step[i] = param_flag(layer, 14) && !p.mxnet ? ceilf(even) : even;
        p.first[i] = param_float(layer, 13, 0) * (p.step[i] - (param_flag(layer, 15) && !p.mxnet));
    }
    return p;
}

static float *write_prior(float *out, const priors *p, const float centre[2], float width,
                          float height)
{
    ncnn_box box = box_around(centre[0], centre[1], width, height);
    float edges[] = {box.left, box.top, box.right, box.bottom};
    for (int i = 0; i < 4; i++) {
        float edge = edges[i] / p->image[i % 2];
        out[i] = p->clipped ? fminf(fmaxf(edge, 0), 1) : edge;
    }
    return out + 4;
}

static float *write_caffe_cell(float *out, const priors *p, const float centre[2])
{
    for (int i = 0; i < p->sizes.count; i++) {
        float size = p->sizes.items[i].f;
        out = write_prior(out, p, centre, size, size);
        if (p->large_sizes.count) {
            float between = sqrtf(size * p->large_sizes.items[i].f);
            out = write_prior(out, p, centre, between, between);
        }
        for (int j = 0; j < p->ratios.count; j++) {
            float stretch = sqrtf(p->ratios.items[j].f);
            out = write_prior(out, p, centre, size * stretch, size / stretch);
            if (p->flipped)
                out = write_prior(out, p, centre, size / stretch, size * stretch);
        }
    }
    return out;
}

// Every size as a square, and then the first size in every ratio but the first.
static float *write_mxnet_cell(float *out, const priors *p, const float centre[2], float aspect)
{
    for (int i = 0; i < p->sizes.count; i++)
        out = write_prior(out, p, centre, p->sizes.items[i].f * aspect, p->sizes.items[i].f);
    for (int i = 1; i < p->ratios.count; i++) {
        float size = p->sizes.items[0].f, stretch = sqrtf(p->ratios.items[i].f);
        out = write_prior(out, p, centre, size * aspect * stretch, size / stretch);
    }
    return out;
}

static pum_id emit_priors(ncnn_call *call)
{
    priors p = describe_priors(call);
    int64_t width = pum_ncnn_extent(&call->shape, 'w'), height = pum_ncnn_extent(&call->shape, 'h');
    int64_t per_size = 1 + (p.large_sizes.count > 0) + (int64_t)p.ratios.count * (1 + p.flipped);
    int64_t per_cell =
        p.mxnet ? p.sizes.count + pum_max(p.ratios.count - 1, 0) : p.sizes.count * per_size;
    pum_id table;
    float *out = pum_build_table(call->b, PUM_FLOAT32,
                                 PUM_SHAPE(p.mxnet ? 1 : 2, height * width, per_cell, 4), &table);
    if (!out)
        return table;

    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            float centre[] = {p.first[0] + (float)x * p.step[0], p.first[1] + (float)y * p.step[1]};
            out = p.mxnet ? write_mxnet_cell(out, &p, centre, (float)height / (float)width)
                          : write_caffe_cell(out, &p, centre);
        }
    }
    int64_t count = height * width * per_cell * 4;
    for (int64_t i = 0; !p.mxnet && i < count; i++)
        out[i] = param_float(call->layer, 3 + (int)(i % 4), default_variances[i % 4]);
    return pum_build_reshape(call->b, table, p.mxnet ? PUM_SHAPE(count) : PUM_SHAPE(2, count));
}

// DetectionOutput: offsets, scores and priors in, as Caffe or MXNet lay them out ------------------

static bool is_mxnet_ssd(const ncnn_layer *layer)
{
    return param_int(layer, 0, 0) == NCNN_UNSET;
}

static int64_t count_of_tensor(const pum_tensor *tensor)
{
    pum_shape shape = pum_shape_of_tensor(tensor);
    return pum_shape_count(&shape);
}

static ncnn_box decode_prior(const pum_host_call *call, int64_t index, int64_t count)
{
    const ncnn_layer *layer = call->context;
    const float *offsets = (const float *)call->inputs[0].data + 4 * index;
    const float *prior = (const float *)call->inputs[2].data + 4 * index;
    float moves[4];
    for (int i = 0; i < 4; i++)
        moves[i] =
            offsets[i] * (is_mxnet_ssd(layer) ? param_float(layer, 5 + i, default_variances[i])
                                              : prior[4 * count + i]);
    float width = prior[2] - prior[0], height = prior[3] - prior[1];
    return box_around(moves[0] * width + (prior[0] + prior[2]) * 0.5f,
                      moves[1] * height + (prior[1] + prior[3]) * 0.5f, expf(moves[2]) * width,
                      expf(moves[3]) * height);
}

// Each class but the background is thinned out on its own.
static pum_status run_ssd(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const ncnn_layer *layer = call->context;
    const float *scores = call->inputs[1].data;
    int64_t count = count_of_tensor(&call->inputs[0]) / 4;
    int64_t classes = count_of_tensor(&call->inputs[1]) / count, kept = 0;
    int64_t class_stride = is_mxnet_ssd(layer) ? count : 1;
    int64_t prior_stride = is_mxnet_ssd(layer) ? 1 : classes;
    float threshold = param_float(layer, 4, 0.5f);

    ncnn_box *boxes = call->scratch;
    for (int64_t label = 1; label < classes; label++) {
        ncnn_box *found = boxes + kept;
        int64_t found_count = 0;
        for (int64_t i = 0; i < count; i++) {
            float score = scores[label * class_stride + i * prior_stride];
            if (score > threshold) {
                found[found_count] = decode_prior(call, i, count);
                found[found_count].label = (float)label;
                found[found_count++].score = score;
            }
        }
        pum_ncnn_sort_boxes(found, found_count);
        found_count = pum_min(found_count, limit_param(layer, 2, 300));
        kept += pum_ncnn_suppress_boxes(found, found_count, param_float(layer, 1, 0.05f), count);
    }
    pum_ncnn_sort_boxes(boxes, kept);
    return pum_ncnn_write_detections(call, boxes, kept);
}

static pum_id emit_ssd(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    int64_t offsets = count_of(b, call->x), count = offsets / 4;
    int64_t scores = count_of(b, pum_ncnn_input(call, 1));
    int64_t edges = count_of(b, pum_ncnn_input(call, 2));
    int64_t classes = is_mxnet_ssd(layer) && count ? scores / count : param_int(layer, 0, 0);
    if (offsets % 4 != 0 || scores != count * classes ||
        edges != offsets * (is_mxnet_ssd(layer) ? 1 : 2))
        return pum_build_fail(b, PUM_BAD_INPUT,
                              "%" PRId64 " offsets, %" PRId64 " scores and %" PRId64
                              " numbers of priors do not describe the same boxes",
                              offsets, scores, edges);
    int64_t survivors = pum_max(classes - 1, 1) * pum_min(count, limit_param(layer, 2, 300));
    pum_shape rows =
        PUM_SHAPE(pum_min(survivors, limit_param(layer, 3, 100)), NCNN_DETECTION_WIDTH);
    return pum_ncnn_search(call, run_ssd, survivors + count, &rows, 1);
}

const ncnn_type pum_ncnn_ssd[] = {
    {"PriorBox", emit_priors, load_priors},
    {"DetectionOutput", emit_ssd},
    {0},
};
