// The totals and the steps of a plan, each as text and as JSON.
#include "plan.h"

#include <pumice/plugin.h>

#include <math.h>

static const char *const step_kind_names[] = {
    [PUM_STEP_DISPATCH] = "dispatch",
    [PUM_STEP_COPY] = "copy",
    [PUM_STEP_CPU] = "cpu",
    [PUM_STEP_PLUGIN] = "plugin",
};

static const char *step_kind_name(pum_step_kind kind)
{
    return (size_t)kind < COUNT_OF(step_kind_names) ? step_kind_names[kind] : "other";
}

void plan_add_rows(table *rows, const engine *state, const pum_plan_info *plan)
{
    table_add(rows, "device");
    table_add(rows, "%s", engine_device_label(state).text);
    table_add(rows, "precision");
    table_add(rows, "%s", precision_name(plan->precision));
    table_add(rows, "steps");
    table_add(rows, "%zu (dispatches %zu, barriers %zu, CPU ops %zu)", plan->step_count,
              plan->dispatches, plan->barriers, plan->cpu_ops);
    if (plan->partitions > 0) {
        table_add(rows, "partitions");
        table_add(rows, "%zu (restored %zu)", plan->partitions, plan->partitions_restored);
    }
    table_add(rows, "pipelines");
    table_add(rows, "%zu (compiled %zu)", plan->pipelines, plan->pipelines_compiled);
    table_add(rows, "memory");
    table_add(rows, "%s (weights %s, activations %s, staging %s)",
              bytes_label(plan->device_bytes).text, bytes_label(plan->weight_bytes).text,
              bytes_label(plan->activation_bytes).text, bytes_label(plan->staging_bytes).text);
}

void plan_add_json(cJSON *object, const engine *state, const pum_plan_info *plan)
{
    json_add_text(object, "device", engine_device_label(state).text);
    json_add_text(object, "device_id", pum_device_get_info(state->device)->id);
    json_add_text(object, "precision", precision_name(plan->precision));
    json_add_count(object, "dispatches", plan->dispatches);
    json_add_count(object, "barriers", plan->barriers);
    json_add_count(object, "cpu_ops", plan->cpu_ops);
    json_add_count(object, "partitions", plan->partitions);
    json_add_count(object, "partitions_restored", plan->partitions_restored);
    json_add_count(object, "pipelines", plan->pipelines);
    json_add_count(object, "pipelines_compiled", plan->pipelines_compiled);
    json_add_count(object, "weights_packed", plan->weights_packed);
    json_add_count(object, "device_bytes", plan->device_bytes);
    json_add_count(object, "weight_bytes", plan->weight_bytes);
    json_add_count(object, "activation_bytes", plan->activation_bytes);
    json_add_count(object, "staging_bytes", plan->staging_bytes);
}

// How many `unit`s of `amount` pass in a second; NaN, which JSON shows as null, without a time.
static double rate(uint64_t amount, double unit, double ms)
{
    return ms > 0 ? (double)amount / unit / (ms * 1e-3) : NAN;
}

static void add_rate(table *rows, double value, int decimals)
{
    if (value > 0)
        table_add(rows, "%.*f", decimals, value);
    else
        table_add(rows, "-");
}

// Goes through the parts of a step, as its plug-in has timed them in the last run.
static void list_parts(pum_session *session, size_t step, pum_timing_fn visit, void *user)
{
    pum_error error;
    if (pum_session_list_timings(session, step, visit, user, &error) != PUM_OK)
        warn("%s", error.message);
}

static void add_part_row(void *rows, const char *kernel, const char *nodes, double time_ms)
{
    table_add(rows, "%s", "");
    table_add(rows, "part");
    table_add(rows, "%s", kernel);
    table_add(rows, "%.4f", time_ms);
    for (int i = 0; i < 3; i++)
        table_add(rows, "-");
    table_add(rows, "%s", nodes);
}

static void add_part_json(void *list, const char *kernel, const char *nodes, double time_ms)
{
    cJSON *entry = json_append_object(list);
    json_add_text(entry, "kernel", kernel);
    json_add_text(entry, "nodes", nodes);
    cJSON_AddNumberToObject(entry, "time_ms", time_ms);
}

void plan_print_steps(pum_session *session, const double *times)
{
    table rows = {.alignment = times ? "rllrrrrl" : "rllrrl"};
    table_add_titles(&rows, times ? "step kind kernel ms share TFLOP/s GB/s nodes"
                                  : "step kind kernel MFLOP bytes nodes");
    size_t count = pum_session_get_plan(session)->step_count;
    double total_ms = 0;
    for (size_t i = 0; times && i < count; i++)
        total_ms += times[i];

    for (size_t i = 0; i < count; i++) {
        const pum_step_info *step = pum_session_get_step(session, i);
        table_add(&rows, "%zu", i);
        table_add(&rows, "%s", step_kind_name(step->kind));
        table_add(&rows, "%s", step->kernel);
        if (times) {
            table_add(&rows, "%.4f", times[i]);
            table_add(&rows, "%.1f%%", total_ms > 0 ? 100 * times[i] / total_ms : 0);
            add_rate(&rows, rate(step->flops, 1e12, times[i]), 3);
            add_rate(&rows, rate(step->bytes, 1e9, times[i]), 1);
        } else {
            add_rate(&rows, (double)step->flops * 1e-6, 2);
            table_add(&rows, "%s", bytes_label(step->bytes).text);
        }
        table_add(&rows, "%s", step->nodes);
        if (times && step->kind == PUM_STEP_PLUGIN)
            list_parts(session, i, add_part_row, &rows);
    }
    table_finish(&rows);
    if (times)
        say("The steps add up to %.4f ms.", total_ms);
}

void plan_add_steps_json(cJSON *object, pum_session *session, const double *times)
{
    cJSON *list = cJSON_AddArrayToObject(object, "steps");
    const pum_step_info *step;
    for (size_t i = 0; (step = pum_session_get_step(session, i)); i++) {
        cJSON *entry = json_append_object(list);
        json_add_text(entry, "kind", step_kind_name(step->kind));
        json_add_text(entry, "kernel", step->kernel);
        json_add_text(entry, "nodes", step->nodes);
        json_add_count(entry, "flops", step->flops);
        json_add_count(entry, "bytes", step->bytes);
        if (times) {
            cJSON_AddNumberToObject(entry, "time_ms", times[i]);
            cJSON_AddNumberToObject(entry, "tflop_per_s", rate(step->flops, 1e12, times[i]));
            cJSON_AddNumberToObject(entry, "gb_per_s", rate(step->bytes, 1e9, times[i]));
        }
        if (times && step->kind == PUM_STEP_PLUGIN)
            list_parts(session, i, add_part_json, cJSON_AddArrayToObject(entry, "parts"));
    }
}

static void list_nodes(const pum_session *session, pum_placement_fn visit, void *user)
{
    pum_error error;
    if (pum_session_list_placements(session, visit, user, &error) != PUM_OK)
        warn("%s", error.message);
}

static void add_node_row(void *rows, const pum_placement *placement)
{
    table_add(rows, "%s", placement->node);
    table_add(rows, "%s", placement->op);
    table_add(rows, "%s", placement->device);
    table_add(rows, "%s", placement->reason);
}

static void add_node_json(void *list, const pum_placement *placement)
{
    cJSON *entry = json_append_object(list);
    json_add_text(entry, "node", placement->node);
    json_add_text(entry, "op", placement->op);
    json_add_text(entry, "device", placement->device);
    json_add_text(entry, "reason", placement->reason);
}

void plan_print_nodes(const pum_session *session)
{
    table rows = {.alignment = "llll"};
    table_add_titles(&rows, "node op device why");
    list_nodes(session, add_node_row, &rows);
    table_finish(&rows);
}

void plan_add_nodes_json(cJSON *object, const pum_session *session)
{
    list_nodes(session, add_node_json, cJSON_AddArrayToObject(object, "nodes"));
}
