// Guesses how far the sizes of a session's inputs will range, from two that it has seen.
//
// Each size that differs goes on by the same multiple of its difference. That keeps what the model
// may demand of them: a mask as long as the past and the new tokens together, a width that is a
// multiple of 32.

#include "api/session.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

// An input may grow this much, which bounds the memory and the idle threads that a range costs.
#define GROWTH 4.0
#define LARGE_GROWTH 1.5
#define LARGE_ELEMENTS (1 << 20)
#define SMALL_DIM 8  // Less than this counts as this much.
#define MOST_STEPS (1 << 20)
#define MOST_READ_NUMBERS PUM_MAX_RANK

// The sizes in a feed: its dimensions or, for a few integers that the importer read, their values.
typedef struct sizes {
    int64_t numbers[PUM_MAX_RANK];
    int count;
    bool in_data;
} sizes;

static sizes sizes_of(const pum_feed *feed, const pum_feed *other)
{
    sizes found = {.count = feed->shape.rank};
    memcpy(found.numbers, feed->shape.dims, sizeof found.numbers);
    int64_t count = pum_shape_count(&feed->shape);
    if (!feed->data || !other->data || pum_dtype_carrier(feed->dtype) != PUM_INT32 ||
        count > MOST_READ_NUMBERS || !pum_shape_equal(&feed->shape, &other->shape))
        return found;
    found = (sizes){.count = (int)count, .in_data = true};
    for (int i = 0; i < found.count; i++)
        found.numbers[i] = ((const int32_t *)feed->data)[i];
    return found;
}

static sizes go_on(const pum_feed *feed, const pum_feed *earlier, int64_t steps)
{
    sizes now = sizes_of(feed, earlier), before = sizes_of(earlier, feed);
    for (int i = 0; i < now.count; i++)
        now.numbers[i] += steps * llabs(now.numbers[i] - before.numbers[i]);
    return now;
}

static bool is_modest(const pum_feed *feeds, const pum_feed *earlier, size_t count, int64_t steps)
{
    for (size_t f = 0; f < count; f++) {
        sizes now = go_on(&feeds[f], &earlier[f], 0), bound = go_on(&feeds[f], &earlier[f], steps);
        double growth = 1;
        for (int i = 0; i < now.count; i++)
            growth *= (double)pum_max(bound.numbers[i], SMALL_DIM) /
                      (double)pum_max(now.numbers[i], SMALL_DIM);
        if (growth > (pum_shape_count(&feeds[f].shape) > LARGE_ELEMENTS ? LARGE_GROWTH : GROWTH))
            return false;
    }
    return true;
}

// A bound that happens to equal a fixed size of the model is of no use, so its neighbours come
// next; one beyond what the model accepts neither, so then it is halved.
static int64_t steps_for(int attempt, int64_t most)
{
    static const struct {
        int shift, add;
    } attempts[] = {{0, 0}, {0, 1}, {0, 3}, {1, 0}, {1, 1}, {2, 0}, {3, 1}};
    if (attempt >= (int)PUM_COUNT_OF(attempts))
        return 0;
    return pum_max((most >> attempts[attempt].shift) + attempts[attempt].add, 1);
}

static bool resize_feed(pum_feed *feed, const sizes *bound, pum_arena *arena)
{
    if (!bound->in_data) {
        pum_shape before = feed->shape;
        memcpy(feed->shape.dims, bound->numbers, sizeof feed->shape.dims);
        feed->data = pum_shape_equal(&before, &feed->shape) ? feed->data : NULL;
        return pum_shape_is_valid(&feed->shape);
    }
    int32_t *data = PUM_NEW(arena, int32_t, bound->count);
    for (int i = 0; data && i < bound->count; i++)
        data[i] = (int32_t)pum_clamp(bound->numbers[i], INT32_MIN, INT32_MAX);
    feed->data = data;
    return data != NULL;
}

bool pum_guess_bounds(const pum_feed *feeds, const pum_feed *earlier, size_t count, int attempt,
                      pum_arena *arena, pum_feed **out)
{
    int64_t most = 0;
    for (int64_t bit = MOST_STEPS; bit > 0; bit /= 2)
        most += is_modest(feeds, earlier, count, most + bit) ? bit : 0;
    int64_t steps = steps_for(attempt, most);
    *out = pum_arena_copy(arena, feeds, count, sizeof *feeds);
    if (most >= MOST_STEPS || steps == 0 || !*out)
        return false;  // With no limit to the steps, no size differs.

    for (size_t f = 0; f < count; f++) {
        sizes bound = go_on(&feeds[f], &earlier[f], steps);
        if (!resize_feed(&(*out)[f], &bound, arena))
            return false;
    }
    return true;
}
