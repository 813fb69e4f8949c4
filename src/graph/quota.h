// What a model may ask for; docs/limits.md is the manual. A few bytes of a file can stand for any
// amount of memory or work, so whatever a file's size does not bound is checked against a quota
// before it is allocated or done.
#pragma once

#include "base/error.h"

typedef enum pum_quota {
    PUM_QUOTA_NODES,      // In the file.
    PUM_QUOTA_STEPS,      // Of one emission: the file's nodes as they run, and all that they add.
    PUM_QUOTA_DEPTH,      // Of subgraphs and calls.
    PUM_QUOTA_TRIPS,      // Of one loop.
    PUM_QUOTA_STAGES,     // Of one run. Each emits the model anew.
    PUM_QUOTA_TENSOR,     // The bytes of one.
    PUM_QUOTA_CONSTANTS,  // The bytes of all the constants and tables that are derived.
    PUM_QUOTA_WORK,       // The operations that deriving them takes.
    PUM_QUOTA_COUNT
} pum_quota;

// A zeroed one allows anything.
typedef struct pum_quotas {
    int64_t most[PUM_QUOTA_COUNT];
    int64_t spent[PUM_QUOTA_COUNT];
} pum_quotas;

// What the user has handed over, with which the defaults grow.
typedef struct pum_quota_scale {
    int64_t file_bytes, input_bytes;
    int64_t values;  // That the model names.
} pum_quota_scale;

// Reads words such as "nodes=1M,tensor=8G", which may be NULL. What they leave out stays zero.
pum_status pum_quotas_parse(const char *words, pum_error *error, pum_quotas *out);

// `given`, with a default for each zero.
pum_quotas pum_quotas_complete(const pum_quotas *given, pum_quota_scale scale);

// These fail with PUM_UNSUPPORTED, in words that name the limit and how to raise it. The first
// judges `amount` alone, and the second adds it to what has been spent.
pum_status pum_quota_check(const pum_quotas *quotas, pum_quota quota, int64_t amount,
                           pum_error *error);
pum_status pum_quota_spend(pum_quotas *quotas, pum_quota quota, int64_t amount, pum_error *error);
