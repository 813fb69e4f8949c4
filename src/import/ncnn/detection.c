// The layers that turn a detector's maps into boxes. The anchors of SSD depend on shapes alone and
// become a constant. The others give as many rows as they find, so they run on the host, with the
// layer as their context.
#include "import/ncnn/boxes.h"
#include "import/ncnn/layer.h"

#include <math.h>
#include <string.h>

// A detection is its label, its score and its four edges.
#define DETECTION_WIDTH 6

static int64_t limit_param(const ncnn_layer *layer, int id, int64_t fallback)
{
    int64_t limit = param_int(layer, id, fallback);
    return limit > 0 ? limit : INT32_MAX;
}

// `outputs` have their bound as their outermost dimension.
static pum_id emit_search(ncnn_call *call, pum_status (*run)(const pum_host_call *, pum_error *),
                          int64_t candidates, const pum_shape *outputs, int output_count)
{
    pum_host_attrs host = {
        .run = run, .scratch_bytes = (size_t)candidates * sizeof(ncnn_box), .ragged = true};
    return pum_ncnn_host(call, host, outputs, output_count);
}

static pum_status write_detections(const pum_host_call *call, const ncnn_box *boxes, int64_t count)
{
    float *out = call->output_data[0];
    call->outputs[0].shape[0] = pum_min(call->outputs[0].shape[0], count);
    for (const ncnn_box *box = boxes; box < boxes + call->outputs[0].shape[0]; box++) {
        float row[] = {box->label, box->score, box->left, box->top, box->right, box->bottom};
        memcpy(out + (box - boxes) * DETECTION_WIDTH, row, sizeof row);
    }
    return PUM_OK;
}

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
    return write_detections(call, boxes, kept);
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
    pum_shape rows = PUM_SHAPE(pum_min(survivors, limit_param(layer, 3, 100)), DETECTION_WIDTH);
    return emit_search(call, run_ssd, survivors + count, &rows, 1);
}

// YOLO: for each anchor, a map has planes of x, y, width, height, objectness and the classes ------

enum { YOLO_V2 = 2, YOLO_V3 = 3 };
enum { PLANE_X, PLANE_Y, PLANE_WIDTH, PLANE_HEIGHT, PLANE_OBJECT, PLANE_CLASSES };

// ncnn's optimiser writes these floats with the spelling of their bits as integers.
static float float_in_any_spelling(ncnn_number number)
{
    float value = number.f;
    if (!number.is_float && number.i >= 1 << 23)
        memcpy(&value, &number.i, sizeof value);
    return value;
}

// The place of an anchor's size in parameter 4, or a negative number.
static int64_t anchor_index(const ncnn_layer *layer, int map, int64_t anchor)
{
    ncnn_param mask = param_list(layer, 5);
    int64_t place = map * param_int(layer, 1, 5) + anchor;
    float index = layer->type->variant == YOLO_V2 ? (float)anchor
                  : place < mask.count            ? float_in_any_spelling(mask.items[place])
                                                  : -1;
    return index >= 0 && 2 * index + 2 <= (float)param_list(layer, 4).count ? (int64_t)index : -1;
}

static void load_yolo(ncnn_loader *loader, const ncnn_layer *layer)
{
    pum_ncnn_size(loader, 0, 20, 1, NCNN_MAX_COUNT);
    int64_t anchors = pum_ncnn_size(loader, 1, 5, 1, INT16_MAX);
    bool complete =
        layer->type->variant == YOLO_V2 || param_list(layer, 6).count >= layer->input_count;
    if (!pum_ncnn_ok(loader))
        return;
    for (int64_t i = 0; complete && i < layer->input_count * anchors; i++)
        complete = anchor_index(layer, (int)(i / anchors), i % anchors) >= 0;
    if (!complete)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "it lacks the size or the stride of an anchor");
}

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

// Sets the label, which counts from 1, and the score of a cell whose planes are `stride` apart.
static void classify(const float *cell, int64_t stride, int64_t classes, int version, ncnn_box *box)
{
    const float *logits = cell + PLANE_CLASSES * stride;
    int64_t best = 0;
    for (int64_t i = 1; i < classes; i++)
        best = logits[i * stride] > logits[best * stride] ? i : best;
    box->label = (float)(best + 1);

    float object = cell[PLANE_OBJECT * stride], top = logits[best * stride], sum = 0;
    if (version == YOLO_V3) {  // Not quite the product of two sigmoids, but what ncnn computes.
        box->score = 1 / (1 + expf(-object) * (1 + expf(-top)));
        return;
    }
    for (int64_t i = 0; i < classes; i++)
        sum += expf(logits[i * stride] - top);
    box->score = sigmoid(object) / sum;
}

static ncnn_box *decode_anchor(const pum_host_call *call, int map, int64_t anchor, ncnn_box *out)
{
    const ncnn_layer *layer = call->context;
    int version = layer->type->variant;
    int64_t height = call->inputs[map].shape[1], width = call->inputs[map].shape[2];
    int64_t cells = height * width, classes = param_int(layer, 0, 20);
    const float *cell = call->inputs[map].data;
    cell += anchor * (PLANE_CLASSES + classes) * cells;

    const ncnn_number *size = param_list(layer, 4).items + 2 * anchor_index(layer, map, anchor);
    float stride = version == YOLO_V3 ? float_in_any_spelling(param_list(layer, 6).items[map]) : 1;
    float threshold = param_float(layer, 2, 0.01f);
    for (int64_t i = 0; i < cells; i++, cell++) {
        ncnn_box class;
        classify(cell, cells, classes, version, &class);
        if (!(class.score >= threshold))
            continue;
        int64_t row = i / width, column = i % width;
        *out = box_around(
            ((float)column + sigmoid(cell[PLANE_X * cells])) / (float)width,
            ((float)row + sigmoid(cell[PLANE_Y * cells])) / (float)height,
            expf(cell[PLANE_WIDTH * cells]) * size[0].f / truncf(stride * (float)width),
            expf(cell[PLANE_HEIGHT * cells]) * size[1].f / truncf(stride * (float)height));
        out->label = class.label;
        out++->score = class.score;
    }
    return out;
}

static pum_status run_yolo(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const ncnn_layer *layer = call->context;
    ncnn_box *boxes = call->scratch, *end = boxes;
    for (int map = 0; map < call->input_count; map++)
        for (int64_t anchor = 0; anchor < param_int(layer, 1, 5); anchor++)
            end = decode_anchor(call, map, anchor, end);
    int64_t count = end - boxes;
    pum_ncnn_sort_boxes(boxes, count);
    count = pum_ncnn_suppress_boxes(boxes, count, param_float(layer, 3, 0.45f), count);
    return write_detections(call, boxes, count);
}

static pum_id emit_yolo(ncnn_call *call)
{
    int64_t planes = PLANE_CLASSES + param_int(call->layer, 0, 20), candidates = 0;
    int64_t channels = planes * param_int(call->layer, 1, 5);
    for (int i = 0; i < call->layer->input_count; i++) {
        pum_shape map = pum_build_shape(call->b, call->inputs[i]);
        if (map.rank != 3 || map.dims[0] != channels)
            return pum_build_fail(call->b, PUM_BAD_INPUT,
                                  "it takes maps of %" PRId64 " channels, not %s", channels,
                                  pum_shape_format(&map).text);
        candidates += pum_shape_count(&map) / planes;
    }
    return emit_search(call, run_yolo, candidates, &PUM_SHAPE(candidates, DETECTION_WIDTH), 1);
}

// Proposal: scores, offsets and (height, width, scale) of the image in; regions and scores out ----

static const float proposal_ratios[] = {0.5f, 1, 2}, proposal_scales[] = {8, 16, 32};
enum { PROPOSAL_ANCHORS = 9 };

static ncnn_box *propose(const pum_host_call *call, int anchor, ncnn_box *out)
{
    const ncnn_layer *layer = call->context;
    int64_t width = call->inputs[0].shape[2], cells = call->inputs[0].shape[1] * width;
    const float *scores = (const float *)call->inputs[0].data + (PROPOSAL_ANCHORS + anchor) * cells;
    const float *moves = (const float *)call->inputs[1].data + 4 * anchor * cells;
    const float *image = call->inputs[2].data;
    float stride = (float)param_int(layer, 0, 16), base = (float)param_int(layer, 1, 16);
    float least = (float)param_int(layer, 5, 16) * image[2];

    float ratio = proposal_ratios[anchor / 3], scale = proposal_scales[anchor % 3];
    float unit = roundf(base / sqrtf(ratio)), w = unit * scale, h = roundf(unit * ratio) * scale;
    for (int64_t i = 0; i < cells; i++) {
        int64_t row = i / width, column = i % width;
        ncnn_box box = box_around(base / 2 + (float)column * stride + w * moves[i],
                                  base / 2 + (float)row * stride + h * moves[cells + i],
                                  w * expf(moves[2 * cells + i]), h * expf(moves[3 * cells + i]));
        float *edges[] = {&box.top, &box.left, &box.bottom, &box.right};
        for (int j = 0; j < 4; j++)
            *edges[j] = fmaxf(fminf(*edges[j], image[j % 2] - 1), 0);
        box.score = scores[i];
        if (box.right - box.left + 1 >= least && box.bottom - box.top + 1 >= least)
            *out++ = box;
    }
    return out;
}

static pum_status run_proposal(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const ncnn_layer *layer = call->context;
    ncnn_box *boxes = call->scratch, *end = boxes;
    for (int anchor = 0; anchor < PROPOSAL_ANCHORS; anchor++)
        end = propose(call, anchor, end);
    pum_ncnn_sort_boxes(boxes, end - boxes);
    int64_t count =
        pum_ncnn_suppress_boxes(boxes, pum_min(end - boxes, limit_param(layer, 2, 6000)),
                                param_float(layer, 4, 0.7f), call->outputs[0].shape[0]);

    float *regions = call->output_data[0], *scores = call->output_data[1];
    for (int64_t i = 0; i < count; i++) {
        float edges[] = {boxes[i].left, boxes[i].top, boxes[i].right, boxes[i].bottom};
        memcpy(regions + 4 * i, edges, sizeof edges);
        scores[i] = boxes[i].score;
    }
    call->outputs[0].shape[0] = call->outputs[1].shape[0] = count;
    return PUM_OK;
}

static pum_id emit_proposal(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_shape moves = pum_build_shape(b, pum_ncnn_input(call, 1));
    int64_t height = call->shape.dims[1], width = call->shape.dims[2];
    if (!pum_shape_equal(&call->shape, &PUM_SHAPE(2 * PROPOSAL_ANCHORS, height, width)) ||
        !pum_shape_equal(&moves, &PUM_SHAPE(4 * PROPOSAL_ANCHORS, height, width)) ||
        count_of(b, pum_ncnn_input(call, 2)) < 3)
        return pum_build_fail(b, PUM_BAD_INPUT,
                              "it takes maps of 18 and 36 channels and 3 numbers, not %s and %s",
                              pum_shape_format(&call->shape).text, pum_shape_format(&moves).text);
    int64_t candidates = PROPOSAL_ANCHORS * height * width;
    int64_t bound = pum_min(candidates, limit_param(call->layer, 3, 300));
    pum_shape outputs[] = {PUM_SHAPE(bound, 1, 4), PUM_SHAPE(bound, 1, 1)};
    pum_id regions = emit_search(call, run_proposal, candidates, outputs, 2);
    pum_ncnn_output(call, 1, regions + 1);
    return regions;
}

const ncnn_type pum_ncnn_detection[] = {
    {"PriorBox", emit_priors, load_priors},
    {"DetectionOutput", emit_ssd},
    {"YoloDetectionOutput", emit_yolo, load_yolo, NCNN_TAKES_IMAGE | NCNN_JOINS, YOLO_V2},
    {"Yolov3DetectionOutput", emit_yolo, load_yolo, NCNN_TAKES_IMAGE | NCNN_JOINS, YOLO_V3},
    {"Proposal", emit_proposal, NULL, NCNN_TAKES_IMAGE},
    {0},
};
