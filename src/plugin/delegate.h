// A partition that its plug-in has compiled.
#pragma once

#include "base/blobs.h"
#include "plugin/partition.h"

// A zeroed one has nothing to release.
typedef struct pum_delegate {
    const pum_accelerator *accelerator;  // NULL until there is a program.
    pum_plugin_program *program;
    bool restored;
} pum_delegate;

// Restores it from `blobs` if they have it, and adds it if they collect. Release `out` even after a
// failure.
pum_status pum_delegate_create(const pum_partition *partition, bool profile, pum_blobs *blobs,
                               pum_error *error, pum_delegate *out);
void pum_delegate_release(pum_delegate *delegate);

// The plug-in's name and its own words on the program. NULL if memory has run out.
const char *pum_delegate_describe(const pum_delegate *delegate, pum_arena *arena);

pum_status pum_delegate_register(const pum_delegate *delegate, const pum_plugin_memory *memory,
                                 pum_error *error);
pum_status pum_delegate_execute(const pum_delegate *delegate, const pum_plugin_memory *memory,
                                pum_error *error);
pum_status pum_delegate_list_timings(const pum_delegate *delegate, pum_timing_fn visit, void *user,
                                     pum_error *error);
