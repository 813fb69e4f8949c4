// A source that wraps an image-to-image model's, so that pixels go in and come out as bytes and all
// that is between runs on the device.
#pragma once

#include "api/upscale/survey.h"

#define PUM_PIXELS_INPUT "pixels"

// Where each colour stands, and how it is scaled, as pum_upscaler_options has it.
typedef struct pum_colours {
    bool bgr;
    float mean[3], scale[3];
} pum_colours;

typedef struct pum_pixels {
    pum_survey survey;
    pum_colours colours;
} pum_pixels;

// Its one input and one output are uint8 [height, width, channels, bytes of a sample], with the
// lowest byte first. It borrows `pixels`, and lies in `arena`.
pum_status pum_pixels_source(const pum_pixels *pixels, pum_arena *arena, pum_error *error,
                             pum_source *out);

// Those of the result, for a picture with `channels`.
int pum_pixels_channels(const pum_survey *survey, int channels);
