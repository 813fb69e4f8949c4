#include "plugin/view.h"

static const char *const ops[PUM_OP_COUNT] = {
    [PUM_OP_CAST] = "cast",           [PUM_OP_COPY] = "copy",
    [PUM_OP_RESHAPE] = "reshape",     [PUM_OP_PERMUTE] = "permute",
    [PUM_OP_SLICE] = "slice",         [PUM_OP_BROADCAST] = "broadcast",
    [PUM_OP_CONCAT] = "concat",       [PUM_OP_PAD] = "pad",
    [PUM_OP_GATHER] = "gather",       [PUM_OP_DEQUANTIZE] = "dequantize",
    [PUM_OP_REDUCE] = "reduce",       [PUM_OP_SCAN] = "scan",
    [PUM_OP_NORM] = "norm",           [PUM_OP_SOFTMAX] = "softmax",
    [PUM_OP_CONV] = "conv",           [PUM_OP_MATMUL] = "matmul",
    [PUM_OP_ATTENTION] = "attention", [PUM_OP_POOL] = "pool",
    [PUM_OP_RESIZE] = "resize",       [PUM_OP_GRID_SAMPLE] = "grid_sample",
    [PUM_OP_RECURRENT] = "recurrent",
};

static const char *const functions[PUM_FN_COUNT] = {
    [PUM_FN_NEG] = "neg",
    [PUM_FN_ABS] = "abs",
    [PUM_FN_SIGN] = "sign",
    [PUM_FN_FLOOR] = "floor",
    [PUM_FN_CEIL] = "ceil",
    [PUM_FN_TRUNC] = "trunc",
    [PUM_FN_ROUND_EVEN] = "round_even",
    [PUM_FN_ROUND_AWAY] = "round_away",
    [PUM_FN_SQRT] = "sqrt",
    [PUM_FN_RSQRT] = "rsqrt",
    [PUM_FN_EXP] = "exp",
    [PUM_FN_EXPM1] = "expm1",
    [PUM_FN_LOG] = "log",
    [PUM_FN_LOG1P] = "log1p",
    [PUM_FN_SIN] = "sin",
    [PUM_FN_COS] = "cos",
    [PUM_FN_TAN] = "tan",
    [PUM_FN_ASIN] = "asin",
    [PUM_FN_ACOS] = "acos",
    [PUM_FN_ATAN] = "atan",
    [PUM_FN_SINH] = "sinh",
    [PUM_FN_COSH] = "cosh",
    [PUM_FN_TANH] = "tanh",
    [PUM_FN_ASINH] = "asinh",
    [PUM_FN_ACOSH] = "acosh",
    [PUM_FN_ATANH] = "atanh",
    [PUM_FN_ERF] = "erf",
    [PUM_FN_SIGMOID] = "sigmoid",
    [PUM_FN_SOFTPLUS] = "softplus",
    [PUM_FN_BITCAST] = "bitcast",
    [PUM_FN_ADD] = "add",
    [PUM_FN_SUB] = "sub",
    [PUM_FN_MUL] = "mul",
    [PUM_FN_MIN] = "min",
    [PUM_FN_MAX] = "max",
    [PUM_FN_DIV] = "div",
    [PUM_FN_FMOD] = "fmod",
    [PUM_FN_POW] = "pow",
    [PUM_FN_ATAN2] = "atan2",
    [PUM_FN_PRELU] = "prelu",
    [PUM_FN_AND] = "and",
    [PUM_FN_OR] = "or",
    [PUM_FN_XOR] = "xor",
    [PUM_FN_SHIFT] = "shift",
    [PUM_FN_LESS] = "less",
    [PUM_FN_LESS_EQUAL] = "less_equal",
    [PUM_FN_EQUAL] = "equal",
    [PUM_FN_SELECT] = "select",
    [PUM_FN_RESCALE] = "rescale",
    [PUM_FN_RESCALE_TWICE] = "rescale_twice",
};

const char *pum_view_op(const pum_node *node)
{
    return node->op == PUM_OP_ELEMENTWISE ? functions[node->attrs.function] : ops[node->op];
}

bool pum_view_has_op(const char *word, size_t length)
{
    for (int i = 0; i < PUM_OP_COUNT + PUM_FN_COUNT; i++) {
        const char *op = i < PUM_OP_COUNT ? ops[i] : functions[i - PUM_OP_COUNT];
        if (op && strlen(op) == length && memcmp(op, word, length) == 0)
            return true;
    }
    return false;
}

// Making a view -----------------------------------------------------------------------------------

// One side of a view, by the indices of both graphs.
typedef struct border {
    int32_t *inner;
    pum_id *outer;
    int32_t count;
} border;

typedef struct viewer {
    const pum_graph *graph;
    pum_arena *arena;
    int32_t *places;  // For each value of the graph, 1 + its index in the view, or 0.
    pum_plugin_value *values;
    pum_plugin_node *nodes;
    int32_t value_count, node_count;
    border inputs, outputs;
} viewer;

static int32_t add_value(viewer *v, pum_id id, int32_t producer)
{
    const pum_value *value = &v->graph->values[id];
    const void *data = value->kind == PUM_VALUE_CONSTANT ? value->data : NULL;
    v->values[v->value_count] =
        (pum_plugin_value){pum_tensor_of_shape(value->dtype, &value->shape, data), producer};
    v->places[id] = ++v->value_count;
    return v->value_count - 1;
}

static void add_to_border(border *side, int32_t inner, pum_id outer)
{
    side->inner[side->count] = inner;
    side->outer[side->count++] = outer;
}

static bool add_node(viewer *v, const pum_node *node)
{
    int32_t *inputs = PUM_NEW(v->arena, int32_t, node->input_count);
    for (int i = 0; inputs && i < node->input_count; i++) {
        pum_id id = node->inputs[i];
        bool is_new = !v->places[id];
        inputs[i] = is_new ? add_value(v, id, -1) : v->places[id] - 1;
        if (is_new && v->graph->values[id].kind != PUM_VALUE_CONSTANT)
            add_to_border(&v->inputs, inputs[i], id);
    }
    pum_plugin_node *out = &v->nodes[v->node_count];
    *out = (pum_plugin_node){pum_view_op(node), node->name, inputs, node->input_count,
                             add_value(v, node->output, v->node_count)};
    v->node_count++;
    return inputs && pum_view_attributes(v->graph, node, v->arena, out);
}

// For a value that is used outside. Forgetting its place keeps it from being added twice.
static void export_value(viewer *v, pum_id id)
{
    if (v->places[id] && v->values[v->places[id] - 1].producer >= 0)
        add_to_border(&v->outputs, v->places[id] - 1, id);
    v->places[id] = 0;
}

static bool make_room(viewer *v, const bool *chosen)
{
    int64_t nodes = 0, operands = 0;
    for (int n = 0; n < v->graph->node_count; n++) {
        nodes += chosen[n];
        operands += chosen[n] ? v->graph->nodes[n].input_count : 0;
    }
    v->values = PUM_NEW(v->arena, pum_plugin_value, nodes + operands);
    v->nodes = PUM_NEW(v->arena, pum_plugin_node, nodes);
    v->inputs = (border){PUM_NEW(v->arena, int32_t, operands), PUM_NEW(v->arena, pum_id, operands)};
    v->outputs = (border){PUM_NEW(v->arena, int32_t, nodes), PUM_NEW(v->arena, pum_id, nodes)};
    return v->values && v->nodes && v->inputs.inner && v->inputs.outer && v->outputs.inner &&
           v->outputs.outer;
}

bool pum_view_create(const pum_graph *graph, const bool *chosen, pum_arena *arena, pum_view *out)
{
    pum_arena scratch = {0};
    viewer v = {graph, arena, PUM_NEW(&scratch, int32_t, graph->value_count)};
    bool ok = v.places && make_room(&v, chosen);
    for (int n = 0; ok && n < graph->node_count; n++)
        ok = !chosen[n] || add_node(&v, &graph->nodes[n]);
    for (int i = 0; ok && i < graph->output_count; i++)
        export_value(&v, graph->outputs[i]);
    for (int n = 0; ok && n < graph->node_count; n++)
        for (int i = 0; !chosen[n] && i < graph->nodes[n].input_count; i++)
            export_value(&v, graph->nodes[n].inputs[i]);
    pum_arena_release(&scratch);

    *out = (pum_view){{sizeof out->graph, v.values, v.nodes, v.inputs.inner, v.outputs.inner,
                       v.value_count, v.node_count, v.inputs.count, v.outputs.count},
                      v.inputs.outer,
                      v.outputs.outer};
    return ok;
}

// Hashing one -------------------------------------------------------------------------------------

static pum_hash hash_tensor(pum_hash hash, const pum_tensor *tensor)
{
    pum_value value = {.dtype = tensor->dtype, .shape = pum_shape_of_tensor(tensor)};
    hash = pum_hash_bytes(hash, &tensor->dtype, sizeof tensor->dtype);
    hash = pum_hash_bytes(hash, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    return tensor->data ? pum_hash_bytes(hash, tensor->data, (size_t)pum_value_bytes(&value))
                        : hash;
}

static pum_hash hash_node(pum_hash hash, const pum_plugin_node *node)
{
    hash = pum_hash_bytes(hash, node->op, strlen(node->op));
    hash = pum_hash_bytes(hash, node->inputs, (size_t)node->input_count * sizeof *node->inputs);
    for (int i = 0; i < node->attribute_count; i++) {
        const pum_attribute *a = &node->attributes[i];
        hash = a->text ? pum_hash_bytes(hash, a->text, strlen(a->text))
                       : pum_hash_bytes(hash, a->numbers, a->count * sizeof *a->numbers);
    }
    return hash;
}

pum_hash pum_view_hash(const char *signature, const pum_plugin_graph *graph)
{
    pum_hash seed = pum_hash_bytes((pum_hash){0}, signature, strlen(signature));
    for (int i = 0; i < graph->value_count; i++)
        seed = hash_tensor(seed, &graph->values[i].tensor);
    for (int i = 0; i < graph->node_count; i++)
        seed = hash_node(seed, &graph->nodes[i]);
    return pum_hash_bytes(seed, graph->outputs, (size_t)graph->output_count * sizeof(int32_t));
}
