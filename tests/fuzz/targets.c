// The table of targets, and those that are no models.
#include "fuzz.h"

#include "../../cli/npy.h"
#include "../../cli/npz.h"
#include "base/numbers.h"
#include "gpu/cache.h"
#include "spirv/tensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Inputs ------------------------------------------------------------------------------------------

static size_t find_separator(pum_bytes input, size_t from)
{
    size_t length = strlen(FUZZ_SEPARATOR);
    for (const uint8_t *at; from + length <= input.size; from = (size_t)(at - input.data) + 1) {
        if (!(at = memchr(input.data + from, FUZZ_SEPARATOR[0], input.size - from - length + 1)))
            break;
        if (memcmp(at, FUZZ_SEPARATOR, length) == 0)
            return (size_t)(at - input.data);
    }
    return input.size;
}

pum_bytes fuzz_part(pum_bytes input, int index)
{
    size_t start = 0, end = find_separator(input, 0);
    for (; index > 0; index--) {
        start = end < input.size ? end + strlen(FUZZ_SEPARATOR) : end;
        end = find_separator(input, start);
    }
    return (pum_bytes){input.data + start, end - start};
}

pum_bytes fuzz_copy(pum_bytes original)
{
    uint8_t *copy = malloc(original.size ? original.size : 1);
    FUZZ_REQUIRE(copy);
    return (pum_bytes){original.size ? memcpy(copy, original.data, original.size) : copy,
                       original.size};
}

uint32_t fuzz_choice_of(pum_bytes input)
{
    return (uint32_t)pum_hash_bytes((pum_hash){0}, input.data, input.size).low;
}

void fuzz_keep(const char *path, pum_bytes input)
{
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(file && fwrite(input.data, 1, input.size, file) == input.size && !fclose(file));
}

// On standard output, since the campaign closes the other, which the command line's readers fill.
void fuzz_abort(const char *broken)
{
    printf("fuzz: this does not hold: %s\n", broken);
    fflush(stdout);
    abort();
}

bool fuzz_succeeded(pum_status status, const pum_error *error)
{
    static const char own_fault[] = "internal error";
    if (status != PUM_OK &&
        (status == PUM_PENDING || status != error->status || !error->message[0] ||
         strncmp(error->message, own_fault, strlen(own_fault)) == 0))
        fuzz_abort(error->message);
    return status == PUM_OK;
}

// SPIR-V ------------------------------------------------------------------------------------------

static pum_status take_shader(pum_bytes code, uint32_t choice, pum_arena *arena, pum_error *error)
{
    pum_spv_module module, plain;
    pum_spv_constant *constants;
    pum_spv_kernel kernel;
    int count;
    PUM_TRY(pum_spv_read(code, arena, error, &module));
    PUM_TRY(pum_spv_list_constants(&module, arena, error, &constants, &count));
    for (int i = 0; choice % 2 && i < count; i++)
        pum_spv_specialize(&module, constants[i].id,
                           choice / 2 % (constants[i].dtype == PUM_BOOL ? 2 : 100));
    PUM_TRY(pum_spv_reflect(&module, NULL, arena, error, &kernel));
    if (!pum_spv_has_capability(&module, SPV_CAPABILITY_TENSORS))
        return PUM_OK;
    for (pum_spv_binding *b = kernel.bindings; b < kernel.bindings + kernel.binding_count; b++)
        for (int axis = 0; b->kind == PUM_SPV_TENSOR && axis < b->rank; axis++)
            b->shape[axis] = 1 + axis;
    PUM_TRY(pum_spv_replace_tensors(&module, &kernel, arena, error, &plain));
    return pum_spv_reflect(&plain, NULL, arena, error, &kernel);
}

static bool run_spirv(pum_bytes input, uint32_t choice)
{
    pum_arena arena = {0};
    pum_error error = {0};
    bool accepted = fuzz_succeeded(take_shader(input, choice, &arena, &error), &error);
    pum_arena_release(&arena);
    return accepted;
}

// Arrays ------------------------------------------------------------------------------------------

static bool use_array(bool read, array *values)
{
    if (read && values->count > 0) {
        array_get(values, values->count - 1);
        array_convert(values, element_type_of(PUM_FLOAT32), "input", "x");
    }
    array_release(values);
    return read;
}

static bool run_npy(pum_bytes input, uint32_t choice)
{
    (void)choice;
    bytes content = {input.data, input.size};
    array values = {0};
    return use_array(npy_detect(content) && npy_read("input", content, &values), &values);
}

static bool run_npz(pum_bytes input, uint32_t choice)
{
    (void)choice;
    bytes content = {input.data, input.size};
    npz_archive archive = {0};
    bool accepted = npz_detect(content) && npz_open("input", content, &archive);
    for (size_t i = 0; accepted && i < archive.count; i++) {
        array values = {0};
        accepted = use_array(npz_read(&archive, &archive.members[i], &values), &values);
    }
    npz_release(&archive);
    return accepted;
}

// The disk cache ----------------------------------------------------------------------------------

// The input is an entry, which must come back as it was, or else what has become of its file, which
// must not be found. The folder lies in the present one.
static bool run_cache(pum_bytes input, uint32_t choice)
{
    static const char folder[] = "fuzz-cache";
    const pum_hash key = {1, 2};
    bool intact = choice % 2;
    pum_arena arena = {0};
    const char *path = pum_arena_printf(&arena, "%s/%016" PRIx64 "%016" PRIx64 ".pumice-pipeline",
                                        folder, key.high, key.low);
    FUZZ_REQUIRE((intact ? pum_cache_store(folder, key, input, NULL)
                         : pum_file_replace(path, &input, 1, NULL)) == PUM_OK);
    pum_bytes entry;
    FUZZ_REQUIRE(pum_cache_load(folder, key, &arena, &entry) == intact);
    FUZZ_REQUIRE(!intact ||
                 (entry.size == input.size && memcmp(entry.data, input.data, input.size) == 0));
    pum_arena_release(&arena);
    return intact;
}

// The table ---------------------------------------------------------------------------------------

static const fuzz_target targets[] = {
    {"ncnn-text", fuzz_run_model, fuzz_mutate_text},
    {"ncnn-binary", fuzz_run_model, fuzz_mutate_words},
    {"onnx", fuzz_run_model, fuzz_mutate_protobuf},
    {"pte", fuzz_run_model, fuzz_mutate_words},
    {"ptd", fuzz_run_model, fuzz_mutate_words, .part = 1},
    {"vgf", fuzz_run_model, fuzz_mutate_words},
    {"spirv", run_spirv, fuzz_mutate_words},
    {"npy", run_npy, fuzz_mutate_text},
    {"npz", run_npz, fuzz_mutate_words},
    {"pum", fuzz_run_compiled, fuzz_mutate_words},
    {"cache", run_cache, fuzz_mutate_words},
};

const fuzz_target *fuzz_find_target(const char *name)
{
    for (size_t i = 0; name && i < PUM_COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    fputs("fuzz: name one of the targets:", stderr);
    for (size_t i = 0; i < PUM_COUNT_OF(targets); i++)
        fprintf(stderr, " %s", targets[i].name);
    fputc('\n', stderr);
    exit(2);
}
