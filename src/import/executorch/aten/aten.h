// PyTorch's own ops: what their spellings share, and their tables.
//
// The program declares the type of each result, so PyTorch's rules of promotion come down to
// working in that type. The overloads of a name are told apart by their arguments.
#pragma once

#include "base/numbers.h"
#include "import/executorch/op.h"
#include "import/formulas.h"
#include "import/spell.h"

#include <inttypes.h>

// Arguments ---------------------------------------------------------------------------------------

// An argument in the result's working type, or as int32 if that is bool; and as float32.
pum_id pum_aten_operand(et_call *call, int index);
pum_id pum_aten_real(et_call *call, int index);

// The type in which the first two arguments are compared.
pum_dtype pum_aten_common_dtype(et_call *call);

// An integer, saturated at 2^31 either way, so that the product of two cannot overflow.
int64_t pum_aten_int(et_call *call, int index, int64_t fallback);

// A list of integers, each saturated so, as a shape. Its dimensions are not checked.
pum_shape pum_aten_sizes(et_call *call, int index);

// A number for each of `count` spatial axes, none below `least`. A list of one serves them all, and
// an empty list leaves `out` as it is. False after any failure.
bool pum_aten_spatial(et_call *call, int index, const char *what, int count, int64_t least,
                      int64_t *out);

// An axis of the first argument; a set of them, from a list or from one number.
int pum_aten_axis(et_call *call, int index, int64_t fallback);
pum_axes pum_aten_axes(et_call *call, int index);

// Whether a number is known only at run time.
bool pum_aten_varies(const et_call *call, int index);

// Has the session refuse an index outside its axis. The second also counts negative ones from the
// end.
void pum_aten_limit_indices(et_call *call, pum_id indices, int64_t extent);
pum_id pum_aten_checked_indices(et_call *call, pum_id indices, int64_t extent);

// Results -----------------------------------------------------------------------------------------

bool pum_aten_wants(const et_call *call, int index);

// Sets the first result. An integer wraps around if its type is narrow.
void pum_aten_return(et_call *call, pum_id x);

// Phrases -----------------------------------------------------------------------------------------

static inline int rank_of(const pum_builder *b, pum_id x)
{
    return pum_build_shape(b, x).rank;
}

static inline int64_t extent_of(const pum_builder *b, pum_id x, int axis)
{
    return pum_build_shape(b, x).dims[axis];
}

// A scalar has an axis as far as PyTorch's ops are concerned.
static inline pum_id at_least_vector(pum_builder *b, pum_id x)
{
    return rank_of(b, x) == 0 ? pum_spell_flat(b, x) : x;
}

// `vector` with `rank` axes, so that it lies along `axis`.
pum_id pum_aten_along(pum_builder *b, pum_id vector, int axis, int rank);

// The elements of an axis that a slice means.
typedef struct aten_range {
    int64_t first, count, step;
    pum_id start;  // If not PUM_NONE, an int32 scalar that takes the place of `first`.
} aten_range;

// From the arguments start, end and step, of which `index` is the first. It lies within the axis.
aten_range pum_aten_range(et_call *call, int index, int64_t extent);
// The same for one element, whose position may count from the end.
aten_range pum_aten_position(et_call *call, pum_id position, int64_t extent);

// A tensor as a list of indices sees it. The indexed axes have become one, along which `rows` are
// the positions, in the shape to which the indices broadcast.
typedef struct aten_selection {
    pum_id data, rows;
    int axis;
    int order[PUM_MAX_RANK];  // The tensor was permuted so, which gave...
    pum_shape shape;
} aten_selection;

// For x, which is the first argument, and the indices in the second.
aten_selection pum_aten_select(et_call *call, pum_id x);

extern const et_op pum_aten_activation_ops[], pum_aten_arithmetic_ops[], pum_aten_cut_ops[],
    pum_aten_generate_ops[], pum_aten_indexing_ops[], pum_aten_logic_ops[], pum_aten_norm_ops[],
    pum_aten_pooling_ops[], pum_aten_product_ops[], pum_aten_ranking_ops[], pum_aten_reduce_ops[],
    pum_aten_sampling_ops[], pum_aten_scatter_ops[], pum_aten_shape_ops[];
