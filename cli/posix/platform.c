// The command line's platform on POSIX.
#include "../platform.h"

#include <signal.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void console_start(void)
{
}

double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

long process_id(void)
{
    return (long)getpid();
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_special(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool is_standard_output(const char *path)
{
    struct stat named, own;
    return is_special(path) && stat(path, &named) == 0 && fstat(STDOUT_FILENO, &own) == 0 &&
           !S_ISCHR(own.st_mode) && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
}

FILE *file_create(const char *path)
{
    return fopen(path, "wbx");
}

bool file_replace(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool folder_create(const char *path)
{
    return mkdir(path, 0777) == 0;
}

void file_remove(const char *path)
{
    unlink(path);
}

void folder_remove(const char *path)
{
    rmdir(path);
}

static void (*_Atomic interrupted)(void);

static void on_fatal_signal(int number)
{
    interrupted();
    signal(number, SIG_DFL);
    raise(number);
}

void on_interrupt(void (*clean_up)(void))
{
    static const int fatal_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    interrupted = clean_up;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (signal(fatal_signals[i], on_fatal_signal) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);  // A write past the limit then fails like any other.
}
