// The public interface does not tell which value depends on which, or how large one is. Preparing a
// session on the CPU does, cheaply: it fails if a value needs an input that is not bound (as those
// before a fed inner value may), and otherwise gives every size, unless that takes a run.
#include "inner.h"

#include <stdlib.h>

enum {
    SURVEY_COUNT = 128,       // Values to a trial session.
    BATCH_BYTES = 256 << 20,  // A device holds them twice, and the CPU once more when verifying.
};

#define UNREACHABLE SIZE_MAX

static bool record_sizes(const pum_session *session, size_t count, size_t *sizes)
{
    for (size_t i = 0; i < count; i++) {
        array output;
        if (!session_output(session, i, &output))
            return false;
        sizes[i] = array_bytes(&output);
    }
    return true;
}

// Sets the size of each value, or UNREACHABLE. A failed trial is narrowed by halving it.
static bool survey(engine *state, inner_values *values)
{
    size_t width = SURVEY_COUNT;
    for (size_t first = 0; first < values->count;) {
        size_t count = width < values->count - first ? width : values->count - first;
        session_request request = {.device = state->cpu, .outputs = {values->names + first, count}};
        pum_error error;
        pum_session *session = NULL;
        pum_status status = engine_try_prepare(state, request, &error, &session);
        if (status == PUM_OK) {
            bool ok = (session_knows_shapes(session) || engine_run(state, session)) &&
                      record_sizes(session, count, values->bytes + first);
            pum_session_release(session);
            if (!ok)
                return false;
            first += count;
            width = 2 * count < SURVEY_COUNT ? 2 * count : SURVEY_COUNT;
        } else if (count > 1) {
            width = count / 2;
        } else if (status == PUM_BAD_INPUT) {
            values->bytes[first++] = UNREACHABLE;
        } else {
            return fail("%s", error.message);
        }
    }
    return true;
}

static void drop_unreachable(inner_values *values)
{
    size_t kept = 0;
    for (size_t i = 0; i < values->count; i++) {
        if (values->bytes[i] == UNREACHABLE)
            continue;
        values->names[kept] = values->names[i];
        values->indices[kept] = values->indices[i];
        values->bytes[kept++] = values->bytes[i];
    }
    if (kept < values->count)
        note("leaving out %zu value%s that cannot be computed from these inputs",
             values->count - kept, plural(values->count - kept));
    values->count = kept;
}

bool inner_values_find(engine *state, inner_values *out)
{
    size_t total = pum_model_count_values(state->model, PUM_ALL_VALUES);
    *out = (inner_values){
        .names = allocate(total, sizeof *out->names),
        .indices = allocate(total, sizeof *out->indices),
        .bytes = allocate(total, sizeof *out->bytes),
    };
    for (size_t i = 0; i < total; i++) {
        const char *name = pum_model_get_value(state->model, PUM_ALL_VALUES, i)->name;
        if (inputs_find(&state->inputs, name))
            continue;
        out->names[out->count] = name;
        out->indices[out->count++] = i;
    }
    if (!engine_cpu(state) || !survey(state, out))
        return false;
    drop_unreachable(out);
    return true;
}

void inner_values_release(inner_values *values)
{
    free(values->names);
    free(values->indices);
    free(values->bytes);
}

word_list inner_values_batch(const inner_values *values, size_t first)
{
    size_t end = first + 1;
    for (uint64_t total = values->bytes[first]; end < values->count; end++) {
        total += values->bytes[end];
        if (total > BATCH_BYTES)
            break;
    }
    return (word_list){values->names + first, end - first};
}
