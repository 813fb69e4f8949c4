// The inside of an upscaler. upscaler.c has its public functions, and fit.c makes its session ready
// for a picture.
#pragma once

#include "api/session.h"
#include "api/upscale/paste.h"
#include "api/upscale/pixels.h"
#include "base/numbers.h"

struct pum_upscaler {
    pum_device *device;
    pum_model *model;
    pum_arena arena;
    pum_upscaler_options options;  // Without `output`.
    pum_upscaler_info info;
    pum_pixels pixels;
    pum_model *wrapped;  // Stands for `pixels`.
    uint64_t memory;     // That was free before the first session.
    // Of a wide receptive field, only a small part usually matters. Unless this is 0, tiles overlap
    // by so much, for as long as they agree.
    int64_t trial_overlap;
    bool overflowed, warned_of_seams;

    // Prepared for pictures like `last`, with the input `tile` in the device's own memory.
    pum_session *session;
    pum_picture last, tile;
    pum_cut cuts[PUM_SIDES];
};

static inline int64_t pum_upscaler_reach(const pum_upscaler *upscaler)
{
    return pum_max(upscaler->info.reach[PUM_ACROSS], upscaler->info.reach[PUM_DOWN]);
}

// Chooses the cuts for `input`, and prepares for them.
pum_status pum_upscaler_fit(pum_upscaler *upscaler, const pum_picture *input, pum_error *error);

// Gives up the session and its memory.
void pum_upscaler_forget(pum_upscaler *upscaler);
