// A progress bar on standard error, if that is a terminal.
#pragma once

#include "common.h"

typedef struct progress {
    size_t total;  // Pictures.
    double start_ms, drawn_ms;
} progress;

progress progress_start(size_t total);

// `done` counts pictures, and parts of them.
void progress_draw(progress *bar, double done);
void progress_end(progress *bar);
