// Emits the graph for one request: binds the feeds, walks back from the outputs to find the layers
// that matter, and emits those in the order of the file. A failure gains the layer's name and, if
// a shape is at fault, an account of the feeds that lead to that layer.
#include "import/feeds.h"
#include "import/ncnn/layer.h"

typedef struct blob_state {
    pum_id value;
    const pum_feed *feed;
    bool needed;
    bool int8;
} blob_state;

typedef struct emitter {
    const pum_source *source;
    const ncnn_model *model;
    pum_builder *b;
    pum_arena scratch;
    blob_state *blobs;
} emitter;

// Finding the layers ------------------------------------------------------------------------------

static bool is_cache(const ncnn_layer *layer, int input)
{
    return layer->type->traits & NCNN_CACHES && param_flag(layer, 7) && input > 0 &&
           input >= layer->input_count - 2;
}

static bool is_needed(const emitter *e, const ncnn_layer *layer)
{
    for (int i = 0; i < layer->output_count; i++) {
        const blob_state *output = &e->blobs[layer->outputs[i]];
        if (output->needed && !output->feed)
            return true;
    }
    return false;
}

static void need_inputs(emitter *e, const ncnn_layer *layer)
{
    for (int i = 0; i < layer->input_count; i++) {
        blob_state *input = &e->blobs[layer->inputs[i]];
        bool unfed = !input->feed && pum_ncnn_is_input(&e->model->blobs[layer->inputs[i]]);
        input->needed |= !(unfed && is_cache(layer, i));
    }
}

// Marks all that the marked blobs depend on, as far back as the feeds.
static void need_ancestors(emitter *e)
{
    for (int i = e->model->layer_count - 1; i >= 0; i--)
        if (is_needed(e, &e->model->layers[i]))
            need_inputs(e, &e->model->layers[i]);
}

static void check_for_missing_inputs(emitter *e)
{
    int missing = 0;
    for (size_t i = 0; i < e->source->input_count; i++) {
        size_t index = e->source->inputs[i];
        if (e->blobs[index].needed && !e->blobs[index].feed)
            pum_build_miss_input(e->b, &e->source->values[index], missing++);
    }
}

static void explain_failure(emitter *e, const ncnn_layer *layer)
{
    pum_error *error = e->b->error;
    pum_error_prefix(error, "layer '%s' (%s): ", layer->name, layer->type_name);
    if (e->b->status != PUM_BAD_INPUT)
        return;
    for (int i = 0; i < e->model->blob_count; i++)
        e->blobs[i].needed = false;
    need_inputs(e, layer);
    need_ancestors(e);
    for (int i = 0, shown = 0; i < e->model->blob_count && shown < PUM_MAX_FEEDS_IN_MESSAGE; i++) {
        if (!e->blobs[i].needed || !e->blobs[i].feed)
            continue;
        const pum_value_info *info = &e->source->values[i];
        pum_error_append(error, ". Input '%s' was given as %s", info->name,
                         pum_shape_format(&e->blobs[i].feed->shape).text);
        if (info->rank > 0)
            pum_append_expectation(error, info);
        shown++;
    }
}

// Emitting ----------------------------------------------------------------------------------------

static bool has_leading_one(const pum_shape *shape, int rank_after)
{
    return rank_after > 0 && shape->rank == rank_after + 1 && shape->dims[0] == 1;
}

// `default_rank` stands in for the rank of an input where the file does not tell it.
static void bind_feed(emitter *e, const pum_feed *feed, int default_rank)
{
    const pum_value_info *info = &e->source->values[feed->value];
    e->b->name = info->node;
    pum_id value = pum_build_input(e->b, info->name, feed->dtype, feed->shape);
    if (has_leading_one(&feed->shape, info->rank > 0 ? info->rank : default_rank))
        value = squeeze(e->b, value, 1);
    e->blobs[feed->value] = (blob_state){.value = value, .feed = feed};

    int rank = pum_build_shape(e->b, value).rank;
    if (e->b->status != PUM_OK ||
        (feed->dtype == info->dtype && rank >= 1 && rank <= NCNN_MAX_RANK))
        return;
    pum_build_reject_feed(e->b, feed, info);
    if (info->rank < 0)
        pum_error_append(e->b->error, " with one to four axes");
}

static pum_id operand(emitter *e, const ncnn_layer *layer, int input)
{
    pum_id value = e->blobs[layer->inputs[input]].value;
    if (is_cache(layer, input) && (value == PUM_NONE || count_of(e->b, value) == 0))
        return PUM_NONE;
    pum_shape shape = pum_build_shape(e->b, value);
    if (shape.rank < 1 || shape.rank > NCNN_MAX_RANK || pum_shape_count(&shape) == 0)
        pum_build_fail(e->b, PUM_BAD_INPUT, "it cannot read the blob '%s' of shape %s",
                       e->model->blobs[layer->inputs[input]].name, pum_shape_format(&shape).text);
    return value;
}

static void emit_layer(emitter *e, const ncnn_layer *layer)
{
    pum_builder *b = e->b;
    pum_id *inputs = PUM_NEW(&e->scratch, pum_id, layer->input_count + layer->output_count);
    if (!pum_build_check_memory(b, inputs))
        return;
    ncnn_call call = {b, layer, inputs, inputs + layer->input_count};
    for (int i = 0; i < layer->input_count; i++)
        inputs[i] = operand(e, layer, i);
    for (int i = 0; i < layer->output_count; i++)
        call.outputs[i] = PUM_NONE;
    if (b->status != PUM_OK)
        return;
    if (layer->input_count > 0) {
        call.x = inputs[0];
        call.shape = pum_build_shape(b, call.x);
        call.int8_input = e->blobs[layer->inputs[0]].int8;
        call.int8_output = call.int8_input && layer->type->traits & NCNN_MOVES;
    }

    b->name = layer->name;
    call.outputs[0] = layer->type->emit(&call);
    for (int i = 0; i < layer->output_count; i++) {
        blob_state *output = &e->blobs[layer->outputs[i]];
        if (output->feed)
            continue;
        if (output->needed && call.outputs[i] == PUM_NONE)
            pum_build_fail(b, PUM_BAD_MODEL, "it declares %d outputs, but gives only %d",
                           layer->output_count, i);
        output->value = call.outputs[i];
        output->int8 = call.int8_output;
    }
}

static void emit_layers(emitter *e, const pum_request *request, int default_rank)
{
    pum_builder *b = e->b;
    for (int i = 0; i < e->model->blob_count; i++)
        e->blobs[i].value = PUM_NONE;
    for (size_t i = 0; i < request->feed_count; i++)
        bind_feed(e, &request->feeds[i], default_rank);
    for (size_t i = 0; i < request->output_count; i++)
        e->blobs[request->outputs[i]].needed = true;
    need_ancestors(e);
    if (b->status == PUM_OK)
        check_for_missing_inputs(e);

    for (int i = 0; i < e->model->layer_count && b->status == PUM_OK; i++) {
        const ncnn_layer *layer = &e->model->layers[i];
        if (is_needed(e, layer))
            emit_layer(e, layer);
        if (b->status != PUM_OK)
            explain_failure(e, layer);
    }
    for (size_t i = 0; i < request->output_count && b->status == PUM_OK; i++)
        pum_build_output(b, e->blobs[request->outputs[i]].value);
}

static void emit_graph(const pum_source *source, const pum_request *request, int default_rank,
                       pum_builder *b)
{
    emitter e = {.source = source, .model = source->parsed, .b = b};
    e.blobs = PUM_NEW(&e.scratch, blob_state, e.model->blob_count);
    if (pum_build_check_memory(b, e.blobs))
        emit_layers(&e, request, default_rank);
    pum_arena_release(&e.scratch);
}

// A 1xCxHxW feed may be an image with a batch axis, or a volume of one channel. Where the file does
// not tell, it is a volume unless the layers refuse that.
static int choose_default_rank(const pum_source *source, const pum_request *request,
                               const pum_builder *b)
{
    bool ambiguous = false;
    for (size_t i = 0; i < request->feed_count; i++) {
        const pum_feed *feed = &request->feeds[i];
        ambiguous |= source->values[feed->value].rank < 0 && has_leading_one(&feed->shape, 3);
    }
    if (!ambiguous)
        return 4;
    pum_graph graph = {.quotas = b->graph->quotas};
    pum_builder trial = pum_builder_start(&graph, b->pool, NULL);
    emit_graph(source, request, 4, &trial);
    pum_graph_release(&graph);
    return trial.status == PUM_BAD_INPUT ? 3 : 4;
}

void pum_ncnn_emit(const pum_source *source, const pum_request *request, pum_builder *b)
{
    emit_graph(source, request, choose_default_rank(source, request, b), b);
}
