// A string that doubles its room as it grows.
#include "base/text.h"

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
    vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

// The length of the character that `bytes` starts with, or 0 if that is not UTF-8.
static int character_length(const uint8_t *bytes)
{
    static const uint32_t least_code[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least_code[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void pum_text_quote(pum_text *text, const char *bytes)
{
    pum_text_printf(text, "\"");
    while (*bytes) {
        uint8_t first = (uint8_t)*bytes;
        int length = character_length((const uint8_t *)bytes);
        if (length == 0)
            pum_text_printf(text, "\\ufffd");
        else if (first < ' ' || first == '"' || first == '\\')
            pum_text_printf(text, "\\u%04x", first);
        else
            pum_text_printf(text, "%.*s", length, bytes);
        bytes += length ? length : 1;
    }
    pum_text_printf(text, "\"");
}

void pum_text_release(pum_text *text)
{
    free(text->data);
    *text = (pum_text){0};
}
