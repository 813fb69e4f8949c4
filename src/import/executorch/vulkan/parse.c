// Reads a payload's FlatBuffer, and finds the constants that its calls write to: those are state.
#include "base/numbers.h"
#include "import/executorch/vulkan/graph.h"

#include <inttypes.h>
#include <string.h>

// Slots and tags of the schema.
enum { GRAPH_CALLS = 1, GRAPH_VALUES, GRAPH_INPUTS, GRAPH_OUTPUTS, GRAPH_CONSTANTS };
enum { CALL_NAME = 1, CALL_ARGS };
enum { TENSOR_DTYPE, TENSOR_DIMS, TENSOR_CONSTANT, TENSOR_HOST_DTYPE = 6 };
enum { BYTES_OFFSET, BYTES_LENGTH, BYTES_KEY };
enum {
    TAG_NULL = 1,
    TAG_INT,
    TAG_DOUBLE,
    TAG_BOOL,
    TAG_TENSOR,
    TAG_INTS,
    TAG_DOUBLES,
    TAG_BOOLS,
    TAG_LIST,
    TAG_STRING,
    TAG_SYMINT,
};
#define SAME_DTYPE 127

typedef struct parser {
    et_loader *loader;
    pum_flat_vector constants;
    pum_bytes data;
    vk_value *values;
    int value_count;
    int *meanings;
    bool *is_set;
} parser;

// Values ------------------------------------------------------------------------------------------

// Empty after a failure.
static vk_ids read_ids(parser *p, pum_flat_vector numbers)
{
    int *ids = ET_NEW(p->loader, int, numbers.count);
    for (int i = 0; ids && i < numbers.count; i++) {
        int64_t id = pum_flat_int_at(numbers, i);
        if (id < 0 || id >= p->value_count)
            pum_et_fail(p->loader, PUM_BAD_MODEL, "there is no value %" PRId64, id);
        ids[i] = (int)id;
    }
    return (vk_ids){ids, ids && p->loader->status == PUM_OK ? numbers.count : 0};
}

static et_value read_numbers(parser *p, pum_flat_table list, uint64_t tag)
{
    pum_flat_vector numbers = pum_flat_numbers(list, 0, tag == TAG_BOOLS ? 1 : 8);
    et_value *items = ET_NEW(p->loader, et_value, numbers.count);
    for (int i = 0; items && i < numbers.count; i++)
        items[i] = tag == TAG_DOUBLES ? pum_et_of_double(pum_flat_real_at(numbers, i))
                   : tag == TAG_BOOLS ? pum_et_of_bool(pum_flat_int_at(numbers, i) != 0)
                                      : pum_et_of_int(pum_flat_int_at(numbers, i));
    return pum_et_of_list(items, items ? numbers.count : 0);
}

static bool find_constant(parser *p, int64_t index, pum_bytes *out)
{
    if (index >= p->constants.count)
        return pum_et_fail(p->loader, PUM_BAD_MODEL, "there is no constant %" PRId64, index);
    pum_flat_table entry = pum_flat_table_at(p->constants, index);
    uint64_t offset = pum_flat_uint(entry, BYTES_OFFSET, 8, 0);
    if (offset == UINT64_MAX)
        return pum_et_find_data(p->loader, pum_flat_string(entry, BYTES_KEY), out);
    return pum_flat_cut(p->data, offset, pum_flat_uint(entry, BYTES_LENGTH, 8, 0), out) ||
           pum_et_fail(p->loader, PUM_BAD_MODEL, "constant %" PRId64 " lies outside the payload",
                       index);
}

// `force_fp16` narrows every float for the sake of upstream's shaders. Weights have been rounded
// for good, but other tensors get back the type that the host sees: precision is the session's.
static void read_tensor(parser *p, pum_flat_table tensor, vk_value *out)
{
    static const pum_dtype dtypes[] = {PUM_BOOL,    PUM_UINT8,   PUM_INT8,    PUM_INT32,
                                       PUM_FLOAT16, PUM_FLOAT32, PUM_FLOAT64, PUM_INT64};
    int64_t constant = pum_flat_int(tensor, TENSOR_CONSTANT, 4, 0);
    uint64_t code = pum_flat_uint(tensor, TENSOR_HOST_DTYPE, 1, SAME_DTYPE);
    if (constant >= 0 || code == SAME_DTYPE)
        code = pum_flat_uint(tensor, TENSOR_DTYPE, 1, 0);
    if (code >= PUM_COUNT_OF(dtypes)) {
        pum_et_fail(p->loader, PUM_UNSUPPORTED, "a tensor has the unknown type %" PRIu64, code);
        return;
    }
    out->kind = constant < 0 ? VK_TENSOR : VK_CONSTANT;
    out->dtype = dtypes[code];

    pum_bytes bytes = {0};
    if (!pum_et_load_shape(p->loader, pum_flat_numbers(tensor, TENSOR_DIMS, 4), &out->bound) ||
        constant < 0 || !find_constant(p, constant, &bytes))
        return;
    if (bytes.size / pum_dtype_size(out->dtype) < (size_t)pum_shape_count(&out->bound))
        pum_et_fail(p->loader, PUM_BAD_MODEL,
                    "constant %" PRId64 " has %zu bytes, too few for %s of shape %s", constant,
                    bytes.size, pum_dtype_name(out->dtype), pum_shape_format(&out->bound).text);
    out->data = bytes.size > 0 ? (const void *)bytes.data : "";
}

static void read_value(parser *p, pum_flat_table value, vk_value *out)
{
    uint64_t tag = pum_flat_uint(value, 0, 1, 0);
    pum_flat_table content = pum_flat_child(value, 1);
    switch (tag) {
    case TAG_NULL:
        break;
    case TAG_INT:
        out->literal = pum_et_of_int(pum_flat_int(content, 0, 8, 0));
        break;
    case TAG_DOUBLE:
        out->literal = pum_et_of_double(pum_flat_real(content, 0, 8, 0));
        break;
    case TAG_BOOL:
        out->literal = pum_et_of_bool(pum_flat_int(content, 0, 1, 0) != 0);
        break;
    case TAG_STRING:
        out->literal = (et_value){ET_STRING, .string = pum_flat_string(content, 0)};
        break;
    case TAG_INTS:
    case TAG_DOUBLES:
    case TAG_BOOLS:
        out->literal = read_numbers(p, content, tag);
        break;
    case TAG_SYMINT:
        *out = (vk_value){VK_SYMINT, pum_et_of_int(pum_flat_int(content, 0, 4, 0)),
                          .dtype = PUM_INT64};
        break;
    case TAG_LIST:
        out->kind = VK_LIST;
        out->list = read_ids(p, pum_flat_numbers(content, 0, 4));
        break;
    case TAG_TENSOR:
        read_tensor(p, content, out);
        break;
    default:
        pum_et_fail(p->loader, PUM_UNSUPPORTED, "a value is of the unknown kind %" PRIu64, tag);
    }
}

// Reading and writing them ------------------------------------------------------------------------

// The items of a list, or else the value alone.
static vk_ids spread(const parser *p, const int *id)
{
    return p->values[*id].kind == VK_LIST ? p->values[*id].list : (vk_ids){id, 1};
}

static void note_reads(parser *p, vk_ids ids)
{
    for (int i = 0; i < ids.count; i++) {
        vk_ids items = spread(p, &ids.items[i]);
        for (int k = 0; k < items.count; k++) {
            int id = items.items[k];
            if (p->values[id].kind == VK_LIST)
                pum_et_fail(p->loader, PUM_BAD_MODEL, "list %d lies within a list", id);
            else if (p->values[id].kind == VK_TENSOR && !p->is_set[id])
                pum_et_fail(p->loader, PUM_BAD_MODEL, "tensor %d is read before it is set", id);
        }
    }
}

// Equal constants share their bytes, but each value that is written to is a state of its own.
static void make_state(parser *p, int id, const char *node, bool is_cache)
{
    vk_value *value = &p->values[p->meanings[id]];
    if (value->kind != VK_CONSTANT)
        return;
    value->kind = VK_STATE;
    value->state =
        pum_et_declare_state(p->loader, node, value->dtype, value->bound, value->data, is_cache);
}

static void note_set(parser *p, int id)
{
    vk_kind kind = p->values[id].kind;
    if (kind != VK_TENSOR && kind != VK_SYMINT && kind != VK_STATE)
        pum_et_fail(p->loader, PUM_BAD_MODEL, "value %d cannot be set", id);
    p->is_set[id] = true;
}

// Calls -------------------------------------------------------------------------------------------

static void note_caches(parser *p, const vk_call *call)
{
    static const struct {
        const char *op;
        int arg;
    } caches[] = {
        {"llama.sdpa_with_kv_cache", 3},
        {"llama.sdpa_with_kv_cache", 4},
        {"llama.update_cache", 1},
        {"llama.update_cache_with_indices", 1},
    };
    for (size_t i = 0; call->op && i < PUM_COUNT_OF(caches); i++)
        if (caches[i].arg < call->args.count && strcmp(call->op->name, caches[i].op) == 0)
            make_state(p, call->args.items[caches[i].arg], call->node, true);
}

// A result that is a constant is a buffer of the model, changed in place.
static void note_results(parser *p, vk_call *call, const char *op)
{
    int *names = ET_NEW(p->loader, int, call->results.count);
    for (int i = 0; names && i < call->results.count; i++) {
        int id = p->meanings[call->results.items[i]];
        const vk_value *value = &p->values[id];
        make_state(p, id, call->node, false);
        note_set(p, id);
        if (value->kind == VK_TENSOR)
            names[i] =
                pum_et_declare_value(p->loader, call->node, op, i, value->dtype, value->bound.rank);
    }
    call->names = names;
}

// Upstream uploads a constant with a call. False if it is another one.
static bool skip_upload(parser *p, const char *op, vk_ids ids)
{
    if (strcmp(op, "et_vk.prepack.default") != 0 || ids.count != 2)
        return false;
    int from = ids.items[0], to = ids.items[1];
    bool has_data = p->values[from].kind == VK_CONSTANT || p->values[from].kind == VK_STATE;
    if (!has_data || p->values[to].kind != VK_TENSOR || p->is_set[to])
        pum_et_fail(p->loader, PUM_BAD_MODEL, "value %d cannot be uploaded as value %d", from, to);
    p->meanings[to] = from;
    p->is_set[to] = true;
    return true;
}

// False if there is nothing to call.
static bool read_call(parser *p, pum_flat_table table, vk_call *out)
{
    const char *op = pum_et_load_text(p->loader, pum_flat_string(table, CALL_NAME));
    vk_ids ids = read_ids(p, pum_flat_numbers(table, CALL_ARGS, 4));
    if (ids.count == 0)
        return pum_et_fail(p->loader, PUM_BAD_MODEL, "a call of %s has no result", op);
    if (skip_upload(p, op, ids))
        return false;

    out->op = pum_et_find_op(p->loader, op);
    out->node = pum_et_name_node(p->loader, out->op ? out->op->name : op);
    out->args = (vk_ids){ids.items, ids.count - 1};
    out->results = spread(p, &ids.items[ids.count - 1]);
    note_reads(p, out->args);
    note_caches(p, out);
    note_results(p, out, op);
    return true;
}

static void read_graph(parser *p, pum_flat_table root, vk_graph *graph)
{
    pum_flat_vector values = pum_flat_tables(root, GRAPH_VALUES);
    pum_flat_vector tables = pum_flat_tables(root, GRAPH_CALLS);
    pum_et_count_nodes(p->loader, tables.count);
    vk_call *calls = ET_NEW(p->loader, vk_call, tables.count);
    p->constants = pum_flat_tables(root, GRAPH_CONSTANTS);
    p->value_count = values.count;
    p->values = ET_NEW(p->loader, vk_value, values.count);
    p->meanings = ET_NEW(p->loader, int, values.count);
    p->is_set = ET_NEW(p->loader, bool, values.count);
    *graph = (vk_graph){p->values, calls, p->meanings, values.count};

    for (int i = 0; i < values.count && p->loader->status == PUM_OK; i++) {
        p->meanings[i] = i;
        read_value(p, pum_flat_table_at(values, i), &p->values[i]);
    }
    graph->inputs = read_ids(p, pum_flat_numbers(root, GRAPH_INPUTS, 4));
    for (int i = 0; i < graph->inputs.count; i++)
        note_set(p, graph->inputs.items[i]);
    for (int i = 0; i < tables.count && p->loader->status == PUM_OK; i++)
        graph->call_count += read_call(p, pum_flat_table_at(tables, i), &calls[graph->call_count]);
    graph->outputs = read_ids(p, pum_flat_numbers(root, GRAPH_OUTPUTS, 4));
    note_reads(p, graph->outputs);
}

void pum_et_open_vulkan(et_loader *loader, pum_bytes bytes, et_payload *out)
{
    parser p = {loader};
    pum_flat flat = {0};
    vk_graph *graph = ET_NEW(loader, vk_graph, 1);
    if (!graph || !pum_et_split_payload(loader, bytes, "VH00", &flat.bytes, &p.data))
        return;
    if (!pum_flat_is(flat.bytes, "VK00")) {
        pum_et_fail(loader, PUM_BAD_MODEL, "the payload is not marked VK00");
        return;
    }
    read_graph(&p, pum_flat_root(&flat), graph);
    if (flat.damaged)
        pum_et_fail(loader, PUM_BAD_MODEL, "the payload is damaged");
    *out = (et_payload){graph, graph->inputs.count, graph->outputs.count};
}
