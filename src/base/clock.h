// A clock that only goes forward.
#pragma once

double pum_clock_ms(void);
