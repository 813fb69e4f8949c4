// Words each task for people: which kernel it is, which nodes of the file it stands for, and how
// much work that is.

#include "base/text.h"
#include "plan/internal.h"

#include <string.h>

#define MOST_NAMES 12

typedef struct names {
    const char *list[MOST_NAMES];
    int count;
} names;

static void add_name(names *found, const char *name)
{
    for (int i = 0; i < found->count; i++)
        if (strcmp(found->list[i], name) == 0)
            return;
    if (found->count < MOST_NAMES)
        found->list[found->count++] = name;
}

// A node, after the formulas that it evaluates. Reshapes and copies are not work of their own.
static void add_node(const pum_program *program, const pum_group *group, pum_id id, names *found)
{
    const pum_node *node = &program->graph.nodes[id];
    for (int i = 0; i < node->input_count; i++) {
        pum_id producer = pum_node_input(&program->graph, node, i)->producer;
        bool in_group = producer == group->anchor;
        for (int n = 0; n < group->epilogue_count; n++)
            in_group |= producer == group->epilogue[n];
        if (!program->layouts[node->inputs[i]].stored && !in_group)
            add_node(program, group, producer, found);
    }
    if (id == group->anchor || (node->op != PUM_OP_RESHAPE && node->op != PUM_OP_COPY))
        add_name(found, node->name);
}

static const char *name_nodes(pum_plan *plan, const pum_group *group)
{
    names found = {0};
    add_node(&plan->program, group, group->anchor, &found);
    for (int i = 0; i < group->epilogue_count; i++)
        add_node(&plan->program, group, group->epilogue[i], &found);

    pum_text text = {0};
    for (int i = 0; i < found.count; i++)
        pum_text_printf(&text, "%s%s", i ? ", " : "", found.list[i]);
    const char *joined =
        text.failed ? NULL : pum_arena_string(&plan->arena, text.data, text.length);
    pum_text_release(&text);
    return joined;
}

static void describe_dispatch(pum_plan *plan, pum_task *task)
{
    const pum_kernel *kernel = &plan->kernels[task->kernel];
    task->info.kernel = kernel->name;
    for (int i = 0; i < kernel->binding_count; i++)
        if (kernel->bindings[i] != PUM_OVERFLOW_FLAG)
            task->info.bytes += (uint64_t)plan->program.layouts[kernel->bindings[i]].bytes;
    if (kernel->anchor->op == PUM_OP_UPDATE) {  // It writes only part of its result.
        const pum_value *x = pum_node_input(&plan->program.graph, kernel->anchor, 1);
        task->info.bytes += (uint64_t)pum_value_bytes(x);
        task->info.bytes -= (uint64_t)plan->program.layouts[kernel->bindings[0]].bytes;
    }
}

// A node on the CPU, a partition, or a shader that others wrote.
static void describe_lone_node(pum_plan *plan, pum_task *task)
{
    const pum_graph *graph = &plan->program.graph;
    const pum_node *node = pum_task_node(plan, task);
    task->info.kernel = node->op == PUM_OP_HOST          ? node->attrs.host.type
                        : node->op == PUM_OP_ELEMENTWISE ? pum_function_name(node->attrs.function)
                                                         : pum_op_name(node->op);
    for (int i = 0; i < node->input_count; i++)
        task->info.bytes += (uint64_t)pum_value_bytes(pum_node_input(graph, node, i));
    for (int i = 0; i < node->output_count; i++)
        task->info.bytes += (uint64_t)pum_value_bytes(&graph->values[node->output + i]);
}

static void describe_copy(const pum_plan *plan, pum_task *task)
{
    const pum_graph *graph = &plan->program.graph;
    const pum_value *value = &graph->values[task->value];
    task->info.kernel = task->upload ? "upload" : "download";
    task->info.nodes =
        value->producer == PUM_NONE ? value->name : graph->nodes[value->producer].name;
    task->info.bytes = (uint64_t)pum_value_bytes(value);
    if (task->port) {
        task->info.kernel = !pum_port_is_image(task->port) ? "to buffer"
                            : task->upload                 ? "to image"
                                                           : "from image";
        task->info.nodes = task->launch->node->name;
    }
}

pum_status pum_plan_describe(pum_plan *plan, pum_error *error)
{
    plan->info.step_count = (size_t)plan->task_count;
    for (int i = 0; i < plan->task_count; i++) {
        pum_task *task = &plan->tasks[i];
        if (task->info.kind == PUM_STEP_COPY) {
            describe_copy(plan, task);
            continue;
        }
        (task->info.kind == PUM_STEP_CPU || task->launch ? describe_lone_node
                                                         : describe_dispatch)(plan, task);
        task->info.flops =
            (uint64_t)pum_node_flops(&plan->program.graph, pum_task_node(plan, task));
        if (!PUM_HAS_PLUGINS || !pum_plan_describe_partition(plan, task))
            task->info.nodes = name_nodes(plan, task->group);
        plan->info.dispatches += task->info.kind == PUM_STEP_DISPATCH;
        plan->info.cpu_ops += task->info.kind == PUM_STEP_CPU;
        if (!task->info.nodes)
            return pum_out_of_memory(error);
    }
    return PUM_OK;
}
