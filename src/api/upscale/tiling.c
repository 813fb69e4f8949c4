// Each side is cut by itself, for a limit on its tiles' size. The search goes through the widths
// from the widest down, gives each the height that the area leaves, and keeps the best pair.

#include "api/upscale/tiling.h"

#include "base/numbers.h"

// Short of memory, a tile is kept exact only while this share of its side is new.
#define LEAST_NEW_SHARE 3

int64_t pum_result_extent(const pum_side *side, int64_t extent)
{
    return pum_max(pum_side_scaled(side, extent), 1);
}

// The fewest pixels that make so many results, apart from those that are lost.
static int64_t pixels_for(const pum_side *side, int64_t results)
{
    return pum_div_up(pum_max(results, 0) * side->base, side->gain);
}

// The least size of the model's period that is no smaller.
static int64_t size_from(const pum_side *side, int64_t size)
{
    return side->least + pum_round_up(pum_max(size - side->least, 0), side->period);
}

// The results before the picture's first.
static int64_t skipped(const pum_cut *cut)
{
    return pum_side_scaled(cut->side, cut->margin) - cut->side->lost / 2;
}

static pum_cut whole(const pum_side *side, int64_t extent)
{
    pum_cut cut = {side, extent, pum_result_extent(side, extent), .count = 1, .exact = true};
    cut.margin = pum_round_up(pixels_for(side, side->lost / 2), side->base);
    int64_t needed = pixels_for(side, skipped(&cut) + cut.result_extent + side->lost);
    cut.size = cut.length = size_from(side, pum_max(needed, cut.margin + extent));
    return cut;
}

// Lets neighbours share `shared` results, or as many as make them exact if that is fewer. Gives the
// pixels that they then have in common.
static int64_t share(pum_cut *cut, bool local, int64_t shared)
{
    const pum_side *side = cut->side;
    int64_t spoilt = side->spoilt_before + side->spoilt_after;
    cut->exact = local && shared >= spoilt;
    shared = pum_min(shared, spoilt);
    cut->dropped = cut->exact ? side->spoilt_before : shared / 4;
    cut->fade = cut->exact ? 0 : shared / 2;
    return pixels_for(side, shared + side->lost);
}

// Into the fewest tiles of at most `limit` pixels, and those as small as can be. The count is 0 if
// they would gain nothing.
static pum_cut cut_side(const pum_survey *survey, int axis, int64_t extent, int64_t limit,
                        const pum_tile_limits *limits)
{
    const pum_side *side = &survey->sides[axis];
    pum_cut cut = whole(side, extent);
    int64_t shared = limits->overlap ? pum_side_scaled(side, 2 * limits->overlap) : INT64_MAX;
    int64_t common = share(&cut, survey->local, shared), period = side->period;
    if (limits->kept && extent > limits->kept)
        limit = pum_min(limit, size_from(side, common + pum_round_up(limits->kept, period)));
    limit = pum_min(size_from(side, limit - period + 1), side->most);
    if (cut.length <= limit)
        return whole(side, extent);

    // A size that the model or the caller fixes is kept exact at any cost.
    bool chosen = limit < side->most && !limits->kept;
    if (limit - common < (chosen ? pum_max(limit / LEAST_NEW_SHARE, period) : period))
        common = share(&cut, survey->local, pum_side_results(side, limit) / 2);
    int64_t advance = pum_max(limit - common, 0) / period * period;
    if (advance == 0)
        return (pum_cut){0};
    cut.count = 1 + pum_div_up(cut.length - limit, advance);
    cut.size =
        size_from(side, limit - (advance * (cut.count - 1) + limit - cut.length) / cut.count);
    cut.advance = advance - (limit - cut.size);
    return cut;
}

pum_span pum_cut_span(const pum_cut *cut, int64_t index)
{
    int64_t last = cut->length - cut->size, skip = skipped(cut);
    int64_t start = pum_min(index * cut->advance, last), next = pum_min(start + cut->advance, last);
    pum_span span = {start - cut->margin, pum_side_scaled(cut->side, start) - skip};
    int64_t first = span.result_origin + cut->dropped;
    if (index > 0) {
        span.first = pum_clamp(first, 0, cut->result_extent);
        span.fade = pum_max(first + cut->fade - span.first, 0);
    }
    span.end = index < cut->count - 1
                   ? pum_side_scaled(cut->side, next) - skip + cut->dropped + cut->fade
                   : cut->result_extent;
    span.end = pum_clamp(span.end, span.first, cut->result_extent);
    return span;
}

// Lower is better: a tile within the area counts most, then an exact one, then the work.
static double penalty(const pum_cut *across, const pum_cut *down, int64_t most_area)
{
    double area = (double)across->size * (double)down->size;
    double work = area * (double)across->count * (double)down->count;
    if (area > (double)most_area)
        return 1e40 * area;
    return across->exact && down->exact ? work : 1e20 * work;
}

bool pum_choose_cuts(const pum_survey *survey, const int64_t extents[PUM_SIDES],
                     const pum_tile_limits *limits, pum_cut out[PUM_SIDES])
{
    const int64_t unlimited = INT32_MAX;
    int64_t area = limits->area ? limits->area : unlimited * unlimited;
    bool found = false;
    for (int64_t width = unlimited; width >= survey->sides[PUM_ACROSS].least;) {
        pum_cut across = cut_side(survey, PUM_ACROSS, extents[PUM_ACROSS], width, limits);
        if (across.count == 0)
            break;
        int64_t height = pum_min(area / across.size, unlimited);
        pum_cut down = cut_side(survey, PUM_DOWN, extents[PUM_DOWN], height, limits);
        while (down.count == 0 && (height = 2 * height + 1) < 2 * survey->sides[PUM_DOWN].most)
            down = cut_side(survey, PUM_DOWN, extents[PUM_DOWN], height, limits);
        if (down.count > 0 && (!found || penalty(&across, &down, area) <
                                             penalty(&out[PUM_ACROSS], &out[PUM_DOWN], area))) {
            out[PUM_ACROSS] = across;
            out[PUM_DOWN] = down;
            found = true;
        }
        // Tiles far narrower than they are high gain nothing.
        if (found && across.size * across.size < area / 4)
            break;
        width = across.size - 1;
    }
    return found;
}
