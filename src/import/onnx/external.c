// Tensors whose data lies in other files. A model may name only files in its own folder or below.
// The path is judged as it is written: a symbolic link there was put by the user, not by the model,
// and a Hugging Face cache consists of them.
#include "import/onnx/load.h"

#include <string.h>

enum { TENSOR_EXTERNAL_DATA = 13 };
enum { ENTRY_KEY = 1, ENTRY_VALUE };

#define SEPARATORS "/\\"

static bool stays_in_folder(const char *location)
{
    if (strchr(SEPARATORS, location[0]) || location[1] == ':')
        return false;
    for (const char *part = location; *part; part += strspn(part, SEPARATORS)) {
        size_t length = strcspn(part, SEPARATORS);
        if (length == 2 && part[0] == '.' && part[1] == '.')
            return false;
        part += length;
    }
    return true;
}

// Without "." and doubled separators, by which one file could count as many. NULL after a failure.
static const char *tidy(onnx_loader *loader, const char *location)
{
    char *tidied =
        pum_onnx_load_check(loader, PUM_NEW(&loader->scratch, char, strlen(location) + 1));
    size_t size = 0;
    for (const char *part = location; tidied && *part; part += strspn(part, SEPARATORS)) {
        size_t length = strcspn(part, SEPARATORS);
        size_t kept = length == 1 && *part == '.' && part[1] ? 0 : length + (part[length] != '\0');
        memcpy(tidied + size, part, kept);
        size += kept;
        part += length;
    }
    return tidied;
}

static bool map_beside_model(onnx_loader *loader, const char *location)
{
    pum_source_file file;
    pum_error error;
    if (pum_source_map_beside(loader->source, loader->file, location, &error, &file) != PUM_OK)
        return pum_onnx_load_fail(loader, error.status,
                                  "%s. It holds the model's weights, and belongs beside it",
                                  error.message);
    return pum_onnx_load_name(loader, &loader->external_files, location,
                              (int)loader->source->files.beside_count - 1);
}

// Weights that the caller gave stand for the first file that the model names.
static bool find_file(onnx_loader *loader, const char *location, pum_source_file *out)
{
    if (!loader->weights_location)
        loader->weights_location = location;
    if (loader->weights->bytes.data && strcmp(loader->weights_location, location) == 0) {
        *out = *loader->weights;
        return true;
    }
    if (!loader->file->on_disk)
        return pum_onnx_load_fail(loader, PUM_IO_ERROR,
                                  "it keeps weights in the file %s. Pass that as the buffer of "
                                  "weights, or load the model by its path",
                                  location);
    if (!stays_in_folder(location))
        return pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                                  "it names '%s' for its weights, which is no file in its folder",
                                  location);
    if (!(location = tidy(loader, location)))
        return false;
    if (pum_names_find(&loader->external_files, location) < 0 &&
        !map_beside_model(loader, location))
        return false;
    int index = pum_names_find(&loader->external_files, location);
    *out = (pum_source_file){.name = location, .bytes = loader->source->files.beside[index].bytes};
    return true;
}

// Anything but decimal digits gives a number that no file is long enough for.
static size_t parse_size(const char *text)
{
    size_t size = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || size >= SIZE_MAX / 10)
            return SIZE_MAX;
        size = 10 * size + (size_t)(*text - '0');
    }
    return size;
}

static void reject_short_file(onnx_loader *loader, const pum_source_file *file, const char *name)
{
    pum_error error;
    if (pum_source_reject_stand_in(file, &error) != PUM_OK)
        pum_onnx_load_fail(loader, error.status, "%s", error.message);
    else
        pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                           "the tensor '%s' lies past the end of %s, which has %zu bytes. It is "
                           "cut short, or belongs to another model",
                           name, file->name, file->bytes.size);
}

const uint8_t *pum_onnx_find_external(onnx_loader *loader, pum_proto message, const char *name,
                                      size_t size)
{
    const char *location = "";
    size_t offset = 0, length = size;
    for (pum_proto_field field; pum_proto_next(&message, &field);) {
        if (field.number != TENSOR_EXTERNAL_DATA)
            continue;
        const char *key = pum_onnx_load_text(loader, pum_proto_find(field.content, ENTRY_KEY));
        const char *value = pum_onnx_load_text(loader, pum_proto_find(field.content, ENTRY_VALUE));
        if (strcmp(key, "location") == 0)
            location = value;
        else if (strcmp(key, "offset") == 0)
            offset = parse_size(value);
        else if (strcmp(key, "length") == 0)
            length = parse_size(value);
    }

    pum_source_file file = {0};
    if (length != size)
        pum_onnx_load_fail(loader, PUM_BAD_MODEL, "the tensor '%s' needs %zu bytes, but has %zu",
                           name, size, length);
    if (loader->status != PUM_OK || !find_file(loader, location, &file))
        return NULL;
    if (offset <= file.bytes.size && size <= file.bytes.size - offset)
        return file.bytes.data + offset;
    reject_short_file(loader, &file, name);
    return NULL;
}
