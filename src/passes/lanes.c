// Chooses the lane axis of every value. Demands flow backwards from the copies before products;
// where there is none, a value keeps the axis that runs along the memory of its main input.

#include "passes/passes.h"
#include "passes/traits.h"

static void spread_demands(pum_program *program, bool *wanted)
{
    const pum_graph *graph = &program->graph;
    for (int n = graph->node_count - 1; n >= 0; n--) {
        const pum_node *node = &graph->nodes[n];
        if (node->op == PUM_OP_COPY && node->attrs.axis >= 0) {
            program->layouts[node->output].lanes = node->attrs.axis;
            wanted[node->output] = true;
        }
        if (!wanted[node->output])
            continue;
        for (int i = 0; i < node->input_count; i++) {
            pum_id input = node->inputs[i];
            int axis = pum_axis_behind(graph, node, i, program->layouts[node->output].lanes);
            // Only a product packs its weights; other constants stay dense.
            bool free = graph->values[input].kind != PUM_VALUE_CONSTANT || node->op == PUM_OP_COPY;
            if (axis != PUM_NO_AXIS && free) {
                program->layouts[input].lanes = axis;
                wanted[input] = true;
            }
        }
    }
}

// The largest input, and of equals the first that a kernel computes.
static int main_input(const pum_graph *graph, const pum_node *node)
{
    int best = 0;
    int64_t best_weight = -1;
    for (int i = 0; i < node->input_count; i++) {
        const pum_value *value = pum_node_input(graph, node, i);
        int64_t weight = 2 * pum_shape_count(&value->shape) + (value->producer != PUM_NONE);
        if (weight > best_weight) {
            best = i;
            best_weight = weight;
        }
    }
    return best;
}

// The axis of `shape` that moves first when the row-major position moves by `stride`.
static int axis_with_stride(const pum_shape *shape, int64_t stride)
{
    int axis = shape->rank - 1;
    while (axis > 0 && pum_shape_product(shape, axis, shape->rank) <= stride)
        axis--;
    return axis;
}

static int inherited_lanes(const pum_program *program, const pum_node *node)
{
    const pum_graph *graph = &program->graph;
    if (pum_is_lookup(graph, node))
        return program->layouts[node->inputs[1]].lanes;
    bool any_input = node->op == PUM_OP_ELEMENTWISE || node->op == PUM_OP_CONCAT;
    pum_id input = node->inputs[any_input ? main_input(graph, node) : 0];
    const pum_shape *in = &graph->values[input].shape;
    const pum_shape *out = &pum_node_output(graph, node)->shape;
    int axis = program->layouts[input].lanes;
    if (axis == PUM_NO_AXIS || node->op == PUM_OP_GATHER || node->op == PUM_OP_DEQUANTIZE ||
        node->op == PUM_OP_RECURRENT)
        return pum_inner_axis(out);
    if (node->op == PUM_OP_RESHAPE)
        return axis_with_stride(out, pum_run_of(in, axis).stride);
    if (node->op == PUM_OP_PERMUTE)
        return pum_permuted_axis(node, axis);
    return axis + out->rank - in->rank;
}

static int natural_lanes(const pum_program *program, const pum_node *node)
{
    const pum_shape *out = &pum_node_output(&program->graph, node)->shape;
    if (pum_role_of(node) == PUM_ROLE_PRODUCT)
        return node->op == PUM_OP_CONV ? 1 : out->rank - 1;
    // Along a very short axis most lanes would be padding.
    int axis = inherited_lanes(program, node), inner = pum_inner_axis(out);
    bool too_short = axis != PUM_NO_AXIS && out->dims[axis] < PUM_LANES / 2;
    return too_short && out->dims[inner] > out->dims[axis] ? inner : axis;
}

void pum_choose_lanes(pum_program *program, bool *wanted)
{
    const pum_graph *graph = &program->graph;
    spread_demands(program, wanted);

    for (pum_id id = 0; id < graph->value_count; id++) {
        const pum_value *value = &graph->values[id];
        const pum_node *node = value->producer == PUM_NONE ? NULL : &graph->nodes[value->producer];
        pum_layout *layout = &program->layouts[id];
        if (value->kind == PUM_VALUE_CONSTANT)
            layout->dense = !wanted[id];
        else
            layout->dense = !node || node->op == PUM_OP_UPDATE || node->op == PUM_OP_SHADER ||
                            pum_runs_on_cpu(graph, node, &program->target);

        if (layout->dense)
            layout->lanes = pum_inner_axis(&value->shape);
        else if (node && (!wanted[id] || pum_role_of(node) > PUM_ROLE_STENCIL))
            layout->lanes = natural_lanes(program, node);
    }
}
