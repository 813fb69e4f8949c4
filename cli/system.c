// All of the command line's POSIX calls. The list of staged paths is its only global, because the
// handlers for exit and for signals must find it.
#include "system.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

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

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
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
            unlink(entry->path);
        else
            rmdir(entry->path);
    }
}

static void on_fatal_signal(int number)
{
    remove_staged();
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_staged(void)
{
    static const int fatal_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (signal(fatal_signals[i], on_fatal_signal) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);  // A write past the limit then fails like any other.
    atexit(remove_staged);
}

static void remember(const char *path, const char *destination)
{
    staged *older = newest;
    if (!older)
        guard_staged();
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
    if (mkdir(path, 0777) == 0) {
        remember(path, NULL);
        return true;
    }
    const char *reason = errno == EEXIST ? "a file has that name" : strerror(errno);
    return is_folder(path) || fail("cannot create the folder %s: %s", path, reason);
}

bool staging_make_folder(const char *path)
{
    bool ok = true;
    for (size_t length = 0; ok && path[length];) {
        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        char *parent = text_format("%.*s", (int)length, path);
        ok = make_one_folder(parent);
        free(parent);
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
    return write_stream(fopen(path, "wbx"), destination, write, content);
}

bool staging_write(const char *folder, const char *name, write_fn write, const void *content)
{
    // The clock tells apart processes in different containers, which may have the same id.
    char *path = text_format("%s/.pumice-%ld-%.0f-%zu", folder, (long)getpid(), clock_ms() * 1e3,
                             newest ? newest->number + 1 : 0);
    char *destination = text_format("%s/%s", folder, name);
    bool ok = write_new_file(path, destination, write, content);
    free(path);
    free(destination);
    return ok;
}

bool staging_write_path(const char *path, write_fn write, const void *content)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_stream(fopen(path, "wb"), path, write, content);
    const char *slash = strrchr(path, '/');
    char *folder = slash ? text_format("%.*s", (int)(slash - path), path) : text_format(".");
    bool ok = staging_write(folder, slash ? slash + 1 : path, write, content);
    free(folder);
    return ok;
}

bool staging_commit(void)
{
    for (const staged *entry = newest; entry; entry = entry->older)
        if (entry->destination && rename(entry->path, entry->destination) != 0)
            return fail("cannot write %s: %s", entry->destination, strerror(errno));
    forget_staged();
    return true;
}

void staging_discard(void)
{
    remove_staged();
    forget_staged();
}
