// Where a device lets no dispatch read the buffer that it writes, values are sorted into banks that
// share no buffer. That is the colouring of a graph, done greedily: two or three banks are usual.

#include "base/numbers.h"
#include "plan/internal.h"

#include <stdlib.h>

typedef struct conflict {
    pum_id earlier, later;
} conflict;

static int by_later(const void *a, const void *b)
{
    return ((const conflict *)a)->later - ((const conflict *)b)->later;
}

// Constants and the overflow flags have buffers of their own.
static size_t list_conflicts(const pum_plan *plan, conflict *out)
{
    size_t count = 0;
    for (const pum_kernel *k = plan->kernels; k < plan->kernels + plan->kernel_count; k++) {
        for (int i = 1; i < k->binding_count; i++) {
            pum_id result = k->bindings[0], read = k->bindings[i];
            if (read == PUM_OVERFLOW_FLAG ||
                plan->program.graph.values[read].kind == PUM_VALUE_CONSTANT)
                continue;
            if (out)
                out[count] = result < read ? (conflict){result, read} : (conflict){read, result};
            count++;
        }
    }
    return count;
}

pum_status pum_plan_choose_banks(pum_plan *plan, pum_error *error)
{
    size_t count = list_conflicts(plan, NULL);
    conflict *conflicts = PUM_NEW(&plan->arena, conflict, count);
    // For each bank, one more than the last value that could not have it.
    pum_id *barred_to = PUM_NEW(&plan->arena, pum_id, count + 1);
    if (!conflicts || !barred_to)
        return pum_out_of_memory(error);
    list_conflicts(plan, conflicts);
    qsort(conflicts, count, sizeof *conflicts, by_later);

    for (const conflict *c = conflicts; c < conflicts + count; c++) {
        barred_to[plan->residences[c->earlier].bank] = c->later + 1;
        int *bank = &plan->residences[c->later].bank;
        while (barred_to[*bank] == c->later + 1)
            ++*bank;
    }
    return PUM_OK;
}
