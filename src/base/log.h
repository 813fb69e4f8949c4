// The application's log callback. The library itself prints nothing.
#pragma once

#include "base/error.h"

typedef struct pum_logger {
    pum_log_fn function;  // NULL drops every message.
    void *user;
} pum_logger;

void pum_log(const pum_logger *logger, pum_log_level level, const char *format, ...)
    PUM_PRINTF(3, 4);
