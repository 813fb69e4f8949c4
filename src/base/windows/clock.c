// The clock on Windows.
#include "base/clock.h"

#include "base/windows/wide.h"

double pum_clock_ms(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart * 1e3 / (double)per_second.QuadPart;
}
