// The passes turn a graph into a program: groups of nodes, each of which is one kernel or one step
// on the CPU, and a layout for each value that reaches memory.
//
// A value that is not stored is a formula of others, and is evaluated wherever it is read. That is
// all there is to views and to fusion on the input side. On the output side, a group's anchor hands
// its results to an epilogue of element-wise nodes and views, and only the last value is stored.
// In a product with a single row, a norm or reduction of a whole tensor can be a formula too.
#pragma once

#include "base/caps.h"
#include "import/fold.h"

// Kernels work on this many neighbours along one axis at a time: 16 bytes of fp16.
#define PUM_LANES 8
#define PUM_NO_AXIS (-1)
#define PUM_MOST_EPILOGUE 48
// The norms and reductions within the row of a product, and the elements of one.
#define PUM_MOST_SWEEPS 4
#define PUM_MOST_SWEPT 16384

typedef struct pum_target {
    const pum_caps *caps;  // NULL if everything runs on the CPU.
    bool fp16;
    bool elastic;      // Kernels bind the parameters too.
    uint32_t cpu_ops;  // A bit for each pum_op whose kernels the driver refuses.
} pum_target;

// A value is either dense, that is row-major as the host has it, or padded: then the lane axis is
// innermost and filled up with zeros to a multiple of PUM_LANES, and the others keep their order.
// For an image whose lanes are its channels, that is the channels-last layout.
typedef struct pum_layout {
    int lanes;  // The axis along which the value is best read. Also set if it is not stored.
    bool stored;
    bool dense;
    pum_dtype dtype;  // In memory: float16 for a value that has been narrowed.
    pum_id home;      // Whose memory it lies in: its own, a concat's or an updated state's.
    int64_t offset;   // This and the strides count elements.
    int64_t strides[PUM_MAX_RANK];
    int64_t bytes;  // Of the home's memory; a multiple of 16.
} pum_layout;

typedef struct pum_group {
    pum_id anchor;  // The node that decides the kernel.
    bool on_cpu;    // If so, the anchor is all there is.
    // The axis of the anchor's output along which it hands over PUM_LANES results at a time, or
    // PUM_NO_AXIS for single ones.
    int lanes;
    const pum_id *epilogue;  // Nodes, in order.
    int epilogue_count;
    pum_id result;    // The value that is stored.
    bool contiguous;  // The result is dense, and lanes lie in it as aligned runs of four.
} pum_group;

// A node as it was before any was rewritten or given to a plug-in, for reports.
typedef struct pum_original {
    const char *name, *op;
    const char *reason;  // Why it stays with Pumice although there is a plug-in; otherwise NULL.
} pum_original;

typedef struct pum_program {
    pum_graph graph;  // Its arena holds the rest too.
    pum_target target;
    pum_folds *folds;               // May be NULL.
    bool keeps_state;               // As it is: updates are seen within the run, and do not last.
    const pum_dtype *state_dtypes;  // How each of the session's states is stored; needed to lower.
    bool rewritten;

    // Of an elastic program (sizes.h): the numbers that are only bounds, and the input that holds
    // what they stand for in a run. Otherwise NULL.
    const int64_t *sizes;
    int size_count;
    pum_id parameters;

    pum_layout *layouts;  // One for each value.
    pum_group *groups;    // In an order in which they can run.
    int group_count;

    pum_original *originals;
    int original_count;
} pum_program;

// Runs the passes that replace `program->graph`, for `program->target`.
pum_status pum_program_rewrite(pum_program *program, pum_pool *pool, pum_error *error);

// Does that unless it has been done, and fills in the layouts and the groups.
pum_status pum_program_lower(pum_program *program, pum_pool *pool, pum_error *error);

// The index in `program->sizes` of a dimension, a stride or an offset; -1 if it never varies.
int pum_program_find_size(const pum_program *program, int64_t number);

static inline bool pum_program_varies(const pum_program *program, int64_t number)
{
    return pum_program_find_size(program, number) >= 0;
}

bool pum_runs_on_cpu(const pum_graph *graph, const pum_node *node, const pum_target *target);
// A state counts too, if the GPU holds it.
bool pum_is_computed_on_gpu(const pum_graph *graph, pum_id x, const pum_target *target);

// The value that `value` is a mere view of. `*axis`, unless PUM_NO_AXIS, must run along one axis of
// that value, which replaces it; otherwise this gives PUM_NONE.
pum_id pum_program_behind_views(const pum_program *program, pum_id value, int *axis);

// The same, but PUM_NONE too unless that value is stored.
pum_id pum_program_view_source(const pum_program *program, pum_id value, int *axis);

// If `value` is expanded from codes in memory wherever it is read, the node that does so; else
// NULL.
const pum_node *pum_program_packing_of(const pum_program *program, pum_id value);

// Whether `value` is a constant that kernels hold in their code instead of reading it.
bool pum_is_literal(const pum_value *value);

// Whether a convolution is computed as a matrix product, or else output by output.
bool pum_conv_is_product(const pum_graph *graph, const pum_node *conv);
