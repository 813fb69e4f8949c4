// The load hooks: a stored value is read, and any other is evaluated from its formula.

#include "base/numbers.h"
#include "kernels/functions.h"
#include "kernels/memory.h"
#include "kernels/sample.h"
#include "kernels/view.h"

static ir_val pointwise(pum_kernel *k, const pum_node *node, pum_point point)
{
    const pum_shape *shape = pum_shape_in(k, node->output);
    ir_val operands[PUM_MOST_OPERANDS] = {0};
    for (int i = 0; i < node->input_count; i++) {
        pum_id input = node->inputs[i];
        operands[i] =
            pum_load(k, input, pum_point_unbroadcast(point, shape, pum_shape_in(k, input)));
    }
    return pum_apply(&k->program->graph, node, operands);
}

static ir_val concat(pum_kernel *k, const pum_node *node, pum_point point)
{
    int axis = node->attrs.axis;
    ir_val position = point.at[axis], start = ir_int(0), result = {0};
    for (int i = 0; i < node->input_count; i++) {
        point.at[axis] = ir_sub(position, start);
        ir_val part = pum_load(k, node->inputs[i], point);
        result = i == 0 ? part : ir_select(ir_less(position, start), result, part);
        start = ir_add(start, pum_extent(k, node->inputs[i], axis));
    }
    return result;
}

static ir_val pad(pum_kernel *k, const pum_node *node, pum_point point)
{
    const pum_pad_attrs *attrs = &node->attrs.pad;
    const pum_value *in = pum_node_input(&k->program->graph, node, 0);
    ir_val inside = ir_bool(true);
    for (int axis = 0; axis < in->shape.rank; axis++) {
        if (attrs->before[axis] + attrs->after[axis] == 0)
            continue;
        ir_val extent = pum_extent(k, node->inputs[0], axis), last = ir_sub(extent, 1);
        ir_val at = ir_sub(point.at[axis], pum_size(k, attrs->before[axis]));
        if (attrs->border == PUM_BORDER_CONSTANT)
            inside = ir_and(inside, ir_below(at, extent));
        else if (attrs->border == PUM_BORDER_EDGE)
            at = ir_clamp(at, 0, last);
        else
            at = ir_sub(last, ir_abs(ir_sub(last, ir_abs(at))));
        point.at[axis] = at;
    }
    ir_val filler = pum_convert(ir_float(attrs->value), in->dtype);
    return ir_select(inside, pum_load(k, node->inputs[0], point), filler);
}

static ir_val gather(pum_kernel *k, const pum_node *node, pum_point point)
{
    const pum_shape *data = pum_shape_in(k, node->inputs[0]);
    int axis = node->attrs.axis, index_rank = pum_shape_in(k, node->inputs[1])->rank;
    pum_point in_indices = {0}, in_data = point;
    for (int i = 0; i < index_rank; i++)
        in_indices.at[i] = point.at[axis + i];
    for (int i = axis + 1; i < data->rank; i++)
        in_data.at[i] = point.at[i + index_rank - 1];
    ir_val index = pum_load(k, node->inputs[1], in_indices);
    in_data.at[axis] = ir_clamp(index, 0, ir_sub(pum_extent(k, node->inputs[0], axis), 1));
    return pum_load(k, node->inputs[0], in_data);
}

static pum_coded load_coded(pum_kernel *k, const pum_node *packing, pum_point point)
{
    const pum_dequantize_attrs *attrs = &packing->attrs.dequantize;
    int per_byte = 8 / attrs->bits;
    ir_val place = ir_mod(point.at[1], per_byte);
    ir_val shift = ir_mul(attrs->high_first ? ir_sub(per_byte - 1, place) : place, attrs->bits);
    pum_point byte = {{point.at[0], ir_div(point.at[1], per_byte)}};
    pum_point group = {{point.at[0], ir_div(point.at[1], attrs->group)}};

    pum_id codes = packing->inputs[0];
    ir_val code;
    if (per_byte == 1)
        code = pum_load(k, codes, byte);
    else if (k->program->layouts[codes].stored && !pum_is_literal(&k->program->graph.values[codes]))
        code = pum_read_bits(k, codes, byte, shift);
    else
        code = ir_shift_right(pum_load(k, codes, byte), shift);
    return (pum_coded){ir_to_float(per_byte == 1 ? code : ir_and(code, (1 << attrs->bits) - 1)),
                       pum_load(k, packing->inputs[1], group),
                       pum_load(k, packing->inputs[2], group)};
}

static ir_val dequantize(pum_kernel *k, const pum_node *node, pum_point point)
{
    pum_coded weight = load_coded(k, node, point);
    return ir_mul(ir_sub(weight.code, weight.zero), weight.scale);
}

static ir_val swept(pum_kernel *k, const pum_node *node, pum_point point)
{
    const pum_sweep *found = k->sweeps;
    while (found->node != node)
        found++;
    if (node->op == PUM_OP_REDUCE)
        return found->total;
    return ir_mul(ir_sub(pum_load(k, node->inputs[0], point), found->total), found->scale);
}

static ir_val (*const formulas[PUM_OP_COUNT])(pum_kernel *k, const pum_node *node, pum_point at) = {
    [PUM_OP_ELEMENTWISE] = pointwise,
    [PUM_OP_CAST] = pointwise,
    [PUM_OP_CONCAT] = concat,
    [PUM_OP_PAD] = pad,
    [PUM_OP_GATHER] = gather,
    [PUM_OP_DEQUANTIZE] = dequantize,
    [PUM_OP_REDUCE] = swept,
    [PUM_OP_NORM] = swept,
    [PUM_OP_RESIZE] = pum_sample_resize,
    [PUM_OP_GRID_SAMPLE] = pum_sample_grid,
};

ir_val pum_evaluate(pum_kernel *k, const pum_node *node, pum_point point)
{
    if (pum_point_behind_view(k, node, &point))
        return pum_load(k, node->inputs[0], point);
    return formulas[node->op](k, node, point);
}

// Follows views back, to a value that is stored or to another kind of formula.
static pum_id behind_views(pum_kernel *k, pum_id value, pum_point *point)
{
    const pum_graph *graph = &k->program->graph;
    while (!k->program->layouts[value].stored) {
        const pum_node *node = &graph->nodes[graph->values[value].producer];
        if (!pum_point_behind_view(k, node, point))
            break;
        value = node->inputs[0];
    }
    return value;
}

ir_val pum_load(pum_kernel *k, pum_id value, pum_point point)
{
    const pum_graph *graph = &k->program->graph;
    value = behind_views(k, value, &point);
    if (k->program->layouts[value].stored)
        return pum_read_element(k, value, point);
    return pum_evaluate(k, &graph->nodes[graph->values[value].producer], point);
}

pum_coded pum_load_coded(pum_kernel *k, pum_id value, pum_point point)
{
    pum_point behind = point;
    const pum_node *packing = pum_program_packing_of(k->program, behind_views(k, value, &behind));
    if (packing)
        return load_coded(k, packing, behind);
    return (pum_coded){pum_convert(pum_load(k, value, point), PUM_FLOAT32), ir_float(1),
                       ir_float(0)};
}

ir_val pum_load_as(pum_kernel *k, pum_dtype dtype, ir_val condition, pum_id value, pum_point point)
{
    return ir_select(condition, pum_convert(pum_load(k, value, point), dtype), pum_zero_of(dtype));
}

// What is known of the memory behind a run of lanes.
typedef struct lanes_source {
    bool halves;   // Every element is exactly an fp16 number.
    bool no_tail;  // Lanes past the end do not occur, or read the layout's zeros.
} lanes_source;

static lanes_source find_source(pum_kernel *k, pum_strip strip, int count)
{
    int64_t extent = pum_shape_in(k, strip.value)->dims[strip.axis];
    ir_val first = strip.point.at[strip.axis];
    pum_point last = pum_point_lane(strip.point, strip.axis, count - 1);
    pum_id source = behind_views(k, strip.value, &last);
    const pum_layout *layout = &k->program->layouts[source];
    bool in_memory = layout->stored && !pum_is_literal(&k->program->graph.values[source]);
    bool zero_padded = in_memory && !layout->dense && extent > 1 &&
                       (count <= PUM_LANES || (!pum_program_varies(k->program, extent) &&
                                               pum_round_up(extent, PUM_LANES) % count == 0)) &&
                       pum_shape_in(k, source)->dims[layout->lanes] == extent &&
                       ir_identical(last.at[layout->lanes], ir_add(first, count - 1));
    return (lanes_source){
        .halves = in_memory && pum_dtype_size(layout->dtype) < sizeof(float),
        .no_tail = pum_is_multiple(k, extent, count) || zero_padded,
    };
}

static void load_run(pum_kernel *k, pum_strip strip, int count, pum_dtype dtype, ir_val *out)
{
    bool no_tail = find_source(k, strip, count).no_tail;
    for (int lane = 0; lane < count; lane++) {
        pum_point at = pum_point_lane(strip.point, strip.axis, lane);
        ir_val inside = ir_bool(true);
        if (strip.length.type != IR_VOID)
            inside = ir_less(lane, strip.length);
        else if (!no_tail)
            inside = ir_less(at.at[strip.axis], pum_extent(k, strip.value, strip.axis));
        out[lane] = pum_load_as(k, dtype, inside, strip.value, at);
    }
}

void pum_load_lanes(pum_kernel *k, pum_strip strip, int count, ir_val *out)
{
    load_run(k, strip, count, PUM_FLOAT32, out);
}

ir_val pum_load_vector(pum_kernel *k, pum_strip strip, pum_dtype dtype)
{
    int count = pum_vector_elements(dtype);
    ir_val lanes[PUM_VECTOR_BYTES], words[4];
    load_run(k, strip, count, dtype == PUM_INT8 ? PUM_INT32 : PUM_FLOAT32, lanes);
    if (dtype == PUM_FLOAT16 && !find_source(k, strip, count).halves)
        pum_check_half_range(k, lanes, count);
    pum_pack_words(dtype, lanes, count, words);
    return ir_vector(k->ir, words, 4);
}
