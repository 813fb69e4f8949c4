// `pumice verify`. Asking for inner values changes which nodes are fused, so two things are
// compared with the CPU: the outputs of the ordinary plan, and every value of plans that keep them
// all. If only the former part, the fault is in a fusion. Values are then asked for one at a time,
// which leaves everything before each of them fused, until the first that parts is found.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bundle.h"
#include "commands.h"
#include "compare.h"
#include "inner.h"

typedef struct finding {
    const pum_value_info *value;
    comparison result;
} finding;

// What was compared, in order.
typedef struct findings {
    finding *items;
    size_t count;
    pum_precision precision;
} findings;

// One side of a comparison. Before a run, a size that depends on data shows as its bound.
typedef struct side {
    pum_session *session;
    shape *bounds;  // NULL if only a run tells any shapes.
} side;

static bool run_side(engine *state, session_request request, side *out)
{
    inputs_seed_small(&state->inputs);
    out->session = engine_prepare(state, request);
    if (!out->session)
        return false;
    size_t count = pum_session_count_outputs(out->session);
    if (session_knows_shapes(out->session))
        out->bounds = allocate(count, sizeof *out->bounds);
    for (size_t i = 0; out->bounds && i < count; i++) {
        array output;
        if (!session_output(out->session, i, &output))
            return false;
        out->bounds[i] = output.shape;
    }
    inputs_seed(&state->inputs);
    return engine_run(state, out->session);
}

static void release_side(side *one)
{
    pum_session_release(one->session);
    free(one->bounds);
}

static bool compare_sides(const engine *state, const side *device, const side *cpu, findings *out)
{
    size_t count = pum_session_count_outputs(device->session);
    out->items = reallocate(out->items, out->count + count, sizeof *out->items);
    out->precision = pum_session_get_plan(device->session)->precision;
    for (size_t i = 0; i < count; i++) {
        array actual, reference;
        if (!session_output(device->session, i, &actual) ||
            !session_output(cpu->session, i, &reference))
            return false;
        bool ragged = device->bounds && cpu->bounds
                          ? !shape_equal(&actual.shape, &device->bounds[i]) ||
                                !shape_equal(&reference.shape, &cpu->bounds[i])
                          : actual.shape.dims[0] != reference.shape.dims[0];
        const char *name = pum_session_get_output_name(device->session, i);
        out->items[out->count++] = (finding){
            .value = model_find_value(state->model, name, strlen(name)),
            .result = compare_arrays(&actual, &reference, out->precision, ragged),
        };
    }
    return true;
}

// Computes `names` on both sides, and adds a finding for each.
static bool compare_values(engine *state, word_list names, findings *out)
{
    side device = {0}, cpu = {0};
    bool ok = run_side(state, (session_request){state->device, names}, &device) &&
              run_side(state, (session_request){state->cpu, names}, &cpu) &&
              compare_sides(state, &device, &cpu, out);
    release_side(&device);
    release_side(&cpu);
    return ok;
}

static const finding *first_parting(const findings *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].result.agrees)
            return &list->items[i];
    return NULL;
}

// Stops after the first plan in which a value parts.
static bool compare_inner(engine *state, const inner_values *values, bool singly, findings *out)
{
    for (size_t first = 0; first < values->count && !first_parting(out);) {
        word_list batch = inner_values_batch(values, first);
        if (singly)
            batch.count = 1;
        if (!compare_values(state, batch, out))
            return false;
        first += batch.count;
    }
    return true;
}

static void print_agreement(const findings *inner)
{
    const finding *worst = NULL;
    for (const finding *item = inner->items; item < inner->items + inner->count; item++)
        if (isfinite(item->result.error) && (!worst || item->result.error > worst->result.error))
            worst = item;
    if (worst)
        say("%zu value%s compared; the farthest is '%s' (%s): %s", inner->count,
            plural(inner->count), worst->value->name, worst->value->op, worst->result.reason.text);
}

static bool print_verdict(const engine *state, const findings *outputs, const findings *inner,
                          const findings *fused)
{
    say("%s in %s against the CPU, with a tolerance of %.0e", engine_device_label(state).text,
        precision_name(outputs->precision), compare_tolerance(outputs->precision));
    for (size_t i = 0; i < outputs->count; i++)
        say("output '%s': %s", outputs->items[i].value->name, outputs->items[i].result.reason.text);

    const finding *first = first_parting(inner);
    if (!first) {
        print_agreement(inner);
        first = first_parting(fused) ? first_parting(fused) : first_parting(outputs);
        if (first)
            say("The nodes agree one by one, but not when they are fused.");
    }
    if (!first) {
        say("The device agrees with the CPU.");
        return true;
    }
    const pum_value_info *value = first->value;
    say("The first node that parts is '%s' (%s), in its value '%s': %s", value->node, value->op,
        value->name, first->result.reason.text);
    return fail("the device parts from the CPU at node '%s' (%s)", value->node, value->op);
}

static bool verify(engine *state)
{
    if (state->inputs.count == 0 && state->given->outputs.count == 0 && bundle_has_cases(state))
        return bundle_verify(state);
    if (pum_device_get_info(state->device)->kind == PUM_DEVICE_CPU)
        warn("the CPU is being compared with itself; --device chooses another");

    inner_values values = {0};
    findings outputs = {0}, inner = {0}, fused = {0};
    bool ok = inputs_assume_shapes(&state->inputs) && engine_cpu(state) &&
              compare_values(state, state->given->outputs, &outputs) &&
              inner_values_find(state, &values) && compare_inner(state, &values, false, &inner);
    if (ok && first_parting(&outputs) && !first_parting(&inner)) {
        note("only the fused plan parts from the CPU; trying its values one at a time");
        ok = compare_inner(state, &values, true, &fused);
    }
    ok = ok && print_verdict(state, &outputs, &inner, &fused);
    inner_values_release(&values);
    free(outputs.items);
    free(inner.items);
    free(fused.items);
    return ok;
}

bool command_verify(const options *given)
{
    return engine_perform(given, true, verify);
}
