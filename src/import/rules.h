// The builder's rules for nodes that change nothing, or that merge with the one before.
#pragma once

#include "import/builder.h"

// For a valid node whose result is not empty: a value that stands for it, or PUM_NONE to keep the
// node, which may have been rewritten to the same effect.
pum_id pum_apply_rule(pum_builder *b, pum_node *node, const pum_value *result);
