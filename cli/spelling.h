// Guesses which word a mistyped one was meant to be.
#pragma once

#include "common.h"

// Set `typed`, consider every candidate, then ask for the hint.
typedef struct spelling {
    const char *typed;
    const char *best;
    size_t distance;
} spelling;

void spelling_consider(spelling *guess, const char *candidate);

// "; did you mean 'best'?", or nothing if no candidate was close.
label spelling_hint(const spelling *guess);
