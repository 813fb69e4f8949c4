// Writes a compiled file. Only its head, the info and the signature are put together in memory: the
// source's files and the blobs go to the disk from where they lie. What is disposable comes last,
// so that a file which has lost its end may still run.

#include "api/compiled/file.h"
#include "base/numbers.h"

#include <string.h>

// Fields ------------------------------------------------------------------------------------------

// Running out of memory is sticky.
typedef struct record {
    pum_arena *arena;
    uint8_t *data;
    size_t size;
    bool failed;
} record;

static void put(record *r, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size && !r->failed; i++) {
        r->data = pum_arena_grow(r->arena, r->data, r->size, 1);
        r->failed = !r->data;
        if (r->data)
            r->data[r->size++] = ((const uint8_t *)bytes)[i];
    }
}

static void put_number(record *r, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put(r, &(uint8_t){(uint8_t)(number >> 8 * i)}, 1);
}

static void put_hash(record *r, pum_hash hash)
{
    put_number(r, hash.low, 8);
    put_number(r, hash.high, 8);
}

static void put_bytes(record *r, const void *bytes, size_t size)
{
    put_number(r, size, 4);
    put(r, bytes, size);
}

static void put_text(record *r, const char *text)
{
    put_bytes(r, text, text ? strlen(text) : 0);
}

static pum_bytes bytes_of(const record *r)
{
    return (pum_bytes){r->data, r->failed ? 0 : r->size};
}

// The info ----------------------------------------------------------------------------------------

static void put_input(record *r, const pum_named_tensor *input)
{
    const pum_tensor *tensor = &input->tensor;
    put_text(r, input->name);
    put_number(r, tensor->dtype, 4);
    put_number(r, (uint64_t)tensor->rank, 4);
    for (int axis = 0; axis < tensor->rank; axis++)
        put_number(r, (uint64_t)tensor->shape[axis], 8);
    pum_shape shape = pum_shape_of_tensor(tensor);
    put_bytes(r, tensor->data,
              tensor->data ? (size_t)pum_shape_count(&shape) * pum_dtype_size(tensor->dtype) : 0);
}

static void put_info(record *r, const pum_compiled *content)
{
    const pum_compile_options *options = &content->options;
    unsigned flags = (content->random_weights ? PUM_INFO_RANDOM_WEIGHTS : 0) |
                     (options->no_fallback ? PUM_INFO_NO_FALLBACK : 0);
    put_number(r, flags, 4);
    put_number(r, options->precision, 4);
    put_text(r, content->method);
    put_number(r, options->output_count, 4);
    for (size_t i = 0; i < options->output_count; i++)
        put_text(r, options->outputs[i]);
    put_number(r, content->files.beside_count, 4);
    for (size_t i = 0; i < content->files.beside_count; i++)
        put_text(r, content->files.beside[i].name);

    put_number(r, options->set_count, 4);
    for (size_t s = 0; s < options->set_count; s++) {
        const pum_input_set *set = &options->sets[s];
        put_text(r, set->method);
        put_number(r, set->input_count, 4);
        for (size_t i = 0; i < set->input_count; i++)
            put_input(r, &set->inputs[i]);
    }
}

// Sections ----------------------------------------------------------------------------------------

typedef struct writer {
    record head;
    pum_bytes *parts;  // The head, and then for each section its padding and its content.
    size_t part_count;
    int64_t end;
    pum_pool *pool;
} writer;

static void add_summed(writer *w, int kind, const pum_blob *section)
{
    static const uint8_t padding[PUM_SECTION_ALIGNMENT] = {0};
    int64_t offset = pum_round_up(w->end, PUM_SECTION_ALIGNMENT);
    w->parts[w->part_count++] = (pum_bytes){padding, (size_t)(offset - w->end)};
    w->parts[w->part_count++] = section->bytes;
    w->end = offset + (int64_t)section->bytes.size;

    put(&w->head, pum_section_tags[kind], 4);
    put_number(&w->head, kind >= PUM_SECTION_INFO ? PUM_SECTION_NEEDED : 0, 4);
    put_number(&w->head, (uint64_t)offset, 8);
    put_number(&w->head, section->bytes.size, 8);
    put_hash(&w->head, section->key);
    put_hash(&w->head, section->checksum);
}

static void add_section(writer *w, pum_section_kind kind, pum_bytes bytes)
{
    add_summed(w, (int)kind, &(pum_blob){.checksum = pum_checksum(w->pool, bytes), .bytes = bytes});
}

static pum_status write_file(const pum_compiled *content, const char *path, pum_pool *pool,
                             pum_arena *arena, pum_error *error)
{
    record info = {arena}, signature = {arena};
    put_info(&info, content);
    for (int i = 0; i < PUM_SIGNED_COUNT; i++)
        put_text(&signature, content->signature.parts[i]);

    const pum_files *files = &content->files;
    size_t count = 3 + (files->weights.size > 0) + files->beside_count + content->blob_count;
    int64_t head_bytes = (int64_t)(PUM_HEADER_BYTES + count * PUM_ROW_BYTES + sizeof(pum_hash));
    writer w = {{arena}, PUM_NEW(arena, pum_bytes, 1 + 2 * count), 1, head_bytes, pool};
    if (!w.parts)
        return pum_out_of_memory(error);
    put(&w.head, PUM_FILE_MAGIC, strlen(PUM_FILE_MAGIC));
    put_number(&w.head, PUM_FILE_MAJOR, 2);
    put_number(&w.head, PUM_FILE_MINOR, 2);
    put_number(&w.head, count, 4);

    add_section(&w, PUM_SECTION_INFO, bytes_of(&info));
    add_section(&w, PUM_SECTION_MODEL, files->model);
    if (files->weights.size > 0)
        add_section(&w, PUM_SECTION_WEIGHTS_FILE, files->weights);
    for (size_t i = 0; i < files->beside_count; i++)
        add_section(&w, PUM_SECTION_FILE_BESIDE, files->beside[i].bytes);
    add_section(&w, PUM_SECTION_SIGNATURE, bytes_of(&signature));
    for (size_t i = 0; i < content->blob_count; i++)
        add_summed(&w, (int)content->blobs[i].kind, &content->blobs[i]);
    put_hash(&w.head, pum_checksum(NULL, bytes_of(&w.head)));

    if (info.failed || signature.failed || w.head.failed)
        return pum_out_of_memory(error);
    w.parts[0] = bytes_of(&w.head);
    return pum_file_replace(path, w.parts, w.part_count, error);
}

pum_status pum_compiled_write(const pum_compiled *content, const char *path, pum_pool *pool,
                              pum_error *error)
{
    pum_arena arena = {0};
    pum_status status = write_file(content, path, pool, &arena, error);
    pum_arena_release(&arena);
    return status;
}
