// `pumice inspect`. Files often leave the shapes of outputs unsaid, so when every input has a shape
// a session is prepared to find them: on the CPU, unless the plan for a device was asked for.
//
// Shapes that follow from the file's mere suggestions are kept apart from those that are certain.
// Without even a suggestion, a guessed size serves to learn the outputs' ranks and nothing more.
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "compiled.h"
#include "plan.h"

typedef struct port {
    const char *name;
    const char *dtype;
    shape certain;
    shape suggested;  // Of unknown rank if there is none.
} port;

typedef struct port_list {
    port *items;
    size_t count;
} port_list;

typedef struct op_count {
    const char *op;
    size_t count;
} op_count;

typedef struct description {
    port_list inputs, outputs;
    op_count *ops;  // The commonest first.
    size_t op_count;
    pum_session *session;  // NULL if the shapes are not known.
    const char *kernel;    // For --kernel.
} description;

static bool wants_plan(const options *given)
{
    return given->plan || given->kernel >= 0;
}

static port *add_port(port_list *ports, const pum_value_info *value)
{
    ports->items = reallocate(ports->items, ports->count + 1, sizeof *ports->items);
    ports->items[ports->count] = (port){
        .name = value->name,
        .dtype = pum_dtype_name(value->dtype),
        .certain = shape_from(value->rank, value->shape),
        .suggested.rank = -1,
    };
    return &ports->items[ports->count++];
}

static void set_shape(port *item, const shape *size, input_origin origin)
{
    if (origin == FROM_SUGGESTED_SHAPE)
        item->suggested = *size;
    if (origin < FROM_SUGGESTED_SHAPE) {
        item->certain = *size;
    } else if (item->certain.rank != size->rank) {
        item->certain.rank = size->rank;
        for (int axis = 0; axis < size->rank; axis++)
            item->certain.dims[axis] = -1;
    }
}

static input_origin least_certain_origin(const input_list *inputs)
{
    input_origin origin = FROM_FIXED_SHAPE;
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].origin > origin)
            origin = inputs->items[i].origin;
    return origin;
}

// Only a plan that was asked for, or shapes and names that the user gave, can make this fail.
static bool prepare_if_possible(engine *state, description *out)
{
    const options *given = state->given;
    session_request request = engine_request(state);
    if (!wants_plan(given))
        request.device = engine_cpu(state);
    if (!request.device)
        return false;
    if (wants_plan(given) || given->shapes.count) {
        out->session = engine_prepare(state, request);
        return out->session != NULL;
    }
    bool guessing = inputs_first_unbound(&state->inputs) != NULL;
    if (!inputs_guess_shapes(&state->inputs))
        return false;
    pum_error error;
    pum_status status = engine_try_prepare(state, request, &error, &out->session);
    if (status == PUM_BAD_ARGUMENT)
        return fail("%s", error.message);
    if (status != PUM_OK && !guessing)
        warn("the shapes of the outputs are unknown: %s", error.message);
    return true;
}

static void describe_inputs(const engine *state, description *out)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(state->model, PUM_INPUTS, i)); i++) {
        port *item = add_port(&out->inputs, value);
        const input *bound = inputs_find(&state->inputs, value->name);
        if (bound)
            set_shape(item, &bound->content.shape, bound->origin);
    }
}

static const pum_value_info *find_output(const engine *state, size_t index)
{
    const word_list *names = &state->given->outputs;
    if (names->count == 0)
        return pum_model_get_value(state->model, PUM_OUTPUTS, index);
    if (index == names->count)
        return NULL;
    return names_find(&state->inputs.names, names->words[index]);
}

static bool describe_outputs(const engine *state, description *out)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = find_output(state, i)); i++) {
        port *item = add_port(&out->outputs, value);
        if (!out->session || !session_knows_shapes(out->session))
            continue;
        array output;
        if (!session_output(out->session, i, &output))
            return false;
        item->dtype = output.type->name;
        set_shape(item, &output.shape, least_certain_origin(&state->inputs));
    }
    return true;
}

static int compare_op_counts(const void *a, const void *b)
{
    const op_count *left = a, *right = b;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return strcmp(left->op, right->op);
}

// A node with several outputs lists them in a row, and counts once.
static void count_ops(const pum_model *model, description *out)
{
    out->ops = allocate(pum_model_count_values(model, PUM_ALL_VALUES), sizeof *out->ops);
    const pum_value_info *value, *previous = NULL;
    for (size_t i = 0; (value = pum_model_get_value(model, PUM_ALL_VALUES, i)); i++) {
        if (previous && !strcmp(value->node, previous->node) && !strcmp(value->op, previous->op))
            continue;
        previous = value;
        size_t slot = 0;
        while (slot < out->op_count && strcmp(out->ops[slot].op, value->op) != 0)
            slot++;
        if (slot == out->op_count)
            out->ops[out->op_count++].op = value->op;
        out->ops[slot].count++;
    }
    qsort(out->ops, out->op_count, sizeof *out->ops, compare_op_counts);
}

static bool fetch_kernel(const options *given, description *out)
{
    pum_error error;
    return given->kernel < 0 ||
           !pum_session_get_kernel(out->session, (size_t)given->kernel, &error, &out->kernel) ||
           fail("%s\n--plan lists the steps; those of the kind 'dispatch' have a kernel",
                error.message);
}

static void add_port_rows(table *rows, const char *role, const port_list *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        const port *item = &ports->items[i];
        table_add(rows, "%s", role);
        bool suggested = item->suggested.rank >= 0;
        table_add(rows, "%s: %s %s%s%s%s", item->name, item->dtype,
                  item->certain.rank < 0 ? "of unknown shape" : shape_label(&item->certain).text,
                  suggested ? " (suggested " : "",
                  suggested ? shape_label(&item->suggested).text : "", suggested ? ")" : "");
    }
}

static void print_text(const engine *state, const description *model)
{
    table rows = {.alignment = "ll"};
    table_add(&rows, "format");
    table_add(&rows, "%s", pum_model_get_format(state->model));
    compiled_add_rows(&rows, state->model, state->device);
    for (size_t i = 0; i < pum_model_count_methods(state->model); i++) {
        table_add(&rows, "%s", i ? "" : "methods");
        table_add(&rows, "%s", pum_model_get_method_name(state->model, i));
    }
    add_port_rows(&rows, "input", &model->inputs);
    add_port_rows(&rows, "output", &model->outputs);
    for (size_t i = 0; i < model->op_count; i++) {
        table_add(&rows, "%s", i ? "" : "ops");
        table_add(&rows, "%*zu %s", snprintf(NULL, 0, "%zu", model->ops[0].count),
                  model->ops[i].count, model->ops[i].op);
    }
    if (state->given->plan)
        plan_add_rows(&rows, state, pum_session_get_plan(model->session));
    table_finish(&rows);
    if (state->given->plan) {
        putchar('\n');
        plan_print_nodes(model->session);
        putchar('\n');
        plan_print_steps(model->session, NULL);
    }
}

static void print_kernel(const char *source)
{
    while (*source) {
        size_t length = strcspn(source, "\n");
        say("%.*s", (int)length, source);
        source += length + (source[length] == '\n');
    }
}

static void add_ports_json(cJSON *root, const char *key, const port_list *ports)
{
    cJSON *list = cJSON_AddArrayToObject(root, key);
    for (size_t i = 0; i < ports->count; i++) {
        const port *item = &ports->items[i];
        cJSON *object = json_append_value(list, item->name, item->dtype, &item->certain);
        if (item->suggested.rank >= 0)
            json_add_shape(object, "suggested_shape", &item->suggested);
    }
}

static void print_json(const engine *state, const description *model)
{
    cJSON *root = cJSON_CreateObject();
    json_add_text(root, "format", pum_model_get_format(state->model));
    compiled_add_json(root, state->model, state->device);
    cJSON *methods = cJSON_AddArrayToObject(root, "methods");
    for (size_t i = 0; i < pum_model_count_methods(state->model); i++)
        json_add_text(json_append_object(methods), "name",
                      pum_model_get_method_name(state->model, i));
    add_ports_json(root, "inputs", &model->inputs);
    add_ports_json(root, "outputs", &model->outputs);
    cJSON *ops = cJSON_AddArrayToObject(root, "ops");
    for (size_t i = 0; i < model->op_count; i++) {
        cJSON *entry = json_append_object(ops);
        json_add_text(entry, "type", model->ops[i].op);
        json_add_count(entry, "count", model->ops[i].count);
    }
    if (state->given->plan) {
        cJSON *plan = cJSON_AddObjectToObject(root, "plan");
        plan_add_json(plan, state, pum_session_get_plan(model->session));
        plan_add_nodes_json(plan, model->session);
        plan_add_steps_json(plan, model->session, NULL);
    }
    if (model->kernel)
        json_add_text(root, "kernel", model->kernel);
    json_finish(root);
}

static void print_description(const engine *state, const description *model)
{
    if (state->given->json) {
        print_json(state, model);
        return;
    }
    if (state->given->plan || !model->kernel)
        print_text(state, model);
    if (model->kernel)
        print_kernel(model->kernel);
}

static bool inspect(engine *state)
{
    description model = {0};
    bool ok = inputs_assume_shapes(&state->inputs) && prepare_if_possible(state, &model) &&
              describe_outputs(state, &model) && fetch_kernel(state->given, &model);
    if (ok) {
        describe_inputs(state, &model);
        count_ops(state->model, &model);
        print_description(state, &model);
    }
    pum_session_release(model.session);
    free(model.inputs.items);
    free(model.outputs.items);
    free(model.ops);
    return ok;
}

bool command_inspect(const options *given)
{
    return engine_perform(given, wants_plan(given) || given->device, inspect);
}
