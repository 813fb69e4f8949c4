// Every message is formatted aside and then copied, so its arguments may point into the old one.
#include "base/error.h"

#include <stdio.h>
#include <string.h>

static const char ellipsis[] = "...";

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

void pum_error_vset(pum_error *error, pum_status status, const char *format, va_list arguments)
{
    if (!error)
        return;
    char text[sizeof error->message];
    int length = vsnprintf(text, sizeof text, format, arguments);
    if (length < 0 || (size_t)length >= sizeof text) {
        size_t end = length < 0 ? 0 : sizeof text - sizeof ellipsis;
        while (end > 0 && continues_character(text[end]))
            end--;
        memcpy(text + end, ellipsis, sizeof ellipsis);
    }
    error->status = status;
    memcpy(error->message, text, strlen(text) + 1);
}

void pum_error_set(pum_error *error, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset(error, status, format, arguments);
    va_end(arguments);
}

bool pum_error_vset_first(pum_status *first, pum_error *error, pum_status status,
                          const char *format, va_list arguments)
{
    if (*first != PUM_OK)
        return false;
    pum_error_vset(error, status, format, arguments);
    *first = status;
    return true;
}

static void extend(pum_error *error, bool in_front, const char *format, va_list arguments)
{
    if (!error)
        return;
    pum_error part;
    pum_error_vset(&part, error->status, format, arguments);
    pum_error_set(error, error->status, "%s%s", in_front ? part.message : error->message,
                  in_front ? error->message : part.message);
}

void pum_error_prefix(pum_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    extend(error, true, format, arguments);
    va_end(arguments);
}

void pum_error_append(pum_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    extend(error, false, format, arguments);
    va_end(arguments);
}
