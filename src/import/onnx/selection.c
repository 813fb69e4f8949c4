// The ops that select elements by their values, so that data decides the shape of the result. They
// are computed here, from the data of their inputs, and what they select becomes a constant.
#include "base/numbers.h"
#include "import/onnx/emit.h"
#include "import/onnx/spell.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The operations that it takes to compare two boxes, and to sort one number in.
#define OVERLAP_WORK 16
#define SORTING_WORK 128

static const void *read_data(onnx_call *call, int index)
{
    const void *data = pum_onnx_data(call, index);
    if (data && call->frame->read_feeds)
        pum_onnx_note_computed(onnx_emitter_of(call));
    return data;
}

static double element(const void *data, pum_dtype dtype, int64_t index)
{
    if (dtype == PUM_FLOAT32)
        return ((const float *)data)[index];
    return dtype == PUM_INT32 ? ((const int32_t *)data)[index] : ((const uint8_t *)data)[index];
}

static pum_id index_table(onnx_call *call, pum_shape shape, const int32_t *indices)
{
    pum_id id;
    int32_t *data = pum_build_table(call->b, PUM_INT32, shape, &id);
    if (data)
        memcpy(data, indices, (size_t)pum_shape_count(&shape) * sizeof *data);
    return id;
}

// The first input as it is stored, and the axis to select along. Without one it is flattened.
static pum_id along_axis(onnx_call *call, int *axis)
{
    pum_id x = pum_onnx_stored_input(call, 0);
    if (!pum_onnx_has_attribute(call, "axis"))
        x = pum_spell_flat(call->b, x);
    *axis = pum_onnx_axis(call, pum_onnx_int(call, "axis", 0), pum_build_shape(call->b, x).rank);
    return x;
}

// NonZero and Compress ----------------------------------------------------------------------------

// The row-major positions of the elements of an input that are not zero, or NULL.
static const int32_t *find_nonzero(onnx_call *call, int index, int64_t *count)
{
    pum_shape shape = pum_onnx_shape(call, index);
    int64_t total = pum_shape_count(&shape);
    const void *data = read_data(call, index);
    int32_t *positions = data ? ONNX_SCRATCH(onnx_emitter_of(call), int32_t, total) : NULL;
    pum_dtype dtype = pum_onnx_working_dtype(call, pum_onnx_type(call, index));
    *count = 0;
    for (int64_t i = 0; positions && i < total; i++)
        if (element(data, dtype, i) != 0)
            positions[(*count)++] = (int32_t)i;
    return positions;
}

static void emit_nonzero(onnx_call *call)
{
    int64_t count, strides[PUM_MAX_RANK];
    const int32_t *positions = find_nonzero(call, 0, &count);
    if (!positions)
        return;
    pum_shape shape = pum_onnx_shape(call, 0);
    pum_shape_strides(&shape, strides);
    pum_id id;
    int32_t *indices = pum_build_table(call->b, PUM_INT32, PUM_SHAPE(shape.rank, count), &id);
    for (int axis = 0; indices && axis < shape.rank; axis++)
        for (int64_t i = 0; i < count; i++)
            *indices++ = (int32_t)(positions[i] / strides[axis] % shape.dims[axis]);
    pum_onnx_output(call, 0, id, ONNX_INT64);
}

static void emit_compress(onnx_call *call)
{
    int axis;
    pum_id x = along_axis(call, &axis);
    int64_t count, extent = pum_build_shape(call->b, x).dims[axis];
    const int32_t *positions = find_nonzero(call, 1, &count);
    if (!positions)
        return;
    while (count > 0 && positions[count - 1] >= extent)
        count--;
    pum_id indices = index_table(call, PUM_SHAPE(count), positions);
    pum_onnx_result(call, pum_spell_gather(call->b, x, indices, axis));
}

// Unique ------------------------------------------------------------------------------------------

// One slice along the axis.
typedef struct row {
    const double *elements;
    int64_t width;
    int32_t index;
    int32_t first;  // The lowest index among the rows that equal it.
} row;

// A NaN comes after every number.
static int compare_elements(const row *a, const row *b)
{
    for (int64_t i = 0; i < a->width; i++) {
        double x = a->elements[i], y = b->elements[i];
        int order = isunordered(x, y) ? !!isnan(x) - !!isnan(y) : (x > y) - (x < y);
        if (order)
            return order;
    }
    return 0;
}

static int by_elements(const void *a, const void *b)
{
    int order = compare_elements(a, b);
    return order ? order : ((const row *)a)->index - ((const row *)b)->index;
}

static int by_first(const void *a, const void *b)
{
    return ((const row *)a)->first - ((const row *)b)->first;
}

// The rows of the first input, which has `shape`, sorted by their elements; or NULL.
static row *sort_rows(onnx_call *call, const pum_shape *shape, int axis)
{
    onnx_emitter *e = onnx_emitter_of(call);
    int64_t total = pum_shape_count(shape), count = shape->dims[axis];
    int64_t inner = pum_shape_product(shape, axis + 1, shape->rank);
    int64_t width = pum_shape_product(shape, 0, axis) * inner;
    const void *data = read_data(call, 0);
    double *elements = data ? ONNX_SCRATCH(e, double, total) : NULL;
    row *rows = elements ? ONNX_SCRATCH(e, row, count) : NULL;
    if (!rows || !pum_build_spend(call->b, PUM_QUOTA_WORK, SORTING_WORK * (total + count)))
        return NULL;

    pum_dtype dtype = pum_onnx_working_dtype(call, pum_onnx_type(call, 0));
    for (int64_t i = 0; i < count; i++) {
        rows[i] = (row){elements + i * width, width, (int32_t)i};
        for (int64_t k = 0; k < width; k++)
            elements[i * width + k] =
                element(data, dtype, (k / inner * count + i) * inner + k % inner);
    }
    qsort(rows, (size_t)count, sizeof *rows, by_elements);
    for (int64_t i = 0; i < count; i++)
        rows[i].first =
            i > 0 && !compare_elements(&rows[i - 1], &rows[i]) ? rows[i - 1].first : rows[i].index;
    return rows;
}

static void emit_unique(onnx_call *call)
{
    int axis;
    pum_id x = along_axis(call, &axis);
    pum_shape shape = pum_build_shape(call->b, x);
    int64_t count = shape.dims[axis], distinct = 0;
    row *rows = sort_rows(call, &shape, axis);
    int32_t *firsts = rows ? ONNX_SCRATCH(onnx_emitter_of(call), int32_t, 3 * count) : NULL;
    if (!firsts)
        return;
    if (!pum_onnx_int(call, "sorted", 1))
        qsort(rows, (size_t)count, sizeof *rows, by_first);

    int32_t *inverse = firsts + count, *counts = inverse + count;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || rows[i].first != rows[i - 1].first)
            firsts[distinct++] = rows[i].first;
        inverse[rows[i].index] = (int32_t)(distinct - 1);
        counts[distinct - 1]++;
    }
    pum_id indices = index_table(call, PUM_SHAPE(distinct), firsts);
    pum_onnx_result(call, pum_spell_gather(call->b, x, indices, axis));
    pum_onnx_output(call, 1, indices, ONNX_INT64);
    pum_onnx_output(call, 2, index_table(call, PUM_SHAPE(count), inverse), ONNX_INT64);
    pum_onnx_output(call, 3, index_table(call, PUM_SHAPE(distinct), counts), ONNX_INT64);
}

// NonMaxSuppression -------------------------------------------------------------------------------

typedef struct box {
    float score;
    int32_t index;
    float low[2], high[2];
} box;

typedef struct suppression {
    double limit, overlap, threshold;
    bool thresholded, centered;
    int64_t count;  // Of the boxes of one image.
} suppression;

static box make_box(const float *numbers, bool centered, float score, int64_t index)
{
    box result = {score, (int32_t)index};
    for (int axis = 0; axis < 2; axis++) {
        float first = numbers[axis], second = numbers[2 + axis];
        result.low[axis] = centered ? first - second / 2 : fminf(first, second);
        result.high[axis] = centered ? first + second / 2 : fmaxf(first, second);
    }
    return result;
}

static int by_score(const void *first, const void *second)
{
    const box *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : a->index - b->index;
}

static float intersection_over_union(const box *a, const box *b)
{
    float shared = 1, area_a = 1, area_b = 1;
    for (int axis = 0; axis < 2; axis++) {
        shared *= fmaxf(fminf(a->high[axis], b->high[axis]) - fmaxf(a->low[axis], b->low[axis]), 0);
        area_a *= a->high[axis] - a->low[axis];
        area_b *= b->high[axis] - b->low[axis];
    }
    return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

// For one class of one image. Leaves the chosen boxes at the front of `boxes`, and counts them.
static int64_t suppress(pum_builder *b, const suppression *s, const float *corners,
                        const float *scores, box *boxes)
{
    int64_t count = 0, kept = 0;
    for (int64_t i = 0; i < s->count; i++)
        if (s->thresholded ? scores[i] > s->threshold : !isnan(scores[i]))
            boxes[count++] = make_box(corners + 4 * i, s->centered, scores[i], i);
    if (!pum_build_spend(b, PUM_QUOTA_WORK, SORTING_WORK * count))
        return 0;
    qsort(boxes, (size_t)count, sizeof *boxes, by_score);
    for (int64_t i = 0; i < count && (double)kept < s->limit; i++) {
        int64_t k = 0;
        while (k < kept && intersection_over_union(&boxes[k], &boxes[i]) <= s->overlap)
            k++;
        if (!pum_build_spend(b, PUM_QUOTA_WORK, OVERLAP_WORK * k))
            return 0;
        if (k == kept)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

static bool read_suppression(onnx_call *call, suppression *out)
{
    pum_shape boxes = pum_onnx_shape(call, 0), scores = pum_onnx_shape(call, 1);
    *out = (suppression){.thresholded = pum_onnx_has_input(call, 4),
                         .centered = pum_onnx_int(call, "center_point_box", 0) != 0,
                         .count = scores.dims[2]};
    bool floats = pum_onnx_working_dtype(call, pum_onnx_type(call, 0)) == PUM_FLOAT32 &&
                  pum_onnx_working_dtype(call, pum_onnx_type(call, 1)) == PUM_FLOAT32;
    return pum_onnx_require(
               call,
               floats && scores.rank == 3 &&
                   pum_shape_equal(&boxes, &PUM_SHAPE(scores.dims[0], out->count, 4)),
               "its boxes and scores are %s and %s, but must be floats, BxNx4 and BxCxN",
               pum_shape_format(&boxes).text, pum_shape_format(&scores).text) &&
           pum_onnx_number(call, 2, 0, &out->limit) && pum_onnx_number(call, 3, 0, &out->overlap) &&
           pum_onnx_number(call, 4, 0, &out->threshold);
}

static void emit_suppression(onnx_call *call)
{
    onnx_emitter *e = onnx_emitter_of(call);
    suppression s;
    const float *corners = read_suppression(call, &s) ? read_data(call, 0) : NULL;
    const float *scores = corners ? read_data(call, 1) : NULL;
    if (!scores)
        return;
    pum_shape shape = pum_onnx_shape(call, 1);
    int64_t classes = shape.dims[1], lists = s.count ? shape.dims[0] * classes : 0, total = 0;
    box *boxes = ONNX_SCRATCH(e, box, s.count);
    int32_t *chosen = ONNX_SCRATCH(e, int32_t, 3 * lists * s.count);
    if (!boxes || !chosen)
        return;
    for (int64_t list = 0; list < lists; list++) {
        int64_t image = list / classes;
        int64_t kept =
            suppress(call->b, &s, corners + image * s.count * 4, scores + list * s.count, boxes);
        for (int64_t i = 0; i < kept; i++)
            memcpy(chosen + 3 * total++,
                   (int32_t[]){(int32_t)image, (int32_t)(list % classes), boxes[i].index},
                   3 * sizeof *chosen);
    }
    pum_onnx_output(call, 0, index_table(call, PUM_SHAPE(total, 3), chosen), ONNX_INT64);
}

const onnx_op pum_onnx_selection_ops[] = {
    {"NonZero", emit_nonzero, 1},
    {"Compress", emit_compress, 2, .attributes = "axis"},
    {"Unique", emit_unique, 1, .attributes = "axis sorted"},
    {"NonMaxSuppression", emit_suppression, 2, .attributes = "center_point_box"},
    {0},
};
