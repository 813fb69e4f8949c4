// What `pumice upscale` asks of the operating system besides platform.h: folders, threads, and
// facts about the machine. posix/ and windows/ each have all of it.
#pragma once

#include "common.h"

typedef enum file_kind {
    FILE_MISSING,
    FILE_REGULAR,
    FILE_FOLDER,
    FILE_OTHER,
} file_kind;

typedef struct file_facts {
    file_kind kind;
    uint64_t volume, number;  // Together they tell one file from another, whatever its names.
    uint64_t size;
    double modified;  // In seconds.
} file_facts;

// Follows links. For FILE_MISSING, errno tells why.
file_facts file_examine(const char *path);

// The names in a folder, in no order, for words_free_all().
bool folder_list(const char *path, word_list *out);

// What is written to the stream that this gives ends up in `*data`, which the caller frees, once
// memory_stream_close() has succeeded with the same `data` and `size`.
FILE *memory_stream_open(char **data, size_t *size);
bool memory_stream_close(FILE *stream, char **data, size_t *size);

size_t host_core_count(void);
uint64_t host_memory_bytes(void);

// The columns of the terminal that standard error goes to, or 0 if it is none.
size_t terminal_width(void);

// A thread that leaves signals to the main one. NULL if it cannot be started.
typedef struct thread thread;
thread *thread_start(void (*function)(void *context), void *context);
void thread_join(thread *running);

// A lock, with one condition on all that it guards. Leaving it wakes whoever waits.
typedef struct monitor monitor;
monitor *monitor_create(void);
void monitor_destroy(monitor *lock);
void monitor_enter(monitor *lock);
void monitor_wait(monitor *lock);
void monitor_leave(monitor *lock);
