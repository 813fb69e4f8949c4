// A product with a single row, as in decoding, takes less time than it takes to start. So the
// groups that only prepare its row are dissolved, and each of its teams computes the row for
// itself: even a norm or a maximum, as long as that covers the whole tensor.

#include "passes/fuser.h"

// Up to this many weights for each core, repeating the work costs less than waiting for a kernel.
#define MOST_WEIGHTS_A_CORE 65536
#define MOST_VISITS 256  // Bounds the size of a kernel, and the time that is spent here.

bool pum_fuser_is_brief(const pum_fuser *f, const pum_node *node)
{
    if (node->op != PUM_OP_MATMUL || pum_is_integer_product(f->graph, node))
        return false;
    const pum_shape *row = &pum_node_input(f->graph, node, 0)->shape;
    const pum_shape *result = &pum_node_output(f->graph, node)->shape;
    int64_t depth = row->dims[row->rank - 1], columns = result->dims[result->rank - 1];
    return pum_shape_count(result) == columns &&
           depth * columns <= (int64_t)f->program->target.caps->cores * MOST_WEIGHTS_A_CORE;
}

static bool can_dissolve(const pum_fuser *f, const pum_group *group)
{
    const pum_node *anchor = &f->graph->nodes[group->anchor];
    const pum_node *last = &f->graph->nodes[f->graph->values[group->result].producer];
    if (group->on_cpu || f->layouts[group->result].home != group->result || pum_demands_dense(last))
        return false;
    if (anchor->op != PUM_OP_NORM && anchor->op != PUM_OP_REDUCE)
        return pum_is_formula(anchor);
    const pum_shape *shape = &pum_node_input(f->graph, anchor, 0)->shape;
    pum_axes axes = anchor->op == PUM_OP_NORM ? anchor->attrs.norm.axes : anchor->attrs.reduce.axes;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1 && !pum_axes_has(axes, axis))
            return false;
    // Every team sweeps it, so it should be about as long as a row.
    return pum_shape_count(shape) > 0 && pum_shape_count(shape) <= PUM_MOST_SWEPT;
}

// What one kernel reads and sweeps.
typedef struct burden {
    pum_id buffers[MOST_VISITS], sweeps[MOST_VISITS];
    int buffer_count, sweep_count, visits;
} burden;

static bool add_once(pum_id *set, int *count, pum_id id)
{
    for (int i = 0; i < *count; i++)
        if (set[i] == id)
            return false;
    set[(*count)++] = id;
    return true;
}

static void weigh_operands(const pum_fuser *f, pum_id id, burden *total)
{
    const pum_node *node = &f->graph->nodes[id];
    for (int i = 0; i < node->input_count && total->visits++ < MOST_VISITS; i++) {
        pum_id x = node->inputs[i], producer = f->graph->values[x].producer;
        if (f->layouts[x].stored) {
            if (!pum_is_literal(&f->graph->values[x]))
                add_once(total->buffers, &total->buffer_count, x);
        } else if (f->anchor_of[producer] == PUM_NONE &&
                   (pum_is_formula(&f->graph->nodes[producer]) ||
                    add_once(total->sweeps, &total->sweep_count, x))) {
            weigh_operands(f, producer, total);
        }
    }
}

static bool fits_a_kernel(const pum_fuser *f, const pum_group *group)
{
    burden total = {0};
    weigh_operands(f, group->anchor, &total);
    for (int i = 0; i < group->epilogue_count; i++)
        weigh_operands(f, group->epilogue[i], &total);
    return total.visits <= MOST_VISITS && total.sweep_count <= PUM_MOST_SWEEPS &&
           total.buffer_count <= pum_read_limit(&f->program->target);
}

// Whether `x` only ever goes into the rows of brief products, which have room to compute it.
static bool only_makes_rows(const pum_fuser *f, pum_id x, int *visits)
{
    bool only = pum_fuser_uses(f, x) > 0 && !f->layouts[x].stored && ++*visits <= MOST_VISITS;
    for (int use = f->first_reader[x]; only && use < f->first_reader[x + 1]; use++) {
        pum_id id = f->readers[use];
        const pum_node *reader = &f->graph->nodes[id];
        if (f->anchor_of[id] == PUM_NONE)
            only = only_makes_rows(f, reader->output, visits);
        else
            only = pum_fuser_is_brief(f, reader) && !f->groups[id].on_cpu &&
                   reader->inputs[1] != x && fits_a_kernel(f, &f->groups[id]);
    }
    return only;
}

static void set_dissolved(pum_fuser *f, const pum_group *group, bool dissolved)
{
    pum_id anchor = dissolved ? PUM_NONE : group->anchor;
    f->layouts[group->result].stored = !dissolved;
    f->anchor_of[group->anchor] = anchor;
    for (int i = 0; i < group->epilogue_count; i++)
        f->anchor_of[group->epilogue[i]] = anchor;
}

void pum_fuser_form_prologues(pum_fuser *f)
{
    for (pum_id n = f->graph->node_count - 1; n >= 0; n--) {
        const pum_group *group = pum_fuser_group_ending_at(f, n);
        if (!group || !can_dissolve(f, group))
            continue;
        set_dissolved(f, group, true);
        if (!only_makes_rows(f, group->result, &(int){0}))
            set_dissolved(f, group, false);
    }
}
