// What the layers share that turn a detector's maps into boxes. They give as many rows as they
// find, so they run on the host, where nothing may allocate.
#pragma once

#include "import/ncnn/layer.h"

// A detection is its label, its score and its four edges.
#define NCNN_DETECTION_WIDTH 6

typedef struct ncnn_box {
    float label, score;
    float left, top, right, bottom;
    int32_t arrival;  // Breaks ties.
} ncnn_box;

static inline ncnn_box box_around(float x, float y, float width, float height)
{
    return (ncnn_box){.left = x - width * 0.5f,
                      .top = y - height * 0.5f,
                      .right = x + width * 0.5f,
                      .bottom = y + height * 0.5f};
}

// A parameter that bounds a number of boxes, if it is positive.
static inline int64_t limit_param(const ncnn_layer *layer, int id, int64_t fallback)
{
    int64_t limit = param_int(layer, id, fallback);
    return limit > 0 ? limit : INT32_MAX;
}

// Best first; equal scores keep their order.
void pum_ncnn_sort_boxes(ncnn_box *boxes, int64_t count);

// Of sorted boxes, moves to the front up to `limit` whose intersection over union with each one
// before them is at most `overlap`. Returns their number.
int64_t pum_ncnn_suppress_boxes(ncnn_box *boxes, int64_t count, float overlap, int64_t limit);

// A pum_ncnn_host() whose scratch has room for `candidates` boxes. The outermost dimension of each
// output is a bound.
pum_id pum_ncnn_search(ncnn_call *call, pum_status (*run)(const pum_host_call *, pum_error *),
                       int64_t candidates, const pum_shape *outputs, int output_count);

// Makes as many boxes as fit the rows of the first output.
pum_status pum_ncnn_write_detections(const pum_host_call *call, const ncnn_box *boxes,
                                     int64_t count);
