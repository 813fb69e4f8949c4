// Borders are worked out for whole rows here, so that no inner loop has to test for them.
#include "cpu/window.h"

pum_sliding pum_sliding_start(const pum_window *windows, const pum_shape *image,
                              const pum_shape *places)
{
    pum_sliding sliding = {.taps = 1, .image_size = 1, .place_count = 1};
    int missing = 2 + PUM_MAX_SPATIAL - image->rank;
    for (int axis = 0; axis < PUM_MAX_SPATIAL; axis++) {
        int own = axis - missing;
        sliding.window[axis] = own < 0 ? (pum_window){1, 1, 1} : windows[own];
        sliding.image[axis] = own < 0 ? 1 : image->dims[2 + own];
        sliding.places[axis] = own < 0 ? 1 : places->dims[2 + own];
        sliding.taps *= sliding.window[axis].size;
        sliding.image_size *= sliding.image[axis];
        sliding.place_count *= sliding.places[axis];
    }
    return sliding;
}

pum_span pum_steps_inside(int64_t origin, int64_t step, int64_t count, int64_t extent)
{
    int64_t first = origin < 0 ? pum_div_up(-origin, step) : 0;
    int64_t end = origin < extent ? pum_min(pum_div_up(extent - origin, step), count) : 0;
    return first < end ? (pum_span){first, end - first} : (pum_span){0, 0};
}

int pum_sliding_stretches(const pum_sliding *sliding, int64_t tap, pum_span places,
                          pum_stretch *out)
{
    const pum_window *window = sliding->window;
    const int64_t *image = sliding->image;
    int64_t origin[PUM_MAX_SPATIAL];  // Where the tap lies at the first place of each axis.
    for (int axis = PUM_X; axis >= PUM_Z; axis--) {
        origin[axis] = tap % window[axis].size * window[axis].dilation - window[axis].before;
        tap /= window[axis].size;
    }
    int64_t width = sliding->places[PUM_X];
    pum_span inside = pum_steps_inside(origin[PUM_X], window[PUM_X].stride, width, image[PUM_X]);

    int count = 0;
    int64_t end = places.first + places.count;
    for (int64_t row = places.first / width; row * width < end; row++) {
        int64_t z = origin[PUM_Z] + row / sliding->places[PUM_Y] * window[PUM_Z].stride;
        int64_t y = origin[PUM_Y] + row % sliding->places[PUM_Y] * window[PUM_Y].stride;
        int64_t from = pum_max(row * width + inside.first, places.first);
        int64_t to = pum_min(row * width + inside.first + inside.count, end);
        if (z < 0 || z >= image[PUM_Z] || y < 0 || y >= image[PUM_Y] || from >= to)
            continue;
        int64_t x = origin[PUM_X] + (from - row * width) * window[PUM_X].stride;
        out[count++] = (pum_stretch){from - places.first, (z * image[PUM_Y] + y) * image[PUM_X] + x,
                                     to - from};
    }
    return count;
}
