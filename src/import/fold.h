// Computes nodes whose inputs are all constant.
#pragma once

#include "base/hash.h"
#include "base/thread.h"
#include "graph/graph.h"

// Weights that have been derived from a file's, such as transposed or joined ones, kept so that
// emitting a model again costs nothing in proportion to its weights. A zeroed memory is empty. It
// must outlive the graphs that use it, and constants outside a graph's arena must outlive it.
typedef struct pum_folds {
    pum_arena arena;
    struct pum_fold *entries;
    size_t count, capacity;
} pum_folds;

// What is kept under `key`, or NULL.
const void *pum_folds_recall(const pum_folds *folds, pum_hash key);
// `data` lies in the memory's arena.
pum_status pum_folds_remember(pum_folds *folds, pum_hash key, const void *data, pum_error *error);

// Whether the inputs are constant, and the result not so much larger that computing it is cheaper.
bool pum_is_worth_folding(const pum_graph *graph, const pum_node *node, const pum_value *result);

// Runs `node` on the CPU now, at the cost of the graph's quota of work. `pool` may be NULL.
pum_status pum_compute_now(pum_graph *graph, const pum_node *node, const void *const *inputs,
                           void *const *outputs, pum_pool *pool, pum_error *error);

// Adds the result of `node` as a constant. `folds` and `pool` may be NULL.
pum_status pum_fold(pum_graph *graph, pum_node node, pum_value result, pum_folds *folds,
                    pum_pool *pool, pum_error *error, pum_id *out);
