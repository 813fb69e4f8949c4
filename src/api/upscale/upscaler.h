// The inside of an upscaler. upscaler.c has its public functions, and fit.c makes its session ready
// for a picture.
#pragma once

#include "api/session.h"
#include "api/upscale/paste.h"
#include "api/upscale/pixels.h"

struct pum_upscaler {
    pum_device *device;
    pum_model *model;
    pum_arena arena;
    pum_upscaler_options options;  // Without `output`.
    pum_upscaler_info info;
    pum_pixels pixels;
    pum_model *wrapped;  // Stands for `pixels`.
    uint64_t memory;     // That was free before the first session.
    bool overflowed, warned_of_seams;

    // Prepared for pictures like `last`, with the input `tile` in the device's own memory.
    pum_session *session;
    pum_picture last, tile;
    pum_cut cuts[PUM_SIDES];
};

// Chooses the cuts for `input`, and prepares for them.
pum_status pum_upscaler_fit(pum_upscaler *upscaler, const pum_picture *input, pum_error *error);

// Gives up the session and its memory.
void pum_upscaler_forget(pum_upscaler *upscaler);
