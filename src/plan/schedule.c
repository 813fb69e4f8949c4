// Turns groups into tasks, adds the copies between host and device, and puts each task into the
// earliest wave that its data allows, so that independent branches run between the same barriers.
// Memory is placed afterwards, by waves, and so never adds a dependency of its own.
//
// The high half of a wave's number counts turns: the GPU has the even ones and the CPU the odd.

#include "base/numbers.h"
#include "plan/internal.h"

#include <stdlib.h>

#define TURN ((int64_t)1 << 32)

// Up to this size, a kernel writes a result across the bus faster than a copy would start.
#define MOST_DIRECT_BYTES 16384

typedef struct history {
    int64_t written, read;  // The last waves that did.
} history;

typedef struct scheduler {
    pum_plan *plan;
    const pum_graph *graph;
    history *values;
    int64_t last_on_cpu;
} scheduler;

static int64_t wave_after(int64_t wave, bool on_cpu)
{
    int64_t turn = wave / TURN;
    return turn % 2 == on_cpu ? wave + 1 : (turn + 1) * TURN;
}

static void note_use(scheduler *s, pum_id value, int64_t wave, bool writes)
{
    pum_residence *residence = &s->plan->residences[value];
    residence->first_wave = residence->last_wave ? pum_min(residence->first_wave, wave) : wave;
    residence->last_wave = pum_max(residence->last_wave, wave);
    int64_t *last = writes ? &s->values[value].written : &s->values[value].read;
    *last = pum_max(*last, wave);
}

static pum_task *add_task(scheduler *s, pum_step_kind kind, const pum_group *group, int64_t after)
{
    pum_task *task = &s->plan->tasks[s->plan->task_count++];
    *task = (pum_task){.info.kind = kind, .group = group, .flag = -1};
    task->wave = wave_after(after, kind == PUM_STEP_CPU);
    return task;
}

static void add_copy(scheduler *s, pum_id value, bool upload)
{
    pum_task *task = add_task(s, PUM_STEP_COPY, NULL, s->values[value].written);
    task->value = value;
    task->upload = upload;
    note_use(s, value, task->wave, true);
}

static void add_cpu_task(scheduler *s, const pum_group *group)
{
    const pum_node *node = &s->graph->nodes[group->anchor];
    int64_t after = s->last_on_cpu;
    for (int i = 0; i < node->input_count; i++)
        after = pum_max(after, s->values[node->inputs[i]].written);
    s->last_on_cpu = add_task(s, PUM_STEP_CPU, group, after)->wave;
    for (int i = 0; i < node->input_count; i++)
        note_use(s, node->inputs[i], s->last_on_cpu, false);
    for (int i = 0; i < node->output_count; i++)
        note_use(s, node->output + i, s->last_on_cpu, true);
}

// Gives the copy's wave.
static int64_t add_port_copy(scheduler *s, const pum_port *port, bool fills, int64_t after)
{
    pum_task *task = add_task(s, PUM_STEP_COPY, NULL, after);
    task->launch = port->launch;
    task->port = port;
    task->value = fills ? port->input : port->output;
    task->upload = fills;
    note_use(s, task->value, task->wave, !fills);
    return task->wave;
}

// Makes a value that a kernel reads available on the device.
static void bring_to_device(scheduler *s, pum_id value)
{
    pum_residence *residence = &s->plan->residences[value];
    if (residence->on_device)
        return;
    residence->on_device = true;
    if (residence->image) {
        add_port_copy(s, residence->image, false, residence->image->wave);
        return;
    }
    pum_value_kind kind = s->graph->values[value].kind;
    if (kind == PUM_VALUE_CONSTANT || kind == PUM_VALUE_STATE)
        return;
    residence->on_host = true;
    residence->direct = s->plan->engine->gpu->caps.unified_memory;
    if (!residence->direct)
        add_copy(s, value, true);
}

static void add_dispatch(scheduler *s, const pum_group *group, int index)
{
    pum_plan *plan = s->plan;
    const pum_kernel *kernel = &plan->kernels[index];
    pum_id result = kernel->bindings[0];
    pum_residence *residence = &plan->residences[result];
    residence->on_device = true;

    int64_t after = pum_max(s->values[result].written, s->values[result].read);
    int flag = -1;
    for (int i = 1; i < kernel->binding_count; i++) {
        if (kernel->bindings[i] == PUM_OVERFLOW_FLAG) {
            flag = plan->flag_count++;
            continue;
        }
        bring_to_device(s, kernel->bindings[i]);
        after = pum_max(after, s->values[kernel->bindings[i]].written);
    }
    pum_task *task = add_task(s, PUM_STEP_DISPATCH, group, after);
    task->kernel = index;
    task->flag = flag;
    for (int i = 0; i < kernel->binding_count; i++)
        if (kernel->bindings[i] != PUM_OVERFLOW_FLAG)
            note_use(s, kernel->bindings[i], task->wave, i == 0);

    if (residence->on_host) {
        residence->direct = plan->engine->gpu->caps.unified_memory ||
                            plan->program.layouts[result].bytes <= MOST_DIRECT_BYTES;
        if (!residence->direct)
            add_copy(s, result, false);
    }
}

// Gives a port its input, and the wave after which it has it. An image that is only read is shared
// with any other that holds the same.
static int64_t fill_port(scheduler *s, pum_port *port)
{
    pum_residence *residence = &s->plan->residences[port->input];
    bool shares = pum_port_is_image(port) && port->output == PUM_NONE;
    if (shares && residence->image && pum_ports_have_like_images(residence->image, port)) {
        port->lender = residence->image;
        return port->lender->wave;
    }
    bring_to_device(s, port->input);
    int64_t written = s->values[port->input].written;
    if (pum_port_is_input_itself(port))
        return written;
    port->wave = add_port_copy(s, port, true, written);
    if (shares)
        residence->image = port;
    else if (port->binding->kind == PUM_SPV_STORAGE_BUFFER)
        note_use(s, port->output, port->wave, true);
    return port->wave;
}

// An image is emptied only once something needs the value in a buffer.
static void empty_port(scheduler *s, pum_port *port, int64_t wave)
{
    pum_residence *residence = &s->plan->residences[port->output];
    bool is_first = !residence->on_device;
    port->wave = wave;
    if (pum_port_is_image(port)) {
        residence->image = port;
        if (residence->is_output || residence->on_host)
            bring_to_device(s, port->output);
    } else {
        residence->on_device = true;
        note_use(s, port->output, wave, true);
    }
    if (residence->on_host && is_first) {
        residence->direct = s->plan->engine->gpu->caps.unified_memory;
        if (!residence->direct)
            add_copy(s, port->output, false);
    }
}

static void add_launch(scheduler *s, const pum_group *group, const pum_launch *launch)
{
    pum_port *end = launch->ports + launch->port_count;
    int64_t after = 0;
    for (pum_port *port = launch->ports; port < end; port++)
        if (port->input != PUM_NONE)
            after = pum_max(after, fill_port(s, port));
    pum_task *task = add_task(s, PUM_STEP_DISPATCH, group, after);
    task->launch = launch;
    task->kernel = s->plan->kernel_count + (int)(launch - s->plan->launches);
    for (pum_port *port = launch->ports; port < end; port++) {
        if (port->output != PUM_NONE)
            empty_port(s, port, task->wave);
        else if (pum_port_is_input_itself(port))
            note_use(s, port->input, task->wave, false);
    }
}

static void mark_host_values(pum_plan *plan)
{
    const pum_graph *graph = &plan->program.graph;
    const pum_plan_options *options = &plan->options;
    for (int i = 0; i < graph->input_count; i++) {
        pum_residence *residence = &plan->residences[graph->inputs[i]];
        residence->linked = i < options->device_input_count && options->device_inputs[i];
        residence->on_device = residence->linked;
    }
    for (int i = 0; i < graph->output_count; i++) {
        pum_residence *residence = &plan->residences[graph->outputs[i]];
        residence->is_output = true;
        residence->linked = options->device_outputs && options->device_outputs[i] &&
                            pum_is_computed_on_gpu(graph, graph->outputs[i], &plan->program.target);
        residence->on_host = !residence->linked;
    }
    for (int g = 0; g < plan->program.group_count; g++) {
        const pum_node *node = &graph->nodes[plan->program.groups[g].anchor];
        if (!plan->program.groups[g].on_cpu)
            continue;
        for (int i = 0; i < node->input_count; i++)
            plan->residences[node->inputs[i]].on_host = true;
        for (int i = 0; i < node->output_count; i++)
            plan->residences[node->output + i].on_host = true;
    }
}

// Writing kernels is most of the work of lowering, so it is shared out.
typedef struct writing {
    pum_plan *plan;
    pum_error *errors;  // The last failure of each worker.
} writing;

static void write_kernel(void *context, int64_t index, int worker)
{
    const writing *w = context;
    pum_kernel *kernel = &w->plan->kernels[index];
    (void)pum_kernel_write(&w->plan->program, kernel->group, w->plan->options.tile,
                           &w->errors[worker], kernel);
}

static pum_status write_kernels(pum_plan *plan, pum_error *error)
{
    const pum_program *program = &plan->program;
    int workers = pum_pool_size(plan->engine->pool);
    writing w = {plan, PUM_NEW(&plan->arena, pum_error, workers)};
    plan->kernels = PUM_NEW(&plan->arena, pum_kernel, program->group_count);
    if (!w.errors || !plan->kernels)
        return pum_out_of_memory(error);

    for (int i = 0; i < program->group_count; i++) {
        const pum_group *group = &program->groups[i];
        if (!group->on_cpu && program->graph.nodes[group->anchor].op != PUM_OP_SHADER &&
            pum_shape_count(&program->graph.values[group->result].shape) > 0)
            plan->kernels[plan->kernel_count++].group = group;
    }
    pum_pool_run(plan->engine->pool, plan->kernel_count, write_kernel, &w);
    for (int i = 0; i < workers; i++)
        if (w.errors[i].status != PUM_OK)
            return pum_fail(error, w.errors[i].status, "%s", w.errors[i].message);
    return PUM_OK;
}

static int earlier_first(const void *a, const void *b)
{
    const pum_task *x = a, *y = b;
    if (x->wave != y->wave)
        return x->wave < y->wave ? -1 : 1;
    if (x->info.kind != y->info.kind)
        return x->info.kind == PUM_STEP_DISPATCH ? -1 : 1;
    return x->info.kind == PUM_STEP_DISPATCH ? x->kernel - y->kernel : x->value - y->value;
}

pum_status pum_plan_schedule(pum_plan *plan, pum_error *error)
{
    const pum_program *program = &plan->program;
    int values = program->graph.value_count;
    scheduler s = {plan, &program->graph, PUM_NEW(&plan->arena, history, values)};
    plan->residences = PUM_NEW(&plan->arena, pum_residence, values);
    if (!s.values || !plan->residences)
        return pum_out_of_memory(error);
    mark_host_values(plan);
    PUM_TRY(write_kernels(plan, error));
    PUM_TRY(pum_plan_list_launches(plan, error));

    int most_copies = 0;
    for (int i = 0; i < plan->launch_count; i++)
        most_copies += 2 * plan->launches[i].port_count;
    for (pum_id v = 0; v < values; v++)
        most_copies +=
            plan->residences[v].on_host || program->graph.values[v].kind == PUM_VALUE_EXTERNAL;
    plan->tasks = PUM_NEW(&plan->arena, pum_task, program->group_count + most_copies);
    if (!plan->tasks)
        return pum_out_of_memory(error);

    for (int i = 0; i < program->graph.input_count; i++) {
        const pum_residence *residence = &plan->residences[program->graph.inputs[i]];
        if (residence->linked && residence->on_host)
            add_copy(&s, program->graph.inputs[i], false);
    }
    for (int i = 0, kernel = 0, launch = 0; i < program->group_count; i++) {
        const pum_group *group = &program->groups[i];
        if (group->on_cpu)
            add_cpu_task(&s, group);
        else if (program->graph.nodes[group->anchor].op == PUM_OP_SHADER)
            add_launch(&s, group, &plan->launches[launch++]);
        else if (kernel < plan->kernel_count && plan->kernels[kernel].group == group)
            add_dispatch(&s, group, kernel++);
    }
    qsort(plan->tasks, (size_t)plan->task_count, sizeof *plan->tasks, earlier_first);
    return PUM_OK;
}
