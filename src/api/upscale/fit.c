// A tile starts out as large as is of any use, and shrinks until the estimate of its demand suits
// the device. If its plan is then refused after all, it shrinks further. No attempt allocates more
// than the device has, since that can take a driver down.

#include "api/compiled/file.h"
#include "api/upscale/demand.h"
#include "api/upscale/upscaler.h"
#include "base/numbers.h"

#include <math.h>

// Larger tiles than these are no faster, unless their overlap is wide.
#define AMPLE_AREA_ON_GPU (1 << 22)
#define AMPLE_AREA_ON_CPU (1 << 18)
#define AMPLE_OVERLAPS 16  // Along a side.
#define EXCESS_OF_A_REFUSAL 1.5
// A session may make a plan for larger sizes than it is given. It is kept only if that would fit.
#define ROOM_FOR_MORE_PLANS 8

static int64_t most_overlap(const pum_upscaler *upscaler)
{
    return upscaler->options.overlap ? upscaler->options.overlap : upscaler->trial_overlap;
}

static int64_t ample_area(const pum_upscaler *upscaler)
{
    const pum_gpu *gpu = upscaler->device->engine.gpu;
    if (upscaler->options.tile > 0 || !upscaler->info.local)
        return 0;
    int64_t overlap = most_overlap(upscaler);
    int64_t side = AMPLE_OVERLAPS * (overlap ? overlap : pum_upscaler_reach(upscaler));
    return pum_max(gpu && !gpu->caps.software ? AMPLE_AREA_ON_GPU : AMPLE_AREA_ON_CPU, side * side);
}

static bool wants_fp16(const pum_upscaler *upscaler, const pum_picture *input)
{
    pum_session_options wanted = {.precision = upscaler->options.precision};
    pum_compiled_complete(upscaler->model, &wanted);
    if (upscaler->overflowed)
        return false;
    if (wanted.precision != PUM_PRECISION_AUTO)
        return wanted.precision == PUM_PRECISION_FP16;
    return upscaler->device->info.prefers_fp16 && input->dtype == PUM_UINT8;
}

static pum_shape shape_of_bytes(const pum_picture *tile)
{
    return PUM_SHAPE(tile->height, tile->width, tile->channels,
                     (pum_dim)pum_dtype_size(tile->dtype));
}

static pum_status estimate(const pum_upscaler *upscaler, pum_error *error, pum_demand *out)
{
    const pum_source *source = &upscaler->wrapped->source;
    const pum_engine *engine = &upscaler->device->engine;
    pum_feed feed = {source->inputs[0], PUM_UINT8, shape_of_bytes(&upscaler->tile)};
    if (!pum_shape_is_valid(&feed.shape))
        return pum_fail(error, PUM_BAD_INPUT, "a tile has fewer than 2^31 bytes");
    pum_graph graph = {0};
    pum_builder builder = pum_builder_start(&graph, engine->pool, error);
    pum_source_emit(source, &(pum_request){&feed, 1, source->outputs, 1, &(pum_emission){0}},
                    &builder);
    pum_status status = builder.status;
    if (status == PUM_OK)
        status = pum_estimate_demand(&graph, engine->gpu && wants_fp16(upscaler, &upscaler->tile),
                                     error, out);
    pum_graph_release(&graph);
    return status;
}

void pum_upscaler_forget(pum_upscaler *upscaler)
{
    pum_session_release(upscaler->session);
    upscaler->session = NULL;
    upscaler->last = (pum_picture){0};
}

static pum_status prepare(pum_upscaler *upscaler, const pum_demand *demand, pum_error *error)
{
    bool fp16 = wants_fp16(upscaler, &upscaler->tile);
    double free = (double)pum_device_get_free_memory(upscaler->device);
    if (upscaler->session &&
        (upscaler->session->options.fp16 != fp16 || ROOM_FOR_MORE_PLANS * demand->bytes > free))
        pum_upscaler_forget(upscaler);
    pum_session_options options = {
        .size = sizeof options,
        .precision = fp16 ? PUM_PRECISION_FP16 : PUM_PRECISION_FP32,
        .no_fallback = upscaler->options.no_fallback,
    };
    if (!upscaler->session)
        PUM_TRY(pum_session_create(upscaler->device, upscaler->wrapped, &options, error,
                                   &upscaler->session));
    pum_shape shape = shape_of_bytes(&upscaler->tile);
    pum_tensor bytes = pum_tensor_of_shape(PUM_UINT8, &shape, NULL);
    PUM_TRY(pum_session_set_input(upscaler->session, PUM_PIXELS_INPUT, &bytes, error));
    return pum_session_map_input(upscaler->session, PUM_PIXELS_INPUT, error, &upscaler->tile.data);
}

// Gives in `excess` by what factor the tile is too large, if it is, and prepares otherwise or if
// it is `final`.
static pum_status try_tile(pum_upscaler *upscaler, bool final, pum_error *error, double *excess)
{
    const pum_gpu *gpu = upscaler->device->engine.gpu;
    pum_demand demand;
    *excess = EXCESS_OF_A_REFUSAL;
    PUM_TRY(estimate(upscaler, error, &demand));
    // A tile that the caller has chosen shrinks only for what the device could not do at all.
    uint64_t memory = upscaler->options.tile > 0 ? UINT64_MAX : upscaler->memory;
    double estimated = pum_demand_excess(&demand, gpu ? &gpu->caps : NULL, memory);
    if (estimated <= 1 || final)
        return prepare(upscaler, &demand, error);
    *excess = estimated;
    return PUM_PENDING;
}

static bool may_be_for_size(pum_status status)
{
    return status == PUM_PENDING || status == PUM_NO_MEMORY || status == PUM_UNSUPPORTED ||
           status == PUM_BAD_INPUT || status == PUM_BAD_MODEL;
}

static pum_status find_tile(pum_upscaler *upscaler, const pum_picture *input, pum_error *error)
{
    const pum_cut *cuts = upscaler->cuts;
    pum_tile_limits limits = {ample_area(upscaler), upscaler->options.tile, most_overlap(upscaler)};
    for (int64_t refused = INT64_MAX;;) {
        if (!pum_choose_cuts(&upscaler->pixels.survey, (int64_t[]){input->width, input->height},
                             &limits, upscaler->cuts))
            return pum_fail(error, PUM_UNSUPPORTED,
                            "the model takes no input large enough to serve as a tile");
        upscaler->tile = (pum_picture){cuts[PUM_ACROSS].size, cuts[PUM_DOWN].size, input->channels,
                                       input->dtype};
        int64_t area = upscaler->tile.width * upscaler->tile.height;
        bool final = area >= refused;
        double excess;
        pum_status status = try_tile(upscaler, final, error, &excess);
        if (status != PUM_OK && status != PUM_PENDING)
            pum_upscaler_forget(upscaler);
        if (final || !may_be_for_size(status) || (limits.kept > 0 && status == PUM_NO_MEMORY))
            return status;
        refused = area;
        limits.area = pum_max((int64_t)((double)area / fmin(excess, 16)) - 1, 1);
    }
}

static void warn_of_seams(pum_upscaler *upscaler)
{
    const pum_cut *cuts = upscaler->cuts;
    if ((cuts[PUM_ACROSS].exact && cuts[PUM_DOWN].exact) || most_overlap(upscaler) > 0 ||
        upscaler->warned_of_seams)
        return;
    upscaler->warned_of_seams = true;
    pum_log(&upscaler->device->engine.logger, PUM_LOG_WARNING,
            "%s, so tiles fade into each other, and the result may differ from that of one pass",
            upscaler->info.local ? "the largest tile is too small for the model's receptive field"
                                 : "the model looks at the whole of its input");
}

pum_status pum_upscaler_fit(pum_upscaler *upscaler, const pum_picture *input, pum_error *error)
{
    const pum_picture *last = &upscaler->last;
    if (last->width == input->width && last->height == input->height &&
        last->channels == input->channels && last->dtype == input->dtype)
        return PUM_OK;
    upscaler->last = (pum_picture){0};
    if (!upscaler->session)
        upscaler->memory = pum_device_get_free_memory(upscaler->device);

    pum_status status = find_tile(upscaler, input, error);
    if (status == PUM_NO_MEMORY)
        pum_error_append(error, upscaler->options.tile > 0
                                    ? "; ask for a smaller tile, or leave the choice to Pumice"
                                    : "; that is for the smallest tile that the model allows");
    PUM_TRY(status);
    upscaler->last = *input;
    warn_of_seams(upscaler);
    return PUM_OK;
}
