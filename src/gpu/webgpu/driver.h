// What the WebGPU back end asks of WebGPU itself. There are two drivers: native/, over
// wgpu-native, and the browser's bridge in web/, where these functions are imports and objects are
// numbers.
//
// Natively, any thread may call. In a browser nothing can wait: `wait` is then an error, and a
// failure may be reported only by the next read. Once a call has returned PUM_DEVICE_LOST, all do.
#pragma once

#include "base/caps.h"
#include "base/error.h"

typedef struct pum_wg pum_wg;
typedef struct pum_wg_object pum_wg_object;

// Devices -----------------------------------------------------------------------------------------

typedef struct pum_wg_adapter {
    char name[128], driver[128];
    pum_device_kind kind;
    int32_t max_threads, max_groups, max_shared_bytes, max_bindings, binding_alignment;
    int64_t max_binding_bytes, max_buffer_bytes;
    // Non-zero only if all subgroups have this size, and kernels can ask for their subgroup_id.
    int32_t subgroup_size;
    bool timestamps;
    bool directives;  // WGSL must say `enable subgroups`. Otherwise it must not.
    bool dots;        // WGSL has dot4I8Packed().
} pum_wg_adapter;

// PUM_NO_DEVICE, with what is missing and what to install, unless there is an adapter.
pum_status pum_wg_connect(pum_error *error, pum_wg **out);
void pum_wg_disconnect(pum_wg *wg);  // Accepts NULL.

// The best comes first. False past the last.
bool pum_wg_describe(pum_wg *wg, int index, pum_wg_adapter *out);

// Opens a device with no more than the limits and features of `caps`. All below need that.
pum_status pum_wg_open(pum_wg *wg, int index, const pum_caps *caps, pum_error *error);

// Objects -----------------------------------------------------------------------------------------

// Accepts NULL. Work that has been submitted keeps what it needs, and a read is abandoned.
void pum_wg_release(pum_wg *wg, pum_wg_object *object);

// Sizes and offsets are multiples of 4. A readable buffer can only be copied to and read. Any other
// can be bound, written, copied either way, and take timestamps.
pum_status pum_wg_create_buffer(pum_wg *wg, int64_t size, bool readable, pum_error *error,
                                pum_wg_object **out);

typedef struct pum_wg_range {
    pum_wg_object *buffer;
    int64_t offset, size;
} pum_wg_range;

// Takes effect before the next submission. `data` is free again on return.
pum_status pum_wg_write(pum_wg *wg, const pum_wg_range *range, const void *data, pum_error *error);

// Binding i is storage buffer i of group 0, which is read-only unless bit i of `written` is set.
// The entry point is "main". A browser goes on compiling until polling no longer gives PUM_PENDING.
pum_status pum_wg_create_pipeline(pum_wg *wg, const char *wgsl, int binding_count, uint64_t written,
                                  pum_error *error, pum_wg_object **out);
pum_status pum_wg_poll_pipeline(pum_wg *wg, pum_wg_object *pipeline, bool wait, pum_error *error);

pum_status pum_wg_create_bindings(pum_wg *wg, pum_wg_object *pipeline, const pum_wg_range *ranges,
                                  int count, pum_error *error, pum_wg_object **out);

#define PUM_WG_MOST_TIMESTAMPS 4096

pum_status pum_wg_create_timestamps(pum_wg *wg, int count, pum_error *error, pum_wg_object **out);

double pum_wg_tick_ns(pum_wg *wg);  // The unit of timestamps: 1 in a browser.

// Commands ----------------------------------------------------------------------------------------

typedef enum pum_wg_action {
    // Of `pipeline` with `bindings` over `grid`. With `timestamps`, it has a pass of its own, whose
    // beginning and end are written to number `stamp` and the next.
    PUM_WG_DISPATCH,
    PUM_WG_COPY,     // `from` to `to`, which lies in another buffer.
    PUM_WG_RESOLVE,  // The first `stamp` of `timestamps` to `to`, 8 bytes each.
} pum_wg_action;

typedef struct pum_wg_command {
    pum_wg_action action;
    pum_wg_object *pipeline, *bindings, *timestamps;
    uint32_t grid[3], stamp;
    pum_wg_range from, to;
} pum_wg_command;

// Makes a command buffer, which can be submitted once. That releases it, even on failure.
pum_status pum_wg_encode(pum_wg *wg, const pum_wg_command *commands, int count, pum_error *error,
                         pum_wg_object **out);
pum_status pum_wg_submit(pum_wg *wg, pum_wg_object *commands, pum_error *error);

// Reading -----------------------------------------------------------------------------------------

typedef struct pum_wg_piece {
    void *to;
    size_t offset, size;
} pum_wg_piece;

// Asks for the content that a readable buffer has after all that was submitted.
pum_status pum_wg_start_read(pum_wg *wg, pum_wg_object *buffer, pum_error *error);
// PUM_PENDING until that has come, unless `wait` is set. Then copies pieces of it, and ends the
// read.
pum_status pum_wg_finish_read(pum_wg *wg, pum_wg_object *buffer, bool wait,
                              const pum_wg_piece *pieces, int count, pum_error *error);
