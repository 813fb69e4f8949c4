// Where bytes lie: inside a program's FlatBuffer, in the segments after it, or in a .ptd file. A
// program does not name its .ptd files, so those beside it are opened only when a key is not found.
#include "import/executorch/load.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_DATA_FILE "_default_external_constant.ptd"

enum {
    PROGRAM_INLINE_CONSTANTS = 2,
    PROGRAM_INLINE_PAYLOADS,
    PROGRAM_SEGMENTS,
    PROGRAM_CONSTANTS,
    PROGRAM_INITIALS,
    PROGRAM_NAMED_DATA,
};
enum { DATA_SEGMENTS = 1, DATA_ENTRIES };
enum { SEGMENT_OFFSET, SEGMENT_SIZE };
enum { PARTS_SEGMENT, PARTS_OFFSETS };
enum { ENTRY_KEY, ENTRY_SEGMENT };
enum { REFERENCE_IN_SEGMENT, REFERENCE_INDEX };
enum { BUFFER_BYTES };

// Where the numbers of the headers lie. Each has its four letters one word after the root's link.
enum { HEADER_START = 4, PROGRAM_AREA_AT = 24, DATA_AREA_AT = 32 };
enum {
    PAYLOAD_FLAT_AT = 10,
    PAYLOAD_FLAT_SIZE_AT = 14,
    PAYLOAD_DATA_AT = 18,
    PAYLOAD_DATA_SIZE_AT = 22,
    PAYLOAD_HEADER_SIZE = 30,
};

// How the two kinds of file differ.
typedef struct file_layout {
    const char *header;
    size_t area_at;
    int segments, entries;
} file_layout;

static const file_layout program_layout = {"eh00", PROGRAM_AREA_AT, PROGRAM_SEGMENTS,
                                           PROGRAM_NAMED_DATA};
static const file_layout data_layout = {"FH01", DATA_AREA_AT, DATA_SEGMENTS, DATA_ENTRIES};

static bool cut_from(pum_bytes bytes, uint64_t at, pum_bytes *out)
{
    return pum_flat_cut(bytes, at, bytes.size - at, out);
}

// Files -------------------------------------------------------------------------------------------

static bool find_segment(et_loader *loader, const et_file *file, uint64_t index, pum_bytes *out)
{
    *out = (pum_bytes){0};
    if (!pum_et_expect(loader, index < (uint64_t)file->segments.count, "it has no segment %" PRIu64,
                       index))
        return false;
    pum_flat_table segment = pum_flat_table_at(file->segments, (int64_t)index);
    uint64_t size = pum_flat_uint(segment, SEGMENT_SIZE, 8, 0);
    return pum_et_expect(
        loader,
        size == 0 ||
            pum_flat_cut(file->area, pum_flat_uint(segment, SEGMENT_OFFSET, 8, 0), size, out),
        "segment %" PRIu64 " reaches past its end", index);
}

// Checks all segments, so that a file that was cut short is found out before it is used.
static void open_file(et_loader *loader, pum_bytes bytes, const file_layout *layout, et_file *file)
{
    file->flat = (pum_flat){bytes};
    file->root = pum_flat_root(&file->flat);
    file->segments = pum_flat_tables(file->root, layout->segments);
    file->entries = pum_flat_tables(file->root, layout->entries);
    pum_bytes header, segment;
    if (cut_from(bytes, HEADER_START, &header) && pum_flat_is(header, layout->header))
        cut_from(bytes, pum_flat_read(bytes, layout->area_at, 8), &file->area);

    for (int i = 0; i < file->segments.count && loader->status == PUM_OK; i++)
        find_segment(loader, file, (uint64_t)i, &segment);
    for (int i = 0; i < file->entries.count && loader->status == PUM_OK; i++) {
        const char *key = pum_flat_string(pum_flat_table_at(file->entries, i), ENTRY_KEY);
        pum_et_put_name(loader, &file->keys, key, i);
    }
    pum_et_expect(loader, !file->flat.damaged, "a table lies outside it");
}

static void open_data_file(et_loader *loader, const pum_source_file *data)
{
    et_loading *l = loader->loading;
    if (loader->status == PUM_OK)
        loader->status = pum_source_reject_stand_in(data, loader->error);
    if (!pum_flat_is(data->bytes, "FT01"))
        pum_et_fail(loader, PUM_BAD_MODEL, "%s is not a .ptd file. Check that it is the right one",
                    data->name);
    if (loader->status != PUM_OK)
        return;
    et_file *file = &l->data_files[l->data_file_count++];
    file->name = data->name;
    l->budget += (int64_t)data->bytes.size * 8;  // State may start from it, in a wider type.
    open_file(loader, data->bytes, &data_layout, file);
    if (loader->status != PUM_OK)
        pum_error_prefix(loader->error, "%s: ", data->name);
}

static void seek_data_files(et_loader *loader)
{
    et_loading *l = loader->loading;
    l->sought_data_files = true;
    if (l->weights->on_disk)
        open_data_file(loader, l->weights);
    bool exists = false;
    if (l->model->on_disk && loader->status == PUM_OK)
        loader->status =
            pum_source_has_beside(l->source, l->model, DEFAULT_DATA_FILE, loader->error, &exists);
    if (!exists)
        return;
    pum_source_file file;
    loader->status =
        pum_source_map_beside(l->source, l->model, DEFAULT_DATA_FILE, loader->error, &file);
    if (loader->status == PUM_OK)
        open_data_file(loader, &file);
}

void pum_et_open_files(et_loader *loader, pum_bytes program)
{
    et_loading *l = loader->loading;
    if (pum_et_expect(loader, pum_flat_is(program, "ET12"), "it holds no program"))
        open_file(loader, program, &program_layout, &l->file);
    l->sought_data_files = l->options->weights || (!l->model->on_disk && l->weights->bytes.size);
    if (l->sought_data_files)
        open_data_file(loader, l->weights);
}

// Named data --------------------------------------------------------------------------------------

static bool find_key(et_loader *loader, const et_file *file, const char *key, pum_bytes *out)
{
    int index = pum_names_find(&file->keys, key);
    if (index < 0)
        return false;
    pum_flat_table entry = pum_flat_table_at(file->entries, index);
    return find_segment(loader, file, pum_flat_uint(entry, ENTRY_SEGMENT, 4, 0), out);
}

static void miss_key(et_loader *loader, const char *key)
{
    const et_loading *l = loader->loading;
    if (l->data_file_count > 0)
        pum_et_fail(loader, PUM_BAD_MODEL,
                    "the key '%s' is missing from %s. Name the .ptd file that was exported with "
                    "this program with --weights",
                    key, l->data_files[0].name);
    else if (l->model->on_disk)
        pum_et_fail(loader, PUM_IO_ERROR,
                    "the key '%s' lies in a .ptd file, and there is neither %s nor "
                    "" DEFAULT_DATA_FILE " beside the program. Name the file with --weights",
                    key, l->weights->name);
    else
        pum_et_fail(loader, PUM_IO_ERROR,
                    "the key '%s' lies in a .ptd file. Give that as the buffer of weights", key);
}

bool pum_et_find_data(et_loader *loader, const char *key, pum_bytes *out)
{
    et_loading *l = loader->loading;
    *out = (pum_bytes){0};
    if (loader->status != PUM_OK)
        return false;
    if (find_key(loader, &l->file, key, out))
        return true;
    if (!l->sought_data_files)
        seek_data_files(loader);
    for (int i = 0; i < l->data_file_count; i++)
        if (find_key(loader, &l->data_files[i], key, out))
            return true;
    miss_key(loader, key);
    return false;
}

// Data by index -----------------------------------------------------------------------------------

static bool find_inline(et_loader *loader, int field, int64_t index, pum_bytes *out)
{
    pum_flat_vector buffers = pum_flat_tables(loader->loading->file.root, field);
    *out = pum_flat_bytes(pum_flat_table_at(buffers, index), BUFFER_BYTES);
    return pum_et_expect(loader, index < buffers.count, "it has no buffer %" PRId64, index);
}

static bool find_part(et_loader *loader, pum_flat_table parts, int64_t index, pum_bytes *out)
{
    pum_flat_vector offsets = pum_flat_numbers(parts, PARTS_OFFSETS, 8);
    pum_bytes segment;
    find_segment(loader, &loader->loading->file, pum_flat_uint(parts, PARTS_SEGMENT, 4, 0),
                 &segment);
    return pum_et_expect(
        loader, index < offsets.count && cut_from(segment, pum_flat_uint_at(offsets, index), out),
        "constant %" PRId64 " lies outside its segment", index);
}

bool pum_et_find_constant(et_loader *loader, int64_t index, pum_bytes *out)
{
    pum_flat_table parts = pum_flat_child(loader->loading->file.root, PROGRAM_CONSTANTS);
    return pum_flat_numbers(parts, PARTS_OFFSETS, 8).count > 0
               ? find_part(loader, parts, index, out)
               : find_inline(loader, PROGRAM_INLINE_CONSTANTS, index, out);
}

bool pum_et_find_initial(et_loader *loader, uint64_t segment, int64_t index, pum_bytes *out)
{
    pum_flat_vector segments = pum_flat_tables(loader->loading->file.root, PROGRAM_INITIALS);
    return find_part(loader, pum_flat_table_at(segments, (int64_t)segment), index, out);
}

bool pum_et_find_payload(et_loader *loader, pum_flat_table reference, pum_bytes *out)
{
    uint64_t index = pum_flat_uint(reference, REFERENCE_INDEX, 4, 0);
    return pum_flat_uint(reference, REFERENCE_IN_SEGMENT, 1, 0)
               ? find_segment(loader, &loader->loading->file, index, out)
               : find_inline(loader, PROGRAM_INLINE_PAYLOADS, (int64_t)index, out);
}

bool pum_et_split_payload(et_loader *loader, pum_bytes payload, const char *magic,
                          pum_bytes *flatbuffer, pum_bytes *data)
{
    *flatbuffer = payload;
    *data = (pum_bytes){0};
    if (!pum_flat_is(payload, magic))
        return loader->status == PUM_OK;
    uint64_t data_at = pum_flat_read(payload, PAYLOAD_DATA_AT, 4);
    uint64_t data_size = pum_flat_read(payload, PAYLOAD_DATA_SIZE_AT, 8);
    if (data_size == 0 && data_at < payload.size)
        data_size = payload.size - data_at;
    bool whole = payload.size >= PAYLOAD_HEADER_SIZE &&
                 pum_flat_cut(payload, pum_flat_read(payload, PAYLOAD_FLAT_AT, 4),
                              pum_flat_read(payload, PAYLOAD_FLAT_SIZE_AT, 4), flatbuffer) &&
                 (data_size == 0 || pum_flat_cut(payload, data_at, data_size, data));
    return pum_et_expect(loader, whole, "the payload is shorter than its header says");
}
