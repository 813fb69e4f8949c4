// `pumice verify`. Asking for inner values changes which nodes are fused, so two things are
// compared with the CPU: the outputs of the ordinary plan, and every value of a dump. If only the
// former part, the fault is in a fusion. Values are then asked for one at a time, which leaves
// everything before each of them fused, until the first that parts is found.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bundle.h"
#include "commands.h"
#include "compare.h"
#include "engine.h"

enum {
    BATCH_BYTES = 256 << 20,  // Of the device's values, to compare with one run on the CPU.
};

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

static const finding *first_parting(const findings *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].result.agrees)
            return &list->items[i];
    return NULL;
}

// Copies of values from the device, which wait to be compared. A zeroed batch is empty.
typedef struct batch {
    word_list names;
    array *contents;
    uint64_t bytes;
    shape *bounds;  // By find_bounds(). A dump tells none, so there the CPU's stand in.
} batch;

static void batch_add(batch *values, const char *name, array content)
{
    words_add(&values->names, name);
    size_t count = values->names.count;
    values->contents = reallocate(values->contents, count, sizeof content);
    array *copy = &values->contents[count - 1];
    *copy = content;
    array_allocate(copy);
    if (content.count > 0)
        memcpy(copy->storage, content.data, array_bytes(&content));
    values->bytes += array_bytes(&content);
}

static void batch_clear(batch *values)
{
    for (size_t i = 0; i < values->names.count; i++)
        array_release(&values->contents[i]);
    free(values->names.words);
    free(values->contents);
    free(values->bounds);
    *values = (batch){0};
}

// Before a run, a size that depends on data shows as its bound. Gives those shapes, unless only a
// run tells any.
static bool find_bounds(const pum_session *session, shape **out)
{
    size_t count = pum_session_count_outputs(session);
    *out = session_knows_shapes(session) ? allocate(count, sizeof **out) : NULL;
    for (size_t i = 0; *out && i < count; i++) {
        array output;
        if (!session_output(session, i, &output))
            return false;
        (*out)[i] = output.shape;
    }
    return true;
}

static finding judge(const engine *state, const batch *values, size_t i, const array *reference,
                     const shape *bounds, pum_precision precision)
{
    const char *name = values->names.words[i];
    const array *actual = &values->contents[i];
    const shape *own_bounds = values->bounds ? values->bounds : bounds;
    bool ragged = bounds ? !shape_equal(&actual->shape, &own_bounds[i]) ||
                               !shape_equal(&reference->shape, &bounds[i])
                         : actual->shape.dims[0] != reference->shape.dims[0];
    return (finding){names_find(&state->inputs.names, name),
                     compare_arrays(actual, reference, precision, ragged)};
}

// Computes the values on the CPU, and adds a finding for each.
static bool compare_batch(engine *state, const batch *values, findings *out)
{
    size_t count = values->names.count;
    if (count == 0)
        return true;
    shape *bounds = NULL;
    pum_session *cpu = engine_prepare(state, (session_request){state->cpu, values->names});
    bool ok = cpu && find_bounds(cpu, &bounds) && engine_run(state, cpu);
    out->items = reallocate(out->items, out->count + count, sizeof *out->items);
    for (size_t i = 0; ok && i < count; i++) {
        array reference;
        ok = session_output(cpu, i, &reference);
        if (ok)
            out->items[out->count++] = judge(state, values, i, &reference, bounds, out->precision);
    }
    pum_session_release(cpu);
    free(bounds);
    return ok;
}

// The same for the outputs of a run on the device. The caller releases that run's session.
static bool compare_outputs(engine *state, word_list names, findings *out, pum_session **session)
{
    inputs_seed_small(&state->inputs);
    *session = engine_prepare(state, (session_request){state->device, names});
    if (!*session)
        return false;
    out->precision = pum_session_get_plan(*session)->precision;
    inputs_seed(&state->inputs);
    batch values = {0};
    bool ok = find_bounds(*session, &values.bounds) && engine_run(state, *session);
    for (size_t i = 0; ok && i < pum_session_count_outputs(*session); i++) {
        array output;
        ok = session_output(*session, i, &output);
        if (ok)
            batch_add(&values, pum_session_get_output_name(*session, i), output);
    }
    ok = ok && compare_batch(state, &values, out);
    batch_clear(&values);
    return ok;
}

typedef struct dumping {
    engine *state;
    batch values;
    findings *found;
    bool ok;
} dumping;

// Stops after the first batch in which a value parts.
static bool take_value(void *user, const pum_dumped_value *value)
{
    dumping *d = user;
    array content;
    if (inputs_find(&d->state->inputs, value->info->name))
        return true;
    d->ok = array_view(&value->tensor, &content);
    if (d->ok)
        batch_add(&d->values, value->info->name, content);
    if (!d->ok || d->values.bytes < BATCH_BYTES)
        return d->ok;
    d->ok = compare_batch(d->state, &d->values, d->found);
    batch_clear(&d->values);
    return d->ok && !first_parting(d->found);
}

static bool compare_inner(engine *state, pum_session *session, findings *out)
{
    out->precision = pum_session_get_plan(session)->precision;
    dumping d = {state, .found = out, .ok = true};
    bool ok =
        engine_dump(state, session, take_value, &d) && d.ok && compare_batch(state, &d.values, out);
    batch_clear(&d.values);
    return ok;
}

// Stops at the first value that parts.
static bool compare_singly(engine *state, const findings *inner, findings *out)
{
    note("only the fused plan parts from the CPU; trying its values one at a time");
    bool ok = true;
    for (size_t i = 0; ok && i < inner->count && !first_parting(out); i++) {
        const char *name = inner->items[i].value->name;
        pum_session *session;
        ok = compare_outputs(state, (word_list){&name, 1}, out, &session);
        pum_session_release(session);
    }
    return ok;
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

    findings outputs = {0}, inner = {0}, fused = {0};
    pum_session *session = NULL;
    bool ok = inputs_assume_shapes(&state->inputs) && engine_cpu(state) &&
              compare_outputs(state, state->given->outputs, &outputs, &session) &&
              compare_inner(state, session, &inner);
    pum_session_release(session);
    if (ok && first_parting(&outputs) && !first_parting(&inner))
        ok = compare_singly(state, &inner, &fused);
    ok = ok && print_verdict(state, &outputs, &inner, &fused);
    free(outputs.items);
    free(inner.items);
    free(fused.items);
    return ok;
}

bool command_verify(const options *given)
{
    return engine_perform(given, true, verify);
}
