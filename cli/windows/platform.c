// The command line's platform on Windows. pumice.manifest makes UTF-8 the program's code page, so
// the narrow functions of Windows and of the C library serve.
#include "../platform.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>

#include "win32.h"

// The console belongs to the shell, and keeps its settings after the program has ended.
static UINT shell_code_page;
static DWORD shell_mode;
static bool has_console;

static void restore_console(void)
{
    fflush(stdout);
    if (shell_code_page)
        SetConsoleOutputCP(shell_code_page);
    if (has_console)
        SetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), shell_mode);
}

static void (*_Atomic interrupted)(void);

// Runs on a thread of its own. FALSE lets Windows end the program.
static BOOL WINAPI on_console_event(DWORD event)
{
    (void)event;
    if (interrupted)
        interrupted();
    restore_console();
    return FALSE;
}

void on_interrupt(void (*clean_up)(void))
{
    interrupted = clean_up;
}

void console_start(void)
{
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    shell_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
    has_console = GetConsoleMode(errors, &shell_mode);
    if (has_console)
        SetConsoleMode(errors, shell_mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    SetConsoleCtrlHandler(on_console_event, TRUE);
    atexit(restore_console);
}

double clock_ms(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart * 1e3 / (double)per_second.QuadPart;
}

long process_id(void)
{
    return (long)GetCurrentProcessId();
}

// Files -------------------------------------------------------------------------------------------

bool set_errno(void)
{
    static const struct {
        DWORD code;
        int number;
    } meanings[] = {
        {ERROR_FILE_NOT_FOUND, ENOENT}, {ERROR_PATH_NOT_FOUND, ENOENT},
        {ERROR_ACCESS_DENIED, EACCES},  {ERROR_SHARING_VIOLATION, EACCES},
        {ERROR_FILE_EXISTS, EEXIST},    {ERROR_ALREADY_EXISTS, EEXIST},
        {ERROR_DISK_FULL, ENOSPC},      {ERROR_WRITE_PROTECT, EROFS},
        {ERROR_INVALID_NAME, EINVAL},   {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
    };
    DWORD code = GetLastError();
    errno = EIO;
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (meanings[i].code == code)
            errno = meanings[i].number;
    return false;
}

static bool has_attribute(const char *path, DWORD any_of)
{
    DWORD attributes = GetFileAttributesA(path);
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & any_of;
}

bool file_exists(const char *path)
{
    return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES;
}

bool is_folder(const char *path)
{
    return has_attribute(path, FILE_ATTRIBUTE_DIRECTORY);
}

// The full path of a pipe, or of a device such as NUL, begins with `\\.\`.
bool is_special(const char *path)
{
    char full[MAX_PATH] = "";
    GetFullPathNameA(path, sizeof full, full, NULL);
    return strncmp(full, "\\\\.\\", 4) == 0 ||
           has_attribute(path, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
}

// Windows has no such path.
bool is_standard_output(const char *path)
{
    (void)path;
    return false;
}

FILE *stream_of(HANDLE file, const char *mode)
{
    if (file == INVALID_HANDLE_VALUE) {
        set_errno();
        return NULL;
    }
    int descriptor = _open_osfhandle((intptr_t)file, 0);
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, mode);
    if (descriptor < 0)
        CloseHandle(file);
    else if (!stream)
        _close(descriptor);
    return stream;
}

// It can be deleted while it is open, as an interrupt needs.
FILE *file_create(const char *path)
{
    return stream_of(CreateFileA(path, GENERIC_WRITE, FILE_SHARE_DELETE, NULL, CREATE_NEW,
                                 FILE_ATTRIBUTE_NORMAL, NULL),
                     "wb");
}

bool file_replace(const char *from, const char *to)
{
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) || set_errno();
}

bool folder_create(const char *path)
{
    return CreateDirectoryA(path, NULL) || set_errno();
}

void file_remove(const char *path)
{
    DeleteFileA(path);
}

void folder_remove(const char *path)
{
    RemoveDirectoryA(path);
}
