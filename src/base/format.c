// An application may have chosen a locale with decimal commas, and C has no portable way to print
// in another. So the numbers are repaired afterwards. The length of the text that a part of the
// format gives tells where each lies, which keeps the commas of names and lists apart from theirs.
#include "base/format.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

static size_t length_of_part(const char *format, const char *end, va_list arguments)
{
    char part[512];
    if ((size_t)(end - format) >= sizeof part)
        return SIZE_MAX;
    memcpy(part, format, (size_t)(end - format));
    part[end - format] = '\0';
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, part, copy);
    va_end(copy);
    return (size_t)length;
}

// Returns the number of bytes that went, since a locale's point may have several.
static size_t repair_point(char *number, size_t length)
{
    char half[16];
    (void)snprintf(half, sizeof half, "%.1f", 0.5);
    size_t width = strlen(half) - 2;
    half[1 + width] = '\0';
    char *point = strstr(number, half + 1);
    if (!point || (size_t)(point - number) >= length)
        return 0;
    *point = '.';
    memmove(point + 1, point + width, strlen(point + width) + 1);
    return width - 1;
}

int pum_format(char *out, size_t size, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(out, size, format, copy);
    va_end(copy);

    size_t removed = 0;
    for (const char *at = format; size && length > 0 && (at = strchr(at, '%'));) {
        const char *kind = at + 1 + strspn(at + 1, "-+ #0123456789.*lL");
        if (*kind == 'e' || *kind == 'f' || *kind == 'g') {
            size_t start = length_of_part(format, at, arguments) - removed;
            size_t end = length_of_part(format, kind + 1, arguments) - removed;
            if (start < strlen(out))
                removed += repair_point(out + start, end - start);
        }
        at = kind + (*kind != '\0');
    }
    return (size_t)length < size ? length - (int)removed : length;
}

static bool is_control(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } controls[] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     {0x61c, 0x61c},
        {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(controls); i++)
        if (code >= controls[i].first && code <= controls[i].last)
            return true;
    return false;
}

pum_character pum_character_at(const char *text)
{
    static const uint32_t least_code[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    static const pum_character invalid = {.length = 1};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return (pum_character){1, true, is_control(bytes[0]), bytes[0]};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return invalid;

    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < least_code[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return invalid;
    return (pum_character){length, true, is_control(code), code};
}
