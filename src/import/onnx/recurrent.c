// RNN, GRU and LSTM. The input's share of the gates is one product for all steps. The recurrence is
// PUM_OP_RECURRENT where that has the same equations, and is otherwise spelled step by step.
#include "import/onnx/network.h"

#include <math.h>

// Each unrolled step is some twenty nodes.
#define MAX_UNROLLED_STEPS 4096

enum {
    INPUT,
    INPUT_WEIGHTS,
    HIDDEN_WEIGHTS,
    BIASES,
    LENGTHS,
    INITIAL,  // The hidden state, and then an LSTM's cell.
    PEEPHOLES = INITIAL + 2,
};

enum { FORWARD, REVERSE, BOTH };

static const struct {
    int order[4];  // For each gate of the primitive, its place in ONNX.
    int activation_count;
    const char *activations[3];
} cells[] = {
    [PUM_CELL_TANH] = {{0}, 1, {"Tanh"}},
    [PUM_CELL_LSTM] = {{0, 2, 1, 3}, 3, {"Sigmoid", "Tanh", "Tanh"}},
    [PUM_CELL_GRU] = {{1, 0, 2}, 2, {"Sigmoid", "Tanh"}},
};

// One direction. Gates are in the primitive's order.
typedef struct pass {
    onnx_call *call;
    pum_builder *b;
    pum_cell cell;
    int gates, state_count;
    int64_t steps, batch, hidden, directions;
    bool batch_first;
    int direction;  // Its place in the weights and states.
    onnx_activation activations[3];
    pum_id weights;   // [gates * hidden, hidden]
    pum_id new_bias;  // What a GRU adds to the hidden state's share of its third gate.
} pass;

// Operands ----------------------------------------------------------------------------------------

// This direction's share of an input of shape [directions, ...], or zeros.
static pum_id own_share(const pass *p, int index, pum_shape shape)
{
    if (!pum_onnx_has_input(p->call, index))
        return pum_spell_filled(p->b, PUM_FLOAT32, shape, 0);
    pum_id x = pum_onnx_stored_input(p->call, index);
    if (p->batch_first && index >= INITIAL && index < PEEPHOLES)
        x = pum_spell_swap_axes(p->b, x, 0, 1);
    pum_shape given = pum_build_shape(p->b, x), wanted = {shape.rank + 1, {p->directions}};
    for (int axis = 0; axis < shape.rank; axis++)
        wanted.dims[1 + axis] = shape.dims[axis];
    if (!pum_shape_equal(&given, &wanted))
        return pum_build_fail(p->b, PUM_BAD_INPUT, "input %d is %s, but must be %s", index,
                              pum_shape_format(&given).text, pum_shape_format(&wanted).text);
    return pum_build_reshape(p->b, pum_build_slice(p->b, x, 0, p->direction, 1, 1), shape);
}

static pum_id gate(const pass *p, pum_id x, int axis, int index)
{
    return pum_build_slice(p->b, x, axis, index * p->hidden, p->hidden, 1);
}

// The gates from `first` on along axis 0, in the primitive's order.
static pum_id reorder(const pass *p, pum_id x, int first)
{
    pum_id parts[4];
    for (int i = 0; i < p->gates; i++)
        parts[i] = gate(p, x, 0, first + cells[p->cell].order[i]);
    return pum_build_concat(p->b, parts, p->gates, 0);
}

// Each activation takes as many alphas and betas from their lists as it has use for.
static void read_activations(pass *p)
{
    const char *const *names;
    const float *lists[2];
    int named = pum_onnx_strings(p->call, "activations", &names);
    int left[] = {pum_onnx_floats(p->call, "activation_alpha", &lists[0]),
                  pum_onnx_floats(p->call, "activation_beta", &lists[1])};
    int count = cells[p->cell].activation_count;
    for (int i = 0; i < (p->direction + 1) * count; i++) {
        onnx_activation *activation = &p->activations[i % count];
        *activation = pum_onnx_activation(
            p->call, i < named ? names[i] : cells[p->cell].activations[i % count]);
        for (int k = 0; k < 2; k++)
            if (k < activation->parameter_count && left[k]-- > 0)
                activation->parameters[k] = *lists[k]++;
    }
}

static bool resets_after_product(const pass *p)
{
    return pum_onnx_int(p->call, "linear_before_reset", 0) != 0;
}

static bool suits_primitive(const pass *p)
{
    for (int i = 0; i < cells[p->cell].activation_count; i++)
        if (p->activations[i].kind !=
            pum_onnx_activation(p->call, cells[p->cell].activations[i]).kind)
            return false;
    return !pum_onnx_has_attribute(p->call, "clip") && !pum_onnx_has_input(p->call, PEEPHOLES) &&
           pum_onnx_int(p->call, "input_forget", 0) == 0 &&
           (p->cell != PUM_CELL_GRU || resets_after_product(p));
}

// Step by step ------------------------------------------------------------------------------------

static pum_id activate(const pass *p, int which, pum_id x)
{
    float limit = pum_onnx_float(p->call, "clip", INFINITY);
    x = isinf(limit) ? x : pum_spell_clamp(p->b, x, -limit, limit);
    return pum_onnx_activate(p->b, x, &p->activations[which]);
}

static pum_id one_minus(pum_builder *b, pum_id x)
{
    return affine(b, x, -1, 1);
}

// The primitive's gates 0 to 2, which may look at the cell.
static pum_id lstm_gate(const pass *p, pum_id sums, int index, pum_id cell)
{
    pum_id x = gate(p, sums, 1, index);
    if (pum_onnx_has_input(p->call, PEEPHOLES)) {
        pum_id all = pum_spell_widen(p->b, own_share(p, PEEPHOLES, PUM_SHAPE(3 * p->hidden)));
        x = add(p->b, x, multiply(p->b, gate(p, all, 0, cells[p->cell].order[index]), cell));
    }
    return activate(p, 0, x);
}

static void step_lstm(const pass *p, pum_id sums, pum_id states[2])
{
    pum_builder *b = p->b;
    pum_id input = lstm_gate(p, sums, 0, states[1]);
    pum_id forget = pum_onnx_int(p->call, "input_forget", 0) ? one_minus(b, input)
                                                             : lstm_gate(p, sums, 1, states[1]);
    pum_id fresh = multiply(b, input, activate(p, 1, gate(p, sums, 1, 3)));
    states[1] = add(b, multiply(b, forget, states[1]), fresh);
    pum_id output = lstm_gate(p, sums, 2, states[1]);
    states[0] = multiply(b, output, pum_onnx_activate(b, states[1], &p->activations[2]));
}

static pum_id step_gru(const pass *p, pum_id x, pum_id hidden)
{
    pum_builder *b = p->b;
    pum_id weights = pum_build_slice(b, p->weights, 0, 0, 2 * p->hidden, 1);
    pum_id both = pum_build_matmul(b, hidden, weights, true);
    both = activate(p, 0, add(b, both, pum_build_slice(b, x, 1, 0, 2 * p->hidden, 1)));
    pum_id reset = gate(p, both, 1, 0), update = gate(p, both, 1, 1);

    bool late = resets_after_product(p);
    pum_id fresh = late ? hidden : multiply(b, hidden, reset);
    fresh = add(b, pum_build_matmul(b, fresh, gate(p, p->weights, 0, 2), true), p->new_bias);
    fresh = late ? multiply(b, fresh, reset) : fresh;
    fresh = activate(p, 1, add(b, fresh, gate(p, x, 1, 2)));
    return add(b, fresh, multiply(b, update, subtract(b, hidden, fresh)));
}

// Gives what the primitive would.
static pum_id unroll(const pass *p, pum_id gates, pum_id states[2])
{
    pum_builder *b = p->b;
    pum_onnx_refuse_if(p->call, p->steps > MAX_UNROLLED_STEPS,
                       "this form of cell, over more than 4096 steps,");
    pum_id *history = pum_onnx_alloc(p->call, p->state_count * p->steps, sizeof *history);
    for (int64_t t = 0; history && t < p->steps && b->status == PUM_OK; t++) {
        pum_id x = pum_spell_squeeze(b, pum_build_slice(b, gates, 0, t, 1, 1), 1);
        if (p->cell != PUM_CELL_GRU)
            x = add(b, pum_build_matmul(b, states[0], p->weights, true), x);
        if (p->cell == PUM_CELL_LSTM)
            step_lstm(p, x, states);
        else
            states[0] = p->cell == PUM_CELL_GRU ? step_gru(p, x, states[0]) : activate(p, 0, x);
        for (int i = 0; i < p->state_count; i++)
            history[i * p->steps + t] = states[i];
    }
    return pum_build_concat(b, history, (int)(p->state_count * p->steps), 0);
}

// Sequences ---------------------------------------------------------------------------------------

// The states after each step of x, as [states, steps, batch, hidden].
static pum_id recur(pass *p, pum_id x)
{
    pum_builder *b = p->b;
    int64_t rows = p->gates * p->hidden, inputs = pum_build_shape(b, x).dims[2];
    pum_id biases = pum_spell_widen(b, own_share(p, BIASES, PUM_SHAPE(2 * rows)));
    pum_id hidden_bias = reorder(p, biases, p->gates);
    if (p->cell == PUM_CELL_GRU) {
        p->new_bias = gate(p, hidden_bias, 0, 2);
        hidden_bias = pum_build_slice(b, hidden_bias, 0, 0, 2 * p->hidden, 1);
        hidden_bias = pum_build_pad(b, hidden_bias, &(pum_pad_attrs){.after = {p->hidden}});
    }
    pum_id weights = reorder(p, own_share(p, INPUT_WEIGHTS, PUM_SHAPE(rows, inputs)), 0);
    pum_id gates = pum_build_matmul(b, x, weights, true);
    gates = add(b, gates, add(b, reorder(p, biases, 0), hidden_bias));
    p->weights = reorder(p, own_share(p, HIDDEN_WEIGHTS, PUM_SHAPE(rows, p->hidden)), 0);

    pum_id states[2] = {0};
    for (int i = 0; i < p->state_count; i++)
        states[i] = pum_spell_widen(b, own_share(p, INITIAL + i, PUM_SHAPE(p->batch, p->hidden)));
    read_activations(p);
    if (!suits_primitive(p))
        return pum_build_reshape(b, unroll(p, gates, states),
                                 PUM_SHAPE(p->state_count, p->steps, p->batch, p->hidden));
    pum_id operands[4] = {gates, pum_spell_widen(b, p->weights), [3] = p->new_bias};
    operands[2] = pum_build_reshape(b, pum_build_concat(b, states, p->state_count, 0),
                                    PUM_SHAPE(p->state_count, p->batch, p->hidden));
    return pum_build_node(b, PUM_OP_RECURRENT, operands, p->cell == PUM_CELL_GRU ? 4 : 3,
                          &(pum_attrs){.cell = p->cell});
}

// The last step of each sequence, as [1, batch].
static pum_id last_steps(const pass *p)
{
    pum_id lengths =
        pum_build_reshape(p->b, pum_onnx_input(p->call, LENGTHS), PUM_SHAPE(1, p->batch));
    return pum_spell_with(p->b, PUM_FN_SUB, lengths, 1);
}

// From x, [steps, batch, size], the given steps of each sequence. Negative steps give zeros.
static pum_id pick_steps(const pass *p, pum_id x, pum_id steps)
{
    pum_builder *b = p->b;
    pum_id rows = pum_spell_with(b, PUM_FN_MUL, steps, (double)p->batch);
    rows = add(b, rows, pum_spell_iota(b, p->batch, 1, 2));
    x = pum_build_reshape(b, x, PUM_SHAPE(p->steps * p->batch, pum_build_shape(b, x).dims[2]));
    x = pum_spell_take(b, x, rows, 0);
    pum_id exists = pum_spell_not(b, pum_spell_with(b, PUM_FN_LESS, steps, 0));
    return pum_spell_where(b, pum_spell_unsqueeze(b, exists, 2), x, 0);
}

// Each sequence of x forwards or backwards, with zeros beyond its length.
static pum_id in_order(const pass *p, pum_id x, bool backwards)
{
    pum_builder *b = p->b;
    if (!pum_onnx_has_input(p->call, LENGTHS))
        return backwards ? pum_build_slice(b, x, 0, p->steps - 1, p->steps, -1) : x;
    pum_id last = last_steps(p), left = subtract(b, last, pum_spell_iota(b, p->steps, 0, 2));
    if (backwards)
        return pick_steps(p, x, left);
    pum_id exists = pum_spell_not(b, pum_spell_with(b, PUM_FN_LESS, left, 0));
    return pum_spell_where(b, pum_spell_unsqueeze(b, exists, 2), x, 0);
}

static pum_id final_state(const pass *p, pum_id states)
{
    if (pum_onnx_has_input(p->call, LENGTHS))
        return pick_steps(p, states, last_steps(p));
    return pum_build_slice(p->b, states, 0, p->steps - 1, 1, 1);
}

static void emit_recurrent(onnx_call *call)
{
    pum_builder *b = call->b;
    int direction = pum_onnx_choice(call, "direction", "forward reverse bidirectional");
    pass p = {call, b, (pum_cell)call->variant, .directions = direction == BOTH ? 2 : 1};
    p.gates = pum_cell_gates(p.cell);
    p.state_count = p.cell == PUM_CELL_LSTM ? 2 : 1;
    p.batch_first = pum_onnx_int(call, "layout", 0) != 0;
    p.hidden = pum_onnx_size(call, "hidden_size", pum_onnx_shape(call, HIDDEN_WEIGHTS).dims[2], 1);
    pum_id x = pum_onnx_input(call, INPUT);
    if (!pum_onnx_has_rank(call, x, 3, 3, "the input"))
        return;
    x = p.batch_first ? pum_spell_swap_axes(b, x, 0, 1) : x;
    p.steps = pum_build_shape(b, x).dims[0];
    p.batch = pum_build_shape(b, x).dims[1];
    pum_onnx_refuse_if(call, p.steps == 0, "a sequence without steps");

    pum_id sequences[2], finals[2][2];
    for (; p.direction < p.directions; p.direction++) {
        bool backwards = p.direction == 1 || direction == REVERSE;
        pum_id all = recur(&p, backwards ? in_order(&p, x, true) : x);
        for (int i = 0; i < p.state_count; i++) {
            pum_id states = pum_spell_squeeze(b, pum_build_slice(b, all, 0, i, 1, 1), 1);
            finals[i][p.direction] = final_state(&p, states);
            if (i == 0)
                sequences[p.direction] = pum_spell_unsqueeze(b, in_order(&p, states, backwards), 1);
        }
    }
    pum_id y = pum_build_concat(b, sequences, (int)p.directions, 1);
    pum_onnx_result(call,
                    p.batch_first ? pum_build_permute(b, y, (int[PUM_MAX_RANK]){2, 0, 1, 3}) : y);
    for (int i = 0; i < p.state_count; i++) {
        y = pum_build_concat(b, finals[i], (int)p.directions, 0);
        pum_onnx_output(call, 1 + i, p.batch_first ? pum_spell_swap_axes(b, y, 0, 1) : y,
                        pum_onnx_type(call, INPUT));
    }
}

#define ATTRIBUTES "activation_alpha activation_beta activations clip direction hidden_size layout"

const onnx_op pum_onnx_recurrent_ops[] = {
    {"RNN", emit_recurrent, 3, PUM_CELL_TANH, ATTRIBUTES},
    {"GRU", emit_recurrent, 3, PUM_CELL_GRU, ATTRIBUTES " linear_before_reset"},
    {"LSTM", emit_recurrent, 3, PUM_CELL_LSTM, ATTRIBUTES " input_forget"},
    {0},
};
