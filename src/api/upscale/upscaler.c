// The public functions of upscale.h. A run fits tiles to the picture, and then fills, computes and
// pastes one after another. It starts over if their overlap proves too small, or fp16 too narrow.

#include "api/upscale/upscaler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_SIDE (1 << 24)
#define WIDE_REACH 128  // Beyond this, tiles try a smaller overlap first.
#define FIRST_TRIAL_OVERLAP 48

static pum_status check_options(const pum_upscaler_options *options, pum_error *error)
{
    PUM_TRY(pum_check_precision(options->precision, error));
    if (options->tile < 0 || options->overlap < 0)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "neither the tile nor the overlap may be negative");
    int zeros = 0;
    bool finite = true;
    for (int c = 0; c < 3; c++) {
        zeros += options->scale[c] == 0;
        finite &= isfinite(options->scale[c]) && isfinite(options->mean[c]);
    }
    if (!finite || zeros % 3 != 0)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the mean and the scale must be finite, and no colour's scale zero");
    return PUM_OK;
}

static pum_upscaler_info describe_survey(const pum_survey *survey)
{
    pum_upscaler_info info = {.local = survey->local};
    for (int i = 0; i < PUM_SIDES; i++) {
        const pum_side *side = &survey->sides[i];
        info.scale[i] = (double)side->gain / (double)side->base;
        info.border[i] = (double)side->lost / info.scale[i] / 2;
        info.reach[i] =
            pum_div_up(pum_max(side->spoilt_before, side->spoilt_after) * side->base, side->gain);
    }
    return info;
}

static pum_status set_up(pum_upscaler *upscaler, const pum_upscaler_options *options,
                         pum_error *error)
{
    pum_survey *survey = &upscaler->pixels.survey;
    survey->source = &upscaler->model->source;
    if (options->output)
        PUM_TRY(
            pum_find_value(upscaler->model, options->output, PUM_OUTPUTS, error, &survey->output));
    else if (pum_model_count_values(upscaler->model, PUM_OUTPUTS) > 0)
        survey->output = pum_model_output(upscaler->model, 0);
    else
        return pum_fail(error, PUM_UNSUPPORTED, "the model has no output");
    PUM_TRY(pum_survey_model(survey, upscaler->device->engine.pool, error));

    upscaler->options = *options;
    upscaler->options.output = NULL;
    upscaler->info = describe_survey(survey);
    if (survey->local && options->overlap == 0 && pum_upscaler_reach(upscaler) > WIDE_REACH)
        upscaler->trial_overlap = FIRST_TRIAL_OVERLAP;
    pum_colours *colours = &upscaler->pixels.colours;
    colours->bgr = options->bgr;
    memcpy(colours->mean, options->mean, sizeof colours->mean);
    memcpy(colours->scale, options->scale, sizeof colours->scale);
    pum_source source;
    PUM_TRY(pum_pixels_source(&upscaler->pixels, &upscaler->arena, error, &source));
    return pum_model_derive(upscaler->model, &source, error, &upscaler->wrapped);
}

pum_status pum_upscaler_create(pum_device *device, pum_model *model,
                               const pum_upscaler_options *options, pum_error *error,
                               pum_upscaler **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(device, error);
    PUM_REQUIRE(model, error);
    pum_upscaler_options own;
    PUM_TRY(pum_read_options(options, "pum_upscaler_options", sizeof own, error, &own));
    PUM_TRY(check_options(&own, error));
    pum_upscaler *upscaler = calloc(1, sizeof *upscaler);
    if (!upscaler)
        return pum_out_of_memory(error);
    upscaler->device = device;
    upscaler->model = model;
    atomic_fetch_add(&device->references, 1);
    atomic_fetch_add(&model->references, 1);

    pum_status status = set_up(upscaler, &own, error);
    if (status == PUM_OK)
        *out = upscaler;
    else
        pum_upscaler_release(upscaler);
    return status;
}

void pum_upscaler_release(pum_upscaler *upscaler)
{
    if (!upscaler)
        return;
    pum_upscaler_forget(upscaler);
    pum_model_release(upscaler->wrapped);
    pum_model_release(upscaler->model);
    pum_device_release(upscaler->device);
    pum_arena_release(&upscaler->arena);
    free(upscaler);
}

const pum_upscaler_info *pum_upscaler_get_info(const pum_upscaler *upscaler)
{
    return upscaler ? &upscaler->info : NULL;
}

pum_status pum_upscaler_describe(const pum_upscaler *upscaler, const pum_picture *input,
                                 pum_error *error, pum_picture *out)
{
    PUM_REQUIRE(upscaler, error);
    PUM_REQUIRE(input, error);
    PUM_REQUIRE(out, error);
    if (pum_min(input->width, input->height) < 1 ||
        pum_max(input->width, input->height) > LONGEST_SIDE)
        return pum_fail(error, PUM_BAD_INPUT,
                        "the picture is %lld by %lld; a side has from 1 to %d pixels",
                        (long long)input->width, (long long)input->height, LONGEST_SIDE);
    if (input->channels < 1 || input->channels > 4 ||
        (input->dtype != PUM_UINT8 && input->dtype != PUM_UINT16))
        return pum_fail(error, PUM_BAD_INPUT, "a picture has 1 to 4 channels of uint8 or uint16");
    const pum_survey *survey = &upscaler->pixels.survey;
    *out = (pum_picture){
        .width = pum_result_extent(&survey->sides[PUM_ACROSS], input->width),
        .height = pum_result_extent(&survey->sides[PUM_DOWN], input->height),
        .channels = pum_pixels_channels(survey, input->channels),
        .dtype = input->dtype,
    };
    return PUM_OK;
}

static pum_status check_rows(const pum_picture *picture, pum_error *error)
{
    PUM_REQUIRE(picture->data, error);
    size_t row = (size_t)picture->width * pum_pixel_bytes(picture);
    if (picture->stride == 0 || picture->stride >= row)
        return PUM_OK;
    return pum_fail(error, PUM_BAD_ARGUMENT,
                    "a picture's rows have %zu bytes, but its stride is %zu", row, picture->stride);
}

static pum_status check_pictures(const pum_upscaler *upscaler, const pum_picture *input,
                                 const pum_picture *output, pum_error *error)
{
    pum_picture wanted;
    PUM_REQUIRE(output, error);
    PUM_TRY(pum_upscaler_describe(upscaler, input, error, &wanted));
    if (output->width != wanted.width || output->height != wanted.height ||
        output->channels != wanted.channels || output->dtype != wanted.dtype)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the output must be %lld by %lld, with %d channels of %s",
                        (long long)wanted.width, (long long)wanted.height, wanted.channels,
                        pum_dtype_name(wanted.dtype));
    if (input->data == output->data)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the input and the output need memory of their own");
    PUM_TRY(check_rows(input, error));
    return check_rows(output, error);
}

// PUM_PENDING if the overlap that is on trial has proved too small.
static pum_status run_tile(pum_upscaler *upscaler, int64_t index, const pum_picture *input,
                           const pum_picture *output, pum_error *error)
{
    const pum_cut *cuts = upscaler->cuts;
    pum_pool *pool = upscaler->device->engine.pool;
    pum_span spans[] = {
        [PUM_ACROSS] = pum_cut_span(&cuts[PUM_ACROSS], index % cuts[PUM_ACROSS].count),
        [PUM_DOWN] = pum_cut_span(&cuts[PUM_DOWN], index / cuts[PUM_ACROSS].count),
    };
    pum_tensor bytes;
    pum_tile_fill(&upscaler->tile, input, spans, pool);
    PUM_TRY(pum_session_run(upscaler->session, error));
    PUM_TRY(pum_session_get_output(upscaler->session, 0, error, &bytes));

    pum_picture result = {bytes.shape[1], bytes.shape[0], (int)bytes.shape[2], output->dtype,
                          (void *)bytes.data};
    if (result.width != pum_side_results(cuts[PUM_ACROSS].side, upscaler->tile.width) ||
        result.height != pum_side_results(cuts[PUM_DOWN].side, upscaler->tile.height) ||
        result.channels != output->channels)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "the model has no steady scale: it turns %lld by %lld into %lld by %lld",
                        (long long)upscaler->tile.width, (long long)upscaler->tile.height,
                        (long long)result.width, (long long)result.height);
    bool agrees = pum_tile_paste(&result, output, spans, pool);
    return agrees || upscaler->trial_overlap == 0 ? PUM_OK : PUM_PENDING;
}

static pum_status report(const pum_upscaler *upscaler, int64_t done, pum_error *error)
{
    const pum_upscaler_options *options = &upscaler->options;
    if (!options->progress ||
        options->progress(options->progress_user, done, upscaler->info.tile_count))
        return PUM_OK;
    return pum_fail(error, PUM_CANCELLED, "the run was cancelled");
}

static pum_status run_tiles(pum_upscaler *upscaler, const pum_picture *input,
                            const pum_picture *output, pum_error *error)
{
    PUM_TRY(pum_upscaler_fit(upscaler, input, error));
    pum_upscaler_info *info = &upscaler->info;
    info->tile[PUM_ACROSS] = upscaler->tile.width;
    info->tile[PUM_DOWN] = upscaler->tile.height;
    info->tile_count = upscaler->cuts[PUM_ACROSS].count * upscaler->cuts[PUM_DOWN].count;
    info->device_bytes = upscaler->session->info.device_bytes;
    for (int64_t i = 0; i < info->tile_count; i++) {
        PUM_TRY(report(upscaler, i, error));
        PUM_TRY(run_tile(upscaler, i, input, output, error));
    }
    return report(upscaler, info->tile_count, error);
}

// Whether a run that has ended with `status` is worth another attempt, for which this prepares.
static bool learn_from(pum_upscaler *upscaler, pum_status status)
{
    if (status == PUM_PENDING) {
        int64_t wider = 2 * upscaler->trial_overlap;
        upscaler->trial_overlap = wider < pum_upscaler_reach(upscaler) ? wider : 0;
    } else if (status == PUM_OVERFLOW && upscaler->options.precision == PUM_PRECISION_AUTO &&
               !upscaler->overflowed) {
        pum_log(&upscaler->device->engine.logger, PUM_LOG_WARNING,
                "a value does not fit fp16, so the model runs in fp32 from now on");
        upscaler->overflowed = true;
    } else {
        return false;
    }
    pum_upscaler_forget(upscaler);
    return true;
}

pum_status pum_upscaler_run(pum_upscaler *upscaler, const pum_picture *input,
                            const pum_picture *output, pum_error *error)
{
    PUM_TRY(check_pictures(upscaler, input, output, error));
    pum_status status;
    do
        status = run_tiles(upscaler, input, output, error);
    while (learn_from(upscaler, status));
    return status;
}
