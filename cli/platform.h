// What the command line needs beyond ISO C. posix/ and windows/ each have all of it.
//
// Arguments, the environment and paths are UTF-8 on both, also for fopen() and getenv(). A function
// that fails sets errno, and says nothing.
#pragma once

#include "common.h"

#ifdef _WIN32
#define PATH_SEPARATORS "/\\"
#else
#define PATH_SEPARATORS "/"
#endif

// Makes the standard streams carry UTF-8 as it is written. Comes first in main().
void console_start(void);

double clock_ms(void);
long process_id(void);

bool file_exists(const char *path);
bool is_folder(const char *path);
// Whether `path` exists, and is itself anything but a regular file: a link, a pipe, a device.
bool is_special(const char *path);
// Whether `path` leads to the pipe or the file that standard output goes to, as /dev/stdout may.
bool is_standard_output(const char *path);

// Opens a new file for writing. Fails if the name is taken.
FILE *file_create(const char *path);
// Renames, over what has the new name.
bool file_replace(const char *from, const char *to);
bool folder_create(const char *path);

// These two are safe in a signal handler. The folder must be empty.
void file_remove(const char *path);
void folder_remove(const char *path);

// Has `clean_up` called before an interrupt or a closed terminal ends the program.
void on_interrupt(void (*clean_up)(void));
