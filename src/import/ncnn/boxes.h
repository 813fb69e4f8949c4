// Candidate boxes and non-maximum suppression, for the detection layers. Nothing here allocates.
#pragma once

#include <stdint.h>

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

// Best first; equal scores keep their order.
void pum_ncnn_sort_boxes(ncnn_box *boxes, int64_t count);

// Of sorted boxes, moves to the front up to `limit` whose intersection over union with each one
// before them is at most `overlap`. Returns their number.
int64_t pum_ncnn_suppress_boxes(ncnn_box *boxes, int64_t count, float overlap, int64_t limit);
