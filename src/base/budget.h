// A count of the bytes in use, which a limit bounds. Safe for threads. A zeroed one has no limit.
#pragma once

#include "base/error.h"

#include <stdatomic.h>

#define PUM_UNBOUNDED UINT64_MAX

typedef struct pum_budget {
    uint64_t limit;
    _Atomic uint64_t used;
} pum_budget;

// False, with nothing taken, if that would pass the limit.
bool pum_budget_take(pum_budget *budget, uint64_t bytes);
void pum_budget_give(pum_budget *budget, uint64_t bytes);

// PUM_UNBOUNDED without a limit.
uint64_t pum_budget_left(const pum_budget *budget);

// Words why `what` cannot have `needed` bytes, of which there are `available`: because of the limit
// or, if that leaves enough, of the device. Gives PUM_NO_MEMORY.
pum_status pum_budget_refuse(const pum_budget *budget, const char *what, uint64_t needed,
                             uint64_t available, pum_error *error);

// The machine's main memory, or a modest guess.
uint64_t pum_host_memory_bytes(void);

static inline uint64_t pum_bytes_left(uint64_t all, uint64_t used)
{
    return all > used ? all - used : 0;
}
