// How an op is written. Its prepare function cuts the work into units that do not depend on each
// other, such as rows, and names a kernel that computes any range of them. cpu.c does the rest:
// threads, scratch memory, and results that are empty, for which nothing here is ever called.
// Private to this folder.
#pragma once

#include "base/numbers.h"
#include "cpu/cpu.h"

#define PUM_CACHE_LINE 64

typedef struct pum_span {
    int64_t first, count;
} pum_span;

typedef struct pum_cpu_task {
    const pum_cpu_op *op;
    const void *state;
    const void *const *inputs;
    void *output;
    void *scratch;       // This thread's own, aligned to a cache line, with any contents.
    int64_t first, end;  // The units to compute.
} pum_cpu_task;

typedef struct pum_cpu_work {
    void (*kernel)(const pum_cpu_task *task);
    int64_t units;
    int64_t unit_cost;  // Roughly in elements touched; it keeps small jobs on one thread.
    int64_t scratch_bytes;
    void *state;
} pum_cpu_work;

// Returns false if memory runs out.
typedef bool pum_cpu_prepare_fn(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work);

pum_cpu_prepare_fn pum_cpu_prepare_elementwise;
pum_cpu_prepare_fn pum_cpu_prepare_cast;
pum_cpu_prepare_fn pum_cpu_prepare_copy;
pum_cpu_prepare_fn pum_cpu_prepare_permute;
pum_cpu_prepare_fn pum_cpu_prepare_slice;
pum_cpu_prepare_fn pum_cpu_prepare_broadcast;
pum_cpu_prepare_fn pum_cpu_prepare_concat;
pum_cpu_prepare_fn pum_cpu_prepare_pad;
pum_cpu_prepare_fn pum_cpu_prepare_gather;
pum_cpu_prepare_fn pum_cpu_prepare_update;
pum_cpu_prepare_fn pum_cpu_prepare_dequantize;
pum_cpu_prepare_fn pum_cpu_prepare_reduce;
pum_cpu_prepare_fn pum_cpu_prepare_scan;
pum_cpu_prepare_fn pum_cpu_prepare_norm;
pum_cpu_prepare_fn pum_cpu_prepare_softmax;
pum_cpu_prepare_fn pum_cpu_prepare_conv;
pum_cpu_prepare_fn pum_cpu_prepare_matmul;
pum_cpu_prepare_fn pum_cpu_prepare_integer_conv;
pum_cpu_prepare_fn pum_cpu_prepare_integer_matmul;
pum_cpu_prepare_fn pum_cpu_prepare_attention;
pum_cpu_prepare_fn pum_cpu_prepare_pool;
pum_cpu_prepare_fn pum_cpu_prepare_resize;
pum_cpu_prepare_fn pum_cpu_prepare_grid_sample;
pum_cpu_prepare_fn pum_cpu_prepare_recurrent;
pum_cpu_prepare_fn pum_cpu_prepare_zeros;  // For sums of no terms.

// Host ops stand apart: they are not cut into units, have several outputs and can fail.
bool pum_cpu_prepare_host(pum_cpu_op *op);
pum_status pum_cpu_run_host(const pum_cpu_op *op, const pum_cpu_args *args, pum_error *error);

static inline const pum_value *pum_cpu_input(const pum_cpu_op *op, int input)
{
    return pum_node_input(op->graph, op->node, input);
}

static inline const pum_value *pum_cpu_output(const pum_cpu_op *op)
{
    return pum_node_output(op->graph, op->node);
}

// The next cache line in memory that has that much to spare.
static inline void *pum_cpu_align(void *memory)
{
    return (char *)memory + (-(uintptr_t)memory & (PUM_CACHE_LINE - 1));
}

// Piece `index` of `total` things that are cut into pieces of `size`.
static inline pum_span pum_span_piece(int64_t index, int64_t size, int64_t total)
{
    return (pum_span){index * size, pum_min(size, total - index * size)};
}
