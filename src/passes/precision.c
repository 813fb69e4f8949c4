// Chooses the type in which each value is stored. In fp16, weights and the activations around
// products are narrowed; positions, masks, what is rounded to whole numbers, and whatever those are
// computed from, never are.

#include "base/half.h"
#include "passes/passes.h"
#include "passes/traits.h"

#include <math.h>

typedef struct marks {
    bool near_product;
    bool exact;
    bool power;   // Such as a square, which soon outgrows fp16.
    bool masked;  // It may hold a number like -1e9, which hides a score from a softmax.
} marks;

// These turn the least error of an operand into a whole step, as in quantising.
static const bool is_discontinuous[PUM_FN_COUNT] = {
    [PUM_FN_FLOOR] = true,      [PUM_FN_CEIL] = true,       [PUM_FN_TRUNC] = true,
    [PUM_FN_ROUND_EVEN] = true, [PUM_FN_ROUND_AWAY] = true, [PUM_FN_BITCAST] = true,
};

// Nothing is known of an input. An infinity is no matter, since fp16 has one too.
static bool may_be_a_mask(const pum_value *value)
{
    if (value->dtype != PUM_FLOAT32 || value->kind != PUM_VALUE_CONSTANT)
        return value->dtype == PUM_FLOAT32 && value->kind == PUM_VALUE_EXTERNAL;
    const float *elements = value->data;
    for (int64_t i = pum_shape_count(&value->shape) - 1; i >= 0; i--)
        if (elements[i] < -PUM_HALF_MAX && isfinite(elements[i]))
            return true;
    return false;
}

// Copies, gathers and packed weights are left out, since their constants are large.
static bool carries_masks(const pum_node *node)
{
    return node->op == PUM_OP_CONCAT || node->op == PUM_OP_PAD ||
           (pum_role_of(node) <= PUM_ROLE_POINTWISE && node->op != PUM_OP_COPY);
}

static void mark_masked(const pum_graph *graph, marks *marked)
{
    for (int n = 0; n < graph->node_count; n++) {
        const pum_node *node = &graph->nodes[n];
        for (int i = 0; i < node->input_count && carries_masks(node); i++)
            marked[node->output].masked |=
                marked[node->inputs[i]].masked || may_be_a_mask(pum_node_input(graph, node, i));
    }
}

static bool needs_exact_input(const pum_node *node, int input, const marks *marked)
{
    if (node->op == PUM_OP_SOFTMAX)
        return marked[node->inputs[0]].masked;
    if (node->op == PUM_OP_CAST)
        return node->attrs.dtype == PUM_INT32;
    if (node->op == PUM_OP_ELEMENTWISE)
        return is_discontinuous[node->attrs.function];
    if (node->op == PUM_OP_ATTENTION)
        return input == PUM_ATTENTION_MASK;
    return node->op == PUM_OP_GRID_SAMPLE && input == 1;
}

static void mark_exact(const pum_graph *graph, marks *marked)
{
    for (int n = graph->node_count - 1; n >= 0; n--) {
        const pum_node *node = &graph->nodes[n];
        bool inherited = marked[node->output].exact && pum_role_of(node) != PUM_ROLE_PRODUCT;
        for (int i = 0; i < node->input_count; i++)
            marked[node->inputs[i]].exact |= inherited || needs_exact_input(node, i, marked);
    }
}

static bool is_power(const pum_node *node, const marks *marked)
{
    const pum_id *in = node->inputs;
    if (node->op != PUM_OP_ELEMENTWISE)
        return pum_role_of(node) == PUM_ROLE_VIEW && marked[in[0]].power;
    if (node->attrs.function == PUM_FN_MUL)
        return in[0] == in[1] || marked[in[0]].power || marked[in[1]].power;
    return node->attrs.function == PUM_FN_POW;
}

static void mark_near_products(const pum_program *program, marks *marked)
{
    const pum_graph *graph = &program->graph;
    for (int n = 0; n < graph->node_count; n++) {
        const pum_node *node = &graph->nodes[n];
        pum_role role = pum_role_of(node);
        marked[node->output].power = is_power(node, marked);
        for (int i = 0; i < node->input_count; i++) {
            if (role <= PUM_ROLE_STENCIL && !marked[node->output].power)
                marked[node->output].near_product |= marked[node->inputs[i]].near_product;
            if (role != PUM_ROLE_PRODUCT)
                continue;
            int axis = PUM_NO_AXIS;
            pum_id source = pum_program_view_source(program, node->inputs[i], &axis);
            marked[node->output].near_product = true;
            if (source != PUM_NONE)
                marked[source].near_product = true;
        }
    }
}

// A kernel that narrows needs a binding for its flag.
static void mark_crowded(const pum_program *program, marks *marked)
{
    for (int i = 0; i < program->group_count; i++) {
        const pum_group *group = &program->groups[i];
        int operands = program->graph.nodes[group->anchor].input_count;
        marked[group->result].exact |= operands > pum_read_limit(&program->target);
    }
}

static pum_dtype stored_type(const pum_value *value, const pum_layout *layout, bool narrow)
{
    bool packed_weights = value->kind == PUM_VALUE_CONSTANT && value->dtype == PUM_FLOAT16;
    if (layout->dense || (value->dtype != PUM_FLOAT32 && !packed_weights))
        return value->dtype;
    return narrow ? PUM_FLOAT16 : PUM_FLOAT32;
}

pum_status pum_choose_precision(pum_program *program, pum_error *error)
{
    const pum_graph *graph = &program->graph;
    marks *marked = PUM_NEW(&program->graph.arena, marks, graph->value_count);
    if (!marked)
        return pum_out_of_memory(error);
    if (program->target.fp16) {
        mark_masked(graph, marked);
        mark_exact(graph, marked);
        mark_near_products(program, marked);
        mark_crowded(program, marked);
    }

    // The parts of a concat, which come before it, share its type.
    for (pum_id v = 0; v < graph->value_count; v++) {
        marked[program->layouts[v].home].near_product |= marked[v].near_product;
        marked[program->layouts[v].home].exact |= marked[v].exact;
    }
    for (pum_id v = graph->value_count - 1; v >= 0; v--) {
        pum_layout *layout = &program->layouts[v];
        bool narrow = marked[v].near_product && !marked[v].exact;
        const pum_value *home = &graph->values[layout->home];
        if (home->kind == PUM_VALUE_STATE)
            layout->dtype = program->state_dtypes[home->state];
        else
            layout->dtype = layout->home == v ? stored_type(home, layout, narrow)
                                              : program->layouts[layout->home].dtype;
    }
    return PUM_OK;
}
