// Counts memory, and words the lack of it.
#include "base/budget.h"

#include "base/environment.h"

#include <stdio.h>

#define GUESSED_HOST_BYTES (UINT64_C(2) << 30)

bool pum_budget_take(pum_budget *budget, uint64_t bytes)
{
    uint64_t used = budget->used;
    do {
        if (budget->limit && bytes > pum_bytes_left(budget->limit, used))
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return true;
}

void pum_budget_give(pum_budget *budget, uint64_t bytes)
{
    budget->used -= bytes;
}

uint64_t pum_budget_left(const pum_budget *budget)
{
    return budget->limit ? pum_bytes_left(budget->limit, budget->used) : PUM_UNBOUNDED;
}

typedef struct amount {
    char text[32];
} amount;

// In the units of a memory limit. What is needed is rounded up, so that it will do as one.
static amount spell(uint64_t bytes, bool round_up)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; unit < 3 && bytes >= 10240; unit++)
        bytes = bytes / 1024 + (round_up && bytes % 1024);
    amount result;
    (void)snprintf(result.text, sizeof result.text, "%llu %s", (unsigned long long)bytes,
                   units[unit]);
    return result;
}

pum_status pum_budget_refuse(const pum_budget *budget, const char *what, uint64_t needed,
                             uint64_t available, pum_error *error)
{
    pum_error_set(error, PUM_NO_MEMORY, "%s needs %s of memory, but ", what,
                  spell(needed, true).text);
    if (needed > pum_budget_left(budget))
        pum_error_append(error, "the limit of %s leaves %s; raise the limit",
                         spell(budget->limit, false).text,
                         spell(pum_budget_left(budget), false).text);
    else
        pum_error_append(error, "the device has %s free, and Pumice holds %s; close other programs",
                         spell(available, false).text, spell(budget->used, false).text);
    pum_error_append(error, ", or use a smaller input");
    return PUM_NO_MEMORY;
}

uint64_t pum_host_memory_bytes(void)
{
    uint64_t bytes = pum_physical_memory_bytes();
    return bytes ? bytes : GUESSED_HOST_BYTES;
}
