// Looking back from a value of a graph under construction, to recognise how it was computed.
//
// A pattern is only ever read. Its replacement is built beside it from the same inputs, so the
// values within it stay as they are for any other reader, and otherwise die.
#pragma once

#include "import/builder.h"

// Copies the node that computes `x`, if that is an `op`.
bool pum_match(const pum_builder *b, pum_id x, pum_op op, pum_node *out);

// The operands, if `x` is computed by `function`; otherwise NULL.
const pum_id *pum_match_function(const pum_builder *b, pum_id x, pum_function_id function);

// Whether `x` is a float32 scalar, or the broadcast of one.
bool pum_match_number(const pum_builder *b, pum_id x, float *out);

// For a `function` of a number and a tensor that is not broadcast, in either order if it commutes:
// the tensor. Otherwise PUM_NONE.
pum_id pum_match_with_number(const pum_builder *b, pum_id x, pum_function_id function, float *out);

// If `x` is a tensor times a number, however spelled: the tensor, with `*factor` multiplied by the
// number. Otherwise PUM_NONE.
pum_id pum_match_scaling(const pum_builder *b, pum_id x, double *factor);

// What `x` was before it was rounded to float16 and back, or `x` itself.
pum_id pum_skip_casts(const pum_builder *b, pum_id x);

// The same, and before reshapes: a value with the elements of `x` in the same order.
pum_id pum_skip_reshapes(const pum_builder *b, pum_id x);

int64_t pum_count_of(const pum_builder *b, pum_id x);

// Each gives a value to replace `x`, or PUM_NONE.
pum_id pum_recognize_norm(pum_builder *b, pum_id x);
pum_id pum_recognize_softmax(pum_builder *b, pum_id x);
pum_id pum_recognize_attention(pum_builder *b, pum_id x);
