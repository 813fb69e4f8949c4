#include "onnx.h"

#define IR_VERSION 10
// The newest whose ops all of ONNX Runtime's fusions know.
#define OPSET 21
#define MOST_INLINE_BYTES 65536

// The fields of onnx.proto's messages.
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_CONSTANT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT, ATTRIBUTE_INT, ATTRIBUTE_TEXT, ATTRIBUTE_INTS = 8 };
enum { ATTRIBUTE_KIND = 20 };  // Its value is one less than the field that it chooses.
enum { TENSOR_DIM = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_DATA, TENSOR_FILE = 13, TENSOR_PLACE };
enum { ENTRY_KEY = 1, ENTRY_VALUE };
enum { PORT_NAME = 1, PORT_TYPE, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE };
enum { SHAPE_DIM = 1, DIM_VALUE = 1 };

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

static const char own_domain[] = "com.microsoft";

// Types -------------------------------------------------------------------------------------------

onnx_type onnx_type_of(pum_dtype dtype)
{
    static const onnx_type types[] = {
        [PUM_FLOAT32] = ONNX_FLOAT, [PUM_FLOAT16] = ONNX_FLOAT16, [PUM_INT32] = ONNX_INT32,
        [PUM_INT8] = ONNX_INT8,     [PUM_BOOL] = ONNX_BOOL,       [PUM_UINT8] = ONNX_UINT8,
    };
    return types[dtype];
}

int64_t shape_count(shape s)
{
    int64_t count = 1;
    for (int axis = 0; axis < s.rank; axis++)
        count *= s.dims[axis];
    return count;
}

size_t onnx_bytes(onnx_type type, shape s)
{
    static const size_t sizes[] = {
        [ONNX_FLOAT] = 4,  [ONNX_UINT8] = 1,  [ONNX_INT8] = 1,    [ONNX_INT32] = 4,
        [ONNX_INT64] = 8,  [ONNX_BOOL] = 1,   [ONNX_FLOAT16] = 2, [ONNX_DOUBLE] = 8,
        [ONNX_UINT32] = 4, [ONNX_UINT64] = 8,
    };
    return (size_t)shape_count(s) * sizes[type];
}

// Protobuf ----------------------------------------------------------------------------------------

static void put_varint(onnx_model *m, bytes *to, uint64_t number)
{
    uint8_t code[10];
    size_t length = 0;
    for (; number > 0x7F; number >>= 7)
        code[length++] = (uint8_t)(number | 0x80);
    code[length++] = (uint8_t)number;
    bytes_add(m->memory, to, code, length);
}

static void put_int(onnx_model *m, bytes *to, unsigned field, int64_t number)
{
    put_varint(m, to, field << 3 | WIRE_VARINT);
    put_varint(m, to, (uint64_t)number);
}

static void put_bytes(onnx_model *m, bytes *to, unsigned field, const void *data, size_t size)
{
    put_varint(m, to, field << 3 | WIRE_BYTES);
    put_varint(m, to, size);
    bytes_add(m->memory, to, data, size);
}

static void put_text(onnx_model *m, bytes *to, unsigned field, const char *text)
{
    put_bytes(m, to, field, text, strlen(text));
}

static void put_message(onnx_model *m, bytes *to, unsigned field, bytes message)
{
    put_bytes(m, to, field, message.data, message.size);
}

// Constants ---------------------------------------------------------------------------------------

static const char *new_name(onnx_model *m)
{
    return arena_printf(m->memory, "v%d_%d", m->origin, m->names++);
}

const char *onnx_constant(onnx_model *m, onnx_type type, shape s, const void *data)
{
    const char *name = new_name(m);
    size_t size = data ? onnx_bytes(type, s) : 0;  // No data: memory has run out.
    bytes tensor = {0}, entry = {0};
    for (int axis = 0; axis < s.rank; axis++)
        put_int(m, &tensor, TENSOR_DIM, s.dims[axis]);
    put_int(m, &tensor, TENSOR_TYPE, type);
    put_text(m, &tensor, TENSOR_NAME, name);
    if (m->inline_all || size <= MOST_INLINE_BYTES) {
        put_bytes(m, &tensor, TENSOR_DATA, data, size);
    } else {
        put_text(m, &entry, ENTRY_KEY, "location");
        put_text(m, &entry, ENTRY_VALUE, name);
        put_message(m, &tensor, TENSOR_FILE, entry);
        put_int(m, &tensor, TENSOR_PLACE, 1);
        bytes_add(m->memory, &m->file_names, &name, sizeof name);
        bytes_add(m->memory, &m->file_data, &data, sizeof data);
        bytes_add(m->memory, &m->file_sizes, &size, sizeof size);
    }
    put_message(m, &m->rest, GRAPH_CONSTANT, tensor);
    return name;
}

// Like ONNX's tensors, every machine that it runs on has the low byte of an integer first.
const char *onnx_scalar(onnx_model *m, onnx_type type, double value)
{
    if (type == ONNX_DOUBLE)
        return onnx_constant(m, type, (shape){0}, &value);
    if (type == ONNX_FLOAT)
        return onnx_constant(m, type, (shape){0}, &(float){(float)value});
    return onnx_constant(m, type, (shape){0}, &(int64_t){(int64_t)value});
}

const char *onnx_list(onnx_model *m, shape list)
{
    return onnx_constant(m, ONNX_INT64, SHAPE(list.rank), list.dims);
}

// Nodes -------------------------------------------------------------------------------------------

static void add_attribute(onnx_model *m, const char *name, unsigned field, bytes attribute)
{
    put_text(m, &attribute, ATTRIBUTE_NAME, name);
    put_int(m, &attribute, ATTRIBUTE_KIND, field - 1);
    put_message(m, &m->next_node, NODE_ATTRIBUTE, attribute);
}

void onnx_set_int(onnx_model *m, const char *name, int64_t value)
{
    bytes attribute = {0};
    put_int(m, &attribute, ATTRIBUTE_INT, value);
    add_attribute(m, name, ATTRIBUTE_INT, attribute);
}

void onnx_set_float(onnx_model *m, const char *name, double value)
{
    bytes attribute = {0};
    put_varint(m, &attribute, ATTRIBUTE_FLOAT << 3 | WIRE_FIXED32);
    bytes_add(m->memory, &attribute, &(float){(float)value}, sizeof(float));
    add_attribute(m, name, ATTRIBUTE_FLOAT, attribute);
}

void onnx_set_text(onnx_model *m, const char *name, const char *value)
{
    bytes attribute = {0};
    put_text(m, &attribute, ATTRIBUTE_TEXT, value);
    add_attribute(m, name, ATTRIBUTE_TEXT, attribute);
}

void onnx_set_list(onnx_model *m, const char *name, shape list)
{
    bytes attribute = {0};
    for (int i = 0; i < list.rank; i++)
        put_int(m, &attribute, ATTRIBUTE_INTS, list.dims[i]);
    add_attribute(m, name, ATTRIBUTE_INTS, attribute);
}

const char *onnx_add_output(onnx_model *m)
{
    const char *name = new_name(m);
    put_text(m, &m->next_node, NODE_OUTPUT, name);
    return name;
}

const char *onnx_node(onnx_model *m, const char *output, const char *op, const char *const *inputs,
                      int count)
{
    bytes node = m->next_node;
    m->next_node = (bytes){0};
    output = output ? output : new_name(m);
    while (count > 0 && !inputs[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        put_text(m, &node, NODE_INPUT, inputs[i] ? inputs[i] : "");
    put_text(m, &node, NODE_OUTPUT, output);
    put_text(m, &node, NODE_NAME, output);
    bool is_own = strncmp(op, "ms.", 3) == 0;
    put_text(m, &node, NODE_OP, is_own ? op + 3 : op);
    if (is_own)
        put_text(m, &node, NODE_DOMAIN, own_domain);
    put_message(m, &m->nodes, GRAPH_NODE, node);
    return output;
}

// The model ---------------------------------------------------------------------------------------

static void add_port(onnx_model *m, unsigned field, const char *name, onnx_type element, shape s)
{
    bytes dims = {0}, tensor = {0}, type = {0}, port = {0};
    for (int axis = 0; axis < s.rank; axis++) {
        bytes dim = {0};
        put_int(m, &dim, DIM_VALUE, s.dims[axis]);
        put_message(m, &dims, SHAPE_DIM, dim);
    }
    put_int(m, &tensor, TYPE_ELEMENT, element);
    put_message(m, &tensor, TYPE_SHAPE, dims);
    put_message(m, &type, TYPE_TENSOR, tensor);
    put_text(m, &port, PORT_NAME, name);
    put_message(m, &port, PORT_TYPE, type);
    put_message(m, &m->rest, field, port);
}

void onnx_input(onnx_model *m, const char *name, onnx_type type, shape s)
{
    add_port(m, GRAPH_INPUT, name, type, s);
}

void onnx_output(onnx_model *m, const char *name, onnx_type type, shape s)
{
    add_port(m, GRAPH_OUTPUT, name, type, s);
}

static void add_opset(onnx_model *m, bytes *model, const char *domain, int version)
{
    bytes opset = {0};
    put_text(m, &opset, OPSET_DOMAIN, domain);
    put_int(m, &opset, OPSET_VERSION, version);
    put_message(m, model, MODEL_OPSET, opset);
}

bytes onnx_finish(onnx_model *m)
{
    bytes model = {0};
    put_int(m, &model, MODEL_IR_VERSION, IR_VERSION);
    put_text(m, &model, MODEL_PRODUCER, "pumice");
    add_opset(m, &model, "", OPSET);
    add_opset(m, &model, own_domain, 1);
    put_text(m, &m->nodes, GRAPH_NAME, "partition");
    bytes_add(m->memory, &m->nodes, m->rest.data, m->rest.size);
    put_message(m, &model, MODEL_GRAPH, m->nodes);
    return model;
}

// Reading -----------------------------------------------------------------------------------------

typedef struct reader {
    const uint8_t *at, *end;
    bool *damaged;
} reader;

static uint64_t get_varint(reader *r)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && r->at < r->end; shift += 7) {
        number |= (uint64_t)(*r->at & 0x7F) << shift;
        if (*r->at++ < 0x80)
            return number;
    }
    *r->damaged = true;
    return 0;
}

// Goes on to the next `field`, which holds bytes.
static bool find(reader *r, unsigned field, reader *out)
{
    while (r->at < r->end && !*r->damaged) {
        uint64_t key = get_varint(r), wire = key & 7;
        uint64_t size = wire == WIRE_FIXED64 ? 8 : wire == WIRE_FIXED32 ? 4 : get_varint(r);
        size = wire == WIRE_VARINT ? 0 : size;
        if (size > (uint64_t)(r->end - r->at))
            *r->damaged = true;
        if (*r->damaged)
            break;
        *out = (reader){r->at, r->at + size, r->damaged};
        r->at += size;
        if (key == (field << 3 | WIRE_BYTES))
            return true;
    }
    return false;
}

bool onnx_count_nodes(const void *model, size_t size, int *contexts, int *others)
{
    static const char context[] = "EPContext";
    bool damaged = false;
    reader file = {model, (const uint8_t *)model + size, &damaged}, graph, node, op;
    *contexts = *others = 0;
    while (find(&file, MODEL_GRAPH, &graph)) {
        while (find(&graph, GRAPH_NODE, &node)) {
            bool is_context = find(&node, NODE_OP, &op) && op.end - op.at == sizeof context - 1 &&
                              memcmp(op.at, context, sizeof context - 1) == 0;
            ++*(is_context ? contexts : others);
        }
    }
    return !damaged;
}
