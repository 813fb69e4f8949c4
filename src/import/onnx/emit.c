// Emits the main graph for one request: binds the feeds, walks back from the outputs to find the
// nodes that matter, and emits those. Nodes that are blocked wait for a later stage, and so do all
// that depend on them; the graph then gives what they will read.
#include "import/onnx/emit.h"

#include "graph/dtype.h"
#include "import/feeds.h"

typedef struct slot_state {
    const pum_feed *feed;
    bool needed;
    bool pending;  // It waits for a later stage.
    bool kept;     // A later stage reads it.
} slot_state;

typedef struct job {
    onnx_emitter e;
    onnx_scope scope;
    const onnx_model *model;
    const onnx_graph *graph;
    slot_state *states;
    bool staged;
} job;

static slot_state *state_of_value(const job *j, size_t value)
{
    return &j->states[j->model->value_slots[value]];
}

// Feeds -------------------------------------------------------------------------------------------

static bool fits(const pum_feed *feed, const pum_value_info *info)
{
    if (feed->dtype != info->dtype || (info->rank >= 0 && feed->shape.rank != info->rank))
        return false;
    for (int axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] >= 0 && info->shape[axis] != feed->shape.dims[axis])
            return false;
    return true;
}

// Only inputs are held to their declarations. Those of inner values are often stale.
static void bind_feed(job *j, const pum_feed *feed)
{
    pum_builder *b = j->e.b;
    const pum_value_info *info = &j->e.source->values[feed->value];
    int slot = j->model->value_slots[feed->value];
    pum_id id = pum_build_input(b, info->name, pum_dtype_carrier(feed->dtype), feed->shape);
    j->scope.slots[slot] = onnx_tensor_item(id, pum_onnx_type_of(feed->dtype));
    j->states[slot].feed = feed;
    if (b->status == PUM_OK && feed->value < j->model->input_value_count && !fits(feed, info))
        pum_build_reject_feed(b, feed, info);
}

static void check_for_missing_inputs(job *j)
{
    const pum_source *source = j->e.source;
    int missing = 0;
    for (size_t i = 0; i < source->input_count; i++) {
        const slot_state *state = state_of_value(j, source->inputs[i]);
        if (state->needed && !state->feed)
            pum_build_miss_input(j->e.b, &source->values[source->inputs[i]], missing++);
    }
}

// Finding the nodes -------------------------------------------------------------------------------

static bool is_needed(const job *j, const onnx_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        int slot = node->outputs[i];
        if (slot != ONNX_NO_SLOT && j->states[slot].needed && !j->states[slot].feed)
            return true;
    }
    return false;
}

static void need_reads(job *j, const onnx_node *node)
{
    for (int i = 0; i < node->read_count; i++)
        if (node->reads[i] != ONNX_NO_SLOT)
            j->states[node->reads[i]].needed = true;
}

// Marks all that the marked slots depend on, as far back as the feeds.
static void need_ancestors(job *j)
{
    for (int n = j->graph->node_count - 1; n >= 0; n--)
        if (is_needed(j, &j->graph->nodes[n]))
            need_reads(j, &j->graph->nodes[n]);
}

// Gives an account of the inputs that lead to a node whose operands do not fit.
static void explain_failure(job *j, const onnx_node *node)
{
    for (int slot = 0; slot < j->model->main.slot_count; slot++)
        j->states[slot].needed = false;
    need_reads(j, node);
    need_ancestors(j);
    const pum_request *request = j->e.request;
    for (size_t i = 0, shown = 0; i < request->feed_count && shown < PUM_MAX_FEEDS_IN_MESSAGE;
         i++) {
        const pum_feed *feed = &request->feeds[i];
        if (!state_of_value(j, feed->value)->needed)
            continue;
        pum_error_append(j->e.b->error, ". Input '%s' was given as %s",
                         j->e.source->values[feed->value].name,
                         pum_shape_format(&feed->shape).text);
        shown++;
    }
}

// Emitting ----------------------------------------------------------------------------------------

// Whether the device computes it, so that a stage can hand it to the next.
static bool is_transient(const job *j, int slot)
{
    const onnx_item *item = &j->scope.slots[slot];
    return item->kind == ONNX_ITEM_TENSOR &&
           pum_build_value(j->e.b, item->tensor.id).kind == PUM_VALUE_TRANSIENT;
}

static void emit_top_node(job *j, const onnx_node *node)
{
    onnx_emitter *e = &j->e;
    e->top_node = node;
    e->must_compute = true;
    e->blocked = false;
    for (int i = 0; i < node->read_count; i++) {
        int slot = node->reads[i];
        e->blocked |= slot != ONNX_NO_SLOT && j->states[slot].pending;
        e->must_compute &= slot == ONNX_NO_SLOT || !is_transient(j, slot);
    }
    const onnx_item *results = e->blocked ? NULL : pum_onnx_emit_node(&j->scope, node);
    if (e->b->status == PUM_BAD_INPUT)
        explain_failure(j, node);

    j->staged |= e->blocked;
    for (int i = 0; i < node->output_count; i++) {
        int slot = node->outputs[i];
        if (slot == ONNX_NO_SLOT || j->states[slot].feed)
            continue;
        j->states[slot].pending = e->blocked;
        if (results)
            j->scope.slots[slot] = results[i];
    }
}

static void emit_nodes(job *j)
{
    for (int i = 0; i < j->graph->initializer_count; i++) {
        const onnx_tensor *tensor = &j->graph->initializers[i];
        if (j->states[tensor->slot].needed && !j->states[tensor->slot].feed)
            j->scope.slots[tensor->slot] =
                (onnx_item){ONNX_ITEM_TENSOR, pum_onnx_emit_tensor(j->e.b, tensor)};
    }
    for (int n = 0; n < j->graph->node_count && j->e.b->status == PUM_OK; n++)
        if (is_needed(j, &j->graph->nodes[n]))
            emit_top_node(j, &j->graph->nodes[n]);
}

static pum_dtype emit_output(job *j, size_t value)
{
    pum_builder *b = j->e.b;
    const pum_value_info *info = &j->e.source->values[value];
    onnx_item item = j->scope.slots[j->model->value_slots[value]];
    pum_dtype dtype = PUM_FLOAT32;
    if (item.kind != ONNX_ITEM_TENSOR)
        pum_build_fail(b, PUM_BAD_INPUT, "'%s' cannot be an output: it is %s", info->name,
                       item.kind == ONNX_ITEM_SEQUENCE ? "a sequence" : "an empty optional");
    else if (!pum_onnx_dtype_of(item.tensor.type, &dtype))
        pum_build_fail(b, PUM_UNSUPPORTED, "'%s' has the type %s, which Pumice lacks", info->name,
                       pum_onnx_type_name(item.tensor.type));
    b->name = info->node;
    pum_build_output(b, pum_build_cast(b, item.tensor.id, pum_dtype_carrier(dtype)));
    return dtype;
}

static void emit_outputs(job *j, const size_t *values, size_t count)
{
    pum_dtype *dtypes = PUM_NEW(&j->e.b->graph->arena, pum_dtype, count);
    if (!values || !dtypes) {
        pum_build_fail(j->e.b, PUM_NO_MEMORY, "out of host memory");
        return;
    }
    for (size_t i = 0; i < count; i++)
        dtypes[i] = emit_output(j, values[i]);
    j->e.emission->output_dtypes = dtypes;
}

// Stages ------------------------------------------------------------------------------------------

// A sequence cannot be handed on, so the node that makes one is emitted again.
static bool runs_later(const job *j, const onnx_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        int slot = node->outputs[i];
        if (slot != ONNX_NO_SLOT && j->states[slot].kept &&
            (j->states[slot].pending || j->scope.slots[slot].kind == ONNX_ITEM_SEQUENCE))
            return true;
    }
    return false;
}

// The constants that a later stage reads are not handed on either: they fold again.
static void end_stage(job *j)
{
    const pum_request *request = j->e.request;
    for (size_t i = 0; i < request->output_count; i++)
        state_of_value(j, request->outputs[i])->kept = true;
    for (int n = j->graph->node_count - 1; n >= 0; n--) {
        const onnx_node *node = &j->graph->nodes[n];
        for (int i = 0, count = runs_later(j, node) ? node->read_count : 0; i < count; i++)
            if (node->reads[i] != ONNX_NO_SLOT)
                j->states[node->reads[i]].kept = true;
    }

    size_t *values = PUM_NEW(&j->e.b->graph->arena, size_t, j->e.source->value_count), count = 0;
    for (size_t value = 0; values && value < j->e.source->value_count; value++)
        if (state_of_value(j, value)->kept && is_transient(j, j->model->value_slots[value]))
            values[count++] = value;
    emit_outputs(j, values, count);
    j->e.emission->stage_values = values;
}

static void emit_request(job *j)
{
    const pum_request *request = j->e.request;
    for (size_t i = 0; i < request->feed_count; i++)
        bind_feed(j, &request->feeds[i]);
    for (size_t i = 0; i < request->output_count; i++)
        state_of_value(j, request->outputs[i])->needed = true;
    need_ancestors(j);
    if (j->e.b->status == PUM_OK)
        check_for_missing_inputs(j);
    emit_nodes(j);
    if (j->e.b->status != PUM_OK)
        return;
    if (j->staged)
        end_stage(j);
    else
        emit_outputs(j, request->outputs, request->output_count);
}

void pum_onnx_emit(const pum_source *source, const pum_request *request, pum_builder *b)
{
    const onnx_model *model = source->parsed;
    job j = {.e = {source, request, request->emission ? request->emission : &(pum_emission){0}, b},
             .model = model,
             .graph = &model->main.graph};
    j.e.evaluator = (pum_evaluator){b, request, j.e.emission, &j.e.scratch};
    j.scope = (onnx_scope){&j.e, ONNX_SCRATCH(&j.e, onnx_item, model->main.slot_count)};
    j.states = ONNX_SCRATCH(&j.e, slot_state, model->main.slot_count);
    if (j.scope.slots && j.states)
        emit_request(&j);
    pum_arena_release(&j.e.scratch);
}
