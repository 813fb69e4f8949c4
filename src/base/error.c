// Every message is formatted aside and then copied, so its arguments may point into the old one.
#include "base/error.h"

#include "base/format.h"

#include <stdio.h>
#include <string.h>

static const char ellipsis[] = "...";

// Escapes what is not plain text, so that a name can neither steer a terminal nor forge a line.
static void copy_as_text(const char *text, char *out, size_t size)
{
    size_t length = 0, cut = 0;
    while (*text) {
        pum_character next = pum_character_at(text);
        bool plain = next.valid && !next.control;
        size_t needed = plain ? (size_t)next.length : sizeof "\\xff" - 1;
        if (length + needed >= size) {
            memcpy(out + cut, ellipsis, sizeof ellipsis);
            return;
        }
        if (plain)
            memcpy(out + length, text, needed);
        else
            (void)snprintf(out + length, needed + 1, "\\x%02x", (uint8_t)*text);
        text += plain ? needed : 1;
        length += needed;
        cut = length + sizeof ellipsis <= size ? length : cut;
    }
    out[length] = '\0';
}

void pum_error_vset(pum_error *error, pum_status status, const char *format, va_list arguments)
{
    if (!error)
        return;
    char text[sizeof error->message + 16];  // Longer, so that the copy finds where to cut.
    bool formatted = pum_format(text, sizeof text, format, arguments) >= 0;
    error->status = status;
    copy_as_text(formatted ? text : ellipsis, error->message, sizeof error->message);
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
