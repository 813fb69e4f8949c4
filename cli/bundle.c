// The cases of a method run in order in one session, so each finds the state that the last has
// left.
#include "bundle.h"

#include <stdlib.h>
#include <string.h>

#include "compare.h"

typedef struct tally {
    size_t cases, failures;
    pum_precision precision;
    char *lines;  // Held back, since an overflow starts everything again.
} tally;

// Method `index` of the file, or NULL if --method rules it out.
static pum_model *select_method(const engine *state, size_t index)
{
    const char *name = pum_model_get_method_name(state->model, index);
    pum_model *method = NULL;
    if (!state->given->method || strcmp(name, state->given->method) == 0)
        pum_model_select_method(state->model, name, NULL, &method);
    return method;
}

bool bundle_has_cases(const engine *state)
{
    bool found = false;
    for (size_t i = 0; !found && i < pum_model_count_methods(state->model); i++) {
        pum_model *method = select_method(state, i);
        found = method && pum_model_get_test_case(method, 0);
        pum_model_release(method);
    }
    return found;
}

static bool run_case(engine *state, pum_model *method, pum_session *session,
                     const pum_test_case *test)
{
    pum_error error;
    for (size_t i = 0; i < test->input_count; i++) {
        const char *name = pum_model_get_value(method, PUM_INPUTS, i)->name;
        if (pum_session_set_input(session, name, &test->inputs[i], &error) != PUM_OK)
            return fail("%s", error.message);
    }
    return engine_run_bound(state, session);
}

// An index may agree in spite of a large error, and so must not hide an output that fails.
static bool is_worse(const comparison *one, const comparison *other)
{
    return one->agrees == other->agrees ? one->error > other->error : other->agrees;
}

// The worst output speaks for the case.
static bool judge_case(const pum_session *session, const pum_test_case *test, tally *total)
{
    comparison worst = {true, -1, {"it runs, and has no outputs to compare with"}};
    total->precision = pum_session_get_plan(session)->precision;
    for (size_t i = 0; i < test->output_count; i++) {
        array actual, expected;
        if (!session_output(session, i, &actual) || !array_view(&test->outputs[i], &expected))
            return false;
        comparison result = compare_arrays(&actual, &expected, total->precision, false);
        worst = is_worse(&result, &worst) ? result : worst;
    }
    text_append(&total->lines, "%s%s\n", worst.reason.text, worst.agrees ? "" : ": it fails");
    total->cases++;
    total->failures += !worst.agrees;
    return true;
}

static bool verify_method(engine *state, pum_model *method, const char *name, tally *total)
{
    pum_error error;
    pum_session *session = NULL;
    session_request request = {.device = state->device};
    bool ok = engine_create_session(state, method, request, &error, &session) == PUM_OK ||
              fail("%s", error.message);
    const pum_test_case *test;
    char *shown = text_escape(name);
    for (size_t i = 0; ok && (test = pum_model_get_test_case(method, i)); i++) {
        text_append(&total->lines, "method '%s', case %zu: ", shown, i);
        ok = run_case(state, method, session, test) && judge_case(session, test, total);
    }
    free(shown);
    pum_session_release(session);
    return ok;
}

static bool print_verdict(const engine *state, const tally *total)
{
    say("%s in %s against the file's own cases, with a tolerance of %.0e",
        engine_device_label(state).text, precision_name(total->precision),
        compare_tolerance(total->precision));
    fputs(total->lines, stdout);
    if (total->failures > 0)
        return fail("%zu of %zu case%s failed", total->failures, total->cases,
                    plural(total->cases));
    say("%zu case%s passed.", total->cases, plural(total->cases));
    return true;
}

bool bundle_verify(engine *state)
{
    tally total = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < pum_model_count_methods(state->model); i++) {
        pum_model *method = select_method(state, i);
        ok = !method ||
             verify_method(state, method, pum_model_get_method_name(state->model, i), &total);
        pum_model_release(method);
    }
    ok = ok && print_verdict(state, &total);
    free(total.lines);
    return ok;
}
