// What every part of the command line needs: memory, and text that is safe to show.
//
// A function that can fail returns false or NULL once it has told the user why, through fail().
// Running out of memory ends the program. Names and paths may hold any bytes, so all that is
// printed with one in it goes through here, and control characters and invalid UTF-8 are escaped.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#if defined(__MINGW32__) && !defined(__clang__)  // There, `printf` means Microsoft's old dialect.
#define PRINTF(format_index, first) __attribute__((format(gnu_printf, format_index, first)))
#else
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#endif

// Zeroed memory, and a resized block. Neither returns NULL.
void *allocate(size_t count, size_t size);
void *reallocate(void *block, size_t count, size_t size);

// These return a string for the caller to free.
char *text_format(const char *format, ...) PRINTF(1, 2);
char *text_format_list(const char *format, va_list arguments) PRINTF(1, 0);
char *text_escape(const char *text);

// Extends `*text`, which may be NULL at first.
void text_append(char **text, const char *format, ...) PRINTF(2, 3);

// A zeroed list is empty.
typedef struct word_list {
    const char **words;
    size_t count;
} word_list;

void words_add(word_list *list, const char *word);
// For a list that owns its words.
void words_free_all(word_list *list);

// The length of the UTF-8 character that `text` starts with, or 0 if its first byte is invalid.
size_t utf8_length(const char *text);
// The same, with the character's code.
size_t utf8_decode(const char *text, uint32_t *code);

// Whether a character steers a terminal, ends a line, or changes the direction of writing.
bool is_control(uint32_t code);

// A short text that travels by value, so that `bytes_label(n).text` can be an argument.
typedef struct label {
    char text[192];
} label;

label bytes_label(uint64_t bytes);

// The "s" that follows a noun for `count` of it.
const char *plural(size_t count);

// A line of results on standard output.
void say(const char *format, ...) PRINTF(1, 2);

// Shows `text` on the terminal that is standard error, until the next message or status.
void show_status(const char *text);

// A message on standard error. Only `format` can start further lines, which are indented.
void report(const char *kind, const char *format, ...) PRINTF(2, 3);

#define note(...) report("note", __VA_ARGS__)
#define warn(...) report("warning", __VA_ARGS__)
#define fail(...) (report("error", __VA_ARGS__), false)
