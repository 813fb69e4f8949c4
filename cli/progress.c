// The bar is as wide as the terminal allows, and the time left follows from the pace so far.
#include "progress.h"

#include <stdlib.h>
#include <string.h>

#include "host.h"
#include "platform.h"

enum {
    REDRAW_MS = 100,
    WIDEST_BAR = 40,
    BRACKETS = 3,  // And a last column that stays empty, so that the line never wraps.
};

progress progress_start(size_t total)
{
    return (progress){total, clock_ms()};
}

static char *describe(const progress *bar, double done)
{
    double share = done / (double)bar->total, seconds = (bar->drawn_ms - bar->start_ms) / 1e3;
    char *text = text_format(" %3d%%", (int)(100 * share));
    if (bar->total > 1)
        text_append(&text, "  %zu of %zu", (size_t)done, bar->total);
    if (share > 0 && share < 1 && seconds > 1) {
        long left = (long)(seconds * (1 - share) / share);
        text_append(&text, "  %ld:%02ld left", left / 60, left % 60);
    }
    return text;
}

void progress_draw(progress *bar, double done)
{
    bool due = clock_ms() - bar->drawn_ms >= REDRAW_MS || done >= (double)bar->total;
    size_t columns = due ? terminal_width() : 0;
    if (columns == 0)
        return;
    bar->drawn_ms = clock_ms();
    char *words = describe(bar, done), cells[WIDEST_BAR + 1] = {0};
    size_t room = columns > strlen(words) + BRACKETS ? columns - strlen(words) - BRACKETS : 0;
    size_t width = room < WIDEST_BAR ? room : WIDEST_BAR;
    for (size_t i = 0; i < width; i++)
        cells[i] = (double)(i + 1) * (double)bar->total <= done * (double)width ? '#' : '-';
    char *line = text_format("[%s]%s", cells, words);
    show_status(room > 0 ? line : "");
    free(line);
    free(words);
}

void progress_end(progress *bar)
{
    if (bar->drawn_ms > 0)
        show_status("");
}
