// A clock that only goes forward.
#pragma once

double pum_clock_ms(void);

typedef struct pum_span {
    double start_ms, end_ms;
} pum_span;

static inline pum_span pum_span_since(double start_ms)
{
    return (pum_span){start_ms, pum_clock_ms()};
}

static inline double pum_span_ms(pum_span span)
{
    return span.end_ms - span.start_ms;
}
