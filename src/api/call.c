// A model in a list. It gets a plan of its own, whose inputs and outputs stay on the device, and
// whose commands join the list's. Kernels use an array in place if it is just what they would have
// made; any other is conveyed to or from the plan's memory.

#include "api/list.h"
#include "api/session.h"

#include <string.h>

// A call, and the graph that it comes to.
typedef struct lifting {
    pum_model_call call;
    pum_arena scratch;
    pum_graph graph;
    pum_request request;
    pum_emission emission;
    pum_array *results;  // Types and shapes, as the model has them.
} lifting;

static pum_status blame(pum_status status, const char *role, const pum_argument *argument,
                        pum_error *error)
{
    if (status != PUM_OK)
        pum_error_prefix(error, "%s \"%s\": ", role, argument->name);
    return status;
}

// The graph ---------------------------------------------------------------------------------------

static pum_status make_feed(lifting *l, const pum_array *array, pum_error *error, pum_feed *feed)
{
    int64_t bytes;
    PUM_TRY(pum_array_bytes(array, error, &bytes));
    feed->dtype = array->dtype;
    feed->shape = pum_shape_of_array(array);
    feed->data = array->data;
    if (!pum_shape_is_valid(&feed->shape))
        return pum_fail(error, PUM_BAD_INPUT,
                        "it has the shape %s, and a tensor has fewer than 2^31 elements",
                        pum_shape_format(&feed->shape).text);
    if (array->image && array->rank == 0)
        return pum_fail(error, PUM_BAD_INPUT, "give the shape in which the model takes the image");
    if (!array->data || pum_dtype_carrier(array->dtype) == array->dtype)
        return PUM_OK;
    void *converted = pum_arena_alloc(&l->scratch, pum_feed_bytes(feed), 1);
    if (!(feed->data = converted))
        return pum_out_of_memory(error);
    (void)pum_dtype_to_carrier(array->dtype, array->data, pum_shape_count(&feed->shape), converted);
    return PUM_OK;
}

static pum_status make_request(lifting *l, const pum_model *model, pum_error *error,
                               pum_request *out)
{
    const pum_model_call *call = &l->call;
    pum_feed *feeds = PUM_NEW(&l->scratch, pum_feed, call->input_count);
    size_t *outputs = PUM_NEW(&l->scratch, size_t, call->output_count);
    l->emission.read = PUM_NEW(&l->scratch, bool, call->input_count);
    l->results = PUM_NEW(&l->scratch, pum_array, call->output_count);
    if (!feeds || !outputs || !l->emission.read || !l->results)
        return pum_out_of_memory(error);
    for (size_t i = 0; i < call->input_count; i++) {
        const pum_argument *input = &call->inputs[i];
        PUM_TRY(pum_find_value(model, input->name, PUM_INPUTS, error, &feeds[i].value));
        PUM_TRY(blame(make_feed(l, &input->array, error, &feeds[i]), "input", input, error));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (feeds[earlier].value == feeds[i].value)
                return pum_fail(error, PUM_BAD_INPUT, "input \"%s\" is given twice", input->name);
    }
    for (size_t i = 0; i < call->output_count; i++)
        PUM_TRY(pum_find_value(model, call->outputs[i].name, PUM_OUTPUTS, error, &outputs[i]));
    *out = (pum_request){feeds, call->input_count, outputs, call->output_count, &l->emission};
    return PUM_OK;
}

static pum_status emit(lifting *l, const pum_model *model, pum_pool *pool, pum_error *error)
{
    l->emission = (pum_emission){l->emission.read};
    pum_builder builder = pum_builder_start(&l->graph, pool, error);
    pum_source_emit(&model->source, &l->request, &builder);
    return builder.status;
}

// `l` is zeroed, and must be released even after a failure. `pool` may be NULL.
static pum_status lift(lifting *l, const pum_model *model, const pum_model_call *given,
                       pum_pool *pool, pum_error *error)
{
    pum_model_call *call = &l->call;
    PUM_REQUIRE(model, error);
    PUM_TRY(pum_read_options(given, "pum_model_call", sizeof *call, error, call));
    if (call->input_count > 0)
        PUM_REQUIRE(call->inputs, error);
    if (call->output_count == 0 || !call->outputs)
        return pum_fail(error, PUM_BAD_ARGUMENT, "the call names no outputs");

    PUM_TRY(make_request(l, model, error, &l->request));
    PUM_TRY(emit(l, model, pool, error));
    if (l->emission.stage_values || l->emission.computed)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "%s depends on data for its shape or its course, so the host must take "
                        "part in a run; use a session",
                        l->emission.computed ? l->emission.computed : "the model");
    for (size_t i = 0; i < call->output_count; i++) {
        const pum_value *value = &l->graph.values[l->graph.outputs[i]];
        const pum_dtype *dtypes = l->emission.output_dtypes;
        l->results[i] = (pum_array){dtypes ? dtypes[i] : value->dtype, value->shape.rank};
        memcpy(l->results[i].shape, value->shape.dims, sizeof value->shape.dims);
    }
    return PUM_OK;
}

static void release_lifting(lifting *l)
{
    pum_graph_release(&l->graph);
    pum_arena_release(&l->scratch);
}

pum_status pum_model_infer_outputs(pum_model *model, const pum_model_call *call, pum_error *error,
                                   pum_array *out)
{
    PUM_REQUIRE(out, error);
    lifting l = {0};
    pum_status status = lift(&l, model, call, NULL, error);
    for (size_t i = 0; status == PUM_OK && i < l.call.output_count; i++)
        out[i] = l.results[i];
    release_lifting(&l);
    return status;
}

// Premises ----------------------------------------------------------------------------------------

pum_status pum_check_premise(const pum_premise *premise, pum_error *error)
{
    if (premise->content) {
        if (memcmp(premise->data, premise->content, premise->bytes) == 0)
            return PUM_OK;
        return pum_fail(error, PUM_BAD_INPUT,
                        "input \"%s\" decides a shape or a branch, and has changed since the model "
                        "was added; make a list for each of its values",
                        premise->name);
    }
    int32_t number;
    if (pum_dtype_carrier(premise->dtype) == premise->dtype)
        memcpy(&number, premise->data, sizeof number);
    else
        (void)pum_dtype_to_carrier(premise->dtype, premise->data, 1, &number);
    return pum_check_limit(premise->name, &premise->limit, number, error);
}

// `limit` is NULL if the plan holds for the input's present content alone.
static pum_status add_premise(pum_entry *entry, const pum_argument *input, const pum_limit *limit,
                              pum_error *error)
{
    const pum_array *array = &input->array;
    int64_t bytes;
    PUM_TRY(pum_array_bytes(array, error, &bytes));
    if (bytes == 0)
        return PUM_OK;
    if (!array->data || pum_list_writes_host(entry->list, array->data, bytes))
        return pum_fail(error, PUM_BAD_INPUT,
                        "input \"%s\" decides a shape, a branch or a position, so it must lie on "
                        "the host, where no command of the list writes it",
                        input->name);
    pum_arena *arena = &entry->arena;
    pum_premise *premise = PUM_APPEND(entry, premises, premise_count);
    const char *name = pum_arena_printf(arena, "%s", input->name);
    const void *kept = limit ? (const void *)pum_arena_printf(arena, "%s", limit->reason)
                             : pum_arena_copy(arena, array->data, (size_t)bytes, 1);
    if (!premise || !name || !kept)
        return pum_out_of_memory(error);
    *premise = (pum_premise){name, array->data, array->dtype, limit ? NULL : kept, (size_t)bytes};
    if (limit) {
        premise->data = (uint8_t *)array->data + limit->element * pum_dtype_size(array->dtype);
        premise->limit = *limit;
        premise->limit.reason = kept;
    }
    return PUM_OK;
}

static pum_status add_premises(pum_entry *entry, const lifting *l, pum_error *error)
{
    for (size_t i = 0; i < l->call.input_count; i++)
        if (l->emission.read[i])
            PUM_TRY(add_premise(entry, &l->call.inputs[i], NULL, error));
    for (size_t i = 0; i < l->emission.limit_count; i++) {
        const pum_limit *limit = &l->emission.limits[i];
        PUM_TRY(add_premise(entry, &l->call.inputs[limit->feed], limit, error));
    }
    return PUM_OK;
}

// The plan ----------------------------------------------------------------------------------------

static pum_status place_output(pum_entry *entry, pum_array array, const pum_array *result,
                               pum_error *error, pum_place *out)
{
    if (array.rank == 0) {
        array.dtype = result->dtype;
        array.rank = result->rank;
        memcpy(array.shape, result->shape, sizeof array.shape);
    }
    PUM_TRY(pum_entry_place(entry, &array, PUM_WRITES, error, out));
    pum_shape given = pum_shape_of_array(&array), made = pum_shape_of_array(result);
    if (!pum_shape_is_valid(&given) || pum_shape_count(&given) != pum_shape_count(&made))
        return pum_fail(error, PUM_BAD_INPUT, "it has the shape %s, and the model gives %s",
                        pum_shape_format(&given).text, pum_shape_format(&made).text);
    return PUM_OK;
}

// The range of `places[index]`, if kernels may take it for a value of type `dtype`. The inputs come
// first; they alone may overlap each other.
static pum_gpu_range offer(const pum_gpu *gpu, const lifting *l, const pum_place *places,
                           size_t index, pum_dtype dtype)
{
    const pum_place *place = &places[index];
    size_t inputs = l->call.input_count;
    bool usable = place->range.buffer && place->array.dtype == dtype &&
                  !pum_is_far(gpu, place->range) &&
                  !(place->range.buffer->barred & PUM_BUFFER_STORAGE);
    for (size_t i = index < inputs ? inputs : 0; i < inputs + l->call.output_count; i++)
        usable &= i == index || !pum_ranges_clash(gpu, places[i].range, place->range);
    return usable ? place->range : (pum_gpu_range){0};
}

// A plan with a kernel that the driver refuses gives way to a simpler one.
static pum_status compile(pum_entry *entry, lifting *l, const pum_plan_options *options,
                          pum_error *error)
{
    const pum_engine *engine = &entry->list->device->engine;
    pum_session *session = entry->session;
    for (;;) {
        pum_program program = {l->graph, session->retreat.target};
        l->graph = (pum_graph){0};
        PUM_TRY(pum_plan_create_for(engine, &program, options, error, &entry->plan));
        pum_error cause;
        pum_status status = pum_plan_finish(entry->plan, true, &cause);
        if (status == PUM_OK)
            return status;
        if (!pum_plan_retreat(entry->plan, &cause, &session->retreat))
            return pum_fail(error, status, "%s", cause.message);
        pum_plan_destroy(entry->plan);
        entry->plan = NULL;
        PUM_TRY(emit(l, session->model, engine->pool, error));
    }
}

static pum_status make_plan(pum_entry *entry, lifting *l, const pum_place *places, pum_error *error)
{
    const pum_graph *graph = &l->graph;
    size_t inputs = l->call.input_count, count = inputs + l->call.output_count;
    pum_gpu_range *offers = PUM_NEW(&l->scratch, pum_gpu_range, count);
    bool *on_device = PUM_NEW(&l->scratch, bool, count);
    if (!offers || !on_device)
        return pum_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        pum_id id = i < inputs ? graph->inputs[i] : graph->outputs[i - inputs];
        offers[i] = offer(entry->list->gpu, l, places, i, graph->values[id].dtype);
        on_device[i] = true;
    }
    pum_plan_options options = {
        .fp16 = entry->session->options.fp16,
        .no_fallback = true,
        .embedded = true,
        .device_inputs = on_device,
        .device_outputs = on_device,
        .device_input_count = (int)inputs,
        .input_places = offers,
        .output_places = offers + inputs,
        .blobs = entry->session->options.blobs,
    };
    PUM_TRY(pum_session_state_for(entry->session, graph, error, &options.state));
    return compile(entry, l, &options, error);
}

// One of the plan's own inputs or outputs, at `range`.
static pum_place place_of(const pum_plan *plan, pum_id id, pum_gpu_range range)
{
    const pum_value *value = &pum_plan_get_program(plan)->graph.values[id];
    pum_place place = {{value->dtype, value->shape.rank}, range};
    memcpy(place.array.shape, value->shape.dims, sizeof place.array.shape);
    place.range.size = pum_value_bytes(value);
    return place;
}

static bool is_in_place(const pum_place *a, const pum_place *b)
{
    return a->range.buffer == b->range.buffer && a->range.offset == b->range.offset;
}

static pum_status convey_input(pum_entry *entry, int index, const pum_place *given,
                               pum_error *error)
{
    pum_id id = pum_plan_get_program(entry->plan)->graph.inputs[index];
    pum_place own = place_of(entry->plan, id, pum_plan_device_input(entry->plan, index));
    return !own.range.buffer || is_in_place(&own, given)
               ? PUM_OK
               : pum_entry_convey(entry, given, &own, error);
}

static pum_status convey_output(pum_entry *entry, int index, const pum_place *given,
                                pum_error *error)
{
    pum_gpu *gpu = entry->list->gpu;
    pum_id id = pum_plan_get_program(entry->plan)->graph.outputs[index];
    pum_place own = place_of(entry->plan, id, pum_plan_device_output(entry->plan, index));
    if (own.range.size == 0)
        return PUM_OK;
    if (!own.range.buffer) {  // It is a constant.
        PUM_TRY(pum_entry_scratch(entry, own.range.size, error, &own.range));
        PUM_TRY(gpu->api->upload(gpu, own.range, pum_plan_output(entry->plan, index, true).data,
                                 error));
    }
    return is_in_place(&own, given) ? PUM_OK : pum_entry_convey(entry, &own, given, error);
}

static pum_status add_model(pum_entry *entry, pum_model *model, lifting *l, pum_error *error)
{
    const pum_model_call *call = &l->call;
    pum_session_options options = {sizeof options, call->precision,
                                   .share_state = call->share_state};
    PUM_TRY(pum_session_create(entry->list->device, model, &options, error, &entry->session));
    PUM_TRY(add_premises(entry, l, error));
    pum_place *inputs = PUM_NEW(&l->scratch, pum_place, call->input_count + call->output_count);
    if (!inputs)
        return pum_out_of_memory(error);
    pum_place *outputs = inputs + call->input_count;
    for (size_t i = 0; i < call->input_count; i++)
        PUM_TRY(blame(pum_entry_place(entry, &call->inputs[i].array, PUM_READS, error, &inputs[i]),
                      "input", &call->inputs[i], error));
    for (size_t i = 0; i < call->output_count; i++)
        PUM_TRY(
            blame(place_output(entry, call->outputs[i].array, &l->results[i], error, &outputs[i]),
                  "output", &call->outputs[i], error));
    PUM_TRY(make_plan(entry, l, inputs, error));

    for (size_t i = 0; i < call->input_count; i++)
        PUM_TRY(blame(convey_input(entry, (int)i, &inputs[i], error), "input", &call->inputs[i],
                      error));
    pum_gpu_command command;
    for (int i = 0; pum_plan_get_command(entry->plan, i, &command); i++)
        PUM_TRY(pum_entry_add(entry, command, error));
    for (size_t i = 0; i < call->output_count; i++)
        PUM_TRY(blame(convey_output(entry, (int)i, &outputs[i], error), "output", &call->outputs[i],
                      error));
    return PUM_OK;
}

pum_status pum_list_add_model(pum_list *list, pum_model *model, const pum_model_call *call,
                              pum_error *error)
{
    pum_entry *entry;
    PUM_TRY(pum_list_begin_entry(list, error, &entry));
    lifting l = {0};
    pum_status status = lift(&l, model, call, list->device->engine.pool, error);
    if (status == PUM_OK)
        status = add_model(entry, model, &l, error);
    release_lifting(&l);
    return pum_list_end_entry(entry, status);
}
