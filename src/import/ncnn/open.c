// Opens an ncnn model: parses the graph, gives each layer its type, and reads the weights.
#include "import/ncnn/layer.h"

#include <string.h>

static const ncnn_type *const families[] = {
    pum_ncnn_plumbing,  pum_ncnn_convolutions, pum_ncnn_activations, pum_ncnn_arithmetic,
    pum_ncnn_shapes,    pum_ncnn_cuts,         pum_ncnn_pooling,     pum_ncnn_sampling,
    pum_ncnn_norms,     pum_ncnn_products,     pum_ncnn_einsum,      pum_ncnn_quantization,
    pum_ncnn_recurrent, pum_ncnn_attention,    pum_ncnn_spectra,     pum_ncnn_ssd,
    pum_ncnn_yolo,      pum_ncnn_proposals,    pum_ncnn_regions,
};

static const ncnn_type *find_type(const char *name)
{
    for (size_t i = 0; i < PUM_COUNT_OF(families); i++)
        for (const ncnn_type *type = families[i]; type->name; type++)
            if (strcmp(type->name, name) == 0)
                return type;
    return NULL;
}

// The application's layers ------------------------------------------------------------------------

static pum_id emit_custom(ncnn_call *call)
{
    const ncnn_layer *layer = call->layer;
    pum_id first = pum_build_custom(call->b, layer->custom, call->inputs, layer->input_count,
                                    layer->output_count);
    for (int i = 1; i < layer->output_count; i++)
        pum_ncnn_output(call, i, first + i);
    return first;
}

static const ncnn_type custom_type = {"custom", emit_custom, .traits = NCNN_SOURCE};

static bool make_attribute(pum_arena *arena, const ncnn_param *param, pum_attribute *out)
{
    double *numbers = PUM_NEW(arena, double, param->count);
    for (int i = 0; numbers && i < param->count; i++) {
        ncnn_number item = param->items[i];
        numbers[i] = item.is_float ? (double)item.f : (double)item.i;
    }
    *out = (pum_attribute){pum_arena_printf(arena, "%d", param->id), param->text, numbers,
                           (size_t)param->count};
    return numbers && out->name;
}

static pum_status bind_custom(ncnn_layer *layer, const pum_custom_op *op, pum_arena *arena,
                              pum_error *error)
{
    pum_custom_node *node = PUM_NEW(arena, pum_custom_node, 1);
    pum_attribute *attributes = PUM_NEW(arena, pum_attribute, layer->param_count);
    if (!node || !attributes)
        return pum_out_of_memory(error);
    for (int i = 0; i < layer->param_count; i++)
        if (!make_attribute(arena, &layer->params[i], &attributes[i]))
            return pum_out_of_memory(error);
    *node = (pum_custom_node){*op, layer->name, attributes, (size_t)layer->param_count};
    node->op.type = layer->type_name;
    layer->custom = node;
    layer->type = &custom_type;
    return PUM_OK;
}

// Opening -----------------------------------------------------------------------------------------

static pum_status reject_unknown_types(const ncnn_model *model, const char *file, pum_error *error)
{
    // More would not leave room in the message for the advice.
    const char *listed[32];
    size_t count = 0;
    for (int i = 0; i < model->layer_count; i++) {
        const ncnn_layer *layer = &model->layers[i];
        bool known = layer->type != NULL;
        for (size_t j = 0; j < count && !known; j++)
            known = strcmp(listed[j], layer->type_name) == 0;
        if (known)
            continue;
        if (count == PUM_COUNT_OF(listed)) {
            pum_error_append(error, " and more");
            break;
        }
        if (count == 0)
            pum_error_set(error, PUM_UNSUPPORTED, "%s has layer types that Pumice lacks:", file);
        pum_error_append(error, "%s %s (layer '%s')", count ? "," : "", layer->type_name,
                         layer->name);
        listed[count++] = layer->type_name;
    }
    if (count == 0)
        return PUM_OK;
    pum_error_append(error, ". Convert the model again without them, or register them as custom "
                            "ops (pum_model_options.custom_ops)");
    return PUM_UNSUPPORTED;
}

static pum_status open_model(const pum_source_file *file, const pum_source_file *weights,
                             const pum_model_options *options, pum_error *error, pum_source *source)
{
    pum_arena *arena = &source->arena;
    PUM_TRY(pum_custom_ops_check(options, error));
    ncnn_model *model = PUM_NEW(arena, ncnn_model, 1);
    if (!model)
        return pum_out_of_memory(error);
    PUM_TRY(pum_ncnn_parse(file, source, error, model));

    for (int i = 0; i < model->layer_count; i++) {
        ncnn_layer *layer = &model->layers[i];
        const pum_custom_op *op = pum_custom_op_find(options, layer->type_name);
        if (op)
            PUM_TRY(bind_custom(layer, op, arena, error));
        else
            layer->type = find_type(layer->type_name);
    }
    PUM_TRY(reject_unknown_types(model, file->name, error));
    PUM_TRY(
        pum_ncnn_load(model, file->name, options->random_weights ? NULL : weights, source, error));

    source->parsed = model;
    source->emit = pum_ncnn_emit;
    return pum_ncnn_describe(model, error, source);
}

const pum_format pum_ncnn_format = {
    .name = "ncnn",
    .model_suffixes = (const char *const[]){".param.bin", ".param", NULL},
    .weights_suffix = ".bin",
    .recognize = pum_ncnn_recognize,
    .open = open_model,
};
