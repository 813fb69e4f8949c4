// `pumice compile`. Its --shape options may give several sets of inputs: a shape for an input that
// has one already begins the next. The files of -i belong to every set.
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "compiled.h"

typedef struct set_list {
    input_list *inputs;
    pum_input_set *sets;  // The same, for the library.
    size_t count;
} set_list;

// The length of the "NAME=" in a word of --shape, or 0.
static size_t name_length(const char *word)
{
    const char *equals = strrchr(word, '=');
    return equals ? (size_t)(equals + 1 - word) : 0;
}

static bool begins_next_set(const engine *state, word_list set, const char *word)
{
    size_t length = name_length(word), unnamed = 0;
    for (size_t i = 0; i < set.count; i++) {
        if (length > 0 && name_length(set.words[i]) == length &&
            !strncmp(set.words[i], word, length))
            return true;
        unnamed += name_length(set.words[i]) == 0;
    }
    size_t bound = set.count + state->given->inputs.count;
    return set.count > 0 && (length == 0 || unnamed > 0) &&
           bound >= pum_model_count_values(state->model, PUM_INPUTS);
}

static bool add_set(const engine *state, word_list shapes, set_list *list)
{
    options given = *state->given;
    given.shapes = shapes;
    input_list *inputs = &list->inputs[list->count];
    pum_input_set *set = &list->sets[list->count++];
    if (!inputs_read(state->model, &given, inputs) || !inputs_assume_shapes(inputs))
        return false;
    inputs_seed_small(inputs);
    pum_named_tensor *tensors = allocate(inputs->count, sizeof *tensors);
    for (size_t i = 0; i < inputs->count; i++)
        tensors[i] =
            (pum_named_tensor){inputs->items[i].value->name, input_tensor(&inputs->items[i])};
    *set = (pum_input_set){.inputs = tensors, .input_count = inputs->count};
    return true;
}

// Gives at least one.
static bool read_sets(const engine *state, set_list *out)
{
    word_list all = state->given->shapes, set = {all.words};
    out->inputs = allocate(all.count + 1, sizeof *out->inputs);
    out->sets = allocate(all.count + 1, sizeof *out->sets);
    for (size_t i = 0; i < all.count; i++, set.count++) {
        if (!begins_next_set(state, set, all.words[i]))
            continue;
        if (!add_set(state, set, out))
            return false;
        set = (word_list){all.words + i};
    }
    return add_set(state, set, out);
}

static void release_sets(set_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        inputs_release(&list->inputs[i]);
        free((void *)list->sets[i].inputs);
    }
    free(list->inputs);
    free(list->sets);
}

// Where the user names no inputs, a compiled file keeps its sets, and a model whose sizes are open
// is saved without any.
static bool leaves_sets_to_library(const engine *state, const set_list *list)
{
    return state->given->shapes.count + state->given->inputs.count == 0 &&
           (pum_model_get_compiled(state->model) || inputs_first_unbound(&list->inputs[0]));
}

static bool write_file(engine *state, const set_list *list)
{
    const options *given = state->given;
    pum_compile_options wanted = {
        .size = sizeof wanted,
        .precision = state->precision,
        .no_fallback = given->no_fallback,
        .outputs = given->outputs.words,
        .output_count = given->outputs.count,
        .sets = list->sets,
        .set_count = leaves_sets_to_library(state, list) ? 0 : list->count,
    };
    pum_error error;
    pum_status status =
        pum_model_compile(state->device, state->model, &wanted, given->output_file, &error);
    bool ok = engine_check(state, status, &error);
    if (status == PUM_BAD_INPUT ||
        (ok && inputs_first_unbound(&list->inputs[0]) && !wanted.set_count))
        inputs_explain(&list->inputs[list->count - 1], given);
    return ok;
}

// Reads the file back, so that what is shown is what a later load will find.
static bool print_file(const engine *state)
{
    options loading = *state->given;
    loading.model = loading.output_file;
    loading.weights = NULL;
    pum_model *model = engine_open_model(&loading);
    if (!model)
        return false;
    table rows = {.alignment = "ll"};
    table_add(&rows, "file");
    table_add(&rows, "%s", state->given->output_file);
    compiled_add_rows(&rows, model, NULL);
    table_finish(&rows);
    pum_model_release(model);
    return true;
}

static bool compile(engine *state)
{
    set_list list = {0};
    bool ok = read_sets(state, &list) && write_file(state, &list) && print_file(state);
    release_sets(&list);
    return ok;
}

bool command_compile(const options *given)
{
    return engine_perform(given, true, compile);
}
