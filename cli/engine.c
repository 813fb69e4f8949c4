// The one place where options become the library's structs, and its errors become messages.
#include "engine.h"

#include <string.h>
#include <unistd.h>

static void on_log(void *user, pum_log_level level, const char *message)
{
    (void)user;
    if (level == PUM_LOG_WARNING)
        warn("%s", message);
}

static pum_device *open_device(const options *given, const char *name, pum_log_fn log)
{
    pum_device_options device_options = {
        .size = sizeof device_options,
        .device = name,
        .cache = given->cache,
        .mask = given->mask,
        .threads = given->threads,
        .log = log,
        .memory_limit = given->memory_limit,
    };
    pum_error error;
    pum_device *device = NULL;
    // Some vendors' libraries print as they are loaded, and standard output is for results.
    fflush(stdout);
    int results = dup(STDOUT_FILENO);
    bool diverted = results > STDERR_FILENO && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
    pum_status status = pum_device_open(&device_options, &error, &device);
    fflush(stdout);
    if (diverted)
        dup2(results, STDOUT_FILENO);
    if (results >= 0)
        close(results);
    if (status != PUM_OK)
        report("error", "%s", error.message);
    return device;
}

pum_device *engine_open_device(const options *given, const char *name)
{
    return open_device(given, name, on_log);
}

pum_model *engine_open_model(const options *given)
{
    pum_model_options model_options = {
        .size = sizeof model_options,
        .weights = given->weights,
        .random_weights = given->random_weights,
        .limits = given->limits,
        .no_shaders = given->no_shaders,
    };
    pum_error error;
    pum_model *model;
    pum_status status = pum_model_load(given->model, &model_options, &error, &model);
    if (status == PUM_OK && given->method) {
        pum_model *whole = model;
        status = pum_model_select_method(whole, given->method, &error, &model);
        pum_model_release(whole);
    }
    if (status != PUM_OK)
        report("error", "%s", error.message);
    return model;
}

static bool open_engine(engine *state, bool needs_device)
{
    double start = clock_ms();
    state->model = engine_open_model(state->given);
    if (!state->model)
        return false;
    double device_start = clock_ms();
    if (needs_device) {
        state->device = engine_open_device(state->given, state->given->device);
        if (!state->device)
            return false;
    }
    state->open_ms = clock_ms() - start;
    state->device_ms = start + state->open_ms - device_start;
    // `compile` may have several sets of inputs, and reads them itself.
    return state->given->command->bit == COMPILE ||
           inputs_read(state->model, state->given, &state->inputs);
}

bool engine_perform(const options *given, bool needs_device, bool (*work)(engine *))
{
    engine state = {.given = given, .precision = given->precision};
    bool ok = open_engine(&state, needs_device) && work(&state);
    if (state.overflowed) {
        warn("a value does not fit fp16, so the model runs in fp32; --precision fp32 saves the "
             "first attempt");
        state.precision = PUM_PRECISION_FP32;
        ok = work(&state);
    }
    inputs_release(&state.inputs);
    pum_model_release(state.model);
    pum_device_release(state.device);
    pum_device_release(state.cpu);
    return ok;
}

pum_device *engine_cpu(engine *state)
{
    if (!state->cpu)
        state->cpu = open_device(state->given, "cpu", NULL);
    return state->cpu;
}

label engine_device_label(const engine *state)
{
    const pum_device_info *info = pum_device_get_info(state->device);
    label result;
    snprintf(result.text, sizeof result.text, "%s (%s)", info->id, info->name);
    return result;
}

session_request engine_request(const engine *state)
{
    return (session_request){.device = state->device, .outputs = state->given->outputs};
}

static pum_status bind_inputs(const input_list *inputs, pum_session *session, pum_error *error)
{
    pum_status status = PUM_OK;
    for (size_t i = 0; status == PUM_OK && i < inputs->count; i++) {
        const input *item = &inputs->items[i];
        pum_tensor tensor = input_tensor(item);
        status = pum_session_set_input(session, item->value->name, &tensor, error);
    }
    return status;
}

pum_status engine_create_session(const engine *state, pum_model *model, session_request request,
                                 pum_error *error, pum_session **out)
{
    pum_session_options session_options = {
        .size = sizeof session_options,
        .precision = state->precision,
        .no_fallback = state->given->no_fallback,
        .profile = request.profile,
        .outputs = request.outputs.words,
        .output_count = request.outputs.count,
    };
    return pum_session_create(request.device, model, &session_options, error, out);
}

pum_status engine_try_prepare(const engine *state, session_request request, pum_error *error,
                              pum_session **out)
{
    pum_status status = engine_create_session(state, state->model, request, error, out);
    if (status == PUM_OK)
        status = bind_inputs(&state->inputs, *out, error);
    if (status == PUM_OK)
        status = pum_session_prepare(*out, error);
    if (status != PUM_OK) {
        pum_session_release(*out);
        *out = NULL;
    }
    return status;
}

pum_session *engine_prepare(const engine *state, session_request request)
{
    pum_error error;
    pum_session *session = NULL;
    pum_status status = engine_try_prepare(state, request, &error, &session);
    if (status != PUM_OK)
        report("error", "%s", error.message);
    if (status == PUM_BAD_INPUT)
        inputs_explain(&state->inputs, state->given);
    return session;
}

bool engine_fill_in_place(const engine *state, pum_session *session)
{
    pum_error error;
    pum_status status = bind_inputs(&state->inputs, session, &error);
    for (size_t i = 0; status == PUM_OK && i < state->inputs.count; i++) {
        const input *item = &state->inputs.items[i];
        void *place;
        status = pum_session_map_input(session, item->value->name, &error, &place);
        if (status == PUM_OK && item->content.count > 0)
            memcpy(place, item->content.data, array_bytes(&item->content));
    }
    return status == PUM_OK || fail("%s", error.message);
}

bool engine_run(engine *state, pum_session *session)
{
    pum_error error;
    if (bind_inputs(&state->inputs, session, &error) != PUM_OK)
        return fail("%s", error.message);
    return engine_run_bound(state, session);
}

bool engine_run_bound(engine *state, pum_session *session)
{
    pum_error error;
    return engine_check(state, pum_session_run(session, &error), &error);
}

bool engine_check(engine *state, pum_status status, const pum_error *error)
{
    if (status == PUM_OK)
        return true;
    state->overflowed = status == PUM_OVERFLOW && state->precision == PUM_PRECISION_AUTO;
    if (!state->overflowed)
        report("error", "%s", error->message);
    return false;
}

typedef struct dump_filter {
    pum_dump_fn visit;
    void *user;
    size_t missing;
} dump_filter;

static bool pass_on(void *user, const pum_dumped_value *value)
{
    dump_filter *filter = user;
    filter->missing += value->missing != NULL;
    return value->missing || filter->visit(filter->user, value);
}

bool engine_dump(engine *state, pum_session *session, pum_dump_fn visit, void *user)
{
    dump_filter filter = {visit, user};
    pum_error error;
    pum_status status = pum_session_reset(session, &error);
    if (status == PUM_OK)
        status = pum_session_dump(session, pass_on, &filter, &error);
    if (status == PUM_OK && filter.missing > 0)
        note("leaving out %zu value%s that cannot be computed from these inputs", filter.missing,
             plural(filter.missing));
    return engine_check(state, status, &error);
}

bool session_output(const pum_session *session, size_t index, array *out)
{
    pum_error error;
    pum_tensor tensor;
    if (pum_session_get_output(session, index, &error, &tensor) != PUM_OK)
        return fail("%s", error.message);
    return array_view(&tensor, out);
}

bool session_knows_shapes(const pum_session *session)
{
    return pum_session_get_output(session, 0, NULL, &(pum_tensor){0}) != PUM_BAD_INPUT;
}
