// The words of a mask are a table over the fields of pum_mask.
#include "gpu/mask.h"

#include "base/environment.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIDEST_ALIGNMENT = 256  // That Vulkan or WebGPU lets a device ask for.
};

typedef struct word {
    const char *name;
    size_t field;
    int64_t lowest, highest;  // Zeros for a flag.
    const char *stands_for;
} word;

#define FIELD(name) offsetof(pum_mask, name)
#define HUGE_NUMBER INT64_C(1000000000000000)

static const word words[] = {
    {"no-matrices", FIELD(no_matrices)},
    {"no-subgroups", FIELD(no_subgroups)},
    {"no-dots", FIELD(no_dots)},
    {"no-float16", FIELD(no_float16)},
    {"no-int64", FIELD(no_int64)},
    {"no-push-descriptors", FIELD(no_push_descriptors)},
    {"no-timestamps", FIELD(no_timestamps)},
    {"no-unified-memory", FIELD(no_unified_memory)},
    {"non-coherent", FIELD(non_coherent)},
    {"no-transfer-queue", FIELD(no_transfer_queue)},
    {"no-compute-queue", FIELD(no_compute_queue)},
    {"wide-alignment", FIELD(wide_alignment)},
    {"unrolled", FIELD(unrolled)},
    {"vulkan-1.0", FIELD(vulkan_1_0)},
    {"max-threads", FIELD(max_threads), 128, INT32_MAX},
    {"max-groups", FIELD(max_groups), 1, INT32_MAX},
    {"max-shared-bytes", FIELD(max_shared_bytes), 1024, INT32_MAX},
    {"max-bindings", FIELD(max_bindings), 4, INT32_MAX},
    {"max-binding-bytes", FIELD(max_binding_bytes), WIDEST_ALIGNMENT, HUGE_NUMBER},
    {"max-buffer-bytes", FIELD(max_buffer_bytes), WIDEST_ALIGNMENT, HUGE_NUMBER},
    {"cores", FIELD(cores), 1, 65536},
    {"slowest-flops", FIELD(slowest_flops), 1, HUGE_NUMBER},
    {"webgpu-defaults", .stands_for =
                            "no-subgroups,no-timestamps,no-dots,wide-alignment,max-threads=256,"
                            "max-groups=65535,max-shared-bytes=16384,max-bindings=8,"
                            "max-binding-bytes=134217728,max-buffer-bytes=268435456"},
    {"minimal", .stands_for = "vulkan-1.0,no-timestamps,wide-alignment,max-threads=128,"
                              "max-groups=65535,max-shared-bytes=16384,max-bindings=4,"
                              "max-binding-bytes=134217728,max-buffer-bytes=1073741824"},
};

static int64_t lowered(int64_t value, int64_t limit)
{
    return limit ? pum_min(value, limit) : value;
}

static const word *find_word(const char *name, size_t length)
{
    for (size_t i = 0; i < PUM_COUNT_OF(words); i++)
        if (strlen(words[i].name) == length && memcmp(words[i].name, name, length) == 0)
            return &words[i];
    return NULL;
}

static pum_status refuse_word(const char *text, size_t length, pum_error *error)
{
    pum_error_set(error, PUM_BAD_ARGUMENT, "the device mask has an unknown word \"%.*s\"; use",
                  (int)pum_min((int64_t)length, 100), text);
    for (size_t i = 0; i < PUM_COUNT_OF(words); i++)
        pum_error_append(error, "%s %s%s", i ? "," : "", words[i].name,
                         words[i].lowest ? "=N" : "");
    return PUM_BAD_ARGUMENT;
}

// `rest` follows the word's name, up to `end`.
static pum_status parse_number(const word *known, const char *rest, const char *end,
                               pum_error *error, int64_t *field)
{
    char *stop = NULL;
    int64_t number = rest[0] == '=' ? strtoll(rest + 1, &stop, 10) : 0;
    if (stop && *stop == 'e')  // As in 2e9. strtod() would take a comma for a point in places.
        for (long zeros = strtol(stop + 1, &stop, 10); zeros && number; zeros--)
            if (!pum_checked_mul(number, 10, &number))
                number = 0;
    if (stop != end || number < known->lowest || number > known->highest)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the device mask needs %s=N, with a whole number from %lld to %lld",
                        known->name, (long long)known->lowest, (long long)known->highest);
    *field = lowered(number, *field);
    return PUM_OK;
}

static pum_status parse_words(const char *text, pum_error *error, pum_mask *mask)
{
    while (*(text += strspn(text, ", "))) {
        size_t name_length = strcspn(text, "=, "), length = strcspn(text, ", ");
        const word *known = find_word(text, name_length);
        if (!known || (!known->lowest && length != name_length))
            return refuse_word(text, length, error);

        void *field = (char *)mask + known->field;
        if (known->stands_for)
            PUM_TRY(parse_words(known->stands_for, error, mask));
        else if (known->lowest)
            PUM_TRY(parse_number(known, text + name_length, text + length, error, field));
        else
            *(bool *)field = true;
        text += length;
    }
    return PUM_OK;
}

pum_status pum_mask_parse(const char *text, pum_error *error, pum_mask *out)
{
    *out = (pum_mask){0};
    return text ? parse_words(text, error, out) : PUM_OK;
}

pum_status pum_mask_read(const char *text, pum_error *error, pum_mask *out)
{
    PUM_TRY(pum_mask_parse(text, error, out));
    pum_arena arena = {0};
    const char *more;
    pum_status status = pum_environment_get(&arena, "PUMICE_MASK", error, &more);
    if (more)
        status = parse_words(more, error, out);
    if (status != PUM_OK)
        pum_error_prefix(error, "PUMICE_MASK: ");
    pum_arena_release(&arena);
    return status;
}

static void hide_features(const pum_mask *mask, pum_caps *caps)
{
    if (mask->no_subgroups)
        caps->subgroup_size = 0;
    if (mask->no_float16)
        caps->float16 = caps->round_to_even = false;
    if (mask->no_matrices || !caps->subgroup_size || !caps->float16)
        caps->matrix.m = caps->matrix.n = caps->matrix.k = caps->matrix.byte_k = 0;
    if (mask->no_dots)
        caps->byte_dots = false;
    if (mask->no_timestamps)
        caps->timestamps = false;
    if (mask->no_unified_memory)
        caps->unified_memory = false;
}

static void lower_limits(const pum_mask *mask, pum_caps *caps)
{
    caps->max_threads = (int)lowered(caps->max_threads, mask->max_threads);
    caps->max_groups = (int)lowered(caps->max_groups, mask->max_groups);
    caps->max_shared_bytes = (int)lowered(caps->max_shared_bytes, mask->max_shared_bytes);
    caps->max_bindings = (int)lowered(caps->max_bindings, mask->max_bindings);
    caps->software &= !mask->unrolled;
    if (mask->wide_alignment)
        caps->binding_alignment = (int)pum_max(caps->binding_alignment, WIDEST_ALIGNMENT);

    // A size within these limits stays within them when it is rounded up to the alignment.
    int64_t buffer = lowered(caps->max_buffer_bytes, mask->max_buffer_bytes);
    int64_t binding = lowered(pum_min(caps->max_binding_bytes, buffer), mask->max_binding_bytes);
    caps->max_buffer_bytes = buffer - buffer % caps->binding_alignment;
    caps->max_binding_bytes = binding - binding % caps->binding_alignment;
}

void pum_mask_apply(const pum_mask *mask, pum_caps *caps)
{
    hide_features(mask, caps);
    lower_limits(mask, caps);
    if (mask->cores)
        caps->cores = (int)mask->cores;
    if (mask->slowest_flops)
        caps->slowest_flops = (double)mask->slowest_flops;
}
