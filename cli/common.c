// Allocation, formatting, and the escaping that keeps a model's names from steering a terminal.
#include "common.h"

#include <stdlib.h>
#include <string.h>

static void *require_memory(void *block, size_t count, size_t size)
{
    if (block)
        return block;
    fprintf(stderr, "pumice: error: out of memory: cannot allocate %.0f bytes\n",
            (double)count * (double)size);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size)
{
    return require_memory(calloc(count ? count : 1, size), count, size);
}

void *reallocate(void *block, size_t count, size_t size)
{
    void *resized = count <= SIZE_MAX / size ? realloc(block, count ? count * size : 1) : NULL;
    return require_memory(resized, count, size);
}

char *text_format_list(const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);

    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = allocate(size, 1);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

// The text that `format` gives up to `end`.
static char *format_part(const char *format, const char *end, va_list arguments)
{
    char *part = text_format("%.*s", (int)(end - format), format);
    va_list copy;
    va_copy(copy, arguments);
    char *text = text_format_list(part, copy);
    va_end(copy);
    free(part);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *tail = text_format_list(format, arguments);
    va_end(arguments);

    char *joined = text_format("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = joined;
}

void words_add(word_list *list, const char *word)
{
    list->words = reallocate(list->words, list->count + 1, sizeof *list->words);
    list->words[list->count++] = word;
}

void words_free_all(word_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((char *)list->words[i]);
    free(list->words);
}

size_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t least_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least_for_length[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_length(const char *text)
{
    uint32_t code;
    return utf8_decode(text, &code);
}

bool is_control(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } controls[] = {
        {0x00, 0x1f},      // C0.
        {0x7f, 0x9f},      // Delete, and C1.
        {0x61c, 0x61c},    // The Arabic letter mark.
        {0x200e, 0x200f},  // Marks of the writing direction.
        {0x2028, 0x202e},  // Line separators, and overrides of the writing direction.
        {0x2066, 0x2069},  // Isolates of the writing direction.
    };
    for (size_t i = 0; i < COUNT_OF(controls); i++)
        if (code >= controls[i].first && code <= controls[i].last)
            return true;
    return false;
}

char *text_escape(const char *text)
{
    const size_t escape_length = sizeof "\\xff" - 1;
    char *escaped = allocate(strlen(text) + 1, escape_length);
    char *end = escaped;
    while (*text) {
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        if (length && !is_control(code)) {
            memcpy(end, text, length);
            end += length;
            text += length;
        } else {
            end += snprintf(end, escape_length + 1, "\\x%02x", (uint8_t)*text++);
        }
    }
    return escaped;
}

label bytes_label(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;

    label result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return result;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = text_format_list(format, arguments);
    va_end(arguments);

    char *escaped = text_escape(line);
    puts(escaped);
    free(escaped);
    free(line);
}

#define CLEAR_LINE "\r\033[K"

static _Atomic bool status_is_shown;

void show_status(const char *text)
{
    status_is_shown = *text != '\0';
    fprintf(stderr, CLEAR_LINE "%s", text);
}

void report(const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    size_t start = 0;
    // Only the format can end a line, and no argument.
    for (const char *end = format; !text || *end++;) {
        end += strcspn(end, "\n");
        char *so_far = format_part(format, end, arguments);
        char *line = text_escape(so_far + start);
        text_append(&text, "%s%s\n", text ? "  " : "", line);
        start = strlen(so_far) + 1;
        free(line);
        free(so_far);
    }
    va_end(arguments);

    // One write, since several threads may report.
    fflush(stdout);
    fprintf(stderr, "%spumice: %s: %s", status_is_shown ? CLEAR_LINE : "", kind, text);
    free(text);
}
