// Folders, threads and facts about the machine, on POSIX.
#include "../host.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

file_facts file_examine(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (file_facts){FILE_MISSING};
    return (file_facts){
        .kind = S_ISREG(status.st_mode)   ? FILE_REGULAR
                : S_ISDIR(status.st_mode) ? FILE_FOLDER
                                          : FILE_OTHER,
        .volume = status.st_dev,
        .number = status.st_ino,
        .size = (uint64_t)status.st_size,
        .modified = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9,
    };
}

bool folder_list(const char *path, word_list *out)
{
    *out = (word_list){0};
    DIR *folder = opendir(path);
    if (!folder)
        return fail("cannot read the folder %s: %s", path, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));)
        words_add(out, text_format("%s", entry->d_name));
    closedir(folder);
    return true;
}

FILE *memory_stream_open(char **data, size_t *size)
{
    return open_memstream(data, size);
}

bool memory_stream_close(FILE *stream, char **data, size_t *size)
{
    (void)data, (void)size;
    return fclose(stream) == 0;
}

size_t host_core_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}

uint64_t host_memory_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

size_t terminal_width(void)
{
    const char *kind = getenv("TERM");
    struct winsize size;
    if (!isatty(STDERR_FILENO) || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

struct thread {
    pthread_t id;
    void (*function)(void *context);
    void *context;
};

static void *run_thread(void *own)
{
    const thread *running = own;
    running->function(running->context);
    return NULL;
}

thread *thread_start(void (*function)(void *context), void *context)
{
    thread *running = allocate(1, sizeof *running);
    *running = (thread){.function = function, .context = context};
    sigset_t outer, before;
    sigemptyset(&outer);
    sigaddset(&outer, SIGHUP);
    sigaddset(&outer, SIGINT);
    sigaddset(&outer, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &outer, &before);
    bool started = pthread_create(&running->id, NULL, run_thread, running) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        free(running);
    return started ? running : NULL;
}

void thread_join(thread *running)
{
    pthread_join(running->id, NULL);
    free(running);
}

struct monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
};

monitor *monitor_create(void)
{
    monitor *lock = allocate(1, sizeof *lock);
    pthread_mutex_init(&lock->mutex, NULL);
    pthread_cond_init(&lock->changed, NULL);
    return lock;
}

void monitor_destroy(monitor *lock)
{
    pthread_cond_destroy(&lock->changed);
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

void monitor_enter(monitor *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

void monitor_wait(monitor *lock)
{
    pthread_cond_wait(&lock->changed, &lock->mutex);
}

void monitor_leave(monitor *lock)
{
    pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
}
