// The store hook: runs the group's epilogue on each of the anchor's results, and writes the last
// value in the widest pieces that its layout allows.

#include "kernels/functions.h"
#include "kernels/memory.h"
#include "kernels/view.h"

static const pum_layout *result_layout(const pum_kernel *k)
{
    return &k->program->layouts[k->group->result];
}

static int words_per_store(const pum_kernel *k)
{
    int size = (int)pum_dtype_size(result_layout(k)->dtype);
    if (size == 4 && result_layout(k)->dense && !k->group->contiguous)
        return 1;
    if (size == 1)
        return k->group->contiguous ? 1 : 2;
    return 4;
}

void pum_bind_result(pum_kernel *k)
{
    static const ir_type types[] = {[1] = IR_INT, [2] = IR_INT2, [4] = IR_INT4};
    pum_bind(k, result_layout(k)->home, types[words_per_store(k)], true);
}

// The values that an epilogue has computed so far, for one lane.
typedef struct registers {
    pum_id ids[1 + PUM_MOST_EPILOGUE];
    ir_val values[1 + PUM_MOST_EPILOGUE];
    int count;
} registers;

static ir_val operand(pum_kernel *k, const registers *held, const pum_node *node, int input,
                      pum_point point)
{
    pum_id id = node->inputs[input];
    for (int i = 0; i < held->count; i++)
        if (held->ids[i] == id)
            return held->values[i];
    return pum_load(
        k, id, pum_point_unbroadcast(point, pum_shape_in(k, node->output), pum_shape_in(k, id)));
}

static ir_val apply(pum_kernel *k, const registers *held, const pum_node *node, pum_point point)
{
    if (node->op == PUM_OP_GATHER) {
        ir_val last = ir_sub(pum_extent(k, node->inputs[0], 0), 1);
        ir_val index = ir_clamp(operand(k, held, node, 1, point), 0, last);
        return pum_load(k, node->inputs[0], (pum_point){{index}});
    }
    ir_val operands[PUM_MOST_OPERANDS] = {0};
    for (int i = 0; i < node->input_count; i++)
        operands[i] = operand(k, held, node, i, point);
    return pum_apply(&k->program->graph, node, operands);
}

// Takes one result from the anchor's output to the group's result, and `point` with it.
static ir_val run_epilogue(pum_kernel *k, ir_val value, pum_point *point)
{
    registers held = {{k->anchor->output}, {value}, 1};
    // Only permutes change the row-major position, so every point is a reshape of the last one's.
    pum_point base = *point;
    pum_id base_value = k->anchor->output;

    for (int n = 0; n < k->group->epilogue_count; n++) {
        const pum_node *node = &k->program->graph.nodes[k->group->epilogue[n]];
        if (node->op == PUM_OP_PERMUTE) {
            pum_point in = pum_point_reshape(k, base, base_value, node->inputs[0]);
            for (int axis = 0; axis < pum_shape_in(k, node->output)->rank; axis++)
                base.at[axis] = in.at[node->attrs.order[axis]];
            base_value = node->output;
        }
        *point = pum_point_reshape(k, base, base_value, node->output);

        value = apply(k, &held, node, *point);
        held.ids[held.count] = node->output;
        held.values[held.count++] = value;
    }
    return value;
}

// Writes the elements of one store, from `address` on.
static void write_words(pum_kernel *k, ir_val address, const ir_val *values, int count)
{
    ir_val words[4];
    int word_count = pum_pack_words(result_layout(k)->dtype, values, count, words);
    ir_store(k->arrays[0], ir_div(address, count), ir_vector(k->ir, words, word_count));
}

static int elements_per_store(const pum_kernel *k)
{
    return words_per_store(k) * 4 / (int)pum_dtype_size(result_layout(k)->dtype);
}

void pum_store(pum_kernel *k, pum_point point, const ir_val *values)
{
    const pum_layout *layout = result_layout(k);
    int axis = k->group->lanes, count = pum_lane_count(k), run = elements_per_store(k);
    bool whole = axis == PUM_NO_AXIS ||
                 pum_is_multiple(k, pum_shape_in(k, k->anchor->output)->dims[axis], PUM_LANES);

    ir_val results[PUM_LANES] = {0}, addresses[PUM_LANES] = {0}, inside[PUM_LANES] = {0};
    for (int lane = 0; lane < count; lane++) {
        pum_point at = pum_point_lane(point, axis, lane);
        inside[lane] = whole || lane == 0
                           ? ir_bool(true)
                           : ir_less(at.at[axis], pum_extent(k, k->anchor->output, axis));
        results[lane] = run_epilogue(k, values[lane], &at);
        addresses[lane] = pum_address(k, k->group->result, at);
        if (!layout->dense) {
            results[lane] = ir_select(inside[lane], results[lane], pum_zero_of(layout->dtype));
            addresses[lane] = ir_add(addresses[0], lane);
            inside[lane] = ir_bool(true);
        }
    }

    if (layout->dtype != k->program->graph.values[k->group->result].dtype)
        pum_check_half_range(k, results, count);
    for (int lane = 0; lane < count; lane += run)
        ir_if (k->ir, inside[lane])
            write_words(k, addresses[lane], results + lane, run);
}

void pum_preload(pum_kernel *k, pum_point point)
{
    // The arithmetic of this rehearsal is unused, and goes. Its loads are found again.
    ir_val zero = pum_zero_of(k->program->graph.values[k->anchor->output].dtype);
    for (int lane = 0; lane < pum_lane_count(k); lane++) {
        pum_point at = pum_point_lane(point, k->group->lanes, lane);
        run_epilogue(k, zero, &at);
    }
}

void pum_store_run(pum_kernel *k, ir_val index, const ir_val *values)
{
    write_words(k, ir_mul(index, PUM_LANES), values, PUM_LANES);
}
