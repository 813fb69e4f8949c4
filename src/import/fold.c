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

#define FIRST_CAPACITY 16  // A power of two.

// An entry of a hash table with linear probing, which is at most half full. Free without data.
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

// The entry that holds `key`, or the free one where it belongs.
static struct pum_fold *probe(const pum_folds *folds, pum_hash key)
{
    for (size_t at = (size_t)key.low;; at++) {
        struct pum_fold *entry = &folds->entries[at & (folds->capacity - 1)];
        if (!entry->data || pum_hash_equal(entry->key, key))
            return entry;
    }
}

const void *pum_folds_recall(const pum_folds *folds, pum_hash key)
{
    return folds->count > 0 ? probe(folds, key)->data : NULL;
}

pum_status pum_folds_remember(pum_folds *folds, pum_hash key, const void *data, pum_error *error)
{
    if (2 * folds->count >= folds->capacity) {
        pum_folds larger = {.capacity = folds->capacity ? 2 * folds->capacity : FIRST_CAPACITY};
        if (!(larger.entries = PUM_NEW(&folds->arena, struct pum_fold, larger.capacity)))
            return pum_out_of_memory(error);
        for (size_t i = 0; i < folds->capacity; i++)
            if (folds->entries[i].data)
                *probe(&larger, folds->entries[i].key) = folds->entries[i];
        folds->entries = larger.entries;
        folds->capacity = larger.capacity;
    }
    *probe(folds, key) = (struct pum_fold){key, data};
    folds->count++;
    return PUM_OK;
}

static pum_status compute(pum_graph *graph, const pum_node *node, pum_cpu_args args, pum_pool *pool,
                          pum_arena *arena, pum_error *error)
{
    // Preparing takes time too, so the cost that the shapes tell is paid first.
    int64_t flops = pum_node_flops(graph, node), cost;
    PUM_TRY(pum_quota_spend(&graph->quotas, PUM_QUOTA_WORK, flops, error));
    pum_cpu_op op;
    PUM_TRY(pum_cpu_prepare(graph, node, pool, arena, error, &op));
    if (!pum_checked_mul(op.units, op.unit_cost, &cost))
        cost = INT64_MAX;
    PUM_TRY(pum_quota_spend(&graph->quotas, PUM_QUOTA_WORK, pum_max(cost - flops, 0), error));
    PUM_TRY(pum_quota_check(&graph->quotas, PUM_QUOTA_CONSTANTS, (int64_t)op.worker_bytes, error));
    args.scratch = pum_arena_alloc(arena, op.scratch_bytes, 1);
    return args.scratch ? pum_cpu_run(&op, &args, error) : pum_out_of_memory(error);
}

pum_status pum_compute_now(pum_graph *graph, const pum_node *node, const void *const *inputs,
                           void *const *outputs, pum_pool *pool, pum_error *error)
{
    pum_arena arena = {0};
    pum_status status = compute(graph, node, (pum_cpu_args){inputs, outputs}, pool, &arena, error);
    pum_arena_release(&arena);
    return status;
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

    PUM_TRY(pum_quota_spend(&graph->quotas, PUM_QUOTA_CONSTANTS, pum_value_bytes(&result), error));
    void *data = PUM_NEW(folds ? &folds->arena : &graph->arena, char, pum_value_bytes(&result));
    const void **inputs = PUM_NEW(&graph->arena, const void *, node.input_count);
    if (!data || !inputs)
        return pum_out_of_memory(error);
    for (int i = 0; i < node.input_count; i++)
        inputs[i] = pum_node_input(graph, &node, i)->data;
    result.data = data;
    PUM_TRY(pum_graph_add_value(graph, &result, error, out));
    node.output = *out;
    node.output_count = 1;
    PUM_TRY(pum_compute_now(graph, &node, inputs, &data, pool, error));
    return folds ? pum_folds_remember(folds, key, data, error) : PUM_OK;
}
