// Cuts a picture into equal tiles, so that one plan serves them all.
//
// Each side is extended by the model's border, and up to a size that the model takes. The first and
// last tiles end where that does, and so see the same padding as a single pass would.
#pragma once

#include "api/upscale/survey.h"

// The tiles along one side.
typedef struct pum_cut {
    const pum_side *side;
    int64_t extent, result_extent;  // Of the picture.
    int64_t margin;                 // Repeated pixels before the picture.
    int64_t length;                 // With those, and others after it.
    int64_t size, advance, count;
    int64_t dropped;  // So many first results of a tile are left to the one before...
    int64_t fade;     // ...and over so many more, the two are mixed.
    bool exact;       // The overlap covers the receptive field.
} pum_cut;

// What one tile reads and gives along a side, counted from the picture's start and the result's.
typedef struct pum_span {
    int64_t origin;         // Of its pixels, which may lie beyond both ends.
    int64_t result_origin;  // Of its results, likewise.
    int64_t first, end;     // The results that are kept.
    int64_t fade;           // So many of the first are mixed with what is there.
} pum_span;

pum_span pum_cut_span(const pum_cut *cut, int64_t index);

// Zeros are no limit.
typedef struct pum_tile_limits {
    int64_t area;           // Of a tile.
    int64_t kept, overlap;  // As pum_upscaler_options has `tile` and `overlap`.
} pum_tile_limits;

// The size of a picture's result along a side.
int64_t pum_result_extent(const pum_side *side, int64_t extent);

// The cuts that compute least, and exact ones if any are. Where the model takes no tile within the
// limits, they have its smallest. False if even its largest leaves nothing between the overlaps.
bool pum_choose_cuts(const pum_survey *survey, const int64_t extents[PUM_SIDES],
                     const pum_tile_limits *limits, pum_cut out[PUM_SIDES]);
