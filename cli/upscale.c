// `pumice upscale`: finds the pictures, makes an upscaler on each device, and tells how it went.
#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "commands.h"
#include "engine.h"
#include "json.h"

// Devices -----------------------------------------------------------------------------------------

static void add_real_gpu(void *names, const pum_device_info *info)
{
    bool real = info->kind != PUM_DEVICE_CPU && info->kind != PUM_DEVICE_SOFTWARE;
    if (real && strncmp(info->id, "vulkan:", strlen("vulkan:")) == 0)
        words_add(names, text_format("%s", info->id));
}

// Commas separate devices, except where they may belong to a plug-in's options.
static void add_devices(word_list *names, const char *word)
{
    const char *separators = strchr(word, '=') ? "" : ",";
    while (*word) {
        size_t length = strcspn(word, separators);
        if (length == strlen("all") && strncmp(word, "all", length) == 0)
            (void)pum_device_list(add_real_gpu, names, NULL);
        else
            words_add(names, text_format("%.*s", (int)length, word));
        word += length + (word[length] != '\0');
    }
}

static word_list name_devices(word_list given)
{
    word_list names = {0};
    for (size_t i = 0; i < given.count; i++)
        add_devices(&names, given.words[i]);
    if (names.count == 0)
        add_devices(&names, "auto");
    return names;
}

static void spread(colour_numbers given, float out[3])
{
    for (size_t c = 0; given.count > 0 && c < 3; c++)
        out[c] = (float)given.values[c % given.count];
}

static bool open_station(const options *given, pum_model *model, const char *name, station *out)
{
    pum_upscaler_options settings = {
        .size = sizeof settings,
        .precision = given->precision,
        .no_fallback = given->no_fallback,
        .output = given->outputs.count ? given->outputs.words[0] : NULL,
        .tile = given->tile,
        .overlap = given->overlap,
        .bgr = given->image.bgr,
        .progress = station_on_progress,
        .progress_user = out,
    };
    spread(given->image.mean, settings.mean);
    spread(given->image.scale, settings.scale);
    pum_error error;
    out->device = engine_open_device(given, name);
    return out->device &&
           (pum_upscaler_create(out->device, model, &settings, &error, &out->upscaler) == PUM_OK ||
            fail("%s: %s", given->model, error.message));
}

// Reports -----------------------------------------------------------------------------------------

static const char *const outcome_names[] = {
    [JOB_OPEN] = "not tried",
    [JOB_WRITTEN] = "written",
    [JOB_SKIPPED] = "skipped",
    [JOB_FAILED] = "failed",
};

static void add_pair(cJSON *object, const char *key, double across, double down)
{
    cJSON_AddItemToObject(object, key, cJSON_CreateDoubleArray((double[]){across, down}, 2));
}

static void print_json(const job_list *jobs, const pum_upscaler_info *model, double ms)
{
    cJSON *root = cJSON_CreateObject();
    add_pair(root, "scale", model->scale[0], model->scale[1]);
    add_pair(root, "border", model->border[0], model->border[1]);
    add_pair(root, "reach", (double)model->reach[0], (double)model->reach[1]);
    cJSON_AddBoolToObject(root, "local", model->local);
    cJSON_AddNumberToObject(root, "total_ms", ms);
    cJSON *files = cJSON_AddArrayToObject(root, "files");
    for (const job *work = jobs->items; work < jobs->items + jobs->count; work++) {
        cJSON *file = json_append_object(files);
        json_add_text(file, "input", work->source);
        json_add_text(file, "output", work->destination);
        json_add_text(file, "outcome", outcome_names[work->outcome]);
        if (work->outcome != JOB_WRITTEN)
            continue;
        json_add_text(file, "device_id", work->device->id);
        add_pair(file, "size", (double)work->width, (double)work->height);
        add_pair(file, "tile", (double)work->tiles.tile[0], (double)work->tiles.tile[1]);
        json_add_count(file, "tiles", (uint64_t)work->tiles.tile_count);
        json_add_count(file, "device_bytes", work->tiles.device_bytes);
    }
    json_finish(root);
}

static void print_summary(const options *given, const job_list *jobs, double ms)
{
    const job *first = &jobs->items[0];
    if (!jobs->of_folder) {
        size_t tiles = (size_t)first->tiles.tile_count;
        if (first->outcome == JOB_WRITTEN)
            say("%s: %zux%zu, in %zu tile%s on %s, %.1f s", first->destination, first->width,
                first->height, tiles, plural(tiles), first->device->name, ms / 1e3);
        return;
    }
    char *text = NULL;
    for (job_outcome outcome = 0; outcome < JOB_OUTCOMES; outcome++)
        if (jobs_count(jobs, outcome) > 0)
            text_append(&text, "%zu %s, ", jobs_count(jobs, outcome), outcome_names[outcome]);
    say("%s: %s%.1f s", given->destination, text, ms / 1e3);
    free(text);
    if (jobs_count(jobs, JOB_SKIPPED) > 0)
        note("results that are newer than their pictures are skipped; --force makes them again");
}

// The command -------------------------------------------------------------------------------------

static bool upscale_jobs(const options *given, pum_model *model, job_list *jobs)
{
    double start = clock_ms();
    word_list names = name_devices(given->devices);
    station *stations = allocate(names.count, sizeof *stations);
    bool ok = true;
    for (size_t i = 0; ok && i < names.count; i++)
        ok = open_station(given, model, names.words[i], &stations[i]);
    if (ok && jobs_count(jobs, JOB_OPEN) > 0)
        batch_run(jobs, stations, names.count, given);
    bool prints = ok && !is_standard_output(given->destination);
    if (prints && given->json)
        print_json(jobs, pum_upscaler_get_info(stations[0].upscaler), clock_ms() - start);
    else if (prints)
        print_summary(given, jobs, clock_ms() - start);

    for (size_t i = 0; i < names.count; i++) {
        pum_upscaler_release(stations[i].upscaler);
        pum_device_release(stations[i].device);
    }
    free(stations);
    words_free_all(&names);
    return ok && !jobs->incomplete && !jobs_count(jobs, JOB_FAILED) && !jobs_count(jobs, JOB_OPEN);
}

bool command_upscale(const options *given)
{
    if (given->outputs.count > 1)
        return fail("a picture has one result, so give --output once");
    if (given->image.scale.count > 0 && (float)given->image.scale.values[0] == 0)
        return fail("--scale cannot be zero, since it is undone on the model's output");
    job_list jobs = {0};
    pum_model *model = engine_open_model(given);
    bool ok = model && jobs_find(given, &jobs) && upscale_jobs(given, model, &jobs);
    jobs_release(&jobs);
    pum_model_release(model);
    return ok;
}
