// Resizing and grid sampling. Both filter each axis on its own: a position becomes up to four
// weighted taps, and the taps of several axes multiply out.
#include "cpu/op.h"
#include "cpu/vector.h"

#include <math.h>

#define MAX_TAPS 4
#define MAX_BLEND (MAX_TAPS * MAX_TAPS * MAX_TAPS)

// Positions in a grid are held within this distance, where they still convert to integers.
#define FAR 0x1p40f

typedef struct taps {
    int count;
    int32_t index[MAX_TAPS];
    float weight[MAX_TAPS];
} taps;

// Keys' kernel with a = -0.75, at distances up to 1 and from 1 to 2.
static float cubic_near(float d)
{
    return (1.25f * d - 2.25f) * d * d + 1;
}

static float cubic_far(float d)
{
    return ((-0.75f * d + 3.75f) * d - 6) * d + 3;
}

// Moves a position that lies outside back by the border's rule, which is not the constant one.
static double move_inside(pum_border border, double position, int64_t extent)
{
    double last = (double)(extent - 1);
    if (position >= 0 && position <= last)
        return position;
    if (border != PUM_BORDER_EDGE && extent > 1) {
        double margin = border == PUM_BORDER_MIRROR ? 0.5 : 0;  // From a pixel to the mirror.
        double length = last + 2 * margin;
        position = length - fabs(fmod(fabs(position + margin), 2 * length) - length) - margin;
    }
    return fmin(fmax(position, 0), last);
}

// The nearest filter takes the floor. Taps that a constant border makes zero are left out.
static taps taps_at(pum_filter filter, pum_border border, float position, int64_t extent)
{
    float whole = floorf(position);
    float t = position - whole;
    taps all = {1, {0}, {1}};
    if (filter == PUM_FILTER_LINEAR)
        all = (taps){2, {0, 1}, {1 - t, t}};
    if (filter == PUM_FILTER_CUBIC)
        all = (taps){4,
                     {-1, 0, 1, 2},
                     {cubic_far(1 + t), cubic_near(t), cubic_near(1 - t), cubic_far(2 - t)}};

    taps kept = {0};
    for (int i = 0; i < all.count; i++) {
        int64_t index = (int64_t)whole + all.index[i];
        if (index < 0 || index >= extent) {
            if (border == PUM_BORDER_CONSTANT)
                continue;
            index = (int64_t)move_inside(border, (double)index, extent);
        }
        kept.index[kept.count] = (int32_t)index;
        kept.weight[kept.count++] = all.weight[i];
    }
    return kept;
}

// The taps of several axes together.
typedef struct blend {
    int count;
    int64_t offset[MAX_BLEND];
    float weight[MAX_BLEND];
} blend;

static void blend_start(blend *b)
{
    b->count = 1;
    b->offset[0] = 0;
    b->weight[0] = 1;
}

static void blend_add_axis(blend *b, const taps *axis, int64_t stride)
{
    // Backwards, so that the entries so far are overwritten last.
    for (int i = axis->count - 1; i >= 0; i--) {
        for (int j = 0; j < b->count; j++) {
            b->offset[i * b->count + j] = b->offset[j] + axis->index[i] * stride;
            b->weight[i * b->count + j] = b->weight[j] * axis->weight[i];
        }
    }
    b->count *= axis->count;
}

// Resize ------------------------------------------------------------------------------------------

typedef struct resizing {
    taps *axes[PUM_MAX_RANK];  // For each output of a resized axis; NULL for the others.
} resizing;

// The input row from which a row of the result is resized; a blend of several goes to `line`.
static const float *blend_rows(const pum_cpu_task *task, int64_t row, float *line)
{
    const resizing *resize = task->state;
    const pum_shape *from = &pum_cpu_input(task->op, 0)->shape;
    const pum_shape *to = &pum_cpu_output(task->op)->shape;
    int64_t width = from->dims[from->rank - 1];
    const float *in = task->inputs[0];
    blend rows = {0};
    blend_start(&rows);
    int64_t stride = width;
    for (int axis = from->rank - 2; axis >= 0; axis--) {
        int64_t index = row % to->dims[axis];
        if (resize->axes[axis])
            blend_add_axis(&rows, &resize->axes[axis][index], stride);
        else
            in += index * stride;
        row /= to->dims[axis];
        stride *= from->dims[axis];
    }
    if (rows.count == 1)
        return in + rows.offset[0];
    memset(line, 0, (size_t)width * sizeof(float));
    for (int i = 0; i < rows.count; i++)
        pum_add_scaled(line, in + rows.offset[i], rows.weight[i], width);
    return line;
}

static void resize_rows(const pum_cpu_task *task)
{
    const resizing *resize = task->state;
    const pum_shape *to = &pum_cpu_output(task->op)->shape;
    const taps *columns = resize->axes[to->rank - 1];
    int64_t width = to->dims[to->rank - 1];
    for (int64_t row = task->first; row < task->end; row++) {
        const float *in = blend_rows(task, row, task->scratch);
        float *out = (float *)task->output + row * width;
        if (!columns) {
            memcpy(out, in, (size_t)width * sizeof(float));
            continue;
        }
        for (int64_t x = 0; x < width; x++) {
            float sum = columns[x].weight[0] * in[columns[x].index[0]];
            for (int i = 1; i < columns[x].count; i++)
                sum += columns[x].weight[i] * in[columns[x].index[i]];
            out[x] = sum;
        }
    }
}

// The product is rounded before the sum, which can decide the nearest pixel. Only a volatile
// forbids a fused multiply-add whatever the compiler and its options.
static float resize_position(int64_t output, float scale, float offset)
{
    volatile float product = (float)output * scale;
    return product + offset;
}

bool pum_cpu_prepare_resize(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_resize_attrs *attrs = &op->node->attrs.resize;
    const pum_shape *from = &pum_cpu_input(op, 0)->shape;
    if (attrs->axes == 0)
        return pum_cpu_prepare_copy(op, arena, work);
    resizing *resize = PUM_NEW(arena, resizing, 1);
    if (!resize)
        return false;
    for (int axis = 0; axis < from->rank; axis++) {
        if (!pum_axes_has(attrs->axes, axis))
            continue;
        resize->axes[axis] = PUM_NEW(arena, taps, attrs->shape.dims[axis]);
        if (!resize->axes[axis])
            return false;
        for (int64_t o = 0; o < attrs->shape.dims[axis]; o++) {
            float position = resize_position(o, attrs->scale[axis], attrs->offset[axis]);
            resize->axes[axis][o] =
                taps_at(attrs->filter, PUM_BORDER_EDGE, position, from->dims[axis]);
        }
    }
    int last = from->rank - 1;
    *work = (pum_cpu_work){resize_rows, pum_shape_product(&attrs->shape, 0, last),
                           4 * attrs->shape.dims[last], from->dims[last] * (int64_t)sizeof(float),
                           resize};
    return true;
}

// Grid sample -------------------------------------------------------------------------------------

static taps grid_taps(const pum_grid_sample_attrs *attrs, float position, int64_t extent)
{
    if (!(fabsf(position) <= FAR))
        position = position > 0 ? FAR : -FAR;
    if (attrs->filter != PUM_FILTER_CUBIC && attrs->border != PUM_BORDER_CONSTANT)
        position = (float)move_inside(attrs->border, position, extent);
    if (attrs->filter == PUM_FILTER_NEAREST)
        position += 0.5f;
    return taps_at(attrs->filter, attrs->border, position, extent);
}

// A unit is one point of the grid, in all channels.
static void sample_points(const pum_cpu_task *task)
{
    const pum_shape *x = &pum_cpu_input(task->op, 0)->shape;
    int64_t channels = x->dims[1];
    int64_t pixels = pum_shape_product(x, 2, x->rank);
    int64_t points = task->op->units / x->dims[0];
    const float *position = (const float *)task->inputs[1] + task->first * (x->rank - 2);
    blend sources = {0};
    for (int64_t unit = task->first; unit < task->end; unit++) {
        blend_start(&sources);
        int64_t stride = 1;
        for (int axis = x->rank - 1; axis >= 2; axis--) {
            taps along = grid_taps(&task->op->node->attrs.grid_sample, *position++, x->dims[axis]);
            blend_add_axis(&sources, &along, stride);
            stride *= x->dims[axis];
        }
        const float *in = (const float *)task->inputs[0] + unit / points * channels * pixels;
        float *out = (float *)task->output + unit / points * channels * points + unit % points;
        for (int64_t channel = 0; channel < channels; channel++) {
            float sum = 0;
            for (int i = 0; i < sources.count; i++)
                sum += sources.weight[i] * in[channel * pixels + sources.offset[i]];
            out[channel * points] = sum;
        }
    }
}

bool pum_cpu_prepare_grid_sample(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    const pum_shape *result = &pum_cpu_output(op)->shape;
    *work = (pum_cpu_work){sample_points, pum_shape_count(result) / result->dims[1],
                           16 + 4 * result->dims[1]};
    return true;
}
