// cmocka with the headers that it needs first, and checks that every test uses.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <pumice/pumice.h>

// Fails with the message of `error`, a pum_error, unless `call` gives PUM_OK.
#define assert_ok(call, error)                                                                     \
    do {                                                                                           \
        if ((call) != PUM_OK)                                                                      \
            fail_msg("%s", (error).message);                                                       \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" does not contain \"%s\"", text, part);                                \
    } while (0)

// Whether PUMICE_MASK makes every device a lesser one. Results must be the same there, but the
// optional features may be missing, and less is fused.
static inline bool all_are_masked(void)
{
    const char *mask = getenv("PUMICE_MASK");
    return mask && *mask;
}

#define skip_if_all_are_masked()                                                                   \
    do {                                                                                           \
        if (all_are_masked())                                                                      \
            skip();                                                                                \
    } while (0)

#define assert_dispatches(plan_info, count)                                                        \
    do {                                                                                           \
        if (!all_are_masked())                                                                     \
            assert_int_equal((plan_info).dispatches, count);                                       \
    } while (0)
