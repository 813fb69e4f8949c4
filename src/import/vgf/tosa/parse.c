// The body of a graph is straight-line code, so one pass lifts it. A constant becomes a tensor
// when an op first uses it.
#include "base/hash.h"
#include "import/names.h"
#include "import/vgf/tosa/graph.h"
#include "spirv/types.h"

#include <inttypes.h>
#include <string.h>

#define INSTRUCTION_SET "TOSA.001000.1"
#define NO_TENSOR 0  // The first tensor stands in after a failure.

typedef struct parser {
    vgf_loader *loader;
    const vgf_file *file;
    const vgf_segment *segment;
    pum_arena scratch;
    pum_spv_module module;

    tosa_graph *graph;
    tosa_tensor *tensors;
    tosa_node *nodes;
    tosa_port *inputs, *outputs;

    int *tensor_of;  // For each id. That of a struct is its first member's.
    int *original;   // For each tensor: the first that is known to equal it.
    pum_names work;  // The nodes, by a hash of what they do.
} parser;

static const pum_spv_op *definition(const parser *p, uint32_t id)
{
    return pum_spv_definition(&p->module, id);
}

static void *scratch(parser *p, int64_t count, size_t size)
{
    return pum_vgf_check_memory(p->loader, pum_arena_alloc(&p->scratch, (size_t)count, size));
}

// Tensors -----------------------------------------------------------------------------------------

// There is room for two from each instruction.
static int add_tensor(parser *p, tosa_tensor tensor)
{
    int index = p->graph->tensor_count++;
    p->tensors[index] = tensor;
    p->original[index] = index;
    return index;
}

// Formats tell signed from unsigned integers, which graphs do not.
static bool check_resource(parser *p, const tosa_tensor *tensor, int index)
{
    const vgf_resource *resource = &p->file->resources[index];
    pum_dtype dtype = resource->dtype;
    bool twins = pum_dtype_size(dtype) == pum_dtype_size(tensor->dtype) && dtype != PUM_BOOL &&
                 tensor->dtype != PUM_BOOL && !pum_dtype_is_float(dtype) &&
                 !pum_dtype_is_float(tensor->dtype);
    return pum_vgf_expect(p->loader, dtype == tensor->dtype || twins,
                          "the graph takes resource %d, which holds %s, for %s", index,
                          pum_dtype_name(dtype), pum_tosa_type_name(tensor->dtype));
}

static tosa_tensor read_graph_constant(parser *p, const pum_spv_op *op)
{
    tosa_tensor tensor = pum_tosa_read_type(p->loader, &p->module, op->type);
    const vgf_constant *constant = pum_vgf_find_constant(p->file, p->segment, op->operands[0]);
    if (!pum_vgf_expect(p->loader, constant, "the file lacks constant %" PRIu32, op->operands[0]) ||
        !check_resource(p, &tensor, constant->resource))
        return tensor;
    const pum_shape *stored = &p->file->resources[constant->resource].shape;
    if (!pum_shape_is_valid(&tensor.shape))
        tensor.shape = *stored;
    if (pum_vgf_expect(p->loader, pum_shape_count(&tensor.shape) == pum_shape_count(stored),
                       "constant %" PRIu32 " has the shape %s, but the graph takes it for %s",
                       op->operands[0], pum_shape_format(stored).text,
                       pum_shape_format(&tensor.shape).text))
        tensor.data = constant->data;
    return tensor;
}

static bool is_computed(const pum_spv_op *op)
{
    return op->code == SpvOpExtInst || op->code == SpvOpCompositeExtract ||
           op->code == SPV_OP_GRAPH_INPUT;
}

static int find_tensor(parser *p, uint32_t id)
{
    const pum_spv_op *op = definition(p, id);
    if (!pum_vgf_expect(p->loader, op->result && (p->tensor_of[id] || !is_computed(op)),
                        "%%%" PRIu32 " is used before it is computed", id))
        return NO_TENSOR;
    if (!p->tensor_of[id])
        p->tensor_of[id] = add_tensor(p, op->code == SPV_OP_GRAPH_CONSTANT
                                             ? read_graph_constant(p, op)
                                             : pum_tosa_read_constant(p->loader, &p->module, id));
    return p->tensor_of[id];
}

// Instructions ------------------------------------------------------------------------------------

// The port that an instruction's operand `operand` names, or NULL.
static tosa_port *find_port(parser *p, const pum_spv_op *op, int operand, tosa_port *ports,
                            int count)
{
    int64_t index = -1;
    pum_spv_integer(&p->module, op->operands[operand], &index);
    if (op->count > operand + 1)
        pum_vgf_fail(p->loader, PUM_UNSUPPORTED, "Pumice lacks graphs over arrays of tensors");
    bool ok =
        pum_vgf_expect(p->loader, index >= 0 && index < count, "%s names number %" PRId64 " of %d",
                       pum_spv_op_name(op->code), index, count);
    return ok ? &ports[index] : NULL;
}

static void read_input(parser *p, const pum_spv_op *op)
{
    tosa_port *port = find_port(p, op, 0, p->inputs, p->graph->input_count);
    if (!port)
        return;
    if (!port->tensor)
        port->tensor = add_tensor(p, pum_tosa_read_type(p->loader, &p->module, op->type));
    p->tensor_of[op->result] = port->tensor;
    check_resource(p, &p->tensors[port->tensor], port->resource);
}

static void read_output(parser *p, const pum_spv_op *op)
{
    tosa_port *port = find_port(p, op, 1, p->outputs, p->graph->output_count);
    if (!port)
        return;
    port->tensor = find_tensor(p, op->operands[0]);
    check_resource(p, &p->tensors[port->tensor], port->resource);
}

static void read_extraction(parser *p, const pum_spv_op *op)
{
    const pum_spv_op *pair = definition(p, op->operands[0]);
    if (pum_vgf_expect(p->loader,
                       pair->code == SpvOpExtInst && op->count == 2 && op->operands[1] < 2 &&
                           definition(p, pair->type)->code == SpvOpTypeStruct,
                       "only the two results of an op can be taken apart"))
        p->tensor_of[op->result] = find_tensor(p, pair->result) + (int)op->operands[1];
}

// Converters repeat an op for each of its readers at times.
static int find_twin(parser *p, const tosa_node *node)
{
    pum_hash hash = {(uintptr_t)node->op, p->tensors[node->result].dtype};
    for (int i = 0; i < node->operand_count; i++)
        hash = pum_hash_bytes(hash, &p->original[node->operands[i]], sizeof(int));
    const char *key = pum_arena_printf(&p->scratch, "%" PRIx64 " %" PRIx64, hash.low, hash.high);
    int twin = key ? pum_names_find(&p->work, key) : VGF_NONE;
    if (twin == VGF_NONE &&
        !(key && pum_names_put(&p->work, &p->scratch, key, p->graph->node_count)))
        pum_vgf_check_memory(p->loader, NULL);
    for (int i = 0; twin != VGF_NONE && i < node->result_count; i++)
        p->original[node->result + i] = p->nodes[twin].result + i;
    return twin;
}

static const tosa_op *find_op(parser *p, const pum_spv_op *instruction)
{
    const char *name = pum_spv_string(definition(p, instruction->operands[0]), 0);
    const tosa_op *op = pum_tosa_find_op(instruction->operands[1]);
    if (op && strcmp(name, INSTRUCTION_SET) == 0)
        return op;
    pum_vgf_fail(p->loader, PUM_UNSUPPORTED,
                 "it uses op %" PRIu32
                 " of the set %s, and Pumice has only those of " INSTRUCTION_SET,
                 instruction->operands[1], name);
    return NULL;
}

static void read_node(parser *p, const pum_spv_op *instruction)
{
    tosa_node node = {find_op(p, instruction), .operand_count = instruction->count - 2};
    int *operands = VGF_NEW(p->loader, int, node.operand_count);
    if (!node.op || !operands || !pum_vgf_count_node(p->loader))
        return;
    for (int i = 0; i < node.operand_count; i++)
        operands[i] = find_tensor(p, instruction->operands[2 + i]);
    node.operands = operands;

    const pum_spv_op *type = definition(p, instruction->type);
    node.result_count = type->code == SpvOpTypeStruct && type->count == 2 ? 2 : 1;
    node.result = p->tensor_of[instruction->result] = p->graph->tensor_count;
    for (int i = 0; i < node.result_count; i++)
        add_tensor(p,
                   pum_tosa_read_type(p->loader, &p->module,
                                      node.result_count == 2 ? type->operands[i] : type->result));
    if (p->loader->status != PUM_OK || !pum_tosa_check_node(p->loader, p->tensors, &node)) {
        pum_error_prefix(p->loader->error, "op %d (%s): ", p->graph->node_count, node.op->name);
        return;
    }
    node.twin = find_twin(p, &node);
    node.first_value = p->graph->result_count;
    p->graph->result_count += node.result_count;
    p->nodes[p->graph->node_count++] = node;
}

// The module's own checks have left nothing else in a graph but lines and other remarks.
static void read_body(parser *p, const pum_spv_op *start)
{
    for (const pum_spv_op *op = start + 1; op->code != SPV_OP_GRAPH_END; op++) {
        if (op->code == SpvOpExtInst && !pum_spv_is_remark(&p->module, op))
            read_node(p, op);
        else if (op->code == SPV_OP_GRAPH_INPUT)
            read_input(p, op);
        else if (op->code == SPV_OP_GRAPH_SET_OUTPUT)
            read_output(p, op);
        else if (op->code == SpvOpCompositeExtract)
            read_extraction(p, op);
        if (p->loader->status != PUM_OK)
            return;
    }
    for (int i = 0; i < p->graph->output_count; i++)
        pum_vgf_expect(p->loader, p->outputs[i].tensor, "the graph never sets its output %d", i);
}

// The module --------------------------------------------------------------------------------------

static const pum_spv_op *find_entry(parser *p)
{
    const char *name = p->segment->module->entry;
    for (const pum_spv_op *op = p->module.ops; op < p->module.ops + p->module.op_count; op++)
        if (op->code == SPV_OP_GRAPH_ENTRY_POINT && strcmp(pum_spv_string(op, 1), name) == 0)
            return op;
    pum_vgf_fail(p->loader, PUM_BAD_MODEL, "its module has no graph called '%s'", name);
    return NULL;
}

static int resource_of(parser *p, uint32_t variable)
{
    uint32_t set = 0, binding = UINT32_MAX;
    pum_spv_decoration(&p->module, variable, PUM_SPV_WHOLE, SpvDecorationDescriptorSet, &set);
    pum_spv_decoration(&p->module, variable, PUM_SPV_WHOLE, SpvDecorationBinding, &binding);
    int resource = pum_vgf_find_slot(p->segment, set, binding);
    pum_vgf_expect(p->loader, resource != VGF_NONE,
                   "it gives its graph no resource for binding %" PRIu32 " of set %" PRIu32,
                   binding, set);
    return resource;
}

// The entry point lists a variable for each input, and then for each output.
static bool read_ports(parser *p, const pum_spv_op *entry, const pum_spv_op *start)
{
    int first = 1 + pum_spv_string_words(pum_spv_string(entry, 1)), count = entry->count - first;
    const pum_spv_op *type = definition(p, start->type);
    if (!pum_vgf_expect(p->loader,
                        start->code == SPV_OP_GRAPH && type->code == SPV_OP_TYPE_GRAPH &&
                            type->count - 1 == count && type->operands[0] <= (uint32_t)count,
                        "its entry point does not suit the type of its graph"))
        return false;
    tosa_port *ports = VGF_NEW(p->loader, tosa_port, count);
    if (!ports)
        return false;
    for (int i = 0; i < count; i++)
        ports[i].resource = resource_of(p, entry->operands[first + i]);
    p->graph->input_count = (int)type->operands[0];
    p->graph->output_count = count - p->graph->input_count;
    p->graph->inputs = p->inputs = ports;
    p->graph->outputs = p->outputs = ports + p->graph->input_count;
    return p->loader->status == PUM_OK;
}

static const void *keep(parser *p, const void *items, int count, size_t size)
{
    void *copy = pum_vgf_alloc(p->loader, count, size);
    return copy ? memcpy(copy, items, (size_t)count * size) : NULL;
}

static void read_module(parser *p)
{
    vgf_loader *loader = p->loader;
    loader->status = pum_spv_read(p->segment->module->code, &p->scratch, loader->error, &p->module);
    const pum_spv_op *entry = loader->status == PUM_OK ? find_entry(p) : NULL;
    if (!entry || !read_ports(p, entry, definition(p, entry->operands[0])))
        return;
    int64_t most_tensors = 2 * (int64_t)p->module.op_count + 1;
    p->tensors = scratch(p, most_tensors, sizeof *p->tensors);
    p->original = scratch(p, most_tensors, sizeof *p->original);
    p->nodes = scratch(p, p->module.op_count, sizeof *p->nodes);
    p->tensor_of = scratch(p, p->module.bound, sizeof *p->tensor_of);
    if (loader->status != PUM_OK)
        return;
    add_tensor(p, (tosa_tensor){0});
    read_body(p, definition(p, entry->operands[0]));
    p->graph->tensors = keep(p, p->tensors, p->graph->tensor_count, sizeof *p->tensors);
    p->graph->nodes = keep(p, p->nodes, p->graph->node_count, sizeof *p->nodes);
}

const tosa_graph *pum_tosa_open(vgf_loader *loader, const vgf_file *file,
                                const vgf_segment *segment)
{
    parser p = {loader, file, segment, .graph = VGF_NEW(loader, tosa_graph, 1)};
    if (p.graph && pum_vgf_expect(loader, segment->module->code.size > 0, "its graph has no code"))
        read_module(&p);
    pum_arena_release(&p.scratch);
    return loader->status == PUM_OK ? p.graph : NULL;
}
