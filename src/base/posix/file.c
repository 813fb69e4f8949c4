// Files and folders on POSIX.
#define _POSIX_C_SOURCE 200809L
#define _DEFAULT_SOURCE  // This and the next are for madvise().
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64
#include "base/file.h"

#include "base/clock.h"
#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Words the failure that errno holds.
static pum_status fail_to(const char *verb, const char *path, pum_error *error)
{
    pum_status status = errno == ENOMEM ? PUM_NO_MEMORY : PUM_IO_ERROR;
    char reason[128] = "unknown error";
    strerror_r(errno, reason, sizeof reason);
    return pum_fail(error, status, "cannot %s %s: %s", verb, path, reason);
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
    if ((uint64_t)facts.st_size > PTRDIFF_MAX)
        return pum_fail(error, PUM_NO_MEMORY, "cannot map %s: it needs a 64-bit program", path);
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

void pum_file_remove(const char *path)
{
    unlink(path);
}

// Folders -----------------------------------------------------------------------------------------

void pum_folder_visit(const char *folder, void (*visit)(void *context, pum_folder_entry entry),
                      void *context)
{
    DIR *handle = opendir(folder);
    if (!handle)
        return;
    for (const struct dirent *item; (item = readdir(handle));) {
        struct stat facts;
        if (fstatat(dirfd(handle), item->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(facts.st_mode))
            visit(context, (pum_folder_entry){item->d_name, facts.st_size, facts.st_mtime});
    }
    closedir(handle);
}
