// Both directions go row by row, in bands that the pool shares: one core moves a fraction of what
// a GPU can take and give.

#include "api/upscale/paste.h"

#include "base/numbers.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#define BAND_BYTES (256 << 10)

typedef struct move {
    void (*row)(const struct move *m, int64_t y);
    const pum_picture *tile, *picture;
    const pum_span *across, *down;
    int64_t first, end, band;  // Rows.
    atomic_bool *disagrees;
} move;

static uint8_t *pixel_at(const pum_picture *picture, int64_t x, int64_t y)
{
    size_t bytes = pum_pixel_bytes(picture);
    size_t stride = picture->stride ? picture->stride : (size_t)picture->width * bytes;
    return (uint8_t *)picture->data + (size_t)y * stride + (size_t)x * bytes;
}

static void move_band(void *context, int64_t index, int worker)
{
    (void)worker;
    const move *m = context;
    int64_t first = m->first + index * m->band;
    for (int64_t y = first; y < pum_min(first + m->band, m->end); y++)
        m->row(m, y);
}

static void move_rows(move m, pum_pool *pool)
{
    m.band = pum_div_up(BAND_BYTES, m.tile->width * (int64_t)pum_pixel_bytes(m.tile));
    pum_pool_run(pool, pum_div_up(m.end - m.first, m.band), move_band, &m);
}

static void fill_row(const move *m, int64_t y)
{
    const pum_picture *picture = m->picture;
    size_t bytes = pum_pixel_bytes(picture);
    int64_t from_y = pum_clamp(m->down->origin + y, 0, picture->height - 1);
    for (int64_t x = 0; x < m->tile->width;) {
        int64_t wanted = m->across->origin + x, from_x = pum_clamp(wanted, 0, picture->width - 1);
        int64_t count = wanted == from_x ? pum_min(m->tile->width - x, picture->width - from_x) : 1;
        memcpy(pixel_at(m->tile, x, y), pixel_at(picture, from_x, from_y), (size_t)count * bytes);
        x += count;
    }
}

void pum_tile_fill(const pum_picture *tile, const pum_picture *picture,
                   const pum_span spans[PUM_SIDES], pum_pool *pool)
{
    move_rows(
        (move){fill_row, tile, picture, &spans[PUM_ACROSS], &spans[PUM_DOWN], 0, tile->height},
        pool);
}

// The share that a tile has in a result.
static float weight_at(const pum_span *span, int64_t at)
{
    at -= span->first;
    return at < span->fade ? ((float)at + 0.5F) / (float)span->fade : 1;
}

static void mix_pixel(const move *m, uint8_t *to, const uint8_t *from, float weight)
{
    size_t size = pum_dtype_size(m->picture->dtype);
    float half_a_level = size == 1 ? 0.5F : 128.5F;
    for (int c = 0; c < m->picture->channels; c++, to += size, from += size) {
        uint16_t old = 0, own = 0;  // The lowest byte comes first.
        memcpy(&old, to, size);
        memcpy(&own, from, size);
        if (fabsf((float)(own - old)) * fminf(weight, 1 - weight) > half_a_level)
            *m->disagrees = true;
        own = (uint16_t)((float)old + (float)(own - old) * weight + 0.5F);
        memcpy(to, &own, size);
    }
}

static void paste_row(const move *m, int64_t y)
{
    const pum_span *across = m->across;
    size_t bytes = pum_pixel_bytes(m->picture);
    int64_t x = across->first;
    uint8_t *to = pixel_at(m->picture, x, y);
    const uint8_t *from = pixel_at(m->tile, x - across->result_origin, y - m->down->result_origin);
    float row_weight = weight_at(m->down, y);
    for (; x < across->end && row_weight * weight_at(across, x) < 1;
         x++, to += bytes, from += bytes)
        mix_pixel(m, to, from, row_weight * weight_at(across, x));
    memcpy(to, from, (size_t)(across->end - x) * bytes);
}

bool pum_tile_paste(const pum_picture *tile, const pum_picture *picture,
                    const pum_span spans[PUM_SIDES], pum_pool *pool)
{
    const pum_span *down = &spans[PUM_DOWN];
    atomic_bool disagrees = false;
    move_rows((move){paste_row, tile, picture, &spans[PUM_ACROSS], down, down->first, down->end,
                     .disagrees = &disagrees},
              pool);
    return !disagrees;
}
