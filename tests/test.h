// cmocka with the headers that it needs first, and checks that every test uses.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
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
