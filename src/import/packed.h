// Rows of packed weights are chosen or joined before they are expanded, so that they stay packed.
// These are rules of the builder: each gives a value that stands for the node, or PUM_NONE.
#pragma once

#include "import/builder.h"

pum_id pum_slice_packed(pum_builder *b, const pum_node *slice);
pum_id pum_gather_packed(pum_builder *b, const pum_node *gather, pum_shape result);
pum_id pum_concat_packed(pum_builder *b, const pum_node *concat);

// Whether the results of two PUM_OP_DEQUANTIZE nodes stay packed when one is put below the other.
bool pum_packed_alike(const pum_graph *graph, const pum_node *x, const pum_node *y);
