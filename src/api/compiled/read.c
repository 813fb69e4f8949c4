// Reads a compiled file. A checksum tells of accidents only, so every number is checked as well.
//
// What the model needs is summed here, on all cores, before anything parses it. Blobs are summed
// when they are used, since on another device they never are.

#include "api/compiled/file.h"
#include "base/numbers.h"
#include "import/flatbuffers.h"

#include <stdlib.h>
#include <string.h>

#define PIECES_A_THREAD 4  // Fewer would not pay for starting it.
#define MOST_THREADS 16    // More only wait for memory.

const char pum_section_tags[PUM_SECTION_KIND_COUNT][5] = {
    [PUM_BLOB_CONTEXT] = "CTXT",         [PUM_BLOB_PIPELINE] = "PIPE",
    [PUM_BLOB_WEIGHTS] = "PACK",         [PUM_SECTION_SIGNATURE] = "SIGN",
    [PUM_SECTION_INFO] = "INFO",         [PUM_SECTION_MODEL] = "MODL",
    [PUM_SECTION_WEIGHTS_FILE] = "DATA", [PUM_SECTION_FILE_BESIDE] = "FILE",
};

// Fields ------------------------------------------------------------------------------------------

// Failure is sticky, and from then on all that is read is zero or empty.
typedef struct cursor {
    pum_bytes rest;
    pum_arena *arena;
    pum_status status;
} cursor;

static bool expect(cursor *c, bool truth)
{
    if (!truth && c->status == PUM_OK)
        c->status = PUM_BAD_MODEL;
    return c->status == PUM_OK;
}

static pum_bytes take(cursor *c, uint64_t size)
{
    if (!expect(c, size <= c->rest.size) || size == 0)
        return (pum_bytes){0};
    pum_bytes taken = {c->rest.data, (size_t)size};
    c->rest = (pum_bytes){taken.data + size, c->rest.size - taken.size};
    return taken;
}

static uint64_t take_number(cursor *c, size_t size)
{
    return pum_flat_read(take(c, size), 0, size);
}

static pum_hash take_hash(cursor *c)
{
    uint64_t low = take_number(c, 8);
    return (pum_hash){low, take_number(c, 8)};
}

static void *check_memory(cursor *c, void *memory)
{
    if (!memory && c->status == PUM_OK)
        c->status = PUM_NO_MEMORY;
    return memory;
}

// A length and as many bytes, copied and followed by a zero. NULL if there are none.
static char *take_bytes(cursor *c, size_t *size)
{
    pum_bytes bytes = take(c, take_number(c, 4));
    *size = bytes.size;
    return bytes.size ? check_memory(c, pum_arena_string(c->arena, (const char *)bytes.data, *size))
                      : NULL;
}

static const char *take_text(cursor *c)
{
    size_t size;
    const char *text = take_bytes(c, &size);
    return text && expect(c, strlen(text) == size) ? text : "";
}

static const char *take_method(cursor *c)
{
    const char *method = take_text(c);
    return *method ? method : NULL;
}

// Reads a count, and gives room for as many items, each of which has `least` bytes in the file.
static void *take_list(cursor *c, size_t least, size_t item_size, size_t *count)
{
    uint64_t stated = take_number(c, 4);
    void *items = expect(c, stated <= c->rest.size / least)
                      ? check_memory(c, pum_arena_alloc(c->arena, stated, item_size))
                      : NULL;
    *count = items ? (size_t)stated : 0;
    return items;
}

// The info and the signature ----------------------------------------------------------------------

static void read_input(cursor *c, pum_named_tensor *out)
{
    out->name = take_text(c);
    uint64_t dtype = take_number(c, 4), rank = take_number(c, 4);
    if (!expect(c, dtype <= PUM_FLOAT64 && rank <= PUM_MAX_RANK))
        return;
    pum_tensor *tensor = &out->tensor;
    *tensor = (pum_tensor){(pum_dtype)dtype, (int)rank};
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = (int64_t)take_number(c, 8);
    pum_shape shape = pum_shape_of_tensor(tensor);
    size_t size;
    tensor->data = take_bytes(c, &size);
    if (expect(c, pum_shape_is_valid(&shape)) && size > 0)
        expect(c, size == (uint64_t)pum_shape_count(&shape) * pum_dtype_size(tensor->dtype));
}

static void read_set(cursor *c, pum_input_set *out)
{
    out->method = take_method(c);
    pum_named_tensor *inputs = take_list(c, 16, sizeof *inputs, &out->input_count);
    for (size_t i = 0; i < out->input_count; i++)
        read_input(c, &inputs[i]);
    out->inputs = inputs;
}

// A later minor version may add to its end.
static void read_info(cursor *c, pum_compiled *out)
{
    pum_compile_options *options = &out->options;
    uint64_t flags = take_number(c, 4), precision = take_number(c, 4);
    options->size = sizeof *options;
    options->no_fallback = flags & PUM_INFO_NO_FALLBACK;
    options->precision = expect(c, precision <= PUM_PRECISION_FP16) ? (pum_precision)precision : 0;
    out->random_weights = flags & PUM_INFO_RANDOM_WEIGHTS;
    out->method = take_method(c);

    const char **outputs = take_list(c, 4, sizeof *outputs, &options->output_count);
    for (size_t i = 0; i < options->output_count; i++)
        outputs[i] = take_text(c);
    options->outputs = outputs;

    expect(c, take_number(c, 4) == out->files.beside_count);
    for (size_t i = 0; i < out->files.beside_count; i++)
        out->files.beside[i].name = take_text(c);

    pum_input_set *sets = take_list(c, 8, sizeof *sets, &options->set_count);
    for (size_t i = 0; i < options->set_count; i++)
        read_set(c, &sets[i]);
    options->sets = sets;
}

static pum_status read_signature(pum_bytes section, pum_error *error, pum_compiled *out)
{
    cursor c = {section, &out->arena};
    for (int i = 0; i < PUM_SIGNED_COUNT; i++)
        out->signature.parts[i] = take_text(&c);
    for (int i = 0; c.status != PUM_OK && i < PUM_SIGNED_COUNT; i++)
        out->signature.parts[i] = "";
    return c.status == PUM_NO_MEMORY ? pum_out_of_memory(error) : PUM_OK;
}

// Sections ----------------------------------------------------------------------------------------

typedef struct reader {
    pum_bytes file;
    bool no_code;
    pum_pool *pool;
    pum_error *error;
    pum_compiled *out;
    uint64_t end;                               // Of the last section.
    pum_bytes singles[PUM_SECTION_KIND_COUNT];  // Those of which a file has one.
} reader;

static pum_status refuse(const reader *r, const char *fault)
{
    return pum_fail(r->error, PUM_BAD_MODEL,
                    "%s is damaged: %s. Copy it again, or compile it anew from its model",
                    r->out->name, fault);
}

// PUM_SECTION_KIND_COUNT for one that is unknown.
static int kind_of(uint64_t tag)
{
    int kind = 0;
    while (kind < PUM_SECTION_KIND_COUNT &&
           pum_flat_read((pum_bytes){(const uint8_t *)pum_section_tags[kind], 4}, 0, 4) != tag)
        kind++;
    return kind;
}

static pum_status add_file_beside(reader *r, pum_bytes bytes)
{
    pum_files *files = &r->out->files;
    files->beside =
        pum_arena_grow(&r->out->arena, files->beside, files->beside_count, sizeof *files->beside);
    if (!files->beside)
        return pum_out_of_memory(r->error);
    files->beside[files->beside_count++].bytes = bytes;
    return PUM_OK;
}

// A blob that lies past the end of the file is left empty, and so fails its checksum.
static pum_status add_section(reader *r, int kind, pum_blob section, bool whole)
{
    if (kind < PUM_BLOB_KIND_COUNT) {
        section.kind = (pum_blob_kind)kind;
        if (!r->no_code || kind == PUM_BLOB_WEIGHTS)
            r->out->blobs[r->out->blob_count++] = section;
        return PUM_OK;
    }
    if (!whole || !pum_hash_equal(pum_checksum(r->pool, section.bytes), section.checksum))
        return kind == PUM_SECTION_SIGNATURE
                   ? PUM_OK
                   : refuse(r, whole ? "the source model in it fails its checksum"
                                     : "it is cut short");
    if (kind == PUM_SECTION_FILE_BESIDE)
        return add_file_beside(r, section.bytes);
    if (r->singles[kind].data)
        return refuse(r, "a section is there twice");
    r->singles[kind] = section.bytes;
    return PUM_OK;
}

static pum_status read_row(reader *r, cursor *table)
{
    int kind = kind_of(take_number(table, 4));
    uint64_t flags = take_number(table, 4);
    uint64_t offset = take_number(table, 8), size = take_number(table, 8);
    pum_blob section = {.key = take_hash(table)};
    section.checksum = take_hash(table);
    if (offset < r->end || offset % PUM_SECTION_ALIGNMENT != 0 || size > UINT64_MAX - offset)
        return refuse(r, "its sections are out of place");
    r->end = offset + size;

    bool whole = r->end <= r->file.size;
    if (whole)
        section.bytes = (pum_bytes){r->file.data + offset, (size_t)size};
    if (kind < PUM_SECTION_KIND_COUNT)
        return add_section(r, kind, section, whole);
    if (!(flags & PUM_SECTION_NEEDED))
        return PUM_OK;
    return pum_fail(r->error, PUM_UNSUPPORTED,
                    "%s needs a kind of section that Pumice " PUM_VERSION
                    " does not know. Update Pumice, or compile the file anew from its model",
                    r->out->name);
}

static pum_status read_table(reader *r, cursor table)
{
    r->out->blobs = PUM_NEW(&r->out->arena, pum_blob, table.rest.size / PUM_ROW_BYTES);
    if (!r->out->blobs)
        return pum_out_of_memory(r->error);
    int64_t threads = pum_min((int64_t)(r->file.size / PUM_CHECKSUM_PIECE / PIECES_A_THREAD),
                              pum_min(pum_core_count(), MOST_THREADS));
    r->pool = threads > 1 ? pum_pool_create((int)threads) : NULL;
    pum_status status = PUM_OK;
    while (status == PUM_OK && table.rest.size > 0)
        status = read_row(r, &table);
    pum_pool_destroy(r->pool);
    qsort(r->out->blobs, r->out->blob_count, sizeof(pum_blob), pum_blob_compare);
    return status;
}

static pum_status read_header(reader *r, cursor *table)
{
    pum_compiled_info *info = &r->out->info;
    cursor c = {r->file};
    take(&c, strlen(PUM_FILE_MAGIC));
    info->major_version = (int)take_number(&c, 2);
    info->minor_version = (int)take_number(&c, 2);
    if (info->major_version > PUM_FILE_MAJOR)
        return pum_fail(r->error, PUM_UNSUPPORTED,
                        "%s is a compiled file of version %d, or damaged, and Pumice " PUM_VERSION
                        " reads version %d. Update Pumice, or compile the file anew from its model",
                        r->out->name, info->major_version, PUM_FILE_MAJOR);
    table->rest = take(&c, take_number(&c, 4) * PUM_ROW_BYTES);
    pum_bytes summed = {r->file.data, r->file.size - c.rest.size};
    r->end = summed.size + sizeof(pum_hash);
    r->out->identity = take_hash(&c);
    if (c.status != PUM_OK)
        return refuse(r, "it is cut short");
    if (info->major_version == 0 || !pum_hash_equal(pum_checksum(NULL, summed), r->out->identity))
        return refuse(r, "its header fails its checksum");
    return PUM_OK;
}

// The file ----------------------------------------------------------------------------------------

static void summarize(pum_compiled *file)
{
    pum_compiled_info *info = &file->info;
    const char **parts[] = {&info->library, &info->device, &info->driver, &info->features,
                            &info->plugin};
    for (int i = 0; i < PUM_SIGNED_COUNT; i++)
        *parts[i] = file->signature.parts[i];
    info->options = &file->options;
    info->method = file->method;
    info->random_weights = file->random_weights;

    info->files = 1 + (file->files.weights.size > 0) + file->files.beside_count;
    info->file_bytes = (uint64_t)file->files.model.size + file->files.weights.size;
    for (size_t i = 0; i < file->files.beside_count; i++)
        info->file_bytes += file->files.beside[i].bytes.size;
    size_t *counts[] = {&info->contexts, &info->pipelines, &info->weights};
    uint64_t *bytes[] = {&info->context_bytes, &info->pipeline_bytes, &info->weight_bytes};
    for (const pum_blob *blob = file->blobs; blob < file->blobs + file->blob_count; blob++) {
        ++*counts[blob->kind];
        *bytes[blob->kind] += blob->bytes.size;
    }
}

bool pum_is_compiled(pum_bytes file)
{
    size_t size = strlen(PUM_FILE_MAGIC);
    return file.size >= size && memcmp(file.data, PUM_FILE_MAGIC, size) == 0;
}

pum_status pum_compiled_read(pum_bytes file, const char *name, bool no_code, pum_error *error,
                             pum_compiled *out)
{
    *out = (pum_compiled){0};
    if (!(out->name = pum_arena_printf(&out->arena, "%s", name)))
        return pum_out_of_memory(error);
    reader r = {file, no_code, .error = error, .out = out};
    cursor table = {0};
    PUM_TRY(read_header(&r, &table));
    PUM_TRY(read_table(&r, table));
    out->files.model = r.singles[PUM_SECTION_MODEL];
    out->files.weights = r.singles[PUM_SECTION_WEIGHTS_FILE];
    if (out->files.model.size == 0)
        return refuse(&r, "it holds no model");

    cursor info = {r.singles[PUM_SECTION_INFO], &out->arena};
    read_info(&info, out);
    if (info.status != PUM_OK)
        return info.status == PUM_NO_MEMORY ? pum_out_of_memory(error)
                                            : refuse(&r, "its options cannot be read");
    PUM_TRY(read_signature(r.singles[PUM_SECTION_SIGNATURE], error, out));
    summarize(out);
    return PUM_OK;
}
