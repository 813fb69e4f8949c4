// Loads a file: reads the container, opens each segment, and names the values.
#include "import/format.h"
#include "import/names.h"
#include "import/vgf/model.h"
#include "import/vgf/tosa/graph.h"

#include <string.h>

static bool open_segment(vgf_loader *loader, vgf_model *model, int index, vgf_step *out)
{
    const vgf_segment *segment = &model->file.segments[index];
    *out = (vgf_step){segment, .first_value = model->value_count};
    // A module may serve many segments.
    if (!pum_vgf_spend(loader, (int64_t)segment->module->code.size, 1))
        return false;
    if (segment->module->is_graph)
        out->graph = pum_tosa_open(loader, &model->file, segment);
    else if (loader->policy->no_shaders)
        pum_vgf_fail(loader, PUM_UNSUPPORTED,
                     "it is a shader, and shaders are turned off. If you trust the file, load it "
                     "without --no-shaders (pum_model_options.no_shaders)");
    else if (pum_vgf_count_node(loader))
        out->shader = pum_vgf_open_shader(loader, &model->file, segment);
    model->value_count += out->graph ? out->graph->result_count : 0;
    if (loader->status != PUM_OK)
        pum_error_prefix(loader->error, "segment %d (%s): ", index, segment->name);
    return loader->status == PUM_OK;
}

// Names -------------------------------------------------------------------------------------------

typedef struct namer {
    vgf_loader *loader;
    pum_value_info *values;
    pum_arena scratch;
    pum_names taken;
} namer;

// A value is called `name` if `exactly` and no other is. Otherwise its number is added.
static const char *name_value(namer *n, int value, const char *name, int number, bool exactly)
{
    vgf_loader *loader = n->loader;
    while (name && (!exactly || pum_names_find(&n->taken, name) >= 0)) {
        name = pum_vgf_spend(loader, (int64_t)strlen(name), 1)
                   ? pum_vgf_check_memory(loader,
                                          pum_arena_printf(loader->arena, "%s_%d", name, number))
                   : NULL;
        exactly = true;
    }
    if (name && !pum_names_put(&n->taken, &n->scratch, name, value))
        pum_vgf_check_memory(loader, NULL);
    return n->values[value].node = n->values[value].name = name;
}

static void name_boundary(namer *n, const vgf_file *file, vgf_slots slots, int first,
                          const char *kind)
{
    for (int i = 0; i < slots.count && n->loader->status == PUM_OK; i++) {
        const vgf_slot *slot = &slots.items[i];
        const vgf_resource *resource = &file->resources[slot->resource];
        pum_vgf_spend(n->loader, (int64_t)strlen(slot->name), 1);
        name_value(n, first + i, *slot->name ? slot->name : kind, i, *slot->name);
        n->values[first + i].op = kind;
        pum_vgf_describe(resource->dtype, &resource->shape, &n->values[first + i]);
    }
}

static void name_results(namer *n, const vgf_step *step, int first_result)
{
    const tosa_graph *graph = step->graph;
    for (int i = 0; i < graph->node_count && n->loader->status == PUM_OK; i++) {
        const tosa_node *node = &graph->nodes[i];
        for (int r = 0; r < node->result_count; r++) {
            const tosa_tensor *result = &graph->tensors[node->result + r];
            int value = step->first_value + node->first_value + r;
            name_value(n, value, node->op->name, value - first_result, false);
            n->values[value].op = node->op->name;
            pum_vgf_describe(result->dtype, &result->shape, &n->values[value]);
        }
    }
}

static void name_values(vgf_loader *loader, vgf_model *model)
{
    const vgf_file *file = &model->file;
    namer n = {loader, VGF_NEW(loader, pum_value_info, model->value_count)};
    if (!n.values)
        return;
    name_boundary(&n, file, file->inputs, 0, "input");
    name_boundary(&n, file, file->outputs, model->first_output, "output");
    for (int i = 0; i < file->segment_count; i++)
        if (model->steps[i].graph)
            name_results(&n, &model->steps[i], file->inputs.count);
    model->values = n.values;
    pum_arena_release(&n.scratch);
}

// Loading -----------------------------------------------------------------------------------------

const vgf_model *pum_vgf_load(vgf_loader *loader, pum_bytes bytes)
{
    vgf_model *model = VGF_NEW(loader, vgf_model, 1);
    if (!model || !pum_vgf_read_file(loader, bytes, &model->file) ||
        !pum_vgf_expect(loader, model->file.outputs.count > 0, "it has no outputs") ||
        !pum_vgf_check_aliases(loader, &model->file))
        return NULL;
    vgf_step *steps = VGF_NEW(loader, vgf_step, model->file.segment_count);
    model->steps = steps;
    model->value_count = model->file.inputs.count;
    for (int i = 0; steps && i < model->file.segment_count; i++)
        if (!open_segment(loader, model, i, &steps[i]))
            return NULL;
    model->first_output = model->value_count;
    model->value_count += model->file.outputs.count;
    name_values(loader, model);
    return loader->status == PUM_OK ? model : NULL;
}

static const size_t *count_from(vgf_loader *loader, int first, int count)
{
    size_t *indices = VGF_NEW(loader, size_t, count);
    for (int i = 0; indices && i < count; i++)
        indices[i] = (size_t)first + (size_t)i;
    return indices;
}

static pum_status open_file(const pum_source_file *file, const pum_source_file *weights,
                            const pum_model_options *options, pum_error *error, pum_source *source)
{
    (void)weights;
    (void)options;
    vgf_loader loader = pum_vgf_start_loading(file->bytes, source->policy, &source->arena, error);
    const vgf_model *model = pum_vgf_load(&loader, file->bytes);
    if (model) {
        source->values = model->values;
        source->value_count = (size_t)model->value_count;
        source->inputs = count_from(&loader, 0, model->file.inputs.count);
        source->input_count = (size_t)model->file.inputs.count;
        source->outputs = count_from(&loader, model->first_output, model->file.outputs.count);
        source->output_count = (size_t)model->file.outputs.count;
        source->emit = pum_vgf_emit;
        source->parsed = model;
    }
    if (loader.status != PUM_OK)
        pum_error_prefix(error, "%s: ", file->name);
    return loader.status;
}

const pum_format pum_vgf_format = {"vgf", .recognize = pum_vgf_recognize, .open = open_file};
