// Damaged modules: the reader survives them, names what is wrong, and mostly agrees with spirv-val.
// `spirv_damage N` tries N mutants of each shader, and prints where the two disagree.
#include "test.h"

#include "base/library.h"
#include "base/numbers.h"
#include "spirv/reflect.h"

#include <stdio.h>
#include <stdlib.h>

static const uint32_t everything[] = {
#include "everything_vk11.comp.inc"
};
static const uint32_t arithmetic[] = {
#include "arithmetic_vk13.comp.inc"
};

enum { MOST_WORDS = 4096 };

typedef struct shader {
    uint32_t words[MOST_WORDS];
    size_t count;
} shader;

static long mutants = 400;
static bool verbose;

static shader original(int index)
{
    shader s = {.count = index ? PUM_COUNT_OF(arithmetic) : PUM_COUNT_OF(everything)};
    assert_true(s.count < MOST_WORDS / 2);
    memcpy(s.words, index ? arithmetic : everything, s.count * 4);
    return s;
}

static pum_status examine(const shader *s, pum_error *error)
{
    pum_arena arena = {0};
    pum_spv_module module;
    pum_spv_kernel kernel;
    pum_status status =
        pum_spv_read((pum_bytes){(const uint8_t *)s->words, s->count * 4}, &arena, error, &module);
    if (status == PUM_OK)
        status = pum_spv_reflect(&module, NULL, &arena, error, &kernel);
    pum_arena_release(&arena);
    return status;
}

// Chosen damage -----------------------------------------------------------------------------------

static size_t find(const shader *s, int code)
{
    size_t at = 5;
    while ((int)(s->words[at] & 0xFFFF) != code)
        at += s->words[at] >> 16;
    return at;
}

static void cut_out(shader *s, size_t at, size_t count)
{
    s->count -= count;
    memmove(s->words + at, s->words + at + count, (s->count - at) * 4);
}

static void each_fault_is_named(void **state)
{
    (void)state;
    enum { HEADER = -1, REMOVE = -1, OWN_RESULT = -2, FIRST_TYPE = -3, FIRST_LABEL = -4 };
    // Word `word` of the first instruction with this code becomes `value`.
    static const struct {
        int code, word;
        int64_t value;
        const char *message;
    } faults[] = {
        {HEADER, 0, 0x72657623, "this is not SPIR-V"},
        {HEADER, 1, 0x20000, "version"},
        {HEADER, 3, 20, "is not between 1 and 19"},
        {HEADER, 3, 0xFFFFFFFF, "claims to have"},
        {SpvOpLoad, 0, SpvOpLoad, "has no words"},
        {SpvOpLoad, 0, 0xFFFF0000 | SpvOpLoad, "cut short"},
        {SpvOpLoad, 0, 4 << 16 | 9999, "opcode 9999"},
        {SpvOpLoad, 0, 4 << 16 | SpvOpIAdd, "too few operands"},
        {SpvOpLoad, 2, FIRST_TYPE, "defined twice"},
        {SpvOpLoad, 3, 100000, "%100000 is not defined"},
        {SpvOpLoad, 3, OWN_RESULT, "used before it is defined"},
        {SpvOpIAdd, 3, FIRST_TYPE, "must be integers"},
        {SpvOpExtInstImport, 5, 0x41414141, "string has no end"},
        {SpvOpTypeVector, 3, 5, "two to four"},
        {SpvOpTypeInt, 2, 64, "capability 11"},
        {SpvOpMemberDecorate, 2, 77, "no member 77"},
        {SpvOpExecutionMode, 2, SpvExecutionModeLocalSizeId, "three literals, or three ids"},
        {SpvOpBranch, 1, FIRST_LABEL, "first block"},
        {SpvOpMemoryModel, REMOVE, 0, "memory model"},
        {SpvOpLoopMerge, REMOVE, 0, "needs an OpSelectionMerge"},
        {SpvOpReturn, REMOVE, 0, "has no end"},
        {SpvOpFunctionParameter, REMOVE, 0, "not defined"},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(faults); i++) {
        shader s = original(0);
        size_t at = faults[i].code == HEADER ? 0 : find(&s, faults[i].code);
        int64_t value = faults[i].value;
        if (value < 0)
            value = s.words[value == OWN_RESULT   ? at + 2
                            : value == FIRST_TYPE ? find(&s, SpvOpTypeVoid) + 1
                                                  : find(&s, SpvOpLabel) + 1];
        if (faults[i].word == REMOVE)
            cut_out(&s, at, s.words[at] >> 16);
        else
            s.words[at + faults[i].word] = (uint32_t)value;
        pum_error error = {0};
        assert_int_not_equal(examine(&s, &error), PUM_OK);
        assert_contains(error.message, faults[i].message);
    }
}

static void no_truncation_passes(void **state)
{
    (void)state;
    shader s = original(0);
    while (s.count-- > 0)
        assert_int_equal(examine(&s, NULL), PUM_BAD_MODEL);
}

// Random damage -----------------------------------------------------------------------------------

static uint32_t below(uint64_t *seed, size_t limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((*seed >> 33) % limit);
}

static size_t any_instruction(const shader *s, uint64_t *seed)
{
    size_t word = 5 + below(seed, s->count - 5), at = 5;
    while (at + (s->words[at] >> 16) <= word)
        at += s->words[at] >> 16;
    return at;
}

// Keeps the instructions' lengths right, since wrong ones are too easy to notice.
static void mutate(shader *s, uint64_t *seed)
{
    size_t at = any_instruction(s, seed), length = s->words[at] >> 16;
    size_t other = any_instruction(s, seed);
    uint32_t *operand = &s->words[at + (length > 1 ? 1 + below(seed, length - 1) : 0)];
    uint32_t saved[MOST_WORDS];
    switch (length > 1 ? below(seed, 6) : below(seed, 3)) {
    case 0:
        cut_out(s, at, length);
        break;
    case 1:  // Moves it.
        memcpy(saved, s->words + at, length * 4);
        cut_out(s, at, length);
        other -= other > at ? length : 0;
        memmove(s->words + other + length, s->words + other, (s->count - other) * 4);
        memcpy(s->words + other, saved, length * 4);
        s->count += length;
        break;
    case 2:
        s->words[at] = (uint32_t)length << 16 | (s->words[other] & 0xFFFF);
        break;
    case 3:
        *operand = below(seed, s->words[3]);
        break;
    case 4:
        *operand += below(seed, 9) - 4;
        break;
    default:
        *operand ^= 1u << below(seed, 32);
    }
}

static void heavy_damage_is_survived(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (long i = 0; i < 2 * mutants; i++) {
        shader s = original(i % 2);
        for (uint32_t faults = 1 + below(&seed, 4); faults > 0; faults--)
            mutate(&s, &seed);
        pum_error error = {0};
        pum_status status = examine(&s, &error);
        assert_true(status == PUM_OK || (error.status == status && error.message[0]));
    }
}

// As SPIRV-Tools' libspirv.h declares them.
enum { ENV_VULKAN_1_1 = 18, ENV_VULKAN_1_3 = 25 };
typedef struct diagnostic {
    size_t position[3];
    char *message;
} diagnostic;

typedef struct validator {
    void *(*open)(int environment);
    int (*validate)(void *context, const uint32_t *words, size_t count, diagnostic **out);
    void (*forget)(diagnostic *report);
    void (*close)(void *context);
} validator;

static void most_verdicts_are_those_of_spirv_val(void **state)
{
    (void)state;
    if (!getenv("PUMICE_SPIRV_VAL"))
        skip();
    pum_library *library = pum_library_open("libSPIRV-Tools-shared.so");
    assert_non_null(library);
    validator v = {
        (void *(*)(int))pum_library_find(library, "spvContextCreate"),
        (int (*)(void *, const uint32_t *, size_t, diagnostic **))pum_library_find(
            library, "spvValidateBinary"),
        (void (*)(diagnostic *))pum_library_find(library, "spvDiagnosticDestroy"),
        (void (*)(void *))pum_library_find(library, "spvContextDestroy"),
    };
    long verdicts[2][2] = {0};  // Whether spirv-val refuses, and whether the reader does.
    void *contexts[] = {v.open(ENV_VULKAN_1_1), v.open(ENV_VULKAN_1_3)};
    uint64_t seed = 2;
    for (long i = 0; i < 2 * mutants; i++) {
        shader s = original(i % 2);
        mutate(&s, &seed);
        diagnostic *report = NULL;
        pum_error error;
        bool theirs = v.validate(contexts[i % 2], s.words, s.count, &report),
             ours = examine(&s, &error);
        verdicts[theirs][ours]++;
        if (verbose && theirs != ours)
            printf("%s: %s\n", ours ? "ours" : "theirs", ours ? error.message : report->message);
        v.forget(report);
    }
    v.close(contexts[0]);
    v.close(contexts[1]);
    printf("refused %ld of %ld invalid mutants, and %ld of %ld valid ones\n", verdicts[1][1],
           verdicts[1][0] + verdicts[1][1], verdicts[0][1], verdicts[0][0] + verdicts[0][1]);
    assert_true(verdicts[1][0] * 50 < verdicts[1][1]);
    assert_true(verdicts[0][1] * 20 < verdicts[0][0]);
}

int main(int argc, char **argv)
{
    verbose = argc > 1;
    if (verbose)
        mutants = strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_is_named),
        cmocka_unit_test(no_truncation_passes),
        cmocka_unit_test(heavy_damage_is_survived),
        cmocka_unit_test(most_verdicts_are_those_of_spirv_val),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
