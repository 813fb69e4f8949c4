// Formatting that depends on neither the application's locale nor the bytes of a name.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// vsnprintf() with a point in every number. For a text that does not fit, the result may be above
// the length that it would have.
int pum_format(char *out, size_t size, const char *format, va_list arguments);

typedef struct pum_character {
    int length;  // In bytes; 1 for one that is not UTF-8.
    bool valid;
    bool control;  // It steers a terminal, ends a line, or changes the direction of writing.
    uint32_t code;
} pum_character;

// The first character of `text`.
pum_character pum_character_at(const char *text);
