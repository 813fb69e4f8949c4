// Files and folders on POSIX.
#define _POSIX_C_SOURCE 200809L
#define _DEFAULT_SOURCE  // For madvise().
#include "base/file.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Words the failure that errno holds.
static pum_status fail_to(const char *verb, const char *path, pum_error *error)
{
    char reason[128] = "unknown error";
    strerror_r(errno, reason, sizeof reason);
    return pum_fail(error, PUM_IO_ERROR, "cannot %s %s: %s", verb, path, reason);
}

// Reading -----------------------------------------------------------------------------------------

static pum_status map_open_file(int file, const char *path, pum_error *error, pum_bytes *out)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return fail_to("read", path, error);
    if (!S_ISREG(facts.st_mode))
        return pum_fail(error, PUM_IO_ERROR, "cannot read %s: it is %s", path,
                        S_ISDIR(facts.st_mode) ? "a folder, not a file" : "not a regular file");
    if (facts.st_size == 0)
        return PUM_OK;
    void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return fail_to("map", path, error);
    *out = (pum_bytes){data, (size_t)facts.st_size};
    return PUM_OK;
}

pum_status pum_file_map(const char *path, pum_error *error, pum_bytes *out)
{
    *out = (pum_bytes){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // Opening a pipe would block.
    if (file < 0)
        return fail_to("open", path, error);
    pum_status status = map_open_file(file, path, error, out);
    close(file);
    return status;
}

void pum_file_evict(pum_bytes bytes)
{
    if (bytes.data)
        (void)madvise((void *)bytes.data, bytes.size, MADV_DONTNEED);
}

void pum_file_unmap(pum_bytes *bytes)
{
    if (bytes->data)
        munmap((void *)bytes->data, bytes->size);
    *bytes = (pum_bytes){0};
}

bool pum_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

// Writing -----------------------------------------------------------------------------------------

// A folder that cannot be made shows when the file is opened.
static void make_folders_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static bool write_all(int file, pum_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(file, bytes.data + done, bytes.size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool write_new_file(const char *path, const pum_bytes *parts, size_t count)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    bool written = true;
    for (size_t i = 0; i < count && written; i++)
        written = write_all(file, parts[i]);
    return close(file) == 0 && written;
}

pum_status pum_file_replace(const char *path, const pum_bytes *parts, size_t count,
                            pum_error *error)
{
    // An address on the stack tells threads apart, and the time processes that share an id.
    pum_arena scratch = {0};
    char *draft = pum_arena_printf(&scratch, "%s.%ld-%p-%.0f", path, (long)getpid(),
                                   (void *)&scratch, pum_clock_ms() * 1e6);
    if (!draft)
        return pum_out_of_memory(error);

    pum_status status = PUM_OK;
    make_folders_above(draft);
    if (!write_new_file(draft, parts, count) || rename(draft, path) != 0) {
        status = fail_to("write", path, error);
        unlink(draft);
    }
    pum_arena_release(&scratch);
    return status;
}

// Folders -----------------------------------------------------------------------------------------

typedef struct entry {
    const char *name;
    int64_t size;
    time_t written;
} entry;

static int newest_first(const void *a, const void *b)
{
    time_t first = ((const entry *)a)->written, second = ((const entry *)b)->written;
    return (first < second) - (first > second);
}

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

// Returns their number. If memory runs out, the rest are left off.
static size_t list_files(DIR *folder, const char *suffix, pum_arena *arena, entry **out)
{
    size_t count = 0;
    for (const struct dirent *item; (item = readdir(folder));) {
        struct stat facts;
        if (!ends_with(item->d_name, suffix) ||
            fstatat(dirfd(folder), item->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(facts.st_mode))
            continue;
        const char *name = pum_arena_string(arena, item->d_name, strlen(item->d_name));
        entry *entries = pum_arena_grow(arena, *out, count, sizeof *entries);
        if (!name || !entries)
            break;
        entries[count++] = (entry){name, facts.st_size, facts.st_mtime};
        *out = entries;
    }
    return count;
}

void pum_folder_trim(const char *folder, const char *suffix, int64_t max_bytes)
{
    DIR *handle = opendir(folder);
    if (!handle)
        return;
    pum_arena scratch = {0};
    entry *entries = NULL;
    size_t count = list_files(handle, suffix, &scratch, &entries);
    if (count)
        qsort(entries, count, sizeof *entries, newest_first);

    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += entries[i].size;
        if (total > max_bytes)
            unlinkat(dirfd(handle), entries[i].name, 0);
    }
    pum_arena_release(&scratch);
    closedir(handle);
}

const char *pum_user_cache_folder(pum_arena *arena)
{
#ifdef __APPLE__
    const char *within_home = "Library/Caches";
#else
    const char *within_home = ".cache";
#endif
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        return pum_arena_printf(arena, "%s/pumice", cache);
    if (home && home[0] == '/')
        return pum_arena_printf(arena, "%s/%s/pumice", home, within_home);
    return NULL;
}
