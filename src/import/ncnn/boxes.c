// Sorts and thins out boxes in place. The sort is a heap sort because qsort() may allocate.
#include "import/ncnn/boxes.h"

#include <math.h>
#include <string.h>

static bool is_worse(const ncnn_box *a, const ncnn_box *b)
{
    return a->score != b->score ? a->score < b->score : a->arrival > b->arrival;
}

// The heap has its worst box on top.
static void sift_down(ncnn_box *heap, int64_t count, int64_t place, ncnn_box box)
{
    for (int64_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_worse(&heap[child + 1], &heap[child]);
        if (!is_worse(&heap[child], &box))
            break;
        heap[place] = heap[child];
    }
    heap[place] = box;
}

void pum_ncnn_sort_boxes(ncnn_box *boxes, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        boxes[i].arrival = (int32_t)i;
    for (int64_t i = count / 2 - 1; i >= 0; i--)
        sift_down(boxes, count, i, boxes[i]);
    for (int64_t end = count - 1; end > 0; end--) {
        ncnn_box last = boxes[end];
        boxes[end] = boxes[0];
        sift_down(boxes, end, 0, last);
    }
}

static float area(const ncnn_box *box)
{
    return (box->right - box->left) * (box->bottom - box->top);
}

static bool overlaps(const ncnn_box *a, const ncnn_box *b, float limit)
{
    float width = fminf(a->right, b->right) - fmaxf(a->left, b->left);
    float height = fminf(a->bottom, b->bottom) - fmaxf(a->top, b->top);
    float shared = width > 0 && height > 0 ? width * height : 0;
    return shared > limit * (area(a) + area(b) - shared);
}

int64_t pum_ncnn_suppress_boxes(ncnn_box *boxes, int64_t count, float overlap, int64_t limit)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < limit; i++) {
        int64_t rival = 0;
        while (rival < kept && !overlaps(&boxes[i], &boxes[rival], overlap))
            rival++;
        if (rival == kept)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

pum_id pum_ncnn_search(ncnn_call *call, pum_status (*run)(const pum_host_call *, pum_error *),
                       int64_t candidates, const pum_shape *outputs, int output_count)
{
    pum_host_attrs host = {
        .run = run, .scratch_bytes = (size_t)candidates * sizeof(ncnn_box), .ragged = true};
    return pum_ncnn_host(call, host, outputs, output_count);
}

pum_status pum_ncnn_write_detections(const pum_host_call *call, const ncnn_box *boxes,
                                     int64_t count)
{
    float *out = call->output_data[0];
    call->outputs[0].shape[0] = pum_min(call->outputs[0].shape[0], count);
    for (const ncnn_box *box = boxes; box < boxes + call->outputs[0].shape[0]; box++) {
        float row[] = {box->label, box->score, box->left, box->top, box->right, box->bottom};
        memcpy(out + (box - boxes) * NCNN_DETECTION_WIDTH, row, sizeof row);
    }
    return PUM_OK;
}
