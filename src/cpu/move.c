// The ops that move data. They know the size of an element and nothing else about it.
#include "cpu/convert.h"
#include "cpu/op.h"
#include "cpu/walk.h"

#include <string.h>

static int64_t element_size(const pum_cpu_op *op)
{
    return (int64_t)pum_dtype_size(pum_cpu_output(op)->dtype);
}

static inline void copy_sized(char *restrict out, const char *in, int64_t step, int64_t count,
                              int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * size, in + i * step * size, (size_t)size);
}

// Takes every `step`th element. With a constant size, each is moved by a single instruction.
static void copy_run(char *out, const char *in, int64_t step, int64_t count, int64_t size)
{
    if (step == 1 && count > 1)
        memcpy(out, in, (size_t)(count * size));
    else if (size == 4)
        copy_sized(out, in, step, count, 4);
    else if (size == 2)
        copy_sized(out, in, step, count, 2);
    else if (size == 1)
        copy_sized(out, in, step, count, 1);
    else
        copy_sized(out, in, step, count, size);
}

static void write_zeros(const pum_cpu_task *task)
{
    memset((char *)task->output + task->first, 0, (size_t)(task->end - task->first));
}

bool pum_cpu_prepare_zeros(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    *work = (pum_cpu_work){write_zeros, pum_value_bytes(pum_cpu_output(op)), 1};
    return true;
}

// Views -------------------------------------------------------------------------------------------

// A walk over the result that follows the input, starting at its element `origin`.
typedef struct view {
    pum_walk walk;
    int64_t origin;
} view;

static void copy_view(const pum_cpu_task *task)
{
    const view *source = task->state;
    int64_t size = element_size(task->op);
    const char *in = (const char *)task->inputs[0] + source->origin * size;
    pum_cursor run = pum_walk_range(&source->walk, task->first, task->end);
    for (; run.count; pum_cursor_next(&run))
        copy_run((char *)task->output + run.position * size, in + run.offsets[0] * size,
                 source->walk.axes[0].strides[0], run.count, size);
}

static bool prepare_view(const view *source, pum_arena *arena, pum_cpu_work *work)
{
    *work = (pum_cpu_work){copy_view, source->walk.count, 1};
    work->state = pum_arena_copy(arena, source, 1, sizeof *source);
    return work->state != NULL;
}

bool pum_cpu_prepare_copy(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_shape *shape = &pum_cpu_output(op)->shape;
    return prepare_view(&(view){pum_walk_broadcast(shape, shape, 1)}, arena, work);
}

bool pum_cpu_prepare_broadcast(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    view source = {pum_walk_broadcast(&pum_cpu_output(op)->shape, &pum_cpu_input(op, 0)->shape, 1)};
    return prepare_view(&source, arena, work);
}

bool pum_cpu_prepare_permute(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    int64_t strides[PUM_MAX_RANK];
    pum_shape_strides(x, strides);
    view source = {pum_walk_point()};
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        int from = op->node->attrs.order[axis];
        pum_walk_add(&source.walk, (pum_walk_axis){x->dims[from], {strides[from]}});
    }
    return prepare_view(&source, arena, work);
}

bool pum_cpu_prepare_slice(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_slice_attrs *slice = &op->node->attrs.slice;
    int64_t strides[PUM_MAX_RANK];
    pum_shape_strides(&pum_cpu_input(op, 0)->shape, strides);
    view source = {pum_walk_point()};
    for (int axis = slice->shape.rank - 1; axis >= 0; axis--) {
        source.origin += slice->start[axis] * strides[axis];
        pum_walk_add(&source.walk,
                     (pum_walk_axis){slice->shape.dims[axis], {slice->step[axis] * strides[axis]}});
    }
    return prepare_view(&source, arena, work);
}

// Update, concat and gather -----------------------------------------------------------------------

// A unit is one position of the axes before the updated one.
static void overwrite_rows(const pum_cpu_task *task)
{
    const pum_cpu_op *op = task->op;
    const pum_shape *state = &pum_cpu_output(op)->shape;
    int axis = op->node->attrs.axis;
    int64_t count = pum_cpu_input(op, 1)->shape.dims[axis], room = state->dims[axis];
    int64_t start = pum_clamp(*(const int32_t *)task->inputs[2], 0, room - count);
    int64_t size = element_size(op) * pum_shape_product(state, axis + 1, state->rank);
    for (int64_t row = task->first; row < task->end; row++)
        memcpy((char *)task->output + (row * room + start) * size,
               (const char *)task->inputs[1] + row * count * size, (size_t)(count * size));
}

bool pum_cpu_prepare_update(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    const pum_shape *shape = &pum_cpu_input(op, 1)->shape;
    int64_t rows = pum_shape_product(shape, 0, op->node->attrs.axis);
    *work = (pum_cpu_work){overwrite_rows, rows, pum_shape_count(shape) / rows};
    return true;
}

// A unit is one position of the axes before the joined one.
static void join_rows(const pum_cpu_task *task)
{
    const pum_cpu_op *op = task->op;
    int64_t size = element_size(op);
    int64_t pitch = pum_value_bytes(pum_cpu_output(op)) / op->units;
    char *out = task->output;
    for (int i = 0; i < op->node->input_count; i++) {
        int64_t length = pum_shape_count(&pum_cpu_input(op, i)->shape) / op->units;
        for (int64_t row = task->first; length > 0 && row < task->end; row++)
            copy_run(out + row * pitch, (const char *)task->inputs[i] + row * length * size, 1,
                     length, size);
        out += length * size;
    }
}

bool pum_cpu_prepare_concat(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    const pum_shape *shape = &pum_cpu_output(op)->shape;
    int64_t rows = pum_shape_product(shape, 0, op->node->attrs.axis);
    *work = (pum_cpu_work){join_rows, rows, pum_shape_count(shape) / rows};
    return true;
}

// A unit is one index at one position of the axes before the gathered one.
static void gather_rows(const pum_cpu_task *task)
{
    const pum_shape *x = &pum_cpu_input(task->op, 0)->shape;
    int axis = task->op->node->attrs.axis;
    int64_t size = element_size(task->op);
    int64_t length = pum_shape_product(x, axis + 1, x->rank);
    int64_t index_count = pum_shape_count(&pum_cpu_input(task->op, 1)->shape);
    const int32_t *indices = task->inputs[1];
    for (int64_t unit = task->first; unit < task->end; unit++) {
        int64_t index = pum_clamp(indices[unit % index_count], 0, x->dims[axis] - 1);
        int64_t row = unit / index_count * x->dims[axis] + index;
        copy_run((char *)task->output + unit * length * size,
                 (const char *)task->inputs[0] + row * length * size, 1, length, size);
    }
}

bool pum_cpu_prepare_gather(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    int64_t length = pum_shape_product(x, op->node->attrs.axis + 1, x->rank);
    *work =
        (pum_cpu_work){gather_rows, pum_shape_count(&pum_cpu_output(op)->shape) / length, length};
    return true;
}

// Pad ---------------------------------------------------------------------------------------------

#define OUTSIDE (-1)

// The element of an axis that stands at `index`, or OUTSIDE for the constant.
static int64_t apply_border(pum_border border, int64_t index, int64_t extent)
{
    if (index >= 0 && index < extent)
        return index;
    if (border == PUM_BORDER_CONSTANT)
        return OUTSIDE;
    if (border == PUM_BORDER_EDGE)
        return pum_clamp(index, 0, extent - 1);
    return index < 0 ? -index : 2 * (extent - 1) - index;
}

// The row of the input that a row of the result is made from, or OUTSIDE.
static int64_t source_row(const pum_cpu_op *op, int64_t row)
{
    const pum_pad_attrs *pad = &op->node->attrs.pad;
    const pum_shape *from = &pum_cpu_input(op, 0)->shape;
    const pum_shape *to = &pum_cpu_output(op)->shape;
    if (from->dims[from->rank - 1] == 0)
        return OUTSIDE;
    int64_t source = 0;
    int64_t stride = 1;
    for (int axis = from->rank - 2; axis >= 0; axis--) {
        int64_t index = row % to->dims[axis] - pad->before[axis];
        index = apply_border(pad->border, index, from->dims[axis]);
        if (index == OUTSIDE)
            return OUTSIDE;
        source += index * stride;
        stride *= from->dims[axis];
        row /= to->dims[axis];
    }
    return source;
}

// Fills `out` with the elements that stand at `margin` of a row, where there are none of its own.
static void pad_margin(const pum_cpu_task *task, const char *row, pum_span margin, char *out)
{
    const pum_shape *from = &pum_cpu_input(task->op, 0)->shape;
    pum_border border = task->op->node->attrs.pad.border;
    int64_t size = element_size(task->op);
    if (margin.count == 0)
        return;
    int64_t index = apply_border(border, margin.first, from->dims[from->rank - 1]);
    copy_run(out, index == OUTSIDE ? task->state : row + index * size,
             border == PUM_BORDER_REFLECT ? -1 : 0, margin.count, size);
}

// The state is the constant, as an element.
static void pad_rows(const pum_cpu_task *task)
{
    const pum_pad_attrs *pad = &task->op->node->attrs.pad;
    const pum_shape *from = &pum_cpu_input(task->op, 0)->shape;
    int64_t size = element_size(task->op);
    int64_t width = from->dims[from->rank - 1];
    int64_t before = pad->before[from->rank - 1];
    int64_t after = pad->after[from->rank - 1];
    for (int64_t row = task->first; row < task->end; row++) {
        char *out = (char *)task->output + row * (before + width + after) * size;
        int64_t source = source_row(task->op, row);
        if (source == OUTSIDE) {
            copy_run(out, task->state, 0, before + width + after, size);
            continue;
        }
        const char *in = (const char *)task->inputs[0] + source * width * size;
        pad_margin(task, in, (pum_span){-before, before}, out);
        copy_run(out + before * size, in, 1, width, size);
        pad_margin(task, in, (pum_span){width, after}, out + (before + width) * size);
    }
}

bool pum_cpu_prepare_pad(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_value *result = pum_cpu_output(op);
    if (result->shape.rank == 0)
        return pum_cpu_prepare_copy(op, arena, work);
    void *constant = pum_arena_alloc(arena, 1, pum_dtype_size(result->dtype));
    if (!constant)
        return false;
    pum_cpu_write_floats(result->dtype, &op->node->attrs.pad.value, 1, constant);
    int last = result->shape.rank - 1;
    *work = (pum_cpu_work){pad_rows, pum_shape_product(&result->shape, 0, last),
                           result->shape.dims[last], .state = constant};
    return true;
}
