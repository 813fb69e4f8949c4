// A compiled file's signature, options and sections, as text and as JSON.
#include "compiled.h"

#include <stdlib.h>

typedef struct facts {
    struct {
        const char *name, *text;
    } signature[5];
    struct {
        const char *name;
        size_t count;
        uint64_t bytes;
    } sections[4];
} facts;

static facts facts_of(const pum_compiled_info *info)
{
    return (facts){
        {{"library", info->library},
         {"device", info->device},
         {"driver", info->driver},
         {"features", info->features},
         {"plugin", info->plugin}},
        {{"source", info->files, info->file_bytes},
         {"weights", info->weights, info->weight_bytes},
         {"pipelines", info->pipelines, info->pipeline_bytes},
         {"contexts", info->contexts, info->context_bytes}},
    };
}

static shape shape_of(const pum_named_tensor *item)
{
    return shape_from(item->tensor.rank, item->tensor.shape);
}

static void add_signature_rows(table *rows, const pum_model *model, const pum_device *device)
{
    const pum_compiled_info *info = pum_model_get_compiled(model);
    facts all = facts_of(info);
    table_add(rows, "signature");
    table_add(rows, "%s%s", *info->library ? "library: " : "damaged", info->library);
    for (size_t i = 1; i < COUNT_OF(all.signature); i++) {
        if (!*all.signature[i].text)
            continue;
        table_add(rows, "%s", "");
        table_add(rows, "%s: %s", all.signature[i].name, all.signature[i].text);
    }
    if (!device)
        return;
    table_add(rows, "%s", "");
    table_add(rows, "%s %s",
              pum_model_check_signature(model, device, NULL) ? "does not match" : "matches",
              pum_device_get_info(device)->id);
}

static void add_set_rows(table *rows, const pum_compile_options *wanted)
{
    for (const pum_input_set *set = wanted->sets; set < wanted->sets + wanted->set_count; set++) {
        char *text = text_format("%s%s", set->method ? set->method : "", set->method ? ": " : "");
        for (size_t i = 0; i < set->input_count; i++) {
            shape size = shape_of(&set->inputs[i]);
            text_append(&text, "%s%s=%s", i ? " " : "", set->inputs[i].name,
                        shape_label(&size).text);
        }
        table_add(rows, "%s", set == wanted->sets ? "shapes" : "");
        table_add(rows, "%s%s", text, set->input_count ? "" : "no inputs");
        free(text);
    }
}

void compiled_add_rows(table *rows, const pum_model *model, const pum_device *device)
{
    const pum_compiled_info *info = pum_model_get_compiled(model);
    if (!info)
        return;
    table_add(rows, "compiled");
    table_add(rows, "version %d.%d, precision %s%s%s%s%s", info->major_version, info->minor_version,
              precision_name(info->options->precision), info->method ? ", method " : "",
              info->method ? info->method : "", info->options->no_fallback ? ", no fallback" : "",
              info->random_weights ? ", random weights" : "");
    add_signature_rows(rows, model, device);
    add_set_rows(rows, info->options);
    facts all = facts_of(info);
    for (size_t i = 0; i < COUNT_OF(all.sections); i++) {
        if (all.sections[i].count == 0)
            continue;
        table_add(rows, "%s", i ? "" : "sections");
        table_add(rows, "%s: %zu (%s)", all.sections[i].name, all.sections[i].count,
                  bytes_label(all.sections[i].bytes).text);
    }
}

static void add_method_json(cJSON *object, const char *method)
{
    if (method)
        json_add_text(object, "method", method);
    else
        cJSON_AddNullToObject(object, "method");
}

static void add_sets_json(cJSON *object, const pum_compile_options *wanted)
{
    cJSON *sets = cJSON_AddArrayToObject(object, "sets");
    for (const pum_input_set *set = wanted->sets; set < wanted->sets + wanted->set_count; set++) {
        cJSON *entry = json_append_object(sets);
        add_method_json(entry, set->method);
        cJSON *inputs = cJSON_AddArrayToObject(entry, "inputs");
        for (const pum_named_tensor *in = set->inputs; in < set->inputs + set->input_count; in++) {
            shape size = shape_of(in);
            json_append_value(inputs, in->name, pum_dtype_name(in->tensor.dtype), &size);
        }
    }
}

void compiled_add_json(cJSON *object, const pum_model *model, const pum_device *device)
{
    const pum_compiled_info *info = pum_model_get_compiled(model);
    if (!info)
        return;
    facts all = facts_of(info);
    cJSON *signature = cJSON_AddObjectToObject(object, "signature");
    for (size_t i = 0; i < COUNT_OF(all.signature); i++)
        json_add_text(signature, all.signature[i].name, all.signature[i].text);
    if (device)
        cJSON_AddBoolToObject(signature, "matches",
                              !pum_model_check_signature(model, device, NULL));

    cJSON *file = cJSON_AddObjectToObject(object, "compiled");
    json_add_count(file, "major_version", (uint64_t)info->major_version);
    json_add_count(file, "minor_version", (uint64_t)info->minor_version);
    json_add_text(file, "precision", precision_name(info->options->precision));
    add_method_json(file, info->method);
    cJSON_AddBoolToObject(file, "no_fallback", info->options->no_fallback);
    cJSON_AddBoolToObject(file, "random_weights", info->random_weights);
    add_sets_json(file, info->options);
    for (size_t i = 0; i < COUNT_OF(all.sections); i++) {
        cJSON *section = cJSON_AddObjectToObject(file, all.sections[i].name);
        json_add_count(section, "count", all.sections[i].count);
        json_add_count(section, "bytes", all.sections[i].bytes);
    }
}
