// Recurrent cells. Steps depend on each other, so a unit is one whole sequence of the batch.
#include "cpu/op.h"
#include "cpu/vector.h"

#include <math.h>

// One step of one sequence, in the terms of pum_cell.
typedef struct cell_step {
    int64_t size;  // H
    const float *x, *r, *bias;
    const float *hidden, *cell;
    float *next_hidden, *next_cell;
} cell_step;

static float gate(const cell_step *s, int part, int64_t i)
{
    return s->x[part * s->size + i] + s->r[part * s->size + i];
}

static void step_tanh(const cell_step *s)
{
    for (int64_t i = 0; i < s->size; i++)
        s->next_hidden[i] = tanhf(gate(s, 0, i));
}

static void step_lstm(const cell_step *s)
{
    for (int64_t i = 0; i < s->size; i++) {
        float input = pum_sigmoid1(gate(s, 0, i));
        float forget = pum_sigmoid1(gate(s, 1, i));
        float output = pum_sigmoid1(gate(s, 2, i));
        s->next_cell[i] = forget * s->cell[i] + input * tanhf(gate(s, 3, i));
        s->next_hidden[i] = output * tanhf(s->next_cell[i]);
    }
}

static void step_gru(const cell_step *s)
{
    for (int64_t i = 0; i < s->size; i++) {
        float reset = pum_sigmoid1(gate(s, 0, i));
        float update = pum_sigmoid1(gate(s, 1, i));
        int64_t third = 2 * s->size + i;
        float fresh = tanhf(s->x[third] + reset * (s->r[third] + s->bias[i]));
        s->next_hidden[i] = (1 - update) * fresh + update * s->hidden[i];
    }
}

static void (*const cells[])(const cell_step *s) = {
    [PUM_CELL_TANH] = step_tanh,
    [PUM_CELL_LSTM] = step_lstm,
    [PUM_CELL_GRU] = step_gru,
};

static void run_sequence(const pum_cpu_task *task, int64_t sequence)
{
    const pum_node *node = task->op->node;
    const pum_dim *dims = pum_cpu_output(task->op)->shape.dims;
    int64_t last_state = dims[0] - 1;  // The cell, or again the hidden state if there is none.
    int64_t steps = dims[1];
    int64_t batch = dims[2];
    int64_t size = dims[3];
    int64_t gates = pum_cell_gates(node->attrs.cell) * size;
    const float *weights = task->inputs[1];
    const float *initial = task->inputs[2];
    float *r = task->scratch;

    cell_step s = {.size = size, .r = r, .bias = node->input_count > 3 ? task->inputs[3] : NULL};
    s.hidden = initial + sequence * size;
    s.cell = s.hidden + last_state * batch * size;
    for (int64_t t = 0; t < steps; t++) {
        for (int64_t i = 0; i < gates; i++)
            r[i] = pum_dot(weights + i * size, s.hidden, size);
        s.x = (const float *)task->inputs[0] + (t * batch + sequence) * gates;
        s.next_hidden = (float *)task->output + (t * batch + sequence) * size;
        s.next_cell = s.next_hidden + last_state * steps * batch * size;
        cells[node->attrs.cell](&s);
        s.hidden = s.next_hidden;
        s.cell = s.next_cell;
    }
}

static void run_sequences(const pum_cpu_task *task)
{
    for (int64_t sequence = task->first; sequence < task->end; sequence++)
        run_sequence(task, sequence);
}

bool pum_cpu_prepare_recurrent(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    const pum_shape *gates = &pum_cpu_input(op, 0)->shape;
    int64_t cost = gates->dims[0] * pum_shape_count(&pum_cpu_input(op, 1)->shape);
    *work = (pum_cpu_work){run_sequences, gates->dims[1], cost,
                           gates->dims[2] * (int64_t)sizeof(float)};
    return true;
}
