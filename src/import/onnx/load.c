// Opens an ONNX model, and keeps the loader's accounts of failures and memory.
#include "import/onnx/load.h"

#include "import/custom.h"
#include "import/onnx/emit.h"

#include <string.h>

bool pum_onnx_load_fail(onnx_loader *loader, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (pum_error_vset_first(&loader->status, loader->error, status, format, arguments))
        pum_error_prefix(loader->error, "%s: ", loader->file->name);
    va_end(arguments);
    return false;
}

bool pum_onnx_load_refuse(onnx_loader *loader, const char *format, ...)
{
    if (loader->refusal.status != PUM_OK)
        return false;
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset(&loader->refusal, PUM_UNSUPPORTED, format, arguments);
    va_end(arguments);
    return false;
}

bool pum_onnx_load_spend(onnx_loader *loader, pum_quota quota, int64_t amount)
{
    pum_error excess;
    if (pum_policy_spend(loader->source->policy, quota, amount, &excess) != PUM_OK)
        pum_onnx_load_fail(loader, excess.status, "%s", excess.message);
    return loader->status == PUM_OK;
}

void *pum_onnx_load_check(onnx_loader *loader, void *memory)
{
    if (!memory)
        pum_onnx_load_fail(loader, PUM_NO_MEMORY, "out of host memory");
    return memory;
}

void *pum_onnx_load_append(onnx_loader *loader, void *array, int *count, size_t size)
{
    char *items;
    memcpy(&items, array, sizeof items);
    items = pum_arena_grow(&loader->source->arena, items, (size_t)*count, size);
    if (!pum_onnx_load_check(loader, items))
        return NULL;
    memcpy(array, &items, sizeof items);
    return items + (size_t)(*count)++ * size;
}

// A zero byte is spelled out, or names that differ only after one would become the same.
const char *pum_onnx_load_text(onnx_loader *loader, pum_proto_field field)
{
    static const char zero[] = {'\\', 'x', '0', '0'};
    pum_bytes bytes = field.content.rest;
    if (bytes.size == 0)
        return "";
    uint64_t size = 1;
    for (size_t i = 0; i < bytes.size; i++)
        size += bytes.data[i] ? 1 : sizeof zero;
    char *text = PUM_NEW(&loader->source->arena, char, size);
    if (!pum_onnx_load_check(loader, text))
        return "";
    char *end = text;
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i])
            *end++ = (char)bytes.data[i];
        else
            end = (char *)memcpy(end, zero, sizeof zero) + sizeof zero;
    }
    return text;
}

bool pum_onnx_load_name(onnx_loader *loader, pum_names *names, const char *name, int index)
{
    return pum_names_put(names, &loader->scratch, name, index) || pum_onnx_load_check(loader, NULL);
}

// Opening -----------------------------------------------------------------------------------------

// There is no magic number, but writers put the fields in order: a small IR version comes first,
// and then one of the producer's name and version, the domain, the model's version, its notes, the
// graph or an opset.
static bool recognize(pum_bytes model)
{
    static const char next_tags[] = "\x12\x1a\x22\x28\x32\x3a\x42";
    return model.size >= 3 && model.data[0] == 0x08 && model.data[1] < 0x40 &&
           memchr(next_tags, model.data[2], sizeof next_tags - 1);
}

static pum_status open_model(const pum_source_file *file, const pum_source_file *weights,
                             const pum_model_options *options, pum_error *error, pum_source *source)
{
    PUM_TRY(pum_custom_ops_check(options, error));
    if (options->random_weights)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "%s: the weights of an ONNX model cannot be made up, since the file does "
                        "not tell them from its other constants. Load it without random weights",
                        file->name);
    onnx_loader loader = {source, file, weights, options, error};
    onnx_model *model = ONNX_NEW(&loader, onnx_model, 1);
    if (model)
        pum_onnx_parse(&loader, model);
    if (loader.status == PUM_OK)
        pum_onnx_link(&loader, model);
    if (loader.status == PUM_OK)
        pum_onnx_describe(&loader, model);
    if (loader.refusal.status != PUM_OK)
        pum_onnx_load_fail(&loader, PUM_UNSUPPORTED, "%s", loader.refusal.message);
    pum_arena_release(&loader.scratch);
    source->parsed = model;
    source->emit = pum_onnx_emit;
    return loader.status;
}

const pum_format pum_onnx_format = {.name = "onnx", .recognize = recognize, .open = open_model};
