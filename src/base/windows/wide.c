// Conversions between UTF-8 and UTF-16. Invalid text is an error, since a repaired path would name
// another file.
#include "base/windows/wide.h"

#include <wchar.h>

// A folder must leave room for a short file name within MAX_PATH.
enum { LONGEST_PLAIN_PATH = MAX_PATH - 13 };

static void *allocate(pum_arena *arena, size_t count, size_t size)
{
    void *block = pum_arena_alloc(arena, count, size);
    if (!block)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return block;
}

wchar_t *pum_wide_from_utf8(pum_arena *arena, const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count ? allocate(arena, (size_t)count, sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *pum_wide_to_utf8(pum_arena *arena, const wchar_t *text)
{
    int count = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, text, -1, NULL, 0, NULL, NULL);
    char *bytes = count ? allocate(arena, (size_t)count, 1) : NULL;
    if (bytes)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, count, NULL, NULL);
    return bytes;
}

// The prefix \\?\ lifts the limit on length. A share, \\server\name, becomes \\?\UNC\server\name.
static wchar_t *lift_limit(pum_arena *arena, wchar_t *path)
{
    bool share = path[0] == L'\\';
    if (share && (path[2] == L'?' || path[2] == L'.') && path[3] == L'\\')
        return path;
    const wchar_t *prefix = share ? L"\\\\?\\UNC" : L"\\\\?\\";
    wchar_t *lifted = allocate(arena, wcslen(prefix) + wcslen(path) + 1, sizeof *lifted);
    return lifted ? wcscat(wcscpy(lifted, prefix), path + share) : NULL;
}

wchar_t *pum_wide_path(pum_arena *arena, const char *path)
{
    const wchar_t *given = pum_wide_from_utf8(arena, path);
    if (!given)
        return NULL;
    // The room that it needs may grow, if another thread changes the current folder.
    for (DWORD room = MAX_PATH;;) {
        wchar_t *full = allocate(arena, room, sizeof *full);
        DWORD length = full ? GetFullPathNameW(given, room, full, NULL) : 0;
        if (length == 0)
            return NULL;
        if (length < room)
            return length > LONGEST_PLAIN_PATH ? lift_limit(arena, full) : full;
        room = length;
    }
}

const char *pum_wide_last_error(pum_arena *arena)
{
    DWORD code = GetLastError();
    wchar_t words[256];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                      FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                  NULL, code, 0, words, ARRAYSIZE(words), NULL);
    while (length > 0 && wcschr(L". \r\n", words[length - 1]))
        words[--length] = L'\0';
    const char *text = length ? pum_wide_to_utf8(arena, words)
                              : pum_arena_printf(arena, "Windows error %lu", code);
    return text ? text : "unknown error";
}
