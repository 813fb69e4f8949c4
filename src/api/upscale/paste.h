// Moves pixels between pictures and the dense tiles that a session reads and writes.
#pragma once

#include "api/upscale/tiling.h"

#include <pumice/upscale.h>

static inline size_t pum_pixel_bytes(const pum_picture *picture)
{
    return (size_t)picture->channels * pum_dtype_size(picture->dtype);
}

// Fills `tile` from `picture`, whose edge pixels repeat beyond its ends.
void pum_tile_fill(const pum_picture *tile, const pum_picture *picture,
                   const pum_span spans[PUM_SIDES], pum_pool *pool);

// Puts the part of `tile` that is kept into `picture`. The tiles to its left and above it must be
// there already. Gives whether it agrees with them where they are mixed, so far that neither
// shifts the mixture by more than half a level of 255.
bool pum_tile_paste(const pum_picture *tile, const pum_picture *picture,
                    const pum_span spans[PUM_SIDES], pum_pool *pool);
