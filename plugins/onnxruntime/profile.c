// Timings come from ONNX Runtime's profiler, which gives them only as a file, once it is stopped.
// That is JSON, with an event on each line.
#include "program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

// The file ----------------------------------------------------------------------------------------

// What follows `"key" :` in an event, within its quotes if it is text; "" if it is missing.
static const char *field(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    if (!at)
        return "";
    at += strlen(key);
    return at + strspn(at, " :\"");
}

// The optimiser derives the names of its nodes from ours, which start with "v" and a value's index.
static const char *node_behind(const char *name, const char *const *nodes, int32_t count)
{
    for (const char *at = name; *at && *at != '"'; at++) {
        if (at[0] != 'v' || at[1] < '0' || at[1] > '9')
            continue;
        long index = strtol(at + 1, NULL, 10);
        return index < count && nodes[index] ? nodes[index] : "";
    }
    return "";
}

// An event "model_run" follows those of its kernels.
static long find_last_run(FILE *file, char **line, size_t *capacity)
{
    long start = 0, next = 0;
    while (getline(line, capacity, file) > 0) {
        if (strstr(*line, "\"model_run\"")) {
            start = next;
            next = ftell(file);
        }
    }
    return start;
}

// Calls `visit` for the kernels of the last run. False if the file cannot be read.
static bool read_profile(const char *path, const char *const *nodes, int32_t count,
                         pum_timing_fn visit, void *user)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char *line = NULL, kernel[64];
    size_t capacity = 0;
    bool ok = fseek(file, find_last_run(file, &line, &capacity), SEEK_SET) == 0;
    while (ok && getline(&line, &capacity, file) > 0) {
        if (!strstr(line, "_kernel_time\""))
            continue;
        const char *op = field(line, "\"op_name\"");
        snprintf(kernel, sizeof kernel, "%.*s", (int)strcspn(op, "\""), op);
        visit(user, kernel, node_behind(field(line, "\"name\""), nodes, count),
              (double)strtoll(field(line, "\"dur\""), NULL, 10) / 1000);
    }
    free(line);
    fclose(file);
    return ok;
}

// The profiler ------------------------------------------------------------------------------------

pum_status prepare_profile(pum_plugin_program *p, const graph *g, pum_error *error)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = (char *)arena_printf(&p->memory, "%s/pumice-XXXXXX",
                                        temporary && *temporary ? temporary : "/tmp");
    p->value_count = g->value_count;
    p->nodes = NEW(&p->memory, const char *, g->value_count);
    if (p->memory.failed)
        return out_of_memory(error);
    for (int i = 0; i < g->node_count; i++)
        p->nodes[g->nodes[i].output] = arena_printf(&p->memory, "%s", g->nodes[i].name);
    p->folder = mkdtemp(folder);
    return p->folder ? PUM_OK
                     : fail(error, PUM_IO_ERROR, "cannot make the folder %s for the profile: %s",
                            folder, strerror(errno));
}

static pum_status stop_profiler(pum_plugin_program *p, pum_error *error)
{
    const pum_plugin_device *d = p->device;
    return p->profile || !p->session
               ? PUM_OK
               : check(d, d->ort.SessionEndProfiling(p->session, d->allocator, &p->profile), error);
}

pum_status report_timings(pum_plugin_program *program, pum_timing_fn visit, void *user,
                          pum_error *error)
{
    TRY(stop_profiler(program, error));
    if (program->profile &&
        read_profile(program->profile, program->nodes, program->value_count, visit, user))
        return PUM_OK;
    return fail(error, PUM_IO_ERROR, "ONNX Runtime has left no profile in %s", program->folder);
}

void discard_profile(pum_plugin_program *p)
{
    const pum_plugin_device *d = p->device;
    if (stop_profiler(p, &(pum_error){0}) == PUM_OK && p->profile) {
        remove(p->profile);
        d->ort.ReleaseStatus(d->ort.AllocatorFree(d->allocator, p->profile));
    }
    p->profile = NULL;
}
