#include "writer.h"

// The graph ---------------------------------------------------------------------------------------

shape shape_of(const graph *g, value x)
{
    shape s = {g->values[x].tensor.rank};
    memcpy(s.dims, g->values[x].tensor.shape, (size_t)s.rank * sizeof *s.dims);
    return s;
}

int64_t count_of(const graph *g, value x)
{
    return shape_count(shape_of(g, x));
}

shape with_rank(shape s, int rank)
{
    shape result = {rank};
    for (int axis = 0; axis < rank; axis++)
        result.dims[axis] = axis < rank - s.rank ? 1 : s.dims[axis - (rank - s.rank)];
    return result;
}

bool same_shape(shape a, shape b)
{
    return memcmp(with_rank(a, PUM_MAX_RANK).dims, with_rank(b, PUM_MAX_RANK).dims,
                  sizeof a.dims) == 0;
}

double number(const node *n, const char *attribute)
{
    return pum_plugin_attribute(n, attribute)->numbers[0];
}

shape numbers(const node *n, const char *attribute)
{
    const pum_attribute *found = pum_plugin_attribute(n, attribute);
    shape list = {(int)found->count};
    for (int i = 0; i < list.rank; i++)
        list.dims[i] = (int64_t)found->numbers[i];
    return list;
}

bool text_is(const node *n, const char *attribute, const char *text)
{
    return strcmp(pum_plugin_attribute(n, attribute)->text, text) == 0;
}

// Moving the bits into a float's places leaves only the exponent's bias to correct.
static float widen_half(uint16_t half)
{
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7FFF) << 13;
    bits |= (half & 0x7C00) == 0x7C00 ? 0x7F800000 : 0;
    float moved;
    memcpy(&moved, &bits, sizeof moved);
    return moved * 0x1p112F;
}

double element(const graph *g, value constant, int64_t index)
{
    const void *data = data_of(g, constant);
    switch (dtype_of(g, constant)) {
    case PUM_FLOAT32:
        return ((const float *)data)[index];
    case PUM_FLOAT16:
        return widen_half(((const uint16_t *)data)[index]);
    case PUM_INT32:
        return ((const int32_t *)data)[index];
    case PUM_INT8:
        return ((const int8_t *)data)[index];
    default:
        return ((const uint8_t *)data)[index];
    }
}

// Matching ----------------------------------------------------------------------------------------

const node *made_by(const writer *w, value x, const char *op)
{
    int32_t producer = x == NONE ? -1 : w->g->values[w->forms[x].root].producer;
    return producer >= 0 && is_op(&w->g->nodes[producer], op) ? &w->g->nodes[producer] : NULL;
}

value with_constant(const writer *w, value x, const char *op, value *out)
{
    const node *n = made_by(w, x, op);
    bool commutes = n && (is_op(n, "add") || is_op(n, "mul") || is_op(n, "min") || is_op(n, "max"));
    for (int side = 0; n && side <= commutes; side++) {
        *out = n->inputs[1 - side];
        if (dtype_of(w->g, *out) == PUM_FLOAT32 && data_of(w->g, *out) &&
            count_of(w->g, n->inputs[side]) == count_of(w->g, x))
            return n->inputs[side];
    }
    return NONE;
}

value with_number(const writer *w, value x, const char *op, double *out)
{
    value constant, other = with_constant(w, x, op, &constant);
    if (other == NONE || count_of(w->g, constant) != 1)
        return NONE;
    *out = element(w->g, constant, 0);
    return other;
}

bool is_private(const writer *w, value x)
{
    return x != NONE && w->forms[w->forms[x].root].readers == 1;
}

// Names -------------------------------------------------------------------------------------------

const char *cast(writer *w, const char *x, onnx_type type)
{
    onnx_set_int(&w->onnx, "to", type);
    return OP("Cast", x);
}

const char *reshape(writer *w, const char *x, shape dims)
{
    return OP("Reshape", x, onnx_list(&w->onnx, dims));
}

const char *permute(writer *w, const char *x, shape order)
{
    onnx_set_list(&w->onnx, "perm", order);
    return OP("Transpose", x);
}

const char *clip(writer *w, const char *x, onnx_type type, double low, double high)
{
    const char *least = onnx_scalar(&w->onnx, type, low);
    return OP("Clip", x, least, onnx_scalar(&w->onnx, type, high));
}

static const char *name_of(arena *memory, value root)
{
    return arena_printf(memory, "v%d", root);
}

static shape held_shape(const writer *w, value x)
{
    return with_rank(shape_of(w->g, x), w->forms[x].rank);
}

const char *use_as(writer *w, value x, onnx_type type, shape dims)
{
    form *f = &w->forms[w->forms[x].root];
    const char *name;
    if (data_of(w->g, f->root)) {
        name = onnx_constant(&w->onnx, f->type, dims, data_of(w->g, f->root));
    } else {
        f->wanted = true;
        name = name_of(w->memory, f->root);
        if (dims.rank != f->rank || !same_shape(dims, shape_of(w->g, x)))
            name = reshape(w, name, dims);
    }
    return type == f->type ? name : cast(w, name, type);
}

const char *use_at(writer *w, value x, int rank)
{
    return use_as(w, x, onnx_type_of(dtype_of(w->g, x)), with_rank(shape_of(w->g, x), rank));
}

int rank_of(const writer *w, value x)
{
    int own = w->g->values[x].tensor.rank;
    return w->forms[x].rank > own ? w->forms[x].rank : own;
}

const char *use(writer *w, value x)
{
    return use_at(w, x, rank_of(w, x));
}

// The two passes ----------------------------------------------------------------------------------

static const op_entry *find_op(const node *n)
{
    static const op_entry *const lists[] = {elementwise_ops, movement_ops, product_ops, image_ops,
                                            row_ops};
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (const op_entry *entry = lists[i]; entry->op; entry++)
            if (is_op(n, entry->op))
                return entry;
    return NULL;
}

const char *check_node(const graph *g, const node *n)
{
    const op_entry *entry = find_op(n);
    if (!entry)
        return "ONNX has no such op";
    for (int i = 0; i < n->input_count; i++)
        if (count_of(g, n->inputs[i]) == 0)
            return "an operand is empty";
    return entry->check ? entry->check(g, n) : NULL;
}

static bool is_byte(onnx_type type)
{
    return type == ONNX_INT8 || type == ONNX_UINT8;
}

// Whether the node changes none of the numbers that its operand's tensor holds.
static bool is_alias(const writer *w, const node *n)
{
    if (is_op(n, "reshape") || is_op(n, "copy"))
        return same_shape(shape_of(w->g, n->inputs[0]), shape_of(w->g, n->output));
    onnx_type held = w->forms[n->inputs[0]].type, to = onnx_type_of(dtype_of(w->g, n->output));
    return (is_op(n, "cast") || is_op(n, "trunc")) && is_byte(held) &&
           (to == held || to == ONNX_INT32 || to == ONNX_FLOAT);
}

static void choose_form(writer *w, const node *n)
{
    form *f = &w->forms[n->output];
    if (is_alias(w, n)) {
        *f = w->forms[n->inputs[0]];
        return;
    }
    const op_entry *entry = find_op(n);
    for (int i = 0; i < n->input_count; i++) {
        w->forms[w->forms[n->inputs[i]].root].readers++;
        if (entry->keeps_axes && w->forms[n->inputs[i]].rank > f->rank)
            f->rank = w->forms[n->inputs[i]].rank;
    }
    if (entry->keeps_bytes)
        f->type = w->forms[n->inputs[0]].type;
    note_quantize(w, n);
}

static const char *write_node(writer *w, const node *n)
{
    static write_fn *const patterns[] = {write_quantize,           write_dequantize,
                                         write_quantized_constant, write_activation,
                                         write_scaled_product,     write_scaled_norm};
    for (int i = 0; i < COUNT_OF(patterns); i++) {
        const char *result = patterns[i](w, n);
        if (result)
            return result;
    }
    const op_entry *entry = find_op(n);
    if (entry->write)
        return entry->write(w, n);
    const char *inputs[3] = {0};
    for (int i = 0; i < n->input_count; i++)
        inputs[i] = use(w, n->inputs[i]);
    return onnx_node(&w->onnx, NULL, entry->onnx, inputs, n->input_count);
}

// ONNX wants producers first, so the nodes of each value are set aside and joined in the end.
void write_nodes(writer *w)
{
    bytes last = w->onnx.nodes, *parts = NEW(w->memory, bytes, w->g->node_count);
    if (!parts)
        return;
    for (int i = w->g->node_count - 1; i >= 0; i--) {
        const node *n = &w->g->nodes[i];
        if (w->forms[n->output].root != n->output || !w->forms[n->output].wanted)
            continue;
        w->onnx.nodes = (bytes){0};
        w->onnx.origin = n->output;
        const char *result = write_node(w, n);
        ONNX_NODE(&w->onnx, name_of(w->memory, n->output), "Identity", result);
        parts[i] = w->onnx.nodes;
    }
    w->onnx.nodes = (bytes){0};
    for (int i = 0; i < w->g->node_count; i++)
        bytes_add(w->memory, &w->onnx.nodes, parts[i].data, parts[i].size);
    bytes_add(w->memory, &w->onnx.nodes, last.data, last.size);
}

static void add_ports(writer *w, arena *lasting, port *ports)
{
    const graph *g = w->g;
    for (int i = 0; i < g->input_count; i++, ports++) {
        value x = g->inputs[i];
        *ports = (port){name_of(lasting, x), w->forms[x].type, held_shape(w, x)};
        onnx_input(&w->onnx, ports->name, ports->type, ports->dims);
    }
    for (int i = 0; i < g->output_count; i++, ports++) {
        value x = w->onnx.origin = g->outputs[i];
        *ports = (port){arena_printf(lasting, "v%d_out", x), onnx_type_of(dtype_of(g, x)),
                        held_shape(w, x)};
        const char *result = use_as(w, x, ports->type, ports->dims);
        ONNX_NODE(&w->onnx, ports->name, "Identity", result);
        onnx_output(&w->onnx, ports->name, ports->type, ports->dims);
        w->forms[w->forms[x].root].readers++;
    }
}

bool write_ports(writer *w, arena *lasting, port *ports)
{
    const graph *g = w->g;
    w->onnx.memory = w->memory;
    w->forms = NEW(w->memory, form, g->value_count);
    if (!w->forms)
        return false;
    for (value x = 0; x < g->value_count; x++)
        w->forms[x] = (form){x, g->values[x].tensor.rank, onnx_type_of(dtype_of(g, x))};
    for (int i = 0; i < g->node_count; i++)
        choose_form(w, &g->nodes[i]);
    add_ports(w, lasting, ports);
    return !w->memory->failed && !lasting->failed;
}
