// A string that grows. A zeroed one is empty. Running out of memory is sticky, so that a writer
// checks once, at the end.
#pragma once

#include "base/error.h"

typedef struct pum_text {
    char *data;  // NUL-terminated once anything has been added.
    size_t length, capacity;
    bool failed;
} pum_text;

void pum_text_printf(pum_text *text, const char *format, ...) PUM_PRINTF(2, 3);
// Adds any bytes as a JSON string, with its quotes. Those that are not UTF-8 become U+FFFD.
void pum_text_quote(pum_text *text, const char *bytes);
void pum_text_release(pum_text *text);
