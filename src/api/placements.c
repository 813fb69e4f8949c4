// Where each node of a session's plans runs and why, and what a plug-in tells of its steps.

#include "api/session.h"
#include "plugin/partition.h"

#define MOST_PARTS 16

typedef struct lister {
    const pum_session *session;
    pum_placement_fn visit;
    void *user;
    size_t next_value;  // Where to go on looking for a node in the file: they come in its order.
    pum_placement parts[MOST_PARTS];  // Of the node in hand, those that have been visited.
    int part_count;
} lister;

// NULL for a node that the file does not list, such as one within a delegate's payload.
static const char *type_in_file(lister *l, const char *node)
{
    const pum_source *source = &l->session->model->source;
    for (size_t i = 0; i < source->value_count; i++) {
        size_t index = (l->next_value + i) % source->value_count;
        if (source->values[index].node && strcmp(source->values[index].node, node) == 0) {
            l->next_value = index;
            return source->values[index].op;
        }
    }
    return NULL;
}

// A node of the file is usually several in a row here.
static void report(lister *l, pum_placement placement)
{
    if (l->part_count > 0 && strcmp(l->parts[0].node, placement.node) != 0)
        l->part_count = 0;
    for (const pum_placement *part = l->parts; part < l->parts + l->part_count; part++)
        if (part->device == placement.device && strcmp(part->reason, placement.reason) == 0)
            return;
    const char *type = type_in_file(l, placement.node);
    placement.op = type ? type : placement.op;
    if (l->part_count < MOST_PARTS)
        l->parts[l->part_count++] = placement;
    l->visit(l->user, &placement);
}

// Why the node called `name` falls back from the GPU to the CPU, or NULL if it does not.
static const char *fallback_of(const pum_program *program, const char *name)
{
    for (const pum_group *g = program->groups; g < program->groups + program->group_count; g++) {
        const pum_node *node = &program->graph.nodes[g->anchor];
        if (g->on_cpu && !pum_partition_of(node) && strcmp(node->name, name) == 0)
            return node->op == PUM_OP_HOST ? "it has no GPU kernel"
                                           : "it exceeds a limit of the GPU";
    }
    return NULL;
}

static void report_plan(lister *l, const pum_program *program)
{
    const pum_device *device = l->session->device;
    const pum_gpu *gpu = device->engine.gpu;
    for (int n = 0; n < program->original_count; n++) {
        const pum_original *node = &program->originals[n];
        const char *fallback = gpu ? fallback_of(program, node->name) : NULL;
        pum_placement p = {node->name, node->op, gpu && !fallback ? gpu->info.id : "cpu",
                           node->reason};
        if (!device->engine.accelerator)
            p.reason = fallback ? fallback : gpu ? "it has a GPU kernel" : "the CPU is the device";
        else if (!node->reason)
            p = (pum_placement){p.node, p.op, device->info.id, "the plug-in takes it"};
        report(l, p);
    }
}

static pum_status check_plan(const pum_session *session, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    return session->first ? PUM_OK
                          : pum_fail(error, PUM_BAD_ARGUMENT, "prepare or run the session first");
}

pum_status pum_session_list_placements(const pum_session *session, pum_placement_fn visit,
                                       void *user, pum_error *error)
{
    PUM_REQUIRE(visit, error);
    PUM_TRY(check_plan(session, error));
    if (session->sealed)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "a sealed session has let go of its nodes; ask before pum_session_seal()");
    lister l = {session, visit, user};
    for (const pum_stage *stage = session->first; stage; stage = stage->next) {
        if (stage->computed)
            visit(user, &(pum_placement){stage->computed, "", "cpu",
                                         "its shape or its course depends on data"});
        report_plan(&l, pum_plan_get_program(stage->shared->plan));
    }
    return PUM_OK;
}

pum_status pum_session_list_timings(pum_session *session, size_t step, pum_timing_fn visit,
                                    void *user, pum_error *error)
{
    PUM_REQUIRE(visit, error);
    PUM_TRY(check_plan(session, error));
    if (!session->options.profile || !session->computed)
        return pum_fail(error, PUM_BAD_ARGUMENT, "timings need a run of a session with `profile`");
    size_t index = step;
    const pum_plan *plan = pum_session_plan_of_step(session, &index);
    return plan ? pum_plan_list_timings(plan, index, visit, user, error)
                : pum_fail(error, PUM_BAD_ARGUMENT, "there is no step %zu", step);
}
