// Compiled files: what they spare, and what becomes of damaged ones.
#define _XOPEN_SOURCE 700
#include "api/client.h"
#include "base/scratch.h"

#include "api/objects.h"
#include "base/file.h"
#include "gpu/vulkan/device.h"

#include <pumice/compiled.h>

#define MASK "no-matrices"

static const char small_model[] = "7767517\n2 2\n"
                                  "Input in 0 1 data\n"
                                  "Convolution mix 1 1 data out 0=2 1=1 5=1 6=6\n";

static void count_warning(void *user, pum_log_level level, const char *message)
{
    (void)message;
    *(int *)user += level == PUM_LOG_WARNING;
}

static pum_device *open_counting(int *warnings)
{
    pum_error error;
    pum_device *device;
    pum_device_options options = {sizeof options, "vulkan", "off", MASK, 0,
                                  count_warning,  warnings};
    assert_ok(pum_device_open(&options, &error, &device), error);
    return device;
}

// For images 4 high, and 5 and then 9 wide. The caller unmaps the file.
static pum_bytes compile(client *c, const char *folder, size_t set_count)
{
    const pum_named_tensor inputs[] = {{"data", {PUM_FLOAT32, 3, {3, 4, 5}}},
                                       {"data", {PUM_FLOAT32, 3, {3, 4, 9}}}};
    const pum_input_set sets[] = {{NULL, &inputs[0], 1}, {NULL, &inputs[1], 1}};
    pum_compile_options options = {sizeof options, PUM_PRECISION_FP32, .sets = sets,
                                   .set_count = set_count};
    path name = path_in(folder, "net.pum");
    assert_ok(pum_model_compile(c->device, c->model, &options, name.text, &c->error), c->error);
    pum_bytes file;
    assert_ok(pum_file_map(name.text, &c->error, &file), c->error);
    return file;
}

static size_t rebuilt(const client *c)
{
    const pum_plan_info *plan = pum_session_get_plan(c->session);
    return plan->pipelines_compiled + plan->weights_packed;
}

// The source's session still holds its pipelines and weights while the file is made.
static void one_session_compiles_nothing_for_either_shape(void **state)
{
    client source =
        client_open("vulkan", MASK, conv_model, &(pum_session_options){.exact_sizes = true});
    client_run(&source, 4, 5, 0);
    pum_bytes file = compile(&source, *state, 2);
    assert_null(pum_model_get_compiled(source.model));

    client c = {open_device("vulkan", MASK)};
    assert_ok(pum_model_load_memory(file.data, file.size, NULL, 0, NULL, &c.error, &c.model),
              c.error);
    assert_ok(pum_model_check_signature(c.model, c.device, &c.error), c.error);
    assert_int_equal(pum_model_get_compiled(c.model)->options->set_count, 2);
    client_start(&c, NULL);
    for (int width = 5; width <= 9; width += 4) {
        pum_tensor result = client_run(&c, 4, width, 1),
                   expected = client_run(&source, 4, width, 1);
        assert_int_equal(rebuilt(&c), 0);
        assert_true(largest_difference(&result, &expected) == 0);
    }
    client_close(&c);
    client_close(&source);
    pum_file_unmap(&file);
}

typedef struct tally {
    int refused, rebuilt, untouched;
} tally;

static void try_file(client *c, pum_bytes file, const pum_tensor *expected, int *warnings,
                     tally *outcomes)
{
    pum_status status =
        pum_model_load_memory(file.data, file.size, NULL, 0, NULL, &c->error, &c->model);
    if (status != PUM_OK) {
        assert_true(status == PUM_BAD_MODEL || status == PUM_UNSUPPORTED);
        outcomes->refused++;
        return;
    }
    int before = *warnings;
    client_start(c, NULL);
    pum_tensor result = client_run(c, 4, 5, 0);
    assert_true(largest_difference(&result, expected) == 0);
    // A device speaks of one file's signature only once.
    bool matches = pum_model_check_signature(c->model, c->device, NULL) == PUM_OK;
    if (matches)
        assert_int_equal(*warnings - before, rebuilt(c) > 0);
    ++*(rebuilt(c) > 0 ? &outcomes->rebuilt : &outcomes->untouched);
    pum_session_release(c->session);
    pum_model_release(c->model);
    // Or the next file's pipelines would not be read.
    pum_compiler_forget(&pum_vk_device_of(c->device->engine.gpu)->compiler);
}

// A run costs milliseconds, so past the source only some places are tried.
static void a_damaged_file_is_rebuilt_or_refused(void **state)
{
    enum { STRIDE = 13 };
    client source = client_open("vulkan", MASK, small_model, NULL);
    pum_tensor expected = client_run(&source, 4, 5, 0);
    pum_bytes file = compile(&source, *state, 1);
    int warnings = 0;
    client c = {open_counting(&warnings)};

    tally flips = {0}, cuts = {0};
    for (size_t at = 0; at < file.size;) {
        int refused = flips.refused;
        uint8_t *copy = memcpy(malloc(file.size), file.data, file.size);
        copy[at] ^= (uint8_t)(1 << at % 8);
        try_file(&c, (pum_bytes){copy, file.size}, &expected, &warnings, &flips);
        free(copy);
        if (at % 3 == 1) {
            copy = memcpy(malloc(at), file.data, at);  // Of its own, so that overreading shows.
            try_file(&c, (pum_bytes){copy, at}, &expected, &warnings, &cuts);
            free(copy);
        }
        at += flips.refused > refused ? 1 : STRIDE;
    }
    print_message("%zu bytes: %d flips refused, %d rebuilt, %d in padding\n", file.size,
                  flips.refused, flips.rebuilt, flips.untouched);
    assert_true(flips.refused > (int)strlen(small_model) && flips.rebuilt > 0 && warnings > 0);
    assert_true(cuts.refused > 0 && cuts.rebuilt > 0 && cuts.untouched == 0);
    pum_device_release(c.device);
    client_close(&source);
    pum_file_unmap(&file);
}

static void wrong_calls_are_refused(void **state)
{
    client c = client_open("cpu", NULL, small_model, NULL);
    path name = path_in(*state, "net.pum");
    const pum_named_tensor unknown = {"absent"}, negative = {"data", {PUM_FLOAT32, 1, {-1}}};
    const pum_compile_options wrong[] = {
        {0},
        {sizeof *wrong, (pum_precision)9},
        {sizeof *wrong, .output_count = 1},
        {sizeof *wrong, .set_count = 1},
        {sizeof *wrong, .sets = &(pum_input_set){.input_count = 1}, .set_count = 1},
        {sizeof *wrong, .sets = &(pum_input_set){"method"}, .set_count = 1},
        {sizeof *wrong, .sets = &(pum_input_set){NULL, &unknown, 1}, .set_count = 1},
        {sizeof *wrong, .sets = &(pum_input_set){NULL, &negative, 1}, .set_count = 1},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_int_not_equal(pum_model_compile(c.device, c.model, &wrong[i], name.text, NULL),
                             PUM_OK);
    assert_int_equal(pum_model_compile(c.device, c.model, NULL, NULL, NULL), PUM_BAD_ARGUMENT);
    assert_int_equal(pum_model_check_signature(c.model, c.device, NULL), PUM_UNSUPPORTED);
    assert_int_equal(count_files(*state, NULL), 0);
    client_close(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(one_session_compiles_nothing_for_either_shape),
        scratch_test(a_damaged_file_is_rebuilt_or_refused),
        scratch_test(wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
