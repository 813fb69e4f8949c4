// `pumice verify` on a file that brings test cases of its own, as a .bpte does.
#pragma once

#include "engine.h"

// Whether the chosen method has any, or without --method any method of the file.
bool bundle_has_cases(const engine *state);

// Runs them on the chosen device, and prints a line for each.
bool bundle_verify(engine *state);
