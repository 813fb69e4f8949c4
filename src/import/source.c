// From a path to a parsed model: maps the file, tells its format from the content, and finds the
// weights that go with it. A file that is no model is named for what it is.
#include "import/source.h"

#include "base/numbers.h"
#include "base/path.h"
#include "import/format.h"

#include <string.h>

static const pum_format *const formats[] = {&pum_ncnn_format, &pum_executorch_format,
                                            &pum_vgf_format, &pum_onnx_format};

// Files that are not models -----------------------------------------------------------------------

#define WEB_PAGE "a web page. Download the raw file, not the page that shows it"

static const struct {
    const char *start;  // In lower case.
    const char *verdict;
} stand_ins[] = {
    {"version https://git-lfs", "a Git LFS pointer. Run `git lfs pull` to get the file itself"},
    {"<!doctype html", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"pk\3\4", "a zip archive. Unpack it, or if it is a PyTorch file, export it to ONNX"},
    {"\x1f\x8b\x08", "a gzip archive. Unpack it"},
    {"\377\3767", "a .param in UTF-16. Save it as UTF-8"},
};

static bool starts_with(pum_bytes bytes, const char *start)
{
    size_t at = 0;
    while (at < bytes.size && bytes.data[at] && strchr(" \t\r\n", bytes.data[at]))
        at++;
    for (; *start; start++, at++) {
        if (at == bytes.size)
            return false;
        int byte = bytes.data[at];
        if ((byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte) != (uint8_t)*start)
            return false;
    }
    return true;
}

pum_status pum_source_reject_stand_in(const pum_source_file *file, pum_error *error)
{
    if (file->bytes.size == 0)
        return pum_fail(error, PUM_BAD_MODEL, "%s is empty. Copy or download it again", file->name);
    for (size_t i = 0; i < PUM_COUNT_OF(stand_ins); i++)
        if (starts_with(file->bytes, stand_ins[i].start))
            return pum_fail(error, PUM_BAD_MODEL, "%s is %s", file->name, stand_ins[i].verdict);
    return PUM_OK;
}

// Finding files -----------------------------------------------------------------------------------

static bool ends_with(const char *path, const char *suffix)
{
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(path + length - suffix_length, suffix) == 0;
}

static const char *model_suffix_of(const pum_format *format, const char *path)
{
    for (const char *const *suffix = format->model_suffixes; *suffix; suffix++)
        if (ends_with(path, *suffix))
            return *suffix;
    return NULL;
}

static const char *replace_suffix(pum_arena *arena, const char *path, const char *old,
                                  const char *new)
{
    return pum_arena_printf(arena, "%.*s%s", (int)(strlen(path) - strlen(old)), path, new);
}

static const pum_format *format_of_model(pum_bytes model)
{
    for (size_t i = 0; i < PUM_COUNT_OF(formats); i++)
        if (formats[i]->recognize(model))
            return formats[i];
    return NULL;
}

// Weights have no header, so only their name can tell.
static const pum_format *format_of_weights(const char *path)
{
    for (size_t i = 0; i < PUM_COUNT_OF(formats); i++)
        if (formats[i]->weights_suffix && ends_with(path, formats[i]->weights_suffix) &&
            !model_suffix_of(formats[i], path))
            return formats[i];
    return NULL;
}

// For as long as the source lives. A NULL path stands for one that found no memory.
static pum_status map_file(pum_source *source, const char *path, pum_error *error,
                           pum_source_file *out)
{
    pum_bytes *mapped =
        pum_arena_grow(&source->arena, source->mapped, source->mapped_count, sizeof *mapped);
    if (!path || !mapped)
        return pum_out_of_memory(error);
    source->mapped = mapped;
    PUM_TRY(pum_file_map(path, error, &mapped[source->mapped_count]));
    *out = (pum_source_file){path, mapped[source->mapped_count++], .on_disk = true};
    source->policy->file_bytes += (int64_t)out->bytes.size;
    return PUM_OK;
}

// Replaces `file`, which holds weights, by the model beside it.
static pum_status map_model_beside(pum_source *source, const pum_format *format, pum_error *error,
                                   pum_source_file *file)
{
    const char *path = NULL;
    for (const char *const *suffix = format->model_suffixes; *suffix; suffix++) {
        path = replace_suffix(&source->arena, file->name, format->weights_suffix, *suffix);
        if (!path || pum_file_exists(path)) {
            source->policy->file_bytes = 0;
            pum_file_unmap(&source->mapped[--source->mapped_count]);
            return map_file(source, path, error, file);
        }
    }
    PUM_TRY(pum_source_reject_stand_in(file, error));
    return pum_fail(error, PUM_IO_ERROR,
                    "%s may hold the weights of an %s model, but there is no %s beside it. Name "
                    "the model's own file, and this one with --weights",
                    file->name, format->name, path);
}

static pum_status map_weights_beside(pum_source *source, const pum_format *format,
                                     const char *model, pum_error *error, pum_source_file *out)
{
    if (!format->weights_suffix)
        return PUM_OK;
    const char *suffix = model_suffix_of(format, model), *dot = strrchr(model, '.');
    if (!suffix)
        suffix = dot && !strpbrk(dot, "/\\") ? dot : "";
    const char *path = replace_suffix(&source->arena, model, suffix, format->weights_suffix);
    if (path && strcmp(path, model) == 0) {
        *out = (pum_source_file){.name = "the file of weights", .missing = true};
        return PUM_OK;
    }
    if (path && !pum_file_exists(path)) {
        *out = (pum_source_file){.name = path, .missing = true};
        return PUM_OK;
    }
    return map_file(source, path, error, out);
}

static const char *path_beside(pum_source *source, const pum_source_file *model, const char *name)
{
    return pum_arena_printf(&source->arena, "%.*s%s", pum_path_folder_length(model->name),
                            model->name, name);
}

// Files are asked for in the order in which they were archived, so the search starts at the next.
static const pum_file_beside *find_archived(const pum_source *source, const char *name)
{
    const pum_files *archive = source->archive;
    for (size_t i = 0; i < archive->beside_count; i++) {
        const pum_file_beside *file =
            &archive->beside[(source->files.beside_count + i) % archive->beside_count];
        if (strcmp(file->name, name) == 0)
            return file;
    }
    return NULL;
}

pum_status pum_source_has_beside(pum_source *source, const pum_source_file *model, const char *name,
                                 pum_error *error, bool *out)
{
    if (source->archive) {
        *out = find_archived(source, name) != NULL;
        return PUM_OK;
    }
    const char *path = path_beside(source, model, name);
    *out = path && pum_file_exists(path);
    return path ? PUM_OK : pum_out_of_memory(error);
}

pum_status pum_source_map_beside(pum_source *source, const pum_source_file *model, const char *name,
                                 pum_error *error, pum_source_file *out)
{
    if (source->archive) {
        const pum_file_beside *file = find_archived(source, name);
        if (!file)
            return pum_fail(error, PUM_BAD_MODEL, "the file %s is not in it", name);
        *out = (pum_source_file){file->name, file->bytes, .on_disk = true};
        source->policy->file_bytes += (int64_t)file->bytes.size;
    } else {
        PUM_TRY(map_file(source, path_beside(source, model, name), error, out));
    }
    pum_files *files = &source->files;
    pum_file_beside added = {pum_arena_printf(&source->arena, "%s", name), out->bytes};
    pum_file_beside *all =
        pum_arena_grow(&source->arena, files->beside, files->beside_count, sizeof added);
    if (!added.name || !all)
        return pum_out_of_memory(error);
    all[files->beside_count++] = added;
    files->beside = all;
    return PUM_OK;
}

// Opening -----------------------------------------------------------------------------------------

static pum_status identify(const pum_source_file *model, pum_error *error, const pum_format **out)
{
    *out = format_of_model(model->bytes);
    if (*out)
        return PUM_OK;
    PUM_TRY(pum_source_reject_stand_in(model, error));
    pum_error_set(error, PUM_BAD_MODEL, "%s is in no format that Pumice reads:", model->name);
    for (size_t i = 0; i < PUM_COUNT_OF(formats); i++)
        pum_error_append(error, "%s %s", i ? "," : "", formats[i]->name);
    pum_error_append(error, ". Check that it is the right file, or convert the model");
    return PUM_BAD_MODEL;
}

static const pum_model_options default_options = {.size = sizeof(pum_model_options)};

static pum_status start_source(const pum_model_options *options, pum_error *error, pum_source *out)
{
    *out = (pum_source){0};
    if (!(out->policy = PUM_NEW(&out->arena, pum_policy, 1)))
        return pum_out_of_memory(error);
    out->policy->no_shaders = options->no_shaders;
    return pum_quotas_parse(options->limits, error, &out->policy->given);
}

static pum_status check_declared(const pum_source *file, const char *name, pum_dtype dtype,
                                 const int64_t *dims, int rank, pum_error *error)
{
    int64_t bytes = (int64_t)pum_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++)
        if (!pum_checked_mul(bytes, pum_max(dims[axis], 1), &bytes))
            bytes = INT64_MAX;
    pum_status status = pum_policy_check(file->policy, PUM_QUOTA_TENSOR, bytes, error);
    if (status != PUM_OK)
        pum_error_prefix(error, "as '%s' is declared, ", name);
    return status;
}

// Inputs and states are allocated by others, at the size that the file states. A size that it only
// suggests may be a generous bound, so that is no reason to refuse it.
static pum_status check_declarations(const pum_source *file, pum_error *error)
{
    for (size_t m = 0; m == 0 || m < file->method_count; m++) {
        const pum_source *method = file->method_count ? &file->methods[m] : file;
        for (size_t i = 0; i < method->input_count; i++) {
            pum_value_info *in = (pum_value_info *)&method->values[method->inputs[i]];
            PUM_TRY(check_declared(file, in->name, in->dtype, in->shape, in->rank, error));
            if (check_declared(file, in->name, in->dtype, in->suggested_shape, in->rank, NULL))
                memset(in->suggested_shape, 0, sizeof in->suggested_shape);
        }
    }
    for (size_t i = 0; i < file->state_count; i++) {
        const pum_state_info *state = &file->states[i];
        PUM_TRY(check_declared(file, state->name, state->dtype, state->shape.dims,
                               state->shape.rank, error));
    }
    return PUM_OK;
}

// Of several values with one name, the first is found.
static pum_status index_names(pum_source *source, pum_arena *arena, pum_error *error)
{
    for (size_t i = source->value_count; i-- > 0;)
        if (!pum_names_put(&source->names, arena, source->values[i].name, (int)i))
            return pum_out_of_memory(error);
    return PUM_OK;
}

static pum_status open_as(const pum_format *format, const pum_source_file *model,
                          const pum_source_file *weights, const pum_model_options *options,
                          pum_error *error, pum_source *out)
{
    out->format = format->name;
    out->files = (pum_files){model->bytes, weights->bytes};
    PUM_TRY(format->open(model, weights, options, error, out));
    PUM_TRY(index_names(out, &out->arena, error));
    for (size_t i = 0; i < out->method_count; i++)
        PUM_TRY(index_names(&out->methods[i], &out->arena, error));
    pum_status status = check_declarations(out, error);
    if (status != PUM_OK)
        pum_error_prefix(error, "%s: ", model->name);
    return status;
}

pum_status pum_source_open(const char *path, const pum_model_options *options, pum_error *error,
                           pum_source *out)
{
    options = options ? options : &default_options;
    PUM_TRY(start_source(options, error, out));
    const char *weights_path = options->weights;

    pum_source_file model, weights = {0};
    PUM_TRY(map_file(out, path, error, &model));
    const pum_format *format = format_of_weights(path);
    if (format && !format_of_model(model.bytes))
        PUM_TRY(map_model_beside(out, format, error, &model));
    PUM_TRY(identify(&model, error, &format));

    if (!options->random_weights)
        PUM_TRY(weights_path ? map_file(out, weights_path, error, &weights)
                             : map_weights_beside(out, format, model.name, error, &weights));
    return open_as(format, &model, &weights, options, error, out);
}

pum_status pum_source_open_memory(pum_bytes model, pum_bytes weights,
                                  const pum_model_options *options, pum_error *error,
                                  pum_source *out)
{
    options = options ? options : &default_options;
    PUM_TRY(start_source(options, error, out));
    out->policy->file_bytes = (int64_t)model.size + (int64_t)weights.size;

    pum_source_file model_file = {.name = "the model's buffer", .bytes = model};
    pum_source_file weights_file = {.name = "the buffer of weights", .bytes = weights};
    const pum_format *format;
    PUM_TRY(identify(&model_file, error, &format));
    if (options->weights && !weights.data && !options->random_weights)
        PUM_TRY(map_file(out, options->weights, error, &weights_file));
    return open_as(format, &model_file, &weights_file, options, error, out);
}

pum_status pum_source_open_archive(const pum_files *archive, const char *name,
                                   const pum_model_options *options, pum_error *error,
                                   pum_source *out)
{
    PUM_TRY(start_source(options, error, out));
    out->archive = archive;
    out->policy->file_bytes = (int64_t)archive->model.size + (int64_t)archive->weights.size;

    bool weighty = archive->weights.size > 0;
    pum_source_file model = {name, archive->model, .on_disk = true};
    pum_source_file weights = {"its file of weights", archive->weights, weighty, !weighty};
    const pum_format *format;
    PUM_TRY(identify(&model, error, &format));
    if (options->weights && !options->random_weights)
        PUM_TRY(map_file(out, options->weights, error, &weights));
    return open_as(format, &model, &weights, options, error, out);
}

void pum_source_release(pum_source *source)
{
    for (size_t i = 0; i < source->mapped_count; i++)
        pum_file_unmap(&source->mapped[i]);
    pum_arena_release(&source->arena);
    *source = (pum_source){0};
}

void pum_source_emit(const pum_source *source, const pum_request *request, pum_builder *b)
{
    int64_t input_bytes = 0;
    for (size_t i = 0; i < request->feed_count; i++) {
        const pum_feed *feed = &request->feeds[i];
        if (pum_shape_is_valid(&feed->shape))
            input_bytes += pum_shape_count(&feed->shape) * (int64_t)pum_dtype_size(feed->dtype);
    }
    b->graph->quotas = pum_policy_quotas(source->policy, input_bytes, source->value_count);
    source->emit(source, request, b);
}

int64_t pum_source_find(const pum_source *source, const char *name)
{
    return pum_names_find(&source->names, name);
}
