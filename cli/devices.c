// `pumice devices`. A machine without Vulkan is no failure: it gets a warning, and has the CPU.
#include <stdlib.h>

#include "commands.h"
#include "json.h"
#include "table.h"

static const char *const kind_names[] = {
    [PUM_DEVICE_CPU] = "cpu",
    [PUM_DEVICE_DISCRETE] = "discrete",
    [PUM_DEVICE_INTEGRATED] = "integrated",
    [PUM_DEVICE_VIRTUAL] = "virtual",
    [PUM_DEVICE_SOFTWARE] = "software",
    [PUM_DEVICE_PLUGIN] = "plugin",
};

static const char *kind_name(pum_device_kind kind)
{
    return (size_t)kind < COUNT_OF(kind_names) ? kind_names[kind] : "other";
}

static void add_json(void *list, const pum_device_info *info)
{
    cJSON *device = json_append_object(list);
    json_add_text(device, "id", info->id);
    json_add_text(device, "name", info->name);
    json_add_text(device, "driver", info->driver);
    json_add_text(device, "kind", kind_name(info->kind));
    json_add_count(device, "memory_bytes", info->memory_bytes);
    cJSON_AddNumberToObject(device, "subgroup_size", info->subgroup_size);
    cJSON_AddBoolToObject(device, "matrices", info->matrices);
    cJSON_AddBoolToObject(device, "prefers_fp16", info->prefers_fp16);
}

static void add_row(void *rows, const pum_device_info *info)
{
    table_add(rows, "%s", info->id);
    table_add(rows, "%s", info->name);
    table_add(rows, "%s", kind_name(info->kind));
    table_add(rows, "%s", info->memory_bytes ? bytes_label(info->memory_bytes).text : "-");
    table_add(rows, "%s", info->prefers_fp16 ? "fp16" : "fp32");
    table_add(rows, "%s", info->matrices ? "yes" : "no");
    table_add(rows, "%s", info->driver);
}

bool command_devices(const options *given)
{
    pum_error error;
    pum_status status;
    if (given->json) {
        cJSON *list = cJSON_CreateArray();
        status = pum_device_list(add_json, list, &error);
        json_finish(list);
    } else {
        table rows = {.alignment = "lllrlll"};
        table_add_titles(&rows, "id name kind memory precision matrices driver");
        status = pum_device_list(add_row, &rows, &error);
        table_finish(&rows);
    }
    if (status != PUM_OK)
        warn("%s", error.message);
    return true;
}
