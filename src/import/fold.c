#include "import/fold.h"

#include "base/numbers.h"
#include "cpu/cpu.h"
#include "graph/settings.h"

// A folded result may have this many elements, or be this many times as large as its inputs.
#define FOLD_ELEMENTS (1 << 20)
#define FOLD_GROWTH 8

// An input up to this size is known by its content, and a larger one by its address.
#define SMALL_BYTES 16384
// A piece of weights with this many elements has been cut to fit a device, not an input.
#define LARGE_PIECE (1 << 22)

struct pum_fold {
    pum_hash key;
    const void *data;
};

bool pum_is_worth_folding(const pum_graph *graph, const pum_node *node, const pum_value *result)
{
    if (node->op == PUM_OP_DEQUANTIZE)
        return false;
    int64_t read = 0;
    for (int i = 0; i < node->input_count; i++) {
        const pum_value *input = pum_node_input(graph, node, i);
        if (input->kind != PUM_VALUE_CONSTANT)
            return false;
        read += pum_shape_count(&input->shape);
    }
    int64_t written = pum_shape_count(&result->shape);
    return written <= FOLD_ELEMENTS || written / FOLD_GROWTH <= read;
}

static pum_hash hash_form(pum_hash seed, const pum_value *value)
{
    seed = pum_hash_bytes(seed, &value->dtype, sizeof value->dtype);
    return pum_hash_bytes(seed, value->shape.dims, (size_t)value->shape.rank * sizeof(pum_dim));
}

// False unless the node turns lasting weights into others of about their size. What depends on an
// input's size, such as the first rows of a table, would make the memory grow without bound.
static bool make_key(const pum_graph *graph, const pum_node *node, const pum_value *result,
                     pum_hash *key)
{
    int64_t largest = 0, total = 0, count = pum_shape_count(&result->shape);
    for (int i = 0; i < node->input_count; i++) {
        const pum_value *input = pum_node_input(graph, node, i);
        if (pum_value_bytes(input) <= SMALL_BYTES)
            continue;
        if (pum_arena_owns(&graph->arena, input->data))
            return false;
        largest = pum_max(largest, pum_shape_count(&input->shape));
        total += pum_shape_count(&input->shape);
    }
    if (count < pum_min(largest, LARGE_PIECE) || total == 0 || count > 4 * total)
        return false;

    pum_settings settings = pum_node_settings(node, result->shape.rank);
    *key = hash_form(pum_hash_bytes((pum_hash){node->op}, &settings, sizeof settings), result);
    for (int i = 0; i < node->input_count; i++) {
        const pum_value *input = pum_node_input(graph, node, i);
        size_t bytes = (size_t)pum_value_bytes(input);
        *key = hash_form(*key, input);
        *key = bytes <= SMALL_BYTES ? pum_hash_bytes(*key, input->data, bytes)
                                    : pum_hash_bytes(*key, &input->data, sizeof input->data);
    }
    return true;
}

const void *pum_folds_recall(const pum_folds *folds, pum_hash key)
{
    for (size_t i = 0; i < folds->count; i++)
        if (pum_hash_equal(folds->entries[i].key, key))
            return folds->entries[i].data;
    return NULL;
}

pum_status pum_folds_remember(pum_folds *folds, pum_hash key, const void *data, pum_error *error)
{
    struct pum_fold *entries =
        pum_arena_grow(&folds->arena, folds->entries, folds->count, sizeof *entries);
    if (!entries)
        return pum_out_of_memory(error);
    entries[folds->count++] = (struct pum_fold){key, data};
    folds->entries = entries;
    return PUM_OK;
}

static pum_status compute(const pum_graph *graph, const pum_node *node, pum_pool *pool,
                          pum_arena *arena, pum_error *error, void *data)
{
    pum_cpu_op op;
    PUM_TRY(pum_cpu_prepare(graph, node, pool, arena, error, &op));
    const void **inputs = PUM_NEW(arena, const void *, node->input_count);
    void *scratch = pum_arena_alloc(arena, op.scratch_bytes, 1);
    if (!inputs || !scratch)
        return pum_out_of_memory(error);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = pum_node_input(graph, node, i)->data;
    pum_cpu_args args = {.inputs = inputs, .outputs = &data, .scratch = scratch};
    return pum_cpu_run(&op, &args, error);
}

pum_status pum_fold(pum_graph *graph, pum_node node, pum_value result, pum_folds *folds,
                    pum_pool *pool, pum_error *error, pum_id *out)
{
    pum_hash key = {0};
    if (folds && !make_key(graph, &node, &result, &key))
        folds = NULL;
    result.kind = PUM_VALUE_CONSTANT;
    result.data = folds ? pum_folds_recall(folds, key) : NULL;
    if (result.data)
        return pum_graph_add_value(graph, &result, error, out);

    void *data = PUM_NEW(folds ? &folds->arena : &graph->arena, char, pum_value_bytes(&result));
    if (!data)
        return pum_out_of_memory(error);
    result.data = data;
    PUM_TRY(pum_graph_add_value(graph, &result, error, out));
    node.output = *out;
    node.output_count = 1;

    pum_arena scratch = {0};
    pum_status status = compute(graph, &node, pool, &scratch, error, data);
    pum_arena_release(&scratch);
    return status == PUM_OK && folds ? pum_folds_remember(folds, key, data, error) : status;
}
