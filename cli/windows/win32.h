// Windows' API, and the way from it to the C library's errno and streams.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// Sets errno from GetLastError(), and returns false.
bool set_errno(void);

// Takes over `file`, which may be invalid. On failure it sets errno, and gives NULL.
FILE *stream_of(HANDLE file, const char *mode);
