// `pumice run`. The outputs come from the ordinary plan; --dump then runs further plans that keep
// the inner values, so that it never changes the outputs. No file appears until all are written.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "engine.h"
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
        warn("--png wrote nothing: no output is a picture of floats or uint8 in 1 or 3 channels");
    return ok;
}

typedef struct dumping {
    const char *folder;
    bool ok;
} dumping;

static bool dump_value(void *user, const pum_dumped_value *value)
{
    dumping *d = user;
    array content;
    d->ok = array_view(&value->tensor, &content) &&
            write_array(d->folder, value->index, value->info->name, &content);
    return d->ok;
}

static bool dump(engine *state, pum_session *session)
{
    dumping d = {state->given->dump_folder, true};
    return staging_make_folder(d.folder) && engine_dump(state, session, dump_value, &d) && d.ok;
}

static bool print_summaries(const options *given, const pum_session *session)
{
    const char *folder = output_folder(given);
    const char *separator = strchr(PATH_SEPARATORS, folder[strlen(folder) - 1]) ? "" : "/";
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
              write_outputs(given, session) && (!given->dump_folder || dump(state, session)) &&
              staging_commit() && print_summaries(given, session);
    staging_discard();
    pum_session_release(session);
    return ok;
}

bool command_run(const options *given)
{
    return engine_perform(given, true, run);
}
