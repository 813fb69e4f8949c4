// Errors are values. The code that finds a problem words it, and callers pass it on, adding context
// where they have some. `error` may be NULL everywhere.
#pragma once

#include <pumice/pumice.h>

#include <stdarg.h>

#if defined(__MINGW32__) && !defined(__clang__)  // There, `printf` means Microsoft's old dialect.
#define PUM_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define PUM_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif

// Returns from the calling function unless `call` gives PUM_OK.
#define PUM_TRY(call)                                                                              \
    do {                                                                                           \
        pum_status status_ = (call);                                                               \
        if (status_ != PUM_OK)                                                                     \
            return status_;                                                                        \
    } while (0)

// Words `error` and evaluates to `status`. A macro, so that analysers see which status comes back.
#define pum_fail(error, status, ...) (pum_error_set(error, status, __VA_ARGS__), (status))
#define pum_out_of_memory(error) pum_fail(error, PUM_NO_MEMORY, "out of host memory")

// A message is one line of UTF-8, with \xNN for each byte of a control character or of no
// character. One that is too long is cut between characters and ends in "...".
void pum_error_set(pum_error *error, pum_status status, const char *format, ...) PUM_PRINTF(3, 4);
void pum_error_vset(pum_error *error, pum_status status, const char *format, va_list arguments);

// For work that goes on after a failure: words only the first, whose status `*first` then keeps.
// Tells whether this is that one.
bool pum_error_vset_first(pum_status *first, pum_error *error, pum_status status,
                          const char *format, va_list arguments);

// Puts text before or after the message that `error` holds.
void pum_error_prefix(pum_error *error, const char *format, ...) PUM_PRINTF(2, 3);
void pum_error_append(pum_error *error, const char *format, ...) PUM_PRINTF(2, 3);
