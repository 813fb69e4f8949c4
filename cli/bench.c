// `pumice bench`. A timed run is what an application does for each frame: bind the inputs, run, and
// get every output; with --in-place the inputs already lie in the session's memory.
//
// --profile and --trace time the steps in a session of their own, since timing them slows a run.
// That session comes first, so that the loading in a trace is the real one.
#include <stdlib.h>

#include "commands.h"
#include "plan.h"
#include "system.h"

// Runs go on until there are `most`, or `least` and the time is spent.
typedef struct budget {
    size_t least, most;
    double ms;
} budget;

static const budget warm_up_budget = {1, 20, 500};
static const budget timing_budget = {3, 1000, 2000};
static const budget profile_budget = {3, 21, 1000};

typedef struct measurement {
    pum_plan_info plan;
    double load_ms, first_result_ms, median_ms, min_ms, mean_ms;
    size_t runs;
    pum_session *timed, *profiled;  // The second is NULL without --profile and --trace.
    double *step_ms;
} measurement;

static bool budget_allows(budget limits, size_t runs, double start_ms)
{
    return runs < limits.least || (runs < limits.most && clock_ms() - start_ms < limits.ms);
}

static int compare_times(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

// Sorts `times`.
static double median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

static bool fill(const engine *state, pum_session *session)
{
    return !state->given->in_place || engine_fill_in_place(state, session);
}

static bool run_once(engine *state, pum_session *session)
{
    bool ok = (state->given->in_place ? engine_run_bound : engine_run)(state, session);
    for (size_t i = 0; ok && i < pum_session_count_outputs(session); i++) {
        array output;
        ok = session_output(session, i, &output);
    }
    return ok;
}

static bool warm_up(engine *state, pum_session *session)
{
    double start = clock_ms();
    for (size_t runs = 0; budget_allows(warm_up_budget, runs, start); runs++)
        if (!run_once(state, session))
            return false;
    return true;
}

static bool time_runs(engine *state, pum_session *session, measurement *out)
{
    size_t asked = (size_t)state->given->runs;
    budget limits = asked ? (budget){asked, asked, 0} : timing_budget;
    double *times = allocate(limits.most, sizeof *times);
    double start = clock_ms(), total = 0;
    bool ok = true;
    for (; ok && budget_allows(limits, out->runs, start); out->runs++) {
        double before = clock_ms();
        ok = run_once(state, session);
        times[out->runs] = clock_ms() - before;
        total += times[out->runs];
    }
    out->median_ms = median(times, out->runs);
    out->min_ms = times[0];
    out->mean_ms = total / (double)out->runs;
    free(times);
    return ok;
}

// Makes the first session, which pays for everything.
static bool load(engine *state, bool profiled, measurement *out)
{
    session_request request = engine_request(state);
    request.profile = profiled;
    inputs_seed_small(&state->inputs);
    double start = clock_ms();
    pum_session *session = engine_prepare(state, request);
    *(profiled ? &out->profiled : &out->timed) = session;
    if (!session)
        return false;
    out->load_ms = state->open_ms + clock_ms() - start;
    inputs_seed(&state->inputs);

    // The later stages of a run are planned only when they are reached.
    bool staged = !session_knows_shapes(session);
    start = clock_ms();
    if (!fill(state, session) || !run_once(state, session))
        return false;
    out->first_result_ms = out->load_ms + clock_ms() - start;
    if (staged)
        out->load_ms = out->first_result_ms;
    out->plan = *pum_session_get_plan(session);
    return true;
}

static bool measure(engine *state, measurement *out)
{
    if (!out->timed)
        out->timed = engine_prepare(state, engine_request(state));
    if (!out->timed || !fill(state, out->timed) || !warm_up(state, out->timed) ||
        !time_runs(state, out->timed, out))
        return false;
    out->plan.barriers = pum_session_get_plan(out->timed)->barriers;  // Profiling adds some.
    return true;
}

static bool profile(engine *state, measurement *out)
{
    if (!warm_up(state, out->profiled))
        return false;
    size_t steps = pum_session_get_plan(out->profiled)->step_count, runs = 0;
    size_t stride = profile_budget.most;
    double *times = allocate(steps, stride * sizeof *times);  // By step, then by run.
    bool ok = true;
    for (double start = clock_ms(); ok && budget_allows(profile_budget, runs, start); runs++) {
        ok = run_once(state, out->profiled);
        for (size_t i = 0; ok && i < steps; i++)
            times[i * stride + runs] = pum_session_get_step(out->profiled, i)->time_ms;
    }
    out->step_ms = allocate(steps, sizeof *out->step_ms);
    for (size_t i = 0; i < steps; i++)
        out->step_ms[i] = median(times + i * stride, runs);
    free(times);
    return ok;
}

static bool write_text(FILE *stream, const void *text)
{
    return fputs(text, stream) >= 0;
}

static bool write_trace(pum_session *session, const char *path)
{
    pum_error error;
    const char *trace;
    if (pum_session_get_trace(session, &error, &trace) != PUM_OK)
        return fail("%s", error.message);
    bool ok = staging_write_path(path, write_text, trace) && staging_commit();
    staging_discard();
    return ok;
}

static void print_text(const engine *state, const measurement *result)
{
    if (state->given->profile) {
        plan_print_steps(result->profiled, result->step_ms);
        putchar('\n');
    }
    table rows = {.alignment = "ll"};
    for (size_t i = 0; i < state->inputs.count; i++) {
        const input *item = &state->inputs.items[i];
        table_add(&rows, "input");
        table_add(&rows, "%s: %s %s", item->value->name, item->content.type->name,
                  shape_label(&item->content.shape).text);
    }
    const pum_plan_info *plan = &result->plan;
    plan_add_rows(&rows, state, plan);
    table_add(&rows, "load");
    table_add(&rows, "%.1f ms (open %.1f, import %.1f, lower %.1f, weights %.1f, compile %.1f)",
              result->load_ms, state->open_ms, plan->import_ms, plan->lower_ms, plan->weights_ms,
              plan->compile_ms);
    table_add(&rows, "first result");
    table_add(&rows, "%.1f ms", result->first_result_ms);
    table_add(&rows, "median");
    table_add(&rows, "%.3f ms (min %.3f, mean %.3f, %zu run%s)", result->median_ms, result->min_ms,
              result->mean_ms, result->runs, plural(result->runs));
    table_finish(&rows);
}

static void print_json(const engine *state, const measurement *result)
{
    cJSON *root = cJSON_CreateObject();
    plan_add_json(root, state, &result->plan);
    cJSON_AddNumberToObject(root, "load_ms", result->load_ms);
    cJSON_AddNumberToObject(root, "first_result_ms", result->first_result_ms);
    cJSON_AddNumberToObject(root, "open_ms", state->open_ms);
    cJSON_AddNumberToObject(root, "device_ms", state->device_ms);
    cJSON_AddNumberToObject(root, "ready_ms", result->load_ms - state->device_ms);
    cJSON_AddNumberToObject(root, "import_ms", result->plan.import_ms);
    cJSON_AddNumberToObject(root, "lower_ms", result->plan.lower_ms);
    cJSON_AddNumberToObject(root, "weights_ms", result->plan.weights_ms);
    cJSON_AddNumberToObject(root, "compile_ms", result->plan.compile_ms);
    cJSON_AddBoolToObject(root, "in_place", state->given->in_place);
    json_add_count(root, "runs", result->runs);
    cJSON_AddNumberToObject(root, "median_ms", result->median_ms);
    cJSON_AddNumberToObject(root, "min_ms", result->min_ms);
    cJSON_AddNumberToObject(root, "mean_ms", result->mean_ms);

    cJSON *inputs = cJSON_AddArrayToObject(root, "inputs");
    for (size_t i = 0; i < state->inputs.count; i++) {
        const input *item = &state->inputs.items[i];
        json_append_value(inputs, item->value->name, item->content.type->name,
                          &item->content.shape);
    }
    if (state->given->profile)
        plan_add_steps_json(root, result->profiled, result->step_ms);
    json_finish(root);
}

static bool bench(engine *state)
{
    const options *given = state->given;
    bool profiled = given->profile || given->trace;
    measurement result = {0};
    bool ok = inputs_assume_shapes(&state->inputs) && load(state, profiled, &result) &&
              (!profiled || profile(state, &result)) && measure(state, &result) &&
              (!given->trace || write_trace(result.profiled, given->trace));
    if (ok && !(given->trace && is_standard_output(given->trace)))
        (given->json ? print_json : print_text)(state, &result);
    pum_session_release(result.timed);
    pum_session_release(result.profiled);
    free(result.step_ms);
    return ok;
}

bool command_bench(const options *given)
{
    return engine_perform(given, true, bench);
}
