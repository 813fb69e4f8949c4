// Adding to a graph. Everything is checked on the way in, and a node that is refused leaves the
// graph as it was.
#include "graph/graph.h"

#include "base/numbers.h"
#include "graph/infer.h"

#include <string.h>

// A list grows fast until it is long: its earlier copies stay in memory, whereas room that is never
// written takes none.
#define FAST_GROWTH 8
#define LONG_LIST (1 << 18)

void pum_graph_release(pum_graph *graph)
{
    pum_arena_release(&graph->arena);
    pum_arena_release(&graph->lists);
    *graph = (pum_graph){0};
}

// `items`, or a copy with room for `wanted`. NULL if memory has run out.
static void *enlarge(pum_arena *arena, void *items, int count, size_t size, int64_t wanted,
                     int *capacity)
{
    if (items && wanted <= *capacity)
        return items;
    void *larger = wanted <= INT32_MAX ? pum_arena_alloc(arena, (uint64_t)wanted, size) : NULL;
    if (larger)
        *capacity = (int)wanted;
    return larger && items ? memcpy(larger, items, (size_t)count * size) : larger;
}

pum_status pum_graph_reserve(pum_graph *graph, int64_t values, int64_t nodes, pum_error *error)
{
    pum_value *value_list = enlarge(&graph->lists, graph->values, graph->value_count,
                                    sizeof(pum_value), values, &graph->value_capacity);
    if (!value_list)
        return pum_out_of_memory(error);
    graph->values = value_list;
    pum_node *node_list = enlarge(&graph->lists, graph->nodes, graph->node_count, sizeof(pum_node),
                                  nodes, &graph->node_capacity);
    if (!node_list)
        return pum_out_of_memory(error);
    graph->nodes = node_list;
    return PUM_OK;
}

static int64_t grown(int count)
{
    return pum_max(count, 1) * (count < LONG_LIST ? FAST_GROWTH : 2);
}

static pum_status append_value(pum_graph *graph, pum_value value, pum_error *error)
{
    pum_status status =
        pum_quota_check(&graph->quotas, PUM_QUOTA_TENSOR, pum_value_bytes(&value), error);
    if (status != PUM_OK) {
        pum_error_prefix(error, "at shape %s, ", pum_shape_format(&value.shape).text);
        return status;
    }
    if (graph->value_count == graph->value_capacity)
        PUM_TRY(pum_graph_reserve(graph, grown(graph->value_count), 0, error));
    for (int axis = value.shape.rank; axis < PUM_MAX_RANK; axis++)
        value.shape.dims[axis] = 0;
    graph->values[graph->value_count++] = value;
    return PUM_OK;
}

static pum_status append_id(pum_arena *arena, pum_id **list, int *count, pum_id id,
                            pum_error *error)
{
    pum_id *ids = pum_arena_grow(arena, *list, (size_t)*count, sizeof *ids);
    if (!ids)
        return pum_out_of_memory(error);
    ids[(*count)++] = id;
    *list = ids;
    return PUM_OK;
}

pum_status pum_graph_add_value(pum_graph *graph, const pum_value *value, pum_error *error,
                               pum_id *out)
{
    pum_value copy = *value;
    copy.producer = PUM_NONE;
    copy.updates = 0;
    PUM_TRY(pum_check_tensor(copy.dtype, &copy.shape, error));
    if (copy.kind == PUM_VALUE_TRANSIENT)
        return pum_fail(error, PUM_BAD_ARGUMENT, "only a node can add a transient value");
    if (copy.kind == PUM_VALUE_CONSTANT && !copy.data && pum_shape_count(&copy.shape) > 0)
        return pum_fail(error, PUM_BAD_ARGUMENT, "a constant has no data");

    pum_id id = graph->value_count;
    PUM_TRY(append_value(graph, copy, error));
    if (copy.kind == PUM_VALUE_EXTERNAL)
        PUM_TRY(append_id(&graph->arena, &graph->inputs, &graph->input_count, id, error));
    *out = id;
    return PUM_OK;
}

static pum_status append_outputs(pum_graph *graph, pum_node *node, const pum_tensor *outputs,
                                 int count, pum_error *error)
{
    node->output_count = count;
    for (int i = 0; i < count; i++) {
        pum_value value = {.dtype = outputs[i].dtype,
                           .shape = pum_shape_of_tensor(&outputs[i]),
                           .producer = graph->node_count};
        PUM_TRY(append_value(graph, value, error));
    }
    return PUM_OK;
}

// Adds the outputs that a host op declares, and gives the node its own list of them.
static pum_status append_host_outputs(pum_graph *graph, pum_node *node, pum_error *error)
{
    pum_host_attrs *host = &node->attrs.host;
    host->outputs = pum_arena_copy(&graph->arena, host->outputs, (size_t)host->output_count,
                                   sizeof(pum_tensor));
    return host->outputs ? append_outputs(graph, node, host->outputs, host->output_count, error)
                         : pum_out_of_memory(error);
}

pum_status pum_graph_add_node(pum_graph *graph, const pum_node *node, pum_error *error, pum_id *out)
{
    pum_value result;
    PUM_TRY(pum_graph_infer(graph, node, error, &result));
    result.producer = graph->node_count;
    if (node->op == PUM_OP_UPDATE) {
        result.origin = pum_graph_state_of(graph, node->inputs[0]);
        result.updates = pum_node_input(graph, node, 0)->updates + 1;
    }

    pum_node copy = *node;
    copy.name = node->name ? node->name : "";
    copy.output = graph->value_count;
    copy.output_count = 1;
    copy.inputs =
        pum_arena_copy(&graph->arena, node->inputs, (size_t)node->input_count, sizeof(pum_id));
    if (!copy.inputs)
        return pum_out_of_memory(error);
    if (graph->node_count == graph->node_capacity)
        PUM_TRY(pum_graph_reserve(graph, 0, grown(graph->node_count), error));

    const pum_shader_attrs *shader = &copy.attrs.shader;
    if (copy.op == PUM_OP_SHADER)
        PUM_TRY(append_outputs(graph, &copy, shader->outputs, shader->output_count, error));
    else
        PUM_TRY(copy.op == PUM_OP_HOST ? append_host_outputs(graph, &copy, error)
                                       : append_value(graph, result, error));
    graph->nodes[graph->node_count++] = copy;
    *out = copy.output;
    return PUM_OK;
}

pum_status pum_graph_add_output(pum_graph *graph, pum_id value, pum_error *error)
{
    if (value < 0 || value >= graph->value_count)
        return pum_fail(error, PUM_BAD_ARGUMENT, "the graph has no value %d", (int)value);
    return append_id(&graph->arena, &graph->outputs, &graph->output_count, value, error);
}

pum_id pum_graph_state_of(const pum_graph *graph, pum_id value)
{
    if (graph->values[value].updates > 0)
        return graph->values[value].origin;
    return graph->values[value].kind == PUM_VALUE_STATE ? value : PUM_NONE;
}
