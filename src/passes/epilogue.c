// Forms a group: an anchor, and the element-wise nodes and views that its kernel can apply to each
// result while that is still in a register.
//
// The epilogue grows by the earliest reader of any of its values. It can end wherever all those
// readers are inside, so a diamond such as x * sigmoid(x) is taken whole or not at all.

#include "passes/fuser.h"

typedef struct region {
    pum_id nodes[1 + PUM_MOST_EPILOGUE];  // The anchor first.
    int count;
    int open_uses;  // Of the region's values, by nodes outside.
    int reads;      // Operands from outside.
    pum_run lanes;  // Within the last value. The extent is 0 without lanes.
} region;

static const pum_node *last_node(const pum_fuser *f, const region *r)
{
    return &f->graph->nodes[r->nodes[r->count - 1]];
}

static bool computes(const pum_fuser *f, const region *r, pum_id value)
{
    for (int i = 0; i < r->count; i++)
        if (f->graph->nodes[r->nodes[i]].output == value)
            return true;
    return false;
}

static pum_id next_reader(const pum_fuser *f, const region *r)
{
    pum_id last = r->nodes[r->count - 1], next = PUM_NONE;
    for (int i = 0; i < r->count; i++) {
        pum_id value = f->graph->nodes[r->nodes[i]].output;
        for (int use = f->first_reader[value]; use < f->first_reader[value + 1]; use++)
            if (f->readers[use] > last && (next == PUM_NONE || f->readers[use] < next))
                next = f->readers[use];
    }
    return next;
}

static void append(const pum_fuser *f, region *r, pum_id id)
{
    const pum_node *node = &f->graph->nodes[id];
    for (int i = 0; i < node->input_count; i++) {
        if (computes(f, r, node->inputs[i]))
            r->open_uses--;
        else if (!pum_is_literal(pum_node_input(f->graph, node, i)))
            r->reads++;
    }
    r->open_uses += pum_fuser_uses(f, node->output);
    r->nodes[r->count++] = id;
}

// Where the region's lanes lie in `shape`. An extent that varies may not be whole vectors.
static int lane_axis(const pum_fuser *f, const region *r, const pum_shape *shape)
{
    int axis = pum_lane_axis_of(shape, r->lanes);
    bool fixed = axis != PUM_NO_AXIS && !pum_program_varies(f->program, shape->dims[axis]) &&
                 !pum_program_varies(f->program, r->lanes.extent);
    return fixed ? axis : pum_axis_of(shape, r->lanes);
}

// Brief products that could run side by side should: whatever combines them can go into the next.
static bool waits_for_a_sibling(const pum_fuser *f, const region *r, const pum_node *node)
{
    pum_id anchor = r->nodes[0];
    for (int i = 0; i < node->input_count; i++) {
        pum_id producer = pum_node_input(f->graph, node, i)->producer;
        if (producer != PUM_NONE && f->depth[producer] == f->depth[anchor] &&
            !computes(f, r, node->inputs[i]))
            return pum_fuser_is_brief(f, &f->graph->nodes[anchor]);
    }
    return false;
}

// Whether `node` makes exactly one element from each of the region's. If so, follows the lanes.
static bool admit(const pum_fuser *f, region *r, const pum_node *node)
{
    const pum_shape *in = &pum_node_output(f->graph, &f->graph->nodes[r->nodes[0]])->shape;
    const pum_shape *out = &pum_node_output(f->graph, node)->shape;
    if (pum_role_of(node) == PUM_ROLE_POINTWISE)
        return pum_shape_count(out) == pum_shape_count(in) && !waits_for_a_sibling(f, r, node);
    if (node->op == PUM_OP_GATHER)
        return pum_is_lookup(f->graph, node);
    if (node->op == PUM_OP_COPY)
        return node->attrs.axis < 0 || lane_axis(f, r, out) == node->attrs.axis;
    if (node->op != PUM_OP_PERMUTE)
        return node->op == PUM_OP_RESHAPE;

    // After a permute the earlier values are out of step, so none may be read again.
    int axis = lane_axis(f, r, &pum_node_input(f->graph, node, 0)->shape);
    r->lanes = axis == PUM_NO_AXIS ? (pum_run){0} : pum_run_of(out, pum_permuted_axis(node, axis));
    return r->open_uses == 1;
}

// Whether the lanes lie in a dense result as aligned runs of four.
static bool has_dense_runs(const pum_fuser *f, const region *r)
{
    pum_dtype dtype = pum_node_output(f->graph, last_node(f, r))->dtype;
    return (dtype == PUM_INT8 || pum_dtype_size(dtype) == sizeof(int32_t)) &&
           r->lanes.stride == 1 && r->lanes.extent % 4 == 0 &&
           !pum_program_varies(f->program, r->lanes.extent);
}

// Whether the region's last value can be stored. Whole vectors need the lanes to be an axis of it,
// and single elements must be whole words.
static bool can_end(const pum_fuser *f, const region *r, bool has_lanes)
{
    const pum_node *node = last_node(f, r);
    const pum_value *value = pum_node_output(f->graph, node);
    if (r->open_uses != pum_fuser_uses(f, node->output))
        return false;
    if (has_lanes && !pum_demands_dense(node))
        return lane_axis(f, r, &value->shape) != PUM_NO_AXIS;
    return pum_dtype_size(value->dtype) == sizeof(int32_t) || has_dense_runs(f, r);
}

// Once a result is int8, its reader had better widen it than read four times as much.
static bool widens(const pum_fuser *f, const region *from, const region *to)
{
    return pum_node_output(f->graph, last_node(f, from))->dtype == PUM_INT8 &&
           pum_node_output(f->graph, last_node(f, to))->dtype == PUM_INT32 &&
           last_node(f, to)->op != PUM_OP_COPY;
}

static region grow_region(const pum_fuser *f, region r, bool has_lanes)
{
    region best = r;
    while (r.count <= PUM_MOST_EPILOGUE && !pum_demands_dense(last_node(f, &r))) {
        pum_id next = next_reader(f, &r);
        if (next == PUM_NONE || f->anchor_of[next] != PUM_NONE ||
            !admit(f, &r, &f->graph->nodes[next]))
            break;
        append(f, &r, next);
        if (r.reads > pum_read_limit(&f->program->target))
            break;
        if (can_end(f, &r, has_lanes) && !widens(f, &best, &r))
            best = r;
    }
    return best;
}

// A state is dense, and written by whole vectors if its rows allow.
static void add_update(pum_fuser *f, pum_id anchor)
{
    pum_id result = f->graph->nodes[anchor].output;
    const pum_shape *shape = &f->graph->values[result].shape;
    int inner = pum_inner_axis(shape);
    bool vectors = shape->dims[inner] % PUM_LANES == 0;
    f->layouts[result].stored = true;
    f->anchor_of[anchor] = anchor;
    f->groups[anchor] = (pum_group){anchor, .lanes = vectors ? inner : PUM_NO_AXIS,
                                    .result = result, .contiguous = vectors};
}

static int lanes_of_anchor(const pum_fuser *f, const pum_node *node)
{
    if (pum_role_of(node) != PUM_ROLE_ROWS)
        return f->layouts[node->output].lanes;
    int axis = f->layouts[node->inputs[0]].lanes;
    bool consumed = axis == PUM_NO_AXIS || node->op == PUM_OP_RECURRENT ||
                    (node->op == PUM_OP_REDUCE && pum_axes_has(node->attrs.reduce.axes, axis)) ||
                    (node->op == PUM_OP_SCAN && node->attrs.axis == axis);
    return consumed ? PUM_NO_AXIS : axis;
}

bool pum_fuser_add_group(pum_fuser *f, pum_id anchor, bool grow)
{
    const pum_node *node = &f->graph->nodes[anchor];
    if (node->op == PUM_OP_UPDATE) {
        add_update(f, anchor);
        return true;
    }
    int lanes = lanes_of_anchor(f, node);
    region r = {0};
    if (lanes != PUM_NO_AXIS)
        r.lanes = pum_run_of(&pum_node_output(f->graph, node)->shape, lanes);
    append(f, &r, anchor);
    if (grow)
        r = grow_region(f, r, lanes != PUM_NO_AXIS);

    const pum_node *last = last_node(f, &r);
    const pum_shape *shape = &pum_node_output(f->graph, last)->shape;
    pum_layout *layout = &f->layouts[last->output];
    layout->stored = true;
    layout->dense = lanes == PUM_NO_AXIS || pum_demands_dense(last);
    layout->lanes = layout->dense ? pum_inner_axis(shape) : lane_axis(f, &r, shape);

    for (int i = 0; i < r.count; i++)
        f->anchor_of[r.nodes[i]] = anchor;
    f->groups[anchor] = (pum_group){
        .anchor = anchor,
        .lanes = lanes,
        .epilogue = pum_arena_copy(&f->program->graph.arena, r.nodes + 1, (size_t)r.count - 1,
                                   sizeof(pum_id)),
        .epilogue_count = r.count - 1,
        .result = last->output,
        .contiguous = layout->dense && has_dense_runs(f, &r),
    };
    return f->groups[anchor].epilogue != NULL;
}
