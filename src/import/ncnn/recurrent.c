// RNN, LSTM and GRU. The input's share of the gates is one product for all steps, which leaves only
// the recurrence to its primitive. Each buffer holds one block for each direction.
#include "import/ncnn/quantization.h"

enum { FORWARD, REVERSE, BOTH };
enum { INPUT_WEIGHTS, BIAS, HIDDEN_WEIGHTS, PROJECTION, INPUT_SCALES, HIDDEN_SCALES };

typedef struct recurrence {
    pum_cell cell;
    int64_t directions, inputs, gates;  // `gates` counts the rows of the weights.
    int64_t hidden, outputs;            // These differ if an LSTM projects its hidden state.
    int64_t biases;                     // A GRU has one set more than gates.
} recurrence;

static recurrence describe(const ncnn_layer *layer)
{
    recurrence r = {.cell = (pum_cell)layer->type->variant};
    r.directions = param_int(layer, 2, FORWARD) == BOTH ? 2 : 1;
    r.outputs = param_size(layer, 0);
    r.hidden = r.cell == PUM_CELL_LSTM && param_flag(layer, 3) ? param_size(layer, 3) : r.outputs;
    r.gates = pum_cell_gates(r.cell) * r.hidden;
    r.biases = r.gates + (r.cell == PUM_CELL_GRU ? r.hidden : 0);
    r.inputs = param_int(layer, 1, 0) / r.directions / r.gates;
    return r;
}

static void load_recurrent(ncnn_loader *loader, const ncnn_layer *layer)
{
    const int64_t most = 1 << 20;
    int64_t outputs = pum_ncnn_size(loader, 0, 0, 1, most);
    pum_ncnn_size(loader, 3, outputs, 1, most);
    pum_ncnn_option(loader, 2, FORWARD, FORWARD, BOTH);
    if (!pum_ncnn_ok(loader))
        return;
    recurrence r = describe(layer);
    int64_t rows = r.directions * r.gates;
    pum_ncnn_quotient(loader, 1, rows);

    ncnn_coding coding = {.int8 = param_flag(layer, 8)};
    pum_ncnn_read_matrix(loader, coding, (ncnn_matrix){rows, r.inputs, INPUT_WEIGHTS});
    pum_ncnn_read_weights(loader, BIAS, r.directions * r.biases, 300);
    pum_ncnn_read_matrix(loader, coding, (ncnn_matrix){rows, r.outputs, HIDDEN_WEIGHTS});
    if (r.outputs != r.hidden)
        pum_ncnn_read_weights(loader, PROJECTION, r.directions * r.outputs * r.hidden, r.hidden);
    pum_ncnn_read_scales(loader, INPUT_SCALES, coding.int8 ? rows : 0, r.inputs, INT8_MAX);
    pum_ncnn_read_scales(loader, HIDDEN_SCALES, coding.int8 ? rows : 0, r.outputs, INT8_MAX);
}

static pum_shape expect_recurrent(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)output;
    recurrence r = describe(layer);
    return input == 0 ? PUM_SHAPE(0, r.inputs)
                      : PUM_SHAPE(r.directions, input == 1 ? r.outputs : r.hidden);
}

// One direction -----------------------------------------------------------------------------------

typedef struct pass {
    ncnn_call *call;
    recurrence r;
    int direction;  // Its place in the buffers and states.
    int state_count;
} pass;

// This direction's block of a buffer, with `rows` rows.
static pum_id block(const pass *p, int slot, int64_t rows)
{
    const ncnn_buffer *buffer = &p->call->layer->buffers[slot];
    int64_t count = buffer->count / p->r.directions;
    const char *data = buffer->data;
    return pum_build_constant(p->call->b, buffer->dtype, PUM_SHAPE(rows, count / rows),
                              data + p->direction * count * (int64_t)pum_dtype_size(buffer->dtype));
}

static pum_id float_block(const pass *p, int slot, int64_t rows)
{
    return pum_build_cast(p->call->b, block(p, slot, rows), PUM_FLOAT32);
}

// int8 weights are scaled back, since the primitive cannot quantise its state at every step.
static pum_id gate_weights(const pass *p, int slot, int scale_slot)
{
    if (p->call->layer->buffers[scale_slot].count == 0)
        return block(p, slot, p->r.gates);
    pum_id weights = float_block(p, slot, p->r.gates);
    return divide(p->call->b, weights, block(p, scale_slot, p->r.gates));
}

// As a row: state 0 is the hidden one, and 1 an LSTM's cell.
static pum_id initial_state(const pass *p, int state)
{
    pum_builder *b = p->call->b;
    int64_t size = state == 0 ? p->r.outputs : p->r.hidden;
    if (p->call->layer->input_count <= p->state_count)
        return zeros(b, PUM_SHAPE(1, size));
    pum_id given =
        pum_build_reshape(b, p->call->inputs[1 + state], PUM_SHAPE(p->r.directions, size));
    return pum_build_slice(b, given, 0, p->direction, 1, 1);
}

// Gives the states after each step of x, [steps, size] each.
static void run(const pass *p, pum_id x, int64_t steps, pum_id states[2])
{
    pum_builder *b = p->call->b;
    const recurrence *r = &p->r;
    pum_id biases = pum_spell_flat(b, float_block(p, BIAS, 1));
    pum_id gates = pum_build_matmul(b, x, gate_weights(p, INPUT_WEIGHTS, INPUT_SCALES), true);
    gates = add(b, gates, pum_build_slice(b, biases, 0, 0, r->gates, 1));
    pum_id weights = pum_build_cast(b, gate_weights(p, HIDDEN_WEIGHTS, HIDDEN_SCALES), PUM_FLOAT32);
    for (int i = 0; i < p->state_count; i++)
        states[i] = initial_state(p, i);

    // A projection moves out of the loop and into the weights. The initial state is projected
    // already, so its share goes straight to the first step's gates.
    pum_id projection = r->outputs != r->hidden ? block(p, PROJECTION, r->outputs) : PUM_NONE;
    if (projection != PUM_NONE) {
        pum_id first = pum_build_matmul(b, states[0], weights, true);
        gates = add(b, gates, pum_build_pad(b, first, &(pum_pad_attrs){.after = {steps - 1}}));
        weights = pum_build_matmul(b, weights, projection, false);
        states[0] = zeros(b, PUM_SHAPE(1, r->hidden));
    }

    pum_id operands[4] = {pum_spell_unsqueeze(b, gates, 1), weights};
    operands[2] = pum_spell_unsqueeze(b, pum_build_concat(b, states, p->state_count, 0), 1);
    int operand_count = 3;
    if (r->cell == PUM_CELL_GRU)
        operands[operand_count++] = pum_build_slice(b, biases, 0, r->gates, r->hidden, 1);
    pum_id all =
        pum_build_node(b, PUM_OP_RECURRENT, operands, operand_count, &(pum_attrs){.cell = r->cell});
    for (int i = 0; i < p->state_count; i++)
        states[i] =
            pum_build_reshape(b, pum_build_slice(b, all, 0, i, 1, 1), PUM_SHAPE(steps, r->hidden));
    if (projection != PUM_NONE)
        states[0] = pum_build_matmul(b, states[0], projection, true);
}

// The layer ---------------------------------------------------------------------------------------

static pum_id emit_recurrent(ncnn_call *call)
{
    pum_builder *b = call->b;
    pass p = {call, describe(call->layer)};
    p.state_count = p.r.cell == PUM_CELL_LSTM ? 2 : 1;
    pum_shape shape = pum_ncnn_widen(&call->shape, 2);
    int64_t steps = pum_ncnn_extent(&shape, 'h');
    if (pum_ncnn_extent(&shape, 'w') != p.r.inputs || pum_shape_count(&shape) != steps * p.r.inputs)
        return pum_build_fail(b, PUM_BAD_INPUT, "it takes steps of %" PRId64 " values, not %s",
                              p.r.inputs, pum_shape_format(&call->shape).text);
    pum_id x = pum_build_reshape(b, call->x, PUM_SHAPE(steps, p.r.inputs));

    pum_id sequences[2], finals[2][2];
    for (; p.direction < p.r.directions; p.direction++) {
        bool reverse = p.direction == 1 || param_int(call->layer, 2, FORWARD) == REVERSE;
        int64_t start = reverse ? steps - 1 : 0, step = reverse ? -1 : 1;
        pum_id states[2];
        run(&p, pum_build_slice(b, x, 0, start, steps, step), steps, states);
        sequences[p.direction] = pum_build_slice(b, states[0], 0, start, steps, step);
        for (int i = 0; i < p.state_count; i++)
            finals[i][p.direction] = pum_build_slice(b, states[i], 0, steps - 1, 1, 1);
    }
    for (int i = 0; i < p.state_count; i++)
        pum_ncnn_output(call, 1 + i, pum_build_concat(b, finals[i], (int)p.r.directions, 0));
    return pum_build_concat(b, sequences, (int)p.r.directions, 1);
}

const ncnn_type pum_ncnn_recurrent[] = {
    {"RNN", emit_recurrent, load_recurrent, 0, PUM_CELL_TANH, expect_recurrent},
    {"LSTM", emit_recurrent, load_recurrent, 0, PUM_CELL_LSTM, expect_recurrent},
    {"GRU", emit_recurrent, load_recurrent, 0, PUM_CELL_GRU, expect_recurrent},
    {0},
};
