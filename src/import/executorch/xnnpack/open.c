// Reads a payload's FlatBuffer, XN00 or XN01. The two differ only in where constants may lie.
#include "base/numbers.h"
#include "import/executorch/xnnpack/node.h"

#include <inttypes.h>
#include <math.h>

// The slots of the tables.
enum { GRAPH_NODES = 1, GRAPH_VALUES, GRAPH_EXTERNALS, GRAPH_BUFFERS = 6, GRAPH_CONSTANTS = 8 };
enum { CONSTANT_OFFSET, CONSTANT_SIZE, CONSTANT_KEY };
enum { UNION_TAG, UNION_TABLE, NODE_CLAMP = 3 };
enum { TENSOR_TYPE, TENSOR_DIMS = 2, TENSOR_CONSTANT, TENSOR_EXTERNAL, TENSOR_FLAGS, TENSOR_ID };
enum { QUANTISED_TENSOR, QUANTISED_TAG, QUANTISED_TABLE };
enum { SCALES_INLINE, SCALES_AXIS, CHANNEL_SCALES, GROUP_SIZE = 2, GROUP_SCALES = 4 };

enum { PLAIN_VALUE = 1, QUANTISED_VALUE };
enum { IS_ARGUMENT = 1, IS_RESULT = 2 };

typedef struct reader {
    et_loader *loader;
    pum_flat_table graph;
    pum_bytes data;  // What follows the FlatBuffer.
    xnn_payload *payload;
    int *places;    // By the id that nodes use, the index of a value plus one.
    bool *defined;  // By index: whether a node may read it by now.
} reader;

#define require(r, condition, ...)                                                                 \
    ((condition) ? (r)->loader->status == PUM_OK                                                   \
                 : (pum_et_fail((r)->loader, PUM_BAD_MODEL, __VA_ARGS__), false))

static uint32_t word(pum_flat_table table, int slot)
{
    return (uint32_t)pum_flat_uint(table, slot, sizeof(uint32_t), 0);
}

// Values ------------------------------------------------------------------------------------------

static pum_bytes find_constant(reader *r, uint32_t index)
{
    pum_flat_vector entries = pum_flat_tables(r->graph, GRAPH_CONSTANTS);
    if (entries.count == 0)
        return pum_flat_bytes(pum_flat_table_at(pum_flat_tables(r->graph, GRAPH_BUFFERS), index),
                              0);

    pum_flat_table entry = pum_flat_table_at(entries, index);
    const char *key = pum_flat_string(entry, CONSTANT_KEY);
    uint64_t offset = pum_flat_uint(entry, CONSTANT_OFFSET, sizeof offset, 0);
    uint64_t size = pum_flat_uint(entry, CONSTANT_SIZE, sizeof size, 0);
    pum_bytes bytes = {0};
    if (*key)
        pum_et_find_data(r->loader, key, &bytes);
    else if (!pum_flat_cut(r->data, offset, size, &bytes))
        pum_et_fail(r->loader, PUM_BAD_MODEL, "constant %" PRIu32 " lies outside it", index);
    return bytes;
}

static const void *take(reader *r, pum_bytes bytes, int64_t count, pum_dtype dtype)
{
    uint64_t needed = (uint64_t)count * pum_dtype_size(dtype);
    bool fits = require(r, bytes.data && bytes.size >= needed,
                        "a constant has %zu bytes, but needs %" PRIu64, bytes.size, needed);
    return fits ? bytes.data : NULL;
}

// Older files keep their scales in the table, and always as float32.
static void read_scales(reader *r, pum_flat_table table, xnn_value *value)
{
    bool grouped = value->coding == XNN_PER_GROUP;
    const pum_shape *shape = &value->bound;
    uint32_t axis = word(table, SCALES_AXIS);
    if (!require(r, value->data && axis < (uint32_t)shape->rank,
                 "only an axis of a constant can have scales"))
        return;
    value->axis = (int)axis;
    int64_t count = shape->dims[axis];
    if (grouped) {
        value->group = word(table, GROUP_SIZE);
        if (!require(r, value->group > 0 && shape->dims[1] % value->group == 0,
                     "%" PRId64 " columns do not make groups of %" PRId64, shape->dims[1],
                     value->group))
            return;
        count *= shape->dims[1] / value->group;
    }
    uint32_t index = word(table, grouped ? GROUP_SCALES : CHANNEL_SCALES);
    pum_flat_vector given = pum_flat_numbers(table, SCALES_INLINE, sizeof(float));
    pum_bytes bytes = {given.data, (size_t)given.count * sizeof(float)};
    value->scale_dtype = grouped && index != 0 ? PUM_BFLOAT16 : PUM_FLOAT32;
    value->scales =
        take(r, index != 0 ? find_constant(r, index) : bytes, count, value->scale_dtype);
}

static void read_levels(reader *r, pum_flat_table table, xnn_value *value)
{
    if (value->is_nibbles) {
        value->zero = 8;
        (void)require(r, value->bound.rank == 2 && word(table, SCALES_AXIS) == 0,
                      "only the rows of a matrix can have codes of 4 bits");
    }
    if (value->coding == XNN_PER_TENSOR) {
        value->scale = (float)pum_flat_real(table, 0, sizeof(float), 0);
        value->zero = (float)pum_flat_int(table, 1, sizeof(int32_t), 0);
        (void)require(r, isnormal(value->scale) && value->scale > 0, "a tensor has the scale %g",
                      (double)value->scale);
    } else if (value->coding == XNN_DYNAMIC) {
        value->row_rank = (int)pum_min(word(table, 0), PUM_MAX_RANK);
    } else {
        read_scales(r, table, value);
    }
}

// False after a failure.
static bool read_type(reader *r, uint64_t code, uint64_t tag, xnn_value *value)
{
    static const struct {
        pum_dtype dtype;
        xnn_coding coding;
        bool is_nibbles;
    } types[] = {
        [1] = {PUM_FLOAT32},
        [2] = {PUM_FLOAT16},
        [3] = {PUM_INT8, XNN_PER_TENSOR},
        [4] = {PUM_UINT8, XNN_PER_TENSOR},
        [5] = {PUM_INT32, XNN_PER_TENSOR},
        [6] = {PUM_INT8, XNN_PER_CHANNEL},
        [7] = {PUM_INT32, XNN_PER_CHANNEL},
        [8] = {PUM_UINT8, XNN_PER_CHANNEL, true},
        [9] = {PUM_FLOAT32, XNN_DYNAMIC},
        [10] = {PUM_UINT8, XNN_PER_GROUP, true},
        [11] = {PUM_FLOAT32, XNN_DYNAMIC},  // This and 13 differ from 9 and 1 only on a CPU.
        [12] = {PUM_INT32},
        [13] = {PUM_FLOAT32},
        [14] = {PUM_BFLOAT16},
    };
    static const uint64_t tags[] = {
        [XNN_PER_CHANNEL] = 1, [XNN_PER_TENSOR] = 2, [XNN_DYNAMIC] = 3, [XNN_PER_GROUP] = 4};

    if (code == 0 || code >= PUM_COUNT_OF(types))
        return pum_et_fail(r->loader, PUM_UNSUPPORTED,
                           "tensors of XNNPACK's type %" PRIu64 " are not supported", code);
    value->dtype = types[code].dtype;
    value->coding = types[code].coding;
    value->is_nibbles = types[code].is_nibbles;
    return require(r, tag == tags[value->coding],
                   "a tensor of type %" PRIu64 " has the wrong kind of quantisation", code);
}

static void read_data(reader *r, uint32_t index, xnn_value *value)
{
    pum_shape shape = value->bound;
    if (value->is_nibbles)
        shape.dims[1] = pum_div_up(shape.dims[1], 2);
    if (index != 0)
        value->data = take(r, find_constant(r, index), pum_shape_count(&shape), value->dtype);
}

// A result is given its place among all externals, for now.
static void read_role(reader *r, pum_flat_table tensor, xnn_value *value)
{
    uint32_t flags = word(tensor, TENSOR_FLAGS), place = word(tensor, TENSOR_EXTERNAL);
    value->argument = value->result = XNN_ABSENT;
    if (flags != 0 && require(r,
                              (flags == IS_ARGUMENT || flags == IS_RESULT) && place < INT32_MAX &&
                                  place < word(r->graph, GRAPH_EXTERNALS),
                              "a tensor is marked as an input or output that it does not have"))
        *(flags == IS_ARGUMENT ? &value->argument : &value->result) = (int)place;
}

static void read_value(reader *r, pum_flat_table entry, int index)
{
    xnn_value *value = &r->payload->values[index];
    uint64_t kind = pum_flat_uint(entry, UNION_TAG, 1, 0);
    pum_flat_table table = pum_flat_child(entry, UNION_TABLE);
    bool quantised = kind == QUANTISED_VALUE;
    pum_flat_table tensor = quantised ? pum_flat_child(table, QUANTISED_TENSOR) : table;
    uint64_t tag = quantised ? pum_flat_uint(table, QUANTISED_TAG, 1, 0) : 0;
    pum_flat_vector dims = pum_flat_numbers(tensor, TENSOR_DIMS, sizeof(uint32_t));
    uint32_t id = word(tensor, TENSOR_ID);
    if (!require(r, quantised || kind == PLAIN_VALUE, "value %d is not a tensor", index) ||
        !require(r, id < (uint32_t)r->payload->value_count && r->places[id] == 0,
                 "value %d cannot have the id %" PRIu32, index, id) ||
        !pum_et_load_shape(r->loader, dims, &value->bound) ||
        !read_type(r, pum_flat_uint(tensor, TENSOR_TYPE, sizeof(uint16_t), 0), tag, value))
        return;
    read_data(r, word(tensor, TENSOR_CONSTANT), value);
    read_role(r, tensor, value);
    if (value->coding != XNN_PLAIN)
        read_levels(r, pum_flat_child(table, QUANTISED_TABLE), value);
    r->places[id] = index + 1;
    r->defined[index] = value->data || value->argument != XNN_ABSENT;
}

// Nodes -------------------------------------------------------------------------------------------

static int read_operand(reader *r, const xnn_node *node, uint32_t id, bool is_output)
{
    if (!require(r, id < (uint32_t)r->payload->value_count,
                 "node %s refers to value %" PRIu32 ", which does not exist", node->name, id))
        return 0;
    int index = r->places[id] - 1;
    (void)require(r, r->defined[index] != is_output, "node %s %s value %" PRIu32 ", which has %s",
                  node->name, is_output ? "writes" : "reads", id,
                  is_output ? "been set already" : "not been set");
    return index;
}

static int64_t read_number(reader *r, const xnn_node *node, uint64_t number)
{
    bool fits =
        require(r, number <= INT32_MAX, "node %s has a setting of %" PRIu64, node->name, number);
    return fits ? (int64_t)number : 0;
}

static pum_shape read_list(reader *r, const xnn_node *node, pum_flat_vector items)
{
    pum_shape list = {0};
    if (require(r, items.count <= PUM_MAX_RANK, "node %s has %d axes", node->name, items.count))
        for (; list.rank < items.count; list.rank++)
            list.dims[list.rank] = read_number(r, node, pum_flat_uint_at(items, list.rank));
    return list;
}

static void read_fields(reader *r, pum_flat_table table, xnn_node *node)
{
    int64_t *number = node->numbers;
    pum_shape *list = node->lists;
    for (int slot = 0; node->op->fields[slot]; slot++) {
        char kind = node->op->fields[slot];
        if (kind == 'b' && word(table, slot) == UINT32_MAX)
            node->inputs[node->input_count++] = XNN_ABSENT;
        else if (kind == 'i' || kind == 'b')
            node->inputs[node->input_count++] = read_operand(r, node, word(table, slot), false);
        else if (kind == 'o')
            node->outputs[node->output_count++] = read_operand(r, node, word(table, slot), true);
        else if (kind == 'n')
            *number++ = read_number(r, node, word(table, slot));
        else if (kind == 'l')
            *list++ = read_list(r, node, pum_flat_numbers(table, slot, sizeof(uint32_t)));
        else if (kind == 'r')
            node->real = (float)pum_flat_real(table, slot, sizeof(float), 0);
        else if (kind == 'f')
            node->flags = word(table, slot);
    }
}

static void read_node(reader *r, pum_flat_table entry, xnn_node *node)
{
    uint64_t tag = pum_flat_uint(entry, UNION_TAG, 1, 0);
    node->op = pum_xnn_find_op(tag);
    if (!node->op) {
        pum_et_fail(r->loader, PUM_UNSUPPORTED,
                    "nodes of type %" PRIu64 " are not supported; export the model for Vulkan, or "
                    "for no back end",
                    tag);
        return;
    }
    node->name = pum_et_name_node(r->loader, node->op->name);
    read_fields(r, pum_flat_child(entry, UNION_TABLE), node);
    if (node->flags & ~node->op->flags)
        pum_et_fail(r->loader, PUM_UNSUPPORTED, "node %s: the flags %#" PRIx32 " are not supported",
                    node->name, node->flags);

    pum_flat_table clamp = pum_flat_child(entry, NODE_CLAMP);
    node->low = clamp.at ? (float)pum_flat_real(clamp, 0, sizeof(float), 0) : -INFINITY;
    node->high = clamp.at ? (float)pum_flat_real(clamp, 1, sizeof(float), 0) : INFINITY;
    for (int i = 0; i < node->output_count; i++)
        r->defined[node->outputs[i]] = true;
    int rank = r->payload->values[node->outputs[0]].bound.rank;
    node->published =
        pum_et_declare_value(r->loader, node->name, node->op->name, 0, PUM_FLOAT32, rank);
}

// The whole ---------------------------------------------------------------------------------------

// The arguments come first among the externals. One that no node reads has no value.
static void count_externals(reader *r, et_payload *out)
{
    xnn_value *values = r->payload->values, *end = values + r->payload->value_count;
    out->input_count = INT32_MAX;
    for (xnn_value *value = values; value < end; value++) {
        if (value->result == XNN_ABSENT)
            continue;
        (void)require(r, r->defined[value - values], "no node computes one of its outputs");
        out->input_count = (int)pum_min(out->input_count, value->result);
        out->output_count++;
    }
    if (!require(r,
                 (int64_t)out->input_count + out->output_count == word(r->graph, GRAPH_EXTERNALS),
                 "its outputs are not the last of its external tensors"))
        return;
    for (xnn_value *value = values; value < end; value++) {
        (void)require(r, value->argument < out->input_count, "an input follows its outputs");
        if (value->result != XNN_ABSENT)
            value->result -= out->input_count;
    }
}

static void read_graph(reader *r, et_payload *out)
{
    pum_flat_vector values = pum_flat_tables(r->graph, GRAPH_VALUES);
    pum_flat_vector nodes = pum_flat_tables(r->graph, GRAPH_NODES);
    pum_et_count_nodes(r->loader, nodes.count);
    out->parsed = r->payload = ET_NEW(r->loader, xnn_payload, 1);
    r->places = ET_NEW(r->loader, int, values.count);
    r->defined = ET_NEW(r->loader, bool, values.count);
    xnn_payload payload = {ET_NEW(r->loader, xnn_value, values.count),
                           ET_NEW(r->loader, xnn_node, nodes.count), values.count, nodes.count};
    if (!require(r, values.count > 0, "it has no tensors"))
        return;
    *r->payload = payload;
    for (int i = 0; i < values.count && r->loader->status == PUM_OK; i++)
        read_value(r, pum_flat_table_at(values, i), i);
    for (int i = 0; i < nodes.count && r->loader->status == PUM_OK; i++)
        read_node(r, pum_flat_table_at(nodes, i), &payload.nodes[i]);
    count_externals(r, out);
}

void pum_xnn_open(et_loader *loader, pum_bytes bytes, et_payload *out)
{
    reader r = {loader};
    pum_flat flat = {0};
    if (!pum_et_split_payload(loader, bytes, "XH00", &flat.bytes, &r.data))
        return;
    if (!pum_flat_is(flat.bytes, "XN00") && !pum_flat_is(flat.bytes, "XN01")) {
        pum_et_fail(loader, PUM_UNSUPPORTED, "only the versions XN00 and XN01 are supported");
        return;
    }
    r.graph = pum_flat_root(&flat);
    read_graph(&r, out);
    (void)require(&r, !flat.damaged, "its FlatBuffer is damaged");
}
