// The graph's element-wise functions in terms of the IR's few.
#pragma once

#include "graph/graph.h"
#include "shader/ir.h"

#define PUM_MOST_OPERANDS 3

// An element-wise node or a cast. A view passes its operand on.
ir_val pum_apply(const pum_graph *graph, const pum_node *node, const ir_val *operands);

ir_val pum_convert(ir_val x, pum_dtype dtype);

// Drops the fraction, and saturates at the ends of a range that 32 bits hold, signed or unsigned.
// What a NaN gives is up to the device.
ir_val pum_truncate(ir_val x, int64_t low, int64_t high);

ir_val pum_sigmoid(ir_val x);
ir_val pum_tanh(ir_val x);
