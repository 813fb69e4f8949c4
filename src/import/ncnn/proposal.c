// The regions that Faster R-CNN proposes, and their scores. The inputs are maps of scores and of
// offsets, and the height, width and scale of the image.
#include "import/ncnn/boxes.h"

#include <math.h>
#include <string.h>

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
    pum_id regions = pum_ncnn_search(call, run_proposal, candidates, outputs, 2);
    pum_ncnn_output(call, 1, regions + 1);
    return regions;
}

const ncnn_type pum_ncnn_proposals[] = {
    {"Proposal", emit_proposal, NULL, NCNN_TAKES_IMAGE},
    {0},
};
