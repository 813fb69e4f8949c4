#include "passes/sizes.h"

#include "graph/settings.h"
#include "passes/passes.h"
#include "passes/traits.h"

#include <string.h>

// Every number of the larger graph that stands for a size, with what the smaller has in its place.
typedef struct pair {
    int64_t bound, actual;
} pair;

typedef struct pairing {
    const pum_program *program;
    const pum_graph *graph;
    pum_arena arena;
    pair *pairs;
    int count;
} pairing;

static const pair *find_pair(const pairing *p, int64_t bound)
{
    for (int i = 0; i < p->count; i++)
        if (p->pairs[i].bound == bound)
            return &p->pairs[i];
    return NULL;
}

// The numbers 0 and 1 decide too much to be parameters.
static bool pair_up(pairing *p, int64_t bound, int64_t actual)
{
    if (bound <= 1 || actual > bound)
        return actual == bound;
    const pair *known = find_pair(p, bound);
    if (known)
        return known->actual == actual;
    p->pairs = pum_arena_grow(&p->arena, p->pairs, (size_t)p->count, sizeof *p->pairs);
    if (p->pairs)
        p->pairs[p->count++] = (pair){bound, actual};
    return p->pairs != NULL;
}

static bool pair_shapes(pairing *p, const pum_shape *bound, const pum_shape *actual)
{
    if (bound->rank != actual->rank ||
        (pum_shape_count(bound) > 0) != (pum_shape_count(actual) > 0))
        return false;
    for (int axis = 0; axis < bound->rank; axis++)
        if (!pair_up(p, bound->dims[axis], actual->dims[axis]) ||
            !pair_up(p, pum_shape_product(bound, axis, bound->rank),
                     pum_shape_product(actual, axis, bound->rank)))
            return false;
    return true;
}

static bool pair_nodes(pairing *p, const pum_node *bound, const pum_node *actual)
{
    if (bound->op != actual->op || pum_role_of(bound) >= PUM_ROLE_FOREIGN ||
        bound->output != actual->output || bound->input_count != actual->input_count ||
        memcmp(bound->inputs, actual->inputs, (size_t)bound->input_count * sizeof(pum_id)) != 0)
        return false;
    int rank = pum_node_output(p->graph, actual)->shape.rank;
    pum_settings a = pum_node_settings(bound, rank), b = pum_node_settings(actual, rank);
    for (int axis = 0; axis < rank; axis++)
        if (!pair_up(p, a.offsets[axis], b.offsets[axis]))
            return false;
    return memcmp(a.fixed, b.fixed, sizeof a.fixed) == 0;
}

// Looks at all but the contents of constants.
static bool pair_graphs(pairing *p)
{
    const pum_graph *bound = &p->program->graph, *actual = p->graph;
    bool alike = bound->value_count - (p->program->sizes != NULL) == actual->value_count &&
                 bound->node_count == actual->node_count &&
                 bound->output_count == actual->output_count;
    for (int i = 0; alike && i < actual->output_count; i++)
        alike = bound->outputs[i] == actual->outputs[i];
    for (int i = 0; alike && i < actual->input_count; i++)
        alike = i < bound->input_count && bound->inputs[i] == actual->inputs[i];
    for (pum_id v = 0; alike && v < actual->value_count; v++)
        alike = bound->values[v].dtype == actual->values[v].dtype &&
                bound->values[v].state == actual->values[v].state &&
                pair_shapes(p, &bound->values[v].shape, &actual->values[v].shape);
    for (pum_id n = 0; alike && n < actual->node_count; n++)
        alike = pair_nodes(p, &bound->nodes[n], &actual->nodes[n]);
    return alike;
}

static bool same_constant(const pum_value *a, const pum_value *b)
{
    return b->kind == PUM_VALUE_CONSTANT && pum_shape_equal(&a->shape, &b->shape) &&
           (a->data == b->data || pum_value_bytes(a) == 0 ||
            memcmp(a->data, b->data, (size_t)pum_value_bytes(a)) == 0);
}

// Stretching --------------------------------------------------------------------------------------

int pum_program_find_size(const pum_program *program, int64_t number)
{
    for (int i = 0; i < program->size_count; i++)
        if (program->sizes[i] == number)
            return i;
    return -1;
}

static bool any_axis_varies(const pum_program *program, pum_id value, pum_axes axes)
{
    const pum_shape *shape = &program->graph.values[value].shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (pum_axes_has(axes, axis) && pum_program_varies(program, shape->dims[axis]))
            return true;
    return false;
}

// Whether the node's kernel can take from the parameters all that varies in it.
static bool can_stretch(const pum_program *program, const pum_node *node)
{
    const pum_axes all = ~(pum_axes)0;
    if (pum_runs_on_cpu(&program->graph, node, &program->target) ||
        node->input_count > pum_read_limit(&program->target))
        return false;
    if (node->op == PUM_OP_CONV || node->op == PUM_OP_RECURRENT)
        return !any_axis_varies(program, node->inputs[1], all);
    if (node->op == PUM_OP_POOL && node->attrs.pool.adaptive)
        return !any_axis_varies(program, node->inputs[0], all << 2);
    return true;
}

static bool add_parameters(pum_program *program, const pairing *p)
{
    pum_graph *graph = &program->graph;
    int64_t *sizes = PUM_NEW(&graph->arena, int64_t, p->count);
    if (!sizes)
        return false;
    program->sizes = sizes;
    program->target.elastic = true;
    for (int i = 0; i < p->count; i++)
        if (p->pairs[i].actual != p->pairs[i].bound)
            sizes[program->size_count++] = p->pairs[i].bound;
    pum_value parameters = {PUM_VALUE_EXTERNAL, PUM_INT32, PUM_SHAPE(program->size_count),
                            .name = "sizes"};
    return pum_graph_add_value(graph, &parameters, NULL, &program->parameters) == PUM_OK;
}

static bool expose_constants(pum_graph *graph, const pum_graph *sample)
{
    for (pum_id v = 0; v < sample->value_count; v++) {
        pum_value *value = &graph->values[v];
        if (value->kind != PUM_VALUE_CONSTANT || same_constant(value, &sample->values[v]))
            continue;
        *value = (pum_value){PUM_VALUE_EXTERNAL, value->dtype, value->shape, PUM_NONE,
                             .name = "a constant that depends on sizes"};
        graph->inputs = pum_arena_grow(&graph->arena, graph->inputs, (size_t)graph->input_count,
                                       sizeof(pum_id));
        if (!graph->inputs)
            return false;
        graph->inputs[graph->input_count++] = v;
    }
    return true;
}

bool pum_program_stretch(pum_program *program, const pum_graph *sample)
{
    pairing p = {program, sample};
    bool ok = program->target.caps && pair_graphs(&p) &&
              expose_constants(&program->graph, sample) && add_parameters(program, &p);
    for (pum_id n = 0; ok && n < program->graph.node_count; n++)
        ok = can_stretch(program, &program->graph.nodes[n]);
    pum_arena_release(&p.arena);
    return ok;
}

// Fitting -----------------------------------------------------------------------------------------

static bool fit_parameters(const pairing *p, pum_arena *arena, pum_tensor *out)
{
    const pum_program *program = p->program;
    int32_t *values = PUM_NEW(arena, int32_t, program->size_count);
    for (int i = 0; values && i < p->count; i++) {
        int index = pum_program_find_size(program, p->pairs[i].bound);
        if (index >= 0)
            values[index] = (int32_t)p->pairs[i].actual;
        else if (p->pairs[i].actual != p->pairs[i].bound)
            return false;
    }
    *out = (pum_tensor){PUM_INT32, 1, {program->size_count}, values};
    return values != NULL;
}

static bool fit_inputs(const pairing *p, pum_arena *arena, pum_fit *out)
{
    const pum_graph *bound = &p->program->graph, *actual = p->graph;
    for (pum_id v = 0; v < actual->value_count; v++)
        if (bound->values[v].kind == PUM_VALUE_CONSTANT &&
            !same_constant(&bound->values[v], &actual->values[v]))
            return false;

    out->input_count = bound->input_count - actual->input_count;
    out->inputs = PUM_NEW(arena, pum_tensor, out->input_count);
    if (!out->inputs || !fit_parameters(p, arena, &out->inputs[out->input_count - 1]))
        return false;
    for (int i = 0; i < out->input_count - 1; i++) {
        const pum_value *value = &actual->values[bound->inputs[actual->input_count + i]];
        if (value->kind != PUM_VALUE_CONSTANT)
            return false;
        const void *data = pum_arena_copy(arena, value->data, (size_t)pum_value_bytes(value), 1);
        out->inputs[i] = pum_tensor_of_shape(value->dtype, &value->shape, data);
        if (!data)
            return false;
    }
    return true;
}

bool pum_program_fit(const pum_program *program, const pum_graph *graph, pum_arena *arena,
                     pum_fit *out)
{
    pairing p = {program, graph};
    bool fits = program->sizes && pair_graphs(&p) && fit_inputs(&p, arena, out);
    pum_arena_release(&p.arena);
    return fits;
}
