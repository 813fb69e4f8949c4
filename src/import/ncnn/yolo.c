// The last layers of YOLO 2 and 3. For each anchor, a map has planes of x, y, width, height,
// objectness and the classes.
#include "import/ncnn/boxes.h"

#include <math.h>
#include <string.h>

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
    return pum_ncnn_write_detections(call, boxes, count);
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
    return pum_ncnn_search(call, run_yolo, candidates, &PUM_SHAPE(candidates, NCNN_DETECTION_WIDTH),
                           1);
}

const ncnn_type pum_ncnn_yolo[] = {
    {"YoloDetectionOutput", emit_yolo, load_yolo, NCNN_TAKES_IMAGE | NCNN_JOINS, YOLO_V2},
    {"Yolov3DetectionOutput", emit_yolo, load_yolo, NCNN_TAKES_IMAGE | NCNN_JOINS, YOLO_V3},
    {0},
};
