// An .npy file is a magic string, two bytes of version, the length of the header (two bytes in
// version 1, four later), the header, and the elements. The header is a Python dictionary:
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (3, 224, 224), }
#include "npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NPY_MAGIC "\x93NUMPY"

enum {
    VERSION_OFFSET = 6,
    LENGTH_OFFSET = 8,
    DATA_ALIGNMENT = 64,
};

typedef struct npy_header {
    char descr[32];
    bool fortran_order;
    shape shape;  // The rank may pass PUM_MAX_RANK; further dimensions are not kept.
} npy_header;

typedef struct scanner {
    const uint8_t *next, *end;
} scanner;

bool npy_detect(bytes content)
{
    return bytes_start_with(content, NPY_MAGIC);
}

static void skip_spaces(scanner *text)
{
    while (text->next < text->end && isspace(*text->next))
        text->next++;
}

static bool take(scanner *text, const char *word)
{
    skip_spaces(text);
    if (!bytes_start_with((bytes){text->next, (size_t)(text->end - text->next)}, word))
        return false;
    text->next += strlen(word);
    return true;
}

static bool take_string(scanner *text, char *out, size_t size)
{
    if (!take(text, "'") && !take(text, "\""))
        return false;
    const uint8_t *close = memchr(text->next, text->next[-1], (size_t)(text->end - text->next));
    if (!close || (size_t)(close - text->next) >= size)
        return false;
    snprintf(out, size, "%.*s", (int)(close - text->next), (const char *)text->next);
    text->next = close + 1;
    return true;
}

static bool take_dimension(scanner *text, int64_t *out)
{
    skip_spaces(text);
    const uint8_t *first = text->next;
    for (*out = 0; text->next < text->end && isdigit(*text->next); text->next++) {
        if (*out >= INT64_MAX / 10)
            return false;
        *out = *out * 10 + (*text->next - '0');
    }
    bool found = text->next > first;
    take(text, "L");  // Python 2 marked long integers.
    return found;
}

static bool take_shape(scanner *text, shape *out)
{
    if (!take(text, "("))
        return false;
    for (out->rank = 0; !take(text, ")"); out->rank++) {
        int64_t dim;
        if (out->rank == INT16_MAX || !take_dimension(text, &dim))
            return false;
        if (out->rank < PUM_MAX_RANK)
            out->dims[out->rank] = dim;
        take(text, ",");
    }
    return true;
}

static bool take_entry(scanner *text, npy_header *header)
{
    char key[16];
    if (!take_string(text, key, sizeof key) || !take(text, ":"))
        return false;
    if (strcmp(key, "descr") == 0)
        return take_string(text, header->descr, sizeof header->descr);
    if (strcmp(key, "shape") == 0)
        return take_shape(text, &header->shape);
    if (strcmp(key, "fortran_order") != 0)
        return false;
    header->fortran_order = take(text, "True");
    return header->fortran_order || take(text, "False");
}

static bool parse_header(const char *name, scanner text, npy_header *out)
{
    *out = (npy_header){.shape.rank = -1};
    bool ok = take(&text, "{");
    while (ok && !take(&text, "}")) {
        ok = take_entry(&text, out);
        take(&text, ",");
    }
    if (!ok && take(&text, "["))
        return fail("%s holds records; save a plain array of numbers", name);
    if (!ok || !out->descr[0] || out->shape.rank < 0)
        return fail("%s is damaged: its .npy header cannot be read", name);
    if (out->shape.rank > PUM_MAX_RANK)
        return fail("%s has %d dimensions; the most is %d", name, out->shape.rank, PUM_MAX_RANK);
    return true;
}

// Splits what follows the magic string into the header and the elements.
static bool split_file(const char *name, bytes content, scanner *header, bytes *elements)
{
    int version = content.size > VERSION_OFFSET ? content.data[VERSION_OFFSET] : 1;
    if (version < 1 || version > 3)
        return fail("%s is in version %d of the .npy format; 1 to 3 are known", name, version);

    size_t start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    uint64_t length = content.size < start
                          ? 0
                          : little_endian(content.data + LENGTH_OFFSET, start - LENGTH_OFFSET);
    if (start + length > content.size)
        return fail("%s is cut short: it ends inside its header", name);
    *header = (scanner){content.data + start, content.data + start + length};
    *elements = (bytes){header->end, content.size - start - (size_t)length};
    return true;
}

// `descr` is an optional byte order, a kind and a size.
static const element_type *find_type(const char *descr)
{
    if (strchr("<>|=", descr[0]))
        descr++;
    bool plain = strlen(descr) == 2 && isdigit((uint8_t)descr[1]);
    return plain ? element_type_find(descr[0], (size_t)(descr[1] - '0')) : NULL;
}

// In Fortran order the first axis runs fastest.
static void copy_from_fortran_order(const uint8_t *elements, array *out)
{
    size_t size = out->type->size;
    for (size_t i = 0; i < out->count; i++) {
        size_t rest = i, source = 0;
        for (int axis = out->shape.rank - 1; axis >= 0; axis--) {
            size_t dim = (size_t)out->shape.dims[axis];
            source = source * dim + rest % dim;
            rest /= dim;
        }
        memcpy(out->storage + i * size, elements + source * size, size);
    }
}

static void swap_bytes(array *values)
{
    size_t size = values->type->size;
    for (size_t i = 0; i < values->count; i++) {
        uint8_t *low = values->storage + i * size;
        for (uint8_t *high = low + size - 1; low < high; low++, high--) {
            uint8_t kept = *low;
            *low = *high;
            *high = kept;
        }
    }
}

bool npy_read(const char *name, bytes content, array *out)
{
    *out = (array){0};
    if (!npy_detect(content))
        return fail("%s is not an .npy array", name);
    scanner text;
    bytes elements;
    npy_header header;
    if (!split_file(name, content, &text, &elements) || !parse_header(name, text, &header))
        return false;

    const element_type *type = find_type(header.descr);
    if (!type)
        return fail("%s holds elements of type '%s'; save floats, integers or booleans", name,
                    header.descr);
    if (!array_describe(type, &header.shape, out) || array_bytes(out) > elements.size)
        return fail("%s is cut short: %zu bytes are too few for %s %s", name, elements.size,
                    type->name, shape_label(&header.shape).text);
    if (array_bytes(out) < elements.size)
        warn("%s: ignoring %zu bytes after the array", name, elements.size - array_bytes(out));

    array_allocate(out);
    if (header.fortran_order)
        copy_from_fortran_order(elements.data, out);
    else
        memcpy(out->storage, elements.data, array_bytes(out));
    if (header.descr[0] == '>')
        swap_bytes(out);
    return true;
}

bool npy_write(FILE *stream, const void *content)
{
    const array *values = content;
    const element_type *type = values->type;
    if (type->upper_half) {
        array wide = *values;
        wide.storage = NULL;
        bool ok =
            array_convert(&wide, element_type_of(PUM_FLOAT32), "", "") && npy_write(stream, &wide);
        array_release(&wide);
        return ok;
    }
    char *header = text_format("{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                               type->size == 1 ? '|' : '<', (char)type->kind, type->size);
    for (int axis = 0; axis < values->shape.rank; axis++)
        text_append(&header, "%s%" PRId64, axis ? ", " : "", values->shape.dims[axis]);
    text_append(&header, "%s), }", values->shape.rank == 1 ? "," : "");

    // Spaces and a final newline pad the header so that the elements are aligned.
    int start = LENGTH_OFFSET + 2;
    int length = (start + (int)strlen(header)) / DATA_ALIGNMENT * DATA_ALIGNMENT;
    length += DATA_ALIGNMENT - start;
    fprintf(stream, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, length % 256, length / 256, length - 1,
            header);
    free(header);
    if (values->count)
        fwrite(values->data, type->size, values->count, stream);
    return !ferror(stream);
}
