// From the messages of onnx.proto to the structs of model.h. Fields that do not bear on the results
// are skipped, and nothing is checked here that takes more than one message to check.
#include "base/numbers.h"
#include "import/onnx/load.h"

#include <string.h>

// The numbers of the fields.
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14, MODEL_FUNCTION = 25 };
enum { METADATA_KEY = 1, METADATA_VALUE };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum {
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_INNER_VALUE = 13,
    GRAPH_SPARSE_INITIALIZER = 15,
};
enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,
};
enum {
    NODE_INPUT = 1,
    NODE_OUTPUT,
    NODE_NAME,
    NODE_TYPE,
    NODE_ATTRIBUTE,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD
};
// The field of an attribute's value has the number of its kind plus one.
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_KIND = 20, ATTRIBUTE_REFERENCE, ATTRIBUTE_SPARSE };
enum { VALUE_NAME = 1, VALUE_TYPE };
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_MAP, TYPE_SPARSE = 8, TYPE_OPTIONAL };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, DIM_NAME };

static void parse_graph(onnx_loader *loader, pum_proto message, onnx_graph *graph);

static bool next_field(const onnx_loader *loader, pum_proto *message, pum_proto_field *out)
{
    return loader->status == PUM_OK && pum_proto_next(message, out);
}

static const char *text_of(onnx_loader *loader, pum_proto message, int number)
{
    return pum_onnx_load_text(loader, pum_proto_find(message, (uint64_t)number));
}

static void add_text(onnx_loader *loader, pum_proto_field field, const char ***list, int *count)
{
    const char **text = ONNX_APPEND(loader, *list, *count);
    if (text)
        *text = pum_onnx_load_text(loader, field);
}

static const char *domain_of(onnx_loader *loader, pum_proto message, int number)
{
    const char *domain = text_of(loader, message, number);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

// Leaves out an empty part, and the separator with it.
static const char *join(onnx_loader *loader, const char *first, char separator, const char *second)
{
    if (!*first || !*second)
        return *first ? first : second;
    char *text = pum_arena_printf(&loader->source->arena, "%s%c%s", first, separator, second);
    return pum_onnx_load_check(loader, text) ? text : "";
}

// Attributes --------------------------------------------------------------------------------------

// A single number that is zero may have been left out.
static void parse_numbers(onnx_loader *loader, pum_proto message, bool single, bool floating,
                          onnx_attribute *attribute)
{
    pum_proto_list list = {message, attribute->kind + 1,
                           floating ? PUM_WIRE_FIXED32 : PUM_WIRE_VARINT};
    attribute->count = single ? 1 : (int)pum_proto_count_items(list);
    size_t size = floating ? sizeof(float) : sizeof(int64_t);
    size_t bytes = (size_t)attribute->count * size;
    void *items = ONNX_NEW(loader, char, bytes);
    uint64_t bits;
    for (int i = 0; items && i < attribute->count && pum_proto_next_item(&list, &bits); i++)
        memcpy((char *)items + (size_t)i * size, &bits, size);
    if (floating)
        attribute->floats = items;
    else
        attribute->ints = items;
}

// The oldest files do not state the kind, so the value has to tell.
static onnx_attribute_kind kind_of(pum_proto message)
{
    uint64_t kind = pum_proto_find(message, ATTRIBUTE_KIND).bits;
    for (pum_proto_field field; !kind && pum_proto_next(&message, &field);)
        if (field.number <= ONNX_ATTRIBUTE_STRINGS + 1)
            kind = field.number - 1;
    return (onnx_attribute_kind)kind;
}

static void parse_value(onnx_loader *loader, pum_proto message, onnx_attribute *attribute)
{
    pum_proto_field sparse = pum_proto_find(message, ATTRIBUTE_SPARSE);
    onnx_attribute_kind kind = sparse.number ? ONNX_ATTRIBUTE_TENSOR : kind_of(message);
    pum_proto_field value = pum_proto_find(message, (uint64_t)kind + 1);
    attribute->kind = kind;
    switch (kind) {
    case ONNX_ATTRIBUTE_FLOAT:
    case ONNX_ATTRIBUTE_INT:
        parse_numbers(loader, message, true, kind == ONNX_ATTRIBUTE_FLOAT, attribute);
        break;
    case ONNX_ATTRIBUTE_FLOATS:
    case ONNX_ATTRIBUTE_INTS:
        parse_numbers(loader, message, false, kind == ONNX_ATTRIBUTE_FLOATS, attribute);
        break;
    case ONNX_ATTRIBUTE_STRING:
        add_text(loader, value, &attribute->strings, &attribute->count);
        break;
    case ONNX_ATTRIBUTE_STRINGS:
        for (pum_proto_field field; next_field(loader, &message, &field);)
            if (field.number == value.number)
                add_text(loader, field, &attribute->strings, &attribute->count);
        break;
    case ONNX_ATTRIBUTE_TENSOR:
        attribute->tensor = ONNX_NEW(loader, onnx_tensor, 1);
        if (attribute->tensor && sparse.number)
            pum_onnx_parse_sparse_tensor(loader, sparse.content, attribute->tensor);
        else if (attribute->tensor)
            pum_onnx_parse_tensor(loader, value.content, attribute->tensor);
        break;
    case ONNX_ATTRIBUTE_GRAPH:
        attribute->graph = ONNX_NEW(loader, onnx_graph, 1);
        if (attribute->graph)
            parse_graph(loader, value.content, attribute->graph);
        break;
    }
}

static void add_attribute(onnx_loader *loader, pum_proto message, onnx_attributes *attributes)
{
    onnx_attribute *attribute = ONNX_APPEND(loader, attributes->items, attributes->count);
    if (!attribute)
        return;
    attribute->name = text_of(loader, message, ATTRIBUTE_NAME);
    const char *reference = text_of(loader, message, ATTRIBUTE_REFERENCE);
    if (*reference)
        attribute->reference = reference;
    else
        parse_value(loader, message, attribute);
}

// Graphs ------------------------------------------------------------------------------------------

// Nodes are counted first, so that too many are refused before they take any memory.
static void reserve_nodes(onnx_loader *loader, pum_proto message, uint64_t number,
                          onnx_graph *graph)
{
    int count = 0;
    for (pum_proto_field field; pum_proto_next(&message, &field);)
        count += field.number == number;
    if (pum_onnx_load_spend(loader, PUM_QUOTA_NODES, count))
        graph->nodes = ONNX_NEW(loader, onnx_node, count);
}

static void add_node(onnx_loader *loader, pum_proto message, onnx_graph *graph)
{
    onnx_node *node = &graph->nodes[graph->node_count++];
    node->name = text_of(loader, message, NODE_NAME);
    node->domain = domain_of(loader, message, NODE_DOMAIN);
    node->type = join(loader, node->domain, '.', text_of(loader, message, NODE_TYPE));
    node->overload = join(loader, node->type, ':', text_of(loader, message, NODE_OVERLOAD));
    for (pum_proto_field field; next_field(loader, &message, &field);) {
        if (field.number == NODE_INPUT)
            add_text(loader, field, &node->input_names, &node->input_count);
        else if (field.number == NODE_OUTPUT)
            add_text(loader, field, &node->output_names, &node->output_count);
        else if (field.number == NODE_ATTRIBUTE)
            add_attribute(loader, field.content, &node->attributes);
    }
    for (int i = 0; i < node->output_count && !*node->name; i++)
        node->name = node->output_names[i];
}

static void parse_dim(onnx_loader *loader, pum_proto dim, onnx_port *port)
{
    pum_proto_field value = pum_proto_find(dim, DIM_VALUE), name = pum_proto_find(dim, DIM_NAME);
    port->dims[port->rank] = value.number ? pum_max((int64_t)value.bits, -1) : -1;
    if (value.number || name.content.rest.size == 0)
        return;
    if (!port->dim_names)
        port->dim_names = ONNX_NEW(loader, const char *, PUM_MAX_RANK);
    if (port->dim_names)
        port->dim_names[port->rank] = pum_onnx_load_text(loader, name);
}

static void parse_dims(onnx_loader *loader, pum_proto shape, onnx_port *port)
{
    port->rank = 0;
    for (pum_proto_field dim; pum_proto_next(&shape, &dim);) {
        if (dim.number != SHAPE_DIM)
            continue;
        if (port->rank < PUM_MAX_RANK)
            parse_dim(loader, dim.content, port);
        port->rank++;
    }
}

static void parse_type(onnx_loader *loader, pum_proto type, onnx_port *port)
{
    static const char *const containers[] = {[TYPE_SEQUENCE] = "a sequence",
                                             [TYPE_MAP] = "a map",
                                             [TYPE_SPARSE] = "a sparse tensor",
                                             [TYPE_OPTIONAL] = "an optional"};
    pum_proto tensor = pum_proto_find(type, TYPE_TENSOR).content;
    port->type = (onnx_type)pum_proto_find(tensor, TENSOR_TYPE_ELEMENT).bits;
    pum_proto_field shape = pum_proto_find(tensor, TENSOR_TYPE_SHAPE);
    if (shape.number)
        parse_dims(loader, shape.content, port);
    for (pum_proto_field field; !port->container && pum_proto_next(&type, &field);)
        port->container = field.number < PUM_COUNT_OF(containers) ? containers[field.number] : NULL;
}

static onnx_port *add_port(onnx_loader *loader, pum_proto_field name, onnx_port **ports, int *count)
{
    onnx_port *port = ONNX_APPEND(loader, *ports, *count);
    if (port)
        *port = (onnx_port){.name = pum_onnx_load_text(loader, name), .rank = -1};
    return port;
}

static void add_typed_port(onnx_loader *loader, pum_proto message, onnx_port **ports, int *count)
{
    onnx_port *port = add_port(loader, pum_proto_find(message, VALUE_NAME), ports, count);
    if (port)
        parse_type(loader, pum_proto_find(message, VALUE_TYPE).content, port);
}

static void add_initializer(onnx_loader *loader, pum_proto_field field, onnx_graph *graph)
{
    onnx_tensor *tensor = ONNX_APPEND(loader, graph->initializers, graph->initializer_count);
    if (tensor && field.number == GRAPH_INITIALIZER)
        pum_onnx_parse_tensor(loader, field.content, tensor);
    else if (tensor)
        pum_onnx_parse_sparse_tensor(loader, field.content, tensor);
}

static void parse_graph(onnx_loader *loader, pum_proto message, onnx_graph *graph)
{
    pum_onnx_load_spend(loader, PUM_QUOTA_DEPTH, 1);
    reserve_nodes(loader, message, GRAPH_NODE, graph);
    for (pum_proto_field field; next_field(loader, &message, &field);) {
        if (field.number == GRAPH_NODE)
            add_node(loader, field.content, graph);
        else if (field.number == GRAPH_INITIALIZER || field.number == GRAPH_SPARSE_INITIALIZER)
            add_initializer(loader, field, graph);
        else if (field.number == GRAPH_INPUT)
            add_typed_port(loader, field.content, &graph->inputs, &graph->input_count);
        else if (field.number == GRAPH_OUTPUT)
            add_typed_port(loader, field.content, &graph->outputs, &graph->output_count);
        else if (field.number == GRAPH_INNER_VALUE)
            add_typed_port(loader, field.content, &graph->inner_values, &graph->inner_value_count);
    }
    pum_onnx_load_spend(loader, PUM_QUOTA_DEPTH, -1);
}

// Models ------------------------------------------------------------------------------------------

static void add_opset(onnx_loader *loader, pum_proto message, onnx_routine *routine)
{
    onnx_opset *opset = ONNX_APPEND(loader, routine->opsets, routine->opset_count);
    int64_t version = (int64_t)pum_proto_find(message, OPSET_VERSION).bits;
    if (opset)
        *opset = (onnx_opset){domain_of(loader, message, OPSET_DOMAIN),
                              (int)pum_clamp(version, 1, INT32_MAX)};
}

static void add_metadata(onnx_loader *loader, pum_proto message)
{
    pum_source *source = loader->source;
    pum_metadata *entry = ONNX_APPEND(loader, source->metadata, source->metadata_count);
    if (entry)
        *entry = (pum_metadata){text_of(loader, message, METADATA_KEY),
                                text_of(loader, message, METADATA_VALUE)};
}

static void add_function(onnx_loader *loader, pum_proto message, onnx_model *model)
{
    onnx_routine *function = ONNX_APPEND(loader, model->functions, model->function_count);
    if (!function)
        return;
    const char *type = join(loader, domain_of(loader, message, FUNCTION_DOMAIN), '.',
                            text_of(loader, message, FUNCTION_NAME));
    function->name = join(loader, type, ':', text_of(loader, message, FUNCTION_OVERLOAD));
    onnx_graph *graph = &function->graph;
    reserve_nodes(loader, message, FUNCTION_NODE, graph);
    for (pum_proto_field field; next_field(loader, &message, &field);) {
        if (field.number == FUNCTION_NODE)
            add_node(loader, field.content, graph);
        else if (field.number == FUNCTION_INPUT)
            add_port(loader, field, &graph->inputs, &graph->input_count);
        else if (field.number == FUNCTION_OUTPUT)
            add_port(loader, field, &graph->outputs, &graph->output_count);
        else if (field.number == FUNCTION_OPSET)
            add_opset(loader, field.content, function);
        else if (field.number == FUNCTION_DEFAULT)
            add_attribute(loader, field.content, &function->defaults);
    }
}

void pum_onnx_parse(onnx_loader *loader, onnx_model *model)
{
    pum_proto_fault fault = PUM_PROTO_SOUND;
    pum_proto message = {loader->file->bytes, &fault};
    // Counts of items can then be ints.
    if (message.rest.size > INT32_MAX)
        pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                           "an ONNX file has at most 2 GB. Save it with external data");
    // Both of these are required, and come after the other fields that every file has.
    pum_proto_field graph = pum_proto_find(message, MODEL_GRAPH);
    bool whole = graph.number && pum_proto_find(message, MODEL_OPSET).number;
    if (fault == PUM_PROTO_OVERRUN || (fault == PUM_PROTO_SOUND && !whole))
        pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                           "it is cut short after %zu bytes. Copy or download it again",
                           message.rest.size);
    if (loader->status != PUM_OK)
        return;

    parse_graph(loader, graph.content, &model->main.graph);
    for (pum_proto_field field; next_field(loader, &message, &field);) {
        if (field.number == MODEL_OPSET)
            add_opset(loader, field.content, &model->main);
        else if (field.number == MODEL_FUNCTION)
            add_function(loader, field.content, model);
        else if (field.number == MODEL_METADATA)
            add_metadata(loader, field.content);
    }
    if (fault != PUM_PROTO_SOUND) {
        loader->status = PUM_OK;  // Any other complaint follows from this one.
        pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                           "it is damaged: not all of it is valid protobuf. Copy or download it "
                           "again");
    }
}
