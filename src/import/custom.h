// The application's own ops, in any format: each becomes a host node that calls back.
#pragma once

#include "import/builder.h"

// A node of a file that the application computes. It must outlive the graphs built from it.
typedef struct pum_custom_node {
    pum_custom_op op;  // `type` is the model's own copy.
    const char *name;
    const pum_attribute *attributes;
    size_t attribute_count;
} pum_custom_node;

pum_status pum_custom_ops_check(const pum_model_options *options, pum_error *error);

// The op that is registered for `type`, or NULL.
const pum_custom_op *pum_custom_op_find(const pum_model_options *options, const char *type);

// Asks the op for its outputs' shapes. Returns the first output, which the others follow.
pum_id pum_build_custom(pum_builder *b, const pum_custom_node *node, const pum_id *inputs,
                        int input_count, int output_count);
