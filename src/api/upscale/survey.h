// What a model does to the size of a picture, found by emitting it for a few sizes.
#pragma once

#include "import/source.h"

enum {
    PUM_ACROSS,
    PUM_DOWN,
    PUM_SIDES,
};

// How a tensor holds a picture.
typedef struct pum_frame {
    pum_dtype dtype;
    int rank;  // 2 has no axis for channels, and 4 has a batch of one.
    int channels;
    bool channels_last;
} pum_frame;

pum_shape pum_frame_shape(const pum_frame *frame, const int64_t size[PUM_SIDES]);

// Along one side, the model takes the sizes from `least` to `most` in steps of `period`, and turns
// n pixels into n * gain / base - lost.
typedef struct pum_side {
    int64_t least, most, period;
    int64_t gain, base;  // In lowest terms; `base` divides `period`.
    int64_t lost;
    // So many of the first and the last results differ from those within a larger picture.
    int64_t spoilt_before, spoilt_after;
} pum_side;

static inline int64_t pum_side_scaled(const pum_side *side, int64_t pixels)
{
    return pixels * side->gain / side->base;
}

static inline int64_t pum_side_results(const pum_side *side, int64_t size)
{
    return pum_side_scaled(side, size) - side->lost;
}

typedef struct pum_survey {
    const pum_source *source;
    size_t input, output;  // Indices in the source's values.
    pum_frame in, out;
    pum_side sides[PUM_SIDES];
    bool local;  // Nothing but the spoilt results depends on where a tile ends.
} pum_survey;

// `survey` comes with its source and output.
pum_status pum_survey_model(pum_survey *survey, pum_pool *pool, pum_error *error);
