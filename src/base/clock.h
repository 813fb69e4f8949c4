// A clock that only goes forward.
#pragma once

double pum_clock_ms(void);

typedef struct pum_period {
    double start_ms, end_ms;
} pum_period;

static inline pum_period pum_period_since(double start_ms)
{
    return (pum_period){start_ms, pum_clock_ms()};
}

static inline double pum_period_ms(pum_period span)
{
    return span.end_ms - span.start_ms;
}
