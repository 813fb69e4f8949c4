// Resize and Upsample. Each axis is described by where its outputs lie in the input. The axes that
// PUM_OP_RESIZE can do go to one such node; each of the others gathers its taps by a table.
#include "import/onnx/network.h"

#include <math.h>

#define TRANSFORMS                                                                                 \
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "                 \
    "tf_half_pixel_for_nn tf_crop_and_resize"

#define WORK_AN_OUTPUT 64  // Along one axis, to find its pixels.

typedef enum transform {
    HALF_PIXEL,
    SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    CROP,
} transform;

typedef enum rounding {
    HALF_DOWN,
    HALF_UP,
    DOWN,
    UP,
} rounding;

typedef struct resizing {
    pum_filter filter;
    transform transform;
    rounding rounding;
    bool antialias, exclude_outside;
    float cubic_a;
    bool legacy;  // Before opset 11, enlarging rounds down and shrinking rounds up.
} resizing;

typedef struct resized_axis {
    int64_t from, to;
    float factor;
    double length;     // `to` before it was rounded to a whole number.
    float start, end;  // Of the crop, from 0 to 1.
} resized_axis;

// Positions ---------------------------------------------------------------------------------------

static pum_line line_of(const resizing *how, const resized_axis *axis)
{
    float last = (float)(axis->from - 1), gaps = (float)axis->length - 1;
    pum_line centres = {0.5F, 1, axis->factor, -0.5F};
    switch (how->transform) {
    case HALF_PIXEL:
        break;
    case SYMMETRIC:
        centres.shift += ((float)axis->from - (float)axis->to / axis->factor) / 2;
        break;
    case PYTORCH_HALF_PIXEL:
        return axis->to > 1 ? centres : (pum_line){.denominator = 1};
    case ALIGN_CORNERS:
        return (pum_line){0, last, axis->to > 1 ? gaps : 1};
    case ASYMMETRIC:
        return (pum_line){0, 1, axis->factor};
    case TF_HALF_PIXEL:
        return (pum_line){0.5F, 1, axis->factor};
    case CROP:
        if (axis->to <= 1)
            return (pum_line){.denominator = 1, .shift = (axis->start + axis->end) / 2 * last};
        return (pum_line){0, (axis->end - axis->start) * last, gaps, axis->start * last};
    }
    return centres;
}

// Also turns NaN into zero.
static int32_t pixel_at(double position, const resized_axis *axis)
{
    return (int32_t)fmin(fmax(floor(position), 0), (double)(axis->from - 1));
}

static int32_t nearest_pixel(const resizing *how, const resized_axis *axis, int64_t output)
{
    pum_line l = line_of(how, axis);
    double position = position_on(&l, output);
    const double rounded[] = {ceil(position - 0.5), position + 0.5, position, ceil(position)};
    return pixel_at(rounded[how->rounding], axis);
}

// As a primitive ----------------------------------------------------------------------------------

// Whether the primitive takes the right pixels, with a fused multiply-add and without.
static bool takes_nearest(const resizing *how, const resized_axis *axis, float scale, float offset)
{
    for (int64_t o = 0; o < axis->to; o++) {
        int32_t wanted = nearest_pixel(how, axis, o);
        float product = (float)((double)o * scale);
        if (pixel_at(product + offset, axis) != wanted ||
            pixel_at(fmaf((float)o, scale, offset), axis) != wanted)
            return false;
    }
    return true;
}

// Positions that fall just between two pixels need a nudge to the right side. No offset at all is
// tried first, because it makes the cheapest kernel.
static bool find_nearest_offset(const resizing *how, const resized_axis *axis, float scale,
                                float *offset)
{
    const float nudge = 1.0F / 4096, to_floor[] = {0.5F - nudge, 0.5F + nudge, nudge, 1 - nudge};
    const float candidates[] = {0, *offset + to_floor[how->rounding]};
    for (int i = 0; i < 2; i++) {
        *offset = candidates[i];
        if (takes_nearest(how, axis, scale, *offset))
            return true;
    }
    return false;
}

static bool add_to_primitive(const resizing *how, const resized_axis *axis, int index,
                             pum_resize_attrs *resize)
{
    pum_line l = line_of(how, axis);
    float scale = l.numerator / l.denominator, offset = position_on(&l, 0);
    bool fits = how->filter == PUM_FILTER_NEAREST
                    ? find_nearest_offset(how, axis, scale, &offset)
                    : !(how->antialias && axis->factor < 1) &&
                          (how->filter == PUM_FILTER_LINEAR ||
                           (how->cubic_a == -0.75F && !how->exclude_outside));
    if (fits) {
        resize->axes |= 1U << index;
        resize->shape.dims[index] = axis->to;
        resize->scale[index] = scale;
        resize->offset[index] = offset;
    }
    return fits;
}

// By tables ---------------------------------------------------------------------------------------

static pum_id gather_nearest(pum_builder *b, pum_id x, const resizing *how,
                             const resized_axis *axis, int index)
{
    pum_id table;
    int32_t *pixels = pum_build_table(b, PUM_INT32, PUM_SHAPE(axis->to), &table);
    for (int64_t o = 0; pixels && o < axis->to; o++)
        pixels[o] = nearest_pixel(how, axis, o);
    return pum_spell_gather(b, x, table, index);
}

// Against aliasing, a filter widens by as much as the axis shrinks.
static pum_id gather_and_weigh(pum_builder *b, pum_id x, const resizing *how,
                               const resized_axis *axis, int index)
{
    pum_resampling along = {how->filter, how->cubic_a, how->exclude_outside,
                            how->antialias ? fmin(axis->factor, 1) : 1, line_of(how, axis)};
    return pum_image_resample(b, x, index, axis->to, &along);
}

// A crop may reach beyond the input.
static pum_id extrapolate(onnx_call *call, pum_id y, const resizing *how, const resized_axis *axis,
                          int index)
{
    pum_id table;
    bool *inside = pum_build_table(call->b, PUM_BOOL, PUM_SHAPE(axis->to), &table);
    pum_line l = line_of(how, axis);
    for (int64_t o = 0; inside && o < axis->to; o++)
        inside[o] = position_on(&l, o) >= 0 && position_on(&l, o) <= (float)(axis->from - 1);
    return pum_spell_where(call->b, pum_onnx_along(call, table, y, index), y,
                           pum_onnx_float(call, "extrapolation_value", 0));
}

// The op ------------------------------------------------------------------------------------------

static bool is_kept(const resized_axis *axis)
{
    return axis->factor == 1 && axis->start == 0 && axis->end == 1;
}

static pum_id resize(onnx_call *call, pum_id x, const resizing *how, const resized_axis *axes)
{
    pum_builder *b = call->b;
    pum_resize_attrs attrs = {how->filter, .shape = pum_build_shape(b, x)};
    int rank = attrs.shape.rank, room = pum_spell_dtype(b, x) == PUM_FLOAT32 ? PUM_MAX_SPATIAL : 0;
    for (int i = rank - 1; i >= 0; i--) {
        if (is_kept(&axes[i]))
            continue;
        if (!pum_build_spend(b, PUM_QUOTA_WORK, WORK_AN_OUTPUT * axes[i].to))
            return x;
        resizing own = *how;
        if (how->legacy)
            own.rounding = axes[i].factor < 1 ? UP : DOWN;
        if (room > 0 && add_to_primitive(&own, &axes[i], i, &attrs)) {
            room--;
            continue;
        }
        x = (how->filter == PUM_FILTER_NEAREST ? gather_nearest : gather_and_weigh)(b, x, &own,
                                                                                    &axes[i], i);
        attrs.shape.dims[i] = axes[i].to;
    }
    if (attrs.axes)
        x = pum_build_node(b, PUM_OP_RESIZE, &x, 1, &(pum_attrs){.resize = attrs});
    for (int i = 0; i < rank && how->transform == CROP; i++)
        x = is_kept(&axes[i]) ? x : extrapolate(call, x, how, &axes[i], i);
    return x;
}

// The axes that the operands speak of.
typedef struct selection {
    int count;
    int axes[PUM_MAX_RANK];
} selection;

// The variant marks Upsample, which files of later opsets still hold.
static bool is_legacy(const onnx_call *call)
{
    return call->opset < 11 || call->variant;
}

// An empty input stands for one that is absent.
static bool is_given(onnx_call *call, int index)
{
    return pum_onnx_has_input(call, index) && count_of(call->b, pum_onnx_input(call, index)) > 0;
}

static const float *floats_input(onnx_call *call, int index, int count, const char *what)
{
    pum_id x = pum_onnx_input(call, index);
    bool fits = count_of(call->b, x) == count && pum_spell_dtype(call->b, x) == PUM_FLOAT32;
    return pum_onnx_require(call, fits, "%s must be %d floats", what, count)
               ? pum_onnx_data(call, index)
               : NULL;
}

static int64_t whole_length(double length)
{
    return (int64_t)fmin(length, (double)PUM_MAX_ELEMENTS);
}

// Opset 19 made the fraction of a length count where corners are aligned.
static bool read_scales(onnx_call *call, const selection *chosen, resized_axis *axes)
{
    const float *scales;
    if (pum_onnx_floats(call, "scales", &scales) != chosen->count || chosen->count == 0)
        scales = floats_input(call, is_legacy(call) ? 1 : 2, chosen->count, "the scales");
    for (int i = 0; scales && i < chosen->count; i++) {
        resized_axis *axis = &axes[chosen->axes[i]];
        if (!pum_onnx_require(call, scales[i] > 0, "a scale cannot be %g", scales[i]))
            return false;
        axis->factor = scales[i];
        axis->length = (float)axis->from * scales[i];
        axis->to = whole_length(axis->length);
        axis->length = call->opset < 19 ? (double)axis->to : axis->length;
    }
    return scales != NULL;
}

static bool read_sizes(onnx_call *call, const selection *chosen, resized_axis *axes)
{
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy =
        pum_onnx_choice(call, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    onnx_ints list;
    int64_t sizes[PUM_MAX_RANK] = {0};
    if (!pum_onnx_ints_operand(call, 3, NULL, &list) ||
        !pum_onnx_sizes(call, list, "sizes", chosen->count, 0, sizes))
        return false;

    float common = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < chosen->count; i++) {
        resized_axis *axis = &axes[chosen->axes[i]];
        axis->to = sizes[i];
        axis->length = (double)sizes[i];
        axis->factor = axis->to == axis->from ? 1 : (float)axis->to / (float)pum_max(axis->from, 1);
        common = (policy == NOT_LARGER ? fminf : fmaxf)(common, axis->factor);
    }
    for (int i = 0; i < chosen->count && policy != STRETCH; i++) {
        resized_axis *axis = &axes[chosen->axes[i]];
        axis->factor = common;
        axis->length = (float)axis->from * common;
        axis->to = whole_length(axis->length + 0.5);
    }
    return true;
}

static bool read_axes(onnx_call *call, const resizing *how, pum_shape *shape, resized_axis *axes)
{
    selection chosen = {shape->rank};
    for (int i = 0; i < shape->rank; i++) {
        chosen.axes[i] = i;
        axes[i] = (resized_axis){shape->dims[i], shape->dims[i], 1, (double)shape->dims[i], 0, 1};
    }
    onnx_ints named = pum_onnx_ints(call, "axes");
    pum_axes set;
    if (!pum_onnx_axes(call, named, shape->rank, chosen.axes, &set))
        return false;
    chosen.count = named.count > 0 ? named.count : chosen.count;
    if (!(is_given(call, 3) ? read_sizes : read_scales)(call, &chosen, axes))
        return false;
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = axes[i].to;
    if (how->transform != CROP)
        return true;

    const float *region = floats_input(call, 1, 2 * chosen.count, "the region");
    for (int i = 0; region && i < chosen.count; i++) {
        axes[chosen.axes[i]].start = region[i];
        axes[chosen.axes[i]].end = region[chosen.count + i];
    }
    return region != NULL;
}

static void emit_resize(onnx_call *call)
{
    static const pum_filter filters[] = {PUM_FILTER_NEAREST, PUM_FILTER_LINEAR, PUM_FILTER_LINEAR,
                                         PUM_FILTER_CUBIC};
    pum_builder *b = call->b;
    resizing how = {
        filters[pum_onnx_choice(call, "mode", "nearest linear bilinear cubic")],
        is_legacy(call) ? ASYMMETRIC
                        : pum_onnx_choice(call, "coordinate_transformation_mode", TRANSFORMS),
        pum_onnx_choice(call, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
        pum_onnx_int(call, "antialias", 0) != 0,
        pum_onnx_int(call, "exclude_outside", 0) != 0,
        pum_onnx_float(call, "cubic_coeff_a", -0.75F),
        is_legacy(call),
    };
    pum_id x = pum_onnx_input(call, 0);
    pum_dtype dtype = pum_spell_dtype(b, x);
    pum_shape shape = pum_build_shape(b, x);
    resized_axis axes[PUM_MAX_RANK];
    if (!read_axes(call, &how, &shape, axes) ||
        !pum_onnx_require(call, pum_shape_is_valid(&shape), "a result of shape %s is too large",
                          pum_shape_format(&shape).text))
        return;
    if (pum_shape_count(&shape) == 0) {
        x = pum_spell_filled(b, dtype, shape, 0);
    } else if (how.filter == PUM_FILTER_NEAREST || dtype == PUM_FLOAT32) {
        x = resize(call, x, &how, axes);
    } else {
        pum_onnx_refuse_if(call, how.filter == PUM_FILTER_CUBIC, "a cubic filter on integers");
        x = resize(call, pum_onnx_real(call, 0), &how, axes);
        // ONNX Runtime rounds these as Pillow does, and truncates the others.
        x = pum_build_cast(b, how.antialias ? pum_build_unary(b, PUM_FN_ROUND_AWAY, x) : x, dtype);
    }
    pum_onnx_result(call, x);
}

const onnx_op pum_onnx_resize_ops[] = {
    {"Resize", emit_resize, 1, false,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", emit_resize, 1, true, "mode scales"},
    {0},
};
