// The library's objects as the options describe them, shared by every command that takes a model.
#pragma once

#include "inputs.h"

typedef struct engine {
    const options *given;
    pum_device *device;  // NULL if the command does not need the chosen device.
    pum_device *cpu;     // Opened by engine_cpu().
    pum_model *model;
    input_list inputs;
    pum_precision precision;
    double open_ms;    // What opening the device and the model took.
    double device_ms;  // The device alone.
    bool overflowed;   // A run in automatic precision has asked for fp32.
} engine;

// For a command that needs no more than these.
pum_model *engine_open_model(const options *given);
pum_device *engine_open_device(const options *given, const char *name);

// Opens everything, reads the inputs, calls `work` and cleans up. If `work` fails because a value
// overflows fp16 in automatic precision, it is called again in fp32: it must print its results
// last.
bool engine_perform(const options *given, bool needs_device, bool (*work)(engine *));

// For reference and for learning shapes. It gives no warnings.
pum_device *engine_cpu(engine *state);

// Reports a failure, unless it is an overflow that engine_perform() will answer.
bool engine_check(engine *state, pum_status status, const pum_error *error);

// "vulkan:0 (NVIDIA H100)"
label engine_device_label(const engine *state);

typedef struct session_request {
    pum_device *device;
    word_list outputs;  // Empty for the model's own.
    bool profile;
} session_request;

// The outputs that the user asked for, on the chosen device.
session_request engine_request(const engine *state);

// A session with nothing bound, for the engine's model or another method of its file.
pum_status engine_create_session(const engine *state, pum_model *model, session_request request,
                                 pum_error *error, pum_session **out);

// A session that is prepared for the inputs' shapes. The first form leaves reporting to the caller.
pum_status engine_try_prepare(const engine *state, session_request request, pum_error *error,
                              pum_session **out);
pum_session *engine_prepare(const engine *state, session_request request);

// Binds the inputs and runs.
bool engine_run(engine *state, pum_session *session);

// Writes the inputs where the device takes them from, for any number of engine_run_bound().
bool engine_fill_in_place(const engine *state, pum_session *session);
bool engine_run_bound(engine *state, pum_session *session);

// Shows `visit` every value of the session's first run, which it may have made already. Those that
// the inputs do not give are left out, with a note.
bool engine_dump(engine *state, pum_session *session, pum_dump_fn visit, void *user);

// A view of an output, which lasts until the session runs again.
bool session_output(const pum_session *session, size_t index, array *out);

// False for a session that is only prepared, if the shapes of its outputs depend on data.
bool session_knows_shapes(const pum_session *session);
