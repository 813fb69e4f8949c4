// The estimate knows nothing of fusion, so it errs towards smaller tiles. Planning would be exact,
// but costs far more than an emission, and tells only that a tile is too large, not by how much.

#include "api/upscale/demand.h"

#include <math.h>

#define MEMORY_SHARE 0.8  // The rest is for alignment, and for the driver.
#define LONGEST_DISPATCH_SECONDS 1.0

static double stored_bytes(const pum_value *value, bool fp16)
{
    return (double)pum_value_bytes(value) / (fp16 && value->dtype == PUM_FLOAT32 ? 2 : 1);
}

// As if every value were stored, from its node to its last reader.
pum_status pum_estimate_demand(const pum_graph *graph, bool fp16, pum_error *error, pum_demand *out)
{
    pum_arena arena = {0};
    bool *live = PUM_NEW(&arena, bool, graph->value_count);
    if (!live)
        return pum_out_of_memory(error);
    *out = (pum_demand){0};
    double ends = (double)(pum_value_bytes(&graph->values[graph->inputs[0]]) +
                           pum_value_bytes(&graph->values[graph->outputs[0]]));
    double now = 0, peak = 0;
    for (int n = graph->node_count - 1; n >= 0; n--) {
        const pum_node *node = &graph->nodes[n];
        for (int i = 0; i < node->input_count; i++) {
            const pum_value *value = pum_node_input(graph, node, i);
            bool constant = value->kind == PUM_VALUE_CONSTANT;
            if (!live[node->inputs[i]])
                *(constant ? &out->weight_bytes : &now) += stored_bytes(value, fp16);
            live[node->inputs[i]] = true;
        }
        peak = fmax(peak, now);
        for (pum_id id = node->output; id < node->output + node->output_count; id++) {
            now -= live[id] ? stored_bytes(&graph->values[id], fp16) : 0;
            out->largest_bytes =
                fmax(out->largest_bytes, (double)pum_value_bytes(&graph->values[id]));
        }
        out->most_flops = fmax(out->most_flops, (double)pum_node_flops(graph, node));
    }
    out->bytes = peak + 2 * ends;
    pum_arena_release(&arena);
    return PUM_OK;
}

double pum_demand_excess(const pum_demand *demand, const pum_caps *caps, uint64_t memory)
{
    double excess = demand->bytes / fmax(MEMORY_SHARE * (double)memory - demand->weight_bytes, 1);
    if (caps)
        excess = fmax(excess, demand->largest_bytes / (double)caps->max_binding_bytes);
    if (caps && caps->whole_dispatches && !caps->software)  // Software has no watchdog.
        excess = fmax(excess, demand->most_flops / caps->slowest_flops / LONGEST_DISPATCH_SECONDS);
    return excess;
}
