// What the application allows one model's files. Loaders ask it, and each emission gets its quotas
// from it.
#pragma once

#include "graph/quota.h"

typedef struct pum_policy {
    pum_quotas given;    // Zero where the default holds. What is spent here, loading has.
    int64_t file_bytes;  // Of all the files that have been read so far.
    bool no_shaders;
} pum_policy;

// The quotas for work on inputs of so many bytes, in a model that names so many values.
static inline pum_quotas pum_policy_quotas(const pum_policy *policy, int64_t input_bytes,
                                           size_t values)
{
    return pum_quotas_complete(&policy->given,
                               (pum_quota_scale){policy->file_bytes, input_bytes, (int64_t)values});
}

// pum_quota_check() and pum_quota_spend(), while a model is loaded.
static inline pum_status pum_policy_check(const pum_policy *policy, pum_quota quota, int64_t amount,
                                          pum_error *error)
{
    pum_quotas quotas = pum_policy_quotas(policy, 0, 0);
    return pum_quota_check(&quotas, quota, amount, error);
}

static inline pum_status pum_policy_spend(pum_policy *policy, pum_quota quota, int64_t amount,
                                          pum_error *error)
{
    policy->given.spent[quota] += amount;
    return pum_policy_check(policy, quota, policy->given.spent[quota], error);
}
