// A partition as a session of ONNX Runtime. plugin.c makes and runs it.
#pragma once

#include "device.h"
#include "writer.h"

struct pum_plugin_program {
    pum_plugin_device *device;
    arena memory;
    bool whole, saving;
    const char *description;
    ort_session *session;

    // The inputs, and then the outputs.
    int input_count, port_count;
    port *ports;
    const char **names;
    ort_value **tensors;
    const void **addresses;  // That those stand for.

    // What the session is made from. It is let go then, unless it is to be saved or profiled.
    arena source;
    onnx_model onnx;
    bytes model;

    // For a profile.
    char *folder;
    char *profile;       // The file of the last runs, once the profiler has been stopped.
    const char **nodes;  // The name behind each value.
    int32_t value_count;
};

// context.c ---------------------------------------------------------------------------------------

// Each puts a context binary in the place of `model`: one that it compiles, or one that was saved.
pum_status compile_context(pum_plugin_program *p, pum_error *error);
pum_status adopt_context(pum_plugin_program *p, const void *data, size_t size, pum_error *error);

pum_status save_context(pum_plugin_program *program, pum_error *error, const void **data,
                        size_t *size);

// profile.c ---------------------------------------------------------------------------------------

// Makes `folder`, into which the program's sessions then write their profiles.
pum_status prepare_profile(pum_plugin_program *p, const graph *g, pum_error *error);
// Stops the session's profiler for good.
pum_status report_timings(pum_plugin_program *program, pum_timing_fn visit, void *user,
                          pum_error *error);
// Stops it too, and removes its file.
void discard_profile(pum_plugin_program *p);
