// Loading models, and what they say of themselves.

#include "api/compiled/file.h"

#include <stdlib.h>
#include <string.h>

static pum_status open_compiled(pum_model *model, const char *name, pum_bytes file,
                                pum_bytes weights, pum_model_options options, pum_error *error)
{
    pum_compiled *compiled = model->compiled = calloc(1, sizeof *compiled);
    if (!compiled)
        return pum_out_of_memory(error);
    PUM_TRY(pum_compiled_read(file, name, options.no_shaders, error, compiled));
    if (weights.size > 0)
        compiled->files.weights = weights;
    options.random_weights = model->random_weights =
        options.random_weights || compiled->random_weights;
    return pum_source_open_archive(&compiled->files, name, &options, error, &model->source);
}

static pum_status open_source(pum_model *model, const char *path, pum_bytes bytes,
                              pum_bytes weights, const pum_model_options *options, pum_error *error)
{
    if (path) {
        PUM_TRY(pum_file_map(path, error, &model->mapped));
        bytes = model->mapped;
    }
    if (pum_is_compiled(bytes))
        return open_compiled(model, path ? path : "the model's buffer", bytes, weights, *options,
                             error);
    pum_file_unmap(&model->mapped);
    model->random_weights = options->random_weights;
    return path ? pum_source_open(path, options, error, &model->source)
                : pum_source_open_memory(bytes, weights, options, error, &model->source);
}

// If the model is the method that a compiled file stands for, gives it that file's outputs.
static void take_outputs(pum_model *model)
{
    const pum_compiled *compiled = model->file->compiled;
    if (!compiled || !compiled->outputs || !pum_same_method(compiled->method, model->source.method))
        return;
    model->outputs = compiled->outputs;
    model->output_count = compiled->options.output_count;
    model->source.test_case_count = 0;  // They are for the source's outputs.
}

static pum_status find_outputs(pum_compiled *compiled, const pum_source *source, pum_error *error)
{
    const pum_compile_options *options = &compiled->options;
    if (options->output_count == 0)
        return PUM_OK;
    if (!(compiled->outputs = PUM_NEW(&compiled->arena, size_t, options->output_count)))
        return pum_out_of_memory(error);
    for (size_t i = 0; i < options->output_count; i++) {
        int64_t index = pum_source_find(source, options->outputs[i]);
        if (index < 0)
            return pum_fail(error, PUM_BAD_MODEL,
                            "%s asks for the output \"%s\", which its model does not have",
                            compiled->name, options->outputs[i]);
        compiled->outputs[i] = (size_t)index;
    }
    return PUM_OK;
}

// Gives the model that a loaded file stands for, with a hold of its own.
static pum_status choose_model(pum_model *file, pum_error *error, pum_model **out)
{
    pum_compiled *compiled = file->compiled;
    if (!compiled || !compiled->method) {
        atomic_fetch_add(&file->references, 1);
        *out = file;
    } else {
        pum_status status = pum_model_select_method(file, compiled->method, error, out);
        if (status == PUM_BAD_ARGUMENT)
            return pum_fail(error, PUM_BAD_MODEL,
                            "%s asks for the method \"%s\", which its model does not have",
                            compiled->name, compiled->method);
        PUM_TRY(status);
    }
    if (compiled)
        PUM_TRY(find_outputs(compiled, &(*out)->source, error));
    take_outputs(*out);
    return PUM_OK;
}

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
    pum_model *chosen = NULL;
    pum_status status = open_source(model, path, bytes, weights, &own, error);
    if (status == PUM_OK)
        status = choose_model(model, error, &chosen);
    model->parsing = pum_period_since(start);
    pum_model_release(model);
    if (status == PUM_OK)
        *out = chosen;
    else
        pum_model_release(chosen);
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
    if (model->compiled)
        pum_arena_release(&model->compiled->arena);
    free(model->compiled);
    pum_file_unmap(&model->mapped);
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
    PUM_TRY(pum_model_derive(model, method, error, out));
    take_outputs(*out);
    return PUM_OK;
}

const pum_compiled_info *pum_model_get_compiled(const pum_model *model)
{
    return model && model->file->compiled ? &model->file->compiled->info : NULL;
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
        [PUM_OUTPUTS] = model->outputs ? model->output_count : source->output_count,
        [PUM_ALL_VALUES] = source->value_count,
    };
    return (unsigned)set <= PUM_ALL_VALUES ? counts[set] : 0;
}

size_t pum_model_output(const pum_model *model, size_t index)
{
    return (model->outputs ? model->outputs : model->source.outputs)[index];
}

const pum_value_info *pum_model_get_value(const pum_model *model, pum_value_set set, size_t index)
{
    if (index >= pum_model_count_values(model, set))
        return NULL;
    const pum_source *source = &model->source;
    if (set != PUM_ALL_VALUES)
        index = set == PUM_INPUTS ? source->inputs[index] : pum_model_output(model, index);
    return &source->values[index];
}
