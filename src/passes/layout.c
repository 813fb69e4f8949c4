// Works out the strides and the size of every stored value.

#include "base/numbers.h"
#include "passes/passes.h"

static void lay_out_alone(const pum_shape *shape, pum_layout *layout)
{
    int inner = layout->dense ? PUM_NO_AXIS : layout->lanes;
    int64_t count = 1;
    if (inner != PUM_NO_AXIS) {
        layout->strides[inner] = 1;
        count = pum_round_up(shape->dims[inner], PUM_LANES);
    }
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (axis == inner)
            continue;
        layout->strides[axis] = count;
        count *= shape->dims[axis];
    }
    layout->bytes = pum_round_up(count * (int64_t)pum_dtype_size(layout->dtype), 16);
}

// Gives the parts of an assembled concat their places in its memory.
static void lay_out_parts(pum_program *program, const pum_node *concat)
{
    pum_layout place = program->layouts[concat->output];
    for (int i = 0; i < concat->input_count; i++) {
        pum_id part = concat->inputs[i];
        if (program->layouts[part].home != concat->output)
            return;
        program->layouts[part] = place;
        place.offset += program->graph.values[part].shape.dims[concat->attrs.axis] *
                        place.strides[concat->attrs.axis];
    }
}

static pum_status check_size(const pum_program *program, pum_id id, pum_error *error)
{
    const pum_value *value = &program->graph.values[id];
    const pum_layout *layout = &program->layouts[id];
    if (layout->dense)
        return PUM_OK;  // Nodes with larger ones run on the CPU.
    int64_t limit = pum_min(program->target.caps->max_binding_bytes,
                            (PUM_MAX_ELEMENTS - 1) * (int64_t)pum_dtype_size(layout->dtype));
    if (layout->bytes <= limit)
        return PUM_OK;
    return pum_fail(
        error, PUM_UNSUPPORTED,
        "%s, of shape %s, takes %lld bytes, and this device binds %lld at most; use a "
        "smaller input or another device",
        value->producer == PUM_NONE ? "a constant" : program->graph.nodes[value->producer].name,
        pum_shape_format(&value->shape).text, (long long)layout->bytes, (long long)limit);
}

pum_status pum_lay_out(pum_program *program, pum_error *error)
{
    const pum_graph *graph = &program->graph;
    for (pum_id id = graph->value_count - 1; id >= 0; id--) {
        const pum_value *value = &graph->values[id];
        pum_layout *layout = &program->layouts[id];
        if (!layout->stored)
            continue;
        if (layout->home <= id) {  // A concat comes after its parts, and a state before.
            lay_out_alone(&value->shape, layout);
            PUM_TRY(check_size(program, id, error));
        }
        if (value->producer != PUM_NONE && graph->nodes[value->producer].op == PUM_OP_CONCAT)
            lay_out_parts(program, &graph->nodes[value->producer]);
    }
    return PUM_OK;
}
