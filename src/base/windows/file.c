// Files and folders on Windows.
#include "base/file.h"

#include "base/clock.h"
#include "base/folder.h"
#include "base/windows/wide.h"

#include <wchar.h>

// Words the failure that GetLastError() holds.
static pum_status fail_to(const char *verb, const char *path, pum_error *error)
{
    pum_arena scratch = {0};
    pum_error_set(error, PUM_IO_ERROR, "cannot %s %s: %s", verb, path,
                  pum_wide_last_error(&scratch));
    pum_arena_release(&scratch);
    return PUM_IO_ERROR;
}

// Reading -----------------------------------------------------------------------------------------

static pum_status map_open_file(HANDLE file, const char *path, pum_error *error, pum_bytes *out)
{
    if (GetFileType(file) != FILE_TYPE_DISK)
        return pum_fail(error, PUM_IO_ERROR, "cannot read %s: it is not a regular file", path);
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle(file, &facts))
        return fail_to("read", path, error);
    if (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return pum_fail(error, PUM_IO_ERROR, "cannot read %s: it is a folder, not a file", path);
    uint64_t size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    if (size == 0)
        return PUM_OK;

    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, facts.nFileSizeHigh,
                                        facts.nFileSizeLow, NULL);
    if (!mapping)
        return fail_to("map", path, error);
    const void *data = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
    pum_status status = data ? PUM_OK : fail_to("map", path, error);
    CloseHandle(mapping);
    *out = (pum_bytes){data, data ? (size_t)size : 0};
    return status;
}

// Others may go on using the file, as on POSIX. The last flag lets a folder be opened, and so be
// named as one.
static HANDLE open_to_read(const wchar_t *path)
{
    return CreateFileW(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                       NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

pum_status pum_file_map(const char *path, pum_error *error, pum_bytes *out)
{
    *out = (pum_bytes){0};
    pum_arena scratch = {0};
    const wchar_t *wide = pum_wide_path(&scratch, path);
    HANDLE file = wide ? open_to_read(wide) : INVALID_HANDLE_VALUE;
    pum_status status;
    if (file == INVALID_HANDLE_VALUE) {
        status = fail_to("open", path, error);
    } else {
        status = map_open_file(file, path, error, out);
        CloseHandle(file);
    }
    pum_arena_release(&scratch);
    return status;
}

// Unlocking pages that are not locked takes them out of the working set.
void pum_file_evict(pum_bytes bytes)
{
    if (bytes.data)
        VirtualUnlock((void *)bytes.data, bytes.size);
}

void pum_file_unmap(pum_bytes *bytes)
{
    if (bytes->data)
        UnmapViewOfFile(bytes->data);
    *bytes = (pum_bytes){0};
}

bool pum_file_exists(const char *path)
{
    pum_arena scratch = {0};
    const wchar_t *wide = pum_wide_path(&scratch, path);
    bool exists = wide && GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
    pum_arena_release(&scratch);
    return exists;
}

// Writing -----------------------------------------------------------------------------------------

// A folder that cannot be made, as a drive cannot, shows when the file is opened.
static void make_folders_above(wchar_t *path)
{
    for (wchar_t *slash = wcschr(path, L'\\'); slash; slash = wcschr(slash + 1, L'\\')) {
        *slash = L'\0';
        CreateDirectoryW(path, NULL);
        *slash = L'\\';
    }
}

static bool write_all(HANDLE file, pum_bytes bytes)
{
    const size_t most = (size_t)1 << 30;  // A call counts in 32 bits.
    DWORD written;
    for (size_t done = 0; done < bytes.size; done += written) {
        size_t left = bytes.size - done;
        if (!WriteFile(file, bytes.data + done, (DWORD)(left < most ? left : most), &written, NULL))
            return false;
    }
    return true;
}

static bool write_new_file(wchar_t *path, const pum_bytes *parts, size_t count)
{
    make_folders_above(path);
    HANDLE file =
        CreateFileW(path, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool written = true;
    for (size_t i = 0; i < count && written; i++)
        written = write_all(file, parts[i]);
    return CloseHandle(file) && written;
}

// Windows refuses to replace a file that is mapped. That is a failure, and the old file stays.
pum_status pum_file_replace(const char *path, const pum_bytes *parts, size_t count,
                            pum_error *error)
{
    // The time tells apart processes that share an id, on two machines or one after the other.
    pum_arena scratch = {0};
    const char *name = pum_arena_printf(&scratch, "%s.%lu-%lu-%.0f", path, GetCurrentProcessId(),
                                        GetCurrentThreadId(), pum_clock_ms() * 1e6);
    if (!name)
        return pum_out_of_memory(error);

    pum_status status = PUM_OK;
    const wchar_t *target = pum_wide_path(&scratch, path);
    wchar_t *draft = target ? pum_wide_path(&scratch, name) : NULL;
    if (!draft || !write_new_file(draft, parts, count) ||
        !MoveFileExW(draft, target, MOVEFILE_REPLACE_EXISTING)) {
        status = fail_to("write", path, error);
        pum_file_remove(name);
    }
    pum_arena_release(&scratch);
    return status;
}

void pum_file_remove(const char *path)
{
    pum_arena scratch = {0};
    const wchar_t *wide = pum_wide_path(&scratch, path);
    if (wide)
        DeleteFileW(wide);
    pum_arena_release(&scratch);
}

// Folders -----------------------------------------------------------------------------------------

static int64_t join_halves(DWORD high, DWORD low)
{
    return (int64_t)((uint64_t)high << 32 | low);
}

void pum_folder_visit(const char *folder, void (*visit)(void *context, pum_folder_entry entry),
                      void *context)
{
    const DWORD irregular = FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT;
    pum_arena scratch = {0};
    const char *pattern = pum_arena_printf(&scratch, "%s/*", folder);
    const wchar_t *wide = pattern ? pum_wide_path(&scratch, pattern) : NULL;
    WIN32_FIND_DATAW found;
    HANDLE search = wide ? FindFirstFileW(wide, &found) : INVALID_HANDLE_VALUE;
    if (search != INVALID_HANDLE_VALUE) {
        do {
            const FILETIME *time = &found.ftLastWriteTime;
            pum_folder_entry entry = {
                .name = pum_wide_to_utf8(&scratch, found.cFileName),
                .size = join_halves(found.nFileSizeHigh, found.nFileSizeLow),
                .written = join_halves(time->dwHighDateTime, time->dwLowDateTime),
            };
            if (entry.name && !(found.dwFileAttributes & irregular))
                visit(context, entry);
        } while (FindNextFileW(search, &found));
        FindClose(search);
    }
    pum_arena_release(&scratch);
}
