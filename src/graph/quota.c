// The table of quotas. A default has a base, which keeps a small file within a second and 100 MB,
// and grows with the files and the inputs, so that no real model has to be given more.
#include "graph/quota.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

#define UNBOUNDED ((int64_t)1 << 60)
#define MOST_SCALE ((int64_t)1 << 46)

// clang-format off
static const struct {
    const char *word;
    int64_t base;
    pum_quota_scale growth;
    int64_t highest;            // That a user may give: counts are ints, and nesting takes stack.
    const char *excess, *unit;  // The words of a refusal, before and after the number.
} rules[PUM_QUOTA_COUNT] = {
    [PUM_QUOTA_NODES]     = {"nodes", 250000, {0}, 1 << 30,
                             "it has", "nodes"},
    [PUM_QUOTA_STEPS]     = {"steps", 200000, {.values = 32}, 1 << 30,
                             "unrolling the model gives", "nodes and tensors"},
    [PUM_QUOTA_DEPTH]     = {"depth", 48, {0}, 256,
                             "subgraphs and functions are nested", "deep"},
    [PUM_QUOTA_TRIPS]     = {"trips", 16384, {0}, 1 << 30,
                             "it runs", "times"},
    [PUM_QUOTA_STAGES]    = {"stages", 128, {0}, 1 << 30,
                             "shapes that depend on data cut the run into", "stages"},
    [PUM_QUOTA_TENSOR]    = {"tensor", 512 << 20, {16, 4096}, UNBOUNDED,
                             "a tensor takes", "bytes"},
    [PUM_QUOTA_CONSTANTS] = {"constants", 48 << 20, {64, 32}, UNBOUNDED,
                             "the constants that the model derives take", "bytes"},
    [PUM_QUOTA_WORK]      = {"work", 1 << 28, {1024, 1024}, UNBOUNDED,
                             "computing the model's constants and shapes takes", "operations"},
};
// clang-format on

// Digits, and perhaps a letter for a power of 1024. Zero if that is not what it is.
static int64_t parse_amount(const char *text, size_t length)
{
    static const char letters[] = "KMGT";
    const char *letter = length > 0 ? strchr(letters, text[length - 1]) : NULL;
    int64_t amount = 0;
    for (size_t i = 0; i + (letter != NULL) < length; i++)
        if (text[i] < '0' || text[i] > '9' || !pum_checked_mul(amount, 10, &amount) ||
            !pum_checked_add(amount, text[i] - '0', &amount))
            return 0;
    int64_t factor = letter ? (int64_t)1 << 10 * (letter - letters + 1) : 1;
    return pum_checked_mul(amount, factor, &amount) ? amount : 0;
}

static pum_status parse_word(const char *word, size_t length, pum_error *error, pum_quotas *out)
{
    for (pum_quota quota = 0; quota < PUM_QUOTA_COUNT; quota++) {
        size_t start = strlen(rules[quota].word) + 1;
        if (strncmp(word, rules[quota].word, start - 1) != 0 || word[start - 1] != '=')
            continue;
        out->most[quota] = parse_amount(word + start, length - start);
        if (out->most[quota] > 0 && out->most[quota] <= rules[quota].highest)
            return PUM_OK;
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the limit \"%.*s\" needs a number from 1 to %" PRId64
                        ", which may end in K, M, G or T",
                        (int)length, word, rules[quota].highest);
    }
    pum_error_set(error, PUM_BAD_ARGUMENT, "there is no limit \"%.*s\"; use", (int)length, word);
    for (pum_quota quota = 0; quota < PUM_QUOTA_COUNT; quota++)
        pum_error_append(error, "%s %s=N", quota ? "," : "", rules[quota].word);
    return PUM_BAD_ARGUMENT;
}

pum_status pum_quotas_parse(const char *words, pum_error *error, pum_quotas *out)
{
    *out = (pum_quotas){0};
    while (words && *words) {
        size_t length = strcspn(words, ", ");
        if (length > 0)
            PUM_TRY(parse_word(words, length, error, out));
        words += length + (words[length] != '\0');
    }
    return PUM_OK;
}

pum_quotas pum_quotas_complete(const pum_quotas *given, pum_quota_scale scale)
{
    pum_quotas whole = *given;
    for (pum_quota quota = 0; quota < PUM_QUOTA_COUNT; quota++) {
        const pum_quota_scale *growth = &rules[quota].growth;
        if (whole.most[quota] == 0)
            whole.most[quota] = rules[quota].base +
                                growth->file_bytes * pum_min(scale.file_bytes, MOST_SCALE) +
                                growth->input_bytes * pum_min(scale.input_bytes, MOST_SCALE) +
                                growth->values * scale.values;
    }
    return whole;
}

pum_status pum_quota_check(const pum_quotas *quotas, pum_quota quota, int64_t amount,
                           pum_error *error)
{
    if (quotas->most[quota] == 0 || amount <= quotas->most[quota])
        return PUM_OK;
    return pum_fail(error, PUM_UNSUPPORTED,
                    "%s more than %" PRId64 " %s. If you trust the file, raise that limit with "
                    "--limits %s=N (pum_model_options.limits)",
                    rules[quota].excess, quotas->most[quota], rules[quota].unit, rules[quota].word);
}

pum_status pum_quota_spend(pum_quotas *quotas, pum_quota quota, int64_t amount, pum_error *error)
{
    int64_t *spent = &quotas->spent[quota];
    if (amount < 0 || !pum_checked_add(*spent, amount, spent))
        *spent = INT64_MAX;
    return pum_quota_check(quotas, quota, *spent, error);
}
