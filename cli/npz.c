// A zip archive is read from its end: the end record points to the directory, and each entry of the
// directory points to a local header, which the member's data follows. Sizes are taken from the
// directory alone, since a writer that cannot seek leaves those of the local header empty. Where a
// number does not fit its field (zip64), the field is all ones and the number is elsewhere.
#include "npz.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "npy.h"

typedef struct record_kind {
    const char *signature;
    size_t size;  // Of the fixed part.
} record_kind;

static const record_kind local_header = {"PK\3\4", 30};
static const record_kind directory_entry = {"PK\1\2", 46};
static const record_kind end_record = {"PK\5\6", 22};
static const record_kind end_locator_64 = {"PK\6\7", 20};
static const record_kind end_record_64 = {"PK\6\6", 56};

enum {
    FLAG_ENCRYPTED = 1,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
    EXTRA_ZIP64 = 1,
    LONGEST_COMMENT = 65535,
    BEST_DEFLATE_RATIO = 1032,
};

bool npz_detect(bytes content)
{
    return bytes_start_with(content, local_header.signature) ||
           bytes_start_with(content, end_record.signature);
}

// NULL unless the whole range is inside the archive.
static const uint8_t *range_at(const npz_archive *archive, uint64_t offset, uint64_t size)
{
    bool inside = offset <= archive->content.size && size <= archive->content.size - offset;
    return inside ? archive->content.data + offset : NULL;
}

static const uint8_t *record_at(const npz_archive *archive, uint64_t offset, record_kind kind)
{
    const uint8_t *record = range_at(archive, offset, kind.size);
    return record && bytes_start_with((bytes){record, kind.size}, kind.signature) ? record : NULL;
}

static bool find_directory(const npz_archive *archive, uint64_t *offset, uint64_t *count)
{
    // An offset before the start of the file wraps round, and so is out of range too.
    for (size_t comment = 0; comment <= LONGEST_COMMENT; comment++) {
        uint64_t position = (uint64_t)archive->content.size - end_record.size - comment;
        const uint8_t *end = record_at(archive, position, end_record);
        if (!end)
            continue;
        const uint8_t *locator = record_at(archive, position - end_locator_64.size, end_locator_64);
        const uint8_t *end_64 =
            locator ? record_at(archive, little_endian(locator + 8, 8), end_record_64) : NULL;
        *count = end_64 ? little_endian(end_64 + 32, 8) : little_endian(end + 10, 2);
        *offset = end_64 ? little_endian(end_64 + 48, 8) : little_endian(end + 16, 4);
        return *count <= archive->content.size / directory_entry.size;
    }
    return false;
}

// Extra fields are a tag, a length and a body. That of zip64 holds the numbers that did not fit.
static void read_wide_numbers(bytes extra, npz_member *member)
{
    uint64_t *const numbers[] = {&member->size, &member->packed_size, &member->offset};
    for (size_t at = 0; at + 4 <= extra.size;) {
        bool wide = little_endian(extra.data + at, 2) == EXTRA_ZIP64;
        size_t body = at + 4;
        at = body + (size_t)little_endian(extra.data + at + 2, 2);
        for (size_t i = 0; wide && at <= extra.size && i < COUNT_OF(numbers); i++) {
            if (*numbers[i] == UINT32_MAX && body + 8 <= at) {
                *numbers[i] = little_endian(extra.data + body, 8);
                body += 8;
            }
        }
    }
}

// Moves `offset` on to the next entry.
static bool read_entry(const npz_archive *archive, uint64_t *offset, npz_member *out)
{
    const uint8_t *entry = record_at(archive, *offset, directory_entry);
    if (!entry)
        return false;
    size_t name_length = (size_t)little_endian(entry + 28, 2);
    size_t extra_length = (size_t)little_endian(entry + 30, 2);
    uint64_t tail_length = name_length + extra_length + little_endian(entry + 32, 2);
    const uint8_t *name = range_at(archive, *offset + directory_entry.size, tail_length);
    if (!name)
        return false;
    *offset += directory_entry.size + tail_length;

    bool has_suffix = name_length >= 4 && memcmp(name + name_length - 4, ".npy", 4) == 0;
    *out = (npz_member){
        .key = text_format("%.*s", (int)name_length - (has_suffix ? 4 : 0), (const char *)name),
        .flags = (unsigned)little_endian(entry + 8, 2),
        .method = (unsigned)little_endian(entry + 10, 2),
        .checksum = (uint32_t)little_endian(entry + 16, 4),
        .packed_size = little_endian(entry + 20, 4),
        .size = little_endian(entry + 24, 4),
        .offset = little_endian(entry + 42, 4),
    };
    read_wide_numbers((bytes){name + name_length, extra_length}, out);
    return true;
}

bool npz_open(const char *name, bytes content, npz_archive *out)
{
    *out = (npz_archive){.name = name, .content = content};
    uint64_t offset, count;
    if (!find_directory(out, &offset, &count))
        return fail("%s is cut short or damaged: it has no list of its arrays", name);
    if (count == 0)
        return fail("%s holds no arrays", name);

    out->members = allocate((size_t)count, sizeof *out->members);
    for (; out->count < count; out->count++)
        if (!read_entry(out, &offset, &out->members[out->count]))
            return fail("%s is damaged: its list of arrays cannot be read", name);
    return true;
}

void npz_release(npz_archive *archive)
{
    for (size_t i = 0; i < archive->count; i++)
        free(archive->members[i].key);
    free(archive->members);
}

// Takes as much of `*remaining` as zlib's counters hold.
static uInt take_portion(size_t *remaining)
{
    uInt portion = *remaining < UINT_MAX ? (uInt)*remaining : UINT_MAX;
    *remaining -= portion;
    return portion;
}

// Returns exactly `size` bytes for the caller to free, or NULL.
static uint8_t *inflate_exactly(bytes packed, uint64_t size)
{
    z_stream stream = {.next_in = packed.data};
    if (size / BEST_DEFLATE_RATIO > packed.size || size > PTRDIFF_MAX ||
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return NULL;

    size_t room = (size_t)size;
    uint8_t *unpacked = allocate(room, 1);
    stream.next_out = unpacked;
    int status = Z_OK;
    while (status == Z_OK) {
        if (stream.avail_in == 0)
            stream.avail_in = take_portion(&packed.size);
        if (stream.avail_out == 0)
            stream.avail_out = take_portion(&room);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (status == Z_STREAM_END && stream.next_out == unpacked + size)
        return unpacked;
    free(unpacked);
    return NULL;
}

static const uint8_t *find_data(const npz_archive *archive, const npz_member *member)
{
    const uint8_t *header = record_at(archive, member->offset, local_header);
    if (!header)
        return NULL;
    uint64_t tail_length = little_endian(header + 26, 2) + little_endian(header + 28, 2);
    return range_at(archive, member->offset + local_header.size + tail_length, member->packed_size);
}

bool npz_read(const npz_archive *archive, const npz_member *member, array *out)
{
    *out = (array){0};
    bool deflated = member->method == METHOD_DEFLATED;
    if (member->flags & FLAG_ENCRYPTED || (!deflated && member->method != METHOD_STORED))
        return fail("%s is encrypted or compressed in a way that NumPy does not use; write it with "
                    "numpy.savez or numpy.savez_compressed",
                    archive->name);

    bytes content = {find_data(archive, member), (size_t)member->packed_size};
    uint8_t *unpacked = NULL;
    if (content.data && deflated) {
        unpacked = inflate_exactly(content, member->size);
        content = (bytes){unpacked, (size_t)member->size};
    }
    char *name = text_format("'%s' in %s", member->key, archive->name);
    bool intact = content.data && crc32_z(0, content.data, content.size) == member->checksum;
    bool ok = intact ? npy_read(name, content, out) : fail("%s is damaged", name);
    free(name);
    free(unpacked);
    return ok;
}
