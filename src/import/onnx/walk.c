// Emits one node, and the graphs inside it: subgraphs and functions are inlined where they run.
#include "graph/dtype.h"
#include "import/custom.h"
#include "import/onnx/emit.h"

#include <string.h>

#define ATTRIBUTES_A_STEP 8  // Each is found by going through them all.

// Naming every node around a failure could crowd out its cause.
#define MAX_DEPTH_IN_MESSAGE 6

void *pum_onnx_scratch(onnx_emitter *e, int64_t count, size_t size)
{
    return pum_build_alloc(e->b, &e->scratch, count, size);
}

onnx_value pum_onnx_emit_tensor(pum_builder *b, const onnx_tensor *tensor)
{
    return (onnx_value){pum_build_constant(b, tensor->dtype, tensor->shape, tensor->data),
                        tensor->type};
}

// Nodes -------------------------------------------------------------------------------------------

static void call_op(onnx_frame *frame)
{
    onnx_emitter *e = frame->scope->emitter;
    const onnx_node *node = frame->node;
    onnx_value *tensors = ONNX_SCRATCH(e, onnx_value, node->input_count);
    for (int i = 0; tensors && i < node->input_count; i++) {
        if (node->reads[i] != ONNX_NO_SLOT)
            frame->inputs[i] = frame->scope->slots[node->reads[i]];
        bool is_tensor = frame->inputs[i].kind == ONNX_ITEM_TENSOR;
        tensors[i] = is_tensor ? frame->inputs[i].tensor : (onnx_value){PUM_NONE};
    }
    for (int i = 0; i < node->op->min_inputs; i++)
        if (i >= node->input_count || frame->inputs[i].kind == ONNX_ITEM_ABSENT)
            pum_build_fail(e->b, PUM_BAD_MODEL, "its input %d is missing", i);
    if (e->b->status != PUM_OK)
        return;
    node->op->emit(&(onnx_call){e->b, node->type, node->opset, node->op->variant, tensors,
                                node->input_count, node->output_count, frame});
}

// Only ops that pass items on, or make optionals, may leave an output absent.
static void check_outputs(const onnx_frame *frame)
{
    const onnx_node *node = frame->node;
    for (int i = 0; i < node->output_count && !frame->passes_items; i++)
        if (node->outputs[i] != ONNX_NO_SLOT && frame->outputs[i].kind == ONNX_ITEM_ABSENT)
            pum_build_fail(frame->scope->emitter->b, PUM_UNSUPPORTED,
                           "Pumice does not compute its output %d, '%s'", i, node->output_names[i]);
}

const onnx_item *pum_onnx_emit_node(const onnx_scope *scope, const onnx_node *node)
{
    onnx_emitter *e = scope->emitter;
    int steps = 1 + node->attributes.count / ATTRIBUTES_A_STEP;
    onnx_item *items = ONNX_SCRATCH(e, onnx_item, (int64_t)node->input_count + node->output_count);
    if (!items || !pum_build_spend(e->b, PUM_QUOTA_STEPS, steps))
        return NULL;
    onnx_frame frame = {scope, node, items, items + node->input_count};

    // The nodes of a function go by the name of its call.
    const char *outer_name = e->b->name;
    if (!scope->caller)
        e->b->name = node->name;
    call_op(&frame);
    e->b->name = outer_name;
    if (!onnx_is_stopped(e))
        check_outputs(&frame);
    if (e->b->status != PUM_OK && e->depth <= MAX_DEPTH_IN_MESSAGE)
        pum_error_prefix(e->b->error, "node '%s' (%s): ", node->name, node->type);
    return onnx_is_stopped(e) ? NULL : frame.outputs;
}

// Graphs ------------------------------------------------------------------------------------------

static void check_limits(onnx_emitter *e, const onnx_graph *graph, int input_count)
{
    pum_build_spend(e->b, PUM_QUOTA_STEPS, 1);
    pum_build_allows(e->b, PUM_QUOTA_DEPTH, e->depth);
    if (input_count > graph->input_count)
        pum_build_fail(e->b, PUM_BAD_MODEL, "its body takes %d inputs, but is given %d",
                       graph->input_count, input_count);
}

onnx_item *pum_onnx_emit_body(onnx_body body, const onnx_item *inputs, int input_count)
{
    const onnx_graph *graph = body.graph;
    onnx_emitter *e = body.scope->emitter;
    onnx_item *slots = body.scope->slots;
    e->depth++;
    check_limits(e, graph, input_count);
    for (int i = 0; i < graph->initializer_count; i++)
        slots[graph->initializers[i].slot] =
            (onnx_item){ONNX_ITEM_TENSOR, pum_onnx_emit_tensor(e->b, &graph->initializers[i])};
    for (int i = 0; i < input_count && i < graph->input_count; i++)
        slots[graph->inputs[i].slot] = inputs[i];

    for (int n = 0; n < graph->node_count && !onnx_is_stopped(e); n++) {
        const onnx_node *node = &graph->nodes[n];
        const onnx_item *results = pum_onnx_emit_node(body.scope, node);
        for (int i = 0; results && i < node->output_count; i++)
            if (node->outputs[i] != ONNX_NO_SLOT)
                slots[node->outputs[i]] = results[i];
    }
    e->depth--;

    onnx_item *outputs = e->blocked ? NULL : ONNX_SCRATCH(e, onnx_item, graph->output_count);
    for (int i = 0; outputs && i < graph->output_count; i++)
        outputs[i] = slots[graph->outputs[i].slot];
    return outputs;
}

void pum_onnx_pass_items(onnx_call *call, const onnx_item *items, int count)
{
    if (!items)
        return;
    if (count < call->output_count)
        pum_build_fail(call->b, PUM_BAD_MODEL, "it declares %d outputs, but gives only %d",
                       call->output_count, count);
    else
        memcpy(call->frame->outputs, items, (size_t)call->output_count * sizeof *items);
    call->frame->passes_items = true;
}

static void emit_function(onnx_call *call)
{
    const onnx_routine *function = call->frame->node->function;
    onnx_emitter *e = onnx_emitter_of(call);
    onnx_scope scope = {e, ONNX_SCRATCH(e, onnx_item, function->slot_count), call->frame};
    if (!scope.slots)
        return;
    onnx_body body = {&function->graph, &scope};
    pum_onnx_pass_items(call, pum_onnx_emit_body(body, call->frame->inputs, call->input_count),
                        function->graph.output_count);
}

const onnx_op pum_onnx_function_op = {"function", emit_function};

// The application's ops ---------------------------------------------------------------------------

static pum_attribute show_attribute(onnx_call *call, const char *name, const onnx_attribute *from)
{
    int count = from->floats || from->ints ? from->count : 0;
    double *numbers = pum_onnx_alloc(call, count, sizeof *numbers);
    for (int i = 0; numbers && i < count; i++)
        numbers[i] = from->floats ? (double)from->floats[i] : (double)from->ints[i];
    const char *text = from->kind == ONNX_ATTRIBUTE_STRING ? from->strings[0] : NULL;
    return (pum_attribute){name, text, numbers, (size_t)count};
}

static onnx_type type_of_result(const onnx_call *call, pum_id result, onnx_type declared)
{
    pum_dtype given = pum_build_value(call->b, result).dtype, wide;
    bool carries =
        pum_onnx_dtype_of(declared, &wide) && wide != given && pum_dtype_carrier(wide) == given;
    return carries ? declared : pum_onnx_type_of(given);
}

static void emit_custom(onnx_call *call)
{
    const onnx_node *node = call->frame->node;
    pum_custom_node *custom = pum_onnx_alloc(call, 1, sizeof *custom);
    pum_attribute *attributes = pum_onnx_alloc(call, node->attributes.count, sizeof *attributes);
    pum_id *inputs = pum_onnx_alloc(call, call->input_count, sizeof *inputs);
    if (!custom || !attributes || !inputs)
        return;
    *custom = (pum_custom_node){*node->custom, node->name, attributes};
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.items[i].name;
        const onnx_attribute *attribute = pum_onnx_find_attribute(call->frame, name, NULL);
        if (attribute)
            attributes[custom->attribute_count++] = show_attribute(call, name, attribute);
    }
    for (int i = 0; i < call->input_count; i++) {
        if (call->frame->inputs[i].kind == ONNX_ITEM_ABSENT)
            pum_build_table(call->b, PUM_FLOAT32, PUM_SHAPE(0), &inputs[i]);
        else
            inputs[i] = pum_onnx_input(call, i);
    }

    pum_id first = pum_build_custom(call->b, custom, inputs, call->input_count, call->output_count);
    for (int i = 0; i < call->output_count; i++)
        pum_onnx_output(call, i, first + i,
                        type_of_result(call, first + i, node->declared_types[i]));
}

const onnx_op pum_onnx_custom_op = {"custom", emit_custom};
