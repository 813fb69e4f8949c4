// Loading models, and what they say of themselves.

#include "api/objects.h"

#include <stdlib.h>
#include <string.h>

// From `path` if there is one, and else from memory.
static pum_status load(const char *path, pum_bytes bytes, pum_bytes weights,
                       const pum_model_options *options, pum_error *error, pum_model **out)
{
    pum_model_options own;
    PUM_TRY(pum_read_options(options, "pum_model_options", sizeof own, error, &own));
    pum_model *model = calloc(1, sizeof *model);
    if (!model)
        return pum_out_of_memory(error);
    atomic_init(&model->references, 1);
    model->file = model;

    double start = pum_clock_ms();
    pum_status status = path ? pum_source_open(path, &own, error, &model->source)
                             : pum_source_open_memory(bytes, weights, &own, error, &model->source);
    model->parsing = pum_period_since(start);
    if (status == PUM_OK)
        *out = model;
    else
        pum_model_release(model);
    return status;
}

pum_status pum_model_load(const char *path, const pum_model_options *options, pum_error *error,
                          pum_model **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(path, error);
    return load(path, (pum_bytes){0}, (pum_bytes){0}, options, error, out);
}

pum_status pum_model_load_memory(const void *model, size_t model_size, const void *weights,
                                 size_t weights_size, const pum_model_options *options,
                                 pum_error *error, pum_model **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(model, error);
    if (weights_size > 0)
        PUM_REQUIRE(weights, error);
    return load(NULL, (pum_bytes){model, model_size}, (pum_bytes){weights, weights_size}, options,
                error, out);
}

void pum_model_release(pum_model *model)
{
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    if (model->file == model)
        pum_source_release(&model->source);
    else
        pum_model_release(model->file);
    free(model);
}

size_t pum_model_count_methods(const pum_model *model)
{
    return model ? model->file->source.method_count : 0;
}

const char *pum_model_get_method_name(const pum_model *model, size_t index)
{
    return index < pum_model_count_methods(model) ? model->file->source.methods[index].method
                                                  : NULL;
}

static pum_status find_method(const pum_source *file, const char *name, pum_error *error,
                              const pum_source **out)
{
    for (*out = file->methods; *out != file->methods + file->method_count; ++*out)
        if (strcmp((*out)->method, name) == 0)
            return PUM_OK;
    pum_error_set(error, PUM_BAD_ARGUMENT, "there is no method \"%s\"; the file has", name);
    for (size_t i = 0; i < file->method_count; i++)
        pum_error_append(error, "%s \"%s\"", i ? "," : "", file->methods[i].method);
    return PUM_BAD_ARGUMENT;
}

pum_status pum_model_derive(pum_model *model, const pum_source *source, pum_error *error,
                            pum_model **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return pum_out_of_memory(error);
    atomic_init(&(*out)->references, 1);
    atomic_fetch_add(&model->file->references, 1);
    (*out)->file = model->file;
    (*out)->source = *source;
    return PUM_OK;
}

pum_status pum_model_select_method(pum_model *model, const char *name, pum_error *error,
                                   pum_model **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(model, error);
    PUM_REQUIRE(name, error);
    if (pum_model_count_methods(model) == 0)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there is no method \"%s\": %s models hold one program, so name none", name,
                        model->source.format);
    const pum_source *method;
    PUM_TRY(find_method(&model->file->source, name, error, &method));
    return pum_model_derive(model, method, error, out);
}

const pum_test_case *pum_model_get_test_case(const pum_model *model, size_t index)
{
    return model && index < model->source.test_case_count ? &model->source.test_cases[index] : NULL;
}

const char *pum_model_get_format(const pum_model *model)
{
    return model ? model->source.format : NULL;
}

bool pum_model_has_state(const pum_model *model)
{
    return model && model->file->source.state_count > 0;
}

const pum_metadata *pum_model_get_metadata(const pum_model *model, size_t index)
{
    const pum_source *file = model ? &model->file->source : NULL;
    return file && index < (size_t)file->metadata_count ? &file->metadata[index] : NULL;
}

size_t pum_model_count_values(const pum_model *model, pum_value_set set)
{
    if (!model)
        return 0;
    const pum_source *source = &model->source;
    const size_t counts[] = {
        [PUM_INPUTS] = source->input_count,
        [PUM_OUTPUTS] = source->output_count,
        [PUM_ALL_VALUES] = source->value_count,
    };
    return (unsigned)set <= PUM_ALL_VALUES ? counts[set] : 0;
}

const pum_value_info *pum_model_get_value(const pum_model *model, pum_value_set set, size_t index)
{
    if (index >= pum_model_count_values(model, set))
        return NULL;
    const pum_source *source = &model->source;
    if (set != PUM_ALL_VALUES)
        index = (set == PUM_INPUTS ? source->inputs : source->outputs)[index];
    return &source->values[index];
}
