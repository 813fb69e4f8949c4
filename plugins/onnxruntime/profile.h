// Reads the file that ONNX Runtime's profiler writes: JSON, with an event on each line.
#pragma once

#include <pumice/plugin.h>

// Calls `visit` for the kernels of the last run. `nodes` names the node behind each of the graph's
// `count` values. False if the file cannot be read.
bool read_profile(const char *path, const char *const *nodes, int32_t count, pum_timing_fn visit,
                  void *user);
