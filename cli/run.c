// `pumice run`. The outputs come from the ordinary plan; --dump then runs further plans that keep
// the inner values, so that it never changes the outputs. No file appears until all are written.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "inner.h"
#include "npy.h"
#include "summary.h"

typedef struct file_name {
    char text[256];  // What most file systems allow.
} file_name;

// <index>_<name><suffix>, with one '_' for each unusual character of the name.
static file_name name_file(size_t index, const char *name, const char *suffix)
{
    file_name file;
    size_t length = (size_t)snprintf(file.text, sizeof file.text, "%zu_", index);
    while (*name && length + strlen(suffix) + 1 < sizeof file.text) {
        bool usual = isalnum((uint8_t)*name) || *name == '.' || *name == '-';
        file.text[length++] = (char)(usual ? *name : '_');
        name += utf8_length(name) ? utf8_length(name) : 1;
    }
    snprintf(file.text + length, sizeof file.text - length, "%s", suffix);
    return file;
}

static const char *output_folder(const options *given)
{
    return given->output_folder ? given->output_folder : ".";
}

static bool write_array(const char *folder, size_t index, const char *name, const array *values)
{
    return staging_write(folder, name_file(index, name, ".npy").text, npy_write, values);
}

static bool write_outputs(const options *given, const pum_session *session)
{
    bool ok = true, any_picture = false;
    for (size_t i = 0; ok && i < pum_session_count_outputs(session); i++) {
        const char *name = pum_session_get_output_name(session, i);
        array output;
        ok = session_output(session, i, &output) &&
             write_array(output_folder(given), i, name, &output);
        picture pixels;
        if (ok && given->png && image_to_picture(&output, given->image.bgr, &pixels)) {
            ok = staging_write(output_folder(given), name_file(i, name, ".png").text,
                               picture_write_png, &pixels);
            picture_release(&pixels);
            any_picture = true;
        }
    }
    if (ok && given->png && !any_picture)
        warn("--png wrote nothing: no output has the shape of a picture with 1 or 3 channels");
    return ok;
}

static bool dump_batch(engine *state, word_list names, const size_t *indices)
{
    pum_session *session = engine_prepare(state, (session_request){state->device, names});
    bool ok = session && engine_run(state, session);
    for (size_t i = 0; ok && i < names.count; i++) {
        array value;
        ok = session_output(session, i, &value) &&
             write_array(state->given->dump_folder, indices[i], names.words[i], &value);
    }
    pum_session_release(session);
    return ok;
}

static bool dump_inputs(const engine *state)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(state->model, PUM_ALL_VALUES, i)); i++) {
        const input *bound = inputs_find(&state->inputs, value->name);
        if (bound && !write_array(state->given->dump_folder, i, value->name, &bound->content))
            return false;
    }
    return true;
}

static bool dump(engine *state)
{
    inner_values values = {0};
    bool ok = staging_make_folder(state->given->dump_folder) && dump_inputs(state) &&
              inner_values_find(state, &values);
    for (size_t first = 0; ok && first < values.count;) {
        word_list batch = inner_values_batch(&values, first);
        ok = dump_batch(state, batch, values.indices + first);
        first += batch.count;
    }
    inner_values_release(&values);
    return ok;
}

static bool print_summaries(const options *given, const pum_session *session)
{
    const char *folder = output_folder(given);
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; i < pum_session_count_outputs(session); i++) {
        const char *name = pum_session_get_output_name(session, i);
        array output;
        if (!session_output(session, i, &output))
            return false;
        char *path = text_format("%s%s%s", folder, separator, name_file(i, name, ".npy").text);
        summary_print(name, &output, path);
        free(path);
    }
    return true;
}

static bool run(engine *state)
{
    const options *given = state->given;
    pum_session *session = engine_prepare(state, engine_request(state));
    bool ok = session && staging_make_folder(output_folder(given)) && engine_run(state, session) &&
              write_outputs(given, session) && (!given->dump_folder || dump(state)) &&
              staging_commit() && print_summaries(given, session);
    staging_discard();
    pum_session_release(session);
    return ok;
}

bool command_run(const options *given)
{
    return engine_perform(given, true, run);
}
