// The target for compiled files. Anybody can compute a checksum, so all are mended before the file
// is read. Blobs are used only where the signature matches, which changes with every build; so some
// files are first compiled anew for a hollow GPU, and that file is changed in turn.
#include "fuzz.h"

#include "api/compiled/file.h"
#include "import/flatbuffers.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT_AT = 12, ROW_OFFSET_AT = 8, ROW_SIZE_AT = 16, ROW_CHECKSUM_AT = 40 };
#define PATH "fuzz.pum"

static void put_checksum(uint8_t *place, pum_bytes summed)
{
    pum_hash sum = pum_checksum(NULL, summed);
    memcpy(place, (uint64_t[]){sum.low, sum.high}, sizeof sum);
}

static void mend_checksums(uint8_t *data, size_t size)
{
    pum_bytes file = {data, size}, section;
    uint64_t end = PUM_HEADER_BYTES + pum_flat_read(file, COUNT_AT, 4) * PUM_ROW_BYTES;
    if (end + sizeof(pum_hash) > size)
        return;
    for (size_t row = PUM_HEADER_BYTES; row < end; row += PUM_ROW_BYTES)
        if (pum_flat_cut(file, pum_flat_read(file, row + ROW_OFFSET_AT, 8),
                         pum_flat_read(file, row + ROW_SIZE_AT, 8), &section))
            put_checksum(data + row + ROW_CHECKSUM_AT, section);
    put_checksum(data + end, (pum_bytes){data, (size_t)end});
}

// With the options and the sets of inputs that the file names.
static bool compile_again(pum_bytes file, int kind)
{
    pum_model_options options = {sizeof options, .limits = FUZZ_RUN_LIMITS};
    pum_device *device = fuzz_open_hollow_gpu(kind);
    pum_model *model;
    pum_error error;
    pum_status status =
        pum_model_load_memory(file.data, file.size, NULL, 0, &options, &error, &model);
    if (status == PUM_OK)
        status = pum_model_compile(device, model, NULL, PATH, &error);
    pum_model_release(model);
    pum_device_release(device);
    return fuzz_succeeded(status, &error);
}

static bool run_changed(pum_bytes input, uint32_t choice, bool changes)
{
    uint8_t *data = (uint8_t *)fuzz_copy(input).data;
    if (changes)
        fuzz_mutate_words(&(fuzz_draft){data, input.size, input.size, choice});
    if (choice % 61 != 60)
        mend_checksums(data, input.size);
    pum_bytes file = {data, input.size}, fresh;
    bool accepted = pum_is_compiled(file) && fuzz_run_model(file, choice);
    int way = (int)(choice % FUZZ_WAYS);
    if (accepted && !changes && way < FUZZ_GPU_KINDS && compile_again(file, way)) {
        FUZZ_REQUIRE(pum_file_map(PATH, NULL, &fresh) == PUM_OK);
        run_changed(fresh, choice, true);
        pum_file_unmap(&fresh);
    }
    free(data);
    return accepted;
}

bool fuzz_run_compiled(pum_bytes input, uint32_t choice)
{
    return run_changed(input, choice, false);
}
