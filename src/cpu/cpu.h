// What each op means, in plain C: the oracle of the tests, the constant folder and the fallback.
//
// A node is prepared once and can then be run any number of times, without allocating. All tensors
// are dense and row-major, and outputs do not overlap inputs, but for an update: its output is the
// memory of its first input.
#pragma once

#include "base/thread.h"
#include "graph/graph.h"

#include <stdatomic.h>

struct pum_cpu_task;

typedef struct pum_cpu_op {
    const pum_graph *graph;
    const pum_node *node;
    pum_pool *pool;        // May be NULL.
    void *state;           // What the op worked out in advance, such as packed weights.
    size_t scratch_bytes;  // Working memory that a run needs.

    // How the work is shared out; see op.h.
    void (*kernel)(const struct pum_cpu_task *task);
    int64_t units, units_per_task;
    size_t worker_bytes;
    int64_t unit_cost;
} pum_cpu_op;

typedef struct pum_cpu_args {
    const void *const *inputs;  // One for each input of the node, constants included.
    void *const *outputs;
    void *scratch;  // Aligned to 16 bytes.
    // One for each output: receives its outermost dimension. Only ragged host ops touch it, and it
    // may be NULL.
    int64_t *rows;
    const atomic_bool *cancelled;  // Once this is set, the rest is left undone. May be NULL.
} pum_cpu_args;

// `graph`, `node`, `pool` and `arena`, which takes the state, must outlive the op. Constant
// weights may be read now rather than at each run. Fails only if memory runs out.
pum_status pum_cpu_prepare(const pum_graph *graph, const pum_node *node, pum_pool *pool,
                           pum_arena *arena, pum_error *error, pum_cpu_op *out);

// Only host ops can fail.
pum_status pum_cpu_run(const pum_cpu_op *op, const pum_cpu_args *args, pum_error *error);
