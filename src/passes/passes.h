// The passes that pum_program_lower() runs, in their order.
#pragma once

#include "import/builder.h"
#include "passes/program.h"

// Rewriting: each of these replaces the graph.

// Gives the value that replaces the only output of `node`, or PUM_NONE to keep the node. Its inputs
// already name values of the new graph, so their producers can be matched there.
typedef pum_id (*pum_rule)(pum_builder *b, const pum_node *node, const pum_target *target);

// Rebuilds the nodes that the outputs and the updates depend on, through `rule` if there is one.
pum_status pum_rewrite(pum_program *program, pum_rule rule, pum_pool *pool, pum_error *error);

// The same for a rule that has studied the graph. `node->output` is still the old value.
typedef pum_id (*pum_informed_rule)(pum_builder *b, const pum_node *node, void *context);
pum_status pum_rewrite_with(pum_program *program, pum_informed_rule rule, void *context,
                            pum_pool *pool, pum_error *error);

// Norms, softmax and attention in place of their spellings, for any device.
pum_id pum_recognize(pum_builder *b, const pum_node *node, const pum_target *target);

// Cheaper spellings, for any device.
pum_id pum_simplify(pum_builder *b, const pum_node *node, const pum_target *target);

// Queries, keys and values as one product.
pum_status pum_join_products(pum_program *program, pum_pool *pool, pum_error *error);

// Spells what has no kernel, or exceeds a limit of the device, in nodes that have and do not.
pum_id pum_legalize(pum_builder *b, const pum_node *node, const pum_target *target);
pum_id pum_legalize_transposed_conv(pum_builder *b, const pum_node *conv);

// These put a PUM_OP_COPY wherever a reader has a demand on how a value lies in memory. Its
// attrs.axis is the lane axis that is wanted, or one of the two below. Fusion drops the copies
// whose demand is met anyway.
#define PUM_WANT_STORED (-1)
#define PUM_WANT_DENSE (-2)
pum_id pum_stage_operands(pum_builder *b, const pum_node *node, const pum_target *target);
pum_status pum_stage_outputs(pum_program *program, pum_error *error);

// Updates as formulas, which leave the state as it is.
pum_id pum_spell_update(pum_builder *b, const pum_node *node, const pum_target *target);

// Updates work in place, so whatever reads a state that is yet to be updated reads a copy of it.
pum_status pum_protect_state(pum_program *program, pum_error *error);

// Analysis: each of these fills in part of the program.

// Sets `lanes` in every layout, and `dense` where the host provides the value. `wanted` receives,
// for each value, whether a reader demands its lanes.
void pum_choose_lanes(pum_program *program, bool *wanted);

// Sets the groups, and `stored`, `dense`, `home` and the final `lanes` in the layouts.
pum_status pum_fuse(pum_program *program, pum_error *error);

// Sets `dtype` in the layouts.
pum_status pum_choose_precision(pum_program *program, pum_error *error);

// Sets the rest of the layouts.
pum_status pum_lay_out(pum_program *program, pum_error *error);

// How many buffers a kernel may read: it also binds its result and its overflow flag.
int pum_read_limit(const pum_target *target);
