// A plan as part of another's list. Its inputs and outputs are all on the device, and where it can,
// its kernels use the caller's own memory for them.

#include "plan/internal.h"

// Memory is planned only for values that are not reached directly.
static void take_place(pum_plan *plan, pum_id id, pum_gpu_range place)
{
    pum_residence *residence = &plan->residences[id];
    const pum_layout *layout = &plan->program.layouts[id];
    if (!place.buffer || !residence->linked || residence->on_host || residence->direct ||
        layout->home != id || layout->bytes != place.size ||
        place.offset % plan->engine->gpu->caps.binding_alignment)
        return;
    residence->direct = true;
    residence->device = place;
}

void pum_plan_take_places(pum_plan *plan)
{
    const pum_graph *graph = &plan->program.graph;
    const pum_plan_options *options = &plan->options;
    for (int i = 0; options->input_places && i < options->device_input_count; i++)
        take_place(plan, graph->inputs[i], options->input_places[i]);
    for (int i = 0; options->output_places && i < graph->output_count; i++)
        take_place(plan, graph->outputs[i], options->output_places[i]);
}

bool pum_plan_get_command(const pum_plan *plan, int index, pum_gpu_command *out)
{
    for (const pum_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (index >= step->first + step->count)
            continue;
        *out = step->commands[index - step->first];
        out->pipelines = plan->pipelines;
        return true;
    }
    return false;
}
