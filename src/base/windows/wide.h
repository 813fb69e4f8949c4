// The library's text is UTF-8, and Windows' is UTF-16. Only the wide functions of its API are
// called, so the application's code page does not matter.
#pragma once

#include "base/arena.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// These return NULL on failure, with the reason in GetLastError().
wchar_t *pum_wide_from_utf8(pum_arena *arena, const char *text);
char *pum_wide_to_utf8(pum_arena *arena, const wchar_t *text);

// An absolute path with backslashes, which Windows accepts however long it is.
wchar_t *pum_wide_path(pum_arena *arena, const char *path);

// Windows' words for what GetLastError() gives. Never NULL.
const char *pum_wide_last_error(pum_arena *arena);
