// Ops that cut a tensor, join several or extend one.
#include "import/onnx/spell.h"

#include "base/numbers.h"

#include <inttypes.h>

#define LARGEST (PUM_MAX_ELEMENTS - 1)

// The axes for which a node lists something: those named, or else the first `usual` ones. Gives
// their number, or -1 if the op must return.
static int listed_axes(onnx_call *call, int index, int usual, int *axes)
{
    static const int64_t in_order[PUM_MAX_RANK + 1] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    onnx_ints list;
    pum_axes set;
    if (!pum_onnx_ints_operand(call, index, "axes", &list))
        return -1;
    if (!list.items)
        list = (onnx_ints){in_order, (int)pum_min(usual, PUM_MAX_RANK + 1)};
    return pum_onnx_axes(call, list, pum_onnx_shape(call, 0).rank, axes, &set) ? list.count : -1;
}

// Slices ------------------------------------------------------------------------------------------

static void narrow(pum_slice_attrs *slice, int axis, int64_t start, int64_t end, int64_t step)
{
    int64_t extent = slice->shape.dims[axis];
    start = start < 0 ? start + extent : start;
    // To ONNX Runtime the largest integer means "to the end" whichever way the steps go.
    end = end < 0 ? end + extent : end >= INT32_MAX && step < 0 ? -1 : end;
    step = pum_clamp(step, -LARGEST, LARGEST);
    int64_t count = 0;
    if (step > 0) {
        start = pum_clamp(start, 0, extent);
        count = pum_div_up(pum_clamp(end, start, extent) - start, step);
    } else if (step < 0) {
        start = pum_clamp(start, 0, extent - 1);
        count = pum_div_up(start - pum_clamp(end, -1, start), -step);
    }
    slice->start[axis] = start;
    slice->step[axis] = step;
    slice->shape.dims[axis] = count;
}

static void emit_slice(onnx_call *call)
{
    onnx_ints starts, ends, steps;
    int axes[PUM_MAX_RANK];
    if (!pum_onnx_ints_operand(call, 1, "starts", &starts) ||
        !pum_onnx_ints_operand(call, 2, "ends", &ends) ||
        !pum_onnx_ints_operand(call, 4, NULL, &steps))
        return;
    int count = listed_axes(call, 3, starts.count, axes);
    bool alike = starts.count == count && ends.count == count;
    if (count < 0 || !pum_onnx_require(call, alike && (!steps.items || steps.count == count),
                                       "its starts, ends, axes and steps differ in number"))
        return;
    pum_id x = pum_onnx_stored_input(call, 0);
    pum_attrs attrs = {.slice = pum_whole_slice(pum_onnx_shape(call, 0))};
    for (int i = 0; i < count; i++)
        narrow(&attrs.slice, axes[i], starts.items[i], ends.items[i],
               steps.items ? steps.items[i] : 1);
    pum_onnx_result(call, pum_build_node(call->b, PUM_OP_SLICE, &x, 1, &attrs));
}

static void emit_split(onnx_call *call)
{
    onnx_ints sizes;
    pum_shape shape = pum_onnx_shape(call, 0);
    int axis = pum_onnx_axis_attribute(call, 0);
    if (!pum_onnx_ints_operand(call, 1, "split", &sizes))
        return;
    int64_t parts =
        sizes.count ? sizes.count : pum_onnx_int(call, "num_outputs", call->output_count);
    if (!pum_onnx_require(call, parts > 0 && parts == call->output_count,
                          "it has %d outputs for %" PRId64 " parts", call->output_count, parts))
        return;

    pum_id x = pum_onnx_stored_input(call, 0);
    int64_t extent = shape.dims[axis], start = 0;
    for (int i = 0; i < parts && call->b->status == PUM_OK; i++) {
        int64_t size = sizes.count ? pum_clamp(sizes.items[i], -1, LARGEST)
                                   : pum_min(pum_div_up(extent, parts), extent - start);
        pum_id part = pum_build_slice(call->b, x, axis, start, size, 1);
        pum_onnx_output(call, i, part, pum_onnx_type(call, 0));
        start += size;
    }
    if (start != extent)
        pum_build_fail(call->b, PUM_BAD_INPUT,
                       "parts of %" PRId64 " in all do not make axis %d of shape %s", start, axis,
                       pum_shape_format(&shape).text);
}

// Empty parts are left out: exporters give them shapes that would not fit.
static void emit_concat(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id *parts = pum_onnx_alloc(call, call->input_count, sizeof *parts);
    if (!parts)
        return;
    bool any_elements = false, stored_alike = true;
    for (int i = 0; i < call->input_count; i++) {
        pum_value part = pum_build_value(b, pum_onnx_stored_input(call, i));
        any_elements = any_elements || pum_shape_count(&part.shape) > 0;
        stored_alike = stored_alike && part.dtype == pum_spell_dtype(b, call->inputs[0].id);
    }
    int count = 0;
    for (int i = 0; i < call->input_count; i++) {
        pum_shape shape = pum_onnx_shape(call, i);
        if (!any_elements || pum_shape_count(&shape) > 0)
            parts[count++] =
                stored_alike ? pum_onnx_stored_input(call, i) : pum_onnx_input(call, i);
    }
    int rank = pum_build_shape(b, parts[0]).rank;
    int axis = pum_onnx_axis(call, pum_onnx_int(call, "axis", 1), rank);
    pum_onnx_result(call, pum_build_concat(b, parts, count, axis));
}

// Padding -----------------------------------------------------------------------------------------

// Takes away what negative amounts ask for, and leaves those at zero.
static pum_id crop(pum_builder *b, pum_id x, pum_pad_attrs *pad)
{
    pum_attrs attrs = {.slice = pum_whole_slice(pum_build_shape(b, x))};
    for (int axis = 0; axis < attrs.slice.shape.rank; axis++) {
        attrs.slice.start[axis] = -pum_min(pad->before[axis], 0);
        attrs.slice.shape.dims[axis] +=
            pum_min(pad->before[axis], 0) + pum_min(pad->after[axis], 0);
        pad->before[axis] = pum_max(pad->before[axis], 0);
        pad->after[axis] = pum_max(pad->after[axis], 0);
    }
    return pum_build_node(b, PUM_OP_SLICE, &x, 1, &attrs);
}

// Padding that repeats an axis, mirrored or not, as often as it takes.
static pum_id pad_periodically(pum_builder *b, pum_id x, int axis, const pum_pad_attrs *pad)
{
    int64_t extent = pum_build_shape(b, x).dims[axis];
    int64_t period = pad->border == PUM_BORDER_REFLECT ? 2 * extent - 2 : extent;
    period = pum_max(period, 1);
    int64_t count = pad->before[axis] + extent + pad->after[axis];
    pum_id indices;
    int32_t *sources = pum_build_table(b, PUM_INT32, PUM_SHAPE(count), &indices);
    for (int64_t i = 0; sources && i < count; i++) {
        int64_t phase = ((i - pad->before[axis]) % period + period) % period;
        sources[i] = (int32_t)(phase < extent ? phase : period - phase);
    }
    return pum_spell_gather(b, x, indices, axis);
}

static void emit_pad(onnx_call *call)
{
    onnx_ints amounts;
    int axes[PUM_MAX_RANK], rank = pum_onnx_shape(call, 0).rank;
    if (!pum_onnx_ints_operand(call, 1, "pads", &amounts))
        return;
    int count = listed_axes(call, 3, rank, axes);
    if (count < 0 || !pum_onnx_require(call, amounts.count == 2 * count,
                                       "there are %d pads for %d axes", amounts.count, count))
        return;

    // The first three are in the order of pum_border.
    int mode = pum_onnx_choice(call, "mode", "constant edge reflect wrap");
    bool wraps = mode > PUM_BORDER_REFLECT;
    pum_pad_attrs pad = {wraps ? PUM_BORDER_EDGE : (pum_border)mode,
                         pum_onnx_float(call, "value", 0)};
    for (int i = 0; i < count; i++) {
        pad.before[axes[i]] = pum_clamp(amounts.items[i], -LARGEST, LARGEST);
        pad.after[axes[i]] = pum_clamp(amounts.items[count + i], -LARGEST, LARGEST);
    }

    pum_id x = crop(call->b, pum_onnx_input(call, 0), &pad);
    for (int axis = 0; axis < rank; axis++) {
        int64_t widest = pum_max(pad.before[axis], pad.after[axis]);
        bool beyond =
            mode == PUM_BORDER_REFLECT && widest >= pum_build_shape(call->b, x).dims[axis];
        if (widest > 0 && (wraps || beyond)) {
            x = pad_periodically(call->b, x, axis, &pad);
            pad.before[axis] = pad.after[axis] = 0;
        }
    }
    pum_shape filler = pum_onnx_has_input(call, 2) ? pum_onnx_shape(call, 2) : PUM_SHAPE(0);
    if (mode == PUM_BORDER_CONSTANT && pum_shape_count(&filler) > 0)
        pum_onnx_result(call, pum_spell_pad_with(call->b, x, pad, pum_onnx_input(call, 2)));
    else
        pum_onnx_result(call, pum_build_pad(call->b, x, &pad));
}

static void emit_center_crop_pad(onnx_call *call)
{
    onnx_ints sizes;
    int axes[PUM_MAX_RANK];
    pum_shape shape = pum_onnx_shape(call, 0);
    if (!pum_onnx_ints_operand(call, 1, NULL, &sizes))
        return;
    int count = listed_axes(call, 2, shape.rank, axes);
    if (count < 0 || !pum_onnx_require(call, sizes.count == count, "there are %d sizes for %d axes",
                                       sizes.count, count))
        return;
    pum_pad_attrs pad = {PUM_BORDER_CONSTANT};
    for (int i = 0; i < count; i++) {
        int64_t growth = pum_clamp(sizes.items[i], -1, LARGEST) - shape.dims[axes[i]];
        pad.before[axes[i]] = growth / 2;
        pad.after[axes[i]] = growth - growth / 2;
    }
    pum_id x = crop(call->b, pum_onnx_input(call, 0), &pad);
    pum_onnx_result(call, pum_build_pad(call->b, x, &pad));
}

const onnx_op pum_onnx_cut_ops[] = {
    {"CenterCropPad", emit_center_crop_pad, 2, .attributes = "axes"},
    {"Concat", emit_concat, 1, .attributes = "axis"},
    {"Pad", emit_pad, 1, .attributes = "mode pads value"},
    {"Slice", emit_slice, 1, .attributes = "starts ends axes"},
    {"Split", emit_split, 1, .attributes = "axis split num_outputs"},
    {0},
};
