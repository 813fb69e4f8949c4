// Ops that read an image between its pixels: resizes, and samples at a grid.
#include "import/executorch/aten/aten.h"

#include "import/images.h"

#include <math.h>

// Resizes -----------------------------------------------------------------------------------------

// Of the spatial axes, outermost first.
typedef struct resizing {
    int count;
    int64_t sizes[PUM_MAX_SPATIAL];
    float steps[PUM_MAX_SPATIAL];  // From one output to the next, in pixels of the input.
    bool corners;                  // The first and last pixels stay where they are.
} resizing;

// The second argument has the sizes, or is None if they follow from the factors. Those come last,
// as one list or one by one, and where given they decide the steps.
static bool read_resizing(et_call *call, const pum_shape *image, resizing *out)
{
    int first_factor = call->variant == PUM_FILTER_NEAREST ? 2 : 3;
    *out = (resizing){image->rank - 2, .corners = first_factor == 3 && pum_et_bool(call, 2, false)};
    if (!pum_et_require(call, out->count >= 1 && out->count <= PUM_MAX_SPATIAL,
                        "it needs images, not %s", pum_shape_format(image).text))
        return false;
    bool listed = pum_et_kind(call, first_factor) == ET_LIST;
    et_call list = listed ? pum_et_list(call, first_factor) : *call;
    double factors[PUM_MAX_SPATIAL] = {0};
    for (int i = 0; i < out->count; i++) {
        factors[i] = pum_et_double(&list, listed ? i : first_factor + i, 0);
        out->sizes[i] = (int64_t)fmin(fmax((double)image->dims[2 + i] * factors[i], 0), INT32_MAX);
    }
    if (!pum_aten_spatial(call, 1, "the size of the result", out->count, 1, out->sizes))
        return false;
    for (int i = 0; i < out->count; i++) {
        float from = (float)image->dims[2 + i], to = (float)out->sizes[i];
        if (out->corners)
            out->steps[i] = to > 1 ? (from - 1) / (to - 1) : 0;
        else
            out->steps[i] = factors[i] > 0 ? (float)(1 / factors[i]) : from / to;
    }
    return true;
}

static void give_pixels(et_call *call, pum_id x)
{
    if (call->results[0].dtype == PUM_UINT8)
        x = pum_spell_clamp(call->b, pum_build_unary(call->b, PUM_FN_ROUND_AWAY, x), 0, UINT8_MAX);
    pum_et_return(call, 0, x);
}

// The variant is the filter.
static void emit_upsample(et_call *call)
{
    pum_id x = pum_aten_real(call, 0);
    pum_resize_attrs resize = {(pum_filter)call->variant, .shape = pum_build_shape(call->b, x)};
    resizing how;
    if (!read_resizing(call, &resize.shape, &how))
        return;
    for (int i = 0, axis = 2; i < how.count; i++, axis++) {
        if (how.sizes[i] == resize.shape.dims[axis])
            continue;
        resize.axes |= 1U << axis;
        resize.shape.dims[axis] = how.sizes[i];
        resize.scale[axis] = how.steps[i];
        if (resize.filter != PUM_FILTER_NEAREST && !how.corners)
            resize.offset[axis] = (how.steps[i] - 1) / 2;
    }
    if (resize.axes)
        x = pum_build_node(call->b, PUM_OP_RESIZE, &x, 1, &(pum_attrs){.resize = resize});
    give_pixels(call, x);
}

static void emit_antialiased(et_call *call)
{
    pum_id x = pum_aten_real(call, 0);
    pum_shape image = pum_build_shape(call->b, x);
    resizing how;
    if (!read_resizing(call, &image, &how))
        return;
    for (int i = how.count - 1; i >= 0; i--) {
        pum_resampling along = {
            .filter = (pum_filter)call->variant,
            .cubic_a = -0.5F,
            .exclude_outside = true,
            .narrowing = 1 / fmax(how.steps[i], 1),
            .line = {0.5F, how.steps[i], 1, -0.5F},
        };
        if (how.sizes[i] != image.dims[2 + i])
            x = pum_image_resample(call->b, x, 2 + i, how.sizes[i], &along);
    }
    give_pixels(call, x);
}

// Grids -------------------------------------------------------------------------------------------

static void emit_grid_sample(et_call *call)
{
    static const pum_filter filters[] = {PUM_FILTER_LINEAR, PUM_FILTER_NEAREST, PUM_FILTER_CUBIC};
    static const pum_border borders[] = {PUM_BORDER_CONSTANT, PUM_BORDER_EDGE, PUM_BORDER_REFLECT};
    pum_id x = pum_aten_real(call, 0), grid = pum_aten_real(call, 1);
    int64_t filter = pum_et_int(call, 2, 0), border = pum_et_int(call, 3, 0);
    if (!pum_et_require(call, filter >= 0 && filter <= 2 && border >= 0 && border <= 2,
                        "there is no interpolation %" PRId64 " with padding %" PRId64, filter,
                        border))
        return;
    pum_grid_sample_attrs attrs = {filters[filter], borders[border]};
    pum_et_return(call, 0, pum_image_sample(call->b, x, grid, attrs, pum_et_bool(call, 4, false)));
}

const et_op pum_aten_sampling_ops[] = {
    {"aten.upsample_nearest1d", emit_upsample, 2, PUM_FILTER_NEAREST},
    {"aten.upsample_nearest2d", emit_upsample, 2, PUM_FILTER_NEAREST},
    {"aten.upsample_nearest3d", emit_upsample, 2, PUM_FILTER_NEAREST},
    {"aten.upsample_linear1d", emit_upsample, 3, PUM_FILTER_LINEAR},
    {"aten.upsample_bilinear2d", emit_upsample, 3, PUM_FILTER_LINEAR},
    {"aten.upsample_trilinear3d", emit_upsample, 3, PUM_FILTER_LINEAR},
    {"aten.upsample_bicubic2d", emit_upsample, 3, PUM_FILTER_CUBIC},
    {"aten._upsample_bilinear2d_aa", emit_antialiased, 3, PUM_FILTER_LINEAR},
    {"aten._upsample_bicubic2d_aa", emit_antialiased, 3, PUM_FILTER_CUBIC},
    {"aten.grid_sampler_2d", emit_grid_sample, 5},
    {"aten.grid_sampler_3d", emit_grid_sample, 5},
    {0},
};
