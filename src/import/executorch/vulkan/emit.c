// Makes a payload's calls as if the method itself held them.
#include "import/executorch/vulkan/graph.h"

typedef struct inliner {
    et_call *outer;
    const vk_graph *graph;
    et_value *values;  // None until it is set or first read.
} inliner;

static et_value get_item(inliner *in, int id)
{
    id = in->graph->meanings[id];
    const vk_value *value = &in->graph->values[id];
    if (value->kind == VK_STATE)
        return pum_et_state(in->outer, value->state);
    if (in->values[id].kind == ET_NONE)
        in->values[id] = value->kind == VK_CONSTANT ? pum_et_of_constant(in->outer, value->dtype,
                                                                         value->bound, value->data)
                                                    : value->literal;
    return in->values[id];
}

static et_value get(inliner *in, int id)
{
    const vk_value *value = &in->graph->values[id];
    if (value->kind != VK_LIST)
        return get_item(in, id);
    et_value *items = pum_et_alloc(in->outer, value->list.count, sizeof *items);
    for (int i = 0; items && i < value->list.count; i++)
        items[i] = get_item(in, value->list.items[i]);
    return pum_et_of_list(items, items ? value->list.count : 0);
}

static void set(inliner *in, int id, et_value given)
{
    id = in->graph->meanings[id];
    vk_kind kind = in->graph->values[id].kind;
    const pum_shape *bound = &in->graph->values[id].bound;
    if (given.kind == ET_TENSOR)
        given.bound = given.shape.rank == bound->rank ? bound : NULL;
    et_value operands[] = {given, kind == VK_STATE ? get_item(in, id) : given};
    et_call call = pum_et_with_args(in->outer, operands, 2);
    if (kind == VK_STATE)
        pum_et_assign(&call, 1, pum_et_tensor(&call, 0));
    else if (kind == VK_SYMINT && given.kind == ET_TENSOR)
        in->values[id] = pum_et_of_element(&call, pum_et_tensor(&call, 0));
    else
        in->values[id] = given;
}

static void make_call(inliner *in, const vk_call *call)
{
    et_value *args = pum_et_alloc(in->outer, call->args.count, sizeof *args);
    et_result *results = pum_et_alloc(in->outer, call->results.count + 1, sizeof *results);
    if (!args || !results)
        return;
    for (int i = 0; i < call->args.count; i++)
        args[i] = get(in, call->args.items[i]);
    for (int i = 0; i < call->results.count; i++) {
        const vk_value *value = &in->graph->values[call->results.items[i]];
        results[i] = (et_result){value->dtype, value->bound, .name = call->names[i]};
    }
    pum_et_invoke(in->outer, call->op, call->node, args, call->args.count, results,
                  call->results.count);
    for (int i = 0; i < call->results.count; i++)
        set(in, call->results.items[i], results[i].value);
}

// The payload has 32-bit types where the method has 64-bit ones, and is worked on alike.
static void emit(et_call *outer, const void *parsed)
{
    const vk_graph *graph = parsed;
    inliner in = {outer, graph, pum_et_alloc(outer, graph->value_count, sizeof(et_value))};
    if (!in.values)
        return;
    for (int i = 0; i < graph->inputs.count; i++)
        set(&in, graph->inputs.items[i], pum_et_arg(outer, i));
    for (int i = 0; i < graph->call_count && outer->b->status == PUM_OK; i++)
        make_call(&in, &graph->calls[i]);
    for (int i = 0; i < graph->outputs.count; i++) {
        et_value output = get(&in, graph->outputs.items[i]);
        et_call call = pum_et_with_args(outer, &output, 1);
        if (output.kind == ET_TENSOR)
            pum_et_return(outer, i, pum_et_stored(&call, 0));
        else
            pum_et_return_value(outer, i, output);
    }
}

const et_delegate pum_et_vulkan = {"VulkanBackend", pum_et_open_vulkan, emit};
