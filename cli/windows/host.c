// Folders, threads and facts about the machine, on Windows.
#include "../host.h"

#include <errno.h>
#include <process.h>
#include <stdlib.h>
#include <string.h>

#include "win32.h"

static uint64_t join_halves(DWORD high, DWORD low)
{
    return (uint64_t)high << 32 | low;
}

file_facts file_examine(const char *path)
{
    HANDLE file = CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        set_errno();
        return (file_facts){FILE_MISSING};
    }
    BY_HANDLE_FILE_INFORMATION about;
    bool on_disk = GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &about);
    CloseHandle(file);
    if (!on_disk)
        return (file_facts){FILE_OTHER};
    FILETIME written = about.ftLastWriteTime;
    return (file_facts){
        .kind = about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FILE_FOLDER : FILE_REGULAR,
        .volume = about.dwVolumeSerialNumber,
        .number = join_halves(about.nFileIndexHigh, about.nFileIndexLow),
        .size = join_halves(about.nFileSizeHigh, about.nFileSizeLow),
        .modified = (double)join_halves(written.dwHighDateTime, written.dwLowDateTime) * 1e-7,
    };
}

// With wide names, since the narrow search has no room for a long name in UTF-8.
bool folder_list(const char *path, word_list *out)
{
    *out = (word_list){0};
    char *pattern = text_format("%s/*", path);
    wchar_t *wide = allocate(strlen(pattern) + 1, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, pattern, -1, wide, (int)strlen(pattern) + 1);
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide, &found);
    bool ok =
        search != INVALID_HANDLE_VALUE || GetLastError() == ERROR_FILE_NOT_FOUND || set_errno();
    for (bool more = search != INVALID_HANDLE_VALUE; more; more = FindNextFileW(search, &found)) {
        char name[3 * MAX_PATH] = "";
        WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, name, sizeof name, NULL, NULL);
        words_add(out, text_format("%s", name));
    }
    if (search != INVALID_HANDLE_VALUE)
        FindClose(search);
    free(wide);
    free(pattern);
    return ok || fail("cannot read the folder %s: %s", path, strerror(errno));
}

// Windows has no such streams, but keeps a temporary file in memory for as long as there is room.
FILE *memory_stream_open(char **data, size_t *size)
{
    *data = NULL;
    *size = 0;
    char folder[MAX_PATH], path[MAX_PATH];
    if (!GetTempPathA(sizeof folder, folder) || !GetTempFileNameA(folder, "pum", 0, path))
        return NULL;
    return stream_of(CreateFileA(path, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS,
                                 FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL),
                     "w+b");
}

bool memory_stream_close(FILE *stream, char **data, size_t *size)
{
    int64_t length = fflush(stream) == 0 ? _ftelli64(stream) : -1;
    if (length >= 0) {
        rewind(stream);
        *data = allocate((size_t)length, 1);
        *size = fread(*data, 1, (size_t)length, stream);
    }
    return fclose(stream) == 0 && (int64_t)*size == length;
}

size_t host_core_count(void)
{
    DWORD count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count > 0 ? count : 1;
}

uint64_t host_memory_bytes(void)
{
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : 0;
}

size_t terminal_width(void)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &screen))
        return 0;
    return (size_t)screen.srWindow.Right - (size_t)screen.srWindow.Left + 1;
}

// Threads -----------------------------------------------------------------------------------------

struct thread {
    HANDLE handle;
    void (*function)(void *context);
    void *context;
};

static unsigned __stdcall run_thread(void *own)
{
    const thread *running = own;
    running->function(running->context);
    return 0;
}

thread *thread_start(void (*function)(void *context), void *context)
{
    thread *running = allocate(1, sizeof *running);
    *running = (thread){.function = function, .context = context};
    running->handle = (HANDLE)_beginthreadex(NULL, 0, run_thread, running, 0, NULL);
    if (running->handle)
        return running;
    free(running);
    return NULL;
}

void thread_join(thread *running)
{
    WaitForSingleObject(running->handle, INFINITE);
    CloseHandle(running->handle);
    free(running);
}

// Zeros are the initial state of both.
struct monitor {
    SRWLOCK mutex;
    CONDITION_VARIABLE changed;
};

monitor *monitor_create(void)
{
    return allocate(1, sizeof(monitor));
}

void monitor_destroy(monitor *lock)
{
    free(lock);
}

void monitor_enter(monitor *lock)
{
    AcquireSRWLockExclusive(&lock->mutex);
}

void monitor_wait(monitor *lock)
{
    SleepConditionVariableSRW(&lock->changed, &lock->mutex, INFINITE, 0);
}

void monitor_leave(monitor *lock)
{
    WakeAllConditionVariable(&lock->changed);
    ReleaseSRWLockExclusive(&lock->mutex);
}
