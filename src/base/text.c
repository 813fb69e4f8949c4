// A string that doubles its room as it grows.
#include "base/text.h"

#include "base/format.h"

#include <stdio.h>
#include <stdlib.h>

static bool reserve(pum_text *text, size_t extra)
{
    size_t needed = text->length + extra + 1;
    if (needed <= text->capacity)
        return true;
    char *larger = needed <= SIZE_MAX / 2 ? realloc(text->data, 2 * needed) : NULL;
    if (!larger)
        return false;
    text->data = larger;
    text->capacity = 2 * needed;
    return true;
}

void pum_text_printf(pum_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    text->failed = text->failed || length < 0 || !reserve(text, (size_t)length);
    if (text->failed)
        return;
    va_start(arguments, format);
    length = pum_format(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

void pum_text_quote(pum_text *text, const char *bytes)
{
    pum_text_printf(text, "\"");
    while (*bytes) {
        pum_character next = pum_character_at(bytes);
        if (!next.valid)
            pum_text_printf(text, "\\ufffd");
        else if (next.control || next.code == '"' || next.code == '\\')
            pum_text_printf(text, "\\u%04x", (unsigned)next.code);
        else
            pum_text_printf(text, "%.*s", next.length, bytes);
        bytes += next.length;
    }
    pum_text_printf(text, "\"");
}

void pum_text_release(pum_text *text)
{
    free(text->data);
    *text = (pum_text){0};
}
