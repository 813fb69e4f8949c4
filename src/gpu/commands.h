// The rules for commands that hold in every back end, and the accesses that commands stand for.
#pragma once

#include "gpu/hazards.h"

// What a device allows a launch, beyond its pum_caps.
typedef struct pum_launch_limits {
    int64_t storage_alignment, uniform_alignment, uniform_bytes;
    int64_t groups[3];
} pum_launch_limits;

// The first of a binding's names, or its set and number.
typedef struct pum_binding_label {
    char text[96];
} pum_binding_label;
pum_binding_label pum_label_binding(const pum_spv_binding *binding);

// Refuses a range that is empty or leaves its buffer.
pum_status pum_check_gpu_range(pum_gpu_range range, pum_error *error);

// Checks a command that is no dispatch of a kernel.
pum_status pum_check_command(const pum_caps *caps, const pum_launch_limits *limits,
                             const pum_gpu_command *command, pum_error *error);

// Receives one access of a command; `image` is NULL for a buffer's. False stops the visit.
typedef bool (*pum_access_fn)(void *context, pum_use use, pum_gpu_range range,
                              const pum_gpu_image *image);

// Of such a command, once it has been checked. False if the visit was stopped.
bool pum_visit_accesses(const pum_gpu_command *command, pum_access_fn visit, void *context);
