// The list of staged paths is a global, because the handlers for exit and for signals must find it.
#include "system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool bytes_start_with(bytes content, const char *prefix)
{
    return content.size >= strlen(prefix) && memcmp(content.data, prefix, strlen(prefix)) == 0;
}

uint64_t little_endian(const uint8_t *data, size_t size)
{
    uint64_t number = 0;
    while (size--)
        number = number << 8 | data[size];
    return number;
}

uint8_t *file_read(const char *path, size_t *size)
{
    FILE *stream = fopen(path, "rb");
    if (!stream) {
        report("error", "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }
    uint8_t *content = NULL;
    *size = 0;
    for (size_t capacity = 1 << 16; !feof(stream) && !ferror(stream); capacity *= 2) {
        content = reallocate(content, capacity, 1);
        *size += fread(content + *size, 1, capacity - *size, stream);
    }
    if (ferror(stream)) {
        report("error", "cannot read %s: %s", path, strerror(errno));
        free(content);
        content = NULL;
    }
    fclose(stream);
    return content ? reallocate(content, *size, 1) : NULL;
}

typedef struct staged {
    struct staged *older;
    size_t number;
    char *path;
    char *destination;  // NULL for a folder.
} staged;

static staged *_Atomic newest;

// Newest first, so that a folder is empty by its turn. Safe in a signal handler.
static void remove_staged(void)
{
    for (const staged *entry = newest; entry; entry = entry->older) {
        if (entry->destination)
            file_remove(entry->path);
        else
            folder_remove(entry->path);
    }
}

static void remember(const char *path, const char *destination)
{
    static bool guarded;
    staged *older = newest;
    if (!guarded) {
        guarded = true;
        on_interrupt(remove_staged);
        atexit(remove_staged);
    }
    staged *entry = allocate(1, sizeof *entry);
    *entry = (staged){
        .older = older,
        .number = older ? older->number + 1 : 0,
        .path = text_format("%s", path),
        .destination = destination ? text_format("%s", destination) : NULL,
    };
    newest = entry;
}

static void forget_staged(void)
{
    while (newest) {
        staged *entry = newest;
        newest = entry->older;
        free(entry->path);
        free(entry->destination);
        free(entry);
    }
}

static bool make_one_folder(const char *path)
{
    if (folder_create(path)) {
        remember(path, NULL);
        return true;
    }
    const char *reason = errno == EEXIST ? "a file has that name" : strerror(errno);
    return is_folder(path) || fail("cannot create the folder %s: %s", path, reason);
}

// The length of the path of the folder that holds the first `length` bytes of `path`, with the
// separator that ends it.
static size_t parent_length(const char *path, size_t length)
{
    while (length > 0 && strchr(PATH_SEPARATORS, path[length - 1]))
        length--;
    while (length > 0 && !strchr(PATH_SEPARATORS, path[length - 1]))
        length--;
    return length;
}

// Goes up only as far as it must: on Windows, the top of a path may be no folder at all.
bool staging_make_folder(const char *path)
{
    size_t known = strlen(path);
    for (bool found = false; known > 0 && !found;) {
        char *above = text_format("%.*s", (int)known, path);
        found = is_folder(above);
        known = found ? known : parent_length(path, known);
        free(above);
    }
    bool ok = true;
    while (ok && path[known]) {
        known += strspn(path + known, PATH_SEPARATORS);
        known += strcspn(path + known, PATH_SEPARATORS);
        char *below = text_format("%.*s", (int)known, path);
        ok = make_one_folder(below);
        free(below);
    }
    return ok;
}

static bool write_stream(FILE *stream, const char *name, write_fn write, const void *content)
{
    bool ok = stream && write(stream, content);
    if (stream && fclose(stream) != 0)
        ok = false;
    return ok || fail("cannot write %s: %s", name, strerror(errno));
}

static bool write_new_file(const char *path, const char *destination, write_fn write,
                           const void *content)
{
    // Found now, or the commit would fail with some files already in place.
    if (is_folder(destination))
        return fail("cannot write %s: a folder has that name", destination);

    remember(path, destination);  // First, so that no signal finds the file unlisted.
    return write_stream(file_create(path), destination, write, content);
}

bool staging_write(const char *folder, const char *name, write_fn write, const void *content)
{
    // The clock tells apart processes in different containers, which may have the same id.
    char *path = text_format("%s/.pumice-%ld-%.0f-%zu", folder, process_id(), clock_ms() * 1e3,
                             newest ? newest->number + 1 : 0);
    char *destination = text_format("%s/%s", folder, name);
    bool ok = write_new_file(path, destination, write, content);
    free(path);
    free(destination);
    return ok;
}

bool staging_write_path(const char *path, write_fn write, const void *content)
{
    if (is_special(path))
        return write_stream(fopen(path, "wb"), path, write, content);
    size_t length = parent_length(path, strlen(path));
    char *folder = length ? text_format("%.*s", (int)length - 1, path) : text_format(".");
    bool ok = staging_write(folder, path + length, write, content);
    free(folder);
    return ok;
}

bool staging_commit(void)
{
    for (const staged *entry = newest; entry; entry = entry->older)
        if (entry->destination && !file_replace(entry->path, entry->destination))
            return fail("cannot write %s: %s", entry->destination, strerror(errno));
    forget_staged();
    return true;
}

void staging_discard(void)
{
    remove_staged();
    forget_staged();
}
