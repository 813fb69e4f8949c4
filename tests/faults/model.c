// Loads a model and runs it on each set of inputs of the file beside it, NAME.inputs. That holds a
// pum_tensor and its data, padded to 16 bytes, for each input of each run.
#include "base/numbers.h"
#include "sweep.h"

#include <pumice/compiled.h>

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

typedef struct objects {
    bool compiles;
    pum_device *device;
    pum_model *model;
    pum_session *session;
} objects;

static alignas(16) char inputs[4 << 20];

static const char *read_inputs(const char *model)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s.inputs", model);
    FILE *file = fopen(path, "rb");
    require(file, "the inputs are missing");
    size_t size = fread(inputs, 1, sizeof inputs, file);
    require(fclose(file) == 0 && size < sizeof inputs, "the inputs are too large");
    return inputs + size;
}

static pum_tensor take_tensor(const char **next)
{
    pum_tensor tensor;
    memcpy(&tensor, *next, sizeof tensor);
    tensor.data = *next + sizeof tensor;
    int64_t bytes = count_elements(&tensor) * (int64_t)pum_dtype_size(tensor.dtype);
    *next += sizeof tensor + pum_round_up(bytes, 16);
    return tensor;
}

static void bind_inputs(trial *t, const objects *o, const char **next)
{
    const pum_value_info *input;
    for (size_t i = 0; (input = pum_model_get_value(o->model, PUM_INPUTS, i)); i++) {
        pum_tensor tensor = take_tensor(next);
        STEP(t, pum_session_set_input(o->session, input->name, &tensor, &t->error));
    }
}

// Puts a file that is compiled for the first run in the model's place.
static void compile(trial *t, const char *source, objects *o)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s.pum", source);
    pum_named_tensor named[8];
    pum_input_set set = {NULL, named, pum_model_count_values(o->model, PUM_INPUTS)};
    require(set.input_count <= PUM_COUNT_OF(named), "there are too many inputs");
    const char *next = inputs;
    for (size_t i = 0; i < set.input_count; i++)
        named[i] = (pum_named_tensor){pum_model_get_value(o->model, PUM_INPUTS, i)->name,
                                      take_tensor(&next)};
    pum_compile_options options = {sizeof options, PUM_PRECISION_FP32, .sets = &set, 1};
    STEP(t, pum_model_compile(o->device, o->model, &options, path, &t->error));
    pum_model_release(o->model);
    STEP(t, pum_model_load(path, NULL, &t->error, &o->model));
    require(remove(path) == 0, "the compiled file is missing");
}

// Each run starts from the first state, which a failed one may have changed.
static pum_status run_afresh(pum_session *session, pum_error *error)
{
    pum_status status = pum_session_reset(session, error);
    return status == PUM_OK ? pum_session_run(session, error) : status;
}

static void look_inside(trial *t, pum_session *session)
{
    const char *text;
    const pum_step_info *step = pum_session_get_step(session, 0);
    if (step && step->kind == PUM_STEP_DISPATCH && !strstr(step->kernel, "shader"))
        STEP(t, pum_session_get_kernel(session, 0, &t->error, &text));
    STEP(t, pum_session_get_trace(session, &t->error, &text));
    require(text[0] == '{' && strchr(text + strlen(text) - 2, '}'), "the trace is cut short");
}

static void tell_alive(const trial *t, const char *after)
{
    if (t->loads)
        printf("%s %ld %ld\n", after, (long)live_blocks, (long)live_objects);
}

static void load_and_run(trial *t, const char *path, objects *o)
{
    pum_session_options options = {sizeof options, PUM_PRECISION_FP32, .profile = true};
    STEP(t, pum_model_load(path, NULL, &t->error, &o->model));
    const char *next = inputs, *end = read_inputs(path);
    if (o->compiles)
        compile(t, path, o);
    STEP(t, pum_session_create(o->device, o->model, &options, &t->error, &o->session));
    do {
        bind_inputs(t, o, &next);
        STEP(t, pum_session_prepare(o->session, &t->error));
        STEP(t, run_afresh(o->session, &t->error));
        for (size_t i = 0; i < pum_session_count_outputs(o->session); i++) {
            pum_tensor output;
            STEP(t, pum_session_get_output(o->session, i, &t->error, &output));
            expect(&output);
        }
        tell_alive(t, "run");
    } while (next < end);
    look_inside(t, o->session);
}

static void play(trial *t, const char *path, objects *o)
{
    STEP(t, pum_device_open(&t->options, &t->error, &o->device));
    for (int load = 0; load < pum_max(t->loads, 1); load++) {
        load_and_run(t, path, o);
        pum_model_release(o->model);
        pum_session_release(o->session);
        *o = (objects){o->compiles, o->device};
        tell_alive(t, "release");
    }
}

void use_model(trial *t, const char *path, bool through_compiled_file)
{
    objects o = {through_compiled_file};
    play(t, path, &o);
    pum_device_release(o.device);
}
