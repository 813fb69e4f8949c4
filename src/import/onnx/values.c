// Tells the application of the main graph's values: its inputs, the outputs of its nodes, and the
// initialisers that it lists as inputs or outputs. Types and shapes are the declared ones.
#include "import/onnx/load.h"

#include <string.h>

typedef struct describer {
    onnx_loader *loader;
    onnx_model *model;
    pum_value_info *values;
    struct slot_facts {
        pum_value_info *value;
        bool initialized;
    } * slots;
} describer;

static pum_value_info *add_value(describer *d, int slot, const char *name, const char *node,
                                 const char *op)
{
    if (d->slots[slot].value)
        return d->slots[slot].value;
    size_t index = d->loader->source->value_count++;
    d->model->value_slots[index] = slot;
    d->values[index] = (pum_value_info){.name = name, .node = node, .op = op, .rank = -1};
    return d->slots[slot].value = &d->values[index];
}

static void declare(const onnx_port *port, pum_value_info *value)
{
    pum_onnx_dtype_of(port->type, &value->dtype);
    value->rank = port->rank <= PUM_MAX_RANK ? port->rank : -1;
    memcpy(value->shape, port->dims, sizeof value->shape);
    value->dim_names = port->dim_names;
}

// A first axis that alone is free is most likely a batch, which may as well be one.
static void suggest_shape(pum_value_info *value)
{
    for (int axis = 1; axis < value->rank; axis++)
        if (value->shape[axis] < 0)
            return;
    for (int axis = 0; axis < value->rank; axis++)
        value->suggested_shape[axis] = value->shape[axis] < 0 ? 1 : value->shape[axis];
}

static void check_boundary(onnx_loader *loader, const onnx_port *port, const char *role)
{
    pum_dtype dtype;
    if (port->container)
        pum_onnx_load_refuse(loader, "the %s '%s' is %s, but Pumice takes and gives only tensors",
                             role, port->name, port->container);
    else if (port->type && (!pum_onnx_dtype_of(port->type, &dtype) || onnx_is_4_bit(port->type)))
        pum_onnx_load_refuse(loader, "the %s '%s' has the type %s, which Pumice lacks", role,
                             port->name, pum_onnx_type_name(port->type));
    else if (port->rank > PUM_MAX_RANK)
        pum_onnx_load_refuse(loader, "the %s '%s' has %d axes, but Pumice's limit is %d", role,
                             port->name, port->rank, PUM_MAX_RANK);
}

static void describe_inputs(describer *d, const onnx_graph *graph, size_t *inputs)
{
    for (int i = 0; i < graph->initializer_count; i++)
        d->slots[graph->initializers[i].slot].initialized = true;
    for (int i = 0; i < graph->input_count; i++) {
        const onnx_port *port = &graph->inputs[i];
        bool required = !d->slots[port->slot].initialized && !d->slots[port->slot].value;
        pum_value_info *value =
            add_value(d, port->slot, port->name, port->name, required ? "Input" : "Initializer");
        declare(port, value);
        suggest_shape(value);
        if (required) {
            check_boundary(d->loader, port, "input");
            inputs[d->loader->source->input_count++] = (size_t)(value - d->values);
        }
    }
    d->model->input_value_count = d->loader->source->value_count;
}

static void describe_inner_values(describer *d, const onnx_graph *graph)
{
    for (int n = 0; n < graph->node_count; n++) {
        const onnx_node *node = &graph->nodes[n];
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ONNX_NO_SLOT)
                add_value(d, node->outputs[i], node->output_names[i], node->name, node->type);
    }
}

// What is declared of an input stands, since feeds are held to it.
static void declare_inner(const describer *d, const onnx_port *port)
{
    pum_value_info *value = port->slot == ONNX_NO_SLOT ? NULL : d->slots[port->slot].value;
    if (value && (size_t)(value - d->values) >= d->model->input_value_count)
        declare(port, value);
}

static void describe_outputs(describer *d, const onnx_graph *graph, size_t *outputs)
{
    for (int i = 0; i < graph->output_count; i++) {
        const onnx_port *port = &graph->outputs[i];
        pum_value_info *value = add_value(d, port->slot, port->name, port->name, "Initializer");
        check_boundary(d->loader, port, "output");
        declare_inner(d, port);
        outputs[d->loader->source->output_count++] = (size_t)(value - d->values);
    }
}

void pum_onnx_describe(onnx_loader *loader, onnx_model *model)
{
    const onnx_graph *graph = &model->main.graph;
    int slot_count = model->main.slot_count;
    describer d = {loader, model, ONNX_NEW(loader, pum_value_info, slot_count),
                   PUM_NEW(&loader->scratch, struct slot_facts, slot_count)};
    size_t *inputs = ONNX_NEW(loader, size_t, graph->input_count);
    size_t *outputs = ONNX_NEW(loader, size_t, graph->output_count);
    model->value_slots = ONNX_NEW(loader, int, slot_count);
    if (!pum_onnx_load_check(loader, d.slots) || loader->status != PUM_OK)
        return;
    if (graph->output_count == 0)
        pum_onnx_load_fail(loader, PUM_BAD_MODEL, "its graph has no outputs");

    describe_inputs(&d, graph, inputs);
    describe_inner_values(&d, graph);
    for (int i = 0; i < graph->inner_value_count; i++)
        declare_inner(&d, &graph->inner_values[i]);
    describe_outputs(&d, graph, outputs);
    loader->source->values = d.values;
    loader->source->inputs = inputs;
    loader->source->outputs = outputs;
}
