// Constants, and control flow. Nothing of it remains in the graph: a condition picks the branch to
// inline, and a loop is unrolled.
#include "base/numbers.h"
#include "import/onnx/emit.h"
#include "import/onnx/spell.h"

#include <inttypes.h>
#include <string.h>

static void emit_constant(onnx_call *call)
{
    const onnx_attributes *attributes = &call->frame->node->attributes;
    const char *name = attributes->count == 1 ? attributes->items[0].name : "";
    const onnx_attribute *value = pum_onnx_find_attribute(call->frame, name, NULL);
    if (!value || !(value->tensor || value->floats || value->ints)) {
        pum_build_fail(call->b, PUM_BAD_MODEL, "it must have one numeric value");
        return;
    }
    bool single = value->kind == ONNX_ATTRIBUTE_FLOAT || value->kind == ONNX_ATTRIBUTE_INT;
    pum_shape shape = single ? (pum_shape){0} : PUM_SHAPE(value->count);
    onnx_value result = {.type = ONNX_INT64};
    if (value->tensor) {
        result = pum_onnx_emit_tensor(call->b, value->tensor);
    } else if (value->floats) {
        result = (onnx_value){pum_build_constant(call->b, PUM_FLOAT32, shape, value->floats),
                              ONNX_FLOAT};
    } else {
        int32_t *data = pum_build_table(call->b, PUM_INT32, shape, &result.id);
        for (int i = 0; data && i < value->count; i++)
            data[i] = (int32_t)pum_clamp(value->ints[i], INT32_MIN, INT32_MAX);
    }
    pum_onnx_output(call, 0, result.id, result.type);
}

static void emit_if(onnx_call *call)
{
    int64_t condition;
    if (!pum_onnx_read_scalar(call, call->frame->inputs[0], "condition", &condition))
        return;
    onnx_body body = pum_onnx_body(call, condition ? "then_branch" : "else_branch");
    if (body.graph)
        pum_onnx_pass_items(call, pum_onnx_emit_body(body, NULL, 0), body.graph->output_count);
}

// What loops share --------------------------------------------------------------------------------

// The body gives the next states, and then one part of each stacked output.
typedef struct loop {
    onnx_call *call;
    onnx_body body;
    int state_count, stack_count;
    onnx_item *results;  // The states, and in the end the stacks after them.
    onnx_list *stacks;
} loop;

static bool start_loop(onnx_call *call, const onnx_item *states, int state_count, loop *out)
{
    onnx_emitter *e = onnx_emitter_of(call);
    *out = (loop){call, pum_onnx_body(call, "body"), state_count};
    if (!out->body.graph)
        return false;
    int output_count = out->body.graph->output_count;
    if (state_count < 0 || state_count > output_count) {
        pum_build_fail(call->b, PUM_BAD_MODEL, "its body has %d outputs for %d states",
                       output_count, state_count);
        return false;
    }
    out->stack_count = output_count - state_count;
    out->results = ONNX_SCRATCH(e, onnx_item, output_count);
    out->stacks = ONNX_SCRATCH(e, onnx_list, out->stack_count);
    if (out->results && out->stacks)
        memcpy(out->results, states, (size_t)state_count * sizeof *states);
    return out->results && out->stacks;
}

static bool run_trip(loop *l, int64_t trip, const onnx_item *inputs, int input_count)
{
    onnx_emitter *e = onnx_emitter_of(l->call);
    pum_build_allows(e->b, PUM_QUOTA_TRIPS, trip + 1);
    const onnx_item *outputs = pum_onnx_emit_body(l->body, inputs, input_count);
    if (!outputs)
        return false;
    memcpy(l->results, outputs, (size_t)l->state_count * sizeof *outputs);
    for (int i = 0; i < l->stack_count; i++) {
        const onnx_item *part = &outputs[l->state_count + i];
        if (part->kind != ONNX_ITEM_TENSOR)
            pum_build_fail(e->b, PUM_BAD_MODEL, "its scan output %d is no tensor", i);
        pum_onnx_list_append(e, &l->stacks[i], part->tensor);
    }
    return !onnx_is_stopped(e);
}

// Without a single trip, only the body's declaration tells what a part would have been.
static onnx_value stack_of_none(onnx_call *call, const onnx_port *port, int64_t axis)
{
    onnx_value result = {.type = port->type ? port->type : ONNX_FLOAT};
    pum_shape shape = {(int)pum_clamp(port->rank + 1, 1, PUM_MAX_RANK)};
    int empty = pum_onnx_axis(call, axis, shape.rank);
    for (int i = 0; i < shape.rank - 1; i++)
        shape.dims[i + (i >= empty)] = pum_max(port->dims[i], 0);
    pum_build_table(call->b, pum_onnx_working_dtype(call, result.type), shape, &result.id);
    return result;
}

static void finish_stack(loop *l, int index, int64_t axis, bool backwards)
{
    onnx_list parts = l->stacks[index];
    for (int i = 0; backwards && i < parts.count / 2; i++) {
        onnx_value first = parts.tensors[i];
        parts.tensors[i] = parts.tensors[parts.count - 1 - i];
        parts.tensors[parts.count - 1 - i] = first;
    }
    int output = l->state_count + index;
    onnx_value stack = parts.count ? pum_onnx_join(l->call, parts, axis, true)
                                   : stack_of_none(l->call, &l->body.graph->outputs[output], axis);
    l->results[output] = (onnx_item){ONNX_ITEM_TENSOR, stack};
}

// Loop --------------------------------------------------------------------------------------------

// The condition is the first state. If deciding it has meant computing the others on the CPU, the
// next trip starts from those results.
static bool goes_on(loop *l, bool conditional)
{
    int64_t condition = true;
    if (conditional && !pum_onnx_read_scalar(l->call, l->results[0], "condition", &condition))
        return false;
    l->results[0] = onnx_tensor_item(pum_spell_scalar(l->call->b, PUM_BOOL, 1), ONNX_BOOL);
    for (onnx_item *state = l->results; state < l->results + l->state_count; state++)
        if (state->kind == ONNX_ITEM_TENSOR)
            state->tensor.id =
                pum_reuse_evaluation(&onnx_emitter_of(l->call)->evaluator, state->tensor.id);
    return condition != 0;
}

static void emit_loop(onnx_call *call)
{
    onnx_emitter *e = onnx_emitter_of(call);
    int64_t trips = INT64_MAX;
    if (pum_onnx_has_input(call, 0) &&
        !pum_onnx_read_scalar(call, call->frame->inputs[0], "trip count", &trips))
        return;
    int input_count = (int)pum_max(call->input_count, 2);
    onnx_item *inputs = ONNX_SCRATCH(e, onnx_item, input_count);
    if (!inputs)
        return;
    memcpy(inputs, call->frame->inputs, (size_t)call->input_count * sizeof *inputs);
    loop l;
    if (!start_loop(call, inputs + 1, input_count - 1, &l))
        return;

    // The specification has a loop without a condition ignore the body's, but runtimes heed it.
    for (int64_t trip = 0; trip < trips && goes_on(&l, trip > 0 || pum_onnx_has_input(call, 1));
         trip++) {
        inputs[0] = onnx_tensor_item(pum_spell_scalar(e->b, PUM_INT32, (double)trip), ONNX_INT64);
        memcpy(inputs + 1, l.results, (size_t)l.state_count * sizeof *inputs);
        if (!run_trip(&l, trip, inputs, input_count))
            return;
    }
    if (onnx_is_stopped(e))
        return;
    for (int i = 0; i < l.stack_count; i++)
        finish_stack(&l, i, 0, false);
    pum_onnx_pass_items(call, l.results + 1, l.body.graph->output_count - 1);
}

// Scan --------------------------------------------------------------------------------------------

static int64_t item_or_zero(onnx_call *call, const char *name, int index)
{
    onnx_ints list = pum_onnx_ints(call, name);
    return index < list.count ? list.items[index] : 0;
}

static onnx_item part_of(onnx_call *call, onnx_value tensor, int axis, int64_t index)
{
    pum_id part = pum_build_slice(call->b, tensor.id, axis, index, 1, 1);
    return onnx_tensor_item(pum_spell_squeeze(call->b, part, 1U << axis), tensor.type);
}

// The extent along which the scanned input `index` is cut, and that axis.
static int64_t scan_length(onnx_call *call, onnx_item input, int index, int *axis)
{
    pum_shape shape = pum_build_shape(call->b, input.tensor.id);
    *axis = pum_onnx_axis(call, item_or_zero(call, "scan_input_axes", index), shape.rank);
    return shape.dims[*axis];
}

// `operands` are the states and then the scanned inputs. Gives the outputs, or NULL.
static const onnx_item *scan(onnx_call *call, const onnx_item *operands, int count, loop *l)
{
    int64_t scanned = pum_onnx_int(call, "num_scan_inputs", 0);
    onnx_item *inputs = ONNX_SCRATCH(onnx_emitter_of(call), onnx_item, count);
    if (scanned < 1 || scanned > count)
        pum_build_fail(call->b, PUM_BAD_MODEL, "it cannot scan %" PRId64 " of %d inputs", scanned,
                       count);
    if (!inputs || call->b->status != PUM_OK ||
        !start_loop(call, operands, count - (int)scanned, l))
        return NULL;

    const char *directions = call->opset < 9 ? "directions" : "scan_input_directions";
    int axis, states = l->state_count;
    int64_t trips = scan_length(call, operands[states], 0, &axis);
    if (!pum_build_allows(call->b, PUM_QUOTA_TRIPS, trips))
        return NULL;
    for (int64_t trip = 0; trip < trips; trip++) {
        memcpy(inputs, l->results, (size_t)states * sizeof *inputs);
        for (int i = 0; i < scanned; i++) {
            int64_t length = scan_length(call, operands[states + i], i, &axis);
            if (!pum_onnx_require(call, length == trips,
                                  "its scanned inputs have the lengths %" PRId64 " and %" PRId64,
                                  trips, length))
                return NULL;
            inputs[states + i] =
                part_of(call, operands[states + i].tensor, axis,
                        item_or_zero(call, directions, i) ? trips - 1 - trip : trip);
        }
        if (!run_trip(l, trip, inputs, count))
            return NULL;
    }
    for (int i = 0; i < l->stack_count; i++)
        finish_stack(l, i, item_or_zero(call, "scan_output_axes", i),
                     item_or_zero(call, "scan_output_directions", i) != 0);
    return l->results;
}

// In opset 8, the first input gives lengths, and all the others have a batch axis in front.
static void emit_batched_scan(onnx_call *call)
{
    onnx_emitter *e = onnx_emitter_of(call);
    if (pum_onnx_has_input(call, 0))
        pum_build_fail(e->b, PUM_UNSUPPORTED, "Pumice lacks its input sequence_lens");
    int count = call->input_count - 1;
    int64_t batch = pum_onnx_shape(call, 1).dims[0];
    pum_build_allows(e->b, PUM_QUOTA_TRIPS, batch);
    onnx_item *operands = ONNX_SCRATCH(e, onnx_item, count);
    onnx_list *outputs = ONNX_SCRATCH(e, onnx_list, call->output_count);
    if (!operands || !outputs)
        return;
    for (int64_t row = 0; row < batch; row++) {
        for (int i = 0; i < count; i++)
            operands[i] = part_of(call, call->inputs[1 + i], 0, row);
        loop l;
        if (scan(call, operands, count, &l))
            pum_onnx_pass_items(call, l.results, l.body.graph->output_count);
        if (onnx_is_stopped(e))
            return;
        for (int i = 0; i < call->output_count; i++)
            pum_onnx_list_append(e, &outputs[i], call->frame->outputs[i].tensor);
    }
    for (int i = 0; i < call->output_count; i++) {
        onnx_value stack = pum_onnx_join(call, outputs[i], 0, true);
        pum_onnx_output(call, i, stack.id, stack.type);
    }
}

static void emit_scan(onnx_call *call)
{
    loop l;
    for (int i = call->opset < 9; i < call->input_count; i++)
        pum_onnx_stored_input(call, i);  // Each must be a tensor.
    if (call->opset < 9)
        emit_batched_scan(call);
    else if (scan(call, call->frame->inputs, call->input_count, &l))
        pum_onnx_pass_items(call, l.results, l.body.graph->output_count);
}

const onnx_op pum_onnx_control_ops[] = {
    {"Constant", emit_constant,
     .attributes = "value sparse_value value_float value_floats value_int value_ints"},
    {"If", emit_if, 1, .attributes = "then_branch else_branch"},
    {"Loop", emit_loop, .attributes = "body"},
    {"Scan", emit_scan,
     .attributes = "body num_scan_inputs directions scan_input_axes scan_input_directions "
                   "scan_output_axes scan_output_directions"},
    {0},
};
