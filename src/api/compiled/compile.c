// Makes the content of a compiled file. An ordinary session is prepared for each set of inputs,
// with blobs that collect, so the file holds just what such a session will ask it for.

#include "api/compiled/file.h"
#include "api/session.h"
#include "base/numbers.h"

#include <string.h>

// An input up to this size may steer the importer, so it has data even while a session is prepared.
#define SMALL_BYTES (1 << 20)

typedef struct compiler {
    pum_device *device;
    pum_model *model;
    pum_compiled content;
    pum_input_set *sets;  // Those of `content`.
    pum_blobs blobs;
    pum_error *error;
} compiler;

static size_t bytes_of(const pum_tensor *tensor)
{
    pum_shape shape = pum_shape_of_tensor(tensor);
    return (size_t)pum_shape_count(&shape) * pum_dtype_size(tensor->dtype);
}

// One set -----------------------------------------------------------------------------------------

// An input without data gets zeros, if it has at most `most_bytes`.
static pum_status bind(pum_session *session, const pum_input_set *set, size_t most_bytes,
                       pum_error *error)
{
    for (size_t i = 0; i < set->input_count; i++) {
        const char *name = set->inputs[i].name;
        pum_tensor tensor = set->inputs[i].tensor;
        PUM_TRY(pum_session_set_input(session, name, &tensor, error));  // Checks the shape.
        if (tensor.data || bytes_of(&tensor) > most_bytes)
            continue;
        if (!(tensor.data = PUM_NEW(&session->arena, char, bytes_of(&tensor))))
            return pum_out_of_memory(error);
        PUM_TRY(pum_session_set_input(session, name, &tensor, error));
    }
    return PUM_OK;
}

static bool steers_plan(const pum_session *session, const char *input)
{
    const pum_stage *stage = session->first;
    for (const pum_feed *feed = stage->feeds; feed < stage->feeds + stage->feed_count; feed++)
        if (strcmp(session->model->source.values[feed->value].name, input) == 0)
            return feed->data != NULL;
    return false;
}

// The file keeps the data of an input only if the plan could not be made again without.
static pum_status keep_set(compiler *c, const pum_session *session, const pum_input_set *set,
                           pum_error *error)
{
    pum_arena *arena = &c->content.arena;
    size_t *count = &c->content.options.set_count;
    pum_named_tensor *inputs = pum_arena_copy(arena, set->inputs, set->input_count, sizeof *inputs);
    c->content.options.sets = c->sets = pum_arena_grow(arena, c->sets, *count, sizeof *c->sets);
    if (!inputs || !c->sets)
        return pum_out_of_memory(error);
    for (size_t i = 0; i < set->input_count; i++)
        if (!steers_plan(session, inputs[i].name) || bytes_of(&inputs[i].tensor) > SMALL_BYTES)
            inputs[i].tensor.data = NULL;
    c->sets[(*count)++] = (pum_input_set){session->model->source.method, inputs, set->input_count};
    return PUM_OK;
}

static pum_status prepare(compiler *c, pum_session *session, const pum_input_set *set,
                          pum_error *error)
{
    session->options.blobs = &c->blobs;
    PUM_TRY(bind(session, set, SMALL_BYTES, error));
    PUM_TRY(pum_session_prepare(session, error));
    PUM_TRY(keep_set(c, session, set, error));
    if (!session->first->values)
        return PUM_OK;

    // Only a run reaches the later stages. If the data leads it astray, they are left for later.
    PUM_TRY(bind(session, set, SIZE_MAX, error));
    pum_status status = pum_session_run(session, error);
    return status == PUM_BAD_INPUT ? PUM_OK : status;
}

static const char *method_of(const compiler *c, const pum_input_set *set)
{
    return set->method ? set->method : c->content.method;
}

static pum_status compile_set(compiler *c, const pum_input_set *set, pum_error *error)
{
    if (set->input_count > 0)
        PUM_REQUIRE(set->inputs, error);
    const pum_compile_options *wanted = &c->content.options;
    pum_session_options options = {
        .size = sizeof options,
        .precision = wanted->precision,
        .no_fallback = wanted->no_fallback,
        .outputs = wanted->outputs,
        .output_count =
            pum_same_method(method_of(c, set), c->content.method) ? wanted->output_count : 0,
        .method = set->method,
    };
    pum_session *session;
    PUM_TRY(pum_session_create(c->device, c->model, &options, error, &session));
    pum_status status = prepare(c, session, set, error);
    pum_session_release(session);
    return status;
}

// All sets ----------------------------------------------------------------------------------------

static bool has_method(const compiler *c, const pum_compile_options *options, const char *method)
{
    for (size_t i = 0; i < options->set_count; i++)
        if (pum_same_method(method_of(c, &options->sets[i]), method))
            return true;
    return false;
}

static pum_status imply_input(const pum_value_info *value, pum_error *error, pum_named_tensor *out)
{
    *out = (pum_named_tensor){value->name, {value->dtype, value->rank}};
    bool known = value->rank >= 0;
    for (int axis = 0; axis < value->rank; axis++) {
        bool fixed = value->shape[axis] >= 0;
        out->tensor.shape[axis] = fixed ? value->shape[axis] : value->suggested_shape[axis];
        known &= fixed || out->tensor.shape[axis] > 0;
    }
    return known ? PUM_OK
                 : pum_fail(error, PUM_BAD_INPUT,
                            "the size of input \"%s\" is open; give it a shape", value->name);
}

// Nobody has asked for these inputs, nor for another method than the model's own, so if they are
// refused the file is still written.
static pum_status compile_implied_set(compiler *c, const pum_source *method)
{
    pum_named_tensor *inputs = PUM_NEW(&c->content.arena, pum_named_tensor, method->input_count);
    pum_error cause;
    pum_status status = inputs ? PUM_OK : pum_out_of_memory(&cause);
    for (size_t i = 0; i < method->input_count && status == PUM_OK; i++)
        status = imply_input(&method->values[method->inputs[i]], &cause, &inputs[i]);
    if (status == PUM_OK)
        status =
            compile_set(c, &(pum_input_set){method->method, inputs, method->input_count}, &cause);
    if (status == PUM_OK)
        return PUM_OK;

    bool own = pum_same_method(method->method, c->content.method);
    if (status != PUM_BAD_INPUT && (own || status != PUM_UNSUPPORTED))
        return pum_fail(c->error, status, "%s", cause.message);
    pum_log(&c->device->engine.logger, PUM_LOG_WARNING,
            "%s%s will be compiled only when it runs: %s",
            method->method ? "the method " : "the model", method->method ? method->method : "",
            cause.message);
    return PUM_OK;
}

static pum_status compile_sets(compiler *c, const pum_compile_options *given)
{
    for (size_t i = 0; i < given->set_count; i++)
        PUM_TRY(compile_set(c, &given->sets[i], c->error));

    const pum_compiled *earlier = c->model->file->compiled;
    for (size_t i = 0; earlier && i < earlier->options.set_count; i++)
        if (!has_method(c, given, earlier->options.sets[i].method))
            PUM_TRY(compile_set(c, &earlier->options.sets[i], c->error));

    const pum_source *file = &c->model->file->source;
    for (size_t i = 0; i == 0 || i < file->method_count; i++) {
        const pum_source *method = file->method_count ? &file->methods[i] : file;
        if (!has_method(c, &c->content.options, method->method))
            PUM_TRY(compile_implied_set(c, method));
    }
    return PUM_OK;
}

// The file ----------------------------------------------------------------------------------------

static bool is_same(pum_bytes a, pum_bytes b)
{
    return a.size > 0 && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

// A file is replaced by renaming another, which must not befall a device, a folder or the source.
static pum_status check_target(const pum_files *source, const char *path, pum_error *error)
{
    if (!pum_file_exists(path))
        return PUM_OK;
    pum_bytes old;
    if (pum_file_map(path, error, &old) != PUM_OK) {
        pum_error_append(error, ". It is left as it is; give the compiled file another name");
        return PUM_IO_ERROR;
    }
    bool same = is_same(old, source->model) || is_same(old, source->weights);
    for (size_t i = 0; i < source->beside_count; i++)
        same = same || is_same(old, source->beside[i].bytes);
    pum_file_unmap(&old);
    return same ? pum_fail(error, PUM_BAD_ARGUMENT,
                           "%s is a file of the model itself; give the compiled file another name",
                           path)
                : PUM_OK;
}

static void inherit(compiler *c, const pum_compiled *earlier)
{
    pum_compile_options *options = &c->content.options;
    if (options->precision == PUM_PRECISION_AUTO)
        options->precision = earlier->options.precision;
    options->no_fallback |= earlier->options.no_fallback;
    if (options->output_count == 0 && pum_same_method(earlier->method, c->content.method)) {
        options->outputs = earlier->options.outputs;
        options->output_count = earlier->options.output_count;
    }
    // Whoever compiles it again need not be told to.
    c->device->stale_file = earlier->identity.low;
}

static pum_status compile(compiler *c, const pum_compile_options *given, const char *path)
{
    const pum_model *file = c->model->file;
    pum_compiled *content = &c->content;
    content->files = file->source.files;
    content->random_weights = file->random_weights;
    content->method = c->model->source.method;
    content->options = *given;
    content->options.set_count = 0;
    if (file->compiled)
        inherit(c, file->compiled);
    if (given->output_count > 0)
        PUM_REQUIRE(given->outputs, c->error);
    for (size_t i = 0, value; i < given->output_count; i++)
        PUM_TRY(pum_find_value(c->model, given->outputs[i], PUM_OUTPUTS, c->error, &value));
    PUM_TRY(pum_check_precision(given->precision, c->error));
    PUM_TRY(check_target(&content->files, path, c->error));
    if (!pum_sign(c->device, &content->arena, &content->signature))
        return pum_out_of_memory(c->error);

    PUM_TRY(pum_blobs_start_collecting(&c->blobs, c->error));
    PUM_TRY(compile_sets(c, given));
    content->blobs = c->blobs.items;
    content->blob_count = c->blobs.count;
    return pum_compiled_write(content, path, c->device->engine.pool, c->error);
}

pum_status pum_model_compile(pum_device *device, pum_model *model,
                             const pum_compile_options *options, const char *path, pum_error *error)
{
    PUM_REQUIRE(device, error);
    PUM_REQUIRE(model, error);
    PUM_REQUIRE(path, error);
    pum_compile_options given;
    PUM_TRY(pum_read_options(options, "pum_compile_options", sizeof given, error, &given));
    if (given.set_count > 0)
        PUM_REQUIRE(options->sets, error);
    compiler c = {device, model, .error = error};
    pum_status status = compile(&c, &given, path);
    pum_blobs_stop_collecting(&c.blobs);
    pum_arena_release(&c.content.arena);
    return status;
}
